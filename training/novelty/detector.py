"""How unlike the training set an image is, whatever class it gets."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...models.runtime.session import Graph
from ...system.arrays import Features, Rows
from ...system.process import blas
from ...system.threads import map_ahead
from ..data.splits import ALWAYS_TRAIN
from ..graphs.agreement import require_agreement
from ..graphs.builder import GraphBuilder
from .neighbours import Neighbours

FALSE_ALARMS = 0.02
_MARGIN = 1.0
_LEAST_DEVIATION = 0.1


@dataclass(frozen=True)
class Novelty:
    """The sum rule over distances in several kinds of features, and a threshold on that sum."""

    neighbours: Sequence[Neighbours]
    weights: Features
    above: float
    marked: NDArray[np.bool_]
    """For each training image, by the neighbours and threshold of the other inner folds."""
    false_alarms: float
    _without_fold_zero: Sequence[Neighbours]
    _probes: Sequence[Features]

    @classmethod
    def fit(cls, tables: Sequence[Features], targets: Rows, folds: Rows) -> Self:
        judged = folds != ALWAYS_TRAIN
        parts = [folds == fold for fold in np.unique(folds[judged])]
        held_out = np.zeros((len(folds), len(tables)), np.float32)
        everything = np.ones_like(judged)
        *without, whole = _neighbours(tables, targets, [*(~own for own in parts), everything])
        for own, rests in zip(parts, without, strict=True):
            for number, rest in enumerate(rests):
                held_out[own, number] = rest.log_distances(tables[number][own])
        # In adapting, a fold may hold the only images of a class. They are rightly far.
        usual = np.any([own & np.isin(targets, targets[~own]) for own in parts], axis=0)
        usual = usual if usual.any() else judged
        weights = 1 / np.maximum(held_out[usual].std(axis=0), _LEAST_DEVIATION)
        scores, marked = held_out @ weights, np.zeros(len(folds), bool)
        for own in parts:
            marked[own] = scores[own] > _threshold(scores[usual & ~own])
        return cls(
            whole,
            weights,
            _threshold(scores[usual]),
            marked,
            float(marked[judged].mean()),
            without[0],
            # Between two images: at a training image, the distance is nothing but rounding.
            [(features[:4] + features[::-1][:4]) / 2 for features in tables],
        )

    def scores(self, tables: Sequence[Features]) -> Features:
        return self._sum(self.neighbours, tables)

    def marks_in_fold_zero(self, tables: Sequence[Features]) -> NDArray[np.bool_]:
        """Judge images of that inner fold as if they were new."""
        return self._sum(self._without_fold_zero, tables) > self.above

    def _sum(self, neighbours: Sequence[Neighbours], tables: Sequence[Features]) -> Features:
        pairs = zip(neighbours, tables, strict=True)
        return np.asarray(self.weights @ [each.log_distances(f) for each, f in pairs])

    def export(self, path: Path) -> None:
        graph, terms = GraphBuilder(), []
        for number, (each, probes) in enumerate(zip(self.neighbours, self._probes, strict=True)):
            distance = each.export(graph, graph.input(f"features{number}", probes.shape[1]))
            terms.append(graph.apply("Mul", distance, graph.constant(self.weights[number])))
        graph.save(path, graph.apply("Sum", *terms), name="novelty", width=1)
        exported = Graph(path).run({f"features{n}": f for n, f in enumerate(self._probes)})
        require_agreement(exported[:, 0], self.scores(self._probes), "novelty")


def _neighbours(
    tables: Sequence[Features], targets: Rows, parts: Sequence[NDArray[np.bool_]]
) -> list[list[Neighbours]]:
    """Fit to each part in each kind of features, one fit to a core.

    A fit alternates between NumPy's BLAS and SciPy's, whose idle threads would spin in each
    other's way.
    """
    jobs = [(features, targets, known) for known in parts for features in tables]
    with blas().limit(limits=1):
        fitted = iter(list(map_ahead(lambda job: Neighbours.fit(*job), jobs)))
    return [[next(fitted) for _ in tables] for _ in parts]


def _threshold(scores: Features) -> float:
    """Take the conformal quantile, which a new image passes with the chance FALSE_ALARMS.

    Fewer than 49 scores have no such quantile, so their largest is given a margin.
    """
    if not len(scores):
        return np.inf
    level = (1 - FALSE_ALARMS) * (len(scores) + 1) / len(scores)
    if level > 1:
        return float(scores.max()) + _MARGIN
    return float(np.quantile(scores, level, method="inverted_cdf"))
