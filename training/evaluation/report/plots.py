"""The report's plots, and the names under which its figures are saved."""

from collections.abc import Callable

import numpy as np
from sklearn.metrics import precision_recall_curve, roc_curve

from ....models.learning_curve import LearningCurve
from ...metrics.digits import Digits
from ...metrics.measures import Flags, Floats, reliability
from ...metrics.predictions import LabelledPredictions
from ...metrics.screening import Screening, sides
from ...metrics.summary import Metrics
from .axes import Axes, Axis
from .matrices import agreement_matrix, confusion_matrix
from .subject import Evaluation
from .svg import BLUE, INK, ORANGE, Drawing

FIGURES = (
    *("roc", "precision-recall", "cutoff-roc", "cutoff-precision-recall"),
    *("confusion", "confusion-groups", "learning-curve", "reliability", "review", "members"),
)
# After Okabe and Ito, whose colours colour-blind readers tell apart, but without their yellow.
_COLOURS = (BLUE, ORANGE, "#009e73", "#cc79a7", "#56b4e9", "#e69f00", "#6a4c93", INK)
_PALE = "#c9cfd5"
_WEAKEST = 5
_POINTS = 400

Tests = dict[str, tuple[Floats, Flags, Screening]]
"""By its name: each test's scores, who is positive, and its figures."""


def draw_figures(evaluation: Evaluation) -> dict[str, Drawing]:
    """Give those of `FIGURES` that this run has."""
    labelled, metrics, digits = evaluation.judged, evaluation.metrics, evaluation.digits
    figures: dict[str, Drawing] = {}
    for prefix, tests in (
        ("", _classes(labelled, metrics)),
        ("cutoff-", _cutoff(labelled, metrics)),
    ):
        if tests:
            figures[f"{prefix}roc"] = plot_roc(tests, digits, marked=bool(prefix))
            figures[f"{prefix}precision-recall"] = plot_precision(
                tests, digits, marked=bool(prefix)
            )
    figures["confusion"] = confusion_matrix(metrics.classes, metrics.confusion).draw()
    if groups := metrics.by_group:
        figures["confusion-groups"] = confusion_matrix(metrics.classes, groups.confusion).draw()
    if metrics.learning_curve:
        noun = "group" if evaluation.model.manifest.bags else evaluation.source.noun
        figures["learning-curve"] = plot_learning(metrics.learning_curve, noun)
    if len(metrics.members) > 2:
        figures["members"] = agreement_matrix(metrics.yules_q).draw()
    return figures | {"reliability": plot_reliability(labelled), "review": plot_review(labelled)}


def _classes(labelled: LabelledPredictions, metrics: Metrics) -> Tests:
    return {
        name: (labelled.probabilities[:, target], labelled.y_true == target, result)
        for target, (name, result) in enumerate(metrics.per_class.items())
        if result.auc is not None
    }


def _cutoff(labelled: LabelledPredictions, metrics: Metrics) -> Tests:
    if not (cutoff := metrics.cutoff) or cutoff.auc is None:
        return {}
    scores, positive, _ = sides(labelled, cutoff.positive)
    return {" or ".join(cutoff.positive): (scores, positive, cutoff)}


def plot_roc(tests: Tests, digits: Digits, *, marked: bool) -> Axes:
    """With `marked`, a dot and its intervals show where the cut-off stands."""
    across = Axis.of_shares("False alarms (1 \N{MINUS SIGN} specificity)")
    axes = Axes("ROC curve", across, Axis.of_shares("Sensitivity"))
    axes.guide([0, 1], [0, 1])

    def curve(positive: Flags, scores: Floats) -> tuple[Floats, Floats]:
        alarms, found, _ = roc_curve(positive, scores)
        return alarms, found

    _draw_tests(axes, tests, curve, "auc", "AUC", digits)
    for *_, result in tests.values() if marked else ():
        _mark_cutoff(axes, result, "specificity", "sensitivity")
    return axes


def plot_precision(tests: Tests, digits: Digits, *, marked: bool) -> Axes:
    up = Axis.of_shares("Precision (positive predictive value)")
    axes = Axes("Precision-recall curve", Axis.of_shares("Recall (sensitivity)"), up)

    def curve(positive: Flags, scores: Floats) -> tuple[Floats, Floats]:
        """Draw steps, whose area is the average precision. Straight lines would flatter."""
        precision, recall, _ = precision_recall_curve(positive, scores)
        return np.repeat(recall, 2)[1:-1], np.repeat(precision[:-1], 2)

    _draw_tests(axes, tests, curve, "average_precision", "average precision", digits)
    for *_, result in tests.values() if marked else ():
        axes.guide([0, 1], [result.prevalence] * 2)
        _mark_cutoff(axes, result, "sensitivity", "ppv")
    return axes


def _draw_tests(
    axes: Axes,
    tests: Tests,
    curve: Callable[[Flags, Floats], tuple[Floats, Floats]],
    area: str,
    called: str,
    digits: Digits,
) -> None:
    """Give each a colour or, if they are too many, only those with the least area."""
    areas = {name: getattr(result, area) for name, (*_, result) in tests.items()}
    named = (
        list(tests)
        if len(tests) <= len(_COLOURS)
        else sorted(areas, key=areas.__getitem__)[:_WEAKEST]
    )
    colours = dict(zip(named, _COLOURS, strict=False))
    for name in sorted(tests, key=colours.__contains__):
        scores, positive, _ = tests[name]
        width = 1.6 if name in colours else 0.7
        axes.line(*curve(positive, scores), colours.get(name, _PALE), width)
    axes.legend(
        [(c, f"{name}: {called} {digits.index(areas[name])}") for name, c in colours.items()]
    )
    if others := len(tests) - len(named):
        axes.legend([(_PALE, f"The other {others} classes, which do better")])


def _mark_cutoff(axes: Axes, result: Screening, across: str, up: str) -> None:
    x, y = getattr(result, across), getattr(result, up)
    if x is None or y is None:
        return
    xs = np.array([x, *(result.intervals[across] or (x, x))])
    xs = 1 - xs if across == "specificity" else xs
    axes.line(xs[1:], [y, y], ORANGE, 1.2)
    axes.line([xs[0]] * 2, result.intervals[up] or (y, y), ORANGE, 1.2)
    axes.dot(xs[0], y, ORANGE)
    axes.legend([(ORANGE, "At the cut-off, with 95 % intervals")], "dot")


def plot_learning(curve: LearningCurve, noun: str) -> Axes:
    """Each step to the right doubles the labels."""
    series = {BLUE: curve.more_units} | ({ORANGE: curve.more_of_each} if curve.more_of_each else {})
    steps = [step for each in series.values() for step in each.steps]
    places, scores = np.log2([s.labels for s in steps]), [s.balanced_accuracy for s in steps]
    ticks = {float(np.log2(step.labels)): f"{step.labels:,}" for step in curve.more_units.steps}
    across = Axis(f"Labelled {noun}s to learn from", places.min() - 0.3, places.max() + 0.3, ticks)
    up = Axis.of_shares("Mean class accuracy", min(*scores, max(scores) - 0.04), max(scores))
    axes = Axes("Learning curve", across, up)
    for colour, each in reversed(series.items()):
        points = [(np.log2(step.labels), step.balanced_accuracy) for step in each.steps]
        xs, ys = np.transpose(points)
        axes.line(xs, ys, colour, 1.6)
        for x, y in points:
            axes.dot(x, y, colour, 3.5)
    if curve.more_of_each:
        whole = f"More {curve.unit}, up to {curve.more_units.steps[-1].units:,}"
        axes.legend([(BLUE, whole), (ORANGE, f"More {noun}s from the same {curve.unit}")])
    return axes


def plot_reliability(labelled: LabelledPredictions) -> Axes:
    """Plot accuracy against confidence, with a dot whose area grows with its images."""
    counts, promised, kept = reliability(labelled.confidence, labelled.right)
    axes = Axes("Reliability", Axis.of_shares("Confidence"), Axis.of_shares("Accuracy"))
    axes.guide([0, 1], [0, 1])
    for x, y, area in zip(promised, kept, 20 + 200 * np.sqrt(counts / counts.max()), strict=True):
        axes.dot(x, y, BLUE, area**0.5 / 2)
    return axes


def plot_review(labelled: LabelledPredictions) -> Axes:
    """Plot the accuracy of the images that remain, as the least confident are reviewed."""
    right = labelled.right[np.argsort(labelled.confidence)]
    remaining = np.cumsum(right[::-1])[::-1] / np.arange(len(right), 0, -1)
    # The last few images would make the curve jump about.
    reviewed = np.unique(np.linspace(0, 0.9 * len(right), _POINTS).astype(int))
    unmarked = labelled.right[~labelled.review]
    lowest = min(remaining[reviewed].min(), unmarked.mean() if len(unmarked) else 1, 0.98)
    across = Axis.of_shares("Share reviewed, least confident first")
    axes = Axes("What review buys", across, Axis.of_shares("Accuracy of the rest", lowest))
    axes.line(reviewed / len(right), remaining[reviewed], BLUE, 1.6)
    if len(unmarked):
        axes.dot(labelled.review.mean(), unmarked.mean(), ORANGE)
        axes.legend([(ORANGE, "Those marked for review")], "dot")
    return axes
