"""`serve`: start the BentoML service for a model."""

import os
import socket
import tempfile
from collections.abc import Callable
from pathlib import Path

from ..models.ensemble import Ensemble
from ..system.errors import BioensembleError
from ..system.settings import settings
from .auth import require_safe
from .trial import workers_device

SERVICE = "bioensemble.service.app:Classifier"


def serve(
    model: Path,
    *,
    host: str,
    port: int,
    allow_no_key: bool,
    device: str | None,
    say: Callable[[str], None],
) -> None:
    """Serve until interrupted."""
    if allow_no_key:
        os.environ["BIOENSEMBLE_ALLOW_NO_KEY"] = "true"
    Ensemble.check(model, device="cpu")
    address, chosen = _free_address(host, port), workers_device(device)
    url = f"http://{f'[{address}]' if ':' in address else address}:{port}"
    say(f"Serving {model} on {chosen}. Open {url} in a browser, and press Ctrl+C to stop.")
    # Workers are new interpreters, which only the environment reaches.
    os.environ.update(BIOENSEMBLE_MODEL=str(model.resolve()), BIOENSEMBLE_DEVICE=chosen)

    # Workers import from their working directory, so it must hold none of the user's files. In a
    # shared BentoML home, each service that starts would wipe the metrics of the others.
    with tempfile.TemporaryDirectory() as empty:
        os.environ["BENTOML_HOME"] = str(Path(empty, "home"))
        import bentoml

        bentoml.serve(SERVICE, working_dir=empty, host=address, port=port, blocking=True)


def _free_address(host: str, port: int) -> str:
    """Resolve a name to the IP literal that BentoML needs, and refuse a port that is taken."""
    try:
        # The lowest family is IPv4, which is where clients look for "localhost" first.
        family, *_, place = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        require_safe(str(place[0]), settings())
        with socket.create_server(place, family=family):
            return str(place[0])
    except (OSError, UnicodeError) as error:
        raise BioensembleError(
            f"Cannot listen on {host} port {port}: {error}. Choose another --host or --port."
        ) from error
