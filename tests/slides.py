"""Small slides whose classes are textures, in the formats that slides come in."""

import json

import numpy as np
import tifffile
from scipy.ndimage import gaussian_filter

CELL = 64
"""The side of a letter of a plan, in pixels of 1 µm."""
GLASS = (243, 241, 244)
CLASSES = {"F": "fine", "R": "rough"}
PLAN = ["..........", ".FFFFRRRR.", ".FFFFRRRR.", ".FFFFRRR..", ".FFF......", ".........."]


def picture(plan=PLAN, seed=0):
    """Give RGB pixels with a square for each letter. A dot is glass."""
    random, letters = np.random.default_rng(seed), np.array(list(map(list, plan)))
    letters = letters.repeat(CELL, axis=0).repeat(CELL, axis=1)
    pixels = GLASS + random.normal(size=(*letters.shape, 3))
    for letter, blur in (("F", 0.7), ("R", 3)):
        noise = gaussian_filter(random.normal(size=letters.shape), blur)
        stain = (170, 100, 160) + 25 * (noise / noise.std())[..., None]
        pixels[letters == letter] = stain[letters == letter]
    return pixels.clip(0, 255).astype(np.uint8)


def cells_of(plan=PLAN):
    """Give the class at the top left corner of each square of tissue."""
    return {
        (x * CELL, y * CELL): CLASSES[letter]
        for y, row in enumerate(plan)
        for x, letter in enumerate(row)
        if letter in CLASSES
    }


def halved(pixels):
    height, width = (side // 2 for side in pixels.shape[:2])
    blocks = pixels[: 2 * height, : 2 * width].reshape(height, 2, width, 2, -1)
    return np.rint(blocks.mean(axis=(1, 3))).astype(pixels.dtype)


def write_svs(path, pixels, pixel_size=1.0, compression="zlib"):
    header = "Aperio Image Library v12\n" + (f"|MPP = {pixel_size}" if pixel_size else "")
    with tifffile.TiffWriter(path) as file:
        for level in (pixels, halved(pixels)):
            file.write(
                level, tile=(64, 64), compression=compression, description=header, metadata=None
            )
    return path


def write_ome(path, pixels, pixel_size=1.0, names=None):
    """Write RGB or, with `names`, a page for each channel."""
    metadata = {"PhysicalSizeX": pixel_size, "PhysicalSizeY": pixel_size} if pixel_size else {}
    metadata |= {"axes": "CYX", "Channel": {"Name": names}} if names else {}
    full, half = (p.transpose(2, 0, 1) if names else p for p in (pixels, halved(pixels)))
    form = {
        "tile": (48, 80),
        "compression": "zlib",
        "photometric": "minisblack" if names else "rgb",
    }
    with tifffile.TiffWriter(path, ome=True) as file:
        file.write(full, subifds=1, metadata=metadata, **form)
        file.write(half, subfiletype=1, metadata=None, **form)
    return path


def damage(path, x, y, level=0):
    """Spoil the stored tile that holds a pixel of a level."""
    with tifffile.TiffFile(path) as file:
        page = (file.series[0].levels if file.is_ome else file.pages)[level].keyframe
        number = y // page.tilelength * page.chunked[1] + x // page.tilewidth
        start, length = page.dataoffsets[number], page.databytecounts[number]
    with path.open("r+b") as file:
        file.seek(start)
        file.write(b"\xff" * length)


def ring(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]


def feature(name, *rings, kind="Polygon", **properties):
    classified = {"classification": {"name": name, "color": [1, 2, 3]}} if name else {}
    return {
        "type": "Feature",
        "geometry": {"type": kind, "coordinates": list(rings)},
        "properties": {"objectType": "annotation"} | classified | properties,
    }


def write_features(path, *features):
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def annotated_slides(folder, count=3, first=0):
    """Write slides of PLAN, each with a rectangle of each class: 12 and 8 of its squares."""
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(first, first + count):
        write_svs(folder / f"scan{seed}.svs", picture(seed=seed))
        regions = feature("fine", ring(64, 64, 320, 256)), feature("rough", ring(320, 64, 576, 192))
        write_features(folder / f"scan{seed}.geojson", *regions)
    return folder
