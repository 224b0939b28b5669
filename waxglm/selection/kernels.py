"""Compiled Metropolis sweeps over orders of arrival, and over places on a grid.

Importing this module imports numba. The loops release the GIL.
"""

import numpy as np

from waxglm.compiled import jit
from waxglm.pairs.operations import LOG
from waxglm.pairs.tree import scramble
from waxglm.pairs.vector import elementary
from waxglm.selection.annealing import LANES
from waxglm.selection.lanes import Lanes, anywhere, every, load, log, size, store, uniform, where

_U, _FIRST = np.uint64, 3
_STRIDE = _U(0x9E3779B97F4A7C15)
_FACTORS = 8  # The most lengths whose product surely fits a float32.

_inline = jit(forceinline=True, _nrt=False)


@jit(_nrt=False)
def _draw(counter: np.uint64, bits: np.ndarray, levels: np.ndarray) -> np.uint64:
    """Fill in 32 random `bits`, and `levels` with logs of uniforms; return SplitMix64's state."""
    for k in range(len(bits)):
        counter += _STRIDE
        drawn = scramble(counter)
        bits[k], levels[k] = np.int64(drawn >> _U(32)), np.int64(drawn & _U(0xFFFFFFFF)) + 0.5
    elementary(LOG, levels, levels, 2.0**-32, 0.0)
    return counter


@_inline
def _propose(key: np.uint64, u: int, n: int) -> tuple[int, Lanes]:
    """Return the partner with which node u may swap in all lanes, and each lane's level to beat.

    Nodes are numbered by degree. A sweep's random `key` pairs them anywhere, or with nodes of like
    degree. Either way the partners come in order, which the processor can foresee.
    """
    reach = min(u // 2 + 3, n - 1) if key & _U(1) else n - 1
    v = u + 1 + (int(np.int64(key >> _U(32))) * reach >> 32)
    return v - n if v >= n else v, log(uniform(scramble(key + _U(u) * _STRIDE)))


@_inline
def _exchange(field: np.ndarray, u: int, v: int, chosen: Lanes) -> None:
    first, second = load(field, u), load(field, v)
    store(field, u, where(chosen, second, first))
    store(field, v, where(chosen, first, second))


@_inline
def timed(a: Lanes, b: Lanes, later: Lanes, weight: Lanes, gamma: Lanes, directed: bool) -> Lanes:
    """Return the part of `OrderChain`'s energy that depends on when a newcomer arrives."""
    k = a + b
    if directed:
        return k * later + (a * b + gamma * k) / (weight + 0.5 * k)
    return k * later + (0.5 * k + gamma) * k / (weight + k)


@_inline
def _counted(count: Lanes, other: Lanes, step: Lanes, gamma: Lanes) -> tuple[Lanes, Lanes]:
    """Return the factor, as a fraction, of adding a `step` of 1 or -1 to a newcomer's `count`."""
    lower = where(step < 0, count - 1, count)
    above, below = lower + other + 1, lower + gamma
    return where(step < 0, below, above), where(step < 0, above, below)


@jit()
def reorder(
    counts: np.ndarray,
    times: np.ndarray,
    neighbours: tuple,
    parameters: tuple,
    schedule: np.ndarray,
    counter: np.uint64,
) -> np.ndarray:
    """Swap nodes in their order of arrival, a sweep for each of `schedule`, in every lane.

    Row ``2 * u`` of `counts` has node u's links to earlier nodes, and the next those from them.
    `times` has each node's time, and then the two values of that time for `timed`. The
    `parameters` are gamma, log(q / p) and whether there is direction. Returns the energy that each
    sweep gained.
    """
    (starts, others, inward), (time, later, weight) = neighbours, (times[0], times[1], times[2])
    n, gamma, tilt, directed = len(time), every(parameters[0]), parameters[1], parameters[2]
    gains = np.empty((len(schedule), LANES), np.float32)
    touched = np.empty(len(others), np.int64)
    steps = np.empty((2 * np.diff(starts).max(), LANES), np.float32)
    for sweep, inverse_temperature in enumerate(schedule):
        key, gain = scramble(counter + _U(sweep) * _STRIDE), every(0)
        for u in range(n):
            (v, level), change, undo = _propose(key, u, n), every(0), 0
            before = load(counts, 2 * u), load(counts, 2 * u + 1)
            before_v = load(counts, 2 * v), load(counts, 2 * v + 1)
            for node, partner in ((u, v), (v, u)):
                a, b = before if node == u else before_v
                change -= timed(a, b, load(later, node), load(weight, node), gamma, directed)
                start, end = load(time, node), load(time, partner)
                for k in range(starts[_U(node)], starts[_U(node + 1)]):
                    w = np.int64(others[_U(k)])
                    # The link turns round if its other end arrives between the two.
                    t = load(time, w)
                    step = (t < end) - (t < start)
                    if w == partner:  # It turns once, with the first node's links.
                        step = ((start < end) - (end < start)) * (node == u)
                    if not anywhere(step):
                        continue
                    own = 2 * node + inward[_U(k)]
                    far = 2 * w + (inward[_U(k)] ^ directed)
                    count, other = load(counts, far), load(counts, far ^ 1)
                    up, down = _counted(load(counts, own), load(counts, own ^ 1), step, gamma)
                    above, below = _counted(count, other, 0 - step, gamma)
                    turn = log(up * above / (down * below))
                    turn += step * (tilt * ((own & 1) - (far & 1)))
                    if w != partner:
                        given = load(later, w), load(weight, w), gamma, directed
                        turn += timed(count - step, other, *given) - timed(count, other, *given)
                    change += where(step, turn, 0)
                    store(counts, own, load(counts, own) + step)
                    store(counts, far, count - step)
                    store(steps, undo, step)
                    touched[undo], undo = far, undo + 1
            for node, partner in ((u, v), (v, u)):
                a, b = load(counts, 2 * node), load(counts, 2 * node + 1)
                change += timed(a, b, load(later, partner), load(weight, partner), gamma, directed)
            taken = level < inverse_temperature * change
            for k in range(undo):
                back = where(taken, 0, load(steps, k))
                store(counts, touched[k], load(counts, touched[k]) + back)
            for node, (a, b) in ((u, before), (v, before_v)):
                store(counts, 2 * node, where(taken, load(counts, 2 * node), a))
                store(counts, 2 * node + 1, where(taken, load(counts, 2 * node + 1), b))
            _exchange(time, u, v, taken)
            _exchange(later, u, v, taken)
            _exchange(weight, u, v, taken)
            gain += where(taken, change, 0)
        store(gains, sweep, gain)
    return gains


@jit()
def scatter(
    places: np.ndarray,
    neighbours: tuple,
    curve: tuple,
    schedule: np.ndarray,
    counter: np.uint64,
) -> np.ndarray:
    """Swap nodes between any two sites of a grid, a sweep for each of `schedule`, in every lane.

    `places` has the nodes' rows, and their columns. A link of length d has the energy
    ``slope * log(d + shift) + bonus * (d == 1)``. Returns the energy that each sweep gained.
    """
    (starts, others), x, y, n = neighbours, places[0], places[1], places.shape[1]
    slope, shift, bonus = every(curve[0]), every(curve[1]), every(curve[2])
    gains = np.empty((len(schedule), LANES), np.float32)
    for sweep, inverse_temperature in enumerate(schedule):
        key, gain = scramble(counter + _U(sweep) * _STRIDE), every(0)
        for u in range(n):
            (v, level), change, factors = _propose(key, u, n), every(0), 0
            after, before = every(1), every(1)
            for node, partner in ((u, v), (v, u)):
                x0, y0, x1, y1 = load(x, node), load(y, node), load(x, partner), load(y, partner)
                for k in range(starts[_U(node)], starts[_U(node + 1)]):
                    w = np.int64(others[_U(k)])
                    if w == partner:
                        continue
                    old = size(load(x, w) - x0) + size(load(y, w) - y0)
                    new = size(load(x, w) - x1) + size(load(y, w) - y1)
                    change = where(new < 2, change + bonus, change)
                    change = where(old < 2, change - bonus, change)
                    after, before = after * (new + shift), before * (old + shift)
                    factors += 1
                    if factors == _FACTORS:
                        change += slope * log(after / before)
                        after, before, factors = every(1), every(1), 0
            change += slope * log(after / before)
            taken = level < inverse_temperature * change
            _exchange(x, u, v, taken)
            _exchange(y, u, v, taken)
            gain += where(taken, change, 0)
        store(gains, sweep, gain)
    return gains


@jit()
def rearrange(
    site: np.ndarray,
    side: int,
    neighbours: tuple,
    odds: np.ndarray,
    schedule: np.ndarray,
    pulls: np.ndarray,
    counter: np.uint64,
) -> np.ndarray:
    """Swap nodes between sites of a grid, a sweep for each inverse temperature and pull.

    There is a node for every site; spare ones have no neighbours. A link adds ``odds[length]`` to
    the energy. The pull is added to the log-weight for each node at home, where it started.
    Returns the energies and the numbers at home (rows).
    """
    # Rows are spaced twice the side apart, so the difference of two places gives their distance.
    (starts, others), count, width = neighbours, len(site), 2 * side
    homes = (site // side * width + site % side).astype(np.uint32)
    centre, gaps = _U((side - 1) * (width + 1)), np.arange(width * (width - 1))
    table = odds[
        np.minimum(
            np.abs(gaps // width - side + 1) + np.abs(gaps % width - side + 1), len(odds) - 1
        )
    ]
    place, occupant, sites = homes.copy(), np.zeros(side * width, np.uint32), np.sort(homes)
    occupant[place] = np.arange(count)
    trace, energy, home = np.empty((2, len(schedule) + 1)), 0.0, count
    # A node's first neighbours are padded with itself, so that most swaps take no loop.
    first, padding = np.empty((count, _FIRST), np.uint32), np.zeros(count, np.int32)
    for u in range(count):
        own = others[starts[u] : starts[u + 1]]
        first[u], padding[u] = u, max(_FIRST - len(own), 0)
        first[u, : len(own)] = own[:_FIRST]
        for w in own:
            energy += table[centre + place[u] - place[w]] / 2
    trace[0, 0], trace[1, 0] = energy, home
    radii = np.minimum(float(side) ** ((np.arange(256) + 0.5) / 256), side // 2).astype(np.int64)
    rows, columns = sites // width, sites % width
    bits, levels, targets = np.empty(count, np.int64), np.empty(count), np.empty(count, np.uint32)
    for sweep, inverse_temperature in enumerate(schedule):
        counter, pull = _draw(counter, bits, levels), pulls[sweep]
        for k in range(count):  # A move that leaves the grid comes back at the other side.
            radius = radii[bits[k] & 255]
            x = rows[k] - radius + (((bits[k] >> 8) & 0xFFF) * (2 * radius + 1) >> 12)
            y = columns[k] - radius + (((bits[k] >> 20) & 0xFFF) * (2 * radius + 1) >> 12)
            x = x + side if x < 0 else x - side if x >= side else x
            y = y + side if y < 0 else y - side if y >= side else y
            targets[k] = x * width + y
        for k in range(count):
            here, there = sites[k], targets[k]
            u, v, start, end = occupant[here], occupant[there], centre + here, centre + there
            change, shared, arrivals = 0.0, 0, 0
            for j in range(_FIRST):
                a, b = place[first[u, j]], place[first[v, j]]
                change += (table[end - a] - table[start - a]) + (table[start - b] - table[end - b])
                shared += (a == there) + (b == here)
            for j in range(starts[u] + _FIRST, starts[u + _U(1)]):
                a = place[others[_U(j)]]
                change, shared = change + (table[end - a] - table[start - a]), shared + (a == there)
            for j in range(starts[v] + _FIRST, starts[v + _U(1)]):
                b = place[others[_U(j)]]
                change, shared = change + (table[start - b] - table[end - b]), shared + (b == here)
            # Neither the padding nor a link between the two changes its length.
            change += (shared - padding[u] - padding[v]) * table[end - here]
            if pull > 0:
                arrivals = (homes[u] == there) * 1 + (homes[v] == here) * 1
                arrivals -= (homes[u] == here) * 1 + (homes[v] == there) * 1
            if inverse_temperature * change + pull * arrivals > levels[k]:
                occupant[here], occupant[there], place[u], place[v] = v, u, there, here
                energy, home = energy + change, home + arrivals
        trace[0, sweep + 1], trace[1, sweep + 1] = energy, home
    site[:] = place // width * side + place % width
    return trace
