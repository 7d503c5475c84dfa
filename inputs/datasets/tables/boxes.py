"""The columns in which a table gives boxes or points, as the usual tools name them."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ....system.errors import DataError
from ...images.objects import Box
from ...spelling import is_gap

Kind = Literal["bounds", "corners", "from corner", "from centre", "unclear", "point"]
Numbers = tuple[float, ...]

_TOP_LEFTS = ("xmin ymin", "x0 y0", "x1 y1", "left top", "bx by")
_CENTRES = (
    *("cx cy", "xc yc", "centroid1 centroid0"),
    *(f"x{word} y{word}" for word in ("center", "centre", "centroid")),
    *(f"{word}x {word}y" for word in ("center", "centre", "centroid")),
)
_PLACES = ("x y", "xpos ypos", "posx posy")


def _sized(points: Sequence[str]) -> list[str]:
    return [f"{point} {size}" for point in points for size in ("width height", "w h")]


_FORMS: dict[Kind, Sequence[str]] = {
    "bounds": (
        "xmin ymin xmax ymax",
        "minx miny maxx maxy",
        "left top right bottom",
        "xtl ytl xbr ybr",  # CVAT
        "mincol minrow maxcol maxrow",
        "1 0 3 2",  # scikit-image
        "minimumx minimumy maximumx maximumy",  # CellProfiler
    ),
    "corners": ("x1 y1 x2 y2", "x0 y0 x1 y1", "xstart ystart xend yend", "startx starty endx endy"),
    "from corner": _sized(_TOP_LEFTS),
    "from centre": _sized(_CENTRES),
    "unclear": (*_sized(_PLACES), "bbox", "box", "boundingbox"),
    "point": (*_PLACES, *_CENTRES, *_TOP_LEFTS),
}
_PREFIX = re.compile(r"^(areashape|location)?(bbox|boundingbox|box|roi)?(?=.)")
_MICROMETRES = re.compile(r"[µμu]m\W*$", re.IGNORECASE)
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:[eE]-?\d+)?")
_AS_BOXES = "Give each box as xmin,ymin,xmax,ymax, in pixels from the top left"


@dataclass(frozen=True)
class Places:
    """Some columns of a table that may say where each row's object is."""

    kind: Kind
    columns: tuple[str, ...]
    rows: Sequence[Numbers | None]
    """Empty where the cells are, and None where they are not all numbers."""
    fault: str | None
    """Why they cannot be followed, with the way out."""

    def __str__(self) -> str:
        return ", ".join(map(repr, self.columns))

    def require_clear(self) -> None:
        if self.fault:
            raise DataError(f"The table marks objects in {self}, but {self.fault}.")

    def bounds(self, numbers: Numbers) -> Numbers:
        """Give the least x and y, and the greatest."""
        x, y, a, b = (*numbers, 0, 0)[:4]
        match self.kind:
            case "bounds":
                return numbers
            case "corners":  # Drawn in any direction.
                return min(x, a), min(y, b), max(x, a), max(y, b)
            case "from corner":
                return x, y, x + a, y + b
        return x - a / 2, y - b / 2, x + a / 2, y + b / 2

    def box(self, numbers: Numbers, object_size: int) -> Box:
        """Give the pixels that a box touches, or the square around a point."""
        if self.kind == "point":
            return Box.around(round(numbers[0]), round(numbers[1]), object_size)
        bounds = self.bounds(numbers)
        return Box(*map(math.floor, bounds[:2]), *map(math.ceil, bounds[2:]))


def find_places(columns: Mapping[str, Sequence[str]], *, points_first: bool) -> Places | None:
    """Take the reading that tells most, unless the user has said that objects are points."""
    found = _readings(columns)
    if points_first and (points := next(_readings(columns, ["point"]), None)):
        return next(found, None) if points.fault else points
    return next(found, None)


def plain_names(columns: Mapping[str, object]) -> dict[str, str]:
    """Give each column under its name without case, punctuation, unit or a prefix such as bbox."""
    in_pixels_last = sorted(columns, key=lambda name: not _MICROMETRES.search(name))
    plain = {re.sub(r"[\W_]|(px|[µμu]m)\W*$", "", name.lower()): name for name in in_pixels_last}
    return {_PREFIX.sub("", key): name for key, name in plain.items()} | plain


def _readings(
    columns: Mapping[str, Sequence[str]], kinds: Sequence[Kind] = tuple(_FORMS)
) -> Iterator[Places]:
    named = plain_names(columns)
    forms = [(kind, form) for kind in kinds for form in _FORMS[kind]]
    for kind, form in forms:
        if set(form.split()) <= set(named):
            names = tuple(named[key] for key in form.split())
            rows = list(map(_numbers, zip(*(columns[name] for name in names), strict=True)))
            if any(rows):
                fault = _fault(kind, form, names, rows, in_depth="5" in named)
                yield Places(kind, names, rows, fault)


def _numbers(cells: Sequence[str]) -> Numbers | None:
    try:
        texts = _NUMBER.findall(cells[0]) if len(cells) == 1 else cells
        numbers = tuple(float(text.replace(",", ".")) for text in texts)
        if len(numbers) == (2 if len(cells) == 2 else 4) and abs(sum(numbers)) < 1e12:
            return numbers
    except ValueError:
        pass
    return () if all(map(is_gap, cells)) else None


def _fault(
    kind: Kind, form: str, names: Sequence[str], rows: Sequence[Numbers | None], *, in_depth: bool
) -> str | None:
    values = [value for numbers in rows if numbers for value in numbers]
    if any(map(_MICROMETRES.search, names)):
        return "those are in micrometres. Divide them by the pixel size, and drop the unit"
    if max(values) < 1.5 and any(value % 1 for value in values):
        return (
            "those are shares of the image, from 0 to 1. Multiply them by its width and height. "
            + _AS_BOXES
        )
    if form == "1 0 3 2" and (in_depth or not any(map(str.isalpha, names[0]))):
        return f"those are not the four bounds of a flat box. {_AS_BOXES}"
    if kind == "unclear" or form in _TOP_LEFTS:
        return (
            f"tools differ on what those mean: a corner or the centre, a size or a second corner. "
            f"{_AS_BOXES}, or each centre as x,y with --object-size"
        )
    return None
