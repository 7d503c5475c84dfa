"""How descriptor kernels are compiled and cached, and the one rule for ties."""

import ast
import contextlib
import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys

F = TypeVar("F", bound=Callable[..., Any])

EPSILON = 1e-9
"""A computed value passes `a >= b` when `a >= b - EPSILON`, and `a > b` when `a > b + EPSILON`."""


class _Cache(FunctionCache):
    """What `cache=True` gives, but compiled code loads without setting the compiler up.

    That takes far longer than describing an image, and numba sees to it before it compiles.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]


def kernel(function: F) -> F:
    """Compile to serial code that releases the GIL; callers spread images over threads.

    Arithmetic is never reordered or fused, so every processor rounds alike. The code is cached
    beside the source, or else in the user's cache folder; NUMBA_CACHE_DIR overrides both.
    Prefer Python's `sum` and `max` to an array's, whose compiled code imports SciPy as it loads.
    """
    # numba builds imported kernels and constants into the code, yet watches only the function's
    # own file. It names cache entries after the function, so a new name retires a stale entry.
    function.__qualname__ += "_" + _digest_imports(Path(inspect.getfile(function)))
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with contextlib.suppress(RuntimeError):  # No cache folder is writable: compile in each process.
        compiled._cache = _Cache(function)  # type: ignore[attr-defined, no-untyped-call]
    return cast(F, compiled)


def inline(function: F) -> F:
    """Compile a small step of a kernel into its caller, so that the caller's loop can vectorise."""
    return cast(F, numba.njit(forceinline=True, error_model="numpy")(function))


@cache
def _digest_imports(module: Path) -> str:
    """Hash the modules of its own folder that a module imports, directly or through others."""
    digest = hashlib.sha256()
    for node in ast.parse(module.read_bytes()).body:
        if isinstance(node, ast.ImportFrom) and node.level == 1:
            for name in [node.module] if node.module else [alias.name for alias in node.names]:
                sibling = module.with_name(f"{name}.py")
                digest.update(sibling.read_bytes() + _digest_imports(sibling).encode())
    return digest.hexdigest()[:8]
