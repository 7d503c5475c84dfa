"""95 % intervals that resample whole groups, since a group's images rise and fall together."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr, stdtrit

from ...models.manifest import Interval
from ...system.arrays import Features, Rows
from .measures import Figures, Floats

RESAMPLES = 1000
FEWEST_UNITS = 5
"""With fewer, an interval would miss the truth far more often than it claims."""
_BLOCK = 2_000_000
"""How many weights are held at once."""
_Z = 1.959963984540054


@dataclass(frozen=True)
class Resampled:
    """Figures by name: those of the images as they are, where defined, and those of resamples."""

    values: dict[str, float]
    spread: Figures


def bootstrap(measure: Callable[[Floats], Sequence[Figures]], units: Rows) -> list[Resampled]:
    """Take sets of figures under (images, resamples) weights, a block of resamples at a time."""
    weights, blocks = itertools.chain([np.ones(len(units))], resamples(units)), []
    while block := list(itertools.islice(weights, max(_BLOCK // len(units), 1))):
        blocks.append(measure(np.column_stack(block)))
    joined = (
        {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        for parts in zip(*blocks, strict=True)
    )
    return [
        Resampled(
            {name: float(row[0]) for name, row in figures.items() if np.isfinite(row[0])},
            {name: row[1:] for name, row in figures.items()},
        )
        for figures in joined
    ]


def resamples(units: Rows) -> Iterator[NDArray[np.float64]]:
    """Yield how often each image is drawn, when units are drawn with replacement."""
    count, random = int(units.max()) + 1, np.random.default_rng(0)
    for _ in range(RESAMPLES):
        draws = np.bincount(random.integers(count, size=count), minlength=count)
        yield draws[units].astype(np.float64)


def interval(resampled: ArrayLike, units: int) -> Interval | None:
    """Take the expanded percentiles of Hesterberg (2015): plain ones are too narrow for few units.

    There is no interval where resampling shows no spread, which would claim certainty.
    """
    values = np.asarray(resampled, np.float64)
    values = values[np.isfinite(values)]
    if units < FEWEST_UNITS or not len(values):
        return None
    low, high = np.quantile(values, [_tail(units), 1 - _tail(units)])
    return (float(low), float(high)) if high - low > 1e-12 else None


@functools.cache
def _tail(units: int) -> float:
    return float(ndtr(np.sqrt(units / (units - 1)) * stdtrit(units - 1, 0.025)))


def mean_interval(values: ArrayLike, units: Rows, weights: Features | float = 1) -> Interval | None:
    """Give an interval for the mean of a value per image, such as a paired difference."""
    means = [np.average(np.asarray(values), weights=drawn * weights) for drawn in resamples(units)]
    return interval(means, int(units.max()) + 1)


def share_interval(
    resampled: ArrayLike, hits: NDArray[np.bool_], units: Rows, classes: Rows | None = None
) -> Interval | None:
    """Give an interval for the share of hits that is never narrower than Wilson's over images.

    With `classes`, it is for the mean of their shares, and so for fewer effective images.
    """
    count = len(np.unique(units))
    if count < FEWEST_UNITS:
        return None
    weights = np.ones(len(hits)) if classes is None else 1 / np.bincount(classes)[classes]
    effective = float(weights.sum() ** 2 / (weights**2).sum())
    low, high = _wilson(float(np.average(hits, weights=weights)) * effective, effective)
    found = interval(resampled, count) or (low, high)
    return min(low, found[0]), max(high, found[1])


def _wilson(hits: float, count: float) -> Interval:
    """SciPy's comes with an exact test, which would be run four times for each class."""
    centre, scale = hits + _Z**2 / 2, count + _Z**2
    reach = _Z * (hits * (count - hits) / count + _Z**2 / 4) ** 0.5
    return (centre - reach) / scale if hits else 0, (centre + reach) / scale if hits < count else 1
