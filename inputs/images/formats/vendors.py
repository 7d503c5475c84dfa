"""The formats of slide scanners, through OpenSlide (https://openslide.org/formats/)."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from openslide import OpenSlide, OpenSlideError
from PIL import Image

from ..errors import RefusalError
from ..info import Decoder, ImageInfo, Level
from ..objects import Box
from ..pixel_size import stated_size
from ..stacks import Pixels


@contextmanager
def open_slide(path: Path) -> Iterator[Decoder | None]:
    """Give None for a file that is only named as a scanner's."""
    if OpenSlide.detect_format(path) in (None, "generic-tiff"):
        if path.suffix.lower() == ".mrxs":  # The file itself is just a preview.
            raise RefusalError(f"needs its folder {path.stem}/ beside it. Copy that too.")
        yield None
        return
    scan = _Scan(path)
    try:
        yield scan.decoder()
    finally:
        scan.handle.close()


def series_of(path: Path) -> str | None:
    """Name the slide that a DICOM file is one level of."""
    with OpenSlide(path) as slide:
        return slide.properties.get("dicom.SeriesInstanceUID")


class _Scan:
    """Places count from the corner of the scanned area, as they do in QuPath."""

    def __init__(self, path: Path) -> None:
        self.path, self.handle = path, OpenSlide(path)
        stated = [
            self.handle.properties.get(f"openslide.bounds-{name}", "")
            for name in ("x", "y", "width", "height")
        ]
        bounds = map(int, stated) if all(stated) else (0, 0, *self.handle.dimensions)
        self.left, self.top, self.width, self.height = bounds

    def decoder(self) -> Decoder:
        sides = (float(self.handle.properties.get(f"openslide.mpp-{axis}", 0)) for axis in "xy")
        info = ImageInfo(
            height=self.height, width=self.width, channels=3, pixel_size=stated_size(*sides)
        )
        levels = [
            Level(
                max(round(self.height / downsample), 1),
                max(round(self.width / downsample), 1),
                functools.partial(self._read, number, downsample),
                downsample,
            )
            for number, downsample in enumerate(self.handle.level_downsamples)
        ]
        whole = Box(0, 0, self.width, self.height)
        return Decoder(info, lambda part: levels[0].read(whole, part.stack), lambda: levels)

    def _read(self, level: int, downsample: float, box: Box, stack: str | None) -> Pixels:
        corner = self.left + round(box.xmin * downsample), self.top + round(box.ymin * downsample)
        size = box.shape[1], box.shape[0]
        try:
            region = self.handle.read_region(corner, level, size)
        except OpenSlideError:
            # After one damaged tile a handle fails for good, also for the other threads.
            self.handle = OpenSlide(self.path)
            with OpenSlide(self.path) as own:
                region = own.read_region(corner, level, size)
        glass = Image.new("RGB", size, "white")  # What was not scanned is transparent.
        glass.paste(region, mask=region)
        return np.asarray(glass)
