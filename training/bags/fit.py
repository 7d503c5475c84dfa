"""From the members' searches to their heads and rule, with a fair test of all that was chosen."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...models.prediction import Prediction, about_each
from ...system.arrays import Rows
from ...system.progress import SILENT
from ..data.bags import Bags
from ..data.splits import ALWAYS_TRAIN
from ..data.training_data import TrainingData
from ..fusion.stages import Flags
from ..members.base import FittedMember, Member
from ..metrics.predictions import LabelledPredictions
from ..recipes.schema import Recipe
from .choice import BagFit, View
from .machines import held_out_folds
from .tasks import Search


@dataclass(frozen=True)
class FittedBags:
    """What the model gets, and for each inner fold what it would have got without that fold."""

    final: BagFit
    members: dict[Member, FittedMember]
    _without: Mapping[int, tuple[BagFit, View]]
    _bags: Bags
    _data: TrainingData

    @classmethod
    def fit(cls, recipe: Recipe, searches: Mapping[Member, Search], data: TrainingData) -> Self:
        bags = Bags.of(data.dataset, data.folds)
        views = {member: searches[member].views for member in recipe.members}
        judged, without, logits = bags.folds != ALWAYS_TRAIN, {}, {}
        for number, fold in enumerate(held_out_folds(bags)):
            view = {member: scores[number] for member, scores in views.items()}
            rest = BagFit.fit(recipe, view, bags, judged & (bags.folds != fold))
            tiles = rest.fusion.sum_rule.logits(rest.member_scores(view))
            for bag in np.flatnonzero(bags.folds == fold):
                logits[bag] = rest.rule.logits(tiles[bags.rows[bag]])
            without[fold] = rest, view
        final = BagFit.fit(recipe, {m: scores[-1] for m, scores in views.items()}, bags, judged)
        final = final.tempered(np.array(list(logits.values())), bags.targets[list(logits)])
        finest = {"finest": len(set(bags.units)) < len(bags.units)}
        final = replace(final, rule=final.rule.model_copy(update=finest))
        members = {
            m: searches[m].chosen(final.setting, final.adjustments[m]).run(math.inf, SILENT)
            for m in final.fusion.recipe.members
        }
        return cls(final, members, without, bags, data)

    @property
    def kinds(self) -> Rows:
        """Number the tiles by class, with its witnesses apart, which are too few to be drawn."""
        aggregator, kinds = self.final.rule.aggregator, self._data.dataset.targets.copy()
        logits = self.final.fusion.sum_rule.logits({m: f.held_out for m, f in self.members.items()})
        judged = self._bags.take(self._bags.folds != ALWAYS_TRAIN)
        for rows, target in zip(judged.rows, judged.targets, strict=True):
            if not aggregator.is_mean and target != aggregator.background:
                kinds[rows[aggregator.pooled_for(logits[rows], target)]] += logits.shape[1]
        return kinds

    def as_if_new(self, novel: Flags, names: Mapping[Member, str]) -> LabelledPredictions:
        """Give each held-out tile and bag the answer of a model that knew nothing of its fold."""
        dataset = self._data.dataset
        tiles: dict[int, Prediction] = {}
        best: dict[int, str] = {}
        answers = {}
        for fold, (rest, view) in self._without.items():
            scores, review_below = rest.member_scores(view), rest.fusion.review_below
            probabilities = rest.fusion.sum_rule.probabilities(scores)
            for rows in self._bags.take(self._bags.folds == fold).rows:
                scored = (
                    Prediction.of(
                        dataset.facts[row].name,
                        dataset.classes,
                        probabilities[row],
                        {names[member]: own[row] for member, own in scores.items()},
                        review=probabilities[row].max() < review_below,
                        novel=novel[row],
                    )
                    for row in rows
                )
                own = list(about_each(scored, [dataset.images[row] for row in rows], {}))
                group = (dataset.groups or ())[rows[0]]
                answers[group] = rest.rule.conclude(group, own, review_below)
                tiles |= dict(zip(rows, own, strict=True))
                best |= dict.fromkeys(rows, names[rest.fusion.best_member])
        order = sorted(tiles)
        return LabelledPredictions.of(
            dataset.take(np.array(order)),
            [tiles[row] for row in order],
            [best[row] for row in order],
            answers,
        )
