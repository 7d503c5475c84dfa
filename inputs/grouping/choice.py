"""Choosing the groups that the user did not name, and saying what a split divides."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...system.errors import DataError
from ..datasets.dataset import Dataset
from ..datasets.tiles.cutting import slides_as_groups
from ..datasets.train_test import role_of
from ..images.fields import field_of
from .candidates import (
    ENOUGH_GROUPS,
    Candidate,
    Standing,
    hash_option,
    is_source_column,
    list_candidates,
)
from .copies import Codes, codes_of, crossed
from .evidence import Evidence
from .likeness import Likeness
from .origins import numbered

STRONG_LEAK = 0.2
_LEAST_SPREAD = 1 / 3
"""The share of the images that lie outside their class's largest group."""
_SLIPS = 0.01
"""The share that may stray from groups that lie within others."""
_DOUBT = 1.5
"""The z from which a leak, though unproven, is too likely to risk."""
_WORDED = 1.3
"""Between readings that the images bear out about equally, words are the surer guide."""


def settle_groups(
    dataset: Dataset,
    likenesses: Sequence[Likeness],
    origins: Codes,
    *,
    folds: str | None = None,
    trusted: str | None = None,
) -> tuple[Dataset, list[str]]:
    """Find the groups unless the user named them, and say which groups the user's choice divides.

    `folds` is a column.
    `trusted` is the hash of a --groups that a set of the same kind bore out.
    """
    if not any(image.object for image in dataset.images):
        return _settle(dataset, likenesses, origins, folds, trusted)
    fields, firsts, places = _as_fields(dataset, folds)
    likenesses, origins = [likenesses[row] for row in firsts], codes_of(origins[firsts])
    found, caveats = _settle(fields, likenesses, origins, folds, trusted)
    groups = found.groups and tuple(found.groups[place] for place in places)
    grouped = replace(dataset, groups=groups, notes=found.notes)
    grouped = replace(grouped, grouping=found.grouping, groups_option=found.groups_option)
    return grouped if dataset.grouping else slides_as_groups(grouped), caveats


def _as_fields(dataset: Dataset, folds: str | None) -> tuple[Dataset, Codes, Codes]:
    """Let one row stand for a field's objects of a class, since they are one piece of evidence.

    Also give those rows, and the place among them of each object's.
    """
    stated = [cells for name, cells in dataset.columns.items() if is_source_column(name)]
    stated += filter(None, [dataset.groups, dataset.column(folds) if folds else None])
    places = numbered(zip(map(field_of, dataset.images), dataset.labels, *stated, strict=True))
    firsts = np.unique(places, return_index=True)[1]
    standing_for = firsts[places].tolist()
    of_fields = {
        name: cells
        for name, cells in dataset.columns.items()
        if all(cell == cells[first] for cell, first in zip(cells, standing_for, strict=True))
    }
    return replace(dataset, columns=of_fields).take(firsts.tolist()), firsts, places


def _settle(
    dataset: Dataset,
    likenesses: Sequence[Likeness],
    origins: Codes,
    folds: str | None,
    trusted: str | None,
) -> tuple[Dataset, list[str]]:
    finder = _Finder(dataset, likenesses, origins)
    if dataset.grouping is not None:
        divided = finder.divided_by(dataset.groups)
        return dataset, _caveats(divided, "--groups")
    parts = dataset.column(folds) if folds else None
    ungrouped = replace(dataset, grouping="none")
    try:
        found = finder.choose(trusted)
    except DataError:
        if parts is None:
            raise
        return ungrouped, _caveats(finder.divided_by(parts), f"The column {folds!r}")
    if found is None:
        return replace(ungrouped, notes=(*dataset.notes, *finder.unproven())), []
    if parts and not _keeps_whole(codes_of(parts), found):
        return ungrouped, _caveats(found, f"The column {folds!r}")
    grouped = replace(
        dataset, groups=found.groups, grouping=found.origin, groups_option=found.option
    )
    return grouped, []


def _caveats(divided: Candidate | None, cause: str) -> list[str]:
    if divided is None:
        return []
    return [
        f"{cause} lets the split divide the {divided.count} groups that were found in "
        f"{divided.origin}. Accuracy on a new one may be far lower."
    ]


class _Finder:
    """Weighs a data set's candidates by their words and by its images."""

    def __init__(self, dataset: Dataset, likenesses: Sequence[Likeness], origins: Codes) -> None:
        self._classes = codes_of(dataset.labels)
        self._evidence = Evidence(likenesses, self._classes, origins)
        self._origins = origins
        self._dataset = dataset

    def choose(self, trusted: str | None) -> Candidate | None:
        """Start from the likeliest reading, and move on while the images show a better one."""
        if known := [c for c in self._listed if hash_option(c.option) == trusted]:
            return known[0]
        chosen = self._named_column() or max(self._candidates, key=self._rank, default=None)
        if chosen is None or not (chosen.standing > Standing.NONE or self._leak(chosen)):
            return None
        tried: list[Candidate] = []
        while chosen not in tried:
            tried.append(chosen)
            chosen = self._rival(chosen) or self._finer(chosen) or chosen
        return chosen

    def divided_by(self, parts: Sequence[str] | None) -> Candidate | None:
        """Find groups that a split would divide which keeps these parts, or nothing, whole."""
        if parts is None:
            return next(iter(self._leaking(None)), None) or self._vouched_for(None)
        apart = codes_of(parts)
        strong = (c for c in self._leaking(apart) if self._is_strong(c, apart))
        return self._vouched_for(apart) or next(strong, None)

    def unproven(self) -> list[str]:
        """Mention the likeliest reading that was passed over: few images prove nothing."""
        worded = (c for c in self._candidates if c.worded and c.count > 2)
        cells = {c: len(set(zip(c.groups, self._classes, strict=True))) for c in worded}
        likely = [c for c, count in cells.items() if 2 * count <= len(set(self._origins))]
        return [f"The images do not bear out these as groups: {c}." for c in likely[:1]]

    @cached_property
    def _listed(self) -> list[Candidate]:
        return list_candidates(self._dataset)

    @cached_property
    def _candidates(self) -> list[Candidate]:
        """Keep one of those that divide the classes alike, as tumour_S7 does with S7."""
        distinct: dict[tuple[int, ...], Candidate] = {}
        for candidate in filter(self._is_plausible, self._listed):
            cells = self._cells(candidate)
            codes = candidate.codes if candidate.standing == Standing.COLUMN else cells
            firsts = np.unique(codes, return_index=True)[1][codes]
            distinct.setdefault(tuple(firsts.tolist()), candidate)
        return list(distinct.values())

    def _cells(self, candidate: Candidate) -> Codes:
        return crossed(self._classes, candidate.codes)

    def _is_plausible(self, candidate: Candidate) -> bool:
        codes = candidate.codes
        by_class = nests(codes, self._classes) and nests(self._classes, codes)
        if candidate.standing == Standing.COLUMN:  # A `group` is often the treatment.
            return not (by_class and candidate.option.lower().startswith("group"))
        if all(map(role_of, candidate.names)) or (
            by_class and candidate.option in self._dataset.columns
        ):
            return False
        if 2 * _in_divided(self._origins, codes).sum() > len(codes):  # Such as flipped/, turned/.
            return False
        if candidate.standing > Standing.NONE:
            return True
        # An earlier label leaves the classes nearly whole, and a finer one has a few kinds of each.
        few = candidate.count < ENOUGH_GROUPS * (self._classes.max() + 1)
        finer = few and candidate.are_kinds and _spread(codes, self._classes) < _LEAST_SPREAD / 2
        return not finer and _spread(self._classes, codes) >= _LEAST_SPREAD

    def _named_column(self) -> Candidate | None:
        """Take what keeps all such columns whole, as patients do their slides."""
        named = [c for c in self._candidates if c.standing == Standing.COLUMN]
        if not named:
            return None
        outers = [c for c in self._candidates if c.are_individuals or c in named]
        if whole := [c for c in outers if all(_keeps_whole(c.codes, inner) for inner in named)]:
            return min(whole, key=lambda c: c.count)
        raise _ambiguous(named)

    def _rank(self, candidate: Candidate) -> tuple[object, ...]:
        leak, vouched = self._leak(candidate), candidate.standing > Standing.NONE
        # Of those that are named alike, the first or fewest hold the others.
        order = -candidate.count if vouched else leak * (_WORDED if candidate.worded else 1)
        return vouched or leak > 0, candidate.standing, leak > 0, _has_enough(candidate), order

    def _rival(self, chosen: Candidate) -> Candidate | None:
        """Find groups that still leak once these are kept apart, and that make these needless."""
        proven, column = self._leak(chosen) > 0, chosen.standing == Standing.COLUMN
        if proven and chosen.are_individuals:
            return None
        for rival in self._leaking(chosen.codes):
            if rival.standing == Standing.SETTING:
                continue
            strong = self._is_strong(rival, chosen.codes)
            # The user's column is not divided on the word of the images alone.
            holds = _spread(chosen.codes, rival.codes) < _SLIPS
            needless = holds if column else not self._leak(chosen, rival)
            if needless and (strong or not (proven or column)):
                return rival
            if strong:
                raise _ambiguous([chosen, rival])
        return None

    def _finer(self, chosen: Candidate) -> Candidate | None:
        """Find smaller groups that stop the leak as well, as the wells of a row may."""
        enough = _has_enough(chosen)
        if chosen.are_individuals or (enough and chosen.standing > Standing.NONE):
            return None
        cells, allowed = self._cells(chosen), 0 if enough else STRONG_LEAK
        for inner in filter(_has_enough, self._candidates):
            if (
                _spread(inner.codes, chosen.codes) < _SLIPS
                and _spread(cells, inner.codes) >= _LEAST_SPREAD
                and (inner.standing >= Standing.NAMED or self._leak(inner))
                and self._evidence.leak(chosen.codes, inner.codes, _DOUBT) <= allowed
            ):
                return inner
        return None

    def _leak(self, candidate: Candidate, apart: Candidate | None = None) -> float:
        return self._evidence.leak(candidate.codes, apart.codes if apart else None)

    def _leaking(self, apart: Codes | None) -> list[Candidate]:
        leaks = {c: self._evidence.leak(c.codes, apart) for c in self._candidates}
        ranked = sorted(leaks, key=lambda c: (not _has_enough(c), -leaks[c]))
        return [candidate for candidate in ranked if leaks[candidate]]

    def _is_strong(self, candidate: Candidate, apart: Codes) -> bool:
        return _has_enough(candidate) and self._evidence.leak(candidate.codes, apart) >= STRONG_LEAK

    def _vouched_for(self, apart: Codes | None) -> Candidate | None:
        parts = np.arange(len(self._classes)) if apart is None else apart
        least = Standing.HINTED if apart is None else Standing.COLUMN
        vouched = (c for c in self._candidates if c.standing >= least)
        return next((c for c in vouched if not nests(c.codes, parts)), None)


def nests(inner: Codes, outer: Codes) -> bool:
    """Tell whether each inner group lies within one outer group."""
    return not _in_divided(inner, outer).any()


def _in_divided(inner: Codes, outer: Codes) -> NDArray[np.bool_]:
    """Mark the images of the inner groups that lie in several outer ones."""
    pairs = np.unique(inner * (outer.max() + 1) + outer)
    return np.bincount(pairs // (outer.max() + 1))[inner] > 1


def _spread(inner: Codes, outer: Codes) -> float:
    """Give the share of the images that lie outside the main outer group of their inner one."""
    cells, largest = crossed(inner, outer), np.zeros(inner.max() + 1)
    np.maximum.at(largest, inner, np.bincount(cells)[cells])
    return 1 - float(largest.sum()) / len(inner)


def _has_enough(candidate: Candidate) -> bool:
    return candidate.count >= ENOUGH_GROUPS


def _keeps_whole(outer: Codes, inner: Candidate) -> bool:
    filled = np.array(inner.groups) != ""
    return nests(codes_of(inner.codes[filled]), outer[filled])


def _ambiguous(candidates: Sequence[Candidate]) -> DataError:
    readings = "".join(f"\n  {candidate}" for candidate in candidates)
    return DataError(
        f"The images fall into groups in several ways, which cut across each other:{readings}\n"
        "Give the --groups of which new images will have new ones, or else --groups none."
    )
