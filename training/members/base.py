"""What every kind of member offers: its settings, the task that trains it, and the result."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from ...system.arrays import Scores
from ...system.progress import Progress
from ...system.schema import Schema
from ..cache.entries import build_once, cache_entry, reading
from ..cache.features import CachedExtractor
from ..data.training_data import TrainingData
from ..runtime import Runtime


class Member(Schema):
    """A member as a recipe has it. Each field but those in `named_by` is a setting of recipes."""

    kind: str
    named_by: ClassVar[set[str]] = set()
    """The fields that its name gives."""
    example: ClassVar[str]
    """Of its name, for messages."""

    @classmethod
    @abstractmethod
    def parse(cls, name: str, folder: Path) -> dict[str, Any] | None:
        """Give the fields that a name stands for, or None. Paths in it start at `folder`."""

    @property
    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def task(self, name: str, data: TrainingData, runtime: Runtime) -> "Task":
        """Set its training up, under the name that it has in its recipe."""

    @classmethod
    def setting_names(cls) -> set[str]:
        return set(cls.model_fields) - cls.named_by - {"kind"}

    @property
    def settings(self) -> dict[str, object]:
        """With no more of a path than its last part."""
        return self.model_dump(include=self.setting_names())

    @property
    def held_out_fold(self) -> int | None:
        """The one inner fold for which it has held-out scores, unless it has them for all."""
        return None

    @property
    def aliases(self) -> set[str]:
        """The names by which a recipe can leave it out."""
        return {self.name}

    @property
    def components(self) -> Sequence["Member"]:
        """The members whose extractors it joins, or else itself."""
        return (self,)

    def wanted_side(self, runtime: Runtime) -> int:
        """Give the side that it would enlarge smaller tiles to, if they are to be cut at that."""
        return 0

    def rewrite_components(self, change: Callable[["Member"], "Member | None"]) -> "Member | None":
        """Replace each of `components`, or drop it for None."""
        return change(self)


@dataclass(frozen=True, kw_only=True)
class FittedMember:
    """Extractors, and the heads that turn their features into scores unless they are scores."""

    extractors: Sequence[CachedExtractor]
    heads: Sequence[Path]
    held_out: Scores
    probe_scores: Scores
    """For `TrainingData.probes`. The saved model must reproduce them."""
    converged: bool = True
    shortened: bool = False

    @staticmethod
    def save(folder: Path, *, held_out: Scores, probe_scores: Scores, **flags: bool) -> None:
        np.savez(folder / "scores.npz", held_out=held_out, probe_scores=probe_scores)
        (folder / "flags.json").write_text(json.dumps(flags))

    @classmethod
    def load(cls, folder: Path, extractors: Sequence[CachedExtractor]) -> Self:
        heads, flags = sorted(folder.glob("head*.onnx")), (folder / "flags.json").read_text()
        with np.load(folder / "scores.npz") as scores:
            return cls(extractors=extractors, heads=heads, **scores, **json.loads(flags))


@dataclass(frozen=True)
class Estimate:
    """Seconds of work: those that cannot be cut, and those that a shorter schedule can."""

    fixed: float = 0.0
    flexible: float = 0.0
    shared: Mapping[object, float] = field(default_factory=dict)
    """Parts of `fixed` that only the first task to need them pays for."""

    def after(self, paid: Container[object]) -> "Estimate":
        saved = sum(seconds for part, seconds in self.shared.items() if part in paid)
        return Estimate(self.fixed - saved, self.flexible)

    @property
    def total(self) -> float:
        return self.fixed + self.flexible


class LeftOutError(Exception):
    """One member cannot be had, for the reason given. The others go on."""


@dataclass(eq=False)
class Task(ABC):
    """The training of one member, through the cache. A kind of member supplies `_fit`."""

    member: Member
    name: str
    data: TrainingData
    runtime: Runtime
    extractors: Sequence[CachedExtractor] = ()
    """Those whose features it needs, which are computed for all tasks in one pass."""

    @cached_property
    def entry(self) -> Path:
        features = [extractor.entry.name for extractor in self.extractors]
        return cache_entry("members", self.member, self.data.key, features, self._key())

    @property
    def cached(self) -> bool:
        return self.entry.exists()

    def estimate(self) -> Estimate:
        """Time a little of the work that is left."""
        if reason := self.runtime.failures.get(self.entry):
            raise LeftOutError(reason)
        return Estimate() if self.cached else self._estimate()

    def run(self, flexible_seconds: float, progress: Progress) -> FittedMember:
        """Train the member, or fetch it from the cache."""
        with reading(self.data.dataset, *self.data.pretraining):
            build_once(self.entry, lambda folder: self._fit(folder, flexible_seconds, progress))
        return FittedMember.load(self.entry, self._fitted_extractors())

    @abstractmethod
    def _fit(self, folder: Path, flexible_seconds: float, progress: Progress) -> None:
        """Write the graphs into `folder`, any heads as `head*.onnx`, and `FittedMember.save`."""

    def _key(self) -> object:
        """Give what the result depends on, beside the settings, the data and `extractors`."""
        return None

    def _estimate(self) -> Estimate:
        return Estimate(1.0)

    def _with_features(self, seconds: float) -> Estimate:
        """Add the time of the missing features to that of the fitting."""
        features: dict[object, float] = {
            e.entry: self.runtime.features.seconds(e, self.data) for e in self.extractors
        }
        return Estimate(sum(features.values()) + seconds, shared=features)

    def _fitted_extractors(self) -> Sequence[CachedExtractor]:
        return self.extractors
