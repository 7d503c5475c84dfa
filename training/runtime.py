"""What a run works with: devices, workers, the cache and someone to tell."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from ..models.runtime.session import scoring_device
from ..system.devices import Device
from ..system.environment import environment
from ..system.progress import SILENT, Progress
from ..system.settings import variable
from ..system.workers import LOCAL, open_workers
from .cache.entries import cache_root
from .cache.features import FeatureCache
from .cache.limit import leasing_cache
from .hardware import tuning_device


@dataclass(frozen=True, kw_only=True)
class Runtime:
    """All the models of a run share one, such as the folds of a cross-validation."""

    features: FeatureCache
    """With the workers, and the device on which they run ONNX graphs."""
    tuning_device: Device
    progress: Progress
    time_limit: float | None
    memo: dict[object, object] = field(default_factory=dict)
    """What is found out once a run, such as a network's speed or the hash of its weights."""
    failures: dict[Path, str] = field(default_factory=dict)
    """Why a cluster could not train a member, by the member's entry in the cache."""

    def portable(self) -> Self:
        """Copy it for a worker, which looks into the cache for itself."""
        features = FeatureCache(self.features.device, LOCAL, SILENT)
        return replace(self, features=features, progress=SILENT)


@contextlib.contextmanager
def open_runtime(
    *,
    needs_torch: bool,
    device: str | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    time_limit: float | None = None,
    progress: Progress = SILENT,
) -> Iterator[Runtime]:
    """Keep the cache and the workers at hand for as long as the run lasts.

    With `needs_torch` it has a device to tune on. Whoever tunes enters `using_torch`.
    """
    with (
        leasing_cache() as lease,
        environment({variable("cache"): str(cache_root().absolute())}),  # Workers take it over.
        open_workers(scheduler, threads=threads, shared=[lease], progress=progress) as workers,
    ):
        scoring = workers.call(functools.partial(scoring_device, device))
        tuning = workers.call(functools.partial(tuning_device, device)) if needs_torch else "cpu"
        progress.say(f"Devices: {f'{tuning} for torch, ' * needs_torch}{scoring} for ONNX Runtime.")
        yield Runtime(
            features=FeatureCache(scoring, workers, progress),
            tuning_device=tuning,
            progress=progress,
            time_limit=time_limit,
        )
