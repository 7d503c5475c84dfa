"""Tells a table of a model's predictions from a person's labels, however it was saved again."""

import operator
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal

from ...spelling import loose

Columns = Mapping[str, Sequence[str]]

PREDICTED = (
    "holds a model's predictions, which are never taken for labels. Add a column 'truth', and "
    "fill it in for the rows that you checked. If a person gave every label, rename the column "
    "'label' to 'truth'."
)

_PROBABILITY = r"0?[.,]\d+|[01]([.,]0*)?|\d([.,]\d+)?e-\d+|\d+([.,]\d+)? ?%"
# A spreadsheet saves true and false in its own language.
_TRUE = "true|wahr|vrai|verdadero|verdadeiro|vero|waar"
_FLAG = f"{_TRUE}|false|falsch|faux|falso|onwaar"
_TELLING_ROWS = 3
_OURS = frozenset({"label", "confidence", "review", "novel", "error"})


def is_predicted(columns: Columns) -> bool:
    """Go by what is left of our columns. People write a `confidence` or `review` too."""
    cells = {loose(name): column for name, column in columns.items()}
    classes = _scored_classes(columns)
    if len(classes) > 1 or classes & set(map(loose, cells.get("label", ()))):
        return True
    if _mostly(_FLAG, cells.get("novel", ())) or {"confidence", "review", "novel"} <= set(cells):
        return True
    confident = _mostly(_PROBABILITY, cells.get("confidence", ()))
    if confident and any(re.fullmatch(r"[01][.,]\d{5,6}", cell) for cell in cells["confidence"]):
        return True  # Nobody types so many digits.
    flagged = _mostly(_FLAG, cells.get("review", ()))
    return sum([confident, flagged, "" in cells.get("error", ()), bool(classes)]) > 1


def rows_without_objects(columns: Columns) -> dict[int, bool]:
    """Number the rows that stand for a field or slide which gave no object, and tell if it failed.

    Only the mark for review tells one that failed from one that was empty.
    """
    if not {"object", "error", "review"} <= set(columns):
        return {}
    places = [columns[name] for name in ("object", "xmin", "mask") if name in columns]
    return {
        row: _is_set(columns["review"][row])
        for row, error in enumerate(columns["error"])
        if error and not any(cells[row] for cells in places)
    }


def repeats_scores(
    columns: Columns, confidences: Sequence[float | None], reviews: Sequence[bool]
) -> bool:
    """Tell whether a `confidence` or `review` is a model's own, in every row and not by chance."""
    cells = {loose(name): column for name, column in columns.items()}

    def repeats(name: str, agree: Iterable[bool]) -> bool:
        counts = sorted(Counter(cells.get(name, ())).values())
        return sum(counts[:-1]) >= _TELLING_ROWS and all(agree)

    flags = map(_is_set, cells.get("review", ()))
    return repeats("review", map(operator.eq, flags, reviews)) or repeats(
        "confidence", map(_is_rounded, cells.get("confidence", ()), confidences)
    )


def _is_set(flag: str) -> bool:
    return bool(re.fullmatch(f"{_TRUE}|1", loose(flag)))


def _is_rounded(cell: str, probability: float | None) -> bool:
    if probability is None or not re.fullmatch(_PROBABILITY, cell):
        return False
    written = Decimal(cell.replace(",", ".").rstrip(" %")).scaleb(-2 * cell.endswith("%"))
    step = 10.0 ** min(-1, int(written.as_tuple().exponent))
    return abs(float(written) - probability) <= step / 2 + 1e-4


def known_classes(columns: Columns) -> set[str]:
    """Name, loosely, the classes that a table's predictions show the model to have."""
    return _scored_classes(columns) | set(map(loose, columns.get("label", ())))


def without_predictions(columns: Columns) -> dict[str, tuple[str, ...]]:
    """Keep the columns that a model did not fill in."""
    return {
        name: tuple(cells)
        for name, cells in columns.items()
        if loose(name) not in _OURS and not _is_score(name, cells)
    }


def _scored_classes(columns: Columns) -> set[str]:
    return {loose(name)[2:] for name, cells in columns.items() if _is_score(name, cells)}


def _is_score(name: str, cells: Sequence[str]) -> bool:
    named = re.fullmatch(r"p[_ .](?!val(ue)?$|adj).+", loose(name))
    return bool(named) and _mostly(_PROBABILITY, cells)


def _mostly(pattern: str, cells: Sequence[str]) -> bool:
    """Allow for the cells that a person has typed over."""
    matches = [bool(re.fullmatch(pattern, cell, re.IGNORECASE)) for cell in cells if cell]
    return 2 * sum(matches) > len(matches)
