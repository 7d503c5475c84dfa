"""How an object becomes an image: one window for the whole set, in which the rest is faded."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ...system.errors import ImageError
from ...system.late import ndimage
from ...system.schema import Schema
from ..images.fields import Located
from ..images.objects import MARKERS, Box, Marker
from ..images.stacks import Pixels
from .image_stats import ImageStats
from .tiling import LARGEST_WHOLE, WORKING_SIDE, Tiling, resampled

_NEEDED = {
    "point": "Give a table with x,y or with boxes, or give --masks.",
    "box": "Give a table with xmin,ymin,xmax,ymax, or give --masks.",
    "mask": "Give --masks, or a table with mask,object.",
}
_PLURALS = {"point": "points", "box": "boxes", "mask": "masks"}


class Crop(Schema):
    """Lengths are in the model's pixels. An object's size is the longer side of its box."""

    marker: Marker
    """What told the training objects from their surroundings, and so has to tell new ones."""
    size: int = Field(ge=1)
    """Objects up to it are shown at one scale. For points, it is that of their square."""
    side: int = Field(ge=WORKING_SIDE, le=LARGEST_WHOLE)
    """Of the image that the window becomes."""
    room: float = Field(default=1.25, ge=1, le=4)
    """The window's side, in units of `size`."""
    context: float = Field(default=0.5, ge=0, le=1)
    """The share of its brightness that is left to what touches the object."""
    reach: float = Field(default=0.3, gt=0, le=4)
    """At which the surroundings have faded to black, in units of the object's own size."""

    @classmethod
    def fit(
        cls,
        images: Sequence[ImageStats],
        shapes: Sequence[tuple[int, int]],
        labels: Sequence[object] | None,
    ) -> tuple[Self, Tiling]:
        """Plan from objects and their rescaled shapes, in coarse steps that seldom change."""
        objects = [image.object for image in images if image.object]
        marker = min((each.marker for each in objects), key=MARKERS.index)
        sizes = list(map(max, shapes))
        typical = statistics.median_low(sizes)
        if marker == "box" and len({side for each in objects for side in each.box.shape}) == 1:
            marker, typical = "point", max(sizes)  # Squares of one size say no more.
        size = typical if marker == "point" else _fitting_size(sizes, labels)
        # As many pixels as an object cut to its box would get, unless that loses over half of them.
        tiling = Tiling.fit([(max(typical, size // 2),) * 2])
        draft = cls(marker=marker, size=size, side=tiling.side)
        side = min(max(draft.window, WORKING_SIDE), tiling.side)
        return draft.model_copy(update={"side": side}), tiling.model_copy(update={"scale": 1.0})

    @property
    def window(self) -> int:
        return round(self.room * self.size)

    def check(self, image: ImageStats) -> None:
        """Refuse a sample of which less is known than of the training objects."""
        given = image.object.marker if image.object else None
        if given is None or MARKERS.index(given) < MARKERS.index(self.marker):
            found = f"has its objects as {_PLURALS[given]}" if given else "is given whole"
            raise ImageError(
                f"{image.name} {found}, but the model's training images are objects in fields, "
                f"marked by {_PLURALS[self.marker]}. {_NEEDED[self.marker]}"
            )

    def cut(
        self,
        field: Pixels,
        found: Located,
        factor: float,
        convert: Callable[[Pixels], NDArray[np.float32]],
    ) -> NDArray[np.float32]:
        """Give (side, side, C). `factor` rescales the field, and `convert` maps it to 0..255.

        Texture descriptors are blind to mere dimming, so the surroundings fade out altogether.
        """
        frame, box = Box(0, 0, field.shape[1], field.shape[0]), found.box
        if self.marker == "point":
            box = Box.around(*found.marked.box.centre, max(round(self.size / factor), 1))
        size = max(box.shape)
        window = Box.around(*box.centre, max(round(self._span(size * factor) / factor), size))
        seen = box.grown(math.ceil(self.reach * size)).within(window).within(frame)
        scale = self.side / window.shape[0]
        place = _scaled(seen, window, scale, self.side)
        inside = found.inside(seen) if self.marker == "mask" else None
        if inside is not None and inside.any():
            cover = resampled(inside[..., None].astype(np.float32), *place.shape)[..., 0]
            distance = ndimage.distance_transform_edt(cover < cover.max() / 2)
        else:
            distance = _distances(_scaled(box.within(frame), window, scale, self.side), place)
        fading = self.context * (1 - distance / (self.reach * size * scale)).clip(min=0)
        part = resampled(convert(field[seen.slices]), *place.shape)
        image = np.zeros((self.side, self.side, part.shape[2]), np.float32)
        image[place.slices] = part * np.where(distance > 0, fading, 1)[..., None]
        return image

    def summary(self) -> str:
        """Describe the plan in one line."""
        return (
            f"objects marked by {_PLURALS[self.marker]}, each in a window of {self.window} x "
            f"{self.window} pixels with its surroundings faded"
        )

    def _span(self, size: float) -> float:
        """Widen the window for an outsize object, of which a larger one still fills more."""
        if size <= self.size:
            return self.window
        return size / (1 - (1 - 1 / self.room) * self.size / size)


def _fitting_size(sizes: Sequence[int], labels: Sequence[object] | None) -> int:
    """Hold nine in ten objects, and the typical one of each class unless that is far larger."""
    by_class = defaultdict(list)
    for label, size in zip(labels or [None] * len(sizes), sizes, strict=True):
        by_class[label].append(size)
    largest = max(statistics.median(own) for own in by_class.values())
    held = max(float(np.quantile(sizes, 0.9)), min(largest, 2 * statistics.median(sizes)))
    return round(2 ** (math.ceil(4 * math.log2(held)) / 4))


def _scaled(part: Box, window: Box, scale: float, side: int) -> Box:
    """Find a part of the window in the image that the window becomes, where it has some pixels."""
    left, top, right, bottom = (round((at - window[n % 2]) * scale) for n, at in enumerate(part))
    left, top = min(left, side - 1), min(top, side - 1)
    return Box(left, top, max(right, left + 1), max(bottom, top + 1))


def _distances(box: Box, place: Box) -> NDArray[np.float32]:
    """Give each pixel of a place its distance from a box."""
    rows, columns = (indices.astype(np.float32) for indices in np.ogrid[place.slices])
    down = rows - rows.clip(box.ymin, box.ymax - 1)
    return np.asarray(np.hypot(down, columns - columns.clip(box.xmin, box.xmax - 1)))
