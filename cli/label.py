"""The command that starts from unlabelled images: `label`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from . import parameters as p
from .terminal import Bars


@p.with_options(p.LABELLED_LAYOUT)
def label(
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="IMAGES...", help="Images and folders, or a table of paths."),
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="FILE", help="The .csv table to write, or to continue."
        ),
    ] = Path("labels.csv"),
    model: Annotated[
        Path | None,
        typer.Option("--model", metavar="MODEL", help="Start from its classes and guesses."),
    ] = None,
    members: Annotated[
        str | None,
        typer.Option(
            metavar="A,B",
            help="The features to learn from, such as encoder:uni,col. Default: those of fast.",
        ),
    ] = None,
    groups: p.Groups = None,
    stack: p.Stack = None,
    seed: Annotated[
        int, typer.Option(metavar="N", help="Another one draws another random sample.")
    ] = 0,
    port: Annotated[
        int | None,
        typer.Option(
            min=1, max=65535, metavar="N", help="Default: 3001, or else any that is free."
        ),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page, if this is a terminal.")] = True,
    device: p.Device = None,
    threads: p.Threads = None,
    **layout: Any,
) -> None:
    """Label images on a local page, which chooses those that teach a model most.

    bioensemble label new-images -o labels.csv
    bioensemble label fields --masks masks -o labels.csv
    bioensemble label other-lab --model my-model -o labels.csv
    """
    from ..inputs.datasets.hints import Hints
    from ..labelling.launch import label
    from ..labelling.options import Options
    from ..system.threads import using_threads

    options = Options(
        images=tuple(inputs),
        output=output,
        model=model,
        members=members,
        groups=groups,
        stack=stack,
        seed=seed,
        device=device,
        hints=Hints.of(layout),
    )
    show = typer.launch if browser and sys.stdout.isatty() else lambda _: None
    with using_threads(threads):
        label(options, port=port, progress=Bars(), show=show)
