"""From a name to an architecture, and what its configuration says of its layers."""

import json
from difflib import get_close_matches
from typing import Any, TypeAlias

import timm
from torch import nn

from ...system.errors import RecipeError
from . import transformers_format
from .classic import CLASSIC_NETWORKS
from .names import ENCODERS, LOCAL_DIR, TOPOLOGIES
from .origin import has_own_files, model_file

# A module with timm's `pretrained_cfg`, `feature_info`, `forward_features`, `forward_head` and
# `forward_intermediates`. timm's models share these by convention, not through a base class.
TimmModule: TypeAlias = Any


def create_network(topology: str, *, classes: int, **arguments: Any) -> TimmModule:
    """Build a topology with random weights. `weights.load_network` adds the pretrained ones."""
    if topology in CLASSIC_NETWORKS:
        return CLASSIC_NETWORKS[topology](classes)
    try:
        name, configured = _for_timm(topology)
        return timm.create_model(name, num_classes=classes, **configured, **arguments)
    except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
        close = get_close_matches(topology, [*TOPOLOGIES, *timm.list_models()], n=1)
        close = [f"encoder:{topology}"] if topology in ENCODERS else close
        hint = f"Did you mean {close[0]}? " if close and close[0] != topology else ""
        fault = f"its configuration lacks {error}" if isinstance(error, KeyError) else str(error)
        raise RecipeError(
            f"Cannot build the topology {topology!r}: {fault.rstrip('.')}. {hint}"
            "`bioensemble list topologies` shows the short names, and timm's names work too."
        ) from error


def _for_timm(topology: str) -> tuple[str, dict[str, Any]]:
    if not has_own_files(topology):
        return TOPOLOGIES[topology].weights if topology in TOPOLOGIES else topology, {}
    file = model_file(topology, "config.json")
    if not transformers_format.is_transformers(config := json.loads(file.read_bytes())):
        return f"{LOCAL_DIR}{file.parent}", {}
    images = model_file(topology, "preprocessor_config.json")
    return transformers_format.ARCHITECTURE, transformers_format.timm_arguments(config, images)


def configured_layers(network: TimmModule, role: str) -> tuple[str, ...]:
    """Name the layers in the role of `first_conv` or `classifier`. A few networks have two."""
    names = network.pretrained_cfg.get(role) or ()
    return (names,) if isinstance(names, str) else tuple(names)


def stage_ends(network: TimmModule, count: int = 4) -> dict[int, str]:
    """Map the last stages' places in `feature_info` to the layers that end them.

    A transformer of one resolution has no stages, so its blocks are cut into equal runs.
    """
    taps = [
        (index, tap)
        for index, tap in enumerate(network.feature_info)
        # The VGGs list their last stage twice, before and after its pooling.
        if not isinstance(network.get_submodule(tap["module"]), nn.MaxPool2d)
    ]
    if len({tap.get("reduction") for _, tap in taps}) == 1:
        taps = [taps[(len(taps) * run - 1) // count] for run in range(1, count + 1)]
    return {index: tap["module"] for index, tap in taps[-count:]}
