"""The least of a scanner's file that OpenSlide opens, as https://openslide.org/formats/ has it."""

import configparser
import io
import itertools
import struct

from PIL import Image

from ...slides import CELL, halved


def encoded(pixels, form, **options):
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, form, **options)
    return content.getvalue()


def write_mirax(path, pixels):
    """A preview, and a folder of camera images. The scanned area is not at the slide's corner."""
    (folder := path.with_suffix("")).mkdir()
    path.write_bytes(encoded(halved(pixels), "JPEG"))
    left, top, name = 4, 2, "0" * 32
    across, down = left + pixels.shape[1] // CELL + 2, top + pixels.shape[0] // CELL + 2
    sections = {
        "GENERAL": {"SLIDE_ID": name, "OBJECTIVE_MAGNIFICATION": 10},
        "HIERARCHICAL": {"INDEXFILE": "Index.dat", "HIER_COUNT": 1, "NONHIER_COUNT": 0},
        "DATAFILE": {"FILE_COUNT": 1, "FILE_0": "Data0000.dat"},
    }
    sections["GENERAL"] |= {"IMAGENUMBER_X": across, "IMAGENUMBER_Y": down}
    sections["HIERARCHICAL"] |= {"HIER_0_NAME": "Slide zoom level", "HIER_0_COUNT": 2}
    root = len(f"01.02{name}") + 8
    data, pages, starts = b"", b"", []
    for number, level in enumerate((pixels, halved(pixels))):
        sections["HIERARCHICAL"][f"HIER_0_VAL_{number}_SECTION"] = f"LEVEL{number}"
        each = {"OVERLAP_X": 0, "OVERLAP_Y": 0, "IMAGE_FORMAT": "PNG", "IMAGE_FILL_COLOR_BGR": 0}
        each |= {f"MICROMETER_PER_PIXEL_{axis}": 2**number for axis in "XY"}
        each |= {"DIGITIZER_WIDTH": CELL, "DIGITIZER_HEIGHT": CELL, "IMAGE_CONCAT_FACTOR": number}
        sections[f"LEVEL{number}"], records = each, []
        for y, x in itertools.product(*(range(side // CELL) for side in level.shape[:2])):
            image = encoded(level[y * CELL :, x * CELL :][:CELL, :CELL], "PNG")
            place = (top + (y << number)) * across + left + (x << number)
            records.append(struct.pack("<4i", place, len(data), len(image), 0))
            data += image
        starts.append(root + 8 + len(pages))
        pages += struct.pack("<4i", 0, starts[-1] + 8, len(records), 0) + b"".join(records)
    index = f"01.02{name}".encode() + struct.pack("<4i", root, root, *starts) + pages
    (folder / "Index.dat").write_bytes(index)
    (folder / "Data0000.dat").write_bytes(data)
    settings = configparser.ConfigParser()
    settings.optionxform = str
    settings.read_dict(sections)
    with (folder / "Slidedat.ini").open("w") as file:
        settings.write(file, space_around_delimiters=False)
    return path


def write_ndpi(path, pixels):
    """A TIFF with 64-bit links, whose levels are each one JPEG with restart markers."""
    short, long, rational, signed, real = 3, 4, 5, 9, 11
    content, link = bytearray(b"II*\0" + bytes(8)), 4
    for number, level in enumerate((pixels, halved(pixels))):
        jpeg = encoded(level, "JPEG", quality=100, subsampling=0, restart_marker_blocks=8)
        start, (height, width) = len(content), level.shape[:2]
        content += struct.pack("<2I3H", 10_000 >> number, 1, 8, 8, 8) + jpeg + bytes(len(jpeg) % 2)
        (lens,) = struct.unpack("<I", struct.pack("<f", 10 / 2**number))
        tags = [
            *((256, long, 1, width), (257, long, 1, height), (258, short, 3, start + 8)),
            *((259, short, 1, 7), (262, short, 1, 6), (273, long, 1, start + 14)),
            *((277, short, 1, 3), (278, long, 1, height), (279, long, 1, len(jpeg))),
            *((282, rational, 1, start), (283, rational, 1, start), (296, short, 1, 3)),
            *((65420, long, 1, 1), (65421, real, 1, lens), (65424, signed, 1, 0)),
        ]
        struct.pack_into("<Q", content, link, len(content))
        content += struct.pack("<H", len(tags)) + b"".join(struct.pack("<HHII", *t) for t in tags)
        link = len(content)
        content += bytes(8 + 4 * len(tags))
    path.write_bytes(content)
    return path
