"""Finds the column of classes, where only one reading fits."""

import re
from collections.abc import Container, Mapping, Sequence

from ....system.errors import DataError
from ...spelling import tidy, words_of
from ..groups import describe_columns, find_column
from ..hints import Hints
from ..train_test import role_of
from .headers import LABEL_COLUMNS
from .predicted import is_predicted
from .reading import Table

# These are matched with a name's words, in lower case and with a space between them.
_CLASSES = re.compile(
    r"((true|final|cell) ?)?(class(es|ification)?|labels?|diagnos[ie]s|dx|category|target|"
    r"phenotype|grade|species|taxon|annotation)( ?(name|id))?|cell ?type|ground ?truth|gt"
)
_PREDICTION = re.compile(r"\b(pred\w*|inferred|model|auto\w*|guess\w*|hat|output|ai|cnn|cluster)\b")
_CERTAINTY = re.compile(r"\b(conf|confidence|probs?|proba|probabilit\w+|scores?|logits?)\b")
_OTHER_THINGS = re.compile(
    r"\b((k ?)?folds?|cv|split|(data|sub)?set|partition|phase|usage|train\w*|test|val|valid\w*|"
    r"\w*id|index|number|no|nr|name|code|barcode|group|patient|pt|donor|subject|participant|"
    r"volunteer|individual|animal|mouse|rat|case|specimen|sample|slide|plate|well|row|col(umn)?|"
    r"site|field|batch|replicate|rep|run|experiment|source|hospital|cent(er|re)|lab|scanner|"
    r"annotator|rater|reader|user|date|day|time\w*|age|sex|gender|notes?|comments?|review|novel|"
    r"error|scene|series|frame|channel|object|mask|folder|width|height|[xyz](min|max)?)\b"
)
_MOST_SHOWN = 3


def find_label_column(table: Table, files: Container[str], hints: Hints) -> str:
    """Follow --label-column, or take `truth`, a model's, `label` or the one that can be meant."""
    if hints.label_column:
        if asked := find_column(table.columns, hints.label_column):
            return asked
        raise DataError(
            f"--label-column '{hints.label_column}' is not in {table.name}. "
            f"{describe_columns(table.columns)}"
        )
    as_before = find_column(table.columns, hints.precedent.label_column or "truth")
    for usual in ("truth", as_before, *LABEL_COLUMNS):
        if usual and usual in table.columns:
            return usual
    values = {
        name: list(dict.fromkeys(tidy(cell) for cell in dict.fromkeys(cells) if cell))
        for name, cells in table.columns.items()
        if name not in files and any(cells)
    }
    fitting = _fitting(values, len(table.rows), hints.precedent.classes)
    # Beside a confidence, a column called `class` is as likely some program's answer.
    doubted = is_predicted(table.columns) or any(_CERTAINTY.search(_words(n)) for n in values)
    if len(fitting) == 1 and not doubted:
        return fitting[0]
    if len(fitting) == 2 and not doubted and _agree(*(table.columns[name] for name in fitting)):
        return min(fitting, key=lambda name: all(map(str.isdecimal, values[name])))
    raise _ask(table, {name: values[name] for name in fitting or values})


def _fitting(values: Mapping[str, list[str]], rows: int, known: Sequence[str]) -> list[str]:
    """Go by a model's classes, then by the columns' names, and then by what they hold."""
    named = [name for name in values if _CLASSES.fullmatch(_words(name))]
    free = [
        name
        for name, cells in values.items()
        if name not in named
        and not any(words.search(_words(name)) for words in (_PREDICTION, _OTHER_THINGS))
        and not all(map(role_of, cells))
    ]
    classes = set(map(tidy, known))
    ours = [name for name in (*named, *free) if classes.issuperset(values[name])]
    if any(name in named or _are_classes(values[name], rows) for name in ours):
        return ours
    return named or [name for name in free if _are_classes(values[name], rows)]


def _are_classes(values: Sequence[str], rows: int) -> bool:
    """They recur, and are words or yes and no. P01 and P02, or 1 to 5, may be patients or folds."""
    if not 2 <= len(values) < rows:
        return False
    return set(values) == {"0", "1"} or len({re.sub(r"[\d.,]", "", v) for v in values}) == len(
        values
    )


def _agree(one: Sequence[str], other: Sequence[str]) -> bool:
    """Tell `class_id` beside `class_name`: they differ only in that one has numbers."""
    numbered = [all(cell.isdecimal() for cell in cells if cell) for cells in (one, other)]
    pairs = set(zip(one, other, strict=True))
    return numbered[0] != numbered[1] and len(pairs) == len(set(one)) == len(set(other))


def _words(column: str) -> str:
    return re.sub(r"^(image )?metadata ", "", " ".join(words_of(column)))


def _ask(table: Table, options: Mapping[str, Sequence[str]]) -> DataError:
    if not options:
        return DataError(
            f"{table.name} has no column of classes. Add one named 'label', and fill it in."
        )
    shown = [
        f"{name!r} ({', '.join(values[:_MOST_SHOWN])}{', ...' * (len(values) > _MOST_SHOWN)})"
        for name, values in list(options.items())[:20]
    ]
    return DataError(
        f"It is not clear which column of {table.name} holds the classes that a person gave: "
        f"{' or '.join(shown)}. Name it with --label-column, or add a column 'label'."
    )
