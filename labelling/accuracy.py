"""The accuracy on the random sample, each image of which is guessed without its own group."""

from dataclasses import replace

import numpy as np

from ..inputs.checking.inspection import Inspection
from ..inputs.datasets.dataset import counted
from ..inputs.grouping.choice import settle_groups
from ..inputs.grouping.copies import codes_of
from ..inputs.grouping.origins import find_origins
from ..models.manifest import Interval
from ..system.arrays import Rows
from ..system.errors import DataError
from ..system.schema import Schema
from ..training.data.dataset import CheckedDataset
from ..training.metrics.intervals import FEWEST_UNITS, resamples, share_interval
from .evidence import Evidence
from .learner import Learner

FEWEST_JUDGED = 10
_MOST_FITS = 10


class Accuracy(Schema):
    value: float | None = None
    interval: Interval | None = None
    """Of 95 %."""
    samples: int = 0
    notes: tuple[str, ...] = ()
    """What it rests on, or why there is none."""


def measure(evidence: Evidence) -> Accuracy:
    if source := evidence.pool.lone_source:
        return Accuracy(notes=(f"It cannot be measured on samples from one {source}.",))
    rows, notes = _judged(evidence)
    if len(rows) < FEWEST_JUDGED or not evidence.learner.has_learnt:
        return Accuracy(notes=("It will be measured on a random sample.", *notes))
    try:
        units, grouping = _units(evidence, np.concatenate([rows, evidence.fitted]))
    except DataError as error:
        return Accuracy(notes=(str(error),))
    own, of_fitted = np.split(units, [len(rows)])
    # The guesser has seen unlabelled samples of every group.
    learner = evidence.learner if grouping else evidence.guesser
    hits = _guesses(evidence, learner, rows, own, of_fitted) == evidence.targets[rows]
    own = codes_of(own)
    interval = share_interval([w @ hits / w.sum() for w in resamples(own)], hits, own)
    if grouping:
        notes.insert(0, f"Each is guessed without the labels of its group, from {grouping}.")
    if again := sum(evidence.answers[row].rechecked for row in rows):
        notes.append(f"Your second look at {again:,} of them may flatter it.")
    if interval is None:
        notes.append(f"With fewer than {FEWEST_UNITS} files or groups, it may be far off.")
    basis = f"Measured on {len(rows):,} drawn at random, which are never learnt from."
    return Accuracy(value=hits.mean(), interval=interval, samples=len(rows), notes=(basis, *notes))


def _judged(evidence: Evidence) -> tuple[Rows, list[str]]:
    drawn, opinions = evidence.among_ready(evidence.drawn), evidence.prepared.opinions
    labelled = drawn[evidence.targets[drawn] >= 0]
    new = labelled[[not (row in opinions and opinions[row].trained_on) for row in labelled]]
    left_out = {
        "that you were unsure of": len(drawn) - len(labelled),
        "that the model was trained on": len(labelled) - len(new),
    }
    return new, [f"Left out: {counted(n, 'sample')} {why}." for why, n in left_out.items() if n]


def _units(evidence: Evidence, rows: Rows) -> tuple[Rows, str | None]:
    """Find the groups and copies among labelled samples as `train` would, and say whence."""
    labels = [evidence.answers[row].label for row in rows]
    dataset = replace(evidence.pool.dataset.take(rows.tolist()), labels=labels)
    facts = [evidence.prepared.facts[row] for row in rows]
    likenesses = [its.likeness for its in facts]
    origins = find_origins(dataset.images, likenesses, labels, dataset.relative_paths)
    if dataset.grouping is None:
        dataset, _ = settle_groups(dataset, likenesses, codes_of(origins))
    found = Inspection(dataset=dataset, facts=facts, origins=origins, unreadable=[])
    units = CheckedDataset.of(found).units
    if dataset.groups:
        return units, dataset.grouping
    return units, "the files" if evidence.pool.marker or evidence.pool.has_scenes else None


def _guesses(evidence: Evidence, whole: Learner, rows: Rows, units: Rows, of_fitted: Rows) -> Rows:
    """Fit again without the units that have labels on both sides, a few at a time."""
    shared = np.intersect1d(units, of_fitted)
    guesses = evidence.scores(rows, whole).argmax(axis=1)
    for fold in range(min(len(shared), _MOST_FITS)):
        apart = shared[fold::_MOST_FITS]
        learner = evidence.fit(evidence.fitted[~np.isin(of_fitted, apart)])
        own = np.isin(units, apart)
        scores = evidence.scores(rows[own], learner)
        guesses[own] = scores.argmax(axis=1) if learner.can_guess else -1
    return np.asarray(guesses)
