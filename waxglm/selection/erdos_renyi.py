"""The Erdos-Renyi graph."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import xlog1py, xlogy

from waxglm.errors import check_flag
from waxglm.pairs.blocks import count_pairs
from waxglm.pairs.sampling import require_few_edges
from waxglm.seeds import Seed
from waxglm.selection.graph import Graph, GraphLike
from waxglm.selection.model import BuiltIn, Score, check_probability


@dataclass(frozen=True)
class ErdosRenyi(BuiltIn):
    """Every pair of nodes links independently, with one probability.

    Parameters
    ----------
    p : float
        The chance of a link.
    directed : bool
        Whether each ordered pair links on its own.

    Examples
    --------
    >>> import waxglm as wg
    >>> net = wg.datasets.load("abilene")
    >>> round(ErdosRenyi.fit(net).score(net).bits, 2)
    3.22
    """

    title = "Erdos-Renyi"

    p: float
    directed: bool = False

    def __post_init__(self) -> None:
        check_probability("p", self.p, ends=True)
        check_flag("directed", self.directed)

    @classmethod
    def fit(cls, graph: GraphLike, seed: Seed = None) -> Self:
        """Return the model with the density of a `Network` or networkx graph; `seed` is unused."""
        own = cls.checked(graph)
        return cls(own.e / own.n_pairs, own.directed)

    def draw(self, n: int, rng: np.random.Generator) -> Graph:  # noqa: D102
        pairs = count_pairs(n, self.directed)
        require_few_edges(self.p * pairs, remedy="Use fewer nodes or a lower p.")
        # Going 1, 2, ... steps round a circle from each node lists every pair once.
        steps, source = np.divmod(rng.choice(pairs, rng.binomial(pairs, self.p), replace=False), n)
        return Graph(n, source, (source + steps + 1) % n, self.directed)

    def _score(
        self, graph: Graph, rng: np.random.Generator, effort: float, n_jobs: int | None
    ) -> Score:
        llf = xlogy(graph.e, self.p) + xlog1py(graph.n_pairs - graph.e, -self.p)
        return Score.exact(llf, graph.e)
