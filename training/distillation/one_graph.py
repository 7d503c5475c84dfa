"""A model of networks alone as one ONNX graph, from an image's own values to its answer.

It spells out what `Preprocessing` and `Tiling` do, for programs that have neither.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, compose, helper
from onnx.utils import Extractor

from ...inputs.preprocessing.plan import Preprocessing
from ...inputs.preprocessing.tiling import WORKING_SIDE, Tiling
from ...models.files import File, bytes_of
from ...models.manifest import Manifest, SavedDescriptor, SavedExtractor
from ...system.errors import ModelError
from ..graphs.builder import GraphBuilder
from .opsets import backdated

INPUT, PROBABILITIES, MARKS = "image", "probabilities", "marks"

_REDUCTIONS = {"mean": "ReduceMean", "max": "ReduceMax"}
_PILLOWS_BICUBIC = {"mode": "cubic", "cubic_coeff_a": -0.5, "exclude_outside": 1}


def marks_of(model: Manifest) -> list[str]:
    return ["review", "novel", *["positive"] * bool(model.cutoff)]


def one_graph(model: Manifest, files: Mapping[str, File]) -> bytes:
    """Map (N, C, Y, X) float32 images to (N, classes) probabilities and (N, marks).

    Each of `marks_of` is given by how far it is past its threshold.
    """
    if model.weights or any(isinstance(saved, SavedDescriptor) for saved in model.extractors):
        raise ModelError(
            "This model cannot be one ONNX graph, since it has descriptors or a very large "
            "network. Make a student of it with `distill`, and export that."
        )
    if model.bags:
        raise ModelError("This model answers for groups of tiles, and a package for single images.")
    if model.preprocessing.crop:
        raise ModelError(
            "This is a model of objects, which it cuts from their fields by their outlines. A "
            "package takes whole images, so train on ready-cut crops, and distil that model."
        )
    graph = _Graph(files)
    tiles = graph.tiles(INPUT, model.preprocessing)
    features = [graph.pooled(graph.include(str(e), [tiles]), model) for e in model.extractors]

    def run(file: str, extractors: Sequence[SavedExtractor]) -> str:
        return graph.include(file, [features[model.extractors.index(e)] for e in extractors])

    scores = [
        graph.apply("Sum", *(run(head, member.extractors) for head in member.heads))
        for member in model.members
    ]
    probabilities = graph.include(model.fusion, scores)
    confidence = graph.apply("ReduceMax", probabilities, graph.whole([1]))
    novelty = run(model.novelty.graph, model.novelty.extractors)
    marks = [
        graph.apply("Sub", graph.constant(model.review_below), confidence),
        graph.apply("Sub", novelty, graph.constant(model.novelty.above)),
    ]
    if model.cutoff:
        positive = np.isin(model.classes, model.cutoff.positive)
        excess, overruling = graph.decided(probabilities, positive, model.cutoff.threshold)
        marks = [graph.apply("Max", marks[0], overruling), marks[1], excess]
    joined = graph.apply("Concat", *marks, axis=1)
    outputs = {PROBABILITIES: (probabilities, len(model.classes)), MARKS: (joined, len(marks))}
    return graph.finish(model.preprocessing.channels, outputs)


class _Graph(GraphBuilder):
    def __init__(self, files: Mapping[str, File]) -> None:
        super().__init__()
        self._files = files

    def include(self, file: str, inputs: Sequence[str]) -> str:
        """Run one of the model's graphs, for its first output only."""
        whole = onnx.load_from_string(bytes_of(self._files[file]))
        names = [value.name for value in whole.graph.input]
        needed = Extractor(whole).extract_model(names, [whole.graph.output[0].name])
        part = compose.add_prefix_graph(needed.graph, f"part{len(self._graph.node)}/")
        for value, own in zip(inputs, part.input, strict=True):
            self._graph.node.append(helper.make_node("Identity", [value], [own.name]))
        self._graph.node.extend(part.node)
        self._graph.initializer.extend(part.initializer)
        return str(part.output[0].name)

    def finish(self, channels: int, outputs: Mapping[str, tuple[str, int]]) -> bytes:
        """`outputs` has each one's value and width, by its name."""
        shape: list[str | int] = ["batch", channels, "y", "x"]
        self._graph.input.append(helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, shape))
        for name, (value, width) in outputs.items():
            self._graph.node.append(helper.make_node("Identity", [value], [name]))
            described = helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", width])
            self._graph.output.append(described)
        return backdated(self._model.SerializeToString())

    def whole(self, value: int | Sequence[int]) -> str:
        return self.constant(value, np.int64)

    def tiles(self, image: str, plan: Preprocessing) -> str:
        """Give (N x tiles, C, side, side) on the scale 0..255."""
        tiling = plan.tiling
        if plan.ranges:
            low, high = np.array(plan.ranges).T[:, :, None, None]
            image = self.apply("Sub", image, self.constant(low))
            image = self._clipped(self.apply("Mul", image, self.constant(255 / (high - low))))
        image = self._enlarged(image)
        if not tiling.whole_up_to:
            image = self._windows(image, tiling, plan.channels)
        elif tiling.padded:
            image = self._framed(image)
        down, across = (self._resampling(image, axis, tiling.side) for axis in (2, 3))
        rows = self.apply("MatMul", image, self.apply("Transpose", across))
        return self._clipped(self.apply("MatMul", down, rows))

    def pooled(self, features: str, model: Manifest) -> str:
        """Join the (N x tiles, F) features of each image."""
        images, width = self.apply("Shape", INPUT, end=1), self.apply("Shape", features, start=1)
        shape = self.apply("Concat", images, self.whole([-1]), width, axis=0)
        by_image = self.apply("Reshape", features, shape)
        return self.apply(_REDUCTIONS[model.aggregator], by_image, self.whole([1]), keepdims=0)

    def decided(
        self, probabilities: str, positive: NDArray[np.bool_], threshold: float
    ) -> tuple[str, str]:
        """Spell out `Cutoff.decide`. Above 0, these say that it is positive, and overrules."""
        weights = self.constant(np.where(positive, 1 - threshold, -threshold)[:, None])
        excess = self.apply("MatMul", probabilities, weights)
        sides = (self.apply("Mul", probabilities, self.constant(s)) for s in (~positive, positive))
        likeliest = (self.apply("ReduceMax", side, self.whole([1])) for side in sides)
        return excess, self.apply("Mul", excess, self.apply("Sub", *likeliest))

    def _enlarged(self, image: str) -> str:
        sides = self.cast(self._sides(image), np.float32)
        factor = self.apply("Div", self.constant(WORKING_SIDE), self.apply("ReduceMin", sides))
        sides = self.apply("Mul", sides, self.apply("Max", factor, self.constant(1)))
        sides = self.cast(self.apply("Round", sides), np.int64)
        sizes = self.apply("Concat", self.apply("Shape", image, end=2), sides, axis=0)
        return self._clipped(self.apply("Resize", image, "", "", sizes, **_PILLOWS_BICUBIC))

    def _framed(self, image: str) -> str:
        """Make it square, in the median colour of its edge."""
        edges = (self.apply("Gather", image, self.whole([0, -1]), axis=axis) for axis in (2, 3))
        flat = [self.apply("Reshape", edge, self.whole([0, 0, 1, -1])) for edge in edges]
        sides = self._sides(image)
        past_half = self.apply("Add", self.apply("ReduceSum", sides), self.whole(1))
        brightest = self.apply("TopK", self.apply("Concat", *flat, axis=3), past_half)
        self._graph.node[-1].output.append(f"{brightest}/places")
        middle = self.apply("Gather", brightest, self.whole([-2, -1]), axis=3)
        colour = self.apply("ReduceMean", middle, self.whole([3]))
        room = self.apply("Sub", self.apply("ReduceMax", sides), sides)
        before = self.apply("Div", room, self.whole(2))
        none, after = self.whole([0, 0]), self.apply("Sub", room, before)
        borders = self.apply("Concat", none, before, none, after, axis=0)
        padded = self.apply("Pad", self.apply("Sub", image, colour), borders)
        return self.apply("Add", padded, colour)

    def _windows(self, image: str, tiling: Tiling, channels: int) -> str:
        """Cover each field with evenly spread squares."""
        zero, one, sides = self.whole(0), self.whole(1), self._sides(image)
        shortest = self.apply("ReduceMin", sides, keepdims=0)
        reach = self.apply("Min", self.whole(max(round(tiling.side / tiling.scale), 1)), shortest)
        for side, axis in ((0, 2), (1, 4)):  # Each cut parts its axis in two.
            length = self.apply("Gather", sides, self.whole(side))
            gaps = self.apply("Div", self.apply("Sub", length, one), reach)
            numbers = self.apply("Range", zero, self.apply("Add", gaps, one), one)
            spread = self.apply("Mul", numbers, self.apply("Sub", length, reach))
            starts = self.apply("Div", spread, self.apply("Max", gaps, one))
            column = self.apply("Unsqueeze", starts, self.whole([1]))
            places = self.apply("Add", column, self.apply("Range", zero, reach, one))
            image = self.apply("Gather", image, places, axis=axis)
        square = self.apply("Expand", reach, self.whole([2]))
        shape = self.apply("Concat", self.whole([-1, channels]), square, axis=0)
        return self.apply("Reshape", self.apply("Transpose", image, perm=[0, 2, 4, 1, 3, 5]), shape)

    def _resampling(self, image: str, axis: int, side: int) -> str:
        """Give Pillow's bicubic weights, (side, length). Resize antialiases only from opset 18."""
        length = self.apply("Gather", self.apply("Shape", image), self.whole(axis))
        length, one = self.cast(length, np.float32), self.constant(1)
        step = self.apply("Div", length, self.constant(side))
        centres = self.apply("Mul", step, self.constant(np.arange(0.5, side)[:, None]))
        offsets = self.apply("Sub", self.apply("Range", self.constant(0.5), length, one), centres)
        distances = self.apply("Div", self.apply("Abs", offsets), self.apply("Max", step, one))

        def lobe(reach: int, slope: float, level: float) -> str:
            """Keys' kernel is the sum of two such cubics, each zero beyond its reach."""
            rest = self.apply("Relu", self.apply("Sub", self.constant(reach), distances))
            line = self.apply("Mul", rest, self.constant(slope))
            line = self.apply("Add", line, self.constant(level))
            return self.apply("Mul", self.apply("Mul", rest, rest), line)

        weights = self.apply("Add", lobe(2, 0.5, -0.5), lobe(1, -2, 1))
        return self.apply("Div", weights, self.apply("ReduceSum", weights, self.whole([1])))

    def _clipped(self, image: str) -> str:
        return self.apply("Clip", image, self.constant(0), self.constant(255))

    def _sides(self, image: str) -> str:
        return self.apply("Shape", image, start=2)
