"""A member's SVMs, fitted to their designs and written as ONNX graphs."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ....system.arrays import Features, Rows, Scores
from ...cache.store import FeatureTable
from ...graphs.builder import GraphBuilder
from ...graphs.scaling import Scaling
from .designs import Block, Design
from .nystroem import EXACT_IMAGES, fit_large_svm
from .solver import Svm, fit_svm

_GRAPH_BYTES = 256 << 20  # An ONNX file holds 2 GB at most, and is built in memory.
_LARGE_WEIGHTS = 200


@dataclass(frozen=True)
class Machine:
    """One SVM, with the scaling of its features."""

    scalings: Sequence[tuple[Block, Scaling]]
    svm: Svm

    def scaled(self, features: Sequence[Features]) -> Features:
        parts = [s.apply(features[block.extractor][:, block.columns]) for block, s in self.scalings]
        return np.hstack(parts)

    def scores(self, features: Sequence[Features]) -> Scores:
        return self.svm.scores(self.scaled(features))


@dataclass(frozen=True)
class SvmHead(Machine):
    """One that has just been fitted."""

    held_out: Scores


def scale_blocks(
    design: Design, tables: Sequence[FeatureTable]
) -> tuple[list[tuple[Block, Scaling]], Features]:
    """Fit each block's scaling, and give what the SVM sees."""
    scalings, parts = [], []
    for block in design.blocks:
        values = tables[block.extractor][:, block.columns]
        scalings.append((block, Scaling.fit(values, block.rule)))
        # Support vectors are saved in half precision, so the SVM is fitted to just those values.
        parts.append(scalings[-1][1].apply(values).astype(np.float16))
    return scalings, np.hstack(parts, dtype=np.float32)


def fit_head(design: Design, tables: Sequence[FeatureTable], targets: Rows, folds: Rows) -> SvmHead:
    scalings, features = scale_blocks(design, tables)
    if len(targets) > EXACT_IMAGES:
        return SvmHead(scalings, *fit_large_svm(features, targets, folds, design.setting))
    return SvmHead(
        scalings, *fit_svm(features, targets, folds, design.setting, design.least_squares)
    )


def export_heads(
    heads: Iterable[SvmHead], folder: Path, widths: Sequence[int]
) -> Iterator[SvmHead]:
    """Write heads as they pass, to `head0.onnx` and on. The files' outputs add up to their sum."""
    remaining = iter(heads)
    for number, first in enumerate(remaining):
        graph = GraphBuilder()
        features = [graph.input(f"features{n}", width) for n, width in enumerate(widths)]
        outputs = []
        for head in itertools.chain([first], remaining):
            outputs.append(_export_head(graph, head, features))
            yield head
            if graph.weight_bytes > _GRAPH_BYTES:
                break
        total, classes = graph.apply("Sum", *outputs), len(first.svm.offsets)
        graph.save(folder / f"head{number}.onnx", total, name="scores", width=classes)


def _export_head(graph: GraphBuilder, head: SvmHead, features: Sequence[str]) -> str:
    """Spell the machine out in matrix products: ONNX's own SVM operator is slow and CPU-only.

    `recovery.py` reads this form back.
    """
    parts = []
    for block, scaling in head.scalings:
        bounds = (
            graph.constant([n], np.int64) for n in (block.columns.start, block.columns.stop, 1)
        )
        parts.append(
            scaling.export(graph, graph.apply("Slice", features[block.extractor], *bounds))
        )

    svm = head.svm
    # Weights cancel each other, which magnifies rounding. Their own sum rounds most and costs
    # little, so it is always in double precision. The distances are the work, and seldom are.
    dtype = np.float64 if np.linalg.norm(svm.weights, axis=0).max() > _LARGE_WEIGHTS else np.float32
    scaled = graph.cast(graph.apply("Concat", *parts, axis=1), dtype)
    distances = graph.cast(graph.squared_distances(scaled, svm.support, dtype), np.float64)
    factor, weights, offsets = (
        graph.constant(value, np.float64) for value in (-svm.gamma, svm.weights, svm.offsets)
    )
    kernel = graph.apply("Exp", graph.apply("Mul", distances, factor))
    return graph.cast(graph.apply("Gemm", kernel, weights, offsets), np.float32)
