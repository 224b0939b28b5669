"""Compiled loops that propose links between cells of nearby nodes.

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
def enclose(axes: np.ndarray, start: int, stop: int, box: np.ndarray) -> None:
    """Fill in the bounding box of the nodes from `start` to `stop`."""
    for k in range(len(axes)):
        values = axes[k, start:stop]
        low = high = values[0]
        for i in range(len(values)):
            low, high = min(low, values[i]), max(high, values[i])
        box[k, 0], box[k, 1] = low, high


@jit()
def _partition(values: np.ndarray, left: np.ndarray) -> int:
    """Move the values marked `left` to the front, without a branch to mispredict."""
    count = np.uint64(0)
    for i in range(len(values)):
        values[i], values[count] = values[count], values[i]
        count += np.uint64(left[i])
    return int(count)


@jit()
def split(axes: np.ndarray, order: np.ndarray, span: np.ndarray, box: np.ndarray) -> int:
    """Halve a cell across its longest side, and return where its second half starts."""
    start, stop = span
    axis = np.argmax(box[:, 1] - box[:, 0])
    middle = max(box[axis, 0] / 2 + box[axis, 1] / 2, np.nextafter(box[axis, 0], np.inf))
    left = axes[axis, start:stop] < middle
    for k in range(len(axes)):
        _partition(axes[k, start:stop], left)
    return start + _partition(order[start:stop], left)


@jit(inline="always")
def add_gap(total: float, gap: float, norm: float) -> float:
    """Add one axis to a distance under `norm`; a Euclidean one stays squared."""
    return total + gap * gap if norm == 2 else total + gap if norm == 1 else max(total, gap)


@jit(inline="always")
def reach(boxes: np.ndarray, a: int, b: int, norm: float, round_: bool) -> tuple:
    """Bound the distances between two cells, and say whether the first is the wider."""
    near = far = opposite = width_a = width_b = 0.0
    for k in range(boxes.shape[1]):
        low_a, high_a, low_b, high_b = (
            boxes[a, k, 0],
            boxes[a, k, 1],
            boxes[b, k, 0],
            boxes[b, k, 1],
        )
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
    axes: np.ndarray, norm: float, envelope: np.ndarray, first_cell: int, most: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Cover all node pairs with pairs of cells, each with a bound on the chance of a link.

    A k-d tree is grown only where the bound is loose enough to waste proposals, so cells are
    small where they are close and the decay is steep. `envelope` bounds the probability from each
    cell of distance onwards. `axes` is reordered in place.

    Returns the nodes' new order, a row (start, stop, start, stop) and a bound for each pair of
    cells, and about how many links to expect; it stops early once that exceeds `most`.
    """
    dim, n = axes.shape
    order = np.arange(n, dtype=np.uint32)
    spans, child = np.empty((2 * n, 2), np.int64), np.empty(2 * n, np.int64)
    boxes = np.empty((2 * n, dim, 2))
    spans[0, 0], spans[0, 1], child[0], cells, expected = 0, n, 0, 1, 0.0
    enclose(axes, 0, n, boxes[0])
    stack, found = [(0, 0)], [(0, 0, 0.0)][:0]
    while stack and expected <= most:
        a, b = stack.pop()
        near, far, wider = reach(boxes, a, b, norm, False)
        bound, least = (
            envelope_at(near, envelope, first_cell),
            envelope_at(far, envelope, first_cell),
        )
        size = float(spans[a, 1] - spans[a, 0]) * float(spans[b, 1] - spans[b, 0])
        if size * (bound - least) <= _WASTE:
            if bound > 0:
                found.append((a, b, bound))
                expected += size * (bound + least) / (4 if a == b else 2)
            continue
        if not wider:
            a, b = b, a
        if child[a] == 0:
            child[a], middle = cells, split(axes, order, spans[a], boxes[a])
            for start, stop in ((spans[a, 0], middle), (middle, spans[a, 1])):
                spans[cells, 0], spans[cells, 1], child[cells] = start, stop, 0
                enclose(axes, start, stop, boxes[cells])
                cells += 1
        one, other = child[a], child[a] + 1
        if a == b:
            stack.append((other, other))
            stack.append((one, other))
            stack.append((one, one))
        else:
            stack.append((other, b))
            stack.append((one, b))
    ranges, bounds = np.empty((len(found), 4), np.int64), np.empty(len(found))
    for k, (a, b, bound) in enumerate(found):
        ranges[k, 0], ranges[k, 1], bounds[k] = spans[a, 0], spans[a, 1], bound
        ranges[k, 2], ranges[k, 3] = spans[b, 0], spans[b, 1]
    return order, ranges, bounds, expected


@jit()
def propose(
    ranges: np.ndarray, bounds: np.ndarray, room: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pick each node pair with the probability that bounds it, by skipping geometric gaps.

    Returns the two nodes and the bound of at most `room` proposals.
    """
    first, second, probability = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
    count = 0
    for k in range(len(bounds)):
        a, b, width = ranges[k, 0], ranges[k, 2], ranges[k, 3] - ranges[k, 2]
        size, position = (ranges[k, 1] - a) * width, 0
        mean_gap = -1 / math.log1p(-bounds[k])
        while True:
            gap = rng.standard_exponential() * mean_gap
            if not gap < size - position:
                break
            position += int(gap)
            row = position // width
            i, j = a + row, b + position - row * width
            position += 1
            if a != b or i < j:
                if count == room:
                    raise RuntimeError("far more proposals than expected")
                first[count], second[count], probability[count] = i, j, bounds[k]
                count += 1
    return first[:count], second[:count], probability[:count]
