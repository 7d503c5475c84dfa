import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_blobs, make_circles
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight

from bioensemble.features import DESCRIPTORS
from bioensemble.models.members import run_heads
from bioensemble.models.runtime.session import Graph
from bioensemble.training.graphs.scaling import Scaling, ScalingRule
from bioensemble.training.members.extractors import Layout
from bioensemble.training.members.svm import heads as svm_heads
from bioensemble.training.members.svm import nystroem as large_svm
from bioensemble.training.members.svm.designs import Block, Design, design_svms
from bioensemble.training.members.svm.heads import export_heads, fit_head
from bioensemble.training.members.svm.solver import Setting, fit_svm, simplest


def blobs(classes, width=6):
    features, targets = make_blobs(120, width, centers=classes, cluster_std=6, random_state=0)
    return features.astype(np.float32), targets, np.arange(120) % 4


@pytest.mark.parametrize("classes", [2, 8])
def test_scores_are_those_of_scikit_learns_own_rbf_kernel(classes):
    features, targets, folds = blobs(classes)
    svm, held_out = fit_svm(features, targets, folds, Setting(0.004, 10, balanced=False))
    oracle = OneVsRestClassifier(SVC(gamma=0.004, C=10))
    split = PredefinedSplit(folds)
    expected = cross_val_predict(oracle, features, targets, cv=split, method="decision_function")
    fitted = oracle.fit(features, targets).decision_function(features)
    if classes == 2:
        expected, fitted = (np.column_stack([-s, s]) for s in (expected, fitted))
    assert_allclose(held_out, expected, atol=5e-3)
    assert_allclose(svm.scores(features), fitted, atol=5e-3)


def test_a_least_squares_machine_is_kernel_ridge_with_classes_weighing_alike():
    features, targets, folds = blobs(3)
    targets[:30] = 0
    svm, held_out = fit_svm(features, targets, folds, Setting(0.004, 10, least_squares=True))

    def oracle(known):
        weights = compute_sample_weight("balanced", targets[known])
        wanted = np.eye(3)[targets[known]] - 1 / 3
        ridge = KernelRidge(alpha=0.1, kernel="rbf", gamma=0.004)
        return ridge.fit(features[known], wanted, weights).predict(features)

    assert_allclose(svm.scores(features), oracle(folds >= 0), atol=1e-3)
    assert_allclose(held_out[folds == 2], oracle(folds != 2)[folds == 2], atol=1e-3)


@pytest.mark.parametrize("least_squares", [False, True])
@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_the_search_separates_rings_in_any_unit(unit, least_squares):
    features, targets = make_circles(200, noise=0.05, factor=0.5, random_state=0)
    features, folds = np.float32(unit * features), np.arange(200) % 5
    _, held_out = fit_svm(features, targets, folds, least_squares=least_squares)
    assert (held_out.argmax(axis=1) == targets).all()


@pytest.mark.parametrize(
    ("smooth", "chosen"),
    [([13, 8, 13, 8], 0), ([10.5, 10.5, 10.5, 10.6], 1), ([10.5], 1), ([9.5], 0)],
    ids=["folds-disagree", "folds-agree", "one-fold", "one-fold-better"],
)
def test_a_weaker_ridge_must_win_by_a_standard_error(smooth, chosen):
    losses = np.array([smooth, [10] * len(smooth)])
    assert simplest([Setting(1, 4), Setting(1, 100)], losses) == chosen


def test_held_out_scores_know_nothing_of_random_labels():
    random = np.random.default_rng(0)
    features, targets = (
        random.normal(size=(400, 50)).astype(np.float32),
        random.integers(2, size=400),
    )
    svm, held_out = fit_svm(features, targets, np.arange(400) % 5)
    assert np.mean(svm.scores(features).argmax(axis=1) == targets) > 0.8
    assert np.mean(held_out.argmax(axis=1) == targets) == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize(
    "rule",
    [
        ScalingRule(root=True),
        ScalingRule(spread="deviation"),
        ScalingRule(spread="root-deviation"),
        ScalingRule(spread="range"),
        ScalingRule(root=True, components=2),
    ],
)
@pytest.mark.parametrize("cost", [1, 1000])
def test_the_graphs_add_up_to_the_machines_in_any_batch(rule, cost, tmp_path, monkeypatch):
    monkeypatch.setattr(svm_heads, "_GRAPH_BYTES", 1)  # A file for each machine.
    features, targets, folds = blobs(3, width=9)
    features += 100
    sources = [features[:, :6].copy(), features[:, 6:].copy()]
    first, second = Block(0, slice(0, 3), rule), Block(0, slice(3, 6), rule)
    blocks = [[first, Block(1, slice(0, 3), rule)], [second]]
    designs = [Design(of_one, Setting(0.1, cost)) for of_one in blocks]
    fitting = (fit_head(design, sources, targets, folds) for design in designs)
    heads = list(export_heads(fitting, tmp_path, [6, 3]))
    graphs = [Graph(path) for path in tmp_path.iterdir()]
    assert len(graphs) == 2
    scores = run_heads(graphs, sources)
    assert_allclose(scores, sum(head.scores(sources) for head in heads), atol=1e-3)
    assert_allclose(run_heads(graphs, [s[:1] for s in sources]), scores[:1], atol=5e-5)


def test_weights_that_cancel_leave_the_graph_far_within_the_check_of_exports(tmp_path):
    random, rows = np.random.default_rng(0), np.arange(1200)
    sources = [np.float32(random.normal(size=(1200, 500)) + random.normal(size=(1200, 1)))]
    block = Block(0, slice(0, 500), ScalingRule(variance=1))
    design = Design([block], Setting(0.1, 15, least_squares=True))
    fitted = [fit_head(design, sources, rows // 600, rows % 2)]
    (head,) = export_heads(fitted, tmp_path, [500])
    assert 100 < np.linalg.norm(head.svm.weights, axis=0).max() < 200  # So distances are float32.
    found = run_heads([Graph(tmp_path / "head0.onnx")], sources)
    assert_allclose(found, head.scores(sources), atol=5e-5)


def test_the_papers_rule_is_a_fixed_machine_per_block_on_min_max_scaled_features():
    features, targets, folds = blobs(3)
    designs = design_svms("paper", [Layout([3, 3], DESCRIPTORS["ltp"])])
    assert [[b.columns for b in d.blocks] for d in designs] == [[slice(0, 3)], [slice(3, 6)]]
    scaled = MinMaxScaler().fit_transform(features[:, 3:])
    oracle = OneVsRestClassifier(SVC(gamma=0.1, C=1000)).fit(scaled, targets)
    found = fit_head(designs[1], [features], targets, folds).scores([features])
    assert_allclose(found, oracle.decision_function(scaled), atol=0.05)


def test_a_feature_that_never_varied_in_training_cannot_swamp_the_others():
    features = np.float32([[0.7, 1], [0.7, 3]])
    scaling = Scaling.fit(features, ScalingRule(spread="deviation"))
    assert_allclose(scaling.apply(np.float32([[5, 4]])), [[0, 2]])


def test_components_that_few_images_do_not_span_are_not_magnified():
    known, new = np.random.default_rng(0).normal(size=(2, 10, 200)).astype(np.float32)
    scaling = Scaling.fit(known, ScalingRule(components=64, spread="range"))
    assert np.count_nonzero(scaling.factor) == 9
    assert np.abs(scaling.apply(new)).max() < 1


def test_a_joint_machine_weighs_a_descriptor_half_a_network_and_its_stages_alike():
    random = np.random.default_rng(0)
    sources = [random.normal(0, 50, (120, 210)), random.normal(9, 0.1, (120, 4))]
    (design,) = design_svms("tuned", [Layout([10, 200]), Layout([4], DESCRIPTORS["col"])])
    scaled = [
        Scaling.fit(values := np.float32(sources[b.extractor][:, b.columns]), b.rule).apply(values)
        for b in design.blocks
    ]
    assert_allclose([block.var(axis=0).sum() for block in scaled], [0.5, 0.5, 0.5], rtol=1e-3)


def test_a_joint_machine_learns_what_no_source_shows_alone():
    random = np.random.default_rng(0)
    signs = random.choice([-1, 1], (2, 200, 1))
    sources = [np.float32(s + random.normal(0, 0.2, (200, 3))) for s in signs]
    targets = (signs[0, :, 0] == signs[1, :, 0]).astype(int)
    (design,) = design_svms("tuned", [Layout([3]), Layout([3])])
    head = fit_head(design, sources, targets, np.arange(200) % 5)
    assert (head.held_out.argmax(axis=1) == targets).all()


def test_with_every_image_a_landmark_the_large_machine_is_kernel_ridge(monkeypatch):
    monkeypatch.setattr(large_svm, "_CHUNK", 17)
    features, targets, folds = blobs(3)
    svm, held_out = large_svm.fit_large_svm(features, targets, folds, Setting(0.004, 10, False))
    kernel = np.exp(-0.004 * np.square(features[:, None] - features).sum(axis=2)) + 1  # The offset.
    oracle, signs = KernelRidge(alpha=0.1, kernel="precomputed"), 2 * np.eye(3)[targets] - 1
    expected = cross_val_predict(oracle, kernel, signs, cv=PredefinedSplit(folds))
    assert_allclose(held_out, expected, atol=1e-3)
    assert_allclose(svm.scores(features), oracle.fit(kernel, signs).predict(kernel), atol=1e-3)


def test_a_large_set_gets_landmarks_of_every_class_and_exports_alike(monkeypatch, tmp_path):
    monkeypatch.setattr(svm_heads, "EXACT_IMAGES", 100)
    monkeypatch.setattr(large_svm, "LANDMARKS", 30)
    features, targets = make_blobs([1000, 1000, 10], 5, random_state=0)
    sources = [np.float32(features)]
    (design,) = design_svms("tuned", [Layout([5])])
    fitted = [fit_head(design, sources, targets, np.arange(2010) % 5)]
    (head,) = export_heads(fitted, tmp_path, [5])
    assert len(head.svm.support) == 30
    assert (head.held_out.argmax(axis=1) == targets)[targets == 2].all()
    found = run_heads([Graph(tmp_path / "head0.onnx")], sources)
    assert_allclose(found, head.scores(sources), atol=1e-3)


def test_networks_on_very_many_channels_are_cut_to_components():
    (design,) = design_svms("tuned", [Layout([1000] * 40), Layout([4], DESCRIPTORS["col"])])
    assert [block.rule.components for block in design.blocks] == [64] * 40 + [None]
