"""The sample that each row of a table names: a file, a file per channel, or parts of files."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from ....system.errors import DataError, ImageError
from ...images.frames import frame_of
from ...images.reader import Sample
from ...images.scenes import scenes_of
from ..groups import find_column
from .file_columns import FileColumns
from .locating import Locator
from .reading import Table

Part = tuple[str, str, int | None, int | None]
"""A channel's name, its file as it is written, and CellProfiler's series and frame."""


def list_samples(
    table: Table, files: FileColumns, locator: Locator
) -> tuple[list[Sample], list[PurePosixPath]]:
    """Give each row's sample and relative path. The rows of one image share their sample."""
    columns = [each.cells for each in filter(None, [files.paths, *files.channels.values()])]
    written = [next(filter(None, cells), "") for cells in zip(*columns, strict=True)]
    if "" in written:
        raise table.row_error(written.index(""), "no path. Fill it in")
    found = locator.locate(cell for cells in columns for cell in cells)
    whole = {cell: Sample.of(path) for cell, path in found.items()}
    scenes = functools.cache(scenes_of)

    @functools.cache
    def joined(first: str, parts: tuple[Part, ...]) -> Sample:
        if files.paths:  # In scores.csv, each row has the channels that it was scored with.
            parts = tuple(part for part in parts if part[1])
        return _of_channels(whole[first], parts, whole, scenes) if parts else whole[first]

    if files.channels:
        rows = list(
            zip(*(_parts(table, n, f.cells) for n, f in files.channels.items()), strict=True)
        )
        samples = list(map(joined, written, rows))
        _require_told_apart(table, samples, rows)
    else:
        samples = [whole[cell] for cell in written]
    relative = {cell: locator.relative(cell, found[cell]) for cell in set(written)}
    return samples, [relative[cell] for cell in written]


def _parts(table: Table, channel: str, cells: Sequence[str]) -> list[Part]:
    def numbers(kind: str) -> Sequence[int | None]:
        names = (find_column(table.columns, f"{start}{kind}_{channel}") for start in ("", "image_"))
        if (name := next(filter(None, names), None)) is None:
            return [None] * len(cells)
        texts = [cell.removesuffix(".0") or "0" for cell in table.columns[name]]
        if wrong := next((text for text in texts if not text.isdecimal()), None):
            fault = f"{wrong!r} in the column {name!r}. Write a whole number from 0"
            raise table.row_error(texts.index(wrong), fault)
        return list(map(int, texts))

    return [(channel, *row) for row in zip(cells, numbers("series"), numbers("frame"), strict=True)]


def _of_channels(
    first: Sample,
    parts: Sequence[Part],
    whole: Mapping[str, Sample],
    scenes: Callable[[Sample], list[Sample]],
) -> Sample:
    """A fault is this row's alone."""
    name, channels, framed = first.name, {}, False
    for channel, cell, series, frame in parts:
        if not cell:
            fault = f"{name} has no file for the channel {channel}. Fill it in, or delete the row."
            return Sample(name, ImageError(fault))
        file = whole[cell]
        if series is not None:
            if series >= len(listed := scenes(file)):
                fault = f"{file.name} has no series {series}, only {len(listed)} that count from 0."
                return Sample(name, ImageError(fault))
            file = listed[series]
        # Frame 0 is also written for a file that is taken whole, such as one in colour.
        if frame or any(other[1:3] == (cell, series) and other[3] for other in parts):
            file, framed = frame_of(file, frame or 0), True
        channels[channel] = file
    leading = next(iter(channels.values()))
    if len(channels) == 1 and not framed:
        return leading
    return replace(Sample.of_channels(name, channels), scene=leading.scene)


def _require_told_apart(
    table: Table, samples: Sequence[Sample], rows: Sequence[tuple[Part, ...]]
) -> None:
    """An image goes by its first file and its scene, so two must not share both."""
    seen: dict[tuple[str, str | None], int] = {}
    for row, sample in enumerate(samples):
        if isinstance(sample.content, ImageError):
            continue
        if rows[other := seen.setdefault((sample.name, sample.scene), row)] != rows[row]:
            raise DataError(
                f"Rows {table.rows[other]} and {table.rows[row]} of {table.name} both begin with "
                f"{sample.name}, but with other files or frames. Save each image's first channel "
                "as a file of its own, or keep one of these rows."
            )
