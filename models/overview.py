"""A field with its objects outlined in their classes' colours."""

import contextlib
from collections.abc import Iterator, Sequence

from PIL import Image

from ..inputs.images.masks import Ring, outline_of
from ..inputs.images.reader import Sample
from ..system.errors import ImageError
from .manifest import Manifest
from .pictures import FAILED_COLOUR, class_colours, picture_of, stretched, with_outlines
from .prediction import Prediction

_SIDE = 1280


def draw_field(manifest: Manifest, field: Sample, predictions: Sequence[Prediction]) -> Image.Image:
    """Raise the ImageError of a field that cannot be read."""
    pixels = field.whole.read(stack=manifest.preprocessing.stack)
    step = max(max(pixels.shape[:2]) // (2 * _SIDE), 1)
    image = stretched(pixels[::step, ::step])
    rings = _rings(predictions, manifest.classes)
    return with_outlines(picture_of(image, _SIDE), rings, _SIDE / max(pixels.shape[:2]))


def _rings(predictions: Sequence[Prediction], classes: Sequence[str]) -> Iterator[tuple[Ring, str]]:
    colours = class_colours(classes)
    for prediction in predictions:
        colour = FAILED_COLOUR if prediction.label is None else colours[prediction.label]
        with contextlib.suppress(ImageError):  # Its prediction names the fault.
            rings = outline_of(prediction.object) if prediction.object else []
            yield from ((ring, colour) for ring in rings)
