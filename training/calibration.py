"""From scores to probabilities: a temperature (Guo et al. 2017), and a lift for rare classes."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax

from ..system.arrays import Rows, Scores


def wanted_probabilities(targets: Rows, classes: int) -> Scores:
    """Give what calibration aims at.

    As in Platt scaling, n images count as evidence for (n + 1) / (n + 2), not for certainty, so
    a few that are all right cannot drive the probabilities to 0 and 1.
    """
    doubt = 1 / (len(targets) + 2)
    return np.where(np.eye(classes, dtype=bool)[targets], 1 - doubt, doubt / (classes - 1))


def log_losses(logits: Scores, targets: Rows) -> NDArray[np.float64]:
    """Give each image's cross-entropy."""
    wanted = wanted_probabilities(targets, logits.shape[1])
    return np.asarray(-(wanted * log_softmax(logits, axis=1)).sum(axis=1))


def fit_inverse_temperature(scores: Scores, targets: Rows) -> float:
    """Find the factor on the scores, the inverse temperature, whose softmax fits best."""
    best = minimize_scalar(
        lambda log_factor: log_losses(np.exp(log_factor) * scores, targets).mean(),
        bounds=(-5, 5),
        method="bounded",
    )
    return float(np.exp(best.x))


def fit_lift(logits: Scores, targets: Rows, sizes: Rows) -> tuple[float, NDArray[np.float64]]:
    """Find a factor and (K,) offsets under which a class weighs as the root of its size.

    A machine that fits its training images closely favours common classes, however its errors were
    weighed. The offsets are a share of the log of the sizes (Menon et al. 2021, arXiv:2007.07314),
    so equal classes get none, and only two numbers are fitted.
    """
    rarity = -np.log(sizes.clip(1))
    rarity -= rarity.mean()
    weights = np.exp(rarity / 2)[targets]

    def loss(values: NDArray[np.float64]) -> float:
        losses = log_losses(values[0] * logits + values[1] * rarity, targets)
        return float(np.average(losses, weights=weights))

    factor, share = minimize(loss, [1, 0.5], bounds=[(0.5, 2), (0, 1)]).x
    return float(factor), share * rarity
