"""Repeating a random computation through joblib, alike for any number of workers."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from waxglm.errors import DataError
from waxglm.geometry.region import Seed, generator, streams
from waxglm.pairs.sweep import progress

T = TypeVar("T")

_PER_TASK = 10


def replicate(
    functions: Sequence[Callable[[np.random.Generator], T]],
    count: int,
    seed: Seed,
    n_jobs: int | None,
    label: str,
) -> list[list[T]]:
    """Call each function `count` times, each time with a random stream of its own."""
    from joblib import Parallel, delayed

    if n_jobs is not None and (not isinstance(n_jobs, int) or n_jobs == 0):
        raise DataError(f"n_jobs={n_jobs!r} must be a number of workers, or -1 for all cores.")
    tasks = []
    for function, rng in zip(functions, streams(generator(seed), len(functions)), strict=True):
        rngs = streams(rng, count)
        tasks += [
            delayed(_each)(function, rngs[k : k + _PER_TASK]) for k in range(0, count, _PER_TASK)
        ]
    batches = progress(Parallel(n_jobs, return_as="generator")(tasks), len(tasks), label)
    outcomes = [outcome for batch in batches for outcome in batch]
    return [outcomes[start : start + count] for start in range(0, len(outcomes), count)]


def _each(function: Callable[[np.random.Generator], T], rngs: list) -> list[T]:
    return [function(rng) for rng in rngs]
