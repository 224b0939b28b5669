"""A near-linear stand-in for the pass over all unlinked pairs: fewer tiles, with weights.

A k-d tree sorts the nodes by position and by the attributes that the formula reads. Dealing a
cell's nodes into groups, one from each block of neighbours in that order, makes every group a
miniature of the cell. Between two cells, the pairs within like-numbered groups then give any sum
without bias. They use every node equally, which cancels whatever depends on one node at a time,
and the groups' likeness cancels most of the rest.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from waxglm.arrays import inverse
from waxglm.geometry.metrics import NORM_ORDERS, Planar, Spherical
from waxglm.pairs.blocks import CELL_SHIFT, Block, PairSet, distance_cells
from waxglm.pairs.sums import REPLICATES, WHOLE
from waxglm.pairs.tiles import Plan

GOLDEN = (np.sqrt(5) - 1) / 2

# This share of the work is spread evenly over all pairs, so that no kind goes unseen.
_EVEN_SHARE = 0.05
_CELLS_PER_BIN = 16
_LEAF = 24
# A smaller tile would spend more on loading its nodes than on its pairs.
_LEAST_SIDE = 2


class Tree:
    """A k-d tree for each network and mode; a matrix of distances has all nodes at one place.

    Parameters
    ----------
    pairs : PairSet
    attributes : sequence of ndarray
        Further coordinates, which order the nodes and take no part in distance.
    unit : float
        The distance that a difference of 1 in an attribute counts as.
    groups : ndarray, optional
        A code for each node. Then only pairs with equal codes are covered.

    Attributes
    ----------
    order : ndarray
        The nodes in the tree's order.
    """

    def __init__(
        self,
        pairs: PairSet,
        attributes: Sequence[np.ndarray] = (),
        unit: float = 1.0,
        groups: np.ndarray | None = None,
    ) -> None:
        self._pairs, self._space, n, labels = pairs, pairs.space, pairs.n_nodes, pairs.sides
        flat = pairs.space.flat
        if not isinstance(flat, Planar):
            flat = Planar(np.zeros((n, 1)), "euclidean", None)
        self._flat = flat
        unit = float(self._flattened(np.array(unit))) or 1.0
        points = np.vstack([flat.axes, *(unit * values for values in attributes), np.arange(n)])
        if groups is not None:
            labels = labels + 2 * len(pairs.rectangles) * np.unique(groups, return_inverse=True)[1]
        self.order, self._cells, self._axes, roots = _grow(points, labels, len(flat.axes))
        # The pairs lie within each root, or with two modes between it and the next.
        low = np.flatnonzero(np.diff(roots // 2) == 0 if pairs.is_two_mode else roots >= 0)
        self._tops = np.column_stack([low, low + pairs.is_two_mode])
        self._norm, self._sides = float(NORM_ORDERS[flat.metric]), labels % 2
        self._mixed = _grow(points, labels // 2, 0)[0] if pairs.is_two_mode else self.order

    def extreme_pair(self, sign: int) -> np.ndarray:
        """Return, as a column, the farthest pair (`sign` 1) or the closest (-1); or no column."""
        from waxglm.pairs.tree import extreme_pair

        shape = self._cells, self._tops, self._norm, isinstance(self._space, Spherical)
        found = extreme_pair(self._axes, *shape, sign)
        return self.order[np.array([found])[: int(found[0] >= 0)].T]

    def pilot(self, count: int) -> Block:
        """Return about `count` weighted pairs that stand for all those that are not `dyads`.

        Neighbours in a tree's order are near each other. Half of the lags between two nodes are
        therefore spread evenly over the orders of magnitude, and the rest over all lags. With two
        modes, a lag leads from a node of the larger to either side among those of the smaller.
        """
        pairs, order, ways = self._pairs, self._mixed, 1 + self._pairs.is_two_mode
        few, *many = sorted((np.flatnonzero(self._sides[order] == k) for k in range(ways)), key=len)
        sizes = np.diff(self._cells[0][self._tops])[..., 0]
        most, levels = min(sizes.max(initial=1), len(few)) + 1, np.arange(0.5, count) / count
        lag = np.concatenate([most**levels, 1 + (most - 1) * levels]).astype(np.int64)
        draws = count / ways * (np.log1p(1 / lag) / np.log(most) + 1 / (most - 1))
        starts, turns = [few, *many][-1], np.arange(len(lag))
        first = starts[(turns * GOLDEN % 1 * len(starts)).astype(np.int64)]
        second = np.searchsorted(few, first, "right") + np.where(turns % ways, -lag, lag - 1)
        low, high = np.sort(order[[first, few.take(second, mode="clip")]], axis=0)
        keep = (second >= 0) & (second < len(few)) & pairs.is_implicit(low, high)
        weight = np.tile(len(starts) / draws[keep], pairs.multiplicity)
        return replace(pairs.unlinked_block(low[keep], high[keep]), weight=weight)

    def thinned(
        self,
        pilot: Block,
        importance: np.ndarray,
        activity: np.ndarray,
        effort: float,
        work: float,
        seed: int = 0,
    ) -> Plan:
        """Return a plan that visits about `effort` pairs for each unit of their importance.

        A pair's importance is taken to be a falling curve in distance times the `activity` of
        both nodes. The curve is read off the `importance` of the pairs of a `pilot`.
        """
        from waxglm.pairs.tree import cover

        first_cell, edges = distance_cells(self._flat)
        both = activity.take(pilot.ends[0]) * activity.take(pilot.ends[1])
        cell = (self._flattened(pilot.distance).view(np.int64) >> CELL_SHIFT) - first_cell
        place, weight = cell.clip(0, len(edges) - 1) // _CELLS_PER_BIN, pilot.weight * (both > 0)
        ratio = np.minimum(importance / np.maximum(both, 1e-150), 1e100)
        counts, squares = (np.bincount(place, weight * each) for each in (1, ratio**2))
        seen, bins = np.flatnonzero(counts), np.arange(len(edges)) // _CELLS_PER_BIN
        curve = np.full(len(edges), 1 / len(self.order))
        if len(seen):
            heights = np.maximum.accumulate(np.sqrt(squares[seen] / counts[seen])[::-1])[::-1]
            curve = heights[np.maximum(np.searchsorted(seen, bins, "right") - 1, 0)]
        spans = self._cells[0]
        count = np.diff(spans[self._tops]).prod(axis=1).sum() / (2 - self._sides.max())
        active, floor = _activities(spans, activity.take(self.order)), _EVEN_SHARE * work / count
        found, shares = cover(
            self._cells, self._tops, self._norm, active, curve, first_cell, effort, floor
        )
        patches, weights = _patches(spans[found].reshape(-1, 4), shares, seed)
        return Plan(self._pairs, self.order, self._listed, patches, weights, seed)

    @cached_property
    def _listed(self) -> tuple[np.ndarray, np.ndarray]:
        """That of a `Plan`, in which each node is listed with itself too."""
        n, rank, dyads = len(self.order), inverse(self.order).astype(np.int32), self._pairs.dyads
        low, high = rank.take(dyads.low), rank.take(dyads.high)
        ends = np.concatenate([low, high, rank]), np.concatenate([high, low, rank])
        matrix = sparse.csr_array((np.ones(len(ends[0]), bool), ends), (n, n))
        return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)

    def _flattened(self, distance: np.ndarray) -> np.ndarray:
        """Return distances as the tree measures them."""
        return self._space.flattened(distance) * (self._flat is self._space.flat)


def _grow(points: np.ndarray, labels: np.ndarray, dim: int) -> tuple:
    """Return the nodes' order, the cells, the first `dim` axes in order, and the roots' labels."""
    from waxglm.pairs.tree import grow

    first = np.argsort(labels, kind="stable")
    roots = np.flatnonzero(np.diff(labels[first], prepend=-1, append=-1))
    spans, child, boxes = grow(points := points.take(first, axis=1), roots, _LEAF)
    cells = spans, child, np.ascontiguousarray(boxes[:, :dim])
    return points[-1].astype(np.int64), cells, points[:dim], labels[first[roots[:-1]]]


def _activities(spans: np.ndarray, activity: np.ndarray) -> np.ndarray:
    """Return the mean, the root mean square and the greatest `activity` in each span of nodes."""
    values, sizes = np.append(activity, 0), np.diff(spans).ravel()
    total, squares, most = (
        combine.reduceat(each, spans.ravel())[::2]
        for combine, each in ((np.add, values), (np.add, values**2), (np.maximum, values))
    )
    return np.column_stack([total / sizes, np.sqrt(squares / sizes), most])


def _patches(ranges: np.ndarray, shares: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the `patches` and `weights` of a `Plan` that visits `shares` of pairs of ranges.

    Each pair of ranges that is not visited whole is dealt twice, as two independent halves.
    """
    a, a_stop, b, b_stop = ranges.T
    within, smaller = a == b, np.minimum(a_stop - a, b_stop - b)
    whole = (shares >= 0.5) | (within & (smaller <= _LEAF))
    # Within a cell each pair can be met in both orders, and no node may be left out.
    due = np.where(within, np.maximum(shares / 4, 2 / smaller), np.maximum(shares / 2, 1e-300))
    most = np.clip(np.sqrt((a_stop - a) * (b_stop - b)) // _LEAST_SIDE, 1, smaller)
    groups = np.minimum(np.ceil(1 / due), np.where(within, np.inf, most))
    # With under one tile, a far node's pairs would count many times or not at all.
    expected = np.clip(due * groups**2, 1, groups)
    weights = groups**2 / expected / np.where(within, 4, 2)
    groups[whole] = expected[whole] = weights[whole] = 1
    tiles = np.floor(expected + np.random.default_rng(seed).random((2, len(ranges))))
    tiles[1, whole] = 0
    k, half = np.nonzero(tiles.T)
    replicate = np.where(whole[k], WHOLE, k % REPLICATES + half * REPLICATES)
    rows = np.column_stack([ranges[k], groups[k], tiles[half, k], replicate])
    return rows.astype(np.int64), weights[k]
