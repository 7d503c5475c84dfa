"""`train`: from labelled images to a saved ensemble."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from ..inputs.datasets.given import Data, Where, dataset_of
from ..inputs.datasets.hints import Hints
from ..models.ensemble import Ensemble
from ..system.calls import library_call
from ..system.progress import SILENT, Progress
from .adaptation.first_model import require_other_folder
from .evaluation.learning_curve import recording_curve
from .evaluation.report.files import require_results_path, write_results
from .evaluation.report.subject import Evaluation, Source
from .export.folder import require_model_path
from .export.int8 import quantize
from .export.model import save
from .fit import fit
from .options import Options
from .scheduling.budget import Budget
from .scheduling.cluster import delegate
from .setting_up import setting_up


@library_call
def train(
    data: Data,
    output: Where,
    *,
    labels: Iterable[object] | None = None,
    groups: str | Iterable[object] | None = None,
    bags: bool | None = None,
    images: Where | None = None,
    path_column: str | None = None,
    label_column: str | None = None,
    channels: str | None = None,
    masks: Where | None = None,
    object_size: int | None = None,
    pixel_size: float | None = None,
    tiles: bool | None = None,
    tile_size: float | None = None,
    preset: str | None = None,
    recipe: Where | None = None,
    members: str | Sequence[str] | None = None,
    like: Where | None = None,
    adapt: Where | None = None,
    epochs: int | None = None,
    time_limit: float | None = None,
    seed: int | None = None,
    class_order: Sequence[object] | None = None,
    positive: object = None,
    sensitivity: float | str | None = None,
    specificity: float | str | None = None,
    stack: str | None = None,
    pretrain_on: Where | Sequence[Where] | None = None,
    report: Where | None = None,
    anonymous: bool = False,
    device: str | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Ensemble:
    """Train an ensemble, save it, and return it ready to predict.

    Args:
        data: A folder with a sub-folder per class; a table or DataFrame with `path` and `label`;
            or paths, PIL images or (Y, X[, C]) arrays, which `labels` goes with.
        output: The folder for the model.
        labels: With a list or a stack of images, one label for each.
        groups: The patient, animal or plate of each image: a column or several ("plate,well"), a
            regular expression whose first bracket is taken from each path, "none", or a list with
            one for each image. By default they are found.
        bags: The label belongs to the group, and need not show in each of its tiles.
        images: The folder that holds a table's images, at any depth.
        path_column: The table's column of files, where that is not found unasked.
        label_column: The table's column of classes, where that is not found unasked.
        channels: A regular expression whose bracket is the channel in a file's name.
        masks: A folder with a mask for each image. Each object in it is then a sample.
        object_size: The side in pixels of objects that a table gives as points.
        pixel_size: In micrometres, for images that do not state it.
        tiles: Cut every image into tiles with tissue, or none. By default, slides are cut.
        tile_size: The side of such a tile, in micrometres. By default it suits the annotations.
        preset: "standard" by default, "fast", or another of `bioensemble list presets`.
        recipe: In place of a preset, a TOML file of members.
        members: In place of a preset, the members by name, such as ["ltp", "frozen:resnet18"].
        like: In place of a preset, a model whose recipe, seed and data options are used again.
        adapt: In place of a preset, another lab's model, which these few images adapt to theirs.
        epochs: How often a network goes through the images. By default it suits their number.
        time_limit: In seconds. Members are shortened or left out to keep to it.
        seed: 0 by default. On one CPU, the same seed gives the same model.
        class_order: Says that the classes are grades, in this order.
        positive: The class to screen for, or several. A cut-off then decides between them and the
            rest. "none" drops that of `like` or `adapt`.
        sensitivity: The share of positives that the cut-off is to find, such as 0.95.
        specificity: In its place, the share of negatives that it is to leave negative.
        stack: The plane to take of a stack: "max", "mean", "middle" or its number.
        pretrain_on: Other data sets, on which networks are tuned first.
        report: A folder for the results on held-out images.
        anonymous: Leave pictures and the names of files and groups out of all the results.
        device: "auto", "cpu" or "cuda".
        threads: How many cores to use. By default, all that are allowed.
        scheduler: The address of a Dask scheduler, whose workers compute features and members.
        progress: A `bioensemble.system.progress.Progress`, which is told how the work goes.
            By default nothing is printed.

    Example:
        >>> model = bioensemble.train("my-images", "my-model", preset="fast", report="report")
    """
    options = Options.of(locals())
    hints = Hints.of(locals(), options.precedent)
    budget = Budget(options.time_limit)
    require_model_path(Path(output))
    require_other_folder(options.adapt, Path(output))
    if report is not None:
        require_results_path(Path(report), data, model=Path(output))
        budget = budget.before_reporting()
    dataset = dataset_of(data, labels=labels, groups=options.groups, part="train", hints=hints)

    with setting_up(dataset, options, progress or SILENT) as setup:
        training = setup.plan(setup.dataset)
        delegate(setup.recipe, [training], setup.runtime)
        fitted = fit(setup.recipe, training, setup.runtime, budget, aim=setup.aim)
        fitted = quantize(fitted, setup.runtime)
        model = save(
            fitted, Path(output), setup.runtime, hints, recording_curve(fitted, setup.runtime)
        )
        if report is not None:
            evaluation = Evaluation.of_training(fitted, model, Source.of(data, dataset, "training"))
            write_results(Path(report), evaluation, anonymous=anonymous)
    return model
