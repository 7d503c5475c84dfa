"""Choosing the networks that may run in int8 or float16, by trying them on held-out images.

SVMs, calibration and thresholds are fitted once, to the float32 graphs. A quicker graph is kept
only if all of them still fit it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...models.members import run_heads
from ...models.runtime.session import Graph
from ...system.arrays import Features, Rows, Scores
from ...system.errors import ModelError
from ...system.ownership import hash_file
from ..cache.entries import build_once, cache_entry, reading
from ..cache.features import CachedExtractor
from ..calibration import log_losses
from ..data.splits import spread_over_classes
from ..data.training_data import TrainingData
from ..fit import FittedEnsemble
from ..fusion.sum_rule import MemberScores
from ..graphs.external import external_weights
from ..graphs.float16 import halve
from ..members.extractors import GraphExtractor
from ..runtime import Runtime

FEWEST_IMAGES, MOST_IMAGES = 60, 256
TOLERANCE = 0.01
"""For the mean probability that changes class, and for the rise in log loss and in novel images."""
MORE_ERRORS = 0.005

_CALIBRATION_TILES = 64

Quantized = Mapping[Path, CachedExtractor]


def quantize(fitted: FittedEnsemble, runtime: Runtime) -> FittedEnsemble:
    """Add the quicker graphs with which the ensemble holds. A time limit has no room for that.

    Only a GPU can show that float16 holds, since a CPU would compute it in float32.
    Bags stay in float32, since a few hundred tiles cannot show that their answers would hold.
    """
    data = fitted.data
    held_out = np.flatnonzero(data.folds == 0)
    if len(held_out) < FEWEST_IMAGES or runtime.time_limit is not None or fitted.bags:
        return fitted
    rows = held_out[spread_over_classes(data.dataset.targets[held_out], MOST_IMAGES)]
    comparison, on_gpu = _Comparison(fitted, runtime, rows), runtime.features.device == "cuda"
    return replace(
        fitted,
        quantized=comparison.keep(_quantized),
        halved=comparison.keep(_halved) if on_gpu else {},
    )


def _halved(extractor: CachedExtractor, data: TrainingData) -> CachedExtractor | None:
    network = extractor.saved
    if not isinstance(network, Path) or external_weights(network):  # It must fit one message.
        return None
    entry = cache_entry("networks", "float16", hash_file(network))
    build_once(entry, lambda folder: halve(network, folder / "network.onnx"))
    return GraphExtractor(extractor.name, entry / "network.onnx", data)


def _quantized(extractor: CachedExtractor, data: TrainingData) -> CachedExtractor | None:
    if not extractor.can_quantize:
        return None
    from ..networks import quantizing

    network, preprocessing = extractor.saved, data.preprocessing
    if not isinstance(network, Path) or (scheme := quantizing.scheme_for(network)) is None:
        return None
    trained_on = np.flatnonzero(data.folds != 0)
    rows = trained_on[spread_over_classes(data.dataset.targets[trained_on], _CALIBRATION_TILES)]
    sample = data.dataset.take(rows)

    def build(folder: Path) -> None:
        if scheme == "dynamic":
            return quantizing.quantize_dynamic(network, folder / "network.onnx")
        tiled = map(preprocessing.tiling.tiles, preprocessing.load_all(sample.images))
        tiles = (each[len(each) // 2] for each in tiled)
        return quantizing.quantize_static(network, folder / "network.onnx", tiles)

    seen = [preprocessing.for_features(), sample.digests] if scheme == "static" else []
    with reading(sample):
        entry = build_once(cache_entry("networks", "int8", network.parent.name, seen), build)
    return GraphExtractor(extractor.name, entry / "network.onnx", data, int8=True)


@dataclass(frozen=True)
class _Comparison:
    """An ensemble on some held-out images, in float32 and with some networks in fewer bits."""

    fitted: FittedEnsemble
    runtime: Runtime
    rows: Rows

    def keep(
        self, convert: Callable[[CachedExtractor, TrainingData], CachedExtractor | None]
    ) -> Quantized:
        """Convert the networks one by one, each beside those that have held so far."""
        kept: dict[Path, CachedExtractor] = {}
        for extractor in self.fitted.extractors:
            try:
                if quick := convert(extractor, self.fitted.data):
                    tried = kept | {extractor.entry: quick}
                    kept = tried if self.holds(tried) else kept
            except (ModelError, MemoryError) as error:
                self.runtime.progress.say(f"{extractor.name} stays in float32. {error}")
        return kept

    def holds(self, quantized: Quantized) -> bool:
        """Judge the whole ensemble's answers, and those that it gives when it stops early."""
        fusion, never = self.fitted.fusion, np.zeros(len(self.rows), bool)
        both = self._scores({}), self._scores(quantized)
        return (
            self._are_alike(*(fusion.sum_rule.probabilities(scores) for scores in both))
            and self._are_alike(*(fusion.probabilities(scores, never) for scores in both))
            and self._alarms(quantized) - self._alarms({}) <= TOLERANCE
        )

    def _are_alike(self, before: Scores, after: Scores) -> bool:
        truth = self.fitted.data.dataset.targets[self.rows]
        moved = np.abs(after - before).sum(axis=1).mean() / 2
        losses = [log_losses(np.log(p.clip(min=1e-300)), truth).mean() for p in (before, after)]
        errors = np.mean(after.argmax(axis=1) != truth) - np.mean(before.argmax(axis=1) != truth)
        return bool(max(moved, losses[1] - losses[0]) <= TOLERANCE and errors <= MORE_ERRORS)

    def _scores(self, quantized: Quantized) -> MemberScores:
        """Add to held-out scores what fewer bits do to the saved SVMs, which know these images."""
        scores = {}
        for member, trained in {**self.fitted.members, **self.fitted.scouts}.items():
            # A network that learnt from these images abstains.
            scores[member] = np.nan_to_num(trained.held_out[self.rows])
            if any(extractor.entry in quantized for extractor in trained.extractors):
                heads = [Graph(path) for path in trained.heads]
                scores[member] += run_heads(heads, self._features(trained.extractors, quantized))
                scores[member] -= run_heads(heads, self._features(trained.extractors, {}))
        return scores

    def _alarms(self, quantized: Quantized) -> float:
        features = self._features(self.fitted.novelty_extractors, quantized)
        return float(self.fitted.novelty.marks_in_fold_zero(features).mean())

    def _features(
        self, extractors: Sequence[CachedExtractor], quantized: Quantized
    ) -> list[Features]:
        data, running = self.fitted.data, [quantized.get(e.entry, e) for e in extractors]
        images = data.dataset.take(self.rows)
        tables = self.runtime.features.tables(running, data, images, label="Trying fewer bits")
        return [table[:, :] for table in tables]
