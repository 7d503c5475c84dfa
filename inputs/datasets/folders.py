"""Finds the images in folders, among everything else that gathers there."""

import os
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from ...system.errors import DataError
from ..images.formats import HEAD_BYTES, IMAGE_SUFFIXES, ZARR, format_of
from ..images.formats.zarr_folders import is_zarr_folder

CLUTTER = frozenset(
    {"__macosx", "@eadir", "$recycle.bin", "system volume information", "thumbs.db", "dicomdir"}
)


def find_images(inputs: Sequence[Path]) -> tuple[list[Path], int]:
    """List files as given and each folder's images in order, and count the files skipped."""
    images: list[Path] = []
    skipped = 0
    for path in inputs:
        if not os.path.lexists(path):
            raise DataError(f"{path} does not exist. Give image files, or folders of them.")
        found, others = walk(path) if is_folder(path) else ([path], 0)
        images += found
        skipped += others
    if not images:
        raise DataError(
            f"There is no image in {', '.join(map(str, inputs)) or 'the input'} "
            f"({skipped:,} other files were skipped)."
        )
    return images, skipped


def walk(top: Path) -> tuple[list[Path], int]:
    """List the images at any depth under a folder, sorted, and count the other files.

    Each real folder is entered once, by its own name rather than a link's, and never one above.
    """
    images: list[Path] = []
    skipped = 0
    # The parents as the user named them differ from the real ones after a link.
    named = () if ".." in top.parts else top.absolute().parents
    entered = {*top.resolve().parents, *(above.resolve() for above in named)} - {top.resolve()}
    waiting = deque([top])
    while waiting:
        folder = waiting.popleft()
        if (real := folder.resolve()) in entered:
            continue
        entered.add(real)
        folders, files, others = contents(folder)
        for path in folders:
            (waiting.append if path.is_symlink() else waiting.appendleft)(path)
        images += files
        skipped += others
    return sorted(images, key=lambda path: path.parts), skipped


def contents(folder: Path) -> tuple[list[Path], list[Path], int]:
    """Sort a folder's entries into folders, images and a count of the rest, alike on any system."""
    try:
        entries = sorted(folder.iterdir(), key=lambda path: path.name)
    except OSError as error:
        raise DataError(f"The folder {folder} cannot be read: {error.strerror}.") from error
    folders, images, skipped = list[Path](), [], 0
    parts_of_slides = {path.stem for path in entries if path.name.lower().endswith(".mrxs")}
    for path in entries:
        if path.name.startswith(".") or path.name.lower() in CLUTTER:
            is_tree = is_folder(path) and not path.is_symlink()
            skipped += sum(len(files) for _, _, files in os.walk(path)) if is_tree else 1
        elif is_folder(path):
            folders += [] if path.name in parts_of_slides else [path]
        elif is_image(path) or is_dead_link(path):  # Reading it says what is wrong.
            images.append(path)
        else:
            skipped += 1
    return folders, images, skipped


def is_folder(path: Path) -> bool:
    """A Zarr folder is an image instead. Unlike Path.is_dir, this never raises."""
    return os.path.isdir(path) and not is_zarr_folder(path)  # noqa: PTH112


def is_dead_link(path: Path) -> bool:
    """Tell whether a link's target is missing. It may have been a whole folder of images."""
    try:
        path.stat()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


def has_image_suffix(name: str) -> bool:
    return name.lower().endswith(tuple(IMAGE_SUFFIXES))


def is_image(path: Path) -> bool:
    """Go by the suffix, so that a broken image is reported, and else by the content."""
    if has_image_suffix(path.name):
        return True
    try:
        if not path.is_file():
            return is_zarr_folder(path)
        with path.open("rb") as file:
            return format_of(file.read(HEAD_BYTES)) not in (None, ZARR)
    except OSError:
        return False
