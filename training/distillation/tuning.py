"""Tuning a network to give the teacher's answers (Hinton et al. 2015) and features (Romero 2015).

See arXiv:1503.02531 and arXiv:1412.6550. The head that gives them is dropped afterwards.
"""

from dataclasses import replace

import numpy as np
import torch
from scipy.special import softmax
from sklearn.utils.class_weight import compute_sample_weight
from torch import Tensor
from torch.nn import functional

from ...system.devices import Device
from ..members.cnn.loop import fine_tune
from ..members.cnn.settings import CnnSettings
from ..members.cnn.tiles import TileDataset
from ..networks.classifier import build_classifier
from ..runtime import Runtime
from .course import Course
from .network import Learner, TunedStages

_TEMPERATURE = 2.0
_FEATURE_WEIGHT = 3.0


def teach(
    student: CnnSettings, course: Course, runtime: Runtime, *, channels: int, side: int
) -> TunedStages:
    """Tune on all but fold 0."""
    rows = np.flatnonzero(course.folds != 0)
    tiles = TileDataset.of(course.dataset.take(rows), course.preprocessing)
    # A tile's target is its image's row, under which the loss finds the lessons.
    images = [replace(tiled, target=int(n)) for tiled, n in zip(tiles.images, rows, strict=True)]
    torch.manual_seed(course.seed)
    classifier = build_classifier(
        student.topology, weights=student.weights_file, channels=channels, side=side, classes=2
    )
    learner = Learner(classifier.backbone, tiles.classes + course.lessons.features.shape[1])
    fine_tune(
        learner,
        student,
        replace(tiles, images=images),
        device=runtime.tuning_device,
        seed=course.seed,
        loss=Imitation(course, runtime.tuning_device),
        label=f"{student.name}: tuning",
        progress=runtime.progress,
    )
    return learner.stages.eval().requires_grad_(False)


class Imitation:
    """The loss on (N, classes + features) outputs. Every class counts the same in its answers."""

    def __init__(self, course: Course, device: Device) -> None:
        targets, lessons = course.dataset.targets, course.lessons
        answers = softmax(np.log(lessons.probabilities + 1e-12) / _TEMPERATURE, axis=1)
        labels = np.eye(answers.shape[1])[targets]
        answers = np.where(course.labelled[:, None], (answers + labels) / 2, answers)
        self._answers, self._features, self._weights = (
            torch.tensor(values, dtype=torch.float32, device=device)
            for values in (answers, lessons.features, compute_sample_weight("balanced", targets))
        )

    def __call__(self, outputs: Tensor, rows: Tensor, shares: Tensor) -> Tensor:
        classes, width = self._answers.shape[1], self._features.shape[1]
        answers = functional.cross_entropy(
            outputs[:, :classes], self._answers[rows], reduction="none"
        )
        features = (outputs[:, classes:] - self._features[rows]).square().sum(dim=1)
        return (self._weights[rows] * answers + _FEATURE_WEIGHT * features / max(width, 1)).mean()
