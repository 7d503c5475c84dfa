"""Colour statistics."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .compiled import kernel
from .picture import Picture

_MOMENTS = 4
_BINS = 8
# Sums are kept in this many lanes, which vectorises them in an order that no processor changes.
_LANES = 128


@dataclass(frozen=True, kw_only=True)
class Col:
    """Colour statistics: the moments and a coarse histogram of each channel.

    Each channel gives 12 values: the mean, the standard deviation and the third and fifth central
    moments of its pixels divided by 255, then the fractions of them in 8 bins of 32 grey levels.
    All channels form one block. Rearranging the pixels changes nothing.

    Source: Bianconi et al. (2013), Expert Systems with Applications 40:1636,
    with the statistics that Nanni et al. list.

    Departures: no code was published, so the scaling and the bins are ours, and homogeneity is
    left out. Values outside 0..255 go to the outer bins.
    """

    min_side = 1
    is_histogram = False

    def blocks(self, channels: int) -> list[int]:
        return [(_MOMENTS + _BINS) * channels]

    def describe(self, image: ArrayLike | Picture) -> NDArray[np.float64]:
        """Map a (Y, X) or (Y, X, C) image on the scale 0..255 to (12 C,) values."""
        planes = Picture.of(image, min_side=self.min_side, needed_by=self).planes
        return np.concatenate(
            [part(plane.ravel()) for plane in planes for part in (_moments, _histogram)]
        )


@kernel
def _moments(pixels: NDArray[np.float64]) -> NDArray[np.float64]:
    first, second, third, fifth = np.zeros((_MOMENTS, _LANES))
    for start in range(0, len(pixels), _LANES):
        run = pixels[start : start + _LANES]
        for i in range(len(run)):
            first[i] += run[i]
    mean = sum(first) / len(pixels)
    for start in range(0, len(pixels), _LANES):
        run = pixels[start : start + _LANES]
        for i in range(len(run)):
            deviation = (run[i] - mean) * (1 / 255)
            square = deviation * deviation
            second[i] += square
            third[i] += square * deviation
            fifth[i] += square * deviation * square
    n = len(pixels)
    return np.array([mean / 255, np.sqrt(sum(second) / n), sum(third) / n, sum(fifth) / n])


@kernel
def _histogram(pixels: NDArray[np.float64]) -> NDArray[np.float64]:
    reaching = np.zeros(_BINS + 1, np.int64)  # How many pixels reach each bin's lower edge.
    reaching[0] = len(pixels)
    for start in range(0, len(pixels), 16 * _LANES):
        run = pixels[start : start + 16 * _LANES]
        for k in range(1, _BINS):
            count = 0
            for i in range(len(run)):
                count += run[i] >= k * (256 / _BINS)
            reaching[k] += count
    return (reaching[:-1] - reaching[1:]) / len(pixels)
