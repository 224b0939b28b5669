"""Preferential attachment given the order in which the nodes arrived, and sums over that order."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import digamma, gammaln, logsumexp

from waxglm.arrays import inverse
from waxglm.pairs.blocks import pair_keys
from waxglm.selection.annealing import Chain
from waxglm.selection.graph import Graph


@dataclass(frozen=True, eq=False)
class Arrivals:
    """The probability of `graph`, order by order. If it is undirected, `q` is 0.

    A newcomer has `a` edges to earlier nodes and `b` from them; without direction, b is 0.
    """

    graph: Graph
    p: float
    q: float
    gamma: float

    def counts(self, order: np.ndarray) -> np.ndarray:
        """Return the a, and the b, of each newcomer in turn. `order` may have several rows."""
        graph, time = self.graph, inverse(order)
        source, target = time[..., graph.source], time[..., graph.target]
        runs = graph.n * np.arange(order.size // graph.n).reshape(*order.shape[:-1], 1)
        places = np.maximum(source, target) + runs + order.size * graph.directed * (source < target)
        return np.bincount(places.ravel(), minlength=2 * order.size).reshape(2, *order.shape)

    def weights(self, t: np.ndarray | int, edges: np.ndarray) -> np.ndarray:
        """Return the total attraction of `t` nodes that have `edges` among them."""
        return (1 if self.graph.directed else 2) * edges + self.gamma * t

    def steps(self, weight: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Return the log-factors of newcomers that meet the attraction `weight`."""
        weight = np.where(weight > 0, weight, 1)  # The first node draws nothing.
        return self.by_count(a, b) + 2 * gammaln(weight) - gammaln(weight + a) - gammaln(weight + b)

    def given(self, order: np.ndarray) -> np.ndarray:
        """Return the log-probability of the graph if the nodes arrived in `order`."""
        a, b = self.counts(order)
        return self.constant + self.steps(self.weights_along(a + b), a, b).sum(axis=-1)

    def weights_along(self, edges: np.ndarray) -> np.ndarray:
        """Return the attraction that each newcomer meets, if they bring `edges` in turn."""
        return self.weights(np.arange(self.graph.n), np.cumsum(edges, axis=-1) - edges)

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
            edges = (a + b).sum(axis=1, keepdims=True) // 2 - a - b
            steps = self.steps(self.weights(size - 1, edges), a, b)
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

    def by_count(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Return the part of a newcomer's log-factor that depends on its a and b alone."""
        k = np.arange(self.graph.degrees.sum(axis=0).max() + 1)
        share = gammaln(k + self.gamma)
        total = (k * np.log(self.p) - share)[a] + gammaln(k + 1)[a + b]
        return total + (k * np.log(self.q) - share)[b] if self.graph.directed else total

    def tangents(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Return, by time, the attraction and the slope of the log-probability in it (rows).

        They are means over the rows of `a` and `b`.
        """
        weight = self.weights_along(a + b)
        b, w = b if self.graph.directed else a, np.where(weight > 0, weight, 1)
        slope = digamma(w + a + b + self.gamma) + digamma(w) - digamma(w + a) - digamma(w + b)
        return np.array([weight, slope]).mean(axis=1)


class OrderChain(Chain):
    """Orders of arrival, under an energy that is linear in the attraction around `tangents`.

    A swap changes the attraction at every time between its two nodes. Under the linear stand-in,
    it involves their neighbours alone. It mixes best if the graph is numbered `by_degree`.
    """

    def __init__(self, arrivals: Arrivals, tangents: np.ndarray, orders: np.ndarray) -> None:
        from waxglm.selection.kernels import timed

        graph, time = arrivals.graph, inverse(orders)
        weight, slope = tangents
        by_time = np.array([np.arange(graph.n), slope.sum() - np.cumsum(slope), weight + 1])
        a, b = counts = arrivals.counts(orders)
        own = timed(a, b, by_time[1], by_time[2], arrivals.gamma, graph.directed)
        self.arrivals = arrivals
        self._energy = (arrivals.by_count(a, b) + own).sum(axis=1)
        self._times = by_time[:, time.T].astype(np.float32, "C")
        counts = np.take_along_axis(counts, time[None], 2)
        self._counts = counts.transpose(2, 0, 1).astype(np.float32, "C")

    @property
    def state(self) -> np.ndarray:  # noqa: D102
        return inverse(self._times[0].T.astype(np.int64))

    def remainder(self) -> np.ndarray:  # noqa: D102
        return self.arrivals.given(self.state) - self._energy

    def _sweeps(self, schedule: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        from waxglm.selection.kernels import reorder

        own, graph = self.arrivals, self.arrivals.graph
        tilt = np.log(own.q / own.p) if graph.directed else 0.0
        model = float(own.gamma), tilt, bool(graph.directed)
        return reorder(self._counts, self._times, graph.neighbours, *model, schedule, rng)
