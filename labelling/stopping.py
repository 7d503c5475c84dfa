"""When to draw more of the random sample, and when to stop.

The work is done once further labels hardly change the guesses (Bloodgood and Vijay-Shanker 2009,
doi:10.3115/1596374.1596384). That shows long before a random sample could prove it.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from .choosing import BATCH
from .evidence import Evidence

_STEP = 3 * BATCH
_SETTLED = 0.02
"""The share of the guesses that `_STEP` labels may change."""
_FEWEST_LABELS, _FEWEST_PER_CLASS = 100, 10
_FINAL_SAMPLE = 100
_WATCHED, _TRIALS = 2000, 3


@dataclass(frozen=True)
class Advice:
    stage: Literal["start", "learn", "rare", "measure", "stop"]
    headline: str
    reason: str


class Stopping:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence

    def sample_is_due(self) -> bool:
        """From the fifth on, every sixth batch is random. All are once learning has ended."""
        evidence = self._evidence
        if not evidence.undrawn or len(evidence.drawn) >= _FINAL_SAMPLE:
            return bool(evidence.undrawn) and not len(evidence.unanswered)
        wanted = BATCH * ((len(evidence.taught) + BATCH) // (5 * BATCH))
        return len(evidence.drawn) < wanted or not len(evidence.unanswered) or self._has_settled

    def advice(self) -> Advice:
        evidence = self._evidence
        if not len(evidence.unanswered) and not evidence.undrawn:
            return Advice(
                "stop", "Everything is labelled", "Look at the likely mistakes, then train."
            )
        if len(self._counts) < 2:
            return Advice("start", "Start", "Name your classes, and label a few images of each.")
        if self._change is None:
            return Advice("learn", "Keep going", "The guesses get better with each batch.")
        effect = f"{_STEP} labels change {100 * self._change:.1f} % of the guesses."
        if self._change > _SETTLED:
            return Advice("learn", "Keep going", f"{effect} Stop at {100 * _SETTLED:.0f} %.")
        if self.sample_is_due():
            return Advice("measure", "Nearly there", f"{effect} The next batches measure accuracy.")
        rarest, count = self._counts.most_common()[-1]
        if count < _FEWEST_PER_CLASS:
            way = "Look for more with “More like this”, or else stop."
            return Advice("rare", "One class is short", f"“{rarest}” has only {count}. {way}")
        return Advice("stop", "You can stop", f"{effect} More would add little.")

    @cached_property
    def _counts(self) -> Counter[str]:
        return Counter(a.label for a in self._evidence.answers.by_row.values() if a.label)

    @property
    def _has_settled(self) -> bool:
        return self._change is not None and self._change <= _SETTLED

    @cached_property
    def _change(self) -> float | None:
        """Leave labels out at random: the last ones may all be easy, or of one class."""
        evidence, fitted = self._evidence, self._evidence.fitted
        watched = evidence.among_ready(evidence.unanswered)[:_WATCHED]
        if len(fitted) < _FEWEST_LABELS or len(watched) < _STEP or not evidence.learner.has_learnt:
            return None
        guesses, random = evidence.scores(watched).argmax(axis=1), np.random.default_rng(0)
        learners = (evidence.fit(random.permutation(fitted)[_STEP:]) for _ in range(_TRIALS))
        others = [evidence.scores(watched, learner).argmax(axis=1) for learner in learners]
        return float(np.mean(np.array(others) != guesses))
