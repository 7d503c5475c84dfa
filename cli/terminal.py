"""What the command line prints: plain text, tables and progress bars."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

from rich import box, progress
from rich.console import Console
from rich.table import Table

from ..system.errors import OutputError
from ..system.progress import Progress

T = TypeVar("T")


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Go on in silence: a reader that has seen enough, such as `head`, must not cost a run."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())

    def print(self, *objects: Any, **options: Any) -> None:
        try:
            super().print(*objects, **options)
        except OSError as error:
            self.on_broken_pipe()
            raise OutputError(f"Cannot write to {self.file.name}: {error.strerror}.") from error


# File names and labels are printed as they are, never read as markup.
_stdout = _Console(markup=False, highlight=False, emoji=False)
_stderr = _Console(markup=False, highlight=False, emoji=False, stderr=True)
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def say(message: str = "") -> None:
    _stdout.print(_printable(message), soft_wrap=True)


def complain(message: str) -> None:
    _stderr.print(_printable(message), style="red", soft_wrap=True)


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD)
    for title in header:
        table.add_column(_printable(title), overflow="fold")
    for row in rows:
        table.add_row(*(_printable(str(cell)) for cell in row))
    _stdout.print(table)


class Bars(Progress):
    """A bar with the time remaining, which leaves one line with the time taken."""

    def track(self, items: Iterable[T], *, total: int, label: str) -> Iterator[T]:
        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(bar_width=20),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(elapsed_when_finished=True),
            console=_stdout,
            disable=total == 0,
            refresh_per_second=2,
        )
        with bar:
            task = bar.add_task(_printable(label), total=total)
            for item in items:
                yield item
                bar.advance(task)

    def say(self, message: str) -> None:
        say(message)


def _printable(text: str) -> str:
    """Spell out what the output's encoding lacks, and controls that could drive the terminal."""
    text = text.replace("\N{NO-BREAK SPACE}", " ")  # So that a search of the output finds it.
    text = _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)
    return text.encode(_stdout.encoding, "backslashreplace").decode(_stdout.encoding)
