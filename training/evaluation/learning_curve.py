"""Whether more labels would help: a quick stand-in for the ensemble, on ever more of its images.

The stand-in is one least-squares kernel machine on features that are in the cache, and that no
label has shaped. It is judged on the inner folds, so no unit is ever on both sides.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.utils.class_weight import compute_sample_weight

from ...inputs.grouping.copies import codes_of, crossed
from ...models.learning_curve import LearningCurve, LearningSeries, LearningStep
from ...models.manifest import SavedDescriptor, Training
from ...system.arrays import Features, Rows
from ..cache.entries import build_once, cache_entry
from ..cache.features import CachedExtractor
from ..cache.store import FeatureTable
from ..data.bags import Bags
from ..data.splits import ALWAYS_TRAIN, spread_over_classes
from ..data.training_data import TrainingData
from ..fit import FittedEnsemble
from ..graphs.scaling import Scaling, ScalingRule
from ..metrics.intervals import mean_interval
from ..metrics.measures import Flags
from ..runtime import Runtime

MOST_CASES = 3000
_MOST_COLUMNS = 4096
"""Of each extractor. A wider one gives every second or third."""
_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2)
_DRAWS = 4
_WIDTH, _COST = 0.5, 20
"""Gamma, times the mean squared distance, and the cost: the middle of a joint member's grid."""


@dataclass(frozen=True)
class Cases:
    """Parallel arrays, with an entry for each image or bag."""

    targets: Rows
    units: Rows
    folds: Rows


def recording_curve(fitted: FittedEnsemble, runtime: Runtime) -> Callable[[Training], Training]:
    """Give what adds the curve to a model's record as it is saved."""
    curve = learning_curve(fitted, runtime)
    return lambda record: record.model_copy(update={"learning_curve": curve})


def learning_curve(fitted: FittedEnsemble, runtime: Runtime) -> LearningCurve | None:
    """Give None if there is too little data to halve."""
    data, dataset = fitted.data, fitted.data.dataset
    # A tuned network has learnt the labels of the other folds, however few the stand-in is given.
    fixed = (f for member, f in fitted.members.items() if member.held_out_fold is None)
    own = {extractor.entry: extractor for member in fixed for extractor in member.extractors}
    extractors = list(own.values()) or list(fitted.novelty_extractors)
    bags = Bags.of(dataset, data.folds).rows if dataset.bags else None
    firsts = np.array([rows[0] for rows in bags]) if bags else np.arange(len(dataset))
    kept = _thinned(dataset.targets[firsts], dataset.units[firsts])
    rows = firsts[kept]
    cases = Cases(dataset.targets[rows], codes_of(dataset.units[rows]), data.folds[rows])

    def build(folder: Path) -> None:
        parts = [bags[number] for number in kept] if bags else rows[:, None]
        kernel = _kernel(extractors, list(parts), data, runtime)
        whole, within = trace(kernel, cases, data.seed, within=not bags)
        curve = whole and LearningCurve(
            unit="groups" if dataset.groups else "files" if dataset.has_parts else "images",
            used=len(kept),
            available=len(firsts),
            more_units=whole,
            more_of_each=within,
        )
        if curve:
            (folder / "curve.json").write_text(curve.model_dump_json(), "utf-8")

    units = dataset.units.tolist(), dataset.groups and codes_of(dataset.groups).tolist()
    names = [extractor.entry.name for extractor in extractors]
    key = "learning curve", data.key, units, dataset.bags, dataset.has_parts, names
    file = build_once(cache_entry("members", *key), build) / "curve.json"
    return LearningCurve.model_validate_json(file.read_bytes()) if file.exists() else None


def trace(
    kernel: Features, cases: Cases, seed: int, *, within: bool
) -> tuple[LearningSeries | None, LearningSeries | None]:
    """Give the curve over whole units and, if those are large, the one over images of each."""
    random, units, targets = np.random.default_rng(seed), cases.units, cases.targets
    votes = np.zeros((units.max() + 1, targets.max() + 1))
    np.add.at(votes, (units, targets), 1)
    full = _try(kernel, cases, [np.zeros(len(kernel), np.float32)], 1)
    whole = [_places(votes.argmax(axis=1), random)[units] for _ in range(_DRAWS)]
    if not within or len(units) < 4 * len(votes):
        return _series(kernel, cases, whole, full), None
    each = [_places(crossed(units, targets), random) for _ in range(_DRAWS)]
    return _series(kernel, cases, whole, full), _series(kernel, cases, each, full)


@dataclass(frozen=True)
class _Trial:
    step: LearningStep
    right: Features
    """For each case that is judged, the share of the draws in which it was right."""


def _series(
    kernel: Features, cases: Cases, draws: Sequence[Features], full: _Trial | None
) -> LearningSeries | None:
    trials = [_try(kernel, cases, draws, share) for share in _SHARES]
    if not (full and (half := trials[-1])):
        return None
    judged = cases.folds != ALWAYS_TRAIN
    gains, weights = full.right - half.right, _class_weights(cases.targets[judged])
    return LearningSeries(
        steps=tuple(trial.step for trial in (*trials, full) if trial),
        gain=full.step.balanced_accuracy - half.step.balanced_accuracy,
        gain_interval=mean_interval(gains, codes_of(cases.units[judged]), weights),
    )


def _try(kernel: Features, cases: Cases, draws: Sequence[Features], share: float) -> _Trial | None:
    """Learn from a share of the cases outside each fold, in each draw's order, and judge on it."""
    targets, judged, classes = cases.targets, cases.folds != ALWAYS_TRAIN, cases.targets.max() + 1
    tasks = [
        (_first(places, cases.folds != fold, share), np.flatnonzero(cases.folds == fold))
        for places in draws
        for fold in np.unique(cases.folds[judged])
    ]
    sizes = [(len(rows), len(np.unique(cases.units[rows]))) for rows, _ in tasks]
    if not tasks or not np.min(sizes) or np.mean(sizes, axis=0)[0] < len(np.unique(targets)):
        return None
    right = np.zeros(len(targets))
    for rows, tested in tasks:
        wanted = (np.eye(classes)[targets[rows]] - 1 / classes).astype(np.float32)
        machine = KernelRidge(alpha=1 / _COST, kernel="precomputed")
        machine.fit(kernel[np.ix_(rows, rows)], wanted, _class_weights(targets[rows]))
        said = machine.predict(kernel[np.ix_(tested, rows)]).argmax(axis=1)
        right[tested] += (said == targets[tested]) / len(draws)
    images, units = np.mean(sizes, axis=0).round().astype(int).tolist()
    score = np.average(right[judged], weights=_class_weights(targets[judged]))
    step = LearningStep(labels=images, units=units, balanced_accuracy=round(score, 4))
    return _Trial(step, right[judged])


def _first(places: Features, among: Flags, share: float) -> Rows:
    """Take a share of the distinct places, so that the cases of a unit come all or not at all."""
    distinct = np.unique(places[among])
    return np.flatnonzero(among & np.isin(places, distinct[: round(share * len(distinct))]))


def _places(kinds: Rows, random: np.random.Generator) -> Features:
    """Spread each kind evenly from 0 to 1, at random, so that the first few are a fair sample."""
    order = np.lexsort((random.random(len(kinds)), kinds))
    counts = np.bincount(kinds)
    turns = np.argsort(order) - (counts.cumsum() - counts)[kinds]
    return np.asarray((turns + random.random(len(counts))[kinds]) / counts[kinds])


def _class_weights(targets: Rows) -> Features:
    return np.asarray(compute_sample_weight("balanced", targets), np.float32)


def _thinned(targets: Rows, units: Rows) -> Rows:
    """Keep every class and, unless they are very many, every unit."""
    few = len(np.unique(units)) < MOST_CASES / 4
    return spread_over_classes(crossed(targets, units) if few else targets, MOST_CASES)


def _kernel(
    extractors: Sequence[CachedExtractor], parts: list[Rows], data: TrainingData, runtime: Runtime
) -> Features:
    """`parts` has the rows of each case. As in a joint member, a descriptor counts half."""
    images = data.dataset.take(np.concatenate(parts))
    tables, blocks = runtime.features.tables(extractors, data, images), []
    for extractor, table in zip(extractors, tables, strict=True):
        features = _read(table, list(map(len, parts)))
        handmade = isinstance(extractor.saved, SavedDescriptor)
        rule = ScalingRule(root=handmade, spread="root-deviation", variance=0.5 if handmade else 1)
        blocks.append(Scaling.fit(features, rule).apply(features))
    joined = np.hstack(blocks)
    products = joined @ joined.T  # scikit-learn's distances would take it in double precision.
    distances = np.add.outer(products.diagonal(), products.diagonal()) - 2 * products
    return np.asarray(np.exp(distances * (-_WIDTH / (float(distances.mean()) or 1))))


def _read(table: FeatureTable, sizes: list[int]) -> Features:
    """A bag gets the mean of its tiles, and their extremes, in which a small lesion shows."""
    columns = slice(None, None, -(-table.shape[1] // _MOST_COLUMNS))
    if max(sizes) == 1:
        return table[:, columns]
    ends = np.cumsum(sizes).tolist()
    bags = (table[end - size : end, columns] for end, size in zip(ends, sizes, strict=True))
    return np.array([np.hstack([t.mean(axis=0), t.max(axis=0), t.min(axis=0)]) for t in bags])
