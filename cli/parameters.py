"""The arguments and options that commands share."""

import inspect
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, TypeVar

import typer
from typer import Argument, Option

_COMPUTER, _MODEL, _FILES = "The computer", "The model", "Your files"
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
    Path, Option("--output", "-o", metavar="DIR", help="The folder for report.html and its tables.")
]
Report = Annotated[
    Path | None, Option(metavar="DIR", help="The folder for report.html. Default: MODEL-report.")
]
Anonymous = Annotated[
    bool,
    Option(
        "--anonymous", help="Leave pictures and the names of files and groups out of all results."
    ),
]
Device = Annotated[
    str | None,
    Option(
        metavar="auto|cpu|cuda",
        help="cuda is an NVIDIA GPU. Default: auto, which uses one if it works.",
        rich_help_panel=_COMPUTER,
    ),
]
StopEarly = Annotated[
    bool | None,
    Option(
        "--stop-early/--no-stop-early",
        help="Skip the slow members where they could hardly change the answer. Default: yes.",
        rich_help_panel=_COMPUTER,
    ),
]
Threads = Annotated[
    int | None,
    Option(
        min=1, metavar="N", help="How many cores to use. Default: all.", rich_help_panel=_COMPUTER
    ),
]
Scheduler = Annotated[
    str | None,
    Option(
        metavar="ADDRESS",
        help="Spread the work over this Dask scheduler's workers.",
        rich_help_panel=_COMPUTER,
    ),
]
Groups = Annotated[
    str | None,
    Option(
        metavar="COLUMN",
        help="The patient, animal or plate, whose images are never split between training and "
        "test: a column or several (plate,well), a regular expression whose bracket is taken from "
        "the path, or none. Default: it is found in columns, folders and file names.",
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
    str | None,
    Option(
        metavar="NAME",
        help="fast, standard (the default), or another of `list presets`.",
        rich_help_panel=_MODEL,
    ),
]
RecipeFile = Annotated[
    Path | None,
    Option(
        metavar="FILE", help="In place of a preset, a TOML file of members.", rich_help_panel=_MODEL
    ),
]
Members = Annotated[
    str | None,
    Option(
        metavar="A,B",
        help="In place of a preset, members such as ltp,resnet18:gem,frozen:resnet18.",
        rich_help_panel=_MODEL,
    ),
]
Like = Annotated[
    Path | None,
    Option(
        metavar="MODEL",
        help="Reuse this model's recipe, seed and data options.",
        rich_help_panel=_MODEL,
    ),
]
Adapt = Annotated[
    Path | None,
    Option(
        metavar="MODEL",
        help="Adapt another lab's model with these few labelled images.",
        rich_help_panel=_MODEL,
    ),
]
Epochs = Annotated[
    int | None,
    Option(
        metavar="N",
        help="How often a network goes through the images. Default: by their number.",
        rich_help_panel=_MODEL,
    ),
]
TimeLimit = Annotated[
    float | None,
    Option(
        parser=parse_duration,
        metavar="30m",
        help="Shorten or leave out members to keep to it.",
        rich_help_panel=_MODEL,
    ),
]
Seed = Annotated[
    int | None,
    Option(
        metavar="N", help="The same seed gives the same model on a CPU.", rich_help_panel=_MODEL
    ),
]
ClassOrder = Annotated[
    str | None, Option(metavar="A,B,C", help="The classes are grades, in this order.")
]
PretrainOn = Annotated[
    list[Path] | None,
    Option(
        metavar="DATA...",
        help="Other data sets, on which networks are tuned first.",
        rich_help_panel=_MODEL,
    ),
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
    return Annotated[kind | None, Option(metavar=metavar, help=meaning, rich_help_panel=_FILES)]


LAYOUT = {
    "images": _layout(Path, "DIR", "The folder that holds a table's images, at any depth."),
    "path_column": _layout(str, "C", "The table's column of files. Default: it is found."),
    "channels": _layout(
        str, "REGEX", "With a file per channel: a pattern whose bracket is the channel."
    ),
    "masks": _layout(Path, "DIR", "A mask for each image. Each object in it gets a label."),
    "object_size": _layout(int, "PIXELS", "The side of objects that a table gives as points."),
    "pixel_size": _layout(float, "UM", "In micrometres, for files that do not state it."),
    "tiles": Annotated[
        bool | None,
        Option(
            "--tiles/--no-tiles",
            help="Cut images into tiles with tissue. Default: slides are cut.",
            rich_help_panel=_FILES,
        ),
    ],
    "tile_size": _layout(float, "UM", "A slide's tiles, in micrometres. Default: it is chosen."),
}
LABELLED_LAYOUT = LAYOUT | {
    "label_column": _layout(str, "C", "The table's column of classes. Default: it is found.")
}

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
