"""Training a member that is a fine-tuned network. One that is cached needs no torch."""

import io
import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import NDArray

from ....system.arrays import Rows, Scores
from ....system.progress import Progress
from ...cache.entries import build_once, cache_entry
from ...cache.features import CachedExtractor
from ...data.splits import in_inner_fold, spread_over_classes
from ...hardware import using_torch
from ..base import Estimate, FittedMember, Task
from ..extractors import GraphExtractor
from .settings import CnnSettings
from .tiles import TileDataset

if TYPE_CHECKING:
    from torch import Tensor

    from ...networks.classifier import Classifier

_CONVERGENCE_IMAGES = 200
_EXPORT_SECONDS = 12.0
"""A typical export of a network, which only doing it would measure."""


class CnnTask(Task):
    """Tunes one network on all but one inner fold, whose scores then go to the fusion."""

    member: CnnSettings

    @cached_property
    def _is_held_out(self) -> NDArray[np.bool_]:
        return in_inner_fold(self.data.folds, self.member.fold)

    @cached_property
    def _tuned_rows(self) -> Rows:
        return np.flatnonzero(~self._is_held_out)

    @cached_property
    def _tiles(self) -> TileDataset:
        return TileDataset.of(self.data.dataset.take(self._tuned_rows), self.data.preprocessing)

    def _key(self) -> object:
        runtime, plan = self.runtime, self.data.preprocessing
        others = self.data.pretraining if self.member.two_round else ()
        return [
            [self.member.fingerprint(runtime), plan.channels, plan.tiling.side],
            runtime.tuning_device,
            runtime.time_limit,  # A network that it cut short must not pass for a whole one.
            [[dataset.digests, dataset.targets.tolist()] for dataset in others],
        ]

    @cached_property
    def _first_round_entry(self) -> Path:
        return cache_entry("networks", self.member, self.data.seed, self._key())

    @cached_property
    def _first_round(self) -> TileDataset | None:
        """The other data sets, if the network has yet to learn from them, and could keep it."""
        if not self.member.two_round or self._first_round_entry.exists():
            return None
        network = self._network(self._tiles.classes)
        kept = network.transferable()
        if not any(p.requires_grad for name, p in network.named_parameters() if name in kept):
            return None
        return TileDataset.union(self.data.pretraining, self.data.preprocessing.tiling.side)

    @using_torch()
    def _estimate(self) -> Estimate:
        member, memo = self.member, self.runtime.memo
        # The other settings hardly change the speed.
        alike = (member.name, member.local_pooling, member.tune, member.crop, member.side)
        if alike not in memo:
            memo[alike] = self._seconds_per_tile()
        speed = cast(float, memo[alike])
        tuned = self._shown(self._tiles) + self._shown(self._first_round)
        # Scoring is cheaper than tuning, but also runs on tiles that tuning passes over.
        scored = (self._tiles.tiles_per_epoch / 4 + 2 * _CONVERGENCE_IMAGES) * member.views
        return Estimate(_EXPORT_SECONDS + scored * speed / 2, tuned * speed)

    def _fitted_extractors(self) -> Sequence[CachedExtractor]:
        return [GraphExtractor(self.member.name, self.entry / "network.onnx", self.data)]

    @using_torch()
    def _fit(self, folder: Path, flexible_seconds: float, progress: Progress) -> None:
        import torch

        from ...networks.export import export_network
        from ...networks.scoring import ScoringNetwork

        data, first, label = self.data, self._shown(self._first_round), f"{self.name}: tuning"
        share = first / (first + self._shown(self._tiles))
        state = self._pretrain(flexible_seconds * share, progress) if self.member.two_round else {}
        seconds = flexible_seconds * (1 - share)
        network, finished = self._tune(self._tiles, state, seconds, label, progress)

        probes = torch.from_numpy(data.probe_tiles)
        scoring = ScoringNetwork(network, probes, views=self.member.views)
        export_network(scoring, folder / "network.onnx", sample=data.probe_tiles)
        graph = GraphExtractor(self.member.name, folder / "network.onnx", data)
        held_out = np.full((len(data.dataset), len(data.dataset.classes)), np.nan)
        held_out[self._is_held_out] = self._score(graph, np.flatnonzero(self._is_held_out))
        FittedMember.save(
            folder,
            held_out=held_out,
            probe_scores=self._score(graph, np.arange(len(data.probes))),
            converged=self._beats_chance(graph),
            shortened=not finished,
        )

    def _pretrain(self, seconds: float, progress: Progress) -> dict[str, "Tensor"]:
        import torch

        def first_round(entry: Path) -> None:
            assert self._first_round is not None
            label = f"{self.name}: first round"
            network, _ = self._tune(self._first_round, {}, seconds, label, progress)
            content = io.BytesIO()  # With a file, torch does not say that a disk is full.
            torch.save(network.transferable(), content)
            (entry / "state.pt").write_bytes(content.getbuffer())

        if self._first_round is None and not self._first_round_entry.exists():
            progress.say(f"{self.name} tunes only its last layer, so it needs no first round.")
            return {}
        entry = build_once(self._first_round_entry, first_round)
        return dict(torch.load(entry / "state.pt", weights_only=True))

    def _tune(
        self,
        tiles: TileDataset,
        state: dict[str, "Tensor"],
        seconds: float,
        label: str,
        progress: Progress,
    ) -> tuple["Classifier", bool]:
        import torch

        from .loop import fine_tune

        # Members differ in their seeds, but a member's seed does not depend on its companions.
        settings = self.member.model_dump_json(exclude={"weights", "digest"})
        entropy = [self.data.seed, *settings.encode()]
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        torch.manual_seed(seed)
        network = self._network(tiles.classes)
        network.load_state_dict(state, strict=False)
        finished = fine_tune(
            network,
            self.member,
            tiles,
            device=self.runtime.tuning_device,
            seed=seed,
            side=self._crop_side(network, tiles),
            seconds=seconds,
            label=label,
            progress=progress,
        )
        return network, finished

    def _crop_side(self, network: "Classifier", tiles: TileDataset) -> int | None:
        return network.crop_side(self.member.crop) if tiles.of_patches else None

    def _network(self, classes: int) -> "Classifier":
        from ...networks.classifier import build_classifier

        member, preprocessing = self.member, self.data.preprocessing
        return build_classifier(
            member.topology,
            weights=member.weights_file,
            channels=preprocessing.channels,
            side=preprocessing.tiling.side,
            classes=classes,
            pooling=member.pooling,
            local_pooling=member.local_pooling,
            block=member.block,
            tune=member.tune,
            largest_side=member.side,
        )

    def _score(self, graph: GraphExtractor, rows: Rows) -> Scores:
        images, label = self.data.dataset.take(rows), f"{self.name}: scoring"
        (scores,) = self.runtime.features.tables([graph], self.data, images, label=label)
        return scores[:, :].astype(np.float64)

    def _beats_chance(self, graph: GraphExtractor) -> bool:
        """Apply the paper's test of convergence: better than random on the training images."""
        targets = self.data.dataset.targets
        rows = self._tuned_rows[spread_over_classes(targets[self._tuned_rows], _CONVERGENCE_IMAGES)]
        right, truth = self._score(graph, rows).argmax(axis=1) == targets[rows], targets[rows]
        recalls = [right[truth == target].mean() for target in np.unique(truth)]
        return bool(np.mean(recalls) > 1 / self._tiles.classes + 0.05)

    def _shown(self, tiles: TileDataset | None) -> int:
        return tiles.tiles_per_epoch * tiles.epochs(self.member) if tiles else 0

    def _seconds_per_tile(self) -> float:
        import torch

        from .loop import Tuner

        device, tiles = self.runtime.tuning_device, self._tiles
        network = self._network(tiles.classes)
        batch = next(tiles.epoch(8 if device == "cpu" else 32, np.random.default_rng(0)))
        with Tuner(network, self.member, tiles, device, self._crop_side(network, tiles)) as tuner:
            for _ in range(2):  # The first step sets the libraries up.
                start = time.monotonic()
                tuner.step(batch, done=0)
                torch.get_device_module(device).synchronize()
            return (time.monotonic() - start) / len(batch[1])
