"""A slide's annotations as regions of one class each, and the tiles that lie inside them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from shapely import Geometry, Polygon

from ..images.errors import naming
from ..images.geojson import Feature, parse_features
from ..spelling import loose
from ..text import read_bytes
from .placing import squares
from .sizing import SIDES
from .tissue import Boxes

_IGNORED = "*"
"""QuPath ends with it the names that are no classes, such as `Ignore*`."""
_OUTLINE = "region*"
"""One of those, which marks where to look and not what to leave out."""
_NESTED = 0.9
"""The share of a shape that has to lie in a larger one for it to be an island there."""
_SLIVER = 0.01
"""An overlap or overhang of under this share of a shape is a slip of the hand."""
_HELD = 0.7
"""The share of each class's area that tiles should fit into."""
_FEWEST_TILES = 40
"""That each class should have room for."""


class Region(NamedTuple):
    label: str
    shape: Polygon
    """In one piece, in the slide's pixels."""


class Annotations(NamedTuple):
    regions: list[Region]
    remarks: Counter[str]
    """How many shapes each remark is about."""
    classified: bool
    """Whether anything has a class, be it of use or not."""
    ignored: list[Geometry]

    def sparing_ignored(self, boxes: Boxes) -> Boxes:
        """Drop those that reach into a shape of a class such as `Ignore*`."""
        inner = shapely.box(*(boxes + np.array([1, 1, -1, -1])).T)
        reaching, _ = shapely.STRtree(self.ignored).query(inner, "intersects")
        return np.delete(boxes, reaching, axis=0)


def read_annotations(file: Path, height: int, width: int) -> Annotations:
    """Detections count only in a file that has no classified annotation."""
    content, remarks = read_bytes(file), Counter[str]()
    with naming(str(file)):
        features = parse_features(content)
    drawn = any(f.pieces and f.classification and not f.is_detection for f in features)
    slide = shapely.box(0, 0, width, height)
    shapes: list[tuple[str, Geometry]] = []
    for feature in features:
        if feature.is_detection and drawn:
            remarks["detections left out"] += 1
        elif (whole := _shape_of(feature)).is_empty:
            remarks["points or lines left out"] += 1
        elif not feature.classification or loose(feature.classification) == _OUTLINE:
            remarks["unclassified and left out"] += 1
        elif not (shape := whole & slide).area:
            remarks["off the slide and left out"] += 1
        else:
            remarks["partly off the slide"] += shape.area < (1 - _SLIVER) * whole.area
            shapes.append((feature.classification, shape))
    by_class = defaultdict(list)
    for (label, shape), taken in zip(shapes, _overlaps(shapes, remarks), strict=True):
        if label.endswith(_IGNORED):
            remarks[f"of the class {label} left out"] += 1
        else:
            by_class[label].append(shape - shapely.union_all(taken) if taken else shape)
    regions = [
        Region(label, piece)
        for label, own in by_class.items()
        for piece in _polygons(shapely.union_all(own))
    ]
    classified = any(f.pieces and f.classification[-1:] not in ("", _IGNORED) for f in features)
    ignored = [shape for label, shape in shapes if label.endswith(_IGNORED)]
    return Annotations(regions, +remarks, classified, ignored)


def boxes_in(region: Polygon, side: int) -> Boxes:
    """Give squares that lie wholly inside it, and overlap no other."""
    roomy = region.buffer(1, join_style="mitre")  # For corners that were drawn between pixels.
    shapely.prepare(roomy)
    left, top, right, bottom = map(round, region.bounds)

    def starts(first: int, last: int) -> Boxes:
        count, spare = divmod(last - first, side)
        return first + spare // 2 + side * np.arange(count)

    def inside(boxes: Boxes) -> Boxes:
        return boxes.compress(shapely.contains(roomy, shapely.box(*boxes.T)), axis=0)

    boxes = inside(squares(starts(left, right), starts(top, bottom), side))
    if len(boxes) or region.area < side**2:
        return boxes
    middle = shapely.maximum_inscribed_circle(region).coords[0]
    corner = np.rint(np.array(middle) - side / 2).astype(np.int64).clip(min=0)
    return inside(squares(corner[:1], corner[1:], side))


def fitting_side(slides: Iterable[tuple[Sequence[Region], float]]) -> int:
    """Choose the largest tile that suits every class. Each slide comes with its downsample."""
    by_class = defaultdict(list)
    for regions, downsample in slides:
        for label, shape in regions:
            scaled = shapely.transform(shape, lambda points, by=downsample: points / by)
            by_class[label].append(scaled.simplify(2))

    def suits(side: int, shapes: list[Polygon]) -> bool:
        cores = shapely.buffer(shapes, -side / 2, join_style="mitre")
        held = shapely.area(shapely.buffer(cores, side / 2, join_style="mitre")).sum()
        return bool(held >= max(_HELD * shapely.area(shapes).sum(), _FEWEST_TILES * side**2))

    def largest(shapes: list[Polygon]) -> int:
        return next((side for side in SIDES if suits(side, shapes)), SIDES[-1])

    return min(map(largest, by_class.values()), default=SIDES[0])


def _shape_of(feature: Feature) -> Geometry:
    """A line drawn by hand often crosses itself."""
    pieces = [
        Polygon(outer, [hole for hole in holes if len(hole) > 3])
        for outer, *holes in feature.pieces
        if len(outer) > 2
    ]
    return shapely.union_all(shapely.make_valid(pieces, method="structure", keep_collapsed=False))


def _overlaps(
    shapes: Sequence[tuple[str, Geometry]], remarks: Counter[str]
) -> Iterator[list[Geometry]]:
    """Yield what other classes take of each shape. An island keeps its own; else neither does."""
    tree = shapely.STRtree([shape for _, shape in shapes])
    for label, shape in shapes:
        taken, kinds = [], set()
        for name, other in (shapes[n] for n in tree.query(shape, "intersects")):
            if name == label or not (shared := (shape & other).area):
                continue
            inner, outer = (shared >= _NESTED * each.area for each in (shape, other))
            if inner and not outer:
                kinds.add("inside another class, and cut out of it")
                continue
            taken.append(other)
            if (inner or not outer) and shared > _SLIVER * shape.area and name[-1] != _IGNORED:
                kinds.add("overlapping another class, with the overlap left out")
        remarks.update(() if label.endswith(_IGNORED) else kinds)
        yield taken


def _polygons(shape: Geometry) -> list[Polygon]:
    parts = shapely.get_parts(shapely.get_parts(shape))
    return [part for part in parts if isinstance(part, Polygon) and part.area]
