"""What a report is about."""

import datetime
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

from ....inputs.datasets.dataset import Dataset
from ....inputs.grouping.origins import file_codes
from ....inputs.images.reader import Sample
from ....models.ensemble import Ensemble
from ....models.manifest import Manifest
from ...fit import FittedEnsemble
from ...metrics.caveats import member_caveats, split_lines
from ...metrics.digits import Digits
from ...metrics.predictions import LabelledPredictions
from ...metrics.summary import Metrics


@dataclass(frozen=True)
class Source:
    """The data, as a reader would name it."""

    name: str | None
    """Of its folder or table. None for images from Python, and in an anonymous report."""
    part: Literal["training", "test"] | None
    noun: Literal["image", "object", "tile"]
    fold_column: str | None
    has_parts: bool = False
    """Whether a file holds several of the samples, as its scenes or objects."""

    @classmethod
    def of(
        cls,
        data: object,
        listed: Dataset,
        part: Literal["training", "test"] | None = None,
        fold_column: str | None = None,
    ) -> Self:
        """`part` is the one that was taken, if the set is divided."""
        name = Path(data).resolve().name if isinstance(data, str | os.PathLike) else None
        noun, files = _noun(listed.images[0]), len(set(file_codes(listed.images)))
        part = part if listed.other_part else None
        return cls(name, part, noun, fold_column, has_parts=files < len(listed.images))


def _noun(sample: Sample) -> Literal["image", "object", "tile"]:
    return "tile" if sample.tile else "object" if sample.object else "image"


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """Predictions with their figures, and how they came about."""

    command: Literal["train", "crossval", "evaluate", "cutoff"]
    source: Source
    model: Ensemble
    """In a cross-validation, that of the last fold."""
    labelled: LabelledPredictions
    metrics: Metrics
    grouping: str
    split: Sequence[str]
    """What was kept apart, and then what was not."""
    folds: Mapping[str, Manifest] = field(default_factory=dict)
    """The model of each test fold."""
    date: datetime.date = field(default_factory=datetime.date.today)

    @classmethod
    def of_training(cls, fitted: FittedEnsemble, model: Ensemble, source: Source) -> Self:
        return cls(
            command="train",
            source=source,
            model=model,
            labelled=fitted.held_out,
            metrics=fitted.metrics,
            grouping=fitted.data.dataset.grouping,
            split=split_lines(fitted.data.dataset),
        )

    @property
    def manifests(self) -> list[Manifest]:
        """Of every model that gave some of the predictions."""
        return list(self.folds.values()) or [self.model.manifest]

    @property
    def of_saved_model(self) -> bool:
        """Whether the model was trained in an earlier run, on other data."""
        return self.command in ("evaluate", "cutoff")

    @cached_property
    def judged(self) -> LabelledPredictions:
        """What the figures are of."""
        return self.labelled.judged.scored()

    @property
    def noun(self) -> str:
        """What one of those is."""
        return "group" if self.labelled.bags else self.source.noun

    @property
    def units(self) -> str:
        """What the intervals take as independent."""
        if self.judged.groups:
            return "groups"
        return "files" if self.source.has_parts else f"{self.noun}s"

    @property
    def digits(self) -> Digits:
        """For the figures that rest on all of the data."""
        return Digits.for_data(self.metrics.images, self.metrics.intervals["accuracy"])

    @property
    def notes(self) -> list[str]:
        """On the members of the models that this run trained."""
        if not self.folds:
            return [] if self.of_saved_model else member_caveats(self.model.manifest.training)
        counts = Counter(line for m in self.manifests for line in member_caveats(m.training))
        return [f"In {n} of {len(self.folds)} folds, {line}" for line, n in counts.items()]
