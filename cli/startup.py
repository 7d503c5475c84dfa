"""Starting quickly."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def uncollected() -> Iterator[None]:
    """For imports: they make many objects that last, which the collector would search in vain."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
