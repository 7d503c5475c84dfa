"""A pretrained network as a fixed descriptor."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from .channels import InputAdapter, in_threes
from .introspection import blank_features, cut_head, fit_side, probing
from .topologies import TimmModule, stage_ends
from .weights import load_network


class FrozenNetwork(nn.Module):
    """Map (N, C, side, side) tiles to (N, F) features.

    A second output, (N, Y, X, F), has the same as each place adds to them.

    A stem that cannot learn would lose part of any blend of more than three channels. So it sees
    them three at a time, and the features are joined.
    """

    def __init__(self, network: TimmModule, *, channels: int, side: int) -> None:
        super().__init__()
        order = in_threes(channels)
        self.triples = len(order) // 3
        config = network.pretrained_cfg
        self.intake = InputAdapter(
            order, side=side, mean=config["mean"] * self.triples, std=config["std"] * self.triples
        )
        self.network = network

    def parts(self, images: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Describe normalised RGB images part by part: (N, F) features and (N, F, Y, X) places."""
        raise NotImplementedError

    def blocks(self) -> list[int]:
        """Give the lengths of the features' consecutive parts, for each triple of channels."""
        blank = torch.zeros(1, 3, self.intake.side, self.intake.side)
        return [features.shape[1] for features, _ in self.parts(blank)] * self.triples

    def forward(self, tiles: Tensor) -> tuple[Tensor, Tensor]:
        images = self.intake(tiles).unflatten(1, (self.triples, 3)).flatten(0, 1)
        features, places = (torch.cat(each, 1) for each in zip(*self.parts(images), strict=True))
        width = self.triples * features.shape[1]
        places = places.reshape(-1, width, *places.shape[2:]).permute(0, 2, 3, 1)
        return features.reshape(-1, width), places


class StageMoments(FrozenNetwork):
    """Each stage's means and deviations over positions."""

    def __init__(self, network: TimmModule, *, channels: int, side: int) -> None:
        super().__init__(network, channels=channels, side=side)
        self.stages = list(stage_ends(network))

    def maps(self, images: Tensor) -> list[Tensor]:
        stages: list[Tensor] = self.network.forward_intermediates(
            images, indices=self.stages, stop_early=True, intermediates_only=True
        )
        return stages

    def parts(self, images: Tensor) -> list[tuple[Tensor, Tensor]]:
        stages = self.maps(images)
        return [_moments(maps.float(), stages[-1].shape[-1]) for maps in stages]


def _moments(maps: Tensor, cells: int) -> tuple[Tensor, Tensor]:
    """Give the means and deviations, over all positions and as each cell of a grid adds to them."""
    mean = maps.mean(dim=(2, 3), keepdim=True)
    squares = (maps - mean).square()
    deviation = squares.mean(dim=(2, 3), keepdim=True).sqrt()
    step = maps.shape[-1] // cells
    window = maps.shape[-1] - step * (cells - 1)  # Cells overlap where the sides do not divide.
    means, variances = (functional.avg_pool2d(x, window, step) for x in (maps, squares))
    deviations = (variances / (deviation + 1e-3) + deviation) / 2  # The root's tangent.
    return torch.cat([mean, deviation], dim=1).flatten(1), torch.cat([means, deviations], dim=1)


def build_frozen(topology: str, *, weights: Path | None, channels: int, side: int) -> FrozenNetwork:
    """Build a frozen network, in eval mode, for float tiles on the scale 0..255."""
    network = load_network(topology, weights)
    with probing(topology):
        inner_side = fit_side(network, side)
        cut_head(network, blank_features(network, inner_side))
        frozen = StageMoments(network, channels=channels, side=inner_side).eval()
        frozen(torch.zeros(1, channels, side, side))
    return frozen.requires_grad_(False)
