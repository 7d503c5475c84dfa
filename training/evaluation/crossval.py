"""`crossval`: a whole training per fold, each judged on images that nothing in it has seen."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...inputs.datasets.given import Data, Where, dataset_of
from ...inputs.datasets.hints import Hints
from ...models.ensemble import Ensemble
from ...models.extraction import Extracted
from ...models.groups import conclude_groups
from ...models.manifest import Manifest
from ...models.prediction import Prediction
from ...system.arrays import Rows
from ...system.atomic import scratch_folder
from ...system.calls import library_call
from ...system.errors import DataError, ImageError
from ...system.progress import SILENT, Progress
from ..adaptation.folds import without_seen
from ..cache.entries import cache_root
from ..data.splits import random_folds, require_sound_folds
from ..data.training_data import TrainingData
from ..export.int8 import quantize
from ..export.model import save
from ..fit import FittedEnsemble, fit
from ..metrics.caveats import split_lines
from ..metrics.predictions import LabelledPredictions, rows_by_name
from ..metrics.summary import Metrics
from ..options import Options
from ..scheduling.budget import Budget
from ..scheduling.cluster import delegate
from ..setting_up import Setup, setting_up
from .learning_curve import recording_curve
from .report.files import require_results_path, write_results
from .report.subject import Evaluation, Source

_TRAINING_SHARE = 0.85
"""Of a fold's time under a limit. The rest is for scoring its test images."""
_BATCH = 64


@library_call
def crossval(
    data: Data,
    output: Where,
    *,
    folds: int | str = 5,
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
    anonymous: bool = False,
    device: str | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Metrics:
    """Measure a recipe: train once per fold, test on that fold, and write the results in `output`.

    It returns the figures of `metrics.json`. `train` describes the other parameters.

    Args:
        output: The folder for the report and its tables.
        folds: Their number, or the column that names them.
    """
    options = Options.of(locals())
    hints = Hints.of(locals(), options.precedent)
    budget, column = Budget(options.time_limit), folds if isinstance(folds, str) else None
    require_results_path(Path(output), data)
    dataset = dataset_of(data, labels=labels, groups=options.groups, part="all", hints=hints)
    if column:
        dataset.column(column)  # A misspelt one is refused before any image is read.
    with setting_up(dataset, options, progress or SILENT, column) as setup:
        if setup.first:
            setup = replace(setup, dataset=without_seen(setup.dataset, setup.first.manifest))
        names = setup.dataset.test_folds or random_folds(setup.dataset, int(folds), setup.seed)
        require_sound_folds(setup.dataset, names)
        source = Source.of(data, dataset, fold_column=column)
        evaluation = _cross_validate(setup, names, source, budget.before_reporting())
        return write_results(Path(output), evaluation, anonymous=anonymous)


def _cross_validate(setup: Setup, folds: list[str], source: Source, budget: Budget) -> Evaluation:
    dataset, runtime, tested = setup.dataset, setup.runtime, rows_by_name(folds)
    # Every fold is planned first, so that a refusal never comes after hours of work.
    plans = {fold: _plan_without(setup, fold, rows) for fold, rows in tested.items()}
    delegate(setup.recipe, list(plans.values()), runtime)

    by_row: dict[int, Prediction] = {}
    answers: dict[str, Prediction] = {}
    manifests: dict[str, Manifest] = {}
    for done, (fold, data) in enumerate(plans.items()):
        model = None  # The last fold's makes room for this one.
        runtime.progress.say(f"Fold {fold} ({done + 1} of {len(plans)})")
        own = budget.share(_TRAINING_SHARE / (len(plans) - done))
        fitted = quantize(fit(setup.recipe, data, runtime, own, aim=setup.aim), runtime)
        # The report shows the last fold's learning curve, so the others need none.
        amend = recording_curve(fitted, runtime) if done + 1 == len(plans) else lambda own: own
        with scratch_folder(cache_root()) as scratch:
            model = save(fitted, scratch / "model", runtime, amend=amend)
        by_row.update(_score(model, fitted, setup, tested[fold]))
        if dataset.groups:
            scored = (by_row[row].about(dataset.images[row]) for row in tested[fold])
            groups = (dataset.groups[row] for row in tested[fold])
            answers |= conclude_groups(model.manifest, groups, scored)
        manifests[fold] = model.manifest

    assert model is not None
    labelled = LabelledPredictions.of(
        replace(dataset, test_folds=folds),
        [by_row[row] for row in range(len(dataset))],
        [manifests[fold].training.held_out.best_member for fold in folds],
        answers,
    )
    metrics = Metrics.of(
        labelled,
        ordered=dataset.ordered,
        split=split_lines(dataset),
        cutoff=model.manifest.cutoff,
        cutoffs_of_folds={fold: each.cutoff for fold, each in manifests.items() if each.cutoff},
    )
    return Evaluation(
        command="crossval",
        source=source,
        model=model,
        labelled=labelled,
        metrics=metrics,
        grouping=dataset.grouping,
        split=split_lines(dataset),
        folds=manifests,
    )


def _plan_without(setup: Setup, fold: str, tested: Rows) -> TrainingData:
    """Also leave out the copies of its images, which a column of folds may have put in others."""
    dataset = setup.dataset
    try:
        rest = np.flatnonzero(~np.isin(dataset.origins, dataset.origins[tested]))
        return setup.plan(dataset.take(rest))
    except DataError as error:
        raise DataError(
            f"The images outside fold {fold} are too few or too mixed to train on; more folds "
            f"would leave more. {error}"
        ) from error


def _score(
    model: Ensemble, fitted: FittedEnsemble, setup: Setup, rows: Rows
) -> Iterator[tuple[int, Prediction]]:
    """Score a test fold through the feature cache, which the other folds' training fills."""
    preprocessing, suited = fitted.data.preprocessing, []
    for row in rows.tolist():
        try:
            preprocessing.check(setup.dataset.facts[row])
            suited.append(row)
        except ImageError as error:
            yield row, Prediction.failed(setup.dataset.facts[row].name, error)
    if not suited:
        return
    quantized = fitted.quantized if model.int8 else fitted.halved if model.float16 else {}
    extractors = [quantized.get(e.entry, e) for e in fitted.extractors]  # In the model's order.
    test = setup.dataset.take(np.array(suited))
    tables = setup.runtime.features.tables(extractors, fitted.data, test, label="Scoring the fold")
    for batch in (slice(start, start + _BATCH) for start in range(0, len(test), _BATCH)):
        features = [table[batch, :] for table in tables]
        images = [
            Extracted(facts.name, [f[n, None] for f in features], preprocessing.is_unusual(facts))
            for n, facts in enumerate(test.facts[batch])
        ]
        yield from zip(suited[batch], model.conclude(images), strict=True)
