"""Training on objects: fields stay whole, and are decoded once."""

import csv
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import bioensemble
from bioensemble.inputs.checking.inspection import inspect
from bioensemble.inputs.datasets.given import read_dataset
from bioensemble.inputs.images.reader import ImageReader
from bioensemble.system.errors import DataError
from bioensemble.training.data.dataset import CheckedDataset
from bioensemble.training.data.splits import inner_folds, require_sound_folds
from bioensemble.training.members.cnn.tiles import TileDataset

FIELDS, CELLS = 8, 6
BOX = "xmin", "ymin", "xmax", "ymax"


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    """Squares that differ only in size, listed in no order."""
    folder, random, rows = tmp_path_factory.mktemp("fields"), np.random.default_rng(0), []
    for field in range(FIELDS):
        pixels = random.integers(40, size=(64, 200), dtype=np.uint8)
        for cell in range(CELLS):
            label, side = (("small", 12), ("large", 24))[cell % 2]
            left, top = 32 * cell + random.integers(8), random.integers(40)
            pixels[top : top + side, left : left + side] += 150
            box = dict(zip(BOX, (left, top, left + side, top + side), strict=True))
            rows.append({"path": folder / f"{field}.png", "label": label, **box})
        Image.fromarray(pixels).save(folder / f"{field}.png")
    return [rows[n] for n in random.permutation(len(rows))]


@pytest.fixture
def table(tmp_path):
    def write(rows):
        with (tmp_path / "table.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
        return tmp_path / "table.csv"

    return write


@pytest.fixture
def decoded(monkeypatch):
    counts, read = Counter(), ImageReader.read

    def counting(self, **options):
        counts[self.name] += 1
        return read(self, **options)

    monkeypatch.setattr(ImageReader, "read", counting)
    return counts


def number(row):
    return int(Path(row["path"]).stem)


def scores_in(folder):
    return list(csv.DictReader((folder / "scores.csv").read_text("utf-8-sig").splitlines()))


def places(rows):
    return [[str(row[column]) for column in ("path", *BOX)] for row in rows]


def checked(source, folds=None):
    return CheckedDataset.of(inspect(read_dataset(source), folds=folds), folds=folds)


def test_a_model_learns_sizes_and_is_judged_on_new_fields_only(rows, table, tmp_path, decoded):
    known = [row for row in rows if number(row) < 6 and row["xmin"] > 32]
    model = bioensemble.train(table(known), tmp_path / "model", members="col", threads=2)
    assert sorted(decoded.values())[1] == 2  # The survey and the features, but for a few probes.

    decoded.clear()
    predictions = model.predict(table(rows))
    assert [p.label for p in predictions] == [row["label"] for row in rows]
    assert list(decoded.values()) == [1] * FIELDS

    bioensemble.evaluate(model, table(rows), tmp_path / "results")
    assert places(scores_in(tmp_path / "results")) == places(r for r in rows if number(r) >= 6)


def test_a_cross_validation_keeps_fields_whole_and_names_each_object(rows, table, tmp_path):
    bioensemble.crossval(table(rows), tmp_path / "results", members="col", folds=2)
    scores = scores_in(tmp_path / "results")
    assert places(scores) == places(rows)
    assert len({(row["path"], row["fold"]) for row in scores}) == FIELDS


def test_a_model_of_crops_is_not_judged_on_the_fields_that_they_were_cut_from(
    rows, table, tmp_path
):
    known = [row for row in rows if number(row) < 4]
    crops = [Image.open(row["path"]).crop([row[c] for c in BOX]) for row in known]
    labels = [row["label"] for row in known]
    model = bioensemble.train(crops, tmp_path / "model", labels=labels, members="col")
    bioensemble.evaluate(model, table(rows), tmp_path / "results")
    assert places(scores_in(tmp_path / "results")) == places(r for r in rows if number(r) >= 4)


def test_no_split_divides_a_field_or_its_mirrored_copy(rows, table, tmp_path):
    first = [row for row in rows if number(row) == 0]
    Image.open(first[0]["path"]).transpose(Image.Transpose.FLIP_TOP_BOTTOM).save(tmp_path / "8.png")
    rows = rows + [row | {"path": tmp_path / "8.png"} for row in first]
    dataset = checked(table(rows))
    folds = inner_folds(dataset, seed=0)
    assert len(set(dataset.units)) == FIELDS
    assert len({(number(r) % 8, fold) for r, fold in zip(rows, folds, strict=True)}) == FIELDS
    assert [len(names) for names in bioensemble.check(table(rows)).copies] == [2]

    dealt = checked(table([row | {"fold": n % 2} for n, row in enumerate(rows)]), "fold")
    with pytest.raises(DataError, match="folds divide the objects or scenes of a file"):
        require_sound_folds(dealt, dealt.test_folds)

    parts = [row | {"split": "train" if n else "test"} for n, row in enumerate(rows)]
    trained = inspect(read_dataset(table(parts), part="train")).dataset.images
    assert rows[0]["path"] not in {sample.content for sample in trained}


def test_the_group_finder_weighs_fields_and_not_their_objects(rows, table):
    """Two fields of a batch are no evidence, however many objects they hold."""
    named = [r | {"batch": f"b{number(r) // 2}", "kind": f"k{n % 5}"} for n, r in enumerate(rows)]
    assert checked(table(named)).groups is None
    of_patients = checked(table([row | {"patient": f"P{number(row) // 2}"} for row in rows]))
    assert of_patients.groups == [f"P{number(row) // 2}" for row in rows]


def test_two_fields_are_enough_unless_a_class_has_only_one(rows, table):
    two = [row for row in rows if number(row) < 2]
    assert bioensemble.check(table(two)).faults == []
    (fault,) = bioensemble.check(table([row | {"label": number(row)} for row in two])).faults
    assert "a file's objects and scenes stay together" in fault


def test_shuffled_epochs_decode_each_field_once(rows, table, decoded):
    dataset = checked(table(rows))
    preprocessing = dataset.fit_preprocessing()
    expected = map(preprocessing.tiling.tiles, preprocessing.load_all(dataset.images))
    means = sorted(zip(map(np.mean, expected), dataset.targets, strict=True))
    tiles, random = TileDataset.of(dataset, preprocessing), np.random.default_rng(0)
    decoded.clear()
    with tiles.decoding_once() as tiles:
        for _ in range(2):
            pixels, targets = map(np.concatenate, zip(*tiles.epoch(16, random), strict=True))
            seen = sorted(zip(pixels.mean(axis=(1, 2, 3)), targets, strict=True))
            np.testing.assert_allclose(seen, means, atol=0.01)
    assert list(decoded.values()) == [1] * FIELDS
