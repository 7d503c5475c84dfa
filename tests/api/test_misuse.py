import io
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import bioensemble
from bioensemble import BioensembleError, DescriptorTransformer, Ensemble, EnsembleClassifier

RELEASED = Path(__file__).parents[1] / "models/released/format-2/rgb"
PATHS = [RELEASED / f"images/{name}.png" for name in ("fine", "medium", "rough")]


@pytest.fixture(scope="module")
def model():
    return Ensemble.load(RELEASED / "model")


def test_estimators_refuse_a_matrix_and_take_a_column_of_paths(model):
    classifier, transformer = EnsembleClassifier(), DescriptorTransformer("col").fit(PATHS)
    classifier.model_, classifier.classes_ = model, np.array(model.classes)
    for call in (classifier.predict, transformer.transform):
        with pytest.raises(BioensembleError, match=r"matrix of the shape \(40, 50\)"):
            call(np.zeros((40, 50), np.uint8))
        for kind in (str, object):
            assert_array_equal(call(np.array(PATHS, kind)[:, None]), call(PATHS))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"class_order": 3}, "`class_order` must be a valid list, not 3"),
        ({"pretrain_on": 3}, "`pretrain_on` must be a valid list, not 3"),
        ({"like": 3}, "`like` must be a path, not 3"),
        ({"labels": "abc"}, "`labels` is one for each image"),
    ],
)
def test_a_parameter_of_the_wrong_type_is_named(options, message, tmp_path):
    with pytest.raises(BioensembleError, match=message):
        bioensemble.train(pd.DataFrame({"path": PATHS}), tmp_path / "model", **options)


def test_training_into_a_zip_file_points_to_export(model, tmp_path):
    model.export(tmp_path / "old.zip")
    for name in ("old.zip", "new.ZIP"):
        with pytest.raises(BioensembleError, match="with `export`"):
            bioensemble.train(PATHS, tmp_path / name, labels=list("abc"))
    assert not (tmp_path / "new.ZIP").exists()


@pytest.mark.parametrize(("report", "seconds"), [(None, 1000), ("report", 990)])
def test_time_is_kept_back_only_for_a_report(report, seconds, folders, tmp_path, monkeypatch):
    def stop(recipe, data, runtime, budget, **_):
        raise TimeoutError(budget.seconds_left)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("bioensemble.training.trainer.fit", stop)
    monkeypatch.setattr(
        "bioensemble.training.scheduling.budget.time", SimpleNamespace(monotonic=float)
    )
    with pytest.raises(TimeoutError, match=f"^{seconds}"):
        bioensemble.train(
            folders / "known", "m", members="col", time_limit=1000, report=report, progress=None
        )


def test_what_is_no_list_of_images_is_refused(model):
    with PATHS[0].open("rb") as file, pytest.raises(BioensembleError, match="from BufferedReader"):
        model.predict(file)
    with pytest.raises(BioensembleError, match="'path' of the DataFrame holds images"):
        model.predict(pd.DataFrame({"path": [np.zeros((9, 9)), np.zeros((9, 9))]}))


def test_a_bad_image_in_memory_gets_an_error_of_its_own(model):
    cut = Image.open(io.BytesIO(PATHS[0].read_bytes()[:300]))
    predictions = model.predict([cut, PATHS[0], np.zeros((3, 48, 48), np.uint8)])
    assert predictions[0].error.startswith("image 0 is damaged")
    assert predictions[2].error.endswith("Put the channels last.")
    assert predictions[1:2].to_pandas().equals(model.predict(PATHS[0]).to_pandas())
