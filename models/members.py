"""The parts of a saved model, opened on a device."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..system.arrays import Features
from ..system.devices import Device
from .extraction import Extractor
from .files import File, size_of
from .manifest import Manifest, SavedDescriptor, SavedStandIn
from .runtime.networks import Network
from .runtime.session import Graph
from .runtime.trimming import open_network


@dataclass(frozen=True, kw_only=True)
class OpenMember:
    """One voter."""

    name: str
    extractors: Sequence[int]
    """The places of its extractors among the model's, which members share."""
    heads: Sequence[Graph]
    size: int
    """Of its files, in bytes."""

    def scores(self, features: Sequence[Features]) -> Features:
        """Map the features of `extractors` to class scores."""
        return run_heads(self.heads, features)


@dataclass
class Parts:
    """Opens each of a model's descriptors, graphs and voters once, when it is first needed."""

    manifest: Manifest
    files: dict[str, File]
    device: Device
    quantized: Mapping[str, SavedStandIn]
    """The int8 or float16 graphs that run in place of float32 ones."""
    verified: bool
    """Whether the files are known to be whole. If not, each is checked as it is opened."""
    _extractors: dict[int, Extractor] = field(default_factory=dict)
    _graphs: dict[str, Graph] = field(default_factory=dict)
    _voters: dict[int, OpenMember] = field(default_factory=dict)

    def extractors(self, places: Iterable[int]) -> list[Extractor]:
        """By their places in the manifest's list."""
        return list(map(self._extractor, places))

    def graph(self, name: str) -> Graph:
        if name not in self._graphs:
            self._graphs[name] = Graph(self._file(name), self.device)
        return self._graphs[name]

    def voter(self, number: int) -> OpenMember:
        """By its number in the manifest's list."""
        if number not in self._voters:
            saved = self.manifest.voters[number]
            self._voters[number] = OpenMember(
                name=saved.name,
                extractors=list(map(self.manifest.extractors.index, saved.extractors)),
                heads=list(map(self.graph, saved.heads)),
                size=sum(size_of(self.files[name]) for name in self.manifest.files_of(saved)),
            )
        return self._voters[number]

    def _extractor(self, place: int) -> Extractor:
        if place not in self._extractors:
            saved = self.manifest.extractors[place]
            self._extractors[place] = (
                self._network(saved) if isinstance(saved, str) else saved.restore()
            )
        return self._extractors[place]

    def _network(self, name: str) -> Network:
        if name not in self.quantized:
            return self._open_network(name)
        network = self._open_network(self.quantized[name].graph)
        if self.quantized[name] == self.manifest.float16.get(name):
            network.exact = functools.cache(lambda: self._open_network(name))
        return network

    def _open_network(self, name: str) -> Network:
        weights = self.manifest.weights.get(name)
        beside = {weights: self._file(weights)} if weights else {}
        return open_network(self._file(name), self.device, beside)

    def _file(self, name: str) -> File:
        if not self.verified:
            self.manifest.require_whole(name, self.files[name])
        return self.files[name]


def open_extractor(
    saved: SavedDescriptor | File, device: Device, weights: Mapping[str, File] | None = None
) -> Extractor:
    """`weights` holds, by name, any file in which a graph keeps its own."""
    if isinstance(saved, SavedDescriptor):
        return saved.restore()
    return open_network(saved, device, weights)


def run_heads(heads: Sequence[Graph], features: Sequence[Features]) -> Features:
    """Add up the heads' scores. With no head, the features are the scores already."""
    if not heads:
        return features[0]
    parts = [head.run(dict(zip(head.inputs, features, strict=True))) for head in heads]
    return np.asarray(np.sum(parts, axis=0))
