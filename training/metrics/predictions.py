"""Predictions beside the truth: what `train`, `crossval` and `evaluate` each end with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...inputs.grouping.copies import codes_of
from ...inputs.images.reader import Sample
from ...models.prediction import Prediction, about_each
from ...system.arrays import Rows, Scores
from ..data.dataset import CheckedDataset

ABSENT = -1
"""The vote of a member that was not in the model which scored an image."""


@dataclass(frozen=True, kw_only=True)
class LabelledPredictions:
    """Parallel lists, with an entry for each image. The arrays need images that were scored."""

    classes: Sequence[str]
    predictions: Sequence[Prediction]
    y_true: Rows
    units: Rows
    """Images that are not independent share one."""
    best_members: Sequence[str]
    """The member that did best on the inner data of the model which scored the image."""
    images: Sequence[Sample] = ()
    groups: Sequence[str] | None = None
    folds: Sequence[str] | None = None
    answers: Mapping[str, Prediction] | None = None
    """For each group, where they were worked out."""
    bags: bool = False
    """Whether those answers are what is judged, and the images only their tiles."""

    @classmethod
    def of(
        cls,
        dataset: CheckedDataset,
        predictions: Sequence[Prediction],
        best_members: Sequence[str],
        answers: Mapping[str, Prediction] | None = None,
    ) -> Self:
        return cls(
            classes=dataset.classes,
            predictions=list(about_each(predictions, dataset.images, dataset.columns)),
            y_true=dataset.targets,
            units=dataset.units,
            best_members=best_members,
            images=dataset.images,
            groups=dataset.groups,
            folds=dataset.test_folds,
            answers=answers,
            bags=dataset.bags,
        )

    @cached_property
    def by_group(self) -> Self | None:
        """An entry for each group, if groups have answers, one label each and several images."""
        rows = {g: own for g, own in rows_by_name(self.groups).items() if g in (self.answers or ())}
        if not self.answers or any(np.ptp(self.y_true[own]) for own in rows.values()):
            return None
        if not self.bags and all(len(own) == 1 for own in rows.values()):
            return None
        firsts = [own[0] for own in rows.values()]
        return type(self)(
            classes=self.classes,
            predictions=[self.answers[group] for group in rows],
            y_true=self.y_true[firsts],
            units=self.units[firsts],
            best_members=[self.best_members[row] for row in firsts],
            groups=list(rows),
            folds=self.folds and [self.folds[row] for row in firsts],
        )

    @property
    def judged(self) -> Self:
        """What the figures are of."""
        return self.by_group or self if self.bags else self

    def scored(self) -> Self:
        """Leave out the images that have an error, and number the units without gaps."""
        rows = [row for row, p in enumerate(self.predictions) if p.error is None]
        lists = ("predictions", "best_members", "images", "groups", "folds")
        kept: dict[str, Any]
        kept = {n: [cells[row] for row in rows] for n in lists if (cells := getattr(self, n))}
        return replace(self, y_true=self.y_true[rows], units=codes_of(self.units[rows]), **kept)

    @cached_property
    def probabilities(self) -> Scores:
        return np.array([[p.probabilities[c] for c in self.classes] for p in self.predictions])

    @cached_property
    def y_pred(self) -> Rows:
        number: dict[str | None, int] = {name: n for n, name in enumerate(self.classes)}
        return np.array([number[prediction.label] for prediction in self.predictions])

    @cached_property
    def right(self) -> NDArray[np.bool_]:
        return np.asarray(self.y_pred == self.y_true)

    @cached_property
    def right_by_likeliest(self) -> NDArray[np.bool_]:
        """As if no cut-off had moved a label: members vote so, and are compared with this."""
        return np.asarray(self.probabilities.argmax(axis=1) == self.y_true)

    @cached_property
    def confidence(self) -> NDArray[np.float64]:
        return np.array([prediction.confidence for prediction in self.predictions])

    @cached_property
    def review(self) -> NDArray[np.bool_]:
        return np.array([prediction.review for prediction in self.predictions])

    @cached_property
    def novel(self) -> NDArray[np.bool_]:
        return np.array([prediction.novel for prediction in self.predictions])

    @cached_property
    def votes(self) -> dict[str, Rows]:
        """Each member's class for each image."""
        number: dict[str | None, int] = {name: n for n, name in enumerate(self.classes)}
        votes = [prediction.votes for prediction in self.predictions]
        members = dict.fromkeys(name for cast in votes for name in cast)
        return {m: np.array([number.get(cast.get(m), ABSENT) for cast in votes]) for m in members}


def rows_by_name(names: Sequence[str] | None) -> dict[str, Rows]:
    """Divide the images by group or by fold."""
    if names is None:
        return {}
    distinct, counts = np.unique(names, return_counts=True)
    parts = np.split(np.argsort(names, kind="stable"), np.cumsum(counts)[:-1])
    return dict(zip(distinct.tolist(), parts, strict=True))
