"""Folds that are stratified by class and never divide a group, a file or its copies."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from ...inputs.grouping.origins import file_codes, numbered
from ...system.arrays import Rows
from ...system.errors import DataError
from ...system.late import model_selection
from .bags import one_per_bag
from .dataset import CheckedDataset, refuse_any

INNER_FOLDS = 5
MIN_CLASS_SIZE = 3
ALWAYS_TRAIN = -1
"""The inner fold of images that are always trained on."""

_WAY_OUT = (
    "Add more groups, name other ones with --groups, or pass --groups none if the images are "
    "independent."
)


def inner_folds(dataset: CheckedDataset, seed: int) -> Rows:
    """Number the folds from which held-out scores come. Fold 0 is the most representative.

    Whichever fold is held out, the rest hold every class. A group without which that would fail,
    such as the only slide that shows a class, is never held out. Fold 0, on which networks are
    calibrated, holds every class that it can.
    """
    if dataset.bags:
        bags, numbers = one_per_bag(dataset)
        return inner_folds(bags, seed)[numbers]
    _require_class_sizes(dataset)
    free = np.ones(len(dataset), bool)
    while len(set(dataset.units[free])) >= 2 and len(set(dataset.targets[free])) >= 2:
        folds = np.full(len(dataset), ALWAYS_TRAIN, np.intp)
        # With three animals a class, five folds could not each have every class.
        typical = int(np.median(list(_units_per_class(dataset).values())))
        count = min(INNER_FOLDS, max(typical, 2), len(set(dataset.units[free])))
        folds[free] = _deal(dataset.targets[free], dataset.units[free], count, seed)
        lost = _lost_classes(dataset, folds)
        if not lost:
            return _completed(dataset, _most_representative_first(folds, dataset.targets))
        for target in lost:
            units = dataset.units[dataset.targets == target]
            free &= dataset.units != np.bincount(units).argmax()
    lone = [name for name, count in _units_per_class(dataset).items() if count < 2]
    if dataset.images[0].tile:
        raise DataError(
            "There are too few slides or patients to hold any out and still train on every class, "
            "as a slide's tiles stay together. Add another for the classes that come from a single "
            f"one: {', '.join(lone) or 'none'}."
        )
    if dataset.groups is None and dataset.has_parts:
        raise DataError(
            "There are too few files to hold any out and still train on every class, as a file's "
            "objects and scenes stay together. Add fields, in files of their own, for the classes "
            f"that come from a single one: {', '.join(lone) or 'none'}."
        )
    raise DataError(
        f"There are too few groups (from {dataset.grouping}) to hold any out and still train on "
        f"every class. Classes that come from a single group: {', '.join(lone) or 'none'}. "
        + _WAY_OUT
    )


def never_held_out(dataset: CheckedDataset, folds: Rows) -> list[str]:
    """Explain each class on which no held-out score can be had."""
    unjudged = set(dataset.targets) - set(dataset.targets[folds != ALWAYS_TRAIN])
    return [
        f"Class {name!r} comes from too few groups to hold one out. It is trained on, but "
        "nothing shows how well it is recognised in a new group."
        for target, name in enumerate(dataset.classes)
        if target in unjudged
    ]


def random_folds(dataset: CheckedDataset, count: int, seed: int) -> list[str]:
    """Name each image's test fold, from 1 to `count`."""
    if dataset.bags:
        bags, numbers = one_per_bag(dataset)
        return list(map(random_folds(bags, count, seed).__getitem__, numbers))
    _require_class_sizes(dataset)
    most = min(len(set(dataset.units)), max(dataset.class_sizes.values()))
    if not 2 <= count <= most:
        what = "files, whose objects and scenes stay together," if dataset.has_parts else "images"
        what = what if dataset.groups is None else f"groups (from {dataset.grouping})"
        raise DataError(
            f"Cannot make {count} folds: it takes 2 or more, and the {what} allow {most}."
        )
    return [str(fold + 1) for fold in _deal(dataset.targets, dataset.units, count, seed)]


def require_sound_folds(dataset: CheckedDataset, folds: Sequence[str]) -> None:
    """Refuse test folds that divide the user's groups, or leave a class nothing to train on."""
    if len(set(folds)) < 2:
        raise DataError(f"Cross-validation needs two or more folds, but all are {folds[0]!r}.")
    refuse_any(
        [
            f"{dataset.groups[rows[0]]} is in folds {', '.join(sorted({folds[r] for r in rows}))}"
            for rows in _divided(dataset.units if dataset.bags else dataset.groups or [], folds)
            if dataset.groups
        ],
        f"The folds divide groups (from {dataset.grouping}), which would flatter the result",
    )
    refuse_any(
        [dataset.images[rows[0]].name for rows in _divided(file_codes(dataset.images), folds)],
        "The folds divide the objects or scenes of a file, which would flatter the result. Give "
        "each of these files one fold",
    )
    numbers = np.unique(folds, return_inverse=True)[1]
    if lost := [dataset.classes[target] for target in _lost_classes(dataset, numbers)]:
        raise DataError(
            f"All images of {', '.join(map(repr, lost))} are in one fold, so testing that fold "
            f"would leave none to train on. {_WAY_OUT if dataset.groups else 'Spread them out.'}"
        )


def spread_over_classes(targets: Rows, count: int) -> Rows:
    """Pick up to `count` rows at random, taking from each class in turn while it has any."""
    order = np.random.default_rng(0).permutation(len(targets))
    turns = np.empty(len(targets), np.intp)
    for target in np.unique(targets):
        own = targets[order] == target
        turns[own] = np.arange(own.sum())
    return np.sort(order[np.argsort(turns, kind="stable")[:count]])


def in_inner_fold(folds: Rows, number: int) -> NDArray[np.bool_]:
    """Mark the images of a fold. Few groups make few folds, so the number wraps round."""
    present = np.setdiff1d(folds, [ALWAYS_TRAIN])
    return np.asarray(folds == present[number % len(present)])


def _deal(targets: Rows, units: Rows, count: int, seed: int) -> Rows:
    count = min(count, np.bincount(targets).max())  # The splitter refuses more.
    folds = np.zeros(len(targets), np.intp)
    if count < 2:
        return folds
    splitter = model_selection.StratifiedGroupKFold(count, shuffle=True, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Of small classes.
        for fold, (_, rows) in enumerate(splitter.split(targets, targets, units)):
            folds[rows] = fold
    return folds


def _lost_classes(dataset: CheckedDataset, folds: Rows) -> list[int]:
    """Find the classes that lie wholly in one fold that gets held out."""
    own = (target for target, name in enumerate(dataset.classes) if name not in dataset.inherited)
    spread = ((target, set(folds[dataset.targets == target])) for target in own)
    return [target for target, seen in spread if len(seen) == 1 and ALWAYS_TRAIN not in seen]


def _most_representative_first(folds: Rows, targets: Rows) -> Rows:
    def unlikeness(fold: int) -> float:
        shares = np.bincount(targets, weights=folds == fold) / np.bincount(targets)
        return float(np.square(shares - 1 / INNER_FOLDS).sum())

    renumbered = folds.copy()
    for number, fold in enumerate(sorted(set(folds.tolist()) - {ALWAYS_TRAIN}, key=unlikeness)):
        renumbered[folds == fold] = number
    return renumbered


def _completed(dataset: CheckedDataset, folds: Rows) -> Rows:
    """Move to fold 0 the smallest group of each class that it lacks, if the rest can spare it."""
    for target in set(dataset.targets[folds > 0]) - set(dataset.targets[folds == 0]):
        units = np.unique(dataset.units[(dataset.targets == target) & (folds > 0)])
        for unit in sorted(units, key=np.bincount(dataset.units).__getitem__):
            moved = np.where(dataset.units == unit, 0, folds)
            if target in dataset.targets[folds == 0]:
                break
            if (moved > 0).any() and not _lost_classes(dataset, moved):
                folds = moved
    return folds


def _divided(keys: Iterable[object], folds: Sequence[str]) -> list[list[int]]:
    rows_of = defaultdict(list)
    for row, key in enumerate(keys):
        rows_of[key].append(row)
    return [rows for rows in rows_of.values() if len({folds[row] for row in rows}) > 1]


def _units_per_class(dataset: CheckedDataset) -> dict[str, int]:
    return {
        name: len(set(dataset.units[dataset.targets == target]))
        for target, name in enumerate(dataset.classes)
    }


def _require_class_sizes(dataset: CheckedDataset) -> None:
    pairs = zip(dataset.origins, dataset.images, strict=True)
    distinct = numbered((origin, s.scene, s.object and s.object.box) for origin, s in pairs)
    sizes = (len(set(distinct[dataset.targets == t])) for t in range(len(dataset.classes)))
    refuse_any(
        [
            f"{name!r} has {size}"
            for name, size in zip(dataset.classes, sizes, strict=True)
            if size < MIN_CLASS_SIZE and name not in dataset.inherited
        ],
        f"Each class needs at least {MIN_CLASS_SIZE} different images to train on, so that one "
        "can be held out. Add images, or remove the class",
    )
