"""The member that is one of another model's, carried over to a new lab."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np

from ....models.manifest import SavedDescriptor, SavedExtractor
from ....system.arrays import Features
from ....system.progress import Progress
from ...cache.features import CachedExtractor
from ...data.first_model import FirstModel, members_by_name
from ...data.training_data import TrainingData
from ...graphs.scaling import Scaling, ScalingRule
from ...runtime import Runtime
from ..base import Estimate, Member, Task
from ..extractors import DescriptorExtractor, GraphExtractor
from .designs import Block
from .heads import Machine
from .recovery import recover_machines
from .solver import Svm
from .task import save_heads
from .transfer import adapt_head

_MADE_UP_EXAMPLES = 400
_LEAD = 4.0
"""By how many deviations of the scores a made-up example's own class leads."""


class AdaptedMember(Member):
    """It keeps the extractors of the first model's member, and gets new SVMs on them."""

    named_by: ClassVar[set[str]] = {"of"}

    kind: Literal["adapted"] = "adapted"
    of: str
    """Its name in `TrainingData.first`."""

    @classmethod
    def parse(cls, name: str, folder: Path) -> dict[str, Any] | None:
        return None

    @property
    def name(self) -> str:
        return self.of

    def task(self, name: str, data: TrainingData, runtime: Runtime) -> Task:
        assert data.first
        first, saved = data.first, members_by_name(data.first.manifest)[self.of]
        extractors = [_inherited(extractor, first, data) for extractor in saved.extractors]
        heads = [first.graphs[head] for head in saved.heads]
        return _AdaptationTask(self, name, data, runtime, extractors, first=first, heads=heads)


@dataclass(eq=False, kw_only=True)
class _AdaptationTask(Task):
    first: FirstModel
    heads: Sequence[Path]

    def _key(self) -> object:
        return self.first.manifest.id, self.data.dataset.classes

    def _estimate(self) -> Estimate:
        return self._with_features(0.1 + 1e-7 * sum(head.stat().st_size for head in self.heads))

    def _fit(self, folder: Path, flexible_seconds: float, progress: Progress) -> None:
        data, classes = self.data, self.data.dataset.classes
        tables = self.runtime.features.tables(self.extractors, data, progress=progress)
        features = [table[:, :] for table in tables]
        places = np.array(list(map(classes.index, self.first.manifest.classes)))
        heads = (
            adapt_head(machine, places, len(classes), features, data.dataset.targets, data.folds)
            for machine in self._machines(features, progress)
        )
        save_heads(heads, tables, self, folder)

    def _machines(self, features: Sequence[Features], progress: Progress) -> Iterator[Machine]:
        if not self.heads:
            yield _as_machine(features[0])
        label = f"{self.name}: adapting"
        for head in progress.track(self.heads, total=len(self.heads), label=label):
            yield from recover_machines(head)


def _as_machine(scores: Features) -> Machine:
    """Let an SVM on a tuned network's scores stand for the network, which keeps no examples.

    They are made up: a cloud of scores in which each class leads in turn. Of the network's own
    (N, classes) `scores`, only the scale is taken.
    """
    classes = scores.shape[1]
    leading = np.resize(np.eye(classes), (max(_MADE_UP_EXAMPLES // classes, 5) * classes, classes))
    cloud = _LEAD * leading + np.random.default_rng(0).normal(size=leading.shape)
    factor = np.sqrt(cloud.var(axis=1).mean() / (scores.var(axis=1).mean() or 1))
    scaling = Scaling(
        False, np.zeros(classes, np.float32), None, np.full(classes, factor, np.float32)
    )
    support = cloud.astype(np.float16).astype(np.float32)  # As it will be saved.
    svm = Svm(0.5, support, leading, np.zeros(classes))
    return Machine([(Block(0, slice(0, classes), ScalingRule()), scaling)], svm)


def _inherited(saved: SavedExtractor, first: FirstModel, data: TrainingData) -> CachedExtractor:
    if isinstance(saved, SavedDescriptor):
        descriptor = DescriptorExtractor(saved.name, data)
        descriptor.saved = saved  # With what it learnt in the first lab.
        return descriptor
    label = saved.rpartition("-")[0]  # The rest is the file's hash.
    network = GraphExtractor(label, first.graphs[saved], data)
    network.can_quantize = saved in first.manifest.int8
    network.is_pretrained = saved in first.manifest.novelty.extractors
    return network
