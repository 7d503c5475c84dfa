"""Writing a model folder so that, at every moment, it holds one whole model or the other."""

import contextlib
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from ...models.files import File, bytes_of
from ...models.manifest import MANIFEST, Manifest
from ...system.atomic import clear_abandoned, require_writable, scratch_folder, taking_turn
from ...system.errors import ModelError, OutputError
from ...system.ownership import hash_file
from ..graphs.external import external_weights

_DIGITS = 12


class ModelWriter:
    """A model folder in the making. Graphs are named by their content."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self.folder = folder
        self.files: dict[str, str] = {}
        self.weights: dict[str, str] = {}

    def add(self, graph: Path, label: str) -> str:
        """Copy a graph in, and return its name."""
        digest = hash_file(graph)
        stem = re.sub(r"[^A-Za-z0-9_]+", "-", label)[:60]
        name = self._copy(graph, f"{stem}-{digest[:_DIGITS]}.onnx", digest)
        for beside, file in external_weights(graph).items():
            self.weights[name] = self._copy(file, beside, hash_file(file))
        return name

    def _copy(self, file: Path, name: str, digest: str) -> str:
        if name not in self.files:
            shutil.copyfile(file, self.folder / name)
            self.files[name] = digest
        return name

    def publish(self, output: Path) -> None:
        """Become `output`. Of what is there, only graphs of earlier models are removed."""
        if not output.exists():
            with contextlib.suppress(OSError):  # Another run may get there first.
                self.folder.rename(output)
                return
        with taking_turn(output):
            earlier = require_model_path(output)
            # New graphs have new names, so the earlier model stays whole until its manifest goes.
            for name in (*self.files, MANIFEST):
                (self.folder / name).replace(output / name)
            listed = earlier.files if earlier else {}
            for path in output.iterdir():
                if path.name not in self.files and (path.name in listed or _is_our_graph(path)):
                    path.unlink(missing_ok=True)


def write_model(manifest: Manifest, graphs: Mapping[str, File], output: Path) -> None:
    """Save the graphs of an existing model under another manifest."""
    output = output.resolve()
    with scratch_folder(output if output.is_dir() else output.parent) as scratch:
        writer = ModelWriter(scratch / "model")
        writer.files = manifest.files
        for name, file in (*graphs.items(), (MANIFEST, manifest.as_bytes())):
            (writer.folder / name).write_bytes(bytes_of(file))
        writer.publish(output)


def require_model_path(output: Path) -> Manifest | None:
    """Refuse a path that holds anything but a model, and return that model's manifest."""
    earlier = None
    if output.exists() and not _is_vacant(output):
        try:
            earlier = Manifest.read(output)
        except ModelError as error:
            raise OutputError(
                f"{output} exists and is not a model that this bioensemble can replace, so it is "
                "left alone. Choose another name, or delete it."
            ) from error
    if not output.is_dir() and (earlier or output.suffix.lower() == ".zip"):
        raise OutputError(
            f"A model is trained into a folder, and {output} names a file. Give a folder's name, "
            "and then make one file of it with `export`."
        )
    require_writable(output / MANIFEST)
    clear_abandoned(output.resolve().parent)  # A first model is drafted beside its folder.
    return earlier


def _is_vacant(folder: Path) -> bool:
    """Graphs without a manifest are what a kill leaves of the first model in a folder."""
    if not folder.is_dir() or (folder / MANIFEST).exists():
        return False
    # Hidden files are drafts of ours, or what a file browser leaves in an empty folder.
    return all(path.name.startswith(".") or _is_our_graph(path) for path in folder.iterdir())


def _is_our_graph(path: Path) -> bool:
    """Only we name a graph, or its weights, by the file's own hash."""
    named = re.fullmatch(rf"[\w-]+-([0-9a-f]{{{_DIGITS}}})\.(?:onnx|data)", path.name)
    with contextlib.suppress(OSError):
        return named is not None and hash_file(path).startswith(named[1])
    return False
