"""Inner folds for a few images, of which a class may have one or none."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...inputs.grouping.fingerprints import recognise
from ...inputs.grouping.origins import file_codes
from ...inputs.grouping.whole_slides import on_known_slides
from ...models.manifest import Manifest
from ...system.arrays import Rows
from ...system.errors import DataError
from ..data.dataset import CheckedDataset
from ..data.splits import ALWAYS_TRAIN, INNER_FOLDS

FEWEST_HELD_OUT = 5


def _seen_before(dataset: CheckedDataset, first: Manifest) -> NDArray[np.bool_]:
    """Mark the units of which the first model learnt an image. They would flatter any figure."""
    if first.training.digests is None:
        return np.zeros(len(dataset), bool)
    known = recognise([facts.likeness for facts in dataset.facts], first.training.digests)
    known |= on_known_slides(dataset.images, first.training.digests)
    return np.isin(dataset.units, dataset.units[known])


def without_seen(dataset: CheckedDataset, first: Manifest) -> CheckedDataset:
    """Leave them out, for a cross-validation, which tests every image."""
    seen = _seen_before(dataset, first)
    if (~seen).sum() < FEWEST_HELD_OUT:
        raise _too_few(dataset, int(seen.sum()))
    note = f"Left out, as the first model learnt from them or their group: {seen.sum():,} images."
    rest = dataset.take(np.flatnonzero(~seen))
    return replace(rest, caveats=[*rest.caveats, note]) if seen.any() else rest


def adaptation_folds(dataset: CheckedDataset, first: Manifest, seed: int) -> Rows:
    """Deal whole units in turn, class by class.

    The first model knows its classes whichever fold is held out. The only unit of a new class is
    always trained on.
    """
    seen = _seen_before(dataset, first)
    free = ~seen
    for target, name in enumerate(dataset.classes):
        units = np.unique(dataset.units[dataset.targets == target])
        if name not in first.classes and len(units) == 1:
            free &= dataset.units != units[0]
    if free.sum() < FEWEST_HELD_OUT or len(set(dataset.units)) < 2:
        raise _too_few(dataset, int(seen.sum()))

    def commonest_class(unit: int) -> int:
        return int(np.bincount(dataset.targets[dataset.units == unit]).argmax())

    shuffled = np.random.default_rng(seed).permutation(np.unique(dataset.units[free]))
    folds = np.full(len(dataset), ALWAYS_TRAIN, np.intp)
    for turn, unit in enumerate(sorted(shuffled, key=commonest_class)):
        folds[dataset.units == unit] = turn % INNER_FOLDS
    return folds


def _too_few(dataset: CheckedDataset, seen: int) -> DataError:
    if seen:
        cause = (
            f"The model to adapt has learnt from {seen} of these {len(dataset)}, or from their "
            "files or groups. Label others."
        )
    elif dataset.has_parts and (dataset.groups is None or not file_codes(dataset.images).any()):
        cause = "A file's objects, tiles and scenes stay together, so label some in more files."
    elif dataset.groups is not None:
        cause = (
            f"These {len(dataset)} are from too few groups ({dataset.group_count}, from "
            f"{dataset.grouping}). Add groups, or pass --groups none to be judged within them."
        )
    else:
        cause = f"There are {len(dataset)} in all. Label more: 30 is a good start."
    return DataError(
        f"Adapting takes at least {FEWEST_HELD_OUT} images that can be held out, to judge the "
        f"model on. {cause}"
    )
