"""A member's training on bags: machines for every setting, and then a head of the chosen one."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np

from ...system.arrays import Features
from ...system.progress import Progress
from ..cache.store import FeatureTable
from ..data.bags import Bags, own_tiles
from ..members.base import FittedMember, Task
from ..members.svm.designs import Design, design_svms
from ..members.svm.heads import SvmHead, scale_blocks
from ..members.svm.solver import Svm
from ..members.svm.task import SvmTask
from .choice import Adjustment
from .machines import LANDMARKS, ROUNDS, WIDTH, Machines, fit_machines, settings_for


class _BagTask(SvmTask):
    def _designs(self) -> list[Design]:
        return design_svms("tuned", [extractor.layout for extractor in self.extractors])


class Search(_BagTask):
    """Has no head yet, since the members choose their setting together."""

    @classmethod
    def of(cls, task: Task) -> Self:
        return cls(task.member, task.name, task.data, task.runtime, task.extractors)

    @property
    def views(self) -> Features:
        """The held-out scores that `fit_machines` describes."""
        return np.load(self.entry / "views.npy", mmap_mode="r")  # type: ignore[no-any-return]

    def _key(self) -> object:
        bags = Bags.of(self.data.dataset, self.data.folds)
        layout = [rows.tolist() for rows in bags.rows], bags.units.tolist()
        return ["bags", layout, settings_for(bags), WIDTH, LANDMARKS, ROUNDS]

    def _fit(self, folder: Path, flexible_seconds: float, progress: Progress) -> None:
        dataset, bags = self.data.dataset, Bags.of(self.data.dataset, self.data.folds)
        tables = self.runtime.features.tables(self.extractors, self.data, progress=progress)
        for design in progress.track(self._designs(), total=1, label=f"{self.name}: bags"):
            _, features = scale_blocks(design, tables)
            machines, views = fit_machines(features, bags, own_tiles(dataset), len(dataset.classes))
            np.savez(folder / "machines.npz", **asdict(machines))
            np.save(folder / "views.npy", views)
        FittedMember.save(folder, held_out=np.empty(0), probe_scores=np.empty(0))

    def chosen(self, setting: int, adjustment: Adjustment) -> Task:
        given = self.member, self.name, self.data, self.runtime, self.extractors
        return _Export(*given, search=self, setting=setting, adjustment=adjustment)


@dataclass(eq=False, kw_only=True)
class _Export(_BagTask):
    """Writes one of a search's machines as the member's head."""

    search: Search
    setting: int
    adjustment: Adjustment

    def _key(self) -> object:
        return [self.search.entry.name, self.setting, [part.tolist() for part in self.adjustment]]

    def _head(self, design: Design, tables: Sequence[FeatureTable]) -> SvmHead:
        scalings, features = scale_blocks(design, tables)
        with np.load(self.search.entry / "machines.npz") as saved:
            machines = Machines(**saved)
        svm = Svm(
            float(machines.gamma),
            features[machines.landmarks],
            machines.weights[:, self.setting] * self.adjustment.factors,
            self.adjustment.apply(machines.offsets[self.setting]),
        )
        return SvmHead(scalings, svm, self.adjustment.apply(self.search.views[-1, self.setting]))
