"""A slide in DICOM is a folder of files, one for each level, any of which opens it all."""

from pathlib import Path

from ....system.errors import ImageError
from ...images.errors import naming
from ...images.formats import dicom_series_of
from ...images.formats.glances import is_dicom_slide
from ...images.scenes import glance_at
from ..dataset import Dataset

_NEVER = (".tif", ".tiff")


def one_file_a_slide(listed: Dataset) -> Dataset:
    """Let the largest of its files stand for each such slide."""
    images = listed.images
    rows = glance_at(
        images, lambda s: not s.name.lower().endswith(_NEVER) and is_dicom_slide(s.content)
    )
    paths = {row: path for row in rows if isinstance(path := images[row].content, Path)}
    largest: dict[object, Path] = {}
    for path in sorted(set(paths.values()), key=lambda path: (-path.stat().st_size, path)):
        largest.setdefault((path.parent, _series_of(path)), path)
    kept = set(largest.values())
    others = {row for row, path in paths.items() if path not in kept}
    return (
        listed.take([row for row in range(len(images)) if row not in others]) if others else listed
    )


def _series_of(path: Path) -> str | None:
    """Saying why it cannot be opened is left to its reader."""
    try:
        with naming(str(path)):
            return dicom_series_of(path)
    except ImageError:
        return None
