"""A saved model's graphs, as training has its own: each in a folder of the cache."""

from collections.abc import Mapping
from pathlib import Path

from ...models.files import File, bytes_of
from ...models.manifest import Manifest
from .entries import build_once, cache_entry


def cached_graph(model: Manifest, files: Mapping[str, File], name: str) -> Path:
    """Copy one of a model's verified `files` in, with its weights if it keeps them apart."""

    def copy(folder: Path) -> None:
        (folder / "network.onnx").write_bytes(bytes_of(files[name]))
        if weights := model.weights.get(name):
            (folder / weights).write_bytes(bytes_of(files[weights]))

    return build_once(cache_entry("networks", "saved", model.files[name]), copy) / "network.onnx"
