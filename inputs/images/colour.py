"""Turns stored samples into the picture that they stand for."""

import numpy as np

from .stacks import Pixels

ORIENTATION_TAG = 274
"""The same in TIFF and EXIF."""


def upright(pixels: Pixels, orientation: object) -> Pixels:
    """Undo a TIFF or EXIF orientation. Any value but 2 to 8 changes nothing."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return pixels


def without_opaque_alpha(pixels: Pixels, *, declared: bool = False) -> Pixels:
    """Drop the last of two or four channels, or a `declared` alpha, if it is opaque everywhere.

    Any other alpha stays as a channel: it is a mask or, as often, a fourth stain.
    """
    opaque = np.iinfo(pixels.dtype).max if pixels.dtype.kind in "iu" else 1
    may_be_alpha = declared or pixels.shape[2] in (2, 4)
    return pixels[..., :-1] if may_be_alpha and (pixels[..., -1] == opaque).all() else pixels


def from_cmyk(inks: Pixels) -> Pixels:
    """Convert unsigned CMYK to RGB of the same type, without a colour profile."""
    white = np.iinfo(inks.dtype).max
    paper = (white - inks[..., 3]).astype(np.float32) / white
    rgb = np.empty_like(inks[..., :3])
    for channel in range(3):
        rgb[..., channel] = np.rint((white - inks[..., channel]) * paper)
    return rgb


def from_palette(indices: Pixels, palette: Pixels) -> Pixels:
    """Look (Y, X, 1) indices up in an (N, 3) palette. A palette of greys gives one channel."""
    colours: Pixels = (palette[:, :1] if is_grey(palette) else palette)[indices[..., 0]]
    return colours


def has_one_hue(pixels: Pixels) -> bool:
    """Tell grey, also where it was exported in RGB as grey, green, magenta or the like."""
    lit = [plane for plane in pixels.transpose(2, 0, 1) if plane.any()]
    return all(np.array_equal(plane, lit[0]) for plane in lit[1:])


def is_grey(pixels: Pixels) -> bool:
    """Tell whether the last axis holds three equal channels."""
    return pixels.shape[-1] == 3 and all(
        np.array_equal(pixels[..., 0], pixels[..., channel]) for channel in (1, 2)
    )
