"""Rotation-invariant co-occurrence of local binary patterns."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .compiled import kernel
from .picture import Picture

_RADII = (1, 2, 4)  # A pair lies two radii apart.
_DIRECTIONS = np.array([(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)])
_BINS = 136
_BAND = 160  # Rows at a time, so that a large image is worked on in the cache.


def _steps(distance: int) -> NDArray[np.int64]:
    """Give the (8, 2) offsets (y, x), clockwise from east, of pixels about this far away."""
    steps: NDArray[np.int64] = _DIRECTIONS * distance
    steps[1::2] = _DIRECTIONS[1::2] * math.ceil(distance / math.sqrt(2))
    return steps


def _bin_of_pair() -> NDArray[np.int64]:
    """Number the pairs 16 a + b of patterns so that a pair and its half turn share a bin."""
    a, b = np.divmod(np.arange(256), 16)
    turned = 4 * (np.arange(16) % 4) + np.arange(16) // 4
    return np.unique_inverse(np.minimum(16 * a + b, 16 * turned[b] + turned[a])).inverse_indices


_BIN_OF_PAIR = _bin_of_pair()
_SCALES = [(_steps(radius), _steps(2 * radius)) for radius in _RADII]


@dataclass(frozen=True, kw_only=True)
class Ric:
    """Rotation-invariant co-occurrence: which pairs of local binary patterns lie side by side.

    A pattern marks which of 4 neighbours are brighter than the centre. Pairs are taken along 4
    directions, with both patterns turned to face that way. Each channel gives 408 frequencies: 136
    for each (radius, pair distance) of (1, 2), (2, 4) and (4, 8). No strictly increasing change of
    grey levels alters them, and a quarter turn only through the pairs at the border.

    Source: Nosaka and Fukui (2014), Pattern Recognition 47:2428.

    Departure: each scale's counts are divided by its number of pairs, so that sizes compare.
    """

    min_side = 6 * max(_RADII) + 1
    is_histogram = True

    def blocks(self, channels: int) -> list[int]:
        return [_BINS * len(_RADII)] * channels

    def describe(self, image: ArrayLike | Picture) -> NDArray[np.float64]:
        """Map a (Y, X) or (Y, X, C) image to (408 C,) frequencies."""
        planes = Picture.of(image, min_side=self.min_side, needed_by=self).planes
        return np.concatenate([_histogram(plane, *scale) for plane in planes for scale in _SCALES])


@kernel
def _histogram(
    plane: NDArray[np.float64], neighbors: NDArray[np.int64], partners: NDArray[np.int64]
) -> NDArray[np.float64]:
    margin = int(max(neighbors.ravel()) + max(partners.ravel()))
    counts = np.zeros((4, 256), np.int64)
    for top in range(0, len(plane) - 2 * margin, _BAND):
        _count_pairs(plane[top : top + _BAND + 2 * margin], neighbors, partners, margin, counts)
    histogram = np.zeros(_BINS)
    for pair in range(256):
        # Directions 2 and 3 were counted with the patterns of 0 and 1: turn both by a quarter.
        turned = (pair << 1 & 0b11101110) | (pair >> 3 & 0b00010001)
        histogram[_BIN_OF_PAIR[pair]] += counts[0, pair] + counts[1, pair]
        histogram[_BIN_OF_PAIR[turned]] += counts[2, pair] + counts[3, pair]
    histogram /= sum(histogram)
    return histogram


@kernel
def _count_pairs(
    band: NDArray[np.float64],
    neighbors: NDArray[np.int64],
    partners: NDArray[np.int64],
    margin: int,
    counts: NDArray[np.int64],
) -> None:
    height, width = band.shape
    for k in range(2):
        # Direction k + 2 has the same four neighbours as direction k.
        patterns = _patterns(band, neighbors, k)
        ahead = partners[k, 0] * width + partners[k, 1]
        aside = partners[k + 2, 0] * width + partners[k + 2, 1]
        for y in range(margin, height - margin):
            for at in range(y * width + margin, (y + 1) * width - margin):
                here = 16 * patterns[np.uint64(at)]
                counts[k, here + patterns[np.uint64(at + ahead)]] += 1
                counts[k + 2, here + patterns[np.uint64(at + aside)]] += 1


@kernel
def _patterns(
    plane: NDArray[np.float64], neighbors: NDArray[np.int64], k: int
) -> NDArray[np.uint8]:
    """Give each pixel's pattern facing direction k, flat. Those near an edge are meaningless."""
    pixels, width = plane.ravel(), plane.shape[1]
    offsets = neighbors[:, 0] * width + neighbors[:, 1]
    first = max(offsets)
    # Loops go over slices from index 0, or numba's test for negative indices stops vectorisation.
    centers = pixels[first:-first]
    left, ahead = pixels[first + offsets[k - 2] :], pixels[first + offsets[k] :]
    right, behind = pixels[first + offsets[k + 2] :], pixels[first + offsets[k + 4] :]
    patterns = np.empty(plane.size, np.uint8)
    inner = patterns[first:]
    for i in range(len(centers)):
        center = centers[i]
        inner[i] = (
            8 * (left[i] > center)
            + 4 * (ahead[i] > center)
            + 2 * (right[i] > center)
            + (behind[i] > center)
        )
    return patterns
