"""A slide beside the map of its tiles, with a key and a scale bar."""

import io
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont, ImageOps

from ..inputs.images.objects import Box, Tile
from ..inputs.images.reader import Sample
from ..inputs.preprocessing.pixel_formats import has_transparency, on_background
from ..inputs.slides.overview import read_overview
from .areas import Areas
from .pictures import FAILED_COLOUR, class_colours, picture_of, stretched
from .prediction import DO_NOT_TRUST, Prediction

_SIDE, _MARGIN, _LINE, _KEY_WIDTH = 1100, 16, 30, 560
_OPACITY = 0.7
_HATCH, _RING = 5, 8
_LONGEST_NAME = 30


class Paint(NamedTuple):
    """A colour, perhaps under lines of another. Those tell it apart without colour vision too."""

    colour: str
    lines: str | None = None


class Key(NamedTuple):
    paint: Paint
    text: str


def draw_map(
    slide: Sample,
    predictions: Iterable[Prediction],
    classes: Sequence[str],
    deciding: Sequence[Prediction] = (),
) -> bytes:
    """Give a PNG of a slide's scored tiles, or raise the ImageError of a slide that has gone.

    Those of its tiles that are among a bag's `deciding` ones are ringed.
    """
    colours, areas, cells = class_colours(classes), Areas(), defaultdict(list)
    for each in predictions:
        if isinstance(each.object, Tile):
            areas.add(each)
            lines = "black" if each.novel else "white" if each.review else None
            paint = Paint(colours[each.label], lines) if each.label else Paint(FAILED_COLOUR)
            cells[paint].append(each.object.cell)
    painted = {paint.colour for paint in cells}  # Novel tiles have a class's colour, but no area.
    keys = [
        Key(Paint(colours[name]), f"{_short(name)}: {areas.describe(areas.of_class[name])}")
        for name in classes
        if colours[name] in painted
    ]
    marks = [
        (Paint(FAILED_COLOUR, "white"), "Of these, unsure: {}", areas.unsure),
        (Paint(FAILED_COLOUR, "black"), f"Novel: {{}}. {DO_NOT_TRUST}", areas.novel),
        (Paint(FAILED_COLOUR), "Could not be scored: {}", areas.failed),
    ]
    keys += [Key(paint, text.format(areas.describe(area))) for paint, text, area in marks if area]
    own = (d.object for d in deciding if (d.name, d.scene) == (slide.name, slide.scene))
    ringed = [tile.box for tile in own if tile]
    summary = f"{areas.tissue:,.2f} mm² of tissue" + "  ·  rings mark what decided" * bool(ringed)
    return _draw(slide, summary, cells, keys, ringed)


def draw_labelled(tiles: Sequence[Sample], labels: Sequence[str], classes: Sequence[str]) -> bytes:
    """Give a PNG of the tiles of one slide that would be trained on."""
    colours, counts = class_colours(classes), Counter(labels)
    cells: dict[Paint, list[Box]] = defaultdict(list)
    for sample, label in zip(tiles, labels, strict=True):
        cells[Paint(colours[label])] += [sample.tile.cell] if sample.tile else []
    keys = [Key(Paint(colours[n]), f"{_short(n)}: {counts[n]:,}") for n in classes if counts[n]]
    return _draw(tiles[0], f"{len(tiles):,} tiles", cells, keys)


def _draw(
    sample: Sample,
    summary: str,
    cells: dict[Paint, list[Box]],
    keys: list[Key],
    ringed: Sequence[Box] = (),
) -> bytes:
    with sample.open_slide() as slide:
        step = max(slide.info.height, slide.info.width) / _SIDE
        pixels = read_overview(slide, step).pixels
    if not slide.info.channel_names and has_transparency(pixels):
        pixels = on_background(pixels)
    plain = picture_of(stretched(pixels), _SIDE)
    mapped = _painted(plain, cells, step)
    for picture, box in itertools.product((plain, mapped), _scaled(ringed, step)):
        ring = Box(*box).grown(_RING + (box[2] - box[0]) // 4)
        ImageDraw.Draw(picture).ellipse(ring, outline="white", width=5)
        ImageDraw.Draw(picture).ellipse(ring.grown(-1), outline="black", width=3)
    width, height = plain.size
    below = width > 1.5 * height
    second = (0, height + _MARGIN) if below else (width + _MARGIN, 0)
    left, top = second[0] + width + 2 * _MARGIN, _LINE + 2 * _MARGIN
    size = left + _KEY_WIDTH, top + max(second[1] + height, _LINE * (len(keys) + 3)) + _MARGIN
    sheet = Image.new("RGB", size, "white")
    pen, font = ImageDraw.Draw(sheet), _font()
    for picture, (x, y) in ((plain, (0, 0)), (mapped, second)):
        sheet.paste(ImageOps.expand(picture, 1, FAILED_COLOUR), (x + _MARGIN, y + top))
    name = ", ".join(filter(None, [PurePath(sample.name).name, sample.scene]))
    pen.text((_MARGIN, _MARGIN), f"{_short(name, 3 * _LONGEST_NAME)}  ·  {summary}", "black", font)
    for number, (paint, text) in enumerate(keys):
        sheet.paste(_filled((_LINE - 6, _LINE - 6), paint), (left, top + number * _LINE))
        pen.text((left + _LINE + 4, top + number * _LINE + 2), text, "black", font)
    if slide.info.pixel_size:
        length, text = _scale_bar(slide.info.pixel_size * step)
        y = top + (len(keys) + 1) * _LINE
        pen.rectangle((left, y, left + length, y + 5), "black")
        pen.text((left, y + 12), text, "black", font)
    content = io.BytesIO()
    sheet.save(content, "PNG", compress_level=1)
    return content.getvalue()


def _painted(plain: Image.Image, cells: dict[Paint, list[Box]], step: float) -> Image.Image:
    """Colour a grey copy, in which no stain can be taken for a class."""
    grey = plain.convert("L").convert("RGB")
    painted = grey.copy()
    for paint, boxes in cells.items():
        where = Image.new("1", plain.size)
        for box in _scaled(boxes, step):
            where.paste(1, box)
        painted.paste(_filled(plain.size, paint), mask=where)
    return Image.blend(grey, painted, _OPACITY)


def _scaled(boxes: Iterable[Box], step: float) -> Iterator[tuple[int, int, int, int]]:
    for box in boxes:
        left, top, right, bottom = (round(at / step) for at in box)
        yield left, top, max(right, left + 1), max(bottom, top + 1)


def _filled(size: tuple[int, int], paint: Paint) -> Image.Image:
    filled = Image.new("RGB", size, paint.colour)
    if paint.lines:
        down, across = np.ogrid[: size[1], : size[0]]
        slant = 1 if paint.lines == "black" else -1
        lined = (down.astype(np.int16) + slant * across.astype(np.int16)) % _HATCH < 2
        filled.paste(ImageColor.getrgb(paint.lines), mask=Image.fromarray(lined))
    return filled


def _scale_bar(pixel_size: float) -> tuple[int, str]:
    """Give the pixels and the name of a round length of at most a quarter of the picture."""
    most = pixel_size * _SIDE / 4
    unit = 10.0 ** math.floor(math.log10(most))
    length = max(n * unit for n in (1, 2, 5) if n * unit <= most)
    name = f"{length / 1000:g} mm" if length >= 1000 else f"{length:g} µm"
    return round(length / pixel_size), name


def _font() -> ImageFont.FreeTypeFont:
    """Pillow's own has no Greek or Cyrillic letters."""
    font = files("matplotlib") / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf"
    return ImageFont.truetype(io.BytesIO(font.read_bytes()), 18)


def _short(name: str, most: int = _LONGEST_NAME) -> str:
    text = " ".join(name.encode(errors="replace").decode().split())
    return text if len(text) <= most else "…" + text[1 - most :]
