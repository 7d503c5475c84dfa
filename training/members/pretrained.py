"""What the members that start from a pretrained network have in common."""

import difflib
import os
import re
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from typing import Any, ClassVar

from pydantic import Field, field_serializer, model_validator

from ...features.catalog import DESCRIPTORS
from ...system.errors import RecipeError
from ..hardware import using_torch
from ..networks.names import ENCODERS, LOCAL_DIR, TOPOLOGIES
from ..runtime import Runtime
from .base import Member
from .fingerprints import fingerprint

TOPOLOGY = r"(?P<topology>(?:hf-hub:|local-dir:(?:\w:[/\\])?)?[^:]+)"
"""timm's sources hold colons."""


class PretrainedMember(Member):
    """Its paths are never dumped, since models hold what is."""

    named_by: ClassVar[set[str]] = {"topology", "digest"}

    topology: str
    weights: str | None = None
    """A file of weights, relative to the recipe, in place of the published ones."""
    digest: str | None = Field(default=None, pattern=r"^\w+$", exclude_if=lambda d: d is None)
    """Of its local files, by which they are found again."""

    @model_validator(mode="before")
    @classmethod
    def _own_weights(cls, values: dict[str, Any]) -> dict[str, Any]:
        """A recipe may give a file for each topology."""
        if isinstance(files := values.get("weights"), dict):
            return values | {"weights": files.get(values["topology"])}
        return values

    @property
    def network_name(self) -> str:
        folder = self.topology.removeprefix(LOCAL_DIR)
        return self.topology if folder == self.topology else LOCAL_DIR + _last_part(folder)

    @property
    def weights_file(self) -> Path | None:
        return None if self.weights is None else Path(self.weights)

    def fingerprint(self, runtime: Runtime) -> object:
        """Check that the network can be had, fetching it if need be, and say what defines it."""
        key = self.topology, self.weights
        if key not in runtime.memo:
            runtime.memo[key] = self.topology, fingerprint(self.topology, self.weights_file)
        return runtime.memo[key]

    def licence(self, runtime: Runtime) -> str | None:
        """Give what its publisher states. Of a user's own file nothing is known."""
        if self.weights:
            return None
        if self.topology in TOPOLOGIES:
            return TOPOLOGIES[self.topology].licence
        with using_torch():
            from ..networks.licences import stated_licence

            return stated_licence(self.topology)

    @field_serializer("topology")
    def _short_topology(self, topology: str) -> str:
        return self.network_name

    @field_serializer("weights")
    def _short_weights(self, weights: str | None) -> str | None:
        return weights and _last_part(weights)


def match_network(pattern: str, name: str, folder: Path) -> dict[str, Any] | None:
    """Give the fields that a pattern's groups name, with the topology as it is kept."""
    match = re.fullmatch(pattern, name, re.IGNORECASE)
    if not match or match["topology"].lower() in DESCRIPTORS:
        return None
    fields = {key: value.lower() for key, value in match.groupdict().items() if value}
    return fields | {"topology": topology_named(match["topology"], folder)}


def topology_named(name: str, folder: Path) -> str:
    """Leave unknown names for timm to look up, except those that look like a descriptor's."""
    if name.lower() in TOPOLOGIES or name.lower() in ENCODERS:
        return name.lower()
    if name.lower().startswith(LOCAL_DIR):
        return LOCAL_DIR + locate(name[len(LOCAL_DIR) :].strip(), folder)
    if name.isalpha() and len(name) <= 5:
        require_known(name.lower(), DESCRIPTORS, "descriptor")
    return name


def locate(file: str, folder: Path) -> str:
    if not file.isprintable():
        raise RecipeError(f"The path {file!r} has lost a backslash. Put it in single quotes.")
    # `Path.expanduser` raises for a name like ~old.pth, which is no user's home.
    return str((folder / os.path.expanduser(file.replace("\\", "/"))).resolve())  # noqa: PTH111


def require_known(name: str, known: Iterable[str], what: str) -> None:
    choices = sorted(known)
    if name not in choices:
        near = [c for c in choices if sorted(c) == sorted(name)]  # Letters swapped.
        near += difflib.get_close_matches(name, choices, n=1)
        hint = f"Did you mean {near[0]!r}?" if near else f"Choose from {', '.join(choices)}."
        raise RecipeError(f"There is no {what} {name!r}. {hint if choices else 'Check its path.'}")


def _last_part(path: str) -> str:
    return PureWindowsPath(path).name  # It takes both separators, on any system.
