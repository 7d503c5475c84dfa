"""A table of scores: a row per sample or per group."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ..columns import tabulate
from ..prediction import Prediction
from .formats import writer_for

SCORES = "table of scores"
GROUP_SCORES = "table of groups' scores"


def draft_scores(
    draft: Path,
    predictions: Iterable[Prediction],
    classes: Sequence[str],
    subject: str = "path",
    *,
    counts: Mapping[str, Sequence[int]] | None = None,
    preview: Iterable[Prediction] | None = None,
    **further: Sequence[object],
) -> None:
    """Write what `tabulate` gives to a new file."""
    types, rows = tabulate(
        predictions, classes, subject, further=further, counts=counts, preview=preview
    )
    columns = {encodable(name): kind for name, kind in types.items()}
    tidied = (dict(zip(columns, map(_tidy, row.values()), strict=True)) for row in rows)
    writer_for(draft)(draft, columns, tidied)


def _tidy(cell: object) -> object:
    if isinstance(cell, float):
        return round(cell, 6)
    return encodable(cell) if isinstance(cell, str) else cell


def encodable(text: str) -> str:
    """A file name that is not valid Unicode must not cost the whole table."""
    return text.encode(errors="backslashreplace").decode()
