"""Finds the columns that name a table's files: one of paths, or one for each channel, and masks."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ....system.errors import DataError
from ...spelling import loose, words_of
from ..folders import has_image_suffix
from ..groups import columns_named, describe_columns
from ..hints import Hints
from ..spot_checks import spaced_out
from .headers import LABEL_COLUMNS, names_files
from .locating import Locator, as_path
from .reading import Table

_PER_CHANNEL = re.compile(
    r"(?:image_)?(?P<objects>objects)?(?P<kind>filename|pathname|url|path)_(?P<name>.+)",
    re.IGNORECASE,
)
"""Ours, and those of CellProfiler's LoadData."""
_MASK_WORDS = frozenset({"mask", "masks", "seg", "segmentation"})
_NO_CHANNEL = re.compile(r"illum|outline|overlay|thumb", re.IGNORECASE)
_TRIED = 20


@dataclass(frozen=True)
class Files:
    """A name for each row, from one column or from those of a folder and a file."""

    cells: Sequence[str]
    columns: tuple[str, ...]

    def take(self, rows: Sequence[int]) -> "Files":
        return Files([self.cells[row] for row in rows], self.columns)


@dataclass(frozen=True, kw_only=True)
class FileColumns:
    """`paths` names the samples. A row with no cell among `channels` is that one file."""

    paths: Files | None = None
    channels: dict[str, Files] = field(default_factory=dict)
    mask: Files | None = None
    notes: tuple[str, ...] = ()

    @property
    def columns(self) -> set[str]:
        """Without a column `mask`, which stays to say where the objects are."""
        every = filter(None, [self.paths, self.mask, *self.channels.values()])
        return {name for files in every for name in files.columns if not is_mask_column(name)}

    def take(self, rows: Sequence[int]) -> "FileColumns":
        return replace(
            self,
            paths=self.paths and self.paths.take(rows),
            channels={name: files.take(rows) for name, files in self.channels.items()},
            mask=self.mask and self.mask.take(rows),
        )


def find_file_columns(table: Table, hints: Hints, locator: Locator) -> FileColumns:
    """Follow --path-column, or a column `path`, or else the one reading that fits."""
    channels, masks = _per_channel(table, locator)
    if hints.path_column:
        found = _as_asked(table, hints.path_column, channels)
    elif "path" in table.columns:
        masks = {}
        found = FileColumns(paths=_column(table, "path"), channels=_of_scores(table, channels))
    elif channels := {name: f for name, f in channels.items() if not _NO_CHANNEL.search(name)}:
        listed = ", ".join(repr(files.columns[0]) for files in channels.values())
        note = f"Images come from the column{'s' * (len(channels) > 1)} {listed}."
        found = FileColumns(channels=channels, notes=(note,))
    else:
        name = _likeliest(table, locator)
        note = f"Images come from the column {name!r}."
        found = FileColumns(paths=_column(table, name), notes=(note,))
    return _with_mask(found, table, masks if hints.masks is None else {}, locator)


def is_mask_column(name: str) -> bool:
    return "".join(words_of(name)) in ("mask", "maskpath")


def _column(table: Table, name: str) -> Files:
    return Files(table.columns[name], (name,))


def _per_channel(table: Table, locator: Locator) -> tuple[dict[str, Files], dict[str, Files]]:
    """Give the channels and the masks by their names. A file's name outranks its URL."""
    kinds: defaultdict[tuple[str, bool], dict[str, str]] = defaultdict(dict)
    for column in table.columns:
        if match := _PER_CHANNEL.fullmatch(column):
            is_mask = bool(match["objects"] or _MASK_WORDS.intersection(words_of(match["name"])))
            kinds[match["name"], is_mask][match["kind"].lower()] = column
    channels: dict[str, Files] = {}
    masks: dict[str, Files] = {}
    for (name, is_mask), columns in kinds.items():
        own = next((columns[kind] for kind in ("path", "filename", "url") if kind in columns), "")
        cells = table.columns.get(own, ())
        if own == columns.get("filename") and "pathname" in columns:
            pairs = zip(table.columns[columns["pathname"]], cells, strict=True)
            cells = tuple(f"{folder}/{file}" if folder and file else file for folder, file in pairs)
        if own and (own != columns.get("path") or _are_files(cells, locator)):  # Or path_length.
            used = tuple(dict.fromkeys([own, *columns.values()]))
            (masks if is_mask else channels)[name] = Files(cells, used)
    return channels, masks


def _as_asked(table: Table, option: str, channels: dict[str, Files]) -> FileColumns:
    """Several columns are channels."""
    if not (names := columns_named(table.columns, option)):
        raise DataError(
            f"--path-column '{option}' is not in {table.name}. {describe_columns(table.columns)}"
        )
    known = {files.columns[0]: (channel, files) for channel, files in channels.items()}
    if len(names) == 1 and names[0] not in known:
        return FileColumns(paths=_column(table, names[0]))
    return FileColumns(channels=dict(known.get(n, (n, _column(table, n))) for n in names))


def _of_scores(table: Table, channels: dict[str, Files]) -> dict[str, Files]:
    """Beside `path`, they are channels only as scores.csv has them: with `path` among them."""
    ours = {name: f for name, f in channels.items() if loose(f.columns[0]).startswith("path_")}
    rows = zip(table.columns["path"], *(files.cells for files in ours.values()), strict=True)
    return ours if all(path in cells or not any(cells) for path, *cells in rows) else {}


def _likeliest(table: Table, locator: Locator) -> str:
    """Go by the files that are there, then by suffixes, and then by the columns' names."""

    def evidence(name: str) -> tuple[bool, bool, bool]:
        cells = table.columns[name]
        suffixes, called = any(map(has_image_suffix, _some(cells))), names_files(name)
        # The folds 1 to 5 are not the images 1.png to 5.png.
        may_be = suffixes or called or 2 * len(set(cells)) > len(cells)
        return may_be and any(map(locator.finds, _some(cells))), suffixes, called

    weighed = {
        name: evidence(name)
        for name in table.columns
        if name not in LABEL_COLUMNS and _MASK_WORDS.isdisjoint(words_of(name))
    }
    best = max(weighed.values(), default=())
    fitting = [name for name in weighed if weighed[name] == best and any(best)]
    if not fitting:
        raise DataError(
            f"No column of {table.name} names image files. {describe_columns(table.columns)} Name "
            "it with --path-column, and the images' folder with --images."
        )
    if len({tuple(as_path(c).name for c in table.columns[name]) for name in fitting}) > 1:
        raise DataError(
            f"In {table.name}, {' and '.join(map(repr, fitting))} could each name the images. "
            f"Choose one, as in --path-column '{fitting[0]}', or give several with commas if they "
            "are channels."
        )
    name = max(fitting, key=lambda name: len(table.columns[name][0]))  # The one with folders.
    if locator.finds(name) and not (name.isalpha() and names_files(name)):
        raise DataError(
            f"{table.name} has no header row: it begins with the image {name!r}. Add a row that "
            "names the columns, such as 'path' and 'label'."
        )
    return name


def _with_mask(
    found: FileColumns, table: Table, masks: dict[str, Files], locator: Locator
) -> FileColumns:
    """A column `mask` outranks the others, unless it holds no files."""
    if name := next((n for n in table.columns if is_mask_column(n)), None):
        is_ours = name not in found.columns and _are_files(table.columns[name], locator)
        return replace(found, mask=_column(table, name)) if is_ours else found
    others = [files for files in masks.values() if files.columns[0] not in found.columns]
    if len(others) > 1:
        raise DataError(
            f"{table.name} has several masks for each image, in "
            f"{' and '.join(repr(files.columns[0]) for files in others)}. Keep the columns of the "
            "objects to classify, or name the folder of their masks with --masks."
        )
    if not others:
        return found
    note = f"Masks come from the column {others[0].columns[0]!r}."
    return replace(found, mask=others[0], notes=(*found.notes, note))


def _are_files(cells: Sequence[str], locator: Locator) -> bool:
    return any(
        has_image_suffix(cell)
        or cell.lower().endswith(("json", ".npy"))
        or (not cell.isdecimal() and locator.finds(cell))
        for cell in _some(cells)
    )


def _some(cells: Sequence[str]) -> Sequence[str]:
    return spaced_out([cell for cell in dict.fromkeys(cells) if cell], _TRIED)
