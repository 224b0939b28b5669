"""Drawing independent edges given that they connect the nodes, whatever their direction."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from waxglm.errors import DataError, EstimationError
from waxglm.pairs.blocks import COMPILE_FROM_PAIRS, incidence, pair_keys
from waxglm.parallel import in_threads
from waxglm.seeds import streams

MAX_CHAIN_PAIRS = 12_500_000
_MOST_SWEEPS = 1 << 13


class Unconnectable(DataError):
    """The pairs that can link do not connect the nodes."""


def components(n: int, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Number the parts that edges leave `n` nodes in, and return each node's."""
    graph = sparse.coo_array((np.ones(len(source), bool), (source, target)), (n, n))
    return connected_components(graph, directed=False)[1]


def count_components(n: int, source: np.ndarray, target: np.ndarray) -> int:
    """Return the number of `components`."""
    return int(components(n, source, target).max()) + 1


def require_few_pairs(count: int) -> None:
    """Refuse a chain on more than `MAX_CHAIN_PAIRS`."""
    if count > MAX_CHAIN_PAIRS:
        raise DataError(
            f"connected=True runs a Markov chain over all the pairs, up to {MAX_CHAIN_PAIRS:,} "
            f"(5,000 nodes); there are {count:,}. Use fewer nodes, or leave it out."
        )


def by_rejection(
    draw: Callable[[], np.ndarray], n: int, n_pairs: int, parts: int = 1
) -> np.ndarray | None:
    """Return the first of a few draws that joins `n` nodes in `parts`, unless the pairs are few."""
    for _ in range(0 if n_pairs < COMPILE_FROM_PAIRS else 5 if n_pairs <= MAX_CHAIN_PAIRS else 30):
        if (found := count_components(n, *(ends := draw()))) == parts:
            return ends
        if found > parts + 11:
            break
    require_few_pairs(n_pairs)
    return None


class Draws(NamedTuple):
    """Successive graphs (rows): which pairs are `linked`, and which of those are `bridges`."""

    linked: sparse.csr_array
    bridges: sparse.csr_array

    @property
    def last(self) -> np.ndarray:
        """The edges of the last graph."""
        return self.linked.indices[self.linked.indptr[-2] :]


@dataclass(frozen=True, eq=False)
class Chain:
    """A Markov chain on the connected graphs, in which each pair has the probability `p`.

    `pairs` has their ends, as two rows; and then, node by node, where a node's pairs start, their
    other nodes, and their numbers. They may be those of several networks, or `parts`, of which
    each is then connected.
    """

    pairs: tuple[np.ndarray, ...]
    p: np.ndarray
    parts: int = 1

    @classmethod
    def of(
        cls, n: int, source: np.ndarray, target: np.ndarray, p: np.ndarray, parts: int = 1
    ) -> "Chain":
        """Index the pairs of `n` nodes."""
        ends = np.array([source, target], np.int32)
        order, starts = incidence(ends.ravel(), n)
        own = (order % len(p)).astype(np.int32)
        return cls((ends, starts, ends[::-1].ravel()[order], own), p, parts)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Return the numbers of the edges of one graph, from a chain of its own."""
        return np.sort(self.run(self._tree, self.length, 1, rng).last)

    def run(
        self,
        first: np.ndarray,
        skipped: int,
        kept: int,
        rng: np.random.Generator,
        bridges: bool = False,
    ) -> Draws:
        """Sweep from the edges `first`, and return the `kept` graphs that follow the `skipped`."""
        from waxglm.pairs.bridges import run

        first = np.ascontiguousarray(first, np.int64)
        edges, starts, flags = run(self.pairs, *self._rates, first, skipped, kept, bridges, rng)
        ones, shape = np.ones(len(edges)), (kept, len(self.p))
        return Draws(*(sparse.csr_array((x, edges, starts), shape) for x in (ones, 1.0 * flags)))

    @cached_property
    def length(self) -> int:
        """The sweeps after which a chain has forgotten its start.

        Two chains start from the likeliest tree and from a random one. They run until they agree,
        and have each been through many times the span over which their graphs are correlated.
        """
        rng, sweeps = np.random.default_rng(0), 32
        features = np.log(np.clip(self.p, 1e-300, 1))[:, None] ** np.arange(3)
        states = [self._tree, self._spanning(1 + rng.random(len(self.p)))]
        while (sweeps := 2 * sweeps) <= _MOST_SWEEPS:
            runs = self.both(states, sweeps // 4, sweeps, rng)
            states, traces = [r.last for r in runs], np.array([r.linked @ features for r in runs])
            if 15 * (span := correlation_time(traces)) < sweeps:
                return int(20 + 10 * span)
        raise EstimationError(
            f"The chain on connected graphs had not settled after {_MOST_SWEEPS:,} sweeps. The "
            "model may be very far from ever being connected; use a higher q or a longer scale."
        )

    def both(
        self, states: list, skipped: int, kept: int, rng: np.random.Generator, bridges: bool = False
    ) -> list[Draws]:
        """Do as `run` from several `states` at once."""
        tasks = list(zip(states, streams(rng, len(states)), strict=True))
        runs = in_threads(lambda t: self.run(t[0], skipped, kept, t[1], bridges), tasks, "chains")
        return list(runs)

    def log_probability(self, rng: np.random.Generator) -> float:
        """Estimate the log of the probability that independent edges connect the nodes.

        The logs of p along one tree are raised to 0, which makes it certain. On the way, its
        derivative by one of them is the probability that the pair is a bridge.
        """
        tree, total = self._tree, 0.0
        logs, states = np.log(self.p[tree]), [tree, tree]
        sweeps = int(np.clip(4e4 / len(tree), 30, 400))
        for place, weight in zip(*np.polynomial.legendre.leggauss(10), strict=True):
            p = self.p.copy()
            p[tree] = np.exp(logs * (1 + place) / 2)
            runs = replace(self, p=p).both(states, 15, sweeps, rng, True)
            states = [run.last for run in runs]
            total += weight / 2 * np.mean([run.bridges.mean(axis=0)[tree] @ logs for run in runs])
        return float(total)

    @cached_property
    def _rates(self) -> tuple[np.ndarray, np.ndarray]:
        p = np.minimum(self.p, 1 - 1e-12)
        return p / (1 - p), np.cumsum(-np.log1p(-p))

    @cached_property
    def _tree(self) -> np.ndarray:
        return self._spanning(1 - np.log(np.clip(self.p, 1e-320, 1)))

    def _spanning(self, cost: np.ndarray) -> np.ndarray:
        """Return the tree of possible edges with the least `cost`."""
        (source, target), starts, *_ = self.pairs
        n, possible = len(starts) - 1, np.flatnonzero(self.p > 0)
        count = 20 * n
        while True:  # The cheapest pairs are usually enough.
            some = possible
            if count < len(possible):
                some = possible[np.argpartition(cost[possible], count)[:count]]
            keys = pair_keys(source[some], target[some], n, True)
            keys, first = np.unique(keys, return_index=True)
            ends = np.array(np.divmod(keys, n), np.int32)
            graph = sparse.csr_array((cost[some[first]], ends), (n, n))
            tree = minimum_spanning_tree(graph).tocoo()
            if tree.nnz == n - self.parts:
                return some[first[np.searchsorted(keys, pair_keys(tree.row, tree.col, n, True))]]
            if len(some) == len(possible):
                raise Unconnectable(
                    "No graph of this model is connected: the pairs that can link leave the nodes "
                    f"in {n - tree.nnz:,} parts. Use a curve that reaches further, no truncation, "
                    "or only the nodes of one part."
                )
            count *= 8


def correlation_time(traces: np.ndarray) -> float:
    """Return the longest integrated autocorrelation time of the features of some chains.

    The axes of `traces` are chains, steps and features. Chains that disagree make it long.
    """
    varies = np.ptp(traces, axis=(0, 1)) > 1e-9 * np.abs(traces).max(axis=(0, 1))
    centred, steps = (traces - traces.mean(axis=(0, 1)))[..., varies], traces.shape[1]
    spectrum = np.abs(np.fft.rfft(centred, 2 * steps, axis=1)) ** 2
    covariance = np.fft.irfft(spectrum.sum(axis=0), axis=0)[: steps - steps % 2]
    twos = (covariance[::2] + covariance[1::2]) / covariance[0]
    times = 2 * (twos * np.logical_and.accumulate(twos > 0)).sum(axis=0) - 1
    return float(times.max(initial=1))
