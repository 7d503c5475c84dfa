"""How large an image may be. A file's header is checked here before its pixels are read."""

from .errors import RefusalError

MIN_SIDE = 8
MAX_SIDE = 32_768
MAX_PIXELS = 8192 * 8192
MAX_CHANNELS = 64
MAX_VALUES = 2**28
"""Pixels times channels: 1 GB once prepared as float32."""
MAX_SCENES = 100_000
MAX_PLANES = 10_000
MAX_STACK_VALUES = 2**32
MAX_SLIDE_SIDE = 500_000


def is_too_large(height: int, width: int, channels: int = 1) -> bool:
    """Tell whether an image is past what can be held whole."""
    pixels = height * width
    return pixels > MAX_PIXELS or max(height, width) > MAX_SIDE or pixels * channels > MAX_VALUES


def check_slide_size(height: int, width: int, channels: int, planes: int) -> None:
    check_size(min(height, MIN_SIDE), min(width, MIN_SIDE), channels, planes)
    if max(height, width) > MAX_SLIDE_SIDE:
        raise RefusalError(
            f"is {width:,} x {height:,} pixels, past a slide's limit of {MAX_SLIDE_SIDE:,} on a "
            "side. Export it in parts."
        )


def check_size(height: int, width: int, channels: int = 1, planes: int = 1) -> None:
    """Refuse an image that is too small to judge, or too large to hold."""
    size = f"{width:,} x {height:,} pixels"
    if is_too_large(height, width):
        raise RefusalError(
            f"is {size}, past the limit of {MAX_PIXELS:,} pixels (8192 x 8192) and {MAX_SIDE:,} "
            "on a side. Tile it: `predict` and `train` do so for a slide that is saved as a tiled "
            "TIFF, as OME-Zarr or in its scanner's format."
        )
    if min(height, width) < MIN_SIDE:
        raise RefusalError(
            f"is {size}, but an image needs at least {MIN_SIDE} on each side. Crop it less tightly."
        )
    if not 1 <= channels <= MAX_CHANNELS:
        raise RefusalError(
            f"has {channels:,} channels, but an image may have 1 to {MAX_CHANNELS}. "
            "Export the channels that matter."
        )
    if height * width * channels > MAX_VALUES:
        raise RefusalError(
            f"is {size} in {channels} channels, past the limit of {MAX_VALUES:,} values. "
            "Tile it, or export fewer channels."
        )
    if planes > MAX_PLANES or height * width * channels * planes > MAX_STACK_VALUES:
        raise RefusalError(
            f"is a stack of {planes:,} planes of {size}, past the limit of {MAX_PLANES:,} planes "
            f"and {MAX_STACK_VALUES:,} values. Export one plane or a projection."
        )
