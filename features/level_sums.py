"""Means over the pixels above any threshold, from sums taken once for each grey level.

A ratio over no pixels is 1.
"""

import numpy as np
from numpy.typing import NDArray

from ..system.late import special
from .compiled import kernel


@kernel
def sum_by_level(
    levels: NDArray[np.uint8],
    deviation: NDArray[np.float64],
    entropy: NDArray[np.float64],
    spread: NDArray[np.uint8],
) -> NDArray[np.float64]:
    """Give (256, 4): the number of pixels at each level, and the sums of the maps over them."""
    sums = np.zeros((256, 4))
    for y in range(levels.shape[0]):
        for x in range(levels.shape[1]):
            level = levels[y, x]
            sums[level, 0] += 1
            sums[level, 1] += deviation[y, x]
            sums[level, 2] += entropy[y, x]
            sums[level, 3] += spread[y, x]
    return sums


def means_above(sums: NDArray[np.float64], thresholds: NDArray[np.int64]) -> NDArray[np.float64]:
    """Divide each later column's sum above each threshold by the first column's, the area."""
    above = _sum_above(sums, thresholds)
    return _per_pixel(above[:, 1:], above[:, :1])


def brightness_above(
    counts: NDArray[np.float64], thresholds: NDArray[np.int64]
) -> NDArray[np.float64]:
    """Give the mean above each threshold, and the entropy with the rest black over the area."""
    total = counts.sum()
    by_level = np.column_stack([counts, counts * np.arange(256), _bits(counts / total)])
    above = _sum_above(by_level, thresholds)
    above[:, 2] += _bits((total - above[:, 0]) / total)
    return _per_pixel(above[:, 1:], above[:, :1])


def _sum_above(by_level: NDArray[np.float64], thresholds: NDArray[np.int64]) -> NDArray[np.float64]:
    above = np.zeros_like(by_level)
    np.cumsum(by_level[:0:-1], axis=0, out=above[-2::-1])
    return above[thresholds]


def _per_pixel(sums: NDArray[np.float64], areas: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.divide(sums, areas, out=np.ones_like(sums), where=areas > 0)


def _bits(shares: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(special.entr(shares) / np.log(2))
