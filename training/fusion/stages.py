"""Stopping early: the confidence past which the remaining members hardly ever change the label."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit, logit, softmax

from ...system.arrays import Rows, Scores
from ..recipes.schema import Recipe
from .sum_rule import MemberScores, SumRule

Flags = NDArray[np.bool_]

MOST_CHANGED = 0.002
"""The share of held-out labels that may differ from the whole ensemble's."""
EXPECTED_CHANGED = MOST_CHANGED / 4
"""The share aimed at, so that a test set of a few hundred images seldom passes the other."""
LEAST_SAVING = 0.2

_LOG_ODDS = np.arange(0, 12, 0.1)
"""Of the confidences that can be thresholds."""
_RISKS = np.geomspace(0.1, 1e-4, 31)
_INTERCEPTS, _SLOPES = np.meshgrid(np.linspace(-3, 2, 21), np.geomspace(0.5, 4, 21))
"""The curves that are thought possible. At even odds, at least one label in twenty changes."""


@dataclass(frozen=True)
class Step:
    """Some of the voters, after which a model might stop."""

    recipe: Recipe
    cost: float
    """Of all the work up to here, as a share of the whole ensemble's."""


@dataclass(frozen=True)
class Stage:
    """A step with a calibration of its own. Images that it is sure of go no further."""

    sum_rule: SumRule
    stop_above: float
    share: float
    """Of the held-out images, those that stop here."""


def fit_stages(
    steps: Sequence[Step],
    whole: Scores,
    review_below: float,
    held_out: MemberScores,
    targets: Rows,
    novel: Flags,
) -> tuple[Stage, ...]:
    """Stop as early as the evidence allows, or not at all if that saves little.

    `whole` has the ensemble's held-out probabilities. All stages stop at the same risk of a
    changed label, which is the most saving for their total. None stops at a label to review.
    """
    rows = np.flatnonzero(np.isfinite(whole[:, 0]))
    if not steps or not rows.size:
        return ()
    rules = [SumRule.fit(step.recipe, held_out, targets) for step in steps]
    rules = [rule.lifting_rare_classes(held_out, targets) for rule in rules]
    early = np.array([rule.probabilities(held_out)[rows] for rule in rules])
    confidences, changed = early.max(axis=2), early.argmax(axis=2) != whole[rows].argmax(axis=1)
    levels = np.searchsorted(_LOG_ODDS, logit(confidences), side="right").clip(min=1) - 1
    curves = np.array([_risks(*each) for each in zip(levels, changed, strict=True)])
    risks = np.take_along_axis(curves, levels, axis=1)

    for risk in _RISKS:
        allowed = (curves <= risk) & (expit(_LOG_ODDS) >= review_below)
        thresholds = np.where(allowed, expit(_LOG_ODDS), 1).min(axis=1)
        stops = _stops(confidences, thresholds, novel[rows])
        expected, seen = (np.sum(each[stops]) / len(rows) for each in (risks, changed))
        if expected <= EXPECTED_CHANGED and seen <= MOST_CHANGED:
            shares = stops.mean(axis=1)
            if shares @ [1 - step.cost for step in steps] < LEAST_SAVING:
                break
            stages = map(Stage, rules, thresholds.tolist(), shares.tolist())
            return tuple(stage for stage in stages if stage.share)
    return ()


def stopping_early(
    stages: Sequence[Stage], whole: Scores, scores: MemberScores, novel: Flags
) -> Scores:
    """Give each image the probabilities of the stage that it stops at, or else those in `whole`."""
    for stage in reversed(stages):
        early = stage.sum_rule.probabilities(scores)
        stops = (early.max(axis=1) > stage.stop_above) & ~novel
        whole = np.where(stops[:, None], early, whole)
    return whole


def _stops(confidences: Scores, thresholds: NDArray[np.float64], novel: Flags) -> Flags:
    """Mark, in (stages, images), the first stage that is sure of each image."""
    sure = (confidences > thresholds[:, None]) & ~novel
    return np.asarray(sure & (sure.cumsum(axis=0) == 1))


def _risks(levels: Rows, changed: Flags) -> NDArray[np.float64]:
    """Give, for each of _LOG_ODDS, the chance that the whole ensemble has another label.

    Changes among sure images are too rare to count, so their chance is read off a logistic curve
    that the unsure ones fix. It is the mean of all curves, weighted by their likelihood. Few
    images leave the flat ones likely, and so raise the threshold.
    """
    odds = _INTERCEPTS.reshape(-1, 1) - _SLOPES.reshape(-1, 1) * _LOG_ODDS
    changes, others = (np.bincount(levels, each, len(_LOG_ODDS)) for each in (changed, ~changed))
    weights = softmax(log_expit(odds) @ changes + log_expit(-odds) @ others)
    return np.asarray(weights @ expit(odds))
