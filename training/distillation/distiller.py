"""`distill`: from an ensemble and some images to one small network."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, ValidationError

from ...inputs.datasets.dataset import counted
from ...inputs.datasets.given import Data, Where
from ...inputs.datasets.hints import Hints
from ...inputs.grouping.fingerprints import fingerprints_of
from ...inputs.preprocessing.tiling import LARGEST_SIDE, SMALLEST_SIDE
from ...models.ensemble import Ensemble
from ...models.manifest import Manifest, Training
from ...system.atomic import scratch_folder
from ...system.calls import library_call
from ...system.errors import DataError, ModelError, OutputError, RecipeError
from ...system.progress import SILENT, Progress
from ...system.schema import Schema, describe_option
from ..cache.entries import cache_root, reading
from ..data.splits import ALWAYS_TRAIN, MIN_CLASS_SIZE, inner_folds
from ..data.training_data import TrainingData
from ..export.folder import require_model_path
from ..export.int8 import quantize
from ..export.model import save
from ..fit import FittedEnsemble, fit
from ..fusion.fit import FusionFit
from ..hardware import using_torch
from ..members.base import LeftOutError
from ..members.pretrained import locate, topology_named
from ..recipes.local_weights import remember_weights
from ..recipes.schema import Recipe
from ..runtime import Runtime, open_runtime
from ..scheduling.budget import Budget
from .judging import against_labels, against_teacher
from .lessons import Lessons
from .material import UNLABELLED, Material, read_material
from .sources import list_sources
from .student import Course, Student

NETWORK, SIDE = "mobilenetv3", 128
TUNING = {"tune": "late", "learning_rate": 1.5e-3, "shown": 12_000}


@library_call
def distill(
    model: Ensemble | Where,
    data: Data,
    output: Where,
    *,
    more: Sequence[Data] | Where = (),
    labels: Iterable[object] | None = None,
    groups: str | Iterable[object] | None = None,
    images: Where | None = None,
    path_column: str | None = None,
    label_column: str | None = None,
    channels: str | None = None,
    masks: Where | None = None,
    object_size: int | None = None,
    pixel_size: float | None = None,
    tiles: bool | None = None,
    network: str | None = None,
    weights: Where | None = None,
    side: int | None = None,
    epochs: int | None = None,
    seed: int | None = None,
    device: str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Ensemble:
    """Teach one small network what a model knows, save it, and return it ready to predict.

    Its `manifest.training.distillation` says what it loses. `train` describes the other parameters.

    Args:
        model: The teacher: an open model, or its folder.
        data: Anything that `train` or `predict` takes. Any of its images may lack a label.
        output: The folder for the student.
        more: Further folders or tables, labelled or not.
        labels: With a list of images, one for each, or None where there is none.
        network: The student's topology, "mobilenetv3" by default.
        weights: A file of weights for it to start from, in place of the published ones.
        side: Of the squares that it sees, in pixels. By default 128, or the teacher's if less.
        epochs: By default it suits the size of the data.
    """
    options, hints, progress = _Options.of(locals()), Hints.of(locals()), progress or SILENT
    teacher = model if isinstance(model, Ensemble) else Ensemble.load(model, device=device)
    manifest, hints = teacher.manifest, teacher.manifest.suiting(hints)
    if manifest.bags:
        raise ModelError(
            "A model of bags cannot be distilled: its answer rests on a few tiles, which a "
            "student that agrees on nearly all tiles may still miss. Train with --preset fast."
        )
    if (earlier := require_model_path(Path(output))) and earlier.id == teacher.id:
        raise OutputError(f"{output} holds the teacher. Name another folder for the student.")
    if manifest.bags:
        raise ModelError(
            "This model answers for whole groups of tiles, and a student could not keep that rule. "
            "Distil a model that was trained without --bags."
        )
    student = options.student(manifest)
    given = [data, *([more] if isinstance(more, str | Path) else more)]
    sources = list_sources(given, labels, manifest, hints)

    runtime = open_runtime(needs_torch=True, device=device, threads=threads, progress=progress)
    with runtime as run, using_torch():
        student.fingerprint(run)
        material = read_material(sources, manifest, groups, options.seed, progress)
        course = _plan(teacher, material, options, run)
        fitted = quantize(_fit(student, course, run), run)
        if len(material.judges):
            with scratch_folder(cache_root()) as scratch:
                draft = save(fitted, scratch / "student", run)
                held_out, record = against_labels(draft, teacher, material.judges, fitted, progress)
        else:
            held_out, record = against_teacher(fitted, manifest.training.digests is not None)

        def amend(own: Training) -> Training:
            changes = {"held_out": held_out, "distillation": record}
            return own.model_copy(update=changes | _heritage(own, manifest.training, course))

        return save(fitted, Path(output), run, hints, amend)


class _Options(Schema):
    network: str = NETWORK
    weights: Path | None = None
    side: int | None = Field(default=None, ge=SMALLEST_SIDE, le=LARGEST_SIDE)
    epochs: int | None = Field(default=None, ge=1)
    seed: int = Field(default=0, ge=0, lt=2**32)

    @classmethod
    def of(cls, arguments: dict[str, Any]) -> Self:
        try:
            return cls(**{k: arguments[k] for k in cls.model_fields if arguments[k] is not None})
        except ValidationError as error:
            raise RecipeError(describe_option(error)) from error

    def student(self, teacher: Manifest) -> Student:
        """Where the teacher's networks were never turned, orientation may be the label."""
        recipe = Recipe.model_validate(teacher.training.recipe)
        own = {
            "topology": topology_named(self.network, Path()),
            "weights": self.weights and locate(str(self.weights), Path()),
            "epochs": self.epochs,
            "augmentation": "none" if "none" in recipe.values_of("augmentation") else "turns",
        }
        (student,) = remember_weights(Recipe(parts=(Student(**TUNING | own),))).members
        assert isinstance(student, Student)
        return student


def _plan(teacher: Ensemble, material: Material, options: _Options, runtime: Runtime) -> Course:
    """Ask the teacher about every image, keep those it can vouch for, and hold some out."""
    manifest, images, say = teacher.manifest, material.taught, runtime.progress.say
    asked = TrainingData(
        dataset=images,
        preprocessing=manifest.preprocessing,
        aggregator=manifest.aggregator,
        folds=np.full(len(images), ALWAYS_TRAIN),
        seed=options.seed,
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
    side = options.side or min(SIDE, tiling.side)
    # The student's tiles show the same windows as the teacher's.
    tiling = tiling.model_copy(update={"side": side, "scale": tiling.scale * side / tiling.side})
    return Course(
        dataset=images,
        preprocessing=manifest.preprocessing.model_copy(update={"tiling": tiling}),
        aggregator=manifest.aggregator,
        folds=np.where(inner_folds(images, options.seed) == 0, 0, ALWAYS_TRAIN),
        seed=options.seed,
        pretraining=(),
        teacher=teacher.id,
        lessons=lessons.take(rows),
        labelled=labelled[rows],
    )


def _fit(student: Student, course: Course, runtime: Runtime) -> FittedEnsemble:
    """Tune the network, and fit its machine and marks to its features as `train` would."""
    network, held = student.network(course, runtime), np.flatnonzero(course.folds == 0)
    try:
        with reading(course.dataset):
            network.saved  # noqa: B018
    except LeftOutError as error:
        raise ModelError(f"{student.name} cannot be the student: {error}.") from error
    recipe, quiet = Recipe(parts=(student,)), replace(runtime, progress=SILENT)
    # Its own features tell novel images, since a descriptor would cost as much as the network.
    fitted = fit(recipe, course, quiet, Budget(None), lambda _, own: list(own), stop_early=False)

    # Confidence is to be the chance of being right, not of agreeing with the teacher. So where
    # there is no label, it is calibrated on one that is drawn from the teacher's probabilities.
    chances = course.lessons.probabilities.cumsum(axis=1)[:, :-1]
    drawn = (chances < np.random.default_rng(course.seed).random((len(chances), 1))).sum(axis=1)
    truth = np.where(course.labelled, course.dataset.targets, drawn)
    scores = {member: trained.held_out for member, trained in fitted.members.items()}
    fusion = FusionFit.fit(recipe, scores, truth, course.dataset.units)
    (features,) = runtime.features.tables([network], course, course.dataset.take(held))
    alarms = float(fitted.novelty.marks_in_fold_zero([features[:, :]]).mean())
    return replace(fitted, fusion=fusion, novelty=replace(fitted.novelty, false_alarms=alarms))


def _heritage(own: Training, teacher: Training, course: Course) -> dict[str, object]:
    """What the teacher has learnt from, the student has too: its images, and its weights."""
    likenesses = (facts.likeness for facts in course.dataset.facts)
    return {
        "digests": teacher.digests and fingerprints_of(likenesses, beside=teacher.digests),
        "licences": teacher.licences | own.licences,
        "groups_option": teacher.groups_option,
        "groups_found": teacher.groups_found,
    }
