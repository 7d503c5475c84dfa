import csv
import json
import re
import shutil

import numpy as np
import pytest
from PIL import Image

from bioensemble.models import Ensemble
from bioensemble.system.errors import DataError
from bioensemble.training import train
from bioensemble.training.evaluation.crossval import crossval
from bioensemble.training.evaluation.evaluate import evaluate


def test_a_test_set_that_lacks_a_class_is_matched_by_name(model_folder, folders, tmp_path):
    shutil.copytree(folders / "new" / "rough", tmp_path / "data" / "rough")
    model = Ensemble.load(model_folder)
    evaluate(model, tmp_path / "data", tmp_path / "out")
    metrics = json.loads((tmp_path / "out" / "metrics.json").read_text())
    assert (metrics["accuracy"], metrics["balanced_accuracy"], metrics["kappa"]) == (1, 1, None)
    shutil.copytree(folders / "new" / "fine", tmp_path / "data" / "smooth")
    with pytest.raises(DataError, match="does not know: 'smooth'"):
        evaluate(model, tmp_path / "data", tmp_path / "out")


def test_labels_that_follow_only_a_patients_tint_are_at_chance_once_grouped(tmp_path):
    random = np.random.default_rng(0)
    patients = np.repeat(range(40), 6)
    tints = random.uniform(40, 215, (40, 3))[patients]
    images = [(tint + random.normal(0, 2, (32, 32, 3))).astype(np.uint8) for tint in tints]
    options = {"labels": patients % 2, "members": ["col"], "folds": 4}
    assert crossval(images, tmp_path, **options).accuracy > 0.97
    assert crossval(images, tmp_path, groups=patients, **options).accuracy < 0.68


def test_a_test_folds_labels_never_reach_its_predictions(folders, tmp_path):
    paths = sorted((folders / "known").rglob("*.png"))

    def fold_one(relabel):
        rows = [
            (p, relabel(p.parent.name) if n % 2 else p.parent.name, n % 2)
            for n, p in enumerate(paths)
        ]
        with (tmp_path / "table.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("path", "label", "Fold"), *rows])
        crossval(tmp_path / "table.csv", tmp_path, folds="fold", members=["lbp", "col"])
        scores = csv.DictReader((tmp_path / "scores.csv").read_text("utf-8-sig").splitlines())
        return [(row["path"], row["p_fine"]) for row in scores if row["fold"] == "1"]

    honest = fold_one(str)
    assert [path for path, _ in honest] == list(map(str, paths[1::2]))
    assert fold_one({"fine": "rough", "rough": "medium", "medium": "fine"}.get) == honest


def test_a_fold_is_scored_through_the_cache_just_as_its_saved_model_would(textures, tmp_path):
    images, labels = textures({"fine": 8, "medium": 8})
    options = {"members": ["lbp", "frozen:resnet18"]}
    crossval(images, tmp_path, labels=labels, folds=2, **options)
    rows = list(csv.DictReader((tmp_path / "scores.csv").read_text("utf-8-sig").splitlines()))
    tested, rest = ([n for n, row in enumerate(rows) if row["fold"] == fold] for fold in "12")
    model = train(
        [images[n] for n in rest], tmp_path / "m", labels=[labels[n] for n in rest], **options
    )
    expected = [p.probabilities["fine"] for p in model.predict([images[n] for n in tested])]
    assert [float(rows[n]["p_fine"]) for n in tested] == pytest.approx(expected, abs=1e-5)


@pytest.mark.real_data
def test_three_descriptors_classify_real_endoscopy_patches(real_data, tmp_path):
    members = ["ric", "let", "col"]
    metrics = crossval(real_data / "laryngeal.csv", tmp_path, folds="fold", members=members)
    assert metrics.images == 1320
    assert metrics.members["ric"] > 0.9068 - 0.01  # The paper's figure, less a point.
    assert metrics.accuracy > 0.9


def test_training_images_are_noticed_any_way_up_and_left_out(model_folder, folders, tmp_path):
    model = Ensemble.load(model_folder)
    with pytest.raises(DataError, match="was trained on these images"):
        evaluate(model, folders / "known", tmp_path / "out")
    data = shutil.copytree(folders / "new", tmp_path / "data")
    for path in sorted((folders / "known/fine").iterdir())[:4]:
        Image.open(path).rotate(90).save(data / "fine" / f"seen{path.stem}.bmp")
    metrics = evaluate(model, data, tmp_path / "out")
    assert metrics.images == 21
    assert "Images that the model was trained on, which are in no figure: 4." in metrics.caveats


def test_scores_cut_down_to_a_rounded_confidence_are_no_labels(textures, save_folders, tmp_path):
    images, labels = textures({"a": 15, "b": 15})
    labels = [labels[-1], *labels[1:-1], labels[0]]  # Two are wrong, so that it is never certain.
    model = train(images, tmp_path / "m", labels=labels, members=["col"])
    new, _ = textures({"a": 10, "b": 10}, seed=1)
    scores = model.predict(sorted(save_folders(tmp_path, new, ["x"] * 20).glob("x/*")))

    def evaluate_with(confidences):
        rows = [f"{p.name},{p.label},{c:.2f}" for p, c in zip(scores, confidences, strict=True)]
        (tmp_path / "t.csv").write_text("\n".join(["path,label,confidence", *rows]))
        return evaluate(model, tmp_path / "t.csv", tmp_path / "out")

    with pytest.raises(DataError, match="holds a model's predictions"):
        evaluate_with([p.confidence for p in scores])
    assert evaluate_with([0.5, 1] * 10).images == 20


def test_copies_in_another_fold_of_the_users_are_not_trained_on(textures, save_folders, tmp_path):
    images, _ = textures({"any": 40})
    labels = ["a", "b"] * 20  # Arbitrary, so only a copy could tell them.
    save_folders(tmp_path, images + [np.rot90(i) for i in images[:20]], labels + labels[:20])
    rows = [f"{labels[n % 40]}/{n:03}.png,{labels[n % 40]},{n // 20}" for n in range(60)]
    (tmp_path / "t.csv").write_text("\n".join(["path,label,fold", *rows]))
    metrics = crossval(tmp_path / "t.csv", tmp_path / "out", folds="fold", members=["col"])
    assert metrics.folds["0"] == metrics.folds["2"] < 0.8


def test_a_weak_rare_class_leads_the_closing_table_and_info(run, textures, save_folders, tmp_path):
    images, _ = textures({"any": 60})
    data = save_folders(tmp_path / "data", images, ["normal"] * 54 + ["abnormal"] * 6)
    model = tmp_path / "model"
    for _, output in (run("train", data, "-o", model, "--members", "col"), run("info", model)):
        assert output.index("Found (recall)") < output.index("Accuracy on 60 held-out images")
        assert re.search(r"hides weak classes: it found only \d+ % of abnormal", output)
        assert "not shown to do better than always guessing" in output


@pytest.mark.parametrize("shared", ["images", "groups"])
def test_pretraining_takes_nothing_of_the_test_part(shared, textures, save_folders, tmp_path):
    def save(root, patients, seed):
        images, labels = textures({"a": 6, "b": 6}, seed=seed)
        save_folders(root, images, [f"{c}/{patients[n % 2]}" for n, c in enumerate(labels)])

    save(tmp_path / "data/train", ["P1", "P2"], 0)
    save(tmp_path / "data/test", ["P3", "P4"], 1)
    save(tmp_path / "other", *{"images": (["P5", "P6"], 1), "groups": (["P2", "p4"], 2)}[shared])
    with pytest.raises(DataError, match=f"holds (only )?{shared} of the target set"):
        train(
            tmp_path / "data",
            tmp_path / "m",
            members=["resnet18"],
            pretrain_on=[tmp_path / "other"],
        )
