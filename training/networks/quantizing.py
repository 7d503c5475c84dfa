"""An int8 version of an exported network, by ONNX Runtime's own tools."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Literal

import numpy as np
import onnx
from numpy.typing import NDArray

from ...system.errors import ModelError
from ..graphs.external import external_weights
from .silence import silence

Scheme = Literal["dynamic", "static"]

# Seven bits for weights, which no processor clips: see `models.runtime.int8.LARGEST_WEIGHT`.
_WEIGHTS = {"per_channel": True, "reduce_range": True}


def scheme_for(network: Path) -> Scheme | None:
    """Choose by what was measured to pay.

    Matrix products have outliers that no stored range fits, so they scale to each tile. Dense
    convolutions take stored ranges. Depthwise ones gain no speed and lose their features.
    """
    if external_weights(network):  # The tools take a graph as one message, of at most 2 GB.
        return None
    nodes = onnx.load(network).graph.node
    convolutions = [node for node in nodes if node.op_type == "Conv"]
    if sum(node.op_type == "MatMul" for node in nodes) > len(convolutions):
        return "dynamic"
    depthwise = any(a.name == "group" and a.i > 1 for n in convolutions for a in n.attribute)
    return None if depthwise else "static"


def quantize_dynamic(network: Path, output: Path) -> None:
    with _quantizing() as quantization:
        quantization.quantize_dynamic(
            onnx.load(network),
            output,
            weight_type=quantization.QuantType.QInt8,
            op_types_to_quantize=["MatMul"],
            **_WEIGHTS,
        )


def quantize_static(network: Path, output: Path, tiles: Iterable[NDArray[np.float32]]) -> None:
    """Fit the ranges of activations to some (C, side, side) tiles."""
    with _quantizing() as quantization:
        quantization.quantize_static(
            onnx.load(network),
            output,
            _Calibration(tiles),
            weight_type=quantization.QuantType.QInt8,
            activation_type=quantization.QuantType.QUInt8,
            op_types_to_quantize=["Conv", "Relu", "Add", "MaxPool"],
            **_WEIGHTS,
        )


@contextlib.contextmanager
def _quantizing() -> Iterator[ModuleType]:
    from onnxruntime import quantization  # Slow to import, and a cached run does without.

    try:
        with silence():
            yield quantization
    except OSError:
        raise
    except Exception as error:  # The tools' errors share no narrower base.
        raise ModelError(f"ONNX Runtime cannot quantize it: {error}") from error


class _Calibration:
    """A `CalibrationDataReader`, which is any class with `get_next`."""

    def __init__(self, tiles: Iterable[NDArray[np.float32]]) -> None:
        self._feeds = ({"tiles": tile[None]} for tile in tiles)

    def get_next(self) -> dict[str, NDArray[np.float32]] | None:
        return next(self._feeds, None)
