"""From the names in a table to files: as they are written, without a suffix, or in --images."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from ....system.errors import DataError
from ...spelling import loose
from ..folders import contents, has_image_suffix, is_folder, walk
from .reading import Table

_URL = re.compile(r"[a-z][a-z\d+]+://[^/]*/([^?#]*).*", re.IGNORECASE)
_LOCAL_URL = re.compile(r"file:(?://(?:localhost)?(?=/))?(?:/(?=[a-z]:))?(.*)", re.IGNORECASE)

Tail = tuple[str, ...]
"""The last folders of a path, loosely."""


class Names:
    """Files by their names, with and without a suffix."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._files: defaultdict[str, list[Path]] = defaultdict(list)
        for file in files:
            for key in set(map(_key, _forms(file))):
                self._files[key].append(file)

    def fitting(self, name: str) -> list[Path]:
        """Case and leading zeros count only between files that differ in nothing else."""
        files = self._files.get(_key(name), [])
        return [file for file in files if name in _forms(file)] or files


class Locator:
    """Finds one table's files. Each folder is listed at most once, and no URL is fetched."""

    def __init__(self, table: Table, images: Path | None) -> None:
        if images is not None and not is_folder(images):
            raise DataError(f"--images is a folder of images, but {images} is not.")
        self._table, self._images = table, images
        self._beside: dict[Path, Names] = {}
        self._under: dict[Tail, Names] = {}
        self.notes: list[str] = []

    def finds(self, written: str) -> bool:
        """Tell whether any file fits a cell."""
        return any(self._fitting(base, written) for base in self._bases)

    def locate(self, cells: Iterable[str], *, anywhere: bool = False) -> dict[str, Path]:
        """Give each cell's file. A missing one is left for its reader to name, unless all are.

        Masks may be `anywhere`: they need not lie in --images, nor any of them exist.
        """
        written = [cell for cell in dict.fromkeys(cells) if cell]
        relative = [cell for cell in written if not Path(cell).is_absolute()] or written
        bases = [self._table.folder, Path(), *self._bases] if anywhere else self._bases
        base = next((b for b in bases if any(self._fitting(b, cell) for cell in relative)), None)
        if base is None and not anywhere and not any(map(self.finds, written)):
            raise self._none_exists(written[0])
        base = base or self._bases[0]
        if base not in (self._table.folder, self._images) and not anywhere:
            self.notes.append(
                f"The paths in {self._table.name} were read from the working directory."
            )
        found = {cell: self._file(base, cell) for cell in written}
        if base == self._images:
            self._require_a_file_each(found)
        return found

    def relative(self, written: str, file: Path) -> PurePosixPath:
        """Give the path in which to look for groups: the table's, or else that in --images."""
        if self._images and "/" not in written and "\\" not in written:
            return PurePosixPath("/".join(file.parts[len(self._images.parts) :]))
        path = as_path(written)
        return path if has_image_suffix(path.name) else path.parent / file.name

    @cached_property
    def _bases(self) -> list[Path]:
        """Paths start at the table, but those in scores.csv start where the command ran."""
        return [self._images] if self._images else list(dict.fromkeys([self._table.folder, Path()]))

    def _file(self, base: Path, written: str) -> Path:
        plain = written.isascii() and "\\" not in written and ":" not in written
        if plain and base != self._images and has_image_suffix(written):
            return base / written  # There is nothing else that it could be.
        first, *others = self._fitting(base, written) or [base / as_path(written)]
        if others:
            raise DataError(
                f"{written!r} in {self._table.name} fits both {first} and {others[0]}. Write its "
                "folder and suffix in the table, or give --images a folder with only one of them."
            )
        return first

    def _fitting(self, base: Path, written: str) -> list[Path]:
        path, indexed = as_path(written), base == self._images
        if indexed and path.is_absolute() and (moved := self._in_images(path)):
            return moved
        if indexed and len(path.parts) == 1:  # The index knows, so the disk need not be asked.
            files = self._in_images(path)
            depth = len(base.parts) + 1
            return [f for f in files if len(f.parts) == depth and f.name == path.name] or files
        forms = (unicodedata.normalize(form, str(path)) for form in ("NFC", "NFD"))
        for spelling in dict.fromkeys([written, str(path), *forms]):  # From Windows or macOS.
            if os.path.lexists(file := base / spelling) and not is_folder(file):
                return [file]
        if indexed:
            return self._in_images(path)
        if has_image_suffix(path.name):
            return []
        if (folder := base / path.parent) not in self._beside:
            self._beside[folder] = Names(contents(folder)[1] if is_folder(folder) else ())
        return self._beside[folder].fitting(path.name)

    def _in_images(self, path: PurePosixPath) -> list[Path]:
        """Look only in the folders that end most like the written one: plates share file names."""
        tail = next(tail for tail in _tails(path.parts[:-1]) if tail in self._folders or not tail)
        if tail not in self._under:
            self._under[tail] = Names(f for files in self._folders.get(tail, ()) for f in files)
        return self._under[tail].fitting(path.name)

    @cached_property
    def _folders(self) -> dict[Tail, list[list[Path]]]:
        """The files of each folder in --images, under every tail of its path."""
        by_folder, by_tail = defaultdict(list), defaultdict(list)
        for file in walk(self._images)[0] if self._images else ():
            by_folder[file.parts[:-1]].append(file)
        for files in by_folder.values():
            for tail in _tails(files[0].absolute().parts[:-1]):
                by_tail[tail].append(files)
        return dict(by_tail)

    def _require_a_file_each(self, found: dict[str, Path]) -> None:
        """Where a folder is missing, another's files of the same names must not stand in."""
        owners: dict[Path, str] = {}
        for written, file in found.items():
            if (other := owners.setdefault(file, written)) != written:
                short, long = sorted((as_path(w).parts[:-1] for w in (other, written)), key=len)
                if tuple(map(loose, short)) not in _tails(long):
                    raise DataError(
                        f"{other!r} and {written!r} in {self._table.name} both fit only {file}. "
                        f"Put each in a folder of its own name under {self._images}, or delete "
                        "the rows whose images are not there."
                    )

    def _none_exists(self, written: str) -> DataError:
        name, first = self._table.name, as_path(written)
        if self._images:
            return DataError(
                f"None of the images in {name} is in {self._images}, at any depth; the first is "
                f"{first.name!r}. Give --images the folder that holds them."
            )
        if _URL.fullmatch(written) and not _LOCAL_URL.fullmatch(written):
            return DataError(
                f"{name} lists URLs, which are never fetched, such as {written}. Download the "
                "files, and name their folder with --images."
            )
        return DataError(
            f"None of the images in {name} exists; the first would be "
            f"{self._table.folder / first}. Paths are absolute, or start at the table's folder or "
            "the working directory. If the images are elsewhere, name their folder with --images."
        )


def as_path(written: str) -> PurePosixPath:
    """Read a path of any system, or the path in a URL."""
    url = _LOCAL_URL.fullmatch(written) or _URL.fullmatch(written)
    return PurePosixPath((unquote(url[1]) if url else written).replace("\\", "/"))


def _forms(file: Path) -> tuple[str, ...]:
    stem = file.stem
    return file.name, stem, stem.removesuffix(".ome")


def _key(name: str) -> str:
    """A spreadsheet saves the id 007 as 7."""
    return name.lstrip("0") if name.isdecimal() else loose(name)


def _tails(folders: Sequence[str]) -> list[Tail]:
    """From the longest to the empty one."""
    names = tuple(map(loose, folders))
    return [names[start:] for start in range(len(names) + 1)]
