"""Rows of scores as CSV, JSON Lines or Parquet, written as a stream."""

import csv
import itertools
import json
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from ...inputs.spreadsheet import escape
from ...system.errors import OutputError
from ..columns import Given

Columns = Mapping[str, type]
Row = Mapping[str, Any]

_ROWS_PER_GROUP = 4096
_NEGATIVE = re.compile(r"-[0-9]*[.,]?[0-9]+([eE][+-]?[0-9]+)?")


def _write_csv(path: Path, columns: Columns, rows: Iterable[Row]) -> None:
    # Without the byte-order mark, Excel misreads every name outside ASCII.
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file)
        writer.writerow(map(escape, columns))
        writer.writerows([_cell(row[n], kind) for n, kind in columns.items()] for row in rows)


def _cell(value: object, kind: type) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.6f}"
    return "" if value is None else (given_cell if kind in (int, Given) else escape)(str(value))


def given_cell(text: str) -> str:
    """Escape a cell of the user's, unless it is a negative measurement, which is no formula."""
    return text if _NEGATIVE.fullmatch(text) else escape(text)


def _write_json_lines(path: Path, columns: Columns, rows: Iterable[Row]) -> None:
    with path.open("w", newline="", encoding="ascii") as file:
        file.writelines(f"{json.dumps(row)}\n" for row in rows)


def _write_parquet(path: Path, columns: Columns, rows: Iterable[Row]) -> None:
    import pyarrow
    from pyarrow import parquet

    types = {str: "string", Given: "string", float: "float64", int: "int64", bool: "bool"}
    schema = pyarrow.schema({name: types[kind] for name, kind in columns.items()})
    remaining = iter(rows)
    with path.open("wb") as file, parquet.ParquetWriter(file, schema) as writer:
        while group := list(itertools.islice(remaining, _ROWS_PER_GROUP)):
            writer.write_table(pyarrow.Table.from_pylist(group, schema))


_WRITERS = {
    **dict.fromkeys(["", ".csv"], _write_csv),
    **dict.fromkeys([".jsonl", ".ndjson"], _write_json_lines),
    ".parquet": _write_parquet,
}


def writer_for(path: Path) -> Callable[[Path, Columns, Iterable[Row]], None]:
    """Go by the suffix, and never write CSV under the name of another format."""
    if (suffix := path.suffix.lower()) not in _WRITERS:
        raise OutputError(
            f"Scores are written as CSV, Parquet or JSON Lines, so name the file {path.stem}.csv, "
            f"{path.stem}.parquet or {path.stem}.jsonl. Objects can also go to {path.stem}.geojson."
        )
    return _WRITERS[suffix]
