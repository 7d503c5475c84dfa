"""The machine's NVIDIA GPUs, as their driver lists them. Nothing here starts CUDA."""

import ctypes
import functools
import hashlib
import itertools
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from filelock import BaseFileLock, FileLock, Timeout

_VISIBLE = "CUDA_VISIBLE_DEVICES"
# What CUDA 13 needs.
_OLDEST_DRIVER = 580
_OLDEST_GENERATION = (7, 5)


class Gpu(NamedTuple):
    name: str
    uuid: str
    capability: tuple[int, int]
    driver: str


@functools.cache
def list_gpus() -> list[Gpu]:
    """Give them all, even those that are hidden from CUDA. Without a driver there are none."""
    import pynvml as nvml

    try:
        nvml.nvmlInit()
        try:
            return [
                Gpu(
                    nvml.nvmlDeviceGetName(gpu),
                    nvml.nvmlDeviceGetUUID(gpu),
                    nvml.nvmlDeviceGetCudaComputeCapability(gpu),
                    nvml.nvmlSystemGetDriverVersion(),
                )
                for gpu in map(nvml.nvmlDeviceGetHandleByIndex, range(nvml.nvmlDeviceGetCount()))
            ]
        finally:
            nvml.nvmlShutdown()
    except nvml.NVMLError:
        return []


def has_driver() -> bool:
    """Look for the library through which all CUDA goes. A container may have it but list no GPU."""
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    return True


def gpu_fault() -> str | None:
    """Say why no library could use the GPUs that are present, if the cause is a common one."""
    if not (gpus := list_gpus()):
        return None
    if not _visible():
        return f"{_VISIBLE} hides every GPU"
    if (newest := max(gpus, key=lambda gpu: gpu.capability)).capability < _OLDEST_GENERATION:
        return f"the {newest.name} is too old for CUDA 13, which needs Turing (2018) or later"
    if int(newest.driver.partition(".")[0]) < _OLDEST_DRIVER:
        return f"NVIDIA's driver is {newest.driver}, and CUDA 13 needs {_OLDEST_DRIVER} or later"
    return None


@functools.cache
def take_own_gpu() -> BaseFileLock | None:
    """Keep this process to one of the GPUs that it sees, before it starts CUDA.

    Processes that see the same ones take them in turn. Each holds a numbered lock until it ends,
    so one that replaces a dead one gets its GPU.
    """
    if len(visible := _visible()) < 2:
        return None
    view = hashlib.sha256(repr([Path.home(), list_gpus(), visible]).encode()).hexdigest()[:16]
    for turn in itertools.count():
        file = Path(tempfile.gettempdir(), f"bioensemble-gpu-{view}-{turn}.lock")
        lock = FileLock(file, thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            continue
        os.environ[_VISIBLE] = visible[turn % len(visible)]
        break
    return lock


def _visible() -> list[str]:
    if _VISIBLE not in os.environ:
        return [gpu.uuid for gpu in list_gpus()]
    names = map(str.strip, os.environ[_VISIBLE].split(","))
    # CUDA stops at the first that is no GPU's, such as -1.
    return list(itertools.takewhile(lambda n: n.isdecimal() or n[:4] in ("GPU-", "MIG-"), names))
