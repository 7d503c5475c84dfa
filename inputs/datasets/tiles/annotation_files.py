"""Finds each slide's GeoJSON: in a table's column, or under the slide's name near it."""

import contextlib
import functools
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...images.formats.glances import is_dicom_slide
from ...images.geojson import GEOJSON_SUFFIXES
from ...images.reader import Sample
from ...slides.recognition import kind_of
from ...spelling import is_gap, loose
from ..hints import Hints

COLUMN = "annotations"
_COLUMNS = re.compile(r"(annotations?|geojson)([ _.-]?(file|path)s?)?")
_HEAD_BYTES = 4096


def annotation_column(columns: Mapping[str, Sequence[str]]) -> str | None:
    """A column of that name may as well hold words."""
    named = (name for name in columns if _COLUMNS.fullmatch(loose(name)))
    return next((n for n in named if any(map(_is_json, columns[n]))), None)


def find_annotations(
    images: Sequence[Sample], cells: Sequence[str], hints: Hints, *, any_image: bool = False
) -> dict[int, Path]:
    """Give them by row. Beside an ordinary image, GeoJSON may outline cells, and is passed over."""
    if not hints.reads_annotations:
        return {}
    listing, folders_in = functools.cache(_json_files), functools.cache(_annotation_folders)

    @functools.cache
    def near(folder: Path) -> list[dict[str, Path]]:
        places = [folder, *folders_in(folder), *folders_in(_above(folder))]
        return list(filter(None, map(listing, places)))

    found = {}
    for row, image in enumerate(images):
        if image.object:
            continue
        if cells and not is_gap(cells[row]):
            found[row] = Path(cells[row])
        elif image.files and (places := near((path := image.files[0]).parent)):
            names = _names(path)
            beside = next((files[n] for files in places for n in names if n in files), None)
            meant = beside and (any_image or hints.tiles or kind_of(image) != "image")
            if beside and meant and _holds_features(beside):
                found[row] = beside
    return found


def has_json(folder: Path) -> bool:
    """Look beside it and at any depth, without the thousands of files in a Zarr folder."""
    if any(map(_json_files, _annotation_folders(_above(folder)))):
        return True
    for _, folders, files in os.walk(folder):
        if any(map(_is_json, files)):
            return True
        folders[:] = [name for name in folders if not name.lower().endswith(".zarr")]
    return False


def _is_json(name: str) -> bool:
    return name.lower().endswith(GEOJSON_SUFFIXES)


def _above(folder: Path) -> Path:
    return Path(os.path.normpath(folder / ".."))


def _annotation_folders(folder: Path) -> list[Path]:
    """List those in it that are named as the column may be."""
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        names = [e.name for e in entries if e.is_dir() and _COLUMNS.fullmatch(loose(e.name))]
        return [folder / name for name in sorted(names)]
    return []


def _json_files(folder: Path) -> dict[str, Path]:
    with contextlib.suppress(OSError):
        return {loose(path.name): path for path in folder.iterdir() if _is_json(path.name)}
    return {}


def _names(slide: Path) -> list[str]:
    """A DICOM slide's files are named by the scanner, and its folder by the user."""
    name = loose(slide.name)
    stems = [re.sub(r"(\.ome)?(\.zarr\.zip|\.[^.]+)$", "", name), loose(slide.stem), name]
    stems += [loose(slide.absolute().parent.name)] if is_dicom_slide(slide) else []
    return [stem + suffix for suffix in GEOJSON_SUFFIXES for stem in stems]


def _holds_features(file: Path) -> bool:
    """Scanners and converters leave notes of their own in JSON."""
    with contextlib.suppress(OSError), file.open("rb") as opened:
        return file.suffix.lower() != ".json" or b'"Feature' in opened.read(_HEAD_BYTES)
    return True
