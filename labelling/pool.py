"""The samples to label, in a random order that every start finds again."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from ..inputs.datasets.dataset import Dataset, counted
from ..inputs.datasets.groups import columns_named, find_column
from ..inputs.datasets.unlabelled import list_unlabelled
from ..inputs.grouping.copies import codes_of, joined
from ..inputs.grouping.origins import file_codes
from ..inputs.images.fields import field_of, title_of
from ..inputs.images.objects import Marker
from ..inputs.spelling import is_text, loose
from ..models.manifest import Manifest
from ..system.errors import DataError, ImageError
from ..system.progress import Progress
from ..training.data.dataset import MAX_IMAGES
from .given import find_offer, with_given_labels, with_split
from .options import Options
from .places import Place, places_of

MOST_RESERVED = 200
_RESERVED_SHARE = 0.2
_RUN = 8
"""Objects that are read from one field before going on to another."""


class Pool:
    """A sample goes by its row in here, and by its id on the page."""

    def __init__(self, listed: Dataset, seed: int = 0) -> None:
        listed, places = _usable(listed)
        # By a hash of the name within the set, so that neither a move nor new images reshuffle it.
        top = _shared_folders([place.file for place in places])
        lots = [_hash((seed, place.file[top:], *place[1:])) for place in places]
        if len(lots) > MAX_IMAGES:
            kept = sorted(sorted(range(len(lots)), key=lambda row: lots[row][8:])[:MAX_IMAGES])
            note = f"Of the {len(lots):,}, {MAX_IMAGES:,} drawn at random are offered."
            listed = listed.take(kept).noting(note)
            places, lots = [places[row] for row in kept], [lots[row] for row in kept]
        self.dataset, self.samples, self.places = listed, listed.images, places
        self.ids = [_hash(place)[:8].hex() for place in places]
        self.rows = {id_: row for row, id_ in enumerate(self.ids)}
        self.offer = None if any(listed.labels) else find_offer(listed)
        part = next((sample for sample in self.samples if sample.object), None)
        self.marker: Marker | None = part.object.marker if part and part.object else None
        self.noun = "image" if part is None else "tile" if part.tile else "object"
        self.has_scenes = any(sample.scene for sample in self.samples)
        self.lone_source = _lone_source(listed)
        """What all the samples are from, if no split could hold any of them out."""

        drawn = sorted(range(len(self)), key=lambda row: lots[row][:4])
        count = 0 if self.lone_source else min(int(_RESERVED_SHARE * len(self)), MOST_RESERVED)
        self.reserved = drawn[:count]
        """For the random sample, in the order in which it is drawn. They are set aside before any
        is chosen to learn from: what is left once the hard ones are taken would be too easy."""
        self.order = self._in_runs(sorted(drawn, key=lambda row: lots[row][4:8]))
        """Of all the rows. Any start of it is a fair sample."""
        self._top = _shared_folders([sample.name for sample in self.samples])

    def __len__(self) -> int:
        return len(self.samples)

    def row(self, id_: str) -> int:
        if id_ not in self.rows:
            raise DataError("That is not one of the images that the command was started with.")
        return self.rows[id_]

    def title(self, row: int) -> str:
        """Name a sample without the folders that all of them share."""
        return title_of(self.samples[row])[self._top :]

    def _in_runs(self, rows: list[int]) -> list[int]:
        """Bring a few objects of a field together, since each run decodes it again."""
        if not self.marker:
            return rows
        by_field: dict[Hashable, list[int]] = defaultdict(list)
        for row in rows:
            by_field[field_of(self.samples[row])].append(row)
        runs = [own[n : n + _RUN] for own in by_field.values() for n in range(0, len(own), _RUN)]
        return [row for n in np.random.default_rng(0).permutation(len(runs)) for row in runs[n]]


def list_pool(options: Options, model: Manifest | None, progress: Progress) -> Pool:
    """List what `predict` would score."""
    hints = options.hints.model_copy(update={"progress": progress})
    hints = model.suiting(hints) if model else hints
    listed = with_split(list_unlabelled(options.images, options.groups, hints))
    return Pool(_with_group_column(with_given_labels(listed, hints.label_column)), options.seed)


def _with_group_column(listed: Dataset) -> Dataset:
    """Write down what a pattern found, since it may not fit the paths as the table spells them."""
    if not listed.groups or columns_named(listed.columns, listed.groups_option or ""):
        return listed
    name = "group_from_path" if find_column(listed.columns, "group") else "group"
    columns = {n: cells for n, cells in listed.columns.items() if loose(n) != name}
    return replace(listed, columns={**columns, name: listed.groups}, groups_option=name)


def _lone_source(listed: Dataset) -> str | None:
    files = file_codes(listed.images)
    if not files.any():
        return "slide" if listed.images[0].tile else "file"
    return "group" if listed.groups and not joined(codes_of(listed.groups), files).any() else None


def _usable(listed: Dataset) -> tuple[Dataset, list[Place]]:
    """Keep one row for each place, and none that is known to be at fault."""
    rows: dict[Place, int] = {}
    faults = []
    for row, sample in enumerate(listed.images):
        if isinstance(sample.content, ImageError):
            faults.append(str(sample.content))
        elif not is_text((place := places_of(sample)[0]).file):
            faults.append(f"{sample.name} has a path that is not in UTF-8. Rename it.")
        elif not listed.labels[rows.setdefault(place, row)] and listed.labels[row]:
            rows[place] = row
    if not rows:
        raise DataError(f"There is nothing to label. {faults[0]}")
    notes = [f"Left out {counted(len(faults), 'sample')}. {faults[0]}"] if faults else []
    return listed.take(list(rows.values())).noting(*notes), list(rows)


def _shared_folders(paths: list[str]) -> int:
    """Count the characters of the folders that all paths begin with."""
    return os.path.commonprefix(paths).rfind(os.sep) + 1  # noqa: RUF071 - Kinds of path may differ.


def _hash(key: object) -> bytes:
    return hashlib.blake2b(ascii(key).encode(), digest_size=12).digest()
