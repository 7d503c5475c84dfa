"""A plot's frame, ticks and legend."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .svg import GREY, GRID, INK, SOFT, Drawing, wrapped

_WIDTH, _HEIGHT = 336, 270
_LEFT, _RIGHT, _TOP, _BOTTOM = 54, 318, 8, 232
_STEPS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
"""Between ticks. The least is taken that gives at most five spaces."""
_LINE = 14


@dataclass(frozen=True)
class Axis:
    """From `low` to `high`, with labels at some values."""

    title: str
    low: float
    high: float
    ticks: dict[float, str]

    @classmethod
    def of_shares(cls, title: str, lowest: float = 0, highest: float = 1) -> Self:
        """Run between the round percentages that hold these two."""
        for step in _STEPS:
            last = math.ceil(round(highest / step, 6))
            first = min(math.floor(round(lowest / step, 6)), last - 1)
            if last - first <= 5:
                break
        values = [round(step * n, 6) for n in range(max(first, 0), max(last, 1) + 1)]
        return cls(title, values[0], values[-1], {v: f"{100 * v:g} %" for v in values})

    def share(self, values: ArrayLike) -> Any:
        return (np.asarray(values, float) - self.low) / (self.high - self.low)


class Axes(Drawing):
    """The legend grows downwards, so that it hides nothing and holds names of any length."""

    def __init__(self, title: str, across: Axis, up: Axis) -> None:
        super().__init__(title, _WIDTH, _HEIGHT)
        self._across, self._up = across, up
        for x, label in across.ticks.items():
            self.line([x, x], [up.low, up.high], GRID)
            self.text(self._place(x, up.low)[0], _BOTTOM + 15, label, font_size=10, fill=SOFT)
        for y, label in up.ticks.items():
            self.line([across.low, across.high], [y, y], GRID)
            self.text(_LEFT - 6, self._place(0, y)[1] + 3, label, "end", font_size=10, fill=SOFT)
        self.line([across.low, across.low, across.high], [up.high, up.low, up.low], INK, 0.8)
        self.text((_LEFT + _RIGHT) / 2, _HEIGHT - 6, across.title)
        self.upright(11, (_TOP + _BOTTOM) / 2, up.title)

    def line(
        self, xs: ArrayLike, ys: ArrayLike, colour: str, width: float = 1, **more: str
    ) -> None:
        """Leave out the points that could not be told from their neighbours."""
        points = (np.column_stack(self._place(xs, ys)) * 2).round() / 2
        points = points[np.append(True, np.diff(points, axis=0).any(axis=1))]
        straight = (points[:-2] == points[1:-1]) & (points[1:-1] == points[2:])
        points = np.delete(points, 1 + np.flatnonzero(straight.any(axis=1)), axis=0)
        listed = " ".join(f"{x:g},{y:g}" for x, y in points)
        style: dict[str, Any] = {"fill": "none", "stroke": colour, "stroke_linejoin": "round"}
        self.add("polyline", points=listed, stroke_width=width, **style, **more)

    def guide(self, xs: ArrayLike, ys: ArrayLike) -> None:
        self.line(xs, ys, GREY, stroke_dasharray="4 3")

    def dot(self, x: float, y: float, colour: str, radius: float = 4) -> None:
        x, y = self._place(x, y)
        self.add("circle", cx=x, cy=y, r=radius, fill=colour, stroke="#fff", stroke_width=0.8)

    def legend(self, entries: Sequence[tuple[str, str]], mark: str = "line") -> None:
        """Add entries of a colour and its meaning."""
        for colour, words in entries:
            y = self.height + 10
            if mark == "line":
                self.add("path", d=f"M{_LEFT} {y - 3.5}h14", stroke=colour, stroke_width=2.5)
            else:
                self.add("ellipse", cx=_LEFT + 7, cy=y - 3.5, rx=4, ry=4, fill=colour)
            for line in wrapped(words, _WIDTH - _LEFT - 22, 10):
                self.text(_LEFT + 20, self.height + 10, line, "start", font_size=10)
                self.height += _LINE

    def _place(self, xs: ArrayLike, ys: ArrayLike) -> tuple[Any, Any]:
        across, up = self._across.share(xs), self._up.share(ys)
        return _LEFT + across * (_RIGHT - _LEFT), _BOTTOM - up * (_BOTTOM - _TOP)
