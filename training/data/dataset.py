"""A data set that has been read through once and found fit to train on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...inputs.checking.inspection import MISFITS, Inspection, inspect, misfits
from ...inputs.datasets.dataset import Dataset
from ...inputs.grouping.copies import codes_of, joined
from ...inputs.grouping.origins import exact_origins, file_codes
from ...inputs.images.reader import Sample
from ...inputs.preprocessing.plan import Preprocessing
from ...inputs.preprocessing.survey import ImageFacts
from ...system.arrays import Rows
from ...system.errors import DataError, itemise
from ...system.progress import SILENT, Progress

MAX_IMAGES = 100_000
"""SVMs hold every image's features, which for `standard` on RGB takes about 8 GB at this size."""


@dataclass(frozen=True)
class CheckedDataset:
    """Images with their class numbers, and the units that no split may divide."""

    images: list[Sample]
    facts: list[ImageFacts]
    targets: Rows
    origins: Rows
    """The scenes and objects of a file, and its copies, share one."""
    units: Rows
    """Images share a unit when a chain of common groups and origins joins them."""
    groups: list[str] | None
    grouping: str
    groups_option: str | None
    groups_were_found: bool
    caveats: list[str]
    test_folds: list[str] | None
    """From a column of the user's."""
    classes: tuple[str, ...]
    ordered: bool
    stack: str | None
    columns: Mapping[str, Sequence[str]]
    """The table's others, for the report's scores."""
    inherited: tuple[str, ...] = ()
    """The classes of a model that is adapted, which need no image here."""
    bags: bool = False
    """Whether each label belongs to a group, and need not show in all of its images."""
    thinned: bool = False
    """Whether the larger bags are only a sample of their tiles."""

    @classmethod
    def of(
        cls,
        found: Inspection,
        stack: str | None = None,
        class_order: Sequence[str] | None = None,
        folds: str | None = None,
    ) -> Self:
        dataset, origins = found.dataset, codes_of(found.origins)
        classes = order_classes(dataset, class_order)
        number = {name: index for index, name in enumerate(classes)}
        # Pictures that merely look alike are a guess, which does not join groups.
        exact = exact_origins(dataset.images, [facts.likeness for facts in found.facts])
        return cls(
            images=list(dataset.images),
            facts=found.facts,
            targets=np.array([number[label] for label in dataset.labels], np.intp),
            origins=origins,
            units=joined(codes_of(dataset.groups), exact) if dataset.groups else origins,
            groups=None if dataset.groups is None else list(dataset.groups),
            grouping=dataset.grouping or "none",
            groups_option=dataset.groups_option,
            groups_were_found=found.groups_were_found,
            caveats=found.caveats,
            test_folds=list(dataset.column(folds)) if folds else None,
            classes=classes,
            ordered=class_order is not None,
            stack=stack,
            columns=dataset.columns,
        )

    def __len__(self) -> int:
        return len(self.images)

    @property
    def digests(self) -> list[str]:
        return [facts.digest for facts in self.facts]

    @property
    def group_count(self) -> int | None:
        return None if self.groups is None else len(set(self.groups))

    @property
    def has_parts(self) -> bool:
        """Whether a file holds several of the samples, as its scenes or objects."""
        return len(set(file_codes(self.images))) < len(self)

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
            origins=self.origins[rows],
            units=self.units[rows],
            groups=self.groups and [self.groups[row] for row in rows],
            test_folds=self.test_folds and [self.test_folds[row] for row in rows],
            columns={name: [cells[row] for row in rows] for name, cells in self.columns.items()},
        )

    def fit_preprocessing(self) -> Preprocessing:
        """Plan scaling and sizes from these images, refusing any that do not suit the plan."""
        labels = self.targets.tolist()
        preprocessing = Preprocessing.fit(self.facts, stack=self.stack, labels=labels)
        refuse_any(misfits(self.facts, preprocessing), MISFITS)
        return preprocessing


def require_sound(
    dataset: Dataset,
    *,
    stack: str | None = None,
    folds: str | None = None,
    trusted: str | None = None,
    bags: bool = False,
    progress: Progress = SILENT,
) -> Inspection:
    """Inspect a data set, and tell the user what it holds or refuse it with all its faults."""
    found = inspect(dataset, stack=stack, folds=folds, trusted=trusted, progress=progress)
    for note in (*found.dataset.notes, *found.notes):
        progress.say(note)
    if faults := (as_one_class(found) if bags else found).faults(found.plan(stack)):
        raise DataError("\n".join(faults))
    classes = len(set(found.dataset.labels))
    first = found.dataset.images[0]
    noun = "tiles" if first.tile else "objects" if first.object else "images"
    samples = f"{len(found.facts)} {noun}"
    progress.say(f"{samples} in {classes} classes. {found.dataset.groups_line()}")
    if not bags and (copies := sum(len(names) - 1 for names in found.copy_sets())):
        progress.say(f"Copies of another image: {copies}. They stay on its side of every split.")
    return found


def as_one_class(found: Inspection) -> Inspection:
    """For the faults of bags, where a blank tile under two labels is no contradiction."""
    return replace(found, dataset=replace(found.dataset, labels=("",) * len(found.facts)))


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
    if class_order is not None and sorted(class_order) != found:
        raise DataError(
            f"--class-order must name each class once ({', '.join(found)}), "
            f"but it names {', '.join(class_order)}."
        )
    return tuple(class_order or found)


def refuse_any(faults: Sequence[str], headline: str) -> None:
    """Raise one error that lists the first few faults, if there are any."""
    if faults:
        raise DataError(itemise(headline, faults))
