"""Accuracy and its kin, for images that a bootstrap may count any number of times.

scikit-learn has these, and the tests hold them to it, but it would check and sort its input anew
for each of a thousand resamples. Here weights are (images, resamples), and a measure has a value
for each resample. An undefined one is NaN.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from .predictions import LabelledPredictions

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Figures = dict[str, Floats]

CALIBRATION_BINS = 15


class AgainstRest:
    """Some classes against the rest: their `scores`, who is `positive`, and who was `said` so."""

    def __init__(self, scores: Floats, positive: Flags, said: Flags) -> None:
        self.positive, self.said = positive, said
        # Only the positives' scores matter as thresholds, and most negatives lie below them all.
        thresholds = np.unique(-scores[positive])
        ranks = np.searchsorted(thresholds, -scores)
        rows = np.flatnonzero(ranks < len(thresholds))
        kinds = np.where(
            positive[rows], 0, np.where(thresholds[ranks[rows]] == -scores[rows], 1, 2)
        )
        self._steps = csr_array(
            (np.ones(len(rows)), (kinds * len(thresholds) + ranks[rows], rows)),
            shape=(3 * len(thresholds), len(scores)),
        )
        self._cells = csr_array(np.array([positive, said, positive & said], np.float64))

    @np.errstate(invalid="ignore", divide="ignore")
    def __call__(self, weights: Floats, total: Floats) -> Figures:
        """`total` is the sum of the weights, which all classes share."""
        true, said, hits = self._cells @ weights
        own, tied, above = np.split(self._steps @ weights, 3)
        found, alarms = own.cumsum(axis=0), (tied + above).cumsum(axis=0)
        cleared = total - true - said + hits
        return {
            "true": true,
            "said": said,
            "hits": hits,
            "sensitivity": hits / true,
            "specificity": cleared / (total - true),
            "ppv": hits / said,
            "npv": cleared / (total - said),
            "auc": 1 - (own * (alarms - tied / 2)).sum(axis=0) / (true * (total - true)),
            "average_precision": np.nansum(own * found / (found + alarms), axis=0) / true,
        }


class Measures:
    """The figures of all classes together, and then those of each against the rest."""

    def __init__(self, labelled: LabelledPredictions) -> None:
        true, said, numbers = labelled.y_true, labelled.y_pred, np.arange(len(labelled.classes))
        self.classes = [
            AgainstRest(labelled.probabilities[:, n], true == n, said == n) for n in numbers
        ]
        self._present = np.isin(numbers, true)
        self._squared_steps = np.subtract.outer(numbers, numbers) ** 2.0
        self._squared_errors = self._squared_steps[true, said]

    @np.errstate(invalid="ignore", divide="ignore")
    def __call__(self, weights: Floats) -> list[Figures]:
        total = weights.sum(axis=0)
        each = [against_rest(weights, total) for against_rest in self.classes]
        true, said, hits, auc = (
            np.array([own[name] for own in each]) for name in ("true", "said", "hits", "auc")
        )
        # A resample without a class says nothing of it.
        f1 = np.where(self._present[:, None] & (true == 0), np.nan, 2 * hits / (true + said))
        errors_by_chance = total - (true * said).sum(axis=0) / total
        squares_by_chance = (true * (self._squared_steps @ said)).sum(axis=0) / total
        together = {
            "accuracy": hits.sum(axis=0) / total,
            "balanced_accuracy": _mean_where_defined(hits / true),
            "macro_f1": _mean_where_defined(f1),
            "kappa": 1 - (total - hits.sum(axis=0)) / errors_by_chance,
            "quadratic_kappa": 1 - self._squared_errors @ weights / squares_by_chance,
            "auc": _mean_where_defined(auc),
        }
        return [together, *each]


def _mean_where_defined(values: Floats) -> Floats:
    return np.asarray(np.nansum(values, axis=0) / (~np.isnan(values)).sum(axis=0))


def confusion(labelled: LabelledPredictions) -> list[list[int]]:
    """Give a row per true class and a column per predicted one."""
    count = len(labelled.classes)
    cells = np.bincount(labelled.y_true * count + labelled.y_pred, minlength=count**2)
    return list(cells.reshape(count, count).tolist())


def reliability(confidence: Floats, right: NDArray[np.bool_]) -> tuple[Floats, Floats, Floats]:
    """Give the count, mean confidence and accuracy in each bin of confidence that has images."""
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(np.intp)
    counts, promised, kept = (np.bincount(bins, w) for w in (np.ones(len(bins)), confidence, right))
    used = counts > 0
    return counts[used].astype(np.float64), promised[used] / counts[used], kept[used] / counts[used]


def calibration_error(confidence: Floats, right: NDArray[np.bool_]) -> float:
    """Give the expected gap between confidence and accuracy (Guo et al. 2017, arXiv:1706.04599)."""
    counts, promised, kept = reliability(confidence, right)
    return float(np.average(np.abs(promised - kept), weights=counts))


def calibration_noise(confidence: Floats, right: NDArray[np.bool_]) -> float:
    """Give the calibration error that chance alone would leave with so few images."""
    counts, promised, _ = reliability(confidence, right)
    gaps = np.sqrt(2 / np.pi * promised * (1 - promised).clip(min=0) / counts)
    return float(np.average(gaps, weights=counts))
