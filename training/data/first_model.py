"""The model that an adaptation starts from."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ...models.local_paths import path_hider
from ...models.manifest import Manifest, SavedMember


@dataclass(frozen=True)
class FirstModel:
    """Its manifest, and its members' graphs by name, which lie in the cache."""

    manifest: Manifest
    graphs: Mapping[str, Path]


def members_by_name(model: Manifest) -> dict[str, SavedMember]:
    """The names hold no path of the first lab's."""
    hide = path_hider(model)
    return {hide(member.name): member for member in model.members}
