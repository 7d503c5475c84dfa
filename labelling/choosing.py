"""Which samples to show: varied ones, doubtful ones, like ones, or likely mislabels."""

import warnings
from collections.abc import Collection, Sequence

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics.pairwise import euclidean_distances

from ..system.arrays import Features, Rows
from .evidence import Evidence
from .learner import margins
from .preparing.glance import Glance

BATCH = 20

_MOST_CLUSTERED, _MOST_CLUSTERS = 1500, 60
_MOST_PAIRS = 4_000_000
"""Of a candidate and a label, which bounds the time. Past it, a part of the pool is searched."""
_SUSPECT = 0.3
"""By how much another class must outscore the label."""
_FEWEST_WITNESSES = 500
"""While labelled images are still being prepared, fewer would cast doubt on many right labels."""


def varied(evidence: Evidence, first: Glance, skipped: Collection[int]) -> list[int]:
    """Take the centres of the largest clusters in which nothing has been answered yet."""
    rows, vectors = _described(evidence, first)
    rows, vectors = rows[:_MOST_CLUSTERED], vectors[:_MOST_CLUSTERED]
    free = np.isin(rows, _without(evidence.unanswered, skipped))
    if free.sum() <= BATCH:
        return _filled(evidence, rows[free], skipped)
    count = min(BATCH + int((~free).sum()), _MOST_CLUSTERS)
    with warnings.catch_warnings(action="ignore"):  # Of copies, which make fewer clusters.
        clusters = KMeans(count, n_init=1, max_iter=20, random_state=0).fit(vectors)
    distances, own = clusters.transform(vectors[free]), clusters.labels_
    answered, sizes = (np.bincount(its, minlength=count) for its in (own[~free], own))
    centres = rows[free][distances.argmin(axis=0)]
    return _filled(evidence, centres[np.lexsort([-sizes, answered])], skipped)


def doubtful(evidence: Evidence, skipped: Collection[int]) -> list[int]:
    """Take those whose two best classes are closest (Scheffer et al. 2001)."""
    rows = evidence.among_ready(_without(evidence.unanswered, skipped))
    if len(rows) > (most := _MOST_PAIRS // len(evidence.fitted)):
        rows = np.random.default_rng(len(evidence.taught)).permutation(rows)[:most]
    doubts = np.argsort(margins(evidence.scores(rows)), kind="stable")
    return _filled(evidence, rows[doubts], skipped)


def similar(
    evidence: Evidence, first: Glance, like: Sequence[int], skipped: Collection[int]
) -> list[int]:
    """Take the nearest to any of some samples."""
    rows, vectors = _described(evidence, first, everything=True)
    free, wanted = np.isin(rows, _without(evidence.unanswered, skipped)), np.isin(rows, like)
    if not wanted.any():
        return []
    distances = euclidean_distances(vectors, vectors[wanted], squared=True).min(axis=1)
    nearest = rows[free][np.argsort(distances[free], kind="stable")]
    return list(map(int, nearest[:BATCH]))


def suspects(evidence: Evidence) -> dict[int, int]:
    """Give the class that each likely mislabel looks like, the likeliest first."""
    usable = np.setdiff1d(np.flatnonzero(evidence.targets >= 0), list(evidence.prepared.faults))
    labelled, learner = evidence.among_ready(usable), evidence.fit(evidence.fitted, smooth=True)
    if not learner.has_learnt or len(labelled) < min(len(usable), _FEWEST_WITNESSES):
        return {}
    others = np.setdiff1d(labelled, evidence.fitted)
    rows = np.concatenate([evidence.fitted, others])
    scores = np.concatenate([learner.held_out_scores(), evidence.scores(others, learner)])
    gaps = scores.max(axis=1) - scores[np.arange(len(rows)), evidence.targets[rows]]
    return {
        int(rows[n]): int(scores[n].argmax())
        for n in np.argsort(-gaps, kind="stable")
        if gaps[n] > _SUSPECT and not evidence.answers[rows[n]].rechecked
    }


def _described(
    evidence: Evidence, first: Glance, *, everything: bool = False
) -> tuple[Rows, Features]:
    """Go by the features, or by mere looks while there are too few. Leave out the reserve."""
    rows = evidence.among_ready(evidence.pool.order)
    if len(rows) < len(first.facts) - len(evidence.prepared.faults):
        rows, vectors = np.array(list(first.facts)), first.looks
    else:
        rows = rows if everything else rows[: 2 * _MOST_CLUSTERED]
        vectors = evidence.prepared.vectors[rows]
    kept = slice(None) if everything else ~np.isin(rows, list(evidence.held_out))
    return rows[kept], vectors[kept]


def _without(rows: Rows, skipped: Collection[int]) -> Rows:
    """What was skipped comes again only once nothing else is left."""
    kept = rows[~np.isin(rows, list(skipped))]
    return kept if len(kept) else rows


def _filled(evidence: Evidence, best: Rows, skipped: Collection[int]) -> list[int]:
    """Make up a batch with samples that are not ready yet, if need be."""
    rows = np.concatenate([best, _without(evidence.unanswered, skipped)[: 2 * BATCH]])
    return list(dict.fromkeys(rows.tolist()))[:BATCH]
