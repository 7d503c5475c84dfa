"""What guesses: a least-squares kernel machine, beside any model that the work started from."""

from functools import cached_property

import numpy as np

from ..system.arrays import Features, Rows, Scores
from ..training.data.splits import ALWAYS_TRAIN, INNER_FOLDS
from ..training.members.svm.solver import Setting, Svm, fit_svm

# Fixed, since a search on a few labels that were chosen for being hard would mislead.
_SETTING = Setting(gamma=0.35, cost=50, least_squares=True)
_SMOOTH = _SETTING._replace(cost=10)
"""For labels of which some may be wrong."""
_TRUST = 2
"""The model starts with the credit of about this many labels that it alone got right."""


def margins(scores: Scores) -> Scores:
    """Give the lead of each row's best class over its second."""
    second, best = np.sort(scores, axis=1)[:, -2:].T
    return np.asarray(best - second)


class Learner:
    """Its scores are near 1 for the right class and near 0 for the others."""

    def __init__(
        self,
        vectors: Features,
        targets: Rows,
        classes: int,
        prior: Features | None = None,
        *,
        smooth: bool = False,
    ) -> None:
        self._vectors, self._targets, self._classes, self._prior = vectors, targets, classes, prior
        self._seen, self._codes = np.unique(targets, return_inverse=True)
        self._setting = _SMOOTH if smooth else _SETTING
        self.has_learnt = len(self._seen) > 1
        self.can_guess = self.has_learnt or prior is not None

    @cached_property
    def model_share(self) -> float:
        """The weight of the model in the blend whose held-out squared error is least."""
        if self._prior is None or not self.has_learnt:
            return float(self._prior is not None)
        own = self._cross_validated[1]
        judged = np.isfinite(own + self._prior).all(axis=1)
        lacking = (np.eye(self._classes)[self._targets] - own)[judged]
        offered = (self._prior - own)[judged]
        share = (np.vdot(lacking, offered) + _TRUST) / (np.vdot(offered, offered) + _TRUST)
        return float(np.clip(share, 0, 1))

    def scores(self, vectors: Features, prior: Features | None = None) -> Scores:
        own = np.zeros((len(vectors), self._classes))
        if self.has_learnt and len(vectors):
            own = self._widened(self._svm.scores(vectors))
        return self._blended(own, prior)

    def held_out_scores(self) -> Scores:
        """Score the images that it learnt from, each without its own label."""
        return self._blended(self._cross_validated[1], self._prior)

    @cached_property
    def _svm(self) -> Svm:
        if self._prior is not None:
            return self._cross_validated[0]
        folds = np.full(len(self._codes), ALWAYS_TRAIN)
        return fit_svm(self._vectors, self._codes, folds, self._setting)[0]

    @cached_property
    def _cross_validated(self) -> tuple[Svm, Scores]:
        """Each class's most typical image is never held out, so that every fold knows the class."""
        folds = np.empty(len(self._codes), np.intp)
        for code in range(len(self._seen)):
            own = np.flatnonzero(self._codes == code)
            folds[own] = np.arange(len(own)) % INNER_FOLDS
            offsets = self._vectors[own] - self._vectors[own].mean(axis=0)
            folds[own[np.square(offsets).sum(axis=1).argmin()]] = ALWAYS_TRAIN
        svm, held_out = fit_svm(self._vectors, self._codes, folds, self._setting)
        return svm, self._widened(held_out)

    def _widened(self, scores: Scores) -> Scores:
        """Give a column to the classes without a label too."""
        wide = np.zeros((len(scores), self._classes))
        wide[:, self._seen] = scores + 1 / len(self._seen)
        return wide

    def _blended(self, own: Scores, prior: Features | None) -> Scores:
        if prior is None:
            return own
        return np.asarray(own + self.model_share * np.nan_to_num(prior - own))
