"""The score that a wanted share of new cases will reach, with a margin for few known ones."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import betainc, nctdtrit, ndtr, ndtri

from ...system.arrays import Rows

ASSURANCE = 0.75
"""The chance of reaching the target. More would cost much of the other side's share."""
_HARDEST = 0.2
_LEAST_BANDWIDTH = 1e-3


def lower_limit(scores: NDArray[np.float64], units: Rows, target: float) -> float:
    """Give a lower tolerance limit (Wilks 1941, doi:10.1214/aoms/1177731788), smoothed.

    The k-th lowest of n scores leaves a share below it that follows Beta(k, n + 1 - k), whatever
    their distribution. Where even the lowest is too high, a normal tail is assumed beyond it.
    """
    n = independent_cases(scores, units)
    rank = brentq(lambda k: betainc(k, n + 1 - k, 1 - target) - ASSURANCE, 1e-9, n + 1 - 1e-9)
    bandwidth = max(scores.std() * n ** (-1 / 3), _LEAST_BANDWIDTH)
    limit = brentq(
        lambda limit: ndtr((limit - scores) / bandwidth).mean() - rank / (n + 1),
        scores.min() - 10 * bandwidth,
        scores.max() + 10 * bandwidth,
    )
    if rank < 1 < n:
        deviations = nctdtrit(n - 1, ndtri(target) * np.sqrt(n), ASSURANCE) / np.sqrt(n)
        limit = min(limit, scores.mean() - deviations * scores.std(ddof=1))
    return float(limit)


def independent_cases(scores: NDArray[np.float64], units: Rows) -> float:
    """Count cases for less where the hard ones cluster in a few patients: the design effect."""
    hard = scores <= np.quantile(scores, _HARDEST)
    centred, count = hard - hard.mean(), len(np.unique(units))
    if count == 1 or not centred.any():
        return len(scores)
    clustered = np.square(np.bincount(units, centred)).sum() / (count - 1) * count
    alone = np.square(centred).sum() / (len(scores) - 1) * len(scores)
    return float(np.clip(len(scores) * alone / max(clustered, alone), count, None))
