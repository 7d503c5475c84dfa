"""OME-Zarr (https://ngff.openmicroscopy.org): an image, a series of them, a well or a plate.

The store is always the folder or the zip file itself, and zarr refuses a path with `..` in it.
"""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO
from zipfile import ZipFile

import numpy as np
import zarr
from zarr.abc.store import Store
from zarr.core.buffer import Buffer, cpu
from zarr.storage import LocalStore, MemoryStore

from ..channel_names import true_names
from ..chunks import chunked
from ..errors import RefusalError, damaged
from ..info import Decoder, ImageInfo, Level, Scene, names_side_picture
from ..limits import MAX_VALUES
from ..pixel_size import in_micrometres, stated_size
from ..stacks import Pixels, flatten
from . import unknown_format
from .zarr_codecs import capped
from .zarr_folders import MARKERS

MAX_CHUNKS = 2**20
MAX_MEMBER_BYTES = 2**30
MAX_METADATA_BYTES = 2**24


def open_folder(folder: Path, wanted: str | None) -> list[Scene]:
    return _scenes(LocalStore(folder, read_only=True), wanted)


@contextmanager
def open_zip(file: BinaryIO, wanted: str | None) -> Iterator[list[Scene]]:
    """The image may lie at the top, or in the one folder that was zipped."""
    with ZipFile(file) as archive:
        paths = map(PurePosixPath, archive.namelist())
        groups = {path.parent for path in paths if path.name in MARKERS}
        tops = [group for group in groups if groups.isdisjoint(group.parents)]
        if not tops:
            raise unknown_format()
        if len(tops) > 1:
            raise RefusalError(f"holds {len(tops):,} Zarr folders. Zip each on its own.")
        yield _scenes(MemoryStore(_Members(archive, tops[0]), read_only=True), wanted)


class _Members(MutableMapping[str, Buffer]):
    """A zip file's members, read when asked for. zarr's own ZipStore takes only a path."""

    def __init__(self, archive: ZipFile, top: PurePosixPath) -> None:
        self.archive, self.top = archive, top

    def __getitem__(self, key: str) -> Buffer:
        member = self.archive.getinfo(str(self.top / key))
        is_metadata = key.endswith((*MARKERS, ".zattrs"))
        if member.file_size > (MAX_METADATA_BYTES if is_metadata else MAX_MEMBER_BYTES):
            raise RefusalError(f"unpacks to {member.file_size:,} bytes in {key}. Unzip it first.")
        with self.archive.open(member) as packed:  # With a length, no more than that is inflated.
            return cpu.Buffer.from_bytes(packed.read(member.file_size))

    def __iter__(self) -> Iterator[str]:
        paths = map(PurePosixPath, self.archive.namelist())
        return (str(path.relative_to(self.top)) for path in paths if self.top in path.parents)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __setitem__(self, key: str, value: Buffer) -> None:
        raise PermissionError(key)

    def __delitem__(self, key: str) -> None:
        raise PermissionError(key)


def _scenes(store: Store, wanted: str | None) -> list[Scene]:
    """A scene's name is its path in the store."""

    def scene(path: str, **place: str) -> Scene:
        return Scene(path, functools.partial(_open_image, store, path), place=place)

    def fields(wells: Iterable[str]) -> list[Scene]:
        return [
            scene(f"{well}/{field}".rstrip("/"), well=_well_name(well), field=field)
            for well in wells
            for field in _fields(store, well)
        ]

    top = _metadata(store, "")
    if "plate" in top:
        wells = dict.fromkeys(str(well["path"]) for well in top["plate"]["wells"])
        near = fields(well for well in wells if f"{wanted}/".startswith(f"{well}/"))
        return [found for found in near if found.name == wanted] or fields(wells)
    if "well" in top:
        return [scene(field, field=field) for field in _fields(store, "")]
    if "bioformats2raw.layout" in top and "multiscales" not in top:
        numbered = itertools.takewhile(
            lambda path: _metadata(store, path), map(str, itertools.count())
        )
        series = list(_metadata(store, "OME").get("series") or numbered)
        images = [path for path in series if not _is_side_picture(store, path)]
        return list(map(scene, images or series))
    return [scene("")]


def _metadata(store: Store, path: str) -> Mapping[str, Any]:
    """Version 0.5 keeps under `ome` what 0.4 has at the top."""
    try:
        group = zarr.open_group(store, path=path, mode="r", use_consolidated=False)
    except (FileNotFoundError, zarr.errors.ContainsArrayError, zarr.errors.NodeTypeValidationError):
        return {}
    attributes: dict[str, Any] = group.attrs.asdict()
    return dict(attributes.get("ome", attributes))


def _is_side_picture(store: Store, path: str) -> bool:
    with suppress(LookupError, TypeError, ValueError):  # Damage is for its reader to report.
        return names_side_picture(_metadata(store, path)["multiscales"][0]["name"])
    return False


def _fields(store: Store, well: str) -> list[str]:
    """A damaged well stands for its fields, so that it is reported and the others are read."""
    with suppress(KeyError, TypeError, ValueError):
        return [str(image["path"]) for image in _metadata(store, well)["well"]["images"]]
    return [""]


def _well_name(path: str) -> str:
    row, _, column = path.partition("/")
    return row + column if row.isalpha() else f"{row}-{column}"


def _open_image(store: Store, path: str) -> Decoder:
    metadata = _metadata(store, path)
    if not metadata.get("multiscales"):
        raise RefusalError(
            "has no OME metadata of an image. Give the top folder of an OME-Zarr image or plate, "
            "and copy it whole, with its hidden files."
        )
    pyramid = metadata["multiscales"][0]
    paths = [f"{path}/{dataset['path']}" for dataset in pyramid["datasets"]]
    array = zarr.open_array(store, path=paths[0], mode="r")
    # Before 0.4, an axis was only a name, and before 0.3 there were always these five.
    axes = [{"name": a} if isinstance(a, str) else a for a in pyramid.get("axes", "tczyx")]
    letters = _letters(axes)
    if len(letters) != array.ndim or sorted(a for a in letters if a in "CYX") not in (
        ["X", "Y"],
        ["C", "X", "Y"],
    ):
        raise damaged(f"its axes {letters} do not describe an array of {array.shape}")
    sizes = dict(zip(letters, array.shape, strict=True))
    names = [channel.get("label") for channel in metadata.get("omero", {}).get("channels", ())]
    info = ImageInfo(
        height=sizes["Y"],
        width=sizes["X"],
        channels=sizes.get("C", 1),
        planes=math.prod(n for _, n in _stack_of(array, letters)),
        channel_names=true_names(names, sizes.get("C", 1)),
        pixel_size=_pixel_size(pyramid, axes, letters),
    )

    def levels() -> list[Level]:
        def others(level: "zarr.Array[Any]") -> list[int]:
            return [n for axis, n in zip(letters, level.shape, strict=True) if axis not in "YX"]

        found = [array]
        for lower in paths[1:]:
            with suppress(FileNotFoundError):  # A copy may lack its last levels.
                found.append(zarr.open_array(store, path=lower, mode="r"))
        return [_level(_checked(each), letters) for each in found if others(each) == others(array)]

    return Decoder(info, lambda part: _read(_checked(array), letters, {}, part.stack), levels)


def _stack_of(array: "zarr.Array[Any]", letters: str) -> list[tuple[str, int]]:
    return [(axis, n) for axis, n in zip(letters, array.shape, strict=True) if axis not in "CYX"]


def _read(
    array: "zarr.Array[Any]", letters: str, region: Mapping[str, slice], stack: str | None
) -> Pixels:
    def plane(index: tuple[int, ...]) -> Pixels:
        positions, kept = iter(index), [axis for axis in letters if axis in "CYX"]
        at = (region.get(a, slice(None)) if a in kept else next(positions) for a in letters)
        block = np.asarray(array[tuple(at)])
        return np.atleast_3d(block.transpose([kept.index(a) for a in "YXC" if a in kept]))

    return flatten(plane, _stack_of(array, letters), stack)


def _level(array: "zarr.Array[Any]", letters: str) -> Level:
    sizes, chunks = (dict(zip(letters, ns, strict=True)) for ns in (array.shape, array.chunks))

    def decode(row: int, column: int, stack: str | None) -> Pixels:
        at = {"Y": row, "X": column}
        region = {a: slice(n * chunks[a], (n + 1) * chunks[a]) for a, n in at.items()}
        return _read(array, letters, region, stack)

    pixel_bytes = sizes.get("C", 1) * array.dtype.itemsize
    return chunked((sizes["Y"], sizes["X"]), (chunks["Y"], chunks["X"]), pixel_bytes, decode)


def _letters(axes: list[dict[str, Any]]) -> str:
    """Go by an axis's name or type. Axes of space under other names are in the order Z, Y, X."""
    spatial = [axis for axis in axes if axis.get("type") == "space"]

    def letter(axis: dict[str, Any]) -> str:
        if (name := str(axis["name"]).upper()) in ("T", "C", "Z", "Y", "X"):
            return name
        if axis in spatial[-3:]:
            return "ZYX"[spatial.index(axis) - len(spatial)]
        return {"time": "T", "channel": "C"}.get(axis.get("type", ""), "I")

    return "".join(map(letter, axes))


def _pixel_size(pyramid: dict[str, Any], axes: list[dict[str, Any]], letters: str) -> float | None:
    with suppress(LookupError, TypeError, ValueError):  # The pixels can be read without it.
        steps = [
            *pyramid["datasets"][0]["coordinateTransformations"],
            *(pyramid.get("coordinateTransformations") or ()),
        ]
        scale = np.prod([step["scale"] for step in steps if step["type"] == "scale"], axis=0)
        places = [letters.index(axis) for axis in "XY"]
        if any(scale[at] != 1 for at in places):  # A scale is required, so 1 stands for none.
            return stated_size(*(in_micrometres(scale[at], axes[at]["unit"]) for at in places))
    return None


def _checked(array: "zarr.Array[Any]") -> "zarr.Array[Any]":
    """Give the array to read from, unless it is stored in a way that is refused."""
    if array.dtype.kind not in "uif":
        raise RefusalError(f"has pixels of type {array.dtype}. Export real numbers.")
    chunks = math.prod(-(-n // side) for n, side in zip(array.shape, array.chunks, strict=True))
    in_shard = math.prod(array.shards or array.chunks) // math.prod(array.chunks)
    if math.prod(array.chunks) > MAX_VALUES or max(chunks, in_shard) > MAX_CHUNKS:
        raise RefusalError(
            f"is stored in chunks of {array.chunks}, past the limit of {MAX_CHUNKS:,} chunks of "
            f"{MAX_VALUES:,} values. Save it with a chunk for each plane."
        )
    return capped(array)
