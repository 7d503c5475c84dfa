"""`distill`: from an ensemble and some images to one small network."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError

from ...inputs.datasets.given import Data, Where
from ...inputs.datasets.hints import Hints
from ...inputs.grouping.fingerprints import fingerprints_of
from ...inputs.preprocessing.tiling import LARGEST_SIDE, SMALLEST_SIDE
from ...models.ensemble import Ensemble
from ...models.manifest import Manifest, Training
from ...system.atomic import scratch_folder
from ...system.calls import library_call
from ...system.errors import ModelError, OutputError, RecipeError
from ...system.progress import SILENT, Progress
from ...system.schema import Schema, describe_option
from ..cache.entries import cache_root
from ..cutoff.aim import aim_of, among
from ..export.folder import require_model_path
from ..export.int8 import quantize
from ..export.model import save
from ..hardware import using_torch
from ..members.pretrained import locate, topology_named
from ..recipes.local_weights import remember_weights
from ..recipes.schema import Recipe
from ..runtime import open_runtime
from .course import Course, plan_course
from .fitting import fit_student
from .judging import against_labels, against_teacher
from .material import read_material
from .sources import list_sources
from .student import Student, suiting

_TUNING = {"tune": "late", "learning_rate": 2e-3, "shown": 50_000}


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
    tile_size: float | None = None,
    positive: object = None,
    sensitivity: float | str | None = None,
    specificity: float | str | None = None,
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
        positive: By default the student gets a cut-off with the aim of the teacher's, if any.
        network: The student's topology. By default a MobileNetV3 that suits the images' size.
        weights: A file of weights for it to start from, in place of the published ones.
        side: Of the squares that it sees, in pixels. By default it suits their size too.
        epochs: By default it suits the size of the data.
    """
    arguments, progress = dict(locals()), progress or SILENT
    teacher = (
        model if isinstance(model, Ensemble) else Ensemble.load(model, device=device, lazy=True)
    )
    manifest, hints = teacher.manifest, teacher.manifest.suiting(Hints.of(arguments))
    options = _Options.of(arguments, manifest)
    if manifest.bags:
        raise ModelError(
            "A model of bags cannot be distilled: its answer rests on a few tiles, which a "
            "student that agrees on nearly all tiles may still miss. Train with --preset fast."
        )
    if (earlier := require_model_path(Path(output))) and earlier.id == teacher.id:
        raise OutputError(f"{output} holds the teacher. Name another folder for the student.")
    aim = aim_of(arguments, manifest.cutoff)
    aim = aim and among(aim, manifest.classes)
    student = options.student(manifest)
    given = [data, *([more] if isinstance(more, str | PathLike) else more)]
    sources = list_sources(given, labels, manifest, hints)

    runtime = open_runtime(needs_torch=True, device=device, threads=threads, progress=progress)
    with runtime as run, using_torch():
        student.fingerprint(run)
        material = read_material(sources, manifest, groups, options.seed, progress)
        course = plan_course(teacher, material, options.side, options.seed, run)
        fitted = quantize(fit_student(student, course, aim, run), run)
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
    network: str
    weights: Path | None = None
    side: int = Field(ge=SMALLEST_SIDE, le=LARGEST_SIDE)
    epochs: int | None = Field(default=None, ge=1)
    seed: int = Field(default=0, ge=0, lt=2**32)

    @classmethod
    def of(cls, arguments: dict[str, Any], teacher: Manifest) -> Self:
        network, side = suiting(teacher.preprocessing)
        given = {key: arguments[key] for key in cls.model_fields if arguments[key] is not None}
        try:
            return cls.model_validate({"network": network, "side": side} | given)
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
        (student,) = remember_weights(
            Recipe(parts=(Student.model_validate(_TUNING | own),))
        ).members
        assert isinstance(student, Student)
        return student


def _heritage(own: Training, teacher: Training, course: Course) -> dict[str, object]:
    """What the teacher has learnt from, the student has too: its images, and its weights."""
    likenesses = (facts.likeness for facts in course.dataset.facts)
    return {
        "digests": teacher.digests and fingerprints_of(likenesses, beside=teacher.digests),
        "licences": teacher.licences | own.licences,
        "groups_option": teacher.groups_option,
        "groups_found": teacher.groups_found,
    }
