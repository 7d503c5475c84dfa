"""What a teacher has to tell of each image: its answer, and the features behind it.

On its own training images a teacher's answers are little more than their labels. Its features say
far more, and they are what a small network cannot learn from a few thousand labels.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...models.ensemble import Ensemble
from ...models.extraction import Extracted
from ...models.manifest import SavedDescriptor
from ...models.prediction import Prediction
from ...system.arrays import Features, Rows, Scores
from ..cache.store import FeatureTable
from ..data.training_data import TrainingData
from ..graphs.scaling import Scaling, ScalingRule
from ..runtime import Runtime
from .teacher import extractors_of

_COMPONENTS = 64
"""Of each extractor's features."""
_VALUES_AT_ONCE = 1 << 23
_FITTED_VALUES = 1 << 25


@dataclass(frozen=True)
class Lessons:
    """A row for each image."""

    probabilities: Scores
    labels: Rows
    """The likeliest classes, unless the teacher has a cut-off."""
    features: Features
    """Centred, with a mean square of one. A teacher of fine-tuned networks alone gives none."""
    novel: NDArray[np.bool_]

    @classmethod
    def of(cls, teacher: Ensemble, data: TrainingData, runtime: Runtime) -> Self:
        manifest = teacher.manifest
        extractors = extractors_of(manifest, teacher.whole_graphs(), data, runtime)
        tables = runtime.features.tables(extractors, data, label="Asking the teacher")
        answers = _answers(teacher, tables, data)
        under_heads = [e for member in manifest.members if member.heads for e in member.extractors]
        parts = [
            # As in a joint member, a descriptor counts half as much as a network.
            _condensed(table, 0.5 if isinstance(saved, SavedDescriptor) else 1)
            for saved, table in zip(manifest.extractors, tables, strict=True)
            if saved in under_heads
        ]
        features = np.hstack([np.empty((len(answers), 0), np.float32), *parts])
        return cls(
            np.array([list(answer.probabilities.values()) for answer in answers]),
            np.array([teacher.classes.index(str(answer.label)) for answer in answers]),
            features / (np.sqrt(np.square(features).mean()) if features.any() else 1),
            np.array([answer.novel for answer in answers]),
        )

    def take(self, rows: Rows) -> Self:
        return type(self)(*(values[rows] for values in vars(self).values()))


def _answers(
    teacher: Ensemble, tables: Sequence[FeatureTable], data: TrainingData
) -> list[Prediction]:
    answers = []
    for rows in _chunks(len(data.dataset), sum(table.shape[1] for table in tables)):
        by_image = zip(data.dataset.facts[rows], *(t[rows, :] for t in tables), strict=True)
        answers += teacher.conclude(
            [
                Extracted(facts.name, [v[None] for v in own], data.preprocessing.is_unusual(facts))
                for facts, *own in by_image
            ]
        )
    return answers


def _condensed(table: FeatureTable, variance: float) -> Features:
    """Keep the main components, half whitened, so that the first few do not drown the rest."""
    count, width = table.shape
    sample = table[:: max(count * width // _FITTED_VALUES, 1), :]
    evening = Scaling.fit(sample, ScalingRule(root=True, spread="deviation"))
    rule = ScalingRule(components=_COMPONENTS, spread="root-deviation", variance=variance)
    condensing = Scaling.fit(evening.apply(sample), rule)
    return np.vstack([condensing.apply(evening.apply(table[r, :])) for r in _chunks(count, width)])


def _chunks(count: int, width: int) -> list[slice]:
    """Take a few rows at a time, since all of a teacher's features can be gigabytes."""
    step = max(_VALUES_AT_ONCE // width, 1)
    return [slice(start, start + step) for start in range(0, count, step)]
