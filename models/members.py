"""The parts of a saved model, opened on a device."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..system.devices import Device
from .extraction import Extractor, Features
from .manifest import SavedDescriptor
from .networks import Network
from .runtime import Graph, Value, add_product, row_count, to_host


@dataclass(frozen=True, kw_only=True)
class OpenMember:
    """One voter."""

    name: str
    sources: Sequence[int]
    """The places of its extractors among the model's, which members share."""
    svms: Sequence[Graph]
    size: int
    """Of its files, in bytes."""

    def scores(self, features: Sequence[Value]) -> Features:
        """Map the features of `sources` to class scores."""
        return to_host(run_svms(self.svms, features))


def open_extractor(saved: SavedDescriptor | Path, device: Device) -> Extractor:
    return Network(saved, device) if isinstance(saved, Path) else saved.restore()


def run_svms(svms: Sequence[Graph], features: Sequence[Value]) -> Value:
    """Add up the SVMs' scores on their device. With no SVM, the features are the scores already."""
    if not svms:
        return features[0]
    total, *rest = (s.run_on_device(dict(zip(s.inputs, features, strict=True))) for s in svms)
    for scores in rest:
        total = add_product(
            np.eye(row_count(total), dtype=np.float32), scores, total, svms[0].device
        )
    return total
