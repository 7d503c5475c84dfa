import numpy as np
import pytest
from scipy.special import expit

from bioensemble.models.bags import BagAggregator, BagRule
from bioensemble.models.batch.totals import Totals
from bioensemble.models.prediction import Prediction

CLASSES = ["normal", "tumour"]
TOP_TWO = BagAggregator(tiles=2, background=0)


def tiles_of(odds, novel=()):
    return [
        Prediction.of(str(n), CLASSES, expit([-x, x]), {}, review=False, novel=n in novel)
        for n, x in enumerate(odds)
    ]


def conclude(tiles, aggregator=TOP_TWO):
    rule = BagRule(aggregator=aggregator, factor=2, offsets=(0, -1), sizes=(4, 6))
    return rule.conclude("p", tiles, review_below=0.7)


@pytest.mark.parametrize(
    ("aggregator", "pooled", "deciding"),
    [
        (TOP_TWO, 3, "31"),
        (BagAggregator(tiles=9, background=0), -0.6, "31024"),
        (BagAggregator(share=0.5, background=0), 4 / 3, "310"),
        (BagAggregator(tiles=1), (4 - 4) / 2, "4"),
        (BagAggregator(), -0.6, "42013"),
    ],
)
def test_the_answer_is_the_calibrated_mean_of_the_top_log_odds(aggregator, pooled, deciding):
    answer = conclude(tiles_of([-2, 2, -3, 4, -4]), aggregator)
    assert answer.probabilities["tumour"] == pytest.approx(expit(2 * pooled - 1))
    assert "".join(tile.name for tile in answer.deciding) == deciding


def test_a_share_under_one_percent_is_named_as_it_is():
    said = BagAggregator(share=0.003).describe(CLASSES)
    assert said == "its top 0.3 % of tiles for each class"


def test_a_novel_run_of_bags_is_warned_of_but_not_sent_to_adapt():
    tiles = tiles_of([5, 5, -5, -5, -5, -5], novel=range(6))
    said = " ".join(Totals(tiles).summarise(CLASSES, 0.02, Totals([conclude(tiles)])))
    assert ("normal: 0   tumour: 1" in said, "6 of 6" in said, "adapt" in said) == (1, 1, 0)


@pytest.mark.parametrize(("size", "review"), [(1, True), (2, False), (12, False), (13, True)])
def test_a_group_of_quite_another_size_is_for_review(size, review):
    assert conclude(tiles_of([5] * size)).review == review


def test_a_group_is_novel_if_half_of_it_is_or_all_that_speaks_for_a_lesion():
    lesion, normal = [5, 5, -5, -5, -5, -5], np.linspace(-3, -5, 6)
    assert [conclude(tiles_of(lesion, n)).novel for n in ([0], [0, 1], [3, 4, 5])] == [0, 1, 1]
    assert not conclude(tiles_of(normal, [0, 1])).novel


def test_certain_tiles_and_lost_ones_do_no_harm():
    lost = Prediction.failed("x", "damaged")
    answer = conclude([*tiles_of([800, 800, -800]), lost])
    assert (answer.label, answer.confidence, answer.review) == ("tumour", 1, True)
    assert conclude([lost]).error == "None of its tiles could be scored."
