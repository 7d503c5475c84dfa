"""Running members' tasks: announced first, cheapest first, and each failure on its own."""

import contextlib
import math
from collections.abc import Iterator, Mapping

from ...system.devices import is_out_of_memory
from ...system.errors import ModelError
from ...system.progress import Progress
from ..cache.features import CachedExtractor
from ..members import cost_rank
from ..members.base import Estimate, FittedMember, LeftOutError, Member, Task
from .budget import NO_TIME, Budget

_PLANNING_SHARE = 0.3


class Schedule:
    """Trains what it can, and accounts for the rest in `left_out`."""

    def __init__(self, tasks: Mapping[Member, Task], budget: Budget, progress: Progress) -> None:
        self.left_out: dict[Member, str] = {}
        self._tasks = tasks
        self._budget = budget
        self._progress = progress
        self._waiting: dict[Member, Estimate] = {}
        self._paid: set[object] = set()

    def plan(self) -> None:
        """Estimate each task, and tell the user."""
        # Probing costs time as well, so a short limit is spent on the cheaper kinds.
        members, probing = sorted(self._tasks, key=cost_rank), self._budget.share(_PLANNING_SHARE)
        for member in self._progress.track(members, total=len(members), label="Planning"):
            with self._or_leave_out(member):
                task = self._tasks[member]
                if self._waiting and probing.seconds_left < 0 and not task.cached:
                    raise LeftOutError(NO_TIME)
                self._waiting[member] = task.estimate()
        # Networks come last, since they alone can adapt to the time that is left.
        order = sorted(self._waiting.items(), key=lambda e: (e[1].flexible > 0, e[1].total))
        self._waiting = dict(order)
        remaining = self._remaining()
        total = sum(estimate.total for estimate in remaining.values())
        hurried = ", to be cut to the time limit" * (total > self._budget.seconds_left)
        self._progress.say(f"Plan: {_duration(total)}{hurried}.")
        for member, estimate in remaining.items():
            self._progress.say(f"  {self._tasks[member].name}: {_duration(estimate.total)}")

    def shared_extractors(self) -> list[CachedExtractor]:
        """List those to run in one pass. Under a limit, members finish one by one instead."""
        tasks = [] if self._budget.limited else [self._tasks[member] for member in self._waiting]
        return [extractor for task in tasks if not task.cached for extractor in task.extractors]

    def run(self) -> dict[Member, FittedMember]:
        fitted: dict[Member, FittedMember] = {}
        for member in list(self._waiting):
            remaining, shared = self._remaining(), self._waiting.pop(member).shared
            with self._or_leave_out(member):
                # Until one member is trained there is no model.
                seconds, progress = self._budget.grant(
                    remaining[member], remaining.values(), self._progress, needed=not fitted
                )
                fitted[member] = self._tasks[member].run(seconds, progress)
                self._paid.update(shared)
        if any(result.converged for result in fitted.values()):
            for member in [m for m, result in fitted.items() if not result.converged]:
                del fitted[member]
                self._leave_out(member, "it did not converge: no better than chance in training")
        elif fitted:
            self._progress.say("No network did better than chance on its own training images.")
        return fitted

    def _remaining(self) -> dict[Member, Estimate]:
        """Estimate the waiting tasks, each without what those before it compute too."""
        remaining, paid = {}, set(self._paid)
        for member, estimate in self._waiting.items():
            remaining[member] = estimate.after(paid)
            paid.update(estimate.shared)
        return remaining

    @contextlib.contextmanager
    def _or_leave_out(self, member: Member) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._leave_out(member, reason_to_leave_out(error))

    def _leave_out(self, member: Member, reason: str) -> None:
        self.left_out[member] = reason
        self._progress.say(f"{self._tasks[member].name} is left out: {reason}.")


def reason_to_leave_out(error: Exception) -> str:
    """Explain an error that costs only its own member, and raise any other."""
    if isinstance(error, LeftOutError | ModelError):
        return str(error).rstrip(".")
    if is_out_of_memory(error):
        return "it ran out of memory"
    raise error


def _duration(seconds: float) -> str:
    if seconds == 0:
        return "already trained"
    if seconds < 90:
        return f"about {math.ceil(seconds)} s"
    return f"about {seconds / 60:.0f} min" if seconds < 5400 else f"about {seconds / 3600:.1f} h"
