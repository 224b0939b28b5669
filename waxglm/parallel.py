"""Running tasks side by side: in threads, or on the joblib backend that the user has chosen.

The tasks never depend on the workers, and their results come back in order. So sums over them
have the same bits on one core, on many, or on a cluster.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, reduce
from typing import Any, TypeVar

import numpy as np
from tqdm import tqdm

from waxglm.errors import DataError
from waxglm.seeds import Seed, generator, streams

S = TypeVar("S")
T = TypeVar("T")

_POOL_NAME = "waxglm"
_PER_TASK = 10


def progress(items: Iterable[T], total: int | None, label: str) -> Iterator[T]:
    """Show a progress bar on a terminal or in a notebook, once the work has taken two seconds."""
    if "JPY_PARENT_PID" not in os.environ and not (sys.stderr and sys.stderr.isatty()):
        return iter(items)
    return iter(tqdm(items, total=total, desc=label, delay=2, leave=False))


def in_threads(function: Callable[[S], T], tasks: Sequence[S], label: str) -> Iterator[T]:
    """Yield the result of each task, using as many threads as numba may."""
    if len(tasks) < 2 or threading.current_thread().name.startswith(_POOL_NAME):
        return map(function, tasks)
    from numba import config

    pool = _pool(os.getpid(), config.NUMBA_NUM_THREADS)
    return progress(pool.map(function, tasks), len(tasks), label)


def spread(function: Callable[[S], T], tasks: Sequence[S], label: str) -> Iterator[T]:
    """Yield the result of each task, from threads unless `joblib.parallel_config` says otherwise.

    joblib's own threads poll for results, which would take longer than a small fit.
    """
    if len(tasks) > 1 and "joblib" in sys.modules:  # Else nobody has chosen a backend.
        from joblib.parallel import get_active_backend

        backend, n_jobs = get_active_backend(prefer="threads")
        if not getattr(backend, "uses_threads", False):
            return through_joblib(function, tasks, n_jobs or -1, label)
    return in_threads(function, tasks, label)


def through_joblib(
    function: Callable[[S], T],
    tasks: Sequence[S],
    n_jobs: int | None,
    label: str,
    compiled: bool = False,
) -> Iterator[T]:
    """Yield the result of each task from `n_jobs` of joblib's workers.

    For `compiled` work, which releases the GIL, the default is a thread on every core.
    """
    from joblib import Parallel, delayed, wrap_non_picklable_objects
    from joblib.parallel import get_active_backend

    if n_jobs is not None and (not isinstance(n_jobs, int) or n_jobs == 0):
        raise DataError(f"n_jobs={n_jobs!r} must be a number of workers, or -1 for all cores.")
    backend = get_active_backend(prefer="threads" if compiled else None)[0]
    # The multiprocessing backend takes no closure as it is, and gives all its results at once.
    function = wrap_non_picklable_objects(function, keep_wrapper=False)
    streamed = backend.supports_return_generator and backend.supports_retrieve_callback
    calls = (delayed(_on_one_machine)(function, task) for task in tasks)
    options = {"n_jobs": n_jobs or -1, "prefer": "threads"} if compiled else {"n_jobs": n_jobs}
    results = Parallel(return_as="generator" if streamed else "list", **options)(calls)
    return progress(results, len(tasks), label)


def replicate(
    functions: Sequence[Callable[[np.random.Generator], T]],
    count: int,
    seed: Seed,
    n_jobs: int | None,
    label: str,
) -> list[list[T]]:
    """Call each function `count` times, each time with a random stream of its own."""
    tasks = [
        (k, rngs[start : start + _PER_TASK])
        for k, rng in enumerate(streams(generator(seed), len(functions)))
        for rngs in [streams(rng, count)]
        for start in range(0, count, _PER_TASK)
    ]
    batches = through_joblib(lambda t: list(map(functions[t[0]], t[1])), tasks, n_jobs, label)
    outcomes = [outcome for batch in batches for outcome in batch]
    return [outcomes[start : start + count] for start in range(0, len(outcomes), count)]


def added(results: Iterable[tuple]) -> tuple:
    """Add tuples, which may be nested, place by place; lists are joined, and () adds nothing."""
    with np.errstate(invalid="ignore", over="ignore"):  # An impossible pair's terms are infinite.
        return reduce(_add, results, ())


def _add(one: Any, other: Any) -> Any:
    if not isinstance(one, tuple):
        return one + other
    return tuple(map(_add, one, other)) if one and other else one or other


def _on_one_machine(function: Callable[[S], T], task: S) -> T:
    """Keep a task from sending tasks of its own back to the cluster."""
    from joblib import parallel_config

    with parallel_config(backend="threading"):
        return function(task)


@cache
def _pool(process: int, count: int) -> ThreadPoolExecutor:
    """Keep the threads between passes. A forked `process` inherits none, so it gets its own."""
    return ThreadPoolExecutor(count, thread_name_prefix=_POOL_NAME)
