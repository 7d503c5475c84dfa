"""Whether the ensemble earns its cost: its members against each other, and against it."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy.stats import wilcoxon

from ...models.manifest import Interval
from ...system.schema import Schema
from .intervals import mean_interval
from .predictions import ABSENT, LabelledPredictions, rows_by_name

FEWEST_PAIRS = 6
"""With fewer differences, no outcome of Wilcoxon's two-sided test reaches p < 0.05."""


class Wilcoxon(Schema):
    """The signed-rank test on the differences in accuracy."""

    over: Literal["groups", "folds"]
    better: int
    worse: int
    p: float


class AgainstBest(Schema):
    """The ensemble against the member that was best on inner data, on the same images."""

    members: tuple[str, ...]
    """Each fold of a cross-validation picks its own. The commonest is first."""
    accuracy: float
    gain: float
    interval: Interval | None
    wilcoxon: Wilcoxon | None

    @classmethod
    def of(cls, labelled: LabelledPredictions) -> Self:
        picked = [labelled.votes[name][row] for row, name in enumerate(labelled.best_members)]
        alone = np.array(picked) == labelled.y_true
        gains = labelled.right_by_likeliest * 1.0 - alone
        return cls(
            members=tuple(name for name, _ in Counter(labelled.best_members).most_common()),
            accuracy=alone.mean(),
            gain=gains.mean(),
            interval=mean_interval(gains, labelled.units),
            wilcoxon=_test(gains, labelled.groups, "groups")
            or _test(gains, labelled.folds, "folds"),
        )


def _test(
    gains: NDArray[np.float64], names: Sequence[str] | None, over: Literal["groups", "folds"]
) -> Wilcoxon | None:
    means = np.array([gains[rows].mean() for rows in rows_by_name(names).values()])
    means = means[means != 0]
    if len(means) < FEWEST_PAIRS:
        return None
    better, worse = int((means > 0).sum()), int((means < 0).sum())
    return Wilcoxon(over=over, better=better, worse=worse, p=wilcoxon(means).pvalue)


def yules_q(labelled: LabelledPredictions) -> dict[str, dict[str, float | None]]:
    """Give, for each pair of members, 1 if they err on the same images and 0 if independently."""
    table: dict[str, dict[str, float | None]] = {name: {} for name in labelled.votes}
    for (one, votes), (other, others) in itertools.combinations(labelled.votes.items(), 2):
        cells = 2 * (votes == labelled.y_true) + (others == labelled.y_true)
        shared = cells[(votes != ABSENT) & (others != ABSENT)]
        neither, second, first, both = np.bincount(shared, minlength=4).tolist()
        alike, unlike = both * neither, first * second
        q = (alike - unlike) / (alike + unlike) if alike + unlike else None
        table[one][other] = table[other][one] = q
    return table
