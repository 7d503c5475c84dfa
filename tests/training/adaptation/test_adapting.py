import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy.ndimage import gaussian_filter

from bioensemble import Ensemble, crossval, evaluate, train
from bioensemble.models.batch.totals import Totals
from bioensemble.models.explanation import explain
from bioensemble.models.prediction import Prediction
from bioensemble.system.errors import BioensembleError, DataError
from bioensemble.training.graphs.scaling import Scaling, ScalingRule
from bioensemble.training.members.svm.designs import Block
from bioensemble.training.members.svm.heads import Machine
from bioensemble.training.members.svm.solver import Svm
from bioensemble.training.members.svm.transfer import adapt_head

RELEASED = Path(__file__).parents[2] / "models/released/format-2"
CLASSES = {"fine": 0, "medium": 0, "rough": 0}


def recalls(model, images, labels):
    right = np.array([p.label for p in model.predict(images)]) == labels
    return {name: right[np.array(labels) == name].mean() for name in set(labels)}


@pytest.fixture(scope="module")
def second_lab(textures):
    """Its camera has 16 bits and twice the pixels, and its images are dim and tinted."""

    def make(seed, **counts):
        images, labels = textures(CLASSES | counts, seed=seed)
        larger = (image.repeat(2, axis=0).repeat(2, axis=1) for image in images)
        return [(image * [9.0, 5.0, 3.0] + 700).astype(np.uint16) for image in larger], labels

    return make


@pytest.fixture(scope="module")
def first(folders, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first") / "model"
    train(folders / "known", folder, members="ltp,joint:lbp+col")
    return folder


@pytest.fixture(scope="module")
def adapted(first, second_lab, tmp_path_factory):
    """From a zip file, with no image of one class, one of another, and a label spelt otherwise."""
    folder = tmp_path_factory.mktemp("adapted")
    Ensemble.load(first).export(folder / "first.zip")
    images, labels = second_lab(1, fine=7, medium=1)
    labels = [label.replace("fine", "Fines") for label in labels]
    train(images, folder / "model", labels=labels, adapt=folder / "first.zip")
    return folder / "model"


def test_all_classes_are_found_in_images_of_another_size_and_depth(adapted, second_lab):
    found = recalls(Ensemble.load(adapted), *second_lab(2, fine=6, medium=6, rough=6))
    assert min(found.values()) >= 5 / 6


def test_the_record_is_of_the_new_lab_and_names_what_is_unjudged(first, adapted):
    training = Ensemble.load(adapted).manifest.training
    assert training.adapted_from == Ensemble.load(first).id
    assert training.images_per_class == {"fine": 7, "medium": 1, "rough": 0}
    assert (training.held_out.images, training.held_out.unjudged_classes) == (8, ("rough",))
    assert any("No image of rough was given" in line for line in training.held_out.warnings)


def test_novel_means_unlike_the_new_lab(adapted, second_lab):
    images, _ = second_lab(3, fine=4)
    other = images[0][..., ::-1]
    marks = [p.novel for p in Ensemble.load(adapted).predict([*images, other // 2 + 700])]
    assert marks == [False] * 4 + [True]


def test_adapting_again_adds_a_class_and_judges_only_unseen_images(adapted, second_lab, tmp_path):
    (old, old_labels), (new, labels) = second_lab(1, fine=7), second_lab(4, medium=3, rough=3)
    stripes = [
        np.where(np.arange(96)[:, None, None] % 8 < 4, i, 700) for i in second_lab(9, fine=2)[0]
    ]
    images, labels = [*old, *new, stripes[0]], [*old_labels, *labels, "striped"]
    model = train(images, tmp_path / "again", labels=labels, adapt=adapted)
    held_out = model.manifest.training.held_out
    assert (held_out.images, held_out.unjudged_classes) == (6, ("fine", "striped"))
    assert model.predict(stripes[1:])[0].label == "striped"
    assert min(recalls(model, *second_lab(5, fine=3, medium=3, rough=3)).values()) == 1


@pytest.mark.heavy
def test_many_images_adapt_as_well_as_a_few(second_lab, folders, tmp_path):
    """From 100, training also looks for stages at which to stop early."""
    train(folders / "known", tmp_path / "first", members="lbp,ahp")
    images, labels = second_lab(11, fine=35, medium=35, rough=35)
    model = train(images, tmp_path / "model", labels=labels, adapt=tmp_path / "first")
    assert model.manifest.training.held_out.images == 105
    assert min(recalls(model, *second_lab(12, fine=4, medium=4, rough=4)).values()) == 1


def test_no_figure_holds_an_image_of_the_first_lab(first, folders, tmp_path):
    model = train(folders / "new", tmp_path / "model", adapt=first)
    with pytest.raises(DataError, match="was trained on these images"):
        evaluate(model, folders / "known", tmp_path / "results")
    with pytest.raises(DataError, match="has learnt from 42 of these 42"):
        crossval(folders / "known", tmp_path / "results", adapt=first)


def test_crossval_tests_even_the_only_image_of_a_class(first, second_lab, tmp_path):
    images, labels = second_lab(6, fine=10, rough=1)
    metrics = crossval(images, tmp_path, labels=labels, adapt=first, folds=2)
    assert [result.images for result in metrics.per_class.values()] == [10, 0, 1]
    assert metrics.accuracy > 0.9


def test_a_released_model_takes_channels_by_name_and_the_rest_in_order(tmp_path, listener):
    random = np.random.default_rng(0)
    for label, blur in {"fine": 0.5, "rough": 1.5}.items():
        (tmp_path / "new" / label).mkdir(parents=True)
        for number in range(4):
            field = gaussian_filter(random.normal(size=(2, 32, 32)), (0, blur, blur))
            planes = (6 + field / field.std()).clip(0) * np.reshape([250, 1600], (2, 1, 1))
            metadata = {"axes": "CYX", "Channel": {"Name": ["GFP", "Hoechst"]}}
            path = tmp_path / "new" / label / f"{label}-{'abcd'[number]}.ome.tif"
            tifffile.imwrite(path, planes.astype(np.uint16), metadata=metadata)
    first = RELEASED / "ome/model"
    model = train(tmp_path / "new", tmp_path / "model", adapt=first, progress=listener)
    plan, old = model.manifest.preprocessing, Ensemble.load(first).manifest.preprocessing
    assert plan.channel_names == ("Hoechst", "GFP")
    assert plan.ranges[0][1] > 8 * old.ranges[0][1]
    assert plan.ranges[1] == old.ranges[1]
    assert "The channel Hoechst takes the place of the first model's DAPI." in listener.lines
    assert model.manifest.training.held_out.accuracy == 1


def test_stated_pixel_sizes_are_brought_to_the_first_labs(textures, second_lab, tmp_path):
    images, labels = textures({"fine": 4, "medium": 4})
    train(images, tmp_path / "first", labels=labels, members="lbp", pixel_size=0.5)
    images, labels = second_lab(7, fine=3, medium=3)
    model = train(images, tmp_path / "m", labels=labels, adapt=tmp_path / "first", pixel_size=0.25)
    plan = model.manifest.preprocessing
    assert (plan.pixel_size, plan.envelope.short_sides, plan.descriptor_scale) == (0.5, (48, 48), 1)


def test_every_kind_of_member_is_adapted_and_explained(model_folder, textures, tmp_path):
    images, labels = textures({"fine": 3, "medium": 3, "rough": 3}, seed=8)
    shutil.copytree(model_folder, tmp_path / "first")
    model = train(images, tmp_path / "model", labels=labels, adapt=tmp_path / "first")
    shutil.rmtree(tmp_path / "first")
    first, own = Ensemble.load(model_folder).manifest, model.manifest
    assert {*(m.name for m in own.members), *own.training.left_out} == {
        m.name for m in first.members
    }
    assert all("better without" in why for why in own.training.left_out.values())
    assert own.training.licences == first.training.licences
    explanation = explain(model, textures({"fine": 1}, seed=9)[0][0])
    assert (explanation.prediction.label, explanation.heat.max()) == ("fine", 1)


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ("aaabbb", {}, "None of the labels .* is a class of the model"),
        (["fine", "rough"] * 2, {}, "at least 5 images .* There are 4 in all"),
        (["fine", "rough"] * 3, {"groups": ["s"] * 6}, "too few groups"),
        (["fine", "rough"] * 3, {"class_order": ["fine", "rough"]}, "fine, medium, rough"),
        (["fine", "rough"] * 3, {"preset": "fast"}, "only one of `preset` and `adapt`"),
        (["fine", "rough"] * 3, {"epochs": 3}, "tunes no network"),
        (["fine", "rough"] * 3, {"bags": True}, "does not go with bags"),
    ],
)
def test_what_cannot_adapt_is_refused(first, textures, tmp_path, labels, options, message):
    images, _ = textures({"fine": len(labels)}, seed=10)
    with pytest.raises(BioensembleError, match=message):
        train(images, tmp_path / "model", labels=list(labels), adapt=first, **options)


def test_other_channels_are_refused(folders, tmp_path):
    with pytest.raises(DataError, match=r"have 3 channels, .* takes 2 channels \(DAPI, GFP\)"):
        train(folders / "new", tmp_path / "model", adapt=RELEASED / "ome/model")


def test_the_first_model_is_never_replaced_or_forgotten(first, adapted, folders, tmp_path, run):
    status, said = run("train", folders / "new", "--adapt", first, "-o", first)
    assert (status, "would replace" in said) == (2, True)
    status, said = run("train", folders / "new", "--like", adapted, "-o", tmp_path / "model")
    assert (status, "was adapted from" in said) == (2, True)
    assert f"Adapted from model {Ensemble.load(first).id}" in run("info", adapted)[1]


@pytest.mark.parametrize(("novel", "points"), [(8, False), (12, True)])
def test_a_run_that_is_mostly_novel_points_to_adapting(novel, points):
    totals = Totals()
    for number in range(20):
        totals.add(Prediction("", "a", 1.0, {"a": 1.0}, novel=number < novel))
    assert any("--adapt MODEL" in line for line in totals.summarise(["a"], 0.02)) == points


def test_a_machine_that_suits_the_new_lab_as_it_is_stays_whatever_the_order_of_classes():
    # Stripes, which the first machine knows and a smooth one of a few images cannot learn.
    points = np.linspace(0, 10, 200, dtype=np.float32)[:, None]
    wanted = np.eye(2)[points[:, 0].astype(int) % 2]
    scaling = Scaling(False, np.zeros(1, np.float32), None, np.ones(1, np.float32))
    scalings = [(Block(0, slice(0, 1), ScalingRule()), scaling)]
    first = Machine(scalings, Svm(50, points, wanted, np.zeros(2)))
    new = np.arange(10, dtype=np.float32)[:, None] + 0.5
    targets = 1 - np.arange(10) % 2
    head = adapt_head(first, np.array([1, 0]), 2, [new], targets, np.arange(10) % 5)
    assert head.svm.scores(new).argmax(axis=1).tolist() == targets.tolist()
    assert head.held_out.argmax(axis=1).tolist() == targets.tolist()
