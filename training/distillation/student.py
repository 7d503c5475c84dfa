"""The student as a member: a tuned network, and one kernel machine on its pooled stages."""

import functools
from pathlib import Path

from ...inputs.preprocessing.plan import Preprocessing
from ...inputs.preprocessing.tiling import SMALLEST_ENLARGED
from ..data.training_data import TrainingData
from ..graphs.scaling import ScalingRule
from ..members.base import Task
from ..members.cnn.member import CnnMember
from ..members.extractors import FrozenExtractor, GraphExtractor
from ..members.svm.designs import Block, Design
from ..members.svm.solver import Setting
from ..members.svm.task import SvmTask
from ..runtime import Runtime
from .course import Course

_SETTING = Setting(gamma=0.25, cost=20, least_squares=True)
"""For features whose variances add up to one. A search would need a second held-out fold."""
_LARGE_IMAGE, _SHRUNK_SIDE = 224, 160


def suiting(plan: Preprocessing) -> tuple[str, int]:
    """Choose a topology and a side, which cost a small part of a ResNet-18 on the same pixels."""
    tiling, envelope = plan.tiling, plan.envelope
    if tiling.side / tiling.scale >= _LARGE_IMAGE:
        return "mobilenetv3", min(_SHRUNK_SIDE, tiling.side)
    sides = {*envelope.short_sides, *envelope.long_sides} if envelope and not plan.crop else set()
    # Squares of one size are taken as they are: resizing costs half as much as this network.
    side = max(*sides, SMALLEST_ENLARGED) if len(sides) == 1 else tiling.side
    return "mobilenetv3_small", min(side, tiling.side)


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
        rule = ScalingRule(spread="root-deviation", variance=1 / len(stages))
        return [Design([Block(0, columns, rule) for columns in stages], _SETTING)]
