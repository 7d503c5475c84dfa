"""Which images a student learns from, and which may judge it."""

import csv
import shutil

import numpy as np
import pytest
from PIL import Image, ImageOps

from bioensemble import BioensembleError, train
from bioensemble.inputs.datasets.hints import NO_HINTS
from bioensemble.inputs.grouping.fingerprints import fingerprints_of
from bioensemble.models.manifest import Manifest
from bioensemble.system.progress import SILENT
from bioensemble.training.data.training_data import TrainingData
from bioensemble.training.distillation import material
from bioensemble.training.distillation.lessons import Lessons
from bioensemble.training.distillation.material import UNLABELLED, read_material
from bioensemble.training.distillation.sources import list_sources
from bioensemble.training.runtime import open_runtime


@pytest.fixture(scope="module")
def teacher(folders, tmp_path_factory):
    return train(folders / "known", tmp_path_factory.mktemp("teacher") / "m", members=["col"])


@pytest.fixture
def read(teacher, monkeypatch):
    monkeypatch.setattr(material, "FEWEST_JUDGES", 3)

    def read(*given, labels=None, groups=None, model=teacher.manifest, progress=SILENT):
        sources = list_sources(given, labels, model, model.suiting(NO_HINTS))
        return read_material(sources, model, groups, 0, progress)

    return read


def table(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows])
    return path


def files(folder):
    return sorted(folder.glob("*/*.png"))


def counts(found):
    """Labelled, unlabelled, and judges."""
    unlabelled = int((found.taught.targets == UNLABELLED).sum())
    return len(found.taught) - unlabelled, unlabelled, len(found.judges)


def test_the_teachers_own_images_never_judge(read, folders, tmp_path):
    assert counts(read(folders / "known")) == (42, 0, 0)
    for path in files(folders / "known"):  # Nor do mirrored copies that are called a test part.
        (copy := tmp_path / "test" / path.parent.name / path.name).parent.mkdir(
            exist_ok=True, parents=True
        )
        ImageOps.mirror(Image.open(path)).save(copy)
    shutil.copytree(folders / "new", tmp_path / "train")
    found = read(tmp_path)
    assert counts(found) == (17, 0, 4)
    assert all("train" in image.content.parts for image in found.judges.images)


def test_new_labelled_images_judge_up_to_a_fifth_of_all(read, folders):
    found = read(folders / "known", folders / "new")
    assert counts(found) == (51, 0, 12)
    assert all("new" in image.content.parts for image in found.judges.images)
    assert not set(found.judges.digests) & set(found.taught.digests)
    assert found.familiar.sum() == 42


def test_nor_do_those_that_its_cutoff_was_set_on(read, teacher, folders):
    new = read(folders / "new").judges
    digests = fingerprints_of(facts.likeness for facts in new.facts)
    record = teacher.manifest.training.model_copy(update={"cutoff_digests": digests})
    again = read(folders / "new", model=teacher.manifest.model_copy(update={"training": record}))
    assert len(again.judges) == len(new) == 4
    assert not set(again.judges.digests) & set(new.digests)


def test_a_teacher_without_a_record_may_know_any_label(read, teacher, folders):
    record = teacher.manifest.training.model_copy(update={"digests": None})
    model = Manifest(**dict(teacher.manifest) | {"training": record})
    assert counts(read(folders / "new", model=model)) == (21, 0, 0)


def test_no_judge_shares_a_group_with_what_either_learns_from(read, folders, tmp_path):
    known = [(p, p.parent.name, f"P{n % 4}") for n, p in enumerate(files(folders / "known"))]
    new = [(p, p.parent.name, f"p{n % 7}") for n, p in enumerate(files(folders / "new"))]
    tables = (table(tmp_path / f"{len(r)}.csv", "path,label,patient", r) for r in (known, new))
    found = read(*tables, groups="patient")
    assert set(found.judges.groups) == {"p4", "p5", "p6"}
    assert set(found.taught.groups) == {"P0", "P1", "P2", "P3"}


def test_a_test_part_is_never_learnt_from_with_labels_or_without(read, folders, tmp_path):
    rows = [(p, p.parent.name * (n % 3 > 0), "test") for n, p in enumerate(files(folders / "new"))]
    rows += [(p, p.parent.name * (n % 2), "train") for n, p in enumerate(files(folders / "known"))]
    split = table(tmp_path / "all.csv", "path,label,split", rows)
    assert counts(read(split)) == (21, 21, 14)
    assert counts(read(split, folders / "new" / "fine")) == (21, 21, 14)


def test_labels_are_found_wherever_a_user_has_some(read, folders, textures, tmp_path):
    shutil.copytree(folders / "known", tmp_path / "mixed")
    shutil.copytree(folders / "new" / "fine", tmp_path / "mixed" / "not sorted yet")
    shutil.copy(files(folders / "new")[-1], tmp_path / "mixed")
    assert counts(read(tmp_path / "mixed")) == (42, 8, 0)
    assert counts(read(*files(folders / "new"))) == (0, 21, 0)
    assert counts(read(folders / "known" / "fine", folders / "known")) == (42, 0, 0)
    days = [(p, ("early", "late")[n % 2]) for n, p in enumerate(files(folders / "new"))]
    assert counts(read(table(tmp_path / "days.csv", "path,harvest", days))) == (0, 21, 0)
    images, _ = textures({"fine": 3}, seed=5)
    assert counts(read(images, labels=["fine", None, np.nan])) == (1, 2, 0)


def test_a_models_own_answers_are_no_labels(read, teacher, folders, tmp_path, run):
    teacher.export(tmp_path / "model.zip")
    assert run("predict", tmp_path / "model.zip", folders / "new", "-o", tmp_path / "s.csv")[0] == 0
    assert counts(read(tmp_path / "s.csv")) == (0, 21, 0)


def test_a_slip_in_a_label_is_refused(read, folders, tmp_path):
    first, second, *_ = files(folders / "new")
    with pytest.raises(BioensembleError, match="does not know: 'fien'"):
        read(table(tmp_path / "a.csv", "path,label", [(first, "fine"), (second, "fien")]))
    with pytest.raises(BioensembleError, match="differs from 'fine' only by case"):
        read(table(tmp_path / "b.csv", "path,label", [(first, "Fine"), (second, "Rough")]))


def test_what_the_teacher_cannot_score_is_left_out_and_named(read, folders, tmp_path, listener):
    (tmp_path / "torn.png").write_bytes(b"\x89PNG")
    Image.fromarray(np.arange(48 * 48, dtype=np.uint16).reshape(48, 48)).save(tmp_path / "deep.png")
    assert counts(read(folders / "known", tmp_path, progress=listener)) == (42, 0, 0)
    assert any("Left out 2 images" in line and "torn.png" in line for line in listener.lines)
    with pytest.raises(BioensembleError, match="can score none"):
        read(tmp_path)


def test_lessons_are_the_teachers_answers_and_cost_nothing_where_it_was_trained(
    read, teacher, folders, listener
):
    images = read(folders / "known").taught
    plan = {"preprocessing": teacher.manifest.preprocessing, "aggregator": "mean", "seed": 0}
    data = TrainingData(dataset=images, folds=np.zeros(42, int), pretraining=(), **plan)
    with open_runtime(needs_torch=False, progress=listener) as runtime:
        lessons = Lessons.of(teacher, data, runtime)
    expected = [list(p.probabilities.values()) for p in teacher.predict(images.images)]
    np.testing.assert_allclose(lessons.probabilities, expected, atol=1e-4)
    assert np.square(lessons.features).mean() == pytest.approx(1)
    assert not listener.bars
