"""Finding the copies of one picture: mirrored, turned, resized, brightened or compressed."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePosixPath

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...system.late import csgraph, sparse, stats
from ..spelling import loose
from .likeness import COLOURS, Likeness

Codes = NDArray[np.intp]
"""A number for each image, which images of one kind share."""

FIELD = r"[^\W_]+"
"""A part of a name, between any punctuation."""
LEAST_CORRELATION = 0.93
LARGEST_SHARE = 1 / 3
"""Of a class. When more are that alike, it is how the class looks, and they are not copies."""
_LEAST_AGREEMENT, _LEAST_Z = 0.6, 4
_BANDS, _BITS = 24, 20
_NO_PAIRS = np.empty((2, 0), np.intp)
_RIVALS = 4
"""How many of the pictures under one key are compared."""


def exact_copies(likenesses: Sequence[Likeness]) -> Codes:
    """Number the pictures, giving one number to those with the same pixels any way up."""
    return codes_of([likeness.digest or str(row) for row, likeness in enumerate(likenesses)])


def find_copies(
    likenesses: Sequence[Likeness], labels: Sequence[object], paths: Sequence[PurePosixPath] = ()
) -> Codes:
    """Do as `exact_copies` does, and also join a class's pictures by thumbnail and by name."""
    if not likenesses:
        return np.zeros(0, np.intp)
    exact, classes = exact_copies(likenesses), codes_of(labels)
    distinct = np.unique(exact, return_index=True)[1]
    spectra = np.array([likenesses[row].spectrum for row in distinct], np.int8)
    pairs = alike(spectra, LEAST_CORRELATION)
    own = classes[distinct]
    near = _components(pairs[:, own[pairs[0]] == own[pairs[1]]], len(distinct))
    too_many = np.bincount(near)[near] > LARGEST_SHARE * np.bincount(own)[own]
    seen = codes_of(np.where(too_many, -1 - np.arange(len(near)), near)[exact])
    looks = np.array([likeness.look[COLOURS] for likeness in likenesses])
    named = [pairs for pairs in _named_after(paths, classes) if _agree(pairs, looks, classes)]
    return joined(seen, _components(np.hstack([_NO_PAIRS, *named]), len(seen)))


def fields_of(name: str) -> tuple[str, ...]:
    return tuple(re.findall(FIELD, loose(name)))


def runs_of(
    fields: tuple[str, ...], lengths: Collection[int]
) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Yield each run of fields that has one of these lengths, after its start."""
    for length in lengths:
        for start in range(len(fields) - length + 1):
            yield start, fields[start : start + length]


def codes_of(names: ArrayLike | Sequence[object]) -> Codes:
    """Number the distinct names from zero."""
    return np.unique(np.asarray(names), return_inverse=True)[1]


def crossed(first: Codes, *others: Codes) -> Codes:
    """Number the sets of images that have all the same codes."""
    for codes in others:
        first = first * (codes.max() + 1) + codes
    return codes_of(first)


def joined(one: Codes, other: Codes) -> Codes:
    """Number the sets of images that a chain of either kind of code links."""
    return codes_of(_components(np.array([one, other + len(one)]), 2 * len(one))[one])


def _components(pairs: Codes, size: int) -> Codes:
    links = sparse.coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(size, size))
    return np.asarray(csgraph.connected_components(links, directed=False)[1], np.intp)


def _named_after(paths: Sequence[PurePosixPath], classes: Codes) -> list[Codes]:
    """Pair 7.png with aug_1_7.png, in a (2, pairs) array for each place in the longer name."""
    stems = [fields_of(path.stem) for path in paths]
    owners = defaultdict(list)
    for row, stem in enumerate(stems):
        for home in (paths[row].parent.parts, classes[row]):
            owners[home, stem].append(row)
    lengths, places = set(map(len, stems)) - {0}, defaultdict(list)
    for row, stem in enumerate(stems):
        for start, run in runs_of(stem, lengths - {len(stem)}):
            found = owners.get((paths[row].parent.parts, run)) or owners.get(
                (classes[row], run), []
            )
            if len(found) == 1 and classes[found[0]] == classes[row]:
                for place in (start, start + len(run) - len(stem) - 1):  # From either end.
                    places[place].append((found[0], row))
    return [np.array(pairs).T for pairs in places.values()]


def _agree(pairs: Codes, looks: NDArray[np.float32], classes: Codes) -> bool:
    """Tell whether the pairs' colours go together within the classes, as no angle changes them."""
    pairs = pairs[:, np.unique(pairs[0], return_index=True)[1]]
    ranks, own = np.zeros((*pairs.shape, looks.shape[1])), classes[pairs[0]]
    for rows in (own == target for target in np.unique(own)):
        ranks[:, rows] = (stats.rankdata(looks[pairs[:, rows]], axis=1) - 0.5) / rows.sum() - 0.5
    correlations = ranks.prod(axis=0).sum(axis=0) / (
        np.linalg.norm(ranks, axis=1).prod(axis=0) + 1e-9
    )
    return bool(correlations.max() > max(_LEAST_AGREEMENT, _LEAST_Z / np.sqrt(len(own))))


def alike(spectra: NDArray[np.int8], least_correlation: float) -> Codes:
    """Give (2, pairs). Only spectra that agree in a band of signs are compared: that is linear."""
    pairs = [_NO_PAIRS]
    if len(spectra) < 2:
        return _NO_PAIRS
    upright = spectra.reshape(len(spectra), -1)
    lengths = np.sqrt(np.square(upright, dtype=np.float32).sum(axis=1))
    random = np.random.default_rng(0)
    bands = [random.choice(upright.shape[1], _BITS, replace=False) for _ in range(_BANDS)]
    keys = [_keys(upright, band) for band in bands]
    orders = [np.argsort(key) for key in keys]
    for turned in _turns(spectra):
        found = []
        for band, key, order in zip(bands, keys, orders, strict=True):
            wanted = _keys(turned, band)
            first = np.searchsorted(key[order], wanted)
            for rival in order.take(first + np.arange(_RIVALS)[:, None], mode="clip"):
                rows = np.flatnonzero((key[rival] == wanted) & (rival != np.arange(len(rival))))
                found.append(rows * len(spectra) + rival[rows])
        one, other = both = np.array(np.divmod(np.unique(np.concatenate(found)), len(spectra)))
        products = np.einsum("pf,pf->p", turned[one], upright[other], dtype=np.float32)
        pairs.append(both[:, products > least_correlation * lengths[one] * lengths[other]])
    return np.hstack(pairs)


def _keys(spectra: NDArray[np.int8], band: Codes) -> Codes:
    return np.asarray((spectra[:, band] > 0) @ (1 << np.arange(_BITS)))


def _turns(spectra: NDArray[np.int8]) -> Iterator[NDArray[np.int8]]:
    """Mirroring a picture changes the sign of its odd frequencies."""
    signs = np.array([[1, 1], [1, -1]], np.int8)[:, np.arange(spectra.shape[1]) % 2]
    for side in (spectra, spectra.swapaxes(1, 2)):
        for down in signs:
            for across in signs:
                yield (side * np.outer(down, across)).reshape(len(spectra), -1)
