import json

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import balanced_accuracy_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import bioensemble
from bioensemble.training.evaluation import learning_curve
from bioensemble.training.evaluation.learning_curve import Cases, trace

TARGETS, IMAGES, PATIENTS = np.arange(400) % 2, np.arange(400), np.arange(400) // 10


def curves(features, targets, units):
    kernel = rbf_kernel(features, gamma=0.25 / features.var(axis=0).sum())
    return kernel, *trace(kernel, Cases(targets, units, units % 5), 0, within=True)


def test_a_faint_signal_gains_from_labels_and_ends_at_scikit_learns_figure():
    random = np.random.default_rng(0)
    features = random.normal(size=(400, 600)) + 0.13 * TARGETS[:, None]
    kernel, whole, within = curves(features, TARGETS, IMAGES)
    assert [step.labels for step in whole.steps] == pytest.approx([20, 40, 80, 160, 320], abs=1)
    assert (whole.gain_interval[0] > 0, within) == (True, None)
    machine, folds = KernelRidge(1 / 20, kernel="precomputed"), PredefinedSplit(IMAGES % 5)
    said = cross_val_predict(machine, kernel, TARGETS - 0.5, cv=folds) > 0
    assert whole.steps[-1].balanced_accuracy == pytest.approx(
        balanced_accuracy_score(TARGETS, said)
    )


def test_labels_that_follow_only_the_patient_stay_at_chance():
    random = np.random.default_rng(0)
    features = random.normal(size=(40, 50))[PATIENTS] + 0.1 * random.normal(size=(400, 50))
    _, *grouped = curves(features, PATIENTS % 2, PATIENTS)
    assert max(step.balanced_accuracy for series in grouped for step in series.steps) < 0.7
    assert curves(features, PATIENTS % 2, IMAGES)[1].steps[-1].balanced_accuracy == 1


def test_more_patients_help_where_more_of_their_images_do_not():
    random = np.random.default_rng(0)
    patients = np.arange(800) // 4
    own = random.normal(size=(200, 300)) + 0.2 * (np.arange(200) % 2)[:, None]
    _, whole, within = curves(own[patients], patients % 2, patients)
    assert [step.units for step in whole.steps[-2:]] == [80, 160]
    assert [step.units for step in within.steps[-2:]] == [160, 160]
    assert whole.gain > 0.03 > abs(within.gain)


def test_a_model_keeps_its_curve_which_is_computed_once(textures, tmp_path, monkeypatch):
    images, labels = textures({"a": 30, "b": 30}, seed=7)
    monkeypatch.setattr(learning_curve, "MOST_CASES", 40)
    options = {"labels": labels, "members": "lbp"}
    curve = bioensemble.train(images, tmp_path / "m", **options).manifest.training.learning_curve
    assert (curve.used, curve.available, curve.more_units.steps[-1].labels) == (40, 60, 32)
    monkeypatch.setattr(learning_curve, "trace", None)
    model = bioensemble.train(images, tmp_path / "m", **options)

    new, labels = textures({"a": 5, "b": 5}, seed=8)
    bioensemble.evaluate(model, new, tmp_path / "r", labels=labels)
    kept = json.loads((tmp_path / "r/metrics.json").read_text())["learning_curve"]
    assert kept == curve.model_dump(mode="json")
    assert "would add little" in (tmp_path / "r/report.html").read_text("utf-8")
