"""What users give as images: one rule, for training and scoring alike."""

import io
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from ...system.errors import DataError
from ..images.limits import MAX_CHANNELS, MIN_SIDE
from ..images.reader import ImageSource, Sample, as_samples
from .annotated_folders import list_annotated_slide
from .class_folders import list_class_folders
from .dataset import Dataset
from .folders import is_folder, is_image
from .gathering import gather
from .hints import NO_HINTS, Hints
from .label_tables import list_label_table, list_table
from .tables.headers import LABEL_COLUMNS
from .tables.predicted import without_predictions
from .tables.reading import is_frame, read_frame, read_table
from .tiles.cutting import refusing_slides
from .train_test import Part, take_part
from .unlabelled import list_unlabelled

Where = str | os.PathLike[str]
Data = ImageSource | Iterable[Any]
"""A folder, a table or its path, an image, an iterable of images, or a stack of arrays."""


def samples_of(data: Data, *, channels: int | None = None, hints: Hints = NO_HINTS) -> list[Sample]:
    """List the samples in order, without a table's columns."""
    return list(list_given(data, channels=channels, hints=hints).images)


def list_given(data: Data, *, channels: int | None = None, hints: Hints = NO_HINTS) -> Dataset:
    """List what is to be scored. The model's `channels` tell (N, Y, X) from (Y, X, C)."""
    if isinstance(data, str | os.PathLike):
        return list_unlabelled([Path(data)], hints=hints)
    if is_frame(data):
        return gather(list_table(read_frame(data), hints), hints)
    # A list has an answer for each entry, unless the caller asks for more.
    if Hints.of(dict(hints)) in (NO_HINTS, Hints(channels="none")):
        return Dataset(list(one_each(_entries(data, channels), hints)))
    return gather(Dataset.unlabelled(list(as_samples(_entries(data, channels)))), hints)


def one_each(sources: Iterable[ImageSource], hints: Hints) -> Iterator[Sample]:
    """Give a sample for each entry. One that is a sample has been listed, and so was meant."""
    for index, source in enumerate(sources):
        sample = Sample.of(source, index)
        way_out = "Pass tiles=True, or give its path alone."
        yield sample if sample is source else refusing_slides(sample, hints, way_out)


def _entries(data: Any, channels: int | None) -> Iterable[ImageSource]:
    if getattr(data, "ndim", 1) > 1:
        array = np.asarray(data)
        if array.dtype.kind in "OU" and array.shape[1:] == (1,):  # A column of paths.
            return list(array[:, 0])
        return array if _is_stack(array, channels) else [array]
    if isinstance(data, Iterable) and not isinstance(data, bytes | io.IOBase):
        return data
    if isinstance(data, Sample | Image):
        return [data]
    raise DataError(
        f"Images cannot be read from {type(data).__name__}. Give a folder, a table, or paths, "
        "arrays or PIL images."
    )


def dataset_of(
    data: Data,
    *,
    labels: Iterable[object] | None = None,
    groups: str | Iterable[object] | None = None,
    part: Part = "all",
    hints: Hints = NO_HINTS,
) -> Dataset:
    """Read a part of a folder or table, or pair all the images of anything else with `labels`."""
    option, listed = (groups, None) if isinstance(groups, str | None) else (None, groups)
    on_disk = isinstance(data, str | os.PathLike)
    if (on_disk and labels is not None) or (labels is None and listed is not None):
        raise DataError(
            "A folder or table brings its own labels, and `groups` names its column or a pattern. "
            "Other images need a list of `labels`, and perhaps one of `groups`."
        )
    if isinstance(data, str | os.PathLike):
        return read_dataset(Path(data), groups=option, part=part, hints=hints)
    if isinstance(labels, str) or not isinstance(labels, Iterable | None):
        raise DataError(f'`labels` is one for each image, as in df["label"], not {labels!r}.')
    if is_frame(data):
        if labels is None:
            table = read_frame(data)
            return take_part(table.name, list_label_table(table, hints), part).grouped(option)
        found = list_table(read_frame(data), hints)
        columns = without_predictions(found.columns)
        own = {name: cells for name, cells in columns.items() if name not in LABEL_COLUMNS}
        paired = Dataset.of(found.images, labels, listed)
        paired = replace(paired, columns=own, relative_paths=found.relative_paths)
        return gather(paired, hints).grouped(option)
    if labels is None:
        raise DataError("A list of images needs `labels`, one for each.")
    if option not in (None, "none"):
        raise DataError("With a list of images, `groups` is a list too, one for each.")
    # One image is no data set, so three axes that can be a stack of grey images are one.
    paired = Dataset.of(_entries(data, channels=1), labels, groups)
    return gather(paired, hints)


def read_dataset(
    source: Path, *, groups: str | None = None, part: Part = "all", hints: Hints = NO_HINTS
) -> Dataset:
    """Read a part of class folders or a label table, and follow --groups."""
    return take_part(str(source), list_data(source, hints), part).grouped(groups)


def list_data(source: Path, hints: Hints = NO_HINTS) -> Dataset:
    """List every part of class folders or a label table."""
    if is_folder(source):
        return list_class_folders(source, hints)
    if not os.path.lexists(source) or is_image(source):
        if annotated := list_annotated_slide(source, hints):
            return annotated
        fault = "is one image" if os.path.lexists(source) else "does not exist"
        raise DataError(f"{source} {fault}. Give a folder of class folders, or a label table.")
    return list_label_table(read_table(source, hints), hints)


def _is_stack(array: NDArray[Any], channels: int | None) -> bool:
    """Tell several images from one, by what can be a side and what the model can take."""
    if array.ndim != 3 or array.shape[2] < MIN_SIDE:
        return array.ndim > 3
    may_be_one = len(array) >= MIN_SIDE and array.shape[2] <= MAX_CHANNELS
    channels_first = channels != 1 and len(array) == channels != array.shape[2]
    if channels_first or (may_be_one and channels is None):
        raise DataError(
            f"An array of the shape {array.shape} may be one image or {len(array)} grey ones. "
            "Give a list: [array] for one, with its channels last, or list(array) for several."
        )
    return not may_be_one or channels in (1, 3)  # A model of colour takes grey too.
