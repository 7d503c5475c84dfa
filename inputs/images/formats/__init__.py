"""The image formats, each known by its first bytes. A new one is a module and a line in FORMATS."""

import pkgutil
import re
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from ....system.process import unchanged_filters
from ..errors import RefusalError
from ..info import Decoder, Scene

HEAD_BYTES = 132
ZARR = "OME-Zarr"
"""As a file, it is zipped, and begins as any other zip file does."""


class Format(NamedTuple):
    opener: str
    """The `module:function` that takes a binary file at its start, and decodes no pixel. It gives
    a `Decoder` or a list of `Scene`s, or a context manager of that if it has something to close."""
    signature: bytes
    suffixes: str
    extra: str | None = None
    """What installs its library, unless that always is."""
    scenes: bool = False
    """Whether a file can hold several images."""


# After a preamble or, without one, an early element of group 2 or 8 and then its type or length.
_DICOM = (
    rb".{128}DICM|[\x02\x08]\x00[\x00-\x18]\x00(UL|OB|UI|CS|DA|TM|[\x02-\x7e]\x00\x00\x00)"
    rb"|\x00\x08\x00[\x00-\x18](UL|UI|CS|DA|TM)"
)
FORMATS = {
    "TIFF": Format(
        "tiff:open_file", rb"II[*+]\0|MM\0[*+]", "tif tiff btf tf2 tf8 qptiff lsm stk", scenes=True
    ),
    "PNG": Format("common:open_png", rb"\x89PNG\r\n\x1a\n", "png"),
    "JPEG": Format("common:open_jpeg", rb"\xff\xd8\xff", "jpg jpeg jpe jfif"),
    "BMP": Format("common:open_bmp", rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0", "bmp"),
    "WebP": Format("common:open_webp", rb"RIFF.{4}WEBP", "webp"),
    "CZI": Format("czi:open_file", rb"ZISRAWFILE", "czi", "microscopy", scenes=True),
    "ND2": Format("nd2:open_file", rb"\xda\xce\xbe\x0a", "nd2", "microscopy", scenes=True),
    "LIF": Format("lif:open_file", rb"p\0\0\0.{4}\*.{4}<\0", "lif", "microscopy", scenes=True),
    ZARR: Format("ome_zarr:open_zip", rb"PK\x03\x04", "zarr.zip ozx", "microscopy", scenes=True),
    # The last that fits decides, and a preamble may hold the signature of another format.
    "DICOM": Format("dicom:open_file", _DICOM, "dcm dicom", "microscopy"),
}

SLIDE_SUFFIXES = (".svs", ".ndpi", ".mrxs", ".scn", ".bif", ".svslide")

# Formats that cannot be read count too, so that they are refused and never just skipped.
_OTHER_SUFFIXES = (
    "gif jp2 j2k jxl heic heif avif pgm ppm psd oib oir vsi ims zvi dv mrc "
    "nii nii.gz nrrd nhdr mha mhd ics ids dm3 dm4 lof cr2 cr3 nef dng tga pbm pnm"
)
IMAGE_SUFFIXES = frozenset(SLIDE_SUFFIXES).union(
    f".{suffix}"
    for suffixes in (_OTHER_SUFFIXES, *(known.suffixes for known in FORMATS.values()))
    for suffix in suffixes.split()
)


def format_of(head: bytes) -> str | None:
    """Name a file's format from its first HEAD_BYTES."""
    fitting = [name for name, its in FORMATS.items() if re.match(its.signature, head, re.DOTALL)]
    return fitting[-1] if fitting else None


def open_file(file: BinaryIO, wanted: str | None) -> AbstractContextManager[list[Scene]]:
    """List the file's scenes. A plate is slow to list, so the `wanted` may come alone."""
    if not (head := file.read(HEAD_BYTES)):
        raise RefusalError("is empty. Copy it again, or remove it.")
    if (name := format_of(head)) is None:
        raise unknown_format()
    file.seek(0)
    opener = _imported(name, FORMATS[name].opener, FORMATS[name].extra)
    return _as_scenes(opener(file, wanted) if name == ZARR else opener(file))


def open_zarr_folder(folder: Path, wanted: str | None) -> AbstractContextManager[list[Scene]]:
    return _as_scenes(_imported(ZARR, "ome_zarr:open_folder", FORMATS[ZARR].extra)(folder, wanted))


def open_vendor_slide(path: Path) -> AbstractContextManager[Decoder | None]:
    opened: AbstractContextManager[Decoder | None] = _of_vendors("open_slide")(path)
    return opened


def dicom_series_of(path: Path) -> str | None:
    series: str | None = _of_vendors("series_of")(path)
    return series


def unknown_format() -> RefusalError:
    *others, last = FORMATS
    return RefusalError(f"is not a {', '.join(others)} or {last} image. Export it as TIFF or PNG.")


def _of_vendors(function: str) -> Any:
    return _imported("slide scanner's", f"vendors:{function}", "slides")


def _imported(name: str, opener: str, extra: str | None) -> Any:
    place = f"{__package__}.{opener}"
    try:
        with nullcontext() if place.partition(":")[0] in sys.modules else unchanged_filters:
            return pkgutil.resolve_name(place)
    except ImportError as error:
        if not extra:
            raise
        raise RefusalError(
            f"is {'an' if name == ZARR else 'a'} {name} file, which needs the extra `{extra}`. "
            f'Run: pip install "bioensemble[{extra}]"'
        ) from error


@contextmanager
def _as_scenes(opened: Any) -> Iterator[list[Scene]]:
    with nullcontext(opened) if isinstance(opened, Decoder | list) else opened as found:
        if not found:
            raise RefusalError("holds no image. Export it again, or remove it.")
        yield [Scene("", lambda: found)] if isinstance(found, Decoder) else found
