"""Running a network over the tiles of images, in the way that suits its device."""

import contextlib
import functools
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...system.arrays import Features
from ...system.devices import Device, is_out_of_memory
from ...system.errors import ModelError
from .session import Graph, OnDevice, release_gpu_memory, upload

Tiles = NDArray[np.float32]

GPU_TILES = 64
"""Batches are padded to a power of two. That makes 7 sizes, and cuDNN keeps the plans of 8."""
_FEW_TILES = 16
"""Before a batch gets any smaller than this, other graphs make room for it."""

_gpu = threading.Lock()
"""Networks that ran at once would each need their working memory."""


class SharedTiles:
    """(C, side, side) tiles for several networks. A batch is uploaded for the first to want it."""

    def __init__(self, tiles: Tiles | Sequence[Tiles]) -> None:
        self.count = len(tiles)
        self.tiles = tiles
        self._uploaded: dict[tuple[int, int], OnDevice] = {}

    def batch(self, start: int, size: int, device: Device) -> OnDevice:
        """Give those from `start` on, and black ones where they do not reach to `size`."""
        if (start, size) not in self._uploaded:
            tiles = self.tiles[start : start + size]
            padded = np.zeros((size, *tiles[0].shape), np.float32)
            np.stack(list(tiles), out=padded[: len(tiles)])
            self._uploaded[start, size] = upload(padded, device)
        return self._uploaded[start, size]

    def release(self) -> None:
        self._uploaded.clear()


class Network(Graph):
    """A graph from tiles to features.

    On a CPU each core takes one tile at a time. Its maps then stay in that core's cache, and an
    int8 graph, which scales to its input, sees nothing of other images.
    """

    def __init__(
        self,
        source: Path | bytes,
        device: Device = "cpu",
        weights: Mapping[str, Path | bytes] | None = None,
    ) -> None:
        super().__init__(source, device, threads=1, weights=weights)
        self.takes_batches = device == "cuda"
        self.exact: Callable[[], Network] | None = None
        """For a float16 graph, gives the float32 one, which takes the tiles that overflow."""
        self._largest_batch = GPU_TILES

    def features(self, tiles: Tiles | SharedTiles) -> Features:
        """Give a row for each (C, side, side) tile."""
        shared = tiles if isinstance(tiles, SharedTiles) else SharedTiles(tiles)
        rows = self._in_batches(shared)
        if self.exact and (spoilt := np.flatnonzero(~np.isfinite(rows).all(axis=1)).tolist()):
            rows[spoilt] = self.exact().features(np.stack([shared.tiles[n] for n in spoilt]))
        return rows

    def _in_batches(self, shared: SharedTiles) -> Features:
        """When memory runs out, batches are halved."""
        rows, done = [], 0
        while done < shared.count:
            size = min(self._largest_batch, 1 << (shared.count - done - 1).bit_length())
            work = functools.partial(self._run_batch, shared, done, size)
            try:
                rows.append(work() if size > _FEW_TILES else self._making_room(work))
                done += size
                continue
            except ModelError as error:
                if size == 1 or not is_out_of_memory(error.__cause__ or error):
                    raise
            self._largest_batch = size // 2
            shared.release()
            release_gpu_memory()
        return np.concatenate(rows)[: shared.count]

    def _run_batch(self, shared: SharedTiles, start: int, size: int) -> Features:
        batch = shared.batch(start, size, self.device)  # While the GPU may have another.
        with _gpu if self.takes_batches else contextlib.nullcontext():
            return self._run({"tiles": batch})
