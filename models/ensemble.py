"""A saved model, ready to score images."""

import io
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self, TypeGuard

import numpy as np
from numpy.typing import NDArray

from ..inputs.datasets.dataset import Dataset
from ..inputs.datasets.given import Data, Where, list_given
from ..inputs.datasets.hints import NO_HINTS, Hints
from ..inputs.images.fields import field_by_field
from ..inputs.images.reader import Sample, as_samples
from ..inputs.preprocessing.pixel_formats import EIGHT_BIT
from ..system.arrays import Features
from ..system.calls import scoring_call
from ..system.devices import Device
from ..system.errors import DataError, ModelError
from ..system.settings import settings
from ..system.timing import UNTIMED, Timer
from .aggregators import AGGREGATORS
from .extraction import Extracted, extract
from .files import File, bytes_of, find_files, has_hash, size_of
from .local_paths import path_hider
from .manifest import Manifest
from .members import OpenMember, open_extractor
from .prediction import Prediction, Predictions, about_each
from .runtime.int8 import may_use_int8
from .runtime.session import Graph, scoring_device


class Ensemble:
    """A trained model. A prediction depends on its image and the model alone.

    Get one from `train` or `Ensemble.load`. It pickles with all of its graphs.
    """

    def __init__(
        self, manifest: Manifest, graphs: dict[str, File], device: Device, int8: bool | None = None
    ) -> None:
        self.manifest = manifest
        self.id = manifest.id
        self.device = device
        self._graphs = graphs
        quantized = manifest.int8 if may_use_int8(device, int8) else {}
        self.int8 = [saved.name for saved in quantized.values()]
        """The networks that run in int8."""
        running = graphs | {name: graphs[saved.graph] for name, saved in quantized.items()}
        weights = {name: graphs[name] for name in manifest.weights.values()}
        saved = manifest.extractors
        self.extractors = [
            open_extractor(running[e] if isinstance(e, str) else e, device, weights) for e in saved
        ]
        self.members = [
            OpenMember(
                name=member.name,
                extractors=list(map(saved.index, member.extractors)),
                heads=[Graph(graphs[name], device) for name in member.heads],
                size=sum(size_of(graphs[name]) for name in manifest.files_of(member)),
            )
            for member in manifest.members
        ]
        self.size = sum(map(size_of, graphs.values()))
        self._fusion = Graph(graphs[manifest.fusion], device)
        self._novelty = Graph(graphs[manifest.novelty.graph], device)
        self._novelty_extractors = list(map(saved.index, manifest.novelty.extractors))

    @classmethod
    @scoring_call
    def load(
        cls, folder: str | os.PathLike[str], *, device: str | None = None, int8: bool | None = None
    ) -> Self:
        """Open and verify a model's folder, or the file from `export`.

        `device` is "auto", "cpu" or "cuda" (default: BIOENSEMBLE_DEVICE). With `int8=False`
        (default: BIOENSEMBLE_INT8), a CPU runs the float graphs, as a GPU does.
        """
        manifest = Manifest.read(Path(folder))
        return cls(manifest, manifest.verify(Path(folder)), scoring_device(device), int8)

    @staticmethod
    @scoring_call
    def check(folder: str | os.PathLike[str], *, device: str | None = None) -> Device:
        """Refuse what `load` would, without opening the graphs."""
        Manifest.read(Path(folder)).verify(Path(folder))
        settings()
        return scoring_device(device)

    def moved_to(self, folder: Path) -> None:
        """Note where the graphs have gone since they were opened."""
        self._graphs = find_files(folder, self._graphs)

    @scoring_call
    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one .zip file, which opens wherever its folder does."""
        self.manifest.export(self.whole_graphs(), Path(path))

    def __reduce__(self) -> tuple[Callable[..., "Ensemble"], tuple[object, ...]]:
        graphs = {name: bytes_of(file) for name, file in self.whole_graphs().items()}
        device = "cpu" if self.device == "cpu" else None  # The reader may have no GPU.
        manifest = self.manifest.model_dump_json().encode()
        return _unpickle, (manifest, graphs, device, bool(self.int8))

    def whole_graphs(self) -> dict[str, File]:
        """Give its files by name, unless they have changed since it was opened."""
        if not all(has_hash(self._graphs.get(n), sha) for n, sha in self.manifest.files.items()):
            raise ModelError(
                f"The folder of model {self.id} has been moved, replaced or damaged since the "
                "model was opened. Load it again from where it is."
            )
        return self._graphs

    def __repr__(self) -> str:
        members = [path_hider(self.manifest)(member.name) for member in self.members]
        held_out = self.manifest.training.held_out
        measure, accuracy = held_out.measure.lower(), 100 * held_out.accuracy
        return (
            f"<Ensemble {self.id} on {self.device}: classes {list(self.classes)}, "
            f"members {members}, held-out {measure} {accuracy:.1f} %>"
        )

    @property
    def runs_on(self) -> str:
        """Which graphs run where, in a few words."""
        return self.device + (f", with {', '.join(self.int8)} in int8" if self.int8 else "")

    @property
    def classes(self) -> tuple[str, ...]:
        return self.manifest.classes

    @scoring_call
    def predict(
        self,
        images: Data,
        *,
        images_in: Where | None = None,
        path_column: str | None = None,
        channels: str | None = None,
        masks: Where | None = None,
        object_size: int | None = None,
        pixel_size: float | None = None,
        tiles: bool | None = None,
    ) -> Predictions:
        """Give a list with a prediction per image. One that cannot be scored has an `error`.

        `images` is a folder, a table or its path, a stack of arrays, or one or many paths,
        (Y, X[, C]) arrays or PIL images. `images_in` is the folder that holds a table's images.
        `train` describes the other parameters.
        """
        hints = Hints.of(locals() | {"images": images_in})
        return Predictions(self.stream(images, hints=hints), self.classes)

    def stream(
        self, images: Data, *, hints: Hints = NO_HINTS, timer: Timer = UNTIMED
    ) -> Iterator[Prediction]:
        """Yield what `predict` lists, holding only a few images at a time."""
        if _is_generator(images) and hints == NO_HINTS:  # Its images need not fit in memory.
            yield from self._stream(as_samples(images), timer)
            return
        listed = scoring_call(self._list)(images, hints)
        predictions = field_by_field(lambda samples: self._stream(samples, timer), listed.images)
        yield from about_each(predictions, listed.images, listed.columns)

    def _stream(self, samples: Iterable[Sample], timer: Timer) -> Iterator[Prediction]:
        waiting: deque[Sample] = deque()

        def noted() -> Iterator[Sample]:
            for sample in samples:
                waiting.append(sample)
                yield sample

        batches = extract(noted(), self.manifest.preprocessing, self.extractors, timer)
        while batch := scoring_call(lambda: next(batches, None))():
            with timer.stage("fusion"):
                predictions = self.conclude(batch)
            yield from (prediction.about(waiting.popleft()) for prediction in predictions)

    @scoring_call
    def embed(self, images: Data) -> Features:
        """Give an (N, F) array in which like images are near. Raise the error of any bad image.

        The columns are the features of each of `extractors` in turn, including the descriptors that
        only tell novel images. Their signed square roots are scaled to unit length per extractor,
        so that none outweighs another (Perronnin et al. 2010, doi:10.1007/978-3-642-15561-1_11).
        """
        if _is_generator(images):
            rows = list(self._embedded(as_samples(images)))
        else:
            rows = list(field_by_field(self._embedded, self._list(images).images))
        if not rows:
            raise DataError("There are no images to embed. Give at least one.")
        return np.stack(rows)

    def _embedded(self, samples: Iterable[Sample]) -> Iterator[Features]:
        for batch in extract(samples, self.manifest.preprocessing, self.extractors):
            if error := next((image.error for image in batch if image.error), None):
                raise error
            yield from np.hstack([_normalised(block) for block in self.aggregate(batch)])

    def _list(self, images: Data, hints: Hints = NO_HINTS) -> Dataset:
        channels = self.manifest.preprocessing.channels
        return list_given(images, channels=channels, hints=self.manifest.suiting(hints))

    def warm_up(self) -> None:
        """Compile the descriptors and set the graphs up, which the first image would wait for."""
        preprocessing = self.manifest.preprocessing
        plain = preprocessing.model_copy(update={"depth": EIGHT_BIT, "ranges": (), "crop": None})
        shape = (preprocessing.tiling.side, preprocessing.tiling.side, preprocessing.channels)
        noise = np.random.default_rng(0).integers(255, size=shape, dtype=np.uint8)
        for batch in extract([noise], plain, self.extractors):
            self.conclude(batch)

    def aggregate(self, images: Sequence[Extracted]) -> list[Features]:
        """Give, for each of `extractors`, a row per image."""
        aggregator = AGGREGATORS[self.manifest.aggregator]
        by_extractor = zip(*(image.features for image in images), strict=True)
        return [np.stack(list(map(aggregator, tiles))) for tiles in by_extractor]

    def conclude(self, images: Sequence[Extracted]) -> list[Prediction]:
        """Turn the features of `extractors` into predictions."""
        features = self.aggregate([image for image in images if image.error is None])
        rows = zip(self._score(features), self._is_far(features), strict=True) if features else ()
        scored = iter(rows)
        return [
            Prediction.failed(i.name, i.error) if i.error else self._prediction(i, *next(scored))
            for i in images
        ]

    def _prediction(self, image: Extracted, table: Features, far: bool) -> Prediction:
        return Prediction.of(
            image.name,
            self.classes,
            table[0],
            {member.name: scores for member, scores in zip(self.members, table[1:], strict=True)},
            review=float(table[0].max()) < self.manifest.review_below,
            novel=far or image.unusual,
        )

    def _score(self, features: Sequence[Features]) -> Features:
        """Give (N, 1 + members, classes): the probabilities, then each member's scores."""
        scores = [m.scores([features[place] for place in m.extractors]) for m in self.members]
        probabilities = self._fusion.run({f"member{i}": s for i, s in enumerate(scores)})
        return np.stack([probabilities, *scores], axis=1)

    def _is_far(self, features: Sequence[Features]) -> NDArray[np.bool_]:
        used = {f"features{n}": features[place] for n, place in enumerate(self._novelty_extractors)}
        return self._novelty.run(used)[:, 0] > self.manifest.novelty.above


def _is_generator(images: Data) -> TypeGuard[Iterator[Any]]:
    return isinstance(images, Iterator) and not isinstance(images, io.IOBase)


def _normalised(features: Features) -> Features:
    roots = np.sign(features) * np.sqrt(np.abs(features))
    lengths = np.linalg.norm(roots, axis=1, keepdims=True)
    return np.asarray(roots / np.where(lengths > 0, lengths, 1))


@scoring_call
def _unpickle(manifest: bytes, graphs: dict[str, File], device: str | None, int8: bool) -> Ensemble:
    return Ensemble(Manifest.parse(manifest, Path("pickle")), graphs, scoring_device(device), int8)
