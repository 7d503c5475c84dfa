"""Networks that compute `places` only for whoever asks.

ONNX Runtime runs every node, whichever outputs are fetched: `only_execute_path_to_fetches` works
only in its builds for training. So the nodes are cut from the file's bytes as it is opened. That
takes little of the protobuf format (protobuf.dev/programming-guides/encoding), and no `onnx`.
"""

import contextlib
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...system.devices import Device
from ..files import File, bytes_of, size_of
from .networks import Network
from .session import Graph, Inputs

_LARGEST = 128 << 20
"""A trimmed graph's bytes stay in memory, and in a larger network `places` hardly counts."""

# The numbers of fields in onnx.proto.
_MODEL_GRAPH = 7
_GRAPH_NODE, _GRAPH_OUTPUT = 1, 12
_NODE_INPUT, _NODE_OUTPUT, _NODE_OPERATOR = 1, 2, 4
_VALUE_NAME = 1
_VARINT, _SIZED = 0, 2


class _Field(NamedTuple):
    number: int
    value: memoryview
    whole: memoryview
    """With its key and length."""


class _Trimmed(Network):
    """The whole graph is opened the first time that `places` is asked for."""

    def __init__(
        self, kept: bytes, cut: bytes, device: Device, weights: Mapping[str, File] | None
    ) -> None:
        super().__init__(kept, device, weights)
        self.outputs = [*self.outputs, "places"]
        self._halves, self._weights = (kept, cut), weights

    def run(self, inputs: Inputs, output: str | None = None) -> NDArray[np.float32]:
        if output == "places":
            return self._whole.run(inputs, output)
        return super().run(inputs, output)

    @cached_property
    def _whole(self) -> Graph:
        # Two messages in a row are read as one, with their lists joined.
        return Network(b"".join(self._halves), self.device, self._weights)


def open_network(file: File, device: Device, weights: Mapping[str, File] | None = None) -> Network:
    halves = None
    with contextlib.suppress(ValueError):  # ONNX Runtime says what is wrong with it.
        halves = _split(memoryview(bytes_of(file))) if size_of(file) <= _LARGEST else None
    return _Trimmed(*halves, device, weights) if halves else Network(file, device, weights)


def _split(model: memoryview) -> tuple[bytes, bytes] | None:
    """Part a model into what its first output needs and the rest, if that saves any time."""
    outer = list(_fields(model))
    (graph,) = (list(_fields(field.value)) for field in outer if field.number == _MODEL_GRAPH)
    first, *others = (field for field in graph if field.number == _GRAPH_OUTPUT)
    if [_texts(field, _VALUE_NAME) for field in others] != [{b"places"}]:
        return None
    needed, cut = _texts(first, _VALUE_NAME), others
    for node in (field for field in reversed(graph) if field.number == _GRAPH_NODE):
        if _texts(node, _NODE_OPERATOR) & {b"If", b"Loop", b"Scan"}:  # They have unlisted inputs.
            return None
        if needed & _texts(node, _NODE_OUTPUT):
            needed |= _texts(node, _NODE_INPUT)
        else:
            cut.insert(0, node)
    # It is the pooling of early, large maps that costs. A tuned network's `places` has none.
    if not any(b"AveragePool" in _texts(node, _NODE_OPERATOR) for node in cut[:-1]):
        return None
    gone = set(map(id, cut))
    header = [field.whole for field in outer if field.number != _MODEL_GRAPH]
    kept = _as_graph([field for field in graph if id(field) not in gone])
    return b"".join([*header, *kept]), b"".join(_as_graph(cut))


def _as_graph(fields: list[_Field]) -> list[bytes | memoryview]:
    size, head = sum(len(field.whole) for field in fields), [_MODEL_GRAPH << 3 | _SIZED]
    while size >= 0x80:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    return [bytes([*head, size]), *(field.whole for field in fields)]


def _texts(message: _Field, number: int) -> set[bytes]:
    return {bytes(field.value) for field in _fields(message.value) if field.number == number}


def _fields(message: memoryview) -> Iterator[_Field]:
    end = 0
    while (start := end) < len(message):
        key, after_key = _varint(message, start)
        if key & 7 not in (_VARINT, _SIZED):
            raise ValueError("models, graphs and nodes have no such field")
        size, after_size = _varint(message, after_key)
        end = after_size + (size if key & 7 == _SIZED else 0)
        yield _Field(key >> 3, message[after_size:end], message[start:end])


def _varint(message: memoryview, start: int) -> tuple[int, int]:
    """Give a number that is written seven bits to a byte, and where it ends."""
    value = 0
    for count, byte in enumerate(message[start : start + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, start + count + 1
    raise ValueError("a number has no end")
