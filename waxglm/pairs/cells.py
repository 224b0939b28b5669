"""Compiled loops over the cells of a k-d tree, and those that propose edges between them.

The `points` of a tree have a row for each axis, and a last one with the nodes' numbers. They are
reordered in place, so that each cell's nodes are adjacent. Its `cells` are, for each cell, the span
of its nodes, its first child (0 for none) and its bounding box.

Importing this module imports numba, so it is imported only for large networks.
"""

import math
from typing import Any

import numpy as np

from waxglm.compiled import jit
from waxglm.pairs.blocks import CELL_SHIFT

# Splitting a pair of cells costs about as much as this many rejected proposals.
_WASTE = 16.0


@jit(fastmath=True)
def _enclose(points: np.ndarray, cells: tuple, cell: int, start: int, stop: int) -> None:
    """Make a `cell` of the nodes from `start` to `stop`."""
    spans, child, boxes = cells
    spans[cell, 0], spans[cell, 1], child[cell] = start, stop, 0
    for k in range(len(points) - 1):
        values = points[k, start:stop]
        low = high = values[0]
        for i in range(len(values)):
            low, high = min(low, values[i]), max(high, values[i])
        boxes[cell, k, 0], boxes[cell, k, 1] = low, high


@jit()
def plant(points: np.ndarray, roots: np.ndarray) -> tuple:
    """Return room for all the cells; the first hold the nodes between each two of `roots`."""
    room, dim = 2 * roots[-1], len(points) - 1
    cells = np.empty((room, 2), np.int64), np.empty(room, np.int64), np.empty((room, dim, 2))
    for k in range(len(roots) - 1):
        _enclose(points, cells, k, roots[k], roots[k + 1])
    return cells


@jit(inline="always")
def widest(box: np.ndarray) -> np.intp:
    """Return the axis of a box's longest side."""
    return np.argmax(box[:, 1] - box[:, 0])


@jit()
def halve(points: np.ndarray, cells: tuple, cell: int, first: int) -> None:
    """Cut a cell across its longest side, into the cell `first` and the next."""
    spans, child, boxes = cells
    (start, stop), axis = spans[cell], widest(boxes[cell])
    low, high = boxes[cell, axis]
    left = points[axis, start:stop] < max(low / 2 + high / 2, np.nextafter(low, np.inf))
    for k in range(len(points)):
        values, count = points[k, start:stop], np.uint64(0)
        for i in range(len(values)):  # Every value is swapped, so no branch is mispredicted.
            values[i], values[count] = values[count], values[i]
            count += np.uint64(left[i])
    middle = start + int(count) if low < high else (start + stop) // 2
    child[cell] = first
    _enclose(points, cells, first, start, middle)
    _enclose(points, cells, first + 1, middle, stop)


@jit(inline="always")
def descend(stack: list, child: np.ndarray, a: int, b: int, first: bool) -> None:
    """Add the pairs of cells that splitting one gives: if both can be, `first` chooses `a`."""
    if a == b:
        stack.append((child[a] + 1, child[a] + 1))
    for k in (1, 0):
        if a == b:
            stack.append((child[a], child[a] + k))
        elif child[b] == 0 or (first and child[a] > 0):
            stack.append((child[a] + k, b))
        else:
            stack.append((a, child[b] + k))


@jit(inline="always")
def add_gap(total: float, gap: float, norm: float) -> float:
    """Add one axis to a distance under `norm`; a Euclidean one stays squared."""
    return total + gap * gap if norm == 2 else total + gap if norm == 1 else max(total, gap)


@jit(inline="always")
def reach(boxes: np.ndarray, a: int, b: int, norm: float, round_: bool) -> tuple:
    """Bound the distances between two cells, and say whether the first is the wider."""
    near = far = opposite = width_a = width_b = 0.0
    for k in range(boxes.shape[1]):
        low_a, high_a = boxes[a, k, 0], boxes[a, k, 1]
        low_b, high_b = boxes[b, k, 0], boxes[b, k, 1]
        near = add_gap(near, max(low_a - high_b, low_b - high_a, 0.0), norm)
        far = add_gap(far, max(high_a - low_b, high_b - low_a), norm)
        opposite += max(low_a + low_b, -high_a - high_b, 0.0) ** 2
        width_a, width_b = max(width_a, high_a - low_a), max(width_b, high_b - low_b)
    # On the unit sphere, the gap to the other cell's antipodes bounds a chord more tightly.
    far = min(far, max(4 - opposite, near)) if round_ else far
    if norm == 2:
        near, far = math.sqrt(near), math.sqrt(far)
    return near, far, width_a >= width_b


@jit(inline="always")
def envelope_at(distance: float, envelope: np.ndarray, first_cell: int) -> float:
    """Return the entry of `envelope` for the cell of `distance`; see `distance_cells`."""
    bits: Any = np.float64(distance).view(np.int64)
    return envelope[min(max((bits >> CELL_SHIFT) - first_cell, 0), len(envelope) - 1)]


@jit()
def plan(
    points: np.ndarray, norm: float, envelope: np.ndarray, first_cell: int, most: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Cover all node pairs with pairs of cells, each with a bound on the probability of an edge.

    A k-d tree is grown only where the bound is loose enough to waste proposals, so cells are
    small where they are close and the decay is steep. `envelope` bounds the probability from each
    cell of distance onwards.

    Returns a row (start, stop, start, stop) and a bound for each pair of cells, and about how many
    edges to expect; it stops early once that exceeds `most`.
    """
    spans, child, boxes = cells = plant(points, np.array([0, points.shape[1]]))
    stack, count, expected = [(0, 0)], 1, 0.0
    ranges, bounds = [], []
    while stack and expected <= most:
        a, b = stack.pop()
        near, far, wider = reach(boxes, a, b, norm, False)
        bound = envelope_at(near, envelope, first_cell)
        least = envelope_at(far, envelope, first_cell)
        (a_start, a_stop), (b_start, b_stop) = spans[a], spans[b]
        size = (a_stop - a_start) * (b_stop - b_start)
        if size * (bound - least) > _WASTE:
            if child[cell := a if wider else b] == 0:
                halve(points, cells, cell, count)
                count += 2
            descend(stack, child, a, b, wider)
        elif bound > 0:
            ranges.append((a_start, a_stop, b_start, b_stop))
            bounds.append(bound)
            expected += size * (bound + least) / (4 if a == b else 2)
    return np.array(ranges), np.array(bounds), expected


@jit()
def propose(
    ranges: np.ndarray, bounds: np.ndarray, room: int, rng: np.random.Generator
) -> np.ndarray:
    """Pick each node pair with the probability that bounds it, by skipping geometric gaps.

    Returns, as rows, the two nodes and the index of the bound of at most `room` proposals.
    """
    found, count = np.empty((3, room), np.int64), 0
    for k in range(len(bounds)):
        a, a_stop, b, b_stop = ranges[k]
        width, position, mean_gap = b_stop - b, 0, -1 / math.log1p(-bounds[k])
        while True:
            gap = rng.standard_exponential() * mean_gap
            if not gap < (a_stop - a) * width - position:
                break
            row, column = divmod(position + int(gap), width)
            position += int(gap) + 1
            if a + row < b + column:
                if count == room:
                    raise RuntimeError("far more proposals than expected")
                found[0, count], found[1, count], found[2, count] = a + row, b + column, k
                count += 1
    return found[:, :count]
