"""From images to features: the one path that training, scoring and serving share."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from ..features.descriptor import Descriptor
from ..features.picture import Picture
from ..inputs.images.fields import Sharing
from ..inputs.images.reader import ImageSource
from ..inputs.preprocessing.image_stats import Decoded
from ..inputs.preprocessing.plan import Preprocessing
from ..system.arrays import Features
from ..system.errors import ImageError
from ..system.process import blas
from ..system.threads import allowed_cores, map_ahead, thread_pool
from ..system.timing import UNTIMED, Timer
from .aggregators import AGGREGATORS
from .runtime.networks import GPU_TILES, Network, Tiles

Extractor = Descriptor | Network

BATCH_TILES = 16
_TILES_PER_CORE = 8
"""In a batch, so that the few images which need further extractors still keep cores busy."""


@dataclass(frozen=True)
class Extracted:
    """One image's features, or the reason why it has none."""

    name: str
    features: list[Features] = field(default_factory=list)
    """Per extractor, a row for each tile. A descriptor takes the whole image as one."""
    unusual: bool = False
    """What `Preprocessing.is_unusual` says of it."""
    error: ImageError | None = None
    pixels: NDArray[np.float32] | None = None
    """The prepared image, if further extractors may follow."""


@dataclass(frozen=True)
class _Started:
    """An image that has been read and described. Its networks may still be running."""

    image: Extracted
    tiles: Tiles = field(default_factory=lambda: np.empty(0, np.float32))
    described: dict[int, Features] = field(default_factory=dict)
    """By the extractor's place."""
    running: dict[int, list[Future[Features]]] = field(default_factory=dict)


def extract(
    sources: Iterable[ImageSource],
    preprocessing: Preprocessing,
    extractors: Sequence[Extractor],
    timer: Timer = UNTIMED,
) -> Iterator[list[Extracted]]:
    """Read each image once and run every extractor on it, in batches and in bounded memory."""
    with thread_pool() as pool:
        yield from Extraction(preprocessing, pool, timer).batches(sources, extractors)


def extract_all(
    sources: Iterable[ImageSource], preprocessing: Preprocessing, extractors: Sequence[Extractor]
) -> Iterator[list[Features]]:
    """Yield each image's features, for callers that can spare no image."""
    for batch in extract(sources, preprocessing, extractors):
        for image in batch:
            if image.error:
                raise image.error
            yield image.features


def aggregate(images: Sequence[Extracted], aggregator: str) -> list[Features]:
    """Give, for each extractor, a row per image."""
    by_extractor = zip(*(image.features for image in images), strict=True)
    return [np.stack(list(map(AGGREGATORS[aggregator], tiles))) for tiles in by_extractor]


@dataclass(frozen=True)
class Extraction:
    """Decoding, descriptors and each network's tiles, as jobs in one pool.

    So they overlap, and even a single image keeps several cores busy.
    """

    preprocessing: Preprocessing
    pool: Executor
    timer: Timer = UNTIMED
    keeps_pixels: bool = False
    """Which `more` needs."""

    def batches(
        self, sources: Iterable[ImageSource], extractors: Sequence[Extractor]
    ) -> Iterator[list[Extracted]]:
        """Read images and run these extractors. A field is read once for consecutive objects."""
        read = functools.partial(self._read, extractors)
        images = map_ahead(read, self.preprocessing.opening(sources), self.pool)
        on_gpu = any(isinstance(e, Network) and e.takes_batches for e in extractors)
        room = GPU_TILES if on_gpu else max(BATCH_TILES, _TILES_PER_CORE * allowed_cores())
        while batch := self._finish(_up_to(room, images), extractors):
            yield batch

    def more(self, images: Sequence[Extracted], extractors: Sequence[Extractor]) -> list[Extracted]:
        """Give the features of other extractors, for images that have been read."""

        def start(image: Extracted) -> _Started:
            assert image.pixels is not None
            return self._start(extractors, replace(image, features=[]), image.pixels)

        return self._finish(map_ahead(start, images, self.pool), extractors)

    def _read(self, extractors: Sequence[Extractor], shared: Sharing[Decoded]) -> _Started:
        name = shared.sample.name
        with self.timer.stage("reading"):
            try:
                pixels, unusual = self.preprocessing.prepare(shared)
            except ImageError as error:
                # A bare copy, since the original's traceback would keep the file's pixels alive.
                return _Started(Extracted(name, error=ImageError(str(error))))
        image = Extracted(name, unusual=unusual, pixels=pixels if self.keeps_pixels else None)
        return self._start(extractors, image, pixels)

    def _start(
        self, extractors: Sequence[Extractor], image: Extracted, pixels: NDArray[np.float32]
    ) -> _Started:
        networks = {place: e for place, e in enumerate(extractors) if isinstance(e, Network)}
        descriptors = {place: e for place, e in enumerate(extractors) if not isinstance(e, Network)}
        with self.timer.stage("reading"):
            tiles = self.preprocessing.tiling.tiles(pixels) if networks else np.empty(0, np.float32)
        running = {
            place: [self.pool.submit(self._run, network, tile[None]) for tile in tiles]
            for place, network in networks.items()
            if not network.takes_batches
        }
        with self.timer.stage("descriptors"):
            picture = Picture(self.preprocessing.for_descriptors(pixels)) if descriptors else pixels
            described = {
                n: d.describe(picture)[None].astype(np.float32) for n, d in descriptors.items()
            }
        return _Started(image, tiles, described, running)

    def _finish(
        self, images: Iterator[_Started], extractors: Sequence[Extractor]
    ) -> list[Extracted]:
        # Images are spread over the cores already, so BLAS must not spread each one again.
        with blas().limit(limits=1):
            taken = list(images)
            good = [started for started in taken if started.image.error is None]
            for place, extractor in enumerate(extractors if good else []):
                for started, rows in zip(good, self._collect(good, place, extractor), strict=True):
                    started.image.features.append(rows)
        return [started.image for started in taken]

    def _run(self, network: Network, tiles: Tiles | Sequence[Tiles]) -> Features:
        with self.timer.stage("networks"):
            return network.features(tiles)

    def _collect(self, images: list[_Started], place: int, extractor: Extractor) -> list[Features]:
        if not isinstance(extractor, Network):
            return [image.described[place] for image in images]
        if extractor.takes_batches:
            features = self._run(extractor, [tile for image in images for tile in image.tiles])
            return np.split(features, np.cumsum([len(image.tiles) for image in images])[:-1])
        return [np.concatenate([job.result() for job in image.running[place]]) for image in images]


def _up_to(tiles: int, images: Iterator[_Started]) -> Iterator[_Started]:
    while tiles > 0 and (started := next(images, None)):
        tiles -= max(len(started.tiles), 1)
        yield started
