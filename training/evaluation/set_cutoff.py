"""`cutoff`: another sensitivity or specificity for a saved model, from labelled images."""

from collections.abc import Iterable
from pathlib import Path

from ...inputs.datasets.given import Data, Where
from ...inputs.datasets.hints import Hints
from ...inputs.grouping.fingerprints import fingerprints_of
from ...inputs.grouping.whole_slides import slide_likenesses
from ...models.cutoff import Cutoff
from ...models.ensemble import Ensemble
from ...models.manifest import Manifest
from ...system.calls import library_call
from ...system.errors import RecipeError
from ...system.progress import SILENT, Progress
from ..cutoff.aim import aim_of, among, require_cases
from ..cutoff.fit import fit_cutoff
from ..export.folder import require_model_path, write_model
from ..metrics.summary import Metrics
from .labelled_set import list_labelled, score_unseen
from .report.files import require_results_path, write_results
from .report.subject import Source

_REFITTED = (
    "These figures are of the images that the cut-off was set on. To be fair, each group was "
    "tested with a cut-off that was set on the others. With few groups, this can miss the aim."
)


@library_call
def set_cutoff(
    model: Ensemble | Where,
    data: Data,
    output: Where,
    *,
    positive: object = None,
    sensitivity: float | str | None = None,
    specificity: float | str | None = None,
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
    report: Where | None = None,
    anonymous: bool = False,
    progress: Progress | None = None,
) -> Ensemble:
    """Save a model with a new cut-off, and return it ready to predict. Nothing is retrained.

    `train` describes the other parameters. The aim is by default that of the model's cut-off.

    Args:
        model: An open model, or its folder.
        data: Labelled images that it was not trained on.
        output: The folder for the changed model, which may be its own.

    Example:
        >>> aim = {"positive": "tumour", "sensitivity": 0.98}
        >>> strict = bioensemble.set_cutoff("my-model", "test-images", "strict-model", **aim)
    """
    arguments = dict(locals())
    require_model_path(Path(output))
    if report is not None:
        require_results_path(Path(report), data, model=Path(output))
    model = model if isinstance(model, Ensemble) else Ensemble.load(model, lazy=True)
    if (aim := aim_of(arguments, model.manifest.cutoff)) is None:
        raise RecipeError("Give --positive, and --sensitivity or --specificity.")
    aim, plain = among(aim, model.classes), _undecided(model.manifest)
    dataset = list_labelled(plain, data, labels, groups, Hints.of(arguments))
    if plain.bags and dataset.grouping == "none":
        raise RecipeError(
            "This model answers for a patient or slide, so its cut-off is set on those. Name them "
            "with --groups, in place of `none`."
        )
    require_cases(aim, dataset.labels, "images")
    graphs = {name: file for name, file in model.whole_graphs().items() if name in plain.files}
    scorer = Ensemble(plain, graphs, model.device, bool(model.int8))
    # Its caveats are saved in the model, which may name no patient.
    tested = score_unseen(scorer, dataset, progress or SILENT, anonymous=True)

    cutoff, labelled = fit_cutoff(aim, tested.labelled)
    tested = tested.saying(labelled, _REFITTED)
    metrics = tested.metrics(plain.model_copy(update={"cutoff": cutoff}))
    seen = [*tested.likenesses, *slide_likenesses(labelled.images).values()]
    manifest = _decided(plain, cutoff, metrics, fingerprints_of(seen))
    write_model(manifest, graphs, Path(output))
    changed = Ensemble.load(output, device=model.device, int8=bool(model.int8), lazy=True)
    if report is not None:
        evaluation = tested.evaluation("cutoff", Source.of(data, dataset, "test"), changed, metrics)
        write_results(Path(report), evaluation, anonymous=anonymous)
    return changed


def _undecided(manifest: Manifest) -> Manifest:
    """Take out any cut-off, and the early stages, which are sure only of the likeliest class."""
    training = manifest.training.model_copy(update={"cutoff_digests": ""})
    changes = {"cutoff": None, "stages": (), "scouts": (), "earlier_id": None, "training": training}
    plain = manifest.model_copy(update=changes)
    files = {name: digest for name, digest in manifest.files.items() if name in plain.used_files}
    return plain.model_copy(update={"files": files})


def _decided(plain: Manifest, cutoff: Cutoff, metrics: Metrics, digests: str) -> Manifest:
    """The figures of training are of other labels, so those of the new images replace them."""
    training, earlier = plain.training, plain.training.held_out
    members = [member.name for member in plain.members]
    held_out = metrics.for_manifest(members, earlier.best_member, earlier.false_alarms)
    student = training.distillation and training.distillation.model_copy(
        update={"teacher_accuracy": None, "loss_interval": None}
    )
    changes = {"held_out": held_out, "distillation": student, "cutoff_digests": digests}
    return plain.model_copy(
        update={"cutoff": cutoff, "training": training.model_copy(update=changes)}
    )
