import inspect
import json
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tifffile
import torch

from bioensemble import crossval, train
from bioensemble.cli import train as commands
from bioensemble.features import DESCRIPTORS
from bioensemble.inputs.preprocessing.tiling import Tiling
from bioensemble.models import Ensemble
from bioensemble.system.errors import DataError, OutputError, RecipeError
from bioensemble.training.export import model as assembly
from bioensemble.training.members.cnn import loop
from bioensemble.training.members.cnn import task as cnn_task
from bioensemble.training.members.svm import task as svm_task
from bioensemble.training.options import Options

TWO = {"fine": 8, "rough": 8}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_same_seed_gives_the_same_bytes_and_the_cache_does_without_torch(
    textures, tmp_path, monkeypatch
):
    images, labels = textures(TWO)
    options = {"labels": labels, "members": ["lbp", "resnet18:max"], "epochs": 3, "device": "cpu"}
    for name in "ab":
        monkeypatch.setenv("BIOENSEMBLE_CACHE", str(tmp_path / f"cache-{name}"))
        train(images, tmp_path / name, **options)
    again = (
        "import pickle, sys, bioensemble; data, options = pickle.load(sys.stdin.buffer);"
        "bioensemble.train(data, 'c', **options); sys.exit('torch' in sys.modules)"
    )
    given = pickle.dumps((images, options))
    subprocess.run([sys.executable, "-c", again], input=given, cwd=tmp_path, check=True)
    assert contents(tmp_path / "a") == contents(tmp_path / "b") == contents(tmp_path / "c")
    assert len(contents(tmp_path / "a")) == 5


def test_a_tuned_network_is_judged_only_on_images_that_it_never_saw(
    textures, tmp_path, monkeypatch
):
    images, labels = textures({"fine": 10, "rough": 10})
    lessons, real = [], loop.fine_tune
    monkeypatch.setattr(
        loop,
        "fine_tune",
        lambda n, m, lesson, **k: lessons.append(lesson) or real(n, m, lesson, **k),
    )
    groups = np.arange(20) % 5
    model = train(
        images, tmp_path / "m", labels=labels, groups=groups, members=["resnet18"], epochs=1
    )
    (lesson,) = lessons  # One training, not one per fold.
    taught = [any(image is tiled.source.content for tiled in lesson.images) for image in images]
    assert len(set(groups[taught])) == 4
    assert model.manifest.training.held_out.images == taught.count(False) == 4


def test_networks_on_different_folds_learn_from_every_image_and_are_judged_on_both(
    textures, tmp_path, monkeypatch
):
    images, labels = textures({"fine": 10, "rough": 10})
    taught = []

    def watch(network, member, tiles, **options):
        taught.append({id(tiled.source.content) for tiled in tiles.images})
        return True

    monkeypatch.setattr(loop, "fine_tune", watch)
    monkeypatch.setattr(cnn_task.CnnTask, "_beats_chance", lambda *_: True)
    (tmp_path / "r.toml").write_text('members = ["lbp", "resnet18"]\nfold = [0, 1]')
    model = train(
        images,
        tmp_path / "m",
        labels=labels,
        recipe=tmp_path / "r.toml",
        report=tmp_path / "report",
    )
    assert (len(taught[0] | taught[1]), len(taught[0] & taught[1])) == (20, 12)
    held_out = model.manifest.training.held_out
    assert (held_out.images, *held_out.member_images.values()) == (8, 4, 4)
    metrics = json.loads((tmp_path / "report/metrics.json").read_text())
    assert metrics["member_images"] == {"lbp": 8, "resnet18 fold=0": 4, "resnet18 fold=1": 4}


def test_like_reuses_the_recipe_and_computes_only_new_images(
    textures, tmp_path, empty_cache, listener
):
    images, labels = textures({"fine": 10, "rough": 10})
    first = train(images[2:], tmp_path / "a", labels=labels[2:], members=["lbp", "hog"], seed=7)
    labels[5] = "rough"  # A corrected label needs no new features.
    second = train(images, tmp_path / "b", labels=labels, like=tmp_path / "a", progress=listener)
    assert [total for label, total in listener.bars if label == "Computing features"] == [2]
    assert second.manifest.training.recipe == first.manifest.training.recipe
    assert second.manifest.training.seed == 7


def test_like_keeps_the_groups_apart_that_the_first_training_did(folders, tmp_path):
    train(folders / "known", tmp_path / "a", members=["col"], groups=r"(\d)\.png")
    assert (
        train(folders / "new", tmp_path / "b", like=tmp_path / "a").manifest.training.groups == 10
    )


def test_a_killed_run_resumes_with_its_finished_members(
    folders, tmp_path, empty_cache, monkeypatch
):
    fitted, real = [], svm_task.fit_head

    def fit_then_die(*arguments):
        fitted.append(arguments)
        if len(fitted) == 2:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(svm_task, "fit_head", fit_then_die)
    with pytest.raises(KeyboardInterrupt):
        train(folders / "known", tmp_path / "m", members=["lbp", "col"])
    assert not (tmp_path / "m").exists()
    assert (
        len(train(folders / "known", tmp_path / "m", members=["lbp", "col"]).manifest.members) == 2
    )
    assert len(fitted) == 3


def test_retraining_replaces_the_model_whole_or_not_at_all(folders, tmp_path, monkeypatch):
    folder = tmp_path / "m"
    train(folders / "known", folder, members=["col"])
    (folder / "notes.txt").write_text("mine")
    before = contents(folder)
    with monkeypatch.context() as patch:
        patch.setattr(assembly, "require_agreement", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            train(folders / "known", folder, members=["lbp"])
    assert contents(folder) == before
    retrained = train(folders / "known", folder, members=["lbp"])
    assert contents(folder).keys() == {"manifest.json", "notes.txt", *retrained.manifest.files}
    assert Ensemble.load(folder).id == retrained.id


def test_a_folder_that_is_no_model_is_never_overwritten(folders, tmp_path):
    (tmp_path / "manifest.json").write_text("{}")
    with pytest.raises(OutputError, match="left alone"):
        train(folders / "known", tmp_path, members=["col"])
    assert contents(tmp_path) == {"manifest.json": b"{}"}


def test_every_descriptor_trains_exports_and_scores(textures, tmp_path):
    images, labels = textures(TWO, channels=2)
    names = [name for name in DESCRIPTORS if not name.endswith("-full")]
    train(images, tmp_path / "m", labels=labels, members=names)
    new, truth = textures({"fine": 2, "rough": 2}, seed=1, channels=2)
    predictions = Ensemble.load(tmp_path / "m").predict(new)
    assert [p.label for p in predictions] == truth
    assert list(predictions[0].members) == names


@pytest.mark.parametrize(
    "channels", [2, *(pytest.param(count, marks=pytest.mark.heavy) for count in (1, 5))]
)
def test_dim_16_bit_fluorescence_trains_every_kind_of_member(textures, tmp_path, channels):
    for part, seed in (("train", 0), ("test", 1)):
        for n, (image, label) in enumerate(
            zip(*textures(TWO, seed=seed, channels=channels), strict=True)
        ):
            planes = 100 + image.transpose(2, 0, 1).astype(np.uint16) * 3
            planes[:, 0, 0] = 65535  # A hot pixel.
            (tmp_path / "data" / part / label).mkdir(parents=True, exist_ok=True)
            path = tmp_path / "data" / part / label / f"{n}.tif"
            tifffile.imwrite(path, planes, imagej=True, metadata={"axes": "CYX"})
    members = ["ltp", "col", "frozen:resnet18", "resnet18"]
    model = train(tmp_path / "data", tmp_path / "m", members=members, epochs=4)
    assert model.manifest.training.images_per_class == TWO  # Nothing from test/.
    assert [m.name for m in model.manifest.members] == members
    assert [p.label for p in model.predict(tmp_path / "data/test")] == ["fine"] * 8 + ["rough"] * 8


def test_the_smallest_set_allowed_trains(textures, tmp_path):
    images, labels = textures({"a": 3, "b": 3})
    assert (
        train(images, tmp_path / "m", labels=labels, members=["lbp"]).predict(images[5])[0].label
        == "b"
    )


def test_an_unreadable_or_odd_image_stops_training_by_name(folders, tmp_path):
    data = shutil.copytree(folders / "known", tmp_path / "data")
    tifffile.imwrite(data / "fine" / "odd.tif", np.eye(48, dtype=np.uint16))
    with pytest.raises(DataError, match=r"odd\.tif is 16-bit"):
        train(data, tmp_path / "m", members=["col"])
    (data / "fine" / "odd.tif").write_bytes(b"")
    with pytest.raises(DataError, match=r"odd\.tif is empty"):
        train(data, tmp_path / "m", members=["col"])


def test_the_second_round_starts_from_the_first_which_runs_once(
    folders, textures, save_folders, tmp_path, monkeypatch
):
    others = [
        save_folders(tmp_path / name, *textures({"x": 3, "y": 3}, seed=seed, side=120))
        for name, seed in (("one", 5), ("two", 6))
    ]
    calls, real = [], loop.fine_tune

    def watch(network, member, lesson, **options):
        stem = next(network.parameters())
        before, finished = stem.detach().clone(), real(network, member, lesson, **options)
        calls.append((lesson.classes, before, stem.detach().clone()))
        return finished

    monkeypatch.setattr(loop, "fine_tune", watch)
    for part in ("known", "new"):
        train(folders / part, tmp_path / part, members=["resnet18"], epochs=1, pretrain_on=others)
    (union, start, tuned), *seconds = calls
    assert (union, [classes for classes, *_ in seconds]) == (4, [3, 3])
    assert not torch.equal(start, tuned)
    assert all(torch.equal(before, tuned) for _, before, _ in seconds)
    with pytest.raises(RecipeError, match="was tuned in two rounds"):
        train(folders / "new", tmp_path / "again", like=tmp_path / "new")


def test_pretraining_on_the_targets_own_images_is_refused(folders, tmp_path):
    other = shutil.copytree(folders / "new", tmp_path / "other")
    shutil.copy(folders / "known/fine/003.png", other / "rough" / "leak.png")
    with pytest.raises(DataError, match=r"leak\.png = .*003\.png"):
        train(folders / "known", tmp_path / "m", members=["resnet18"], pretrain_on=[other])


def test_without_other_sets_the_one_round_half_runs_and_says_so(folders, tmp_path, listener):
    (tmp_path / "r.toml").write_text('members = ["col", { members = "vgg16", two_round = true }]')
    model = train(folders / "known", tmp_path / "m", recipe=tmp_path / "r.toml", progress=listener)
    assert [member.name for member in model.manifest.members] == ["col"]
    assert "the one-round half" in listener.lines[0]


def test_the_kappa_loss_never_takes_its_order_from_the_alphabet(folders, tmp_path):
    (tmp_path / "r.toml").write_text('members = "resnet18"\nloss = "kappa"')
    with pytest.raises(RecipeError, match="class_order"):
        train(folders / "known", tmp_path / "m", recipe=tmp_path / "r.toml")


def test_like_refuses_data_that_has_lost_its_groups(textures, tmp_path):
    images, labels = textures(TWO)
    train(images, tmp_path / "a", labels=labels, groups=np.arange(16) % 4, members=["col"])
    with pytest.raises(DataError, match="kept groups apart"):
        train(images, tmp_path / "b", labels=labels, like=tmp_path / "a")


def test_numbers_from_numpy_serve_as_labels_and_options(textures, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # An empty folder is filled, not swapped for another.
    images, _ = textures(TWO)
    options = {"labels": np.arange(16) // 8, "class_order": [1, 0], "seed": np.int64(1)}
    train(images, ".", members=["lbp"], **options)
    assert Ensemble.load(".").classes == ("1", "0")


@pytest.mark.parametrize(("prune", "kept"), [("true", ["lbp"]), ("false", ["lbp", "col"])])
def test_only_a_recipe_that_asks_for_it_loses_a_harmful_member(textures, tmp_path, prune, kept):
    images, labels = textures({"fine": 60, "rough": 60}, side=32, channels=1)
    # Each image gets the very same grey levels in an order of its own, and then any contrast.
    random, levels = np.random.default_rng(0), np.linspace(0, 1, 32 * 32)
    ranked = (levels[image.ravel().argsort().argsort()].reshape(32, 32) for image in images)
    images = [(random.uniform(150, 255) * image).astype(np.uint8) for image in ranked]
    (tmp_path / "r.toml").write_text(f'members = ["lbp", "col"]\nprune = {prune}')
    manifest = train(images, tmp_path / "m", labels=labels, recipe=tmp_path / "r.toml").manifest
    assert [member.name for member in manifest.members] == kept
    assert ("col" in manifest.training.left_out) == (prune == "true")


def test_the_functions_and_commands_take_the_same_options():
    from_like = {"needs_groups", "needs_objects", "groups_found", "precedent"}
    options = set(Options.model_fields) - from_like - {"aim"} | {"positive", "sensitivity"}
    for function in (train, crossval, commands.train, commands.crossval):
        assert options <= set(inspect.signature(function).parameters)


def test_the_aggregator_is_stored_and_joins_tiles_in_training_as_in_scoring(tmp_path, monkeypatch):
    monkeypatch.setattr(Tiling, "fit", lambda _: Tiling(side=96, scale=1, whole_up_to=0))
    images = np.random.default_rng(0).integers(100, size=(12, 96, 192, 3), dtype=np.uint8)
    images[6:, :, :96] += 100
    (tmp_path / "r.toml").write_text('members = "frozen:resnet18"\naggregator = "max"')
    model = train(images, tmp_path / "m", labels=["a"] * 6 + ["b"] * 6, recipe=tmp_path / "r.toml")
    assert Ensemble.load(tmp_path / "m").manifest.aggregator == "max"
    # A maximum cannot tell one such tile from two, as a mean would.
    dim, lit = images[6, :, 96:], images[6, :, :96]
    once, twice = model.predict([np.hstack([lit, dim, dim]), np.hstack([lit, lit, dim])])
    assert once.probabilities == pytest.approx(twice.probabilities)
