"""The best placing of a graph on the small world's grid, and the bounds that it gives."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from waxglm.errors import plural
from waxglm.network.network import Network
from waxglm.parallel import progress
from waxglm.selection.grid import Grid, GridChain
from waxglm.selection.layout import laid_out
from waxglm.selection.model import bits_per_edge

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_BETA = 1.8
_SCHEDULE = np.concatenate([np.linspace(0.4, 1.5, 4500), np.linspace(1.5, 15, 1500)])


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
