"""What the members of one model are fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...inputs.preprocessing.plan import Preprocessing
from ...models.runtime.networks import Tiles
from ...system.arrays import Rows
from .dataset import CheckedDataset
from .first_model import FirstModel
from .unchanged import from_unchanged

_CHECKED_IMAGES = 4


@dataclass(frozen=True, kw_only=True)
class TrainingData:
    """A data set with its preprocessing and inner folds."""

    dataset: CheckedDataset
    preprocessing: Preprocessing
    aggregator: str
    folds: Rows
    seed: int
    pretraining: Sequence[CheckedDataset]
    """Other data sets, for a first round of tuning."""
    first: FirstModel | None = None
    """Another lab's model, if that is being adapted."""

    @property
    def key(self) -> list[object]:
        """All that a member depends on, beside its own settings and the other data sets."""
        rows = [self.dataset.digests, self.dataset.targets.tolist(), self.folds.tolist()]
        return [self.preprocessing, self.aggregator, self.seed, rows]

    @property
    def probes(self) -> CheckedDataset:
        """The few images on which exports are compared with their source."""
        return self.dataset.take(np.arange(min(len(self.dataset), _CHECKED_IMAGES)))

    @cached_property
    def probe_tiles(self) -> Tiles:
        probes = self.probes
        images = from_unchanged([probes], lambda: list(self.preprocessing.load_all(probes.images)))
        return np.stack([self.preprocessing.tiling.tiles(image)[0] for image in images])
