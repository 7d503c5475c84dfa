"""Bags of small noise tiles, in which a lesion is a tile with a red or a green tint."""

import csv
import json
import shutil
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from starlette.testclient import TestClient

import bioensemble
from bioensemble.service import routes
from bioensemble.service.batching import Scorer
from bioensemble.system.errors import DataError, ModelError, RecipeError
from bioensemble.system.timing import Timer

from ...slides import picture, write_svs

TINTS = {"normal": (0, 0, 0), "red": (50, 0, 0), "green": (0, 50, 0)}


def tile(random, kind):
    colour = np.add(TINTS[kind], random.normal(110, 3, 3))
    return (
        random.normal(colour, np.add(TINTS[kind], 20) / 2, (32, 32, 3))
        .clip(0, 255)
        .astype(np.uint8)
    )


def save_bags(root, patients, seed, classes=TINTS):
    """Write CLASS/PATIENT/, each with 6 to 10 tiles of which one shows the class."""
    random = np.random.default_rng(seed)
    for label in classes:
        for number in range(patients):
            folder = root / label / f"{label[0]}{seed}{number}"
            folder.mkdir(parents=True)
            Image.fromarray(tile(random, label)).save(folder / "spot.png")
            for n in range(random.integers(5, 10)):
                Image.fromarray(tile(random, "normal")).save(folder / f"{n}.png")
    return root


def read(table):
    return list(csv.DictReader(table.read_text("utf-8-sig").splitlines()))


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("bags")
    save_bags(root / "new", 2, seed=1)
    known = save_bags(root / "known", 6, seed=0)
    for folder in ("red/r00", "normal/n00"):  # Glass, under two labels.
        Image.new("RGB", (32, 32), (110, 110, 110)).save(known / folder / "blank.png")
    bioensemble.train(known, root / "model", bags=True, members="col", report=root / "report")
    return root


def test_training_is_judged_by_group_and_shows_the_deciding_tiles(root, run):
    metrics = json.loads((root / "report/metrics.json").read_text())
    assert (metrics["unit"], metrics["images"]) == ("group", 18)
    right = [row["label"] == row["truth"] for row in read(root / "report/scores-groups.csv")]
    assert metrics["accuracy"] == np.mean(right) > 0.8
    page = (root / "report/report.html").read_text()
    assert "of 18 groups got the right label" in page
    assert page.count("spot.png</a></small>") >= 8
    _, said = run("info", root / "model")
    assert "18 held-out groups" in said
    assert "its top tile for each other class; it is normal if none stands out" in said
    assert "r00" not in (root / "model/manifest.json").read_text()


def test_predict_evaluate_and_python_give_the_same_answers(root, run, tmp_path):
    status, said = run("predict", root / "model", root / "new", "-o", tmp_path / "s.csv")
    assert (status, "answers:\n  green: 2\n  normal: 2\n  red: 2\n" in said) == (0, True), said
    status, said = run("evaluate", root / "model", root / "new", "-o", tmp_path / "results")
    assert (status, "Accuracy on 6 test groups: 100 %" in said) == (0, True)
    answers = bioensemble.Ensemble.load(root / "model").predict_groups(root / "new")
    assert [a.label for a in answers] == [a.name.split("/")[0] for a in answers]
    assert list(answers.to_pandas()["group"]) == [a.name for a in answers]
    tables = (read(tmp_path / name) for name in ("s-groups.csv", "results/scores-groups.csv"))
    for answer, *rows in zip(answers, *tables, strict=True):
        assert (answer.deciding[0].name[-8:] == "spot.png") or answer.label == "normal"
        for row in rows:
            assert float(row["confidence"]) == pytest.approx(answer.confidence, abs=1e-4)
            assert row["deciding_tiles"] == answer.columns["deciding_tiles"]
    tiles = read(tmp_path / "s.csv")
    lesions = [row["path"] for row in tiles if row["label"] != "normal"]
    assert [path[-8:] for path in lesions] == ["spot.png"] * 4


def test_the_service_answers_for_the_tiles_of_a_request(root, monkeypatch):
    model, monitor = bioensemble.Ensemble.load(root / "model"), Timer()
    monitor.count = Mock()
    monkeypatch.setattr(routes, "scorer", lambda: Scorer(model, monitor))
    client, folder = TestClient(routes.api), root / "new/red/r10"
    files = [("images", (path.name, path.read_bytes())) for path in sorted(folder.iterdir())]
    (expected,) = model.predict_groups(folder)
    group = client.post("/predict", files=files).json()["group"]
    assert group["probabilities"] == pytest.approx(expected.probabilities, abs=1e-4)
    assert (group["label"], group["review"]) == ("red", expected.review)
    damaged = client.post("/predict", files=[("images", ("x.png", b"x")), *files]).json()["group"]
    assert (damaged["review"], damaged["deciding"]) == (True, [len(files)])
    assert client.get("/model").json()["bags"].startswith("its top tile")


def test_a_lost_tile_sends_its_group_to_review(root, tmp_path):
    shutil.copytree(root / "new", tmp_path / "new")
    (tmp_path / "new/red/r10/spot.png").write_bytes(b"damaged")
    metrics = bioensemble.evaluate(root / "model", tmp_path / "new", tmp_path / "results")
    (row,) = (r for r in read(tmp_path / "results/scores-groups.csv") if r["group"] == "r10")
    assert (metrics.failed, metrics.images, row["label"]) == (1, 6, "normal")
    assert row["review"].lower() == "true"


def test_a_training_patient_is_not_evaluated_for_its_one_new_tile(root, tmp_path):
    shutil.copytree(root / "new", tmp_path / "new")
    shutil.copytree(root / "known/red/r01", tmp_path / "new/red/r01")
    Image.fromarray(tile(np.random.default_rng(9), "red")).save(tmp_path / "new/red/r01/more.png")
    metrics = bioensemble.evaluate(root / "model", tmp_path / "new", tmp_path / "r", anonymous=True)
    assert sorted(metrics.per_group) == ["g10", "g11", "n10", "n11", "r10", "r11"]
    page = (tmp_path / "r/report.html").read_text()
    assert not any(word in page for word in ("r10", "spot.png", "<img"))


def test_arrays_are_one_group_unless_groups_are_listed(root):
    model, random = bioensemble.Ensemble.load(root / "model"), np.random.default_rng(5)
    tiles = [tile(random, "green" if n == 9 else "normal") for n in range(14)]
    assert [answer.label for answer in model.predict_groups(tiles)] == ["green"]
    answers = model.predict_groups(tiles, ["a"] * 7 + ["b"] * 7)
    assert [(a.name, a.label) for a in answers] == [("a", "normal"), ("b", "green")]


def test_crossval_like_a_model_of_bags_keeps_to_bags(root, tmp_path):
    metrics = bioensemble.crossval(root / "known", tmp_path, like=root / "model", folds=2)
    assert (metrics.unit, metrics.images) == ("group", 18)
    assert metrics.auc > 0.9
    folds = [(row["truth"], row["fold"]) for row in read(tmp_path / "scores-groups.csv")]
    assert all(folds.count(cell) == 3 for cell in folds)


def test_refusals_name_the_way_out(root, tmp_path):
    with pytest.raises(RecipeError, match="frozen:resnet18"):
        bioensemble.train(root / "known", tmp_path / "m", bags=True, members="resnet18:gem")
    with pytest.raises(ModelError, match="cannot be distilled"):
        bioensemble.distill(root / "model", root / "known", tmp_path / "m")
    with pytest.raises(DataError, match=r"(?s)at least 3 groups.*'red' has 2"):
        bioensemble.train(root / "new", tmp_path / "m", bags=True, members="col")


def test_without_bags_groups_of_one_label_get_an_accuracy_too(tmp_path, run):
    random, rows = np.random.default_rng(0), [("path", "label", "patient")]
    for n in range(60):
        label = ("normal", "red")[n // 5 % 2]
        # A fifth of the tiles look like the other class, which a patient's mean outvotes.
        look = label if n % 5 else ("red", "normal")[n // 5 % 2]
        Image.fromarray(tile(random, look)).save(tmp_path / f"{n}.png")
        rows.append((f"{n}.png", label, f"p{n // 5}"))
    (tmp_path / "t.csv").write_text("\n".join(map(",".join, rows)))
    _, said = run(
        "crossval", tmp_path / "t.csv", "-o", tmp_path / "r", "--members=col", "--folds=2"
    )
    metrics = json.loads((tmp_path / "r/metrics.json").read_text())
    patients = pd.read_csv(tmp_path / "r/scores.csv").groupby("group")
    expected = np.mean((patients["p_red"].mean() > 0.5) == (patients["truth"].first() == "red"))
    assert metrics["by_group"]["accuracy"] == expected > metrics["accuracy"]
    assert f"Accuracy on 12 groups, with one answer each: {100 * expected:.0f} %" in said
    assert "One answer for each group" in (tmp_path / "r/report.html").read_text()


def test_check_takes_a_blank_tile_under_two_labels_only_for_bags(root):
    assert "Identical images" in bioensemble.check(root / "known").faults[0]
    assert not bioensemble.check(root / "known", bags=True).faults


def test_slides_train_from_their_labels_and_the_map_marks_the_lesion(tmp_path, run):
    def write(path, lesion, seed):
        letters = "".join("R" if n == lesion else "F" for n in range(8))
        plan = ["......", f".{letters[:4]}.", f".{letters[4:]}.", "......"]
        path.parent.mkdir(parents=True, exist_ok=True)
        return write_svs(path, picture(plan, seed))

    for n in range(10):
        write(tmp_path / "known" / ("well", "ill")[n % 2] / f"{n}.svs", n % 8 if n % 2 else -1, n)
    options = "--bags", "--members=lbp", "--tiles", "--tile-size=64"
    status, said = run("train", tmp_path / "known", "-o", tmp_path / "m", *options)
    assert (status, "on 10 held-out groups: 100 %" in said) == (0, True), said
    new = write(tmp_path / "new.svs", 6, 99)
    assert run("predict", tmp_path / "m", new, "-o", tmp_path / "map.geojson")[0] == 0
    (row,) = read(tmp_path / "map-scores-groups.csv")
    assert (row["label"], row["deciding_tiles"]) == ("ill", "new.svs at x=192 y=128")
    features = json.loads((tmp_path / "map.geojson").read_text())["features"]
    (ring,) = (f["geometry"] for f in features if f["properties"].get("name") == "Deciding tile 1")
    assert np.min(ring["coordinates"][0], axis=0).tolist() == [192, 128]


def test_a_cutoff_for_bags_is_never_set_on_tiles(root, tmp_path):
    aim = {"positive": "red", "sensitivity": 0.8}
    with pytest.raises(RecipeError, match="set on those"):
        bioensemble.set_cutoff(root / "model", root / "new", tmp_path, groups="none", **aim)
