"""A graph as the models see it: numbered nodes and edges, and nothing else."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd

from waxglm.arrays import inverse
from waxglm.errors import DataError, plural
from waxglm.network.network import Network
from waxglm.pairs.blocks import count_pairs, incidence

if TYPE_CHECKING:
    import networkx as nx

# What the models fit and score.
GraphLike: TypeAlias = "Network | nx.Graph | Graph"


def as_network(graph: object) -> Network:
    """Return a `Network` or a networkx graph as a `Network` in which every pair was observed."""
    if hasattr(graph, "adjacency"):
        graph = Network.from_networkx(graph)
    if not isinstance(graph, Network):
        raise DataError(
            f"The graph must be a Network or a networkx graph, not a {type(graph).__name__}. "
            "See read_network and Network.from_matrix."
        )
    if graph.modes is not None:
        raise DataError(
            "The graph models let any two nodes link, which those of a two-mode network cannot. "
            "Fit it with glm, and weigh the fits with compare."
        )
    if count := len(graph.unobserved):
        raise DataError(
            f"Graph models give the chance of a whole graph, but this one has "
            f"{plural(count, 'unobserved pair')}. Keep the nodes whose pairs were all observed, "
            "with net.subset(ids)."
        )
    return graph


@dataclass(frozen=True, eq=False)
class Graph:
    """`n` nodes, and edges from `source` to `target`. Only a simulated one has loops or repeats."""

    n: int
    source: np.ndarray
    target: np.ndarray
    directed: bool

    @classmethod
    def of(cls, graph: object) -> "Graph":
        """Number the nodes of a `Network` or a networkx graph."""
        if isinstance(graph, Graph):
            return graph
        network = as_network(graph)
        return cls(network.n_nodes, *network.edge_positions(), network.directed)

    @property
    def e(self) -> int:
        """The number of edges."""
        return len(self.source)

    @property
    def n_pairs(self) -> int:
        """The number of pairs; ordered ones if directed."""
        return count_pairs(self.n, self.directed)

    @cached_property
    def degrees(self) -> np.ndarray:
        """A row of the nodes' degrees; if directed, one of indegrees and one of outdegrees."""
        both = np.array([np.bincount(end, minlength=self.n) for end in (self.target, self.source)])
        return both if self.directed else both.sum(axis=0, keepdims=True)

    @cached_property
    def neighbours(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where each node's neighbours start, the neighbours, and 1 for an arc that comes in."""
        order, starts = incidence(np.append(self.source, self.target), self.n)
        others = np.append(self.target, self.source)[order].astype(np.uint32)
        return starts.astype(np.uint32), others, (order >= self.e) & self.directed

    def by_degree(self) -> "Graph":
        """Return the graph with its nodes numbered from the highest degree down."""
        label = inverse(np.argsort(-self.degrees.sum(axis=0), kind="stable"))
        return Graph(self.n, label[self.source], label[self.target], self.directed)

    def shuffled(self, rng: np.random.Generator) -> "Graph":
        """Return the graph with its nodes numbered at random, and its edges sorted."""
        label = rng.permutation(self.n)
        ends = label[np.array([self.source, self.target], np.int64)]
        ends = ends if self.directed else np.sort(ends, axis=0)
        source, target = ends[:, np.lexsort(ends[::-1])]
        return Graph(self.n, source, target, self.directed)

    def network(self, name: str) -> Network:
        """Return the graph without its loops and repeats."""
        edges = pd.DataFrame({"source": self.source, "target": self.target})
        return Network(pd.DataFrame(index=range(self.n)), edges, directed=self.directed, name=name)

    def multigraph(self, name: str) -> "nx.MultiGraph":
        """Return the whole graph, for networkx."""
        import networkx as nx

        graph = (nx.MultiDiGraph if self.directed else nx.MultiGraph)(name=name)
        graph.add_nodes_from(range(self.n))
        graph.add_edges_from(zip(self.source.tolist(), self.target.tolist(), strict=True))
        return graph
