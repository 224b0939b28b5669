"""Compiled Metropolis sweeps over orders of arrival, and over places on a grid.

Importing this module imports numba. The loops release the GIL.
"""

import numpy as np

from waxglm.compiled import jit
from waxglm.pairs.operations import EXP, LOG
from waxglm.pairs.tree import scramble
from waxglm.pairs.vector import elementary

_U, _FIRST = np.uint64, 3
_STRIDE = _U(0x9E3779B97F4A7C15)
# Of 256 moves, those below the first go to any time, and those from the second start at a hub.
_FAR_MOVES, _HUB_MOVES = 102, 218


@jit(_nrt=False)
def _draw(counter: np.uint64, bits: np.ndarray, levels: np.ndarray) -> np.uint64:
    """Fill in 32 random `bits`, and `levels` with logs of uniforms; return SplitMix64's state."""
    for k in range(len(bits)):
        counter += _STRIDE
        drawn = scramble(counter)
        bits[k], levels[k] = np.int64(drawn >> _U(32)), np.int64(drawn & _U(0xFFFFFFFF)) + 0.5
    elementary(LOG, levels, levels, 2.0**-32, 0.0)
    return counter


@jit(inline="always")
def _arrival(
    t: int, a: int, b: int, by_count: np.ndarray, by_time: np.ndarray, rest: tuple
) -> float:
    """Return the energy of a newcomer at time t, with a links to earlier nodes and b from them."""
    gamma, directed = rest
    k = a + b
    own = by_count[a, 0] + by_count[b, 1] + by_count[k, 2] + k * by_time[t, 0]
    if directed:
        return own + (a * b + gamma * k) / (by_time[t, 1] + 0.5 * k)
    return own + (0.5 * k + gamma) * k / (by_time[t, 1] + k)


@jit()
def reorder(
    order: np.ndarray,
    counts: np.ndarray,
    neighbours: tuple,
    by_count: np.ndarray,
    by_time: np.ndarray,
    rest: tuple,
    schedule: np.ndarray,
    counter: np.uint64,
) -> np.ndarray:
    """Swap nodes in their `order` of arrival, a sweep for each of `schedule`; return the energies.

    `counts` holds each node's links to and from earlier ones, and is kept up to date.
    """
    (starts, others, inward), n, flip = neighbours, len(order), int(rest[1])
    time, energies, energy = np.argsort(order), np.empty(len(schedule) + 1), 0.0
    for t in range(n):
        energy += _arrival(t, counts[order[t], 0], counts[order[t], 1], by_count, by_time, rest)
    energies[0], touched = energy, np.empty((len(others), 3), np.int64)
    reaches, bits, levels = np.log(2.0 * np.arange(n) + 4), np.empty(n, np.int64), np.empty(n)
    more, firsts, seconds, leaps = (
        np.empty(n, np.int64),
        np.empty(n, np.int64),
        np.empty(n, np.int64),
        np.empty(n),
    )
    hubs = (float(n) ** ((np.arange(4096) + 0.5) / 4096)).astype(np.int64) - 1
    for sweep, inverse_temperature in enumerate(schedule):
        counter = _draw(_draw(counter, more, leaps), bits, levels)
        for k in range(n):  # Early nodes are hubs, and need more moves.
            firsts[k] = hubs[more[k] >> 20] if more[k] & 255 >= _HUB_MOVES else k
            leaps[k] = abs(bits[k] * 2.0**-31 - 1) * reaches[firsts[k]]
        elementary(EXP, leaps, leaps, 1.0, 0.0)
        for k in range(n):
            near = firsts[k] + int(leaps[k]) * (2 * (bits[k] >> 31) - 1)
            seconds[k] = bits[k] * n >> 32 if more[k] & 255 < _FAR_MOVES else near
        for move in range(n):
            i, j = firsts[move], seconds[move]
            if j < 0 or j >= n or i == j:
                continue
            early, late = min(i, j), max(i, j)
            u, v = order[early], order[late]
            before = counts[u, 0], counts[u, 1], counts[v, 0], counts[v, 1]
            change = -_arrival(early, before[0], before[1], by_count, by_time, rest)
            change -= _arrival(late, before[2], before[3], by_count, by_time, rest)
            undo = 0
            for node, sign in ((u, 1), (v, -1)):
                for k in range(starts[node], starts[node + 1]):
                    w = others[k]
                    t = time[w]
                    # A link between the two themselves turns round once, with u's neighbours.
                    if t <= early or t > late:
                        continue
                    side = inward[k] ^ flip
                    counts[node, inward[k]] += sign
                    if t < late:
                        change -= _arrival(t, counts[w, 0], counts[w, 1], by_count, by_time, rest)
                    counts[w, side] -= sign
                    if t < late:
                        change += _arrival(t, counts[w, 0], counts[w, 1], by_count, by_time, rest)
                        touched[undo, 0], touched[undo, 1], touched[undo, 2] = w, side, sign
                        undo += 1
            change += _arrival(late, counts[u, 0], counts[u, 1], by_count, by_time, rest)
            change += _arrival(early, counts[v, 0], counts[v, 1], by_count, by_time, rest)
            if inverse_temperature * change > levels[move]:
                order[early], order[late], time[u], time[v] = v, u, late, early
                energy += change
            else:
                counts[u, 0], counts[u, 1], counts[v, 0], counts[v, 1] = before
                for k in range(undo):
                    counts[touched[k, 0], touched[k, 1]] += touched[k, 2]
        energies[sweep + 1] = energy
    return energies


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
