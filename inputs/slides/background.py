"""What stands out from a slide's glass: stain in brightfield, or signal in fluorescence.

Every margin is measured from the slide's own glass. A threshold between the slide's light and dark
halves, such as Otsu's, would lose pale tissue, and half of a slide that is all tissue.
"""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..images.stacks import Pixels
from .morphology import Mask, Plane, closed, dilated, eroded, opened

# On the scale 0..255, in pixels of about 8 µm.
_BLACK, _DARK, _BRIGHT, _WHITE = 8, 48, 170, 253
_FLAT = 4
_USUAL_GLASS = 245
_TINT, _LINE, _SHADE = 7, 10, 30
"""By how much tissue differs from glass: in hue, as a thin dark line, or as a grey."""
_SOME = 0.03
"""The share of a slide that is enough to be its background."""
_SAMPLED = 3
"""Statistics are of every third row and column."""
_BLOCK = 4
_DEEP_GLASS = 213
"""The least of `_USUAL_GLASS`. In more than 8 bits, glass is known by being the brightest."""
_COLOURS = re.compile(r"(?i)r(ed)? g(reen)? b(lue)?( a(lpha)?)?")


class Contrast(NamedTuple):
    found: Mask
    unscanned: Mask
    """Areas filled with black. In brightfield, white ones are like glass."""


def contrast_of(pixels: Pixels, names: Sequence[str]) -> Contrast:
    """Judge an overview. Channels with `names` are mostly stains that were imaged one by one."""
    planes = list(np.ascontiguousarray(pixels.transpose(2, 0, 1)))
    unnamed = not names or bool(_COLOURS.fullmatch(" ".join(names)))
    if unnamed and len(planes) in (2, 4) and _is_transparency(planes[-1]):
        *planes, alpha = planes
        planes = [np.where(alpha == alpha.max(), plane, 0) for plane in planes]
    eight_bit = pixels.dtype == np.uint8
    if len(planes) in (1, 3):
        shown = planes if eight_bit else _as_bytes(planes)
        glass = _bright_glass(shown, photograph=eight_bit and unnamed and len(planes) == 3)
        if glass is not None and (eight_bit or max(glass) >= _DEEP_GLASS):
            return _stained(shown, glass)
    return _glowing(planes, white_is_fill=eight_bit and len(planes) == 3)


def _is_transparency(plane: Plane) -> bool:
    if plane.dtype.kind != "u":
        return False
    opaque = plane == np.iinfo(plane.dtype).max
    return bool(opaque.any() and np.mean(opaque | (plane == 0)) > 0.9)


def _bright_glass(planes: list[Plane], *, photograph: bool) -> list[int] | None:
    """Give the colour of the glass, or None if it is dark. Only a photograph need show none."""
    high, low = _over(np.maximum, planes), _over(np.minimum, planes)
    flat, high, low = _some(_range(low) <= _FLAT), _some(high), _some(low)
    bright, dark = flat & (low >= _BRIGHT) & (high - low < _SHADE), flat & (high <= _DARK)
    glass = bright & (low < _WHITE)  # White is as often a fill, beside glass of another shade.
    if not photograph:
        if dark.sum() > bright.sum() or bright.mean() < _SOME:
            return None
    elif glass.sum() <= _SOME * (~dark).sum() and np.mean(dark & (high > _BLACK)) > _SOME:
        return None
    seen = glass if glass.sum() > _SOME * bright.sum() else bright
    if not seen.any():
        return [_USUAL_GLASS] * len(planes)
    seen &= low >= np.quantile(low[seen], 0.9) - _LINE  # The rest may be pale, smooth tissue.
    return [round(np.median(_some(plane)[seen])) for plane in planes]


def _stained(planes: list[Plane], glass: list[int]) -> Contrast:
    darkness = [np.int16(level) - plane for level, plane in zip(glass, planes, strict=True)]
    most, least = _over(np.maximum, darkness), _over(np.minimum, darkness)
    low = _over(np.minimum, planes)
    tinted = (most - least >= _TINT) & (most >= _TINT)
    lined = (closed(low, 2) - low >= _LINE) & (most >= _LINE)
    shaded = (most >= _SHADE) & (_range(low) > 1)  # An even grey is a fill.
    black = dilated(opened(_over(np.maximum, planes) <= _BLACK, 2), 2)
    return Contrast((tinted | lined | shaded) & ~black, black)


def _glowing(planes: list[Plane], *, white_is_fill: bool) -> Contrast:
    """The glass is the darkest of what was scanned, provided that this is smooth."""
    fill = _over(np.logical_and, [plane == 0 for plane in planes])
    if white_is_fill:
        fill |= _over(np.minimum, planes) >= _WHITE
    unscanned = opened(fill, 2)
    scanned = ~dilated(unscanned, 1)
    if not (whole := _blocks(scanned).all(axis=1)).any():
        return Contrast(~fill, unscanned)
    means, spreads = np.stack(
        [[own.mean(axis=1), own.std(axis=1)] for own in (_blocks(p)[whole] for p in planes)], axis=1
    )
    tops = np.quantile(means, 0.999, axis=1)
    brightness = (means / np.maximum(np.abs(tops), 1e-9)[:, None]).sum(axis=0)
    darkest = brightness <= np.quantile(brightness, _SOME)
    floors, noises = np.median(means[:, darkest], axis=1), np.median(spreads[:, darkest], axis=1)
    count = 0 if planes[0].dtype.kind == "f" else 1  # Rounding is noise too.
    if (noises > count + 0.02 * np.maximum(np.abs(floors), tops - floors)).any():
        return Contrast(~fill, unscanned)
    found = np.zeros_like(scanned)
    for plane, floor, noise in zip(planes, floors, noises, strict=True):
        margin = max(6 * noise, 0.15 * abs(floor), 2 * count)
        if len(lit := plane[scanned & (plane > floor + margin)]):
            halo = 0.1 * (float(np.median(lit)) - floor)
            found |= plane > floor + max(margin, halo)
    return Contrast(found & scanned, unscanned)


def _blocks(plane: Plane) -> Plane:
    """Give a row for each small square."""
    down, across = (side // _BLOCK for side in plane.shape)
    squares = plane[: down * _BLOCK, : across * _BLOCK].reshape(down, _BLOCK, across, _BLOCK)
    return squares.swapaxes(1, 2).reshape(-1, _BLOCK**2)


def _range(plane: Plane) -> Plane:
    return np.asarray(dilated(plane, 1) - eroded(plane, 1))


def _over(choose: np.ufunc, planes: list[Plane]) -> Plane:
    return functools.reduce(choose, planes)


def _some(plane: Plane) -> Plane:
    return plane[::_SAMPLED, ::_SAMPLED]


def _as_bytes(planes: list[Plane]) -> list[Plane]:
    """Make the brightest of any channel as bright as glass. One channel may hold no signal."""
    top = max(float(np.quantile(_some(_over(np.maximum, planes)), 0.999)), 1e-9)
    return [np.asarray((p * (_USUAL_GLASS / top)).clip(0, 255), np.uint8) for p in planes]
