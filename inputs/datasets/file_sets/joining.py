"""Joins the files of an image that is saved as a file for each channel or plane."""

import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from ....system.errors import DataError, ImageError
from ...images.colour import has_one_hue
from ...images.formats import IMAGE_SUFFIXES, SLIDE_SUFFIXES
from ...images.reader import Sample
from ...spelling import loose, words_of
from ..dataset import Dataset, counted
from ..folders import contents
from ..hints import Hints
from ..spot_checks import spaced_out, try_read
from .dicom_slides import one_file_a_slide
from .scene_rows import with_scenes, with_scenes_in_paths
from .tags import (
    ASKED,
    PLANE,
    SURE,
    Tag,
    are_channel_numbers,
    asked_tag,
    channel_pattern,
    find_tags,
)

_WAY_OUT = "If the files are separate images, add --channels none."
_COUNTED = {
    "week",
    "wk",
    "day",
    "cell",
    "clone",
    "colony",
    "condition",
    "visit",
    "timepoint",
    "zone",
}
"""What else a doubtful tag may count, as a table's column would call it."""


@dataclass(frozen=True, eq=False, slots=True)
class _File:
    """A file or a scene of one, or what has been joined so far."""

    sample: Sample
    rows: list[int]
    home: str
    """The folder that its relative path starts at. Two plates may name their files alike."""
    stem: str
    suffix: str


FileSet = list[tuple[Tag, _File]]
"""Files that differ only in a tag, in order."""


def as_images(listed: Dataset, hints: Hints) -> Dataset:
    """Give a row for each image: part scenes, and join the files of planes and of channels."""
    dataset = with_scenes(one_file_a_slide(listed))
    option = hints.channels or _if_fitting(hints.precedent.channels, dataset.relative_paths)
    if dataset.relative_paths and loose(option or "") != "none":
        dataset = _joined(dataset, channel_pattern(option) if option else None)
    return with_scenes_in_paths(dataset)


def _if_fitting(option: str | None, paths: Sequence[PurePosixPath]) -> str | None:
    """A model's pattern gives way where files are named otherwise, or hold all their channels."""
    if not option or loose(option) == "none":
        return option
    pattern = channel_pattern(option)
    return option if any(asked_tag(pattern, *_split(path)) for path in paths) else None


def _joined(dataset: Dataset, pattern: re.Pattern[str] | None) -> Dataset:
    listed = files = _files(dataset)
    tags = find_tags([file.stem for file in files])
    if not (pattern or any(tags)):
        return dataset
    for sets in _families(dataset, files, [[t for t in its if t.kind == PLANE] for its in tags]):
        files = _replaced(files, sets, [_stack(dataset, planes) for planes in sets])
    if pattern:
        files, tags = _as_asked(files, pattern)
    elif files is not listed:
        tags = find_tags([file.stem for file in files])
    for sets in _families(dataset, files, [[t for t in its if t.kind != PLANE] for its in tags]):
        files = _replaced(files, sets, _images(dataset, sets))
    before = {file.sample for file in listed}
    if not (made := [file for file in files if file.sample not in before]):
        return dataset
    samples = dict(enumerate(dataset.images))
    for row in (row for file in listed for row in file.rows):
        del samples[row]
    samples |= {row: file.sample for file in files for row in file.rows}
    rows = sorted(samples)
    return replace(dataset.take(rows), images=tuple(samples[row] for row in rows)).noting(
        f"Found {counted(len(made), 'image')} with a file for each channel or plane, such as "
        f"{made[0].sample.name}. {_WAY_OUT}"
    )


def _files(dataset: Dataset) -> list[_File]:
    """A table may list a file once for each of its objects."""
    files: dict[object, _File] = {}
    for row, (sample, path) in enumerate(zip(dataset.images, dataset.relative_paths, strict=True)):
        if not isinstance(sample.content, Path | bytes) or path.suffix.lower() in SLIDE_SUFFIXES:
            continue
        key = (sample.name, sample.scene) if isinstance(sample.content, Path) else sample
        if key not in files:
            name = sample.name.replace("\\", "/")
            home = name.removesuffix(str(path)) if name.endswith(str(path)) else ""
            files[key] = _File(sample, [], home, *_split(path))
        files[key].rows.append(row)
    return list(files.values())


def _split(path: PurePosixPath) -> tuple[str, str]:
    """A table may leave the suffix out, and a name may have dots of its own."""
    suffix = path.suffix if path.suffix.lower() in IMAGE_SUFFIXES else ""
    return str(path).removesuffix(suffix), suffix


def _as_asked(files: list[_File], pattern: re.Pattern[str]) -> tuple[list[_File], list[list[Tag]]]:
    """Follow --channels. If only one file of each image was listed, the rest are beside it."""
    tags = [asked_tag(pattern, file.stem, file.suffix) for file in files]
    tagged = [(its[0], file) for its, file in zip(tags, files, strict=True) if its]
    if files and not tagged:
        raise DataError(
            f"--channels '{pattern.pattern}' finds no channel in a name such as "
            f"{files[0].stem}{files[0].suffix}. Change it to fit."
        )
    if len({(file.home, tag.rest, file.sample.scene) for tag, file in tagged}) < len(tagged):
        return files, tags

    @functools.cache
    def neighbours(folder: Path, written: PurePosixPath) -> dict[object, list[tuple[Tag, Path]]]:
        by_rest: dict[object, list[tuple[Tag, Path]]] = defaultdict(list)
        for path in contents(folder)[1] if folder.is_dir() else ():
            for tag in asked_tag(pattern, *_split(written / path.name)):
                by_rest[tag.rest].append((tag, path))
        return by_rest

    files = list(files)
    for own, file in tagged:
        if isinstance(path := file.sample.content, Path):
            for tag, other in neighbours(path.parent, PurePosixPath(file.stem).parent)[own.rest]:
                if other.suffix == path.suffix and other != path:
                    sample = Sample(str(other), other, file.sample.scene)
                    files.append(replace(file, sample=sample))
                    tags.append([tag])
    return files, tags


def _families(
    dataset: Dataset, files: Sequence[_File], tags: Sequence[Sequence[Tag]]
) -> Iterator[list[FileSet]]:
    """Yield, for each tag that truly parts images' files, all the sets that it makes.

    Those of one file are among them, since that file's image lacks its other channels.
    """
    # Files that differ in their suffix alone are copies, such as previews.
    copied = len({(file.home, file.stem, file.sample.scene) for file in files}) < len(files)
    families: dict[object, dict[object, FileSet]] = defaultdict(lambda: defaultdict(list))
    for file, found in zip(files, tags, strict=True):
        for tag in found:
            image = file.home, tag.rest, file.sample.scene, copied and file.suffix
            families[tag.kind, tag.slot][image].append((tag, file))
    taken: set[_File] = set()
    for family in sorted(families.values(), key=lambda f: len(f) - sum(map(len, f.values()))):
        sets = [its for its in family.values() if not any(file in taken for _, file in its)]
        for its in sets:
            its.sort(key=lambda pair: (pair[0].number, pair[1].sample.name.casefold()))
        if _are_images(dataset, sets):
            taken.update(file for its in sets for _, file in its)
            yield sets


def _are_images(dataset: Dataset, sets: Sequence[FileSet]) -> bool:
    """Files are no set if the label, or a column such as `week`, changes with their tag."""
    if not (several := [its for its in sets if len({tag.text.casefold() for tag, _ in its}) > 1]):
        return False
    if (kind := several[0][0][0].kind) == ASKED:
        return True
    several = [its for its in several if _agree(dataset, its)]
    if kind not in SURE:
        # A doubtful tag must be numbered as channels are, and recur in a class. Images without
        # labels need not show that again: a model that was trained on it must take one field.
        several = [its for its in several if are_channel_numbers([tag for tag, _ in its])]
        for name, cells in dataset.columns.items():
            if _COUNTED.intersection(words_of(name)):
                several = [s for s in several if len({cells[f.rows[0]] for _, f in s}) == 1]
        classes = Counter(dataset.labels and dataset.labels[its[0][1].rows[0]] for its in several)
        recurs = not dataset.labels or max(classes.values(), default=0) > 1
        if not recurs or (kind != PLANE and 2 * len(several) < len(sets) + bool(dataset.labels)):
            return False
    verdicts = [_look_alike(its) for its in spaced_out(several, 3)]
    return 2 * sum(verdicts) > len(verdicts)


def _agree(dataset: Dataset, files: FileSet) -> bool:
    """Tell whether the files have one label, split and group or, for objects, equal rows."""

    def said(rows: list[int]) -> frozenset[tuple[str, ...]]:
        columns = [dataset.labels, dataset.splits, dataset.groups or ()]
        columns += dataset.columns.values() if rows[1:] else ()
        return frozenset(tuple(cells[row] for cells in columns if cells) for row in rows)

    return len({said(file.rows) for _, file in files}) == 1


def _look_alike(files: FileSet) -> bool:
    """Planes are of one size, and channels of one hue too. One may be a colour brightfield."""
    kind = files[0][0].kind
    images = [try_read(file.sample) for _, file in spaced_out(files, 3)]
    readable = [image for image in images if image is not None]
    if len(readable) < 2:
        return kind in (*SURE, PLANE)
    alike = readable if kind == PLANE else list(filter(has_one_hue, readable))
    return len(alike) > 1 and len({image.shape[:2] for image in readable}) == 1


def _is_whole(image: Sample) -> bool:
    """Tell a merged picture, such as x_DAPI_GFP.tif, from one channel that has lost the others."""
    return (pixels := try_read(image)) is not None and not has_one_hue(pixels)


def _replaced(files: list[_File], sets: list[FileSet], joined: list[_File]) -> list[_File]:
    members = {file for its in sets for _, file in its}
    return [*joined, *(file for file in files if file not in members)]


def _stack(dataset: Dataset, planes: FileSet) -> _File:
    tag, first = planes[0]
    first = replace(first, stem="".join(tag.rest))  # Not every channel has the same planes.
    if len(planes) == 1:
        return first
    steps = {b.number - a.number: (a, b) for (a, _), (b, _) in itertools.pairwise(planes)}
    fault = _fault(dataset, planes)
    if not fault and len(steps) > 1:
        before, after = steps[max(steps)]
        fault = f"lacks the planes between {before.text} and {after.text}. Copy their files."
    parts = {tag.text: file.sample for tag, file in planes}
    return _as(first, Sample.of_planes(first.sample.name, parts), fault)


def _images(dataset: Dataset, sets: list[FileSet]) -> list[_File]:
    """An image's channels must be the usual ones. Between equally usual, the model decides."""
    names = [_channel_names(its) for its in sets]
    keys = [frozenset(map(loose, its)) for its in names]
    counts = Counter(key for key in keys if len(key) > 1)
    most = max(counts.values(), default=0)
    usual = next(its for its, key in zip(names, keys, strict=True) if counts[key] == most)
    mostly_single = 2 * counts.total() < len(sets)
    images = []
    for files, own, key in zip(sets, names, keys, strict=True):
        first = files[0][1]
        if len(files) == 1 and (mostly_single or _is_whole(first.sample)):
            images.append(first)
            continue
        fault = _fault(dataset, files) or (None if counts[key] == most else _unusual(own, usual))
        parts = {name: file.sample for name, (_, file) in zip(own, files, strict=True)}
        images.append(_as(first, Sample.of_channels(first.sample.name, parts), fault))
    return images


def _channel_names(files: FileSet) -> list[str]:
    """A dye says more than the number beside it, if it tells the files apart."""
    dyes = [tag.dye or tag.text for tag, _ in files]
    return dyes if len(set(map(loose, dyes))) == len(dyes) else [tag.text for tag, _ in files]


def _unusual(names: list[str], usual: list[str]) -> str:
    missing = [name for name in usual if loose(name) not in map(loose, names)]
    extra = [name for name in names if loose(name) not in map(loose, usual)]
    faults = [f"lacks the file of {', '.join(missing)}"] if missing else []
    faults += [f"has an extra file, of {', '.join(extra)}"] if extra else []
    return (
        f"is of an image that {' and '.join(faults)}: the other images have the channels "
        f"{', '.join(usual)}. Give it a file for each of those."
    )


def _fault(dataset: Dataset, files: FileSet) -> str | None:
    tags = Counter(loose(tag.text) for tag, _ in files)
    if twice := next((tag.text for tag, _ in files if tags[loose(tag.text)] > 1), None):
        return f"is of an image that has several files for {twice}. Keep one."
    if not _agree(dataset, files):
        return (
            f"and {files[1][1].sample.name} are named as parts of one image, but its files have "
            "different labels or rows. Make them the same."
        )
    return None


def _as(first: _File, joined: Sample, fault: str | None) -> _File:
    content = ImageError(f"{joined.name} {fault} {_WAY_OUT}") if fault else joined.content
    return replace(first, sample=replace(first.sample, content=content, file_set=()))
