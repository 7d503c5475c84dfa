"""The arguments and options that commands share."""

import inspect
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, TypeVar

import typer
from typer import Argument, Option

_UNITS = {"h": 3600, "m": 60, "s": 1}


def parse_duration(text: str) -> float:
    """Read `90s`, `30m`, `30 min` or `1h30m` as seconds."""
    part = r"\s*(\d+(?:\.\d+)?)\s*(h|m|s)(?:ours?|inutes?|in|econds?|ec)?\s*"
    if not re.fullmatch(f"(?:{part})+", text.lower()):
        raise typer.BadParameter(
            f"{text!r} is not a time with its unit, such as 90s, 30m or 1h30m."
        )
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(part, text.lower()))


Data = Annotated[
    Path,
    Argument(
        metavar="DATA", help="A folder with a sub-folder per class, or a table of files and labels."
    ),
]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model's folder or .zip file.")]
ResultsFolder = Annotated[
    Path, Option("--output", "-o", help="The folder for report.html and its tables.")
]
Report = Annotated[
    Path | None, Option(metavar="DIR", help="The folder for report.html. Default: MODEL-report.")
]
Anonymous = Annotated[
    bool, Option("--anonymous", help="Leave pictures and file and group names out of report.html.")
]
Device = Annotated[
    str | None, Option(metavar="auto|cpu|cuda", help="Default: BIOENSEMBLE_DEVICE, or else auto.")
]
StopEarly = Annotated[
    bool | None,
    Option(
        "--stop-early/--no-stop-early",
        help="Skip the dearer members where they could hardly change the answer. "
        "Default: BIOENSEMBLE_STOP_EARLY, or else yes.",
    ),
]
Threads = Annotated[
    int | None,
    Option(min=1, metavar="N", help="Default: BIOENSEMBLE_THREADS, or else all the cores allowed."),
]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Spread the work over this Dask scheduler's workers."),
]
Groups = Annotated[
    str | None,
    Option(
        metavar="G",
        help="What no split may divide: a column or several (plate,well), a regular expression "
        "whose first group is taken from the path, or none. Default: they are found in columns, "
        "folders and file names, with the images as evidence.",
    ),
]
Bags = Annotated[
    bool | None,
    Option("--bags", help="The label belongs to the patient or slide, not to each of its tiles."),
]
Stack = Annotated[
    str | None,
    Option(metavar="max|mean|middle|N", help="The projection or plane to take of a stack."),
]
Preset = Annotated[
    str | None, Option(help="fast, standard (the default), or another of `list presets`.")
]
RecipeFile = Annotated[Path | None, Option(help="A TOML file of members.")]
Members = Annotated[
    str | None,
    Option(metavar="A,B", help="Such as ltp,resnet18:gem,frozen:resnet18,joint:let+col."),
]
Like = Annotated[
    Path | None, Option(metavar="MODEL", help="Reuse this model's recipe, seed and data options.")
]
Adapt = Annotated[
    Path | None,
    Option(metavar="MODEL", help="Adapt another lab's model with these few labelled images."),
]
Epochs = Annotated[int | None, Option(help="For every fine-tuned network. Default: by the data.")]
TimeLimit = Annotated[
    float | None,
    Option(
        parser=parse_duration, metavar="30m", help="Shorten or leave out members to keep to it."
    ),
]
Seed = Annotated[int | None, Option(help="The same seed gives the same model on a CPU.")]
ClassOrder = Annotated[
    str | None, Option(metavar="A,B,C", help="The classes are grades, in this order.")
]
PretrainOn = Annotated[
    list[Path] | None,
    Option(metavar="DATA...", help="Other data sets, on which networks are tuned first."),
]


def report_beside(model: Path) -> Path:
    return Path(f"{model.resolve() if model.name in ('', '..') else model}-report")


def _screening(metavar: str, meaning: str) -> object:
    return Annotated[str | None, Option(metavar=metavar, help=meaning, rich_help_panel="Screening")]


AIM = {
    "positive": _screening("A,B", "The class to screen for, or several. A cut-off then decides."),
    "sensitivity": _screening("0.95", "The share of positives that the cut-off is to find."),
    "specificity": _screening("0.95", "Or the share of negatives that it is to leave negative."),
}


def _layout(kind: type, metavar: str, meaning: str) -> object:
    return Annotated[kind | None, Option(metavar=metavar, help=meaning, rich_help_panel="Layout")]


LAYOUT = {
    "images": _layout(Path, "DIR", "The folder that holds a table's images, at any depth."),
    "path_column": _layout(str, "C", "The table's column of files. Default: it is found."),
    "channels": _layout(str, "REGEX", "Its bracket is the channel in a file's name."),
    "masks": _layout(Path, "DIR", "A mask for each image. Each object in it is a sample."),
    "object_size": _layout(int, "PIXELS", "The side of objects that a table gives as points."),
    "pixel_size": _layout(float, "UM", "In micrometres, for files that do not state it."),
    "tiles": Annotated[
        bool | None,
        Option(
            "--tiles/--no-tiles",
            metavar="",
            help="Cut images into tiles with tissue. Default: slides are cut.",
            rich_help_panel="Layout",
        ),
    ],
    "tile_size": _layout(float, "UM", "A tile's side: in training, or if the model states none."),
}
LABELLED_LAYOUT = LAYOUT | {
    "label_column": _layout(str, "C", "The table's column of classes. Default: it is found.")
}

TRAINING_LAYOUT = LABELLED_LAYOUT

Command = TypeVar("Command", bound=Callable[..., None])


def with_options(options: Mapping[str, object]) -> Callable[[Command], Command]:
    """Show Typer these in place of `**options`. Python's functions take the same names."""

    def add(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        keyword = inspect.Parameter.KEYWORD_ONLY
        more = [inspect.Parameter(n, keyword, default=None, annotation=options[n]) for n in options]
        command.__signature__ = inspect.Signature([*own, *more])  # type: ignore[attr-defined]
        command.__annotations__ |= options
        return command

    return add
