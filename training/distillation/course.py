"""What a student is taught: the teacher's lessons on each image, in tiles that suit it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...inputs.datasets.dataset import counted
from ...models.ensemble import Ensemble
from ...system.arrays import Rows
from ...system.errors import DataError
from ..data.splits import ALWAYS_TRAIN, MIN_CLASS_SIZE, inner_folds
from ..data.training_data import TrainingData
from ..runtime import Runtime
from .lessons import Lessons
from .material import UNLABELLED, Material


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

    @property
    def held_out(self) -> Rows:
        return np.flatnonzero(self.folds == 0)


def plan_course(
    teacher: Ensemble, material: Material, side: int, seed: int, runtime: Runtime
) -> Course:
    """Ask the teacher about every image, keep those it can vouch for, and hold some out."""
    manifest, images, say = teacher.manifest, material.taught, runtime.progress.say
    asked = TrainingData(
        dataset=images,
        preprocessing=manifest.preprocessing,
        aggregator=manifest.aggregator,
        folds=np.full(len(images), ALWAYS_TRAIN),
        seed=seed,
        pretraining=(),
    )
    lessons, labelled = Lessons.of(teacher, asked, runtime), images.targets != UNLABELLED
    # Else the student would learn guesses, and would take such images for ordinary ones.
    doubted = lessons.novel & ~labelled & ~material.familiar
    if doubted.any():
        say(f"Left out {counted(doubted.sum(), 'unlabelled image')} that the teacher finds novel.")
    targets = np.where(labelled, images.targets, lessons.probabilities.argmax(axis=1))
    rows = np.flatnonzero(~doubted)
    images = replace(images, targets=targets).take(rows)
    if rare := [f"{n} of {c!r}" for c, n in images.class_sizes.items() if n < MIN_CLASS_SIZE]:
        raise DataError(
            f"A student needs at least {MIN_CLASS_SIZE} images of each class, but by the labels "
            f"and the teacher's answers there are {', '.join(rare)}. Add its training data."
        )
    say(
        f"The student learns from {labelled.sum():,} labelled and {(~labelled[rows]).sum():,} "
        f"unlabelled images. Set aside to test it: {len(material.judges):,}."
    )
    tiling = manifest.preprocessing.tiling
    # The student's tiles show the same windows as the teacher's.
    tiling = tiling.model_copy(update={"side": side, "scale": tiling.scale * (side / tiling.side)})
    return Course(
        dataset=images,
        preprocessing=manifest.preprocessing.model_copy(update={"tiling": tiling}),
        aggregator=manifest.aggregator,
        folds=np.where(inner_folds(images, seed) == 0, 0, ALWAYS_TRAIN),
        seed=seed,
        pretraining=(),
        teacher=teacher.id,
        lessons=lessons.take(rows),
        labelled=labelled[rows],
    )
