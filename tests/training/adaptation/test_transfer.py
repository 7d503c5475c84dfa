from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.class_weight import compute_sample_weight

from bioensemble.models.manifest import Manifest
from bioensemble.models.runtime.session import Graph
from bioensemble.system.errors import ModelError
from bioensemble.training.graphs.scaling import ScalingRule
from bioensemble.training.members.svm import transfer
from bioensemble.training.members.svm.adapted import _as_machine
from bioensemble.training.members.svm.designs import Block, Design
from bioensemble.training.members.svm.heads import export_heads, fit_head
from bioensemble.training.members.svm.recovery import recover_machines
from bioensemble.training.members.svm.solver import Setting

RELEASED = Path(__file__).parents[2] / "models/released/format-2/rgb/model"
CENTRES = 1.2 * np.random.default_rng(0).normal(size=(4, 20))


def lab(counts, seed):
    targets = np.repeat(np.arange(len(counts)), counts)
    noise = np.random.default_rng(seed).normal(size=(len(targets), 20))
    return (CENTRES[targets] + noise).astype(np.float32), targets


def moved(features):
    """Another lab: all is shifted, and one feature has turned to loud noise."""
    loud = 300 * np.random.default_rng(1).normal(size=(len(features), 1))
    return np.hstack([loud, 0.5 * features[:, 1:] + 9]).astype(np.float32)


@pytest.fixture(scope="module")
def first():
    features, targets = lab([40, 40, 40], seed=1)
    design = Design([Block(0, slice(0, 20), ScalingRule(spread="deviation"))], least_squares=True)
    return fit_head(design, [features], targets, np.arange(120) % 3)


def adapted(first, features, targets):
    folds = np.arange(len(targets)) % 3
    classes = max(targets.max() + 1, 3)
    return transfer.adapt_head(first, np.arange(3), classes, [features], targets, folds)


def recalls(head, features, targets):
    right = head.scores([features]).argmax(axis=1) == targets
    return np.bincount(targets, right) / np.bincount(targets)


def test_recovered_machines_score_as_their_graph_does(tmp_path):
    features, targets = lab([10, 10, 10], seed=2)
    tables, folds = [features[:, :8], features[:, 8:]], np.arange(30) % 2
    rules = (
        ScalingRule(root=True, components=3),
        ScalingRule(spread="range"),
        ScalingRule(root=True),
    )
    blocks = [Block(n % 2, slice(n, n + 5), rule) for n, rule in enumerate(rules)]
    designs = Design(blocks, Setting(0.1, 3)), Design(blocks[1:2], Setting(0.01, 1e5))
    list(export_heads((fit_head(d, tables, targets, folds) for d in designs), tmp_path, [8, 12]))

    expected = Graph(tmp_path / "head0.onnx").run({"features0": tables[0], "features1": tables[1]})
    machines = recover_machines(tmp_path / "head0.onnx")
    assert len(machines) == 2
    assert_allclose(sum(machine.scores(tables) for machine in machines), expected, atol=2e-3)


def test_the_machine_that_stands_for_a_network_is_saved_without_loss(tmp_path):
    scores = [np.float32(np.random.default_rng(0).normal(size=(200, 8)))]
    machine = _as_machine(scores[0])
    list(export_heads([machine], tmp_path, [8]))
    found = Graph(tmp_path / "head0.onnx").run({"features0": scores[0]})
    assert_allclose(found, machine.scores(scores), atol=2e-5)


def test_a_released_head_is_recovered_and_any_other_graph_is_refused():
    manifest = Manifest.read(RELEASED)
    head = RELEASED / manifest.members[1].heads[0]
    (machine,) = recover_machines(head)
    ((_, scaling),) = machine.scalings
    features = (1.01 * scaling.mean)[None]
    assert_allclose(machine.scores([features]), Graph(head).run({"features0": features}), atol=1e-4)
    with pytest.raises(ModelError, match="not an SVM"):
        recover_machines(RELEASED / manifest.fusion)


def test_the_machine_is_kernel_ridge_regression_on_both_labs(first, monkeypatch):
    monkeypatch.setattr(transfer, "FREEDOMS", (0.3,))
    features, targets = lab([3, 4, 5], seed=3)
    svm, old = adapted(first, features, targets).svm, np.repeat(np.arange(3), 40)

    kernel = rbf_kernel(svm.support.astype(float), gamma=svm.gamma)
    both = kernel.copy()
    both[120:, 120:] *= 1.3
    own = transfer.NEW_RIDGE / compute_sample_weight("balanced", targets)
    ridges = np.diag([*[transfer.FIRST_RIDGE] * 120, *own])
    expected = both @ np.linalg.solve(both + ridges, np.eye(3)[[*old, *targets]] - 1 / 3)
    assert_allclose((kernel @ svm.weights)[120:], expected[120:], atol=2e-3)


def test_a_shift_is_undone_also_for_a_class_without_a_new_image(first):
    features, targets = lab([5, 5], seed=4)
    test, truth = lab([60, 60, 60], seed=5)
    assert recalls(first, moved(test), truth).mean() < 0.5
    assert recalls(adapted(first, moved(features), targets), moved(test), truth).min() > 0.9


def test_a_new_class_is_learnt_from_one_image(first):
    features, targets = lab([4, 4, 4, 1], seed=6)
    test, truth = lab([60, 60, 60, 60], seed=7)
    assert recalls(adapted(first, features, targets), test, truth).min() > 0.7


def test_the_new_labs_labels_prevail_where_the_labs_disagree(first):
    (features, targets), (test, truth) = lab([12, 12, 12], seed=8), lab([60, 60, 60], seed=9)
    swapped = np.array([1, 0, 2])
    assert recalls(adapted(first, features, swapped[targets]), test, swapped[truth]).min() > 0.8


def test_held_out_scores_owe_nothing_to_their_folds_labels(first):
    features, targets = lab([4, 4, 4], seed=10)
    fold = np.arange(12) % 3 == 0
    wrong = np.where(fold, (targets + 1) % 3, targets)
    before, after = (adapted(first, features, each).held_out for each in (targets, wrong))
    assert_allclose(after[fold], before[fold])
    assert not np.allclose(after[~fold], before[~fold])
