"""TIFF in all its dialects: finds the images in a file, and what each of their axes means."""

import functools
import math
import re
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from tifffile import TIFF, FileHandle, TiffFile, TiffFrame, TiffPage, TiffPageSeries

from ..colour import ORIENTATION_TAG, upright
from ..decoder_logs import decoder_logs
from ..errors import damaged
from ..info import (
    Decoder,
    ImageInfo,
    Level,
    Scene,
    Selection,
    distinct_names,
    names_side_picture,
    places_along,
)
from ..limits import MAX_VALUES, MIN_SIDE, check_size, is_too_large
from ..stacks import Pixels, flatten
from . import micro_manager, ome, tiff_metadata
from .photometric import interpret
from .tiff_levels import check_segment, has_regions, open_level, require_codec

# The letters are tifffile's: C channel, E wavelength, S sample of a pixel; I and Q are unnamed.
CHANNEL_AXES = "CES"
STACK_AXES = "ZTIQ"

# What tifffile logs when it goes on with pages or pixels missing, or with axes that it guessed.
DAMAGE = re.compile(
    r"invalid (page offset|offset to|circular)|corrupted (tag list|file)|missing data offset"
    r"|incorrect Strip|failed to reshape|series (is missing|expected|raised|contains)"
    r"|incompletely written|expected \d+ segments|ignoring predictor|TiffTag.fromfile.*"
    r"TiffTag (25[6-9]|262|27[3479]|284|317|32[0-5]|33[89]|270) "
)


def open_file(file: BinaryIO) -> list[Scene]:
    """tifffile is kept from looking for other files. It gets only those that `ome` has found."""
    path = Path(name) if isinstance(name := getattr(file, "name", None), str) else None
    alone = {"_multifile": False, "is_mmstack": False, "is_ndtiff": False}
    with decoder_logs() as heard:
        tiff = TiffFile(file, name="image", **alone)  # type: ignore[arg-type]
        if not tiff.pages:
            raise damaged("it has no pages")
        first = tiff.pages.first
        if is_too_large(first.imagelength, first.imagewidth) and not has_regions(first):
            check_size(max(first.imagelength, MIN_SIDE), max(first.imagewidth, MIN_SIDE))
        positions = micro_manager.planes_by_position(tiff)
        xml = _own_ome(tiff, path, next(iter(positions), None))
        described = [] if xml is None else xml.findall("{*}Image")
        if xml is not None and any(len(ome.files_of(image)) > 1 for image in described):
            return [
                Scene(
                    image.attrib["Name"],
                    functools.partial(_open_set, tiff, ome.with_only(xml, image), path, heard),
                    ome.file_set(xml, image, path),
                )
                for image in described
            ]
        if len(positions) > max(1, len(described)):
            names = distinct_names(micro_manager.position_names(tiff, list(positions)))
            return [
                Scene(name, functools.partial(_open_position, tiff, planes, heard))
                for name, planes in zip(names, positions.values(), strict=True)
            ]
        return _scenes(tiff, xml, heard)


def _scenes(tiff: TiffFile, xml: Element | None, heard: list[str]) -> list[Scene]:
    """Each series is a scene, and so is each place on an axis such as LSM's positions."""
    images = _images(tiff, xml)
    page_by_page = images[0].kind in ("shaped", "generic") and (
        len({(s.shape, s.axes, s.dtype) for s in images}) == 1
    )
    own_xml = {}
    if xml is not None and len(described := xml.findall("{*}Image")) == len(tiff.series):
        own_xml = {
            id(s): ome.with_only(xml, i) for s, i in zip(tiff.series, described, strict=True)
        }
    stacks = [images] if page_by_page else [[image] for image in images]
    scenes = []
    for name, stack in zip(distinct_names([s[0].name for s in stacks]), stacks, strict=True):
        known = f"YX{CHANNEL_AXES}{STACK_AXES}"
        places = places_along({axis: n for axis, n in _axes(stack[0]) if axis not in known})
        for label, place in places.items():
            opener = functools.partial(_open, stack, own_xml.get(id(stack[0]), xml), heard, place)
            scenes.append(Scene(f"{name} {label}".strip() if stacks[1:] else label or name, opener))
    return scenes


def _open_set(tiff: TiffFile, xml: Element, path: Path | None, heard: list[str]) -> Decoder:
    with decoder_logs() as more:
        ome.locate_files(xml, path)
        tiff._multifile = True
        images = _images(tiff, xml)
    if images[0].kind != "ome":
        raise damaged("its OME metadata does not fit the files of its set")
    return _open(images, xml, heard + more, {})


def _open_position(tiff: TiffFile, planes: list[micro_manager.Plane], heard: list[str]) -> Decoder:
    with decoder_logs() as more:
        series = micro_manager.series_of(tiff, planes)
    return _open([series], None, heard + more, {})


def _open(
    images: list[TiffPageSeries], xml: Element | None, heard: list[str], place: dict[str, int]
) -> Decoder:
    with decoder_logs():
        info, read = _info(images, xml), functools.partial(_read, images, heard, place)
        return Decoder(info, read, functools.partial(_levels, images, info, place))


def _levels(images: list[TiffPageSeries], info: ImageInfo, place: dict[str, int]) -> list[Level]:
    """A plain picture that can be held is read whole, and so is turned upright."""
    full, lock = images[0], threading.Lock()
    with decoder_logs():
        series = [*full.levels, *_unmarked_levels(full)]
        plain = not (full.keyframe.is_tiled or series[1:])
        if images[1:] or (plain and not is_too_large(info.height, info.width, info.channels)):
            return []
        levels = [open_level(each, STACK_AXES, place, lock) for each in series]
    return list(filter(None, levels)) if levels[0] else []


def _unmarked_levels(full: TiffPageSeries) -> list[TiffPageSeries]:
    """Find the tiled, reduced copies of a file's one image that tifffile lists on their own."""

    def form(series: TiffPageSeries) -> object:
        return series.dtype, [(axis, n) for axis, n in _axes(series) if axis not in "YX"]

    others = [series for series in full.keyframe.parent.series if series is not full]
    if full.kind == "ome" or not all(_is_side_picture(series, full) for series in others):
        return []
    return [
        level
        for series in others
        if series.keyframe.is_tiled and form(series) == form(full) and _is_smaller(series, full)
        for level in series.levels
    ]


def _read(
    images: list[TiffPageSeries], heard_in_header: list[str], place: dict[str, int], part: Selection
) -> Pixels:
    page, axes = images[0].keyframe, _axes(images[0])
    if max(page.size, math.prod(page.chunks)) > MAX_VALUES:
        raise damaged(f"one page or tile declares more than {MAX_VALUES:,} values")
    _refuse_damage(heard_in_header)
    require_codec(page)
    with decoder_logs() as heard:
        readers = [_PlaneReader(image, axes, place) for image in images]
        planes = [("I", len(images)), *((axis, n) for axis, n in axes if axis in STACK_AXES)]
        pixels = flatten(lambda index: readers[index[0]].read(index[1:]), planes, part.stack)
        _refuse_damage(heard)
        return upright(pixels, page.tags.valueof(ORIENTATION_TAG))


def _refuse_damage(heard: list[str]) -> None:
    for line in heard:
        if DAMAGE.search(line):
            raise damaged(re.sub(r"<.*?> ", "", line))


def _own_ome(tiff: TiffFile, path: Path | None, position: object) -> Element | None:
    """Give the XML about the images that this file is part of."""
    if (xml := ome.parse(tiff.ome_metadata)) is None:
        return None
    # Micro-Manager's files hold whole positions, and describe them for ImageJ too.
    if xml.find("{*}BinaryOnly") is not None and not (tiff.is_micromanager and tiff.is_imagej):
        xml = ome.from_metadata_file(xml, path)
    ome.keep_own_images(xml, path, position if isinstance(position, int) else None)
    return xml


def _images(tiff: TiffFile, xml: Element | None) -> list[TiffPageSeries]:
    """Find the series that are more than a thumbnail or a label."""
    if xml is not None:
        tiff.pages.first.description = ElementTree.tostring(xml, encoding="unicode")
    main = max(tiff.series, key=lambda s: s.keyframe.imagelength * s.keyframe.imagewidth)
    images = [s for s in tiff.series if s is main or not _is_side_picture(s, main)]
    if tiff.is_ome and main.kind not in ("ome", "imagej", "shaped") and len(main) > 1:
        raise damaged("its OME metadata does not tell its channels from its planes")
    return images


def _is_side_picture(series: TiffPageSeries, main: TiffPageSeries) -> bool:
    page = series.keyframe
    if page.is_reduced or page.is_mask or names_side_picture(series.name):
        return True
    return series.kind != "ome" and _is_smaller(series, main)  # Not every writer marks them.


def _is_smaller(series: TiffPageSeries, main: TiffPageSeries) -> bool:
    """Tell whether it is in proportion, and at most half the size."""
    page, full = series.keyframe, main.keyframe
    shrink = page.imagewidth / full.imagewidth
    in_proportion = abs(full.imagelength * shrink - page.imagelength) <= 1
    return 2 * page.imagewidth <= full.imagewidth + 1 and in_proportion


def _axes(series: TiffPageSeries) -> list[tuple[str, int]]:
    letters, shape = series.axes, series.shape
    if letters == "QYX" and shape[2] < MIN_SIDE <= min(shape[:2]):
        letters = "YXC"  # tifffile saves a bare (Y, X, C) array as Y pages of X by C.
    return list(zip(letters, shape, strict=True))


def _info(images: list[TiffPageSeries], xml: Element | None) -> ImageInfo:
    first, axes = images[0], _axes(images[0])

    def length(letters: str) -> int:
        return math.prod(n for axis, n in axes if axis in letters)

    return ImageInfo(
        height=length("Y"),
        width=length("X"),
        channels=length(CHANNEL_AXES),
        planes=length(STACK_AXES) * len(images),
        channel_names=tiff_metadata.channel_names(first, xml, length(CHANNEL_AXES)),
        pixel_size=tiff_metadata.pixel_size(first, xml),
    )


class _PlaneReader:
    """Reads one plane of a series with all its channels, from just the pages that hold it."""

    def __init__(
        self, series: TiffPageSeries, axes: list[tuple[str, int]], place: dict[str, int]
    ) -> None:
        self.series, self.place = series, place
        self.letters = [axis for axis, _ in axes]
        shape = series.shape
        # The leading axes count pages, and the rest lie within a page.
        self.split = [math.prod(shape[i:]) for i in range(len(shape))].index(series.keyframe.size)
        self.numbers = np.arange(math.prod(shape[: self.split])).reshape(shape[: self.split])

    def read(self, plane: tuple[int, ...]) -> Pixels:
        positions = iter(plane)
        index = [
            next(positions) if a in STACK_AXES else self.place.get(a, slice(None))
            for a in self.letters
        ]
        numbers = np.asarray(self.numbers[tuple(index[: self.split])])
        pages = [self._decode(int(n)) for n in numbers.flat] if self.split else [self._only_page]
        block = pages[0] if len(pages) == 1 else np.stack(pages)
        block = block.reshape(numbers.shape + self.series.shape[self.split :])
        block = block[(..., *index[self.split :])]
        letters = [axis for axis in self.letters if axis not in (*STACK_AXES, *self.place)]
        block = np.moveaxis(block, (letters.index("Y"), letters.index("X")), (0, 1))
        pixels = block.reshape(*block.shape[:2], -1)
        return interpret(pixels, self.series)

    @functools.cached_property
    def _only_page(self) -> Pixels:
        return self._decode(0)

    def _decode(self, number: int) -> Pixels:
        series, first = self.series, self.series.keyframe
        file = first.parent.filehandle
        if series.is_truncated and series.dataoffset is not None:
            # ImageJ and MetaMorph describe the first page only, and the others follow it.
            file.seek(series.dataoffset + number * first.nbytes)
            return file.read_array(first.parent.byteorder + series.dtype.char, first.size)
        page = series[number]
        if page is None:
            raise damaged(f"page {number + 1} is missing")
        layout = page.keyframe or first
        if (layout.shape, layout.dtype) != (first.shape, first.dtype):
            raise damaged(f"page {number + 1} differs from the first in size or depth")
        with _opened(page.parent.filehandle):
            _check_segments(page, layout)
            return page.asarray(maxworkers=1)


@contextmanager
def _opened(file: FileHandle) -> Iterator[None]:
    """tifffile leaves the other files of a set closed."""
    with closing(file) if file.closed else nullcontext():
        file.open()
        yield


def _check_segments(page: TiffPage | TiffFrame, layout: TiffPage) -> None:
    """Absent strips or tiles would read as black."""
    file = page.parent.filehandle
    for start, length in zip(page.dataoffsets, page.databytecounts, strict=True):
        if not (start and length and start + length <= file.size):
            raise damaged("some of its pixels are not in the file")
        if layout.compression in TIFF.IMAGE_COMPRESSIONS:
            file.seek(start)
            check_segment(layout, file.read(length))
