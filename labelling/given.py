"""The labels that images come with: those that are plainly labels, and those that may be."""

import contextlib
import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..inputs.datasets.dataset import Dataset
from ..inputs.datasets.groups import describe_columns, find_column
from ..inputs.datasets.hints import NO_HINTS
from ..inputs.datasets.tables.headers import LABEL_COLUMNS
from ..inputs.datasets.tables.label_column import find_label_column
from ..inputs.datasets.tables.reading import Table
from ..inputs.datasets.train_test import role_of
from ..inputs.spelling import class_names, tidy
from ..system.errors import DataError

_MOST_CLASSES = 100


class Offer(NamedTuple):
    """Folders may be classes or plates, so only the person can say that these are labels."""

    source: str
    labels: Sequence[str]

    @property
    def classes(self) -> list[str]:
        return sorted(set(self.labels) - {""})


def with_given_labels(listed: Dataset, label_column: str | None) -> Dataset:
    """Move a table's column of labels into `labels`, which is empty where a sample has none."""
    names = [label_column] if label_column else LABEL_COLUMNS
    column = next(filter(None, (find_column(listed.columns, name) for name in names)), None)
    if label_column and listed.columns and not column:
        raise DataError(
            f"--label-column '{label_column}' is not in the table. "
            + describe_columns(listed.columns)
        )
    cells = listed.columns[column] if column else [""] * len(listed.images)
    others = {n: its for n, its in listed.columns.items() if n not in (column, *LABEL_COLUMNS)}
    return replace(listed, labels=tuple(map(tidy, cells)), columns=others)


def with_split(listed: Dataset) -> Dataset:
    """Make a column of folders such as train/ and test/, so that `train` keeps to them."""
    tops = [path.parts[0] if path.parts[1:] else "" for path in listed.relative_paths]
    roles = {top: role_of(top) or "" for top in set(tops)}
    if listed.columns or "train" not in roles.values() or "" in roles.values():
        return listed
    return replace(listed, columns={"split": tuple(roles[top] for top in tops)})


def find_offer(listed: Dataset) -> Offer | None:
    """Look for a column, or else a level of folders, that `train` might take for the classes."""
    rows = tuple(range(len(listed.images)))
    offers = _folder_levels(listed)
    with contextlib.suppress(DataError):
        column = find_label_column(Table("", Path(), dict(listed.columns), rows), (), NO_HINTS)
        offers = [Offer(f"the column “{column}”", list(map(tidy, listed.columns[column])))]
    for offer in offers:
        if len(offer.classes) > 1 and not all(map(role_of, offer.classes)):
            with contextlib.suppress(DataError):
                return offer if len(class_names(offer.classes)) <= _MOST_CLASSES else None
    return None


def _folder_levels(listed: Dataset) -> list[Offer]:
    pairs = zip(listed.relative_paths, listed.images, strict=True)
    # A scene's name follows its file's, as if that were a folder.
    folders = (path.parts[: -2 if image.scene else -1] for path, image in pairs)
    levels = itertools.zip_longest(*folders, fillvalue="")
    return [Offer("the names of the folders", _tidied(level)) for level in levels]


def _tidied(names: Sequence[str]) -> list[str]:
    spellings = {name: tidy(name) for name in set(names)}
    return [spellings[name] for name in names]
