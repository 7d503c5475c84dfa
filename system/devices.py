"""What `auto`, `cpu` and `cuda` mean, for any library that computes."""

import re
from collections.abc import Callable
from typing import Literal

from .errors import DeviceError
from .settings import settings

Device = Literal["cpu", "cuda"]

_OUT_OF_MEMORY = re.compile(
    "MemoryError"  # Python, and torch on a GPU.
    "|out of memory"  # CUDA.
    "|_ALLOC(ATION)?_FAILED"  # cuBLAS and cuDNN.
    "|DefaultCPUAllocator"  # Torch on a CPU.
    "|Failed to allocate memory|is smaller than requested bytes"  # ONNX Runtime's arena.
)


def choose_device(requested: str | None, cuda_fault: Callable[[], str | None]) -> Device:
    """Follow `requested`, or else BIOENSEMBLE_DEVICE. `cuda_fault` says why CUDA fails, or None."""
    requested = (requested or settings().device).strip().lower()
    if requested not in ("auto", "cpu", "cuda"):
        raise DeviceError(f"The device is auto, cpu or cuda, not {requested!r}.")
    if requested == "cpu":
        return "cpu"
    fault = cuda_fault()
    if fault is None:
        return "cuda"
    if requested == "cuda":
        raise DeviceError(f"CUDA was asked for but does not work: {fault}. Use --device cpu.")
    return "cpu"


def is_out_of_memory(error: BaseException) -> bool:
    """Tell it by its words, since most libraries have no class for it."""
    return bool(_OUT_OF_MEMORY.search(repr(error)))
