"""Aperio slides that are laid out of labelled tiles, so that every class's area is known."""

import functools
import itertools
import json

import imagecodecs
import numpy as np
import shapely
import tifffile
from PIL import Image

CELL, PIXEL_SIZE = 150, 0.495
"""Of the colorectal tiles."""
GLASS = "08_EMPTY"
STORED, QUALITY = 256, 80
"""The side of a slide's JPEG tiles, and their quality."""
_REACH = 4
"""Of the filter that doubles the resolution."""


@functools.lru_cache(maxsize=512)
def _load(path):
    with Image.open(path) as tile:
        return tile.convert("RGB")


class Mosaic:
    """A round piece of tissue on glass, in one region of each class. `rows` are its tiles.

    Its cells are shifted at random, so that they never line up with the tiles that are scored.
    """

    def __init__(self, rows, cells, seed, side=None):
        random = np.random.default_rng(seed)
        self.classes = sorted({row["label"] for row in rows} - {GLASS})
        radius = np.sqrt(cells / np.pi)
        self.side = side or round(CELL * (2 * radius + 6))
        self.shift = random.integers(CELL, size=2)
        count = self.side // CELL + 3
        places = np.dstack(np.mgrid[:count, :count]) - self.side / CELL / 2 - 0.5
        turns = random.permutation(len(self.classes)) + random.uniform(-0.3, 0.3, len(self.classes))
        seeds = np.exp(2j * np.pi * turns / len(turns)) * random.uniform(0.3, 0.8, len(turns))
        distances = np.abs((places @ [1, 1j])[..., None] - radius * seeds)
        inside = np.linalg.norm(places, axis=2) <= radius
        self.kinds = np.where(inside, distances.argmin(axis=2), -1)
        self.paths = np.empty(self.kinds.shape, object)
        for kind, name in [*enumerate(self.classes), (-1, GLASS)]:
            own = random.permutation([row["path"] for row in rows if row["label"] == name])
            self.paths[self.kinds == kind] = np.resize(own, (self.kinds == kind).sum())

    def areas(self):
        """In mm²."""
        cell = (CELL * PIXEL_SIZE / 1000) ** 2
        return {name: cell * (self.kinds == n).sum() for n, name in enumerate(self.classes)}

    def write_annotations(self, path):
        features = []
        for kind, name in enumerate(self.classes):
            corners = np.argwhere(self.kinds == kind)[:, ::-1] * CELL - self.shift
            region = shapely.union_all(shapely.box(*corners.T, *(corners + CELL).T)).simplify(0)
            properties = {"objectType": "annotation", "classification": {"name": name}}
            geometry = shapely.geometry.mapping(region)
            features.append({"type": "Feature", "geometry": geometry, "properties": properties})
        path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))

    def write_slide(self, path, zoom=1):
        """Write levels that are reduced 1, 4 and 16 times, as Aperio's scanners do."""
        side, small = self.side * zoom, STORED // 4
        reduced = Image.new("RGB", (side // 4, side // 4))
        header = f"Aperio Image Library v12\n{side}x{side} JPEG|MPP = {PIXEL_SIZE / zoom}"
        form = {"tile": (STORED, STORED), "compression": "jpeg", "description": header}
        form |= {"photometric": "ycbcr", "subsampling": (2, 2), "metadata": None}

        @functools.lru_cache(maxsize=256)
        def encoded(column, row):
            tile = self._stored_tile(column, row, zoom)
            return imagecodecs.jpeg_encode(np.asarray(tile), QUALITY), tile.reduce(4)

        def tiles():
            for row, column in itertools.product(range(-(-side // STORED)), repeat=2):
                near = self._is_near_tissue(column, row, zoom)
                # Far glass repeats the slide's top edge, which keeps a vast slide cheap.
                content, quarter = encoded(
                    *((column, row) if near else ((column + 5 * row) % 16, 0))
                )
                reduced.paste(quarter, (column * small, row * small))
                yield content

        draft = path.with_suffix(".part")
        with tifffile.TiffWriter(draft) as file:
            file.write(tiles(), shape=(side, side, 3), dtype="uint8", **form)
            for level in (reduced, reduced.reduce(4)):
                lower = form | {"photometric": "rgb", "compressionargs": {"level": QUALITY}}
                file.write(np.asarray(level), **lower)
        draft.replace(path)

    def _cells(self, column, row, zoom, margin):
        """Give the rows and the columns of cells under a stored tile."""
        span = STORED // zoom
        ends = (
            at * span + shift for at, shift in zip((row, column), self.shift[::-1], strict=True)
        )
        return [range(max(e - margin, 0) // CELL, (e + span + margin) // CELL + 1) for e in ends]

    def _is_near_tissue(self, column, row, zoom):
        down, across = self._cells(column, row, zoom, 4 * CELL)
        return (self.kinds[down.start : down.stop, across.start : across.stop] >= 0).any()

    def _stored_tile(self, column, row, zoom):
        span = STORED // zoom
        left, top = np.array([column, row]) * span + self.shift - _REACH
        canvas = Image.new("RGB", (span + 2 * _REACH,) * 2, "white")
        for y, x in itertools.product(*self._cells(column, row, zoom, _REACH)):
            if max(y, x) < len(self.paths):
                canvas.paste(_load(self.paths[y, x]), (x * CELL - left, y * CELL - top))
        box = (_REACH, _REACH, _REACH + span, _REACH + span)
        return canvas.resize((STORED, STORED), Image.Resampling.LANCZOS, box)
