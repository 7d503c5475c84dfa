from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax
from sklearn import metrics as oracle

from bioensemble.models import Prediction
from bioensemble.models.cutoff import Cutoff
from bioensemble.training.metrics import intervals
from bioensemble.training.metrics.intervals import (
    mean_interval,
    share_interval,
)
from bioensemble.training.metrics.measures import Measures, calibration_error, calibration_noise
from bioensemble.training.metrics.predictions import LabelledPredictions
from bioensemble.training.metrics.screening import CutoffResult
from bioensemble.training.metrics.summary import Metrics

CLASSES = "abc"


def sure(label, confidence=0.8):
    return {name: confidence if name == label else (1 - confidence) / 2 for name in CLASSES}


def cases(truths, said, members=None, **more):
    """Spell a label for each image as one letter of a word, and one that failed as '!'."""
    members = members or {"m": said}
    predictions = [
        Prediction.failed("", "is empty")
        if label == "!"
        else Prediction("", label, 0.8, sure(label), {m: sure(v[n]) for m, v in members.items()})
        for n, label in enumerate(said)
    ]
    return LabelledPredictions(
        classes=list(CLASSES),
        predictions=predictions,
        y_true=np.array(list(map(CLASSES.index, truths))),
        units=np.array(more.get("groups", range(len(said)))),
        best_members=[next(iter(members))] * len(said),
        **more,
    )


def test_a_table_worked_by_hand():
    table = cases("aaaabba", "aaabbb!", {"m": "aaaaaaa"}, folds=list("1112222"))
    metrics = Metrics.of(table, ordered=False)
    assert (metrics.images, metrics.failed) == (6, 1)
    assert metrics.confusion == [[3, 1, 0], [0, 2, 0], [0, 0, 0]]
    assert metrics.accuracy == pytest.approx(5 / 6)
    assert metrics.balanced_accuracy == pytest.approx((3 / 4 + 1) / 2)
    assert metrics.macro_f1 == pytest.approx((6 / 7 + 4 / 5) / 2)
    assert metrics.kappa == pytest.approx((5 / 6 - 1 / 2) / (1 / 2))
    assert metrics.calibration_error == pytest.approx(5 / 6 - 0.8)
    assert metrics.members == pytest.approx({"m": 4 / 6})
    assert metrics.against_best.gain == pytest.approx(1 / 6)
    assert metrics.folds == pytest.approx({"1": 1, "2": 2 / 3})
    assert [c.precision for c in metrics.per_class.values()] == [1, pytest.approx(2 / 3), None]


@pytest.mark.parametrize("seed", range(5))
def test_weighted_measures_are_scikit_learns(seed):
    random = np.random.default_rng(seed)
    truth = random.integers(3, size=80)
    rows = softmax((np.eye(3)[truth] + random.normal(size=(80, 3))).round(), axis=1)  # With ties.
    said, weights = rows.argmax(axis=1), random.integers(3, size=80) * 1.0
    predictions = [
        Prediction("", CLASSES[s], r.max(), dict(zip(CLASSES, r, strict=True)))
        for s, r in zip(said, rows, strict=True)
    ]
    table = LabelledPredictions(
        classes=CLASSES, predictions=predictions, y_true=truth, units=np.arange(80), best_members=()
    )
    weighted = {"sample_weight": weights}
    together, *each = (
        {name: row[0] for name, row in figures.items()}
        for figures in Measures(table)(weights[:, None])
    )
    for n, own in enumerate(each):
        of_class = {
            "sensitivity": oracle.recall_score(truth == n, said == n, **weighted),
            "specificity": oracle.recall_score(truth != n, said != n, **weighted),
            "ppv": oracle.precision_score(truth == n, said == n, **weighted),
            "npv": oracle.precision_score(truth != n, said != n, **weighted),
            "auc": oracle.roc_auc_score(truth == n, rows[:, n], **weighted),
            "average_precision": oracle.average_precision_score(truth == n, rows[:, n], **weighted),
        }
        assert {name: own[name] for name in of_class} == pytest.approx(of_class)
    assert together == pytest.approx(
        {
            "accuracy": oracle.accuracy_score(truth, said, **weighted),
            "balanced_accuracy": oracle.balanced_accuracy_score(truth, said, **weighted),
            "macro_f1": oracle.f1_score(truth, said, average="macro", **weighted),
            "kappa": oracle.cohen_kappa_score(truth, said, **weighted),
            "quadratic_kappa": oracle.cohen_kappa_score(
                truth, said, weights="quadratic", **weighted
            ),
            "auc": oracle.roc_auc_score(truth, rows, multi_class="ovr", **weighted),
        }
    )


def test_calibration_error_weighs_each_bin_by_its_images():
    confidence, right = np.array([0.55, 0.55, 0.55, 1]), np.array([True, False, False, True])
    assert calibration_error(confidence, right) == pytest.approx(3 / 4 * (0.55 - 1 / 3))


def test_intervals_over_ten_groups_are_about_as_wide_as_students():
    means = np.random.default_rng(0).normal(size=10)
    units = np.repeat(range(10), 30)
    found = mean_interval(means[units], units)
    assert found == pytest.approx(stats.ttest_1samp(means, 0).confidence_interval(), abs=0.08)


def test_mistakes_that_gather_in_one_group_widen_the_interval():
    truths, said = "ab" * 100, "c" * 20 + "ab" * 90
    by_image = Metrics.of(cases(truths, said), ordered=False)
    grouped = Metrics.of(
        cases(truths, said, groups=[f"p{n // 20}" for n in range(200)]), ordered=False
    )
    assert by_image.intervals["accuracy"] == pytest.approx((0.85, 0.94), abs=0.01)
    assert grouped.intervals["accuracy"][0] <= 0.7
    assert [group.accuracy for group in grouped.per_group.values()] == [0] + [1] * 9


def test_false_alarms_that_gather_in_one_group_widen_specificity_and_ppv():
    truths, said = "ab" * 100, "a" * 20 + "ab" * 90
    by_image, grouped = (
        Metrics.of(cases(truths, said, **more), ordered=False).per_class["a"]
        for more in ({}, {"groups": [f"p{n // 20}" for n in range(200)]})
    )
    assert (grouped.specificity, grouped.ppv) == pytest.approx((90 / 100, 100 / 110))
    assert grouped.bases == {"sensitivity": 100, "specificity": 100, "ppv": 110, "npv": 90}
    for name in ("specificity", "ppv"):
        assert by_image.intervals[name][0] > 0.8 > grouped.intervals[name][0]


@pytest.mark.parametrize("hits", [0, 1, 17, 40])
def test_the_least_interval_is_scipys_wilson(hits):
    expected = stats.binomtest(hits, 40).proportion_ci(method="wilson")
    assert share_interval([], np.arange(40) < hits, np.arange(40)) == pytest.approx(expected)


def test_a_rare_class_widens_the_least_interval_of_the_mean_class_accuracy():
    # A mean of shares of 10 and 90 images varies as one share of 4 / (1/10 + 1/90) = 36 does.
    classes, expected = np.repeat([0, 1], [10, 90]), stats.binomtest(36, 36)
    found = share_interval([], np.ones(100, bool), np.arange(100), classes)
    assert found == pytest.approx(expected.proportion_ci(method="wilson"))


def test_resampling_in_blocks_changes_no_figure(monkeypatch):
    table = cases("abc" * 20, "abb" * 10 + "cbc" * 10)
    whole = Metrics.of(table, ordered=True)
    monkeypatch.setattr(intervals, "_BLOCK", 60 * 37)
    assert Metrics.of(table, ordered=True) == whole


def test_a_cutoff_sets_its_classes_together_against_the_rest():
    table = cases("aaaaabbbcc", "aaaabcbaaa", folds=list("1212121212"))
    cutoff = Cutoff(positive=("b", "c"), measure="sensitivity", target=0.9, threshold=0.3, cases=5)
    result = CutoffResult.of(table, cutoff, {"1": cutoff, "2": cutoff})
    # A b that is taken for a c was still found.
    assert (result.sensitivity, result.specificity) == pytest.approx((2 / 5, 4 / 5))
    assert (result.ppv, result.npv) == pytest.approx((2 / 3, 4 / 7))
    assert result.at_prevalence(0.5) == pytest.approx((result.ppv, result.npv))
    assert result.at_prevalence(0.01)[0] == pytest.approx(4 / (4 + 198))
    assert [fold.sensitivity for fold in result.folds.values()] == pytest.approx([1 / 2, 1 / 3])
    assert [fold.specificity for fold in result.folds.values()] == pytest.approx([2 / 3, 1])


def test_what_a_cutoff_costs_in_accuracy_is_not_held_against_the_ensemble():
    table = cases("aaaaaaaabb", "aaaaaaaabb")
    alarms = [replace(prediction, label="b") for prediction in table.predictions]
    cutoff = Cutoff(positive=("b",), measure="sensitivity", target=0.9, threshold=0.05, cases=5)
    metrics = Metrics.of(replace(table, predictions=alarms), ordered=False, cutoff=cutoff)
    assert (metrics.accuracy, metrics.against_best.gain) == (0.2, 0)
    assert not any("guessing" in line for line in metrics.caveats)


def test_a_perfect_score_claims_no_certainty():
    metrics = Metrics.of(cases("ab" * 50, "ab" * 50, groups=list("pqrst" * 20)), ordered=True)
    assert metrics.intervals["accuracy"] == pytest.approx((0.963, 1), abs=0.001)  # Wilson's.
    assert (metrics.quadratic_kappa, metrics.intervals["kappa"]) == (1, None)


def test_four_groups_give_no_interval_and_so_no_winner():
    table = cases("aabb" * 5, "abbb" * 5, {"m": "bbab" * 5}, groups=list("pqrs" * 5))
    metrics = Metrics.of(table, ordered=False)
    assert {*metrics.intervals.values(), metrics.against_best.interval} == {None}


def test_a_class_of_one_group_does_not_drag_the_interval_of_macro_f1_down():
    truths, said = "c" * 20 + "ab" * 90, "c" * 20 + "ab" * 89 + "ac"
    table = cases(truths, said, groups=[str(n // 20) for n in range(200)])
    assert Metrics.of(table, ordered=False).intervals["macro_f1"][0] > 0.9


def test_calibration_noise_is_the_error_of_a_calibrated_model():
    random = np.random.default_rng(0)
    confidence = random.uniform(0.4, 0.9, 100)
    errors = [calibration_error(confidence, random.random(100) < confidence) for _ in range(300)]
    assert calibration_noise(confidence, confidence > 0) == pytest.approx(np.mean(errors), rel=0.1)


def test_yules_q_worked_by_hand():
    members = {"x": "aaaaaabbbb", "y": "aaaabbabbb", "perfect": "a" * 10}
    q = Metrics.of(cases("a" * 10, "a" * 10, members), ordered=False).yules_q
    assert q["x"] == {"y": pytest.approx((4 * 3 - 2 * 1) / (4 * 3 + 2 * 1)), "perfect": None}


@pytest.mark.parametrize(("count", "p"), [(5, None), (6, 2 / 2**6)])
def test_wilcoxons_test_is_given_only_where_it_could_find_something(count, p):
    groups = [str(group) for group in range(count) for _ in range(group + 2)]
    alone = "".join("b" + "a" * (group + 1) for group in range(count))
    table = cases("a" * len(groups), "a" * len(groups), {"m": alone}, groups=groups)
    test = Metrics.of(table, ordered=False).against_best.wilcoxon
    assert (test and test.p) == p
