"""What a person has said of the samples, as the table holds it at one moment."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .classes import Classes


class Answer(NamedTuple):
    label: str = ""
    unsure: bool = False
    """Such a row has no label, so `train` skips it."""
    rechecked: bool = False
    """Whether the label was looked at again, and confirmed or corrected."""
    random_sample: bool = False

    @property
    def is_given(self) -> bool:
        return bool(self.label) or self.unsure


NO_ANSWER = Answer()


@dataclass(frozen=True, eq=False)
class Answers:
    by_row: Mapping[int, Answer]
    """By the pool's rows, in the order of the table."""
    classes: Classes
    elsewhere: Mapping[str, int]
    """For each class, its rows that name no sample of the pool."""
    revision: str
    """It changes with anything in the table."""

    def __getitem__(self, row: int) -> Answer:
        return self.by_row.get(row, NO_ANSWER)
