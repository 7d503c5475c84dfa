"""Rows of scores as CSV, JSON Lines or Parquet, written and read as a stream."""

import csv
import itertools
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol

from ..inputs.spreadsheet import escape, unescape
from ..system.errors import OutputError

Columns = Mapping[str, type]
Row = Mapping[str, Any]

_ROWS_PER_GROUP = 4096


class Format(Protocol):
    """A way to keep rows whose cells are text, numbers, flags or None."""

    def opening(self, columns: Iterable[str]) -> bytes:
        """Give the first bytes of a file whose columns begin with these."""

    def write(self, path: Path, columns: Columns, rows: Iterable[Row]) -> None: ...

    def read(self, path: Path) -> Iterator[Row]:
        """Yield the rows, or raise ValueError. Numbers may come back as text."""


class _Csv:
    encoding = "utf-8-sig"  # Without the mark, Excel misreads every name outside ASCII.

    def opening(self, columns: Iterable[str]) -> bytes:
        return ",".join(columns).encode(self.encoding)

    def write(self, path: Path, columns: Columns, rows: Iterable[Row]) -> None:
        with path.open("w", newline="", encoding=self.encoding) as file:
            writer = csv.writer(file)
            writer.writerow(map(escape, columns))
            writer.writerows([self._cell(row[name]) for name in columns] for row in rows)

    def read(self, path: Path) -> Iterator[Row]:
        with path.open(newline="", encoding=self.encoding) as file:
            try:
                header, *_ = itertools.islice(lines := csv.reader(file), 1)
                for line in filter(None, lines):
                    yield dict(zip(map(unescape, header), map(unescape, line), strict=True))
            except csv.Error as error:
                raise ValueError(error) from error

    @staticmethod
    def _cell(value: object) -> str:
        match value:
            case None:
                return ""
            case bool():
                return str(value).lower()
            case float():
                return f"{value:.6f}"
        return escape(str(value))


class _JsonLines:
    def opening(self, columns: Iterable[str]) -> bytes:
        return f'{{"{next(iter(columns))}": '.encode()

    def write(self, path: Path, columns: Columns, rows: Iterable[Row]) -> None:
        with path.open("w", newline="", encoding="ascii") as file:
            file.writelines(f"{json.dumps(row)}\n" for row in rows)

    def read(self, path: Path) -> Iterator[Row]:
        with path.open("rb") as file:
            yield from map(json.loads, filter(bytes.strip, file))


class _Parquet:
    def opening(self, columns: Iterable[str]) -> bytes:
        return b"PAR1"

    def write(self, path: Path, columns: Columns, rows: Iterable[Row]) -> None:
        import pyarrow
        from pyarrow import parquet

        types = {str: "string", float: "float64", int: "int64", bool: "bool"}
        schema = pyarrow.schema({name: types[kind] for name, kind in columns.items()})
        remaining = iter(rows)
        with path.open("wb") as file, parquet.ParquetWriter(file, schema) as writer:
            while group := list(itertools.islice(remaining, _ROWS_PER_GROUP)):
                writer.write_table(pyarrow.Table.from_pylist(group, schema))

    def read(self, path: Path) -> Iterator[Row]:
        from pyarrow import parquet

        with path.open("rb") as file:
            for group in parquet.ParquetFile(file).iter_batches(_ROWS_PER_GROUP):
                yield from group.to_pylist()


_FORMATS: dict[str, Format] = {
    ".jsonl": _JsonLines(),
    ".ndjson": _JsonLines(),
    ".parquet": _Parquet(),
}


def format_of(path: Path) -> Format:
    """Go by the suffix, and never write CSV under the name of another format."""
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xls", ".tsv", ".json", ".gz", ".pq", ".feather"):
        raise OutputError(
            f"Scores are written as CSV, Parquet or JSON Lines, so name the file {path.stem}.csv, "
            f"{path.stem}.parquet or {path.stem}.jsonl."
        )
    return _FORMATS.get(suffix, _Csv())
