"""Machines and their choice, on bags of Gaussian points."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel

from bioensemble.training.bags import machines
from bioensemble.training.bags.choice import BagFit, _calibrate
from bioensemble.training.bags.machines import fit_machines, settings_for
from bioensemble.training.data.bags import Bags
from bioensemble.training.recipes.parsing import recipe_of

RECIPE = recipe_of(["col"])


@pytest.fixture(autouse=True)
def _few_landmarks(monkeypatch):
    monkeypatch.setattr(machines, "LANDMARKS", 60)


def bags_of(shift, shown, count=40, seed=0):
    """In every other bag, the first `shown` points are shifted. Bags have 10 to 29."""
    random = np.random.default_rng(seed)
    sizes, targets = random.integers(10, 30, count), np.arange(count) % 2
    rows = np.split(np.arange(sizes.sum()), sizes.cumsum()[:-1])
    features = random.normal(size=(sizes.sum(), 4)).astype(np.float32)
    for own in rows[1::2]:
        features[own[:shown], 0] += shift
    return features, Bags(rows, targets, np.arange(count), np.arange(count) // 2 % 4, False)


def learn(features, bags, learnt=None):
    return fit_machines(
        features, bags, np.ones(len(features), bool) if learnt is None else learnt, 2
    )


@pytest.mark.parametrize(("shift", "shown"), [(5, 1), (0.8, 30)])
def test_the_top_few_win_for_a_lesion_and_the_mean_for_a_diffuse_label(shift, shown):
    features, bags = bags_of(shift, shown)
    found, views = learn(features, bags)
    (member,) = RECIPE.members
    fit = BagFit.fit(RECIPE, {member: views[-1]}, bags, bags.folds >= 0)
    assert fit.rule.aggregator.is_mean == (shown > 1)

    new, tested = bags_of(shift, shown, count=100, seed=1)
    kernel = rbf_kernel(new, features[found.landmarks], gamma=found.gamma)
    scores = (np.tensordot(kernel, found.weights, 1) + found.offsets).swapaxes(0, 1)
    tiles = fit.fusion.sum_rule.logits(fit.member_scores({member: scores}))
    said = [fit.rule.logits(tiles[rows]).argmax() for rows in tested.rows]
    assert np.mean(said == tested.targets) >= 0.88


def test_nothing_in_a_folds_view_depends_on_its_labels():
    features, bags = bags_of(5, 1, count=16)
    flipped = replace(bags, targets=np.where(bags.folds == 2, 1 - bags.targets, bags.targets))
    (_, views), (_, others) = learn(features, bags), learn(features, flipped)
    np.testing.assert_array_equal(views[2], others[2])
    assert not any(np.allclose(views[n], others[n]) for n in (0, 1, 3, -1))


def test_tiles_that_are_not_learnt_from_teach_nothing_but_are_scored():
    features, bags = bags_of(5, 1, count=16)
    shared = [rows[0] for rows in bags.rows]
    learnt = ~np.isin(np.arange(len(features)), shared)
    swapped = features.copy()
    swapped[shared] = features[shared[::-1]]
    (found, views), (other, _) = learn(features, bags, learnt), learn(swapped, bags, learnt)
    kernel = rbf_kernel(features, features[found.landmarks], gamma=found.gamma)
    np.testing.assert_allclose(
        kernel @ found.weights[:, 0], kernel @ other.weights[:, 0], atol=1e-3
    )
    assert np.isfinite(views).all()


def test_samples_of_bags_are_pooled_by_share_alone():
    _, bags = bags_of(0, 0)
    assert any(setting.aggregator.tiles for setting in settings_for(bags))
    assert not any(s.aggregator.tiles for s in settings_for(replace(bags, thinned=True)))


def test_calibration_is_logistic_regression():
    random, targets = np.random.default_rng(0), np.arange(2000) % 2
    pooled = np.outer(random.normal(7 + 1.5 * targets), [0, 1])
    factor, offsets, _ = _calibrate(pooled, targets)
    expected = LogisticRegression(C=1e6).fit(pooled, targets).predict_proba(pooled)
    np.testing.assert_allclose(softmax(factor * pooled + offsets, axis=1), expected, atol=0.01)


def test_confidence_that_new_bags_do_not_bear_out_is_taken_back():
    features, bags = bags_of(5, 1, count=16)
    view = {RECIPE.members[0]: learn(features, bags)[1][-1]}
    fit = BagFit.fit(RECIPE, view, bags, bags.folds >= 0)
    half_right = 3 * np.eye(2)[np.arange(16) // 2 % 2]
    assert fit.tempered(half_right, bags.targets).rule.factor < 0.02 * fit.rule.factor
    assert fit.tempered(np.eye(2)[bags.targets], bags.targets).rule == fit.rule
