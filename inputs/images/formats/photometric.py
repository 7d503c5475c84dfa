"""What the samples of a TIFF page mean: grey, colour, inks or entries of a palette."""

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TiffPage, TiffPageSeries

from ..colour import from_cmyk, from_palette, without_opaque_alpha
from ..errors import RefusalError
from ..stacks import Pixels

ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
JPEGS = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)


def interpret(samples: Pixels, series: TiffPageSeries, *, keep_alpha: bool = False) -> Pixels:
    """Map the (Y, X, C) samples of one plane to grey, RGB or the channels that were measured."""
    page = series.keyframe
    if samples.dtype == bool:
        samples = samples.astype(np.uint8)
    if page.photometric == PHOTOMETRIC.PALETTE:
        return _paletted(samples, series)
    whole_pixels = "S" in series.axes and samples.shape[2] == page.samplesperpixel
    if samples.dtype.kind == "u" and isinstance(page.bitspersample, int):
        white = 2**page.bitspersample - 1
        if _stores_darkness(page):
            samples = _inverted(samples, white, page)
        if white < 255:
            samples = np.rint(samples * np.float32(255 / white)).astype(np.uint8)
    if whole_pixels and _ends_in_alpha(page) and not keep_alpha:
        samples = without_opaque_alpha(samples, declared=True)
    if page.photometric == PHOTOMETRIC.SEPARATED and samples.shape[2] == 4:
        return from_cmyk(samples)
    if not _is_grey_or_rgb(page):
        name = getattr(page.photometric, "name", page.photometric)
        raise RefusalError(f"is in the colour space {name}. Export it as RGB or grey.")
    return samples


def _stores_darkness(page: TiffPage) -> bool:
    """ImageJ writes WhiteIsZero for its inverting LUT, and leaves the measured values alone."""
    white_is_zero = page.tags.valueof("PhotometricInterpretation") == PHOTOMETRIC.MINISWHITE
    return white_is_zero and not page.parent.is_imagej


def _inverted(samples: Pixels, white: int, page: TiffPage) -> Pixels:
    inverted: Pixels = white - samples
    if page.extrasamples and page.extrasamples[-1] in ALPHAS:
        inverted[..., -1] = samples[..., -1]
    return inverted


def _ends_in_alpha(page: TiffPage) -> bool:
    padded_rgb = page.photometric == PHOTOMETRIC.RGB and page.samplesperpixel == 4
    return padded_rgb or (len(page.extrasamples) == 1 and page.extrasamples[0] in ALPHAS)


def _is_grey_or_rgb(page: TiffPage) -> bool:
    if page.photometric == PHOTOMETRIC.YCBCR:  # Only these codecs convert it as they decode.
        converts = page.compression in (*JPEGS, COMPRESSION.APERIO_JP2000_YCBC)
        return converts and page.planarconfig == PLANARCONFIG.CONTIG
    return page.photometric in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)


def _paletted(indices: Pixels, series: TiffPageSeries) -> Pixels:
    page = series.keyframe
    if page.colormap is None or indices.dtype != np.uint8 or "C" in series.axes:
        return indices
    colours = page.colormap.T
    palette = (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
    from_microscopy = page.parent.is_imagej or series.kind in ("ome", "lsm", "stk", "fluoview")
    if from_microscopy and _is_display_lut(palette):
        return indices
    pixels = from_palette(indices, palette)
    if indices.shape[2] > 1:
        return without_opaque_alpha(np.dstack([pixels, indices[..., 1:]]), declared=True)
    return pixels


def _is_display_lut(palette: Pixels) -> bool:
    """Tell a table such as Fire or 16 Colors, which tints intensities, from a photo's palette.

    A table moves in small steps with few jumps, or in bands. A palette repeats no colour, except
    to pad its end.
    """
    steps = np.trim_zeros(np.abs(np.diff(palette.astype(int), axis=0)).max(axis=1), "b")
    changes, jumps = int((steps > 0).sum()), int((steps > 16).sum())
    is_ramps = changes >= 16 and jumps <= max(2, changes // 16)
    return is_ramps or 0 < changes <= (len(steps) + 1) // 2 < len(steps)
