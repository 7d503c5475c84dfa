"""How many cores to use, and ordered, bounded parallelism for work that releases the GIL."""

import contextlib
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import TypeVar

from joblib import cpu_count

from .environment import environment
from .errors import SettingError
from .process import blas
from .settings import settings, variable

T = TypeVar("T")
R = TypeVar("R")


def allowed_cores() -> int:
    """Take the user's number, or count what affinity, container quotas and Slurm allow."""
    if requested := settings().threads:
        return min(requested, os.cpu_count() or 1)
    cores = int(cpu_count())
    # Slurm holds a job to its share only where the site has set that up.
    share = os.environ.get("SLURM_CPUS_PER_TASK", "")
    return min(cores, int(share) or cores) if share.isdecimal() else cores


@contextlib.contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    """Hold this process to `count` cores, or to those allowed, BLAS included."""
    if count is not None and not (str(count).isdecimal() and int(count)):
        raise SettingError(f"--threads must be 1 or more, not {count!r}.")
    with environment({} if count is None else {variable("threads"): str(count)}):
        cores = allowed_cores()
        if not settings().threads:  # A lower limit of the user's own then stands.
            cores = min([cores, *(library["num_threads"] for library in blas().info())])
        with blas().limit(limits=cores):
            yield


@contextlib.contextmanager
def thread_pool() -> Iterator[Executor]:
    """Lend a thread per core. What has not started by the end is dropped."""
    pool = ThreadPoolExecutor(allowed_cores())
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def map_ahead(
    function: Callable[[T], R], items: Iterable[T], pool: Executor | None = None, *, ahead: int = 0
) -> Iterator[R]:
    """Map in order on all cores, holding only a few results, or `ahead`, before they are due."""
    ahead = max(ahead, 2 * allowed_cores())
    pending: deque[Future[R]] = deque()
    with contextlib.nullcontext(pool) if pool else thread_pool() as threads:
        for item in items:
            pending.append(threads.submit(function, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
