"""What scoring an image costs, in rough milliseconds of one core.

Costs are counted and never timed, so that a machine's load cannot change a model.
"""

import math
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import numpy as np
import onnx

from ..cache.features import CachedExtractor
from ..data.training_data import TrainingData
from ..data.unchanged import from_unchanged
from ..members.base import FittedMember

_PER_PRODUCT, _PER_VALUE = 2e-8, 4e-7
"""For each multiply-add of a graph, and for each value that it writes."""
_MEASURED_VALUES = 150 * 150 * 3
_READING = 2.0
_DESCRIPTORS = {
    "col": 0.2,
    "hog": 0.2,
    "ric": 0.8,
    "ltp": 1.1,
    "lbp": 1.2,
    "clbp": 1.6,
    "let": 3.5,
    "ahp": 5.4,
    "mlpq": 12,
    "fbsif": 16,
    "clm": 22,
    "mor": 36,
    "gold": 63,
}
"""These two are for an image of _MEASURED_VALUES, from benchmarks/descriptors.py."""
_OTHER_DESCRIPTORS = 100.0


class Costs:
    """Of extractors and members, on images like a training set's."""

    def __init__(self, data: TrainingData) -> None:
        self._data = data
        self._known: dict[Path, float] = {}

    def of_extractor(self, extractor: CachedExtractor) -> float:
        if extractor.entry not in self._known:
            saved, (_, described, tiles) = extractor.saved, self._sizes
            self._known[extractor.entry] = (
                tiles * graph_cost(saved)
                if isinstance(saved, Path)
                else described * _DESCRIPTORS.get(saved.name, _OTHER_DESCRIPTORS)
            )
        return self._known[extractor.entry]

    def of(self, members: Iterable[FittedMember], besides: Iterable[CachedExtractor]) -> float:
        """Count the reading, each extractor once, and the heads."""
        members = list(members)
        used = {e.entry: e for e in (*besides, *(e for m in members for e in m.extractors))}
        # A head multiplies by each of its weights, which take two bytes.
        products = sum(head.stat().st_size for member in members for head in member.heads) / 2
        extracting = sum(map(self.of_extractor, used.values()))
        return self._sizes[0] * _READING + extracting + products * _PER_PRODUCT

    @cached_property
    def _sizes(self) -> list[float]:
        """An image's size as it is read and as it is described, and its number of tiles."""
        probes, plan = self._data.probes, self._data.preprocessing
        sizes = [
            (image.size, plan.for_descriptors(image).size, plan.tiling.count(*image.shape[:2]))
            for image in from_unchanged([probes], lambda: list(plan.load_all(probes.images)))
        ]
        return list(np.mean(sizes, axis=0) / [_MEASURED_VALUES, _MEASURED_VALUES, 1])


def graph_cost(network: Path) -> float:
    """Count the work for one tile, from the shapes that the exporter noted."""
    graph = onnx.load(network, load_external_data=False).graph
    values = (*graph.input, *graph.value_info, *graph.output)
    shapes = {v.name: list(map(_length, v.type.tensor_type.shape.dim)) for v in values}
    shapes |= {weights.name: list(weights.dims) for weights in graph.initializer}
    cost = 0.0
    for node in graph.node:
        if node.op_type == "Conv":
            terms = shapes.get(node.input[1], [])[1:]
        elif node.op_type in ("MatMul", "Gemm"):
            terms = shapes.get(node.input[0], [])[-1:]
        else:
            terms = [0]
        written = math.prod(shapes.get(node.output[0], []))
        cost += written * (_PER_VALUE + _PER_PRODUCT * math.prod(terms))
    return cost


def _length(axis: onnx.TensorShapeProto.Dimension) -> int:
    """Read a number, `batch` or `4*batch`."""
    multiple = re.match(r"\d+", axis.dim_param)
    return int(multiple[0]) if multiple else axis.dim_value or 1
