"""The folder of results: metrics, scores, the report and its figures."""

import contextlib
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ....models.batch.tables import GROUP_SCORES, SCORES, draft_scores
from ....models.groups import with_deciding_tiles
from ....models.manifest import Manifest
from ....system.atomic import SCRATCH_PREFIX
from ....system.errors import ModelError, OutputError
from ....system.ownership import RECORD, publishing, require_all_ours
from ...metrics.mislabels import likely_mislabels
from ...metrics.predictions import LabelledPredictions
from ...metrics.summary import Metrics
from .anonymity import anonymised, without_paths
from .costs import measure_costs
from .html import render_report
from .plots import FIGURES, draw_figures
from .subject import Evaluation

_KINDS = {
    "scores.csv": SCORES,
    "scores-groups.csv": GROUP_SCORES,
    "metrics.json": "file of metrics",
    "report.html": "report",
    **{f"figures/{name}.svg": "figure" for name in FIGURES},
}
_LITTER = ".DS_Store", "desktop.ini"


def require_results_path(folder: Path, data: object = None, *, model: Path | None = None) -> None:
    """Refuse a folder in which the results would replace the data, or a file that is not ours.

    `model` is the one that is about to be saved, if the results are its report.
    """
    option = "-o" if model is None else "--report"
    way_out = f"Name another folder for the results, with {option}."
    if folder.exists() and not folder.is_dir():
        raise OutputError(f"{folder} is a file. {way_out}")
    places = (folder.resolve(), *folder.resolve().parents)
    if any(map(_is_model, places)) or (model and model.resolve() in places):
        raise OutputError(f"{folder} is in a model, which must stay free of images. {way_out}")
    if isinstance(data, str | Path) and Path(data).resolve() == (folder / "scores.csv").resolve():
        raise OutputError(f"The results would replace {data}. {way_out}")
    require_all_ours(_kinds(folder), f"name another folder for the results, with {option}")


def _kinds(folder: Path) -> dict[Path, str]:
    return {folder / name: kind for name, kind in _KINDS.items()}


def _is_model(folder: Path) -> bool:
    with contextlib.suppress(ModelError, OSError):
        return bool(Manifest.read(folder))
    return False


def write_results(folder: Path, evaluation: Evaluation, *, anonymous: bool) -> Metrics:
    """Write the page, its figures, `metrics.json`, `scores.csv` and any answers for groups.

    The metrics that it returns have their names, even where the files are `anonymous`.
    """
    evaluation = replace(evaluation, metrics=_completed(evaluation))
    costs = measure_costs(evaluation.model, evaluation.labelled.scored().images)
    shown = without_paths(anonymised(evaluation) if anonymous else evaluation)
    figures, kinds = draw_figures(shown), _kinds(folder)
    strangers = _count_strangers(kinds) if anonymous else None
    report = render_report(shown, figures, costs, folder, strangers=strangers)
    with publishing(kinds) as drafts:
        scores_file, groups_file, metrics_file, report_file, *figure_files = drafts
        _draft_table(scores_file, shown.labelled, "path")
        if shown.labelled.by_group:
            _draft_table(groups_file, shown.labelled.by_group, "group")
        metrics_file.write_bytes(shown.metrics.model_dump_json(indent=2).encode())
        report_file.write_bytes(report)
        for file in figure_files:
            if file.stem in figures:
                file.write_bytes(str(figures[file.stem]).encode())
    return evaluation.metrics


def _completed(evaluation: Evaluation) -> Metrics:
    """Add what comes of the models, and not of their predictions alone."""
    manifest, metrics = evaluation.model.manifest, evaluation.metrics
    further = {
        "caveats": (*metrics.caveats, *evaluation.notes),
        "learning_curve": manifest.training.learning_curve,
    }
    return metrics.model_copy(update=further)


def _count_strangers(ours: Collection[Path]) -> int:
    """Count what else lies beside the results, and would be sent with them."""
    folders = {path.parent for path in ours}
    found = {path for folder in folders if folder.is_dir() for path in folder.iterdir()}
    others = found - folders - set(ours)
    return sum(not path.name.startswith((RECORD, SCRATCH_PREFIX, *_LITTER)) for path in others)


def _draft_table(draft: Path, labelled: LabelledPredictions, subject: str) -> None:
    doubted = likely_mislabels(judged := labelled.judged)
    if labelled.bags:  # A tile has its bag's label, and shares the doubt of it.
        doubted = np.isin(labelled.groups or (), np.array(judged.groups)[doubted])
    columns = {
        "truth": [labelled.classes[target] for target in labelled.y_true],
        "fold": labelled.folds,
        "group": labelled.groups,
        "likely_mislabel": [str(flag).lower() for flag in doubted],
        subject: None,
    }
    filled: dict[str, Any] = {name: cells for name, cells in columns.items() if cells is not None}
    draft_scores(
        draft, map(with_deciding_tiles, labelled.predictions), labelled.classes, subject, **filled
    )
