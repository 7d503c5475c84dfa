"""The page's files, and what it must know of the Python code."""

import json
from pathlib import Path

from ..inputs.datasets.folders import CLUTTER
from ..inputs.images.formats import IMAGE_SUFFIXES
from ..inputs.images.formats.zarr_folders import MARKERS
from ..models.prediction import DO_NOT_TRUST
from . import limits

_FOLDER = Path(__file__).with_name("page")
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_CONSTANTS = {
    "CLUTTER": sorted(CLUTTER),
    "DO_NOT_TRUST": DO_NOT_TRUST,
    "IMAGE_SUFFIXES": sorted(IMAGE_SUFFIXES),
    "MAX_BODY_BYTES": limits.MAX_BODY_BYTES,
    "RETRY_SECONDS": limits.RETRY_SECONDS,
    "ZARR_MARKERS": MARKERS,
}


def page_files() -> dict[str, tuple[bytes, str]]:
    """Give each route's content and media type."""
    files = {
        f"/{path.name}".removesuffix("index.html"): (path.read_bytes(), media_type)
        for suffix, media_type in _MEDIA_TYPES.items()
        for path in sorted(_FOLDER.glob(f"*{suffix}"))
    }
    lines = (f"export const {name} = {json.dumps(value)};\n" for name, value in _CONSTANTS.items())
    return files | {"/constants.js": ("".join(lines).encode(), _MEDIA_TYPES[".js"])}
