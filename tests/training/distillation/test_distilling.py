"""Distilling from end to end, with a tiny untrained topology as the student."""

import csv
import os
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import yaml
from PIL import Image

from bioensemble import BioensembleError, Ensemble, distill, evaluate, train
from bioensemble.models.explanation import explain
from bioensemble.models.runtime.session import Graph
from bioensemble.service.local import running_service, serve_command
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
def tiny(root):
    return {"network": "test_resnet", "weights": root / "tiny.safetensors", "epochs": 2}


@pytest.fixture(scope="module")
def student(root, folders, tiny):
    more = [root / "pile", root / "test.csv"]
    with pytest.MonkeyPatch.context() as patch:
        for constant, value in {"FEWEST_IMAGES": 10, "TOLERANCE": 0.2}.items():
            patch.setattr(int8, constant, value)
        return distill(root / "teacher", folders / "known", root / "student", more=more, **tiny)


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


def test_without_new_labels_the_command_claims_no_accuracy(root, folders, tiny, run, tmp_path):
    options = [word for key, value in tiny.items() for word in (f"--{key}", value)]
    data = folders / "known", root / "pile"
    status, said = run("distill", root / "teacher", *data, "-o", tmp_path / "m", *options)
    training = Ensemble.load(tmp_path / "m").manifest.training
    assert (status, training.held_out.truth) == (0, "teacher")
    assert training.distillation.teacher_accuracy is None
    assert "agreement with the teacher, not accuracy" in " ".join(said.split())
    assert "Accuracy on" not in said


def test_it_keeps_the_aim_of_its_teachers_cutoff_in_a_package_too(
    root, tiny, textures, run, tmp_path
):
    images, labels = textures({"fine": 30, "medium": 55}, seed=6)
    aim = {"positive": "medium", "sensitivity": 0.9}
    teacher = train(images, tmp_path / "teacher", labels=labels, members=["ltp"], **aim)
    with pytest.raises(BioensembleError, match="at least 10 positive images with labels"):
        distill(teacher, images, tmp_path / "m", **tiny)
    model = distill(teacher, images, tmp_path / "m", labels=labels, **tiny)
    cutoff = model.manifest.cutoff
    assert (cutoff.positive, cutoff.target, cutoff.cases) == (("medium",), 0.9, 11)

    assert run("export", tmp_path / "m", "-o", tmp_path / "p.zip", "--bioimageio")[0] == 0
    with zipfile.ZipFile(tmp_path / "p.zip") as package:
        graph, described = (
            Graph(package.read("model.onnx")),
            yaml.safe_load(package.read("rdf.yaml")),
        )
    assert described["outputs"][1]["axes"][1]["channel_names"] == ["review", "novel", "positive"]
    assert described["weights"]["onnx"]["opset_version"] == 17
    new = textures({"fine": 5, "medium": 5, "rough": 5}, seed=7)[0]
    marks = graph.run({"image": np.float32(new).transpose(0, 3, 1, 2)}, "marks") > 0
    assert marks.tolist() == [[p.review, p.novel, p.label == "medium"] for p in model.predict(new)]


def test_it_scores_the_same_as_one_file_and_over_http(student, folders, tmp_path):
    paths = sorted(folders.glob("new/*/*.png"))[::5]
    student.export(tmp_path / "student.zip")
    with running_service(serve_command(tmp_path / "student.zip"), tmp_path / "log") as client:
        files = [("images", (path.name, path.read_bytes())) for path in paths]
        served = client.post("/predict", files=files).json()["predictions"]
    for found, expected in zip(served, student.predict(paths), strict=True):
        assert found["probabilities"] == pytest.approx(expected.probabilities, abs=1e-3)


def test_it_cuts_a_slide_into_its_teachers_tiles(student, root, textures, tmp_path):
    images, _ = textures({"fine": 4, "medium": 4, "rough": 4}, seed=8)
    tissue = np.vstack([np.hstack(images[start : start + 4]) for start in (0, 4, 8)])
    slide = np.pad(tissue, [(48, 48), (48, 48), (0, 0)], constant_values=243)
    Image.fromarray(slide).save(tmp_path / "slide.png")
    sizes = {"tiles": True, "pixel_size": 1, "tile_size": 48}
    ours, theirs = (
        {p.object.box: p.label for p in model.predict(tmp_path / "slide.png", **sizes)}
        for model in (student, Ensemble.load(root / "teacher"))
    )
    assert ours.keys() == theirs.keys()
    assert len(ours) == 12
    assert sum(ours[box] == theirs[box] for box in ours) >= 11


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
