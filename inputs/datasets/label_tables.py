"""A data set as a table of files, and perhaps of their labels."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import PurePosixPath

from ...system.errors import DataError, EmptyFieldError, ImageError
from ..images.fields import title_of
from ..images.reader import Sample
from ..spelling import is_gap, loose, tidy
from .companions import describe_companions, find_companions
from .dataset import Dataset, counted
from .gathering import gather
from .groups import find_column
from .hints import NO_HINTS, Hints
from .tables.boxes import plain_names
from .tables.file_columns import FileColumns, find_file_columns, is_mask_column
from .tables.headers import LABEL_COLUMNS
from .tables.label_column import find_label_column
from .tables.locating import Locator
from .tables.predicted import (
    PREDICTED,
    is_predicted,
    known_classes,
    rows_without_objects,
    without_predictions,
)
from .tables.reading import Table
from .tables.samples import list_samples
from .tiles.annotation_files import COLUMN, annotation_column, find_annotations
from .train_test import role_of


def list_table(table: Table, hints: Hints = NO_HINTS) -> Dataset:
    """List a table's rows in its own order, with the user's columns and none of a model's."""
    if not table.rows:
        raise DataError(f"{table.name} has no row under its header. Add one for each image.")
    locator = Locator(table, hints.images)
    files = find_file_columns(table, hints, locator)
    # The user's ids come through into the scores, which can then be joined to their other tables.
    ids = {*files.paths.columns} - {"path"} if files.paths else set()
    listed = _listed(table, files, locator, without=files.columns - ids)
    if not is_predicted(table.columns):
        return listed
    images = list(listed.images)
    for row, failed in rows_without_objects(table.columns).items():
        images[row] = _without_objects(images[row], failed=failed)
    return replace(listed, images=tuple(images), columns=without_predictions(listed.columns))


def list_label_table(whole: Table, hints: Hints = NO_HINTS) -> Dataset:
    """List the rows that a person has labelled."""
    if not whole.rows:
        raise _no_labelled_row(whole)
    locator = Locator(whole, hints.images)
    files = find_file_columns(whole, hints, locator)
    if annotated := _list_annotated(whole, files, hints):
        return annotated
    column = find_label_column(whole, files.columns, hints)
    rows, notes = _labelled_rows(whole, column)
    table = whole.take(rows)
    labels = table.columns[column]
    if _is_guessed(column, hints):
        notes.insert(0, f"Labels come from the column {column!r}.")
    elif column == "truth" and "label" in whole.columns:
        notes.insert(0, "Labels come from the column 'truth', not from 'label'.")
    accented = next((label for label in labels if not label.isascii()), None)
    if accented and not table.encoding.startswith("utf"):
        guess = f"{table.name} was read as {table.encoding}"
        notes.append(f"{guess}. If {accented!r} looks wrong, save it as UTF-8.")

    listed = _listed(table, files.take(rows), locator, {*files.columns, column, *LABEL_COLUMNS})
    if column == "truth" or is_predicted(whole.columns):
        listed = replace(listed, columns=without_predictions(listed.columns))
    dataset = replace(listed, labels=labels, subfolders=_subfolders(listed.relative_paths, labels))
    dataset = _divided(dataset.noting(*notes), table)
    if companions := find_companions(dataset):
        found = describe_companions(dataset, companions)
        dataset = dataset.noting(f"The table lists {found}. Delete any such row that is not meant.")
    return gather(dataset, hints, guessed_labels=_is_guessed(column, hints))


def _list_annotated(table: Table, files: FileColumns, hints: Hints) -> Dataset | None:
    """List a table of slides with annotations. Its labels, if any, are for those that have none."""
    named = annotation_column(table.columns)
    try:
        label = find_label_column(table, {*files.columns, *filter(None, [named])}, hints)
    except DataError:
        if hints.label_column:
            raise
        label = None
    labels = table.columns[label] if label else ("",) * len(table.rows)
    of_objects = files.mask or "xmin" in plain_names(table.columns) or is_predicted(table.columns)
    if not (hints.reads_annotations and files.paths) or of_objects or (all(labels) and not named):
        return None
    if "" in files.paths.cells and not named:
        return None
    locator = Locator(table, hints.images)
    listed = _listed(table, files, locator, {*files.columns, *filter(None, [label, named])})
    written = ["" if is_gap(cell) else cell for cell in table.columns.get(named or "", ())]
    located = locator.locate(written, anywhere=True)
    cells = [cell and str(located[cell]) for cell in written]
    if not (found := find_annotations(listed.images, cells, hints, any_image=not label)):
        return None
    own = tuple(str(found.get(row, "")) for row in range(len(labels)))
    columns = {**listed.columns, COLUMN: own}
    dataset = replace(listed, labels=tuple(map(tidy, labels)), columns=columns)
    return gather(_divided(dataset, table), hints, guessed_labels=_is_guessed(label, hints))


def _without_objects(field: Sample, *, failed: bool) -> Sample:
    """Scored again, an empty field is still no failure, and a failed one is not counted as zero."""
    name = title_of(field)
    if failed:
        fault = f"{name} failed before, so its row marks no object. Score the image itself."
        return replace(field, content=ImageError(fault))
    return replace(field, content=EmptyFieldError(f"{name} has no objects in the table."))


def _is_guessed(column: str | None, hints: Hints) -> bool:
    return column not in LABEL_COLUMNS and not hints.label_column


def _listed(table: Table, files: FileColumns, locator: Locator, without: set[str]) -> Dataset:
    samples, paths = list_samples(table, files, locator)
    columns = {name: cells for name, cells in table.columns.items() if name not in without}
    if files.mask:
        mask = next(filter(is_mask_column, files.mask.columns), "mask")
        masks = locator.locate(files.mask.cells, anywhere=True)
        columns[mask] = tuple(cell and str(masks[cell]) for cell in files.mask.cells)
    notes = (*files.notes, *locator.notes)
    return Dataset(tuple(samples), columns=columns, relative_paths=paths, notes=notes)


def _divided(dataset: Dataset, table: Table) -> Dataset:
    """Follow a `split` column of train, val and test. One of other values is like any column."""
    cells = table.columns.get(find_column(table.columns, "split") or "", ())
    roles = {cell: role_of(cell) for cell in dict.fromkeys(cells)}
    if not any(roles.values()):
        return dataset
    for cell, role in roles.items():
        if role is None:
            fault = f"{cell!r} in the column 'split'. Write train, val or test"
            raise table.row_error(cells.index(cell), fault)
    splits = [f"split={roles[cell]}" for cell in cells]
    return replace(dataset, splits=splits, roles={f"split={role}": role for role in roles.values()})


def _labelled_rows(table: Table, column: str) -> tuple[list[int], list[str]]:
    """Number the rows that have a label, and count the others in notes."""
    empty = {""}
    if is_predicted(table.columns):
        if column == "label":
            raise DataError(f"{table.name} {PREDICTED}")
        if "na" not in known_classes(table.columns):
            empty.add("NA")  # R writes it in the rows that were not checked.
    filled = [tidy(label) not in empty for label in table.columns[column]]
    if not any(filled):
        if column == "label":
            raise _no_labelled_row(table)
        raise DataError(
            f"The column {column!r} of {table.name} is empty. Fill it in for the rows you checked."
        )
    errors = table.columns.get("error", ()) if column == "label" else ()
    failed = sum(bool(error) and not label for error, label in zip(errors, filled, strict=False))
    notes = [f"Skipped {counted(failed, 'row')} with an error and no label."] if failed else []
    if blank := filled.count(False) - failed:
        notes.append(f"Skipped {counted(blank, 'unlabelled row')}, where {column!r} is empty.")
    if blank > sum(filled) and filled[0] and (True, True) not in pairwise(filled):
        notes.append(
            "Each label stands above empty cells, as merged cells do once saved as CSV. If it is "
            "meant for those rows too, fill it down, or give the xlsx file."
        )
    return [row for row, label in enumerate(filled) if label], notes


def _no_labelled_row(table: Table) -> DataError:
    return DataError(f"{table.name} has no labelled row under its header. Add one for each image.")


def _subfolders(paths: Sequence[PurePosixPath], labels: Sequence[str]) -> list[tuple[str, ...]]:
    """Find the folders inside class folders, if every path has a folder named as some label."""
    inner, known = [], set(map(loose, labels))
    for path, label in zip(paths, labels, strict=True):
        folders = [loose(name) for name in path.parts[:-1]]
        # A row that was relabelled still lies in its old class's folder.
        found = next((f for f in (loose(label), *folders) if f in folders and f in known), None)
        if found is None:
            return [()] * len(paths)
        inner.append(path.parts[folders.index(found) + 1 : -1])
    return inner
