"""What a model keeps of its training images, to know them again: 24 bytes of each."""

import base64
from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from .copies import alike
from .likeness import FREQUENCIES, Likeness

_DIGEST_BYTES, _BYTES = 6, 24
# Coarser frequencies are shared by different pictures.
_FIRST = 4
_SIDE = FREQUENCIES - _FIRST
_LEAST_CORRELATION = 0.86
_BY_CHANCE = 0.001


def fingerprints_of(likenesses: Iterable[Likeness], beside: str = "") -> str:
    """Pack each distinct picture's digest, and the signs of a part of its spectrum, as text.

    `beside` is such a text, whose pictures are kept.
    """
    packed = {
        row[:_DIGEST_BYTES].tobytes(): row.tobytes() for row in _table(base64.b64decode(beside))
    }
    packed |= {_digest(each): _packed(each) for each in likenesses if each.digest}
    return base64.b64encode(b"".join(sorted(packed.values()))).decode()


def recognise(likenesses: Sequence[Likeness], fingerprints: str) -> NDArray[np.bool_]:
    """Mark the pictures that are among those, even if turned, resized or compressed."""
    known = _table(base64.b64decode(fingerprints))
    digests = {row[:_DIGEST_BYTES].tobytes() for row in known}
    exact = np.array([_digest(each) in digests for each in likenesses])
    # Each picture is asked about once, though a field comes once for each of its objects.
    rest = {e.digest: e for e, seen in zip(likenesses, exact, strict=True) if e.digest and not seen}
    asked = _table(b"".join(map(_packed, rest.values())))
    bits = np.unpackbits(np.vstack([known, asked])[:, _DIGEST_BYTES:], axis=1)
    signs = (2 * bits.astype(np.int8) - 1).reshape(-1, _SIDE, _SIDE)
    pairs = alike(signs, _LEAST_CORRELATION)
    pairs = np.hstack([pairs, pairs[::-1]])
    matched = np.isin(np.arange(len(signs)), pairs[0, pairs[1] < len(known)])
    twins, near = np.split(matched, [len(known)])
    # Where different training pictures match each other, as plain shapes do, new ones will too.
    chance = min(1, 2 * (twins.sum() + 1) / max(1, len(known)))
    if binom.sf(near.sum() - 1, len(near), chance) < _BY_CHANCE:
        found = set(compress(rest, near))
        exact |= [each.digest in found for each in likenesses]
    return exact


def _packed(likeness: Likeness) -> bytes:
    return _digest(likeness) + np.packbits(likeness.spectrum[_FIRST:, _FIRST:] > 0).tobytes()


def _digest(likeness: Likeness) -> bytes:
    return bytes.fromhex(likeness.digest or "")[:_DIGEST_BYTES]


def _table(packed: bytes) -> NDArray[np.uint8]:
    return np.frombuffer(packed, np.uint8).reshape(-1, _BYTES)
