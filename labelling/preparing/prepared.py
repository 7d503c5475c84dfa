"""What is known of the samples so far, which grows by chunks."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ...inputs.preprocessing.survey import ImageFacts
from ...system.arrays import Features


class Opinion(NamedTuple):
    """What the model that the work started from says of a sample."""

    probabilities: Features
    novel: bool
    trained_on: bool


@dataclass(frozen=True)
class Chunk:
    facts: dict[int, ImageFacts]
    opinions: dict[int, Opinion]
    faults: dict[int, str]
    rows: list[int]
    vectors: Features
    """Of `rows`."""
    afresh: bool
    """Whether the space is new, so that `rows` are all that have been prepared."""


@dataclass(frozen=True, eq=False)
class Prepared:
    """It never changes for whoever holds it: a later one only fills rows that were not ready."""

    ready: NDArray[np.bool_]
    vectors: Features
    facts: Mapping[int, ImageFacts] = field(default_factory=dict)
    opinions: Mapping[int, Opinion] = field(default_factory=dict)
    faults: Mapping[int, str] = field(default_factory=dict)
    """Why a sample cannot be used."""

    @classmethod
    def empty(cls, count: int) -> Self:
        return cls(np.zeros(count, bool), np.zeros((count, 0), np.float32))

    def plus(self, chunk: Chunk) -> Self:
        ready, vectors = self.ready.copy(), self.vectors
        if chunk.afresh:
            vectors = np.zeros((len(ready), chunk.vectors.shape[1]), np.float32)
        if chunk.rows:
            ready[chunk.rows], vectors[chunk.rows] = True, chunk.vectors
        return replace(
            self,
            ready=ready,
            vectors=vectors,
            facts={**self.facts, **chunk.facts},
            opinions={**self.opinions, **chunk.opinions},
            faults={**self.faults, **chunk.faults},
        )
