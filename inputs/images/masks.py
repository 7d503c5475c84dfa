"""Files that outline a field's objects: label masks, binary masks and QuPath's GeoJSON."""

import functools
import io
import re
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np
import skimage
from numpy.typing import NDArray
from PIL.PngImagePlugin import PngImageFile

from ...system.errors import DataError, ImageError
from ...system.late import ndimage
from ..text import read_bytes
from .colour import has_one_hue
from .errors import RefusalError, naming
from .formats import format_of
from .geojson import GEOJSON_SUFFIXES, Piece, parse_features
from .objects import Box, Object
from .reader import Sample, Stamp
from .stacks import Pixels

MAX_OBJECTS = 200_000
"""In one field."""
PICKLED = (
    "is a NumPy file, which is never opened, since Cellpose's can run code. Save the masks as "
    "PNG or TIFF: in Cellpose, with --save_png or --save_tif."
)

Ring = list[tuple[float, float]]
"""The x and y of each corner, ending with the first again."""

_LIT = (1, 255, 65535)
"""What binary masks are filled with."""
_MOST_PIECES = 4
"""To a label, on average."""
_AS_LABELS = "Save a grey TIFF or PNG with 0 for the background and a number for each object."


class Mask(ABC):
    """A file that has been read."""

    boxes: dict[str, Box]
    """Of each object, by its name."""
    shape: tuple[int, ...] | None = None
    """The height and width of the field that it is for, if it tells them."""

    @abstractmethod
    def inside(self, name: str, part: Box) -> NDArray[np.bool_]:
        """Mark an object's pixels in a part of the field."""

    @abstractmethod
    def rings(self, name: str) -> list[Ring]:
        """Outline each piece of an object, without its holes."""

    def at(self, x: int, y: int) -> str | None:
        """Name the object on a pixel."""
        pixel = Box.around(x, y, 1)
        near = (n for n, b in self.boxes.items() if b.xmin <= x < b.xmax and b.ymin <= y < b.ymax)
        return next((name for name in near if self.inside(name, pixel).any()), None)


def outline_of(marked: Object) -> list[Ring]:
    """Give a closed ring around each piece of an object, or around its box if it has no mask.

    A mask is read once for consecutive objects.
    """
    if marked.mask is None:
        left, top, right, bottom = marked.box
        return [[(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]]
    mask = _last_mask(marked.mask, Sample("", marked.mask).stamp())
    require_object(mask, marked)
    return mask.rings(marked.name)


def read_mask(file: Path | bytes) -> Mask:
    """Tell the kind of a mask, and find its objects. Every failure is an ImageError."""
    name = mask_name(file)
    if isinstance(file, Path):
        pickled, is_json = file.suffix.lower() == ".npy", file.suffix.lower() in GEOJSON_SUFFIXES
    else:
        pickled = file.startswith(b"\x93NUMPY")
        is_json = bool(re.match(rb"(\xef..)?\s*[\[{]", file))
    if pickled:
        raise ImageError(f"{name} {PICKLED}")
    content = _content(file) if is_json else _planes(name, file)
    with naming(name):
        return _Polygons(content) if isinstance(content, bytes) else _Labels(content)


def mask_name(file: Path | bytes) -> str:
    return str(file) if isinstance(file, Path) else "The mask"


def require_object(mask: Mask, marked: Object) -> None:
    if marked.mask is not None and mask.boxes.get(marked.name) != marked.box:
        raise ImageError(
            f"{mask_name(marked.mask)} has been changed since its objects were listed. "
            "Repeat the command."
        )


def wrong_size(
    file: Path | bytes, shape: tuple[int, ...], field: str, height: int, width: int
) -> ImageError:
    mask = f"its mask {file}" if isinstance(file, Path) else "its mask"
    return ImageError(
        f"{field} is {width} x {height} pixels, but {mask} is {shape[1]} x {shape[0]}. "
        "Give this field's own mask, saved at the field's size."
    )


@functools.lru_cache(maxsize=1)
def _last_mask(file: Path | bytes, stamp: Stamp) -> Mask:
    return read_mask(file)


class _Labels(Mask):
    """A number for each object's pixels. Those of a binary mask are numbered from the top."""

    def __init__(self, pixels: Pixels) -> None:
        labels = _as_labels(pixels)
        self.shape, top = labels.shape, int(labels.max())
        if top in _LIT and np.count_nonzero(labels) == np.count_nonzero(labels == top):
            labels = _components(labels > 0)
            top = int(labels.max())
        values: Any = range(1, top + 1)
        if top > MAX_OBJECTS:  # Numbered throughout a plate, say.
            values = np.unique(labels[labels > 0])
            _require_few(len(values))
            labels = np.searchsorted(values, labels, side="right")
        self._labels, self._numbers, self.boxes = labels, {}, {}
        for place, found in enumerate(ndimage.find_objects(labels)):
            if found:
                name, (down, across) = str(values[place]), found
                self._numbers[name] = place + 1
                self.boxes[name] = Box(across.start, down.start, across.stop, down.stop)
        areas = [height * width for height, width in (box.shape for box in self.boxes.values())]
        if areas and np.median(areas) > labels.size / 4:
            _require_whole(labels, len(areas))

    def inside(self, name: str, part: Box) -> NDArray[np.bool_]:
        return np.asarray(self._labels[part.slices] == self._numbers[name])

    def rings(self, name: str) -> list[Ring]:
        box = self.boxes[name]
        filled = np.pad(ndimage.binary_fill_holes(self.inside(name, box)), 1)
        rings = []
        for contour in skimage.measure.find_contours(filled, 0.5, fully_connected="high"):
            points = contour[:-1, ::-1] + np.array(box[:2]) - 0.5
            turns = np.roll(points, 1, axis=0) + np.roll(points, -1, axis=0) != 2 * points
            rings.append(_closed(points[turns.any(axis=1)]))
        return rings


class _Polygons(Mask):
    """QuPath's detections or, in a file without any, its annotations that have an area."""

    def __init__(self, content: bytes) -> None:
        areas = [feature for feature in parse_features(content) if feature.pieces]
        chosen = [feature for feature in areas if feature.is_detection] or areas
        _require_few(len(chosen))
        names = [feature.id for feature in chosen]
        if len(set(names) - {""}) < len(names):
            names = [str(number + 1) for number in range(len(names))]
        self._pieces = {name: feature.pieces for name, feature in zip(names, chosen, strict=True)}
        self.boxes = {name: _bounds(pieces) for name, pieces in self._pieces.items()}

    def inside(self, name: str, part: Box) -> NDArray[np.bool_]:
        inside = np.zeros(part.shape, bool)
        for ring in (ring for piece in self._pieces[name] for ring in piece):
            corners = (ring - np.array(part[:2]) - 0.5)[:, ::-1]  # From the pixels' centres.
            inside ^= skimage.measure.grid_points_in_poly(part.shape, corners)
        return inside

    def rings(self, name: str) -> list[Ring]:
        return [_closed(piece[0]) for piece in self._pieces[name]]


def _content(file: Path | bytes) -> bytes:
    try:
        return file if isinstance(file, bytes) else read_bytes(file)
    except DataError as error:
        raise ImageError(str(error)) from error


def _planes(name: str, file: Path | bytes) -> Pixels:
    with Sample(name, file).open() as image:
        if image.info.planes > 1:
            raise ImageError(f"{name} is a stack, but a mask is one plane. {_AS_LABELS}")
        pixels = image.read()
    if pixels.shape[2] > 2 and format_of(content := _content(file)) == "PNG":
        with naming(name), PngImageFile(io.BytesIO(content)) as png:
            if png.mode == "P":  # Its colours only show the numbers.
                return np.atleast_3d(np.asarray(png))
    return pixels


def _as_labels(pixels: Pixels) -> Pixels:
    if not has_one_hue(colours := pixels[..., :3]):
        raise RefusalError(f"is in colour, so it is a picture and not a mask. {_AS_LABELS}")
    labels: Pixels = next(filter(np.any, colours.transpose(2, 0, 1)), colours[..., 0])
    if labels.dtype.kind != "u" and (labels.min() < 0 or (labels % 1).any()):
        raise RefusalError(f"has fractions or negative values, so it is not a mask. {_AS_LABELS}")
    return labels.astype(np.int64) if labels.dtype.kind == "f" else labels


def _components(lit: NDArray[np.bool_]) -> Pixels:
    """Number what touches, also at a corner. If one piece is most of the edge, it is the ground."""
    labels: Pixels = ndimage.label(lit, np.ones((3, 3)))[0]
    sides = [labels[0], labels[-1], labels[:, 0], labels[:, -1]]
    ground = int(np.median(edge := np.concatenate(sides)))
    if ground and np.mean(edge == ground) > 0.5 and all(ground in side for side in sides):
        labels = ndimage.label(~lit, np.ones((3, 3)))[0]
    return labels


def _require_few(count: int) -> None:
    if count > MAX_OBJECTS:
        raise RefusalError(
            f"has {count:,} objects, past the limit of {MAX_OBJECTS:,} in a field. Tile the field."
        )


def _require_whole(labels: Pixels, count: int) -> None:
    if (pieces := skimage.measure.label(labels, return_num=True)[1]) > _MOST_PIECES * count:
        raise RefusalError(
            f"has {count:,} values in {pieces:,} pieces, as a map of classes, a JPEG or an "
            f"ordinary image would. {_AS_LABELS}"
        )


def _bounds(pieces: list[Piece]) -> Box:
    points = np.concatenate([piece[0] for piece in pieces])
    return Box(*map(int, np.floor(points.min(axis=0))), *map(int, np.ceil(points.max(axis=0))))


def _closed(points: NDArray[np.float64]) -> Ring:
    ring = [(x, y) for x, y in points.tolist()]
    return ring if ring[0] == ring[-1] else [*ring, ring[0]]
