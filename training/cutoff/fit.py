"""A cut-off from labelled predictions, and a fair test of it on those same predictions."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from ...inputs.grouping.copies import codes_of
from ...models.cutoff import Aim, Cutoff
from ...system.arrays import Rows
from ..metrics.predictions import LabelledPredictions
from .aim import require_cases
from .threshold import lower_limit

_PARTS = 10
_LEAST = 1e-12
"""Of either side's probability, so that a threshold near 1 can still be told from it."""


def fit_cutoff(aim: Aim, tested: LabelledPredictions) -> tuple[Cutoff, LabelledPredictions]:
    """Give the cut-off, and the predictions, each decided by one that was fitted without its unit.

    They must be of images that the model has not learnt from. For bags, it is one for groups.
    """
    judged = tested.judged.scored()
    labels = [judged.classes[target] for target in judged.y_true]
    require_cases(aim, labels, "groups" if tested.bags else "images")
    sign = 1 if aim.measure == "sensitivity" else -1
    shares = np.log(np.maximum([aim.shares(p.probabilities) for p in judged.predictions], _LEAST))
    scores = sign * (shares[:, 0] - shares[:, 1])
    cases = np.flatnonzero(np.isin(labels, aim.positive) == (sign > 0))

    def fitted(rows: Rows) -> Cutoff:
        limit = lower_limit(scores[rows], judged.units[rows], aim.target)
        return Cutoff(**aim.model_dump(), threshold=expit(sign * limit), cases=len(rows))

    # Units without a case play no part in any threshold, and are decided by the final one.
    units = judged.units if np.ptp(judged.units[cases]) else np.arange(len(scores))
    part_of = dict(zip(units[cases].tolist(), codes_of(units[cases]) % _PARTS, strict=True))
    parts = np.array([part_of.get(unit, -1) for unit in units.tolist()])
    cutoffs = {part: fitted(cases[parts[cases] != part]) for part in {-1, *parts.tolist()}}
    decided = [cutoffs[part].decide(p) for part, p in zip(parts, judged.predictions, strict=True)]
    if tested.bags:
        answers = dict(zip(judged.groups or (), decided, strict=True))
        return cutoffs[-1], replace(tested, answers={**(tested.answers or {}), **answers})
    in_order = iter(decided)
    predictions = [p if p.error else next(in_order) for p in tested.predictions]
    return cutoffs[-1], replace(tested, predictions=predictions)
