"""Preferential attachment given the order in which the nodes arrived, and sums over that order."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import digamma, gammaln, logsumexp

from waxglm.pairs.blocks import pair_keys
from waxglm.selection.annealing import Chain
from waxglm.selection.graph import Graph


@dataclass(frozen=True, eq=False)
class Arrivals:
    """The probability of `graph`, order by order. If it is undirected, `q` is 0.

    A newcomer has a links to earlier nodes and b from them; without direction, b is 0.
    """

    graph: Graph
    p: float
    q: float
    gamma: float

    def counts(self, order: np.ndarray) -> np.ndarray:
        """Return each node's a and b (columns)."""
        graph, time = self.graph, np.argsort(order)
        backwards = time[graph.source] > time[graph.target]
        places = 2 * np.where(backwards, graph.source, graph.target) + (~backwards & graph.directed)
        return np.bincount(places, minlength=2 * graph.n).reshape(-1, 2)

    def weights(self, t: np.ndarray | int, links: np.ndarray) -> np.ndarray:
        """Return the total attraction of `t` nodes that have `links` among them."""
        return (1 if self.graph.directed else 2) * links + self.gamma * t

    def steps(self, weight: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Return the log-factors of newcomers that meet the attraction `weight`."""
        own = self.by_count[a, 0] + self.by_count[b, 1] + self.by_count[a + b, 2]
        weight = np.where(weight > 0, weight, 1)  # The first node draws nothing.
        return own + 2 * gammaln(weight) - gammaln(weight + a) - gammaln(weight + b)

    def given(self, order: np.ndarray) -> float:
        """Return the log-probability of the graph if the nodes arrived in `order`."""
        a, b = self.counts(order)[order].T
        return self.constant + self.steps(self.weights_along(a + b), a, b).sum()

    def weights_along(self, links: np.ndarray) -> np.ndarray:
        """Return the attraction that each newcomer meets, if they bring `links` in turn."""
        return self.weights(np.arange(len(links)), np.cumsum(links) - links)

    def exactly(self) -> float:
        """Return the log of the mean over all orders; a step depends only on the set before it."""
        graph, n = self.graph, self.graph.n
        arcs = np.zeros((n, n), np.int64)
        np.add.at(arcs, (graph.source, graph.target), 1)
        out, into = (arcs, arcs.T) if graph.directed else (arcs + arcs.T, 0 * arcs)
        members = (np.arange(1 << n)[:, None] >> np.arange(n) & 1).astype(np.int8)
        sums, sizes = np.zeros(1 << n), members.sum(axis=1)
        for size in range(1, n + 1):
            sets = np.flatnonzero(sizes == size)
            last = np.nonzero(members[sets])[1].reshape(-1, size)
            a, b = (np.take_along_axis(members[sets] @ each.T, last, 1) for each in (out, into))
            links = (a + b).sum(axis=1, keepdims=True) // 2 - a - b
            steps = self.steps(self.weights(size - 1, links), a, b)
            sums[sets] = logsumexp(sums[sets[:, None] ^ (1 << last)] + steps, axis=1)
        return float(self.constant + sums[-1] - gammaln(n + 1))

    @cached_property
    def constant(self) -> float:
        """The part of the log-probability that no order changes."""
        graph = self.graph
        keys = pair_keys(graph.source, graph.target, graph.n, graph.directed)
        repeats = gammaln(np.unique(keys, return_counts=True)[1] + 1).sum()
        stops = (graph.n - 1) * np.log1p(-self.p - self.q)
        return float(stops + gammaln(graph.degrees + self.gamma).sum() - repeats)

    @cached_property
    def by_count(self) -> np.ndarray:
        """The parts of a newcomer's log-factor that depend on a, on b and on a + b (columns)."""
        k = np.arange(self.graph.degrees.sum(axis=0).max() + 1)
        share = gammaln(k + self.gamma)
        incoming = k * np.log(self.q) - share if self.graph.directed else 0 * share
        return np.column_stack([k * np.log(self.p) - share, incoming, gammaln(k + 1)])

    def tangents(self, order: np.ndarray) -> np.ndarray:
        """Return, by time, the attraction and the slope of the log-probability in it (rows)."""
        a, b = self.counts(order)[order].T
        weight = self.weights_along(a + b)
        b, w = b if self.graph.directed else a, np.where(weight > 0, weight, 1)
        slope = digamma(w + a + b + self.gamma) + digamma(w) - digamma(w + a) - digamma(w + b)
        return np.array([weight, slope])


class OrderChain(Chain):
    """An order of arrival, under an energy that is linear in the attraction around `tangents`.

    A swap changes the attraction at every time between its two nodes. Under the linear stand-in,
    it involves their neighbours alone.
    """

    def __init__(self, arrivals: Arrivals, tangents: np.ndarray, order: np.ndarray) -> None:
        weight, slope = tangents
        self.arrivals, self.state, self._counts = arrivals, order.copy(), arrivals.counts(order)
        self._by_time = np.column_stack([slope.sum() - np.cumsum(slope), weight + 1])

    def run(self, schedule: np.ndarray, rng: np.random.Generator) -> np.ndarray:  # noqa: D102
        return self._sweeps(schedule, int(rng.integers(2**63)))

    def remainder(self) -> float:  # noqa: D102
        return self.arrivals.given(self.state) - self._sweeps(np.empty(0), 0)[0]

    def _sweeps(self, schedule: np.ndarray, seed: int) -> np.ndarray:
        from waxglm.selection.kernels import reorder

        arrivals, graph = self.arrivals, self.arrivals.graph
        tables = arrivals.by_count, self._by_time, (float(arrivals.gamma), bool(graph.directed))
        schedule = np.ascontiguousarray(schedule)
        return reorder(
            self.state, self._counts, graph.neighbours, *tables, schedule, np.uint64(seed)
        )
