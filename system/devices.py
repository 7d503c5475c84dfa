"""What `auto`, `cpu` and `cuda` mean, for any library that computes."""

import functools
import logging
import re
from collections.abc import Callable
from typing import Literal

from .errors import DeviceError
from .gpus import gpu_fault, list_gpus
from .settings import settings

Device = Literal["cpu", "cuda"]

_OUT_OF_MEMORY = re.compile(
    "MemoryError"  # Python, and torch on a GPU.
    "|out of memory"  # CUDA.
    "|_ALLOC(ATION)?_FAILED|resource allocation failed"  # cuBLAS and cuDNN.
    "|bad.alloc"  # C++.
    "|DefaultCPUAllocator"  # Torch on a CPU.
    "|Failed to allocate memory|is smaller than requested bytes"  # ONNX Runtime's arena.
)


def choose_device(
    requested: str | None, cuda_fault: Callable[[], str | None], library: str
) -> Device:
    """Follow `requested`, or else BIOENSEMBLE_DEVICE. `cuda_fault` says why CUDA fails, or None."""
    requested = (requested or settings().device).strip().lower()
    if requested not in ("auto", "cpu", "cuda"):
        raise DeviceError(f"The device is auto, cpu or cuda, not {requested!r}.")
    if requested == "cpu":
        return "cpu"
    fault = cuda_fault()
    if fault is None:
        return "cuda"
    fault = gpu_fault() or fault.rstrip(".")
    if requested == "cuda":
        raise DeviceError(f"CUDA was asked for but does not work: {fault}. Use --device cpu.")
    if list_gpus():
        warn_once(f"There is a GPU, but {library} uses the CPU: {fault}.")
    return "cpu"


@functools.cache
def warn_once(message: str) -> None:
    logging.getLogger("bioensemble").warning(message)


def is_out_of_memory(error: BaseException) -> bool:
    """Tell it by its words, since most libraries have no class for it."""
    return bool(_OUT_OF_MEMORY.search(repr(error)))
