"""Decoding a field and its mask once for their objects, and opening a slide once for its tiles."""

import functools
import weakref
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...system.errors import ImageError
from .limits import MIN_SIDE
from .masks import Mask, read_mask, require_object, wrong_size
from .objects import Box, Object, Tile
from .once import Once
from .reader import Sample, Stamp
from .slide import Slide
from .stacks import Pixels

T = TypeVar("T")


def field_of(sample: Sample) -> Hashable:
    """Give a key that the objects of one field share, as do the tiles of one slide."""
    return sample.name, sample.scene, sample.files or id(sample.content)


def decoded_with(sample: Sample) -> Hashable:
    """Give a key that is shared by samples which would cost more if they were read apart."""
    return field_of(sample), sample.tile


def by_field(samples: Sequence[Sample]) -> list[list[int]]:
    """Give the rows of each field's objects, wherever they are. A whole image stands alone."""
    rows: dict[Hashable, list[int]] = defaultdict(list)
    for row, sample in enumerate(samples):
        rows[field_of(sample) if sample.object else row].append(row)
    return list(rows.values())


def field_by_field(
    work: Callable[[list[Sample]], Iterable[T]], samples: Sequence[Sample]
) -> Iterator[T]:
    """Give `work` each field's objects together, and yield its results in the samples' order.

    Those that come early are held until they are due, so they should be small.
    """
    order = [row for rows in by_field(samples) for row in rows]
    early, due = {}, 0
    for row, result in zip(order, work([samples[row] for row in order]), strict=True):
        early[row] = result
        while due in early:
            yield early.pop(due)
            due += 1


def stamps_of(samples: Iterable[Sample]) -> Iterator[Stamp]:
    """Stamp each sample when it is asked for, but a field with its mask only the first time."""
    known: dict[Hashable, Stamp] = {}
    for sample in samples:
        if sample.object is None:
            yield sample.stamp()
            continue
        if (key := (field_of(sample), sample.object.mask)) not in known:
            known[key] = sample.stamp()
        yield known[key]


def title_of(sample: Sample) -> str:
    """Name a sample for people, with its scene and object."""
    parts = [f"scene {sample.scene}"] if sample.scene is not None else []
    if sample.object:
        parts.append(sample.object.name if sample.tile else f"object {sample.object.name}")
    return f"{sample.name} ({', '.join(parts)})" if parts else sample.name


@dataclass(frozen=True)
class Located:
    """An object that has been found to lie in its field."""

    marked: Object
    box: Box
    """The part of its box that is in the field."""
    mask: Mask | None

    def inside(self, part: Box) -> NDArray[np.bool_] | None:
        """Mark its pixels in a part of the field, if it has a mask."""
        return self.mask.inside(self.marked.name, part) if self.mask else None

    def cut_from(self, field: Pixels) -> Pixels:
        """Cut it out by its box, which is widened if it would be too small for an image."""

        def span(along: slice, length: int) -> slice:
            lacking = max(MIN_SIDE - (along.stop - along.start), 0)
            start = min(max(along.start - lacking // 2, 0), length - MIN_SIDE) if lacking else None
            return along if start is None else slice(start, start + MIN_SIDE)

        return np.ascontiguousarray(field[*map(span, self.box.slices, field.shape)])


@dataclass(frozen=True)
class Sharing(Generic[T]):
    """A sample, and the calls that give what it shares with the other objects of its field."""

    sample: Sample
    field: Callable[[], T]
    mask: Callable[[], Mask] | None = None

    def locate(self, height: int, width: int) -> Located | None:
        """Find the object, if it is one, in a field of this size, or raise an ImageError."""
        if (marked := self.sample.object) is None or isinstance(marked, Tile):
            return None
        if mask := self.mask() if self.mask else None:
            require_object(mask, marked)
            if marked.mask and mask.shape and mask.shape != (height, width):
                raise wrong_size(marked.mask, mask.shape, self.sample.name, height, width)
        frame, (x, y) = Box(0, 0, width, height), marked.box.centre
        if (Box.around(x, y, 1) if marked.is_point else marked.box).within(frame).is_empty:
            place = f"x {x}, y {y}" if marked.is_point else marked.box.place
            raise ImageError(
                f"{title_of(self.sample)} lies outside the image or has no area: it is at "
                f"{place}, and the image is {width} x {height} pixels. Give its place in this "
                "image's pixels, from the top left."
            )
        return Located(marked, marked.box.within(frame), mask)


def sharing(samples: Iterable[Sample], read: Callable[[Sample], T]) -> Iterator[Sharing[T]]:
    """Have consecutive objects of a field share one `read` of it, on whichever threads they are.

    Tiles are each read as an image, from a slide that they share. What is shared is freed with the
    last of them.
    """
    field, mask, slide, last_field, last_mask, last_slide = None, None, None, None, None, None
    for sample in samples:
        if sample.object is None:
            yield Sharing(sample, functools.partial(read, sample))
            continue
        key, file = field_of(sample), sample.object.mask
        if sample.tile:
            if slide is None or key != last_slide:
                slide, last_slide = Once(functools.partial(_held_open, sample)), key
            yield Sharing(sample, functools.partial(_read_tile, read, slide, sample))
            continue
        if field is None or key != last_field:
            field = Once(functools.partial(read, sample.whole))
        if file != last_mask:
            mask = None if file is None else Once(functools.partial(read_mask, file))
        last_field, last_mask = key, file
        yield Sharing(sample, field, mask)


def _read_tile(read: Callable[[Sample], T], slide: Callable[[], Slide], tile: Sample) -> T:
    return read(replace(tile, content=slide()))


def _held_open(sample: Sample) -> Slide:
    """Open a slide for as long as anything refers to it."""
    held = ExitStack()
    slide = replace(held.enter_context(sample.open_slide()))  # `held` refers to the original.
    weakref.finalize(slide, held.close)
    return slide
