"""From a recipe and training data to a fitted ensemble, which is not yet a saved model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..models.bags import BagRule
from ..models.cutoff import Aim, Cutoff
from ..models.local_paths import without_folders
from ..models.prediction import Prediction
from ..system.arrays import Scores
from ..system.errors import RecipeError
from .bags.fit import FittedBags
from .bags.tasks import Search
from .cache.features import CachedExtractor
from .cutoff.fit import fit_cutoff
from .data.splits import never_held_out
from .data.training_data import TrainingData
from .fusion.fit import CrossFitted, FusionFit, cross_fit
from .fusion.stages import Flags, Step
from .fusion.stand_ins import with_stand_ins
from .fusion.steps import Trained, plan_steps
from .members.base import FittedMember, Member
from .metrics.caveats import split_lines
from .metrics.predictions import LabelledPredictions
from .metrics.summary import Metrics
from .novelty.detector import Novelty
from .novelty.extractors import novelty_extractors
from .novelty.marking import Choice, Mark, Marks
from .recipes.schema import Recipe
from .runtime import Runtime
from .scheduling.budget import Budget
from .scheduling.schedule import Schedule


@dataclass(frozen=True, kw_only=True)
class FittedEnsemble:
    """Its graphs lie in the cache."""

    recipe: Recipe
    """As it was asked for."""
    data: TrainingData
    members: Mapping[Member, FittedMember]
    """Those that vote."""
    left_out: Mapping[Member, str]
    fusion: FusionFit
    novelty: Novelty
    novelty_extractors: Sequence[CachedExtractor]
    held_out: LabelledPredictions
    """Of the images that the SVMs and any one network held out."""
    metrics: Metrics
    scouts: Mapping[Member, FittedMember] = field(default_factory=dict)
    """Those that vote only in the fusion's stages."""
    bags: BagRule | None = None
    cutoff: Cutoff | None = None
    quantized: Mapping[Path, CachedExtractor] = field(default_factory=dict)
    """The int8 version of a network, by the entry of its float features."""
    halved: Mapping[Path, CachedExtractor] = field(default_factory=dict)
    """The float16 version, likewise."""

    @property
    def extractors(self) -> list[CachedExtractor]:
        """Each once."""
        voters = *self.members.values(), *self.scouts.values()
        used = [e for member in voters for e in member.extractors]
        return list({e.entry: e for e in (*used, *self.novelty_extractors)}.values())


def fit(
    recipe: Recipe,
    data: TrainingData,
    runtime: Runtime,
    budget: Budget,
    choose_novelty: Choice = novelty_extractors,
    *,
    stop_early: bool = True,
    aim: Aim | None = None,
) -> FittedEnsemble:
    """Compute features, train the members, fuse them, and fit the mark for novel images.

    Without `stop_early` the model gets no stages, so all its members always decide. Nor does
    it with an `aim`, since a stage is sure only of the likeliest class, not of a cut-off's side.
    """
    dataset, names, progress = data.dataset, recipe.names(), runtime.progress
    for warning in never_held_out(dataset, data.folds):
        progress.say(warning)

    tasks = {member: member.task(name, data, runtime) for member, name in names.items()}
    searches = {member: Search.of(task) for member, task in tasks.items() if dataset.bags}
    budget = budget.before_saving(len(dataset))
    schedule = Schedule(searches or tasks, budget, progress)
    schedule.plan()
    runtime.features.tables([*schedule.shared_extractors(), *choose_novelty(data, ())], data)
    trained = schedule.run()
    if not trained:
        reasons = "; ".join(f"{names[m]}: {why}" for m, why in schedule.left_out.items())
        raise RecipeError(f"No member could be trained ({reasons}).")

    voters = recipe.rewrite(lambda member: member if member in trained else None)
    failed = {member: without_folders(why) for member, why in schedule.left_out.items()}

    if dataset.bags:
        bags = FittedBags.fit(voters, searches, data)
        mark = Marks(data, runtime, choose_novelty, bags.kinds).of(bags.members.values())
        members, fusion, rule = bags.members, bags.final.fusion, bags.final.rule
        scouts: Trained = {}
        held_out = bags.as_if_new(mark.novel, names)
    else:
        own_scores = {member: trained[member].held_out for member in voters.members}
        scores, rule = with_stand_ins(own_scores), None
        fusion = FusionFit.fit(voters, scores, dataset.targets, dataset.units)
        members = {m: replace(trained[m], held_out=scores[m]) for m in fusion.recipe.members}
        marks = Marks(data, runtime, choose_novelty, dataset.targets)
        staged = None
        if stop_early and not aim:
            every = {member: trained[member] for member in voters.members}
            staged = _staged(fusion, members, every, scores, marks, budget)
        fusion, steps, scouts, mark = staged or (fusion, [], {}, marks.of(members.values()))
        scores |= {member: scout.held_out for member, scout in scouts.items()}
        crossed = cross_fit(voters, scores, dataset.targets, dataset.units, steps, mark.novel)
        held_out = _as_if_new(crossed, own_scores, mark.novel, data, names)

    cutoff, held_out = fit_cutoff(aim, held_out) if aim else (None, held_out)
    split = split_lines(dataset)
    return FittedEnsemble(
        recipe=recipe,
        data=data,
        members=members,
        left_out=fusion.dropped | failed,
        fusion=fusion,
        novelty=mark.detector,
        novelty_extractors=mark.extractors,
        held_out=held_out,
        metrics=Metrics.of(held_out, ordered=dataset.ordered, split=split, cutoff=cutoff),
        scouts=scouts,
        bags=rule,
        cutoff=cutoff,
    )


def _staged(
    fusion: FusionFit,
    members: Trained,
    every: Trained,
    scores: Mapping[Member, Scores],
    marks: Marks,
    budget: Budget,
) -> tuple[FusionFit, list[Step], Trained, Mark] | None:
    """Give the fusion with its stages, their steps and scouts, and the mark, if any stage holds.

    A member that lost its vote may still have the cheapest network, which pays only in a stage.
    So the extractors of `every` member are tried first, and then those of the voting `members`.
    """
    data, runtime = marks.data, marks.runtime
    for lenders in (every, members) if len(members) < len(every) else (every,):
        mark = marks.of(lenders.values())
        steps, scouts = plan_steps(
            fusion, members, lenders, mark.extractors, data, runtime, budget.seconds_left
        )
        own = {member: scout.held_out for member, scout in scouts.items()}
        found = fusion.with_stages(steps, {**scores, **own}, data.dataset.targets, mark.novel)
        if found.stages:
            return found, steps, scouts, mark
    return None


def _as_if_new(
    crossed: CrossFitted,
    own_scores: Mapping[Member, Scores],
    novel: Flags,
    data: TrainingData,
    names: Mapping[Member, str],
) -> LabelledPredictions:
    """Give each held-out image the prediction that it would have had as a new one."""
    judged = data.dataset.take(crossed.rows)
    scores = {names[member]: values for member, values in own_scores.items()}
    held = {name: np.isfinite(values[:, 0]) for name, values in scores.items()}
    predictions = [
        Prediction.of(
            judged.facts[n].name,
            judged.classes,
            crossed.probabilities[n],
            {name: held_out[row] for name, held_out in scores.items() if held[name][row]},
            review=crossed.review[n],
            novel=novel[row],
        )
        for n, row in enumerate(crossed.rows)
    ]
    # Where the best is a network that learnt from the image, one that did not stands in.
    networks = [name for m, name in names.items() if name in held and m.held_out_fold is not None]
    best = [
        next(name for name in (names[member], *networks) if held[name][row])
        for member, row in zip(crossed.best_members, crossed.rows, strict=True)
    ]
    return LabelledPredictions.of(judged, predictions, best)
