import numpy as np
import pytest
from scipy.special import softmax

import bioensemble
from bioensemble.inputs.images.reader import Sample
from bioensemble.models import Prediction
from bioensemble.training.evaluation.report.files import write_results
from bioensemble.training.evaluation.report.subject import Evaluation, Source
from bioensemble.training.metrics.predictions import LabelledPredictions
from bioensemble.training.metrics.summary import Metrics


@pytest.fixture(scope="session")
def small_model(tmp_path_factory, textures):
    images, labels = textures({"a": 8, "b": 8})
    return bioensemble.train(images, tmp_path_factory.mktemp("small"), labels=labels, members="col")


@pytest.fixture(scope="session")
def made_up(small_model):
    """Write the results of predictions that are given as class numbers."""

    def write(folder, classes, truths, said, *, pictures=False):
        noise = np.random.default_rng(0).random((len(said), len(classes)))
        rows = softmax(9 * np.eye(len(classes))[said] + noise, axis=1)
        labelled = LabelledPredictions(
            classes=classes,
            predictions=[
                Prediction.of("", classes, row, {"col": row}, review=False, novel=False)
                for row in rows
            ],
            y_true=np.array(truths),
            units=np.arange(len(said)),
            best_members=["col"] * len(said),
            images=[Sample.of(np.zeros((48, 48, 3), np.uint8), n) for n in range(len(said))],
        )
        evaluation = Evaluation(
            command="evaluate",
            source=Source("made-up", None, "image", None),
            model=small_model,
            labelled=labelled,
            metrics=Metrics.of(labelled, ordered=False),
            grouping="none",
            split=["These are made up."],
        )
        write_results(folder, evaluation, anonymous=not pictures)

    return write
