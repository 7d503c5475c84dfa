"""From a recipe and training data to a fitted ensemble, which is not yet a saved model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..models.bags import BagRule
from ..models.cutoff import Aim, Cutoff
from ..models.local_paths import without_folders
from ..models.prediction import Prediction
from ..system.arrays import Rows, Scores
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
    choose_novelty: Callable[
        [TrainingData, Sequence[CachedExtractor]], list[CachedExtractor]
    ] = novelty_extractors,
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

    detectors: dict[tuple[Path, ...], Novelty] = {}

    def fit_novelty(
        members: Mapping[Member, FittedMember], kinds: Rows
    ) -> tuple[Novelty, list[CachedExtractor], Flags]:
        extractors = choose_novelty(data, [e for m in members.values() for e in m.extractors])
        if (entries := tuple(e.entry for e in extractors)) not in detectors:
            features = [table[:, :] for table in runtime.features.tables(extractors, data)]
            detectors[entries] = Novelty.fit(features, kinds, data.folds)
        novelty = detectors[entries]
        unusual = list(map(data.preprocessing.is_unusual, dataset.facts))
        return novelty, extractors, novelty.marked | unusual

    def judge(held_out: LabelledPredictions) -> tuple[Cutoff | None, LabelledPredictions, Metrics]:
        cutoff, held_out = fit_cutoff(aim, held_out) if aim else (None, held_out)
        split = split_lines(dataset)
        metrics = Metrics.of(held_out, ordered=dataset.ordered, split=split, cutoff=cutoff)
        return cutoff, held_out, metrics

    if dataset.bags:
        bags = FittedBags.fit(voters, searches, data)
        novelty, extractors, novel = fit_novelty(bags.members, bags.kinds)
        cutoff, held_out, metrics = judge(bags.as_if_new(novel, names))
        return FittedEnsemble(
            recipe=recipe,
            data=data,
            members=bags.members,
            left_out=bags.final.fusion.dropped | failed,
            fusion=bags.final.fusion,
            novelty=novelty,
            novelty_extractors=extractors,
            held_out=held_out,
            metrics=metrics,
            cutoff=cutoff,
            bags=bags.final.rule,
        )

    own_scores = {member: trained[member].held_out for member in voters.members}
    scores = with_stand_ins(own_scores)
    fusion = FusionFit.fit(voters, scores, dataset.targets, dataset.units)
    members = {m: replace(trained[m], held_out=scores[m]) for m in fusion.recipe.members}

    def staged(
        lenders: Trained,
    ) -> tuple[tuple[Novelty, list[CachedExtractor], Flags], list[Step], Trained, FusionFit]:
        """`lenders` are the members whose extractors the mark and the first stage may use."""
        marks = _, first, novel = fit_novelty(lenders, dataset.targets)
        if aim or not stop_early:
            return marks, [], {}, fusion
        steps, scouts = plan_steps(
            fusion, members, lenders, first, data, runtime, budget.seconds_left
        )
        own = {member: scout.held_out for member, scout in scouts.items()}
        found = fusion.with_stages(steps, scores | own, dataset.targets, novel)
        return (marks, steps, scouts, found) if found.stages else (marks, [], {}, found)

    # A member that lost its vote may still have the cheapest network, which pays only in a stage.
    marks, steps, scouts, with_stages = staged({m: trained[m] for m in voters.members})
    if not steps and len(members) < len(trained):
        marks, steps, scouts, with_stages = staged(members)
    (novelty, extractors, novel), fusion = marks, with_stages
    scores |= {member: scout.held_out for member, scout in scouts.items()}

    crossed = cross_fit(voters, scores, dataset.targets, dataset.units, steps, novel)
    held_out = _as_if_new(crossed, {names[m]: s for m, s in own_scores.items()}, novel, data, names)
    cutoff, held_out, metrics = judge(held_out)
    return FittedEnsemble(
        recipe=recipe,
        data=data,
        members=members,
        left_out=fusion.dropped | failed,
        fusion=fusion,
        novelty=novelty,
        novelty_extractors=extractors,
        held_out=held_out,
        metrics=metrics,
        cutoff=cutoff,
        scouts=scouts,
    )


def _as_if_new(
    crossed: CrossFitted,
    scores: Mapping[str, Scores],
    novel: Flags,
    data: TrainingData,
    names: Mapping[Member, str],
) -> LabelledPredictions:
    """Give each held-out image the prediction that it would have had as a new one."""
    judged = data.dataset.take(crossed.rows)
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
