"""The `export` command."""

from pathlib import Path
from typing import Annotated

import typer

from . import parameters as p
from .terminal import say


def export(
    model: p.Model,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The .zip file to write.")
    ],
    bioimageio: Annotated[
        bool,
        typer.Option("--bioimageio", help="Write a student as a BioImage.IO package instead."),
    ] = False,
) -> None:
    """Write a model as one file, which opens wherever its folder does.

    bioensemble export my-model -o my-model.zip
    bioensemble export student -o for-fiji.zip --bioimageio
    """
    from ..models.manifest import Manifest

    manifest = Manifest.read(model)
    if bioimageio:
        from ..training.distillation.bioimageio import write_package

        write_package(model, output)
    else:
        manifest.export(manifest.verify(model), output)
    say(f"Wrote model {manifest.id} to {output}, {output.stat().st_size / 1e6:.1f} MB")
