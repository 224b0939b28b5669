"""Compiled loops over the unlinked pairs i < j of a run of rows.

Importing this module imports numba, so it is imported only for large networks.
The loops release the GIL; `waxglm.pairs.sweep` runs them in threads.
"""

import math

import numpy as np
from numba import njit

EUCLIDEAN, MANHATTAN, CHEBYSHEV, GREAT_CIRCLE, GIVEN = range(5)

# Dropping 46 of a float's 52 fraction bits leaves 64 cells for each doubling of distance.
CELL_SHIFT = 46

# Taylor series of asin(x) / x in x**2, highest power first; exact to rounding for x <= 1/2.
_ASIN = np.array([math.comb(2 * k, k) / (4**k * (2 * k + 1)) for k in range(23, -1, -1)])

_LINKED = -1.0


@njit(cache=True, fastmath={"contract"}, error_model="numpy")
def _chords_to_arcs(row: np.ndarray, radius: float) -> None:
    # The C library's asin cannot be vectorised, and would take most of the pass.
    for j in range(len(row)):
        half = min(0.5 * row[j], 1.0)
        far = half > 0.5
        x = math.sqrt(0.5 - 0.5 * half) if far else half
        square = x * x
        series = 0.0
        for k in range(24):
            series = series * square + _ASIN[k]
        angle = x * series
        row[j] = 2 * radius * (0.5 * math.pi - 2 * angle if far else angle)


@njit(cache=True, error_model="numpy")
def _fill_row(row: np.ndarray, metric: int, data: np.ndarray, radius: float, i: int) -> None:
    # `data` has a row per axis; under GIVEN, `i` counts from the first row of distances.
    first = data.shape[1] - len(row)
    if metric == GIVEN:
        given = data[i, first:]
        for j in range(len(row)):
            row[j] = abs(given[j])
        return
    row[:] = 0.0
    for axis in range(len(data)):
        here, others = data[axis, i], data[axis, first:]
        if metric == MANHATTAN:
            for j in range(len(row)):
                row[j] += abs(here - others[j])
        elif metric == CHEBYSHEV:
            for j in range(len(row)):
                row[j] = max(row[j], abs(here - others[j]))
        else:
            for j in range(len(row)):
                row[j] += (here - others[j]) * (here - others[j])
    if metric in (EUCLIDEAN, GREAT_CIRCLE):
        for j in range(len(row)):
            row[j] = math.sqrt(row[j])
    if metric == GREAT_CIRCLE:
        _chords_to_arcs(row, radius)


@njit(cache=True, error_model="numpy")
def _locate_row(
    row: np.ndarray, bins: np.ndarray, i: int, start: int, points: tuple, links: tuple, grid: tuple
) -> None:
    """Fill in the distances from node i to the later nodes, and their bins; links get bin 0."""
    metric, data, radius = points
    offsets, partners = links
    edges, first_bin, first_cell = grid
    _fill_row(row, metric, data, radius, i - start if metric == GIVEN else i)
    for k in range(offsets[i], offsets[i + 1]):
        row[partners[k] - i - 1] = _LINKED
    bits = row.view(np.int64)
    last = len(first_bin) - 1
    for j in range(len(row)):
        cell = min(max((bits[j] >> CELL_SHIFT) - first_cell, 0), last)
        b = first_bin[np.uint64(cell)]
        while row[j] >= edges[b + np.uint64(1)]:
            b += np.uint64(1)
        bins[j] = b


@njit(cache=True, nogil=True, error_model="numpy")
def bin_moments(start: int, stop: int, points: tuple, links: tuple, grid: tuple) -> np.ndarray:
    """Return, per bin: the count, sums of 3 powers of (d - lower edge), min and max."""
    edges, n = grid[0], points[1].shape[1]
    table = np.zeros((len(edges) - 1, 6))
    table[:, 4] = np.inf
    table[:, 5] = -np.inf
    row, bins = np.empty(n), np.empty(n, np.uint64)
    for i in range(start, stop):
        _locate_row(row[: n - i - 1], bins, i, start, points, links, grid)
        for j in range(n - i - 1):
            d, b = row[j], bins[j]
            t = d - edges[b]
            table[b, 0] += 1.0
            table[b, 1] += t
            table[b, 2] += t * t
            table[b, 3] += t * t * t
            table[b, 4] = min(table[b, 4], d)
            table[b, 5] = max(table[b, 5], d)
    return table


@njit(cache=True, nogil=True, error_model="numpy")
def node_sums(
    start: int, stop: int, points: tuple, links: tuple, grid: tuple, lines: np.ndarray
) -> np.ndarray:
    """Sum functions of distance over each node's unlinked pairs.

    ``lines[k, b]`` gives function k in bin b as (origin, value there, slope).
    """
    n = points[1].shape[1]
    sums = np.zeros((len(lines), n))
    row, bins = np.empty(n), np.empty(n, np.uint64)
    for i in range(start, stop):
        _locate_row(row[: n - i - 1], bins, i, start, points, links, grid)
        for k in range(len(lines)):
            line, later, total = lines[k], sums[k, i + 1 :], 0.0
            for j in range(n - i - 1):
                b = bins[j]
                value = line[b, 1] + line[b, 2] * (row[j] - line[b, 0])
                later[j] += value
                total += value
            sums[k, i] += total
    return sums
