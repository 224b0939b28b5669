"""The compiled loop that runs a `Program` over tiles of pairs.

It is an interpreter, so a new formula compiles nothing. Each operation is a vectorised loop over
a strip of some hundreds of pairs, in registers that stay in the processor's cache. A strip is made
of *runs*: one node of the tile's first side, with consecutive nodes of its second.
"""

import math
from collections.abc import Callable

import numpy as np

from waxglm.compiled import jit
from waxglm.pairs import operations as op
from waxglm.pairs.operations import PADDING
from waxglm.pairs.tree import scramble, uniform
from waxglm.pairs.vector import elementary

# Nothing here allocates, so slices need no reference counts. Only sums may be reordered or fused:
# distances and arithmetic must have the very bits that numpy gives, or ties at a step would split.
_exact = jit(_nrt=False, fastmath=False)
_reordered = jit(_nrt=False, fastmath={"reassoc", "contract"})


@_exact
def _read_nodes(code: int, out: np.ndarray, a: int, runs: np.ndarray, sides: np.ndarray) -> None:
    for r in range(len(runs)):
        i, j, at = runs[r, 0], runs[r, 1], runs[r, 3]
        n = (runs[r, 2] + PADDING - 1) // PADDING * PADDING
        to, x, xs = out[at:], sides[0, a, i], sides[1, a, j:]
        if code == op.FIRST:
            for t in range(n):
                to[t] = x
        elif code == op.SECOND:
            for t in range(n):
                to[t] = xs[t] + 0.0
        else:
            y, ys = sides[0, a + 1, i], sides[1, a + 1, j:]
            z, zs = sides[0, a + 2, i], sides[1, a + 2, j:]
            for t in range(n):
                to[t] = math.sqrt((x - xs[t]) ** 2 + (y - ys[t]) ** 2 + (z - zs[t]) ** 2)


@jit(inline="always")
def _each(function: Callable, out: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    """Do as ``function(a, b, out)``, which numba would not vectorise."""
    for t in range(len(out)):
        out[t] = function(a[t], b[t])


@_exact
def _arithmetic(code: int, out: np.ndarray, a: np.ndarray, b: np.ndarray, c: np.ndarray) -> None:
    if code == op.ADD:
        _each(np.add, out, a, b)
    elif code == op.SUBTRACT:
        _each(np.subtract, out, a, b)
    elif code == op.MULTIPLY:
        _each(np.multiply, out, a, b)
    elif code == op.DIVIDE:
        _each(np.divide, out, a, b)
    elif code == op.MINIMUM:
        _each(np.minimum, out, a, b)
    elif code == op.MAXIMUM:
        _each(np.maximum, out, a, b)
    elif code == op.LESS:
        _each(np.less, out, a, b)
    elif code == op.LESS_EQUAL:
        _each(np.less_equal, out, a, b)
    elif code == op.EQUAL:
        _each(np.equal, out, a, b)
    else:
        for t in range(len(out)):
            yes, no = b[t], c[t]
            out[t] = yes if a[t] != 0 else no


@jit(_nrt=False, forceinline=True)
def _index(code: float, size: int) -> np.uint64:
    """Return a code as an index, which is in range even if the code is undefined."""
    code = code if code > 0 else 0.0
    return np.uint64(np.int64(code if code < size - 1 else size - 1))


@_exact
def _look_up(out: np.ndarray, a: np.ndarray, table: np.ndarray) -> None:
    for t in range(len(out)):
        out[t] = table[_index(a[t], len(table))]


@_exact
def _count_below(out: np.ndarray, a: np.ndarray, table: np.ndarray) -> None:
    """Compare with each entry in the range of `a`, which vectorises; or search, if many are."""
    low = high = a[0]
    for t in range(len(out)):
        low, high = min(low, a[t]), max(high, a[t])
    first, last = np.searchsorted(table, low), np.searchsorted(table, high, side="right")
    if last - first > 64:
        for t in range(len(out)):
            out[t] = np.searchsorted(table, a[t], side="right")
        return
    out[:] = first
    for edge in table[first:last]:
        for t in range(len(out)):
            out[t] += 1.0 if edge <= a[t] else 0.0


@_reordered
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for t in range(len(a)):
        total += a[t] * b[t]
    return total


@_reordered
def _node_sums(
    a: np.ndarray, b: np.ndarray, k: float, runs: np.ndarray, first: np.ndarray, second: np.ndarray
) -> None:
    for r in range(len(runs)):
        x, y, to, total = a[runs[r, 3] :], b[runs[r, 3] :], second[runs[r, 1] :], 0.0
        for t in range(runs[r, 2]):
            value = k * x[t] * y[t]
            to[t] += value
            total += value
        first[runs[r, 0]] += total


@_exact
def _keep(
    probability: np.ndarray,
    reverse: int,
    weight: float,
    replicate: int,
    runs: np.ndarray,
    nodes: np.ndarray,
    out: tuple,
) -> None:
    """Add a sample of the strip's pairs to `kept`, and count them even if they do not fit."""
    _, kept, state = out
    key = scramble((state[1] << 8) + 2 * replicate + reverse)
    for r in range(len(runs)):
        own, i, others = probability[runs[r, 3] :], nodes[0, runs[r, 0]], nodes[1, runs[r, 1] :]
        for t in range(runs[r, 2]):
            if uniform(key + np.uint64((i << 32) + others[t])) < weight * own[t]:
                if state[0] < len(kept):
                    row = kept[state[0]]
                    row[reverse], row[1 - reverse] = i, others[t]
                    row[2], row[3] = max(weight, 1 / own[t]), replicate
                state[0] += 1


@_exact
def _run_strip(
    n: int, runs: np.ndarray, weight: float, replicate: int, program: tuple, work: tuple, out: tuple
) -> None:
    instructions, constants, tables, _, given = program
    registers, sides, at_nodes, nodes, _, _ = work
    for s in range(len(instructions)):
        code, to, a, b, c, start, size = instructions[s]
        k, x, y, z = constants[s, 0], registers[a, :n], registers[b, :n], registers[c, :n]
        if code <= op.EUCLIDEAN:
            _read_nodes(code, registers[to], start, runs, sides)
        elif code <= op.WHERE:
            _arithmetic(code, registers[to, :n], x, y, z)
        elif code <= op.ARC:
            elementary(code, registers[to, :n], x, k, constants[s, 1])
        elif code <= op.GIVEN:
            _look_up(registers[to, :n], x, given if code == op.GIVEN else tables[start:][:size])
        elif code == op.COUNT_BELOW:
            _count_below(registers[to, :n], x, tables[start:][:size])
        elif code == op.NODE_SUMS:
            _node_sums(x, y, k, runs, at_nodes[0, start], at_nodes[1, size])
        elif code == op.KEEP:
            _keep(x, size, weight, replicate, runs, nodes, out)
        else:
            sums = out[0][start + to * replicate :]
            if code == op.SUM:
                sums[0] += weight * k * _dot(x, y)
            elif code == op.SUM_BY:
                for t in range(n):
                    sums[_index(z[t], size)] += weight * k * x[t] * y[t]
            else:
                for t in range(n):
                    if x[t] > sums[_index(z[t], size)]:
                        sums[_index(z[t], size)] = x[t]


@jit(_nrt=False, forceinline=True)
def _deal(
    nodes: np.ndarray, count: int, start: int, stop: int, groups: int, group: int, key: int
) -> int:
    """Add a group's nodes to the first `count`: one from each block of `groups` nodes."""
    for block in range(start, min(stop, start + (len(nodes) - 1) * groups), groups):
        turn = (scramble(key + block) >> np.uint64(32)) * np.uint64(groups) >> np.uint64(32)
        place = np.int64(turn) + group
        nodes[count] = block + place - (groups if place >= groups else 0)
        count += nodes[count] < stop
    return count


@_exact
def _gather(side: int, count: int, table: np.ndarray, work: tuple) -> None:
    _, sides, _, nodes, _, _ = work
    for column in range(table.shape[1]):
        to, values = sides[side, column], table[:, column]
        for t in range(count):
            to[t] = values[np.uint64(nodes[side, t])]


@_exact
def _scatter(side: int, count: int, weight: float, work: tuple, node_out: np.ndarray) -> None:
    _, _, at_nodes, nodes, _, _ = work
    for column in range(node_out.shape[1]):
        sums, to = at_nodes[side, column], node_out[:, column]
        for t in range(count):
            to[np.uint64(nodes[side, t])] += weight * sums[t]
            sums[t] = 0.0


@_exact
def _run_tiles(
    tiles: int,
    start: int,
    groups: int,
    weight: float,
    replicate: int,
    listed: tuple,
    program: tuple,
    work: tuple,
    out: tuple,
) -> None:
    """Run the program on the pairs of the gathered tiles, but for those that are `listed`."""
    (starts, partners), (nodes, runs, bounds) = listed, work[3:]
    others, filled, count = nodes[1], 0, 0
    for tile in range(tiles):
        first, last = bounds[1, tile], bounds[1, tile + 1]
        for r in range(bounds[0, tile], bounds[0, tile + 1]):
            i = nodes[0, r]
            at = first + (max(i + 1 - start, 0) if groups == 1 else 0)
            e, end = starts[i], starts[i + 1]
            e += np.searchsorted(partners[e:end], start)
            while at < last:
                stop = last
                while e < end and partners[e] <= others[last - 1] and stop == last:
                    if partners[e] >= others[at]:
                        place = first + np.uint32(partners[e] - start) // np.uint32(groups)
                        stop = place if others[place] == partners[e] else stop
                    e += 1
                while at < stop:
                    length = min(stop - at, len(runs) - filled)
                    runs[count, 0], runs[count, 1] = r, at
                    runs[count, 2], runs[count, 3] = length, filled
                    count, filled, at = count + 1, filled + length, at + length
                    if filled == len(runs):
                        _run_strip(filled, runs[:count], weight, replicate, program, work, out)
                        filled = count = 0
                at += 1
    if filled:
        _run_strip(filled, runs[:count], weight, replicate, program, work, out)


@_exact
def run(
    patches: np.ndarray,
    weights: np.ndarray,
    listed: tuple,
    program: tuple,
    work: tuple,
    out: tuple,
    node_out: np.ndarray,
) -> None:
    """Add the sums of `program` over the tiles of `patches` to the outputs; see `Plan`.

    `out` has the flat sums, room for the kept pairs, and their count beside the plan's seed.
    """
    table, nodes, bounds = program[3], work[3], work[5]
    side = nodes.shape[1] - 1
    for p in range(len(patches)):
        a, a_stop, b, b_stop, groups, tiles, replicate = patches[p]
        key = np.int64(scramble(((a << 31) + b) * 128 + replicate + 1 + out[2][1]) >> np.uint64(2))
        weight = weights[p]
        # This spreads the points (k, k * stride % groups) evenly over their square.
        stride, spacing = round(0.618034 * groups), groups / tiles
        while math.gcd(stride, groups) > 1:
            stride += 1
        at_once = max(side // (max(a_stop - a, b_stop - b) // groups + 1), 1)
        for done in range(0, tiles, at_once):
            count = min(at_once, tiles - done)
            for first in range(a, a_stop, side * groups):
                for second in range(b, b_stop, side * groups):
                    for t in range(count):
                        group = int((done + t) * spacing)
                        other = (done + t) * stride % groups
                        bounds[0, t + 1] = _deal(
                            nodes[0], bounds[0, t], first, a_stop, groups, group, key
                        )
                        bounds[1, t + 1] = _deal(
                            nodes[1], bounds[1, t], second, b_stop, groups, other, -key
                        )
                    for end in range(2):
                        _gather(end, bounds[end, count], table, work)
                    _run_tiles(count, second, groups, weight, replicate, listed, program, work, out)
                    for end in range(2):
                        _scatter(end, bounds[end, count], weight, work, node_out)
