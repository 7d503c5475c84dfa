"""Makes one image of a file for each channel, or for each plane."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from .errors import RefusalError
from .info import Decoder, ImageInfo, Level, Selection
from .limits import MIN_SIDE, check_size
from .objects import Box
from .stacks import Pixels, flatten

if TYPE_CHECKING:
    from .reader import ImageReader, Sample


@contextmanager
def open_channels(parts: Mapping[str, "Sample"]) -> Iterator[Decoder]:
    """Each file gives one channel, under the name that it has here."""
    check_size(MIN_SIDE, MIN_SIDE, len(parts))
    with ExitStack() as held:
        images = {name: held.enter_context(part.open()) for name, part in parts.items()}
        infos = [image.info for image in images.values()]
        info = replace(
            infos[0],
            channels=len(images),
            planes=max(info.planes for info in infos),
            channel_names=tuple(images),
            pixel_size=next((info.pixel_size for info in infos if info.pixel_size), None),
        )
        _require_alike("channels", {name: _size(image.info) for name, image in images.items()})

        def read(part: Selection) -> Pixels:
            planes = {name: _one_channel(image, part.stack) for name, image in images.items()}
            _require_alike("channels", {name: _form(plane) for name, plane in planes.items()})
            return np.dstack(list(planes.values()))

        yield Decoder(info, read, lambda: _joined_levels(list(images.values())))


def _joined_levels(images: Sequence["ImageReader"]) -> list[Level]:
    """Give the levels that every channel's file has."""

    def read(levels: list[Level], box: Box, stack: str | None) -> Pixels:
        return np.dstack([level.read(box, stack) for level in levels])

    if any(image.info.channels > 1 for image in images):
        return []
    by_shape = [{level[:2]: level for level in image.levels()} for image in images]
    shared = [[own[s] for own in by_shape] for s in by_shape[0] if all(s in o for o in by_shape)]
    return [levels[0]._replace(read=functools.partial(read, levels)) for levels in shared]


@contextmanager
def open_planes(parts: Mapping[str, "Sample"]) -> Iterator[Decoder]:
    """A stack may have thousands of files, so each is opened only when it is read."""
    names, forms = list(parts), {}
    with parts[names[0]].open() as first:
        info = replace(first.info, planes=len(parts) * first.info.planes)

    def plane(name: str, stack: str | None) -> Pixels:
        pixels = parts[name].read(stack=stack)
        forms[name] = _form(pixels)
        _require_alike("planes", {one: forms[one] for one in (next(iter(forms)), name)})
        return pixels

    def read(part: Selection) -> Pixels:
        if part.stack is None:
            raise RefusalError(
                f"is one of {len(names):,} files that are named as planes of a stack. Train with "
                "--stack max, mean, middle or a plane number, or add --channels none if they are "
                "separate images."
            )
        return flatten(lambda at: plane(names[at[0]], part.stack), [("Z", len(names))], part.stack)

    yield Decoder(info, read)


def _one_channel(image: "ImageReader", stack: str | None) -> Pixels:
    """Microscopes export a channel in RGB as grey, green or the like. Its brightness is kept."""
    pixels = image.read(stack=stack)
    if pixels.shape[2] > 1 and (pixels.shape[2] != 3 or image.info.channel_names):
        raise RefusalError(
            f"has a file per channel, but {image.name} holds {pixels.shape[2]} channels. "
            "Give files of one channel each, or --channels none if they are separate images."
        )
    brightest: Pixels = pixels.max(axis=2, keepdims=True)
    return brightest


def _size(info: ImageInfo) -> str:
    return f"{info.width:,} x {info.height:,} pixels"


def _form(pixels: Pixels) -> str:
    return f"{pixels.shape[1]:,} x {pixels.shape[0]:,} pixels of {pixels.dtype.name}"


def _require_alike(kind: str, forms: Mapping[str, str]) -> None:
    first, *others = forms
    if other := next((name for name in others if forms[name] != forms[first]), None):
        raise RefusalError(
            f"has {kind} that do not fit together: {first} is {forms[first]}, but {other} is "
            f"{forms[other]}. Export them at one size and depth."
        )
