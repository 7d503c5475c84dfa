"""Label tables in CSV, TSV, xlsx and DataFrames, as text in named columns."""

import csv
import datetime
import io
import itertools
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL.Image import Image

from ....system.errors import DataError
from ...spelling import is_missing, loose, tidy
from ...spreadsheet import unescape
from ...text import decode_text, read_bytes
from ..hints import NO_HINTS, Hints
from .headers import LABEL_COLUMNS, Header, Wanted, names_files

DELIMITERS = ",;\t|"
ROWS_ABOVE_HEADER = 50
MAX_ROWS = 1_000_000
MAX_CELLS = 20_000_000
MAX_UNPACKED_BYTES = 500_000_000
FORMULA_ERRORS = frozenset({"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"})
"""What a failed lookup leaves in a cell. It counts as empty, and never becomes a class."""
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')

NumberedRows = Iterator[tuple[int, list[str]]]
"""From the header on."""


@dataclass(frozen=True)
class Table:
    """Columns of equal length. `path`, `label` and `truth` are named exactly so."""

    name: str
    folder: Path
    """Where its paths start."""
    columns: dict[str, tuple[str, ...]]
    rows: tuple[int, ...]
    """The number that a spreadsheet shows beside each row, or its position in a DataFrame."""
    encoding: str = "utf-8"

    def take(self, rows: Sequence[int]) -> Self:
        columns = {name: tuple(cells[row] for row in rows) for name, cells in self.columns.items()}
        return replace(self, columns=columns, rows=tuple(self.rows[row] for row in rows))

    def row_error(self, row: int, fault: str) -> DataError:
        return DataError(f"Row {self.rows[row]} of {self.name} has {fault}, or delete the row.")


def read_table(
    path: Path, hints: Hints = NO_HINTS, *, labelled: bool = True, content: bytes | None = None
) -> Table:
    """Read the rows under the header, from the file's `content` if that is at hand."""
    content, wanted = content or read_bytes(path), Wanted.of(hints, labelled=labelled)
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise DataError(f"{path} is an old or locked Excel file. Save it as xlsx or CSV.")
    if content.startswith(b"PK\x03\x04"):
        return _tabulate(path, _workbook_rows(path, content, wanted))
    text, encoding = decode_text(content, path)
    return replace(_tabulate(path, _text_rows(path, text, wanted)), encoding=encoding)


def is_frame(data: object) -> bool:
    """Tell a DataFrame of pandas, Polars or Arrow, or a dict of columns."""
    return isinstance(data, Mapping) or hasattr(type(data), "columns")


def read_frame(frame: Any) -> Table:
    """Read a DataFrame as if it were saved in the working directory."""
    names = list(getattr(frame, "column_names", getattr(frame, "columns", frame)))
    header, source = list(map(str, names)), Path("the DataFrame")
    values = [list(np.atleast_1d(np.asarray(frame[name]))) for name in names]
    for name, cells in zip(header, values, strict=True):
        files = loose(name) == "path" if "path" in map(loose, header) else names_files(name)
        if files and any(isinstance(cell, np.ndarray | Image) for cell in cells):
            raise DataError(f"The column {name!r} of {source} holds images. Give them as a list.")
    if len(set(map(len, values))) > 1:
        raise DataError(f"The columns of {source} differ in length. Give a value for each image.")
    rows = map(list, zip(*map(_as_saved, values), strict=True))
    return _tabulate(source, enumerate([header, *rows], start=-1))


def _as_saved(values: Sequence[Any]) -> list[str]:
    """Spell a column's values. Whole numbers beside a gap are integers that became floats."""
    cells = ["" if is_missing(value) else str(value) for value in values]
    floats = all(isinstance(value, float) for value in values)
    widened = floats and "" in cells and all(cell.endswith(".0") for cell in cells if cell)
    return [cell.removesuffix(".0") for cell in cells] if widened else cells


def find_layout(path: Path, text: str, wanted: Wanted) -> tuple[str, int]:
    """Give the separator, and the number of lines above the header."""
    top = text.split("\n", ROWS_ABOVE_HEADER + 1)[: ROWS_ABOVE_HEADER + 1]
    headers = {
        delimiter: header
        for delimiter in DELIMITERS
        # A title need not be valid CSV.
        if (header := wanted.find([_split(line, delimiter) for line in top]))
        and (header.width != 1 or set(DELIMITERS).isdisjoint(top[header.rows_above]))
    }
    if not headers:
        raise _no_header(path, next((line for line in top if line.strip()), ""))
    delimiter = max(headers, key=lambda delimiter: headers[delimiter].rank)
    return delimiter, headers[delimiter].rows_above


def _text_rows(path: Path, text: str, wanted: Wanted) -> NumberedRows:
    delimiter, above = find_layout(path, text, wanted)
    lines = itertools.islice(io.StringIO(text), above, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        yield from enumerate(reader, start=above + 1)
    except csv.Error as error:
        raise DataError(
            f"{path} cannot be read at line {above + reader.line_num}: {error}. "
            "Look for a stray quotation mark on or above that line."
        ) from error


def _split(line: str, delimiter: str) -> list[str]:
    unquoted = re.sub('"[^"]*"', lambda quoted: quoted[0].replace(delimiter, " "), line)
    return [cell.strip('" ') for cell in unquoted.split(delimiter)]


def _workbook_rows(path: Path, content: bytes, wanted: Wanted) -> NumberedRows:
    """Stream the rows. Readers that build a sheet whole can be undone by one far-off cell."""
    import openpyxl  # Slow to import, and scoring never needs it.

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise _too_large(path)
        workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        headers = {s: header for s in workbook.worksheets if (header := _header_of(s, wanted))}
        best = max((header.standing for header in headers.values()), default=None)
        sheets = [sheet for sheet, header in headers.items() if header.standing == best]
        if len(sheets) > 1:
            raise DataError(
                f"{path} has labels on several sheets ({', '.join(s.title for s in sheets)}). "
                "Save the one to use as a file of its own."
            )
        if sheets:
            yield from itertools.islice(_unmerged(sheets[0]), headers[sheets[0]].rows_above, None)
    except DataError:
        raise
    except Exception as error:  # Damage surfaces as zip, XML, key, type and value errors.
        raise DataError(
            f"{path} cannot be read as a workbook ({error}). Save it again as xlsx or CSV."
        ) from error


def _header_of(sheet: Any, wanted: Wanted) -> Header | None:
    top = itertools.islice(_sheet_rows(sheet), ROWS_ABOVE_HEADER + 1)
    return wanted.find(list(top)) if sheet.sheet_state == "visible" else None


def _unmerged(sheet: Any) -> NumberedRows:
    """Give a merged cell's value to each row that shows it. The file has it in the first only."""
    from openpyxl.utils import column_index_from_string

    starts = defaultdict(list)
    with sheet._get_source() as source:  # A streamed sheet has no `merged_cells`.
        for column, first, last in _MERGED.findall(source.read()):
            starts[int(first)].append((column_index_from_string(column.decode()) - 1, int(last)))
    merged: dict[int, tuple[int, str]] = {}
    for number, cells in enumerate(_sheet_rows(sheet), start=1):
        merged = {place: (last, text) for place, (last, text) in merged.items() if last >= number}
        for place, (_, text) in merged.items() if any(cells) else ():
            cells += [""] * (place + 1 - len(cells))
            cells[place] = text
        merged |= {p: (last, cells[p]) for p, last in starts.get(number, ()) if p < len(cells)}
        yield number, cells


def _sheet_rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs declare too few rows, and the rest would be lost.
    return (list(map(_as_shown, row)) for row in sheet.iter_rows())


def _as_shown(cell: Any) -> str:
    """Spell a cell as Excel would in a CSV file."""
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        text = f"{value:.15g}" if isinstance(value, float) else str(value)
        padded = text.isdecimal() and re.fullmatch("0+", cell.number_format or "")
        return text.zfill(len(cell.number_format)) if padded else text
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)


def _tabulate(path: Path, numbered: NumberedRows) -> Table:
    _, header = next(numbered, (0, []))
    if not (places := _places(path, header)):
        raise _no_header(path, "")
    width = max(places.values()) + 1
    kept: dict[int, list[str]] = {}
    seen = 0
    telling = (
        {places["path"]: "path"} if "path" in places else {p: loose(n) for n, p in places.items()}
    )
    for number, raw in numbered:
        seen += max(len(raw), width) if any(raw) else len(raw) + 1
        if seen > MAX_CELLS:
            raise _too_large(path)
        cells = [_content(cell) if cell else "" for cell in raw]
        if not any(cells) or _repeats_header(cells, telling):
            continue
        if any(cells[len(header) :]):
            raise DataError(
                f"Row {number} of {path} has more cells than the header. "
                "Put quotation marks around a name that holds the separator."
            )
        kept[number] = cells[:width] + [""] * (width - len(cells))
        if len(kept) > MAX_ROWS:
            raise _too_large(path)
    columns = {name: tuple(row[place] for row in kept.values()) for name, place in places.items()}
    return Table(str(path), path.parent, columns, tuple(kept))


def _repeats_header(cells: Sequence[str], names: Mapping[int, str]) -> bool:
    """Tables that were joined do, each in its own spelling."""
    return all(place < len(cells) and loose(cells[place]) == name for place, name in names.items())


def _content(cell: str) -> str:
    text = cell.strip()
    return "" if text in FORMULA_ERRORS else unescape(text)


def _places(path: Path, header: Sequence[str]) -> dict[str, int]:
    places: dict[str, int] = {}
    seen = set()
    for place, cell in enumerate(header):
        key = loose(cell)
        if key in seen:
            raise DataError(f"{path} has two columns named {tidy(cell)!r}. Rename or remove one.")
        if key:
            seen.add(key)
            places[key if key in ("path", *LABEL_COLUMNS) else tidy(unescape(cell))] = place
    return places


def _no_header(path: Path, first_line: str) -> DataError:
    found = f" It begins with {first_line[:80]!r}." if first_line else ""
    return DataError(
        f"{path} has no header row.{found} Add a row that names the column of image files 'path', "
        "and that of classes 'label'."
    )


def _too_large(path: Path) -> DataError:
    return DataError(
        f"{path} is past the limit of {MAX_ROWS:,} rows, {MAX_CELLS:,} cells or "
        f"{MAX_UNPACKED_BYTES:,} bytes unpacked. Remove the rows and columns that are not needed."
    )
