"""How large tiles are, in pixels and in micrometres."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

from ...system.errors import ImageError
from ..images.pixel_size import MOST_ENLARGING, TOLERANCE, are_alike
from ..images.slide import Slide

SIDES = (224, 160, 128, 96, 64)
"""To train on. The first is what pretrained networks know, and the others suit small regions."""
USUAL_PIXEL_SIZE = 0.5
"""In micrometres: a 20x objective, which shows nuclei and a few glands at once."""


class TileSize(NamedTuple):
    side: int
    pixel_size: float

    @property
    def micrometres(self) -> float:
        return self.side * self.pixel_size

    def __str__(self) -> str:
        return f"{self.side} pixels at {self.pixel_size:.4g} µm ({self.micrometres:.0f} µm)"


def training_pixel_size(sizes: Sequence[float]) -> float:
    """Bin the slides' usual pixels to about 20x. Coarser ones stay, as enlarging adds nothing."""
    usual = statistics.median_high(sizes)
    return usual * max(round(USUAL_PIXEL_SIZE / usual), 1)


def of_width(micrometres: float, pixel_size: float) -> TileSize:
    """Follow --tile-size. A wider tile than usual gets coarser pixels, and not more of them."""
    side = min(max(round(micrometres / pixel_size), SIDES[-1] // 2), SIDES[0])
    exact = micrometres / side
    return TileSize(side, pixel_size if abs(exact / pixel_size - 1) < 0.01 else exact)


def downsample_for(slide: Slide, pixel_size: float) -> float:
    """Give the slide's pixels to a pixel of a tile. A near level is taken as it is, unblurred."""
    if not (own := slide.info.pixel_size):
        raise no_pixel_size(slide.name)
    wanted = pixel_size / own
    if wanted * MOST_ENLARGING * TOLERANCE > 1:
        near = (*(level.downsample for level in slide.levels), max(round(wanted), 1))
        return next((factor for factor in near if are_alike(factor, wanted)), wanted)
    raise ImageError(
        f"{slide.name} has pixels of {own:.4g} µm, but tiles are read at {pixel_size:.4g} µm, "
        "which is too far to rescale. Correct its calibration, or scan it at that magnification."
    )


def no_pixel_size(name: str) -> ImageError:
    return ImageError(
        f"{name} does not state its pixel size, so it cannot be cut into tiles of a known size. "
        "Give it in micrometres with --pixel-size: about 0.5 for a scan at 20x, and 0.25 at 40x."
    )
