"""Work spread over the workers of a Dask scheduler."""

import contextlib
import functools
import os
import pickle
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self, TypeVar

import distributed

from .environment import environment
from .errors import ClusterError
from .gpus import take_own_gpu
from .process import ignore_decoders_warnings
from .progress import Progress
from .settings import variable
from .threads import using_threads
from .workers import Workers

T = TypeVar("T")
R = TypeVar("R")

_VERSION = version("bioensemble")
_TAKEN_OVER = [variable(name) for name in ("cache", "device", "int8", "float16", "threads")]
_CONNECTING_SECONDS = 15
_MOST_UNREAD = 64
"""Tasks per worker that may finish ahead of a slow one."""

# A task has the whole process: its cores, its working folder and torch's random numbers.
_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Surroundings:
    """What a worker takes over, so that the same code gives the same results and messages."""

    folder: Path
    shared: Sequence[Path]
    settings: Mapping[str, str]
    version: str

    @classmethod
    def of_this_process(cls, shared: Sequence[Path]) -> Self:
        settings = {name: os.environ[name] for name in _TAKEN_OVER if os.environ.get(name)}
        return cls(Path.cwd(), shared, settings, _VERSION)

    @contextlib.contextmanager
    def enter(self) -> Iterator[None]:
        worker = distributed.get_worker()
        if self.version != _VERSION:
            raise ClusterError(
                f"The worker {worker.address} has bioensemble {_VERSION}, not {self.version}."
            )
        for path in (self.folder, *self.shared):
            if not os.path.lexists(self.folder / path):
                raise ClusterError(
                    f"The worker {worker.address} cannot see {path}. The working folder, the "
                    "images, and the model or the cache must be on storage that workers share."
                )
        with (
            _one_at_a_time,
            contextlib.chdir(self.folder),
            environment({variable("threads"): str(worker.state.nthreads), **self.settings}),
            using_threads(None),
        ):
            take_own_gpu()
            yield


@dataclass(frozen=True)
class _Task:
    """Unpickling performs it. So the scheduler gets bytes and a function of Python's own."""

    surroundings: Surroundings
    work: bytes
    items: bytes

    def __reduce__(self) -> tuple[Callable[..., object], tuple[object, ...]]:
        return _perform, (self.surroundings, self.work, self.items)


class Cluster(Workers):
    """Keeps each worker busy with one task. Dask repeats the task of a worker that dies."""

    is_local = False

    def __init__(self, client: Any, surroundings: Surroundings, progress: Progress) -> None:
        self._client = client
        self._surroundings = surroundings
        self._progress = progress
        self._deserted = False

    def stream(
        self,
        work: Callable[[Sequence[T]], Iterator[R]],
        items: Sequence[T],
        *,
        batch: int,
        together: Callable[[T], object] | None = None,
    ) -> Iterator[R]:
        packed = pickle.dumps((uuid.uuid4(), work))
        parts = deque(_parts(items, batch, together))
        tasks: deque[distributed.Future[list[R]]] = deque()
        finished = threading.Event()
        with _cluster_errors():
            while parts or tasks:
                finished.clear()
                workers = self._workers()
                size, running = len(workers) or 1, sum(not task.done() for task in tasks)
                for _ in range(min(len(parts), size - running, _MOST_UNREAD * size - len(tasks))):
                    tasks.append(self._submit(packed, items[parts.popleft()], workers))
                    tasks[-1].add_done_callback(lambda _: finished.set())
                if not tasks[0].done():
                    finished.wait(timeout=1)  # Not for long, to notice workers that have joined.
                while tasks and tasks[0].done():
                    yield from tasks.popleft().result()

    def call(self, function: Callable[[], R]) -> R:
        (result,) = self.stream(_call_each, [function], batch=1)
        return result

    def _submit(self, work: bytes, items: object, workers: list[str]) -> Any:
        # Among named workers Dask picks the least busy. Else any with a spare thread might do.
        where = {"workers": workers, "allow_other_workers": True} if workers else {}
        task = pickle.dumps(_Task(self._surroundings, work, pickle.dumps(items)))
        return self._client.submit(pickle.loads, task, key=f"bioensemble-{uuid.uuid4()}", **where)

    def _workers(self) -> list[str]:
        workers = list(self._client.nthreads())
        if not workers and not self._deserted:  # A queue such as Slurm's may yet send some.
            self._progress.say("The scheduler has no workers. Waiting for one.")
        self._deserted = not workers
        return workers


def _parts(items: Sequence[T], size: int, key: Callable[[T], object] | None) -> Iterator[slice]:
    start = 0
    while start < len(items):
        stop = start + size
        while key and stop < len(items) and key(items[stop]) == key(items[stop - 1]):
            stop += 1
        yield slice(start, stop)
        start = stop


@contextlib.contextmanager
def connect(address: str) -> Iterator[Any]:
    try:
        client = distributed.Client(address, timeout=_CONNECTING_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise ClusterError(
            f"Cannot reach a Dask scheduler at {address!r}: {error}. "
            "Give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786."
        ) from error
    with contextlib.closing(client):
        yield client


@contextlib.contextmanager
def _cluster_errors() -> Iterator[None]:
    try:
        yield
    except distributed.KilledWorker as error:
        raise ClusterError(
            "A task ended every worker that took it. Give the workers more memory, and repeat "
            "the command: finished work is kept."
        ) from error
    except ModuleNotFoundError as error:
        raise ClusterError(
            f"A worker cannot import {error.name}. Install the same bioensemble for every worker."
        ) from error
    except (CancelledError, OSError) as error:
        raise ClusterError(
            f"The cluster failed: {error}. Repeat the command: finished work is kept."
        ) from error


def _perform(surroundings: Surroundings, work: bytes, items: bytes) -> list[object]:
    ignore_decoders_warnings()
    with surroundings.enter():
        return list(_unpack(work)(pickle.loads(items)))


@functools.lru_cache(maxsize=1)
def _unpack(work: bytes) -> Any:
    """Keep a stream's work from one task to the next, with the graphs that it has opened."""
    _, unpacked = pickle.loads(work)
    return unpacked


def _call_each(functions: Sequence[Callable[[], R]]) -> Iterator[R]:
    return (function() for function in functions)
