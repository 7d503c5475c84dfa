"""What the figures come to, for a reader who is no statistician."""

from dataclasses import dataclass

from ....models.prediction import DO_NOT_TRUST
from ...metrics.intervals import FEWEST_UNITS
from ...metrics.summary import WELL_CALIBRATED, Metrics
from .subject import Evaluation

_FEW_GROUPS = 20


@dataclass(frozen=True)
class Verdict:
    """Sentences. They name classes and members, but no image or group."""

    headline: str
    shows: list[str]
    does_not_show: list[str]
    findings: list[str]


def percent(fraction: float | None) -> str:
    return "\N{EN DASH}" if fraction is None else f"{100 * fraction:.1f}\N{NO-BREAK SPACE}%"


def reach_verdict(evaluation: Evaluation, metrics: Metrics) -> Verdict:
    headline = (
        f"{percent(metrics.accuracy)} of {metrics.images:,} {metrics.unit}s got the right label."
    )
    if span := metrics.intervals["accuracy"]:
        headline += f"\nThe 95 % interval is {percent(span[0])} to {percent(span[1])}."
    findings = [_baseline(metrics), _weakest(metrics), _gain(metrics), *_flags(metrics)]
    findings = [*_of_groups(evaluation, metrics), *findings]
    return Verdict(
        headline, _shows(evaluation, metrics), _does_not_show(evaluation, metrics), findings
    )


def _of_groups(evaluation: Evaluation, metrics: Metrics) -> list[str]:
    if (rule := evaluation.model.manifest.bags) and metrics.unit == "group":
        whose = "In the last fold, a" if evaluation.command == "crossval" else "A"
        return [f"{whose} group's answer comes from {rule.aggregator.describe(metrics.classes)}."]
    if not (groups := metrics.by_group):
        return []
    line = (
        f"With one answer for each group, {percent(groups.accuracy)} of {groups.groups} were right"
    )
    span = groups.intervals["accuracy"]
    return [line + (f" (95 % interval {percent(span[0])} to {percent(span[1])})." if span else ".")]


def _shows(evaluation: Evaluation, metrics: Metrics) -> list[str]:
    groups = len(metrics.per_group)
    if evaluation.command == "evaluate":
        among = f", in {groups} groups from {evaluation.grouping}" if groups > 1 else ""
        return [f"How the saved model does on these images{among}."]
    how = (
        f"Each of {len(metrics.folds)} folds was scored by a model trained on the others. "
        "The figures describe the recipe, not one saved model."
        if evaluation.command == "crossval"
        else "These are training images that the members were fitted without. The saved model's "
        "SVMs then learnt from them too."
    )
    if not groups:
        return ["Accuracy on further images from the same sources.", how]
    return [
        f"Accuracy on new groups ({groups} tested, from {evaluation.grouping}): no member was "
        "trained on an image from the group that it was tested on.",
        how,
    ]


def _does_not_show(evaluation: Evaluation, metrics: Metrics) -> list[str]:
    groups, lines = len(metrics.per_group), list(evaluation.split[1:])
    if evaluation.command == "evaluate":
        lines.append(evaluation.split[0])
    elif not groups:
        lines.append(
            "Accuracy on a new patient, slide or plate, which may be far lower. No groups were "
            "kept apart, so images of one could lie on both sides of the split."
        )
    if not groups:
        lines.append("The whole uncertainty, if images share a source: they count as independent.")
    elif groups < FEWEST_UNITS:
        lines.append(f"How much the figure varies: too few groups ({groups}) for an interval.")
    elif groups < _FEW_GROUPS:
        lines.append(f"A precise figure. With so few groups ({groups}), even intervals are rough.")
    if evaluation.command == "train" and groups == 1:
        lines.append("That confidence carries over: it was calibrated within this one group.")
    if metrics.unit == "group":
        lines.append("How often a single tile's label is right: no tile had a label of its own.")
    if evaluation.command == "train":
        lines.append(
            "A figure to publish: some settings were chosen nearby. Use crossval for that."
        )
    if absent := [name for name, result in metrics.per_class.items() if not result.images]:
        lines.append(f"Anything about {', '.join(absent)}, of which no {metrics.unit} was tested.")
    if metrics.failed:
        lines.append(f"Anything about the images that could not be scored ({metrics.failed:,}).")
    return [*lines, "Accuracy with another laboratory's scanner, stain or preparation."]


def _baseline(metrics: Metrics) -> str:
    commonest = metrics.commonest
    line = f"Always guessing the commonest class would score {percent(commonest)}."
    low, _ = metrics.intervals["accuracy"] or (metrics.accuracy, None)
    return line if low > commonest else f"{line} The model is not shown to do better."


def _weakest(metrics: Metrics) -> str:
    recalls = {name: r.recall for name, r in metrics.per_class.items() if r.recall is not None}
    name = min(recalls, key=recalls.__getitem__)
    if recalls[name] == 1:
        return f"No {metrics.unit} of any class was missed."
    row = zip(metrics.confusion[metrics.classes.index(name)], metrics.classes, strict=True)
    _, other = max(cell for cell in row if cell[1] != name)
    return (
        f"The weakest class is {name}: {percent(recalls[name])} of its {metrics.unit}s were found, "
        f"and the rest were most often taken for {other}."
    )


def _gain(metrics: Metrics) -> str:
    best = metrics.against_best
    low, high = best.interval or (0, 0)
    outcome = "beats" if low > 0 else "is worse than" if high < 0 else "is not shown to differ from"
    return f"The ensemble {outcome} its best member, which scores {percent(best.accuracy)}."


def _flags(metrics: Metrics) -> list[str]:
    review, error = metrics.review, metrics.calibration_error
    gap = f"Confidence and accuracy differ by {100 * error:.1f} points on average"
    if error <= WELL_CALIBRATED:
        lines = [f"{gap}, so confidence can be read as a probability."]
    elif not metrics.miscalibrated:
        lines = [f"{gap}, which with so few {metrics.unit}s may be chance."]
    else:
        lines = [f"{gap}, so confidence cannot be read as a probability here."]
    if review.mistakes_caught is not None and review.accuracy_of_rest is not None:
        lines.append(
            f"Checking the {percent(review.share)} of {metrics.unit}s marked for review would "
            f"catch {percent(review.mistakes_caught)} of the mistakes, and leave the rest "
            f"{percent(review.accuracy_of_rest)} right."
        )
    novel = f'{percent(metrics.novel)} were novel, or unlike the training images: "{DO_NOT_TRUST}".'
    return [*lines, novel]
