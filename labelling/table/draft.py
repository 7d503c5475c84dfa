"""The table in memory: which rows name which samples, and how an answer is written in them."""

import os
from collections import Counter, defaultdict
from pathlib import Path

from ...inputs.datasets.groups import find_column
from ...inputs.datasets.hints import NO_HINTS, Hints
from ...inputs.datasets.tables.file_columns import is_mask_column
from ...inputs.datasets.tables.headers import LABEL_COLUMNS
from ...inputs.datasets.tables.label_column import find_label_column
from ...inputs.datasets.tables.locating import Locator
from ...inputs.datasets.tables.predicted import is_predicted
from ...inputs.datasets.tables.reading import Table
from ...inputs.spelling import loose, tidy
from ...system.errors import DataError
from ..places import Place, places_in, places_of, real_path, rows_for
from ..pool import Pool
from .answers import NO_ANSWER, Answer
from .sheet import Sheet

_YES = "yes"
"""With one value only, a column can never be taken for groups."""
_NO = ("", "no", "false", "0")
_FLAGS = Answer._fields[1:]
_EARLIER = "earlier_label"


class Draft:
    """Rows are changed or added, and never removed."""

    def __init__(self, path: Path, content: bytes, pool: Pool, hints: Hints) -> None:
        self.sheet, self._pool = Sheet(path, content), pool
        table = self.sheet.table
        _require_same_kind(table, pool)
        self.column = _label_column(table, hints.label_column)
        self.sheet.require(self.column)
        locator = Locator(table, hints.images)
        places = places_in(table, locator, pool.marker, pool.has_scenes)
        # All of a table's relative paths must start at one folder.
        starts_elsewhere = locator.notes or hints.images
        self._top = None if starts_elsewhere else real_path(f"{table.folder}{os.sep}")

        self._lines: dict[Place, list[int]] = defaultdict(list)
        self.answers: dict[Place, Answer] = {}
        labels = table.columns.get(self.column) or [""] * len(places)
        for place, line, label in zip(places, self.sheet.lines, map(tidy, labels), strict=True):
            self._lines[place].append(line)
            if not self.answers.get(place, NO_ANSWER).label:
                unsure, *others = (self._flag(line, name) for name in _FLAGS)
                self.answers[place] = Answer(label, unsure and not label, *others)

    def counts(self) -> Counter[str]:
        return Counter(answer.label for answer in self.answers.values() if answer.label)

    def write(self, row: int, answer: Answer) -> None:
        """Put a sample's answer in all of its rows, which are added if there are none."""
        sample = self._pool.samples[row]
        for number, place in enumerate(places_of(sample)):
            if not self._lines[place]:
                cells = rows_for(sample, self._spelt)[number]
                self._lines[place].append(self.sheet.append(cells | self._carried(row, cells)))
            for line in self._lines[place]:
                self._write(line, self.answers.get(place, NO_ANSWER), answer)
            self.answers[place] = answer

    def rename(self, old: str, new: str) -> None:
        for line in (line for lines in self._lines.values() for line in lines):
            for column in (self.column, _EARLIER):
                if tidy(self.sheet.get(line, column)) == old:
                    self.sheet.set(line, column, new)
        self.answers |= {
            p: a._replace(label=new) for p, a in self.answers.items() if a.label == old
        }

    def _write(self, line: int, before: Answer, after: Answer) -> None:
        earlier = self.sheet.get(line, _EARLIER)
        if earlier == after.label:
            self.sheet.set(line, _EARLIER, "")
        elif after.rechecked and before.label != after.label and not earlier:
            self.sheet.set(line, _EARLIER, before.label)
        self.sheet.set(line, self.column, after.label)
        for name, wanted in zip(_FLAGS, after[1:], strict=True):
            # Words of the person's own in such a cell stay.
            if self.sheet.get(line, name).lower() in (_YES, *_NO):
                self.sheet.set(line, name, _YES if wanted else "")

    def _flag(self, line: int, name: str) -> bool:
        return self.sheet.get(line, name).lower() not in _NO

    def _carried(self, row: int, own: dict[str, str]) -> dict[str, str]:
        """Give the user's other columns, such as the patient, which `train` needs too."""
        ours = set(map(loose, (*own, self.column)))
        return {
            name: cells[row]
            for name, cells in self._pool.dataset.columns.items()
            if loose(name) not in ours and not ("mask" in own and is_mask_column(name))
        }

    def _spelt(self, file: str) -> str:
        """Start at the table if the file lies under it, so that they can be moved together."""
        return Path(real_path(file).removeprefix(self._top or "")).as_posix()


def _require_same_kind(table: Table, pool: Pool) -> None:
    if "path" not in table.columns:
        raise DataError(
            f"{table.name} has no column 'path', so it cannot be added to. Name another table "
            "with -o. To take this one's labels over, give it as the images."
        )
    for name in () if pool.marker else ("object", "xmin"):
        if find_column(table.columns, name) and not find_column(pool.dataset.columns, name):
            raise DataError(
                f"{table.name} labels objects or tiles, but these images are whole. Give --masks, "
                "--tiles or the table of boxes as before, or name another table with -o."
            )


def _label_column(table: Table, asked: str | None) -> str:
    """Write where `train` reads, but never over a model's answers or a column that is a guess."""
    if named := asked and find_column(table.columns, asked):
        return named
    if is_predicted(table.columns):
        return "truth"
    if usual := next((name for name in LABEL_COLUMNS if name in table.columns), None):
        return usual
    try:
        likely = find_label_column(table, ["path"], NO_HINTS)
    except DataError:
        return "label"
    raise DataError(
        f"{table.name} has no column 'label'. If {likely!r} holds the labels, give "
        f"--label-column '{likely}'. If not, add an empty column 'label'."
    )
