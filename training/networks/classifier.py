"""A pretrained trunk under a new head, ready to fine-tune."""

from pathlib import Path
from typing import Literal, Self

import torch
from timm.models import VGG
from torch import Tensor, nn
from torch.nn import functional

from ...inputs.preprocessing.tiling import SMALLEST_SIDE
from ...system.errors import RecipeError
from .backbone import Backbone, closing_norm
from .classic import AlexNet
from .introspection import (
    blank_features,
    channels_into,
    cut_head,
    fit_side,
    probing,
    takes_any_size,
)
from .names import NATIVE
from .pooling import build_head, build_local_pooling
from .pooling.head import NetworkHead
from .topologies import TimmModule, configured_layers
from .weights import load_network

Tune = Literal["head", "last", "late", "all"]
_TUNED_STAGES = {"last": 1, "late": 2}


class NativeHead(NetworkHead):
    """A topology's own head. Only its last layer is new."""

    def __init__(self, network: TimmModule) -> None:
        super().__init__()
        self.network = network
        self.class_layers = [f"network.{name}" for name in configured_layers(network, "classifier")]
        for name in self.class_layers:
            for layer in self.get_submodule(name).modules():
                # Some families scale by the number of outputs, which for few classes is too wild.
                if isinstance(layer, nn.Linear | nn.Conv2d):
                    layer.reset_parameters()

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.network.forward_head(features)
        return logits.float()


class Classifier(nn.Module):
    """Map (N, C, side, side) tiles on the scale 0..255 to (N, classes) float32 logits."""

    def __init__(self, backbone: Backbone, head: NetworkHead, tune: Tune) -> None:
        super().__init__()
        self.backbone = backbone
        self.backbone.turns = head.turns
        self.head = head
        self._least_side: int | None = None
        self._map_side: int | None = None
        self._frozen: list[nn.Module] = []
        if tune == "head":
            self.freeze(list(backbone.modules()))
        elif tune != "all":
            self.freeze(backbone.early_layers(_TUNED_STAGES[tune]))

    def freeze(self, layers: list[nn.Module]) -> None:
        self._frozen = layers
        for layer in self._frozen:
            for parameter in layer.parameters(recurse=False):
                parameter.requires_grad_(False)

    def forward(self, tiles: Tensor) -> Tensor:
        features = self.backbone(tiles)
        if self._map_side and features.shape[-1] != self._map_side:  # Poolings have fixed windows.
            features = functional.interpolate(features, self._map_side)
        logits: Tensor = self.head(features)
        return logits

    def allow_crops(self, *, least_side: int, map_side: int) -> None:
        """Take smaller tiles too, as they are."""
        self._least_side, self._map_side = least_side, map_side
        self.backbone.intake.resizes = False

    def crop_side(self, share: float) -> int | None:
        """Give the side, near that share of a tile's, of crops that it can learn from, if any."""
        whole = self.backbone.intake.side
        side = max(32 * round(share * whole / 32), self._least_side or whole)
        return side if side < whole else None

    def train(self, mode: bool = True) -> Self:
        """Switch modes, except that frozen batch-norm keeps to its pretrained statistics."""
        super().train(mode)
        for layer in self._frozen:
            if hasattr(layer, "running_mean"):
                layer.eval()
        return self

    def class_parameters(self) -> list[nn.Parameter]:
        """List those of the new last layer."""
        layers = map(self.head.get_submodule, self.head.class_layers)
        return [parameter for layer in layers for parameter in layer.parameters()]

    def transferable(self) -> dict[str, Tensor]:
        """Return the state that fits any number of classes, to load with `strict=False`."""
        skipped = tuple(f"head.{name}." for name in self.head.class_layers)
        return {
            key: value for key, value in self.state_dict().items() if not key.startswith(skipped)
        }


def build_classifier(
    topology: str,
    *,
    weights: Path | None,
    channels: int,
    side: int,
    classes: int,
    pooling: str = "avg",
    local_pooling: str | None = None,
    block: str | None = None,
    tune: Tune = "all",
    largest_side: int | None = None,
) -> Classifier:
    """Build a classifier in training mode. New layers draw on torch's global random state."""
    network = load_network(topology, weights, classes=classes)
    native, wanted = pooling == NATIVE, min(side, largest_side or side)
    if tune == "late" and channels > 3:  # The stem blends them into three until it has learnt.
        tune = "all"
    with probing(topology):
        # Dense layers on a flattened map fit only the size that they were trained at.
        rigid = native and isinstance(network, VGG | AlexNet)
        inner_side = (
            network.pretrained_cfg["input_size"][-1] if rigid else fit_side(network, wanted)
        )
        least_side = fit_side(network, SMALLEST_SIDE) if takes_any_size(network) else None
        own_head = cut_head(network, blank_features(network, inner_side))
        if local_pooling:
            _replace_first_pooling(network, topology, local_pooling, inner_side)
        norm = None if native else closing_norm(own_head)
        backbone = Backbone(network, channels=channels, side=inner_side, norm=norm).eval()
        maps = backbone(torch.zeros(1, channels, side, side))
        if native:
            return Classifier(backbone, NativeHead(own_head), tune).train()
        _, width, size, _ = maps.shape
        head = build_head(pooling, channels=width, size=size, classes=classes, block=block)
        classifier = Classifier(backbone, head, tune)
        if least_side and inner_side == side:
            classifier.allow_crops(least_side=least_side, map_side=size)
        return classifier.train()


def _replace_first_pooling(network: TimmModule, topology: str, pooling: str, side: int) -> None:
    for name, layer in network.named_modules():
        if type(layer) is nn.MaxPool2d and layer.stride not in (1, (1, 1)):
            channels = channels_into(layer, network, side)
            network.set_submodule(name, build_local_pooling(pooling, like=layer, channels=channels))
            return
    raise RecipeError(
        f"{topology} has no local max pooling for {pooling} to replace. Leave `local_pooling` "
        "out, or choose a topology that has one, such as resnet18."
    )
