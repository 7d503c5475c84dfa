"""Where `bioensemble` starts. It imports next to nothing before it has taken over Ctrl-C."""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from types import FrameType

from .startup import uncollected

INTERRUPTED = 130

_SHOW_CURSOR = b"\x1b[?25h"


def main(arguments: Sequence[str] | None = None) -> None:
    """Exit with 0 when done, 1 when some images failed, 2 on a refusal and 130 on Ctrl-C."""
    # A caller that gives arguments keeps its handler, and so does a job that ignores Ctrl-C.
    ours = arguments is None and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    try:
        if ours:
            signal.signal(signal.SIGINT, _interrupt)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        with uncollected():
            from .commands import run

        run(sys.argv[1:] if arguments is None else arguments)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    finally:
        if ours:  # Libraries take a while to shut down.
            signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))
            gc.freeze()  # Else Python searches all that they hold for garbage, several times.


def _interrupt(_: int, frame: FrameType | None) -> None:
    """Leave at once during an import, where libraries swallow the exception, wrap it or abort."""
    while frame is not None:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            if os.name == "posix" and os.isatty(1):
                os.write(1, _SHOW_CURSOR)  # A progress bar may have hidden it.
            os._exit(INTERRUPTED)
        frame = frame.f_back
    raise KeyboardInterrupt
