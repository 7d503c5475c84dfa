"""From a row for each field to a row for each box, point or label in a mask."""

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

from ...system.errors import DataError, EmptyFieldError, ImageError
from ...system.threads import map_ahead
from ..images.fields import field_of, title_of
from ..images.masks import Mask, read_mask, wrong_size
from ..images.objects import Object
from ..images.reader import Sample
from ..spelling import is_gap
from .dataset import Dataset, counted
from .hints import Hints
from .mask_files import find_masks
from .spot_checks import spaced_out
from .tables.boxes import Places, find_places, plain_names
from .tables.file_columns import is_mask_column

_ID_COLUMNS = ("object", "objectid", "objectnumber")
_SPOT_CHECKS = 15

MaskFile = Path | ImageError | None


class _NothingThereError(ImageError):
    """A row that misses its object."""


_NO_OBJECT = _NothingThereError, EmptyFieldError
"""Training can do without these."""


def with_objects(images: Dataset, hints: Hints, *, are_fields: bool = False) -> Dataset:
    """Give a row for each object, where the table or `hints` name any, in the order of the rows.

    A field or an object with a fault keeps one row, whose content is the error.
    Unless the images `are_fields`, a box each may only record where they were cut from.
    """
    listing = _Listing.of(images, hints, are_fields)
    if listing is None:
        return images
    found: list[list[Sample]] = [[] for _ in images.images]
    for row, samples in (
        pair for pairs in map_ahead(listing.mark, listing.fields) for pair in pairs
    ):
        found[row] = samples
    pairs = [(row, sample) for row, samples in enumerate(found) for sample in samples]
    empty = [s.content for _, s in pairs if isinstance(s.content, _NO_OBJECT)]
    if empty and images.labels:
        pairs = [(row, s) for row, s in pairs if not isinstance(s.content, _NO_OBJECT)]
        if not pairs:
            raise DataError(f"There is no object in any image. {empty[0]}")
        images = images.noting(f"Left out {counted(len(empty), 'row')} with no object. {empty[0]}")
    return replace(images.take([row for row, _ in pairs]), images=tuple(s for _, s in pairs))


@dataclass(frozen=True)
class _Listing:
    """What marks the objects of each row."""

    images: Sequence[Sample]
    fields: Sequence[Sequence[int]]
    """The rows of each."""
    masks: Sequence[MaskFile]
    ids: Sequence[str]
    places: Places | None
    object_size: int

    @staticmethod
    def of(dataset: Dataset, hints: Hints, are_fields: bool) -> "_Listing | None":
        """Give None for whole images, also if they record where they were cut from."""
        images, named = dataset.images, plain_names(dataset.columns)
        ids = next((dataset.columns[named[key]] for key in _ID_COLUMNS if key in named), ())
        cells = next((its for name, its in dataset.columns.items() if is_mask_column(name)), ())
        places = find_places(dataset.columns, points_first=hints.object_size is not None)
        if not (places or cells or hints.masks or hints.object_size) or not images:
            return None
        rows_of: dict[Hashable, list[int]] = defaultdict(list)
        for row, image in enumerate(images):
            rows_of[field_of(image)].append(row)
        fields, masks = list(rows_of.values()), list[MaskFile]()
        ids = ids if not all(map(is_gap, ids)) else ()
        if hints.masks:
            found = find_masks([images[rows[0]] for rows in fields], hints.masks)
            by_row = {row: mask for rows, mask in zip(fields, found, strict=True) for row in rows}
            masks = [by_row[row] for row in range(len(images))]
        elif cells:
            paths = {cell: None if is_gap(cell) else Path(cell) for cell in set(cells)}
            masks = [paths[cell] for cell in cells]
            masks = masks if _are_own_masks(images, fields, masks, ids) else []
        as_before = places and places.kind == "point" and not masks
        object_size = hints.object_size or (hints.precedent.object_size if as_before else None)
        points_count = bool(masks or object_size)
        if (masks and ids) or (
            places and not (are_fields or _mark_parts(images, fields, places, points_count))
        ):
            places = None
        if places:
            places.require_clear()
        _require_size(places, bool(masks), object_size if places else hints.object_size)
        if not (places or masks):
            return None
        if places or ids or not hints.masks:
            _require_one_scene(images, dataset.columns.get(named.get("scene", ""), ()))
        return _Listing(images, fields, masks, ids, places, object_size or 1)

    def mark(self, rows: Sequence[int]) -> list[tuple[int, list[Sample]]]:
        """Give the samples of each row of a field, for which each mask is read once."""
        field, found = self.images[rows[0]], []
        if isinstance(field.content, ImageError):
            return [(row, [field]) for row in rows]
        by_mask: dict[MaskFile, list[tuple[int, int]]] = defaultdict(list)
        for number, row in enumerate(rows, start=1):
            by_mask[self.masks[row] if self.masks else None].append((number, row))
        for file, own in by_mask.items():
            mask = _fitting_mask(field, file) if self.masks else None
            for number, row in own:
                try:
                    if isinstance(mask, ImageError):
                        raise mask
                    if mask and isinstance(file, Path):
                        names = self._names(field, row, mask, file)
                        objects = [Object(name, mask.boxes[name], file) for name in names]
                    else:
                        objects = [self._placed(field, row, number)]
                    found.append((row, [replace(field, object=each) for each in objects]))
                except ImageError as error:  # A bare copy, whose traceback holds no mask.
                    found.append((row, [replace(field, content=type(error)(str(error)))]))
        return found

    def _names(self, field: Sample, row: int, mask: Mask, file: Path) -> list[str]:
        """Name the objects of a mask that a row means: by number, by place, or else all."""
        if self.places:
            x, y = self._placed(field, row, 0).box.centre
            if name := mask.at(x, y):
                return [name]
            raise _NothingThereError(f"{title_of(field)} has no object at x {x}, y {y} in {file}.")
        name = object_name(self.ids[row]) if self.ids else ""
        if is_gap(name) and not mask.boxes:
            raise EmptyFieldError(f"{title_of(field)} has no objects: {file} is empty.")
        if not self.ids:
            return list(mask.boxes)
        if is_gap(name):
            raise _NothingThereError(f"{title_of(field)} has a row that names no object.")
        if name not in mask.boxes:
            raise ImageError(
                f"{title_of(field)} has no object {name} among the {len(mask.boxes):,} in {file}. "
                "Give the mask that the table was made from."
            )
        return [name]

    def _placed(self, field: Sample, row: int, number: int) -> Object:
        assert self.places
        if (numbers := self.places.rows[row]) is None:
            raise ImageError(
                f"{title_of(field)} has a row without a number in each of {self.places}. "
                "Fill it in, or delete the row."
            )
        if not numbers:
            raise EmptyFieldError(f"{title_of(field)} has a row that marks no object.")
        box = self.places.box(numbers, self.object_size)
        if box.is_empty:
            if min(box.shape) == 0:  # A stray click.
                raise _NothingThereError(
                    f"{title_of(field)} has a box with no area, at {box.place}."
                )
            raise ImageError(
                f"{title_of(field)} has a box that ends before it starts, at {box.place}. Check "
                f"the order of {self.places}, and that none is a width or a height."
            )
        name = object_name(self.ids[row]) if self.ids else ""
        return Object(name or str(number), box, is_point=self.places.kind == "point")


def object_name(cell: str) -> str:
    """A spreadsheet may have saved 7 as 7.0."""
    return re.sub(r"^0*(\d+)([.,]0*)?$", r"\1", cell.strip())


def _fitting_mask(field: Sample, file: MaskFile) -> Mask | ImageError:
    if not isinstance(file, Path):
        return file or _NothingThereError(f"{title_of(field)} has a row that names no mask.")
    try:
        mask = read_mask(file)
    except ImageError as error:
        return ImageError(f"{title_of(field)} has a mask that cannot be used: {error}")
    # A header's sides may have to be turned, so the pixels are compared again once they are read.
    if mask.shape and (shape := _shape_of(field)) and sorted(shape) != sorted(mask.shape):
        return wrong_size(file, mask.shape, title_of(field), *shape)
    return mask


def _shape_of(image: Sample) -> tuple[int, int] | None:
    """Saying why an image cannot be read is left to its reader."""
    with contextlib.suppress(ImageError), image.open() as opened:
        return opened.info.height, opened.info.width
    return None


def _are_own_masks(
    images: Sequence[Sample],
    fields: Sequence[Sequence[int]],
    masks: Sequence[MaskFile],
    ids: Sequence[str],
) -> bool:
    """Tell them from words, and from the masks of the fields that crops were cut from."""
    files = [(images[rows[0]], mask) for rows in fields if isinstance(mask := masks[rows[0]], Path)]
    if ids and files and any(len({ids[row] for row in rows}) > 1 for rows in fields):
        return True
    shared = len({file for _, file in files}) < len(files)

    def verdicts() -> Iterator[bool]:
        for image, file in spaced_out(files, _SPOT_CHECKS):
            try:
                shape = read_mask(file).shape
            except ImageError:
                yield not ids and not shared and file.suffix != "" and os.path.lexists(file)
                continue
            yield shape == _shape_of(image) or not (shared or (ids and shape))

    return _mostly(list(verdicts()))


def _mark_parts(
    images: Sequence[Sample], fields: Sequence[Sequence[int]], places: Places, points_count: bool
) -> bool:
    """Tell fields from crops and tiles, whose box is no part of their own file, by a few rows."""
    marked = [{numbers for row in rows if (numbers := places.rows[row])} for rows in fields]
    if any(len(own) > 1 for own in marked):
        return True
    if places.kind == "point" and not points_count:
        return False
    single = [(images[rows[0]], n) for rows, own in zip(fields, marked, strict=True) for n in own]
    inside = []
    for image, place in spaced_out(single, _SPOT_CHECKS):
        if shape := _shape_of(image):
            (height, width), (left, top, right, bottom) = shape, places.bounds(place)
            x, y, across, down = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
            fits = max(x, across) <= width and max(y, down) <= height
            inside.append(fits and across * down < 0.8 * width * height)
    return _mostly(inside)


def _mostly(verdicts: Sequence[bool]) -> bool:
    return 2 * sum(verdicts) > len(verdicts)


def _require_size(places: Places | None, has_masks: bool, object_size: int | None) -> None:
    if places and places.kind == "point" and not (has_masks or object_size):
        raise DataError(
            f"The table marks objects by points, in {places}, which do not tell their size. Give "
            "an object's width in pixels with --object-size, or the fields' masks with --masks."
        )
    if object_size and not (places or has_masks):
        raise DataError(
            "--object-size is for a table whose columns x,y mark points inside its images, in "
            "pixels from the top left. There are none: add them, or leave the option out."
        )


def _require_one_scene(images: Sequence[Sample], stated: Sequence[str]) -> None:
    scenes: dict[str, str | None] = {}
    for image, cell in zip_longest(images, stated):
        if not cell and scenes.setdefault(image.name, image.scene) != image.scene:
            raise DataError(
                f"{image.name} holds several scenes, and the table does not say in which its "
                f"objects lie. Add a column 'scene', with names such as {image.scene!r}."
            )
