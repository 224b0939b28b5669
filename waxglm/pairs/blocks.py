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
    the place in the table that the pairs came from, if any. `value` is the response, if that says
    more than `linked`; if it is a share of some `trials`, the `weight` has their number in it.
    """

    distance: np.ndarray
    linked: np.ndarray
    weight: np.ndarray
    source: np.ndarray | None = None
    target: np.ndarray | None = None
    replicate: np.ndarray | None = None
    row: np.ndarray | None = None
    value: np.ndarray | None = None
    trials: np.ndarray | None = None

    @classmethod
    def joined(cls, blocks: Sequence["Block"]) -> "Block":
        """Return the rows of several blocks that have the same fields, but for values of 0."""
        if any(block.value is not None for block in blocks):
            blocks = [replace(block, value=1.0 * block.response) for block in blocks]
        names = [name for name, values in vars(blocks[0]).items() if values is not None]
        return cls(**{name: np.concatenate([vars(b)[name] for b in blocks]) for name in names})

    @property
    def response(self) -> np.ndarray:
        """The `value`, or else `linked`."""
        return self.linked if self.value is None else self.value

    @property
    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """The `source` and `target`, which must be known."""
        assert self.source is not None and self.target is not None
        return self.source, self.target

    def by_dyad(self, n: int) -> np.ndarray:
        """Return an order of the rows in which those of the same two of `n` nodes are adjacent."""
        keys = pair_keys(*self.ends, n)
        if n * n <= 4 * len(keys):  # Unless pairs repeat, a table sorts them several times as fast.
            rows = np.full(2 * n * n, -1, np.int32)
            rows[2 * keys + (self.ends[0] > self.ends[1])] = np.arange(len(keys), dtype=np.int32)
            if len(rows := rows[rows >= 0]) == len(keys):
                return rows.astype(np.intp)
        return np.argsort(keys, kind="stable")

    def __len__(self) -> int:
        return len(self.linked)

    def __getitem__(self, rows: np.ndarray | slice) -> "Block":
        fields = {name: v for name, v in vars(self).items() if v is not None}
        if isinstance(rows, np.ndarray) and rows.dtype == bool:  # Once is quicker than in each.
            rows = np.flatnonzero(rows)
        if fields["weight"].strides != (0,) or not len(self) or self.weight[0] != 1:
            return Block(**{name: v[rows] for name, v in fields.items()})
        taken = {name: v[rows] for name, v in fields.items() if name != "weight"}
        return Block(weight=unit_weights(len(taken["linked"])), **taken)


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


class Dyads(NamedTuple):
    """Pairs of nodes `low` < `high`, sorted; the masks have a row for each direction.

    `places` has each link's place in a flattened mask.
    """

    low: np.ndarray
    high: np.ndarray
    linked: np.ndarray
    hidden: np.ndarray
    places: np.ndarray


def _no_pairs() -> np.ndarray:
    return np.empty((2, 0), np.int64)


@dataclass(frozen=True, eq=False)
class PairSet:
    """The pairs of the points of `space`, of which `source` -> `target` are linked.

    The columns of `hidden` are the pairs that were not observed, which take no part. Links and
    hidden pairs are all distinct, and none is a loop. If there are two modes, only one of the
    `first` so many nodes and one of the others make a pair. The `special` pairs are listed like
    links, since they differ from the rest in some other way. `value` has one for each link.
    """

    space: Space
    source: np.ndarray
    target: np.ndarray
    directed: bool
    hidden: np.ndarray = field(default_factory=_no_pairs)
    first: int = 0
    special: np.ndarray = field(default_factory=_no_pairs)
    value: np.ndarray | None = None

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
        """The number of observed pairs; ordered ones in a directed graph."""
        n, first = self.n_nodes, self.first
        return (first * (n - first) or n * (n - 1) // 2 * self.multiplicity) - self.hidden.shape[1]

    @property
    def is_mostly_across(self) -> bool:
        """Whether it wastes little to treat the nodes as one mode, and drop pairs within one."""
        return not self.first or 16 * self.n_pairs > self.n_nodes**2

    @property
    def multiplicity(self) -> int:
        """How many pairs two nodes make."""
        return 2 if self.directed else 1

    @cached_property
    def dyads(self) -> Dyads:
        """The nodes that are linked, hidden or special in either direction."""
        if "_twin" in vars(self):  # It has the same links, and may have sorted them already.
            return vars(self)["_twin"].dyads
        n, links, hidden = self.n_nodes, len(self.source), self.hidden.shape[1]
        source, target = np.hstack([[self.source, self.target], self.hidden, self.special])
        keys = pair_keys(source, target, n)
        if n * n <= 16 * len(keys):
            table = np.zeros(n * n, np.int32)
            table[keys] = 1
            distinct = np.flatnonzero(table)
            table[distinct] = np.arange(len(distinct))
            dyad = table.take(keys).astype(np.intp)
        else:
            distinct, dyad = np.unique(keys, return_inverse=True)
        places = dyad + len(distinct) * (source > target) if self.directed else dyad
        masks = np.zeros((2, self.multiplicity * len(distinct)), bool)
        masks[0, places[:links]] = masks[1, places[links : links + hidden]] = True
        linked, unseen = masks.reshape(2, self.multiplicity, -1)
        return Dyads(*np.divmod(distinct, n), linked, unseen, places[:links])

    def with_values(self, value: np.ndarray | None) -> "PairSet":
        """Return the same pairs, whose links have these values."""
        other = replace(self, value=value)
        vars(other)["_twin"] = vars(self).get("_twin", self)
        return other

    def link_block(self) -> Block:
        """Return the links alone."""
        ends, count = (self.source, self.target), len(self.source)
        linked, weight = np.ones(count, bool), unit_weights(count)
        return Block(self.space.distances(*ends), linked, weight, *ends, value=self.value)

    def is_listed(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Mark the pairs that are among the `dyads`."""
        n = self.n_nodes
        known, keys = (
            np.append(self.dyads.low * n + self.dyads.high, n * n),
            pair_keys(source, target, n),
        )
        return known[np.searchsorted(known, keys)] == keys

    def unlinked_block(self, low: np.ndarray, high: np.ndarray) -> Block:
        """Return the pairs, in each direction, between the nodes `low` and `high`, as unlinked."""
        return self.block_of(low, high, *np.zeros((2, self.multiplicity, len(low)), bool))

    def listed_block(self) -> Block:
        """Return the observed pairs among the `dyads`; all other pairs are unlinked both ways.

        A dyad's two directions are adjacent.
        """
        return self.block_of(self.dyads.low, self.dyads.high, *self._listed, order="F")

    def blocks(self, pairs_each: int = BLOCK_PAIRS) -> Iterator[Block]:
        """Yield every pair once, in blocks of about `pairs_each` node pairs."""
        ranges = row_ranges(self.n_nodes, pairs_each)
        return (self.block(*rows) for rows in ranges if rows[0] < (self.first or self.n_nodes))

    def block(self, start: int = 0, stop: int | None = None) -> Block:
        """Return the pairs whose lower node is from `start` up to `stop`; by default all."""
        n, (low, high, *_) = self.n_nodes, self.dyads
        stop = min(n if stop is None else stop, self.first or n)
        inside = slice(*np.searchsorted(low, [start, stop]))
        low, high = low[inside] - start, high[inside]
        if self.first:
            first, second = np.mgrid[start:stop, self.first : n].reshape(2, -1)
            position = low * (n - self.first) + high - self.first
        else:
            first, second = upper_pairs(n, start, stop)
            position = low * (2 * (n - start) - low - 1) // 2 + high - low - start - 1
        fields = [np.zeros((self.multiplicity, len(first)), each.dtype) for each in self._listed]
        for whole, listed in zip(fields, self._listed, strict=True):
            whole[:, position] = listed[:, inside]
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

    @cached_property
    def _listed(self) -> list[np.ndarray]:
        """What `block_of` needs of the `dyads`."""
        fields = [self.dyads.linked, self.dyads.hidden]
        if self.value is not None:
            fields.append(np.zeros(fields[0].shape))
            fields[2].ravel()[self.dyads.places] = self.value
        return fields


def distance_cells(space: Space) -> tuple[int, np.ndarray]:
    """Return the number of the first cell of distance, and the lower edges of those in use."""
    top = max(space.bound, 1e-250)
    first, last = np.array([top / 2**_OCTAVES, top]).view(np.int64) >> CELL_SHIFT
    return int(first), (np.arange(first, last + 2) << CELL_SHIFT).view(np.float64)


def pair_keys(source: np.ndarray, target: np.ndarray, n: int, directed: bool = False) -> np.ndarray:
    """Number the pairs of `n` nodes; unless `directed`, both orders get the same number."""
    if not directed and (source > target).any():
        source, target = np.minimum(source, target), np.maximum(source, target)
    keys = np.multiply(source, n, dtype=np.int64)
    keys += target
    return keys


def renumbered(ends: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """Return the pairs (columns) whose nodes are both kept, numbered among those nodes."""
    return (np.cumsum(keep) - 1)[ends[:, keep[ends].all(axis=0)]]


def sums_by(nodes: np.ndarray, values: np.ndarray, n: int) -> np.ndarray:
    """Sum `values` (one row, or several) at each of `n` nodes."""
    if len(nodes) and (nodes[1:] >= nodes[:-1]).all():  # Runs add up three times as fast.
        starts = np.append(0, np.flatnonzero(nodes[1:] != nodes[:-1]) + 1)
        sums = np.zeros((*values.shape[:-1], n))
        sums[..., nodes[starts]] = np.add.reduceat(values, starts, axis=-1, dtype=float)
        return sums
    sums = np.array([np.bincount(nodes, row, n) for row in np.atleast_2d(values)], float)
    return sums.reshape(*values.shape[:-1], n)
