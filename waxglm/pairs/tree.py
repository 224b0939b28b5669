"""Compiled loops that grow a k-d tree, and cover all pairs of nodes with pairs of its cells."""

import math

import numpy as np

from waxglm.compiled import jit
from waxglm.pairs.cells import add_gap, descend, envelope_at, halve, plant, reach, widest

# Splitting a pair of cells costs about as much as visiting this many pairs.
_WASTE = 1500.0


@jit()
def grow(points: np.ndarray, roots: np.ndarray, leaf: int) -> tuple[np.ndarray, ...]:
    """Return the cells of k-d trees, one for the nodes between each two of `roots`.

    The roots are the first cells. A cell of more than `leaf` nodes is split, and any other is
    sorted along one axis, which makes the tree the same for any order of the nodes.
    """
    spans, child, boxes = cells = plant(points, roots)
    cell, count = 0, len(roots) - 1
    while cell < count:
        start, stop = spans[cell]
        if stop - start > leaf:
            halve(points, cells, cell, count)
            count += 2
        else:
            order = np.argsort(points[widest(boxes[cell]), start:stop], kind="mergesort")
            for row in points:
                for k, value in enumerate(row[start:stop][order]):
                    row[start + k] = value
        cell += 1
    return spans[:count].copy(), child[:count].copy(), boxes[:count].copy()


@jit()
def extreme_pair(
    axes: np.ndarray, cells: tuple, tops: np.ndarray, norm: float, round_: bool, sign: float
) -> tuple[int, int]:
    """Return the farthest pair (`sign` 1) or the closest (-1) between the cells `tops`.

    The search is breadth first. It tries one pair of nodes from each pair of cells, to rule others
    out early, and all those of two leaves. In many dimensions, cells rule out few pairs; then it
    gives up and returns (-1, -1).
    """
    spans, child, boxes = cells
    best, found, queue = -np.inf, (-1, -1), [(top[0], top[1]) for top in tops]
    for step in range(8 * axes.shape[1]):
        if step == len(queue):
            return found
        a, b = queue[step]
        near, far, wider = reach(boxes, a, b, norm, round_)
        if (far if sign > 0 else -near) <= best:
            continue
        (a_start, a_stop), (b_start, b_stop) = spans[a], spans[b]
        if child[a] or child[b]:
            descend(queue, child, a, b, wider)
            a_stop, b_start = a_start + 1, b_stop - 1
        for i in range(a_start, a_stop):
            for j in range(max(i + 1, b_start), b_stop):
                total = 0.0
                for k in range(len(axes)):
                    total = add_gap(total, abs(axes[k, i] - axes[k, j]), norm)
                total = sign * (math.sqrt(total) if norm == 2 else total)
                if total > best:
                    best, found = total, (i, j)
    return -1, -1


@jit(inline="always")
def scramble(key: int | np.uint64) -> np.uint64:
    """Return bits that look random (the SplitMix64 finaliser)."""
    x = np.uint64(key)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@jit(inline="always")
def uniform(key: int | np.uint64) -> float:
    """Return a number in [0, 1) that looks random."""
    return np.float64(np.int64(scramble(key) >> np.uint64(11))) / 2.0**53


@jit()
def cover(
    cells: tuple,
    tops: np.ndarray,
    norm: float,
    active: np.ndarray,
    envelope: np.ndarray,
    first_cell: int,
    effort: float,
    floor: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return pairs of cells that cover all pairs between `tops`, and the share of each to visit.

    A pair of nodes is due ``floor + effort * importance``, where its importance is the `envelope`
    at its distance times the activities of its nodes. Cells are split until that varies little.
    `active` has the mean, the root mean square and the greatest activity of each cell's nodes.
    """
    spans, child, boxes = cells
    found, shares = [], []
    stack, largest = [(top[0], top[1]) for top in tops], spans[tops[-1, 1], 1] / 4
    while stack:
        a, b = stack.pop()
        size_a, size_b = spans[a, 1] - spans[a, 0], spans[b, 1] - spans[b, 0]
        near, far, wider = reach(boxes, a, b, norm, False)
        height = envelope_at(near, envelope, first_cell)
        middle = envelope_at((near + far) / 2, envelope, first_cell)
        most = floor + effort * height * active[a, 1] * active[b, 1]
        typical = floor + effort * middle * active[a, 0] * active[b, 0]
        share = min(max(math.sqrt(most * typical), most / 3), 1.0)
        # Large tiles cancel more, so small ones are split only if far too many pairs are visited.
        loose = 3 if share * min(size_a, size_b) > 64 else 30
        wasteful = min(most, 2.0) > loose * typical and share * size_a * size_b > _WASTE
        # A pair that is all but certain to link must always be visited.
        risky = share < 0.5 and height * active[a, 2] * active[b, 2] > 0.3
        # The error is estimated from the spread between many pairs of cells.
        large = share < 0.5 and max(size_a, size_b) > largest and share * size_a * size_b > _WASTE
        if not (wasteful or risky or large) or child[a] + child[b] == 0:
            found.append((a, b))
            shares.append(1.0 if risky else share)
        else:
            uneven_a, uneven_b = active[a, 1] / active[a, 0], active[b, 1] / active[b, 0]
            first = size_a >= size_b if large else wider
            first = uneven_a > uneven_b if max(uneven_a, uneven_b) > 1.7 else first
            descend(stack, child, a, b, first)
    return np.array(found), np.array(shares)
