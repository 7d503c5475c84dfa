"""How a table's cells name a sample, so that `train` finds it and a restart knows it again."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ..inputs.datasets.groups import find_column
from ..inputs.datasets.objects import object_name
from ..inputs.datasets.tables.boxes import find_places
from ..inputs.datasets.tables.locating import Locator
from ..inputs.datasets.tables.reading import Table
from ..inputs.images.joining import open_planes
from ..inputs.images.objects import Box, Marker
from ..inputs.images.reader import Joined, Sample
from ..models.columns import channel_files
from ..system.errors import DataError

Cells = dict[str, str]


class Place(NamedTuple):
    """What one row names, however its path is spelt."""

    file: str
    scene: str
    part: str
    """An object's label in its mask, or else its box."""


def places_of(sample: Sample) -> list[Place]:
    """Give a place for each of the sample's rows. The first stands for it."""
    found = sample.object
    part = "" if found is None else found.name if found.mask else _spelt(found.box)
    return [Place(real_path(file), sample.scene or "", part) for file in _files(sample)]


def rows_for(sample: Sample, spell: Callable[[str], str]) -> list[Cells]:
    """Give the cells of those rows, under the names that `scores.csv` has for them."""
    cells = {} if sample.scene is None else {"scene": sample.scene}
    if found := sample.object:
        cells |= {"object": found.name, **{n: str(at) for n, at in found.box._asdict().items()}}
        if isinstance(found.mask, Path):
            cells["mask"] = spell(str(found.mask))
    if not _has_planes(sample):
        cells |= {f"path_{name}": spell(file) for name, file in channel_files(sample).items()}
    return [{"path": spell(file), **cells} for file in _files(sample)]


def places_in(table: Table, locator: Locator, marker: Marker | None, scenes: bool) -> list[Place]:
    """Give each row's place, among samples with this marker, which may be scenes."""
    paths = table.columns["path"]
    files = locator.locate(paths) if any(paths) else {}
    nothing = [""] * len(paths)
    named = table.columns.get(find_column(table.columns, "scene") or "") if scenes else None
    parts = _parts(table, marker) if marker and files else nothing
    return [
        Place(path and real_path(str(files[path])), scene, part)
        for path, scene, part in zip(paths, named or nothing, parts, strict=True)
    ]


def real_path(file: str) -> str:
    """Resolve the folder only: a link to a file is a sample of its own."""
    folder, name = os.path.split(file)
    return os.path.join(_real_folder(os.path.join(os.getcwd(), folder)), name)  # noqa: PTH109, PTH118


_real_folder = functools.lru_cache(maxsize=4096)(os.path.realpath)


def _files(sample: Sample) -> list[str]:
    """No column names a plane, so a stack of files has a row for each."""
    return list(map(str, sample.files)) if _has_planes(sample) else [sample.name]


def _has_planes(sample: Sample) -> bool:
    return isinstance(joined := sample.content, Joined) and (
        joined.opener is open_planes or any(map(_has_planes, joined.parts.values()))
    )


def _parts(table: Table, marker: Marker) -> list[str]:
    if marker == "mask" and (column := find_column(table.columns, "object")):
        return list(map(object_name, table.columns[column]))
    boxes = find_places(table.columns, points_first=False)
    if marker != "mask" and boxes and boxes.kind == "bounds":
        return [_spelt(boxes.box(numbers, 1)) if numbers else "" for numbers in boxes.rows]
    needed = "object" if marker == "mask" else ",".join(Box._fields)
    raise DataError(
        f"The samples are objects or tiles, but {table.name} does not name them by {needed}. "
        "Name another table with -o. To take this one's labels over, give it as the images."
    )


def _spelt(box: Box) -> str:
    return ",".join(map(str, box))
