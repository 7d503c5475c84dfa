"""Classified objects as QuPath's detections. QuPath imports a file into one image."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from PIL import ImageColor

from ...inputs.images.masks import outline_of
from ...inputs.images.objects import Object
from ...inputs.images.reader import Sample
from ...system.errors import ImageError, OutputError
from ..pictures import class_colours
from ..prediction import Prediction
from .tables import encodable

DETECTIONS = "file of detections"
SUFFIX = ".geojson"


def folder_for(output: Path) -> Path:
    return output.with_name(f"{output.stem}-geojson")


def require_parts(output: Path, samples: Sequence[Sample]) -> None:
    """Refuse a run that has no object or tile to write."""
    if any(sample.object for sample in samples):
        return
    errors = [sample.content for sample in samples if isinstance(sample.content, ImageError)]
    if len(errors) == len(samples):
        raise OutputError(f"There is nothing to write in {output}. {errors[0]}")
    raise OutputError(
        f"{output} would hold objects, but there are none. Give --tiles, --masks, or a table with "
        f"boxes, points or masks. For whole images, name the file {output.stem}.csv."
    )


def draft_detections(
    draft: Path, predictions: Iterable[Prediction], classes: Sequence[str]
) -> None:
    """Write one field's objects. Those that could not be scored are only in the table."""
    colours = class_colours(classes)
    features = (
        _feature(each, each.object, colours[each.label])
        for each in predictions
        if each.object and each.label is not None
    )
    draft_features(draft, features)


def draft_features(draft: Path, features: Iterable[dict[str, object]]) -> None:
    lines = map(json.dumps, features)
    with draft.open("w", encoding="ascii", newline="") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        file.writelines(f"{',' if n else ''}\n{line}" for n, line in enumerate(lines))
        file.write("\n]}\n")


def geometry_of(pieces: Sequence[object]) -> dict[str, object]:
    """Each piece is a list of rings."""
    if len(pieces) == 1:
        return {"type": "Polygon", "coordinates": pieces[0]}
    return {"type": "MultiPolygon", "coordinates": pieces}


def _feature(prediction: Prediction, marked: Object, colour: str) -> dict[str, object]:
    measurements = {  # QuPath's are numbers only.
        "confidence": prediction.confidence or 0,
        "review": int(prediction.review),
        "novel": int(prediction.novel),
        **{f"p_{name}": value for name, value in prediction.probabilities.items()},
    }
    return {
        "type": "Feature",
        "geometry": geometry_of([[ring] for ring in outline_of(marked)]),
        "properties": {
            "objectType": "detection",
            "name": encodable(marked.name),
            "classification": {"name": prediction.label, "color": ImageColor.getrgb(colour)},
            "measurements": {name: round(value, 6) for name, value in measurements.items()},
        },
    }
