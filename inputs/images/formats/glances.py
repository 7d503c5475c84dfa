"""Tells from a few bytes that a file is one ordinary image, which spares most a full opening.

In doubt, and for any damage, the answer is that it may hold scenes.
"""

import contextlib
import io
import re
import struct
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ..limits import MAX_CHANNELS, is_too_large
from . import FORMATS, HEAD_BYTES, SLIDE_SUFFIXES, ZARR, format_of
from .zarr_folders import is_zarr_folder

MOST_BYTES = 2**24
WIDTH_TAG, HEIGHT_TAG, DESCRIPTION_TAG, TILE_TAG, LEVELS_TAG = 256, 257, 270, 322, 330
MICRO_MANAGER_TAG, NDPI_TAG = 51123, 65420
_SHORT, _LONG = 3, 4
_SCANNERS = re.compile(rb"^Aperio|DPUfsImport|leica-microsystems\.com/scn")
_DICOM_SLIDE = b"1.2.840.10008.5.1.4.1.1.77.1.6"
"""The class of whole-slide images, which a file's first elements name."""
_DICOM_HEAD = 1024
_PLAIN_SUFFIXES = tuple(
    f".{suffix}" for its in FORMATS.values() if not its.scenes for suffix in its.suffixes.split()
)
_PICTURE_SUFFIXES = tuple(set(_PLAIN_SUFFIXES) - {".dcm", ".dicom"})
_DAMAGE = OSError, ValueError, OverflowError, struct.error


def may_hold_scenes(content: object) -> bool:
    """Tell whether a sample's content may be several images, or one file of an OME set."""
    try:
        return _glance(content, _has_scenes, (*_PLAIN_SUFFIXES, *SLIDE_SUFFIXES), folder=True)
    except _DAMAGE:
        return True


def may_be_slide(content: object) -> bool:
    """Tell whether it may be from a scanner, a pyramid, or too large to be read whole."""
    return _is_slide(content, _may_be_slide, folder=True)


def is_from_scanner(content: object) -> bool:
    """Tell whether it is in a format of slides alone."""
    return _is_slide(content, _is_from_scanner, folder=False)


def is_dicom_slide(content: object) -> bool:
    with contextlib.suppress(*_DAMAGE):
        return _glance(content, _is_dicom_slide, _PICTURE_SUFFIXES, folder=False)
    return False


_Look = Callable[[BinaryIO, bytes], bool]


def _is_slide(content: object, look: _Look, *, folder: bool) -> bool:
    if isinstance(content, Path) and content.name.lower().endswith(SLIDE_SUFFIXES):
        return True
    with contextlib.suppress(*_DAMAGE):
        return _glance(content, look, _PICTURE_SUFFIXES, folder=folder)
    return False


def _glance(content: object, look: _Look, never: tuple[str, ...], *, folder: bool) -> bool:
    """Look at a file and its head, unless its suffix tells. `folder` is the answer for Zarr."""
    if isinstance(content, bytes):
        return look(io.BytesIO(content), content[:HEAD_BYTES])
    if not isinstance(content, Path) or content.name.lower().endswith(never):
        return False
    if not content.is_file():
        return folder and is_zarr_folder(content)
    with content.open("rb", buffering=0) as file:
        return look(file, file.read(HEAD_BYTES))


def _has_scenes(file: BinaryIO, head: bytes) -> bool:
    name = format_of(head)
    if name in ("TIFF", "CZI"):
        return _tiff(_first_directory(file, head)) if name == "TIFF" else _czi(file, head)
    return name is not None and FORMATS[name].scenes


def _may_be_slide(file: BinaryIO, head: bytes) -> bool:
    if (name := format_of(head)) != "TIFF":
        return name == ZARR or _is_dicom_slide(file, head)
    tags, _, followed = _first_directory(file, head)
    large = is_too_large(tags.get(HEIGHT_TAG, 0), tags.get(WIDTH_TAG, 0), MAX_CHANNELS)
    return large or LEVELS_TAG in tags or NDPI_TAG in tags or (TILE_TAG in tags and followed)


def _is_from_scanner(file: BinaryIO, head: bytes) -> bool:
    if format_of(head) != "TIFF":
        return _is_dicom_slide(file, head)
    tags, text, _ = _first_directory(file, head)
    return NDPI_TAG in tags or (TILE_TAG in tags and bool(_SCANNERS.search(text)))


def _is_dicom_slide(file: BinaryIO, head: bytes) -> bool:
    return format_of(head) == "DICOM" and _DICOM_SLIDE in file.read(_DICOM_HEAD)


class _Directory(NamedTuple):
    tags: dict[int, int]
    """With the value of each that is one whole number."""
    description: bytes
    followed: bool


def _first_directory(file: BinaryIO, head: bytes) -> _Directory:
    order, big = "<" if head.startswith(b"II") else ">", b"+" in head[2:4]
    offset, count = (struct.Struct(order + code) for code in ("QQ" if big else "IH"))
    entry = struct.Struct(order + ("HHQ8s" if big else "HHI4s"))
    file.seek(offset.unpack_from(head, offset.size)[0])
    length = min(count.unpack(file.read(count.size))[0] * entry.size, MOST_BYTES)
    entries = list(entry.iter_unpack(file.read(length)))
    (following,) = offset.unpack(file.read(offset.size))
    tags, text = {}, b""
    for tag, kind, size, value in entries:
        code = {_SHORT: f"{order}H", _LONG: f"{order}I"}.get(kind, offset.format)
        (tags[tag],) = struct.unpack_from(code, value)
        if tag == DESCRIPTION_TAG and size > offset.size and not text:
            file.seek(offset.unpack(value)[0])
            text = file.read(min(size, MOST_BYTES))
    return _Directory(tags, text, bool(following))


def _tiff(first: _Directory) -> bool:
    """Go by the first directory: its description, and whether another follows it."""
    tags, text, followed = first
    if MICRO_MANAGER_TAG in tags:
        return True
    if b"OME" in text:
        files = set(re.findall(rb"FileName=[\"']([^\"']*)", text))
        images = re.findall(rb"<(?:\w+:)?Image[\s>]", text)
        return len(files) > 1 or len(images) != 1 or b"Modulo" in text or len(text) == MOST_BYTES
    return followed and not text.startswith(b"ImageJ=")


def _czi(file: BinaryIO, head: bytes) -> bool:
    """Look in the directory of blocks for two places along any axis but X, Y, M, C, Z and T."""
    file.seek(struct.unpack_from("<q", head, 84)[0])
    kind, _, length = struct.unpack("<16sqq", file.read(32))
    if not kind.startswith(b"ZISRAWDIRECTORY") or not 0 < length <= MOST_BYTES:
        return True
    places = set(re.findall(rb"(?s)(?=([SRIHVB])\0\0\0(.{4})\x01\0\0\0)", file.read(length)))
    return len(places) > len(dict(places))
