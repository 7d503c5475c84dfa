"""A look at a few images, which is enough to plan for all and to show a varied first grid."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...inputs.images.reader import Sample
from ...inputs.preprocessing.plan import Preprocessing
from ...inputs.preprocessing.survey import ImageFacts, survey_images
from ...system.arrays import Features
from ...system.errors import DataError, ImageError
from ...training.graphs.scaling import Scaling, ScalingRule
from ..pool import Pool

# By counts and not by the clock, since the plan is part of the key to the cached features.
_STEP, _MOST_SAMPLES, _MOST_PIXELS = 32, 256, 10**8


@dataclass(frozen=True)
class Glance:
    preprocessing: Preprocessing
    facts: dict[int, ImageFacts]
    """By the rows that suit it."""
    looks: Features
    """Their colour, contrast, sharpness and size."""


def glance(pool: Pool, stack: str | None, planned: Preprocessing | None) -> Glance:
    """Plan from the start of the pool's order, unless a model has `planned` already."""
    found: dict[int, ImageFacts | ImageError] = {}
    readable: list[ImageFacts] = []
    for start in itertools.takewhile(lambda n: n < len(pool), range(0, _MOST_SAMPLES, _STEP)):
        rows = pool.order[start : start + _STEP]
        surveyed = survey_images([pool.samples[row] for row in rows], stack=stack, cuts=True)
        found |= zip(rows, surveyed, strict=True)
        readable += [facts for facts in surveyed if isinstance(facts, ImageFacts)]
        if sum(facts.height * facts.width * facts.channels for facts in readable) > _MOST_PIXELS:
            break
    if not readable:
        raise DataError(f"None of the first images can be read. {next(iter(found.values()))}")
    preprocessing = planned or Preprocessing.fit(readable, stack=stack)
    checked = {row: _checked(facts, preprocessing) for row, facts in found.items()}
    facts = {row: its for row, its in checked.items() if isinstance(its, ImageFacts)}
    if not facts:
        raise DataError(f"None of the first images suits. {next(iter(checked.values()))}")
    looks = np.array([(its.cut or its.likeness).look for its in facts.values()])
    scaling = Scaling.fit(looks, ScalingRule(spread="deviation"))
    return Glance(preprocessing, facts, scaling.apply(looks))


def survey_suiting(
    samples: Sequence[Sample], preprocessing: Preprocessing
) -> list[ImageFacts | ImageError]:
    """Give each sample's facts, or else why it cannot be read or does not suit."""
    surveyed = survey_images(samples, stack=preprocessing.stack)
    return [_checked(facts, preprocessing) for facts in surveyed]


def _checked(found: ImageFacts | ImageError, plan: Preprocessing) -> ImageFacts | ImageError:
    try:
        if isinstance(found, ImageFacts):
            plan.check(found)
    except ImageError as error:
        return ImageError(str(error))
    return found
