"""Compiled loops that cover all pairs of nodes with pairs of cells, and thin each of those.

Importing this module imports numba, so it is imported only for large networks.

Between two cells, a *shift* pairs node k of the larger with node ``(k * stride + shift) % size``
of the smaller. All the shifts together give every pair once. One shift already uses every node
about equally, and a stride near the golden section mixes the two cells as a lattice rule does.
So a few shifts give sums of smooth functions far better than as many random pairs, and sums of
any function without bias.
"""

import math

import numpy as np
from numba import njit

from waxglm.pairs.cells import add_gap, enclose, reach, split

_LEAF = 32
# Past this many shifts, smaller cells do more for the same work.
_MOST_SHIFTS = 4
WHOLE = 2  # Marks pairs that are listed in full, beside the halves 0 and 1 of a thinned list.


@njit(cache=True, nogil=True)
def grow(axes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Reorder `axes` in place into a k-d tree.

    Returns the nodes' new order, and for each cell its span of nodes, its first child (0 for
    a leaf) and its bounding box.
    """
    dim, n = axes.shape
    order = np.arange(n, dtype=np.uint32)
    spans, child = np.empty((2 * n, 2), np.int64), np.empty(2 * n, np.int64)
    boxes = np.empty((2 * n, dim, 2))
    spans[0, 0], spans[0, 1], cells, stack = 0, n, 1, [0]
    while stack:
        cell = stack.pop()
        start, stop = spans[cell]
        enclose(axes, start, stop, boxes[cell])
        widths = boxes[cell, :, 1] - boxes[cell, :, 0]
        if stop - start <= _LEAF:
            # Sorted leaves make the tree the same for any order of the nodes.
            child[cell], rank = 0, start + np.argsort(axes[np.argmax(widths), start:stop])
            order[start:stop], axes[:, start:stop] = order[rank], axes[:, rank]
            continue
        flat = widths.max() == 0
        middle = (start + stop) // 2 if flat else split(axes, order, spans[cell], boxes[cell])
        spans[cells, 0], spans[cells, 1] = start, middle
        spans[cells + 1, 0], spans[cells + 1, 1] = middle, stop
        child[cell] = cells
        stack.append(cells + 1)
        stack.append(cells)
        cells += 2
    return order, spans[:cells].copy(), child[:cells].copy(), boxes[:cells].copy()


@njit(cache=True, nogil=True)
def extreme_pair(
    axes: np.ndarray, cells: tuple, norm: float, round_: bool, sign: float, most: int
) -> tuple[int, int]:
    """Return the farthest pair (`sign` 1) or the closest (-1); (-1, -1) after `most` steps."""
    spans, child, boxes = cells
    best, found, stack = -np.inf, (-1, -1), [(np.inf, 0, 0)]
    while stack:
        hope, a, b = stack.pop()
        if hope <= best:
            continue
        if (most := most - 1) < 0:
            return -1, -1
        if child[a] == 0 and child[b] == 0:
            for i in range(spans[a, 0], spans[a, 1]):
                for j in range(i + 1 if a == b else spans[b, 0], spans[b, 1]):
                    total = 0.0
                    for k in range(len(axes)):
                        total = add_gap(total, abs(axes[k, i] - axes[k, j]), norm)
                    total = sign * (math.sqrt(total) if norm == 2 else total)
                    if total > best:
                        best, found = total, (min(i, j), max(i, j))
            continue
        if child[a] == 0 or (child[b] and not reach(boxes, a, b, norm, round_)[2]):
            a, b = b, a
        one, top = child[a], len(stack)
        for k in range(3 if a == b else 2):
            c, d = (one + k // 2, one + (k + 1) // 2) if a == b else (one + k, b)
            near, far, _ = reach(boxes, c, d, norm, round_)
            stack.append((far if sign > 0 else -near, c, d))
            if len(stack) > top + 1 and stack[-1][0] < stack[-2][0]:
                stack[-1], stack[-2] = stack[-2], stack[-1]
    return found


@njit(cache=True, inline="always")
def _interpolate(x: float, knots: np.ndarray, values: np.ndarray) -> float:
    k = min(max(int(np.searchsorted(knots, x)), 1), len(knots) - 1)
    share = min(max((x - knots[k - 1]) / (knots[k] - knots[k - 1]), 0.0), 1.0)
    return values[k - 1] * (1 - share) + values[k] * share


@njit(cache=True)
def _divide(ends: np.ndarray, start: int, stop: int, side: int, middle: int) -> int:
    """Move the listed pairs whose node on `side` is below `middle` to the front."""
    for k in range(start, stop):
        low, high = ends[k, 0], ends[k, 1]
        ends[k, 0], ends[k, 1] = ends[start, 0], ends[start, 1]
        ends[start, 0], ends[start, 1] = low, high
        start += (high if side else low) < middle
    return start


@njit(cache=True, nogil=True)
def plan(
    cells: tuple,
    norm: float,
    round_: bool,
    ends: np.ndarray,
    marked: np.ndarray,
    effort: float,
    knots: np.ndarray,
    variation: np.ndarray,
) -> np.ndarray:
    """Return a row (start, stop, start, stop, shifts, first, last) for each pair of cells.

    A pair of cells is due `effort` node pairs for each of its listed pairs `ends`, and for each
    unit by which `variation`, given at the distances `knots`, falls across all its node pairs.
    Neighbours within a leaf, and the leaves of each `marked` pair, are always taken in full.
    `ends` is reordered in place, so that ``ends[first:last]`` lie between the two cells.
    """
    spans, child, boxes = cells
    rows, count, stack = np.empty((1 << 16, 7), np.int32), 0, [(0, 0, 0, len(ends))]
    while stack:
        a, b, first, last = stack.pop()
        size_a, size_b = spans[a, 1] - spans[a, 0], spans[b, 1] - spans[b, 0]
        near, far, wider = reach(boxes, a, b, norm, round_)
        change = _interpolate(near, knots, variation) - _interpolate(far, knots, variation)
        shifts = effort * (last - first + change * size_a * size_b) / max(size_a, size_b)
        whole = a == b
        for k in range(len(marked)):
            i, j = marked[k, 0], marked[k, 1]
            whole |= spans[a, 0] <= i < spans[a, 1] and spans[b, 0] <= j < spans[b, 1]
        if (child[a] == 0 and child[b] == 0) or (shifts <= _MOST_SHIFTS and not whole):
            if count == len(rows):
                rows = np.concatenate((rows, np.empty_like(rows)))
            small = min(size_a, size_b)
            taken = 2 * max(round(min(shifts, small) / 2), 1)
            taken = small if whole or 2 * taken > small else taken
            row = rows[count]
            row[0], row[1], row[2], row[3] = spans[a, 0], spans[a, 1], spans[b, 0], spans[b, 1]
            row[4], row[5], row[6] = taken, first, last
            count += 1
        elif a == b:
            one, middle = child[a], spans[child[a], 1]
            upper = _divide(ends, first, last, 0, middle)
            across = _divide(ends, first, upper, 1, middle)
            stack.append((one + 1, one + 1, upper, last))
            stack.append((one, one + 1, across, upper))
            stack.append((one, one, first, across))
        else:
            wider = size_a >= size_b if near == far else wider
            side = 0 if child[a] and (wider or child[b] == 0) else 1
            one = child[b if side else a]
            cut = _divide(ends, first, last, side, spans[one, 1])
            stack.append((a, one + 1, cut, last) if side else (one + 1, b, cut, last))
            stack.append((a, one, first, cut) if side else (one, b, first, cut))
    return rows[:count].copy()


@njit(cache=True, inline="always")
def scramble(key: int | np.uint64) -> np.uint64:
    """Return bits that look random (the SplitMix64 finaliser)."""
    x = np.uint64(key)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@njit(cache=True, nogil=True, error_model="numpy")
def list_pairs(rows: np.ndarray, ends: np.ndarray, room: int) -> tuple:
    """Spell out rows of a plan as `room` pairs of nodes, and the runs that share a weight.

    A pair that does not count, because it is listed in `ends` or comes twice, has the same node
    at both ends. Each run has its end, its weight, and its half or `WHOLE`.
    """
    first, second = np.empty(room, np.uint32), np.empty(room, np.uint32)
    runs, at, count = np.empty((2 * len(rows), 3)), 0, 0
    for r in range(len(rows)):
        a, b, taken = np.int64(rows[r, 0]), np.int64(rows[r, 2]), np.int64(rows[r, 4])
        large, small, side = rows[r, 1] - a, rows[r, 3] - b, 0
        if large < small:
            a, b, large, small, side = b, a, small, large, 1
        stride = round(0.618034 * small) % small
        while math.gcd(stride, small) != 1:
            stride += 1
        halves = 1 if taken == small else 2
        each = taken // halves
        for half in range(halves):
            key = (a * 0x9E3779B1 + b) * 0x85EBCA6B + 2 * (large + small) + half
            origin = 0 if halves == 1 else np.int64(scramble(key) % np.uint64(small))
            for t in range(each):
                position = origin + t * small // each
                position -= small if position >= small else 0
                one, other = first[at + t * large :], second[at + t * large :]
                for k in range(large):
                    one[k] = a + k
                    other[k] = b + position if a != b or position > k else a + k
                    position += stride
                    position -= small if position >= small else 0
            for e in range(rows[r, 5], rows[r, 6]):
                k = ends[e, side] - a
                shift = (ends[e, 1 - side] - b - k * stride - origin) % small
                t = (shift * each + small - 1) // small
                if t < each and t * small // each == shift:
                    second[at + t * large + k] = a + k
            at += each * large
            runs[count, 0], runs[count, 1] = at, small / taken
            runs[count, 2] = half if halves == 2 else WHOLE
            count += 1
    return first, second, runs[:count]
