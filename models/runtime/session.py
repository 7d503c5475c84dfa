"""ONNX Runtime, on a device that is known to work."""

import contextlib
import functools
import io
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...system.devices import Device, choose_device, is_out_of_memory
from ...system.environment import environment
from ...system.errors import DeviceError, ModelError
from ...system.gpus import list_gpus
from ...system.threads import allowed_cores
from .tiny_graphs import CONV

with environment({"ORT_DISABLE_TELEMETRY": "1"}):  # Read once, during the import.
    import onnxruntime

RUNTIME_VERSION: str = onnxruntime.__version__
OnDevice: TypeAlias = onnxruntime.OrtValue

_CUDA = "CUDAExecutionProvider"
_CUDA_OPTIONS = {
    "use_tf32": 0,  # It would cost agreement with the CPU.
    "cudnn_conv_algo_search": "HEURISTIC",  # An exhaustive search repeats for each batch size.
}
_PROVIDERS: dict[Device, list[Any]] = {
    "cpu": ["CPUExecutionProvider"],
    "cuda": [(_CUDA, _CUDA_OPTIONS)],
}
_ERRORS, _FATAL_ONLY = 3, 4
_GROW_AS_REQUESTED = 1
_WEIGHTS_FOLDER = "session.model_external_initializers_file_folder_path"


class Graph:
    """One ONNX graph, which never moves to another device by itself. Threads may share it."""

    def __init__(
        self,
        source: Path | bytes,
        device: Device = "cpu",
        *,
        threads: int | None = None,
        weights: Mapping[str, Path | bytes] | None = None,
    ) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL_ONLY
        options.intra_op_num_threads = threads or allowed_cores()
        # Graphs run in turn, and the idle threads of one would steal the cores of the next.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # An arena per graph would keep every member's peak memory at once.
        options.enable_cpu_mem_arena = False
        if device == "cuda":
            _prepare_cuda()
            options.add_session_config_entry("session.use_env_allocators", "1")
            # Weights stay out of the arena, whose blocks they would keep from being released.
            options.add_session_config_entry("session.use_device_allocator_for_initializers", "1")
            options.enable_mem_pattern = False  # A pattern asks for a run's peak a second time.
        # A graph's weights are inside it or in `weights`: it may not name a file of the user's.
        options.add_session_config_entry(_WEIGHTS_FOLDER, os.devnull)
        with _failing_as(f"ONNX Runtime cannot open a graph on {device}"):
            held = [
                np.frombuffer(file, np.uint8)
                if isinstance(file, bytes)
                else np.memmap(file, mode="r")
                for file in (weights or {}).values()
            ]
            if weights:
                options.add_external_initializers_from_files_in_memory(
                    list(weights), held, [len(content) for content in held]
                )
            self._session = onnxruntime.InferenceSession(
                source, options, providers=_PROVIDERS[device], enable_fallback=0
            )
        self._session.disable_fallback()
        if device == "cuda" and _CUDA not in self._session.get_providers():
            raise DeviceError("ONNX Runtime found no GPU with CUDA and cuDNN")
        self.device = device
        self.inputs: list[str] = [value.name for value in self._session.get_inputs()]
        self.outputs: list[str] = [value.name for value in self._session.get_outputs()]

    def run(
        self,
        inputs: Mapping[str, NDArray[Any] | OnDevice],
        output: str | None = None,
        options: onnxruntime.RunOptions | None = None,
    ) -> NDArray[np.float32]:
        """Compute the graph's first output, or the one named."""
        with _failing_as("ONNX Runtime failed"):
            return np.asarray(self._session.run([output or self.outputs[0]], inputs, options)[0])


def upload(values: NDArray[Any], device: Device) -> OnDevice:
    """Copy an input to a device, for any number of graphs."""
    with _failing_as(f"ONNX Runtime cannot copy to {device}"):
        return OnDevice.ortvalue_from_numpy(values, device)


@contextlib.contextmanager
def _failing_as(headline: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The library's errors share no narrower base.
        if is_out_of_memory(error):
            raise ModelError(
                f"{headline}, for lack of memory. Close other programs, or use fewer networks. "
                "If it is a GPU's memory, --device cpu does without."
            ) from error
        raise ModelError(f"{headline}: {error}") from error


def scoring_device(requested: str | None = None) -> Device:
    """Resolve `auto`, `cpu` or `cuda` for ONNX Runtime."""
    return choose_device(requested, _cuda_fault, "ONNX Runtime")


def release_gpu_memory() -> None:
    """Give back what the shared arena holds and no graph is using, if there is one."""
    if _prepare_cuda.cache_info().currsize:
        with contextlib.suppress(ModelError, DeviceError):  # Whoever needs the GPU next will tell.
            _convolve()


@functools.cache
def _prepare_cuda() -> None:
    """Load CUDA's libraries, and make one arena for all graphs: each would keep its own peak."""
    # Only its log says why CUDA does not load, which matters to whoever has a GPU.
    onnxruntime.set_default_logger_severity(_ERRORS if list_gpus() else _FATAL_ONLY)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        onnxruntime.preload_dlls()
    kind, default = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, onnxruntime.OrtMemType.DEFAULT
    memory = onnxruntime.OrtMemoryInfo("Cuda", kind, 0, default)
    arena = onnxruntime.OrtArenaCfg({"arena_extend_strategy": _GROW_AS_REQUESTED})
    try:
        onnxruntime.create_and_register_allocator_v2(_CUDA, memory, {}, arena)
    except Exception as error:
        if "already been registered" not in str(error):  # The program's own will do.
            lacking = re.search("Failed to load .*", printed.getvalue())
            reason = lacking[0] if lacking else "it cannot load CUDA or NVIDIA's driver"
            raise DeviceError(reason) from error


def _convolve() -> None:
    """Run the smallest of graphs on the GPU. The arena shrinks only at the end of a run."""
    options, ones = onnxruntime.RunOptions(), np.ones((1, 1, 2, 2), np.float32)
    options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "gpu:0")
    Graph(CONV, "cuda").run({"x": ones, "w": ones}, options=options)


@functools.cache
def _cuda_fault() -> str | None:
    """Try a convolution: the library lists CUDA as available even where there is no GPU."""
    if _CUDA not in onnxruntime.get_available_providers():
        return "this build of ONNX Runtime has no CUDA support"
    try:
        _convolve()
    except Exception as error:
        return str(error).splitlines()[0]
    return None
