"""The mistakes that are worth looking at, and the tiles that decided for bags."""

import contextlib
import itertools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote_from_bytes

import numpy as np

from ....inputs.images.fields import title_of
from ....inputs.images.reader import Sample
from ....models.groups import name_tile
from ....models.pictures import data_url, picture_of
from ....models.prediction import Prediction
from ....system.errors import ImageError
from ...metrics.mislabels import agreeing, likely_mislabels
from .subject import Evaluation

SHOWN = 12
_SIDE = 192
_TILES = 4


@dataclass(frozen=True)
class Picture:
    """An image or a tile, and the way to its file."""

    name: str
    link: str | None
    source: str | None
    prediction: Prediction


@dataclass(frozen=True)
class Exhibit:
    """An image, or a bag with the tiles that decided."""

    prediction: Prediction
    truth: str
    agreeing: int
    """How many members voted for the prediction."""
    group: str | None
    pictures: Sequence[Picture]


@dataclass(frozen=True)
class Shelf:
    """The first few of some exhibits, and how many there are."""

    count: int
    shown: list[Exhibit]


class Gallery:
    """Draws what was judged, for a page in `folder`. Without images it only counts."""

    def __init__(self, evaluation: Evaluation, folder: Path) -> None:
        self._judged, self._folder = evaluation.judged, folder
        self._preprocessing = evaluation.model.manifest.preprocessing
        images = evaluation.labelled.images
        self._samples = {(s.name, s.scene, s.object): s for s in images}
        shared = os.path.commonprefix([s.name for s in images])  # noqa: RUF071 - commonpath refuses mixed kinds of path.
        self._top = shared.rfind(os.sep) + 1
        self.root = Path(shared[: self._top]).name
        """The folder that holds them all. Captions leave it out, and those above it."""

    def mistakes(self) -> tuple[Shelf, Shelf]:
        """Give the likely mislabels and the other mistakes, with the least likely label first."""
        judged, doubted = self._judged, likely_mislabels(self._judged)
        of_label = judged.probabilities[np.arange(len(judged.y_true)), judged.y_true]
        order = np.argsort(of_label, kind="stable")
        others = ~judged.right & ~doubted
        return self._shelf(order[doubted[order]].tolist()), self._shelf(
            order[others[order]].tolist()
        )

    def right_bags(self) -> Shelf:
        """Give the bags with the right answer: each class's surest, then its next, and so on."""
        bags = self._judged
        rows = [row for row in np.argsort(-bags.confidence, kind="stable") if bags.right[row]]
        turns = [itertools.count() for _ in bags.classes]
        rows.sort(key=lambda row: (next(turns[bags.y_true[row]]), bags.y_true[row]))
        return self._shelf(rows)

    def _shelf(self, rows: list[int]) -> Shelf:
        return Shelf(len(rows), [self._exhibit(row) for row in rows[:SHOWN] if self._samples])

    def _exhibit(self, row: int) -> Exhibit:
        judged, said = self._judged, self._judged.predictions[row]
        if said.deciding:
            tiles = ((self._samples[t.name, t.scene, t.object], t) for t in said.deciding[:_TILES])
            pictures = [self._picture(sample, name_tile(tile), tile) for sample, tile in tiles]
        else:
            sample = judged.images[row]
            name = title_of(sample)[self._top :]
            if sample.object:
                name += " at x={} y={}".format(*sample.object.box.centre)
            pictures = [self._picture(sample, name, said)]
        group = judged.groups[row] if judged.groups else None
        return Exhibit(said, judged.classes[judged.y_true[row]], agreeing(said), group, pictures)

    def _picture(self, sample: Sample, name: str, said: Prediction) -> Picture:
        source = None
        with contextlib.suppress(ImageError):  # It may have gone since it was scored.
            source = data_url(picture_of(self._preprocessing.load(sample), _SIDE))
        return Picture(name, self._link(sample.files[0]) if sample.files else None, source, said)

    def _link(self, file: Path) -> str:
        """Go from the report's folder, so that the link holds when both are moved together."""
        try:
            way = Path(os.path.relpath(file.resolve(), self._folder.resolve()))
        except ValueError:  # It is on another drive.
            return file.resolve().as_uri()
        return quote_from_bytes(os.fsencode(way.as_posix()))
