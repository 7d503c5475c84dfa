"""An image that is read by region, from the level of its pyramid that suits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from PIL import Image

from .chunks import chunked
from .colour import without_opaque_alpha
from .info import Decoder, ImageInfo, Level, Selection
from .limits import check_slide_size
from .objects import Box, Tile
from .stacks import Pixels

_ROUNDING = 1.02
"""By which a level may be coarser than asked for, since its sides were rounded."""


@dataclass(frozen=True)
class Slide:
    """An open slide, which any number of threads may read."""

    name: str
    info: ImageInfo
    levels: Sequence[Level]
    """From the finest."""

    @classmethod
    def of(cls, name: str, levels: Sequence[Level], whole: Decoder) -> Self:
        """Take an image's levels or, if it has none, decode it `whole`."""
        full, *others = sorted(levels or [_one_chunk(whole)], key=lambda it: -it.width)
        check_slide_size(full.height, full.width, whole.info.channels, whole.info.planes)
        info = replace(whole.info, height=full.height, width=full.width)
        return cls(name, info, [full, *(_below(full, level) for level in others)])

    def level_for(self, downsample: float) -> Level:
        """Give the coarsest level that has all the detail of a picture reduced by so much."""
        fine = [level for level in self.levels if level.downsample <= downsample * _ROUNDING]
        return fine[-1] if fine else self.levels[0]

    def cut(self, tile: Tile) -> Decoder:
        """Give a tile as an image of its own."""
        height, width = tile.shape
        level = self.level_for(tile.box.shape[1] / width)

        def span(start: int, stop: int, length: int) -> tuple[int, int]:
            size = min(max(round((stop - start) / level.downsample), 1), length)
            first = min(round(start / level.downsample), length - size)
            return first, first + size

        def read(part: Selection) -> Pixels:
            left, right = span(tile.box.xmin, tile.box.xmax, level.width)
            top, bottom = span(tile.box.ymin, tile.box.ymax, level.height)
            pixels = resized(level.read(Box(left, top, right, bottom), part.stack), height, width)
            return pixels if self.info.channel_names else without_opaque_alpha(pixels)

        info = replace(self.info, height=height, width=width, pixel_size=tile.pixel_size)
        return Decoder(info, read)


def _one_chunk(image: Decoder) -> Level:
    """Only the pixels tell the sides of a picture that has to be turned upright."""
    first = image.read(Selection(stack="max"))

    def decode(row: int, column: int, stack: str | None) -> Pixels:
        return first if image.info.planes == 1 else image.read(Selection(stack=stack))

    shape = first.shape[0], first.shape[1]
    return chunked(shape, shape, first[0, 0].nbytes, decode)


def _below(full: Level, level: Level) -> Level:
    """Find a level's downsample, unless its format states it. Most are whole numbers."""
    if level.downsample > 1:
        return level
    ratio = (full.width + full.height) / (level.width + level.height)
    whole = abs(full.width / round(ratio) - level.width) < 2
    return level._replace(downsample=round(ratio) if whole else ratio)


def resized(pixels: Pixels, height: int, width: int) -> Pixels:
    """Resize as preprocessing does, with binning for a whole factor, but keep the type."""
    if pixels.shape[:2] == (height, width):
        return pixels
    binned = not (pixels.shape[0] % height or pixels.shape[1] % width)
    method = Image.Resampling.BOX if binned else Image.Resampling.BICUBIC
    if pixels.dtype == np.uint8 and pixels.shape[2] == 3:
        return np.asarray(Image.fromarray(pixels).resize((width, height), method))
    planes = np.ascontiguousarray(pixels.transpose(2, 0, 1), np.float32)
    pictures = (Image.fromarray(plane).resize((width, height), method) for plane in planes)
    resized = np.dstack([np.asarray(picture) for picture in pictures])
    if pixels.dtype.kind != "f":
        resized = np.rint(resized).clip(pixels.min(), pixels.max())
    return resized.astype(pixels.dtype)
