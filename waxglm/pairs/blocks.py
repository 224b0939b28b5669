"""The pairs of a located graph, a block at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from waxglm.geometry.metrics import Space

BLOCK_PAIRS = 1 << 18
# Below this, visiting every pair takes less time than loading compiled kernels.
COMPILE_FROM_PAIRS = 20_000
# Dropping 46 of a float's 52 fraction bits leaves 64 cells for each doubling of distance.
CELL_SHIFT = 46

_OCTAVES = 44


@dataclass(frozen=True, eq=False)
class Block:
    """Rows that each stand for one node pair, or for `weight` pairs at one distance.

    `source` and `target` are node indices, where known. For `replicate`, see `Pairs`. `row` is
    the place among the pairs that are held, if they are. `value` is the response, if that says
    more than `linked`.
    """

    distance: np.ndarray
    linked: np.ndarray
    weight: np.ndarray
    source: np.ndarray | None = None
    target: np.ndarray | None = None
    replicate: np.ndarray | None = None
    row: np.ndarray | None = None
    value: np.ndarray | None = None

    @classmethod
    def unlinked(cls, distance: np.ndarray, *ends: np.ndarray) -> "Block":
        """Return pairs that are not edges."""
        return cls(distance, np.zeros(len(distance), bool), unit_weights(len(distance)), *ends)

    @classmethod
    def between(cls, space: Space, *ends: np.ndarray) -> "Block":
        """Do the same for points of `space`, at their distance."""
        return cls.unlinked(space.distances(*ends), *ends)

    @classmethod
    def joined(cls, blocks: Sequence["Block"]) -> "Block":
        """Return the rows of several blocks, with the fields that all have; values default to 0."""
        if any(block.value is not None for block in blocks):
            blocks = [replace(block, value=1.0 * block.response) for block in blocks]
        parts = zip(*(block._fields for block in blocks), strict=True)
        fields: list = [None if any(v is None for v in p) else np.concatenate(p) for p in parts]
        return cls(*fields)

    @property
    def response(self) -> np.ndarray:
        """The `value`, or else `linked`."""
        return self.linked if self.value is None else self.value

    @property
    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """The `source` and `target`, which must be known."""
        assert self.source is not None and self.target is not None
        return self.source, self.target

    def as_edges(self, value: np.ndarray | None = None) -> "Block":
        """Return the same pairs as edges, with any `value`."""
        return replace(self, linked=np.ones(len(self), bool), value=value)

    def by_dyad(self, n: int) -> np.ndarray:
        """Return an order of the rows in which those of the same two of `n` nodes are adjacent."""
        return np.argsort(pair_keys(*self.ends, n), kind="stable")

    def __len__(self) -> int:
        return len(self.linked)

    def __getitem__(self, rows: np.ndarray | slice) -> "Block":
        if isinstance(rows, np.ndarray) and rows.dtype == bool:  # Once is quicker than in each.
            rows = np.flatnonzero(rows)
        distance, linked, weight, *rest = self._fields
        linked = linked[rows]
        weight = unit_weights(len(linked)) if weight.strides == (0,) else weight[rows]
        return Block(distance[rows], linked, weight, *(v if v is None else v[rows] for v in rest))

    @property
    def _fields(self) -> list:
        return [getattr(self, name) for name in self.__dataclass_fields__]


def unit_weights(count: int) -> np.ndarray:
    """Return `count` ones that take no memory."""
    return np.broadcast_to(1.0, count)


class Dyads(NamedTuple):
    """Pairs of nodes `low` < `high`, sorted.

    Their `fields` say which are linked, which are hidden, and what any values are, in a row for
    each direction.
    """

    low: np.ndarray
    high: np.ndarray
    fields: list[np.ndarray]


def _no_pairs() -> np.ndarray:
    return np.empty((2, 0), np.int64)


@dataclass(frozen=True, eq=False)
class PairSet:
    """The pairs of the points of `space`, of which `source` -> `target` are linked.

    The columns of `hidden` are the pairs that were not observed, which take no part. Edges and
    hidden pairs are all distinct, and none is a loop. If there are two modes, only one of the
    `first` so many nodes and one of the others make a pair. The `special` pairs are listed like
    edges, since they differ from the rest in some other way. `value` has one for each edge.

    A `stack` holds several networks side by side, with no pair between two of them. It has each
    one's number of nodes and its `first`.
    """

    space: Space
    source: np.ndarray
    target: np.ndarray
    directed: bool
    hidden: np.ndarray = field(default_factory=_no_pairs)
    first: int = 0
    special: np.ndarray = field(default_factory=_no_pairs)
    value: np.ndarray | None = None
    stack: tuple[tuple[int, int], ...] = ()

    @classmethod
    def unlinked(cls, space: Space, directed: bool = False, first: int = 0) -> "PairSet":
        """Return the pairs of `space`, with no edges."""
        source, target = _no_pairs()
        return cls(space, source, target, directed, first=first)

    @property
    def n_nodes(self) -> int:
        """The number of nodes."""
        return len(self.space)

    @cached_property
    def rectangles(self) -> np.ndarray:
        """For each network, the start and stop of its pairs' lower nodes and of their higher ones.

        With one mode the two ranges are the same, and the pairs are a triangle.
        """
        size, first = np.array(self.stack or [(self.n_nodes, self.first)], np.int64).T
        stop = size.cumsum()
        middle = stop - size + first
        return np.column_stack([stop - size, np.where(first, middle, stop), middle, stop])

    @cached_property
    def counts(self) -> np.ndarray:
        """For each network, the number of its pairs, with one direction and none hidden."""
        a, a_stop, b, b_stop = self.rectangles.T
        return (a_stop - a) * (b_stop - b - (a == b)) // (1 + (a == b))

    @cached_property
    def partners(self) -> np.ndarray:
        """For each node (columns), the start and stop of the higher nodes that it pairs with."""
        nodes, sizes = np.arange(self.n_nodes), self.rectangles[:, 3] - self.rectangles[:, 0]
        _, a_stop, b, b_stop = self.rectangles.T.repeat(sizes, axis=1)
        return np.array([np.where(nodes < a_stop, np.maximum(b, nodes + 1), b_stop), b_stop])

    @property
    def sides(self) -> np.ndarray:
        """For each node, twice the number of its network, plus 1 if it is of the second mode."""
        a, a_stop, _, b_stop = self.rectangles.T
        return np.arange(2 * len(a)).repeat(np.ravel([a_stop - a, b_stop - a_stop], "F"))

    @property
    def is_two_mode(self) -> bool:
        """Whether a pair has a node of each of two kinds."""
        return bool(self.rectangles[0, 2])

    @property
    def n_pairs(self) -> int:
        """The number of observed pairs; ordered ones in a directed graph."""
        return int(self.counts.sum()) * self.multiplicity - self.hidden.shape[1]

    @property
    def is_mostly_across(self) -> bool:
        """Whether it wastes little to treat all nodes as of one kind, and drop the non-pairs."""
        return 16 * self.counts.sum() > self.n_nodes**2

    @property
    def multiplicity(self) -> int:
        """How many pairs two nodes make."""
        return 2 if self.directed else 1

    @cached_property
    def dyads(self) -> Dyads:
        """The nodes that are linked, hidden or special in either direction."""
        n, edges, hidden = self.n_nodes, len(self.source), self.hidden.shape[1]
        source, target = np.hstack([[self.source, self.target], self.hidden, self.special])
        distinct, dyad = np.unique(pair_keys(source, target, n), return_inverse=True)
        places = dyad + len(distinct) * (source > target) if self.directed else dyad
        linked, unseen = np.zeros((2, self.multiplicity, len(distinct)), bool)
        linked.put(places[:edges], True)
        unseen.put(places[edges:][:hidden], True)
        fields = [linked, unseen]
        if self.value is not None:
            fields.append(np.zeros(linked.shape))
            fields[2].put(places[:edges], self.value)
        return Dyads(distinct // n, distinct % n, fields)

    def edge_block(self) -> Block:
        """Return the edges alone."""
        return Block.between(self.space, self.source, self.target).as_edges(self.value)

    def has(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Mark the nodes that make a pair, observed or not."""
        start, stop = self.partners[:, np.minimum(source, target)]
        high = np.maximum(source, target)
        return (start <= high) & (high < stop)

    def is_implicit(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Mark the nodes that make a pair which is not among the `dyads`."""
        n = self.n_nodes
        known = np.append(self.dyads.low * n + self.dyads.high, n * n)
        keys = pair_keys(source, target, n)
        return (known[np.searchsorted(known, keys)] != keys) & self.has(source, target)

    def unlinked_block(self, low: np.ndarray, high: np.ndarray) -> Block:
        """Return the pairs, in each direction, between the nodes `low` and `high`, as unlinked."""
        return self.block_of(low, high, *np.zeros((2, self.multiplicity, len(low)), bool))

    def listed_block(self) -> Block:
        """Return the observed pairs among the `dyads`; all other pairs are unlinked both ways.

        A dyad's two directions are adjacent.
        """
        return self.block_of(self.dyads.low, self.dyads.high, *self.dyads.fields, order="F")

    def blocks(self, pairs_each: int = BLOCK_PAIRS) -> Iterator[Block]:
        """Yield every pair once, in blocks of about `pairs_each` node pairs."""
        ends = np.diff(self.partners, axis=0).cumsum()
        cuts = np.searchsorted(ends, [*range(pairs_each, ends[-1], pairs_each), ends[-1]]) + 1
        return (self.block(*rows) for rows in pairwise(np.unique([0, *cuts]).tolist()))

    def block(self, start: int = 0, stop: int | None = None) -> Block:
        """Return the pairs whose lower node is from `start` up to `stop`; by default all."""
        (begin, end), (low, high, listed) = self.partners[:, start:stop], self.dyads
        inside, counts = slice(*np.searchsorted(low, [start, start + len(end)])), end - begin
        lags = counts.cumsum() - end  # A pair's place in the block, less its higher node.
        position = lags[low[inside] - start] + high[inside]
        first = np.arange(start, start + len(end)).repeat(counts)
        second = np.arange(len(first)) - lags.repeat(counts)
        fields = [np.zeros((self.multiplicity, len(first)), each.dtype) for each in listed]
        for whole, each in zip(fields, listed, strict=True):
            whole[:, position] = each[:, inside]
        return self.block_of(first, second, *fields)

    def block_of(
        self,
        low: np.ndarray,
        high: np.ndarray,
        linked: np.ndarray,
        hidden: np.ndarray,
        value: np.ndarray | None = None,
        *,
        order: Literal["C", "F"] = "C",
    ) -> Block:
        """Return the pairs, in each direction, between the nodes `low` and `high`."""
        distance = self.space.distances(low, high)
        if self.directed:
            back = distance if self.space.symmetric else self.space.distances(high, low)
            distance, low, high = (
                np.stack(both, int(order == "F")).ravel()
                for both in ((distance, back), (low, high), (high, low))
            )
        value = None if value is None else value.ravel(order)
        block = Block(distance, linked.ravel(order), unit_weights(len(low)), low, high, value=value)
        return block[~hidden.ravel(order)] if hidden.any() else block


def distance_cells(space: Space) -> tuple[int, np.ndarray]:
    """Return the number of the first cell of distance, and the lower edges of those in use."""
    top = max(space.bound, 1e-250)
    first, last = np.array([top / 2**_OCTAVES, top]).view(np.int64) >> CELL_SHIFT
    return int(first), (np.arange(first, last + 2) << CELL_SHIFT).view(np.float64)


def pair_keys(source: np.ndarray, target: np.ndarray, n: int, directed: bool = False) -> np.ndarray:
    """Number the pairs of `n` nodes; unless `directed`, both orders get the same number."""
    if not directed:
        source, target = np.minimum(source, target), np.maximum(source, target)
    return np.multiply(source, n, dtype=np.int64) + target


def count_pairs(n: int, directed: bool) -> int:
    """Return the number of pairs of `n` nodes; ordered ones if `directed`."""
    return n * (n - 1) // (1 if directed else 2)


def incidence(nodes: np.ndarray, n: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return the order that sorts some ends by their `nodes`, and where each node's start in it."""
    counts = np.bincount(nodes, minlength=n)
    # numpy sorts 16-bit integers by radix, which is far quicker.
    order = np.argsort(nodes.astype(np.min_scalar_type(len(counts))), kind="stable")
    return order, np.append(0, np.cumsum(counts))


def renumbered(ends: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """Return the pairs (columns) whose nodes are both kept, numbered among those nodes."""
    return (np.cumsum(keep) - 1)[ends[:, keep[ends].all(axis=0)]]


def sums_by(nodes: np.ndarray, values: np.ndarray, n: int) -> np.ndarray:
    """Sum `values` (one row, or several) at each of `n` nodes."""
    sums = np.array([np.bincount(nodes, row, n) for row in np.atleast_2d(values)], float)
    return sums.reshape(*values.shape[:-1], n)
