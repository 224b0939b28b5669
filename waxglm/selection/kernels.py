"""Compiled Metropolis sweeps over orders of arrival, and over places on a grid.

Importing this module imports numba. The loops release the GIL. Each makes a sweep for every inverse
temperature of a `schedule`, and returns the energy that each sweep gained.
"""

import numpy as np

from waxglm.compiled import jit
from waxglm.selection.annealing import LANES
from waxglm.selection.lanes import Lanes, load, log, store, where

_inline = jit(forceinline=True, _nrt=False)


@jit()
def _proposals(n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's partner for a sweep in all lanes, and standard exponentials.

    Nodes are numbered by degree. A sweep pairs them anywhere, or with nodes of like degree. Either
    way the partners come in order, which the processor can foresee. Lane k of node u takes
    exponential ``u + k``, so no lane meets one twice, and no two meet it at the same node.
    """
    nodes = np.arange(n)
    reach = np.minimum(nodes // 2 + (3 if rng.random() < 0.5 else n), n - 1)
    partners = (nodes + 1 + (rng.random() * reach).astype(np.int64)) % n
    return partners, rng.standard_exponential(n + LANES, np.float32)


@_inline
def _metropolis(fields: np.ndarray, u: int, v: int, log_ratio: Lanes, slack: np.ndarray) -> Lanes:
    """Swap two nodes' rows of all `fields` in the lanes that accept, and return those lanes."""
    taken = 0 - log_ratio < load(slack[u:], 0)
    for field in fields:
        first, second = load(field, u), load(field, v)
        store(field, u, where(taken, second, first))
        store(field, v, where(taken, first, second))
    return taken


def timed(a: Lanes, b: Lanes, later: Lanes, weight: Lanes, gamma: float, directed: bool) -> Lanes:
    """Return the part of `OrderChain`'s energy that depends on when a newcomer arrives."""
    k = a + b
    if directed:
        return k * later + (a * b + gamma * k) / (weight + 0.5 * k)
    return k * later + (0.5 * k + gamma) * k / (weight + k)


_timed = _inline(timed)


@_inline
def _add(counts: np.ndarray, row: int, step: Lanes, gamma: float) -> tuple[Lanes, Lanes]:
    """Add a `step` of 1 or -1 to a newcomer's count, and return its factor as a fraction."""
    count = load(counts, row)
    store(counts, row, count + step)
    lower = count - (step < 0)
    above, below = lower + load(counts, row ^ 1) + 1, lower + gamma
    return where(step < 0, below, above), where(step < 0, above, below)


@jit()
def reorder(
    counts: np.ndarray,
    times: np.ndarray,
    neighbours: tuple,
    gamma: float,
    tilt: float,
    directed: bool,
    schedule: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Swap nodes in their order of arrival, in every lane.

    Row ``2 * u`` of `counts` has node u's edges to earlier nodes, and the next those from them.
    `times` has each node's time, and then the two values of that time for `timed`. The `tilt` is
    log(q / p).
    """
    starts, others, inward = neighbours
    time, later, weight = times[0], times[1], times[2]
    gains = np.zeros((len(schedule), LANES), np.float32)
    touched = np.empty((len(others), 2), np.int64)
    steps = np.empty((2 * np.diff(starts).max(), LANES), np.float32)

    def energy(node: int, at: int) -> Lanes:
        a, b = load(counts, 2 * node), load(counts, 2 * node + 1)
        return _timed(a, b, load(later, at), load(weight, at), gamma, directed)

    for sweep, inverse_temperature in enumerate(schedule):
        partners, slack = _proposals(len(time), rng)
        for u, v in enumerate(partners):
            change, undo = 0 - energy(u, u) - energy(v, v), 0
            for node, partner in ((u, v), (v, u)):
                start, end = load(time, node), load(time, partner)
                for k in range(starts[node], starts[node + 1]):
                    w = others[k]
                    # The edge turns round if its other end arrives between the two.
                    t = load(time, w)
                    step = (t < end) - (t < start)
                    if w == partner:  # It turns once, with the first node's edges.
                        step = ((start < end) - (end < start)) * (node == u)
                    own = 2 * node + inward[k]
                    far = 2 * w + (inward[k] ^ directed)
                    before = energy(w, w)
                    up, down = _add(counts, own, step, gamma)
                    above, below = _add(counts, far, 0 - step, gamma)
                    turn = log(up * above / (down * below))
                    turn += step * (tilt * ((own & 1) - (far & 1)))
                    if w != partner:
                        turn += energy(w, w) - before
                    change += where(step, turn, 0)
                    store(steps, undo, step)
                    touched[undo] = own, far
                    undo += 1
            change += energy(u, v) + energy(v, u)
            taken = _metropolis(times, u, v, inverse_temperature * change, slack)
            for k in range(undo):
                back = where(taken, 0, load(steps, k))
                _add(counts, touched[k, 0], 0 - back, gamma)
                _add(counts, touched[k, 1], back, gamma)
            store(gains, sweep, load(gains, sweep) + where(taken, change, 0))
    return gains


@jit()
def rearrange(
    place: np.ndarray,
    board: tuple,
    neighbours: tuple,
    odds: np.ndarray,
    schedule: np.ndarray,
    pulls: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Swap the nodes on nearby cells of a `Board`, which `place` gives for each node.

    There is a node for every site; spare ones have no neighbours. An edge adds its length's `odds`
    to the energy. A sweep's pull is added to the log-weight for each node at home, where it
    started. The gains in the number at home make a second row.
    """
    starts, others = neighbours
    cells, wrapped, moves, gaps, centre = board
    homes, table, occupant = place.copy(), odds[gaps - 1], np.zeros_like(wrapped)
    occupant[place] = np.arange(len(place))
    gains = np.zeros((2, len(schedule)))
    for sweep, inverse_temperature in enumerate(schedule):
        pull, first = pulls[sweep], rng.integers(0, len(moves) - len(cells))
        for site, here in enumerate(cells):
            there = wrapped[here + moves[first + site]]
            u, v = occupant[here], occupant[there]
            change, arrivals = 0.0, 0
            for node, start, end in ((u, here, there), (v, there, here)):
                if pull:
                    arrivals += int(homes[node] == end) - int(homes[node] == start)
                for k in range(starts[node], starts[node + 1]):
                    at = place[others[k]]
                    if at != end:
                        change += table[centre + end - at] - table[centre + start - at]
            if inverse_temperature * change + pull * arrivals + rng.standard_exponential() > 0:
                occupant[here], occupant[there], place[u], place[v] = v, u, there, here
                gains[0, sweep] += change
                gains[1, sweep] += arrivals
    return gains
