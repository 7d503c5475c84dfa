"""Work that several threads want, and that only one should do."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from ...system.errors import ImageError

T = TypeVar("T")


class Once(Generic[T]):
    """A call that the first thread makes, while the others wait for its result or ImageError."""

    def __init__(self, call: Callable[[], T]) -> None:
        self._call = call
        self._lock = threading.Lock()
        self._outcome: tuple[T] | str | None = None

    def __call__(self) -> T:
        with self._lock:
            if self._outcome is None:
                try:
                    self._outcome = (self._call(),)
                except ImageError as error:
                    self._outcome = str(error)
        if isinstance(self._outcome, str):
            raise ImageError(self._outcome)
        return self._outcome[0]
