"""The objects in QuPath's GeoJSON, as its versions have written them."""

import json
import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..spelling import tidy
from .errors import RefusalError

GEOJSON_SUFFIXES = (".geojson", ".json")

Piece = list[NDArray[np.float64]]
"""The (corners, 2) of an outer ring and then of its holes, in full-resolution pixels."""

_DETECTION = re.compile(r"(path)?(detection|cell|tile)(object)?")


class Feature(NamedTuple):
    id: str
    pieces: list[Piece]
    """Points and lines have none."""
    is_detection: bool
    classification: str
    """Empty if it has none."""


def parse_features(content: bytes) -> list[Feature]:
    """Read a collection of features, a bare list of them, or one."""
    try:
        whole = json.loads(content)
        features = whole.get("features", [whole]) if isinstance(whole, dict) else whole
        return list(map(_feature, features))
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
        raise RefusalError(
            "is damaged, or is not GeoJSON. In QuPath, use File > Export objects as GeoJSON."
        ) from error


def _feature(feature: dict[str, Any]) -> Feature:
    stated = feature.get("properties") or {}
    kind = stated.get("objectType") or stated.get("object_type") or feature.get("id")
    return Feature(
        str(feature.get("id", "")),
        _pieces(feature["geometry"] or {}),
        bool(_DETECTION.fullmatch(str(kind).lower())),
        _class_name(stated.get("classification")),
    )


def _class_name(stated: Any) -> str:
    """A derived class, such as `Tumor: Positive`, may be written as the list of its parts."""
    if isinstance(stated, dict):
        stated = stated.get("name") or stated.get("names")
    if isinstance(stated, list):
        stated = ": ".join(map(str, stated))
    return "" if stated is None else tidy(str(stated))


def _pieces(geometry: dict[str, Any]) -> list[Piece]:
    kind = geometry.get("type", "")
    if kind == "GeometryCollection":
        return [piece for part in geometry["geometries"] for piece in _pieces(part)]
    if "Polygon" not in kind:
        return []
    listed = [geometry["coordinates"]] if kind == "Polygon" else geometry["coordinates"]
    pieces = [
        [np.array(ring, np.float64)[:, [0, 1]] for ring in piece] for piece in listed if piece
    ]
    if not all(np.isfinite(ring).all() for piece in pieces for ring in piece):
        raise ValueError("a corner is no number")
    return pieces
