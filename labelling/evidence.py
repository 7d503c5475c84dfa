"""The labels and the vectors at one moment, and the part that each sample plays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..system.arrays import Features, Rows, Scores
from ..training.data.splits import spread_over_classes
from .learner import Learner, margins
from .pool import Pool
from .preparing.prepared import Prepared
from .table.answers import Answers

MOST_FITTED = 1500
"""Labels. A fit takes a time that grows with their cube."""
_PER_PASS = 4096
_SELF_TAUGHT = range(100, 800)
"""With this many labels, sure guesses make their number up to the range's end."""


@dataclass(frozen=True, eq=False)
class Evidence:
    pool: Pool
    answers: Answers
    prepared: Prepared
    model_classes: Sequence[str] = ()

    @property
    def classes(self) -> Sequence[str]:
        return self.answers.classes.names

    @cached_property
    def targets(self) -> Rows:
        """Each sample's class, or -1."""
        numbers = {name: number for number, name in enumerate(self.classes)}
        targets = np.full(len(self.pool), -1, np.intp)
        targets[list(self.answers.by_row)] = [
            numbers.get(answer.label, -1) for answer in self.answers.by_row.values()
        ]
        return targets

    @cached_property
    def held_out(self) -> set[int]:
        """Never fitted to. The table's marks outlast any change to the set of images."""
        marked = (row for row, answer in self.answers.by_row.items() if answer.random_sample)
        return {*self.pool.reserved, *marked}

    @cached_property
    def taught(self) -> Rows:
        """The labelled samples that can be learnt from."""
        rows = np.flatnonzero((self.targets >= 0) & self.prepared.ready)
        return rows[~np.isin(rows, list(self.held_out))]

    @cached_property
    def fitted(self) -> Rows:
        return self.taught[spread_over_classes(self.targets[self.taught], MOST_FITTED)]

    @cached_property
    def unanswered(self) -> Rows:
        """Those that may be chosen, in the pool's order.

        A picture is asked about once, since `train` refuses copies that have different labels.
        """
        facts, rows = self.prepared.facts, []
        answered = [row for row, answer in self.answers.by_row.items() if answer.is_given]
        taken = {*self.held_out, *answered, *self.prepared.faults}
        pictures = {facts[row].digest for row in taken if row in facts}
        for row in (row for row in self.pool.order if row not in taken):
            if row in facts:
                if facts[row].digest in pictures:
                    continue
                pictures.add(facts[row].digest)
            rows.append(row)
        return np.array(rows, np.intp)

    @cached_property
    def undrawn(self) -> list[int]:
        """What is left of the reserve for the random sample."""
        faults = self.prepared.faults
        return [r for r in self.pool.reserved if not (self.answers[r].is_given or r in faults)]

    @cached_property
    def drawn(self) -> list[int]:
        """The random sample. Labels from elsewhere count up to the first gap, as they may have
        been given to the easy images only."""
        reserved = self.pool.reserved
        whole = set(reserved[: reserved.index(self.undrawn[0])] if self.undrawn else reserved)
        answers = ((row, self.answers[row]) for row in sorted(self.held_out))
        return [row for row, a in answers if a.is_given and (a.random_sample or row in whole)]

    @cached_property
    def learner(self) -> Learner:
        return self.fit(self.fitted)

    @cached_property
    def guesser(self) -> Learner:
        """Learn from the surer three quarters of the guesses too (self-training, Yarowsky 1995).

        That guesses better but would choose worse, as `train` learns from the labels alone.
        """
        room = _SELF_TAUGHT.stop - len(self.fitted)
        spare = self.among_ready(self.unanswered)[: 4 * room // 3]
        is_due = len(self.fitted) in _SELF_TAUGHT and not self.model_classes
        if not (is_due and len(spare) and self.learner.has_learnt):
            return self.learner
        scores = self.scores(spare)
        sure = np.argsort(margins(scores))[len(spare) // 4 :]
        vectors = self.prepared.vectors[np.concatenate([self.fitted, spare[sure]])]
        targets = np.concatenate([self.targets[self.fitted], scores[sure].argmax(axis=1)])
        return Learner(vectors, targets, len(self.classes))

    def fit(self, rows: Rows, *, smooth: bool = False) -> Learner:
        vectors, count = self.prepared.vectors[rows], len(self.classes)
        return Learner(vectors, self.targets[rows], count, self._prior(rows), smooth=smooth)

    def scores(self, rows: Rows, learner: Learner | None = None) -> Scores:
        """Score samples that are ready."""
        learner = learner or self.learner
        parts = np.array_split(rows, len(rows) // _PER_PASS + 1)
        return np.concatenate(
            [learner.scores(self.prepared.vectors[part], self._prior(part)) for part in parts]
        )

    def among_ready(self, rows: Sequence[int] | Rows) -> Rows:
        given = np.asarray(rows, np.intp)
        return given[self.prepared.ready[given]]

    def _prior(self, rows: Rows) -> Features | None:
        """Give the model's probabilities, under the classes as they are now.

        They are NaN for a label that it was trained on, which it would repeat even if wrong.
        """
        current = list(map(self.answers.classes.current, self.model_classes))
        if not any(current):
            return None
        becomes = np.array([[name == own for own in self.classes] for name in current], np.float32)
        opinions = [self.prepared.opinions[row] for row in rows]
        prior = np.reshape([o.probabilities for o in opinions], (len(rows), len(current))) @ becomes
        prior[np.array([o.trained_on for o in opinions], bool) & (self.targets[rows] >= 0)] = np.nan
        return np.asarray(prior, np.float32)
