"""The series, scenes, positions or fields of a file, each of which is a sample."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...system.errors import ImageError
from ...system.threads import map_ahead
from .formats.glances import may_hold_scenes
from .reader import Joined, Sample

GLANCES_PER_TASK = 256


class ListedScene(NamedTuple):
    sample: Sample
    name: str = ""
    """Also where the sample needs none, because its file holds no other."""
    place: Mapping[str, str] = {}
    """The well and the field, in a plate."""


def scenes_of(sample: Sample) -> list[Sample]:
    """Give a sample for each scene. A file that is one image, or is unreadable, gives itself."""
    return [scene.sample for scene in _listed(sample)] if _is_worth_opening(sample) else [sample]


def list_scenes(samples: Sequence[Sample]) -> dict[int, list[ListedScene]]:
    """Find, on all cores, the scenes of those samples that may be more or less than one image."""
    numbers = glance_at(samples, _is_worth_opening)
    return dict(zip(numbers, map_ahead(lambda n: _listed(samples[n]), numbers), strict=True))


def glance_at(samples: Sequence[Sample], look: Callable[[Sample], bool]) -> list[int]:
    """Number the samples that pass a quick look, on all cores."""

    def glance(start: int) -> list[int]:
        some = enumerate(samples[start : start + GLANCES_PER_TASK], start)
        return [number for number, sample in some if look(sample)]

    starts = range(0, len(samples), GLANCES_PER_TASK)
    return [number for found in map_ahead(glance, starts) for number in found]


def _is_worth_opening(sample: Sample) -> bool:
    return sample.scene is None and may_hold_scenes(first_file(sample).content)


def first_file(sample: Sample) -> Sample:
    while isinstance(sample.content, Joined):
        sample = next(iter(sample.content.parts.values()))
    return sample


def _listed(sample: Sample) -> list[ListedScene]:
    try:
        with first_file(sample).open_scenes() as scenes:
            return [
                ListedScene(
                    replace(
                        sample,
                        scene=scene.name if len(scenes) > 1 or scene.place else None,
                        file_set=scene.file_set,
                        well=scene.place.get("well"),
                    ),
                    scene.name,
                    scene.place,
                )
                for scene in scenes
            ]
    except ImageError:
        return [ListedScene(sample)]
