"""Figures in print, with no more decimals than the data bear."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from ...models.manifest import Interval

NONE = "\N{EN DASH}"
PERCENT = "\N{NO-BREAK SPACE}%"
_MANY = 1000
"""With fewer cases, a single one outweighs a tenth of a point."""
_NARROW = 0.05


@dataclass(frozen=True)
class Digits:
    """Writes shares with so many decimals of a percent. None of them rounds to all or nothing."""

    decimals: int = 0

    @classmethod
    def for_data(cls, count: int, interval: Interval | None) -> Self:
        """Give tenths only to many cases whose accuracy is known to a few points."""
        return cls(
            int(count >= _MANY and interval is not None and interval[1] - interval[0] < _NARROW)
        )

    def percent(self, share: float | None) -> str:
        return NONE if share is None else self._bare(share) + PERCENT

    def span(self, interval: Interval | None) -> str:
        return f"{self._bare(interval[0])} to {self.percent(interval[1])}" if interval else NONE

    def short_span(self, interval: Interval | None) -> str:
        """For a table's cell, under its percentage."""
        return NONE.join(map(self._bare, interval)) if interval else ""

    def with_span(self, share: float | None, interval: Interval | None) -> str:
        return self.percent(share) + (
            f" (95{PERCENT} interval {self.span(interval)})" if interval else ""
        )

    def index(self, value: float | None) -> str:
        """Write a measure that is no share, such as kappa."""
        if value is None:
            return NONE
        return _minus(f"{value:z.{2 + self._decimals_of(value)}f}")

    def index_span(self, interval: Interval | None, between: str = " to ") -> str:
        return between.join(map(self.index, interval or ()))

    def points(self, gain: float) -> str:
        return _minus(f"{100 * gain:+z.{max(self.decimals, int(abs(gain) < 0.0995))}f}")

    def points_with_span(self, gain: float, interval: Interval | None) -> str:
        ends = " to ".join(map(self.points, interval or ()))
        return f"{self.points(gain)} points" + (f" (95{PERCENT} interval {ends})" if ends else "")

    def _bare(self, share: float) -> str:
        return f"{100 * share:z.{0 if share in (0, 1) else self._decimals_of(share)}f}"

    def _decimals_of(self, share: float) -> int:
        decimals = self.decimals
        while 0 < share < 1 and round(100 * share, decimals) in (0, 100) and decimals < 3:
            decimals += 1
        return decimals


def _minus(number: str) -> str:
    return number.replace("-", "\N{MINUS SIGN}")


def listed(words: Sequence[str]) -> str:
    """Write "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
