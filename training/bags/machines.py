"""Kernel machines that learn from bags, one for each aggregator and ridge.

Every tile first takes its bag's label. For an aggregator of the top few, only the tiles that then
score highest in each bag keep it, and the machine is fitted again: the witnesses of MI-SVM (Andrews
et al. 2003). Each fit is Fisher's discriminant on Nyström's features, whose covariance does not
depend on labels, so one factorisation serves every class, aggregator and round.
"""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from sklearn.kernel_approximation import Nystroem

from ...models.bags import BagAggregator
from ...system.arrays import Features
from ..data.bags import Bags
from ..data.splits import ALWAYS_TRAIN

RIDGES = (1e-2, 1e-3, 1e-4)
"""Against a mean squared error, so that machines of more and of fewer bags score alike."""
WIDTH = 1.0
"""Gamma, times the mean squared distance between tiles."""
LANDMARKS = 768
ROUNDS = 3
_COUNTS, _SHARES = (1, 2, 4, 8, 16, 32, 64), (0.1, 0.3)
_SMALL_SHARES = 0.003, 0.01, 0.03
"""In place of counts, which would mean something else in a whole bag than in a sample of it."""
_CHUNK = 4096


class Setting(NamedTuple):
    ridge: float
    aggregator: BagAggregator


def settings_for(bags: Bags) -> list[Setting]:
    """List the mean, and then each top few that pools these bags in another way."""
    few = [BagAggregator(tiles=n) for n in _COUNTS if n <= max(np.median(bags.sizes) / 4, 1)]
    if bags.thinned:
        few = [BagAggregator(share=share) for share in _SMALL_SHARES]
    distinct: dict[tuple[int, ...], BagAggregator] = {}
    for each in (BagAggregator(), *few, *(BagAggregator(share=share) for share in _SHARES)):
        distinct.setdefault(tuple(map(each.count, bags.sizes.tolist())), each)
    return list(itertools.starmap(Setting, itertools.product(RIDGES, distinct.values())))


def held_out_folds(bags: Bags) -> list[int]:
    return sorted(set(bags.folds.tolist()) - {ALWAYS_TRAIN})


@dataclass(frozen=True)
class Machines:
    """Of all bags. Under a setting, scores are `kernel to the landmarks @ weights + offsets`."""

    gamma: float
    landmarks: NDArray[np.intp]
    weights: NDArray[np.float64]
    """(landmarks, settings, classes)"""
    offsets: NDArray[np.float64]
    """(settings, classes)"""


def fit_machines(
    features: Features, bags: Bags, learnt: NDArray[np.bool_], classes: int
) -> tuple[Machines, Features]:
    """Fit to the `learnt` tiles, and give held-out scores as (views, settings, tiles, classes).

    In the last view, each fold is scored by machines of the others. Before it comes a view for each
    fold, in which no machine has seen that fold. What is chosen on the rest of such a view owes
    nothing to the fold, not even by way of the machines that scored the rest.
    """
    gamma = WIDTH / (float(2 * features.var(axis=0, dtype=np.float64).sum()) or 1.0)
    landmarks = np.random.default_rng(0).permutation(np.flatnonzero(learnt))[:LANDMARKS]
    mapping = Nystroem(gamma=gamma, n_components=len(landmarks), random_state=0)
    mapping.fit(features[landmarks].astype(np.float64))
    chunks = (features[start : start + _CHUNK] for start in range(0, len(features), _CHUNK))
    mapped = np.concatenate([mapping.transform(chunk) for chunk in chunks], dtype=np.float32)
    centre = mapped.mean(axis=0)
    mapped -= centre  # For the precision of the sums of squares.
    learner, folds = _Learner(mapped, bags, learnt, classes), held_out_folds(bags)

    shape = len(folds) + 1, len(learner.settings), len(features), classes
    views = np.full(shape, np.nan, np.float32)
    for pair in itertools.combinations_with_replacement(folds, 2):
        weights, offsets = learner.without(pair)
        for scored, unseen in {pair, pair[::-1]}:
            rows = np.concatenate(bags.take(bags.folds == scored).rows)
            scores = (np.tensordot(mapped[rows], weights, 1) + offsets).swapaxes(0, 1)
            views[folds.index(unseen)][:, rows] = scores
            if scored == unseen:
                views[-1][:, rows] = scores
    weights, offsets = learner.without(())
    machines = Machines(
        gamma,
        landmarks[mapping.component_indices_],
        np.tensordot(mapping.normalization_.T, weights, 1),
        np.subtract(offsets, np.tensordot(centre, weights.astype(np.float64), 1)),
    )
    return machines, views


class _Learner:
    """Holds what the fits to different folds have in common."""

    def __init__(
        self, mapped: Features, bags: Bags, learnt: NDArray[np.bool_], classes: int
    ) -> None:
        self.settings = settings_for(bags)
        self._bags, self._classes = bags, classes
        self._tiles = [mapped[rows[learnt[rows]]] for rows in bags.rows]
        self._means = np.array([tiles.mean(axis=0) for tiles in self._tiles])
        # Large bags count the same, as their tiles are much alike. Small ones say less.
        sizes = np.array(list(map(len, self._tiles)))
        self._importance = np.minimum(sizes / np.median(sizes), 1)
        self._squares = {}
        for fold in np.unique(bags.folds):
            own, roots = np.flatnonzero(bags.folds == fold), np.sqrt(self._importance / sizes)
            weighted = np.concatenate([np.float32(roots[n]) * self._tiles[n] for n in own])
            self._squares[fold] = (weighted.T @ weighted).astype(np.float64)

    def without(self, folds: Collection[int]) -> tuple[Features, Features]:
        """Give (features, settings, classes) weights, and their offsets."""
        used = np.flatnonzero(~np.isin(self._bags.folds, list(folds)))
        targets, importance = self._bags.targets[used], self._importance[used]
        weights = np.zeros((self._means.shape[1], len(self.settings), self._classes), np.float32)
        present = np.unique(targets)
        if len(present) < 2:
            return weights, weights[0]
        shares = (targets[:, None] == present) * importance[:, None]
        shares /= shares.sum(axis=0)
        means = self._means[used].T @ shares
        rivals = (means.sum(axis=1, keepdims=True) - means) / (len(present) - 1)
        mean = np.average(self._means[used], axis=0, weights=importance)
        squares = sum(value for fold, value in self._squares.items() if fold not in folds)
        covariance = squares / importance.sum() - np.outer(mean, mean)

        for ridge in RIDGES:
            numbers = [n for n, setting in enumerate(self.settings) if setting.ridge == ridge]
            aggregators = [self.settings[n].aggregator for n in numbers]
            factor = linalg.cho_factor(covariance + ridge * np.eye(len(mean)), check_finite=False)
            witnesses = np.repeat(means[:, None], len(numbers), axis=1)
            for remaining in range(ROUNDS, -1, -1):
                gaps = (witnesses - rivals[:, None]).reshape(len(mean), -1)
                solved = linalg.cho_solve(factor, gaps, check_finite=False).astype(np.float32)
                solved = solved.reshape(witnesses.shape)
                witnesses = np.zeros_like(witnesses)
                for bag, own in zip(used, shares, strict=True) if remaining else ():
                    place = own.argmax()
                    found = _witnesses(self._tiles[bag], solved[:, :, place], aggregators)
                    witnesses[:, :, place] += own[place] * found
            weights[np.ix_(np.arange(len(mean)), np.array(numbers), present)] = solved
        return weights, -np.tensordot(means.mean(axis=1).astype(np.float32), weights, 1)


def _witnesses(
    tiles: Features, weights: Features, aggregators: Sequence[BagAggregator]
) -> Features:
    """Give, for each aggregator, the mean of the tiles that it pools under its own weights."""
    ranks = np.argsort(np.argsort(-(tiles @ weights), axis=0), axis=0)
    counts = np.array([aggregator.count(len(tiles)) for aggregator in aggregators])
    return np.asarray(tiles.T @ ((ranks < counts) / counts).astype(np.float32))
