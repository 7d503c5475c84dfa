"""The `cutoff` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from . import parameters as p
from .score import load_model
from .startup import uncollected
from .terminal import Bars, say


@p.with_options(p.AIM | {"groups": p.Groups} | p.LABELLED_LAYOUT)
def cutoff(
    model: p.Model,
    data: p.Data,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="MODEL", help="The folder for the changed model."),
    ],
    report: p.Report = None,
    anonymous: p.Anonymous = False,
    device: p.Device = None,
    threads: p.Threads = None,
    **options: Any,
) -> None:
    """Set a model's sensitivity or specificity on new labelled images, without retraining.

    bioensemble cutoff my-model test-images -o strict --positive tumour --sensitivity 0.98
    """
    with uncollected():
        from ..system.threads import using_threads
        from ..training.evaluation.set_cutoff import set_cutoff
        from .summaries import show_held_out

    report = report or p.report_beside(output)
    with using_threads(threads):
        loaded = load_model(model, device, stop_early=False)
        options |= {"report": report, "anonymous": anonymous, "progress": Bars()}
        changed = set_cutoff(loaded, data, output, **options)
    show_held_out(changed.manifest)
    say(f"Saved model {changed.id} in {output}, and its report as {report / 'report.html'}")
