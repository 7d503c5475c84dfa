"""Morphology with squares. Doubling shifts are some twenty times as quick as SciPy's filters."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...system.late import ndimage

Plane = NDArray[Any]
Mask = NDArray[np.bool_]


def dilated(plane: Plane, radius: int) -> Plane:
    return _extreme(np.maximum, plane, radius)


def eroded(plane: Plane, radius: int) -> Plane:
    return _extreme(np.minimum, plane, radius)


def closed(plane: Plane, radius: int) -> Plane:
    return eroded(dilated(plane, radius), radius)


def bridged(mask: Mask, radius: int) -> Mask:
    """Close the gaps between its pieces, but not those between a piece and the border."""
    height, width = mask.shape
    return closed(np.pad(mask, radius), radius)[radius : radius + height, radius : radius + width]


def opened(plane: Plane, radius: int) -> Plane:
    return dilated(eroded(plane, radius), radius)


def without_specks(mask: Mask, least: float) -> Mask:
    """Keep the pieces of at least so many pixels."""
    labels, _ = ndimage.label(mask, np.ones((3, 3)))
    own, kept = labels[mask], np.zeros_like(mask)
    kept[mask] = np.bincount(own)[own] >= least
    return kept


def _extreme(choose: np.ufunc, plane: Plane, radius: int) -> Plane:
    """What lies past the border takes no part."""
    plane = plane.copy()
    for view in (plane, plane.T):
        reach = 0
        while reach < radius:
            shift = min(reach + 1, radius - reach)
            before = view.copy(order="K")
            choose(view[shift:], before[:-shift], out=view[shift:])
            choose(view[:-shift], before[shift:], out=view[:-shift])
            reach += shift
    return plane
