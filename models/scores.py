"""A table of scores: a row per image or per group."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ..system.atomic import replacing, require_ours
from ..system.errors import OutputError
from .prediction import Prediction
from .score_formats import Row, format_of

_COLUMNS = {"label": str, "confidence": float, "review": bool, "novel": bool, "error": str}
_FURTHER_COLUMNS = {
    "truth": str,
    "fold": str,
    "group": str,
    "images": int,
    "failed": int,
    "agreement": float,
}


def require_scores_path(path: Path, subject: str = "path") -> None:
    """Refuse a path that holds anything but earlier scores, such as the user's label table."""
    table = format_of(path)
    require_ours(path, opening=table.opening([subject, *_COLUMNS]), kind="table of scores")
    try:
        untouched = not (path.exists() and path.stat().st_size) or all(
            _is_as_written(row, subject) for row in table.read(path)
        )
    except (ValueError, TypeError):
        untouched = False
    if not untouched:
        raise OutputError(
            f"{path} has been edited, or holds something other than scores, so it is left alone. "
            "Choose another name, or delete it."
        )


def _is_as_written(row: Row, subject: str) -> bool:
    """Notice corrected labels and added columns: that is how scores become a label table."""
    names = list(row)
    added = set(names) - {subject, *_COLUMNS, *_FURTHER_COLUMNS}
    return (
        {subject, *_COLUMNS} <= set(names)
        and all(name.startswith("p_") for name in (*added, names[-1]))
        and (not row["label"] or row.get(f"p_{row['label']}") == row["confidence"])
    )


def write_scores(
    path: Path,
    predictions: Iterable[Prediction],
    classes: Sequence[str],
    subject: str = "path",
    **further: Sequence[object],
) -> int:
    """Stream predictions, and any further columns, to a file. Return how many were errors.

    `subject` heads the column of the predictions' names.
    """
    require_scores_path(path, subject)
    columns = {subject: str, **_COLUMNS, **{name: _FURTHER_COLUMNS[name] for name in further}}
    columns |= {f"p_{name}": float for name in classes}
    failed = 0

    def rows() -> Iterator[Row]:
        nonlocal failed
        for number, prediction in enumerate(predictions):
            failed += prediction.error is not None
            cells = [
                prediction.name,
                *(getattr(prediction, name) for name in _COLUMNS),
                *(column[number] for column in further.values()),
                *map(prediction.probabilities.get, classes),
            ]
            yield dict(zip(map(_encodable, columns), map(_tidy, cells), strict=True))

    with replacing(path) as draft:
        format_of(path).write(draft, {_encodable(n): kind for n, kind in columns.items()}, rows())
    return failed


def _tidy(cell: object) -> object:
    if isinstance(cell, float):
        return round(cell, 6)
    return _encodable(cell) if isinstance(cell, str) else cell


def _encodable(text: str) -> str:
    """A file name that is not valid Unicode must not cost the whole table."""
    return text.encode(errors="backslashreplace").decode()
