"""The table on disk, which other tabs, processes and spreadsheets change too."""

import contextlib
import os
import shutil
import threading
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from ...inputs.datasets.hints import Hints
from ...inputs.spelling import tidy
from ...inputs.text import read_bytes
from ...system.atomic import replacing, require_writable, taking_turn
from ...system.errors import DataError, OutputError
from ..pool import Pool
from .answers import NO_ANSWER, Answer, Answers
from .classes import Classes
from .draft import Draft

_NEW = b"path,label\r\n"


class Change(NamedTuple):
    row: int
    answer: Answer
    only_if: Answer | None = None
    """An undo must not take back what another tab has said since."""


class LabelStore:
    """Each change is made to the file as it is at that moment, and is on disk when it returns."""

    _classes: Classes

    def __init__(
        self, path: Path, pool: Pool, hints: Hints, model_classes: Sequence[str] = ()
    ) -> None:
        self.path = path
        self._classes_file = path.with_name(f".{path.name}.classes.json")
        self._pool, self._hints, self._model_classes = pool, hints, model_classes
        self._rows = {place: row for row, place in enumerate(pool.places)}
        self._lock = threading.Lock()
        self._stored = _read(path) or _NEW, _read(self._classes_file) if _read(path) else b""
        """The two files, as they were last read or written."""
        self._parse(self._stored)

    @property
    def label_column(self) -> str:
        return self._draft.column

    def read(self) -> Answers:
        """Give the same object until something changes."""
        with self._lock:
            self._refresh()
            return self._answers

    def take_over(self, labels: Sequence[str]) -> int:
        """Add the samples that came with a label and have no row yet, and count them."""
        if not any(labels):
            return 0
        with self._editing():
            places = self._pool.places
            rows = [
                r for r, its in enumerate(labels) if its and places[r] not in self._draft.answers
            ]
            for row in rows:
                self._draft.write(row, Answer(labels[row]))
        return len(rows)

    def change(self, changes: Sequence[Change]) -> None:
        with self._editing():
            for row, answer, only_if in changes:
                before = self._draft.answers.get(self._pool.places[row], NO_ANSWER)
                if only_if and (self._class_for(only_if.label), only_if.unsure) != before[:2]:
                    continue
                if label := self._class_for(answer.label):
                    self._classes = self._classes.adding(label)
                drawn = answer.random_sample or before.random_sample
                self._draft.write(row, answer._replace(label=label, random_sample=drawn))

    def add_class(self, name: str) -> None:
        with self._editing():
            self._classes = self._classes.adding(name)

    def rename_class(self, old: str, new: str) -> None:
        with self._editing():
            self._classes = self._classes.renaming(old, tidy(new))
            self._draft.rename(old, tidy(new))

    def remove_class(self, name: str) -> None:
        with self._editing():
            if count := self._draft.counts()[name]:
                raise DataError(f"{name!r} is the label of {count:,}. Give those another first.")
            self._classes = self._classes.renaming(name, None)

    def _class_for(self, label: str) -> str:
        """Another tab may have renamed it."""
        label = tidy(label)
        return label if label in self._classes.names else self._classes.renamed.get(label) or label

    @contextlib.contextmanager
    def _editing(self) -> Iterator[None]:
        with self._lock, taking_turn(self.path.resolve().parent):
            self._refresh()
            try:
                yield
                self._settle_classes()
                stored = self._draft.sheet.content(), self._classes.model_dump_json().encode()
                for path, content in zip((self.path, self._classes_file), stored, strict=True):
                    if content != _read(path):
                        _write(path, content)
            except BaseException:
                self._parse(self._stored)
                raise
            self._publish(stored)

    def _refresh(self) -> None:
        """A table that has gone or is empty, as while it is being saved, stays as it was known."""
        try:
            table = _read(self.path)
            if table and (stored := (table, _read(self._classes_file))) != self._stored:
                self._parse(stored)
        except DataError as error:
            raise OutputError(str(error)) from error

    def _parse(self, stored: tuple[bytes, bytes]) -> None:
        self._draft = Draft(self.path, stored[0], self._pool, self._hints)
        self._classes = Classes()
        with contextlib.suppress(ValidationError):  # It holds nothing that is worth a refusal.
            self._classes = Classes.model_validate_json(stored[1])
        self._settle_classes()
        self._publish(stored)

    def _settle_classes(self) -> None:
        self._classes = self._classes.following(sorted(self._draft.counts()))
        self._classes = self._classes.including(map(self._classes.current, self._model_classes))

    def _publish(self, stored: tuple[bytes, bytes]) -> None:
        answers = self._draft.answers.items()
        self._stored = stored
        self._answers = Answers(
            {self._rows[place]: answer for place, answer in answers if place in self._rows},
            self._classes,
            Counter(a.label for place, a in answers if a.label and place not in self._rows),
            f"{zlib.crc32(b''.join(stored)):08x}",
        )


def require_csv(path: Path) -> None:
    """Refuse, before any work, a table that could not be written."""
    if path.suffix.lower() != ".csv":
        raise OutputError(
            f"Labels are written as CSV, so name the table {path.stem or 'labels'}.csv. To take "
            "over the labels of a table in another format, give it as the images."
        )
    require_writable(path)


def _read(path: Path) -> bytes:
    return read_bytes(path) if path.exists() else b""


def _write(path: Path, content: bytes) -> None:
    try:
        with replacing(path) as draft, draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())  # Else a power cut could leave an empty table.
            if path.exists():
                shutil.copymode(path, draft)
    except OSError as error:
        raise OutputError(
            f"Cannot write {path}: {error.strerror}. If a spreadsheet has it open, close that."
        ) from error
