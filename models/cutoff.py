"""A screening decision: a label is positive once those classes are likely enough together."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from pydantic import Field

from ..system.schema import Schema
from .prediction import Prediction, likeliest


class Aim(Schema):
    """What a cut-off is to achieve on new images."""

    positive: tuple[str, ...] = Field(min_length=1)
    measure: Literal["sensitivity", "specificity"]
    target: float = Field(gt=0, lt=1)

    def shares(self, probabilities: Mapping[str, float]) -> tuple[float, float]:
        """Sum the positive classes and the rest apart, so that a tiny sum keeps its digits."""
        positive = sum(p for name, p in probabilities.items() if name in self.positive)
        return positive, sum(p for name, p in probabilities.items() if name not in self.positive)

    def likeliest(self, probabilities: Mapping[str, float], *, positive: bool) -> str:
        """Name the likeliest class on one side."""
        return likeliest(
            {n: p for n, p in probabilities.items() if (n in self.positive) == positive}
        )


class Cutoff(Aim):
    """An aim, and the threshold that was fitted to it."""

    threshold: float = Field(ge=0, le=1)
    """The summed probability of the positive classes from which the label is one of them."""
    cases: int
    """The positives that it rests on, or for a specificity the negatives."""

    def decide(self, prediction: Prediction) -> Prediction:
        """Relabel a prediction. A label that overrules the likeliest is marked for review."""
        if prediction.label is None:
            return prediction
        positive, negative = self.shares(prediction.probabilities)
        is_positive = positive >= self.threshold * (positive + negative)
        label = self.likeliest(prediction.probabilities, positive=is_positive)
        return replace(
            prediction,
            label=label,
            confidence=prediction.probabilities[label],
            review=prediction.review or label != prediction.label,
        )

    def describe(self) -> str:
        cases = "positive" if self.measure == "sensitivity" else "negative"
        return (
            f"Cut-off: the label is {' or '.join(self.positive)} from a probability of "
            f"{threshold_in_percent(self.threshold)}. It is set for a {self.measure} of "
            f"{100 * self.target:g} %, from {self.cases:,} {cases} cases."
        )


def threshold_in_percent(share: float) -> str:
    """Keep two digits of the distance to the nearer end, as in 0.042 % and 99.958 %."""
    rounded = float(f"{100 * min(share, 1 - share):.2g}")
    return f"{rounded if share < 0.5 else 100 - rounded:.12f}".rstrip("0").rstrip(".") + " %"
