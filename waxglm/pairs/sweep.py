"""One pass of a compiled kernel over all unlinked pairs, in threads."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from waxglm.geometry.metrics import Given, Planar, Space, Spherical
from waxglm.pairs.blocks import PairSet, row_ranges, upper_pairs

T = TypeVar("T")

_OCTAVES = 44
_MOST_RUNS = 128
_RUN_PAIRS = 400_000


def progress(items: Iterable[T], total: int | None, label: str) -> Iterable[T]:
    """Show a progress bar on a terminal once the work has taken two seconds."""
    return tqdm(items, total=total, desc=label, delay=2, disable=None, leave=False)


def bin_edges(space: Space, cuts: Iterable[float]) -> np.ndarray:
    """Return edges that narrow towards zero and include `cuts`.

    Bin 0 collects the links, bin 1 the zero distances, and the last bin is unbounded.
    """
    inner = np.array([0.0, np.nextafter(0, 1), *cuts, *distance_cells(space)[1]])
    return np.concatenate([[-1.0], np.unique(inner[(inner >= 0) & (inner < np.inf)]), [np.inf]])


def sweep(
    kernel: Callable[..., np.ndarray], pairs: PairSet, edges: np.ndarray, *extra: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield the kernel's result for each run of rows, in order.

    The runs depend on the network alone, so sums over them have the same bits for
    any number of threads.
    """
    space, n = pairs.space, pairs.n_nodes
    low, high, _ = pairs.dyads
    links = (np.searchsorted(low, np.arange(n + 1)), high)
    first_cell, cell_edges = distance_cells(space)
    first_bin = (np.searchsorted(edges, cell_edges, side="right") - 1).astype(np.uint64)
    first_bin[0] = 0
    grid = (edges, first_bin, first_cell)

    def run(rows: tuple[int, int]) -> np.ndarray:
        return kernel(*rows, _points(space, *rows), links, grid, *extra)

    # Geodesics are computed outside the kernel, so their runs must stay small enough to hold.
    pairs_each = 0 if space.metric == "wgs84" else n * n // (2 * _MOST_RUNS)
    runs = row_ranges(n, max(pairs_each, _RUN_PAIRS))
    yield from progress(threads().map(run, runs), len(runs), "pair distances")


def threads() -> ThreadPoolExecutor:
    """Return the pool for compiled work, with as many threads as numba may use."""
    from numba import config

    return _pool(os.getpid(), config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


@cache
def _pool(process: int, count: int) -> ThreadPoolExecutor:
    """Keep the threads between passes. A forked `process` inherits none, so it gets its own."""
    return ThreadPoolExecutor(count, thread_name_prefix="waxglm")


def distance_cells(space: Space) -> tuple[int, np.ndarray]:
    """Return the number of the first cell, and the lower edges of the cells in use."""
    from waxglm.pairs.kernels import CELL_SHIFT

    top = max(space.bound, 1e-250)
    first, last = np.array([top / 2**_OCTAVES, top]).view(np.int64) >> CELL_SHIFT
    return int(first), (np.arange(first, last + 2) << CELL_SHIFT).view(np.float64)


def _points(space: Space, start: int, stop: int) -> tuple[int, np.ndarray, float]:
    """Return what a kernel needs to compute the distances of rows `start` to `stop`."""
    from waxglm.pairs import kernels

    if isinstance(space, Planar):
        return getattr(kernels, space.metric.upper()), space.axes, 0.0
    if isinstance(space, Spherical) and space.metric != "wgs84":
        return kernels.GREAT_CIRCLE, space.chords.axes, space.radius
    if isinstance(space, Given):
        return kernels.GIVEN, np.ascontiguousarray(space.values[start:stop]), 0.0
    first, second = upper_pairs(len(space), start, stop)
    strip = np.zeros((stop - start, len(space)))
    strip[first - start, second] = space.distances(first, second)
    return kernels.GIVEN, strip, 0.0
