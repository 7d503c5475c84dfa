"""The mistakes that are worth looking at, and the tiles that decided for bags."""

import contextlib
import itertools
import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ....inputs.images.fields import title_of
from ....inputs.images.reader import Sample
from ....inputs.preprocessing.plan import Preprocessing
from ....models.groups import name_tile
from ....models.pictures import data_url, picture_of
from ....models.prediction import Prediction
from ....system.errors import ImageError
from ...metrics.predictions import LabelledPredictions

SHOWN = 12
_UNANIMOUS = 0.8
_SIDE = 192
_TILES = 4


@dataclass(frozen=True)
class Tile:
    """One that decided for its bag."""

    name: str
    prediction: Prediction
    picture: str | None


@dataclass(frozen=True)
class Exhibit:
    """An image or a bag, with its label and its prediction."""

    name: str
    """Without the folders that all images share, which may name the user."""
    prediction: Prediction
    truth: str
    agreeing: int
    """How many members voted for the prediction."""
    picture: str | None = None
    tiles: Sequence[Tile] = ()


@dataclass(frozen=True)
class Shelf:
    """The first few of some exhibits, and how many there are."""

    count: int
    shown: list[Exhibit]


def list_mistakes(
    labelled: LabelledPredictions, preprocessing: Preprocessing | None
) -> tuple[Shelf, Shelf]:
    """Give the likely mislabels and the other mistakes, those with the least likely label first.

    A label is in doubt when the ensemble is sure of another, nearly all members agree, and the
    image is not novel, which would explain the mistake. For bags, these are whole groups.
    Without `preprocessing`, none is shown.
    """
    gallery, labelled = _Gallery(labelled, preprocessing), labelled.judged.scored()
    of_label = labelled.probabilities[np.arange(len(labelled.y_true)), labelled.y_true]
    order = np.argsort(of_label, kind="stable")
    doubted: list[int] = []
    others: list[int] = []
    for row in order[~labelled.right[order]]:
        prediction = labelled.predictions[row]
        sure = not prediction.review and not prediction.novel
        agreed = _agreeing(prediction) >= _UNANIMOUS * len(prediction.members)
        (doubted if sure and agreed else others).append(row)
    return gallery.shelf(doubted), gallery.shelf(others)


def list_right_bags(labelled: LabelledPredictions, preprocessing: Preprocessing | None) -> Shelf:
    """Give the bags with the right answer: each class's surest, then its next, and so on."""
    bags = labelled.judged.scored()
    rows = [row for row in np.argsort(-bags.confidence, kind="stable") if bags.right[row]]
    turns = {t: itertools.count() for t in range(len(bags.classes))}
    rows.sort(key=lambda row: (next(turns[bags.y_true[row]]), bags.y_true[row]))
    return _Gallery(labelled, preprocessing).shelf(rows)


class _Gallery:
    """Draws what was judged: an image, or the deciding tiles of a bag."""

    def __init__(self, labelled: LabelledPredictions, preprocessing: Preprocessing | None) -> None:
        self._judged, self._preprocessing = labelled.judged.scored(), preprocessing
        self._samples = {(s.name, s.scene, s.object): s for s in labelled.images}
        names = [sample.name for sample in labelled.images]
        shared = os.path.commonprefix(names)  # noqa: RUF071 - commonpath refuses mixed kinds of path.
        self._top = shared.rfind(os.sep) + 1

    def shelf(self, rows: list[int]) -> Shelf:
        return Shelf(len(rows), [self._exhibit(row) for row in rows[:SHOWN] if self._preprocessing])

    def _exhibit(self, row: int) -> Exhibit:
        judged, prediction = self._judged, self._judged.predictions[row]
        truth, agreeing = judged.classes[judged.y_true[row]], _agreeing(prediction)
        if not prediction.deciding:
            name, picture = (
                title_of(judged.images[row])[self._top :],
                self._draw(judged.images[row]),
            )
            return Exhibit(name, prediction, truth, agreeing, picture)
        tiles = [
            Tile(name_tile(t), t, self._draw(self._samples[t.name, t.scene, t.object]))
            for t in prediction.deciding[:_TILES]
        ]
        return Exhibit(prediction.name, prediction, truth, agreeing, tiles=tiles)

    def _draw(self, sample: Sample) -> str | None:
        with contextlib.suppress(ImageError):  # It may have gone since it was scored.
            if self._preprocessing:
                return data_url(picture_of(self._preprocessing.load(sample), _SIDE))
        return None


def _agreeing(prediction: Prediction) -> int:
    return sum(vote == prediction.label for vote in prediction.votes.values())
