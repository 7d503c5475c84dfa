"""The images that a student learns from, and those that can fairly judge it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress

import numpy as np
from numpy.typing import NDArray

from ...inputs.checking.inspection import Inspection, misfits, read_through
from ...inputs.datasets.dataset import Dataset, counted
from ...inputs.grouping.choice import settle_groups
from ...inputs.grouping.copies import codes_of, joined
from ...inputs.grouping.origins import numbered
from ...inputs.spelling import group_names
from ...models.manifest import Manifest, Training
from ...system.errors import DataError
from ...system.progress import Progress
from ..data.dataset import MAX_IMAGES, CheckedDataset
from ..evaluation.labelled_set import NO_GROUP, trained_on
from .sources import NO_LABEL, Source

UNLABELLED = -1
FEWEST_JUDGES = 20
_JUDGED_SHARE = 0.2

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Material:
    """No picture is in both parts."""

    taught: CheckedDataset
    """A target may be UNLABELLED."""
    familiar: Mask
    """Which of those the teacher was trained on."""
    judges: CheckedDataset
    """Labelled images that the teacher was not trained on. There may be none."""


def read_material(
    sources: Sequence[Source],
    teacher: Manifest,
    groups: str | Iterable[object] | None,
    seed: int,
    progress: Progress,
) -> Material:
    """Read every image once, leave out those that the teacher cannot score, and part the rest."""
    listed = [source.dataset for source in sources]
    if (count := sum(len(each.images) for each in listed)) > MAX_IMAGES:
        raise DataError(
            f"A student learns from at most {MAX_IMAGES:,} images, not {count:,}. Give a sample."
        )
    for note in dict.fromkeys(chain.from_iterable(each.notes for each in listed)):
        progress.say(note)
    if not isinstance(groups, str | None):
        given = Dataset.of(listed[0].images, map(str, range(len(listed[0].images))), groups)
        listed[0] = replace(listed[0], groups=given.groups, grouping=given.grouping)
    found = _scorable(listed, teacher, progress)
    option = groups if isinstance(groups, str) else None
    everything = _merged(_grouped(found, option, teacher.training), teacher)
    origins = everything.origins

    familiar = np.ones(len(everything), bool)  # Without a record, any may be the teacher's.
    if (digests := teacher.training.digests) is not None:
        digests += teacher.training.cutoff_digests
        familiar = np.concatenate([trained_on(part, digests) for part in found])
        familiar = np.isin(origins, origins[familiar])
    fair = (everything.targets != UNLABELLED) & ~familiar
    aside = {
        image for source in sources for image in compress(source.dataset.images, source.tested)
    }
    tested = np.array([image in aside for image in everything.images])
    if not (tested & fair).any():
        rest = np.flatnonzero(~tested)
        tested[rest] = _set_aside(everything.take(rest), fair[rest], familiar[rest], seed)
    taught = _once(everything, ~np.isin(origins, origins[tested]))
    if not len(taught):
        raise DataError("Every image is in the test part, so there is none to learn from.")
    judges = _once(everything, tested & fair)
    return Material(everything.take(taught), familiar[taught], everything.take(judges))


def _scorable(listed: Sequence[Dataset], teacher: Manifest, progress: Progress) -> list[Inspection]:
    """A pile of unlabelled images is seldom free of bad ones, and can spare them."""
    plan, kept, reasons = teacher.preprocessing, [], []
    for part in read_through(listed, plan.stack, progress, cuts=not plan.crop):
        faults = [misfits([facts], plan) for facts in part.facts]
        reasons += [*(each.error for each in part.unreadable), *chain.from_iterable(faults)]
        if rows := [row for row, fault in enumerate(faults) if not fault]:
            kept.append(part.take(rows))
    if not kept:
        first = f" The first: {reasons[0]}" if reasons else ""
        raise DataError(f"The teacher can score none of these images.{first}")
    if reasons:
        count = counted(len(reasons), "image")
        progress.say(f"Left out {count} that the teacher cannot score. The first: {reasons[0]}")
    return kept


def _grouped(parts: Sequence[Inspection], asked: str | None, teacher: Training) -> list[Inspection]:
    """Group each part as asked, or as the teacher's data was, or as another part is, or unasked."""
    grouped = list(parts)
    option, refusals = asked or teacher.groups_option, []
    for number in sorted(range(len(parts)), key=lambda n: not any(parts[n].dataset.labels)):
        part = parts[number]
        dataset, likenesses = part.dataset, [facts.likeness for facts in part.facts]
        try:
            dataset = dataset if dataset.groups else dataset.grouped(option)
        except DataError as error:
            refusals.append(error)
        if dataset.grouping is None and not asked:
            origins = codes_of(part.origins)
            dataset, _ = settle_groups(dataset, likenesses, origins, trusted=teacher.groups_found)
            option = option or dataset.groups_option
        grouped[number] = replace(part, dataset=dataset)
    if asked and len(refusals) == len(grouped):
        raise refusals[0]
    return grouped


def _merged(parts: Sequence[Inspection], teacher: Manifest) -> CheckedDataset:
    """Join the parts. A group of one name is one group, whichever parts it is in."""
    sets = [part.dataset for part in parts]
    facts = [each for part in parts for each in part.facts]
    labels = [label for each in sets for label in each.labels]
    whole = Inspection(
        dataset=Dataset([image for each in sets for image in each.images], labels),
        facts=facts,
        origins=np.concatenate([part.origins for part in parts]),
        unreadable=[],
    )
    if faults := whole.take([row for row, label in enumerate(labels) if label]).faults(None):
        raise DataError("\n".join(faults))
    groups = group_names(g for each in sets for g in each.groups or [""] * len(each.images))
    named = next((each for each in sets if each.groups), None)
    caveats = []
    if named and "" in groups:
        caveats.append(
            f"{counted(groups.count(''), 'image')} had no group, and may share one with those "
            "that were held out."
        )
    number = {name: n for n, name in enumerate(teacher.classes)} | {NO_LABEL: UNLABELLED}
    origins = codes_of(whole.origins)
    return CheckedDataset(
        images=list(whole.dataset.images),
        facts=facts,
        targets=np.array([number[label] for label in labels], np.intp),
        origins=origins,
        units=joined(numbered(group or row for row, group in enumerate(groups)), origins),
        groups=[group or NO_GROUP for group in groups] if named else None,
        grouping=(named and named.grouping) or "none",
        groups_option=named.groups_option if named else None,
        groups_were_found=True,  # Nothing retrains a student, so it need not keep the option.
        caveats=caveats,
        test_folds=None,
        classes=teacher.classes,
        ordered=teacher.ordered,
        stack=teacher.preprocessing.stack,
        columns={},
    )


def _set_aside(images: CheckedDataset, fair: Mask, familiar: Mask, seed: int) -> Mask:
    """Take units with labels that are wholly new to the teacher, up to a fifth of the images."""
    units = np.setdiff1d(images.units[fair], images.units[familiar])
    units = np.random.default_rng(seed).permutation(units)
    sizes, room, taken = np.bincount(images.units), _JUDGED_SHARE * len(images), []
    for unit in units:
        if sizes[unit] <= room:
            room -= sizes[unit]
            taken.append(unit)
    aside = np.isin(images.units, taken)
    return np.asarray(aside & ((aside & fair).sum() >= FEWEST_JUDGES))


def _once(images: CheckedDataset, among: Mask) -> NDArray[np.intp]:
    """Give one row for each picture, with a label if any of its copies has one."""
    rows = np.flatnonzero(among)
    rows = rows[np.argsort(images.targets[rows] == UNLABELLED, kind="stable")]
    return np.sort(rows[np.unique(np.array(images.digests)[rows], return_index=True)[1]])
