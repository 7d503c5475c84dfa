"""The images that `predict` is given: files, folders and tables of paths."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from ...system.errors import DataError
from ..images.reader import as_samples
from .companions import without_companions
from .dataset import Dataset
from .folders import find_images, is_folder
from .gathering import gather
from .hints import NO_HINTS, Hints
from .label_tables import list_table
from .tables.reading import read_table

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")


def list_unlabelled(
    inputs: Sequence[Path], groups: str | None = None, hints: Hints = NO_HINTS
) -> Dataset:
    """List the images in order. `groups` is a table's column, or a pattern to find in paths."""
    tables = [p for p in inputs if p.suffix.lower() in _TABLE_SUFFIXES and not is_folder(p)]
    if tables and len(inputs) > 1:
        raise DataError(f"{tables[0]} is a table. Give one table, or else images and folders.")
    if tables:
        listed = list_table(read_table(tables[0], hints, labelled=False), hints)
    else:
        listed = _list_files(inputs, groups)
    found = gather(listed, hints).grouped(groups)
    if not found.groups:
        return found
    return found.noting(f"Groups: {len(set(found.groups))}, from {found.grouping}.")


def _list_files(inputs: Sequence[Path], groups: str | None) -> Dataset:
    paths, skipped = find_images(inputs)
    named = set(inputs)
    bases = (next((up for up in path.parents if up in named), path.parent) for path in paths)
    within = [PurePosixPath(p.relative_to(b).as_posix()) for p, b in zip(paths, bases, strict=True)]
    notes = (f"Files skipped as hidden or not images: {skipped}.",) if skipped else ()
    everything = Dataset(tuple(as_samples(paths)), relative_paths=within, notes=notes)
    found = without_companions(everything, but=named)
    # The folders above count only as a last resort, since their names could match by accident.
    with contextlib.suppress(re.error):
        if groups and not any(re.search(groups, str(path)) for path in found.relative_paths):
            return replace(found, relative_paths=[PurePosixPath(p.as_posix()) for p in found.paths])
    return found
