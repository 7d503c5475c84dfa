"""The mistakes that more likely lie with the label than with the model."""

import numpy as np

from ...models.prediction import Prediction
from .measures import Flags
from .predictions import LabelledPredictions

UNANIMOUS = 0.8


def likely_mislabels(labelled: LabelledPredictions) -> Flags:
    """Mark the images of whose other class the ensemble is sure, with nearly all its members.

    A novel image is not marked, since that would explain the mistake.
    """
    return np.array(
        [
            said.label not in (None, labelled.classes[target])
            and not (said.review or said.novel)
            and agreeing(said) >= UNANIMOUS * len(said.members)
            for said, target in zip(labelled.predictions, labelled.y_true, strict=True)
        ],
        bool,
    )


def agreeing(prediction: Prediction) -> int:
    """Count the members that voted for the label."""
    return sum(vote == prediction.label for vote in prediction.votes.values())
