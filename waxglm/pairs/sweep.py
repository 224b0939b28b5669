"""One pass of a compiled kernel over all unlinked pairs."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from waxglm.geometry.metrics import Given, Planar, Space, Spherical
from waxglm.pairs.blocks import PairSet, row_ranges, upper_pairs
from waxglm.pairs.workers import in_threads, spread

_OCTAVES = 44
_MOST_RUNS = 128
_RUN_PAIRS = 400_000


def bin_edges(space: Space, cuts: Iterable[float]) -> np.ndarray:
    """Return edges that narrow towards zero and include `cuts`.

    Bin 0 collects the links, bin 1 the zero distances, and the last bin is unbounded.
    """
    inner = np.array([0.0, np.nextafter(0, 1), *cuts, *distance_cells(space)[1]])
    return np.concatenate([[-1.0], np.unique(inner[(inner >= 0) & (inner < np.inf)]), [np.inf]])


def bin_grid(space: Space, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Return what a kernel needs to find a distance's bin among `edges`."""
    first_cell, cell_edges = distance_cells(space)
    first_bin = (np.searchsorted(edges, cell_edges, side="right") - 1).astype(np.uint64)
    first_bin[0] = 0
    return edges, first_bin, first_cell


def sweep(
    kernel: str, pairs: PairSet, edges: np.ndarray, *extra: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield the result of the named kernel for each run of rows, in order."""
    space, n = pairs.space, pairs.n_nodes
    links = (np.searchsorted(pairs.dyads.low, np.arange(n + 1)), pairs.dyads.high)
    # Geodesics are computed outside the kernel, so their runs must stay small enough to hold.
    pairs_each = 0 if space.metric == "wgs84" else n * n // (2 * _MOST_RUNS)
    runs = row_ranges(n, max(pairs_each, _RUN_PAIRS))
    run = partial(_run, kernel, space, (links, bin_grid(space, edges), *extra))
    # Sending a matrix of distances to another process would take longer than reading it.
    return (in_threads if isinstance(space, Given) else spread)(run, runs, "pair distances")


def _run(kernel: str, space: Space, arguments: tuple, rows: tuple[int, int]) -> np.ndarray:
    from waxglm.pairs import kernels

    return getattr(kernels, kernel)(*rows, kernel_points(space, *rows), *arguments)


def distance_cells(space: Space) -> tuple[int, np.ndarray]:
    """Return the number of the first cell, and the lower edges of the cells in use."""
    from waxglm.pairs.kernels import CELL_SHIFT

    top = max(space.bound, 1e-250)
    first, last = np.array([top / 2**_OCTAVES, top]).view(np.int64) >> CELL_SHIFT
    return int(first), (np.arange(first, last + 2) << CELL_SHIFT).view(np.float64)


def kernel_points(space: Space, start: int = 0, stop: int = 0) -> tuple[int, np.ndarray, float]:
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
