"""Compiled loops that grow a k-d tree, and cover all pairs of nodes with pairs of its cells."""

import math

import numpy as np

from waxglm.compiled import jit
from waxglm.pairs.cells import add_gap, enclose, envelope_at, reach, split
from waxglm.pairs.sums import REPLICATES, WHOLE

_LEAF = 24
# A smaller tile would spend more on loading its nodes than on its pairs.
_LEAST_SIDE = 2
# Splitting a pair of cells costs about as much as visiting this many pairs.
_WASTE = 1500.0


@jit()
def grow(axes: np.ndarray, roots: np.ndarray) -> tuple[np.ndarray, ...]:
    """Reorder `axes` in place into k-d trees, one for the nodes between each two of `roots`.

    Returns the nodes' new order, and for each cell its span of nodes, its first child (0 for
    a leaf) and its bounding box. The roots are the first cells, and children follow their parents.
    """
    dim, n = axes.shape
    order, cells = np.arange(n, dtype=np.uint32), len(roots) - 1
    spans, child = np.empty((2 * n, 2), np.int64), np.empty(2 * n, np.int64)
    boxes, stack = np.empty((2 * n, dim, 2)), list(range(cells))
    spans[:cells, 0], spans[:cells, 1] = roots[:-1], roots[1:]
    while stack:
        cell = stack.pop()
        start, stop = spans[cell]
        enclose(axes, start, stop, boxes[cell])
        box, widest = boxes[cell], 0
        for k in range(dim):
            if box[k, 1] - box[k, 0] > box[widest, 1] - box[widest, 0]:
                widest = k
        if stop - start <= _LEAF:
            child[cell] = 0
            _sort_leaf(axes, order, widest, start, stop)
            continue
        flat = box[widest, 1] == box[widest, 0]
        middle = (start + stop) // 2 if flat else split(axes, order, spans[cell], boxes[cell])
        spans[cells, 0], spans[cells, 1] = start, middle
        spans[cells + 1, 0], spans[cells + 1, 1] = middle, stop
        child[cell] = cells
        stack.append(cells + 1)
        stack.append(cells)
        cells += 2
    return order, spans[:cells].copy(), child[:cells].copy(), boxes[:cells].copy()


@jit()
def _sort_leaf(axes: np.ndarray, order: np.ndarray, axis: int, start: int, stop: int) -> None:
    """Sort along one axis, which makes the tree the same for any order of the nodes."""
    for i in range(start, stop - 1):
        least = i
        for j in range(i + 1, stop):
            least = j if axes[axis, j] < axes[axis, least] else least
        order[i], order[least] = order[least], order[i]
        for k in range(len(axes)):
            axes[k, i], axes[k, least] = axes[k, least], axes[k, i]


@jit()
def extreme_pair(
    axes: np.ndarray, cells: tuple, tops: np.ndarray, norm: float, round_: bool, sign: float
) -> tuple[int, int]:
    """Return the farthest pair (`sign` 1) or the closest (-1) between the cells `tops`.

    In many dimensions, cells rule out few pairs; then the search gives up and returns (-1, -1).
    """
    spans, child, boxes = cells
    best, found, most = -np.inf, (-1, -1), 4 * axes.shape[1]
    stack = [(np.inf, top[0], top[1]) for top in tops]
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
def activities(cells: tuple, activity: np.ndarray) -> np.ndarray:
    """Return the mean, the root mean square and the greatest `activity` of each cell's nodes."""
    spans, child, _ = cells
    sums = np.zeros((len(child), 3))
    for cell in range(len(child) - 1, -1, -1):
        total = square = most = 0.0
        for part in range(child[cell], child[cell] + 2 if child[cell] else 0):
            total, square, most = (
                total + sums[part, 0],
                square + sums[part, 1],
                max(most, sums[part, 2]),
            )
        for value in activity[spans[cell, 0] : spans[cell, 0 if child[cell] else 1]]:
            total, square, most = total + value, square + value**2, max(most, value)
        sums[cell, 0], sums[cell, 1], sums[cell, 2] = total, square, most
    for cell in range(len(child)):
        size = spans[cell, 1] - spans[cell, 0]
        sums[cell, 0], sums[cell, 1] = sums[cell, 0] / size, math.sqrt(sums[cell, 1] / size)
    return sums


@jit()
def cover(
    cells: tuple,
    tops: np.ndarray,
    norm: float,
    active: np.ndarray,
    curve: tuple,
    effort: float,
    floor: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return pairs of cells that cover all pairs between `tops`, and the share of each to visit.

    A pair of nodes is due ``floor + effort * importance``, where its importance is the `curve` at
    its distance times the activities of its nodes. Cells are split until that varies little.
    """
    spans, child, boxes = cells
    envelope, first_cell = curve
    found, shares = [(0, 0)][:0], [0.0][:0]
    stack, largest = [(top[0], top[1]) for top in tops], spans[tops[-1, 1], 1] / 4
    while stack:
        a, b = stack.pop()
        size_a, size_b = spans[a, 1] - spans[a, 0], spans[b, 1] - spans[b, 0]
        near, far, wider = reach(boxes, a, b, norm, False)
        height, middle = (
            envelope_at(near, envelope, first_cell),
            envelope_at((near + far) / 2, envelope, first_cell),
        )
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
        elif a == b:
            stack.append((child[a] + 1, child[a] + 1))
            stack.append((child[a], child[a] + 1))
            stack.append((child[a], child[a]))
        else:
            uneven_a, uneven_b = active[a, 1] / active[a, 0], active[b, 1] / active[b, 0]
            first = size_a >= size_b if large else wider
            first = uneven_a > uneven_b if max(uneven_a, uneven_b) > 1.7 else first
            first = child[b] == 0 or (first and child[a] > 0)
            for k in (1, 0):
                stack.append((child[a] + k, b) if first else (a, child[b] + k))
    return np.array(found), np.array(shares)


@jit()
def patches(spans: np.ndarray, found: np.ndarray, shares: np.ndarray, seed: int) -> tuple:
    """Return the `patches` and `weights` of a `Plan` that visits those `shares` of the pairs."""
    rows, weights, count = np.empty((2 * len(found), 7), np.int64), np.empty(2 * len(found)), 0
    for k in range(len(found)):
        (a, a_stop), (b, b_stop) = spans[found[k, 0]], spans[found[k, 1]]
        whole = shares[k] >= 0.5 or (a == b and a_stop - a <= _LEAF)
        smaller = min(a_stop - a, b_stop - b)
        # Within a cell each pair can be met in both orders, and no node may be left out.
        due = max(shares[k] / 4, 2 / smaller) if a == b else max(shares[k] / 2, 1e-300)
        side = max(min(math.sqrt(float(a_stop - a) * (b_stop - b)) / _LEAST_SIDE, smaller), 1)
        groups = 1 if whole else int(np.ceil(1 / due) if a == b else min(np.ceil(1 / due), side))
        expected = 1.0 if whole else groups if a == b else min(due * groups * groups, groups)
        for half in range(1 if whole else 2):
            bits = scramble(((a << 31) + b) * 2 + half + (a_stop << 40) + (b_stop << 20) + seed)
            tiles = int(expected + np.float64(bits >> np.uint64(11)) / 2.0**53)
            replicate = WHOLE if whole else k % REPLICATES + half * REPLICATES
            for column, value in enumerate((a, a_stop, b, b_stop, groups, tiles, replicate)):
                rows[count, column] = value
            weights[count] = 1.0 if whole else groups * groups / expected / (4 if a == b else 2)
            count += tiles > 0
    return rows[:count].copy(), weights[:count].copy()
