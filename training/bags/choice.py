"""All that is chosen and fitted on held-out bags: the setting, the votes and the calibration."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from ...models.bags import BagAggregator, BagRule
from ...system.arrays import Features, Rows, Scores
from ..calibration import fit_inverse_temperature, wanted_probabilities
from ..data.bags import Bags
from ..fusion.fit import FusionFit
from ..fusion.review import fit_review_threshold
from ..fusion.sum_rule import SumRule
from ..members.base import Member
from ..recipes.schema import Recipe
from .machines import settings_for

View = Mapping[Member, Features]
"""Each member's held-out scores, as (settings, tiles, classes)."""

NEGLIGIBLE_LOSS = 0.02
"""Per bag. Where all aggregators are always right, the mean is as good as any."""
_FACTORS = 0.05, 50.0
"""On scores that deviate by one."""
_PULL = 1e-3
"""Keeps the offset finite of a class that has no bag among these."""


class Adjustment(NamedTuple):
    """A factor and an offset for each class, which make scores into logits."""

    factors: NDArray[np.float64]
    offsets: NDArray[np.float64]

    def apply(self, scores: Features | Scores) -> Scores:
        return np.asarray(self.factors * scores + self.offsets)


class _Calibration(NamedTuple):
    factor: float
    offsets: NDArray[np.float64]
    losses: NDArray[np.float64]
    """Each bag's, weighted."""


@dataclass(frozen=True, kw_only=True)
class BagFit:
    """From the members' scores of tiles to the answers for tiles and for bags."""

    setting: int
    adjustments: Mapping[Member, Adjustment]
    fusion: FusionFit
    """Its sum rule is for tiles, and its threshold for bags."""
    rule: BagRule

    @classmethod
    def fit(cls, recipe: Recipe, view: View, bags: Bags, among: NDArray[np.bool_]) -> Self:
        """Fit to some of the training bags."""
        judged = bags.take(among)
        setting, aggregator = _choose(view, bags, judged)
        kept = _kept_classes(aggregator, next(iter(view.values())).shape[2])
        adjustments, alone = {}, {}
        for member, scores in view.items():
            pooled = _pooled(aggregator, kept * scores[setting], judged)
            factor, offsets, _ = _calibrate(pooled, judged.targets)
            adjustments[member] = Adjustment(factor * kept, offsets)
            alone[member] = factor * pooled + offsets
        # Votes are weighed and pruned by the bags, since most tiles may not show their label.
        fusion = FusionFit.fit(recipe, alone, judged.targets, judged.units)
        weights = fusion.sum_rule.weights
        logits = SumRule(weights).logits({m: adjustments[m].apply(view[m][setting]) for m in view})
        pooled = _pooled(aggregator, logits, judged)
        factor, offsets, _ = _calibrate(pooled, judged.targets)
        of_tiles = _inverse_temperature_of_tiles(aggregator, logits, judged)
        return cls(
            setting=setting,
            adjustments=adjustments,
            fusion=replace(
                fusion,
                sum_rule=SumRule({member: of_tiles * w for member, w in weights.items()}),
                review_below=_review_threshold(factor * pooled + offsets, judged.targets),
            ),
            rule=BagRule(
                aggregator=aggregator,
                factor=factor / of_tiles,
                offsets=offsets.tolist(),
                sizes=(int(bags.sizes.min()), int(bags.sizes.max())),
            ),
        )

    def member_scores(self, view: View) -> dict[Member, Scores]:
        return {m: self.adjustments[m].apply(scores[self.setting]) for m, scores in view.items()}

    def tempered(self, logits: Scores, targets: Rows) -> Self:
        """Be no surer than bags bear out that had no part in the choice, whose logits these are."""
        share = min(fit_inverse_temperature(logits, targets), 1.0)
        offsets = tuple(share * offset for offset in self.rule.offsets)
        rule = self.rule.model_copy(update={"factor": share * self.rule.factor, "offsets": offsets})
        fusion = replace(self.fusion, review_below=_review_threshold(share * logits, targets))
        return replace(self, rule=rule, fusion=fusion)


def _choose(view: View, bags: Bags, judged: Bags) -> tuple[int, BagAggregator]:
    """Take the likeliest setting, but the mean unless that is a standard error behind."""
    rows, losses = np.concatenate(judged.rows), {}
    for number, (_, top) in enumerate(settings_for(bags)):
        fused = np.sum([s[number] / (s[number, rows].std() or 1) for s in view.values()], axis=0)
        classes = fused.shape[1]
        for background in (None,) if top.is_mean else (None, *range(classes)):
            aggregator = top.model_copy(update={"background": background})
            pooled = _pooled(aggregator, _kept_classes(aggregator, classes) * fused, judged)
            losses[number, aggregator] = _calibrate(pooled, judged.targets).losses
    ranked = sorted(losses, key=lambda choice: losses[choice].sum())
    best, mean = ranked[0], next(choice for choice in ranked if choice[1].is_mean)
    gains = losses[mean] - losses[best]
    return best if gains.mean() > NEGLIGIBLE_LOSS + gains.std() / np.sqrt(len(gains)) else mean


def _kept_classes(aggregator: BagAggregator, classes: int) -> NDArray[np.float64]:
    """The background has no witnesses, so its own machine has learnt nothing but noise."""
    return np.array([number != aggregator.background for number in range(classes)], np.float64)


def _pooled(aggregator: BagAggregator, scores: Scores, bags: Bags) -> Scores:
    return np.array([aggregator.pool(scores[rows]) for rows in bags.rows])


def _calibrate(pooled: Scores, targets: Rows) -> _Calibration:
    """Fit a factor, and offsets: the top few of any bag score high, so zero means nothing.

    As for single images, a class weighs as the root of its size.
    """
    centre = pooled.mean(axis=0)
    deviation = float((pooled - centre).std()) or 1.0
    scores, wanted = (pooled - centre) / deviation, wanted_probabilities(targets, len(centre))
    weights = np.bincount(targets)[targets] ** -0.5
    weights /= weights.mean()

    def log_probabilities(values: NDArray[np.float64]) -> Scores:
        return np.asarray(log_softmax(values[0] * scores + values[1:], axis=1))

    def loss(values: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logs, offsets = log_probabilities(values), values[1:]
        errors = weights[:, None] * (np.exp(logs) - wanted) / len(targets)
        gradient = np.append(np.vdot(errors, scores), errors.sum(axis=0) + 2 * _PULL * offsets)
        total = _PULL * offsets @ offsets - weights @ (wanted * logs).sum(axis=1) / len(targets)
        return total, gradient

    start, bounds = np.append(1.0, 0 * centre), [_FACTORS, *[(None, None)] * len(centre)]
    best = minimize(loss, start, jac=True, bounds=bounds, tol=1e-6).x
    factor, losses = float(best[0] / deviation), -(wanted * log_probabilities(best)).sum(axis=1)
    return _Calibration(factor, best[1:] - factor * centre, weights * losses)


def _inverse_temperature_of_tiles(aggregator: BagAggregator, logits: Scores, bags: Bags) -> float:
    """Fit it on the tiles that are pooled, which alone are taken to show their bag's label."""
    pairs = zip(bags.rows, bags.targets, strict=True)
    pooled = [rows[aggregator.pooled_for(logits[rows], target)] for rows, target in pairs]
    targets = np.repeat(bags.targets, list(map(len, pooled)))
    return fit_inverse_temperature(logits[np.concatenate(pooled)], targets)


def _review_threshold(logits: Scores, targets: Rows) -> float:
    confidences = softmax(logits, axis=1).max(axis=1)
    return fit_review_threshold(confidences, logits.argmax(axis=1) == targets)
