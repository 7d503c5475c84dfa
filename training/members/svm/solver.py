"""One-against-rest RBF machines, under the hinge loss or least squares, on a kernel matrix."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.special import softmax
from sklearn import config_context
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight

from ....system.arrays import Features, Rows, Scores
from ....system.threads import map_ahead
from ...calibration import fit_inverse_temperature, log_losses
from ...data.splits import ALWAYS_TRAIN

Matrix = NDArray[np.float64]

HINGE_GRID = (0.25, 1.0, 3.0), (3.0, 30.0, 300.0)
"""Gamma, times the mean squared distance between training images, and the costs."""
LEAST_SQUARES_GRID = (0.35, 1.0), (1.0, 4.0, 20.0, 100.0)
SEARCH_IMAGES = 2000


class Setting(NamedTuple):
    gamma: float
    cost: float
    balanced: bool = True
    """Whether errors weigh more in small classes, so that each class counts the same."""
    least_squares: bool = False


@dataclass(frozen=True)
class Svm:
    """Scores are `exp(-gamma * |x - support|^2) @ weights + offsets`."""

    gamma: float
    support: Features
    weights: Matrix
    offsets: Matrix

    def scores(self, features: Features) -> Scores:
        kernel = rbf_kernel(features.astype(np.float64), self.support, gamma=self.gamma)
        return np.asarray(kernel @ self.weights + self.offsets)


def fit_svm(
    features: Features,
    targets: Rows,
    folds: Rows,
    fixed: Setting | None = None,
    least_squares: bool = False,
) -> tuple[Svm, Scores]:
    """Fit on all images, and also give each image's scores from a fit without its fold.

    Unless the setting is fixed it is searched for, and each fold is scored with the setting that
    did best on the other folds, so that no fold is reported at its own luckiest setting.
    """
    if fixed is None:
        final, of_fold = search_settings(features, targets, folds, least_squares=least_squares)
    else:
        final, of_fold = fixed, dict.fromkeys(_held_out_folds(folds), fixed)

    held_out = np.full((len(targets), targets.max() + 1), np.nan)
    # One kernel matrix at a time, since they are the peak of memory.
    for gamma in {setting.gamma for setting in (final, *of_fold.values())}:
        kernel = _kernel(features, gamma)
        for fold, setting in of_fold.items():
            if setting.gamma == gamma:
                (held_out[folds == fold],) = _hold_out(kernel, targets, folds == fold, [setting])
        if final.gamma == gamma:
            weights, offsets = _solve(kernel, targets, final)
        del kernel
    used = weights.any(axis=1)
    return Svm(final.gamma, features[used], weights[used], offsets), held_out


def _held_out_folds(folds: Rows) -> list[int]:
    return sorted(set(folds.tolist()) - {ALWAYS_TRAIN})


def search_settings(
    features: Features, targets: Rows, folds: Rows, *, least_squares: bool
) -> tuple[Setting, dict[int, Setting]]:
    """Give the best setting, and for each fold the one that is best on the others."""
    held_out_folds = _held_out_folds(folds)
    rows = _thin_out(targets, folds)
    features, targets, folds = features[rows], targets[rows], folds[rows]
    mean_distance = float(2 * features.var(axis=0, dtype=np.float64).sum()) or 1.0
    settings, losses = [], []
    judged = folds != ALWAYS_TRAIN
    widths, costs = LEAST_SQUARES_GRID if least_squares else HINGE_GRID
    judge = _brier_scores if least_squares else _calibrated_losses
    for width in widths:
        tried = [Setting(width / mean_distance, c, least_squares=least_squares) for c in costs]
        kernel = _kernel(features, tried[0].gamma)
        scores = np.empty((len(tried), len(targets), targets.max() + 1))
        for fold in held_out_folds:
            scores[:, folds == fold] = _hold_out(kernel, targets, folds == fold, tried)
        settings += tried
        losses += [judge(s[judged], targets[judged]) for s in scores]

    by_fold = np.array(losses) @ (folds[judged, None] == held_out_folds)

    def best(evidence: Matrix) -> Setting:
        # A hinge machine's cost stops mattering once it is high, whereas a ridge keeps on fitting.
        return settings[simplest(settings, evidence) if least_squares else evidence.sum(1).argmin()]

    others = {fold: np.delete(by_fold, n, axis=1) for n, fold in enumerate(held_out_folds)}
    return best(by_fold), {fold: best(evidence) for fold, evidence in others.items()}


def simplest(settings: Sequence[Setting], by_fold: Matrix) -> int:
    """Find the lowest cost whose (settings, folds) losses are within a standard error of the best.

    Where folds are slides or patients that disagree, this errs on the side of a smooth machine,
    which travels better (the one-standard-error rule of Breiman et al. 1984).
    """
    totals, count = by_fold.sum(axis=1), by_fold.shape[1]
    gaps = by_fold - by_fold[totals.argmin()]
    errors = gaps.std(axis=1, ddof=1) * np.sqrt(count) if count > 1 else 0
    tied = np.flatnonzero(gaps.sum(axis=1) <= errors)
    return min(map(int, tied), key=lambda number: (settings[number].cost, totals[number]))


def _calibrated_losses(scores: Scores, targets: Rows) -> Matrix:
    """Judge by likelihood, which tells settings apart on far fewer images than accuracy does."""
    return log_losses(fit_inverse_temperature(scores, targets) * scores, targets)


def _brier_scores(scores: Scores, targets: Rows) -> Matrix:
    """Least-squares scores say little of the unlikely classes, on which likelihood dwells."""
    probabilities = softmax(fit_inverse_temperature(scores, targets) * scores, axis=1)
    errors = np.square(probabilities - np.eye(scores.shape[1])[targets]).sum(axis=1)
    return np.asarray(errors * compute_sample_weight("balanced", targets))


def _thin_out(targets: Rows, folds: Rows) -> Rows:
    """Pick about SEARCH_IMAGES, evenly, and some of each class in each fold."""
    share = min(SEARCH_IMAGES / len(targets), 1)
    picked = []
    for target, fold in itertools.product(np.unique(targets), np.unique(folds)):
        rows = np.flatnonzero((targets == target) & (folds == fold))
        count = int(np.ceil(share * len(rows)))
        picked.append(rows[np.linspace(0, len(rows), count, endpoint=False, dtype=np.intp)])
    return np.sort(np.concatenate(picked))


def _kernel(features: Features, gamma: float) -> Matrix:
    kernel: Matrix = euclidean_distances(features.astype(np.float64), squared=True)
    kernel *= -gamma
    return np.exp(kernel, out=kernel)


def _hold_out(
    kernel: Matrix, targets: Rows, held: NDArray[np.bool_], settings: Sequence[Setting]
) -> list[Scores]:
    among_rest = kernel[np.ix_(~held, ~held)]
    solutions = [_solve(among_rest, targets[~held], setting) for setting in settings]
    to_rest = kernel[np.ix_(held, ~held)]
    return [to_rest @ weights + offsets for weights, offsets in solutions]


def _solve(kernel: Matrix, targets: Rows, setting: Setting) -> tuple[Matrix, Matrix]:
    """Give each image's (N, K) weights and the (K,) offsets."""
    classes = targets.max() + 1
    importance = compute_sample_weight("balanced" if setting.balanced else None, targets)
    if setting.least_squares:
        penalised = kernel.copy().T  # In the order in which LAPACK can overwrite it.
        penalised[np.diag_indices_from(kernel)] += 1 / (setting.cost * importance)
        factor = linalg.cho_factor(penalised, overwrite_a=True, check_finite=False)
        wanted = np.eye(classes)[targets] - 1 / classes
        return linalg.cho_solve(factor, wanted, check_finite=False), np.zeros(classes)

    def against_rest(target: int) -> Any:
        with config_context(assume_finite=True):  # Saves a pass over the matrix for each class.
            machine = SVC(C=setting.cost, kernel="precomputed")
            return machine.fit(kernel, targets == target, sample_weight=importance)

    weights, offsets = np.zeros((len(targets), classes)), np.zeros(classes)
    for target, machine in enumerate(map_ahead(against_rest, range(classes if classes > 2 else 1))):
        weights[machine.support_, target] = machine.dual_coef_[0]
        offsets[target] = machine.intercept_[0]
    if classes == 2:  # The second machine would be the first with its sign changed.
        weights[:, 1], offsets[1] = -weights[:, 0], -offsets[0]
    return weights, offsets
