"""The pictures on the page: a sample as the model sees it, or with its surroundings."""

import functools
import io
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..inputs.images.objects import Box, Object, Tile
from ..inputs.images.reader import Sample
from ..inputs.preprocessing.plan import Preprocessing
from ..models.pictures import picture_of, with_outlines
from ..system.errors import DataError
from .schemas import View

THUMBNAIL, LARGE = 256, 768
_OUTLINE = "#ffffff"


class Pictures:
    def __init__(self, samples: Sequence[Sample], preprocessing: Preprocessing) -> None:
        self._samples, self._preprocessing = samples, preprocessing
        self.thumbnail = functools.lru_cache(512)(self._thumbnail)
        self._loaded = functools.lru_cache(2)(self._load)  # A slider asks again and again.

    @property
    def channels(self) -> list[str]:
        count = self._preprocessing.channels
        plain = ["Red", "Green", "Blue"] if count == 3 else [f"{n + 1}" for n in range(count)]
        return list(self._preprocessing.channel_names or plain)

    def large(self, row: int, view: View) -> bytes:
        """Contrast is set before rounding to 8 bits, so faint detail in deep images comes out."""
        image, outline = self._loaded(row, view.surroundings)
        shown = np.isin(np.arange(image.shape[2]), view.channel or range(image.shape[2]))
        if not shown.any():
            raise DataError(f"The channels are numbered from 0 to {image.shape[2] - 1}.")
        image = ((image - view.black) * (255 / max(view.white - view.black, 1))).clip(0, 255)
        picture = picture_of(image[..., shown] if shown.sum() == 1 else image * shown, LARGE)
        rings = [(outline, _OUTLINE)] if outline else []
        return _jpeg(with_outlines(picture, rings, picture.width))

    def _thumbnail(self, row: int) -> bytes:
        return _jpeg(picture_of(self._preprocessing.load(self._samples[row]), THUMBNAIL))

    def _load(
        self, row: int, surroundings: bool
    ) -> tuple[NDArray[np.float32], list[tuple[float, float]]]:
        """Also give the corners of an object's box, in units of the image's width."""
        sample = self._samples[row]
        if not (surroundings and sample.object):
            return self._preprocessing.load(sample), []
        box, wider = sample.object.box, _widened(sample, sample.object)
        left, top, width = wider.box.xmin, wider.box.ymin, wider.box.shape[1]
        xs, ys = (box.xmin, box.xmax, box.xmax, box.xmin), (box.ymin, box.ymin, box.ymax, box.ymax)
        corners = [((x - left) / width, (y - top) / width) for x, y in zip(xs, ys, strict=True)]
        uncropped = self._preprocessing.model_copy(update={"crop": None})
        return uncropped.load(replace(sample, object=wider)), corners


def _widened(sample: Sample, own: Object) -> Object:
    """Add its own size on each side, as far as its field or slide reaches."""
    with sample.open_slide() as whole:
        box = own.box.grown(max(own.box.shape)).within(
            Box(0, 0, whole.info.width, whole.info.height)
        )
    if not isinstance(own, Tile):
        return Object(own.name, box)
    height, width = (round(side * own.shape[1] / own.box.shape[1]) for side in box.shape)
    return replace(own, box=box, shape=(height, width))


def _jpeg(picture: Image.Image) -> bytes:
    content = io.BytesIO()
    picture.save(content, "JPEG", quality=92, subsampling=0)
    return content.getvalue()
