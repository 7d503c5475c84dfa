"""Reading SVMs back from the graphs that `heads.py` writes, in any released format."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from ....system.errors import ModelError
from ...graphs.scaling import Scaling, ScalingRule
from .designs import Block
from .heads import Machine
from .solver import Svm


def recover_machines(head: Path) -> list[Machine]:
    """Give the SVMs whose scores a head adds up."""
    graph = _Reader(onnx.load(head, load_external_data=False).graph)
    (total,) = graph.operands("scores", "Identity")
    return [_machine(graph, scores) for scores in graph.operands(total, "Sum")]


class _Reader:
    """Walks from a value back to those that it was made of."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.inputs = [value.name for value in graph.input]
        self._nodes = {node.output[0]: node for node in graph.node}
        self._constants = {tensor.name: tensor for tensor in graph.initializer}

    def is_made_by(self, value: str, operator: str) -> bool:
        node = self._nodes.get(self._before_casts(value))
        return node is not None and node.op_type == operator

    def operands(self, value: str, operator: str) -> Sequence[str]:
        if not self.is_made_by(value, operator):
            raise ModelError("Its head is not an SVM that this bioensemble can adapt.")
        return list(self._nodes[self._before_casts(value)].input)

    def constant(self, value: str) -> NDArray[Any]:
        tensor = self._constants.get(self._before_casts(value))
        if tensor is None or tensor.external_data:  # It could name any file of the user's.
            raise ModelError("Its head does not hold its own weights.")
        return numpy_helper.to_array(tensor)

    def _before_casts(self, value: str) -> str:
        node = self._nodes.get(value)
        return self._before_casts(node.input[0]) if node and node.op_type == "Cast" else value


def _machine(graph: _Reader, scores: str) -> Machine:
    kernel, weights, offsets = graph.operands(scores, "Gemm")
    (exponent,) = graph.operands(kernel, "Exp")
    distances, minus_gamma = graph.operands(exponent, "Mul")
    _, products = graph.operands(distances, "Add")
    scaled, support, _ = graph.operands(products, "Gemm")
    svm = Svm(
        -float(graph.constant(minus_gamma)),
        graph.constant(support).astype(np.float32),
        graph.constant(weights).astype(np.float64),
        graph.constant(offsets).astype(np.float64),
    )
    return Machine([_block(graph, part) for part in graph.operands(scaled, "Concat")], svm)


def _block(graph: _Reader, scaled: str) -> tuple[Block, Scaling]:
    value, factor = graph.operands(scaled, "Mul")
    projection = None
    if graph.is_made_by(value, "MatMul"):
        value, axes = graph.operands(value, "MatMul")
        projection = graph.constant(axes)
    value, mean = graph.operands(value, "Sub")
    if root := graph.is_made_by(value, "Mul"):
        (value,) = graph.operands(graph.operands(value, "Mul")[0], "Sign")
    features, start, stop, _ = graph.operands(value, "Slice")
    columns = slice(graph.constant(start).item(), graph.constant(stop).item())
    return (
        Block(graph.inputs.index(features), columns, ScalingRule(root=root)),
        Scaling(root, graph.constant(mean), projection, graph.constant(factor)),
    )
