"""Carrying one SVM over to another lab, from a few labelled images.

Its support vectors stand in for the first lab's images. The new lab's features are moved and
scaled onto them, and one least-squares machine is fitted to both. It is a Gaussian process with
a part that the labs share and a part of the new lab's own (Daumé 2007, arXiv:0907.1815).
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.class_weight import compute_sample_weight

from ....system.arrays import Features, Rows, Scores
from ...data.splits import ALWAYS_TRAIN
from ...graphs.scaling import Scaling
from .designs import Block
from .heads import Machine, SvmHead
from .solver import Matrix, Svm

# So few images cannot choose these three. Results hardly change near them.
WIDTH = 0.35
"""Gamma, times the mean squared distance between the first lab's examples."""
FIRST_RIDGE, NEW_RIDGE = 0.1, 0.02
FREEDOMS = (0.0, 0.1, 0.3, 1.0, 3.0, 10.0)
"""The variances tried for the new lab's own part. At 0, the labs are taken to agree."""
NEW_CLASS_FREEDOM = 1.0
"""The least for a new class, against which all of the first lab's examples speak."""

_PRIOR_IMAGES = 2
"""The first lab's spread counts as so many images in the estimate of the new lab's."""
_NO_VARIANCE = 1e-12


def adapt_head(
    first: Machine,
    places: Rows,
    classes: int,
    features: Sequence[Features],
    targets: Rows,
    folds: Rows,
) -> SvmHead:
    """Fit on all new images, and also give each one's scores from a fit without its fold.

    `places` has, for each class of the first machine, its number among the `classes`. Where the
    labs are alike, a few images cannot better that machine, so it stays if it does clearly better.
    """
    examples, numbers = _Examples(first, places, classes), set(folds.tolist()) - {ALWAYS_TRAIN}
    order = np.argsort(places)
    svm = replace(first.svm, weights=first.svm.weights[:, order], offsets=first.svm.offsets[order])
    as_it_is = svm.scores(first.scaled(features))

    def adapted(*without: int) -> Machine:
        rest = np.flatnonzero(~np.isin(folds, without))
        return examples.adapted(features, rest, targets[rest])

    @functools.cache  # Of scores, since each machine holds a copy of the first lab's examples.
    def held_out(*without: int) -> Scores:
        machine, rows = adapted(*without), np.isin(folds, without)
        scores = np.full((len(targets), classes), np.nan)
        scores[rows] = machine.svm.scores(machine.scaled([each[rows] for each in features]))
        return scores

    def by_fold(some: set[int], scores_for: Callable[[int], Scores]) -> Scores:
        scores = np.full((len(targets), classes), np.nan)
        for fold in some:
            scores[folds == fold] = scores_for(fold)[folds == fold]
        return scores

    def stays(*without: int) -> bool:
        others = numbers - set(without)
        rows = np.isin(folds, list(others))
        if not (len(places) == len(set(targets[rows])) == classes and len(others) > 1):
            return False
        changed = by_fold(others, lambda fold: held_out(*sorted([*without, fold])))
        old, new = (each[rows].argmax(axis=1) == targets[rows] for each in (as_it_is, changed))
        return bool(old.sum() - new.sum() > np.sqrt(np.sum(old != new)))  # A standard error.

    machine = Machine(first.scalings, svm) if stays() else adapted()
    scores = by_fold(numbers, lambda fold: as_it_is if stays(fold) else held_out(fold))
    return SvmHead(machine.scalings, machine.svm, scores)


class _Examples:
    """The first lab's side of the equations, which is solved once for all folds."""

    def __init__(self, first: Machine, places: Rows, classes: int) -> None:
        self._first, self._points = first, first.svm.support
        # A machine is right on nearly all of its own support vectors.
        self._labels = places[first.svm.scores(self._points).argmax(axis=1)]
        self._sizes = np.bincount(self._labels, minlength=classes)
        spread = float(2 * self._points.var(axis=0, dtype=np.float64).sum())
        self._gamma = WIDTH / (spread or 1)
        kernel = self._kernel(self._points, self._points)
        kernel[np.diag_indices_from(kernel)] += _ridges(FIRST_RIDGE, self._labels)
        self._factor = linalg.cho_factor(kernel.T, overwrite_a=True)
        self._weights = linalg.cho_solve(self._factor, _wanted(self._labels, classes))

    def adapted(self, features: Sequence[Features], rows: Rows, targets: Rows) -> Machine:
        """Fit to some `rows` of the new lab's features, whose classes are `targets`."""
        scalings, centre = self._aligned(features, rows, targets)
        # Support vectors are saved in half precision.
        new = replace(self._first, scalings=scalings).scaled(features)[rows].astype(np.float16)
        old = (self._points - centre).astype(np.float16)
        among_new, to_old = self._kernel(new, new), self._kernel(new, old)
        through_old = linalg.cho_solve(self._factor, to_old.T)
        shared = among_new - to_old @ through_old + np.diag(_ridges(NEW_RIDGE, targets))
        residuals = _wanted(targets, len(self._sizes)) - to_old @ self._weights

        freedoms = self._freedoms(shared, among_new, residuals, targets)
        weights = np.empty_like(residuals)
        for freedom in np.unique(freedoms):
            own, covariance = freedoms == freedom, shared + freedom * among_new
            weights[:, own] = linalg.cho_solve(linalg.cho_factor(covariance), residuals[:, own])
        svm = Svm(
            self._gamma,
            np.vstack([old, new], dtype=np.float32),
            np.vstack([self._weights - through_old @ weights, (1 + freedoms) * weights]),
            np.zeros(len(self._sizes)),
        )
        return Machine(scalings, svm)

    def _aligned(
        self, features: Sequence[Features], rows: Rows, targets: Rows
    ) -> tuple[list[tuple[Block, Scaling]], Features]:
        """Scale the new lab's features like the first's, and give the first's matching centre.

        The labs are compared on the same mix of classes. Else a lab that merely has more of
        one class would seem to be shifted towards it.
        """
        known = self._sizes[targets] > 0
        if not known.any():
            return list(self._first.scalings), np.zeros_like(self._points[0])
        shares = np.bincount(targets[known], minlength=len(self._sizes)) / known.sum()
        mix = (shares[self._labels] / self._sizes[self._labels]).astype(np.float32)
        centre = mix @ self._points
        variances = mix @ np.square(self._points - centre)
        scalings, start = [], 0
        for block, scaling in self._first.scalings:
            values = features[block.extractor][rows[known], block.columns]
            centred = replace(scaling, mean=Scaling.fit(values, block.rule).mean)
            gains = _gains(centred.apply(values), variances[start : start + len(scaling.factor)])
            scalings.append((block, replace(centred, factor=scaling.factor * gains)))
            start += len(scaling.factor)
        return scalings, centre

    def _freedoms(self, shared: Matrix, own: Matrix, residuals: Matrix, targets: Rows) -> Matrix:
        """Choose how far each class may depart from the first lab's, by marginal likelihood.

        It is steadier on few images than a held-out score, and leaves the folds to the figures.
        """
        known, given = self._sizes > 0, np.bincount(targets, minlength=len(self._sizes)) > 0
        best = min(FREEDOMS, key=lambda f: _surprise(shared + f * own, residuals[:, known]))
        # That a class is not among a few images does not show that the lab has none of it.
        return np.where(known, best, max(best, NEW_CLASS_FREEDOM)) * given

    def _kernel(self, one: NDArray[np.floating], other: NDArray[np.floating]) -> Matrix:
        return np.asarray(rbf_kernel(one.astype(np.float64), other, gamma=self._gamma))


def _gains(centred: Features, wanted: Features) -> Features:
    """Give the factors under which a block varies as much as it did in the first lab.

    A feature that varies more is damped: one that hardly stirred there would swamp the rest. One
    that varies less is not raised on its own, since in a few images that is mostly chance.
    """
    squares = np.square(centred, dtype=np.float64).sum(axis=0) + _PRIOR_IMAGES * wanted
    found = squares / (len(centred) - 1 + _PRIOR_IMAGES)
    damping = np.minimum((wanted + _NO_VARIANCE) / (found + _NO_VARIANCE), 1)
    overall = (wanted.sum() + _NO_VARIANCE) / (found @ damping + _NO_VARIANCE)
    return np.asarray(np.sqrt(damping * overall), np.float32)


def _surprise(covariance: Matrix, residuals: Matrix) -> float:
    """Give the negative log likelihood at the likeliest scale, up to constants."""
    factor = linalg.cho_factor(covariance)
    misfit = np.sum(residuals * linalg.cho_solve(factor, residuals))
    return float(np.log(misfit) + 2 * np.log(factor[0].diagonal()).mean())


def _wanted(targets: Rows, classes: int) -> Matrix:
    return np.asarray(np.eye(classes)[targets] - 1 / classes)


def _ridges(ridge: float, targets: Rows) -> Matrix:
    return np.asarray(ridge / compute_sample_weight("balanced", targets))
