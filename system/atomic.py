"""Results that appear whole or not at all."""

import contextlib
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

from .errors import OutputError

SCRATCH_PREFIX = ".bioensemble-"


@contextlib.contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Lend a hidden folder inside `parent`, from which renaming into `parent` is atomic."""
    # Not tempfile, whose folders are private to their owner and stay so when renamed.
    folder = parent / f"{SCRATCH_PREFIX}{uuid.uuid4().hex}"
    try:
        folder.mkdir(parents=True)
    except OSError as error:
        raise OutputError(f"Cannot write in {parent}: {error.strerror}.") from error
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Lend a file name to write to, which becomes `path` if the block ends well."""
    path = path.resolve()  # Write through a link, not over it.
    with scratch_folder(path.parent) as folder:
        yield folder / path.name
        (folder / path.name).replace(path)


def require_writable(path: Path) -> None:
    """Refuse now, rather than after the work, a path that cannot be created."""
    nearest = next(parent for parent in path.resolve().parents if parent.exists())
    with scratch_folder(nearest):
        pass


def require_ours(path: Path, *, opening: bytes, kind: str) -> None:
    """Refuse to replace a file unless it is empty or opens as ours of that kind do."""
    if path.exists():
        if not path.is_file():
            raise OutputError(f"{path} is not a file. Name a file for the {kind}.")
        with path.open("rb") as file:
            if file.read(len(opening)) not in (b"", opening):
                raise OutputError(
                    f"{path} exists and is not a {kind} as bioensemble writes it, so it is left "
                    "alone. Choose another name, or delete it."
                )
    require_writable(path)
