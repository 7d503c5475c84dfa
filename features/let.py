"""LETRIST: histograms of quantised Gaussian derivatives, joined across scales."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .compiled import EPSILON, kernel
from .derivatives import derivative_weights, differentiate
from .picture import Picture

_SIGMAS = (1, 2, 4)
_MARGIN = 3 * max(_SIGMAS)
_CHUNK = 768  # Pixels filtered at a time, few enough to stay in the processor's cache.
_PAIR_BINS = 144
_LENGTH = 2 * _PAIR_BINS + 125

# The levels are equal steps of an arctangent, so comparing with these tangents finds them.
_SHAPE_STEP = np.tan(np.pi / 6)
_MIX_STEPS = tuple(np.tan(np.arange(1, 5) * np.pi / 10))


@dataclass(frozen=True, kw_only=True)
class Let:
    """LETRIST: edge strength and curvature at three scales, unchanged by rotation and gain.

    Gaussian derivatives at sigma 1, 2 and 4 give each pixel of the standardised channel a gradient
    magnitude, a difference of principal curvatures, a shape index and a ratio of the first two.
    They are quantised to 2, 2, 3 and 5 levels. A (Y, X) or (Y, X, C) image gives 413 frequencies
    per channel, in three joint histograms: the first three measures at sigma 1 and 2 (144 bins),
    the same at sigma 2 and 4 (144), and the ratio at all scales (125).

    Source: Song, Li, Meng, Wu and Cai (2017), doi:10.1109/TCSVT.2017.2671899.

    Departures: counts are divided by the number of pixels, a constant channel standardises to
    zeros, and responses below 1e-9 count as zero, so that rounding noise does not label flat areas.
    """

    min_side = 1
    is_histogram = True

    def blocks(self, channels: int) -> list[int]:
        return [_LENGTH] * channels

    def describe(self, image: ArrayLike | Picture) -> NDArray[np.float64]:
        """Map a (Y, X) or (Y, X, C) image to (C x 413,) frequencies."""
        planes = Picture.of(image, min_side=self.min_side, needed_by=self).planes
        return np.concatenate([counts / planes[0].size for counts in _count_codes(planes)])


def _count_codes(planes: NDArray[np.float64]) -> Iterator[NDArray[np.int64]]:
    height, width = planes.shape[1:]
    stride = width + 2 * _MARGIN
    # The channels share these, since fresh memory is slow. The extra row lets windows run off the
    # right of the last one.
    padded = np.empty((height + 2 * _MARGIN + 1, stride))
    strengths = np.empty((2, height, stride))
    levels = np.empty((len(_SIGMAS), 4, height, stride), np.uint8)
    for plane in planes:
        _standardise_and_pad(plane, padded)
        for sigma, level in zip(_SIGMAS, levels, strict=True):
            weights = derivative_weights(sigma)
            _measure(padded, weights, strengths.reshape(2, -1), level.reshape(4, -1))
            _mark_strong(strengths, width, level)
        yield _joint_histograms(levels, width)


@kernel
def _standardise_and_pad(plane: NDArray[np.float64], padded: NDArray[np.float64]) -> None:
    height, width = plane.shape
    mean = _mean(plane, width)
    squares = np.zeros(width)
    for y in range(height):
        for x in range(width):
            squares[x] += (plane[y, x] - mean) ** 2
    deviation = np.sqrt(sum(squares) / plane.size)
    gain = 1 / deviation if deviation > EPSILON else 0.0
    for y in range(len(padded)):
        row, source = padded[y], plane[min(max(y - _MARGIN, 0), height - 1)]
        for x in range(width):
            row[_MARGIN + x] = (source[x] - mean) * gain
        row[:_MARGIN] = row[_MARGIN]
        row[-_MARGIN:] = row[-_MARGIN - 1]


@kernel
def _mean(plane: NDArray[np.float64], width: int) -> float:
    totals = np.zeros(width)  # Sums by column vectorise, where a single one would not.
    for y in range(len(plane)):
        for x in range(width):
            totals[x] += plane[y, x]
    return float(sum(totals)) / (len(plane) * width)


@kernel
def _measure(
    padded: NDArray[np.float64],
    weights: NDArray[np.float64],
    strengths: NDArray[np.float64],
    levels: NDArray[np.uint8],
) -> None:
    """Fill one scale's gradient and curvature `strengths`, and the `levels` of shape and mix.

    The plane is read as one long row, so that loops vectorise whatever its width. Windows that
    wrap around the right edge give results in the padding, which are never counted.
    """
    stride, radius = padded.shape[1], weights.shape[1] - 1
    source = padded.ravel()[(_MARGIN - radius) * (stride + 1) :]
    down, jet = np.empty((3, _CHUNK + 2 * radius)), np.empty((3, 3, _CHUNK))
    for start in range(0, levels.shape[1], _CHUNK):
        stop = min(start + _CHUNK, levels.shape[1])
        differentiate(source[start:], weights, stride, stop - start + 2 * radius, down)
        for order in range(3):
            differentiate(down[order], weights, 1, stop - start, jet[order])
        gradient, curvature = strengths[0, start:stop], strengths[1, start:stop]
        _combine(jet, gradient, curvature)
        _quantise(jet, gradient, curvature, levels[2, start:stop], levels[3, start:stop])


@kernel
def _combine(
    jet: NDArray[np.float64], gradient: NDArray[np.float64], curvature: NDArray[np.float64]
) -> None:
    x, y, xx, xy, yy = jet[0, 1], jet[1, 0], jet[0, 2], jet[1, 1], jet[2, 0]
    for i in range(len(gradient)):
        slope = np.sqrt(x[i] ** 2 + y[i] ** 2)
        bend = np.sqrt((xx[i] - yy[i]) ** 2 + 4 * xy[i] ** 2)
        gradient[i] = slope if slope > EPSILON else 0.0
        curvature[i] = bend if bend > EPSILON else 0.0


@kernel
def _quantise(
    jet: NDArray[np.float64],
    gradient: NDArray[np.float64],
    curvature: NDArray[np.float64],
    shape: NDArray[np.uint8],
    mix: NDArray[np.uint8],
) -> None:
    xx, yy = jet[0, 2], jet[2, 0]
    for i in range(len(shape)):
        laplacian, bend = xx[i] + yy[i], curvature[i]
        step = _SHAPE_STEP * bend
        level = int(laplacian >= -step - EPSILON) + int(laplacian >= step - EPSILON)
        shape[i] = level if (bend > 0) | (laplacian > EPSILON) else 0
        level = 0
        for tangent in _MIX_STEPS:
            level += bend >= tangent * gradient[i] - EPSILON
        mix[i] = level if bend > 0 else 0


@kernel
def _mark_strong(strengths: NDArray[np.float64], width: int, levels: NDArray[np.uint8]) -> None:
    """Set the first two `levels` where gradient and curvature pass twice their means."""
    for measure in range(2):
        limit = 2 * _mean(strengths[measure], width) + EPSILON
        values, strong = strengths[measure].ravel(), levels[measure].ravel()
        for i in range(len(values)):
            strong[i] = values[i] > limit


@kernel
def _joint_histograms(levels: NDArray[np.uint8], width: int) -> NDArray[np.int64]:
    """Count (scale, measure, Y, padded X) levels of gradient, curvature, shape and mix."""
    counts = np.zeros(_LENGTH, np.int64)
    bins = np.empty((3, levels.shape[3]), np.uint8)
    for y in range(levels.shape[2]):
        for scale in range(2):
            fine, coarse = levels[scale], levels[scale + 1]
            for x in range(bins.shape[1]):
                steep = 2 * fine[0, y, x] + coarse[0, y, x]
                bent = 2 * fine[1, y, x] + coarse[1, y, x]
                bins[scale, x] = 36 * steep + 9 * bent + 3 * fine[2, y, x] + coarse[2, y, x]
        for x in range(bins.shape[1]):
            bins[2, x] = 25 * levels[0, 3, y, x] + 5 * levels[1, 3, y, x] + levels[2, 3, y, x]
        for x in range(width):
            for part in range(3):
                counts[part * _PAIR_BINS + bins[part, x]] += 1
    return counts
