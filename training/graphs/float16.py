"""A network's graph in mixed precision, for a GPU.

As under torch's autocast, the products run in float16, and so do the harmless steps that follow
them. Powers, sums and quotients, of which poolings are made, stay in float32. ONNX Runtime's own
converter rounds to float16 between any two such steps, where a square overflows from 256 on.
"""

import functools
from pathlib import Path

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

_PRODUCTS = {"Conv", "Gemm", "MatMul"}
_FOLLOWING = {
    *("Add", "Clip", "Concat", "LayerNormalization", "MaxPool", "Mul", "Softmax"),
    *("Gelu", "HardSigmoid", "HardSwish", "Relu", "Sigmoid"),
}
_REARRANGING = {"Flatten", "Gather", "Reshape", "Slice", "Split", "Squeeze", "Transpose"}
"""Only their first input holds values. The others say where they go."""


def halve(network: Path, output: Path) -> None:
    """Write it with the same inputs and outputs, which stay float32."""
    model = onnx.load(network)
    graph, nodes = model.graph, list[NodeProto]()
    weights = {table.name: table for table in graph.initializer}
    halved: set[str] = set()

    @functools.cache
    def in_half(name: str) -> str:
        if name in weights:
            values = numpy_helper.to_array(weights[name]).astype(np.float16)
            weights[_half(name)] = numpy_helper.from_array(values, _half(name))
        elif name not in halved:
            nodes.append(helper.make_node("Cast", [name], [_half(name)], to=TensorProto.FLOAT16))
        return _half(name)

    @functools.cache
    def in_full(name: str) -> str:
        if name in halved:
            nodes.append(helper.make_node("Cast", [_half(name)], [name], to=TensorProto.FLOAT))
        return name

    for node in graph.node:
        count = 1 if node.op_type in _REARRANGING else len(node.input)
        computed = {name for name in node.input[:count] if name and name not in weights}
        follows = node.op_type in _FOLLOWING | _REARRANGING and computed and computed <= halved
        if node.op_type in _PRODUCTS or follows:
            node.input[:count] = [name and in_half(name) for name in node.input[:count]]
            halved.update(node.output)
            node.output[:] = map(_half, list(node.output))
        else:
            node.input[:] = map(in_full, list(node.input))
        nodes.append(node)
    used = {in_full(value.name) for value in graph.output}
    used.update(name for node in nodes for name in node.input)
    tables = [table for name, table in weights.items() if name in used]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, tables))
    onnx.save(model, output)


def _half(name: str) -> str:
    return f"{name}/float16"
