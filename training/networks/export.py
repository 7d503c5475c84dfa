"""A network as an ONNX file, which is proved to agree with torch before it appears."""

import copy
import tempfile
from pathlib import Path

import numpy as np
import onnx_ir
import torch
from numpy.typing import NDArray
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

from ...models.runtime.session import Graph
from ...system.errors import ModelError
from ..graphs.agreement import require_agreement
from ..graphs.external import external_weights, save_graph
from .silence import silence

_OPSET = 20
# Float32 rounding reaches a tenth of this, in a transformer on nearly empty tiles.
_TOLERANCE = 5e-3


def export_network(module: nn.Module, path: Path, *, sample: NDArray[np.float32]) -> None:
    """Write the graph from `tiles` to `features`, for any batch size. `module` is left as it is.

    A module that gives two outputs has `places` as the second, for activation maps. A very large
    one has its weights in a second file: see `graphs.external`.

    The file depends on the weights alone: not on the module's device, memory layout or mode, nor
    on the (N, C, side, side) `sample` that it is checked on.
    """
    module = copy.deepcopy(module).to("cpu", torch.float32).eval().requires_grad_(False)
    module.to(memory_format=torch.contiguous_format)
    # A black tile shows whether the guards against dividing by zero came through. Its values are
    # not compared: it can lie so far from the data that a tuned network blows rounding up.
    batches = np.concatenate([sample, np.zeros_like(sample[:1])]), sample[:1]
    inputs = [np.array(batch, np.float32, order="C") for batch in batches]
    expected = [_named(module(torch.from_numpy(tiles))) for tiles in inputs]
    if not all(np.isfinite(values).all() for outputs in expected for values in outputs.values()):
        raise ModelError(
            f"The network for {path.name} gives values that are not finite. "
            "Check its weights, or train it with a lower learning rate."
        )
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        save_graph(_translate(module, sample.shape[1:], list(expected[0])), draft)
        del module  # It may hold gigabytes.
        graph = Graph(draft, device="cpu", weights=external_weights(draft))
        expected[0].pop("places", None)  # Each output costs a pass, and one batch shows a fault.
        for tiles, outputs in zip(inputs, expected, strict=True):
            for name, values in outputs.items():
                found = graph.run({"tiles": tiles}, name)
                if not np.isfinite(found).all():
                    raise ModelError(f"The export of {path.name} gives values that are not finite.")
                real = slice(len(sample))
                require_agreement(found[real], values[real], path.name, tolerance=_TOLERANCE)
        del graph  # Windows moves no file that is mapped.
        for file in sorted(draft.parent.iterdir(), key=draft.__eq__):  # The graph comes last.
            file.replace(path.with_name(file.name))


def _named(outputs: Tensor | tuple[Tensor, ...]) -> dict[str, NDArray[np.float32]]:
    tensors = outputs if isinstance(outputs, tuple) else (outputs,)
    return {name: t.numpy() for name, t in zip(("features", "places"), tensors, strict=False)}


def _translate(module: nn.Module, shape: tuple[int, ...], outputs: list[str]) -> onnx_ir.Model:
    try:
        with silence():
            program = torch.onnx.export(
                module,
                (torch.zeros(2, *shape),),  # A batch of one would be taken for a constant.
                input_names=["tiles"],
                output_names=outputs,
                dynamic_shapes=({0: "batch"},),
                opset_version=_OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ModelError(
            f"This network cannot be exported to ONNX ({cause}). Choose another topology."
        ) from error
    assert program is not None
    # The exporter annotates each node with a stack trace, and so with this machine's paths.
    ClearMetadataAndDocStringPass()(program.model)
    graph = program.model.graph
    for value in (*graph.inputs, *graph.outputs, *graph.initializers.values()):
        value.metadata_props.clear()
    return program.model
