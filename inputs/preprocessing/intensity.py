"""Maps deep images to 0..255, with one range per channel for the whole data set.

Stretching each image by itself would erase the differences in brightness that often are the label.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...system.late import ndimage
from ..images.stacks import Pixels

Range = tuple[float, float]

MOST_SAMPLES = 250_000
BAND_ROWS = 64
"""Scaled at a time, so that the float64 copy stays small."""
SATURATED = (2**12 - 1, 2**14 - 1, 2**15 - 1, 2**16 - 16, 2**16 - 1)
"""Where cameras clip. 2**16 - 16 is 12 bits moved to the top of 16."""
SPECK_REACH = 7
"""The side of the square around a saturated or dead pixel that its blur may spoil."""
OUTLYING = 4
"""An image is passed over if it reaches this many times as far as nine in ten of its class."""


class Percentiles(NamedTuple):
    """The 10th, 50th and 90th percentiles of a plane."""

    low: float
    median: float
    high: float

    @property
    def blank(self) -> bool:
        return self.low == self.high

    def is_lost(self, scaled: Range, accepted: Range) -> bool:
        """Tell whether scaling would wipe the plane out, and it is too far off to be honest."""
        clipped = self.low > scaled[1] or self.high < scaled[0]
        return clipped and not self.blank and not accepted[0] <= self.median <= accepted[1]


def measure_percentiles(plane: Pixels) -> Percentiles:
    """Find where most of a (Y, X) plane's values lie."""
    return Percentiles(*_quantiles(plane, 0.1, 0.5, 0.9))


def measure_range(plane: Pixels) -> Range:
    """Find the darkest and brightest real signal in a (Y, X) plane, past dead and hot pixels.

    Percentiles alone would miss sparse spots. Those fill a 2 x 2 block, which lone pixels and hot
    columns never do. Saturated and dead specks do too, so they count only in the percentiles.
    """
    low, high = _quantiles(plane, 0.02, 0.98)
    floors, ceilings = _over_blocks(np.minimum, plane), _over_blocks(np.maximum, plane)
    if (top := float(plane.max())) in SATURATED:
        floors = floors[~_near(floors == top)]
    if plane.min() == 0 < low:
        ceilings = ceilings[~_near(ceilings == 0)]
    darkest = float(ceilings.min()) if ceilings.size else low
    brightest = float(floors.max()) if floors.size else high
    return min(low, darkest), max(high, brightest)


def _quantiles(plane: Pixels, *shares: float) -> list[float]:
    step = math.ceil(math.sqrt(plane.size / MOST_SAMPLES)) | 1
    return list(map(float, np.quantile(plane[::step, ::step], shares, method="nearest")))


def _over_blocks(pick: np.ufunc, plane: Pixels) -> Pixels:
    rows = pick(plane[:-1], plane[1:])
    blocks: Pixels = pick(rows[:, :-1], rows[:, 1:])
    return blocks


def _near(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return np.asarray(ndimage.maximum_filter(mask, SPECK_REACH)) if mask.any() else mask


def fit_range(ranges: Sequence[Range], labels: Sequence[object] | None = None) -> Range:
    """Cover each class but for its outliers, rounding outward so that a few more images fit in."""
    by_class = defaultdict(list)
    for label, one in zip([None] * len(ranges) if labels is None else labels, ranges, strict=True):
        by_class[label].append(one)
    covered = [_without_outliers(members) for members in by_class.values()]
    low, high = min(low for low, _ in covered), max(high for _, high in covered)
    if high - low < 1e-30:  # Most of the images are blank in this channel.
        low, high = min(low for low, _ in ranges), max(high for _, high in ranges)
    if high - low < 1e-30:
        high = low + max(abs(low), 1)
    step = 2.0 ** math.ceil(math.log2(high - low)) / 4
    return math.floor(low / step) * step, math.ceil(high / step) * step


def _without_outliers(ranges: Sequence[Range]) -> Range:
    lows, highs = np.array(ranges).T
    low, high = np.quantile(lows, 0.1, method="higher"), np.quantile(highs, 0.9, method="lower")
    reach = (OUTLYING - 1) * max(high - low, 0)
    return float(lows[lows >= low - reach].min()), float(highs[highs <= high + reach].max())


def fit_accepted(scaled: Range, percentiles: Sequence[Percentiles]) -> Range:
    """Allow for half or twice the exposure, and for every image that is trained on."""
    low, high = scaled
    medians = [each.median for each in percentiles if not each.blank]
    darker = low / 2 if low > 0 else low - max(-low, high - low)
    return min([darker, *medians]), max([high + max(abs(high), high - low), *medians])


def scale(pixels: Pixels, ranges: Sequence[Range]) -> NDArray[np.float32]:
    """Map each channel's range linearly to 0..255, and clip what lies outside."""
    scaled = np.empty(pixels.shape, np.float32)
    for top in range(0, len(pixels), BAND_ROWS):
        rows = slice(top, top + BAND_ROWS)
        for channel, (low, high) in enumerate(ranges):
            band = (pixels[rows, :, channel].astype(np.float64) - low) * (255 / (high - low))
            scaled[rows, :, channel] = band.clip(0, 255)
    return scaled
