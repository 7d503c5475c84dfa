"""A whole slide at a low resolution, read a block at a time."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...system.errors import ImageError
from ...system.threads import map_ahead
from ..images.errors import naming
from ..images.objects import Box
from ..images.slide import Slide, resized
from ..images.stacks import Pixels

MOST_VALUES = 3 * 4096**2
"""In an overview, which is coarser than asked for if need be."""
_BLOCK_VALUES = 3 * 2048**2
_SMALLEST_BLOCK = 128
"""The side, in a level's pixels, to which damage is narrowed down."""
_MOST_DAMAGED = 2000
"""Of such blocks. Past that it is the file that is damaged, and not some of its tiles."""
_SLACK = 1.3


class Overview(NamedTuple):
    pixels: Pixels
    step: float
    """The side of its pixels, in those of the slide."""
    damaged: NDArray[np.bool_]
    """Where no level could be read. The pixels are zero there."""


def read_overview(slide: Slide, step: float) -> Overview:
    """Reduce a slide by about `step`. Of a stack it shows the maximum."""
    info = slide.info
    step = max(step, math.sqrt(info.height * info.width * max(info.channels, 3) / MOST_VALUES))
    level = slide.level_for(step * _SLACK)
    factor = min(max(round(step / level.downsample), 1), level.height, level.width)
    step, height, width = factor * level.downsample, level.height // factor, level.width // factor
    room = _BLOCK_VALUES // info.channels
    across = min(math.ceil(max(math.isqrt(room), level.chunk_width) / factor), width)
    down = max(room // (across * factor**2), 1)
    blocks = (
        Box(left, top, min(left + across, width), min(top + down, height))
        for top, left in itertools.product(range(0, height, down), range(0, width, across))
    )
    number = slide.levels.index(level)
    pixels, damaged, errors = None, np.zeros((height, width), bool), list[str]()

    def read(block: Box) -> list[tuple[Box, Pixels | str]]:
        return list(itertools.islice(_parts(slide, number, block, step), 4 * _MOST_DAMAGED))

    for part, found in itertools.chain.from_iterable(map_ahead(read, blocks)):
        if isinstance(found, str):
            damaged[part.slices] = True
            errors.append(found)
            if len(errors) > _MOST_DAMAGED:
                raise ImageError(errors[0])
            continue
        if pixels is None:
            pixels = np.zeros((height, width, found.shape[2]), found.dtype)
        pixels[part.slices] = found
    if pixels is None:
        raise ImageError(errors[0])
    return Overview(pixels, step, damaged)


def _parts(slide: Slide, number: int, part: Box, step: float) -> Iterator[tuple[Box, Pixels | str]]:
    """Yield pixels, or why there are none. What is damaged in one level is taken from a finer."""
    level, (height, width) = slide.levels[number], part.shape
    scaled = Box(*(round(at * step / level.downsample) for at in part))
    box, single = scaled.within(Box(0, 0, level.width, level.height)), height == width == 1
    if single or math.prod(box.shape) * slide.info.channels <= 2 * _BLOCK_VALUES:
        try:
            with naming(slide.name):
                pixels = resized(_binned(level.read(box, "max"), height, width), height, width)
        except ImageError as error:
            if single or max(box.shape) <= _SMALLEST_BLOCK:
                yield from _parts(slide, number - 1, part, step) if number else [(part, str(error))]
                return
        else:
            yield part, pixels
            return
    x, y = part.centre
    halves = ({"xmax": x}, {"xmin": x}) if width > height else ({"ymax": y}, {"ymin": y})
    for half in halves:
        yield from _parts(slide, number, part._replace(**half), step)


def _binned(pixels: Pixels, height: int, width: int) -> Pixels:
    """Average whole blocks of pixels, which is far quicker than resizing."""
    if pixels.dtype.kind == "f":
        pixels = np.nan_to_num(pixels, posinf=0, neginf=0)
    factor = pixels.shape[0] // height
    if factor == 1 or pixels.shape[:2] != (factor * height, factor * width):
        return pixels
    rows = pixels.reshape(height, factor, width, factor, -1).sum(axis=1, dtype=np.float32)
    means: Pixels = np.asarray(sum(rows[:, :, column] for column in range(factor))) / np.float32(
        factor**2
    )
    return (means if pixels.dtype.kind == "f" else np.rint(means)).astype(pixels.dtype)
