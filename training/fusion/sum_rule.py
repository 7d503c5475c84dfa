"""The sum rule: z-normalise each part of a recipe, add them up, and calibrate.

All of that is linear, and softmax ignores a constant, so it comes down to a weight per member and
an offset per class.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from scipy.special import softmax

from ...system.arrays import Rows, Scores
from ..calibration import fit_inverse_temperature, fit_lift
from ..graphs.builder import GraphBuilder
from ..members.base import Member
from ..recipes.schema import Recipe

MemberScores = Mapping[Member, Scores]


@dataclass(frozen=True)
class SumRule:
    """Maps members' scores to probabilities, with statistics that are stored, never the batch's."""

    weights: Mapping[Member, float]
    offsets: Scores | float = 0.0

    @classmethod
    def fit(cls, recipe: Recipe, held_out: MemberScores, targets: Rows) -> Self:
        rule = cls(_normalised(recipe, held_out))
        rows = scored_by_all({member: held_out[member] for member in recipe.members})
        factor = fit_inverse_temperature(rule.logits(held_out)[rows], targets[rows])
        return cls({member: factor * weight for member, weight in rule.weights.items()})

    def lifting_rare_classes(self, held_out: MemberScores, targets: Rows) -> Self:
        rows = scored_by_all({member: held_out[member] for member in self.weights})
        logits = self.logits(held_out)[rows]
        sizes = np.bincount(targets, minlength=logits.shape[1])
        factor, offsets = fit_lift(logits, targets[rows], sizes)
        return type(self)({member: factor * w for member, w in self.weights.items()}, offsets)

    def logits(self, scores: MemberScores) -> Scores:
        votes = (weight * scores[member] for member, weight in self.weights.items())
        return np.asarray(sum(votes) + self.offsets)

    def probabilities(self, scores: MemberScores) -> Scores:
        return np.asarray(softmax(self.logits(scores), axis=1))

    def export(self, path: Path, classes: int) -> None:
        """Its inputs are the members, in the recipe's order."""
        graph = GraphBuilder()
        votes = [
            graph.apply("Mul", graph.input(f"member{number}", classes), graph.constant(weight))
            for number, weight in enumerate(self.weights.values())
        ]
        total = graph.apply("Sum", *votes, graph.constant(self.offsets))
        probabilities = graph.apply("Softmax", total)
        graph.save(path, probabilities, name="probabilities", width=classes)


def _normalised(part: Member | Recipe, held_out: MemberScores) -> dict[Member, float]:
    """Give the weights under which a member's or a sum's held-out scores deviate by one."""
    weights: defaultdict[Member, float] = defaultdict(float)
    if isinstance(part, Recipe):
        for inner in part.parts:
            for member, weight in _normalised(inner, held_out).items():
                weights[member] += weight
    else:
        weights[part] = 1.0
    deviation = float(np.nanstd(SumRule(weights).logits(held_out)))
    # Scores that never vary say nothing, and their rounding noise must not be magnified.
    return {member: w / deviation if deviation > 1e-6 else w for member, w in weights.items()}


def scored_by_all(held_out: MemberScores) -> Rows:
    """Find the images that every member held out."""
    return np.flatnonzero(np.isfinite(list(held_out.values())).all(axis=(0, 2)))
