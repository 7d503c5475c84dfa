"""Writing a model folder so that, at every moment, it holds one whole model or the other."""

import re
import shutil
from pathlib import Path

from ..models.manifest import MANIFEST, Manifest, SavedExtractor, hash_file
from ..system.atomic import require_writable
from ..system.errors import ModelError, OutputError
from .job import Source


class Draft:
    """A model folder in the making. Graphs are named by their content."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self.folder = folder
        self.files: dict[str, str] = {}

    def add(self, graph: Path, label: str) -> str:
        """Copy a graph in, and return its name."""
        digest = hash_file(graph)
        name = f"{re.sub(r'[^A-Za-z0-9_]+', '-', label)[:60]}-{digest[:12]}.onnx"
        if name not in self.files:
            shutil.copyfile(graph, self.folder / name)
            self.files[name] = digest
        return name

    def add_source(self, source: Source) -> SavedExtractor:
        extractor = source.extractor
        return self.add(extractor, source.name) if isinstance(extractor, Path) else extractor

    def seal(self, manifest: Manifest) -> None:
        (self.folder / MANIFEST).write_text(manifest.model_dump_json(indent=2), encoding="utf-8")

    def publish(self, output: Path) -> None:
        """Become `output`. Of what is there, only the earlier model's own files are removed."""
        earlier = require_model_path(output)
        if not output.exists():
            self.folder.rename(output)
            return
        # New graphs have new names, so the earlier model stays whole until its manifest goes.
        for name in (*self.files, MANIFEST):
            (self.folder / name).replace(output / name)
        for name in set(earlier.files if earlier else ()) - self.files.keys():
            (output / name).unlink(missing_ok=True)


def require_model_path(output: Path) -> Manifest | None:
    """Refuse a path that holds anything but a model, and return that model's manifest."""
    if not output.exists() or (output.is_dir() and all(map(_is_hidden, output.iterdir()))):
        require_writable(output / MANIFEST)
        return None
    try:
        earlier = Manifest.read(output)
    except ModelError as error:
        raise OutputError(
            f"{output} exists and is not a model that this bioensemble can replace, so it is left "
            "alone. Choose another name, or delete it."
        ) from error
    require_writable(output / MANIFEST)
    return earlier


def _is_hidden(path: Path) -> bool:
    """Such as a draft of ours, or what a file browser leaves in an empty folder."""
    return path.name.startswith(".")
