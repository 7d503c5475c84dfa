"""The levels of a TIFF pyramid, read one tile or strip at a time."""

import math
import threading

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TIFF, TiffFrame, TiffPage, TiffPageSeries

from ..chunks import chunked
from ..errors import damaged, unsupported
from ..info import Level
from ..limits import MAX_VALUES
from ..objects import Box
from ..stacks import Pixels, flatten
from .common import declared_size
from .photometric import interpret

_RAW_ROWS = 64
"""Uncompressed pixels are often one strip, of which so many rows are read at a time."""


def has_regions(page: TiffPage) -> bool:
    """Tell whether a page's header accounts for all its pixels, in pieces that can be held."""
    if _is_raw(page):
        return page.nbytes <= page.parent.filehandle.size
    small = math.prod(page.chunks) <= MAX_VALUES // 4
    return small and page.imagedepth == 1 and len(page.dataoffsets) >= math.prod(page.chunked)


def open_level(
    series: TiffPageSeries, stack_axes: str, place: dict[str, int], lock: threading.Lock
) -> Level | None:
    """Give None unless each page is one plane, with or without all its channels."""
    page, axes = series.keyframe, list(zip(series.axes, series.shape, strict=True))
    outer = axes[: len(axes) - len(page.shape)]
    within = series.axes[len(outer) :].replace("C", "S")
    if not has_regions(page) or series.is_truncated or within != page.axes:
        return None
    require_codec(page)
    numbers = np.arange(math.prod(n for _, n in outer)).reshape([n for _, n in outer])
    planes = [(axis, n) for axis, n in outer if axis in stack_axes]
    chunk = _chunk_of(page)

    def decode(row: int, column: int, stack: str | None) -> Pixels:
        def plane(at: tuple[int, ...]) -> Pixels:
            along = iter(at)
            index = [
                next(along) if a in stack_axes else place.get(a, slice(None)) for a, _ in outer
            ]
            parts = [
                _segment(series, int(number), (sample, row, column), lock)
                for number in np.ravel(numbers[tuple(index)])
                for sample in range(page.shaped[0])
            ]
            return parts[0] if len(parts) == 1 else np.dstack(parts)

        return flatten(plane, planes, stack)

    channels = page.samplesperpixel * numbers.size // math.prod(n for _, n in planes)
    shape = page.imagelength, page.imagewidth
    stored = chunked(shape, chunk, channels * series.dtype.itemsize, decode)

    def read(box: Box, stack: str | None) -> Pixels:
        return interpret(stored.read(box, stack), series, keep_alpha=True)

    return stored._replace(read=read)


def require_codec(page: TiffPage) -> None:
    if page.compression not in TIFF.DECOMPRESSORS:
        raise unsupported(f"TIFF compression {getattr(page.compression, 'name', page.compression)}")


def check_segment(layout: TiffPage, content: bytes) -> None:
    """Some codecs declare a size of their own."""
    if layout.compression in TIFF.IMAGE_COMPRESSIONS and (
        math.prod(declared_size(content)) > 4 * math.prod(layout.chunks)
    ):
        raise damaged("a strip or tile is larger than the header says")


def _is_raw(page: TiffPage) -> bool:
    return page.compression == COMPRESSION.NONE and not page.is_tiled and page.is_final


def _chunk_of(page: TiffPage) -> tuple[int, int]:
    if page.is_tiled:
        return page.tilelength, page.tilewidth
    return _RAW_ROWS if _is_raw(page) else page.rowsperstrip, page.imagewidth


def _segment(
    series: TiffPageSeries, number: int, at: tuple[int, int, int], lock: threading.Lock
) -> Pixels:
    """Decode the (Y, X, samples) at a separate sample, row and column of a page."""
    layout, (sample, row, column) = series.keyframe, at
    (height, width), samples = _chunk_of(layout), layout.shaped[-1]
    rows, columns = math.ceil(layout.imagelength / height), math.ceil(layout.imagewidth / width)
    index = (sample * rows + row) * columns + column
    with lock:
        if (page := series[number]) is None:
            raise damaged(f"page {number + 1} is missing")
        if _is_raw(layout):
            line = width * samples * series.dtype.itemsize
            start = page.dataoffsets[0] + (sample * layout.imagelength + row * height) * line
            content = _read(page, start, min(height, layout.imagelength - row * height) * line)
            stored = series.dtype.newbyteorder(layout.parent.byteorder)
            return np.frombuffer(content, stored).reshape(-1, width, samples)
        start, length = page.dataoffsets[index], page.databytecounts[index]
        content = _read(page, start, length) if start else b""
    if not content:  # Scanners leave out the tiles that they did not scan.
        bright = layout.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
        blank = 255 if bright and series.dtype == np.uint8 else 0
        return np.full((height, width, samples), blank, series.dtype)
    check_segment(layout, content)
    tables = {"jpegtables": page.jpegtables, "jpegheader": layout.jpegheader}
    pixels, _, _ = layout.decode(content, index, **tables)
    assert pixels is not None
    return np.asarray(pixels[0])


def _read(page: TiffPage | TiffFrame, start: int, length: int) -> bytes:
    file = page.parent.filehandle
    closed = file.closed  # As tifffile leaves the other files of a set.
    file.open()
    try:
        if start + length > file.size:
            raise damaged("some of its pixels are not in the file")
        file.seek(start)
        return file.read(length)
    finally:
        if closed:
            file.close()
