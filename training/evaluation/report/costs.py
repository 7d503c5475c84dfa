"""What each member costs to run and to store, on this machine."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ....inputs.images.reader import Sample
from ....models.ensemble import Ensemble
from ....models.extraction import extract
from ....models.local_paths import path_hider
from ....models.members import OpenMember

_IMAGES = 8
_TILES = 12


@dataclass(frozen=True)
class Cost:
    """Of scoring one image, its reading included, and of the files."""

    milliseconds: float
    megabytes: float


@dataclass(frozen=True)
class Costs:
    members: dict[str, Cost]
    """By their names without paths."""
    whole: Cost


def measure_costs(model: Ensemble, images: Sequence[Sample]) -> Costs:
    """Time each member alone and then the ensemble, which has scored images already, on a few."""
    preprocessing = model.manifest.preprocessing
    tiles = preprocessing.tiling.count(*preprocessing.load(images[0]).shape[:2])
    sample = images[: min(max(_TILES // tiles, 1), _IMAGES)]

    def cost(work: Callable[[], object], size: int) -> Cost:
        start = time.perf_counter()
        work()
        return Cost(1000 * (time.perf_counter() - start) / len(sample), size / 1e6)

    def alone(member: OpenMember) -> Cost:
        batches = extract(sample, preprocessing, [model.extractors[s] for s in member.extractors])
        return cost(lambda: [member.scores(model.aggregate(b)) for b in batches], member.size)

    whole = cost(lambda: model.predict(sample, members=False), model.size)
    hide = path_hider(model.manifest)
    return Costs({hide(member.name): alone(member) for member in model.members}, whole)
