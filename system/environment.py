"""Settings that hold for a whole process, such as its number of threads."""

import contextlib
import os
from collections.abc import Iterator, Mapping

CACHE_VARIABLE = "BIOENSEMBLE_CACHE"
DEVICE_VARIABLE = "BIOENSEMBLE_DEVICE"
INT8_VARIABLE = "BIOENSEMBLE_INT8"
THREADS_VARIABLE = "BIOENSEMBLE_THREADS"
SETTINGS = (CACHE_VARIABLE, DEVICE_VARIABLE, INT8_VARIABLE, THREADS_VARIABLE)
"""Those that a cluster's workers take over."""


@contextlib.contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables, and put back what they were afterwards."""
    earlier = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(earlier)
