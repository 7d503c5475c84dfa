"""The columns of a table of scores: the answer, then what it is about, then the user's own."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..inputs.images.joining import open_channels
from ..inputs.images.objects import Box
from ..inputs.images.reader import Joined, Sample
from ..inputs.spelling import loose

if TYPE_CHECKING:
    from .prediction import Prediction

Row = dict[str, Any]

_ANSWER = {"label": str, "confidence": float, "review": bool, "novel": bool, "error": str}
_PLACE = {"scene": str, "object": str, **dict.fromkeys(Box._fields, int), "mask": str}
_NUMBERS = {"images": int, "failed": int, "agreement": float}
"""Any other further column is text, unless it is an area."""
_AREA = re.compile(r"area_.+|.+_area", re.DOTALL)
_RENAMED = "input_"


class Given(str):
    """The type of the user's own columns: text, as their table has it."""


def tabulate(
    predictions: Iterable["Prediction"],
    classes: Sequence[str],
    subject: str = "path",
    *,
    further: Mapping[str, Sequence[object]] | None = None,
    counts: Mapping[str, Sequence[int]] | None = None,
    preview: Iterable["Prediction"] | None = None,
) -> tuple[dict[str, type], Iterator[Row]]:
    """Give each column's type, and a row for each prediction with its name under `subject`.

    `further` columns stand before the probabilities, and each class's `counts` after them.
    A `preview` is about the same samples and needs no answers. With one, rows are a stream.
    """
    if preview is None:
        preview = predictions = list(predictions)
    further, counted = further or {}, {f"n_{name}": n for name, n in (counts or {}).items()}
    types: dict[str, type] = {subject: str, **_ANSWER}
    types |= {name: float if _AREA.fullmatch(name) else _NUMBERS.get(name, str) for name in further}
    types |= {f"p_{name}": float for name in classes} | dict.fromkeys(counted, int)
    places, theirs, differing = _survey(preview, further)
    types |= {name: kind for name, kind in _PLACE.items() if name in places}
    types |= {name: str for name in places if name not in _PLACE}
    ours = {loose(name): name for name in types}
    mergeable = set(map(loose, [*places, *further])) - differing
    merged = {name: ours[loose(name)] for name in theirs if loose(name) in mergeable}
    kept = _free_names([name for name in theirs if name not in merged], ours)
    types |= dict.fromkeys(kept.values(), Given)

    def row(number: int, prediction: "Prediction") -> Row:
        cells: Row = dict.fromkeys(types) | {subject: prediction.name}
        for name, cell in prediction.columns.items():
            if name in kept:
                cells[kept[name]] = cell or None
            elif cell:  # A row that failed before it was an object keeps the user's box.
                cells[merged[name]] = types[merged[name]](cell)
        cells |= {name: getattr(prediction, name) for name in _ANSWER}
        cells |= {f"p_{name}": prediction.probabilities.get(name) for name in classes}
        cells |= {name: column[number] for name, column in (*further.items(), *counted.items())}
        return cells | _place(prediction)

    return types, (row(number, prediction) for number, prediction in enumerate(predictions))


def channel_files(sample: Sample) -> dict[str, str]:
    """Name each channel's file, for an image of a file per channel."""
    content = sample.content
    if isinstance(content, Joined) and content.opener is open_channels:
        return {channel: part.name for channel, part in content.parts.items()}
    return {}


def _place(prediction: "Prediction") -> Row:
    """Give the cells, besides the path, with which a table names this sample again."""
    cells: Row = {} if prediction.scene is None else {"scene": prediction.scene}
    if found := prediction.object:
        cells |= {"object": found.name, **found.box._asdict()}
        if isinstance(found.mask, Path):
            cells["mask"] = str(found.mask)
    return cells | {f"path_{name}": file for name, file in prediction.channel_files.items()}


def _survey(
    predictions: Iterable["Prediction"], further: Mapping[str, Sequence[object]]
) -> tuple[list[str], list[str], set[str]]:
    """Find our columns of places, the user's columns, and loosely those that say otherwise."""
    places: dict[str, None] = {}
    theirs: dict[str, str] = {}
    differing = set()
    spelt: dict[str, str] = {}
    for number, prediction in enumerate(predictions):
        place = _place(prediction)
        places |= dict.fromkeys(place)
        cells = place | {name: column[number] for name, column in further.items()}
        spelt |= {name: loose(name) for name in cells if name not in spelt}
        theirs |= {name: loose(name) for name in prediction.columns if name not in theirs}
        ours = {spelt[name]: str(cell) for name, cell in cells.items()}
        for name, cell in prediction.columns.items():
            key = theirs[name]
            unfit = key in Box._fields and not re.fullmatch(r"0|-?[1-9][0-9]{0,8}", cell)
            if cell and (unfit or ours.get(key, cell) != cell):
                differing.add(key)
    return list(places), list(theirs), differing


def _free_names(theirs: Sequence[str], ours: Iterable[str]) -> dict[str, str]:
    """Keep the user's names, but for those that are ours in any case."""
    reserved = set(ours)
    taken, names = reserved | set(map(loose, theirs)), {}
    for name in theirs:
        names[name] = name
        while loose(name) in reserved and loose(names[name]) in taken:
            names[name] = _RENAMED + names[name]
        taken.add(loose(names[name]))
    return names
