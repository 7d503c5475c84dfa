"""The commands that train: `train` and `crossval`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from . import parameters as p
from .terminal import Bars, say

if TYPE_CHECKING:
    from ..training.options import Options


def train(
    data: p.Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the model.")],
    preset: p.Preset = None,
    recipe: p.RecipeFile = None,
    members: p.Members = None,
    like: p.Like = None,
    groups: p.Groups = None,
    epochs: p.Epochs = None,
    time_limit: p.TimeLimit = None,
    seed: p.Seed = None,
    class_order: p.ClassOrder = None,
    stack: p.Stack = None,
    pretrain_on: p.PretrainOn = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder for report.html. Default: MODEL-report."),
    ] = None,
    anonymous: p.Anonymous = False,
    device: p.Device = None,
    threads: p.Threads = None,
    scheduler: p.Scheduler = None,
) -> None:
    """Train an ensemble on labelled images and save it."""
    options = _options(locals())
    from ..training.trainer import train
    from .summaries import show_held_out

    report = report or Path(f"{output.resolve() if output.name in ('', '..') else output}-report")
    model = train(data, output, report=report, anonymous=anonymous, **options)
    show_held_out(model.manifest)
    say(f"Saved model {model.id} in {output}, and its report as {report / 'report.html'}")


def crossval(
    data: p.Data,
    output: p.ResultsFolder,
    folds: Annotated[
        str, typer.Option(metavar="N|COLUMN", help="How many, or the column that names them.")
    ] = "5",
    preset: p.Preset = None,
    recipe: p.RecipeFile = None,
    members: p.Members = None,
    like: p.Like = None,
    groups: p.Groups = None,
    epochs: p.Epochs = None,
    time_limit: p.TimeLimit = None,
    seed: p.Seed = None,
    class_order: p.ClassOrder = None,
    stack: p.Stack = None,
    pretrain_on: p.PretrainOn = None,
    anonymous: p.Anonymous = False,
    device: p.Device = None,
    threads: p.Threads = None,
    scheduler: p.Scheduler = None,
) -> None:
    """Measure a recipe: train once per fold, and test on that fold."""
    options = _options(locals())
    from ..training.evaluation.crossval import crossval
    from .summaries import finish_with_metrics

    split = int(folds) if folds.isdecimal() else folds
    finish_with_metrics(crossval(data, output, folds=split, anonymous=anonymous, **options), output)


def _options(arguments: dict[str, Any]) -> "Options":
    """Pass a command's options on to the Python interface, which has them under the same names."""
    own = ("data", "output", "folds", "report", "anonymous")
    options = {key: value for key, value in arguments.items() if key not in own}
    lists = {key: p.split_commas(options[key]) for key in ("members", "class_order")}
    # The clock starts before torch is imported, which takes seconds.
    return cast("Options", options | lists | {"progress": Bars(), "started": time.monotonic()})
