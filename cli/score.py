"""The commands that score many images: `predict` and `evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from . import parameters as p
from .startup import uncollected
from .terminal import Bars, complain, say

if TYPE_CHECKING:
    from ..models.ensemble import Ensemble


@p.with_options(p.LAYOUT)
def predict(
    model: p.Model,
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="INPUT...", help="Images and folders, or a table of paths."),
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The .csv, .parquet, .jsonl or .geojson file to write.",
        ),
    ] = Path("scores.csv"),
    groups: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="Also give one answer per patient, slide or well: a column of the table or "
            "several (plate,well), or a regular expression whose bracket is taken from the path.",
        ),
    ] = None,
    device: p.Device = None,
    stop_early: p.StopEarly = None,
    threads: p.Threads = None,
    scheduler: p.Scheduler = None,
    **layout: Any,
) -> None:
    """Label new images, and write a row for each. Repeat it to resume after a stop.

    bioensemble predict my-model new-images -o scores.csv
    bioensemble predict my-model fields --masks masks -o cells.csv
    bioensemble predict my-model slide.svs -o map.geojson
    """
    with uncollected():
        from ..inputs.datasets.hints import Hints
        from ..models.batch.scoring import score_files

    _, failed = score_files(
        model,
        inputs,
        output,
        groups=groups,
        hints=Hints.of(layout),
        device=device,
        stop_early=stop_early,
        threads=threads,
        scheduler=scheduler,
        progress=Bars(),
    )
    if failed:
        complain(f"Images that could not be scored: {failed}. The error column says why.")
        raise typer.Exit(1)


@p.with_options(p.LABELLED_LAYOUT)
def evaluate(
    model: p.Model,
    data: p.Data,
    output: p.ResultsFolder,
    groups: p.Groups = None,
    anonymous: p.Anonymous = False,
    device: p.Device = None,
    stop_early: p.StopEarly = None,
    threads: p.Threads = None,
    **layout: Any,
) -> None:
    """Test a model on labelled images that it was not trained on.

    bioensemble evaluate my-model test-images -o results
    """
    with uncollected():
        from ..system.threads import using_threads
        from ..training.evaluation.evaluate import evaluate
        from .summaries import finish_with_metrics

    with using_threads(threads):
        loaded, bars = load_model(model, device, stop_early), Bars()
        metrics = evaluate(
            loaded, data, output, groups=groups, anonymous=anonymous, progress=bars, **layout
        )
    finish_with_metrics(metrics, output)


def load_model(folder: Path, device: str | None, stop_early: bool | None = None) -> "Ensemble":
    with uncollected():
        from ..models.ensemble import Ensemble

    model = Ensemble.load(folder, device=device, stop_early=stop_early)
    say(f"Model {model.id}, on {model.runs_on}.")
    return model
