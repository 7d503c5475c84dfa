"""RBF machines for sets whose kernel matrix would not fit: Nyström's features and least squares.

They have the form of an exact SVM, with landmarks as the support vectors. Their cost is linear in
the number of images.
"""

from collections.abc import Iterator

import numpy as np
from scipy import linalg
from sklearn.kernel_approximation import Nystroem
from sklearn.utils.class_weight import compute_sample_weight

from ..models.extraction import Features
from .calibration import Scores
from .corpus import Rows
from .splits import NEVER, spread_over_classes
from .svm import Matrix, Setting, Svm, search_settings

EXACT_IMAGES = 15_000
"""The most for which SVMs are exact. Their kernel matrices then take about 3 GB."""
LANDMARKS = 3000

_CHUNK = 2048


def fit_large_svm(
    features: Features, targets: Rows, folds: Rows, fixed: Setting | None = None
) -> tuple[Svm, Scores]:
    """Fit on all images, and also give each image's scores from a fit without its fold."""
    setting = fixed or search_settings(features, targets, folds)[0]
    chosen = features[spread_over_classes(targets, LANDMARKS)].astype(np.float64)
    mapping = Nystroem(gamma=setting.gamma, n_components=len(chosen), random_state=0).fit(chosen)
    mapped = np.ones(
        (len(targets), len(chosen) + 1), np.float32
    )  # The last column is the offset's.
    for rows in _chunks(np.arange(len(targets))):
        mapped[rows, :-1] = mapping.transform(features[rows].astype(np.float64))

    signs = 2 * np.eye(targets.max() + 1)[targets] - 1
    importance = compute_sample_weight("balanced" if setting.balanced else None, targets)
    # The normal equations add up over images, so one pass serves every fold.
    sums = {
        fold: _normal_equations(mapped, signs, importance, np.flatnonzero(folds == fold))
        for fold in np.unique(folds)
    }
    total = np.asarray(sum(sums.values()))
    held_out = np.full(signs.shape, np.nan)
    for fold in sums.keys() - {NEVER}:
        held_out[folds == fold] = mapped[folds == fold] @ _solve(total - sums[fold], setting)
    solution = _solve(total, setting)
    weights = mapping.normalization_.T @ solution[:-1]
    landmarks = mapping.components_.astype(np.float32)
    return Svm(setting.gamma, landmarks, weights, solution[-1]), held_out


def _normal_equations(mapped: Features, signs: Matrix, importance: Matrix, rows: Rows) -> Matrix:
    """Give both sides next to each other, as (F, F + classes)."""
    width = mapped.shape[1]
    total = np.zeros((width, width + signs.shape[1]))
    for chunk in _chunks(rows):
        both = np.hstack([mapped[chunk], signs[chunk]]) * np.sqrt(importance[chunk, None])
        total += (both.T @ both)[:width]
    return total


def _solve(equations: Matrix, setting: Setting) -> Matrix:
    width = len(equations)
    penalised = equations[:, :width] + np.eye(width) / setting.cost
    return np.asarray(linalg.cho_solve(linalg.cho_factor(penalised), equations[:, width:]))


def _chunks(rows: Rows) -> Iterator[Rows]:
    return (rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK))
