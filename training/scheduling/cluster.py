"""Having a cluster train members into the cache, where `fit` then finds them done."""

import contextlib
import math
from collections.abc import Iterator, Sequence

from ...system.errors import ModelError
from ...system.progress import SILENT
from ..data.training_data import TrainingData
from ..members import cost_rank
from ..members.base import Member, Task
from ..novelty.extractors import novelty_extractors
from ..recipes.schema import Recipe
from ..runtime import Runtime
from .schedule import reason_to_leave_out


def delegate(recipe: Recipe, models: Sequence[TrainingData], runtime: Runtime) -> None:
    """Do nothing without a cluster. What fails on it goes into `runtime.failures`."""
    # For bags a cluster computes the features, beside which the machines cost little.
    if runtime.features.workers.is_local or any(data.dataset.bags for data in models):
        return
    wanted: list[Task] = []
    for data in models:
        tasks = {m: m.task(name, data, runtime) for m, name in recipe.names().items()}
        tasks = {member: task for member, task in tasks.items() if not task.cached}
        extractors = [extractor for task in tasks.values() for extractor in task.extractors]
        with contextlib.suppress(ModelError):  # A worker meets it again, for its member alone.
            runtime.features.tables([*extractors, *novelty_extractors(data)], data)
        wanted += tasks.values()
    wanted.sort(key=lambda task: -cost_rank(task.member))  # The longest first.
    orders = [(task.member, task.name, task.data, runtime.portable()) for task in wanted]
    reasons = runtime.features.workers.stream(_train_each, orders, batch=1)
    tracked = runtime.progress.track(reasons, total=len(orders), label="Members, on the cluster")
    for task, reason in zip(wanted, tracked, strict=True):
        if reason:
            runtime.failures[task.entry] = reason


def _train_each(
    orders: Sequence[tuple[Member, str, TrainingData, Runtime]],
) -> Iterator[str | None]:
    """Train members on a worker. Give the reason for each that must be left out."""
    for member, name, data, runtime in orders:
        try:
            member.task(name, data, runtime).run(math.inf, SILENT)
            yield None
        except Exception as error:
            yield reason_to_leave_out(error)
