"""Where a slide has tissue. Fat is mostly glass to a camera, and is known by its membranes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..images.slide import Slide
from .background import contrast_of
from .morphology import Mask, bridged, dilated, opened, without_specks
from .overview import read_overview

Boxes = NDArray[np.int64]
"""(N, 4), each as a `Box`."""

LEAST_SHARE = 0.5
"""Of a tile. With half, the tiles along an edge add as much area as they lose."""

# In micrometres.
_RESOLUTION = 8
_DUST = 28
"""The side of a square that is as large as the least piece of tissue."""
_MEMBRANE, _CRACK, _FAT_CELL = 32, 48, 130
"""The greatest width of each."""
_ACROSS_TILE = 6
"""The fewest pixels of the mask to a tile's side."""


class Tissue(NamedTuple):
    mask: Mask
    step: float
    """The side of its pixels, in those of the slide."""

    def fills(self, boxes: Boxes) -> Mask:
        """Tell which boxes have enough tissue."""
        height, width = self.mask.shape
        sums = np.zeros((height + 1, width + 1), np.int32)
        np.cumsum(self.mask, axis=1, dtype=np.int32, out=sums[1:, 1:])
        np.cumsum(sums, axis=0, out=sums)
        corners = np.rint(boxes / self.step).astype(np.intp)
        left, top = first = corners[:, :2].clip(0, (width - 1, height - 1)).T
        right, bottom = corners[:, 2:].clip(first.T + 1, (width, height)).T
        inside = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
        return np.asarray(inside >= LEAST_SHARE * (right - left) * (bottom - top))


def find_tissue(slide: Slide, tile_span: int) -> Tissue:
    """Mark it finely enough for tiles of so many of the slide's pixels.

    What cannot be read counts as tissue, so that its tiles are reported and not passed over.
    """
    size = slide.info.pixel_size
    assert size
    overview = read_overview(slide, min(_RESOLUTION / size, tile_span / _ACROSS_TILE))
    pixel = overview.step * size

    def radius(width: float) -> int:
        return round(width / pixel / 2)

    found, unscanned = contrast_of(overview.pixels, slide.info.channel_names)
    found = without_specks(found, (_DUST / pixel) ** 2)
    solid = opened(found, radius(_MEMBRANE))
    membranes = without_specks(found & ~dilated(solid, 1), (_DUST / pixel) ** 2)
    # Wide gaps are closed only beside membranes, so that a lumen or a tear stays glass.
    fat = bridged(found, radius(_FAT_CELL)) & dilated(membranes, radius(_FAT_CELL))
    mask = (bridged(found, radius(_CRACK)) | fat) & ~unscanned
    return Tissue(mask | overview.damaged, overview.step)
