"""The classes of an adapted model: all of the first model's, and any that the new lab adds."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...inputs.datasets.dataset import Dataset
from ...inputs.spelling import loose, tidy
from ...models.manifest import Manifest
from ...system.errors import DataError
from ..data.dataset import CheckedDataset

MOST_IMAGES = 5000


def respelt(dataset: Dataset, first: Manifest) -> Dataset:
    """Spell labels as the first model does, refusing a set that cannot adapt it."""
    if len(dataset.images) > MOST_IMAGES:
        raise DataError(
            f"--adapt takes at most {MOST_IMAGES:,} images, not {len(dataset.images):,}. "
            "So many make a model of their own: leave --adapt out."
        )
    labels = sorted(set(dataset.labels))
    spelling = {tidy(name): name for name in first.classes}
    unused = [name for name in first.classes if tidy(name) not in labels]
    unknown = [label for label in labels if label not in spelling]
    for label in unknown:
        meant, alike = ([n for n in each if _stem(n) == _stem(label)] for each in (unused, unknown))
        if len(meant) == len(alike) == 1:
            spelling[label] = meant[0]
            dataset = dataset.noting(f"The label {label!r} is the first model's {meant[0]!r}.")
    if not any(label in spelling for label in labels):
        raise DataError(
            f"None of the labels ({_listed(labels)}) is a class of the model to adapt "
            f"({_listed(first.classes)}). Spell them as it does, or leave --adapt out."
        )
    return replace(dataset, labels=tuple(spelling.get(label, label) for label in dataset.labels))


def _joint_classes(
    labels: Sequence[str], first: Manifest, class_order: Sequence[str] | None
) -> tuple[str, ...]:
    """List both labs' classes, in the order of their grades if they have one."""
    new = sorted(set(labels) - set(first.classes))
    both = sorted([*first.classes, *new])
    if class_order is None and first.ordered and new:
        raise DataError(
            f"The classes of the model to adapt are grades ({_listed(first.classes)}), and this "
            f"data adds {_listed(new)}. Give the order of them all with --class-order."
        )
    if class_order is not None and sorted(class_order) != both:
        raise DataError(
            f"--class-order must name each class of the model and of the data once "
            f"({', '.join(both)}), but it names {', '.join(class_order)}."
        )
    return tuple(class_order or (both if new else first.classes))


def with_classes(
    dataset: CheckedDataset, first: Manifest, class_order: Sequence[str] | None
) -> CheckedDataset:
    """Number the images among both labs' classes, and say which are missing or new."""
    classes = _joint_classes(dataset.classes, first, class_order)
    missing = [name for name in classes if name not in dataset.classes]
    new = [name for name in classes if name not in first.classes]
    caveats = {
        f"No image of {', '.join(missing)} was given. The first model's knowledge of them is "
        "kept but unjudged, and they may well be missed here: label some if you have any.": missing,
        f"New classes, learnt from these images alone: {', '.join(new)}.": new,
    }
    return replace(
        dataset,
        classes=classes,
        targets=np.array(list(map(classes.index, dataset.classes)))[dataset.targets],
        inherited=first.classes,
        ordered=first.ordered or class_order is not None,
        caveats=[*dataset.caveats, *(line for line, holds in caveats.items() if holds)],
    )


def _stem(name: str) -> str:
    """Pass over case, a plural's s and what joins words, but not the sign of CD4- or IL-2."""
    return re.sub(r"(?<=[^\W\d_])[ _-](?=[^\W\d_])|(?<=[^\W\d_]{3})s$", "", loose(name))


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names))
