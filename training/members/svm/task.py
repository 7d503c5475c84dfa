"""Training a member's SVMs."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import cast

import numpy as np

from ....models.members import run_heads
from ....models.runtime.session import Graph
from ....system.progress import Progress
from ...cache.store import FeatureTable
from ...graphs.agreement import require_agreement
from ..base import Estimate, FittedMember, Task
from ..extractors import FixedExtractor
from .designs import Design, SvmRule, design_svms, rough_seconds
from .heads import SvmHead, export_heads, fit_head


class SvmTask(Task):
    """Fits and exports SVMs on the extractors' features. It never needs torch."""

    extractors: Sequence[FixedExtractor]

    def _designs(self) -> list[Design]:
        rule = cast(SvmRule, self.member.settings.get("svm", "tuned"))
        return design_svms(rule, [extractor.layout for extractor in self.extractors])

    def _estimate(self) -> Estimate:
        return self._with_features(rough_seconds(self._designs(), self.data.dataset))

    def _head(self, design: Design, tables: Sequence[FeatureTable]) -> SvmHead:
        return fit_head(design, tables, self.data.dataset.targets, self.data.folds)

    def _fit(self, folder: Path, flexible_seconds: float, progress: Progress) -> None:
        designs = self._designs()
        tables = self.runtime.features.tables(self.extractors, self.data, progress=progress)
        tracked = progress.track(designs, total=len(designs), label=f"{self.name}: SVMs")
        heads = (self._head(design, tables) for design in tracked)
        save_heads(heads, tables, self, folder)


def save_heads(
    heads: Iterable[SvmHead], tables: Sequence[FeatureTable], task: Task, folder: Path
) -> None:
    """Write a member's graphs and scores, once the graphs are seen to agree with the heads."""
    data = task.data
    probes = [table[: len(data.probes), :] for table in tables]
    held_out = np.zeros((len(data.dataset), len(data.dataset.classes)))
    probe_scores = held_out[: len(data.probes)].copy()
    for head in export_heads(heads, folder, [table.shape[1] for table in tables]):
        held_out += head.held_out
        probe_scores += head.scores(probes)
    graphs = [Graph(path) for path in folder.glob("head*.onnx")]
    require_agreement(run_heads(graphs, probes), probe_scores, task.name)
    FittedMember.save(folder, held_out=held_out, probe_scores=probe_scores)
