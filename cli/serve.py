"""The commands that deploy a model: `serve` and `package`."""

from typing import Annotated

import typer

from . import parameters as p
from .terminal import say


def serve(
    model: p.Model,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Use 0.0.0.0 to admit other computers.")
    ] = "127.0.0.1",
    port: Annotated[
        int,
        typer.Option(min=1, max=65535, metavar="N", help="The last part of the page's address."),
    ] = 3000,
    allow_no_key: Annotated[
        bool,
        typer.Option("--allow-no-key", help="Admit other computers without BIOENSEMBLE_API_KEY."),
    ] = False,
    device: p.Device = None,
    threads: p.Threads = None,
) -> None:
    """Offer a model as a web page to drop images on, and as an HTTP service.

    bioensemble serve my-model
    bioensemble serve my-model --port 8080
    """
    from ..service.launch import serve
    from ..system.threads import using_threads

    with using_threads(threads):
        serve(model, host=host, port=port, allow_no_key=allow_no_key, device=device, say=say)


def package(
    model: p.Model,
    cpu: Annotated[
        bool, typer.Option("--cpu", help="Leave out the CUDA libraries, about 2 GB.")
    ] = False,
) -> None:
    """Build a bento: the model with its service, ready to become a container.

    bioensemble package my-model --cpu
    """
    from ..service.packaging import build_bento

    bento = build_bento(model, cuda=not cpu)
    say(f"Built {bento.tag} in {bento.path}\n")
    say(f"  bentoml serve {bento.tag}\n  bentoml containerize --do-not-track {bento.tag}")
