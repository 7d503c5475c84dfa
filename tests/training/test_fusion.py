import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import zscore

from bioensemble.models.runtime.session import Graph
from bioensemble.training.calibration import fit_inverse_temperature, fit_lift
from bioensemble.training.fusion.fit import FusionFit, cross_fit
from bioensemble.training.fusion.pruning import drop_harmful, drop_idle, repeat_useful
from bioensemble.training.fusion.stand_ins import with_stand_ins
from bioensemble.training.fusion.sum_rule import SumRule
from bioensemble.training.members.cnn.member import CnnMember
from bioensemble.training.members.svm.member import DescriptorMember
from bioensemble.training.recipes.schema import Recipe

A, B, C = (DescriptorMember(descriptor=name) for name in ("lbp", "ltp", "col"))
TREE = Recipe(parts=(A, Recipe(parts=(B, C))))


@pytest.fixture
def case():
    random = np.random.default_rng(0)
    targets = random.integers(3, size=200)
    truth = np.eye(3)[targets]
    units = {A: 1, B: 1000, C: 0.01}
    return {m: u * (truth + random.normal(5, 1, truth.shape)) for m, u in units.items()}, targets


def test_each_node_z_normalises_its_children_and_adds_them(case):
    scores, targets = case
    z = {member: zscore(values, axis=None) for member, values in scores.items()}
    total = zscore(z[A] + zscore(z[B] + z[C], axis=None), axis=None)
    expected = softmax(fit_inverse_temperature(total, targets) * total, axis=1)
    assert_allclose(SumRule.fit(TREE, scores, targets).probabilities(scores), expected, atol=1e-6)


def test_the_graph_matches_for_one_image_alone(case, tmp_path):
    scores, targets = case
    fusion = SumRule(SumRule.fit(TREE, scores, targets).weights, np.array([0.5, 0, -1]))
    fusion.export(tmp_path / "fusion.onnx", classes=3)
    inputs = {f"member{i}": np.float32(scores[m][:1]) for i, m in enumerate([A, B, C])}
    found = Graph(tmp_path / "fusion.onnx").run(inputs)
    assert_allclose(found, fusion.probabilities(scores)[:1], atol=1e-5)


def test_calibration_recovers_the_temperature_that_made_the_labels():
    random = np.random.default_rng(0)
    scores = random.normal(size=(20_000, 4))
    targets = (2.5 * scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    assert fit_inverse_temperature(scores, targets) == pytest.approx(2.5, rel=0.03)


@pytest.mark.parametrize(("rare", "leaning", "lift"), [(1, 1, 3), (1, 0, 1), (9, 1, 1)])
def test_a_class_nine_times_rarer_counts_a_third_as_much(rare, leaning, lift):
    sizes = np.array([9, rare]) * 3000
    targets = np.repeat([0, 1], sizes)
    evidence = 2 * np.random.default_rng(0).normal(2 * targets - 1)  # The log-likelihood ratio.
    logits = np.outer(evidence, [0, 1]) + leaning * np.log(sizes)
    factor, offsets = fit_lift(logits, targets, sizes)
    assert np.exp(offsets[1] - offsets[0]) == pytest.approx(lift, rel=0.06)
    assert not leaning or factor == pytest.approx(1, rel=0.05)


def test_eight_right_answers_give_laplaces_nine_in_ten():
    targets = np.arange(8) % 2
    scores = np.eye(2)[targets]
    assert softmax(fit_inverse_temperature(scores, targets) * scores[0])[0] == pytest.approx(
        0.9, abs=1e-3
    )


def test_a_member_whose_scores_never_vary_changes_nothing(case):
    scores, targets = case
    alone = SumRule.fit(Recipe(parts=(A,)), {A: scores[A]}, targets).probabilities(scores)
    both = {A: scores[A], B: np.full_like(scores[A], 0.3)}
    assert_allclose(
        SumRule.fit(Recipe(parts=(A, B)), both, targets).probabilities(both), alone, atol=1e-5
    )


def test_cross_fitted_probabilities_do_not_depend_on_their_own_groups_labels(case):
    scores, targets = case
    scores[A][100:] = np.nan  # A network, which holds out only some images.
    units = np.arange(200) // 20
    before = cross_fit(TREE, scores, targets, units).probabilities
    after = cross_fit(
        TREE, scores, np.where(units == 0, (targets + 1) % 3, targets), units
    ).probabilities
    assert before.shape == (100, 3)
    assert_allclose(after[:20], before[:20])
    assert not np.allclose(after[20:], before[20:])


def test_a_vote_that_only_adds_noise_is_pruned_and_a_useful_one_is_not(case):
    scores, targets = case
    scores[A] += 2 * np.eye(3)[targets]
    images = np.arange(200)
    assert drop_harmful(Recipe(parts=(B, C)), scores, targets, images).members == [B, C]
    scores[C] = np.random.default_rng(1).normal(size=(200, 3))
    assert drop_harmful(Recipe(parts=(A, C)), scores, targets, images).members == [A]


def test_nothing_is_pruned_on_the_evidence_of_one_group(case):
    scores, targets = case
    scores[C] = -scores[A]
    assert drop_harmful(TREE, scores, targets, np.zeros(200, int)) == TREE


def test_a_harmful_svm_is_pruned_though_the_networks_fold_has_one_group(case):
    scores, targets = case
    network, units = CnnMember(topology="-"), np.arange(200) // 20
    scores[network] = np.where(units[:, None] == 0, scores[B], np.nan)
    scores[A] += 2 * np.eye(3)[targets]
    scores[C] = np.random.default_rng(1).normal(size=(200, 3))
    assert drop_harmful(Recipe(parts=(network, A, C)), scores, targets, units).members == [
        network,
        A,
    ]


def votes(strength, images=3000):
    """A and B see the truth through noise of their own. The network only repeats A."""
    random, network = np.random.default_rng(0), CnnMember(topology="-")
    targets = random.integers(3, size=images)
    scores = {m: strength * np.eye(3)[targets] + random.normal(size=(images, 3)) for m in (A, B)}
    return scores | {network: scores[A]}, targets, Recipe(parts=(Recipe(parts=(A, network)), B))


def test_of_two_members_that_say_the_same_the_dearer_is_dropped():
    scores, targets, recipe = votes(strength=2)
    assert drop_idle(recipe, scores, targets, np.arange(3000)).members == [A, B]


def test_no_member_is_called_idle_on_images_that_are_all_easy():
    scores, targets, recipe = votes(strength=20)
    assert drop_idle(recipe, scores, targets, np.arange(3000)) == recipe


def test_a_clearly_better_part_gets_another_vote_and_an_equal_one_does_not():
    scores, targets, _ = votes(strength=1)
    pair, images = Recipe(parts=(A, B)), np.arange(3000)
    assert repeat_useful(pair, scores, targets, images) == pair
    scores[A] += np.eye(3)[targets]
    assert repeat_useful(pair, scores, targets, images).parts == (A, B, A)
    pruned = Recipe(parts=(A, B), prune=True)
    assert FusionFit.fit(pruned, scores, targets, images).votes == {A: 2}


def test_a_network_that_learnt_from_an_image_has_a_stand_in_on_its_own_scale():
    first, second, gap = CnnMember(topology="-"), CnnMember(topology="-", fold=1), [np.nan] * 2
    svm = np.ones((3, 2))
    scores = {first: np.array([[1, -1], gap, gap]), second: np.array([gap, [10, 30], gap]), A: svm}
    filled = with_stand_ins(scores)
    assert_allclose(filled[first], [[1, -1], [-1, 1], gap])
    assert_allclose(filled[second], [[30, 10], [10, 30], gap])
    assert filled[A] is svm


def test_rounding_never_drops_one_of_two_networks_that_stand_in_for_each_other():
    networks, images = [CnnMember(topology="-", fold=fold) for fold in (0, 1)], np.arange(100)
    for random in map(np.random.default_rng, range(100)):
        targets = random.integers(3, size=100)
        scores = np.eye(3)[targets] + random.normal(size=(100, 3))
        own = {n: np.where(images[:, None] % 2 == n.fold, scores, np.nan) for n in networks}
        recipe = Recipe(parts=tuple(networks))
        assert drop_harmful(recipe, with_stand_ins(own), targets, images) == recipe
