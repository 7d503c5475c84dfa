"""Thresholds for stopping early, on scores whose truth is known, and the counting of costs."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from bioensemble.training.fusion.costs import graph_cost
from bioensemble.training.fusion.fit import FusionFit, cross_fit
from bioensemble.training.fusion.stages import MOST_CHANGED, Step
from bioensemble.training.metrics.measures import calibration_error
from bioensemble.training.recipes.parsing import recipe_of

RECIPE = recipe_of(["col", "ltp"])
CHEAP, DEAR = RECIPE.members
STEPS = [Step(recipe_of(["col"]), 0.2)]


def draw(count, seed=0, *, cheap=3.5, dear=3.5, shared=0.8):
    """Two members that see a class through noise, part of which they share."""
    random = np.random.default_rng(seed)
    targets = random.integers(4, size=count)
    common, *own = random.normal(size=(3, count, 4))
    scores = {
        member: strength * np.eye(4)[targets] + shared * common + np.sqrt(1 - shared**2) * noise
        for member, strength, noise in zip((CHEAP, DEAR), (cheap, dear), own, strict=True)
    }
    return scores, targets


def fitted(scores, targets, steps=STEPS, novel=False):
    fusion = FusionFit.fit(RECIPE, scores, targets, np.arange(len(targets)))
    return fusion.with_stages(steps, scores, targets, np.full(len(targets), novel))


@pytest.mark.parametrize("count", [150, 500, 3000])
def test_few_new_labels_change_and_the_probabilities_stay_calibrated(count):
    new, truth = draw(20_000, seed=99)
    fusion = fitted(*draw(count))
    early, whole = (
        fusion.probabilities(new, np.zeros(20_000, bool)),
        fusion.sum_rule.probabilities(new),
    )
    assert np.mean(early.argmax(axis=1) != whole.argmax(axis=1)) < MOST_CHANGED
    assert np.mean((early != whole).any(axis=1)) > 0.5
    errors = [calibration_error(p.max(axis=1), p.argmax(axis=1) == truth) for p in (early, whole)]
    assert errors[0] < errors[1] + 0.01


def test_less_of_the_same_evidence_takes_a_higher_threshold():
    scores, targets = draw(200)
    repeated = {member: np.tile(values, (20, 1)) for member, values in scores.items()}
    (few,), (many,) = fitted(scores, targets).stages, fitted(repeated, np.tile(targets, 20)).stages
    assert few.share < many.share


def test_a_stage_that_is_sure_and_wrong_is_not_trusted():
    scores, targets = draw(2000, cheap=6, dear=9, shared=0)
    scores[CHEAP][:20] = 7 * np.eye(4)[(targets[:20] + 1) % 4]
    scores[DEAR][:20] *= 3
    assert fitted(scores, targets).stages == ()


@pytest.mark.parametrize(
    ("strength", "cost", "novel"), [(0.5, 0.2, False), (3.5, 0.85, False), (3.5, 0.2, True)]
)
def test_there_are_no_stages_where_they_save_little(strength, cost, novel):
    steps = [Step(STEPS[0].recipe, cost)]
    assert fitted(*draw(1000, cheap=strength), steps, novel).stages == ()


def test_the_claim_is_of_early_answers_fitted_without_the_image():
    scores, targets = draw(600)
    units = np.arange(600)
    whole, early = (cross_fit(RECIPE, scores, targets, units, steps) for steps in ((), STEPS))
    stopped = (early.probabilities != whole.probabilities).any(axis=1)
    assert stopped.mean() > 0.5
    assert not early.review[stopped].any()
    targets[0] = (targets[0] + 1) % 4
    again = cross_fit(RECIPE, scores, targets, units, STEPS)
    assert np.array_equal(again.probabilities[::5], early.probabilities[::5])


def test_a_graphs_cost_counts_products_views_and_values(tmp_path):
    def cost(batch, kernel):
        ends = [
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, [batch, channels, 10, 10])]
            for name, channels in (("tiles", 3), ("features", 8))
        ]
        weights = numpy_helper.from_array(np.ones((8, 3, kernel, kernel), np.float32), "w")
        node = helper.make_node("Conv", ["tiles", "w"], ["features"], auto_pad="SAME_UPPER")
        graph = helper.make_graph([node], "conv", *ends, [weights])
        onnx.save(helper.make_model(graph), tmp_path / "g.onnx")
        return graph_cost(tmp_path / "g.onnx")

    assert cost("batch", 3) == pytest.approx(800 * (27 * 2e-8 + 4e-7))
    assert cost("4*batch", 3) == pytest.approx(4 * cost("batch", 3))
