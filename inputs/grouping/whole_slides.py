"""Knowing a slide again by its overview, wherever on it the tiles were cut."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...system.threads import map_ahead
from ..images.fields import field_of
from ..images.reader import Sample
from ..slides.overview import read_overview
from .fingerprints import recognise
from .likeness import Likeness

_SIDE = 128


def slide_likenesses(samples: Sequence[Sample]) -> dict[object, Likeness]:
    """Describe each slide that some of the samples are tiles of."""

    def of_slide(tile: Sample) -> Likeness:
        with tile.open_slide() as slide:
            step = max(slide.info.height, slide.info.width) / _SIDE
            return Likeness.of(read_overview(slide, step).pixels)

    slides = {field_of(sample): sample for sample in samples if sample.tile}
    return dict(zip(slides, map_ahead(of_slide, list(slides.values())), strict=True))


def on_known_slides(samples: Sequence[Sample], fingerprints: str) -> NDArray[np.bool_]:
    """Mark the tiles of the slides that are among those."""
    if not (slides := slide_likenesses(samples)):
        return np.zeros(len(samples), bool)
    known = dict(zip(slides, recognise(list(slides.values()), fingerprints), strict=True))
    return np.array([known.get(field_of(sample), False) for sample in samples])
