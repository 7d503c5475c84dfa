"""Finding bags: the groups of tiles that have one label, or get one answer, between them."""

import contextlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...system.errors import DataError, EmptyFieldError, itemise
from ..datasets.dataset import Dataset
from ..datasets.groups import describe_columns
from ..datasets.tiles.cutting import BY_SLIDE
from .candidates import Candidate, Standing, hash_option, is_source_column, list_candidates
from .choice import nests
from .copies import codes_of
from .origins import numbered

_WAYS = (
    "Name a column or a part of the paths with --groups, or put the tiles in class/patient/ "
    "folders. If each image is a group, --tiles cuts it up."
)


def labelled_bags(
    dataset: Dataset, option: str | None = None, trusted: str | None = None
) -> Dataset:
    """Find the groups that the labels belong to, unless the user named them.

    `option` and `trusted` are a model's records of its own, which go first.
    """
    if dataset.grouping == "none":
        raise DataError(f"With bags a label belongs to a group, so there must be some. {_WAYS}")
    if named := dataset if dataset.groups else _as_asked(dataset, option):
        return named
    candidates = _candidates(dataset)
    if found := _trusted(candidates, trusted) or _vouched_for(candidates, Standing.HINTED):
        return _grouped(dataset, found)
    if _has_objects(dataset):
        return _by_file(dataset)
    # Words do not tell, but the labels do: few other divisions have one label to a group.
    labels, pure = codes_of(dataset.labels), dict[bytes, Candidate]()
    for candidate in candidates:
        sized = labels.max() + 1 < candidate.count <= len(labels) / 2
        if sized and nests(candidate.codes, labels):
            pure.setdefault(numbered(candidate.groups).tobytes(), candidate)
    if len(pure) == 1:
        return _grouped(dataset, *pure.values())
    if pure:
        headline = "The labels may belong to any of these groups, so give the right --groups"
        raise DataError(itemise(headline, list(map(str, pure.values()))))
    raise DataError(f"With bags a label belongs to a group, but no groups were found. {_WAYS}")


def with_one_label_each(dataset: Dataset) -> Dataset:
    """Divide patients who have several labels into their slides or class folders, or refuse."""
    groups, labels = dataset.groups or (), codes_of(dataset.labels)
    if nests(codes_of(groups), labels):
        return dataset

    def divided(parts: Iterable[str], what: str) -> Dataset:
        names = tuple(map("|".join, zip(groups, parts, strict=True)))
        return replace(dataset, groups=names, grouping=f"{what}, within {dataset.grouping}")

    ways = [divided(dataset.column(c.option), c.origin) for c in _source_columns(dataset)]
    if _has_objects(dataset):
        files = _by_file(dataset)
        ways.append(divided(files.groups or (), files.grouping or ""))
    if dataset.subfolders and all(dataset.subfolders):
        ways.append(divided(dataset.labels, "the class folders"))
    if pure := next((way for way in ways if nests(codes_of(way.groups or ()), labels)), None):
        return pure
    seen: dict[str, set[str]] = {}
    for group, label in zip(groups, dataset.labels, strict=True):
        seen.setdefault(group, set()).add(label)
    raise DataError(
        itemise(
            f"With bags each group has one label, but some from {dataset.grouping} have several. "
            "Correct them, or name other --groups. Tiles with labels of their own need no bags",
            [f"{group}: {', '.join(sorted(own))}" for group, own in seen.items() if len(own) > 1],
        )
    )


def unlabelled_bags(
    dataset: Dataset, option: str | None, trusted: str | None, *, finest: bool
) -> Dataset:
    """Group new tiles as a model's own were, or else by slide or folder.

    With `finest`, a patient's slides or folders get an answer each.
    """
    candidates = _candidates(replace(dataset, labels=("",) * len(dataset.images)))
    # A level of folders is not trusted, since new tiles seldom lie in class folders.
    worded = [c for c in candidates if "folders" not in c.origin]
    if finest:
        columns = [c for c in candidates if c.standing == Standing.COLUMN]
        found = columns[-1] if columns and not _has_objects(dataset) else None
    elif named := _as_asked(dataset, option):
        return named
    else:
        found = _trusted(worded, trusted) or _vouched_for(worded, Standing.NAMED)
    if found:
        return _grouped(dataset, found)
    for name in () if finest and _has_objects(dataset) else dataset.columns:
        if is_source_column(name) or hash_option(name) == trusted:  # With a single value.
            return dataset.grouped(name)
    if _has_objects(dataset):
        return _by_file(dataset)
    if not all(image.files for image in dataset.images):
        return dataset.among(["all"] * len(dataset.images))
    if dataset.columns:
        raise DataError(
            "This model answers for a group of tiles, and the table names none as its training "
            f"data did. Give --groups. {describe_columns(dataset.columns)}"
        )
    folders = [str(Path(image.name).absolute().parent) for image in dataset.images]
    return _named(dataset, folders, "the folders that hold the tiles")


def _as_asked(dataset: Dataset, option: str | None) -> Dataset | None:
    with contextlib.suppress(DataError):
        if option and dataset.relative_paths:
            return dataset.grouped(option)
    return None


def _candidates(dataset: Dataset) -> list[Candidate]:
    """A slide's first tile stands for it."""
    if _has_objects(dataset):
        files = numbered(image.name for image in dataset.images)
        dataset = dataset.take(np.unique(files, return_index=True)[1].tolist())
    return list_candidates(dataset)


def _source_columns(dataset: Dataset) -> list[Candidate]:
    return [c for c in _candidates(dataset) if c.standing == Standing.COLUMN and all(c.groups)]


def _trusted(candidates: Sequence[Candidate], trusted: str | None) -> Candidate | None:
    return next((c for c in candidates if hash_option(c.option) == trusted), None)


def _vouched_for(candidates: Sequence[Candidate], least: Standing) -> Candidate | None:
    """Take patients before slides or plates, and otherwise the best vouched for and fewest."""
    vouched = [c for c in candidates if c.standing >= least]
    return next(iter([c for c in vouched if c.are_individuals] or vouched), None)


def _has_objects(dataset: Dataset) -> bool:
    """Whether files were cut up, into tiles or objects, or would have been had they held any."""
    return any(s.object or isinstance(s.content, EmptyFieldError) for s in dataset.images)


def _by_file(dataset: Dataset) -> Dataset:
    grouping = BY_SLIDE if any(image.tile for image in dataset.images) else "the files"
    return _named(dataset, [image.name for image in dataset.images], grouping)


def _grouped(dataset: Dataset, candidate: Candidate) -> Dataset:
    return replace(dataset.grouped(candidate.option), grouping=candidate.origin)


def _named(dataset: Dataset, paths: Sequence[str], grouping: str) -> Dataset:
    return replace(dataset, groups=tuple(_shortened(paths)), grouping=grouping, groups_option=None)


def _shortened(paths: Sequence[str]) -> list[str]:
    """Leave out the folders that all share."""
    top = os.path.commonprefix(list(set(paths))).rfind(os.sep) + 1  # noqa: RUF071
    return [path[top:] or os.curdir for path in paths]
