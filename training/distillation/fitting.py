"""From a course to a fitted student: its network, its machine, its marks and any cut-off."""

from dataclasses import replace
from itertools import compress

import numpy as np

from ...models.cutoff import Aim
from ...models.prediction import Prediction
from ...system.arrays import Rows
from ...system.errors import ModelError
from ...system.progress import SILENT
from ..cache.entries import reading
from ..cutoff.aim import require_cases
from ..cutoff.fit import fit_cutoff
from ..fit import FittedEnsemble, fit
from ..fusion.fit import FusionFit
from ..members.base import LeftOutError
from ..metrics.predictions import LabelledPredictions
from ..recipes.schema import Recipe
from ..runtime import Runtime
from ..scheduling.budget import Budget
from .course import Course
from .student import Student


def fit_student(
    student: Student, course: Course, aim: Aim | None, runtime: Runtime
) -> FittedEnsemble:
    """Tune the network, and fit the rest to its features as `train` would."""
    held, known = course.dataset.take(course.held_out), course.labelled[course.held_out]
    if aim:  # A promise about true cases cannot rest on the teacher's guesses.
        labels = [held.classes[target] for target in held.targets[known]]
        require_cases(aim, labels, "images with labels in the fifth that is held out")
    network = student.network(course, runtime)
    try:
        with reading(course.dataset):
            network.saved  # noqa: B018
    except LeftOutError as error:
        raise ModelError(f"{student.name} cannot be the student: {error}.") from error
    runtime.features.tables([network], course, label=f"{student.name}: features")
    recipe, quiet = Recipe(parts=(student,)), replace(runtime, progress=SILENT)
    # Its own features tell novel images, since a descriptor would cost as much as the network.
    fitted = fit(recipe, course, quiet, Budget(None), lambda _, own: list(own), stop_early=False)

    scores = {member: trained.held_out for member, trained in fitted.members.items()}
    fusion = FusionFit.fit(recipe, scores, _likely_truth(course), course.dataset.units)
    (features,) = runtime.features.tables([network], course, held)
    novel = fitted.novelty.marks_in_fold_zero([features[:, :]])
    predictions = [
        Prediction.of(
            facts.name,
            held.classes,
            chances,
            {student.name: scores[student][row]},
            review=chances.max() < fusion.review_below,
            novel=is_novel,
        )
        for row, facts, chances, is_novel in zip(
            course.held_out,
            held.facts,
            fusion.sum_rule.probabilities(scores)[course.held_out],
            novel,
            strict=True,
        )
    ]
    names, cutoff = [student.name] * len(held), None
    if aim:
        cases = (
            held.take(np.flatnonzero(known)),
            [*compress(predictions, known)],
            names[: known.sum()],
        )
        cutoff, _ = fit_cutoff(aim, LabelledPredictions.of(*cases))
        predictions = list(map(cutoff.decide, predictions))
    return replace(
        fitted,
        fusion=fusion,
        novelty=replace(fitted.novelty, false_alarms=float(novel.mean())),
        held_out=LabelledPredictions.of(held, predictions, names),
        cutoff=cutoff,
    )


def _likely_truth(course: Course) -> Rows:
    """Give each image's label, or one that is drawn from the teacher's probabilities.

    Confidence is to be the chance of being right, not that of agreeing with the teacher.
    """
    chances = course.lessons.probabilities.cumsum(axis=1)[:, :-1]
    drawn = (chances < np.random.default_rng(course.seed).random((len(chances), 1))).sum(axis=1)
    return np.where(course.labelled, course.dataset.targets, drawn)
