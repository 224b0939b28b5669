"""The compiled Markov chain on connected graphs. Importing this module imports numba.

A sweep redraws every pair from its own probability, in random order, but keeps an edge whose loss
would cut the graph. Only the pairs that are linked before or after need a visit. Then some bridges
are redrawn among the pairs that could take their place, which a far node would wait ages for.
"""

import numpy as np

from waxglm.compiled import jit

_lean = jit(_nrt=False)


@_lean
def _add(pair: int, graph: tuple) -> None:
    ends, starts, degree, held = graph
    for side in range(2):
        node = ends[side, pair]
        place = starts[node] + degree[node]
        held[place, 0], held[place, 1] = ends[1 - side, pair], pair
        degree[node] += 1


@_lean
def _remove(pair: int, graph: tuple) -> None:
    ends, starts, degree, held = graph
    for node in ends[:, pair]:
        degree[node] -= 1
        place, last = starts[node], starts[node] + degree[node]
        while held[place, 1] != pair:
            place += 1
        held[place, 0], held[place, 1] = held[last, 0], held[last, 1]


@_lean
def _cut_off(pair: int, graph: tuple, search: tuple) -> int:
    """Search from both ends of an edge, without it. Return 0 if they meet, or else a mark.

    Then it is a bridge, and all the nodes on one side of it have that mark.
    """
    (ends, starts, degree, held), (marks, queues) = graph, search
    stamp = marks[-1] = marks[-1] + 2
    u, v = ends[0, pair], ends[1, pair]
    marks[u], marks[v], queues[0, 0], queues[1, 0] = stamp, stamp + 1, u, v
    side, head, tail, other_head, other_tail = 0, 0, 1, 0, 1
    while head < tail:
        node, own = queues[side, head], stamp + side
        for place in range(starts[node], starts[node] + degree[node]):
            next_ = held[place, 0]
            if marks[next_] < stamp:
                marks[next_], queues[side, tail] = own, next_
                tail += 1
            elif marks[next_] != own and held[place, 1] != pair:
                return 0
        head += 1
        if head < tail:
            side, head, tail, other_head, other_tail = 1 - side, other_head, other_tail, head, tail
    return stamp + side


@jit()
def run(
    pairs: tuple,
    odds: np.ndarray,
    hazard: np.ndarray,
    first: np.ndarray,
    skipped: int,
    kept: int,
    find_bridges: bool,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sweep from the edges `first`, and return the `kept` graphs that follow the `skipped`.

    They come as one list of edges, where each graph starts in it, and which edges are bridges.
    `pairs` is as in `Chain`, and `hazard` is the running total of -log(1 - p).
    """
    (ends, starts, partners, own), n = pairs, len(pairs[1]) - 1
    graph = ends, starts, np.zeros(n, np.int64), np.empty((len(partners), 2), np.int32)
    search = np.zeros(n + 1, np.int64), np.empty((2, n), np.int64)
    marks, weights = search[0], np.empty(np.max(np.diff(starts)))
    edges, count, state = np.empty(len(odds), np.int64), len(first), np.zeros(len(odds), np.uint8)
    for k, pair in enumerate(first):
        edges[k], state[pair] = pair, 1
        _add(pair, graph)
    found, offsets, bridges = [], [0], []
    for sweep in range(-skipped, kept):
        # 1 marks an edge, and 2 a pair that the sweep will draw as one.
        pair = np.searchsorted(hazard, rng.standard_exponential())
        while pair < len(odds):
            if not state[pair]:
                edges[count], count = pair, count + 1
            state[pair] |= 2
            pair = np.searchsorted(hazard, hazard[pair] + rng.standard_exponential(), "right")
        visits, count = count, 0
        for k in range(visits):
            chosen = k + int(rng.random() * (visits - k))
            pair, edges[chosen] = edges[chosen], edges[k]
            if state[pair] == 2:
                _add(pair, graph)
            if state[pair] == 1 and not _cut_off(pair, graph, search):
                _remove(pair, graph)
                state[pair] = 0
            else:
                edges[count], state[pair], count = pair, 1, count + 1
        for _ in range(count // 3 + 1):
            k = int(rng.random() * count)
            pair = edges[k]
            mark = _cut_off(pair, graph, search)
            if not mark:
                continue
            end, total = ends[int(2 * rng.random()), pair], 0.0
            start, size, inside = starts[end], starts[end + 1] - starts[end], marks[end] == mark
            for j in range(size):
                total += odds[own[start + j]] * ((marks[partners[start + j]] == mark) != inside)
                weights[j] = total
            j = int(np.searchsorted(weights[:size], (1 - rng.random()) * total))
            edges[k] = new = own[start + j]
            _remove(pair, graph)
            _add(new, graph)
            state[pair] = 0
            state[new] = 1
        if sweep >= 0:
            for pair in edges[:count]:
                found.append(pair)
                bridges.append(find_bridges and _cut_off(pair, graph, search) > 0)
            offsets.append(len(found))
    return np.array(found), np.array(offsets), np.array(bridges)
