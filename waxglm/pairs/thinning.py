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
from waxglm.pairs.tiles import Plan

GOLDEN = (np.sqrt(5) - 1) / 2

# This share of the work is spread evenly over all pairs, so that no kind goes unseen.
_EVEN_SHARE = 0.05
_CELLS_PER_BIN = 16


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
        self._flat = (
            flat if isinstance(flat, Planar) else Planar(np.zeros((n, 1)), "euclidean", None)
        )
        unit = float(self._flattened(np.array(unit))) or 1.0
        axes = np.vstack([self._flat.axes, *(unit * values for values in attributes)])
        if groups is not None:
            labels = labels + 2 * len(pairs.rectangles) * np.unique(groups, return_inverse=True)[1]
        self.order, self._cells, self._axes, roots = _grow(axes, labels, len(self._flat.axes))
        # The pairs lie within each root, or with two modes between it and the next.
        low = np.flatnonzero(np.diff(roots // 2) == 0 if pairs.is_two_mode else roots >= 0)
        self._tops = np.column_stack([low, low + pairs.is_two_mode])
        self._norm, self._sides = float(NORM_ORDERS[self._flat.metric]), labels % 2
        self._mixed = _grow(axes, labels // 2, 0)[0] if pairs.is_two_mode else self.order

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
        from waxglm.pairs.tree import activities, cover, patches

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
        active = activities(self._cells, activity.take(self.order))
        count = np.diff(self._cells[0][self._tops]).prod(axis=1).sum() / (2 - self._sides.max())
        floor, shape = _EVEN_SHARE * work / count, (self._cells, self._tops, self._norm)
        found = cover(*shape, active, (curve, first_cell), effort, floor)
        return Plan(  # type: ignore[call-arg]
            self._pairs, self.order, self._listed, *patches(shape[0][0], *found, seed), seed
        )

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


def _grow(axes: np.ndarray, labels: np.ndarray, dim: int) -> tuple:
    """Return the nodes' order, the cells, the first `dim` axes in order, and the roots' labels."""
    from waxglm.pairs.tree import grow

    first = np.argsort(labels, kind="stable")
    roots = np.flatnonzero(np.diff(labels[first], prepend=-1, append=-1))
    order, spans, child, boxes = grow(axes := axes.take(first, axis=1), roots)
    cells = spans, child, np.ascontiguousarray(boxes[:, :dim])
    return first.take(order), cells, axes[:dim], labels[first[roots[:-1]]]
