"""Searching for a graph's best placing on the small world's grid, and the bounds that it gives."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import shortest_path

from waxglm.arrays import inverse
from waxglm.errors import plural
from waxglm.network.network import Network
from waxglm.parallel import progress
from waxglm.selection.grid import Grid, GridChain
from waxglm.selection.model import bits_per_edge

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_BETA = 1.8
_SCHEDULE = np.concatenate([np.linspace(0.4, 1.5, 4500), np.linspace(1.5, 15, 1500)])
_FRAMES, _ROUNDS = 4, 60


class Embedding:
    """The places on a grid that simulated annealing found best for a graph.

    They were chosen to fit the links, so they are no evidence for the model: never rank by
    them, and never fit a spatial model to them.

    Attributes
    ----------
    places : DataFrame
        Each node's ``row`` and ``column``, in steps of the grid.
    side : int
        The number of rows, and of columns.
    alpha, beta : float
        The most likely parameters for these places.
    bounds : (float, float)
        Bounds on the small world's score at those parameters, in bits per edge. The upper one
        counts this placing and its mirror images alone, and always holds. The lower one takes
        every placing to be as good as this, and holds only if none is better.
    """

    def __init__(self, network: Network, grid: Grid, rng: np.random.Generator) -> None:
        graph, found = grid.graph, []
        # A hot chain would undo a start from the graph's own shape, so that one is only cooled.
        for start, schedule in (
            (rng.permutation(grid.side**2), _SCHEDULE),
            (laid_out(grid), _SCHEDULE[4200:]),
        ):
            chain = GridChain(grid, grid.matching_alpha(_BETA), _BETA, start)
            for part in progress(np.split(schedule, 100), 100, "small world, embedding"):
                chain.run(part, rng)
            lengths = grid.lengths(chain.state)
            params = grid.likeliest(lengths)
            found.append((grid.padding + grid.given(lengths, *params), params, chain.state))
        best, (self.alpha, self.beta), placing = max(found, key=lambda each: each[0])
        index = pd.Index(network.nodes["id"], name="node", tupleize_cols=False)
        place = np.transpose(np.divmod(placing[: graph.n], grid.side))
        self.side, self.places = grid.side, pd.DataFrame(place, index, ["row", "column"])
        alone = grid.alone(placing, *grid.terms(self.alpha, self.beta))
        self.bounds = bits_per_edge(min(best, 0), graph.e), bits_per_edge(alone, graph.e)
        self._graph, self._name = graph, network.name

    def __repr__(self) -> str:
        return (
            f"<Embedding of {plural(len(self.places), 'node')} on a grid of side {self.side}: "
            f"alpha={self.alpha:.3g}, beta={self.beta:.3g}, score from {self.bounds[0]:.2f} to "
            f"{self.bounds[1]:.2f} bits per edge>"
        )

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """Draw the graph on the grid, with nodes sized by their degrees.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default in a new figure.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from waxglm.selection.plots import draw_embedding

        title = f"Best embedding of {self._name or 'the graph'} on a {self.side} x {self.side} grid"
        return draw_embedding(self._graph, self.places[["column", "row"]].to_numpy(), title, ax)


def laid_out(grid: Grid) -> np.ndarray:
    """Return a placing in which nodes that are few hops apart lie close together.

    Annealing from a random placing seldom finds the order of a graph that is much like a lattice or
    a map. Coordinates from the hops to far nodes find it at once.
    """
    graph, sites = grid.graph, grid.side**2
    edges = sparse.csr_array((np.ones(graph.e), (graph.source, graph.target)), (sites, sites))
    around = edges + edges.T + sparse.eye_array(sites)
    around = sparse.csr_array(around / around.sum(axis=1)[:, None])

    def length(placing: np.ndarray) -> float:
        return grid.lengths(placing) @ grid.log_distance

    def sorted_onto_grid(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return inverse(np.lexsort((y, inverse(np.argsort(x)) // grid.side)))

    nodes = np.random.default_rng(0).choice(graph.source, _FRAMES)
    frames = [_from_corners(around, node) for node in nodes]
    starts = [sorted_onto_grid(*frame[::way]) for frame in frames for way in (1, -1)]
    placing = best = min(starts, key=length)
    if grid.lengths(best)[0] == graph.e:
        return best
    # Moving each node towards its neighbours, and sorting again, irons out slipped rows.
    for count, steps in enumerate(np.geomspace(min(sites / 4, 600), 2, _ROUNDS)):
        x, y = np.divmod(placing, grid.side)[:: (-1) ** count]
        for _ in range(int(steps)):
            x, y = around @ x, around @ y
        placing = sorted_onto_grid(x, y)
        best = min(best, placing, key=length)
    return best


def _from_corners(edges: sparse.csr_array, start: int) -> np.ndarray:
    """Return two coordinates from the hops to four far nodes; on a lattice they are exact.

    Hops from opposite corners differ by the distance along the diagonal between them. Nodes that
    `start` cannot reach along the symmetric `edges` lie at infinity.
    """

    def hops(node: int | np.integer) -> np.ndarray:
        found = shortest_path(edges, unweighted=True, indices=node)
        return np.nan_to_num(found, posinf=-1)

    def diagonal(node: int | np.integer, among: np.ndarray) -> np.ndarray:
        first = hops(np.argmax(hops(node) * among))
        return first - hops(np.argmax(first * among))

    reached = hops(start) >= 0
    along = diagonal(start, reached)
    middle = reached & (np.abs(along) <= np.abs(along[reached]).min())
    across = diagonal(np.argmax(middle), middle)
    return np.where(reached, [along + across, along - across], np.inf)
