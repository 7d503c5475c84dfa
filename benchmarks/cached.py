"""Scoring the same images with many models, as `crossval` does: each feature is computed once."""

import numpy as np

from bioensemble.inputs.datasets.dataset import Dataset
from bioensemble.models.extraction import Extracted
from bioensemble.training.data.dataset import CheckedDataset, require_sound
from bioensemble.training.data.training_data import TrainingData
from bioensemble.training.distillation.teacher import extractors_of
from bioensemble.training.runtime import open_runtime


def survey(rows):
    paths, labels = ([row[column] for row in rows] for column in ("path", "label"))
    return CheckedDataset.of(require_sound(Dataset.of(paths, labels, "none")))


def predict(model, images):
    """Score what `survey` gave, through training's cache."""
    manifest = model.manifest
    data = TrainingData(
        dataset=images,
        preprocessing=manifest.preprocessing,
        aggregator=manifest.aggregator,
        folds=np.zeros(len(images), int),
        seed=0,
        pretraining=(),
    )
    with open_runtime(needs_torch=False) as runtime:
        extractors = extractors_of(manifest, model.whole_graphs(), data, runtime)
        features = [table[:, :] for table in runtime.features.tables(extractors, data)]
    return model.conclude(
        [
            Extracted("", [f[row, None] for f in features], data.preprocessing.is_unusual(facts))
            for row, facts in enumerate(images.facts)
        ]
    )
