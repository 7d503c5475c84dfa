"""A foundation encoder, which gives the embedding that its authors published."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import torch
from timm.layers.mlp import SwiGLUPacked
from torch import Tensor

from ...system.errors import RecipeError
from .downloads import from_hub
from .frozen import FrozenNetwork
from .introspection import as_maps, probing
from .licences import stated_licence
from .names import ENCODERS, WEIGHT_FILES, Encoder, find_encoder
from .origin import Origin
from .topologies import TimmModule, create_network
from .weights import fill


@dataclass(frozen=True)
class EncoderDescription:
    fingerprint: str
    """A hash of all that decides the embedding."""
    licence: str | None
    """None if its publisher states none."""
    side: int
    """Of the squares that it takes."""


class EncoderNetwork(FrozenNetwork):
    """The input of a network's last layer: for most, the class token after the final norm.

    A place holds the embedding, moved by as much as that place differs from the mean place.
    """

    def __init__(self, network: TimmModule, *, channels: int, patch_mean: bool) -> None:
        super().__init__(network, channels=channels, side=network.pretrained_cfg["input_size"][-1])
        self.patch_mean = patch_mean

    def parts(self, images: Tensor) -> list[tuple[Tensor, Tensor]]:
        features = self.network.forward_features(images)
        pooled = self.network.forward_head(features, pre_logits=True)
        embedding = pooled[:, 0] if pooled.ndim == 3 else pooled  # Some leave the tokens unpooled.
        maps = as_maps(self.network, features)
        mean = maps.mean(dim=(2, 3))
        shifts = maps - mean[:, :, None, None]
        if mean.shape != embedding.shape:  # A hidden layer lies between, so the map is flat.
            shifts = torch.zeros_like(maps[:, :1])
        parts = [(embedding, embedding[:, :, None, None] + shifts)]
        return [*parts, (mean, maps)] if self.patch_mean else parts


def build_encoder(name: str, *, weights: Path | None, channels: int, side: int) -> FrozenNetwork:
    """Build an encoder, in eval mode, for float tiles on the scale 0..255, which it resizes."""
    encoder = _require_encoder(name)
    network, _ = _load(encoder, weights)
    with probing(name):
        frozen = EncoderNetwork(network, channels=channels, patch_mean=encoder.patch_mean).eval()
        frozen(torch.zeros(1, channels, side, side))
    return frozen.requires_grad_(False)


def describe_encoder(name: str, weights: Path | None) -> EncoderDescription:
    """Check that an encoder can be had, downloading it if need be, and say what defines it."""
    encoder = _require_encoder(name)
    network, file = _load(encoder, weights)
    side = network.pretrained_cfg["input_size"][-1]
    facts = [
        Origin.of(network.pretrained_cfg).hash_network(encoder.topology or encoder.source, file),
        [side, encoder.topology, encoder.arguments, encoder.patch_mean],
    ]
    licence = encoder.licence or stated_licence(encoder.source)
    return EncoderDescription(hashlib.sha256(repr(facts).encode()).hexdigest(), licence, side)


def create_encoder(encoder: Encoder) -> TimmModule:
    """Build an encoder with random weights."""
    arguments = dict(encoder.arguments)
    if arguments.pop("swiglu", False):
        arguments.update(mlp_layer=SwiGLUPacked, act_layer="silu")
    return create_network(encoder.topology or encoder.source, classes=0, **arguments)


def _require_encoder(name: str) -> Encoder:
    if encoder := find_encoder(name):
        return encoder
    raise RecipeError(
        f"There is no encoder named {name!r}. Choose from {', '.join(ENCODERS)}, "
        "or name a model as hf-hub:OWNER/NAME or local-dir:FOLDER."
    )


def _load(encoder: Encoder, weights: Path | None) -> tuple[TimmModule, Path]:
    if encoder.topology and weights is None:  # A closed gate shows before the slow building.
        weights = from_hub(encoder.source.partition(":")[2], WEIGHT_FILES)
    network = create_encoder(encoder)
    file = Origin.of(network.pretrained_cfg).find_weights(encoder.source, weights)
    fill(network, encoder.source, file)
    return network, file
