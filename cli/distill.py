"""The `distill` command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from . import parameters as p
from .terminal import Bars, say

_OPTIONS = {
    "network": Annotated[
        str | None, Option(metavar="NAME", help="One of `list topologies`. Default: a MobileNetV3.")
    ],
    "weights": Annotated[
        Path | None, Option(metavar="FILE", help="To start from, in place of the published ones.")
    ],
    "side": Annotated[
        int | None,
        Option(metavar="PIXELS", help="Of what it sees. More is slower. Default: by the data."),
    ],
    "epochs": Annotated[
        int | None,
        Option(metavar="N", help="How often it goes through the images. Default: by their number."),
    ],
    "groups": p.Groups,
    "seed": p.Seed,
    "device": p.Device,
    "threads": p.Threads,
}


@p.with_options(_OPTIONS | p.AIM | p.LABELLED_LAYOUT)
def distill(
    model: p.Model,
    data: Annotated[
        list[Path],
        Argument(metavar="DATA...", help="Folders and tables of images, labelled or not."),
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="MODEL", help="The folder for the student.")
    ],
    **options: Any,
) -> None:
    """Teach one small, quick network what a model knows, and say what it loses.

    bioensemble distill my-model my-images -o student
    bioensemble distill my-model my-images unlabelled-images -o student
    """
    from ..training.distillation.distiller import distill
    from .summaries import show_held_out

    student = distill(model, data[0], output, more=data[1:], progress=Bars(), **options)
    show_held_out(student.manifest)
    say(f"Saved model {student.id} in {output}")
