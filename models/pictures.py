"""Prepared images of any number of channels, as RGB pictures for people."""

import base64
import colorsys
import io
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageOps

Plane = NDArray[np.float32]

# Dark to bright without a hue that colour-blind readers confuse.
HEAT_COLOURS = ("#1b0c41", "#cf4446", "#fcffa4")
# Okabe and Ito's, which colour-blind readers tell apart. The first ones show best on black.
_CLASS_COLOURS = ("#e69f00", "#56b4e9", "#009e73", "#f0e442", "#cc79a7", "#d55e00", "#0072b2")
FAILED_COLOUR = "#999999"
_GOLDEN = 0.618034
_SHOWN = (0.5, 99.9)
"""The percentiles that become black and white. Cells may be a small part of a field."""


def picture_of(image: NDArray[np.float32], side: int = 512) -> Image.Image:
    """Show a (Y, X, C) image on the scale 0..255, with `side` pixels along its longer side.

    One channel is grey and three are RGB. Any other number get evenly spaced hues.
    """
    height, width, channels = image.shape
    step = max(max(height, width) // (4 * side), 1)  # A large field need not be mixed whole.
    hues = [colorsys.hsv_to_rgb(index / channels, 1, 1) for index in range(channels)]
    mixed = image[::step, ::step] @ np.array(hues if channels > 1 else [(1, 1, 1)], np.float32)
    factor = side / max(height, width)
    size = max(round(width * factor), 1), max(round(height * factor), 1)
    return Image.fromarray(mixed.round().clip(0, 255).astype(np.uint8)).resize(size)


def stretched(pixels: NDArray[Any]) -> NDArray[np.float32]:
    """Bring an image that no model has prepared to the scale 0..255."""
    image = pixels.astype(np.float32)
    if pixels.dtype != np.uint8:
        low, high = np.percentile(image, _SHOWN, axis=(0, 1)).astype(np.float32)
        image = (255 * (image - low) / np.where(high > low, high - low, 1)).clip(0, 255)
    return image


def with_heat(picture: Image.Image, heat: Plane) -> Image.Image:
    """Colour a picture by a map from 0 to 1, keeping its structure visible."""
    low, middle, high = HEAT_COLOURS
    colours = ImageOps.colorize(Image.fromarray((255 * heat).astype(np.uint8)), low, high, middle)
    return Image.blend(picture.convert("L").convert("RGB"), colours, 0.6)


def class_colours(classes: Sequence[str]) -> dict[str, str]:
    """Give each class the colour that it has in every picture and in QuPath."""
    further = (colorsys.hsv_to_rgb(n * _GOLDEN % 1, 0.7, 1) for n in range(len(classes)))
    colours = [*_CLASS_COLOURS, *("#" + bytes(round(255 * v) for v in c).hex() for c in further)]
    return dict(zip(classes, colours, strict=False))


def with_outlines(
    picture: Image.Image, rings: Iterable[tuple[Sequence[tuple[float, float]], str]], factor: float
) -> Image.Image:
    """Draw rings of (x, y) in their colours, on a picture that is `factor` times their field."""
    drawn = picture.copy()
    pen = ImageDraw.Draw(drawn)
    for ring, colour in rings:
        points = [(x * factor, y * factor) for x, y in (*ring, ring[0])]
        pen.line(points, "black", width=5)  # So that any colour shows on any stain.
        pen.line(points, colour, width=3)
    return drawn


def data_url(picture: Image.Image) -> str:
    """Encode a picture for a page that loads nothing."""
    content = io.BytesIO()
    picture.save(content, "JPEG", quality=90)
    return "data:image/jpeg;base64," + base64.b64encode(content.getvalue()).decode()
