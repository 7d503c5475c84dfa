"""Finds the row that names a table's columns, under any title."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...spelling import loose, words_of
from ..folders import has_image_suffix
from ..hints import Hints

LABEL_COLUMNS = ("truth", "label")
"""The first outranks the second."""
_FILE_WORDS = re.compile(r"(file|image|img|picture|photo)s?(name|path|id|file)?|f?path|fname|url")


class Header(NamedTuple):
    """A row that may be the header."""

    names_paths: bool
    names_labels: bool
    names_files: bool
    """By a word such as `filename`, in a row as wide as those under it."""
    width: int
    """Which tells the separator, where no name does."""
    rows_above: int

    @property
    def standing(self) -> tuple[bool, bool, bool]:
        return self.names_paths, self.names_labels, self.names_files

    @property
    def rank(self) -> tuple[int, ...]:
        """Among the readings of one text with different separators."""
        named = self.standing if self.names_paths or self.width > 1 else (False, False, False)
        return *named, self.width, -self.rows_above


@dataclass(frozen=True)
class Wanted:
    """The names, loosely, that leave no doubt of a header."""

    paths: frozenset[str]
    labels: frozenset[str]

    @classmethod
    def of(cls, hints: Hints, *, labelled: bool) -> "Wanted":
        paths = (
            [hints.path_column, *hints.path_column.split(",")] if hints.path_column else ["path"]
        )
        labels = [hints.label_column] if hints.label_column else LABEL_COLUMNS
        return cls(frozenset(map(loose, paths)), frozenset(map(loose, labels if labelled else ())))

    def find(self, top: Sequence[Sequence[str]]) -> Header | None:
        """Choose among the first rows: by these names, and else by their shape."""
        rows = [[name for cell in row if (name := loose(cell))] for row in top]
        named = [
            Header(True, not self.labels.isdisjoint(row), True, 0, above)
            for above, row in enumerate(rows)
            if not self.paths.isdisjoint(row)
        ]
        if named:
            return max(named, key=lambda header: header.standing)
        widths = Counter(len(row) for row in rows if row)
        width = max(widths, key=lambda width: (widths[width], width), default=0)
        shaped = []
        for above, row in enumerate(rows):
            if any(map(has_image_suffix, row)) and len(row) >= width:  # The images have begun.
                break
            if 2 * len(row) > width:
                files = any(names_files(cell) for cell in row if not re.search(r"\d", cell))
                labels = not self.labels.isdisjoint(row)
                shaped.append(Header(False, labels and files, files, width, above))
        return max(shaped[:3], key=lambda header: header.standing, default=None)


def names_files(column: str) -> bool:
    """Tell a name such as `filename`, `Image ID` or `id`."""
    words = words_of(column)
    return words in (["id"], ["name"], ["id", "code"]) or any(map(_FILE_WORDS.fullmatch, words))
