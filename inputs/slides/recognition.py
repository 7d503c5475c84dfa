"""Tells the slides, which are cut into tiles unasked, from the images that get one label."""

import contextlib
from typing import Literal

from ...system.errors import ImageError
from ..images.formats.glances import is_from_scanner, may_be_slide
from ..images.limits import is_too_large
from ..images.reader import Sample
from ..images.scenes import first_file

Kind = Literal["slide", "small pyramid", "large image", "image"]

LARGEST_FIELD = 4096
"""Converters make a pyramid of any field, but few cameras have a longer side than this."""
LARGEST_CUTTING = 512
"""A scanner's own viewer saves small cuttings in the format of its slides."""
_FAR_LARGER = 4


def is_worth_opening(sample: Sample) -> bool:
    return sample.well is None and may_be_slide(first_file(sample).content)


def kind_of(sample: Sample, longest: float | None = None) -> Kind:
    """Judge by the header. `longest` is the longest side of the images that a model takes whole."""
    if not is_worth_opening(sample):  # An uploaded MIRAX file is just a JPEG preview.
        return "slide" if sample.name.lower().endswith(".mrxs") else "image"
    if is_from_scanner(sample.content):
        with contextlib.suppress(ImageError), sample.open_slide() as slide:
            if max(slide.info.height, slide.info.width) <= (longest or LARGEST_CUTTING):
                return "image"
        return "slide"  # Also if it cannot be opened, to say what it needs.
    with contextlib.suppress(ImageError), sample.whole.open() as image:
        info, levels = image.info, len(image.levels())
        if levels and is_too_large(info.height, info.width, info.channels):
            return "slide"
        side = max(info.height, info.width)
        if levels > 1:
            return "small pyramid" if side <= (longest or LARGEST_FIELD) else "slide"
        if longest and side > _FAR_LARGER * longest:
            return "large image"
    return "image"
