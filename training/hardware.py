"""Torch's device and threads. Only the members that need torch ever import it."""

import contextlib
import functools
import os
import warnings
from collections.abc import Iterator

from joblib import cpu_count

from ..system.devices import Device, choose_device
from ..system.environment import environment
from ..system.gpus import has_driver
from ..system.threads import allowed_cores


def tuning_device(requested: str | None = None) -> Device:
    """Resolve `auto`, `cpu` or `cuda` for torch."""
    return choose_device(requested, _cuda_fault, "torch")


@contextlib.contextmanager
def using_torch() -> Iterator[None]:
    """Give torch a thread per allowed core. Its threads and random state are put back."""
    # Its idle threads spin by default, which starves the threads that decode images and makes
    # training several times slower as soon as any other program runs. Read when torch loads.
    with environment({"OMP_WAIT_POLICY": os.environ.get("OMP_WAIT_POLICY", "PASSIVE")}):
        import torch

    threads = torch.get_num_threads()
    # It gains nothing from a core's second thread.
    torch.set_num_threads(min(allowed_cores(), cpu_count(only_physical_cores=True)))
    try:
        with torch.random.fork_rng(devices=[0] if torch.cuda.is_initialized() else []):
            yield
    finally:
        torch.set_num_threads(threads)


@functools.cache
def _cuda_fault() -> str | None:
    """Without a driver, answer before torch has loaded: a cached run has no other use for it."""
    return _try_convolution() if has_driver() else "NVIDIA's driver is not installed"


@using_torch()
def _try_convolution() -> str | None:
    """Give any fault: a GPU can be listed, yet be too old for this build of torch."""
    import torch

    if torch.version.cuda is None:
        return f"torch {torch.__version__} is a build without CUDA"
    with warnings.catch_warnings(action="ignore"):
        try:  # Its error says more than `is_available` would.
            ones = torch.ones(1, 1, 2, 2, device="cuda")
            torch.conv2d(ones, ones).item()
        except RuntimeError as error:
            return str(error).splitlines()[0]
    return None
