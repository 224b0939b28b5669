"""The pairs of a located graph, a block at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from waxglm.geometry.metrics import Space

BLOCK_PAIRS = 1 << 18
# Below this, visiting every pair takes less time than loading compiled kernels.
COMPILE_FROM_PAIRS = 20_000


@dataclass(frozen=True, eq=False)
class Block:
    """Rows that each stand for one node pair, or for `weight` pairs at one distance.

    `source` and `target` are node indices, where known. A block that holds the
    pair (i, j) of a directed graph holds (j, i) too, unless it was filtered.
    """

    distance: np.ndarray
    linked: np.ndarray
    weight: np.ndarray
    source: np.ndarray | None = None
    target: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.linked)

    def __getitem__(self, rows: np.ndarray | slice) -> "Block":
        return Block(**{name: v[rows] for name, v in vars(self).items() if v is not None})


def unit_weights(count: int) -> np.ndarray:
    """Return `count` ones that take no memory."""
    return np.broadcast_to(1.0, count)


def upper_pairs(n: int, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
    """List the pairs i < j < n with start <= i < stop, in row order."""
    rows = np.arange(start, stop)
    counts = n - 1 - rows
    first = np.repeat(rows, counts)
    second = np.arange(len(first)) - np.repeat(np.cumsum(counts) - counts - rows - 1, counts)
    return first, second


def row_ranges(n: int, pairs_each: int) -> list[tuple[int, int]]:
    """Split the rows of an n x n upper triangle into runs of about `pairs_each` pairs."""
    ends = np.cumsum(np.arange(n - 1, 0, -1))
    inner = np.searchsorted(ends, np.arange(pairs_each, ends[-1], pairs_each)) + 1
    cuts = np.unique([0, *inner, n - 1]).tolist()
    return list(pairwise(cuts))


@dataclass(frozen=True, eq=False)
class PairSet:
    """All pairs of the points of `space`, of which `source` -> `target` are linked.

    The links are distinct and none is a loop.
    """

    space: Space
    source: np.ndarray
    target: np.ndarray
    directed: bool

    @classmethod
    def unlinked(cls, space: Space, directed: bool = False) -> "PairSet":
        """Return the pairs of `space`, with no links."""
        return cls(space, np.empty(0, np.int64), np.empty(0, np.int64), directed)

    @property
    def n_nodes(self) -> int:
        """The number of nodes."""
        return len(self.space)

    @property
    def n_pairs(self) -> int:
        """The number of pairs; ordered ones in a directed graph."""
        return self.n_nodes * (self.n_nodes - 1) // 2 * self.multiplicity

    @property
    def multiplicity(self) -> int:
        """How many pairs two nodes make."""
        return 2 if self.directed else 1

    @cached_property
    def dyads(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The i < j with a link either way, sorted, and a 2-row mask of i -> j and j -> i."""
        low, high = np.minimum(self.source, self.target), np.maximum(self.source, self.target)
        keys, dyad = np.unique(low * self.n_nodes + high, return_inverse=True)
        linked = np.zeros((self.multiplicity, len(keys)), bool)
        linked[(self.directed & (self.source > self.target)).astype(int), dyad] = True
        return keys // self.n_nodes, keys % self.n_nodes, linked

    def linked_block(self) -> Block:
        """Return the pairs between nodes that have a link in either direction."""
        return self._block(*self.dyads)

    def blocks(self, pairs_each: int = BLOCK_PAIRS) -> Iterator[Block]:
        """Yield every pair once, in blocks of about `pairs_each` node pairs."""
        n = self.n_nodes
        low, high, flags = self.dyads
        position = low * (2 * n - low - 1) // 2 + high - low - 1
        done = 0
        for start, stop in row_ranges(n, pairs_each):
            first, second = upper_pairs(n, start, stop)
            inside = slice(*np.searchsorted(low, [start, stop]))
            linked = np.zeros((self.multiplicity, len(first)), bool)
            linked[:, position[inside] - done] = flags[:, inside]
            done += len(first)
            yield self._block(first, second, linked)

    def _block(self, first: np.ndarray, second: np.ndarray, linked: np.ndarray) -> Block:
        if self.directed:
            first, second = np.concatenate([first, second]), np.concatenate([second, first])
        distance = self.space.distances(first, second)
        return Block(distance, linked.ravel(), unit_weights(len(first)), first, second)
