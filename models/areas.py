"""How much of a slide each class covers, in mm²."""

from collections import defaultdict
from collections.abc import Sequence

from ..inputs.images.objects import Tile
from .prediction import Prediction


class Areas:
    """Adds up tiles. The tissue is the classes, plus what is novel and what failed.

    A novel tile's label is not to be trusted, so it is in no class. An unsure one stays in its
    likeliest class, since leaving it out would shrink the hard classes and every border.
    """

    def __init__(self) -> None:
        self.of_class: defaultdict[str, float] = defaultdict(float)
        self.tissue = self.unsure = self.novel = self.failed = 0.0

    def add(self, prediction: Prediction) -> None:
        if not isinstance(tile := prediction.object, Tile):
            return
        self.tissue += tile.area
        if prediction.label is None:
            self.failed += tile.area
        elif prediction.novel:
            self.novel += tile.area
        else:
            self.of_class[prediction.label] += tile.area
            self.unsure += tile.area * prediction.review

    def cells(self, classes: Sequence[str]) -> dict[str, float]:
        """Give its columns in a table of groups. No class can have the name of the last four."""
        others = {f"{n}_area": getattr(self, n) for n in ("tissue", "unsure", "novel", "failed")}
        return {f"area_{name}": self.of_class[name] for name in classes} | others

    def describe(self, area: float) -> str:
        return f"{area:,.2f} mm², {100 * area / (self.tissue or 1):.1f} %"
