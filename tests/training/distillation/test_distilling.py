"""Distilling from end to end, with a tiny untrained topology as the student."""

import csv
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from bioensemble import BioensembleError, Ensemble, distill, evaluate, train
from bioensemble.models.explanation import explain
from bioensemble.training.export import int8

pytestmark = pytest.mark.heavy

CLASSES = {"fine": 14, "medium": 14, "rough": 14}
OWN_TEST = """
import socket, sys
socket.socket.connect = socket.getaddrinfo = lambda *_, **__: sys.exit("It went online.")
from bioimageio.core import test_model
summary = test_model(sys.argv[1], devices=["CPUExecutionProvider"])
assert summary.status == "passed", summary.format()
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory, folders, textures, save_folders):
    """A teacher, new labelled images in a test part, and a pile without labels."""
    from safetensors.torch import save_file

    from bioensemble.training.networks.topologies import create_network

    root = tmp_path_factory.mktemp("distilling")
    save_file(create_network("test_resnet", classes=10).state_dict(), root / "tiny.safetensors")
    train(folders / "known", root / "teacher", members=["ltp", "col"])
    save_folders(root / "pile", textures(CLASSES, seed=2)[0], ["day 1"] * 42)
    Image.new("RGB", (48, 48), "red").save(root / "pile" / "red.png")
    (root / "pile" / "torn.png").write_bytes(b"\x89PNG")
    with (root / "test.csv").open("w", newline="") as file:
        rows = [(path, path.parent.name, "test") for path in sorted(folders.glob("new/*/*.png"))]
        csv.writer(file).writerows([("path", "label", "split"), *rows])
    return root


@pytest.fixture(scope="module")
def taught(root, folders):
    def taught(name, *more):
        tiny = {"network": "test_resnet", "weights": root / "tiny.safetensors", "epochs": 2}
        more = [root / "pile", *more]
        with pytest.MonkeyPatch.context() as patch:
            for constant, value in {"FEWEST_IMAGES": 10, "TOLERANCE": 0.2}.items():
                patch.setattr(int8, constant, value)
            return distill(root / "teacher", folders / "known", root / name, more=more, **tiny)

    return taught


@pytest.fixture(scope="module")
def student(taught, root):
    return taught("student", root / "test.csv")


def test_the_loss_is_what_evaluate_finds_on_images_new_to_both(student, root, folders, run):
    record, held_out = student.manifest.training.distillation, student.manifest.training.held_out
    ours, theirs = (m.predict(folders / "new") for m in (student, Ensemble.load(root / "teacher")))
    truth = ["fine"] * 7 + ["medium"] * 7 + ["rough"] * 7
    assert (held_out.images, held_out.truth) == (21, "labels")
    assert held_out.accuracy == np.mean([p.label == t for p, t in zip(ours, truth, strict=True)])
    assert held_out.accuracy > 0.9
    assert record.teacher_accuracy == np.mean(np.equal([p.label for p in theirs], truth))
    assert record.labelled == 42
    assert 30 < record.unlabelled <= 42  # Not the red one, nor the torn one.
    assert "so the student loses" in " ".join(run("info", root / "student")[1].split())


def test_without_new_labels_it_claims_no_accuracy(taught, root, run):
    training = taught("unjudged").manifest.training
    assert (training.held_out.truth, training.distillation.teacher_accuracy) == ("teacher", None)
    shown = " ".join(run("info", root / "unjudged")[1].split())
    assert "agreement with the teacher, not accuracy" in shown
    assert "Accuracy on" not in shown


def test_it_is_one_network_in_int8_with_its_own_marks_and_maps(student, textures):
    assert [type(saved) for saved in student.manifest.extractors] == [str]
    assert student.int8 == ["test_resnet"]
    images = textures({"fine": 10, "medium": 10, "rough": 10}, seed=3)[0]
    assert np.mean([p.novel for p in student.predict(images)]) < 0.2
    checks = np.kron(np.indices((6, 6)).sum(axis=0) % 2, np.full((8, 8), 255)).astype(np.uint8)
    assert student.predict([np.dstack([checks, 255 - checks, checks])])[0].novel
    assert explain(student, images[0]).heat.max() == 1


def test_it_is_not_judged_or_retrained_on_its_teachers_images(student, root, folders, tmp_path):
    with pytest.raises(BioensembleError, match="was trained on these images"):
        evaluate(student, folders / "known", tmp_path / "results")
    with pytest.raises(BioensembleError, match="is the student of another model"):
        train(folders / "known", tmp_path / "again", like=root / "student")
    with pytest.raises(BioensembleError, match="holds the teacher"):
        distill(root / "teacher", folders / "known", root / "teacher")


def test_it_is_adapted_like_any_other_model(student, root, textures, tmp_path):
    def dimmed(count, seed):
        images, labels = textures(dict.fromkeys(CLASSES, count), seed=seed)
        return [image // 2 for image in images], labels

    (given, labels), (others, truth) = dimmed(4, seed=4), dimmed(7, seed=5)
    model = train(given, tmp_path / "model", labels=labels, adapt=root / "student")
    assert model.manifest.members[0].extractors == student.manifest.members[0].extractors
    assert model.manifest.training.distillation is None
    assert np.mean(np.equal([p.label for p in model.predict(others)], truth)) > 0.9


def test_its_package_passes_bioimageios_own_test_offline(student, root, run, tmp_path):
    package, older = tmp_path / "package.zip", tmp_path / "older"
    assert run("export", root / "student", "-o", package, "--bioimageio")[0] == 0
    # bioimageio.core 0.11 can load no package under pydantic 2.14, so it alone gets an older one.
    pip = [sys.executable, "-m", "pip", "install", "--no-compile", "--target", older]
    subprocess.run([*pip, "pydantic<2.14"], check=True)
    variables = {"PYTHONPATH": str(older), "BIOIMAGEIO_CACHE_PATH": str(tmp_path / "cache")}
    environment = os.environ | variables | {"ORT_DISABLE_TELEMETRY": "1"}
    subprocess.run([sys.executable, "-c", OWN_TEST, package], env=environment, check=True)


def test_an_ensemble_with_descriptors_is_no_package(root, run, tmp_path):
    status, said = run("export", root / "teacher", "-o", tmp_path / "p.zip", "--bioimageio")
    assert (status, "`distill`" in said) == (2, True)
