from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
from sklearn import metrics as oracle

from bioensemble.training.evaluation.report.plots import (
    plot_precision,
    plot_reliability,
    plot_review,
    plot_roc,
)
from bioensemble.training.evaluation.report.svg import BLUE, width_of, wrapped
from bioensemble.training.metrics.digits import Digits


def labelled(confidence, right, review_below):
    confidence = np.array(confidence)
    review = confidence < review_below
    return SimpleNamespace(confidence=confidence, right=np.array(right, bool), review=review)


def in_percent(root, xs, ys):
    """Read places off the plot as a person would, by the ticks."""
    ticks = [text for text in root.findall("{*}text") if text.text.endswith("%")]

    def read(places, axis, anchor, offset):
        own = [tick for tick in ticks if tick.get("text-anchor") == anchor]
        pairs = sorted((float(tick.get(axis)) - offset, float(tick.text[:-1])) for tick in own)
        return np.interp(np.array(places, float), *zip(*pairs, strict=True))

    return read(xs, "x", "middle", 0), read(ys, "y", "end", 3)


def dots_in_percent(drawing):
    root = ElementTree.fromstring(str(drawing))
    return [in_percent(root, dot.get("cx"), dot.get("cy")) for dot in root.findall("{*}circle")]


@pytest.mark.parametrize(
    ("plot", "area", "dot"),
    [
        (plot_roc, oracle.roc_auc_score, (30, 80)),
        (plot_precision, oracle.average_precision_score, (80, 40)),
    ],
)
def test_a_curve_encloses_scikit_learns_area_and_marks_the_cutoff(plot, area, dot):
    random = np.random.default_rng(0)
    positive = random.random(200) < 0.2
    scores = (positive + random.normal(size=200)).round(1)  # With ties.
    figures = {"sensitivity": 0.8, "specificity": 0.7, "ppv": 0.4, "prevalence": 0.2}
    result = SimpleNamespace(
        **figures, auc=0.5, average_precision=0.5, intervals=dict.fromkeys(figures)
    )
    drawing = plot({"a": (scores, positive, result)}, Digits(), marked=True)
    root = ElementTree.fromstring(str(drawing))
    points = root.find(f"{{*}}polyline[@stroke='{BLUE}']").get("points").split()
    xs, ys = in_percent(root, *zip(*(point.split(",") for point in points), strict=True))
    assert abs(np.trapezoid(ys, xs)) / 100**2 == pytest.approx(area(positive, scores), abs=0.003)
    assert dots_in_percent(drawing) == [pytest.approx(dot, abs=0.1)]


@pytest.mark.parametrize("name", ["a" * 90, "very long name " * 6 + "end", "非典型鳞状细胞" * 5])
def test_a_long_name_is_wrapped_and_never_cut(name):
    lines = wrapped(name, 100)
    assert "".join(lines).replace(" ", "") == name.replace(" ", "")
    assert max(map(width_of, lines)) <= 100


@pytest.mark.parametrize(
    ("share", "count", "interval", "written"),
    [
        (0.9833, 60, (0.91, 1), "98"),
        (0.9532, 5000, (0.947, 0.959), "95.3"),
        (0.7532, 5000, (0.6, 0.9), "75"),  # Of few groups.
        (0.998, 500, (0.99, 1), "99.8"),
        (0.0001, 10_000, (0, 0.001), "0.01"),
        (1, 5000, (0.999, 1), "100"),
    ],
)
def test_a_share_has_the_decimals_that_the_data_bear(share, count, interval, written):
    assert Digits.for_data(count, interval).percent(share) == f"{written}\N{NO-BREAK SPACE}%"


def test_a_dot_stands_at_its_images_confidence_and_accuracy():
    dots = dots_in_percent(plot_reliability(labelled([0.75] * 10, [1] * 6 + [0] * 4, 0)))
    assert dots == [pytest.approx((75, 60), abs=0.1)]


@pytest.mark.parametrize(("wrong", "accuracy"), [(0, 100), (3, 100), (12, 95), (50, 0)])
def test_the_mark_for_review_stands_at_its_share_and_the_accuracy_of_the_rest(wrong, accuracy):
    images = labelled(np.arange(50) / 50, np.arange(50) >= wrong, 0.2)
    assert dots_in_percent(plot_review(images)) == [pytest.approx((20, accuracy), abs=0.1)]


def test_there_is_no_such_mark_if_all_are_for_review():
    assert dots_in_percent(plot_review(labelled([0.5, 0.6], [0, 1], 1))) == []
