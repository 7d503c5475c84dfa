"""The report's plots, as SVG. They hold none of the user's text."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ...metrics.measures import reliability
from ...metrics.predictions import LabelledPredictions

_BLUE, _ORANGE, _GREY, _GRID = "#1f5f99", "#c2570c", "#8a939c", "#e6e9ec"
_POINTS = 400
_WIDTH, _HEIGHT = 332, 245
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 314, 10, 208
_STEPS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
"""Between ticks. The least is taken that gives at most five spaces."""


def plot_reliability(labelled: LabelledPredictions) -> str:
    """Plot accuracy against confidence, with a dot whose area grows with its images."""
    counts, promised, kept = reliability(labelled.confidence, labelled.right)
    axes, areas = _Axes("Confidence", "Accuracy"), 12 + 200 * np.sqrt(counts / counts.max())
    dots = (axes.dot(*dot, _BLUE) for dot in zip(promised, kept, areas, strict=True))
    diagonal = axes.line([0, 1], [0, 1], _GREY)
    return axes.svg(
        f'<g stroke-dasharray="4 2">{diagonal}</g><g fill-opacity=".75">', *dots, "</g>"
    )


def plot_review(labelled: LabelledPredictions) -> str:
    """Plot the accuracy of the images that remain, as the least confident are reviewed."""
    right = labelled.right[np.argsort(labelled.confidence)]
    remaining = np.cumsum(right[::-1])[::-1] / np.arange(len(right), 0, -1)
    # The last few images would make the curve jump about.
    reviewed = np.unique(np.linspace(0, 0.9 * len(right), _POINTS).astype(int))
    unmarked = labelled.right[~labelled.review]
    lowest = min(remaining[reviewed].min(), unmarked.mean() if len(unmarked) else 1, 0.98)
    axes = _Axes("Share reviewed, least confident first", "Accuracy of the rest", lowest)
    curve = axes.line(reviewed / len(right), remaining[reviewed], _BLUE, width=1.5)
    if not len(unmarked):
        return axes.svg(curve)
    legend = _text(
        _RIGHT, _BOTTOM - 8, f'<tspan fill="{_ORANGE}">●</tspan> marked for review', "end"
    )
    return axes.svg(curve, axes.dot(labelled.review.mean(), unmarked.mean(), 49, _ORANGE), legend)


@dataclass(frozen=True)
class _Axes:
    """Shares from 0 to 1 across, and upwards from the last tick at or below `lowest`."""

    across: str
    up: str
    lowest: float = 0

    def line(self, xs: ArrayLike, ys: ArrayLike, colour: str, width: float = 1) -> str:
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in map(self._place, np.array([xs, ys]).T))
        return f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="{width}"/>'

    def dot(self, x: float, y: float, area: float, colour: str) -> str:
        x, y = self._place((x, y))
        return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{math.sqrt(area) / 2:.1f}" fill="{colour}"/>'

    def svg(self, *marks: str) -> str:
        floor, parts = _ticks(self.lowest)[0], []
        for x in _ticks(0):
            parts.append(self.line([x, x], [floor, 1], _GRID))
            parts.append(_text(self._place((x, floor))[0], _BOTTOM + 14, f"{100 * x:g} %"))
        for y in _ticks(self.lowest):
            parts.append(self.line([0, 1], [y, y], _GRID))
            parts.append(_text(_LEFT - 6, self._place((0, y))[1] + 3, f"{100 * y:g} %", "end"))
        parts += [
            self.line([0, 0, 1], [1, floor, floor], "black", width=0.8),
            _text((_LEFT + _RIGHT) / 2, _HEIGHT - 6, self.across),
            f'<g transform="rotate(-90)">{_text(-(_TOP + _BOTTOM) / 2, 11, self.up)}</g>',
        ]
        frame = f'viewBox="0 0 {_WIDTH} {_HEIGHT}" font-family="sans-serif" font-size="10"'
        return f"<svg {frame}>{''.join([*parts, *marks])}</svg>"

    def _place(self, point: ArrayLike) -> tuple[float, float]:
        x, y = np.asarray(point)
        depth = (1 - y) / (1 - _ticks(self.lowest)[0])
        return _LEFT + x * (_RIGHT - _LEFT), _TOP + depth * (_BOTTOM - _TOP)


def _ticks(lowest: float) -> list[float]:
    spaces = {step: math.ceil(round((1 - lowest) / step, 6)) for step in _STEPS}
    step = next(step for step in _STEPS if spaces[step] <= 5)
    return [round(1 - step * n, 6) for n in range(spaces[step], -1, -1)]


def _text(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{words}</text>'
