"""From images to features: the one path that training, scoring and serving share."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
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
from .runtime.networks import GPU_TILES, Network, SharedTiles, Tiles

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


@dataclass(frozen=True)
class _Batch:
    """Images that have been started, and the one job in which a GPU takes all of their tiles."""

    images: list[_Started]
    on_gpu: Future[dict[int, list[Features]]] | None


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
        on_gpu = _on_gpu(extractors)
        room = GPU_TILES if on_gpu else max(BATCH_TILES, _TILES_PER_CORE * allowed_cores())
        # Threads of its own wait for a GPU, so that the pool's all keep working.
        with ThreadPoolExecutor(2) as feeders:
            batches = iter(lambda: self._gather(_up_to(room, images), on_gpu, feeders), None)
            if on_gpu:  # The cores read and describe the next batch while the GPU has this one.
                batches = (b for b, _ in itertools.pairwise(itertools.chain(batches, [None])) if b)
            for batch in batches:
                yield self._finish(batch, extractors)

    def more(self, images: Sequence[Extracted], extractors: Sequence[Extractor]) -> list[Extracted]:
        """Give the features of other extractors, for images that have been read."""

        def start(image: Extracted) -> _Started:
            assert image.pixels is not None
            return self._start(extractors, replace(image, features=[]), image.pixels)

        batch = self._gather(map_ahead(start, images, self.pool), _on_gpu(extractors), self.pool)
        return self._finish(batch, extractors) if batch else []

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

    def _gather(
        self, images: Iterator[_Started], on_gpu: dict[int, Network], feeders: Executor
    ) -> _Batch | None:
        # Images are spread over the cores already, so BLAS must not spread each one again.
        with blas().limit(limits=1):
            taken = list(images)
        tiles = [started.tiles for started in taken if started.image.error is None]
        job = feeders.submit(self._run_together, on_gpu, tiles) if on_gpu and tiles else None
        return _Batch(taken, job) if taken else None

    def _finish(self, batch: _Batch, extractors: Sequence[Extractor]) -> list[Extracted]:
        good = (started for started in batch.images if started.image.error is None)
        with blas().limit(limits=1):
            from_gpu = batch.on_gpu.result() if batch.on_gpu else {}
            for number, started in enumerate(good):
                rows = started.described | {n: each[number] for n, each in from_gpu.items()}
                for place, jobs in started.running.items():
                    rows[place] = np.concatenate([job.result() for job in jobs])
                started.image.features.extend(rows[place] for place in range(len(extractors)))
        return [started.image for started in batch.images]

    def _run(self, network: Network, tiles: Tiles | SharedTiles) -> Features:
        with self.timer.stage("networks"):
            return network.features(tiles)

    def _run_together(
        self, networks: dict[int, Network], images: Sequence[Tiles]
    ) -> dict[int, list[Features]]:
        shared = SharedTiles([tile for tiles in images for tile in tiles])
        ends = np.cumsum(list(map(len, images)))[:-1]
        return {place: np.split(self._run(n, shared), ends) for place, n in networks.items()}


def _on_gpu(extractors: Sequence[Extractor]) -> dict[int, Network]:
    return {n: e for n, e in enumerate(extractors) if isinstance(e, Network) and e.takes_batches}


def _up_to(tiles: int, images: Iterator[_Started]) -> Iterator[_Started]:
    while tiles > 0 and (started := next(images, None)):
        tiles -= max(len(started.tiles), 1)
        yield started
