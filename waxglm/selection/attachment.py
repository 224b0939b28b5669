"""Preferential attachment."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import gammaln

from waxglm.errors import DataError, check_number
from waxglm.pairs.sampling import require_few_edges
from waxglm.parallel import progress
from waxglm.seeds import Seed, generator
from waxglm.selection import annealing
from waxglm.selection.arrivals import Arrivals, OrderChain
from waxglm.selection.graph import Graph, GraphLike
from waxglm.selection.model import BuiltIn, Score, check_probability

MAX_EXACT_NODES = 18
GAMMA_RANGE = (1e-3, 1e4)
SWEEPS = 600

_GAMMAS = np.geomspace(*GAMMA_RANGE, 36)
_LEAST_SHARE = 1e-6
_ROUNDS = 60


@dataclass(frozen=True, kw_only=True)
class PreferentialAttachment(BuiltIn):
    """Nodes arrive one by one, and link to earlier ones in proportion to their degrees.

    Each newcomer adds links until it stops, which it does with probability ``1 - p - q`` each time.
    The order of arrival is unknown, so `score` averages over all orders: exactly up to 18
    nodes, and beyond by annealing.

    Parameters
    ----------
    p : float
        The chance of a link to an earlier node, drawn in proportion to its indegree (its
        degree, if undirected) plus `gamma`.
    q : float, optional
        The chance of a link from an earlier node, drawn in proportion to its outdegree plus
        `gamma`. Giving it makes the model directed.
    gamma : float
        The attraction of a node with no links. The higher it is, the less degree matters.
    """

    title = "preferential attachment"
    max_nodes, max_links = annealing.MAX_NODES, annealing.MAX_EDGES

    p: float
    q: float | None = None
    gamma: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "directed", self.q is not None)
        check_probability("p", self.p)
        check_number("gamma", self.gamma, positive=True)
        if self.q is not None:
            check_probability("q", self.q)
            if self.p + self.q >= 1:
                raise DataError(
                    f"p + q is {self.p + self.q:g}, so a newcomer would never stop adding links. "
                    "Keep the sum below 1."
                )

    @classmethod
    def fit(cls, graph: GraphLike, seed: Seed = None) -> Self:
        """Return the most likely model for a graph, by stochastic EM over the order of arrival.

        Parameters
        ----------
        graph : Network or networkx.Graph
        seed : int or numpy.random.Generator, optional

        Returns
        -------
        PreferentialAttachment
            Its `gamma` lies from 0.001 to 10,000.
        """
        own, rng = cls.checked(graph).by_degree(), generator(seed)
        going = own.e / (own.e + own.n - 1)
        # Hubs may be the early nodes by the edges that they receive, or by those that they send.
        side = int(np.argmax((own.degrees.astype(float) ** 2).sum(axis=1)))
        share = (0.8, 0.2)[side] if own.directed else 1
        arrivals = _explore(Arrivals(own, going * share, going * (1 - share), 1.0), rng, True)[0]
        return cls(p=arrivals.p, q=arrivals.q if own.directed else None, gamma=arrivals.gamma)

    @property
    def at_boundary(self) -> tuple[str, ...]:  # noqa: D102
        ends = np.isclose(self.gamma, GAMMA_RANGE).any()
        rare = [k for k, v in self.params.items() if k != "gamma" and v < 2 * _LEAST_SHARE]
        return (*rare, "gamma") if ends else tuple(rare)

    def draw(self, n: int, rng: np.random.Generator) -> Graph:  # noqa: D102
        going = self.p + (self.q or 0)
        require_few_edges(n * going / (1 - going), remedy="Use fewer nodes, or lower p and q.")
        newcomers = np.repeat(np.arange(1, n), rng.geometric(1 - going, n - 1) - 1)
        inward, draws = rng.random(len(newcomers)) * going >= self.p, rng.random(len(newcomers))
        # An urn lists each node once for every edge that draws others to it.
        urns: tuple[list, list] = ([], []) if self.directed else ([],) * 2
        waiting: list[bool] = []
        edges, present = [], 0
        for t, way, draw in zip(newcomers.tolist(), inward.tolist(), draws.tolist(), strict=True):
            if t > present:
                for side in waiting:
                    urns[side].append(present)
                waiting, present = [], t
            urn = urns[way]
            place = draw * (len(urn) + self.gamma * t)
            if place < len(urn):
                other = urn[int(place)]
            else:
                other = min(int((place - len(urn)) / self.gamma), t - 1)
            urn.append(other)
            waiting.append(not way)
            edges.append((other, t) if way else (t, other))
        source, target = np.array(edges, np.int64).reshape(-1, 2).T
        return Graph(n, source, target, self.directed)

    def _score(
        self, graph: Graph, rng: np.random.Generator, effort: float, n_jobs: int | None
    ) -> Score:
        arrivals = Arrivals(graph.by_degree(), self.p, self.q or 0.0, self.gamma)
        if graph.n <= MAX_EXACT_NODES:
            return Score.exact(arrivals.exactly(), graph.e)
        return anneal(arrivals, rng, effort, n_jobs)


def anneal(
    arrivals: Arrivals,
    rng: np.random.Generator,
    effort: float = 1.0,
    n_jobs: int | None = None,
    drawn: np.ndarray | None = None,
) -> Score:
    """Estimate the mean probability over all orders; for `drawn`, see `annealing.bracket`."""
    graph, tangents = arrivals.graph, _explore(arrivals, rng, False)[1]
    schedule = np.linspace(0, 1, int(SWEEPS * effort * np.clip(8000 / graph.n, 1, 4)) + 2) ** 2
    start = partial(OrderChain, arrivals, tangents)
    shape = annealing.LANES, graph.n
    return annealing.bracket(start, shape, schedule, graph.e, rng, n_jobs, "attachment", drawn)


def _explore(
    arrivals: Arrivals, rng: np.random.Generator, learn: bool
) -> tuple[Arrivals, np.ndarray]:
    """Wander among likely orders; return the parameters, if they `learn`, and the mean tangents."""
    graph, going = arrivals.graph, arrivals.p + arrivals.q
    order = np.argsort(-graph.degrees[int(arrivals.q > arrivals.p)], kind="stable")
    orders = np.broadcast_to(order, (annealing.LANES, graph.n))
    tangents = arrivals.tangents(*arrivals.counts(orders[:1]))
    share, curve = arrivals.p / going, np.zeros(len(_GAMMAS))
    rounds = _ROUNDS if learn else _ROUNDS // 3
    heard = 2 + 1500 // graph.n  # A few lanes are enough for the dearer sums.
    schedule = np.ones(int(np.clip(60_000 / graph.n, 7, 20)))
    for count in progress(range(rounds), rounds, "attachment, orders"):
        chain = OrderChain(arrivals, tangents, orders)
        chain.run(schedule, rng)
        orders, step = chain.state, 1 / max(count - rounds * 2 // 3 + 1, 1)
        counts = arrivals.counts(orders)
        a, b = counts[:, :heard]
        if learn:
            share += step * (counts[0].sum(axis=1).mean() / graph.e - share)
            curve += step * (_by_gamma(graph, a, b) - curve)
            p = going * np.clip(share, _LEAST_SHARE, 1 - _LEAST_SHARE * graph.directed)
            arrivals = replace(arrivals, p=float(p), q=float(going - p), gamma=_peak(curve))
        tangents += step * (arrivals.tangents(a, b) - tangents)
    return arrivals, tangents


def _by_gamma(graph: Graph, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the mean log-probability given some orders, up to a constant, at each of `_GAMMAS`."""
    own, size = (a, b) if graph.directed else (a,), graph.degrees.max() + 1
    tally = len(a) * np.bincount(graph.degrees.ravel()) - np.bincount(np.ravel(own), minlength=size)
    before = (np.cumsum(a + b, axis=1) - a - b).ravel() * (1 if graph.directed else 2)
    curve = gammaln(_GAMMAS[:, None] + np.flatnonzero(tally)) @ tally[tally != 0]
    for count in map(np.ravel, own):
        place = np.repeat(np.arange(a.size), count)
        edges = before[place] + np.arange(len(place)) - (np.cumsum(count) - count)[place]
        time = (place % graph.n).astype(float)
        curve -= [np.log(edges + gamma * time).sum() for gamma in _GAMMAS]
    return curve / len(a)


def _peak(curve: np.ndarray) -> float:
    spline = CubicSpline(np.log(_GAMMAS), curve)
    turns = spline.derivative().roots(extrapolate=False)
    gammas = np.append(GAMMA_RANGE, np.exp(turns[np.isfinite(turns)]))
    return float(gammas[np.argmax(spline(np.log(gammas)))])
