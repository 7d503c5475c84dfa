"""Where tiles lie on a slide, and which of them are trained on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...system.errors import ImageError
from ..images.objects import Box, Tile
from ..images.slide import Slide
from .sizing import TileSize, downsample_for
from .tissue import Boxes

MAX_TILES = 5_000_000
"""On one slide, with its glass."""
NAME = "tile "


@dataclass(frozen=True)
class Cutter:
    """Makes the tiles of one slide."""

    height: int
    width: int
    own_pixel_size: float
    size: TileSize
    downsample: float

    @staticmethod
    def of(slide: Slide, size: TileSize) -> "Cutter":
        downsample, info = downsample_for(slide, size.pixel_size), slide.info
        return Cutter(info.height, info.width, info.pixel_size or 0, size, downsample)

    @property
    def span(self) -> int:
        """A tile's side, in the slide's pixels."""
        return max(round(self.size.side * self.downsample), 1)

    def require_room(self, name: str) -> None:
        sides = f"{name} is {self.width:,} x {self.height:,} pixels"
        if self.span > min(self.height, self.width):
            raise ImageError(
                f"{sides}, too small for a tile, which takes {self.span:,} x {self.span:,} of "
                "them. Check its pixel size, or take it whole with --no-tiles."
            )
        if self.height * self.width > MAX_TILES * self.span**2:
            raise ImageError(
                f"{sides}, past the limit of {MAX_TILES:,} tiles of {self.span} x {self.span}. "
                "Check its pixel size, or export it in parts."
            )

    def cells(self) -> Boxes:
        """Divide the slide, row by row. The last row and column may be narrower."""
        lefts, tops = np.arange(0, self.width, self.span), np.arange(0, self.height, self.span)
        return np.minimum(squares(lefts, tops, self.span), (self.width, self.height) * 2)

    def tiles(self, cells: Boxes) -> Iterator[Tile]:
        """A narrow cell's tile reaches back into its neighbour, rather than past the edge."""
        for number, corners in enumerate(cells.tolist(), start=1):
            cell = Box(*corners)
            box = Box(cell.xmax - self.span, cell.ymax - self.span, cell.xmax, cell.ymax)
            shape = self.size.side, self.size.side
            yield self._tile(f"{NAME}{number}", cell if box == cell else box, cell, shape)

    def tile_at(self, name: str, box: Box) -> Tile | None:
        """Make a tile of a table's box, unless that is off the slide."""
        if (box := box.within(Box(0, 0, self.width, self.height))).is_empty:
            return None
        height, width = (max(round(side / self.downsample), 1) for side in box.shape)
        return self._tile(name, box, box, (height, width))

    def _tile(self, name: str, box: Box, cell: Box, shape: tuple[int, int]) -> Tile:
        area = cell.shape[0] * cell.shape[1] * (self.own_pixel_size / 1000) ** 2
        return Tile(name, box, shape=shape, pixel_size=self.size.pixel_size, cell=cell, area=area)


def squares(lefts: NDArray[np.int64], tops: NDArray[np.int64], side: int) -> Boxes:
    """Give one at every crossing, row by row."""
    corners = np.stack(np.meshgrid(lefts, tops), axis=-1).reshape(-1, 2)
    return np.hstack([corners, corners + side])


def even_shares(wanted: Sequence[int], total: int) -> list[int]:
    """Share a total out evenly. What the modest leave goes to the others."""
    shares = [0] * len(wanted)
    for served, place in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        shares[place] = min(wanted[place], total // (len(wanted) - served))
        total -= shares[place]
    return shares


def thinned(boxes: Boxes, count: int) -> Boxes:
    """Draw some at random. A larger count adds to them, so their cached features stay of use."""
    return boxes[np.sort(np.random.default_rng(0).permutation(len(boxes))[:count])]
