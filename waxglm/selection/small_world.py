"""The small world on a square grid."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from waxglm.errors import check_flag, check_number
from waxglm.geometry.metrics import Planar
from waxglm.pairs.blocks import PairSet
from waxglm.pairs.sampling import draw_edges
from waxglm.parallel import progress
from waxglm.seeds import Seed, generator
from waxglm.selection import annealing
from waxglm.selection.embedding import Embedding, laid_out
from waxglm.selection.graph import Graph, GraphLike, as_network
from waxglm.selection.grid import MAX_ALPHA, MAX_BETA, Grid, GridChain, side_for
from waxglm.selection.model import BuiltIn, Score, check_probability

SWEEPS, LONG_SWEEPS = 5_500, 10_000

_SCANNED = np.linspace(0, 4, 201)
_ROUNDS = 100
# Placings move slowly if these shares of the edges join neighbouring sites.
_SOME_SHORT, _MANY_SHORT, _FEW_SITES = 0.03, 0.1, 300
_FROZEN = 0.02  # In nats per edge.


@dataclass(frozen=True)
class SmallWorld(BuiltIn):
    """Nodes sit on a square grid, and link with probability ``alpha * distance ** -beta``.

    Distances are Manhattan, in steps of the grid, which is the smallest that holds the nodes.
    Their places are unknown, so `score` averages over all of them: exactly up to 9 nodes, and
    beyond by annealing. The process runs on every site, drops those with no link, and pads the
    rest to n nodes. So unless n is a square, `simulate` may return a few more than n.

    Parameters
    ----------
    alpha : float
        The chance of a link between neighbouring sites.
    beta : float
        The exponent of the decay.
    directed : bool
        Whether each ordered pair links on its own.
    """

    title = "small-world"
    max_nodes, max_links = annealing.MAX_NODES, annealing.MAX_EDGES

    alpha: float
    beta: float
    directed: bool = False

    def __post_init__(self) -> None:
        check_probability("alpha", self.alpha)
        check_number("beta", self.beta)
        check_flag("directed", self.directed)

    @classmethod
    def fit(cls, graph: GraphLike, seed: Seed = None) -> Self:
        """Return the most likely model for a graph, by stochastic EM over the nodes' places.

        Parameters
        ----------
        graph : Network or networkx.Graph
        seed : int or numpy.random.Generator, optional

        Returns
        -------
        SmallWorld
            Its `beta` lies from 0 to 12.
        """
        grid, rng = Grid(cls.checked(graph)), generator(seed)
        schedule = np.ones(int(np.clip(30_000 / grid.graph.n, 8, 50)))
        first = _em(grid, _scan(grid, schedule, rng), schedule, rng)
        second = _em(grid, laid_out(grid), schedule, rng, least_beta=first[1] + 0.1)
        fits = [cls(*params, grid.graph.directed) for params in (first, second)]
        if second[1] < first[1] + 0.1:  # The graph's shape has shown nothing more.
            return fits[0]
        return max(fits, key=lambda fit: fit._score(grid.graph, rng, 0.1, 1).llf)

    @classmethod
    def embed(cls, graph: GraphLike, seed: Seed = None) -> Embedding:
        """Search for the places on the grid that make a graph most likely.

        Parameters
        ----------
        graph : Network or networkx.Graph
        seed : int or numpy.random.Generator, optional

        Returns
        -------
        Embedding
            With the places, a plot, and the bounds on the score that they give.
        """
        network = as_network(graph)
        return Embedding(network, Grid(cls.checked(network)), generator(seed))

    @property
    def at_boundary(self) -> tuple[str, ...]:  # noqa: D102
        ends = {"alpha": self.alpha >= MAX_ALPHA, "beta": self.beta in (0, MAX_BETA)}
        return tuple(name for name in ends if ends[name])

    def draw(self, n: int, rng: np.random.Generator) -> Graph:  # noqa: D102
        side = side_for(n)
        sites = Planar(np.indices((side, side), float).reshape(2, -1).T, "manhattan", None)
        pairs = PairSet.unlinked(sites, self.directed)
        ends = draw_edges(pairs, lambda d: self.alpha * np.maximum(d, 1) ** -self.beta, rng)
        linked, numbers = np.unique(np.concatenate(ends), return_inverse=True)
        source, target = numbers.reshape(2, -1)
        return Graph(max(n, len(linked)), source, target, self.directed)

    def _score(
        self, graph: Graph, rng: np.random.Generator, effort: float, n_jobs: int | None
    ) -> Score:
        grid = Grid(graph)
        if grid.is_small:
            return Score.exact(grid.exactly(self.alpha, self.beta), graph.e)
        start, sites = partial(GridChain, grid, self.alpha, self.beta), grid.side**2
        edges = grid.pairs * np.exp(-self.beta * grid.log_distance)
        short, is_large = edges[0] / edges.sum(), sites > _FEW_SITES
        sweeps = LONG_SWEEPS if short > (_SOME_SHORT if is_large else _MANY_SHORT) else SWEEPS
        schedule = np.linspace(0, 1, int(sweeps * effort) + 2)

        def shortcut(reached: np.ndarray, spread: float) -> annealing.Run | None:
            if not graph.e:
                return None
            chain, usual = start(laid_out(grid)), start(reached).run(np.ones(20), rng).mean()
            shaped = chain.run(np.ones(len(schedule) // 10 + 20), rng)[-20:].mean()
            is_better = shaped > usual + graph.e**0.5
            # Runs that disagree have frozen into orders of their own, so their mean errs far.
            if not is_better and spread < _FROZEN * graph.e:
                return None
            home = chain.state if is_better else reached
            return lambda stream: (start(home).release(len(schedule), stream), home)

        return annealing.bracket(
            start, (sites,), schedule, graph.e, rng, n_jobs, "small world", shortcut=shortcut
        )


def _em(
    grid: Grid,
    placing: np.ndarray,
    schedule: np.ndarray,
    rng: np.random.Generator,
    least_beta: float = 0.0,
) -> tuple[float, float]:
    """Return the alpha and beta on which stochastic EM settles from `placing`.

    After a fifth of its rounds, it gives up once beta is below `least_beta`.
    """
    lengths = grid.lengths(placing)
    params = grid.likeliest(lengths)
    for count in progress(range(_ROUNDS), _ROUNDS, "small world, places"):
        chain = GridChain(grid, *params, placing)
        chain.run(schedule, rng)
        placing, step = chain.state, 1 / max(count - _ROUNDS // 2 + 2, 2)
        lengths += step * (grid.lengths(placing) - lengths)
        params = grid.likeliest(lengths)
        if count >= _ROUNDS // 5 and params[1] < least_beta:
            break
    return params


def _scan(grid: Grid, schedule: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a start for EM, which crawls where the likelihood is flat and can stall there.

    Annealing in beta estimates the likelihood at every beta on the way, and the best one wins.
    """
    placing, llf, best = rng.permutation(grid.side**2), 0.0, -np.inf
    before = grid.matching_alpha(0), 0.0
    for beta in progress(_SCANNED, len(_SCANNED), "small world, exponents"):
        params, lengths = (grid.matching_alpha(beta), beta), grid.lengths(placing)
        llf += grid.given(lengths, *params) - grid.given(lengths, *before)
        chain = GridChain(grid, *params, placing)
        chain.run(schedule, rng)
        placing, before = chain.state, params
        if llf > best:
            best, found = llf, placing
    return found
