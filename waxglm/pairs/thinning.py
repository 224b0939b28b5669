"""A near-linear stand-in for the pass over all unlinked pairs: fewer pairs, with weights."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
from scipy.ndimage import median_filter

from waxglm.geometry.metrics import NORM_ORDERS, WGS84_SLACK, Planar, Space, Spherical
from waxglm.pairs.blocks import PairSet
from waxglm.pairs.sweep import bin_grid, kernel_points
from waxglm.pairs.workers import in_threads

_RUNS = 32
_JUMP_WEIGHT = 8
_BATCH_PAIRS = 1 << 15
# In many dimensions, cells rule out few pairs, and the search for the extremes gives up.
_SEARCH_STEPS_PER_NODE = 4


class Tree:
    """A k-d tree over the points of a planar or spherical space.

    Attributes
    ----------
    order : ndarray
        The points in the tree's order.
    space : Space
        The space in that order.
    """

    def __init__(self, space: Space) -> None:
        from waxglm.pairs.tree import extreme_pair, grow

        assert isinstance(space, Planar | Spherical)
        flat = space.chords if isinstance(space, Spherical) else space
        axes = flat.axes.copy()
        self.order, *cells = grow(axes)
        self.space = replace(space, values=axes.T) if flat is space else space.take(self.order)
        self.shape = tuple(cells), float(NORM_ORDERS[flat.metric]), flat is not space
        most = _SEARCH_STEPS_PER_NODE * len(space)
        self.extremes = np.array([extreme_pair(axes, *self.shape, sign, most) for sign in (-1, 1)])

    @property
    def is_exact(self) -> bool:
        """Whether `span` is the least and the greatest distance, and not just beyond them."""
        return bool((self.extremes >= 0).all()) and self.space.metric != "wgs84"

    @cached_property
    def span(self) -> tuple[float, float]:
        """Two distances between which all others lie."""
        found = self.space.distances(*self.extremes.T)
        found *= 1 + np.array([-2, 2]) * WGS84_SLACK * (self.space.metric == "wgs84")
        low, high = np.where(self.extremes[:, 0] >= 0, found, [0, self.space.bound])
        return float(low), float(high)

    def flat(self, distance: np.ndarray) -> np.ndarray:
        """Return distances as the tree measures them: on a sphere, as chords."""
        if not isinstance(self.space, Spherical):
            return distance
        return 2 * np.sin(np.minimum(distance / (2 * self.space.radius), np.pi / 2))


@dataclass(frozen=True, eq=False)
class Thinning:
    """Which of the unlinked pairs to visit: more of them wherever the sums need it.

    Attributes
    ----------
    effort : float
        About how many pairs to visit for each link, and for each unit of `variation`.
    knots, variation : ndarray
        Increasing distances, and how much the functions to be summed vary from each onwards.
    """

    tree: Tree
    effort: float
    knots: np.ndarray = field(default_factory=lambda: np.array([0.0, 1.0]))
    variation: np.ndarray = field(default_factory=lambda: np.zeros(2))

    def aimed_at(self, distance: np.ndarray, values: np.ndarray, effort: float) -> "Thinning":
        """Return a thinning for summing the functions (columns) with `values` at `distance`."""
        knots, rows = np.unique(self.tree.flat(distance), return_index=True)
        if len(knots) < 2:
            return replace(self, effort=effort)
        steps = np.linalg.norm(np.diff(np.nan_to_num(values[rows]).clip(-1e6, 1e6), axis=0), axis=1)
        # Shifts cancel most of a smooth change, and far less of a jump.
        slopes = steps / np.diff(knots)
        steps *= np.where(slopes > 10 * median_filter(slopes, 5), _JUMP_WEIGHT, 1)
        return Thinning(self.tree, effort, knots, np.append(np.cumsum(steps[::-1])[::-1], 0))

    def sweep(
        self, kernel: str, pairs: PairSet, edges: np.ndarray, shape: tuple, *extra: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Let the named kernel add the visited pairs to an array of `shape`, once for each run."""
        from waxglm.pairs.tree import plan

        tree = self.tree
        rank = np.empty(pairs.n_nodes, np.int32)
        rank[tree.order] = np.arange(pairs.n_nodes)
        low, high = rank[pairs.dyads.low], rank[pairs.dyads.high]
        ends = np.column_stack([np.minimum(low, high), np.maximum(low, high)])
        rows = plan(*tree.shape, ends, tree.extremes, self.effort, self.knots, self.variation)
        sizes = np.maximum(rows[:, 1] - rows[:, 0], rows[:, 3] - rows[:, 2]).astype(np.int64)
        work = np.concatenate([[0], np.cumsum(sizes * rows[:, 4])])
        cuts = np.searchsorted(
            work, np.arange(0, work[-1], min(_BATCH_PAIRS, work[-1] / _RUNS / 4))
        )
        batches = [
            (rows[start:stop], work[stop] - work[start])
            for start, stop in pairwise(np.unique([*cuts, len(rows)]))
        ]
        # Every run takes batches from all over, so the runs' errors are alike and independent.
        runs = [batches[k::_RUNS] for k in range(min(_RUNS, len(batches)))]
        arguments = (bin_grid(pairs.space, edges), *extra)
        return in_threads(partial(self._run, kernel, ends, shape, arguments), runs, "pairs")

    def _run(
        self, kernel: str, ends: np.ndarray, shape: tuple, arguments: tuple, batches: list
    ) -> np.ndarray:
        from waxglm.pairs import kernels
        from waxglm.pairs.tree import list_pairs

        space, total = self.tree.space, np.zeros(shape)
        for rows, room in batches:
            first, second, runs = list_pairs(rows, ends, room)
            if space.metric == "wgs84":
                distance = space.distances(first, second)
            else:
                distance = kernels.distances(first, second, kernel_points(space))
            getattr(kernels, kernel)(total, first, second, distance, runs, *arguments)
        return total
