"""What is done to every image before any member sees it: fitted once, and saved with the model."""

import contextlib
import functools
import math
import operator
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, FiniteFloat, model_validator

from ...system.errors import DataError, ImageError
from ...system.schema import Schema
from ..datasets.hints import Hints, Precedent
from ..images.fields import Sharing, sharing
from ..images.limits import MAX_CHANNELS
from ..images.reader import ImageSource, Sample, as_samples
from ..images.stacks import Pixels
from .channel_matching import fit_names, match_channels, may_be_renamed
from .cropping import Crop
from .envelope import SIZE_MARGIN, Appearance, Envelope
from .image_stats import Decoded, ImageStats, decode
from .intensity import Percentiles, fit_accepted, fit_range, scale
from .pixel_formats import EIGHT_BIT, PixelFormat, on_background, suited
from .rescaling import fit_pixel_size, rescaled_shape, rescaling
from .survey import ImageFacts
from .tiling import TILES_PER_FIELD, WORKING_SIDE, Tiling, enlarged, resized, shrunk, working_shape


class Prepared(NamedTuple):
    image: NDArray[np.float32]
    """(Y, X, channels) on the scale 0..255."""
    unusual: bool
    """What `Preprocessing.is_unusual` says of it."""


class Preprocessing(Schema):
    """The form of image that a model takes, its scaling to 0..255, and its sizing.

    A field that is not known is left out of the JSON, from which a model's id is made.
    """

    channels: int = Field(ge=1, le=MAX_CHANNELS)
    depth: str = EIGHT_BIT
    calibrated: bool = Field(default=False, exclude_if=operator.not_)
    """Whether values are in a modality's own units, which files of any depth may hold."""
    ranges: tuple[tuple[FiniteFloat, FiniteFloat], ...] = ()
    """The values that become 0 and 255 in each channel. Empty for 8-bit images."""
    accepted: tuple[tuple[FiniteFloat, FiniteFloat], ...] = Field(
        default=(), exclude_if=operator.not_
    )
    """Per channel, the medians within which an image is scored even if most of it is clipped."""
    channel_names: tuple[str, ...] = Field(default=(), exclude_if=operator.not_)
    """As most of the training files that name their channels have them."""
    names_required: bool = Field(default=False, exclude_if=operator.not_)
    """Whether the training files agree on those names, so that others mean other stains."""
    stack: str | None = Field(default=None, pattern=r"^(max|mean|middle|[1-9][0-9]{0,8})$")
    pixel_size: FiniteFloat | None = Field(default=None, gt=0, exclude_if=operator.not_)
    """In micrometres. An image that states another is rescaled to it."""
    crop: Crop | None = Field(default=None, exclude_if=operator.not_)
    """In a model of objects. Any other model takes an object as it would a file cut by its box."""
    tiling: Tiling
    descriptor_scale: float = Field(default=1, gt=0, le=1)
    """By which an image is shrunk for descriptors."""
    envelope: Envelope | None = Field(default=None, exclude_if=operator.not_)

    @model_validator(mode="after")
    def _ranges_fit_the_form(self) -> Self:
        needed = 0 if self.depth == EIGHT_BIT else self.channels
        if len(self.ranges) != needed or any(low >= high for low, high in self.ranges):
            raise ValueError(f"expected {needed} rising ranges, found {self.ranges}")
        return self

    @classmethod
    def fit(
        cls,
        facts: Sequence[ImageFacts],
        *,
        stack: str | None,
        labels: Sequence[object] | None = None,
    ) -> Self:
        """Plan for the form that suits most images. `check` names the others.

        With `labels`, the scaling covers every class, however rare.
        """
        if not facts:
            raise DataError("There is no readable image to train on.")
        form = _commonest_form(facts)
        named = (i.channel_names for i in facts if form in suited(i.form, i.simplest))
        names = fit_names([names for names in named if len(names) == form.channels])
        draft = cls.model_construct(
            channels=form.channels,
            depth=form.depth,
            calibrated=any(i.calibrated and i.form.depth == form.depth for i in facts),
            channel_names=names,
            names_required=bool(names),
        )
        matched = {}
        for row, image in enumerate(facts):
            with contextlib.suppress(ImageError):
                matched[row] = draft._match(image)
        fitting = [stats for stats, _ in matched.values()]
        classes = None if labels is None else [labels[row] for row in matched]
        ranges, accepted = [], []
        for c in range(0 if form.depth == EIGHT_BIT else form.channels):
            signals = [facts[row].ranges[places[c]] for row, (_, places) in matched.items()]
            ranges.append(fit_range(signals, classes))
            percentiles = [stats.percentiles[places[c]] for stats, places in matched.values()]
            accepted.append(fit_accepted(ranges[c], percentiles))
        draft = draft.model_copy(update={"ranges": ranges, "pixel_size": fit_pixel_size(fitting)})
        seen = {}
        for row, (stats, places) in matched.items():
            with contextlib.suppress(ImageError):
                seen[row] = draft._appearance(stats, places)
        if objects := [row for row in seen if facts[row].object]:
            crop, tiling = Crop.fit(
                [facts[row] for row in objects],
                [seen[row].shape for row in objects],
                None if labels is None else [labels[row] for row in objects],
            )
        else:
            crop, tiling = None, Tiling.fit([each.shape for each in seen.values()])
        sizing = {"crop": crop, "tiling": tiling, "envelope": Envelope.fit(list(seen.values()))}
        return cls.model_validate(dict(draft) | sizing | {"accepted": accepted, "stack": stack})

    def check(self, stored: ImageStats) -> None:
        """Raise the ImageError that `load` would raise for a surveyed image."""
        if self.crop:
            self.crop.check(stored)
        stats, places = self._match(stored)
        self._require_range(stats.name, [stats.percentiles[c] for c in places if self.ranges])
        self.shape_of(stats)

    def is_unusual(self, stored: ImageStats) -> bool:
        """Tell whether an image that passes `check` is novel, whatever its features.

        It is if it lies outside the training set's envelope, or if tiles would not cover it.
        """
        stats, places = self._match(stored)
        seen = self._appearance(stats, places)
        shape = working_shape(*seen.shape)
        if not self.crop and self.tiling.is_sampled(*shape):
            return True
        if self.envelope:
            return not self.envelope.holds(seen)
        # Without one, these two are all that is known to lie outside.
        far_larger = bool(self.tiling.whole_up_to) and self.tiling.cuts(*shape)
        return far_larger or stats.channels < self.channels

    def appearance(self, stored: ImageStats) -> Appearance:
        return self._appearance(*self._match(stored))

    def opening(self, sources: Iterable[ImageSource]) -> Iterator[Sharing[Decoded]]:
        """Give what `prepare` takes, so that consecutive objects of a field decode it once."""
        return sharing(as_samples(sources), functools.partial(decode, self.stack))

    def prepare(self, source: ImageSource | Sharing[Decoded]) -> Prepared:
        """Read an image or object, in the model's channels, brightness and pixel size."""
        shared = source if isinstance(source, Sharing) else next(self.opening([Sample.of(source)]))
        pixels, info, stored = shared.field()
        found = shared.locate(stored.height, stored.width)
        if found and self.crop:
            stored = stored.of_object(found)
        elif found:
            pixels = found.cut_from(pixels)
            stored = ImageStats.of(stored.name, pixels, info)
        self.check(stored)
        convert = functools.partial(self._converted, stored)
        if found and self.crop:
            image = self.crop.cut(pixels, found, rescaling(stored, self.pixel_size), convert)
        else:
            image = enlarged(resized(convert(pixels), *self.shape_of(stored)))
        return Prepared(image, self.is_unusual(stored))

    def load(self, source: ImageSource | Sharing[Decoded]) -> NDArray[np.float32]:
        """Read an image as (Y, X, channels) on the scale 0..255."""
        return self.prepare(source).image

    def load_all(self, sources: Iterable[ImageSource]) -> Iterator[NDArray[np.float32]]:
        return map(self.load, self.opening(sources))

    def for_descriptors(self, image: NDArray[np.float32]) -> NDArray[np.float32]:
        """Shrink a loaded image, but not below the size that descriptors need."""
        return shrunk(image, max(self.descriptor_scale, WORKING_SIDE / min(image.shape[:2])))

    def shape_of(self, stored: ImageStats) -> tuple[int, int]:
        """Give an image's height and width at the model's pixel size."""
        return rescaled_shape(stored, self.pixel_size)

    def count_tiles(self, stored: ImageStats) -> int:
        return 1 if self.crop else self.tiling.count(*self.shape_of(stored))

    def for_features(self) -> Self:
        """Leave out what only marks or refuses images, so that it is no part of a cache key."""
        return self.model_copy(update={"envelope": None, "accepted": (), "calibrated": False})

    def suiting(self, hints: Hints) -> Hints:
        """A model of single pictures takes each file as one, even if it is named like a channel."""
        single = self.stack is None and (self.channels == 1 or self._in_colour)
        channels = hints.channels or ("none" if single else None)
        binding = self.sizes_in(hints.precedent).model_copy(update={"scoring": True})
        return hints.model_copy(update={"channels": channels, "precedent": binding})

    def sizes_in(self, precedent: Precedent) -> Precedent:
        """Add what decides a slide's tiles: they are as large as a typical training image."""
        tiling, longest = self.tiling, None
        side = (
            tiling.side / tiling.scale * (1 if tiling.whole_up_to else math.sqrt(TILES_PER_FIELD))
        )
        if self.envelope:
            least, greatest = self.envelope.short_sides
            side = min(max(side, least), greatest)
            longest = round(SIZE_MARGIN * self.envelope.long_sides[1])
        sizes = {"tile_side": round(side), "pixel_size": self.pixel_size, "longest_side": longest}
        return precedent.model_copy(update=sizes | {"of_objects": self.crop is not None})

    def summary(self) -> str:
        """Describe the form, the scaling, the pixel size and the choice for stacks in one line."""
        ranges = ", ".join(f"{low:g} to {high:g}" for low, high in self.ranges)
        scaling = f"scaled from {ranges}" if ranges else "values unchanged"
        size = f"; {self.pixel_size:.4g} µm per pixel" if self.pixel_size else ""
        stack = f"; --stack {self.stack}" if self.stack else ""
        crop = f"; {self.crop.summary()}" if self.crop else ""
        names = f" ({', '.join(self.channel_names)})" if self.channel_names else ""
        depth = f"calibrated {self.depth}" if self.calibrated else self.depth
        return f"{_channels(self.channels)}{names}, {depth}, {scaling}{size}{stack}{crop}"

    def _converted(self, stored: ImageStats, pixels: Pixels) -> NDArray[np.float32]:
        """Bring an image, or a part of it, to the model's channels and brightness."""
        stats, places = self._match(stored)
        if stats is not stored:
            pixels = on_background(pixels)
        if places != list(range(stats.channels)):
            pixels = pixels.take(places, axis=2)
        if self.depth == EIGHT_BIT != stats.form.depth:
            pixels = pixels >> 8
        return scale(pixels, self.ranges) if self.ranges else pixels.astype(np.float32)

    def _match(self, stats: ImageStats) -> tuple[ImageStats, list[int]]:
        """Give the image, without transparency if need be, and where it has each channel."""
        if stats.opaque and stats.channels != self.channels:
            stats = stats.opaque
        places = self._places_by_name(stats) or self._places_by_position(stats)
        depths = stats.form.depth, stats.simplest.depth
        if self.depth not in depths and not (self.calibrated and stats.calibrated):
            raise ImageError(
                f"{stats.name} is {depths[0]}, but the model's training images are {self.depth}, "
                f"so their brightness cannot be compared. Export it as {self.depth}, as they were."
            )
        return stats, places

    def _places_by_name(self, stats: ImageStats) -> list[int] | None:
        """Give None where position has to decide."""
        given, wanted = stats.channel_names, self.channel_names
        if not given or not wanted:
            return None
        places = match_channels(given, wanted)
        if places or (not self.names_required and may_be_renamed(given, wanted)):
            return places
        raise ImageError(
            f"{stats.name} has the channels {', '.join(given)}, but the model's training images "
            f"have {', '.join(wanted)}. Export those, or give them those names if they are the "
            "same stains."
        )

    def _places_by_position(self, stats: ImageStats) -> list[int]:
        if self.channels in (stats.channels, stats.simplest.channels):
            return list(range(self.channels))
        if stats.channels == 1 and self._in_colour:
            return [0, 0, 0]
        advice = "Export the same channels, in the same order."
        if stats.channels == self.channels + 1 and stats.channels in (2, 4):
            advice += " Partial transparency counts as a channel: save the image without it."
        elif stats.channels == 1:
            advice += " If each has a file of its own, give them together: in Python, as a folder."
        raise ImageError(
            f"{stats.name} has {_channels(stats.channels)}, but the model's training images have "
            f"{self.channels}. {advice}"
        )

    @property
    def _in_colour(self) -> bool:
        return (self.channels, self.depth, self.channel_names) == (3, EIGHT_BIT, ())

    def _appearance(self, stats: ImageStats, places: Sequence[int]) -> Appearance:
        ranges = self.ranges or [(0, np.iinfo(stats.dtype).max)] * self.channels
        planes = [stats.planes[c].scaled(*r) for c, r in zip(places, ranges, strict=True)]
        return Appearance(
            shape=self.shape_of(stats),
            colour=tuple(min(max(round(plane.level), 0), 255) for plane in planes),
            contrast=max(plane.contrast for plane in planes),
            grey=self.channels == 3 and stats.simplest.channels == 1,
        )

    def _require_range(self, name: str, percentiles: Sequence[Percentiles]) -> None:
        channels = zip(percentiles, self.ranges, self.accepted, strict=False)
        for number, (each, (low, high), accepted) in enumerate(channels, start=1):
            if each.is_lost((low, high), accepted):
                where = f" in channel {number}" if self.channels > 1 else ""
                raise ImageError(
                    f"{name} has values mostly from {each.low:g} to {each.high:g}{where}, but the "
                    f"model's training images have {low:g} to {high:g}, so it would look blank. "
                    "Export it on their scale, without stretching."
                )


def _commonest_form(facts: Sequence[ImageFacts]) -> PixelFormat:
    """Choose the form that suits most images, and keep a fourth channel that all of them have."""
    as_stored = Counter(form for image in facts for form in suited(image.form, image.simplest))
    calibrated_depths = {image.form.depth for image in facts if image.calibrated}
    votes: Counter[PixelFormat] = Counter()
    for image in facts:
        forms = {f for i in (image, image.opaque) if i for f in suited(i.form, i.simplest)}
        if image.calibrated:
            forms |= {PixelFormat(image.channels, depth) for depth in calibrated_depths}
        votes.update(forms)
    return min(
        votes, key=lambda f: (-votes[f], -as_stored[f], f.channels, f.depth != EIGHT_BIT, f.depth)
    )


def _channels(count: int) -> str:
    return "1 channel" if count == 1 else f"{count} channels"
