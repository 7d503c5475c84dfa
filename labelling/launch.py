"""`label`: serve the page on this computer, and prepare the images meanwhile."""

import contextlib
import socket
import threading
from collections.abc import Callable

import uvicorn

from ..inputs.datasets.dataset import counted
from ..system.errors import BioensembleError
from ..system.progress import Progress
from .options import Options
from .preparing.child import in_child
from .routes import application
from .session import Session

LOOPBACK = "127.0.0.1"
USUAL_PORT = 3001
"""A tab that is left open finds the command here again after a restart."""


def label(
    options: Options, *, port: int | None, progress: Progress, show: Callable[[str], object]
) -> None:
    """Serve until interrupted. `show` gets the page's address."""
    with listening(port) as listener:
        session = Session(options, progress)
        url = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
        with in_child(session.preparation()) as chunks, contextlib.suppress(KeyboardInterrupt):
            threading.Thread(target=session.receive, args=[chunks], daemon=True).start()
            state = session.state()
            progress.say(f"{counted(state.total, state.noun)}, {state.labelled:,} labelled.")
            progress.say(f"Open {url} in a browser, and press Ctrl+C to stop.")
            show(url)
            server_for(session).run([listener])
    if (state := session.state()).labelled:
        progress.say(f"{options.output} has {counted(state.labelled, 'label')}. To train on them:")
        progress.say(f"\n  {state.command}")


def server_for(session: Session) -> uvicorn.Server:
    config = uvicorn.Config(
        application(session),
        log_level="error",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=5,
    )
    return uvicorn.Server(config)


def listening(port: int | None) -> socket.socket:
    listener = _bound(port)
    # Connections inherit it. Else each thumbnail waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _bound(port: int | None) -> socket.socket:
    if port is None:
        with contextlib.suppress(OSError):
            return socket.create_server((LOOPBACK, USUAL_PORT))
    try:
        return socket.create_server((LOOPBACK, port or 0))
    except OSError as error:
        raise BioensembleError(
            f"Cannot listen on port {port}: {error.strerror}. Choose another --port."
        ) from error
