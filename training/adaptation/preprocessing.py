"""Preprocessing under which the new lab's images look as much like the first lab's as they can.

The first model's networks fix the channels and the side of a tile. Its brightness and scale are
kept where the new images suit them, since a few images tell those less well.
"""

import math
import statistics
from collections.abc import Callable, Sequence
from typing import Any

from ...inputs.checking.inspection import misfits
from ...inputs.preprocessing.channel_matching import match_channels
from ...inputs.preprocessing.envelope import Envelope
from ...inputs.preprocessing.intensity import Range
from ...inputs.preprocessing.pixel_formats import EIGHT_BIT
from ...inputs.preprocessing.plan import Preprocessing
from ...inputs.preprocessing.survey import ImageFacts
from ...system.errors import DataError
from ..data.dataset import CheckedDataset, refuse_any

_SAME_SIZE = 1.25
"""Within this factor, two labs' images are taken to have pixels of one size."""


def adapted_preprocessing(
    dataset: CheckedDataset, first: Preprocessing, say: Callable[[str], None]
) -> Preprocessing:
    own, facts = dataset.fit_preprocessing(), dataset.facts
    plan = own.model_copy(update=_channels(own, first, say))
    rescaled = plan.model_copy(update=_sizes_of(first, own) | {"pixel_size": first.pixel_size})
    if own.pixel_size and first.pixel_size and not misfits(facts, rescaled):
        plan = rescaled
    else:
        plan = plan.model_copy(update=_sizes_of(first, own) | _same_view(first, own, facts))
    refuse_any(misfits(facts, plan), "Some images do not suit the model to adapt")
    return plan.model_copy(update={"envelope": Envelope.fit(list(map(plan.appearance, facts)))})


def _channels(
    own: Preprocessing, first: Preprocessing, say: Callable[[str], None]
) -> dict[str, Any]:
    """Put the new lab's channels in the first's order, each with its range."""
    if (own.channels, own.depth, first.channels, first.channel_names) == (1, EIGHT_BIT, 3, ()):
        return {"channels": 3, "channel_names": ()}  # Any model of colour takes grey pictures.
    places = _places(own, first, say)
    names = tuple(own.channel_names[place] for place in places if own.channel_names)
    ranges = [own.ranges[place] for place in places if own.ranges]
    accepted = [own.accepted[place] for place in places if own.ranges]
    if own.depth == first.depth:
        ranges = [
            old if _suits(new, old) else new for new, old in zip(ranges, first.ranges, strict=True)
        ]
    return {
        "channels": first.channels,
        "channel_names": names,
        "ranges": tuple(ranges),
        "accepted": tuple(accepted),
    }


def _places(own: Preprocessing, first: Preprocessing, say: Callable[[str], None]) -> list[int]:
    """Pair channels by name, and the rest in order: one lab's DAPI is another's Hoechst."""
    given, wanted = own.channel_names, first.channel_names
    if places := match_channels(given, wanted):
        return places
    if own.channels != first.channels:
        raise DataError(
            f"These images have {_described(own)}, but the model to adapt takes "
            f"{_described(first)}. Export the same channels, in the same order."
        )
    if not given or not wanted:
        return list(range(own.channels))
    named = {
        place: at
        for at, name in enumerate(wanted)
        for place in match_channels(given, (name,)) or ()
    }
    by_name = {at: place for place, at in named.items()}
    rest = (place for place in range(own.channels) if place not in named)
    places = [by_name[at] if at in by_name else next(rest) for at in range(first.channels)]
    for at, place in enumerate(places):
        if at not in by_name:
            say(f"The channel {given[place]} takes the place of the first model's {wanted[at]}.")
    return places


def _described(plan: Preprocessing) -> str:
    names = f" ({', '.join(plan.channel_names)})" if plan.channel_names else ""
    return f"{plan.channels} channel{'s' * (plan.channels > 1)}{names}"


def _suits(new: Range, old: Range) -> bool:
    """Tell whether the old range neither clips much of the new, nor leaves it dim."""
    span = old[1] - old[0]
    within = old[0] - span / 4 <= new[0] and new[1] <= old[1] + span / 4
    return within and new[1] - new[0] > span / 3


def _sizes_of(first: Preprocessing, own: Preprocessing) -> dict[str, Any]:
    """Take the first model's sizes, with objects marked as the new lab marks them."""
    crop = first.crop and own.crop and first.crop.model_copy(update={"marker": own.crop.marker})
    return {"tiling": first.tiling, "descriptor_scale": first.descriptor_scale, "crop": crop}


def _same_view(
    first: Preprocessing, own: Preprocessing, facts: Sequence[ImageFacts]
) -> dict[str, Any]:
    """Without pixel sizes to go by, take a typical image or object to show as much in both labs."""
    if first.crop and own.crop:
        size = first.crop.size if _alike(own.crop.size, first.crop.size) else own.crop.size
        return {"crop": first.crop.model_copy(update={"marker": own.crop.marker, "size": size})}
    tiling = first.tiling
    if not tiling.whole_up_to or not own.tiling.whole_up_to:  # Fields are of any size.
        return {}
    typical = statistics.median(math.sqrt(math.prod(own.shape_of(image))) for image in facts)
    new, old = 32 * math.ceil(typical / 32), tiling.side / tiling.scale  # As `Tiling.fit` rounds.
    zoom = 1 if _alike(new, old) else new / old
    whole_up_to = max(tiling.whole_up_to, own.tiling.whole_up_to)
    return {
        "tiling": tiling.model_copy(
            update={"scale": tiling.scale / zoom, "whole_up_to": whole_up_to}
        ),
        "descriptor_scale": min(first.descriptor_scale / zoom, 1),
    }


def _alike(one: float, other: float) -> bool:
    return 1 / _SAME_SIZE <= one / other <= _SAME_SIZE
