from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest

from bioensemble.training.evaluation.report.plots import plot_reliability, plot_review


def labelled(confidence, right, review_below):
    confidence = np.array(confidence)
    review = confidence < review_below
    return SimpleNamespace(confidence=confidence, right=np.array(right, bool), review=review)


def dots_in_percent(svg):
    """Read each dot off the plot as a person would, by the ticks."""
    root = ElementTree.fromstring(svg)
    ticks = [text for text in root.iter("text") if (text.text or "").endswith("%")]

    def read(place, axis, anchor, offset):
        own = [tick for tick in ticks if tick.get("text-anchor") == anchor]
        pairs = sorted((float(tick.get(axis)) - offset, float(tick.text[:-1])) for tick in own)
        return np.interp(float(place), *zip(*pairs, strict=True))

    return [
        (read(dot.get("cx"), "x", "middle", 0), read(dot.get("cy"), "y", "end", 3))
        for dot in root.iter("circle")
    ]


def test_a_dot_stands_at_its_images_confidence_and_accuracy():
    dots = dots_in_percent(plot_reliability(labelled([0.75] * 10, [1] * 6 + [0] * 4, 0)))
    assert dots == [pytest.approx((75, 60), abs=0.1)]


@pytest.mark.parametrize(("wrong", "accuracy"), [(0, 100), (3, 100), (12, 95), (50, 0)])
def test_the_mark_for_review_stands_at_its_share_and_the_accuracy_of_the_rest(wrong, accuracy):
    images = labelled(np.arange(50) / 50, np.arange(50) >= wrong, 0.2)
    assert dots_in_percent(plot_review(images)) == [pytest.approx((20, accuracy), abs=0.1)]


def test_there_is_no_such_mark_if_all_are_for_review():
    assert dots_in_percent(plot_review(labelled([0.5, 0.6], [0, 1], 1))) == []
