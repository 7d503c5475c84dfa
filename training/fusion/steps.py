"""The order in which a model's members run, and where it is worth asking whether to go on.

Every image needs novelty's extractors. A scout, one more SVM on those and on the members' other
cheap ones, makes a first answer of them at almost no cost. It has no vote in the whole ensemble.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ...system.errors import ModelError
from ..cache.features import CachedExtractor
from ..data.training_data import TrainingData
from ..members.base import FittedMember, LeftOutError, Member
from ..members.svm.member import JointMember, SvmMember
from ..recipes.schema import Recipe
from ..runtime import Runtime
from .costs import Costs
from .fit import FusionFit
from .stages import Step
from .sum_rule import scored_by_all

Trained = Mapping[Member, FittedMember]

FEWEST_IMAGES = 100
"""With fewer held out by all members, no stage could be shown to hold."""
_GROWTH = 1.4
"""Each step, and then the whole ensemble, costs at least this many times the one before."""
_NEXT_TO_NOTHING = 1.1


def plan_steps(
    fusion: FusionFit,
    members: Trained,
    lenders: Trained,
    first: Sequence[CachedExtractor],
    data: TrainingData,
    runtime: Runtime,
    seconds: float,
) -> tuple[list[Step], Trained]:
    """Give the steps from the cheapest up, and the scout if one was trained within `seconds`.

    `first` are the extractors that run on every image, and the scout also takes the cheap ones of
    `lenders`. Next comes whichever member costs least for its weight in the sum, which leaves the
    rest the least power to change the answer.
    """
    if len(scored_by_all({m: trained.held_out for m, trained in members.items()})) < FEWEST_IMAGES:
        return [], {}
    costs = Costs(data)
    whole, parts = costs.of(members.values(), first), _cheap_parts(lenders, first, costs)
    first = [*first, *parts.values()]
    if costs.of([], first) * _GROWTH > whole:
        return [], {}
    entries = {extractor.entry for extractor in parts.values()}
    needed = parts and all(entries != {e.entry for e in m.extractors} for m in members.values())
    scouts = _train_scout(list(parts), data, runtime, seconds) if needed else {}

    def cost(voters: Sequence[Member]) -> float:
        return costs.of([*scouts.values(), *(members[m] for m in voters)], first) / whole

    def price(block: list[Member]) -> float:
        weight = sum(fusion.sum_rule.weights[m] * np.nanstd(members[m].held_out) for m in block)
        return (cost(voters + block) - cost(voters)) / max(float(weight), 1e-9)

    steps: list[Step] = []
    voters: list[Member] = []
    waiting = _blocks(fusion.recipe)
    while waiting and (spent := cost(voters)) * _GROWTH <= 1:
        waiting.sort(key=price)
        is_free = cost(voters + waiting[0]) < spent * _NEXT_TO_NOTHING
        if (voters or scouts) and not is_free and all(spent >= s.cost * _GROWTH for s in steps):
            own = fusion.recipe.rewrite({member: member for member in voters}.get)
            steps.append(Step(Recipe(parts=(*scouts, *own.parts)), spent))
        voters += waiting.pop(0)
    return steps, scouts


def _cheap_parts(
    members: Trained, first: Sequence[CachedExtractor], costs: Costs
) -> dict[SvmMember, CachedExtractor]:
    """Find the members' fixed extractors that each cost no more than the `first` together."""
    most = sum(map(costs.of_extractor, first))
    found = {
        extractor.entry: (part, extractor)
        for member, trained in members.items()
        for part, extractor in zip(member.components, trained.extractors, strict=False)
        if isinstance(part, SvmMember) and costs.of_extractor(extractor) <= most
    }
    return dict(found.values())


def _train_scout(
    parts: Sequence[SvmMember], data: TrainingData, runtime: Runtime, seconds: float
) -> Trained:
    scout = JointMember(parts=tuple(parts)) if len(parts) > 1 else parts[0]
    task = scout.task("First stage", data, runtime)
    try:
        if task.estimate().total < seconds:
            return {scout: task.run(math.inf, runtime.progress)}
    except (LeftOutError, ModelError, MemoryError) as error:
        runtime.progress.say(f"The first stage gets no SVM of its own. {error}")
    return {}


def _blocks(recipe: Recipe) -> list[list[Member]]:
    """Keep networks together that stand in for each other: held-out scores cannot part them."""
    networks = [member for member in recipe.members if member.held_out_fold is not None]
    if len({network.held_out_fold for network in networks}) < 2:
        return [[member] for member in recipe.members]
    return [*([member] for member in recipe.members if member not in networks), networks]
