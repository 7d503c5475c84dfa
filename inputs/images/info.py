"""What every format gives for an open file: the facts of its header, and a way to its pixels."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..spelling import tidy
from .errors import RefusalError
from .limits import MAX_SCENES
from .objects import Box
from .stacks import Pixels

_SIDE_PICTURE = re.compile(r"(?i)(thumbnail|label|macro( mask)?|overview)( image)?|map")


@dataclass(frozen=True, kw_only=True)
class ImageInfo:
    """What is known of an image before any pixel is decoded.

    Sides and channels are as stored. Reading turns a picture upright, looks up its palette and
    drops an opaque alpha, so the shape of the pixels has the last word.
    """

    height: int
    width: int
    channels: int = 1
    planes: int = 1
    """Over depth and time."""
    channel_names: tuple[str, ...] = ()
    """One for each channel, or none at all."""
    pixel_size: float | None = None
    """In micrometres, if the file states a calibration and its pixels are square."""
    calibrated: bool = False
    """Whether the values are in the modality's own units, whatever type holds them."""


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The part of a file to read."""

    stack: str | None = None


class Level(NamedTuple):
    """One resolution of an image that can be read by region."""

    height: int
    width: int
    read: Callable[[Box, str | None], Pixels]
    """Takes a box inside it, in its own pixels, and a value of --stack."""
    downsample: float = 1
    chunk_width: int = 1
    """Narrower regions cost as much to decode."""


class Decoder(NamedTuple):
    """An open file. `read` is called only once `info` has been found within the limits."""

    info: ImageInfo
    read: Callable[[Selection], Pixels]
    levels: Callable[[], Sequence[Level]] = tuple
    """Gives none if the image can only be read whole."""


class Scene(NamedTuple):
    """One of a file's separate images: a series, a scene, a stage position or a plate's field."""

    name: str
    open: Callable[[], Decoder]
    """Reads its header, so that one damaged scene leaves the others to be listed and read."""
    file_set: tuple[Path, ...] = ()
    """All its files, if it is spread over several."""
    place: Mapping[str, str] = {}
    """Its well and field."""


def names_side_picture(name: object) -> bool:
    """Tell what a scanner keeps beside a slide, which converters save as a further series."""
    return bool(_SIDE_PICTURE.fullmatch(str(name)))


def distinct_names(names: Sequence[str | None]) -> list[str]:
    """Number, from 1, the scenes that have no name or share one."""
    tidied = [tidy(name or "") or str(number) for number, name in enumerate(names, 1)]
    counts = Counter(tidied)
    return [name if counts[name] == 1 else f"{name} #{n}" for n, name in enumerate(tidied, 1)]


def places_along(axes: Mapping[str, int]) -> dict[str, dict[str, int]]:
    """Name each place on the axes that part scenes, as in `M2`. With no axes there is one."""
    if (count := math.prod(axes.values())) > MAX_SCENES:
        raise RefusalError(
            f"declares {count:,} scenes, past the limit of {MAX_SCENES:,}. Export it in parts."
        )
    places = (
        dict(zip(axes, at, strict=True)) for at in itertools.product(*map(range, axes.values()))
    )
    return {" ".join(f"{axis}{n + 1}" for axis, n in place.items()): place for place in places}
