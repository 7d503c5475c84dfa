"""A CSV file as its cells were typed, so that changing some leaves all the others as they are."""

import contextlib
import csv
import io
from pathlib import Path

from ...inputs.datasets.hints import NO_HINTS
from ...inputs.datasets.tables.headers import Wanted
from ...inputs.datasets.tables.reading import find_layout, read_table
from ...inputs.spelling import loose
from ...inputs.spreadsheet import escape, unescape
from ...inputs.text import decode_text
from ...models.batch.formats import given_cell


class Sheet:
    """It keeps titles above the header, blank rows, nameless columns and the separator."""

    def __init__(self, path: Path, content: bytes) -> None:
        text, self._encoding = decode_text(content, path)
        self.table = read_table(path, content=content)
        """As `train` reads it, before any change."""
        self._delimiter, above = find_layout(path, text, Wanted.of(NO_HINTS, labelled=True))
        lines = io.StringIO(text)
        self._titles = [next(lines).rstrip("\n") for _ in range(above)]
        reader = csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True)
        self._header, *self._lines = reader
        self._columns = {loose(unescape(name)): n for n, name in enumerate(self._header)}
        self.lines = [number - above - 2 for number in self.table.rows]
        """The line of each of the table's rows."""

    def get(self, line: int, column: str) -> str:
        cells, place = self._lines[line], self._columns.get(loose(column))
        return "" if place is None or place >= len(cells) else unescape(cells[place].strip())

    def set(self, line: int, column: str, text: str) -> None:
        """Add the column if need be. A cell that reads the same already stays as it is."""
        if self.get(line, column) != text:
            cells, place = self._lines[line], self.require(column)
            cells += [""] * (place + 1 - len(cells))
            cells[place] = given_cell(text)

    def require(self, column: str) -> int:
        if loose(column) not in self._columns:
            self._columns[loose(column)] = len(self._header)
            self._header.append(escape(column))
        return self._columns[loose(column)]

    def append(self, cells: dict[str, str]) -> int:
        self._lines.append([])
        for column, text in cells.items():
            self.set(len(self._lines) - 1, column, text)
        return len(self._lines) - 1

    def content(self) -> bytes:
        file = io.StringIO()
        file.writelines(f"{title}\r\n" for title in self._titles)
        width = len(self._header)
        padded = (cells + [""] * (width - len(cells)) for cells in (self._header, *self._lines))
        csv.writer(file, delimiter=self._delimiter).writerows(padded)
        # A code page is only a guess, and writing it back leaves the bytes right if it is wrong.
        if not self._encoding.startswith("utf"):
            with contextlib.suppress(UnicodeError):
                return file.getvalue().encode(self._encoding)
        return file.getvalue().encode("utf-8-sig")
