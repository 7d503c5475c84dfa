"""The folder of results: metrics, scores and the report."""

import contextlib
from pathlib import Path
from typing import Any

from ....models.batch.tables import GROUP_SCORES, SCORES, draft_scores
from ....models.groups import with_deciding_tiles
from ....models.manifest import Manifest
from ....system.errors import ModelError, OutputError
from ....system.ownership import publishing, require_ours
from ...metrics.predictions import LabelledPredictions
from ...metrics.summary import Metrics
from .html import render_report
from .subject import Evaluation

_KINDS = {
    "scores.csv": SCORES,
    "scores-groups.csv": GROUP_SCORES,
    "metrics.json": "file of metrics",
    "report.html": "report",
}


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
    for name, kind in _KINDS.items():
        require_ours(folder / name, kind, f"name another folder for the results, with {option}")


def _is_model(folder: Path) -> bool:
    with contextlib.suppress(ModelError, OSError):
        return bool(Manifest.read(folder))
    return False


def write_results(folder: Path, evaluation: Evaluation, *, anonymous: bool) -> Metrics:
    """Write `metrics.json`, `scores.csv` and `report.html`, and any answers for groups."""
    labelled, caveats = evaluation.labelled, (*evaluation.metrics.caveats, *evaluation.notes)
    metrics = evaluation.metrics.model_copy(update={"caveats": caveats})
    report = render_report(evaluation, anonymous=anonymous)
    with publishing({folder / name: kind for name, kind in _KINDS.items()}) as drafts:
        scores_file, groups_file, metrics_file, report_file = drafts
        _draft_table(scores_file, labelled, "path")
        if labelled.by_group:
            _draft_table(groups_file, labelled.by_group, "group")
        metrics_file.write_bytes(metrics.model_dump_json(indent=2).encode())
        report_file.write_bytes(report)
    return metrics


def _draft_table(draft: Path, labelled: LabelledPredictions, subject: str) -> None:
    truths = [labelled.classes[target] for target in labelled.y_true]
    columns = {"truth": truths, "fold": labelled.folds, "group": labelled.groups, subject: None}
    filled: dict[str, Any] = {name: cells for name, cells in columns.items() if cells is not None}
    draft_scores(
        draft, map(with_deciding_tiles, labelled.predictions), labelled.classes, subject, **filled
    )
