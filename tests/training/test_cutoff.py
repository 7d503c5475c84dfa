import csv
import json

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.stats import beta, norm

import bioensemble
from bioensemble.models.batch.totals import Totals
from bioensemble.models.cutoff import Aim, Cutoff
from bioensemble.models.prediction import Prediction
from bioensemble.system.errors import BioensembleError
from bioensemble.training.cutoff.aim import aim_of, among
from bioensemble.training.cutoff.fit import fit_cutoff
from bioensemble.training.cutoff.threshold import ASSURANCE, independent_cases, lower_limit
from bioensemble.training.metrics.predictions import LabelledPredictions

CLASSES = ("high", "low", "normal")
ABNORMAL = Cutoff(
    positive=("high", "low"), measure="sensitivity", target=0.95, threshold=0.1, cases=50
)


def said(*probabilities, classes=CLASSES):
    return Prediction.of("a", classes, np.array(probabilities), {}, review=False, novel=False)


@pytest.mark.parametrize(
    ("probabilities", "label", "review"),
    [
        ((0.04, 0.07, 0.89), "low", True),
        ((0.04, 0.05, 0.91), "normal", False),
        ((0.9, 0.05, 0.05), "high", False),
    ],
)
def test_the_positive_classes_count_together(probabilities, label, review):
    decided = ABNORMAL.decide(said(*probabilities))
    assert (decided.label, decided.review) == (label, review)
    assert decided.confidence == probabilities[CLASSES.index(label)]


@pytest.mark.parametrize(("positives", "label"), [(1, "normal"), (2, "low")])
def test_a_group_takes_the_side_of_half_of_its_images(positives, label):
    totals = Totals()
    for low in [0.4] * positives + [0.05] * (4 - positives):
        totals.add(ABNORMAL.decide(said(0, low, 1 - low)))
    assert totals.conclude("well", 0.7, ABNORMAL).label == label


@pytest.mark.parametrize("cases", [10, 40, 400])
def test_the_target_is_reached_about_as_often_as_is_assured(cases):
    random = np.random.default_rng(cases)
    limits = [lower_limit(random.normal(size=cases), np.arange(cases), 0.95) for _ in range(300)]
    found = norm.sf(limits)
    assert ASSURANCE - 0.05 < np.mean(found >= 0.95) < 0.95
    assert 0.95 < found.mean() < 0.99


def test_many_cases_give_the_classical_tolerance_limit():
    scores = (np.arange(20_000) + 1) / 20_001
    rank = np.flatnonzero(beta(np.arange(1, 3000), 20_001 - np.arange(1, 3000)).ppf(0.75) <= 0.1)[
        -1
    ]
    assert lower_limit(scores, np.arange(20_000), 0.9) == pytest.approx(scores[rank], abs=2e-4)


def test_cases_that_are_alike_within_patients_count_as_the_patients():
    patients = np.repeat(np.arange(20), 10)
    assert independent_cases(patients * 1.0, patients) == pytest.approx(20, rel=0.05)
    assert independent_cases(np.tile(np.arange(10.0), 20), patients) == 200


@pytest.mark.parametrize("measure", ["sensitivity", "specificity"])
def test_either_aim_holds_and_no_image_helps_to_decide_itself(measure):
    truth = np.arange(3000) % 2
    chances = 1 / (1 + np.exp(-np.random.default_rng(0).normal(2 * truth - 1)))
    tested = LabelledPredictions(
        classes=("no", "yes"),
        predictions=[said(1 - p, p, classes=("no", "yes")) for p in chances],
        y_true=truth,
        units=np.arange(3000),
        best_members=[""] * 3000,
    )
    cutoff, decided = fit_cutoff(Aim(positive=("yes",), measure=measure, target=0.9), tested)
    odds, side = np.log(cutoff.threshold / (1 - cutoff.threshold)), int(measure == "sensitivity")
    assert (norm.sf(odds, 1) if side else norm.cdf(odds, -1)) == pytest.approx(0.905, abs=0.015)
    assert decided.right[truth == side].mean() == pytest.approx(0.905, abs=0.01)
    assert [p.label for p in decided.predictions] != [
        cutoff.decide(p).label for p in tested.predictions
    ]


@pytest.mark.parametrize("typed", [0.95, "0.95", "0,95", 95, "95%", "95 %"])
def test_a_target_is_read_as_it_is_typed(typed):
    aim = among(aim_of({"positive": "Low, high", "sensitivity": typed}), CLASSES)
    assert aim == Aim(positive=("high", "low"), measure="sensitivity", target=0.95)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"positive": "low"}, "needs an aim"),
        ({"sensitivity": 0.9}, "Give --positive"),
        ({"positive": "low", "sensitivity": 0.9, "specificity": 0.9}, "only one"),
        ({"positive": "low", "sensitivity": 1}, "between 0 and 1"),
        ({"positive": "low", "specificity": "most"}, "between 0 and 1"),
        ({"positive": "lo", "sensitivity": 0.9}, "names 'lo', but the classes are"),
        ({"positive": CLASSES, "sensitivity": 0.9}, "every class"),
    ],
)
def test_an_impossible_aim_is_refused(given, message):
    with pytest.raises(BioensembleError, match=message):
        among(aim_of(given), CLASSES)


def smears(sick, well, seed):
    """The sick are a little brighter, and the two overlap."""
    random, labels = np.random.default_rng(seed), ["sick"] * sick + ["well"] * well
    levels = random.normal([143 if label == "sick" else 120 for label in labels], 10)
    noise = gaussian_filter(random.normal(0, 30, (len(labels), 32, 32, 3)), (0, 1, 1, 0))
    return list((noise + levels[:, None, None, None]).clip(0, 255).astype(np.uint8)), labels


@pytest.fixture(scope="module")
def screening(tmp_path_factory, save_folders):
    root = tmp_path_factory.mktemp("screening")
    for seed, (name, counts) in enumerate({"known": (60, 300), "new": (100, 100)}.items()):
        save_folders(root / name, *smears(*counts, seed))
    aim = {"positive": "sick", "sensitivity": 0.95}
    bioensemble.train(root / "known", root / "model", members="col", groups="none", **aim)
    return root


def recalls(predictions):
    by_class = [[p.label == name for p in predictions if f"/{name}/" in p.name] for name in SIDES]
    return np.mean(by_class, axis=1)


SIDES = ("sick", "well")


def test_python_and_the_command_find_the_rare_class_as_asked(screening, run, tmp_path):
    model = bioensemble.Ensemble.load(screening / "model")
    predictions, threshold = model.predict(screening / "new"), model.manifest.cutoff.threshold
    sensitivity, specificity = recalls(predictions)
    assert sensitivity >= 0.9
    assert specificity >= 0.6
    assert all((p.label == "sick") == (p.probabilities["sick"] >= threshold) for p in predictions)
    assert any(p.confidence < 0.5 for p in predictions)
    run("predict", screening / "model", screening / "new", "-o", tmp_path / "scores.csv")
    rows = csv.DictReader((tmp_path / "scores.csv").read_text("utf-8-sig").splitlines())
    assert [row["label"] for row in rows] == [p.label for p in predictions]


def test_retraining_keeps_the_aim_unless_told_otherwise(screening, tmp_path):
    def retrained(**aim):
        like = screening / "model"
        return bioensemble.train(screening / "known", tmp_path, like=like, **aim).manifest.cutoff

    assert retrained() == bioensemble.Ensemble.load(screening / "model").manifest.cutoff
    assert retrained(positive="none") is None


def test_too_few_positives_are_refused_before_training(tmp_path, listener):
    images, labels = smears(9, 30, 0)
    aim = {"positive": "sick", "sensitivity": 0.9}
    with pytest.raises(BioensembleError, match=r"at least 10 positive held-out images.* are 9"):
        bioensemble.train(images, tmp_path, labels=labels, members="col", progress=listener, **aim)
    assert not any("Plan" in line for line in listener.lines)


def test_a_saved_model_gets_another_cutoff_from_new_images(screening, run, tmp_path):
    first, strict, new = screening / "model", tmp_path / "strict", screening / "new"
    status, printed = run("cutoff", first, new, "-o", strict, "--specificity", "90%")
    assert status == 0
    assert "specificity of 90 %, from 100 negative cases" in printed
    before, after = map(bioensemble.Ensemble.load, (first, strict))
    assert after.id != before.id
    assert after.manifest.files == before.manifest.files
    assert 0.9 <= recalls(after.predict(new))[1] <= 0.97
    metrics = json.loads((tmp_path / "strict-report/metrics.json").read_text())
    assert after.manifest.training.held_out.accuracy == metrics["accuracy"]

    # These images can set it again, but can no longer judge it. Those of training can do neither.
    again = bioensemble.set_cutoff(strict, new, strict, specificity=0.8)
    assert again.manifest.cutoff.threshold < after.manifest.cutoff.threshold
    with pytest.raises(BioensembleError, match="its cut-off set on these images"):
        bioensemble.evaluate(strict, new, tmp_path / "results")
    with pytest.raises(BioensembleError, match="was trained on these images"):
        bioensemble.set_cutoff(strict, screening / "known", strict)


def test_a_new_cutoff_stores_no_name_of_a_patient_in_both_parts(screening, tmp_path):
    files = sorted((screening / "new").rglob("*.png"))
    rows = [
        (file, file.parent.name, f"Smith{n % 10}", "train" if n % 7 == 0 else "test")
        for n, file in enumerate(files)
    ]
    with (table := tmp_path / "table.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("path", "label", "patient", "split"), *rows])
    model = bioensemble.set_cutoff(screening / "model", table, tmp_path / "model")
    assert "Smith" not in (tmp_path / "model/manifest.json").read_text("utf-8")
    assert any(line.endswith("figures: 10.") for line in model.manifest.training.held_out.warnings)


def test_the_estimator_predicts_by_the_cutoff():
    images, labels = smears(30, 100, 0)
    y = np.array([label == "sick" for label in labels], int)
    estimator = bioensemble.EnsembleClassifier(members=["col"], positive=1, sensitivity=0.95)
    new, _ = smears(20, 20, 1)
    chances = estimator.fit(images, y).predict_proba(new)[:, 1]
    threshold = estimator.model_.manifest.cutoff.threshold
    assert threshold < 0.4
    assert estimator.predict(new).tolist() == (chances >= threshold).astype(int).tolist()
