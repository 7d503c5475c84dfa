"""Where a network's pretrained files are. Importing this module loads neither torch nor timm."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from ...system.errors import RecipeError
from ...system.schema import Schema
from .downloads import from_hub, from_url
from .names import HF_HUB, LOCAL_DIR, WEIGHT_FILES, local_folder


class Origin(Schema):
    """What it takes of timm's configuration to find a network's weights and to tell them apart."""

    normalisation: str
    repository: str | None
    url: str | None

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> Self:
        return cls(
            normalisation=repr([config["mean"], config["std"]]),
            repository=config.get("hf_hub_id"),
            url=config.get("url"),
        )

    def find_weights(self, topology: str, weights: Path | None) -> Path:
        """Give the file that the user names, or else the published one."""
        source, _, place = topology.partition(":")
        if weights is None and (folder := local_folder(topology)):
            files = [folder / filename for filename in WEIGHT_FILES]
            weights = next(filter(Path.is_file, files), files[0])
        if weights is not None:
            if not weights.is_file():
                raise RecipeError(
                    f"The weights of {topology} should be in {weights}, but there is no such file. "
                    "Name a .safetensors or .pth file as `weights`."
                )
            return weights
        if repository := place if source == "hf-hub" else self.repository:
            return from_hub(repository, WEIGHT_FILES)
        if self.url:
            return from_url(self.url)
        raise RecipeError(
            f"No pretrained weights are published for {topology}. "
            "Name a file of them as `weights` in a recipe, or choose another topology."
        )

    def hash_network(self, topology: str, file: Path) -> str:
        """Hash a network's normalisation, its file of weights and any config.json."""
        digest = hashlib.sha256(self.normalisation.encode())
        own = [model_file(topology, "config.json")] if has_own_files(topology) else []
        for path in [file, *own]:
            with path.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
        return digest.hexdigest()


def has_own_files(topology: str) -> bool:
    """Tell whether a model is named, as in timm, `hf-hub:...` or `local-dir:...`."""
    return topology.startswith((HF_HUB, LOCAL_DIR))


def model_file(topology: str, name: str) -> Path:
    """Find one of those files, such as config.json."""
    folder = local_folder(topology)
    return folder / name if folder else from_hub(topology.removeprefix(HF_HUB), [name])
