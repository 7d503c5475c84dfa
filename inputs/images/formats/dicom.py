"""DICOM, in the modality's own units, with higher values brighter."""

import functools
from contextlib import suppress
from typing import BinaryIO

import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.filereader import read_dataset, read_preamble
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut
from pydicom.pixels.utils import pixel_array

from ..decoder_logs import decoder_logs
from ..errors import RefusalError, damaged
from ..info import Decoder, ImageInfo, Selection
from ..limits import check_size
from ..pixel_size import in_micrometres, square_size
from ..stacks import Pixels, flatten
from .dicom_codecs import plugin_for

SYNTAX_OF_ENCODING = {  # Whether implicit, and whether little-endian.
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}


def open_file(file: BinaryIO) -> Decoder:
    """The display window is left out: it is a viewer's setting and differs between images."""
    with decoder_logs():
        _refuse_deflated(file)
        info = _info(dcmread(file, stop_before_pixels=True, force=True))
    return Decoder(info, functools.partial(_read, file, info.planes))


def _refuse_deflated(file: BinaryIO) -> None:
    """Such a file's size can be learnt only by inflating all of it, however much that is."""
    read_preamble(file, force=True)
    meta = read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        raise RefusalError("is a deflated DICOM file. Export it uncompressed.")
    file.seek(0)


def _info(header: Dataset) -> ImageInfo:
    if "Rows" not in header:
        raise RefusalError("is a DICOM file with no image, or was cut short. Leave it out.")
    frames = int(header.get("NumberOfFrames") or 1)
    if "TotalPixelMatrixRows" in header:  # A whole slide, whose frames are its tiles.
        check_size(header.TotalPixelMatrixRows, header.TotalPixelMatrixColumns)
        if frames > 1:
            raise RefusalError(
                "is part of a whole slide in DICOM, which is read only in tiles. Keep all its "
                "files in one folder, and give that."
            )
    rescale = _group(header, "PixelValueTransformationSequence", 0)
    has_units = header.BitsAllocated > 8 or "RescaleSlope" in rescale
    return ImageInfo(
        height=header.Rows,
        width=header.Columns,
        channels=header.SamplesPerPixel,
        planes=frames,
        pixel_size=_pixel_size(header),
        calibrated=has_units and header.PhotometricInterpretation.startswith("MONOCHROME"),
    )


def _group(dataset: Dataset, keyword: str, frame: int) -> Dataset:
    """Find a frame's functional group, its own or the shared. Plain DICOM has all at the top."""
    own = dataset.get("PerFrameFunctionalGroupsSequence") or []
    shared = dataset.get("SharedFunctionalGroupsSequence") or []
    for groups in (*own[frame : frame + 1], *shared):
        if groups.get(keyword):
            group: Dataset = groups[keyword][0]
            return group
    return dataset


def _pixel_size(header: Dataset) -> float | None:
    with suppress(TypeError, ValueError):  # It is absent, or is not two numbers.
        down, across = (
            _group(header, "PixelMeasuresSequence", 0).get("PixelSpacing")
            or _group(header, "FramePixelDataPropertiesSequence", 0).get("ImagerPixelSpacing")
            or header.get("ImagerPixelSpacing")
        )
        # Converters of plain pictures write the modality "other", and 1 mm.
        if (down, across, header.get("Modality")) != (1, 1, "OT"):
            return square_size(in_micrometres(across, "mm"), in_micrometres(down, "mm"))
    return None


def _read(file: BinaryIO, frames: int, part: Selection) -> Pixels:
    with decoder_logs():
        file.seek(0)
        dataset = dcmread(file, force=True)
        if not dataset.file_meta.get("TransferSyntaxUID"):
            implicit, little = map(bool, dataset.original_encoding)
            dataset.file_meta.TransferSyntaxUID = SYNTAX_OF_ENCODING[implicit, little]
        return flatten(lambda index: _frame(dataset, index[0]), [("I", frames)], part.stack)


def _frame(dataset: Dataset, index: int) -> Pixels:
    plugin = plugin_for(dataset.file_meta.TransferSyntaxUID)
    try:
        stored = pixel_array(dataset, index=index, decoding_plugin=plugin)  # YBR becomes RGB.
    except RuntimeError as error:  # Its last line is the plugin's name and reason.
        raise damaged(str(error).rpartition(f"{plugin}: ")[2]) from error
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        return _coloured(stored, dataset)
    if stored.ndim == 3:
        return stored
    rescale = _group(dataset, "PixelValueTransformationSequence", index)
    inverted = dataset.PhotometricInterpretation == "MONOCHROME1"
    if tables := dataset.get("ModalityLUTSequence"):
        values = apply_modality_lut(stored, dataset)
        return np.atleast_3d(2 ** tables[0].LUTDescriptor[2] - 1 - values if inverted else values)
    if inverted:  # A rescale is linear, so this mirrors its output within that output's range.
        stored = (-1 if stored.dtype.kind == "i" else 2**dataset.BitsStored - 1) - stored
    if dataset.BitsAllocated == 1:
        stored = stored * np.uint8(255)
    return np.atleast_3d(_rescaled(stored, rescale))


def _coloured(indices: Pixels, dataset: Dataset) -> Pixels:
    """Look colours up. They are 8-bit unless the palette uses the rest of its 16 bits."""
    every_index = np.arange(2 ** min(dataset.BitsStored, 16))
    colours, palette = (apply_color_lut(i, dataset)[..., :3] for i in (indices, every_index))
    if "RedPaletteColorLookupTableData" in dataset and not dataset.original_encoding[1]:
        colours, palette = colours.byteswap(), palette.byteswap()  # pydicom assumes little-endian.
    is_widened = palette.itemsize == 2 and not ((palette % 256).any() and (palette % 257).any())
    return (colours >> 8).astype(np.uint8) if is_widened else colours


def _rescaled(stored: Pixels, rescale: Dataset) -> Pixels:
    """Apply the rescale. Whole numbers, such as Hounsfield units, stay 16-bit integers."""
    slope = float(rescale.get("RescaleSlope") or 1)
    intercept = float(rescale.get("RescaleIntercept") or 0)
    if (slope, intercept) == (1, 0):
        return stored
    values: Pixels = stored * np.float32(slope) + np.float32(intercept)
    whole = slope.is_integer() and intercept.is_integer()
    if whole and values.min() >= -(2**16) and values.max() < 2**15:
        # Only the padding around the scanned field lies below the range of the type.
        return values.clip(min=-(2**15)).astype(np.int16)
    return values.astype(np.float32)
