"""Features of any kind and length as short vectors, so that a refit takes a moment."""

from collections.abc import Sequence

import numpy as np

from ...system.arrays import Features
from ...training.graphs.scaling import Scaling, ScalingRule
from ...training.members.extractors import Layout
from ...training.members.svm.designs import design_svms

DIMENSIONS = 512


class Space:
    """Scaled as for a joint member, and cut down to principal components.

    The mean squared distance between the images that it was fitted to is 1.
    """

    def __init__(self, layouts: Sequence[Layout], features: Sequence[Features]) -> None:
        (design,) = design_svms("tuned", layouts)
        self._blocks = [
            (block, Scaling.fit(features[block.extractor][:, block.columns], block.rule))
            for block in design.blocks
        ]
        rule = ScalingRule(components=DIMENSIONS, variance=0.5)
        self._reduction = Scaling.fit(self._scaled(features), rule)

    def vectors(self, features: Sequence[Features]) -> Features:
        """Map each extractor's (N, F) features to (N, at most DIMENSIONS)."""
        return self._reduction.apply(self._scaled(features))

    def _scaled(self, features: Sequence[Features]) -> Features:
        return np.hstack([s.apply(features[b.extractor][:, b.columns]) for b, s in self._blocks])
