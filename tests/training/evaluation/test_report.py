import csv
import datetime
import html
import json
import re
import shutil
from collections import Counter
from itertools import compress
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile

import bioensemble
from bioensemble.features.catalog import DESCRIPTORS
from bioensemble.system.errors import OutputError
from bioensemble.training.evaluation.crossval import crossval
from bioensemble.training.evaluation.report import references
from bioensemble.training.networks.names import TOPOLOGIES

SHARP = "<b>&'sharp'"


@pytest.fixture(scope="module")
def data(tmp_path_factory, textures, save_folders):
    """Class folders with six patients each, and one image in the wrong class."""
    root = tmp_path_factory.mktemp("patients")
    images, labels = textures({SHARP: 30, "rough": 30})
    labels[0] = "rough"
    return save_folders(root, images, [f"{c}/Smith{n % 6}" for n, c in enumerate(labels)])


@pytest.fixture(scope="module")
def table(data):
    """The same, with columns that tell who the patients are."""
    rows = [
        (
            path,
            path.parts[-3],
            path.parts[-2],
            f"Smithville{int(path.parts[-2][-1]) % 3}",
            "Smith Rd",
        )
        for path in sorted(data.rglob("*.png"))
    ]
    with (table := data.parent / "Smith-study.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("path", "label", "patient", "clinic", "address"), *rows])
    return table


def report(data, folder, **options):
    crossval(data, folder, **{"folds": 3, "members": ["lbp", "ltp"]} | options)
    return (folder / "report.html").read_text("utf-8")


def words(page, start="<body>", end="</body>"):
    """Give what a person reads in a part of the page."""
    part = page.partition(start)[2].partition(end)[0]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", part)).split())


def methods(folder):
    """Give the paragraph with each number replaced by the first author that it stands for."""
    page = (folder / "report.html").read_text("utf-8")
    authors = re.findall(r"<li>(\w+)", page.partition('class="references"')[2])
    text = words(page, '<p class="methods">', "</p>")
    assert list(dict.fromkeys(map(int, re.findall(r"\[(\d+)]", text)))) == [
        *range(1, len(authors) + 1)
    ]
    return re.sub(r"\[(\d+)]", lambda number: f"[{authors[int(number[1]) - 1]}]", text)


def rows_of(table):
    return list(csv.DictReader(table.read_text("utf-8-sig").splitlines()))


def test_it_shows_the_planted_mislabel_and_keeps_names_as_text(data, tmp_path):
    page = report(data, tmp_path)
    assert "98\N{NO-BREAK SPACE}% of 60 images got the right label" in page
    assert "new groups (6 tested, from sub-folders inside the class folders)" in page
    assert "patient" not in page.replace(data.name, "")
    assert "Before you rely" not in page
    (link,) = re.findall(r'Group Smith0\s*<small><a href="([^"]+)"', page)
    assert (tmp_path / unquote(link)).samefile(data / "rough/Smith0/000.png")
    marked = [row for row in rows_of(tmp_path / "scores.csv") if row["likely_mislabel"] == "true"]
    assert [row["path"] for row in marked] == [str(data / "rough/Smith0/000.png")]
    assert re.search(r"Likely mislabels: 1<.*data:image/jpeg.*Smith0.000\.png", page, re.DOTALL)
    assert str(data) not in page
    assert SHARP not in page
    assert "&lt;b&gt;&amp;&#39;sharp" in page
    assert not re.search(r"""<script|(src|href)=(?!"(data:|#|\.\./))""", page)
    roc = ElementTree.parse(tmp_path / "figures/roc.svg")
    assert any(text.text.startswith(f"{SHARP}: AUC") for text in roc.findall("{*}text"))


def test_leaks_are_told_in_the_top_card(data, table, tmp_path):
    assert "No groups were kept apart" in words(report(data, tmp_path, groups="none"), end="<nav")
    top = words(report(table, tmp_path, groups="none"), end="<nav")
    assert "divide the 6 groups that were found in column 'patient'" in top


def test_it_names_the_data_the_date_and_each_fold(table, tmp_path):
    page, today = report(table, tmp_path, folds="clinic"), datetime.date.today()
    top = words(page, end="<h1>")
    assert "Smith-study.csv · 2 classes · 3 folds from column 'clinic'" in top
    assert top.endswith(f"{today:%Y}")
    assert re.findall(r"Smithville(\d) 2 20 2 (\d+) %", words(page, 'id="folds"', "</table>")) == [
        ("0", "95"),
        ("1", "100"),
        ("2", "100"),
    ]
    text = methods(tmp_path)
    assert (
        "a separate support vector machine (SVM) [Cortes] on each of local binary patterns " in text
    )
    assert "patterns [Ojala] and local ternary patterns [Tan]" in text
    assert "3-fold cross-validation on 60 images in 6 groups. The folds were given" in text
    assert not re.search("network|cut-off|random|rare", text)


def test_nothing_in_an_anonymous_folder_tells_whose_the_images_are(table, tmp_path):
    report(table, tmp_path, folds="clinic")  # Its files must go, or be replaced.
    named = rows_of(tmp_path / "scores.csv")
    page = report(
        table, tmp_path, folds="clinic", anonymous=True, positive="rough", sensitivity=0.8
    )
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert len(files) > 8
    for file in files:
        assert not re.search(rf"Smith|\.png|<img|{table.parent.name}", file.read_text("utf-8")), (
            file
        )
    rows = rows_of(tmp_path / "scores.csv")
    assert [row["p_rough"] for row in rows] == [row["p_rough"] for row in named]
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert set(metrics["per_group"]) == {row["group"] for row in rows} >= {"Group 6"}
    assert set(metrics["cutoff"]["folds"]) == {row["fold"] for row in rows} == set("123")
    assert "not safe to send" not in page
    (tmp_path / "patients.txt").write_text("Smith")
    assert "not safe to send" in words(report(table, tmp_path, anonymous=True), end="<nav")


def test_a_file_that_cannot_be_read_is_not_named_in_an_anonymous_folder(
    small_model, textures, save_folders, tmp_path
):
    new = save_folders(tmp_path / "Smith", *textures({"a": 5, "b": 5}, seed=5))
    (new / "a/Smith.png").write_text("no picture")
    assert bioensemble.evaluate(small_model, new, tmp_path / "out", anonymous=True).failed == 1
    assert not any("Smith" in f.read_text("utf-8") for f in (tmp_path / "out").rglob("*.*"))
    assert "tested on 10 images" in methods(tmp_path / "out")


def test_a_cutoff_leads_the_page_with_the_figures_of_its_scores(textures, tmp_path):
    images, labels = textures({"well": 60, "ill": 30})
    labels[:6], labels[-3:] = ["ill"] * 6, ["well"] * 3
    aim = {"positive": "ill", "sensitivity": 0.7}
    folder = tmp_path / "report"
    model = bioensemble.train(
        images, tmp_path / "m", labels=labels, members="lbp", report=folder, **aim
    )
    said = Counter((row["truth"], row["label"]) for row in rows_of(folder / "scores.csv"))
    found, cleared = said["ill", "ill"] / 33, said["well", "well"] / 57
    cutoff = json.loads((folder / "metrics.json").read_text())["cutoff"]
    assert (cutoff["sensitivity"], cutoff["specificity"]) == pytest.approx((found, cleared))
    assert cutoff["threshold"] == model.manifest.cutoff.threshold
    top = words((folder / "report.html").read_text("utf-8"), end="<nav")
    assert (
        f"It found {100 * found:.0f} % of 33 ill images, and cleared {100 * cleared:.0f} %" in top
    )
    assert top.count("95 % interval") == 4
    assert "at 37 % positives" in top
    assert "for a sensitivity of 70 % on held-out training data" in methods(folder)
    assert (folder / "figures/cutoff-roc.svg").exists()


def test_the_methods_name_every_kind_of_member(model_folder, folders, tmp_path):
    bioensemble.evaluate(model_folder, folders / "new", tmp_path)
    text = methods(tmp_path)
    assert "an ensemble of 5 members: a least-squares support vector machine" in text
    assert "features of a pretrained ResNet-18 [He] and colour statistics [Bianconi]" in text
    assert "a pretrained network (ResNet-18 [He]), fine-tuned" in text
    assert "trained on 42 images, and was tested on 21 images" in text


def test_the_methods_tell_of_a_choice_that_left_one_member(textures, tmp_path):
    images, labels = textures({"a": 8, "b": 8})
    (recipe := tmp_path / "recipe.toml").write_text('members = ["col", "ltp"]\nprune = true')
    blind = [np.random.default_rng(n).permuted(image.ravel()) for n, image in enumerate(images)]
    tinted = [
        pixels.reshape(images[0].shape) // 2
        + np.uint8([100 * (label == "a"), 0, 100 * (label != "a")])
        for pixels, label in zip(blind, labels, strict=True)
    ]
    model = bioensemble.train(
        tinted, tmp_path / "m", labels=labels, recipe=recipe, report=tmp_path / "r"
    )
    assert len(model.manifest.members) == 1
    assert "Of the recipe's 2 members, any that did not help" in methods(tmp_path / "r")


def test_the_scenes_of_a_file_are_not_called_independent_images(small_model, textures, tmp_path):
    images, labels = textures({"a": 6, "b": 6}, seed=3)
    for label in "ab":
        (tmp_path / "new" / label).mkdir(parents=True)
        with tifffile.TiffWriter(tmp_path / f"new/{label}/scenes.ome.tif") as file:
            for image in compress(images, np.equal(labels, label)):
                file.write(image, photometric="rgb")
    assert bioensemble.evaluate(small_model, tmp_path / "new", tmp_path / "out").images == 12
    assert "With fewer than 5 files, no intervals" in methods(tmp_path / "out")


def test_every_descriptor_and_topology_has_a_source():
    assert set(references.DESCRIPTORS) == set(DESCRIPTORS)
    assert set(references.NETWORKS) >= set(TOPOLOGIES)


def test_all_likely_mislabels_are_marked_and_twelve_shown(made_up, tmp_path):
    said = [1] * 30 + [0] * 70 + [1] * 100
    made_up(tmp_path, ["a", "b"], [0] * 100 + [1] * 100, said, pictures=True)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert ("Likely mislabels: 12 of 30<" in page, page.count("<img")) == (True, 12)
    marks = [row["likely_mislabel"] for row in rows_of(tmp_path / "scores.csv")]
    assert marks == ["true"] * 30 + ["false"] * 170


def test_train_writes_it_beside_the_model_and_never_inside(run, data, tmp_path):
    train = ["train", data, "-o", tmp_path / "m", "--members", "lbp"]
    assert run(*train)[0] == 0
    assert "Use crossval for that" in (tmp_path / "m-report/report.html").read_text("utf-8")
    assert {path.suffix for path in (tmp_path / "m").iterdir()} == {".json", ".onnx"}
    assert run(*train, "--report", tmp_path / "m" / "inside")[0] == 2
    assert run("evaluate", tmp_path / "m", data, "-o", tmp_path / "m" / "inside")[0] == 2


def test_a_page_that_is_not_ours_is_left_alone(run, model_folder, folders, tmp_path):
    shutil.copy(__file__, tmp_path / "report.html")
    status, output = run("evaluate", model_folder, folders / "new", "-o", tmp_path)
    assert (status, [path.name for path in tmp_path.iterdir()]) == (2, ["report.html"])
    assert "is left alone" in output


def test_results_in_which_the_truth_was_corrected_are_left_alone(data, tmp_path):
    report(data, tmp_path)
    scores = tmp_path / "scores.csv"
    scores.write_bytes(scores.read_bytes().replace(b",,rough,", b",,other,", 1))
    with pytest.raises(OutputError, match="has been edited"):
        report(data, tmp_path)
