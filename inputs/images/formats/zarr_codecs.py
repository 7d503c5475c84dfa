"""The codecs that a Zarr array may name, with a cap on what each chunk inflates to.

zarr's own inflate whatever a chunk holds, and compare it with the header only afterwards.
"""

import asyncio
import copy
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import imagecodecs
import zarr
from zarr.abc.codec import BytesBytesCodec
from zarr.codecs import ShardingCodec
from zarr.core.array_spec import ArraySpec
from zarr.core.buffer import Buffer

from ..errors import unsupported

_COMPRESSIONS: dict[str, Callable[..., Any]] = {
    "blosc": imagecodecs.blosc_decode,
    "bz2": imagecodecs.bz2_decode,
    "gzip": imagecodecs.gzip_decode,
    "lz4": functools.partial(imagecodecs.lz4_decode, header=True),
    "lzma": imagecodecs.lzma_decode,
    "zlib": imagecodecs.zlib_decode,
    "zstd": imagecodecs.zstd_decode,
}
_OTHERS = frozenset(
    {"bytes", "transpose", "delta", "shuffle", "bitround", "quantize", "fixedscaleoffset"}
    | {"crc32", "crc32c", "adler32", "fletcher32"}
)
"""An array may name any codec of numcodecs, and `pickle` would run the file's own code."""
_WIDEST_VALUE = 8
"""In bytes. A filter may store values in a wider type than the array's."""
_SPARE_BYTES = 2**16
"""For checksums, and the headers of other codecs."""
_MOST_BYTES = 0x7E000000
"""LZ4's own limit. Blosc too takes no room of 2 GiB."""


def capped(array: "zarr.Array[Any]") -> "zarr.Array[Any]":
    """Give the same array, on which a chunk that outgrows its stated shape fails as damaged."""
    most = min(math.prod(array.chunks) * _WIDEST_VALUE + _SPARE_BYTES, _MOST_BYTES)

    def decoder_for(name: str) -> Callable[[Any], Any] | None:
        if name in _COMPRESSIONS:
            return functools.partial(_COMPRESSIONS[name], out=most)
        if name not in _OTHERS:
            raise unsupported(f"Zarr codec {name}")
        return None

    def in_format_2(codec: Any) -> Any:
        own = copy.copy(codec)
        own.decode = decoder_for(codec.codec_id) or codec.decode
        return own

    def in_format_3(codec: Any) -> Any:
        if isinstance(codec, ShardingCodec):
            inner, index = (map(in_format_3, own) for own in (codec.codecs, codec.index_codecs))
            return replace(codec, codecs=tuple(inner), index_codecs=tuple(index))
        inflate = decoder_for(codec.to_dict()["name"].removeprefix("numcodecs."))
        return _Capped(inflate) if inflate else codec

    stated: Any = array.metadata
    if stated.zarr_format == 2:
        metadata = replace(
            stated,
            compressor=stated.compressor and in_format_2(stated.compressor),
            filters=stated.filters and tuple(map(in_format_2, stated.filters)),
        )
    else:
        metadata = replace(stated, codecs=tuple(map(in_format_3, stated.codecs)))
    return zarr.Array(zarr.AsyncArray(metadata, array.store_path))


@dataclass(frozen=True)
class _Capped(BytesBytesCodec):
    is_fixed_size = False
    inflate: Callable[[Any], Any]

    async def _decode_single(self, chunk_data: Buffer, chunk_spec: ArraySpec) -> Buffer:
        inflated = await asyncio.to_thread(self.inflate, chunk_data.as_numpy_array())
        return chunk_spec.prototype.buffer.from_bytes(inflated)

    def compute_encoded_size(self, input_byte_length: int, chunk_spec: ArraySpec) -> int:
        raise NotImplementedError
