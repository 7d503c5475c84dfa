"""All that is fitted on members' held-out scores, and a fair test of it on those same images."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...system.arrays import Rows, Scores
from ..members.base import Member
from ..recipes.schema import Recipe
from .pruning import drop_harmful, drop_idle, repeat_useful
from .review import fit_review_threshold
from .stages import Flags, Stage, Step, fit_stages, stopping_early
from .sum_rule import MemberScores, SumRule, scored_by_all

_PARTS = 5
_PRUNING = {
    drop_harmful: "held-out scores were clearly better without it",
    drop_idle: "it added cost but no held-out accuracy",
}


@dataclass(frozen=True)
class FusionFit:
    """Who votes, how the votes become probabilities, and when those are too unsure."""

    recipe: Recipe
    sum_rule: SumRule
    review_below: float
    best_member: Member
    dropped: dict[Member, str]
    """Those that were pruned, and why."""
    votes: dict[Member, int]
    """Of those whose vote was repeated."""
    stages: Sequence[Stage] = ()

    @classmethod
    def fit(cls, recipe: Recipe, held_out: MemberScores, targets: Rows, units: Rows) -> Self:
        rows = scored_by_all(held_out)
        dropped: dict[Member, str] = {}
        for step, reason in _PRUNING.items() if recipe.prune else ():
            earlier, recipe = recipe.members, step(recipe, held_out, targets, units)
            dropped |= {member: reason for member in earlier if member not in recipe.members}
        given = len(recipe.parts)
        if recipe.prune:
            recipe = repeat_useful(recipe, held_out, targets, units)
        further = Counter(m for part in recipe.parts[given:] for m in Recipe(parts=(part,)).members)
        sum_rule = SumRule.fit(recipe, held_out, targets).lifting_rare_classes(held_out, targets)
        fused, truth = sum_rule.probabilities(held_out)[rows], targets[rows]
        return cls(
            recipe,
            sum_rule,
            fit_review_threshold(fused.max(axis=1), fused.argmax(axis=1) == truth),
            max(recipe.members, key=lambda m: np.mean(held_out[m][rows].argmax(axis=1) == truth)),
            dropped,
            {member: 1 + count for member, count in further.items()},
        )

    def with_stages(
        self, steps: Sequence[Step], held_out: MemberScores, targets: Rows, novel: Flags
    ) -> Self:
        """Stop early at those of the steps where that holds."""
        whole = self.sum_rule.probabilities(held_out)
        stages = fit_stages(steps, whole, self.review_below, held_out, targets, novel)
        return replace(self, stages=stages)

    def probabilities(self, scores: MemberScores, novel: Flags) -> Scores:
        """Answer as the saved model does by default."""
        return stopping_early(self.stages, self.sum_rule.probabilities(scores), scores, novel)


@dataclass(frozen=True)
class CrossFitted:
    """The images that every member held out, each under a FusionFit that was fitted without it."""

    rows: Rows
    probabilities: Scores
    review: NDArray[np.bool_]
    best_members: list[Member]


def cross_fit(
    recipe: Recipe,
    held_out: MemberScores,
    targets: Rows,
    units: Rows,
    steps: Sequence[Step] = (),
    novel: Flags | None = None,
) -> CrossFitted:
    """Leave out whole groups in turn, or images if only one group was held out."""
    rows = scored_by_all(held_out)
    novel = np.zeros(len(targets), bool) if novel is None else novel
    distinct, numbers = np.unique(units[rows], return_inverse=True)
    parts = (numbers if len(distinct) > 1 else np.arange(len(rows))) % _PARTS
    fused, fits = np.empty_like(next(iter(held_out.values()))[rows]), {}
    for part in np.unique(parts):
        judged = rows[parts == part]
        others = np.setdiff1d(np.arange(len(targets)), judged if len(rows) > 1 else [])
        rest = {member: scores[others] for member, scores in held_out.items()}
        fit = FusionFit.fit(recipe, rest, targets[others], units[others])
        fits[part] = fit.with_stages(steps, rest, targets[others], novel[others])
        fused[parts == part] = fits[part].probabilities(held_out, novel)[judged]
    thresholds = np.array([fits[part].review_below for part in parts])
    best = [fits[part].best_member for part in parts]
    return CrossFitted(rows, fused, fused.max(axis=1) < thresholds, best)
