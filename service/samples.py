"""From a request's files to its samples, within the limits on work, or else to a refusal.

Uploads are bytes, and their names are only compared with each other, so no file is ever opened.
"""

import contextlib
import csv
import io
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple, cast

from starlette.exceptions import HTTPException

from ..inputs.datasets.dataset import Dataset, counted
from ..inputs.datasets.file_sets.joining import as_images
from ..inputs.datasets.hints import NO_HINTS, Hints
from ..inputs.datasets.mask_files import fields_named
from ..inputs.datasets.objects import with_objects
from ..inputs.datasets.tables.boxes import find_places, plain_names
from ..inputs.datasets.tables.reading import DELIMITERS
from ..inputs.datasets.tiles.cutting import refusing_slides
from ..inputs.images.fields import by_field, title_of
from ..inputs.images.formats import HEAD_BYTES, format_of
from ..inputs.images.info import ImageInfo
from ..inputs.images.masks import read_mask, wrong_size
from ..inputs.images.objects import Object
from ..inputs.images.reader import Sample, declared_pixels
from ..inputs.images.scenes import scenes_of
from ..inputs.preprocessing.plan import Preprocessing
from ..inputs.spelling import words_of
from ..inputs.spreadsheet import unescape
from ..inputs.text import decode_text
from ..models.columns import channel_files
from ..system.errors import DataError, EmptyFieldError, ImageError
from . import limits
from .wording import for_client

_FEWER = "Send fewer at a time"


class Form(NamedTuple):
    """The files of each field of a request, in upload order."""

    images: list[Sample]
    channels: list[Sample]
    masks: list[Sample]
    boxes: list[Sample]


def list_samples(form: Form, *, preprocessing: Preprocessing, most_scenes: int) -> list[Sample]:
    """No pixel is decoded until the headers have been found within the limits."""
    scenes: list[Sample] = []
    for upload in form.images or form.channels:
        scenes += scenes_of(upload)
        _require(len(scenes), most_scenes, "scenes", "Score such files with `predict`")
    if not (form.masks or form.boxes):
        hints, way_out = preprocessing.suiting(NO_HINTS), "Score it with `bioensemble predict`."
        scenes = [refusing_slides(scene, hints, way_out) for scene in scenes]
    pixels = sum(map(declared_pixels, [*scenes, *form.masks]))
    _require(pixels, limits.MAX_PIXELS, "pixels")
    texts = [mask for mask in form.masks if not format_of(_bytes(mask)[:HEAD_BYTES])] + form.boxes
    _require(sum(len(_bytes(text)) for text in texts), limits.MAX_TEXT_BYTES, "bytes of objects")
    try:
        if form.channels:
            fields = _one_image(form.channels, preprocessing)
        else:
            fields = _joined(form.images) if _are_parts(scenes, preprocessing) else scenes
        if form.masks:
            samples = list(_masked(fields, form.masks))
        else:
            samples = _boxed(fields, form.boxes, preprocessing) if form.boxes else fields
    except DataError as error:
        raise HTTPException(400, for_client(str(error))) from error
    _require(pixels + _area_of_objects(samples), limits.MAX_PIXELS, "pixels")
    return samples


def _require(count: int, most: int, things: str, way_out: str = _FEWER) -> None:
    if count > most:
        raise HTTPException(
            413,
            f"These images have {count:,} {things}, but a request may hold {most:,}. {way_out}.",
        )


def _bytes(upload: Sample) -> bytes:
    return cast(bytes, upload.content)


def _info(image: Sample) -> ImageInfo | None:
    """Saying why an image cannot be read is left to its reader."""
    with contextlib.suppress(ImageError), image.open() as opened:
        return opened.info
    return None


def _are_parts(scenes: Sequence[Sample], preprocessing: Preprocessing) -> bool:
    """Files that the model can score on their own stay apart, whatever their names."""
    if len(scenes) < 2 or preprocessing.channels == 1 or preprocessing.suiting(NO_HINTS).channels:
        return False
    return all(info is None or info.channels == 1 for info in map(_info, scenes))


def _joined(files: Sequence[Sample]) -> list[Sample]:
    listed = Dataset(files, relative_paths=[PurePosixPath(file.name) for file in files])
    return list(as_images(listed, NO_HINTS).images)


def _one_image(files: Sequence[Sample], preprocessing: Preprocessing) -> list[Sample]:
    """Tell the channels as a folder would, or by the model's names, or else by their order."""
    names = preprocessing.channel_names
    joined = _joined(files) if names and len(files) > 1 else []
    if joined and all(len(channel_files(image)) == len(files) for image in joined):
        return joined
    if len(names) != len(files):
        names = tuple(str(number + 1) for number in range(len(files)))
    else:
        named = [[file for file in files if _mentions(file.name, name)] for name in names]
        if all(len(each) == 1 for each in named) and len({f for (f,) in named}) == len(files):
            files = [file for (file,) in named]
    return scenes_of(Sample.of_channels(files[0].name, dict(zip(names, files, strict=True))))


def _mentions(file: str, channel: str) -> bool:
    return f" {' '.join(words_of(channel))} " in f" {' '.join(words_of(file))} "


def _masked(fields: Sequence[Sample], masks: Sequence[Sample]) -> Iterator[Sample]:
    if len(masks) != len(fields):
        raise DataError(
            f"Found {counted(len(fields), 'image')} but {counted(len(masks), 'mask')}. Send a mask "
            "for each image or scene, in their order."
        )
    count = 0
    for field, mask in zip(fields, _paired(fields, masks), strict=True):
        try:
            objects = _objects_in(field, mask)
        except ImageError as error:
            yield replace(field, content=type(error)(str(error)))
            continue
        _require(count := count + len(objects), limits.MAX_OBJECTS, "objects")
        yield from (replace(field, object=marked) for marked in objects)


def _paired(fields: Sequence[Sample], masks: Sequence[Sample]) -> Sequence[Sample]:
    """Names outrank the order, since a file picker sorts a10_mask before a1_mask, but a1 first."""
    aliases = [
        [replace(field, name=name) for name in (field.name, *channel_files(field).values())]
        for field in fields
    ]
    named = fields_named([mask.name for mask in masks], aliases)
    if all(not own or number in own for number, own in enumerate(named)):
        return masks
    placed = {min(own): mask for mask, own in zip(masks, named, strict=True) if len(own) == 1}
    if len(placed) < len(fields):
        stray = next(masks[n] for n, own in enumerate(named) if own and n not in own)
        raise DataError(
            f"{stray.name} is named after another image than the one in its place. Name each mask "
            "after its image, or send them in the images' order."
        )
    return [placed[number] for number in range(len(fields))]


def _objects_in(field: Sample, upload: Sample) -> list[Object]:
    with field.open() as image:
        image.check()
        shape = image.info.height, image.info.width
    try:
        mask = read_mask(content := _bytes(upload))
    except ImageError as error:
        raise ImageError(
            f"{title_of(field)} cannot be scored with {upload.name}. {error}"
        ) from error
    if mask.shape and sorted(mask.shape) != sorted(
        shape
    ):  # A header's sides may have to be turned.
        raise wrong_size(content, mask.shape, title_of(field), *shape)
    if not mask.boxes:
        raise EmptyFieldError(f"{title_of(field)} has no objects: {upload.name} is empty.")
    return [Object(name, box, content) for name, box in mask.boxes.items()]


def _boxed(
    fields: Sequence[Sample], tables: Sequence[Sample], preprocessing: Preprocessing
) -> list[Sample]:
    if len(tables) > 1:
        raise DataError("Send one table of boxes, whose column 'path' names each box's image.")
    name, columns = tables[0].name, _read_columns(tables[0])
    places, named = find_places(columns, points_first=False), plain_names(columns)
    size = crop.size if (crop := preprocessing.crop) and crop.marker == "point" else None
    if not places or (places.kind == "point" and not size):
        raise DataError(f"{name} has no boxes. Give the columns xmin,ymin,xmax,ymax, in pixels.")
    owners = _owners(fields, name, *(columns.get(named.get(key, "")) for key in ("path", "scene")))
    rows = owners or [fields[0]] * len(places.rows)
    # Only these go on, since a column such as `mask` would name a file.
    kept = {*places.columns, *(named.get(key) for key in ("object", "scene"))}
    listed = Dataset(rows, columns={key: columns[key] for key in columns if key in kept})
    samples = with_objects(listed, Hints(object_size=size), are_fields=True).images
    found: dict[Sample, list[Sample]] = {field: [] for field in fields}
    for field, sample in zip(rows, samples, strict=True):
        found[field].append(sample)
    return [
        sample
        for field, own in found.items()
        for sample in own
        or [replace(field, content=ImageError(f"{title_of(field)} has no row in {name}."))]
    ]


def _read_columns(table: Sample) -> dict[str, tuple[str, ...]]:
    text, _ = decode_text(_bytes(table), Path(table.name))
    delimiter = max(DELIMITERS, key=text.lstrip().partition("\n")[0].count)
    rows: list[list[str]] = []
    try:
        for row in filter(any, csv.reader(io.StringIO(text), delimiter=delimiter)):
            _require(len(rows), limits.MAX_OBJECTS, "or more objects")
            rows.append(row[: limits.MAX_COLUMNS])
    except csv.Error as error:
        raise DataError(f"{table.name} cannot be read as CSV: {error}.") from error
    return {
        name.strip(): tuple(unescape("".join(row[n : n + 1]).strip()) for row in rows[1:])
        for n, name in enumerate(rows[0] if rows else ())
    }


def _owners(
    fields: Sequence[Sample], table: str, paths: Sequence[str] | None, scenes: Sequence[str] | None
) -> list[Sample]:
    """Find each row's image among the uploads. A table that names none is for the only one."""
    if not any(field.scene for field in fields):
        scenes = None
    if not (paths or scenes) and len(fields) > 1:
        raise DataError(f"{table} needs a column 'path' or 'scene' that says whose each box is.")
    by_key = defaultdict(list)
    for field in fields:
        for file in {_base(name) for name in (field.name, *channel_files(field).values())}:
            by_key[file if paths else "", field.scene or "" if scenes else ""].append(field)
    owners: list[Sample] = []
    for path, scene in itertools.zip_longest(paths or (), scenes or (), fillvalue=""):
        if len(found := set(by_key[_base(path), scene])) != 1:
            raise DataError(
                f"{table} has a box in {' '.join(filter(None, [path, scene]))!r}, which names "
                f"{counted(len(found), 'image')} of this request. Name exactly one."
            )
        owners += found
    return owners


def _base(name: str) -> str:
    return name.replace("\\", "/").rpartition("/")[2]


def _area_of_objects(samples: Sequence[Sample]) -> int:
    """Boxes may overlap, so each counts with its part of the field."""
    area = 0
    for rows in by_field(samples):
        if samples[rows[0]].object and (info := _info(samples[rows[0]])):
            side = max(info.height, info.width)
            boxes = (marked.box for row in rows if (marked := samples[row].object))
            area += sum(math.prod(min(max(n, 0), side) for n in box.shape) for box in boxes)
    return area
