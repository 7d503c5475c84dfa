"""The student's network: a trunk without its last stage, and a head through which it is tuned.

That stage costs a third of the time. The stem is pooled in its place: at half the image's
resolution, it has the fine texture that a teacher gets from its descriptors.
"""

import torch
from torch import Tensor, nn

from ..networks.backbone import Backbone
from ..networks.classifier import Classifier
from ..networks.frozen import StageMoments
from ..networks.pooling.head import NetworkHead
from ..networks.topologies import stage_ends

_STAGES = 4
_TUNED_STAGES = 2
_HIDDEN = 512
_LEAST_VARIANCE = 1e-5
"""The root's slope is infinite at zero."""


class TunedStages(StageMoments):
    """The moments of a trunk's stages. Its stem takes all channels at once."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__(backbone.network, channels=3, side=backbone.intake.side)
        self.intake = backbone.intake
        self.stages = list(stage_ends(self.network, _STAGES + 1))[:-1]

    def blocks(self) -> list[int]:
        blank = torch.zeros(1, len(self.intake.order), self.intake.side, self.intake.side)
        return [features.shape[1] for features, _ in self.parts(blank)]

    def forward(self, tiles: Tensor) -> tuple[Tensor, Tensor]:
        features, places = zip(*self.parts(self.intake(tiles)), strict=True)
        return torch.cat(features, dim=1), torch.cat(places, dim=1).permute(0, 2, 3, 1)


class Learner(Classifier):
    """Map tiles to `outputs` through those same moments, so that tuning shapes what is kept."""

    def __init__(self, backbone: Backbone, outputs: int) -> None:
        stages = TunedStages(backbone).eval()
        super().__init__(backbone, _Head(sum(stages.blocks()), outputs), "all")
        self.stages = stages
        # With more channels, the stem blends them until it has learnt.
        if len(backbone.intake.order) <= 3:
            self.freeze(backbone.early_layers(_TUNED_STAGES + 1))

    def forward(self, tiles: Tensor) -> Tensor:
        moments = []
        for maps in self.stages.maps(self.stages.intake(tiles)):
            mean = maps.float().mean(dim=(2, 3), keepdim=True)
            variance = (maps - mean).square().mean(dim=(2, 3))
            moments += [mean.flatten(1), (variance + _LEAST_VARIANCE).sqrt()]
        outputs: Tensor = self.head(torch.cat(moments, dim=1))
        return outputs


class _Head(NetworkHead):
    """It has a hidden layer, as the kernel machine that takes its place is not linear either."""

    def __init__(self, width: int, outputs: int) -> None:
        super().__init__()
        self.class_layers = []
        last = nn.Linear(_HIDDEN, outputs)
        nn.init.zeros_(last.weight)  # So that its noise spoils nothing.
        self.layers = nn.Sequential(
            nn.BatchNorm1d(width), nn.Linear(width, _HIDDEN), nn.GELU(), last
        )

    def forward(self, moments: Tensor) -> Tensor:
        outputs: Tensor = self.layers(moments)
        return outputs
