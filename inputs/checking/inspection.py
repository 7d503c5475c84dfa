"""Reading a data set through once: its images, their copies and groups, and what is wrong."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np

from ...system.errors import DataError, ImageError, itemise
from ...system.progress import SILENT, Progress
from ..datasets.dataset import Dataset, counted
from ..datasets.groups import shared_groups
from ..grouping.candidates import MOST_GAPS
from ..grouping.choice import settle_groups
from ..grouping.copies import Codes, codes_of
from ..grouping.origins import file_codes, find_origins
from ..images.fields import title_of
from ..images.reader import Sample
from ..preprocessing.plan import Preprocessing
from ..preprocessing.survey import ImageFacts, survey_images

MISFITS = "Some images are not of the same kind as the rest"


class Unreadable(NamedTuple):
    sample: Sample
    label: str
    error: str
    columns: dict[str, str]
    """The other cells of its row."""


@dataclass(frozen=True, kw_only=True)
class Inspection:
    """The readable images of a data set that are fit for use, with their facts."""

    dataset: Dataset
    facts: list[ImageFacts]
    origins: Codes
    """The samples of a file and of its copies share a number, also between the parts of a set."""
    unreadable: list[Unreadable]
    caveats: list[str] = field(default_factory=list)
    """On groups that the user's own choice divides. They name no file or group."""
    notes: list[str] = field(default_factory=list)
    """On images that were left out. They name files, so they are for the terminal only."""
    groups_were_found: bool = False
    test_part: "Inspection | None" = None

    def take(self, rows: Sequence[int]) -> Self:
        return replace(
            self,
            dataset=self.dataset.take(rows),
            facts=[self.facts[row] for row in rows],
            origins=self.origins[list(rows)],
        )

    def copy_sets(self) -> list[list[str]]:
        """Name the files of each picture that has copies."""
        images, files = self.dataset.images, file_codes(self.dataset.images)
        named = ({files[row]: images[row].name for row in rows} for rows in _sets(self.origins))
        return [list(names.values()) for names in named if len(names) > 1]

    def plan(self, stack: str | None) -> Preprocessing | None:
        """Plan from the readable images, if there are any."""
        labels = self.dataset.labels
        return Preprocessing.fit(self.facts, stack=stack, labels=labels) if self.facts else None

    def faults(self, preprocessing: Preprocessing | None, *, most: int = 10) -> list[str]:
        """Describe each kind of fault that the images have."""
        images, labels = self.dataset.images, self.dataset.labels
        kinds = {
            "Some images cannot be read": list(dict.fromkeys(u.error for u in self.unreadable)),
            "Identical images have different labels; keep one label for each": [
                " = ".join(f"{title_of(images[row])} ({labels[row]})" for row in rows)
                for rows in _sets([facts.digest for facts in self.facts])
                if len({labels[row] for row in rows}) > 1
                and (self.facts[rows[0]].likeness.digest or not images[rows[0]].tile)  # Blank.
            ],
            MISFITS: misfits(self.facts, preprocessing) if preprocessing else [],
        }
        return [itemise(headline, lines, most=most) for headline, lines in kinds.items() if lines]


def inspect(
    dataset: Dataset,
    *,
    stack: str | None = None,
    folds: str | None = None,
    trusted: str | None = None,
    progress: Progress = SILENT,
) -> Inspection:
    """Read every image, find the groups, and leave out what would leak into the test part.

    `folds` is a column of the user's own, which outranks any guess at groups.
    `trusted` is a model's record of the groups that were found for it.
    """
    found, *test = read_through(list(filter(None, (dataset, dataset.other_part))), stack, progress)
    found = _without_damaged_tiles(found)
    if test:
        found = _apart_from(found, test[0])
    if not found.facts:
        return found
    likenesses = [facts.likeness for facts in found.facts]
    grouped, caveats = settle_groups(
        found.dataset, likenesses, codes_of(found.origins), folds=folds, trusted=trusted
    )
    found = _without_gaps(
        replace(found, dataset=grouped, caveats=caveats, groups_were_found=dataset.grouping is None)
    )
    if shared := shared_groups(found.dataset, dataset.other_part, grouped.groups_option):
        headline = "Groups in both the training and the test part, which flatters `evaluate`"
        found.notes.append(itemise(headline, shared))
    return found


def read_through(
    parts: Sequence[Dataset], stack: str | None, progress: Progress, *, cuts: bool = False
) -> list[Inspection]:
    """Survey the parts of a data set, and number the origins among them all."""
    images = [image for part in parts for image in part.images]
    labels = [label for part in parts for label in part.labels]
    paths = [path for part in parts for path in part.relative_paths]
    surveyed = survey_images(images, stack=stack, cuts=cuts, progress=progress)
    read = {row: facts for row, facts in enumerate(surveyed) if isinstance(facts, ImageFacts)}
    origins = np.zeros(len(images), np.intp)
    origins[list(read)] = find_origins(
        [images[row] for row in read],
        [facts.likeness for facts in read.values()],
        [labels[row] for row in read],
        [paths[row] for row in read if paths],
    )

    def readable(part: Dataset, start: int) -> Inspection:
        own = range(start, start + len(part.images))
        rows, failed = [r for r in own if r in read], [r for r in own if r not in read]
        return Inspection(
            dataset=part.take([row - start for row in rows]),
            facts=[read[row] for row in rows],
            origins=origins[rows],
            unreadable=[
                Unreadable(
                    images[r],
                    labels[r],
                    str(surveyed[r]),
                    {name: cells[r - start] for name, cells in part.columns.items()},
                )
                for r in failed
            ],
        )

    return list(map(readable, parts, accumulate((len(part.images) for part in parts), initial=0)))


def misfits(facts: Sequence[ImageFacts], preprocessing: Preprocessing) -> list[str]:
    """Say why each image that `load` would refuse does not suit."""
    refusals = []
    for image in facts:
        try:
            preprocessing.check(image)
        except ImageError as error:
            refusals.append(str(error))
    return list(dict.fromkeys(refusals))  # Once for all the objects of a field.


def _without_damaged_tiles(found: Inspection) -> Inspection:
    """A damaged tile costs only itself, unless most of its slide's cannot be read."""
    spare = Counter(image.name for image in found.dataset.images if image.tile)
    spare.subtract(each.sample.name for each in found.unreadable)
    lost = Counter(u.sample.name for u in found.unreadable if spare[u.sample.name] > 0)
    if not lost:
        return found
    note = itemise("Damaged tiles, which are left out", [f"{s}: {n:,}" for s, n in lost.items()])
    others = [each for each in found.unreadable if each.sample.name not in lost]
    return replace(found, unreadable=others, notes=[*found.notes, note])


def _apart_from(training: Inspection, test: Inspection) -> Inspection:
    """Leave out copies of test images, and the files that have scenes or objects in that part."""
    tested = dict(zip(test.origins, (image.name for image in test.dataset.images), strict=True))
    kept = [row for row, origin in enumerate(training.origins) if origin not in tested]
    if training.facts and not kept:
        raise DataError(
            "Every training image is in the test part too. Keep each in one part, with all its "
            "scenes and objects."
        )
    pairs = zip((image.name for image in training.dataset.images), training.origins, strict=True)
    lines = [
        name if name == tested[origin] else f"{name} = {tested[origin]}"
        for name, origin in dict.fromkeys(pairs)
        if origin in tested
    ]
    headline = "Images left out of training, because the test part has them too"
    notes = [itemise(headline, lines)] if lines else []
    return replace(training.take(kept), notes=[*training.notes, *notes], test_part=test)


def _without_gaps(found: Inspection) -> Inspection:
    """An image of no known group may be of any, so on either side of a split it could leak."""
    groups = found.dataset.groups or ()
    if "" not in groups:
        return found
    gaps = f"{counted(groups.count(''), 'image')}, such as {found.facts[groups.index('')].name}"
    if groups.count("") > MOST_GAPS * len(groups):
        raise DataError(
            f"The {found.dataset.grouping} names no group for {gaps}. Fill it in, or give --groups."
        )
    note = f"Left out {gaps}, since the {found.dataset.grouping} names no group for them."
    kept = found.take([row for row, group in enumerate(groups) if group])
    return replace(kept, notes=[*found.notes, note])


def _sets(keys: Iterable[object]) -> list[list[int]]:
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        rows[key].append(row)
    return [those for those in rows.values() if len(those) > 1]
