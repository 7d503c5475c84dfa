"""Finding each field's mask in the folder of --masks, by its name."""

import filecmp
import functools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

from ...system.errors import DataError, ImageError
from ..images.fields import title_of
from ..images.formats import IMAGE_SUFFIXES
from ..images.geojson import GEOJSON_SUFFIXES
from ..images.masks import PICKLED
from ..images.reader import Sample
from ..spelling import words_of
from .dataset import Dataset

Words = tuple[str, ...]

_TAG = re.compile(
    r"(bin|seg|nuc|cell|roi|cp)?masks?|segs?|segmentations?|segmented|labels?|labell?ed|lbl|gt"
)
# These may as well name an image, so they count only for a file that is not listed as one.
_WEAK_TAG = re.compile(
    r"objects?|detections?|annotations?|instances?|binary|nuclei|nucleus|cells?|stardist|cellpose"
)
_PICTURE = re.compile(r"outlines?|overlays?|flows|probabilit(y|ies)|output|thumb(nail)?s?")
# These do not say which field it is: img_1.tif and mask_1.tif are a pair, as are a.tif_mask and a.
_NEUTRAL = re.compile(r"im(g|age)s?|raw|orig(inal)?|ome|zarr|tiff?|png|jpe?g|czi|lif")
_MOST_TAG_WORDS = 3
_SUFFIXES = {*IMAGE_SUFFIXES, *GEOJSON_SUFFIXES, ".npy"}


def without_masks(listed: Dataset, folder: Path | None) -> Dataset:
    """Leave out the files of the folder of masks that were listed as images."""
    if folder is None:
        return listed
    root = _absolute(folder)
    absolute = functools.cache(_absolute)  # A table may list a field for each of its objects.
    paths = {row: absolute(s.files[0]) for row, s in enumerate(listed.images) if s.files}
    inside = {row for row, path in paths.items() if path.is_relative_to(root)}
    names = {_words(path.stem) for path in set(paths.values())}
    masks = {row for row in inside if names.intersection(_untagged(paths[row], weakly=False))}
    if inside and len(inside) < len(paths):
        tagged = {name for path in _files_in(root) for name in _untagged(path, weakly=False)}
        if not any(_words(paths[row].stem) in tagged for row in inside):  # None is a field.
            masks = inside
    return listed.take([row for row in range(len(listed.images)) if row not in masks])


def find_masks(fields: Sequence[Sample], folder: Path) -> list[Path | ImageError]:
    """Give each field's mask, or why it has none. No mask serves two fields."""
    if not folder.is_dir():
        raise DataError(f"--masks {folder} is not a folder. Give the one that holds the masks.")
    root = _absolute(folder)
    own = {_absolute(file) for field in fields for file in field.files}
    by_name = defaultdict(set)
    for number, field in enumerate(fields):
        for name in _names_of(field):
            by_name[name].add(number)
    offers: list[list[Path]] = [[] for _ in fields]
    for path in _files_in(root):
        names = [_words(path.stem), *_untagged(path, weakly=True)] if path not in own else []
        for number in next((by_name[name] for name in names if name in by_name), ()):
            offers[number].append(path.relative_to(root))
    if not any(offers):
        raise DataError(f"{folder} holds a mask for no image. {_naming(fields[0])}")
    folders = {part for paths in offers for path in paths for part in path.parent.parts}
    offers = [_likeliest(f, paths, root, folders) for f, paths in zip(fields, offers, strict=True)]
    claims = Counter(path for paths in offers for path in paths)
    pairs = zip(fields, offers, strict=True)
    return [_only(field, paths, folder, claims) for field, paths in pairs]


def fields_named(masks: Sequence[str], fields: Sequence[Sequence[Sample]]) -> list[set[int]]:
    """Give the fields that each mask's name fits, without the disk. A field may go by several."""
    by_name = defaultdict(set)
    for number, aliases in enumerate(fields):
        for name in (name for alias in aliases for name in _names_of(alias)):
            by_name[name].add(number)
    names = ([_words(path.stem), *_untagged(path, weakly=True)] for path in map(Path, masks))
    return [next((by_name[n] for n in own if n and n in by_name), set()) for own in names]


def _only(
    field: Sample, paths: Sequence[Path], folder: Path, claims: Counter[Path]
) -> Path | ImageError:
    name = title_of(field)
    if not paths:
        return ImageError(f"{name} has no mask in {folder}. {_naming(field)}")
    if paths[0].suffix.lower() == ".npy":
        return ImageError(f"{name} has only {folder / paths[0]} for a mask, which {PICKLED}")
    if len({path.with_suffix("") for path in paths}) > 1:  # Cellpose saves both PNG and TIFF.
        return ImageError(
            f"{name} has several masks in {folder}: {', '.join(map(str, paths[:3]))}. Give "
            "--masks a folder with one kind of mask, or name each in a table's column 'mask'."
        )
    if claims[paths[0]] > 1:
        return ImageError(
            f"{name} is one of several images that {folder / paths[0]} could be the mask of. Put "
            "the masks in sub-folders named as the images' are, or in a table's column 'mask'."
        )
    return folder / paths[0]


def _likeliest(field: Sample, paths: list[Path], root: Path, folders: Container[str]) -> list[Path]:
    """Keep those in folders named as the field's, and of those the kind of file that tells most."""
    place = _absolute(Path(field.name)).parent.parts
    apart = place[len(os.path.commonprefix([place, root.parts])) :]  # noqa: RUF071
    needed = {part for part in apart if part in folders}
    paths = [path for path in paths if needed <= set(path.parent.parts)]
    # The masks may lie beside the originals of images that were copied into class folders.
    own = {file.name: file for file in field.files if file.is_file()}
    paths = [p for p in paths if p.name not in own or not filecmp.cmp(root / p, own[p.name], False)]

    def rank(path: Path) -> int:
        return 2 if path.suffix.lower() == ".npy" else path.suffix.lower() in GEOJSON_SUFFIXES

    return [path for path in paths if rank(path) == min(map(rank, paths))]


def _naming(field: Sample) -> str:
    stem = "_".join(filter(None, (Path(field.name).stem, field.scene)))
    return f"A mask is named as its image, such as {stem}_masks.tif or {stem}.geojson."


def _names_of(field: Sample) -> set[Words]:
    """A mask may be named after any of a field's files, or after what their names share."""
    path = Path(field.name)
    if store := [n for n, part in enumerate(path.parts) if part.lower().endswith(".zarr")]:
        stems = ["_".join(path.parts[start:]) for start in (store[0], store[0] + 1)]
    else:
        stems = [file.stem for file in field.files] or [path.stem]
    if len(set(stems)) > 1 and not store:
        parts = [re.findall(r"[^\W_]+", stem) for stem in stems]
        shared = [same[0] for same in zip(*parts, strict=False) if len(set(same)) == 1]
        start = os.path.commonprefix(stems)  # noqa: RUF071 - These are no paths.
        stems += ["_".join(shared), re.sub(r"(?i)(?<![a-z])(ch|[cwd])0*$", "", start)]
    return {_words(f"{stem}_{field.scene or ''}") for stem in stems if stem or field.scene}


def _untagged(path: Path, *, weakly: bool) -> Iterator[Words]:
    """Yield the name without a tag and what qualifies it, as in cp_masks, the longest first."""
    words = _words(path.stem)
    for length in range(1, _MOST_TAG_WORDS + 1):
        for start in range(len(words) - length + 1):
            run = words[start : start + length]
            tagged = any(_TAG.fullmatch(w) or (weakly and _WEAK_TAG.fullmatch(w)) for w in run)
            if tagged and all(
                w.isalpha() and len(w) > 1 and not _PICTURE.fullmatch(w) for w in run
            ):
                yield words[:start] + words[start + length :]


def _words(stem: str) -> Words:
    return tuple(word for word in words_of(stem) if not _NEUTRAL.fullmatch(word))


def _files_in(root: Path) -> list[Path]:
    found = []
    for folder, inner, names in os.walk(root):
        inner[:] = [name for name in inner if not re.match(r"\.|__MACOSX|.*\.zarr$", name)]
        found += [Path(folder, name) for name in names if not name.startswith(".")]
    return sorted(path for path in found if path.suffix.lower() in _SUFFIXES)


def _absolute(path: Path) -> Path:
    """Follow links to folders only, since a linked file goes by its own name."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name
