"""Tells a calibration from the defaults that files state in its place, and gives micrometres.

A false size would rescale an image without a sign, so whatever is in doubt counts as none.
"""

import math

INCH = 25_400.0
MICROMETRES = {
    **dict.fromkeys(("pm", "picometer"), 1e-6),
    **dict.fromkeys(("å", "\\u00c5", "angstrom"), 1e-4),
    **dict.fromkeys(("nm", "nanometer", "nanometre"), 1e-3),
    **dict.fromkeys(("μm", "\\u00b5m", "um", "micron", "micrometer", "micrometre"), 1.0),
    **dict.fromkeys(("mm", "millimeter", "millimetre"), 1e3),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 1e4),
    **dict.fromkeys(("in", "inch", "inche"), INCH),
    **dict.fromkeys(("m", "meter", "metre"), 1e6),
}
"""Case-folded and without a plural s. ImageJ writes its escapes out."""

USUAL_DPI = (72, 75, 90, 96, 100, 120, 144, 150, 180, 192, 200, 220, 240, 300, 350, 400, 600, 1200)
FINEST_PRINTER_DPI = 9601
SATURATED_DPI = (65_535, 65_535 * 2.54)
"""The most that JPEG can state, by the inch and by the centimetre."""
TOLERANCE = 1.05
"""Within this factor two calibrations are of one objective, and resampling would only blur."""
MOST_SHRINKING, MOST_ENLARGING = 16, 4


def in_micrometres(length: float | str | None, unit: str) -> float:
    """Convert a length. It is 0 if absent, or if its unit is none of length, such as "pixel"."""
    return float(length or 0) * MICROMETRES.get(unit.strip().casefold().removesuffix("s"), 0)


def square_size(width: float, height: float) -> float | None:
    """Give the side of a pixel that is square to 2 %. No one factor rescales any other."""
    if 0 < width < math.inf and math.isclose(width, height, rel_tol=0.02):
        return float(f"{(width + height) / 2:.7g}")
    return None


def stated_size(width: float, height: float) -> float | None:
    """Judge a microscope's field for the size, where converters also put a dpi or 1 mm or 1 m."""
    size = square_size(width, height)
    if size is None or size >= 1000 or _is_among(INCH / size, USUAL_DPI):
        return None
    return size


def size_from_dpi(across: float, down: float) -> float | None:
    """Judge a bare resolution, which is a calibration only if no screen or printer has it."""
    if not (across > FINEST_PRINTER_DPI and down > 0) or _is_among(across, SATURATED_DPI):
        return None
    return square_size(INCH / across, INCH / down)


def are_alike(one: float, other: float) -> bool:
    return 1 / TOLERANCE <= one / other <= TOLERANCE


def _is_among(dpi: float, values: tuple[float, ...]) -> bool:
    return any(math.isclose(dpi, value, rel_tol=2e-4) for value in values)
