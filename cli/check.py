"""The `check` command: what a data set holds, and whether it can be trained on."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from ..system.errors import LONG_LIST, DataError, itemise
from . import parameters as p
from .startup import uncollected
from .terminal import Bars, complain, say, show_table


@p.with_options(p.LABELLED_LAYOUT)
def check(
    data: p.Data,
    groups: p.Groups = None,
    bags: p.Bags = None,
    stack: p.Stack = None,
    draw: Annotated[
        Path | None,
        typer.Option("--draw", "-o", metavar="DIR", help="Draw each slide with the tiles to use."),
    ] = None,
    **layout: Any,
) -> None:
    """Read every image of a data set, and say what would stop or mislead training.

    bioensemble check my-images
    bioensemble check cells.csv --groups plate,well
    bioensemble check annotated-slides --draw used
    """
    with uncollected():
        from ..training.data.findings import check

    found = check(data, groups=groups, bags=bags, stack=stack, draw=draw, progress=Bars(), **layout)
    trained, tested = found.classes, found.test_classes
    if tested:
        rows = [(name, trained[name], tested[name]) for name in sorted(trained | tested)]
        show_table(["Class", "Training part", "Test part"], rows)
        say("What follows is about the training part, unless it names the test part.")
    else:
        show_table(["Class", "Images"], sorted(trained.items()))
    _show_some("Images per group", [f"{group}: {_tally(n)}" for group, n in found.groups.items()])
    say(f"Sizes: {_tally(Counter({f'{w} x {h}': n for (w, h), n in found.sizes.items()}), 5)}")
    say(f"Depths: {_tally(found.depths)}")
    say(f"Channels: {_tally(found.channels)}")
    copies = [" = ".join(names) for names in found.copies]
    _show_some("Sets of copies, each kept on one side of every split", copies)
    for note in found.notes:
        say(note)
    for fault in found.test_faults:
        complain(f"In the test part: {fault}")
    if found.faults:
        raise DataError("\n".join(found.faults))
    if found.test_faults:
        say("Ready to train, but mend the test part before `evaluate`.")
        raise typer.Exit(1)
    say("Ready to train.")


def _show_some(title: str, lines: list[str]) -> None:
    if lines:
        say(itemise(f"{title} ({len(lines)})", lines, most=LONG_LIST))


def _tally(counts: Counter[Any], most: int | None = None) -> str:
    commonest = counts.most_common(most)
    rest = f", and {len(counts) - len(commonest)} more" if len(counts) > len(commonest) else ""
    return ", ".join(f"{value} ({count})" for value, count in commonest) + rest
