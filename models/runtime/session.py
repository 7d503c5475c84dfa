"""ONNX Runtime, on a device that is known to work."""

import contextlib
import functools
import io
import os
import re
import traceback
import weakref
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...system.devices import Device, choose_device, is_out_of_memory, warn_once
from ...system.environment import environment
from ...system.errors import DeviceError, ModelError
from ...system.gpus import list_gpus
from ...system.threads import allowed_cores
from .tiny_graphs import CONV

with environment({"ORT_DISABLE_TELEMETRY": "1"}):  # Read once, during the import.
    import onnxruntime

T = TypeVar("T")

RUNTIME_VERSION: str = onnxruntime.__version__
OnDevice: TypeAlias = onnxruntime.OrtValue
Inputs: TypeAlias = Mapping[str, NDArray[Any] | OnDevice]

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

_on_gpu: weakref.WeakValueDictionary[int, "Graph"] = weakref.WeakValueDictionary()
"""The graphs whose weights are on the GPU, in the order in which they were opened."""


class Graph:
    """One ONNX graph, which never moves to another device by itself. Threads may share it.

    Graphs whose weights do not fit on a GPU together take turns there.
    """

    def __init__(
        self,
        source: Path | bytes,
        device: Device = "cpu",
        *,
        threads: int | None = None,
        weights: Mapping[str, Path | bytes] | None = None,
    ) -> None:
        self.device = device
        self._source, self._threads, self._beside = source, threads, weights or {}
        self._session: Any = None
        session = self._opened()
        self.inputs: list[str] = [value.name for value in session.get_inputs()]
        self.outputs: list[str] = [value.name for value in session.get_outputs()]

    def run(self, inputs: Inputs, output: str | None = None) -> NDArray[np.float32]:
        """Compute the graph's first output, or the one named."""
        return self._making_room(lambda: self._run(inputs, output))

    def _run(self, inputs: Inputs, output: str | None = None) -> NDArray[np.float32]:
        session = self._opened()
        with _failing_as("ONNX Runtime failed"):
            return np.asarray(session.run([output or self.outputs[0]], inputs)[0])

    def _opened(self) -> Any:
        if (session := self._session) is None:
            session = self._session = self._making_room(
                lambda: _open(self._source, self.device, self._threads, self._beside)
            )
            if self.device == "cuda":
                _on_gpu[id(self)] = self
        return session

    def _making_room(self, work: Callable[[], T]) -> T:
        """Repeat work that a GPU lacks memory for: after emptying the arena, then closing graphs.

        Graphs run in a cycle, so it is the last ones that give way, and the first that stay.
        """
        released = False
        while True:
            try:
                return work()
            except ModelError as error:
                if self.device != "cuda" or not is_out_of_memory(error.__cause__ or error):
                    raise
                others = (ref() for ref in reversed(_on_gpu.valuerefs()))
                if released and not any(g._give_way() for g in others if g and g is not self):
                    raise
            release_gpu_memory()
            released = True

    def _give_way(self) -> bool:
        """Close it until it is next run. Its files are read now, since they may be replaced."""

        def content(file: Path | bytes) -> bytes:
            return file if isinstance(file, bytes) else file.read_bytes()

        try:
            self._source = content(self._source)
            self._beside = {name: content(file) for name, file in self._beside.items()}
        except OSError:
            return False
        _on_gpu.pop(id(self), None)
        self._session = None
        warn_once("The GPU cannot hold all of the networks, so they take turns, which is slower.")
        return True


def _open(
    source: Path | bytes, device: Device, threads: int | None, weights: Mapping[str, Path | bytes]
) -> Any:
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
            np.frombuffer(file, np.uint8) if isinstance(file, bytes) else np.memmap(file, mode="r")
            for file in weights.values()
        ]
        if weights:
            options.add_external_initializers_from_files_in_memory(
                list(weights), held, [len(content) for content in held]
            )
        session = onnxruntime.InferenceSession(
            source, options, providers=_PROVIDERS[device], enable_fallback=0
        )
    session.disable_fallback()
    if device == "cuda" and _CUDA not in session.get_providers():
        raise DeviceError("ONNX Runtime found no GPU with CUDA and cuDNN")
    return session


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
            traceback.clear_frames(error.__traceback__)  # They hold a half-opened graph.
            raise ModelError(
                f"{headline}, for lack of memory. Close other programs, or use smaller networks. "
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
    session = _smallest_graph()
    with _failing_as("ONNX Runtime cannot convolve"):
        session.run(None, {"x": ones, "w": ones}, options)


@functools.cache
def _smallest_graph() -> Any:
    """It stays open, since a full GPU has no room for another graph's handles."""
    return _open(CONV, "cuda", 1, {})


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
