"""Libraries that are seldom needed, and whose import would be much of a short run."""

import functools
import importlib
from types import ModuleType
from typing import Any

from .process import unchanged_filters


class Late:
    """Stands for a module, which is imported when one of its names is first used."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return getattr(_imported(self._module), name)


@functools.cache
def _imported(module: str) -> ModuleType:
    with unchanged_filters:  # SciPy adds a warning filter as it loads.
        return importlib.import_module(module)


csgraph = Late("scipy.sparse.csgraph")
ftfy = Late("ftfy")
model_selection = Late("sklearn.model_selection")
ndimage = Late("scipy.ndimage")
sparse = Late("scipy.sparse")
special = Late("scipy.special")
stats = Late("scipy.stats")
