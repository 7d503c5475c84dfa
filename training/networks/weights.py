"""Pretrained weights: found, read without running code, and refused unless every layer fits."""

import inspect
from pathlib import Path

from safetensors.torch import load_file
from timm.models import clean_state_dict, load_state_dict
from torch import Tensor

from ...system.errors import RecipeError
from .origin import Origin
from .topologies import TimmModule, configured_layers, create_network
from .transformers_format import holds_transformers_weights, timm_weights


def load_network(topology: str, weights: Path | None, *, classes: int = 2) -> TimmModule:
    """Build a topology with pretrained weights in all but its last layer."""
    network = create_network(topology, classes=classes)
    fill(network, topology, Origin.of(network.pretrained_cfg).find_weights(topology, weights))
    return network


def fill(network: TimmModule, topology: str, file: Path) -> None:
    """Load the file strictly. When the classes differ, timm's loader only logs missing layers."""
    # The last layer is replaced, and the Inceptions' auxiliary classifiers are not built.
    skipped = (*(f"{name}." for name in configured_layers(network, "classifier")), "Aux", "aux")
    state = _read(file)
    try:
        state = _convert(state, network)
        kept = {key: tensor for key, tensor in state.items() if not key.startswith(skipped)}
        missing, spare = network.load_state_dict(kept, strict=False)
    except Exception as error:  # A wrong shape, which each family's converter meets in its own way.
        detail = str(error).strip().rpartition("\n")[2].strip().rstrip(".")
        raise _misfit(topology, file, detail) from error
    if missing := [key for key in missing if not key.startswith(skipped)]:
        raise _misfit(topology, file, f"it lacks {len(missing)} tensors, such as {missing[0]}")
    if spare:
        raise _misfit(topology, file, f"it has {len(spare)} tensors too many, such as {spare[0]}")


def _read(file: Path) -> dict[str, Tensor]:
    try:
        # Told by its JSON header: a link into a download cache resolves to a name with no suffix.
        with file.open("rb") as stream:
            if stream.read(9)[8:] == b"{":
                return clean_state_dict(load_file(file))
        return load_state_dict(str(file), weights_only=True)
    except Exception as error:  # Two formats' parsers, which share no narrower base.
        raise RecipeError(
            f"{file} is damaged, or is not a .safetensors or .pth file of plain tensors. Pickled "
            "code is never run: download the file again, or save only the model's state_dict()."
        ) from error


def _convert(state: dict[str, Tensor], network: TimmModule) -> dict[str, Tensor]:
    """Translate a publisher's own layout, such as Meta's DINOv2 or torchvision's VGG."""
    if holds_transformers_weights(state):
        return timm_weights(state, network)
    family = inspect.getmodule(type(network))
    if convert := getattr(family, "checkpoint_filter_fn", None):
        return dict(convert(state, network))
    if convert := getattr(family, "_filter_fn", None):
        return dict(convert(state))
    return state


def _misfit(topology: str, file: Path, detail: str) -> RecipeError:
    return RecipeError(
        f"{file} does not fit {topology}: {detail}. "
        "Name the topology that these weights were trained with."
    )
