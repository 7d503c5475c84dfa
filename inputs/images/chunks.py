"""Regions of a picture that is stored in chunks, each decoded once while it is of use."""

import functools
import itertools
import math
from collections.abc import Callable

import numpy as np

from .info import Level
from .objects import Box
from .once import Once
from .stacks import Pixels

KEPT_BYTES = 2**27
"""Enough for a row of chunks across most slides."""


def chunked(
    shape: tuple[int, int],
    chunk: tuple[int, int],
    pixel_bytes: int,
    decode: Callable[[int, int, str | None], Pixels],
) -> Level:
    """Make a level of what `decode` gives for a chunk's row and column, and a value of --stack."""

    @functools.lru_cache(max(KEPT_BYTES // (math.prod(chunk) * pixel_bytes), 4))
    def kept(row: int, column: int, stack: str | None) -> Once[Pixels]:
        return Once(functools.partial(decode, row, column, stack))

    def read(box: Box, stack: str | None) -> Pixels:
        (height, width), region = chunk, None
        rows = range(box.ymin // height, math.ceil(box.ymax / height))
        columns = range(box.xmin // width, math.ceil(box.xmax / width))
        for row, column in itertools.product(rows, columns):
            pixels, left, top = kept(row, column, stack)(), column * width, row * height
            if region is None:
                region = np.empty((*box.shape, pixels.shape[2]), pixels.dtype.newbyteorder("="))
            part = Box(left, top, left + width, top + height).within(box)
            region[part.moved(-box.xmin, -box.ymin).slices] = pixels[part.moved(-left, -top).slices]
        assert region is not None
        return region

    return Level(*shape, read, chunk_width=chunk[1])
