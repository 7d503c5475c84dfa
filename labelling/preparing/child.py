"""Runs a generator in a child process, which yields to the page and ends with its parent.

In a thread, loading and exporting a network would hold up every request for half a minute.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

from ...system.errors import BioensembleError
from ...system.process import ignore_decoders_warnings

T = TypeVar("T")

_NICENESS = 5


@contextlib.contextmanager
def in_child(work: Callable[[], Iterator[T]]) -> Iterator[Iterator[T]]:
    """Lend what `work` yields or raises, to be read on any one thread."""
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,  # Ctrl+C is for the parent.
    )

    def results() -> Iterator[T]:
        assert child.stdin
        assert child.stdout
        try:
            pickle.dump(work, child.stdin)
            child.stdin.flush()
            while (result := pickle.load(child.stdout)) is not None:
                if isinstance(result, BioensembleError):
                    raise result
                yield result
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            raise BioensembleError(
                "The process that prepares the images has stopped, perhaps for lack of memory. "
                "Repeat the command: finished work is kept."
            ) from error

    try:
        yield results()
    finally:
        child.kill()
        child.wait()


def _serve() -> None:
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not get among the results.

    def tell(result: object) -> None:
        pickle.dump(result, results, protocol=5)
        results.flush()

    def end_with_parent() -> None:
        os.read(0, 1)
        os._exit(0)

    if os.name == "posix":
        os.nice(_NICENESS)
    ignore_decoders_warnings()
    with contextlib.suppress(EOFError, BrokenPipeError):  # The parent has gone.
        work = pickle.load(sys.stdin.buffer)
        threading.Thread(target=end_with_parent, daemon=True).start()
        try:
            for result in work():
                tell(result)
            tell(None)
        except (BioensembleError, OSError) as error:
            tell(BioensembleError(str(error)))


if __name__ == "__main__":
    _serve()
