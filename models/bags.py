"""How a model of bags turns the predictions of a group's tiles into the group's answer."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import Field

from ..system.arrays import Rows, Scores
from ..system.late import special
from ..system.schema import Schema
from .cutoff import Cutoff
from .prediction import Prediction

MOST_DECIDING = 8
_SIZE_RATIO = 2
"""How far a group's size may lie outside those of training before its confidence is in doubt."""


class BagAggregator(Schema):
    """For each class, the mean evidence of the tiles that speak most for it."""

    tiles: int | None = Field(default=None, ge=1)
    share: float = Field(default=1.0, gt=0, le=1)
    """How many those are: a number, or else a share of the group."""
    background: int | None = Field(default=None, ge=0)
    """The class that no tile speaks for, as "normal" only means that nothing was found."""

    @property
    def is_mean(self) -> bool:
        return self.tiles is None and self.share == 1

    def count(self, size: int) -> int:
        """Give how many tiles are pooled in a group of this size."""
        return min(self.tiles or math.ceil(self.share * size - 1e-9), size)

    def evidence(self, logits: Scores) -> Scores:
        """Fix the constant that each tile's logits are free to have."""
        against = logits if self.background is None else logits[:, [self.background]]
        return np.asarray(logits - against.mean(axis=1, keepdims=True))

    def pool(self, logits: Scores) -> Scores:
        """Map a group's (tiles, classes) to (classes,)."""
        ranked = np.sort(self.evidence(logits), axis=0)
        return np.asarray(ranked[-self.count(len(logits)) :].mean(axis=0))

    def pooled_for(self, logits: Scores, target: int) -> Rows:
        """Rank the tiles that are pooled for a class, or for the background's closest rival."""
        if target == self.background:
            target = next(int(n) for n in np.argsort(-self.pool(logits)) if n != self.background)
        order = np.argsort(-self.evidence(logits)[:, target], kind="stable")
        return order[: self.count(len(logits))]

    def describe(self, classes: Sequence[str]) -> str:
        if self.is_mean:
            return "the mean of all its tiles"
        few = "top tile" if self.tiles == 1 else f"top {self.tiles} tiles"
        which = few if self.tiles else f"top {100 * self.share:g} % of tiles"
        if self.background is None:
            return f"its {which} for each class"
        others = [name for number, name in enumerate(classes) if number != self.background]
        sought = others[0] if len(others) == 1 else "each other class"
        return f"its {which} for {sought}; it is {classes[self.background]} if none stands out"


class BagRule(Schema):
    """An aggregator, and the calibration of what it gives."""

    aggregator: BagAggregator
    factor: float
    offsets: tuple[float, ...]
    sizes: tuple[int, int]
    """The fewest and the most tiles in a training group."""
    finest: bool = False
    """Whether each of a patient's slides or folders had a label of its own."""

    def logits(self, tiles: Scores) -> Scores:
        return np.asarray(self.factor * self.aggregator.pool(tiles) + self.offsets)

    def suits(self, size: int) -> bool:
        """The top few of more tiles score higher by chance, and any mean of fewer is less sure."""
        too_many = self.aggregator.tiles is not None and size > _SIZE_RATIO * self.sizes[1]
        return size * _SIZE_RATIO >= self.sizes[0] and not too_many

    def conclude(
        self,
        group: str,
        tiles: Sequence[Prediction],
        review_below: float,
        cutoff: Cutoff | None = None,
    ) -> Prediction:
        """Answer for a group. The tile that was lost may be the one that mattered."""
        scored = [tile for tile in tiles if tile.label is not None]
        if not scored:
            if all(tile.empty for tile in tiles):
                return Prediction(group, empty=True, error="It has no tile to score.")
            return Prediction.failed(group, "None of its tiles could be scored.")
        classes, least = list(scored[0].probabilities), np.finfo(np.float32).tiny
        logits = np.log(np.maximum([list(t.probabilities.values()) for t in scored], least))
        probabilities = special.softmax(self.logits(logits))
        members = {
            name: self.aggregator.pool(np.array([list(t.members[name].values()) for t in scored]))
            for name in scored[0].members
        }
        lost = any(tile.label is None and not tile.empty for tile in tiles)
        unsure = probabilities.max() < review_below or lost or not self.suits(len(scored))
        novel = 2 * sum(tile.novel for tile in scored) >= len(scored)
        answer = Prediction.of(group, classes, probabilities, members, review=unsure, novel=novel)
        answer = cutoff.decide(answer) if cutoff else answer
        target = classes.index(str(answer.label))
        pooled = [scored[row] for row in self.aggregator.pooled_for(logits, target)]
        # A fold or a pen mark can look more like the lesion than any tissue does.
        misled = target != self.aggregator.background and all(tile.novel for tile in pooled)
        return replace(answer, novel=novel or misled, deciding=tuple(pooled[:MOST_DECIDING]))
