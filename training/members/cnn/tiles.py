"""Shuffled batches of tiles, decoded as they are needed, so memory is flat in the set's size."""

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ....inputs.images.fields import Sharing, by_field
from ....inputs.images.reader import Sample
from ....inputs.preprocessing.image_stats import Decoded
from ....inputs.preprocessing.plan import Preprocessing
from ....inputs.preprocessing.tiling import resampled
from ....system.arrays import Rows
from ....system.threads import map_ahead
from ...data.dataset import CheckedDataset
from .settings import CnnSettings
from .spool import Spool, Window, open_spool

TILES_PER_VISIT = 4
"""Drawn from a large field in each epoch. More would crowd a batch."""

TileBatch = tuple[NDArray[np.float32], Rows]


@dataclass(frozen=True)
class TiledImage:
    """A labelled image and how to read it."""

    source: Sample
    preprocessing: Preprocessing
    target: int
    draws: int
    """How many of its tiles an epoch holds."""

    def windows(self, opened: Sharing[Decoded] | None = None) -> list[Window]:
        """Decode it, and cut out what each of its tiles shows."""
        image, tiling = self.preprocessing.load(opened or self.source), self.preprocessing.tiling
        if self.source.object:  # There are many, and half precision halves their room on disk.
            image = image.astype(np.float16).astype(np.float32)
        image = tiling.framed(image)
        return [image[window] for window in tiling.windows(*image.shape[:2])]

    def tile(self, window: Window) -> NDArray[np.float32]:
        side = self.preprocessing.tiling.side
        return np.ascontiguousarray(resampled(window, side, side).transpose(2, 0, 1))


@dataclass(frozen=True)
class TileDataset:
    """What a network is tuned on."""

    images: Sequence[TiledImage]
    classes: int
    of_patches: bool = False
    """Whether a part of a tile shows its class too. Objects cut out at their own sizes may not."""
    spool: Spool | None = None

    @classmethod
    def of(cls, dataset: CheckedDataset, preprocessing: Preprocessing) -> Self:
        counts = map(preprocessing.count_tiles, dataset.facts)
        images = [
            TiledImage(source, preprocessing, int(target), min(count, TILES_PER_VISIT))
            for source, target, count in zip(dataset.images, dataset.targets, counts, strict=True)
        ]
        areas = [math.prod(preprocessing.shape_of(facts)) for facts in dataset.facts]
        small, large = np.percentile(areas, [10, 90])
        of_patches = not preprocessing.tiling.whole_up_to or large < 1.5 * small
        return cls(images, len(dataset.classes), bool(of_patches) and not preprocessing.crop)

    @classmethod
    def union(cls, datasets: Sequence[CheckedDataset], side: int) -> Self:
        """Join sets at one tile size, each with its own classes and scaling."""
        images, classes, of_patches = [], 0, True
        for dataset in datasets:
            own = dataset.fit_preprocessing()
            tiling = own.tiling.model_copy(update={"side": side})
            part = cls.of(dataset, own.model_copy(update={"tiling": tiling}))
            images += [replace(image, target=image.target + classes) for image in part.images]
            classes += part.classes
            of_patches &= part.of_patches
        return cls(images, classes, of_patches)

    @property
    def tiles_per_epoch(self) -> int:
        return sum(image.draws for image in self.images)

    @property
    def class_shares(self) -> NDArray[np.float64]:
        targets, draws = zip(*((e.target, e.draws) for e in self.images), strict=True)
        return np.bincount(targets, draws, self.classes) / self.tiles_per_epoch

    def epochs(self, member: CnnSettings) -> int:
        return member.epochs or min(max(round(member.shown / self.tiles_per_epoch), 4), 30)

    def batches_per_epoch(self, batch_size: int) -> int:
        return math.ceil(self.tiles_per_epoch / batch_size)

    @contextlib.contextmanager
    def decoding_once(self) -> Iterator[Self]:
        """Lend a copy whose epochs are the same, but which keeps what it has decoded on disk."""
        with open_spool() as spool:
            self._cut_objects(spool)
            yield replace(self, spool=spool)

    def epoch(self, batch_size: int, random: np.random.Generator) -> Iterator[TileBatch]:
        """Yield one pass, in batches of near-equal size so that the last is never a stray one."""
        order = random.permutation(len(self.images))
        visits = zip(order, random.integers(2**32, size=len(order)), strict=True)
        # The next batch is made while a network learns from this one.
        drawn = map_ahead(lambda visit: self._draw(*visit), visits, ahead=batch_size)
        tiles = itertools.chain.from_iterable(drawn)
        for part in np.array_split(range(self.tiles_per_epoch), self.batches_per_epoch(batch_size)):
            pixels, targets = zip(*itertools.islice(tiles, len(part)), strict=True)
            yield np.stack(pixels), np.array(targets, np.intp)

    def _cut_objects(self, spool: Spool) -> None:
        """Go field by field: in shuffled order each object would cost the decoding of one."""
        images = self.images
        fields = by_field([image.source for image in images])
        objects = [row for own in fields for row in own if images[row].source.object]
        for preprocessing, own in itertools.groupby(objects, lambda n: images[n].preprocessing):
            rows = list(own)
            opened = zip(rows, preprocessing.opening(images[n].source for n in rows), strict=True)
            cut = map_ahead(lambda pair: images[pair[0]].windows(pair[1]), opened)
            for row, windows in zip(rows, cut, strict=True):
                spool.write(row, windows)
                if spool.is_full:
                    return

    def _draw(self, row: int, seed: int) -> list[tuple[NDArray[np.float32], int]]:
        """Choose an image's tiles for one epoch, and resize only those."""
        image, spool, random = self.images[row], self.spool, np.random.default_rng(seed)
        if spool and (count := spool.count(row)):
            drawn = list(spool.read(row, random.choice(count, image.draws, replace=False)))
        else:
            windows = image.windows()
            drawn = [windows[n] for n in random.choice(len(windows), image.draws, replace=False)]
            if spool:
                spool.write(row, windows)
        return [(image.tile(window), image.target) for window in drawn]
