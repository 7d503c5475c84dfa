"""The extractors that training has: descriptors, frozen networks, and graphs made already."""

import json
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...features.catalog import DESCRIPTORS
from ...features.descriptor import Descriptor, Learner
from ...inputs.images.fields import by_field
from ...models.manifest import SavedDescriptor
from ...system.ownership import hash_file
from ..cache.entries import build_once, cache_entry, reading
from ..cache.features import CachedExtractor
from ..data.training_data import TrainingData
from ..hardware import using_torch

if TYPE_CHECKING:
    from ..networks.frozen import FrozenNetwork

_LEARNING_IMAGES = 200


@dataclass(frozen=True)
class Layout:
    """The lengths of a descriptor's blocks or, without one, of a frozen network's stages."""

    lengths: Sequence[int]
    descriptor: Descriptor | None = None

    @property
    def parts(self) -> list[slice]:
        ends = np.cumsum(self.lengths).tolist()
        return [slice(end - length, end) for end, length in zip(ends, self.lengths, strict=True)]

    @property
    def whole(self) -> slice:
        return slice(0, sum(self.lengths))


class FixedExtractor(CachedExtractor):
    """One that needs no labels, so that all folds share its features."""

    @property
    @abstractmethod
    def layout(self) -> Layout: ...


class DescriptorExtractor(FixedExtractor):
    def __init__(self, name: str, data: TrainingData) -> None:
        self.name = name
        self._data = data

    @cached_property
    def saved(self) -> SavedDescriptor:
        descriptor, data = DESCRIPTORS[self.name], self._data
        if not isinstance(descriptor, Learner):
            return SavedDescriptor.of(self.name, descriptor)
        # The lowest digests are a fair sample, which a few more images seldom change.
        sample = data.dataset.take(np.argsort(data.dataset.digests)[:_LEARNING_IMAGES])

        def learn(folder: Path) -> None:
            together = (sample.images[row] for rows in by_field(sample.images) for row in rows)
            images = data.preprocessing.load_all(together)
            learnt = descriptor.fit(map(data.preprocessing.for_descriptors, images), seed=data.seed)
            saved = SavedDescriptor.of(self.name, learnt)
            (folder / "descriptor.json").write_text(saved.model_dump_json())

        # Cached, because it rounds differently on other threads, and is the key to the features.
        key = self.name, data.preprocessing.for_features(), data.seed, sample.digests
        with reading(sample):
            entry = build_once(cache_entry("networks", *key), learn)
        return SavedDescriptor.model_validate_json((entry / "descriptor.json").read_text())

    @cached_property
    def entry(self) -> Path:
        preprocessing = self._data.preprocessing.for_features().model_dump(exclude={"tiling"})
        return cache_entry("features", self.saved, preprocessing)

    @property
    def layout(self) -> Layout:
        descriptor = self.saved.restore()
        return Layout(descriptor.blocks(self._data.preprocessing.channels), descriptor)


class FrozenExtractor(FixedExtractor):
    """`key` says what defines the network that `build` makes for some channels and a side."""

    can_quantize = is_pretrained = True

    def __init__(
        self, name: str, key: object, build: Callable[..., "FrozenNetwork"], data: TrainingData
    ) -> None:
        self.name = name
        self._shape = {
            "channels": data.preprocessing.channels,
            "side": data.preprocessing.tiling.side,
        }
        self._key = key, self._shape
        self._build = build
        self._data = data

    @cached_property
    def saved(self) -> Path:
        def export(folder: Path) -> None:
            with using_torch():
                from ..networks.export import export_network

                network = self._build(**self._shape)
                export_network(network, folder / "network.onnx", sample=self._data.probe_tiles)
                (folder / "blocks.json").write_text(json.dumps(network.blocks()))

        return build_once(cache_entry("networks", self._key), export) / "network.onnx"

    @cached_property
    def entry(self) -> Path:
        return cache_entry("features", self._key, self._data.preprocessing.for_features())

    @property
    def layout(self) -> Layout:
        return Layout(json.loads(self.saved.with_name("blocks.json").read_text()))


class GraphExtractor(CachedExtractor):
    """A network that has been tuned or quantised."""

    def __init__(self, name: str, graph: Path, data: TrainingData, *, int8: bool = False) -> None:
        self.name = name
        self.needs_cpu = int8
        self._graph = graph
        self._data = data

    @property
    def saved(self) -> Path:
        return self._graph

    @cached_property
    def entry(self) -> Path:
        preprocessing = self._data.preprocessing.for_features()
        return cache_entry("features", hash_file(self._graph), preprocessing)
