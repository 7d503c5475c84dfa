"""How many of the labelled tiles are used. Neighbours are alike, so more would add little."""

from collections import defaultdict
from collections.abc import Sequence

from ....system.errors import itemise
from ...slides.placing import even_shares, thinned
from .slide_rows import SlideRow, Stock

PER_REGION = 200
PER_CLASS, PER_CLASS_AND_SLIDE = 1000, 20
"""Whichever allows more."""
UNANNOTATED, PER_UNANNOTATED_SLIDE = 20_000, 200
"""Likewise, of the slides that have one label each."""
MOST = 100_000
"""What training takes."""


def keep_to_budget(slides: Sequence[SlideRow], *, scoring: bool) -> list[str]:
    """Thin the stocks, evenly among slides and then regions, and give notes on the annotations.

    A slide with one label is judged on all its tiles, as `predict` would judge it.
    """
    offered = _count(slides)
    kinds: dict[tuple[str, str], dict[SlideRow, list[Stock]]] = defaultdict(dict)
    for slide in slides:
        for stock in slide.stocks:
            kinds[slide.split, stock.label].setdefault(slide, []).append(stock)
    for (_, label), by_slide in kinds.items():
        if label:
            total = max(PER_CLASS, PER_CLASS_AND_SLIDE * len(by_slide))
            _thin(list(by_slide.values()), min(total, MOST // len(kinds)), PER_REGION)
        elif not scoring:
            total = min(max(UNANNOTATED, PER_UNANNOTATED_SLIDE * len(by_slide)), MOST)
            _thin(list(by_slide.values()), total, total)
    notes = []
    if _count(slides) < offered:
        notes.append(f"They are drawn evenly from {offered:,}, so that no region drowns the rest.")
    remarks = [
        f"{slide.file}: {'; '.join(f'{count:,} {what}' for what, count in slide.remarks.items())}"
        for slide in slides
        if slide.remarks
    ]
    if remarks:
        notes.append(itemise("Shapes that are not used as they were drawn", remarks, most=MOST))
    drawn = {region.label for slide in slides for region in slide.regions}
    if lost := sorted(drawn - {label for _, label in kinds}):
        notes.append(
            f"Classes with no tile, which are left out: {', '.join(map(repr, lost))}. Glass needs "
            "no class. For small regions, give a smaller --tile-size."
        )
    return notes


def _thin(slides: Sequence[Sequence[Stock]], total: int, most_each: int) -> None:
    wanted = [[min(len(stock.boxes), most_each) for stock in stocks] for stocks in slides]
    shares = even_shares(list(map(sum, wanted)), total)
    for stocks, own, share in zip(slides, wanted, shares, strict=True):
        for stock, count in zip(stocks, even_shares(own, share), strict=True):
            stock.boxes = thinned(stock.boxes, count)


def _count(slides: Sequence[SlideRow]) -> int:
    return sum(len(stock.boxes) for slide in slides for stock in slide.stocks)
