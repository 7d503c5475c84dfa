"""The figures of a diagnostic test: of one class against the rest, or of a cut-off."""

from collections.abc import Mapping
from typing import Literal, Self

import numpy as np

from ...models.cutoff import Cutoff
from ...models.manifest import ClassRecall, Interval
from ...system.arrays import Rows
from ...system.schema import Schema
from .intervals import Resampled, bootstrap, interval, share_interval
from .measures import AgainstRest, Flags, Floats
from .predictions import LabelledPredictions, rows_by_name


class Screening(Schema):
    """None stands for a share of no images."""

    positives: int
    negatives: int
    sensitivity: float | None
    specificity: float | None
    ppv: float | None
    npv: float | None
    """The positive and negative predictive values, at this share of positives."""
    auc: float | None
    average_precision: float | None
    intervals: dict[str, Interval | None]

    @staticmethod
    def measured(test: AgainstRest, figures: Resampled, units: Rows) -> "Screening":
        """Each interval counts only the units that its figure rests on."""
        right = test.positive == test.said
        among = {
            "sensitivity": test.positive,
            "specificity": ~test.positive,
            "ppv": test.said,
            "npv": ~test.said,
        }
        intervals = {
            name: share_interval(figures.spread[name], right[own], units[own])
            for name, own in among.items()
        }
        fewer = min(len(np.unique(units[side])) for side in (test.positive, ~test.positive))
        intervals |= {n: interval(figures.spread[n], fewer) for n in ("auc", "average_precision")}
        return Screening(
            positives=test.positive.sum(),
            negatives=(~test.positive).sum(),
            intervals=intervals,
            **{name: figures.values.get(name) for name in intervals},
        )

    @property
    def prevalence(self) -> float:
        return self.positives / (self.positives + self.negatives)

    @property
    def bases(self) -> dict[str, int]:
        """How many images each of the four shares is a share of."""
        found, cleared = (
            self.positives * (self.sensitivity or 0),
            self.negatives * (self.specificity or 0),
        )
        said = round(found + self.negatives - cleared)
        total = self.positives + self.negatives
        return {
            "sensitivity": self.positives,
            "specificity": self.negatives,
            "ppv": said,
            "npv": total - said,
        }

    @property
    def sides(self) -> dict[str, ClassRecall]:
        """Sensitivity and specificity, which are the recalls of the two sides."""
        return {
            name: ClassRecall(
                images=self.bases[name], recall=value, recall_interval=self.intervals[name]
            )
            for name, value in {
                "sensitivity": self.sensitivity,
                "specificity": self.specificity,
            }.items()
        }

    def at_prevalence(self, prevalence: float) -> tuple[float | None, float | None]:
        """Give the two predictive values by Bayes' rule, for another share of positives."""
        if self.sensitivity is None or self.specificity is None:
            return None, None
        found, missed = prevalence * self.sensitivity, prevalence * (1 - self.sensitivity)
        cleared = (1 - prevalence) * self.specificity
        alarms = (1 - prevalence) * (1 - self.specificity)
        return (
            found / (found + alarms) if found + alarms else None,
            cleared / (cleared + missed) if cleared + missed else None,
        )


class FoldCutoff(Schema):
    """In a cross-validation, each fold's model sets its own."""

    threshold: float
    sensitivity: float | None
    specificity: float | None


class CutoffResult(Screening):
    """The positive classes together against the rest, by the labels that the cut-off gave."""

    positive: tuple[str, ...]
    measure: Literal["sensitivity", "specificity"]
    target: float
    threshold: float | None
    """None in a cross-validation."""
    folds: dict[str, FoldCutoff]

    @classmethod
    def of(
        cls, labelled: LabelledPredictions, cutoff: Cutoff, of_folds: Mapping[str, Cutoff]
    ) -> Self:
        test = AgainstRest(*sides(labelled, cutoff.positive))
        (figures,) = bootstrap(lambda w: [test(w, w.sum(axis=0))], labelled.units)
        folds = {
            name: FoldCutoff(
                threshold=of_folds[name].threshold,
                sensitivity=share(test.said[rows][test.positive[rows]]),
                specificity=share(~test.said[rows][~test.positive[rows]]),
            )
            for name, rows in rows_by_name(labelled.folds if of_folds else None).items()
        }
        return cls(
            **dict(Screening.measured(test, figures, labelled.units)),
            positive=cutoff.positive,
            measure=cutoff.measure,
            target=cutoff.target,
            threshold=None if folds else cutoff.threshold,
            folds=folds,
        )


def sides(labelled: LabelledPredictions, positive: tuple[str, ...]) -> tuple[Floats, Flags, Flags]:
    """Give the summed probability of some classes, who is of one, and who was said to be."""
    own = np.array([name in positive for name in labelled.classes])
    return labelled.probabilities[:, own].sum(axis=1), own[labelled.y_true], own[labelled.y_pred]


def share(flags: Flags) -> float | None:
    return float(flags.mean()) if len(flags) else None
