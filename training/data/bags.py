"""A data set whose labels belong to groups of tiles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...inputs.checking.inspection import Inspection
from ...inputs.datasets.dataset import Dataset
from ...inputs.grouping.bags import labelled_bags, with_one_label_each
from ...inputs.grouping.copies import codes_of, crossed, exact_copies
from ...inputs.slides.placing import even_shares, thinned
from ...system.arrays import Rows
from ...system.late import stats
from .dataset import MAX_IMAGES, CheckedDataset, refuse_any

FEWEST_BAGS = 3
"""Of a class: one to test on, one to calibrate on and one to learn from."""
_TELLTALE_SIZE = 0.01
"""The p-value under which the classes' groups are taken to differ in size."""


@dataclass(frozen=True)
class Bags:
    """Parallel lists, with an entry for each bag."""

    rows: list[Rows]
    """Its tiles."""
    targets: Rows
    units: Rows
    folds: Rows
    thinned: bool

    @classmethod
    def of(cls, dataset: CheckedDataset, folds: Rows) -> Self:
        rows = _rows_of(dataset.groups or ())
        firsts = [own[0] for own in rows]
        targets, units = dataset.targets[firsts], dataset.units[firsts]
        return cls(rows, targets, units, folds[firsts], dataset.thinned)

    @property
    def sizes(self) -> Rows:
        return np.array(list(map(len, self.rows)))

    def take(self, wanted: NDArray[np.bool_]) -> Self:
        rows = [self.rows[number] for number in np.flatnonzero(wanted)]
        arrays = {name: getattr(self, name)[wanted] for name in ("targets", "units", "folds")}
        return replace(self, rows=rows, **arrays)


@dataclass(frozen=True)
class ListedBags:
    """A data set with its bags, before any image is read."""

    dataset: Dataset
    _were_found: bool
    _left_out: int

    @classmethod
    def of(cls, given: Dataset, trusted: str | None = None, most: int = MAX_IMAGES) -> Self:
        """Find the bags, and thin the largest out until there are at `most` so many tiles."""
        dataset = labelled_bags(given, trusted=trusted)
        rows = _rows_of(with_one_label_each(dataset).groups or ())
        counts = even_shares(list(map(len, rows)), most)
        kept = np.sort(np.concatenate(list(map(thinned, rows, counts)))).tolist()
        return cls(dataset.take(kept), given.grouping is None, len(dataset.images) - len(kept))

    def checked(self, found: Inspection, checked: CheckedDataset) -> CheckedDataset:
        """Make each group a bag. The bags of one patient are a unit.

        A tile that several hold does not join them, since it is not learnt from.
        """
        divided = with_one_label_each(found.dataset)
        groups = list(divided.groups or ())
        bagged = replace(
            checked,
            bags=True,
            thinned=self._left_out > 0,
            groups=groups,
            grouping=divided.grouping or "none",
            groups_were_found=self._were_found,
            units=codes_of(found.dataset.groups or ()),
        )
        own = own_tiles(bagged)
        refuse_any(
            sorted(set(groups) - {groups[row] for row in np.flatnonzero(own)}),
            "Every tile of these groups is in another group too. List each slide or patient once",
        )
        caveats = [*checked.caveats, *_size_caveat(bagged)]
        if shared := np.sum(~own):
            caveats.append(f"Tiles that lie in several groups, and were not learnt from: {shared}.")
        if self._left_out:
            caveats.append(
                f"To keep to {len(own):,} tiles, {self._left_out:,} of the largest groups' were "
                "left out at random. A very small lesion may have gone with them."
            )
        return replace(bagged, caveats=caveats)


def own_tiles(dataset: CheckedDataset) -> NDArray[np.bool_]:
    """Mark the tiles of which no other unit has a copy, which would leak across a split."""
    copies = exact_copies([facts.likeness for facts in dataset.facts])
    places = np.unique(crossed(copies, dataset.units), return_index=True)[1]
    return np.asarray(np.bincount(copies[places])[copies] == 1)


def one_per_bag(dataset: CheckedDataset) -> tuple[CheckedDataset, Rows]:
    """Let a tile stand for each bag, so that folds balance bags. Also give each tile's bag."""
    counts = (len(set(dataset.units[dataset.targets == t])) for t in range(len(dataset.classes)))
    refuse_any(
        [f"{c!r} has {n}" for c, n in zip(dataset.classes, counts, strict=True) if n < FEWEST_BAGS],
        f"With bags, each class needs at least {FEWEST_BAGS} groups (from {dataset.grouping}). "
        "Add groups, or remove the class",
    )
    _, firsts, numbers = np.unique(dataset.groups or (), return_index=True, return_inverse=True)
    return replace(dataset.take(firsts), bags=False, origins=np.arange(len(firsts))), numbers


def _rows_of(groups: Sequence[str]) -> list[Rows]:
    codes = codes_of(groups)
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def _size_caveat(dataset: CheckedDataset) -> list[str]:
    bags = Bags.of(dataset, np.zeros(len(dataset), np.intp))
    sizes = [bags.sizes[bags.targets == target] for target in range(len(dataset.classes))]
    if not np.ptp(bags.sizes) or stats.kruskal(*sizes).pvalue >= _TELLTALE_SIZE:
        return []
    pairs = zip(dataset.classes, sizes, strict=True)
    medians = ", ".join(f"{np.median(own):.0f} in {name}" for name, own in pairs)
    return [
        f"A group's number of tiles tells its class (medians: {medians}). The model may have "
        "learnt that, which holds only for new groups that are sampled in the same way."
    ]
