"""What a model keeps of how its accuracy grew with its labels."""

from typing import Literal

from ..system.schema import Schema


class LearningStep(Schema):
    """How a stand-in for the model does when it learns from so many images or bags."""

    labels: int
    units: int
    balanced_accuracy: float


class LearningSeries(Schema):
    """Each step has twice the labels of the one before."""

    steps: tuple[LearningStep, ...]
    gain: float
    """Of the last step."""
    gain_interval: tuple[float, float] | None


class LearningCurve(Schema):
    """Labels are added by whole units, and if those are large, also within each."""

    unit: Literal["groups", "files", "images"]
    used: int
    available: int
    """A large set is thinned out from this many images or bags to `used`."""
    more_units: LearningSeries
    more_of_each: LearningSeries | None
