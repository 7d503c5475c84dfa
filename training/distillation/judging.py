"""What a student loses against its teacher, and what that figure rests on."""

from dataclasses import replace

import numpy as np

from ...inputs.datasets.dataset import counted
from ...models.ensemble import Ensemble
from ...models.manifest import Distillation, HeldOut
from ...system.progress import Progress
from ..data.dataset import CheckedDataset
from ..evaluation.labelled_set import NO_GROUP
from ..fit import FittedEnsemble
from ..metrics.caveats import split_lines
from ..metrics.intervals import mean_interval
from ..metrics.predictions import LabelledPredictions
from ..metrics.summary import Metrics
from .course import Course

_NO_JUDGES = (
    "These figures are agreement with the teacher, not accuracy. {why} To measure what the student "
    "loses, `evaluate` both models on new labelled images."
)
_NONE_NEW = "Too few labelled images were new to the teacher to set any aside."
_NO_RECORD = "The teacher keeps no record of its training images, so it may know any of the labels."
_SOURCES = (
    "These figures hold for new images only if none of those tested shares a patient, slide or "
    "other source with the images that the teacher or the student learnt from."
)


def against_labels(
    student: Ensemble,
    teacher: Ensemble,
    judges: CheckedDataset,
    fitted: FittedEnsemble,
    progress: Progress,
) -> tuple[HeldOut, Distillation]:
    """Have both score images that neither has learnt from, as `predict` would."""
    name = student.manifest.members[0].name

    def scored(model: Ensemble, label: str) -> LabelledPredictions:
        predictions = progress.track(model.stream(judges.images), total=len(judges), label=label)
        return LabelledPredictions.of(judges, list(predictions), [name] * len(judges)).scored()

    ours, theirs = scored(student, "Testing the student"), scored(teacher, "Testing the teacher")
    taught = fitted.data.dataset
    shared = set(judges.groups or ()) & set(taught.groups or ()) - {NO_GROUP}
    flattered = f"{counted(len(shared), 'group')} had images on both sides, which flatters them."
    caveats = [_SOURCES, *[flattered] * bool(shared), *taught.caveats]
    metrics = Metrics.of(ours, ordered=judges.ordered, split=caveats, cutoff=fitted.cutoff)
    held_out = _held_out(metrics, fitted)
    return held_out, _record(fitted, float(np.mean(ours.y_pred == theirs.y_pred))).model_copy(
        update={
            "teacher_accuracy": float(theirs.right.mean()),
            "loss_interval": mean_interval(theirs.right * 1.0 - ours.right, ours.units),
        }
    )


def against_teacher(fitted: FittedEnsemble, has_record: bool) -> tuple[HeldOut, Distillation]:
    """Take the teacher's answers for the truth, on the fold that the student was fitted without."""
    course, predictions = _course(fitted), fitted.held_out
    answers = course.lessons.labels[course.held_out]
    metrics = Metrics.of(replace(predictions, y_true=answers), ordered=course.dataset.ordered)
    statement = _NO_JUDGES.format(why=_NONE_NEW if has_record else _NO_RECORD)
    caveats = statement, *split_lines(course.dataset)
    changes = {"truth": "teacher", "warnings": caveats}
    return _held_out(metrics, fitted).model_copy(update=changes), _record(fitted, metrics.accuracy)


def _held_out(metrics: Metrics, fitted: FittedEnsemble) -> HeldOut:
    (name,) = metrics.members
    return metrics.for_manifest([name], name, fitted.novelty.false_alarms)


def _record(fitted: FittedEnsemble, agreement: float) -> Distillation:
    course = _course(fitted)
    labelled = int(course.labelled.sum())
    return Distillation(
        teacher=course.teacher,
        labelled=labelled,
        unlabelled=len(course.dataset) - labelled,
        agreement=agreement,
    )


def _course(fitted: FittedEnsemble) -> Course:
    assert isinstance(fitted.data, Course)
    return fitted.data
