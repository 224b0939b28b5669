"""Repeating a random computation through joblib, alike for any number of workers."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from waxglm.pairs.workers import through_joblib
from waxglm.seeds import Seed, generator, streams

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
    tasks = []
    for function, rng in zip(functions, streams(generator(seed), len(functions)), strict=True):
        rngs = streams(rng, count)
        tasks += [(function, rngs[k : k + _PER_TASK]) for k in range(0, count, _PER_TASK)]
    outcomes = [each for batch in through_joblib(_each, tasks, n_jobs, label) for each in batch]
    return [outcomes[start : start + count] for start in range(0, len(outcomes), count)]


def _each(task: tuple[Callable[[np.random.Generator], T], list]) -> list[T]:
    function, rngs = task
    return [function(rng) for rng in rngs]
