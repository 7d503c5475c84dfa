"""Pixels that are kept on disk between epochs, so that memory does not grow with the set."""

import contextlib
import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...cache.entries import cache_root

MOST_BYTES = 20 * 10**9
_SHARE_OF_FREE_DISK = 0.25

Window = NDArray[np.float32]
"""The (Y, X, C) part of an image that one tile shows, not yet resized."""


class _Place(NamedTuple):
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


class Spool:
    """Each image's windows, without loss, for as many images as fit. Threads may share it.

    The file is read and not mapped, since mapped pages would count as the process's memory.
    """

    def __init__(self, file: IO[bytes], room: int) -> None:
        self.is_full = False
        self._file = file
        self._room = room
        self._end = 0
        self._places: dict[int, list[_Place]] = {}
        self._lock = threading.Lock()

    def count(self, image: int) -> int:
        """Count an image's windows. One that is not kept has none."""
        return len(self._places.get(image, ()))

    def write(self, image: int, windows: Sequence[Window]) -> None:
        """Keep an image, unless the room or the disk is used up."""
        if self.is_full:
            return
        packed, places = list(map(_narrowest, windows)), []
        with self._lock:
            for window in packed:
                places.append(_Place(self._end, window.shape, window.dtype))
                if not self._append(window):
                    self.is_full = True
                    return
            self._places[image] = places

    def read(self, image: int, numbers: Iterable[int]) -> Iterator[Window]:
        for number in numbers:
            offset, shape, dtype = self._places[image][number]
            with self._lock:
                self._file.seek(offset)
                content = self._file.read(int(np.prod(shape)) * dtype.itemsize)
            yield np.frombuffer(content, dtype).reshape(shape).astype(np.float32)

    def close(self) -> None:
        with self._lock:  # Threads may still be reading ahead.
            self._file.close()

    def _append(self, window: NDArray[Any]) -> bool:
        start, self._end = self._end, self._end + window.nbytes
        with contextlib.suppress(OSError):  # A quota does not show in the free space.
            self._file.seek(start)
            return self._end <= self._room and self._file.write(window.tobytes()) == window.nbytes
        return False


@contextlib.contextmanager
def open_spool() -> Iterator[Spool]:
    """Lend one in a nameless file, beside the cache: the system's folder for such may be memory."""
    cache_root().mkdir(parents=True, exist_ok=True)
    room = min(MOST_BYTES, int(_SHARE_OF_FREE_DISK * shutil.disk_usage(cache_root()).free))
    with (
        tempfile.TemporaryFile(dir=cache_root(), buffering=0) as file,
        contextlib.closing(Spool(file, room)) as spool,
    ):
        yield spool


def _narrowest(window: Window) -> NDArray[Any]:
    copies = (window.astype(dtype) for dtype in (np.uint8, np.float16))
    return next((copy for copy in copies if np.array_equal(copy, window)), window)
