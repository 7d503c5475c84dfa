import csv
import shutil

import numpy as np
import pytest

from bioensemble.models import Prediction
from bioensemble.models.batch.scoring import score_files
from bioensemble.models.batch.totals import Totals, seldom_found
from bioensemble.models.manifest import ClassRecall
from bioensemble.system.errors import OutputError
from bioensemble.system.progress import Progress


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
    totals = Totals()
    for label, share in [("a", 0.9)] * ayes + [("b", 0.1)] * noes:
        totals.add(Prediction("", label, 0.9, {"a": share, "b": 1 - share}))
    assert totals.conclude("well", review_below=0.85).review == review


def test_it_ends_with_the_counts_of_its_table(run, model_folder, wells):
    lines = run("predict", model_folder, "run-w9", "-o", "s.csv")[1].splitlines()
    review, novel = (
        [r[n] for r in read(wells / "s.csv")].count("true") for n in ("review", "novel")
    )
    start = lines.index("Images scored: 6, in s.csv") + 1
    assert lines[start : start + 4] == [
        "  fine: 3",
        "  medium: 0",
        "  rough: 3",
        f"To review: {review}. Novel: {novel}. Failed: 2.",
    ]


@pytest.mark.parametrize(
    ("novel", "images", "usual", "warned"),
    [
        (0, 0, 0, False),
        (1, 3, 0, False),
        (3, 3, 0, True),
        (19, 50, 0.02, True),
        (19, 50, 0.2, False),
        (50, 50, 0.4, True),
        (300, 10_000, 0.02, False),
    ],
)
def test_only_far_more_novel_images_than_usual_bring_a_warning(novel, images, usual, warned):
    totals = Totals()
    for number in range(images):
        totals.add(Prediction("", "a", 1.0, {"a": 1.0}, novel=number < novel))
    said = " ".join(totals.summarise(["a"], usual))
    assert ("far more" in said, "Do not trust this label" in said) == (warned, novel > 0)


def test_no_stale_table_of_groups_stays_beside_new_scores(run, model_folder, wells):
    plain = ["predict", model_folder, "run-w9/w1", "-o", "s.csv"]
    grouped, groups = [*plain, "--groups", r"(w\d)"], wells / "s-groups.csv"
    assert [run(*command)[0] for command in (grouped, plain)] == [0, 0]
    assert not groups.exists()
    run(*grouped)
    groups.write_bytes(groups.read_bytes() + b"checked")
    for status, output in (run(*plain), run(*grouped)):
        assert (status, "s-groups.csv has been edited" in output) == (2, True)
    assert "group" in read(wells / "s.csv")[0]


def test_another_table_that_has_the_name_for_groups_stays(run, model_folder, wells):
    run("predict", model_folder, "run-w9/w1", "-o", "s-groups.csv")
    status, output = run("predict", model_folder, "run-w9/w1", "-o", "s.csv")
    assert (status, len(read(wells / "s-groups.csv"))) == (0, 4)
    assert "s-groups.csv is not from this run" in output


def test_an_edit_during_the_run_costs_neither_itself_nor_the_answers(model_folder, wells):
    class Editing(Progress):
        def track(self, items, *, total, label):
            yield from items
            (wells / "out/s.csv").write_text("mine")

    arguments = model_folder, [wells / "run-w9/w1"], wells / "out/s.csv"
    score_files(*arguments, groups=r"(w\d)")
    with pytest.raises(OutputError, match=r"has been edited.*new-s\.csv"):
        score_files(*arguments, groups=r"(w\d)", progress=Editing())
    assert (wells / "out/s.csv").read_text() == "mine"
    assert [len(read(wells / "out" / n)) for n in ("new-s.csv", "new-s-groups.csv")] == [4, 1]
    assert not list(wells.glob("out/*.journal"))


def test_a_run_warns_of_classes_that_were_mostly_missed():
    recalls = {"a": 0.5, "b": 0.04, "unjudged": None}
    found = {n: ClassRecall(images=25, recall=r, recall_interval=None) for n, r in recalls.items()}
    (line,) = seldom_found(found)
    assert "found only 4 % of b. " in line
    assert not list(seldom_found({"a": found["a"]}))
