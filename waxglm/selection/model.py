"""What a random graph model offers, and what the built-in ones share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import Field, asdict, dataclass
from numbers import Real
from typing import Any, ClassVar, Protocol, Self, runtime_checkable

import numpy as np
from scipy.optimize import brentq

from waxglm.errors import DataError, check_count, check_number, plural, quote
from waxglm.network.network import Network
from waxglm.seeds import Seed, generator
from waxglm.selection.graph import Graph, GraphLike

MAX_SIMULATED_NODES = 10_000_000


@dataclass(frozen=True)
class Score:
    """The log-probability, in nats, that a model gives a graph.

    Attributes
    ----------
    llf : float
        The value, or its estimate from the forward runs, which errs low.
    n_edges : int
        The graph's links.
    low, high : float
        A bracket around it: the forward and reverse estimates, and two standard errors more.
    reverse : float
        The estimate from the reverse runs, which errs high.
    sd : float
        The standard deviation of the forward runs.
    method : {"exact", "annealing", "thinning"}
        "thinning" is for a fit to a network too large to visit all its pairs. Its `llf` is the
        low end of the bracket.
    """

    llf: float
    n_edges: int
    low: float
    high: float
    reverse: float
    sd: float
    method: str

    @classmethod
    def exact(cls, llf: float, n_edges: int) -> "Score":
        """Return the score of a known log-probability, for a graph with `n_edges` links."""
        llf = float(llf)
        return cls(llf, n_edges, llf, llf, llf, 0.0, "exact")

    @property
    def bits(self) -> float:
        """The score in bits per edge; lower is better."""
        return bits_per_edge(self.llf, self.n_edges)

    @property
    def bracket(self) -> tuple[float, float]:
        """The bracket in bits per edge, the lower end first."""
        return bits_per_edge(self.high, self.n_edges), bits_per_edge(self.low, self.n_edges)


def bits_per_edge(llf: float, n_edges: int) -> float:
    """Turn a log-probability in nats into a code length; without edges there is none."""
    return float(0.0 - llf / np.log(2) / n_edges) if n_edges else np.nan


@runtime_checkable
class GraphModel(Protocol):
    """What `rank_models` needs of a model. Any class with these members will do.

    Its probabilities must be those of labelled simple graphs, must not change when the nodes
    are relabelled, and must sum to at most 1.
    """

    @classmethod
    def fit(cls, graph: Network, seed: Seed = None) -> Self:
        """Return the model whose parameters make `graph` most likely."""

    @property
    def params(self) -> dict[str, float]:
        """The free parameters by name; AIC and BIC count them."""

    def score(self, graph: Network, seed: Seed = None) -> Score:
        """Return the log-probability of `graph`."""

    def simulate(self, n: int, seed: Seed = None) -> Network:
        """Draw a graph with `n` nodes."""


class BuiltIn(ABC):
    """The checks and conversions around a model that works on a `Graph`."""

    __dataclass_fields__: ClassVar[dict[str, Field]]  # Its fields are its parameters.
    title: ClassVar[str]
    max_nodes: ClassVar[float] = np.inf
    max_links: ClassVar[float] = np.inf
    directed: bool

    @classmethod
    @abstractmethod
    def fit(cls, graph: GraphLike, seed: Seed = None) -> Self:
        """Return the most likely model for a graph."""

    @property
    def params(self) -> dict[str, float]:
        """The free parameters, by name."""
        return {k: v for k, v in asdict(self).items() if k != "directed" and v is not None}

    @property
    def at_boundary(self) -> tuple[str, ...]:
        """The parameters that lie at an end of the range that `fit` searches."""
        return ()

    def score(
        self, graph: GraphLike, seed: Seed = None, *, effort: float = 1.0, n_jobs: int | None = None
    ) -> Score:
        """Return the log-probability of a graph at these parameters.

        Parameters
        ----------
        graph : Network or networkx.Graph
            Directed if the model is.
        seed : int or numpy.random.Generator, optional
            For annealing, where there is no exact way.
        effort : float
            Multiplies the length of the annealing runs, which narrows the bracket.
        n_jobs : int, optional
            The most workers for annealing, which changes no result; by default all cores.

        Returns
        -------
        Score
            In nats, with ``bits`` per edge.
        """
        own = self.checked(graph, least_edges=0)
        if own.directed != self.directed:
            kinds = ("directed", "undirected") if self.directed else ("undirected", "directed")
            raise DataError(
                f"The model is {kinds[0]} and the graph {kinds[1]}, and the two kinds of score "
                "cannot be mixed. Fit the model to this graph, or give it matching parameters."
            )
        return self._score(own, generator(seed), check_number("effort", effort, True), n_jobs)

    def simulate(self, n: int, seed: Seed = None, *, multigraph: bool = False) -> Any:
        """Draw a graph, with its nodes numbered at random.

        Parameters
        ----------
        n : int
            The number of nodes.
        seed : int or numpy.random.Generator, optional
        multigraph : bool
            Keep the loops and repeated links that `PowerLaw` and `PreferentialAttachment` can
            make. By default loops are dropped and repeats merged.

        Returns
        -------
        Network, or networkx.MultiGraph or MultiDiGraph if `multigraph`
        """
        rng, name = generator(seed), f"simulated {self.title} graph"
        graph = self.draw(check_count("n", n, 2, MAX_SIMULATED_NODES), rng).shuffled(rng)
        return graph.multigraph(name) if multigraph else graph.network(name)

    @classmethod
    def checked(cls, graph: GraphLike, least_edges: int = 1) -> Graph:
        """Return a graph's arrays, if this model can take it.

        :meta private:
        """
        own = Graph.of(graph)
        if own.n < 2 or own.e < least_edges:
            raise DataError(
                f"The graph is empty: it has {plural(own.n, 'node')} and {plural(own.e, 'link')}, "
                "so there is nothing to explain. Check that the links were loaded."
            )
        if own.n > cls.max_nodes or own.e > cls.max_links:
            raise DataError(
                f"The {cls.title} model takes at most {cls.max_nodes:,} nodes and "
                f"{cls.max_links:,} links, and the graph has {own.n:,} and {own.e:,}. Use the "
                'models with closed forms, as in models=["er", "prg_shift", "prg_zero"].'
            )
        return own

    @abstractmethod
    def draw(self, n: int, rng: np.random.Generator) -> Graph:
        """Run the process once.

        :meta private:
        """

    @abstractmethod
    def _score(
        self, graph: Graph, rng: np.random.Generator, effort: float, n_jobs: int | None
    ) -> Score: ...


def check_probability(name: str, value: object, ends: bool = False) -> None:
    """Raise unless `value` lies between 0 and 1, which may themselves be allowed as `ends`."""
    if not isinstance(value, Real) or not (0 < float(value) < 1 or (ends and value in (0, 1))):
        kind = "from 0 to 1" if ends else "above 0 and below 1"
        raise DataError(f"{name}={quote(value)} is a probability, and must be {kind}.")


def falling_root(falling: Callable[[float], float], low: float, high: float) -> float:
    """Return where a function falls through 0, or the end of the range that comes closest."""
    return low if falling(low) <= 0 else high if falling(high) >= 0 else brentq(falling, low, high)
