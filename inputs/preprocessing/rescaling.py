"""Brings images that state their pixel size to one scale."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence

from ...system.errors import ImageError
from ..images.errors import RefusalError
from ..images.limits import check_size
from ..images.pixel_size import MOST_ENLARGING, MOST_SHRINKING, TOLERANCE, are_alike
from .image_stats import ImageStats


def fit_pixel_size(images: Sequence[ImageStats]) -> float | None:
    """Choose the usual size, unless few images state one or they cannot be brought to it."""
    stated = [image.pixel_size for image in images if image.pixel_size]
    if not stated or 4 * len(stated) < len(images):
        return None
    median = statistics.median_low(stated)
    near = Counter(size for size in stated if are_alike(size, median))
    agreed = 2 * near.total() >= len(stated)
    # Coarse steps seldom change with a few more images, so cached features stay of use.
    size = max(sorted(near), key=near.__getitem__) if agreed else _step(median)
    misfits = sum(not _can_rescale(image, size) for image in images)
    # A few wrong calibrations are refused by name. Many mean that they are no calibrations.
    return size if misfits <= (len(stated) // 10 if agreed else 0) else None


def rescaling(image: ImageStats, pixel_size: float | None) -> float:
    """Give the factor that brings an image to `pixel_size`, or refuse one that is too far."""
    if not pixel_size or not image.pixel_size or are_alike(image.pixel_size, pixel_size):
        return 1
    factor = image.pixel_size / pixel_size
    if not 1 / (MOST_SHRINKING * TOLERANCE) < factor < MOST_ENLARGING * TOLERANCE:
        raise ImageError(
            f"{_mismatch(image, pixel_size)}, which is too far to rescale. Correct its "
            "calibration, or image it at their magnification."
        )
    return factor


def rescaled_shape(image: ImageStats, pixel_size: float | None) -> tuple[int, int]:
    """Give the height and width at `pixel_size`, or refuse an image that cannot have it."""
    factor = rescaling(image, pixel_size)
    shape = max(round(image.height * factor), 1), max(round(image.width * factor), 1)
    try:
        if factor != 1 and not image.object:  # An object's window has a size of its own.
            check_size(*shape, image.channels)
    except RefusalError as refusal:
        raise ImageError(f"{_mismatch(image, pixel_size)}. At that size it {refusal}") from refusal
    return shape


def _mismatch(image: ImageStats, pixel_size: float | None) -> str:
    return (
        f"{image.name} has pixels of {image.pixel_size:.4g} µm, but the model's training images "
        f"have {pixel_size:.4g} µm"
    )


def _step(size: float) -> float:
    return float(2 ** (round(4 * math.log2(size)) / 4))


def _can_rescale(image: ImageStats, pixel_size: float) -> bool:
    try:
        rescaled_shape(image, pixel_size)
    except ImageError:
        return False
    return True
