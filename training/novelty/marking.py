"""Fitting a model's mark for novel images, in the features that the model computes anyway."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...system.arrays import Rows
from ..cache.features import CachedExtractor
from ..data.training_data import TrainingData
from ..members.base import FittedMember
from ..runtime import Runtime
from .detector import Novelty

Choice = Callable[[TrainingData, Sequence[CachedExtractor]], list[CachedExtractor]]
"""From the extractors of a model's members to those in which it judges novelty."""


@dataclass(frozen=True)
class Mark:
    """A detector, with what it looks at and what it says of the training images."""

    detector: Novelty
    extractors: list[CachedExtractor]
    novel: NDArray[np.bool_]


@dataclass
class Marks:
    """Fits a mark for each set of members that is tried. Most sets lead to the same one."""

    data: TrainingData
    runtime: Runtime
    choose: Choice
    kinds: Rows
    """Each image's class, or what stands for it in a bag."""
    _fitted: dict[tuple[Path, ...], Mark] = field(default_factory=dict)

    def of(self, members: Iterable[FittedMember]) -> Mark:
        extractors = self.choose(self.data, [e for member in members for e in member.extractors])
        if (entries := tuple(extractor.entry for extractor in extractors)) not in self._fitted:
            self._fitted[entries] = self._fit(extractors)
        return self._fitted[entries]

    def _fit(self, extractors: list[CachedExtractor]) -> Mark:
        data = self.data
        features = [table[:, :] for table in self.runtime.features.tables(extractors, data)]
        detector = Novelty.fit(features, self.kinds, data.folds)
        unusual = list(map(data.preprocessing.is_unusual, data.dataset.facts))
        return Mark(detector, extractors, detector.marked | unusual)
