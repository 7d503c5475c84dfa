"""`metrics.json`: how well predictions match the truth."""

from collections.abc import Mapping, Sequence
from typing import Literal, Self

import numpy as np

from ...models.cutoff import Cutoff
from ...models.learning_curve import LearningCurve
from ...models.manifest import ClassRecall, HeldOut, Interval
from ...system.arrays import Rows
from ...system.errors import DataError
from ...system.schema import Schema
from .comparison import AgainstBest, yules_q
from .intervals import FEWEST_UNITS, Resampled, bootstrap, interval, share_interval
from .measures import Measures, calibration_error, calibration_noise, confusion
from .mislabels import likely_mislabels
from .predictions import ABSENT, LabelledPredictions, rows_by_name
from .screening import CutoffResult, Screening, share

WELL_CALIBRATED = 0.05
_WEAK = 0.15
"""How far a class's recall may lie under the accuracy without a warning."""
_NAMED = 5


class ClassResult(Screening, ClassRecall):
    """A class against the rest. Recall is the sensitivity, and precision is the `ppv`."""

    precision: float | None


class FoldResult(Schema):
    """One test fold of a cross-validation."""

    images: int
    groups: int | None
    classes: int
    """How many it holds."""
    accuracy: float
    balanced_accuracy: float


class GroupResult(Schema):
    """One patient, slide or plate."""

    images: int
    accuracy: float
    calibration_error: float
    reviewed: float
    novel: float


class Review(Schema):
    """What checking the images marked `review` would achieve."""

    share: float
    mistakes_caught: float | None
    accuracy_of_rest: float | None

    @classmethod
    def of(cls, labelled: LabelledPredictions) -> Self:
        return cls(
            share=labelled.review.mean(),
            mistakes_caught=share(labelled.review[~labelled.right]),
            accuracy_of_rest=share(labelled.right[~labelled.review]),
        )


class ByGroup(Schema):
    """The accuracy per patient, slide or well, where each has one label and gets one answer."""

    groups: int
    accuracy: float
    balanced_accuracy: float
    auc: float | None
    intervals: dict[str, Interval | None]
    review: Review
    per_class: dict[str, ClassResult]
    confusion: list[list[int]]

    @classmethod
    def of(cls, labelled: LabelledPredictions) -> Self:
        figures, per_class = _measure(labelled)
        names = [name for name in figures.values if name in cls.model_fields]
        return cls(
            groups=len(labelled.y_true),
            accuracy=figures.values["accuracy"],
            balanced_accuracy=figures.values["balanced_accuracy"],
            auc=figures.values.get("auc"),
            intervals=_intervals(labelled, figures, names),
            review=Review.of(labelled),
            per_class=per_class,
            confusion=confusion(labelled),
        )


class Metrics(Schema):
    """Fractions, over the images that could be scored, or for a model of bags over the groups."""

    format: Literal["bioensemble metrics"] = "bioensemble metrics"
    unit: Literal["image", "group"] = "image"
    """What every figure but `failed` counts, even under the name `images`."""
    images: int
    failed: int
    accuracy: float
    balanced_accuracy: float
    """The mean recall of the classes that are present."""
    macro_f1: float
    """Over the classes that are present or predicted."""
    kappa: float | None
    """None where it is undefined: one class only, in both truth and predictions."""
    quadratic_kappa: float | None
    """For ordered classes only."""
    auc: float | None
    """Each class that is present against the rest, averaged."""
    intervals: dict[str, Interval | None]
    calibration_error: float
    calibration_noise: float
    """What a perfectly calibrated model would score on this many images."""
    review: Review
    novel: float
    members: dict[str, float]
    """Each member's accuracy on its own."""
    member_images: dict[str, int]
    """How many each one scored. A fold that left it out gives none."""
    ensemble_beside: dict[str, float]
    """The ensemble's accuracy on just the images that each one scored."""
    against_best: AgainstBest
    yules_q: dict[str, dict[str, float | None]]
    folds: dict[str, float]
    """The accuracy on each test fold of a cross-validation."""
    per_fold: dict[str, FoldResult]
    per_class: dict[str, ClassResult]
    per_group: dict[str, GroupResult]
    by_group: ByGroup | None = None
    cutoff: CutoffResult | None = None
    learning_curve: LearningCurve | None = None
    likely_mislabels: int
    classes: tuple[str, ...]
    confusion: list[list[int]]
    """A row per true class, a column per predicted one."""
    caveats: tuple[str, ...]

    @classmethod
    def of(
        cls,
        tested: LabelledPredictions,
        *,
        ordered: bool,
        split: Sequence[str] = (),
        cutoff: Cutoff | None = None,
        cutoffs_of_folds: Mapping[str, Cutoff] | None = None,
    ) -> Self:
        if not (labelled := tested.judged.scored()).y_true.size:
            raise DataError(f"No image could be scored. The first: {tested.predictions[0].error}")
        resampled, per_class = _measure(labelled)
        right, figures, per_fold = labelled.right, resampled.values, _per_fold(labelled)
        if not ordered:
            figures.pop("quadratic_kappa", None)
        groups = None if tested.bags else tested.by_group and tested.by_group.scored()
        metrics = cls(
            unit="group" if tested.bags else "image",
            images=len(right),
            failed=sum(prediction.error is not None for prediction in tested.predictions),
            accuracy=figures["accuracy"],
            balanced_accuracy=figures["balanced_accuracy"],
            macro_f1=figures["macro_f1"],
            kappa=figures.get("kappa"),
            quadratic_kappa=figures.get("quadratic_kappa"),
            auc=figures.get("auc"),
            intervals=_intervals(labelled, resampled, list(figures)),
            calibration_error=calibration_error(labelled.confidence, right),
            calibration_noise=calibration_noise(labelled.confidence, right),
            review=Review.of(labelled),
            novel=labelled.novel.mean(),
            members={
                name: np.mean((votes == labelled.y_true)[votes != ABSENT])
                for name, votes in labelled.votes.items()
            },
            member_images={name: np.sum(v != ABSENT) for name, v in labelled.votes.items()},
            ensemble_beside={
                name: labelled.right_by_likeliest[votes != ABSENT].mean()
                for name, votes in labelled.votes.items()
            },
            against_best=AgainstBest.of(labelled),
            yules_q=yules_q(labelled),
            folds={name: fold.accuracy for name, fold in per_fold.items()},
            per_fold=per_fold,
            per_class=per_class,
            per_group=_per_group(labelled),
            by_group=ByGroup.of(groups) if groups else None,
            cutoff=CutoffResult.of(labelled, cutoff, cutoffs_of_folds or {}) if cutoff else None,
            likely_mislabels=likely_mislabels(labelled).sum(),
            classes=tuple(tested.classes),
            confusion=confusion(labelled),
            caveats=(),
        )
        return metrics.model_copy(update={"caveats": (*metrics.warnings(), *split)})

    def for_manifest(self, members: Sequence[str], picked: str, false_alarms: float) -> HeldOut:
        """Give the few figures that a model keeps."""
        kept = set(ClassRecall.model_fields)
        return HeldOut(
            per_class={
                n: ClassRecall(**r.model_dump(include=kept)) for n, r in self.per_class.items()
            },
            warnings=self.caveats,
            images=self.images,
            accuracy=self.accuracy,
            interval=self.intervals["accuracy"],
            balanced_accuracy=self.balanced_accuracy,
            sides=self.cutoff.sides if self.cutoff else {},
            members={name: self.members[name] for name in members},
            member_images={m: n for m in members if (n := self.member_images[m]) < self.images},
            picked=picked,
            unjudged_classes=tuple(name for name, r in self.per_class.items() if not r.images),
            reviewed=self.review.share,
            false_alarms=false_alarms,
        )

    @property
    def commonest(self) -> float:
        """What always guessing the commonest class would score."""
        return max(result.images for result in self.per_class.values()) / self.images

    @property
    def miscalibrated(self) -> bool:
        return self.calibration_error > max(WELL_CALIBRATED, 2 * self.calibration_noise)

    def warnings(self) -> list[str]:
        """Say what the accuracy alone would hide."""
        recalls = {n: r.recall for n, r in self.per_class.items() if r.recall is not None}
        weak = sorted((n for n in recalls if recalls[n] < self.accuracy - _WEAK), key=recalls.get)  # type: ignore[arg-type]
        found = ", ".join(f"{100 * recalls[name]:.0f} % of {name}" for name in weak[:_NAMED])
        more = f", and {len(weak) - _NAMED} more classes are weak" * (len(weak) > _NAMED)
        absent = ", ".join(name for name in self.per_class if name not in recalls)
        low, _ = self.intervals["accuracy"] or (self.accuracy, None)
        groups = len(self.per_group)
        lines = {
            f"The accuracy hides weak classes: it found only {found}{more}.": weak,
            "The model is not shown to do better than always guessing the commonest class.": (
                low <= self.commonest < 1 and not self.cutoff  # Which gives up accuracy.
            ),
            f"These figures hold no {self.unit} of {absent}.": absent,
            f"Too few groups were tested ({groups}) to tell how much the figures vary.": (
                0 < groups < FEWEST_UNITS
            ),
            "Confidence cannot be read as a probability here: it is far from how often such "
            "answers were right. Images from more sources usually mend that.": self.miscalibrated,
        }
        return [line for line, holds in lines.items() if holds]


def _measure(labelled: LabelledPredictions) -> tuple[Resampled, dict[str, ClassResult]]:
    measures, results = Measures(labelled), {}
    together, *each = bootstrap(measures, labelled.units)
    for name, against_rest, figures in zip(labelled.classes, measures.classes, each, strict=True):
        own = Screening.measured(against_rest, figures, labelled.units)
        results[name] = ClassResult(
            images=own.positives,
            recall=own.sensitivity,
            recall_interval=own.intervals["sensitivity"],
            precision=own.ppv,
            **dict(own),
        )
    return together, results


def _intervals(
    labelled: LabelledPredictions, figures: Resampled, names: Sequence[str]
) -> dict[str, Interval | None]:
    spread, units = figures.spread, labelled.units
    intervals = {name: interval(spread[name], int(units.max()) + 1) for name in names}
    shares = {"accuracy": None, "balanced_accuracy": labelled.y_true}
    return intervals | {
        name: share_interval(spread[name], labelled.right, units, classes)
        for name, classes in shares.items()
    }


def _per_fold(labelled: LabelledPredictions) -> dict[str, FoldResult]:
    def result(rows: Rows) -> FoldResult:
        right, truths, groups = labelled.right[rows], labelled.y_true[rows], labelled.groups
        recalls = [right[truths == target].mean() for target in np.unique(truths)]
        return FoldResult(
            images=len(rows),
            groups=len({groups[row] for row in rows}) if groups else None,
            classes=len(recalls),
            accuracy=right.mean(),
            balanced_accuracy=np.mean(recalls),
        )

    return {name: result(rows) for name, rows in rows_by_name(labelled.folds).items()}


def _per_group(labelled: LabelledPredictions) -> dict[str, GroupResult]:
    right, confidence = labelled.right, labelled.confidence

    def result(rows: Rows) -> GroupResult:
        return GroupResult(
            images=len(rows),
            accuracy=right[rows].mean(),
            calibration_error=calibration_error(confidence[rows], right[rows]),
            reviewed=labelled.review[rows].mean(),
            novel=labelled.novel[rows].mean(),
        )

    return {name: result(rows) for name, rows in rows_by_name(labelled.groups).items()}
