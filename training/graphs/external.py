"""The weights of a graph too large for one ONNX file, which lie in one file beside it."""

from pathlib import Path
from typing import TYPE_CHECKING

import onnx

from ...system.ownership import hash_file

if TYPE_CHECKING:
    import onnx_ir

LARGEST_GRAPH = 2 * 10**9
"""Bytes of weights. A file holds 2**31 bytes, with its operators."""


def save_graph(model: "onnx_ir.Model", path: Path) -> None:
    """Write a graph and, if it is too large, `weights-HASH.data` beside it.

    The graph holds that name, so its own hash covers the weights, and it may be renamed.
    """
    import onnx_ir  # Slow to import, and only an export needs it.

    tensors = (value.const_value for value in model.graph.initializers.values())
    if sum(tensor.nbytes for tensor in tensors if tensor is not None) <= LARGEST_GRAPH:
        return onnx_ir.save(model, path, format="protobuf")
    draft = path.with_suffix(".data")
    onnx_ir.save(model, path, format="protobuf", external_data=draft.name)
    weights = draft.replace(path.with_name(f"weights-{hash_file(draft)[:12]}.data"))
    graph = onnx.load(path, load_external_data=False)
    for tensor in graph.graph.initializer:
        for entry in tensor.external_data:
            if entry.key == "location":
                entry.value = weights.name
    return onnx.save(graph, path)


def external_weights(graph: Path) -> dict[str, Path]:
    """Find the file of weights, if any, by the name that it must keep.

    The graph is not read, so it must be the only one in its folder, as it is in the cache.
    """
    return {file.name: file for file in graph.parent.glob("weights-*.data")}
