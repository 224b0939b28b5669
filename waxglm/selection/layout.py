"""A first placing on the grid, from the graph's own shape.

Annealing from a random placing seldom finds the order of a graph that is much like a lattice or a
map. Scaling the numbers of hops between the nodes finds it at once.
"""

from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import shortest_path

from waxglm.arrays import inverse
from waxglm.selection.graph import Graph
from waxglm.selection.grid import Grid

_PIVOTS, _ROUNDS = 40, 60
_ANGLES = np.radians(np.arange(0, 90, 2))
# The fit, the score and the embedding all ask for it.
_KEPT: WeakKeyDictionary[Graph, np.ndarray] = WeakKeyDictionary()


def laid_out(grid: Grid) -> np.ndarray:
    """Return a placing in which nodes that are few hops apart lie close together."""
    if grid.graph not in _KEPT:
        _KEPT[grid.graph] = _search(grid, np.random.default_rng(0))
    return _KEPT[grid.graph]


def _search(grid: Grid, rng: np.random.Generator) -> np.ndarray:
    graph, sites = grid.graph, grid.side**2
    links = sparse.csr_array((np.ones(graph.e), (graph.source, graph.target)), (graph.n, graph.n))
    pivots = np.unique(rng.choice(graph.source, _PIVOTS))
    hops = shortest_path(links, directed=False, unweighted=True, indices=pivots)
    reached = np.isfinite(hops).mean(axis=0) >= 0.5
    hops = hops[np.isfinite(hops[:, reached]).all(axis=1)][:, reached]
    if min(hops.shape) < 3:
        return rng.permutation(sites)
    squares = hops**2 - (hops**2).mean(axis=0)
    axes = np.linalg.svd(squares - squares.mean(axis=1, keepdims=True), full_matrices=False)[2][:2]
    # The other nodes, and the spare ones, are scattered among these.
    points = axes[:, rng.integers(reached.sum(), size=sites)]
    points[:, np.flatnonzero(reached)] = axes
    framed = _from_corners(links, reached, int(np.flatnonzero(reached)[hops[0].argmax()]))
    framed = np.hstack([framed, np.full((2, sites - graph.n), 2.0 * sites)])

    def length(placing: np.ndarray) -> float:
        return float(grid.lengths(placing) @ grid.log_distance)

    def sorted_onto_grid(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return inverse(np.lexsort((y, inverse(np.argsort(x)) // grid.side)))

    turns = ([[np.cos(a), -np.sin(a)], [np.sin(a), np.cos(a)]] for a in _ANGLES)
    starts = [*(turn @ points for turn in turns), framed, framed[::-1]]
    placing = best = min((sorted_onto_grid(*start) for start in starts), key=length)
    if grid.lengths(best)[0] == graph.e:
        return best
    # Moving each node towards its neighbours, and sorting again, irons out slipped rows.
    links.resize(sites, sites)
    around = links + links.T + sparse.eye_array(sites)
    around = sparse.csr_array(around / around.sum(axis=1)[:, None])
    for count, steps in enumerate(np.geomspace(min(sites / 4, 600), 2, _ROUNDS)):
        x, y = np.divmod(placing, grid.side)[:: (-1) ** count]
        for _ in range(int(steps)):
            x, y = around @ x, around @ y
        placing = sorted_onto_grid(x, y)
        best = min(best, placing, key=length)
    return best


def _from_corners(links: sparse.csr_array, reached: np.ndarray, corner: int) -> np.ndarray:
    """Return two coordinates from the hops to four far nodes; on a lattice they are exact.

    Hops from opposite corners differ by the distance along the diagonal between them.
    """

    def hops(node: int | np.integer) -> np.ndarray:
        found = shortest_path(links, directed=False, unweighted=True, indices=int(node))
        return np.where(reached & np.isfinite(found), found, -1)

    def diagonal(first: np.ndarray, among: np.ndarray) -> np.ndarray:
        return first - hops(np.argmax(first * among))

    along = diagonal(hops(corner), reached)
    middle = reached & (np.abs(along) <= np.abs(along[reached]).min())
    across = diagonal(hops(np.argmax(hops(np.argmax(middle)) * middle)), middle)
    return np.array([along + across, along - across])
