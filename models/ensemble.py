"""A saved model, ready to score images."""

import contextlib
import functools
import io
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Self

import numpy as np

from ..inputs.datasets.dataset import Dataset
from ..inputs.datasets.given import Data, Where, list_given, one_each
from ..inputs.datasets.hints import NO_HINTS, Hints
from ..inputs.datasets.tiles.cutting import slides_as_groups
from ..inputs.images.fields import field_by_field
from ..inputs.images.reader import Sample
from ..inputs.preprocessing.pixel_formats import EIGHT_BIT
from ..system.arrays import Features
from ..system.calls import scoring_call
from ..system.devices import Device
from ..system.errors import DataError, ModelError
from ..system.settings import settings
from ..system.threads import thread_pool
from ..system.timing import UNTIMED, Timer
from .extraction import Extracted, Extraction, Extractor, aggregate, extract
from .files import File, bytes_of, find_files, has_hash, size_of
from .groups import conclude_groups, with_bags, with_deciding_tiles
from .local_paths import path_hider
from .manifest import Manifest
from .members import OpenMember, Parts
from .prediction import Prediction, Predictions, about_each
from .runtime.int8 import may_use_int8
from .runtime.session import scoring_device
from .stages import Stages


class Ensemble:
    """A trained model. A prediction depends on its image and the model alone.

    Get one from `train` or `Ensemble.load`. It pickles with all of its graphs.
    `classes` names its classes, and `manifest` holds all that `bioensemble info` prints.
    """

    def __init__(
        self,
        manifest: Manifest,
        graphs: dict[str, File],
        device: Device,
        int8: bool | None = None,
        stop_early: bool | None = None,
        float16: bool | None = None,
        lazy: bool = False,
    ) -> None:
        self.manifest = manifest
        self.id = manifest.id
        self.device = device
        quantized = manifest.int8 if may_use_int8(device, int8) else {}
        self.int8 = [saved.name for saved in quantized.values()]
        """The networks that run in int8."""
        self._wants_float16 = settings().float16 if float16 is None else float16
        halved = manifest.float16 if device == "cuda" and self._wants_float16 else {}
        self.float16 = [saved.name for saved in halved.values()]
        """The networks that run in float16."""
        wanted = settings().stop_early if stop_early is None else stop_early
        self.stops_early = wanted and bool(manifest.stages)
        self.size = sum(map(size_of, graphs.values()))
        self._parts = Parts(manifest, graphs, device, quantized | halved, verified=not lazy)
        self.stages = Stages(self._parts, stop_early=self.stops_early)
        self.stages.open(self.stages.all[: 1 if lazy else None])

    @classmethod
    @scoring_call
    def load(
        cls,
        folder: str | os.PathLike[str],
        *,
        device: str | None = None,
        int8: bool | None = None,
        stop_early: bool | None = None,
        float16: bool | None = None,
        lazy: bool = False,
    ) -> Self:
        """Open and verify a model's folder, or the file from `export`.

        Args:
            folder: The model's folder or .zip file.
            device: "auto", "cpu" or "cuda". By default BIOENSEMBLE_DEVICE decides.
            int8: False has a CPU run the float graphs. By default BIOENSEMBLE_INT8 decides.
            stop_early: False has all members decide on every image. By default
                BIOENSEMBLE_STOP_EARLY decides.
            float16: False has a GPU run the float32 graphs. By default BIOENSEMBLE_FLOAT16 decides.
            lazy: Verify and open a graph only once an image needs it. The folder must then stay.

        Example:
            >>> model = bioensemble.Ensemble.load("my-model")
        """
        manifest = Manifest.read(Path(folder))
        graphs = (manifest.find if lazy else manifest.verify)(Path(folder))
        return cls(manifest, graphs, scoring_device(device), int8, stop_early, float16, lazy)

    @staticmethod
    @scoring_call
    def check(folder: str | os.PathLike[str], *, device: str | None = None) -> Device:
        """Refuse what `load` would, without opening the graphs."""
        Manifest.read(Path(folder)).verify(Path(folder))
        settings()
        return scoring_device(device)

    def moved_to(self, folder: Path) -> None:
        """Note where the graphs have gone since they were opened."""
        self._parts.files = find_files(folder, self._parts.files)

    @scoring_call
    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one .zip file, which opens wherever its folder does.

        Args:
            path: The file to write.

        Example:
            >>> model.export("my-model.zip")
        """
        self.manifest.export(self.whole_graphs(), Path(path))

    def __reduce__(self) -> tuple[Callable[..., "Ensemble"], tuple[object, ...]]:
        graphs = {name: bytes_of(file) for name, file in self.whole_graphs().items()}
        device = "cpu" if self.device == "cpu" else None  # The reader may have no GPU.
        manifest = self.manifest.model_dump_json().encode()
        choices = bool(self.int8), self.stops_early, self._wants_float16
        return _unpickle, (manifest, graphs, device, *choices)

    def whole_graphs(self) -> dict[str, File]:
        """Give its files by name, unless they have changed since it was opened."""
        graphs = self._parts.files
        if not all(has_hash(graphs.get(n), sha) for n, sha in self.manifest.files.items()):
            raise ModelError(
                f"The folder of model {self.id} has been moved, replaced or damaged since the "
                "model was opened. Load it again from where it is."
            )
        return graphs

    def __repr__(self) -> str:
        members = [path_hider(self.manifest)(member.name) for member in self.manifest.members]
        held_out = self.manifest.training.held_out
        measure, accuracy = held_out.measure.lower(), 100 * held_out.accuracy
        return (
            f"<Ensemble {self.id} on {self.device}: classes {list(self.classes)}, "
            f"members {members}, held-out {measure} {accuracy:.1f} %>"
        )

    @property
    def runs_on(self) -> str:
        """Which graphs run where, in a few words."""
        int8 = f", with {', '.join(self.int8)} in int8" if self.int8 else ""
        float16 = f", with {', '.join(self.float16)} in float16" if self.float16 else ""
        return self.device + int8 + float16 + ", stopping early" * self.stops_early

    @property
    def extractors(self) -> list[Extractor]:
        """Each descriptor and network once."""
        return self._parts.extractors(range(len(self.manifest.extractors)))

    @property
    def members(self) -> list[OpenMember]:
        return list(map(self._parts.voter, range(len(self.manifest.members))))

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
        tile_size: float | None = None,
        members: bool = True,
    ) -> Predictions:
        """Give a list with a prediction per image. One that cannot be scored has an `error`.

        `train` describes the other parameters.

        Args:
            images: A folder, a table or its path, a stack of arrays, or one or many paths,
                (Y, X[, C]) arrays or PIL images.
            images_in: The folder that holds a table's images, at any depth.
            members: False gives the same answers, but sooner from a model that stops early.
                `Prediction.members` then lacks those that did not run.

        Example:
            >>> predictions = model.predict("new-images")
            >>> to_check = [each.name for each in predictions if each.review or each.novel]
        """
        hints = Hints.of(locals() | {"images": images_in})
        return Predictions(self.stream(images, hints=hints, members=members), self.classes)

    @scoring_call
    def predict_groups(
        self,
        images: Data,
        groups: str | Iterable[object] | None = None,
        *,
        images_in: Where | None = None,
        path_column: str | None = None,
        channels: str | None = None,
        masks: Where | None = None,
        object_size: int | None = None,
        pixel_size: float | None = None,
        tiles: bool | None = None,
        tile_size: float | None = None,
    ) -> Predictions:
        """Give a prediction per patient, slide or well, with any `deciding` tiles.

        `predict` describes the other parameters.

        Args:
            groups: A column, a regular expression whose first bracket is taken from each path, or
                a list with one for each image. A model of bags finds them unasked.

        Example:
            >>> per_folder = model.predict_groups("new-images", "^([^/]+)/").to_pandas()
        """
        hints = Hints.of(locals() | {"images": images_in})
        listed = self._list(images, hints)
        listed = listed.grouped(groups) if isinstance(groups, str | None) else listed.among(groups)
        if not (listed := slides_as_groups(with_bags(listed, self.manifest))).groups:
            raise DataError("There are no groups to answer for. Name them with `groups`.")
        members = self.manifest.bags is not None
        score = functools.partial(self._stream, timer=UNTIMED, members=members, shared=None)
        scored = about_each(field_by_field(score, listed.images), listed.images, listed.columns)
        answers = conclude_groups(self.manifest, listed.groups, scored).values()
        return Predictions(map(with_deciding_tiles, answers), self.classes, "group")

    def stream(
        self,
        images: Data,
        *,
        hints: Hints = NO_HINTS,
        timer: Timer = UNTIMED,
        members: bool = True,
        pool: Executor | None = None,
    ) -> Iterator[Prediction]:
        """Yield what `predict` lists, holding only a few images at a time.

        Streams that run at once keep to the allowed cores if they share a `pool` of threads.

        Example:
            >>> novel = sum(prediction.novel for prediction in model.stream("new-images"))
        """
        score = functools.partial(self._stream, timer=timer, members=members, shared=pool)
        if samples := self._unlisted(images, hints):
            yield from score(samples)
            return
        listed = scoring_call(self._list)(images, hints)
        predictions = field_by_field(score, listed.images)
        yield from about_each(predictions, listed.images, listed.columns)

    def _stream(
        self, samples: Iterable[Sample], timer: Timer, members: bool, shared: Executor | None
    ) -> Iterator[Prediction]:
        waiting: deque[Sample] = deque()

        def noted() -> Iterator[Sample]:
            for sample in samples:
                waiting.append(sample)
                yield sample

        staged = self.stops_early and not members
        first = self._parts.extractors(self.stages.first) if staged else self.extractors
        with contextlib.nullcontext(shared) if shared else thread_pool() as pool:
            extraction = Extraction(self.manifest.preprocessing, pool, timer, keeps_pixels=staged)
            more = extraction.more if staged else None
            batches = (
                self.stages.conclude(b, more, timer) for b in extraction.batches(noted(), first)
            )
            while predictions := scoring_call(lambda: next(batches, None))():
                yield from (prediction.about(waiting.popleft()) for prediction in predictions)

    @scoring_call
    def embed(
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
        tile_size: float | None = None,
    ) -> Features:
        """Give an (N, F) array in which like images are near. Raise the error of any bad image.

        The columns are the features of each of `extractors` in turn, including the descriptors that
        only tell novel images. Their signed square roots are scaled to unit length per extractor,
        so that none outweighs another (Perronnin et al. 2010, doi:10.1007/978-3-642-15561-1_11).
        The rows are those of `predict`, which describes the parameters.

        Example:
            >>> embeddings = model.embed("new-images")
        """
        hints = Hints.of(locals() | {"images": images_in})
        if samples := self._unlisted(images, hints):
            rows = list(self._embedded(samples))
        else:
            rows = list(field_by_field(self._embedded, self._list(images, hints).images))
        if not rows:
            raise DataError("There are no images to embed. Give at least one.")
        return np.stack(rows)

    def _embedded(self, samples: Iterable[Sample]) -> Iterator[Features]:
        for batch in extract(samples, self.manifest.preprocessing, self.extractors):
            if error := next((image.error for image in batch if image.error), None):
                raise error
            yield from np.hstack([_normalised(block) for block in self.aggregate(batch)])

    def _unlisted(self, images: Data, hints: Hints) -> Iterator[Sample] | None:
        """Take a generator's images as they come, so that they need not fit in memory."""
        if isinstance(images, Iterator) and not isinstance(images, io.IOBase) and hints == NO_HINTS:
            return one_each(images, self.manifest.suiting(hints))
        return None

    def _list(self, images: Data, hints: Hints) -> Dataset:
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
        return aggregate(images, self.manifest.aggregator)

    def conclude(self, images: Sequence[Extracted]) -> list[Prediction]:
        """Turn the features of `extractors` into predictions, with every member's scores."""
        return self.stages.conclude(images)


def _normalised(features: Features) -> Features:
    roots = np.sign(features) * np.sqrt(np.abs(features))
    lengths = np.linalg.norm(roots, axis=1, keepdims=True)
    return np.asarray(roots / np.where(lengths > 0, lengths, 1))


@scoring_call
def _unpickle(
    manifest: bytes, graphs: dict[str, File], device: str | None, *choices: bool
) -> Ensemble:
    parsed = Manifest.parse(manifest, Path("pickle"))
    return Ensemble(parsed, graphs, scoring_device(device), *choices)
