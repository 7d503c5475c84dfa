"""A data set that has been read through once and found fit to train on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..inputs.dataset import Dataset
from ..inputs.faults import (
    MISFITS,
    Survey,
    image_faults,
    itemise,
    misfits,
    plan_preparation,
    without_withheld,
)
from ..inputs.images import ImageSource
from ..inputs.preparation import Preparation
from ..inputs.spelling import tidy
from ..inputs.survey import ImageFacts, survey_images
from ..system.errors import DataError
from ..system.progress import SILENT, Progress

Rows = NDArray[np.intp]

MAX_IMAGES = 100_000
"""SVMs hold every image's features, which for `standard` on RGB takes about 8 GB at this size."""


@dataclass(frozen=True)
class Corpus:
    """Images with their class numbers, and the units that no split may divide."""

    images: list[ImageSource]
    facts: list[ImageFacts]
    targets: Rows
    units: Rows
    """Images share a unit when a chain of common groups and identical pixels joins them."""
    groups: list[str] | None
    grouping: str
    classes: tuple[str, ...]
    ordered: bool
    stack: str | None

    def __len__(self) -> int:
        return len(self.images)

    @property
    def digests(self) -> list[str]:
        return [facts.digest for facts in self.facts]

    @property
    def group_count(self) -> int | None:
        return None if self.groups is None else len(set(self.groups))

    @property
    def class_sizes(self) -> dict[str, int]:
        counts = np.bincount(self.targets, minlength=len(self.classes))
        return dict(zip(self.classes, counts.tolist(), strict=True))

    def take(self, rows: Rows) -> Self:
        return replace(
            self,
            images=[self.images[row] for row in rows],
            facts=[self.facts[row] for row in rows],
            targets=self.targets[rows],
            units=self.units[rows],
            groups=self.groups and [self.groups[row] for row in rows],
        )

    def fit_preparation(self) -> Preparation:
        """Plan scaling and sizes from these images, refusing any that do not suit the plan."""
        preparation = Preparation.fit(self.facts, stack=self.stack, labels=self.targets.tolist())
        refuse_any(misfits(self.facts, preparation), MISFITS)
        return preparation


def gather(
    dataset: Dataset,
    *,
    stack: str | None = None,
    class_order: Sequence[str] | None = None,
    progress: Progress = SILENT,
) -> Corpus:
    """Read every image, and refuse a set that cannot be trained on."""
    order_classes(dataset, class_order)  # What needs no pixels is refused before reading any.
    for note in dataset.notes:
        progress.say(note)
    both = survey_images([*dataset.images, *dataset.withheld], stack=stack, progress=progress)
    count = len(dataset.images)
    dataset, surveyed, leaks = without_withheld(dataset, both[:count], both[count:])
    for leak in leaks:
        progress.say(leak)
    corpus = corpus_of(dataset, surveyed, stack=stack, class_order=class_order)
    progress.say(f"{len(corpus)} images in {len(corpus.classes)} classes. {_groups_line(corpus)}")
    if copies := len(corpus) - len(set(corpus.digests)):
        progress.say(f"Copies of another image: {copies}. They stay on its side of every split.")
    return corpus


def corpus_of(
    dataset: Dataset,
    surveyed: Survey,
    *,
    stack: str | None = None,
    class_order: Sequence[str] | None = None,
) -> Corpus:
    """Join a data set to its survey, or refuse it with every fault that its images have."""
    order_classes(dataset, class_order)
    if faults := image_faults(dataset, surveyed, plan_preparation(surveyed, dataset.labels, stack)):
        raise DataError("\n".join(faults))
    return readable_corpus(dataset, surveyed, stack=stack, class_order=class_order)


def readable_corpus(
    dataset: Dataset,
    surveyed: Survey,
    *,
    stack: str | None = None,
    class_order: Sequence[str] | None = None,
) -> Corpus:
    """Join the readable images to their survey, whatever else is wrong with them."""
    classes = order_classes(dataset, class_order)
    dataset = dataset.take([n for n, item in enumerate(surveyed) if isinstance(item, ImageFacts)])
    facts = [item for item in surveyed if isinstance(item, ImageFacts)]
    digests = [item.digest for item in facts]
    number = {name: index for index, name in enumerate(classes)}
    return Corpus(
        images=list(dataset.images),
        facts=facts,
        targets=np.array([number[label] for label in dataset.labels], np.intp),
        units=_units(dataset.groups or digests, digests),
        groups=None if dataset.groups is None else list(dataset.groups),
        grouping=dataset.grouping,
        classes=classes,
        ordered=class_order is not None,
        stack=stack,
    )


def order_classes(dataset: Dataset, class_order: Sequence[str] | None) -> tuple[str, ...]:
    """List the classes, refusing a set whose labels alone rule out training."""
    found = sorted(set(dataset.labels))
    if len(found) < 2:
        raise DataError(
            f"Training needs at least two classes, but every image is labelled {found[0]!r}. "
            "Give a folder with one sub-folder per class, or a table with a label column."
        )
    if len(dataset.images) > MAX_IMAGES:
        raise DataError(
            f"Training takes at most {MAX_IMAGES:,} images, not {len(dataset.images):,}. "
            "Train on a sample of them."
        )
    class_order = class_order and list(map(tidy, class_order))
    if class_order is not None and sorted(class_order) != found:
        raise DataError(
            f"--class-order must name each class once ({', '.join(found)}), "
            f"but it names {', '.join(class_order)}."
        )
    return tuple(class_order or found)


def refuse_any(faults: Sequence[str], headline: str) -> None:
    """Raise one error that lists the first few faults, if there are any."""
    if faults:
        raise DataError(itemise(headline, faults, most=10))


def _units(groups: Sequence[str], digests: Sequence[str]) -> Rows:
    size = len(digests)
    group_nodes = np.unique(groups, return_inverse=True)[1]
    digest_nodes = np.unique(digests, return_inverse=True)[1] + size
    links = coo_array((np.ones(size), (group_nodes, digest_nodes)), shape=(2 * size, 2 * size))
    return np.asarray(connected_components(links, directed=False)[1][group_nodes], np.intp)


def _groups_line(corpus: Corpus) -> str:
    if corpus.groups is None:
        return f"Groups: {corpus.grouping}."
    return f"Groups: {corpus.group_count}, from {corpus.grouping}."
