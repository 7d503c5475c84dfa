"""A slide's tiles, merged into QuPath's annotations: one for each class and mark."""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import shapely
from PIL import ImageColor

from ...inputs.images.objects import Box, Tile
from ..pictures import class_colours
from ..prediction import DO_NOT_TRUST, Prediction
from .geojson import draft_features, geometry_of

NOVEL = "Novel*"
"""A name that ends in a star is no class to QuPath's measurements, nor to training."""
DECIDING = "Deciding*"
_NOVEL_COLOUR = "#404040"


def draft_regions(
    draft: Path,
    predictions: Iterable[Prediction],
    classes: Sequence[str],
    deciding: Sequence[Prediction] = (),
) -> None:
    """Each class covers its area in the table of groups. Its unsure part is named so.

    Each of a bag's `deciding` tiles lies on top, as an annotation of its own.
    """
    cells: dict[tuple[str, str], list[Box]] = defaultdict(list)
    for each in predictions:
        if isinstance(each.object, Tile) and each.label is not None:
            kind = (NOVEL, DO_NOT_TRUST) if each.novel else (each.label, "Unsure" * each.review)
            cells[kind].append(each.object.cell)
    for number, each in enumerate(deciding, start=1):
        if each.object:
            cells[DECIDING, f"Deciding tile {number}"].append(each.object.box)
    colours = {NOVEL: _NOVEL_COLOUR, DECIDING: "black"} | class_colours(classes)
    features = (_feature(*kind, cells[kind], colours[kind[0]]) for kind in sorted(cells))
    draft_features(draft, features)


def _feature(label: str, name: str, cells: Sequence[Box], colour: str) -> dict[str, object]:
    merged = shapely.union_all(shapely.box(*zip(*cells, strict=True))).simplify(0)
    pieces = [
        [shapely.get_coordinates(ring).astype(int).tolist() for ring in shapely.get_rings(piece)]
        for piece in shapely.get_parts(shapely.orient_polygons(merged))
    ]
    return {
        "type": "Feature",
        "id": str(uuid.uuid5(uuid.NAMESPACE_OID, ascii((label, name, pieces)))),
        "geometry": geometry_of(pieces),
        "properties": {
            "objectType": "annotation",
            **({"name": name} if name else {}),
            "classification": {"name": label, "color": ImageColor.getrgb(colour)},
        },
    }
