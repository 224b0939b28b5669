"""Compiled Metropolis sweeps over orders of arrival, and over places on a grid.

Importing this module imports numba. The loops release the GIL.
"""

import math

import numpy as np

from waxglm.compiled import jit
from waxglm.pairs.tree import scramble

_STRIDE = np.uint64(0x9E3779B97F4A7C15)


@jit(inline="always")
def _uniform(counter: np.uint64) -> tuple[np.uint64, float]:
    """Advance a SplitMix64 generator, and return it with a number above 0 and below 1."""
    counter += _STRIDE
    return counter, (np.int64(scramble(counter) >> np.uint64(12)) + 0.5) * 2.0**-52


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
    reaches, reach = np.log(2.0 * np.arange(n) + 4), math.log(n)
    for sweep, inverse_temperature in enumerate(schedule):
        for i in range(n):
            counter, kind = _uniform(counter)
            counter, draw = _uniform(counter)
            if kind < 0.4:
                j = int(draw * n)
            else:
                if kind >= 0.85:  # Early nodes are hubs, and need more moves.
                    i = int(math.exp((kind - 0.85) / 0.15 * reach)) - 1
                leap = int(math.exp(abs(2 * draw - 1) * reaches[i]))
                j = i + leap if draw > 0.5 else i - leap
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
            counter, draw = _uniform(counter)
            if change >= 0 or inverse_temperature * change > math.log(draw):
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
    starts, others = neighbours
    place = np.column_stack((site // side, site % side)).astype(np.int32)
    occupant, trace, energy, home = (
        np.argsort(site),
        np.empty((2, len(schedule) + 1)),
        0.0,
        len(site),
    )
    for u in range(len(site)):
        for w in others[starts[u] : starts[u + 1]]:
            energy += odds[abs(place[u, 0] - place[w, 0]) + abs(place[u, 1] - place[w, 1])] / 2
    trace[0, 0], trace[1, 0] = energy, home
    radii = (float(side) ** ((np.arange(256) + 0.5) / 256)).astype(np.int64)
    for sweep, inverse_temperature in enumerate(schedule):
        for x in range(side):
            for y in range(side):
                counter += _STRIDE
                bits = np.int64(scramble(counter) >> np.uint64(8))
                radius = radii[bits & 255]
                to_x = x - radius + (((bits >> 8) & 0xFFFFFF) * (2 * radius + 1) >> 24)
                to_y = y - radius + ((bits >> 32) * (2 * radius + 1) >> 24)
                if not (0 <= to_x < side and 0 <= to_y < side):
                    continue
                here, there = x * side + y, to_x * side + to_y
                u, v, change, arrivals = occupant[here], occupant[there], 0.0, 0
                if pulls[sweep] > 0:
                    arrivals = (site[u] == there) * 1 + (site[v] == here) * 1
                    arrivals -= (site[u] == here) * 1 + (site[v] == there) * 1
                for node, partner, sign in ((u, v, 1.0), (v, u, -1.0)):
                    gain = 0.0
                    for k in range(starts[node], starts[node + 1]):
                        w = others[k]
                        if w != partner:
                            at_x, at_y = place[w, 0], place[w, 1]
                            gain += odds[np.uint64(abs(to_x - at_x) + abs(to_y - at_y))]
                            gain -= odds[np.uint64(abs(x - at_x) + abs(y - at_y))]
                    change += sign * gain
                rise = inverse_temperature * change + pulls[sweep] * arrivals
                if rise < 0:
                    counter, draw = _uniform(counter)
                    if rise < math.log(draw):
                        continue
                occupant[here], occupant[there], home = v, u, home + arrivals
                place[u, 0], place[u, 1], place[v, 0], place[v, 1] = to_x, to_y, x, y
                energy += change
        trace[0, sweep + 1], trace[1, sweep + 1] = energy, home
    site[:] = place[:, 0] * side + place[:, 1]
    return trace
