"""Compiled loops over unlinked pairs: all those of a run of rows, or a weighted list.

Importing this module imports numba, so it is imported only for large networks.
The loops release the GIL; `waxglm.pairs.sweep` runs them side by side.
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
_ONE = np.uint64(1)  # Unsigned indices spare numba its check for negative ones.

_FIELDS = ("count", "first", "second", "third", "least", "greatest", "edge")
_BIN = np.dtype([(name, np.float64) for name in _FIELDS], align=True)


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
    if metric in (MANHATTAN, CHEBYSHEV):
        row[:] = 0.0
        for axis in range(len(data)):
            here, others = data[axis, i], data[axis, first:]
            for j in range(len(row)):
                gap = abs(here - others[j])
                row[j] = row[j] + gap if metric == MANHATTAN else max(row[j], gap)
        return
    last = len(data) - 1
    x, xs, y, ys = data[0, i], data[0, first:], data[last, i], data[last, first:]
    if last == 1:  # The plane takes a single loop.
        for j in range(len(row)):
            row[j] = math.sqrt((x - xs[j]) ** 2 + (y - ys[j]) ** 2)
    else:
        row[:] = 0.0
        for axis in range(last):
            here, others = data[axis, i], data[axis, first:]
            for j in range(len(row)):
                row[j] += (here - others[j]) ** 2
        for j in range(len(row)):
            row[j] = math.sqrt(row[j] + (y - ys[j]) ** 2)
    if metric == GREAT_CIRCLE:
        _chords_to_arcs(row, radius)


@njit(cache=True, error_model="numpy")
def _locate_row(
    row: np.ndarray, bins: np.ndarray, i: int, start: int, points: tuple, links: tuple, grid: tuple
) -> None:
    """Fill in the distances from node i to the later nodes, and their bins; links get bin 0."""
    metric, data, radius = points
    offsets, partners = links
    _fill_row(row, metric, data, radius, i - start if metric == GIVEN else i)
    for k in range(offsets[i], offsets[i + 1]):
        row[partners[k] - i - 1] = _LINKED
    _find_bins(row, bins, grid)


@njit(cache=True, error_model="numpy")
def _find_bins(row: np.ndarray, bins: np.ndarray, grid: tuple) -> None:
    edges, first_bin, first_cell = grid
    bits = row.view(np.int64)
    for j in range(len(row)):
        bins[j] = min(max((bits[j] >> CELL_SHIFT) - first_cell, 0), len(first_bin) - 1)
    for j in range(len(row)):
        b = first_bin[bins[j]]
        while row[j] >= edges[b + _ONE]:
            b += _ONE
        bins[j] = b


@njit(cache=True, nogil=True, error_model="numpy")
def bin_moments(start: int, stop: int, points: tuple, links: tuple, grid: tuple) -> np.ndarray:
    """Return a column per bin: count, sums of 3 powers of (d - lower edge), min and max."""
    edges, n = grid[0], points[1].shape[1]
    table = np.zeros(len(edges) - 1, _BIN)
    for b in range(len(table)):
        table[b].edge, table[b].least, table[b].greatest = edges[b], np.inf, -np.inf
    row, bins = np.empty(n), np.empty(n, np.uint32)
    for i in range(start, stop):
        _locate_row(row[: n - i - 1], bins, i, start, points, links, grid)
        for j in range(n - i - 1):
            d, entry = row[j], table[bins[j]]
            t = d - entry.edge
            entry.count += 1.0
            entry.first += t
            entry.second += t * t
            entry.third += t * t * t
            if d < entry.least:
                entry.least = d
            if d > entry.greatest:
                entry.greatest = d
    return table.view(np.float64).reshape(-1, len(_FIELDS))[:, :6].T.copy()


@njit(cache=True, nogil=True, error_model="numpy")
def node_sums(
    start: int, stop: int, points: tuple, links: tuple, grid: tuple, lines: np.ndarray
) -> np.ndarray:
    """Sum functions of distance over each node's unlinked pairs.

    In bin b, function k is ``lines[k, 2 * b] + lines[k, 2 * b + 1] * d``. The functions
    are complex, so that each look-up serves two real ones.
    """
    n = points[1].shape[1]
    sums = np.zeros((len(lines), n), np.complex128)
    row, bins = np.empty(n), np.empty(n, np.uint32)
    for i in range(start, stop):
        _locate_row(row[: n - i - 1], bins, i, start, points, links, grid)
        for k in range(len(lines)):
            line, later, total = lines[k], sums[k, i + 1 :], 0j
            for j in range(n - i - 1):
                d, b = row[j], bins[j]
                level, slope = line[b + b], line[b + b + _ONE]
                value = level + complex(slope.real * d, slope.imag * d)
                later[j] += value
                total += value
            sums[k, i] += total
    return sums


@njit(cache=True, nogil=True, error_model="numpy")
def distances(first: np.ndarray, second: np.ndarray, points: tuple) -> np.ndarray:
    """Return the distances of a list of pairs."""
    metric, data, radius = points
    row = np.zeros(len(first))
    for axis in range(len(data)):
        values = data[axis]
        if metric in (MANHATTAN, CHEBYSHEV):
            for k in range(len(row)):
                gap = abs(values[first[k]] - values[second[k]])
                row[k] = row[k] + gap if metric == MANHATTAN else max(row[k], gap)
        else:
            for k in range(len(row)):
                row[k] += (values[first[k]] - values[second[k]]) ** 2
    if metric in (EUCLIDEAN, GREAT_CIRCLE):
        for k in range(len(row)):
            row[k] = math.sqrt(row[k])
    if metric == GREAT_CIRCLE:
        _chords_to_arcs(row, radius)
    return row


@njit(cache=True, error_model="numpy")
def _listed_bins(first: np.ndarray, second: np.ndarray, row: np.ndarray, grid: tuple) -> np.ndarray:
    """Return the bins of a list of pairs; those of a node with itself get bin 0."""
    for k in range(len(row)):
        row[k] = _LINKED if first[k] == second[k] else row[k]
    bins = np.empty(len(row), np.uint32)
    _find_bins(row, bins, grid)
    return bins


@njit(cache=True, nogil=True, error_model="numpy")
def add_moments(
    tables: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    row: np.ndarray,
    runs: np.ndarray,
    grid: tuple,
) -> None:
    """Add weighted pairs to the figures of `bin_moments`, kept as rows in a table for each half."""
    edges, bins, start = grid[0], _listed_bins(first, second, row, grid), np.uint64(0)
    for r in range(len(runs)):
        stop, weight, table = np.uint64(runs[r, 0]), runs[r, 1], tables[int(runs[r, 2])]
        for k in range(start, stop):
            d, b = row[k], bins[k]
            if table[b, 0] == 0:
                table[b, 4] = table[b, 5] = d
            t = d - edges[b]
            table[b, 0] += weight
            table[b, 1] += weight * t
            table[b, 2] += weight * t * t
            table[b, 3] += weight * t * t * t
            if d < table[b, 4]:
                table[b, 4] = d
            if d > table[b, 5]:
                table[b, 5] = d
        start = stop


@njit(cache=True, nogil=True, error_model="numpy")
def add_node_sums(
    total: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    row: np.ndarray,
    runs: np.ndarray,
    grid: tuple,
    lines: np.ndarray,
) -> None:
    """Add weighted pairs to the sums of `node_sums`, which `total` holds as floats."""
    bins = _listed_bins(first, second, row, grid)
    for f in range(len(lines)):
        line, sums, start = lines[f], total[f].view(np.complex128), np.uint64(0)
        for r in range(len(runs)):
            stop, weight = np.uint64(runs[r, 0]), runs[r, 1]
            for k in range(start, stop):
                d, b = row[k], bins[k]
                level, slope = line[b + b], line[b + b + _ONE]
                value = complex(
                    weight * (level.real + slope.real * d), weight * (level.imag + slope.imag * d)
                )
                sums[first[k]] += value
                sums[second[k]] += value
            start = stop
