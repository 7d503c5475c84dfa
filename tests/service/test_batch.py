import csv
import shutil

import numpy as np
import pytest

from bioensemble.models import Prediction
from bioensemble.models.tally import Tally


def read(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


@pytest.fixture
def wells(folders, tmp_path, monkeypatch):
    """Well w1 is mostly rough, w2 is fine with a broken file, and w3 has a broken file only."""
    monkeypatch.chdir(tmp_path)
    fine, rough = (sorted((folders / "new" / name).iterdir()) for name in ("fine", "rough"))
    for well, paths in {"w1": [fine[0], *rough[:3]], "w2": fine[1:3], "w3": []}.items():
        (tmp_path / "run-w9" / well).mkdir(parents=True)
        for path in paths:
            shutil.copy(path, tmp_path / "run-w9" / well)
    for well in ("w2", "w3"):
        (tmp_path / "run-w9" / well / "broken.png").touch()
    return tmp_path


def test_each_group_gets_the_mean_of_its_images(run, model_folder, wells):
    for _ in range(2):
        assert run("predict", model_folder, "run-w9", "-o", "s.csv", "--groups", r"(w\d)")[0] == 1
    images, groups = read(wells / "s.csv"), read(wells / "s-groups.csv")
    columns = ["group", "label", "images", "failed", "agreement", "novel"]
    assert [[row[name] for name in columns] for row in groups] == [
        ["w1", "rough", "4", "0", "0.750000", "false"],
        ["w2", "fine", "2", "1", "1.000000", "false"],
        ["w3", "", "0", "1", "0.000000", "false"],
    ]
    mean = np.mean([float(row["p_rough"]) for row in images if row["group"] == "w1"])
    assert float(groups[0]["confidence"]) == pytest.approx(mean, abs=1e-5)
    assert [row["review"] for row in groups[1:]] == ["true", "true"]


def test_a_table_without_labels_names_images_and_their_groups(run, model_folder, wells):
    paths = sorted((wells / "run-w9/w1").iterdir())
    rows = [f"run-w9\\w1\\{path.name};{'=A' if n else 'B'}" for n, path in enumerate(paths)]
    (wells / "list.csv").write_text("\n".join(["Path;Patient", *rows]))
    assert run("predict", model_folder, "list.csv", "-o", "s.csv", "--groups", "patient")[0] == 0
    answers = [(row["group"], row["label"]) for row in read(wells / "s-groups.csv")]
    assert answers == [("B", "fine"), ("'=A", "rough")]


def test_groups_that_cannot_be_found_are_refused_before_any_scoring(run, model_folder, wells):
    status, output = run("predict", model_folder, "run-w9", "-o", "s.csv", "--groups", "patient")
    assert (status, list(wells.glob("*.csv"))) == (2, [])
    assert "is not a column" in output


def test_a_stray_file_does_not_put_all_images_in_one_group(run, model_folder, wells):
    (wells / "run-w9" / "overview.png").touch()
    status, output = run("predict", model_folder, "run-w9", "-o", "s.csv", "--groups", "([^/]+)/")
    assert (status, "finds no group in overview.png" in output) == (2, True)


@pytest.mark.parametrize(("ayes", "noes", "review"), [(42, 8, False), (4, 1, True), (28, 22, True)])
def test_many_images_that_mostly_agree_need_no_review(ayes, noes, review):
    tally = Tally()
    for label, share in [("a", 0.9)] * ayes + [("b", 0.1)] * noes:
        tally.add(Prediction("", label, 0.9, {"a": share, "b": 1 - share}))
    assert tally.conclude("well", review_below=0.85).review == review
