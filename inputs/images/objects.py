"""Where an object, such as a cell, lies in its field, or a tile in its slide."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

Marker = Literal["point", "box", "mask"]
MARKERS: tuple[Marker, ...] = ("point", "box", "mask")
"""Each tells all that the one before it does."""


class Box(NamedTuple):
    """In full-resolution pixels from 0. The maxima lie just outside it."""

    xmin: int
    ymin: int
    xmax: int
    ymax: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.ymax - self.ymin, self.xmax - self.xmin

    @property
    def is_empty(self) -> bool:
        return min(self.shape) <= 0

    @property
    def centre(self) -> tuple[int, int]:
        """The x and y of its middle pixel."""
        return (self.xmin + self.xmax) // 2, (self.ymin + self.ymax) // 2

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.ymin, self.ymax), slice(self.xmin, self.xmax)

    @property
    def place(self) -> str:
        """For messages."""
        return f"x {self.xmin} to {self.xmax}, y {self.ymin} to {self.ymax}"

    @staticmethod
    def around(x: int, y: int, side: int) -> "Box":
        left, top = x - side // 2, y - side // 2
        return Box(left, top, left + side, top + side)

    def grown(self, margin: int) -> "Box":
        return Box(self.xmin - margin, self.ymin - margin, self.xmax + margin, self.ymax + margin)

    def moved(self, x: int, y: int) -> "Box":
        return Box(self.xmin + x, self.ymin + y, self.xmax + x, self.ymax + y)

    def within(self, other: "Box") -> "Box":
        """Give the part that they share, which may be empty."""
        return Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))


@dataclass(frozen=True, slots=True)
class Object:
    """A box, a point's square, or a label in a mask."""

    name: str
    """Its label in the mask, its id in the table, or else its number in the field from 1."""
    box: Box
    mask: Path | bytes | None = None
    """The file that outlines it."""
    is_point: bool = False
    """Whether only its centre is known, so that the box says nothing of its size."""

    @property
    def marker(self) -> Marker:
        return "mask" if self.mask is not None else "point" if self.is_point else "box"


@dataclass(frozen=True, slots=True, kw_only=True)
class Tile(Object):
    """A box of a slide, which is read on its own and is then an image like any other."""

    shape: tuple[int, int]
    pixel_size: float
    """What it is read at, in micrometres."""
    cell: Box
    """What it stands for on a map: its box, less what it shares with others at the slide's edge."""
    area: float
    """Of its cell, in mm²."""
