"""The licence that a publisher states for a network's weights."""

import json
from contextlib import suppress

import timm
import yaml
from huggingface_hub import metadata_load

from ...system.errors import RecipeError
from .origin import has_own_files, model_file


def stated_licence(topology: str) -> str | None:
    """Give it for a network that is named in timm's way, or None if there is no statement."""
    if not has_own_files(topology):
        return getattr(timm.get_pretrained_cfg(topology), "license", None)
    return _on_card(topology) or _in_configuration(topology)


def _on_card(source: str) -> str | None:
    with suppress(RecipeError, OSError, ValueError, yaml.YAMLError):  # A card is optional.
        card = metadata_load(model_file(source, "README.md")) or {}
        if licence := card.get("license_name") or card.get("license"):
            return ", ".join(map(str, licence)) if isinstance(licence, list) else str(licence)
    return None


def _in_configuration(source: str) -> str | None:
    with suppress(RecipeError, OSError, ValueError):  # It may have gone during the training.
        config = json.loads(model_file(source, "config.json").read_bytes())
        if licence := config.get("pretrained_cfg", config).get("license"):
            return str(licence)
    return None
