"""A few thousand weighted distances that stand for all the unlinked pairs.

One pass keeps, for each narrow bin of distance, the count, three moments and both
extremes. Two quadrature rules reproduce those moments. The Lobatto rule (both
extremes and one inner point) does the work, since p <= 1 and separation are decided
at the extremes. The Gauss rule (two inner points) errs to the other side wherever
the fourth derivative keeps its sign, so the gap between the two measures the error.
"""

import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from waxglm.pairs.blocks import Block, PairSet
from waxglm.pairs.sweep import bin_edges, sweep
from waxglm.pairs.thinning import Thinning

_TINY = 1e-9
_NODE_EFFORTS = {True: 10.0, False: 80.0}


@dataclass(frozen=True, eq=False)
class DistanceSummary:
    """The distances between nodes that are observed to have no link in either direction.

    Attributes
    ----------
    pairs : PairSet
        The graph that is summarised.
    edges : ndarray
        The edges of all bins; a bin holds its lower edge.
    bins : ndarray
        The bins in use, in increasing order.
    table : ndarray
        A row for each bin in use, with the figures of `waxglm.pairs.kernels.bin_moments`.
    thinning : Thinning or None
        Which pairs were visited, if not all.
    splits : ndarray or None
        With a thinning: for each bin and run, by how much the run's two independent halves
        differ in the count and in the first moment.
    """

    pairs: PairSet
    edges: np.ndarray
    bins: np.ndarray
    table: np.ndarray
    thinning: Thinning | None = None
    splits: np.ndarray | None = None

    @classmethod
    def of(
        cls, pairs: PairSet, cuts: Iterable[float] = (), thinning: Thinning | None = None
    ) -> "DistanceSummary":
        """Summarise `pairs` in one pass; no bin straddles any of the distances `cuts`."""
        edges, splits = bin_edges(pairs.space, cuts), []

        def thinned(thinning: Thinning) -> Iterator[np.ndarray]:
            for tables in thinning.sweep("add_moments", pairs, edges, (3, len(edges) - 1, 6)):
                splits.append(tables[0, :, :2] - tables[1, :, :2])
                tables[tables[:, :, 0] == 0, 4:] = np.inf, -np.inf
                yield from tables.transpose(0, 2, 1)

        parts = sweep("bin_moments", pairs, edges) if thinning is None else thinned(thinning)
        table = next(parts)
        for part in parts:
            table[:4] += part[:4]
            np.minimum(table[4], part[4], out=table[4])
            np.maximum(table[5], part[5], out=table[5])
        bins = np.flatnonzero(table[0, 1:]) + 1
        by_bin = np.stack(splits, axis=1)[bins] if splits else None
        return cls(pairs, edges, bins, table.T[bins], thinning, by_bin)

    def between(self, low: float, high: float) -> "DistanceSummary":
        """Keep the distances in [low, high); both must have been among the cuts."""
        keep = (self.least >= low) & (self.greatest < high)
        splits = None if self.splits is None else self.splits[keep]
        return replace(self, bins=self.bins[keep], table=self.table[keep], splits=splits)

    @property
    def count(self) -> np.ndarray:
        """The number of unordered pairs in each bin."""
        return self.table[:, 0]

    @property
    def least(self) -> np.ndarray:
        """The shortest distance in each bin."""
        return self.table[:, 4]

    @property
    def greatest(self) -> np.ndarray:
        """The longest distance in each bin."""
        return self.table[:, 5]

    @cached_property
    def lobatto(self) -> Block:
        """Three weighted rows for each bin: its extremes, and a point between them."""
        mean, square, cube = self._moments
        spread = np.maximum(mean - square, 1e-300)
        inner = np.clip((square - cube) / spread, _TINY, 1 - _TINY)
        # Whatever rounding did to the moments, each extreme keeps the weight of its own pair.
        one = 1 / np.maximum(self.count, 2)
        room = np.minimum((mean - one) / inner, (1 - mean - one) / (1 - inner))
        middle = np.maximum(np.minimum(spread / (inner * (1 - inner)), room), 0)
        top = mean - middle * inner
        # A weightless inner point moves onto a distance that some pair really has.
        inner = np.where(middle * self.count < _TINY, 0, inner)
        places = [np.zeros_like(inner), inner, np.ones_like(inner)]
        return self._rule(places, [1 - middle - top, middle, top])

    @cached_property
    def gauss(self) -> Block:
        """Two weighted rows for each bin."""
        mean, square, cube = self._moments
        variance = np.maximum(square - mean**2, _TINY**2)
        lean = (cube - 3 * mean * variance - mean**3) / (2 * variance)
        reach = np.sqrt(variance + lean**2)
        left = np.clip(mean + lean - reach, 0, mean - _TINY**1.5)
        right = np.clip(mean + lean + reach, mean + _TINY**1.5, 1)
        share = (mean - left) / (right - left)
        return self._rule([left, right], [1 - share, share])

    def errors(self, at_lobatto: np.ndarray, at_gauss: np.ndarray) -> np.ndarray:
        """Estimate each bin's error in the sums of functions (columns) given at both rules."""
        gap = self._per_bin(self.lobatto, at_lobatto) - self._per_bin(self.gauss, at_gauss)
        # The Lobatto rule is exact for three pairs or fewer.
        return np.where(self.count[:, None] > 3, gap, 0.0)

    def bends(self, values: np.ndarray) -> np.ndarray:
        """Return each bin's sum of squares that the straight lines of `node_sums` leave out."""
        low, middle, high = values.reshape(3, len(self.bins), values.shape[1])
        inner = self.lobatto[len(self.bins) : 2 * len(self.bins)]
        place = (inner.distance - self.least) / np.maximum(self.greatest - self.least, 1e-300)
        return inner.weight[:, None] * (middle - low - place[:, None] * (high - low)) ** 2

    def finer_cuts(self, rough: np.ndarray, parts: int = 8) -> np.ndarray:
        """Return the present edges, with more that split each of the bins `rough`."""
        inner = np.linspace(self.least[rough], self.greatest[rough], parts + 1)[1:]
        return np.concatenate([self.edges, inner.ravel()])

    def noise(self, values: np.ndarray) -> np.ndarray:
        """Estimate the covariance that thinning gives the sums of functions, as in `node_sums`."""
        if self.splits is None:
            return np.zeros((values.shape[1],) * 2)
        level, slope = self._lines(values)
        level = level + slope * self.edges[self.bins, None]
        gaps = self.splits[:, :, 0].T @ level + self.splits[:, :, 1].T @ slope
        return gaps.T @ gaps

    def node_sums(self, values: np.ndarray, rough: bool = False) -> np.ndarray:
        """Sum functions of distance over each node's summarised pairs, in a second pass.

        `values` has a column per function and a row per row of `lobatto`. If the sums are only
        to be squared and added up, they may be `rough`, which lets a thinning visit fewer pairs.
        """
        count, n = values.shape[1], self.pairs.n_nodes
        lines = np.zeros((2 * len(self.edges) - 2, count + count % 2))
        lines[2 * self.bins, :count], lines[2 * self.bins + 1, :count] = self._lines(values)
        lines = lines.view(complex).T.copy()
        if self.thinning is None:
            total = sum(sweep("node_sums", self.pairs, self.edges, lines))
        else:
            thinning = replace(self.thinning, effort=_NODE_EFFORTS[rough])
            parts = thinning.sweep(
                "add_node_sums", self.pairs, self.edges, (len(lines), 2 * n), lines
            )
            total = np.empty((len(lines), n), complex)
            total[:, thinning.tree.order] = reduce(operator.iadd, parts).view(complex)
        return np.asarray(total).T.copy().view(float)[:, :count]

    def _lines(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each bin's level at 0 and slope: the line that keeps a function's sum and rise."""
        width = (self.greatest - self.least)[:, None]
        low, _, high = values.reshape(3, len(self.bins), values.shape[1])
        sloped = width > _TINY * self.greatest[:, None]
        slope = np.divide(high - low, width, out=np.zeros_like(low), where=sloped)
        slope *= self.pairs.multiplicity
        mean = self.least[:, None] + width * self._moments[0][:, None]
        return self._per_bin(self.lobatto, values) / self.count[:, None] - slope * mean, slope

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The means of t, t**2 and t**3, where t runs from 0 to 1 between a bin's extremes."""
        spread_out = self.greatest > self.least
        width = np.where(spread_out, self.greatest - self.least, 1.0)
        shift = (self.least - self.edges[self.bins]) / width
        m1, m2, m3 = (self.table[:, k] / self.count / width**k for k in (1, 2, 3))
        one = 1 / np.maximum(self.count, 2)
        mean = np.where(spread_out, np.clip(m1 - shift, one, 1 - one), 0.5)
        square = np.clip(m2 - 2 * shift * m1 + shift**2, mean**2, mean)
        cube = np.clip(m3 - 3 * shift * m2 + 3 * shift**2 * m1 - shift**3, 0, square)
        return mean, square, cube

    def _rule(self, places: list[np.ndarray], shares: list[np.ndarray]) -> Block:
        t = np.array(places)
        distance = np.clip(self.least * (1 - t) + self.greatest * t, self.least, self.greatest)
        weight = np.array(shares) * self.count * self.pairs.multiplicity
        return Block(distance.ravel(), np.zeros(distance.size, bool), weight.ravel())

    def _per_bin(self, rule: Block, values: np.ndarray) -> np.ndarray:
        points = len(rule) // max(len(self.bins), 1)
        weighted = rule.weight[:, None] * values
        return weighted.reshape(points, len(self.bins), values.shape[1]).sum(axis=0)
