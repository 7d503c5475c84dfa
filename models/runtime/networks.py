"""Running a network over the tiles of images, in the way that suits its device."""

from collections.abc import Mapping, Sequence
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


class SharedTiles:
    """(C, side, side) tiles for several networks. A batch is uploaded for the first to want it."""

    def __init__(self, tiles: Tiles | Sequence[Tiles]) -> None:
        self.count = len(tiles)
        self._tiles = tiles
        self._uploaded: dict[tuple[int, int], OnDevice] = {}

    def batch(self, start: int, size: int, device: Device) -> OnDevice:
        """Give those from `start` on, and black ones where they do not reach to `size`."""
        if (start, size) not in self._uploaded:
            tiles = self._tiles[start : start + size]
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
        self._largest_batch = GPU_TILES

    def features(self, tiles: Tiles | SharedTiles) -> Features:
        """Give a row for each (C, side, side) tile. When memory runs out, batches are halved."""
        shared = tiles if isinstance(tiles, SharedTiles) else SharedTiles(tiles)
        rows, done = [], 0
        while done < shared.count:
            size = min(self._largest_batch, 1 << (shared.count - done - 1).bit_length())
            try:
                rows.append(self.run({"tiles": shared.batch(done, size, self.device)}))
                done += size
                continue
            except ModelError as error:
                if size == 1 or not is_out_of_memory(error.__cause__ or error):
                    raise
            self._largest_batch = size // 2
            shared.release()
            release_gpu_memory()
        return np.concatenate(rows)[: shared.count]
