"""A model that stops early, from training to each way of scoring."""

import csv
import json
import pickle
import shutil
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from bioensemble.features.ahp import Ahp
from bioensemble.models import Ensemble
from bioensemble.models.explanation import explain
from bioensemble.models.stages import Stages
from bioensemble.system.errors import ModelError
from bioensemble.training import train

MEMBERS = ["joint:ltp+ahp", "joint:col+ric+let"]


@pytest.fixture(scope="module")
def known(textures):
    return textures({"fine": 90, "medium": 90, "rough": 90}, side=32)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, known):
    folder = tmp_path_factory.mktemp("staged") / "model"
    train(known[0], folder, labels=known[1], members=MEMBERS, groups="none")
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return Ensemble.load(folder)


@pytest.fixture(scope="module")
def images(textures):
    """Plain images, blends that a cheap stage is unsure of, and stripes, which are novel."""
    plain, _ = textures({"fine": 4, "medium": 4, "rough": 4}, seed=1, side=32)
    shares = np.linspace(0.2, 0.8, 13)
    blends = [(s * plain[4] + (1 - s) * plain[8]).astype(np.uint8) for s in shares]
    return [*plain, *blends, np.tile(np.uint8([[[255, 0, 0]], [[0, 0, 255]]]), (16, 32, 1))]


def probabilities(predictions):
    return np.array([list(p.probabilities.values()) for p in predictions])


def with_first_threshold(model, folder, stop_above):
    first = model.manifest.stages[0].model_copy(update={"stop_above": stop_above})
    manifest = model.manifest.model_copy(update={"stages": (first,)})
    return Ensemble(manifest, manifest.verify(folder), "cpu")


def test_the_first_stage_is_a_scout_on_the_cheap_extractors(model):
    manifest = model.manifest
    assert [member.name for member in manifest.members] == MEMBERS
    assert [manifest.voters[n].name for n in manifest.stages[0].voters] == ["joint:ltp+col+ric"]
    assert manifest.stages[0].stop_above >= manifest.review_below


def test_a_member_that_lost_its_vote_still_serves_the_first_stage(known, images, tmp_path):
    (tmp_path / "r.toml").write_text('members = ["joint:ltp+ahp", "hog"]\nprune = true')
    options = {"labels": known[1], "recipe": tmp_path / "r.toml", "groups": "none"}
    model = train(known[0], tmp_path / "model", **options)
    assert list(model.manifest.training.left_out) == ["hog"]
    assert [scout.name for scout in model.manifest.scouts] == ["joint:ltp+hog"]
    labels = [p.label for p in model.predict(images[:12], members=False)]
    assert labels == ["fine"] * 4 + ["medium"] * 4 + ["rough"] * 4


def test_dear_extractors_run_only_on_images_that_go_on(model, folder, images, monkeypatch):
    runs, real = Counter(), Ahp.describe
    monkeypatch.setattr(Ahp, "describe", lambda self, p: runs.update(["ahp"]) or real(self, p))
    quick = model.predict(images, members=False)
    went_on = [len(p.members) == len(MEMBERS) for p in quick]
    assert runs["ahp"] == sum(went_on)
    assert sum(went_on[:12]) <= 2 < sum(went_on[12:])
    assert [p.label for p in quick[:12]] == ["fine"] * 4 + ["medium"] * 4 + ["rough"] * 4
    whole = Ensemble.load(folder, stop_early=False).predict(images)
    assert_allclose(probabilities(quick)[went_on], probabilities(whole)[went_on], atol=1e-5)
    assert [p.novel for p in quick] == [p.novel for p in whole]
    assert all(on for p, on in zip(quick, went_on, strict=True) if p.review or p.novel)


def test_a_novel_image_goes_on_however_sure_a_stage_is(model, folder, images):
    eager = with_first_threshold(model, folder, 0.0)
    plain, stripes = eager.predict([images[0], images[-1]], members=False)
    assert (plain.novel, list(plain.members)) == (False, [])
    assert (stripes.novel, list(stripes.members)) == (True, MEMBERS)


def test_neither_asking_for_members_nor_the_batch_changes_an_answer(model, images, tmp_path):
    quick = model.predict([tmp_path / "gone.png", *images], members=False)[1:]
    asked = model.predict(images)
    assert all(list(p.votes) == MEMBERS for p in asked)
    alone = [model.predict(image, members=False)[0] for image in images]
    for other in (asked, alone):
        assert_allclose(probabilities(other), probabilities(quick), atol=1e-5)
    explained = explain(model, images[0]).prediction
    assert list(explained.votes) == MEMBERS
    assert_allclose(probabilities([explained]), probabilities(quick[:1]), atol=1e-5)


def test_rounding_that_varies_with_the_batch_cannot_tip_a_close_call(
    model, folder, images, monkeypatch
):
    (alone,) = model.predict(images[0], members=False)
    close = with_first_threshold(model, folder, alone.confidence + 1e-6)
    real = Stages.fuse
    monkeypatch.setattr(Stages, "fuse", lambda *a: real(*a) + 2e-6 * (len(real(*a)) > 1))
    assert list(close.predict(images[:3], members=False)[0].members) == MEMBERS


def test_the_whole_ensemble_and_the_embedding_are_as_without_stages(
    model, folder, known, images, tmp_path, monkeypatch
):
    monkeypatch.setattr("bioensemble.training.fusion.steps.FEWEST_IMAGES", np.inf)
    plain = train(known[0], tmp_path / "m", labels=known[1], members=MEMBERS, groups="none")
    assert not plain.stops_early
    monkeypatch.setenv("BIOENSEMBLE_STOP_EARLY", "false")
    whole = pickle.loads(pickle.dumps(Ensemble.load(folder)))
    assert whole.predict(images, members=False) == plain.predict(images)
    assert np.array_equal(model.embed(images), plain.embed(images))
    assert pickle.loads(pickle.dumps(model)).stops_early


def test_the_command_stops_early_unless_told_not_to(run, model, folder, images, tmp_path):
    Image.fromarray(images[0]).save(file := tmp_path / "a.png")
    for stop_early, option in [(True, []), (False, ["--no-stop-early"])]:
        status, said = run("predict", folder, file, "-o", tmp_path / "s.csv", *option)
        assert (status, "stopping early" in said) == (0, stop_early)
        (row,) = csv.DictReader((tmp_path / "s.csv").read_text("utf-8-sig").splitlines())
        (expected,) = Ensemble.load(folder, stop_early=stop_early).predict(file)
        assert float(row["confidence"]) == pytest.approx(expected.confidence, abs=1e-6)


def test_a_lazy_model_checks_a_graph_when_an_image_needs_it(model, folder, images, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "m")
    head = copy / model.manifest.members[0].heads[0]
    head.write_bytes(head.read_bytes() + b" ")
    lazy = Ensemble.load(copy, lazy=True)
    assert lazy.predict(images[0], members=False) == model.predict(images[0], members=False)
    with pytest.raises(ModelError, match=f"{head.name} is missing or damaged"):
        lazy.predict(images[-1], members=False)


def test_a_loaded_model_needs_its_folder_no_more(model, folder, images, tmp_path):
    loaded = Ensemble.load(shutil.copytree(folder, tmp_path / "m"))
    shutil.rmtree(tmp_path / "m")
    assert loaded.predict(images, members=False) == model.predict(images, members=False)


def test_a_stage_with_an_unknown_voter_is_refused(folder, tmp_path):
    path = shutil.copytree(folder, tmp_path / "m") / "manifest.json"
    content = json.loads(path.read_text())
    content["stages"][0]["voters"] = [3]
    path.write_text(json.dumps(content))
    with pytest.raises(ModelError, match="is damaged"):
        Ensemble.load(path.parent)
