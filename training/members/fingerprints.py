"""What defines a pretrained network. A run that has met it before tells without loading torch."""

from importlib.metadata import version
from pathlib import Path

from ..cache.entries import build_once, cache_entry
from ..hardware import using_torch
from ..networks.origin import Origin, has_own_files


def fingerprint(topology: str, weights: Path | None) -> str:
    """Check that a network can be had, downloading it if need be, and hash what defines it.

    The file is found and hashed each time. The cache holds what the libraries said of the name,
    and that these weights fitted it.
    """
    key = topology, version("timm"), version("torchvision")

    def describe() -> Origin:
        with using_torch():
            from ..networks.topologies import create_network

            return Origin.of(create_network(topology, classes=2).pretrained_cfg)

    def note(folder: Path) -> None:
        (folder / "origin.json").write_text(describe().model_dump_json())

    def load(_: Path) -> None:
        with using_torch():
            from ..networks.weights import load_network

            load_network(topology, weights)

    if has_own_files(topology):  # They may change under the same name.
        origin = describe()
    else:
        noted = build_once(cache_entry("networks", "origin", key), note) / "origin.json"
        origin = Origin.model_validate_json(noted.read_text())
    digest = origin.hash_network(topology, origin.find_weights(topology, weights))
    build_once(cache_entry("networks", "fits", key, digest), load)
    return digest
