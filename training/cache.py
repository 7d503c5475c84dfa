"""Finished work, kept under a hash of everything that went into it."""

import contextlib
import hashlib
import os
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from filelock import BaseFileLock, FileLock
from platformdirs import user_cache_path
from pydantic_core import to_json

from ..system.atomic import scratch_folder
from ..system.environment import CACHE_VARIABLE

REVISION = 2
"""Raise this with any change to what a feature or a trained member comes out as."""

KEY_LENGTH = 32


def cache_root() -> Path:
    chosen = os.environ.get(CACHE_VARIABLE)
    return Path(chosen).expanduser() if chosen else user_cache_path("bioensemble")


def cache_lock() -> BaseFileLock:
    """Held to mark an entry as used and to remove one, so that the two never cross."""
    return FileLock(cache_root() / ".bioensemble.lock")


def cache_entry(shelf: str, *ingredients: object) -> Path:
    """Name the folder for the result of these JSON-able ingredients. It may not exist yet.

    If it does, it is marked as used, and stays until this run ends.
    """
    key = hashlib.sha256(to_json([version("bioensemble"), REVISION, *ingredients])).hexdigest()
    entry = cache_root() / shelf / key[:KEY_LENGTH]
    with cache_lock(), contextlib.suppress(FileNotFoundError):
        os.utime(entry)
    return entry


def build_once(entry: Path, build: Callable[[Path], object]) -> Path:
    """Have `build` fill the entry unless it exists. A killed build leaves no entry."""
    if not entry.exists():
        with scratch_folder(entry.parent) as draft:
            build(draft)
            try:
                draft.rename(entry)
            except OSError:
                if not entry.exists():  # Else another run got there first.
                    raise
    return entry
