"""The student as a member: a tuned network, and one kernel machine on its pooled stages."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..data.training_data import TrainingData
from ..graphs.scaling import ScalingRule
from ..members.base import Task
from ..members.cnn.member import CnnMember
from ..members.extractors import FrozenExtractor, GraphExtractor
from ..members.svm.designs import Block, Design
from ..members.svm.solver import Setting
from ..members.svm.task import SvmTask
from ..runtime import Runtime
from .lessons import Lessons

_COMPONENTS = 128
"""Of each stage. They keep the machine far cheaper than the network."""
_SETTING = Setting(gamma=0.25, cost=20, least_squares=True)
"""For features whose variances add up to one. A search would need a second held-out fold."""


@dataclass(frozen=True, kw_only=True)
class Course(TrainingData):
    """A target is an image's label or else the teacher's. Only fold 0 is ever held out."""

    teacher: str
    """Its id."""
    lessons: Lessons
    labelled: NDArray[np.bool_]

    @property
    def key(self) -> list[object]:
        return [*super().key, self.teacher, self.labelled.tolist()]


class Student(CnnMember):
    """A model's recipe shows it as the fine-tuned network that it is."""

    def task(self, name: str, data: TrainingData, runtime: Runtime) -> Task:
        return _MachineTask(self, name, data, runtime, [self.network(data, runtime)])

    def network(self, course: TrainingData, runtime: Runtime) -> FrozenExtractor:
        """Give the extractor, whose `saved` tunes the network unless the cache has it."""
        from .tuning import teach  # It imports torch.

        assert isinstance(course, Course)
        key = "student", self, self.fingerprint(runtime), course.key, runtime.tuning_device
        build = functools.partial(teach, self, course, runtime)
        return _TunedExtractor(self.name, key, build, course)


class _TunedExtractor(FrozenExtractor):
    @functools.cached_property
    def entry(self) -> Path:
        """Go by the graph: tuned again on other threads, it gives other features."""
        return GraphExtractor(self.name, self.saved, self._data).entry


class _MachineTask(SvmTask):
    def _designs(self) -> list[Design]:
        stages = self.extractors[0].layout.parts
        rule = ScalingRule(components=_COMPONENTS, variance=1 / len(stages))
        return [Design([Block(0, columns, rule) for columns in stages], _SETTING)]
