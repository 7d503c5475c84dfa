"""The commands that deploy a model: `serve` and `package`."""

from typing import Annotated

import typer

from . import parameters as p
from .terminal import say


def serve(
    model: p.Model,
    host: Annotated[str, typer.Option(help="The default admits this computer only.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 3000,
    allow_no_key: Annotated[
        bool,
        typer.Option("--allow-no-key", help="Admit other computers without BIOENSEMBLE_API_KEY."),
    ] = False,
    device: p.Device = None,
    threads: p.Threads = None,
) -> None:
    """Serve a model over HTTP with BentoML, with a web page."""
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
    """Build a bento: the model with its service, ready to become a container."""
    from ..service.packaging import build_bento

    bento = build_bento(model, cuda=not cpu)
    say(f"Built {bento.tag} in {bento.path}\n")
    say(f"  bentoml serve {bento.tag}\n  bentoml containerize --do-not-track {bento.tag}")
