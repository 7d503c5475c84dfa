"""What the figures come to, for a reader who is no statistician."""

from collections.abc import Iterator

from ....inputs.datasets.dataset import counted
from ....models.learning_curve import LearningSeries
from ....models.prediction import DO_NOT_TRUST
from ...metrics.digits import Digits, listed
from ...metrics.intervals import FEWEST_UNITS
from ...metrics.summary import WELL_CALIBRATED
from .subject import Evaluation

_FEW_GROUPS = 20
_NAMED = 8
_SLIGHT, _WORTHWHILE = 0.01, 0.02
"""Gains from a doubling of the labels."""
_POOR_STAND_IN = 0.1
"""How far under the model it may score, and still speak for it."""


class Verdict:
    """Sentences. They name classes and members, but no image or group of their own accord."""

    def __init__(self, evaluation: Evaluation) -> None:
        self._run, self._metrics, self._noun = evaluation, evaluation.metrics, evaluation.noun
        self._digits, self._groups = evaluation.digits, len(evaluation.metrics.per_group)
        self._percent = self._digits.percent

    @property
    def headline(self) -> str:
        metrics, cutoff = self._metrics, self._metrics.cutoff
        if not cutoff or cutoff.sensitivity is None or cutoff.specificity is None:
            tested = counted(metrics.images, self._noun)
            return f"{self._percent(metrics.accuracy)} of {tested} got the right label."
        found, cleared = (
            Digits.for_data(side.images, side.recall_interval).percent(side.recall)
            for side in cutoff.sides.values()
        )
        sought = counted(cutoff.positives, f"{' or '.join(cutoff.positive)} {self._noun}")
        return (
            f"It found {found} of {sought}, and cleared {cleared} of the other "
            f"{cutoff.negatives:,}."
        )

    def warnings(self) -> Iterator[str]:
        """Say what may have leaked between training and test, or is otherwise amiss in the data."""
        yield from self._run.split[1:]
        if self._run.of_saved_model:
            yield self._run.split[0]
        elif not self._groups:
            yield (
                f"No groups were kept apart. If several {self._noun}s come from one patient, slide "
                "or plate, they could lie on both sides of the split. Accuracy on a new one may "
                "then be far lower: name them with --groups."
            )

    def shows(self) -> Iterator[str]:
        run, groups, noun = self._run, self._groups, self._run.source.noun
        if run.of_saved_model:
            among = f", in {groups} groups from {run.grouping}" if groups > 1 else ""
            yield f"How the saved model does on these {noun}s{among}."
            return
        yield (
            f"Accuracy on new groups ({groups} tested, from {run.grouping}). No member was trained "
            "on any part of a group that it was tested on."
            if groups
            else f"Accuracy on further {noun}s from the same sources."
        )
        yield (
            f"Each of {len(run.folds)} folds was scored by a model trained on the others. The "
            "figures describe the recipe, not one saved model."
            if run.folds
            else f"These are training {noun}s, each scored by members that were fitted without it. "
            "The saved model then learnt from them too."
        )

    def does_not_show(self) -> Iterator[str]:
        metrics, groups, training = self._metrics, self._groups, self._run.command == "train"
        if not groups:
            yield "Accuracy on a new patient, slide or plate, which may be far lower."
            yield (
                f"The whole uncertainty, if {self._run.units} share a source: the intervals take "
                "them as independent."
            )
        elif groups < FEWEST_UNITS:
            yield f"How much the figure varies: too few groups ({groups}) for an interval."
        elif groups < _FEW_GROUPS:
            yield f"A precise figure. With so few groups ({groups}), even intervals are rough."
        if training and groups == 1:
            yield "That confidence carries over: it was calibrated within this one group."
        if metrics.unit == "group":
            yield "How often a single tile's label is right: no tile had a label of its own."
        if training:
            yield "A figure to publish: the same data chose some settings. Use crossval for that."
        if absent := [name for name, result in metrics.per_class.items() if not result.images]:
            which = listed(absent) if len(absent) <= _NAMED else f"{len(absent)} classes"
            yield f"Anything about {which}, of which no {self._noun} was tested."
        if metrics.failed:
            yield f"Anything about the images that could not be scored ({metrics.failed:,})."
        yield "Accuracy with another laboratory's scanner, stain or preparation."

    def findings(self) -> Iterator[str]:
        metrics = self._metrics
        if (rule := self._run.model.manifest.bags) and metrics.unit == "group":
            whose = "In the last fold, a" if self._run.folds else "A"
            yield f"{whose} group's answer comes from {rule.aggregator.describe(metrics.classes)}."
        if groups := metrics.by_group:
            right = Digits().with_span(groups.accuracy, groups.intervals["accuracy"])
            yield f"With one answer for each of the {groups.groups} groups, {right} were right."
        yield self._baseline()
        yield self._weakest()
        if len(metrics.members) > 1:
            yield self._gain()
        yield from self._flags()
        if metrics.likely_mislabels:
            yield (
                f"Worth a second look: {counted(metrics.likely_mislabels, 'label')} that may be "
                "wrong."
            )
        if metrics.learning_curve:
            yield self.more_labels

    def _baseline(self) -> str:
        metrics = self._metrics
        line = (
            f"Always guessing the commonest class would score {self._percent(metrics.commonest)}."
        )
        if metrics.cutoff:
            return f"{self._percent(metrics.accuracy)} of all labels were right. {line}"
        low, _ = metrics.intervals["accuracy"] or (metrics.accuracy, None)
        return line if low > metrics.commonest else f"{line} The model is not shown to do better."

    def _weakest(self) -> str:
        metrics = self._metrics
        recalls = {name: r.recall for name, r in metrics.per_class.items() if r.recall is not None}
        name = min(recalls, key=recalls.__getitem__)
        if recalls[name] == 1:
            return f"No {self._noun} of any class was missed."
        result = metrics.per_class[name]
        found = Digits.for_data(result.images, result.recall_interval).percent(result.recall)
        line = (
            f"The weakest class is {name}: {found} of its {counted(result.images, self._noun)} "
            "were found."
        )
        if len(metrics.classes) == 2:
            return line
        row = zip(metrics.confusion[metrics.classes.index(name)], metrics.classes, strict=True)
        _, other = max(cell for cell in row if cell[1] != name)
        return f"{line} The rest were most often taken for {other}."

    def _gain(self) -> str:
        best = self._metrics.against_best
        low, high = best.interval or (0, 0)
        outcome = (
            "beats" if low > 0 else "is worse than" if high < 0 else "is not shown to differ from"
        )
        which = "Without its cut-off, the" if self._metrics.cutoff else "The"
        return (
            f"{which} ensemble {outcome} a single member picked before the test, which gets "
            f"{self._percent(best.accuracy)} of the same {self._noun}s right."
        )

    def _flags(self) -> Iterator[str]:
        metrics, review, percent = self._metrics, self._metrics.review, Digits().percent
        points = round(100 * metrics.calibration_error)
        size = counted(points, "point") if points else "under a point"
        gap = f"Confidence and accuracy differ by {size} on average"
        if metrics.calibration_error <= WELL_CALIBRATED:
            yield f"{gap}, so confidence can be read as a probability."
        elif not metrics.miscalibrated:
            yield f"{gap}, which with so few {self._noun}s may be chance."
        else:
            yield f"{gap}, so confidence cannot be read as a probability here."
        if (
            review.share
            and review.mistakes_caught is not None
            and review.accuracy_of_rest is not None
        ):
            yield (
                f"Checking the {percent(review.share)} of {self._noun}s marked for review would "
                f"catch {percent(review.mistakes_caught)} of the mistakes, and leave the rest "
                f"{self._percent(review.accuracy_of_rest)} right."
            )
        if metrics.novel:
            yield (
                f"{percent(metrics.novel)} were novel, or unlike the training images: "
                f'"{DO_NOT_TRUST}".'
            )

    @property
    def more_labels(self) -> str:
        """Answer from the last doubling of the labels, since the next seldom gains more."""
        if not (curve := self._metrics.learning_curve):
            return "There is no learning curve for this model."
        series, classes = curve.more_units, len(self._metrics.classes)
        if series.steps[-1].balanced_accuracy < 1 / classes + _WORTHWHILE:
            return (
                "The learning curve cannot tell whether more labels would help: it stays at chance."
            )
        low, high = series.gain_interval or (-1, 1)
        if series.steps[-2].balanced_accuracy > 1 - _SLIGHT or high < _WORTHWHILE:
            return "More labels of the same kind would add little."
        if low <= 0:
            return "These data are too few to tell whether more labels would help."
        what = "More labels" if curve.unit == "images" else f"Labels from more {curve.unit}"
        sure = (
            series.gain >= _SLIGHT
            and 2 * curve.used > curve.available
            and not self._is_poor(series)
        )
        return f"{what} {'would probably help' if sure else 'may help'}."

    def _is_poor(self, series: LearningSeries) -> bool:
        own = self._run.model.manifest.training.held_out.balanced_accuracy or 0
        return series.steps[-1].balanced_accuracy < own - _POOR_STAND_IN

    def learning(self) -> Iterator[str]:
        """Say what `more_labels` rests on."""
        run, training = self._run, self._run.model.manifest.training
        if not (curve := self._metrics.learning_curve):
            yield (
                "A student learns from its teacher, whose report has one."
                if training.distillation
                else "It was trained by an earlier version, or on too few labels to halve them."
            )
            return
        noun, series = "group" if run.model.manifest.bags else run.source.noun, curve.more_units
        half, full = series.steps[-2:]
        gained = Digits().points_with_span
        units = f" ({half.units:,} to {full.units:,} {curve.unit})" * (
            full.units < full.labels and curve.unit != "images"
        )
        yield (
            f"Going from {half.labels:,} to {full.labels:,} labelled {noun}s{units} changed the "
            f"mean class accuracy by {gained(series.gain, series.gain_interval)}. The next "
            "doubling usually gains less than the last."
        )
        if each := curve.more_of_each:
            yield (
                f"Doubling the {noun}s within the same {curve.unit} changed it by "
                f"{gained(each.gain, each.gain_interval)}."
            )
        if curve.used < curve.available:
            yield (
                f"To save time the curve draws on {curve.used:,} of the {curve.available:,} "
                f"{noun}s. With all of them, there is probably less to gain."
            )
        if training.adapted_from:
            yield (
                "The curve learns from this laboratory's labels alone, so it gains more than the "
                "adapted model would."
            )
        elif self._is_poor(series):
            yield (
                "The curve's classifier does much worse than the model, so it is only a rough "
                "guide."
            )
