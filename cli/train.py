"""The commands that train: `train` and `crossval`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from . import parameters as p
from .startup import uncollected
from .terminal import Bars, say

_SHARED = {
    "preset": p.Preset,
    "recipe": p.RecipeFile,
    "members": p.Members,
    "like": p.Like,
    "adapt": p.Adapt,
    "groups": p.Groups,
    "bags": p.Bags,
    "epochs": p.Epochs,
    "time_limit": p.TimeLimit,
    "seed": p.Seed,
    "class_order": p.ClassOrder,
    "stack": p.Stack,
    "pretrain_on": p.PretrainOn,
    "device": p.Device,
    "threads": p.Threads,
    "scheduler": p.Scheduler,
} | p.AIM


@p.with_options(_SHARED | p.LABELLED_LAYOUT)
def train(
    data: p.Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The folder for the model.")
    ],
    report: p.Report = None,
    anonymous: p.Anonymous = False,
    **options: Any,
) -> None:
    """Train a model on labelled images, save it, and report how good it is.

    bioensemble train my-images -o my-model --preset fast
    bioensemble train cells.csv -o my-model --groups patient
    bioensemble train smears -o screen --positive abnormal --sensitivity 0.95
    bioensemble train labels.csv -o our-model --adapt their-model
    """
    with uncollected():
        from ..training.trainer import train
        from .summaries import show_held_out

    report = report or p.report_beside(output)
    model = train(data, output, report=report, anonymous=anonymous, progress=Bars(), **options)
    show_held_out(model.manifest)
    say(f"Saved model {model.id} in {output}, and its report as {report / 'report.html'}")


@p.with_options(_SHARED | p.LABELLED_LAYOUT)
def crossval(
    data: p.Data,
    output: p.ResultsFolder,
    folds: Annotated[
        str, typer.Option(metavar="N|COLUMN", help="How many, or the column that names them.")
    ] = "5",
    anonymous: p.Anonymous = False,
    **options: Any,
) -> None:
    """Get a figure to publish: train once for each fold, and test on that fold.

    bioensemble crossval my-images -o results --like my-model
    bioensemble crossval cells.csv -o results --folds plate --preset fast
    """
    with uncollected():
        from ..training.evaluation.crossval import crossval
        from .summaries import finish_with_metrics

    split = int(folds) if folds.isdecimal() else folds
    metrics = crossval(data, output, folds=split, anonymous=anonymous, progress=Bars(), **options)
    finish_with_metrics(metrics, output)
