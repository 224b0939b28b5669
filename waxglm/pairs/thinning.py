"""A near-linear stand-in for the pass over all unlinked pairs: fewer tiles, with weights.

A k-d tree sorts the nodes by position and by the attributes that the formula reads. Dealing a
cell's nodes into groups, one from each block of neighbours in that order, makes every group a
miniature of the cell. Between two cells, the pairs within like-numbered groups then give any sum
without bias. They use every node equally, which cancels whatever depends on one node at a time,
and the groups' likeness cancels most of the rest.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from waxglm.geometry.metrics import NORM_ORDERS, Planar, Space, Spherical
from waxglm.pairs.blocks import CELL_SHIFT, Block, PairSet, distance_cells
from waxglm.pairs.tiles import Plan

GOLDEN = (np.sqrt(5) - 1) / 2

# In many dimensions, cells rule out few pairs, and the search for the extremes gives up.
_SEARCH_STEPS_PER_NODE = 4
# This share of the work is spread evenly over all pairs, so that no kind goes unseen.
_EVEN_SHARE = 0.05
_CELLS_PER_BIN = 16


class Tree:
    """A k-d tree over the points of a space; a matrix of distances has them all at one place.

    Parameters
    ----------
    space : Space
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
        space: Space,
        attributes: Sequence[np.ndarray] = (),
        unit: float = 1.0,
        groups: np.ndarray | None = None,
    ) -> None:
        from waxglm.pairs.tree import grow

        self._space, n = space, len(space)
        flat = space.flat
        self._flat = (
            flat if isinstance(flat, Planar) else Planar(np.zeros((n, 1)), "euclidean", None)
        )
        unit = float(self._flattened(np.array(unit))) or 1.0
        axes = np.vstack([self._flat.axes, *(unit * values for values in attributes)])
        first, self._roots = np.arange(n), np.array([0, n])
        if groups is not None:
            first = np.argsort(groups, kind="stable")
            self._roots = np.flatnonzero(np.diff(groups[first], prepend=np.nan, append=np.nan))
            axes = np.ascontiguousarray(axes[:, first])
        order, spans, child, boxes = grow(axes, self._roots)
        dim, self._n_pairs = len(self._flat.axes), np.sum(np.diff(self._roots) ** 2.0) / 2
        self._empty: Plan | None = None
        self.order, self._axes = first.take(order), axes[:dim]
        self._cells = spans, child, np.ascontiguousarray(boxes[:, :dim])
        self._norm = float(NORM_ORDERS[self._flat.metric])

    def extreme_pair(self, sign: int) -> np.ndarray:
        """Return, as a column, the farthest pair (`sign` 1) or the closest (-1); or no column."""
        from waxglm.pairs.tree import extreme_pair

        shape = self._cells, self._norm, isinstance(self._space, Spherical)
        found = extreme_pair(self._axes, *shape, sign, _SEARCH_STEPS_PER_NODE * len(self.order))
        return self.order[np.array([found])[: int(found[0] >= 0)].T]

    def pilot(self, pairs: PairSet, count: int) -> Block:
        """Return about `count` weighted pairs that stand for all those that are not `dyads`.

        Neighbours in the tree's order are near each other. Half of the lags between two nodes
        are therefore spread evenly over the orders of magnitude, and the rest over all lags.
        """
        n, most = pairs.n_nodes, max(int(np.diff(self._roots).max()), 2)
        levels = (np.arange(count // 2) + 0.5) / (count // 2)
        lag = np.concatenate([most**levels, 1 + (most - 1) * levels]).astype(np.int64)
        draws = count // 2 * (np.log1p(1 / lag) / np.log(most) + 1 / (most - 1))
        first = (np.arange(len(lag)) * GOLDEN % 1 * (n - lag)).astype(np.int64)
        source, target = self.order[first], self.order[first + lag]
        keep = ~pairs.is_listed(source, target)
        block = pairs.unlinked_block(source[keep], target[keep])
        return replace(block, weight=np.tile(((n - lag) / draws)[keep], pairs.multiplicity))

    def thinned(
        self,
        pairs: PairSet,
        pilot: Block,
        importance: np.ndarray,
        activity: np.ndarray,
        effort: float,
        work: float,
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
        curve = np.full(len(edges), 1 / max(pairs.n_nodes, 1))
        if len(seen):
            heights = np.maximum.accumulate(np.sqrt(squares[seen] / counts[seen])[::-1])[::-1]
            curve = heights[np.maximum(np.searchsorted(seen, bins, "right") - 1, 0)]
        active = activities(self._cells, activity.take(self.order))
        floor = _EVEN_SHARE * work / max(pilot.weight.sum(), self._n_pairs)
        shape = self._cells, len(self._roots) - 1, self._norm
        rows, weights = patches(
            self._cells[0], *cover(*shape, active, (curve, first_cell), effort, floor)
        )
        return replace(self._plan(pairs), patches=rows, weights=weights)

    def _plan(self, pairs: PairSet) -> Plan:
        """Return a plan with no patches, in which each node is listed with itself too."""
        if self._empty is None:
            n, rank = pairs.n_nodes, np.empty(pairs.n_nodes, np.int32)
            rank[self.order] = everyone = np.arange(n, dtype=np.int32)
            low, high = rank.take(pairs.dyads.low), rank.take(pairs.dyads.high)
            ends = np.concatenate([low, high, everyone]), np.concatenate([high, low, everyone])
            matrix = sparse.csr_array((np.ones(len(ends[0]), bool), ends), (n, n))
            listed = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
            self._empty = Plan(pairs, self.order, listed, np.empty((0, 7), np.int64), np.empty(0))
        return self._empty

    def _flattened(self, distance: np.ndarray) -> np.ndarray:
        """Return distances as the tree measures them."""
        return self._space.flattened(distance) * (self._flat is self._space.flat)
