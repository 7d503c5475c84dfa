"""Whole slides: where their tissue and annotations are, and which tiles to take."""

from collections.abc import Iterator
from contextlib import contextmanager

from ...system.errors import DataError

REGIONS = "map for QuPath"
"""The kind of file that `predict` writes for a slide, which is no annotation."""


@contextmanager
def needing_extra(what_needs: str) -> Iterator[None]:
    """Explain a failed import of a module that uses Shapely."""
    try:
        yield
    except ImportError as error:
        raise DataError(
            f'{what_needs} the extra `slides`. Run: pip install "bioensemble[slides]"'
        ) from error
