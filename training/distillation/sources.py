"""Listing data that may have labels for all of its images, for some, or for none."""

import contextlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ...inputs.datasets.dataset import Dataset, counted
from ...inputs.datasets.folders import is_image
from ...inputs.datasets.given import Data, list_data, list_given
from ...inputs.datasets.groups import find_column
from ...inputs.datasets.hints import Hints
from ...inputs.datasets.label_tables import list_label_table
from ...inputs.datasets.tables.reading import is_frame, read_frame
from ...inputs.datasets.train_test import role_of, take_part
from ...inputs.datasets.unlabelled import list_unlabelled
from ...inputs.images.reader import Sample
from ...inputs.spelling import is_missing, loose, tidy
from ...models.manifest import Manifest
from ...system.errors import DataError
from ..evaluation.labelled_set import as_classes

NO_LABEL = ""


class Source(NamedTuple):
    """The images of one folder, table or list."""

    dataset: Dataset
    """Its labels are the model's classes, or NO_LABEL."""
    tested: Sequence[bool]
    """Which images the user set aside as a test part."""


def list_sources(
    given: Sequence[Data], labels: Iterable[object] | None, model: Manifest, hints: Hints
) -> list[Source]:
    """List each. `labels` go with the first, and single files make one source between them."""
    files = [data for data in given if isinstance(data, str | os.PathLike) and is_image(Path(data))]
    others = [data for data in given if not any(data is file for file in files)]
    sources = []
    if labels is not None:
        if isinstance(given[0], str | os.PathLike):
            raise DataError("A folder or table brings its own labels, so leave `labels` out.")
        sources.append(_paired(others.pop(0), labels, model, hints))
    sources += [source for data in others for source in _as_it_comes(data, model, hints)]
    if files:
        sources.append(_unlabelled(list_unlabelled(list(map(Path, files)), hints=hints)))
    if hints.label_column and not any(any(source.dataset.labels) for source in sources):
        raise DataError(f"--label-column '{hints.label_column}' gives no image a label.")
    return sources


def _paired(data: Data, labels: Iterable[object], model: Manifest, hints: Hints) -> Source:
    listed = list_given(data, channels=model.preprocessing.channels, hints=hints)
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        raise DataError(f'`labels` is one for each image, as in df["label"], not {labels!r}.')
    names = [NO_LABEL if is_missing(label) else tidy(str(label)) for label in labels]
    if len(names) != len(listed.images):
        raise DataError(
            f"Found {counted(len(listed.images), 'image')} but {counted(len(names), 'label')}. "
            "Give one each, and None for an image that has none."
        )
    return Source(replace(listed, labels=_spelt(names, model)), [False] * len(names))


def _as_it_comes(data: Data, model: Manifest, hints: Hints) -> list[Source]:
    """List all that `predict` would score, with the labels that `train` would find."""
    everything = list_given(data, channels=model.preprocessing.channels, hints=hints)
    try:
        if isinstance(data, str | os.PathLike):
            name, labelled = str(data), list_data(Path(data), hints)
        elif is_frame(data):
            name, labelled = "The table", list_label_table(read_frame(data), hints)
        else:
            return [_unlabelled(everything)]
    except DataError as error:
        is_table = bool(everything.columns)  # Of a plain folder, nobody expects labels.
        return [_unlabelled(everything.noting(*[f"Taken as unlabelled: {error}"] * is_table))]

    classes = set(map(loose, model.classes))
    strange = sorted({label for label in labelled.labels if loose(label) not in classes})
    # In a table, a strange label among known ones is a slip. A folder may be named anything.
    in_folders = isinstance(data, str | os.PathLike) and Path(data).is_dir()
    if not (in_folders or (set(strange) == set(labelled.labels) and not hints.label_column)):
        strange = []
    names = _spelt([NO_LABEL if n in strange else tidy(n) for n in labelled.labels], model)
    known = dict(zip(map(_identity, labelled.images), names, strict=True))
    if in_folders and labelled.roles:  # Beside train/ and test/ lie masks, results and old copies.
        everything = labelled.noting(f"Of {name}, only {', '.join(set(labelled.splits))} is used.")
    if strange:
        some = ", ".join(map(repr, strange[:3])) + ", ..." * (len(strange) > 3)
        everything = everything.noting(f"No class of the model, so taken as unlabelled: {some}.")

    tested: set[object] = set()
    with contextlib.suppress(DataError):
        if labelled.roles:
            tested = set(map(_identity, take_part(name, labelled, "test").images))
    identities = list(map(_identity, everything.images))
    marked = zip(identities, _unlabelled(everything).tested, strict=True)
    whole = Source(
        replace(everything, labels=[known.get(each, NO_LABEL) for each in identities]),
        [is_marked or each in tested for each, is_marked in marked],
    )
    # The tiles of a slide's annotations need not lie on the grid by which it is scored.
    listed = set(identities)
    rows = [n for n, s in enumerate(labelled.images) if s.tile and _identity(s) not in listed]
    drawn = replace(labelled, labels=names, notes=()).take(rows)
    return [whole, *[Source(drawn, [_identity(s) in tested for s in drawn.images])] * bool(rows)]


def _unlabelled(listed: Dataset) -> Source:
    blanks = [NO_LABEL] * len(listed.images)
    splits = listed.columns.get(find_column(listed.columns, "split") or "", blanks)
    return Source(replace(listed, labels=blanks), [role_of(cell) == "test" for cell in splits])


def _spelt(labels: Sequence[str], model: Manifest) -> list[str]:
    filled = iter(as_classes(list(filter(None, labels)), model.classes))
    return [label and next(filled) for label in labels]


def _identity(sample: Sample) -> object:
    return sample.name, sample.scene, sample.object and sample.object.box
