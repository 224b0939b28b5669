"""Sums over pairs that are listed one by one: a frame, the links, a sample, quadrature points."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from waxglm.pairs.blocks import COMPILE_FROM_PAIRS, Block, pair_keys, sums_by
from waxglm.pairs.columns import Columns, Predictors
from waxglm.pairs.sums import WHOLE, Evaluator, Groups, Integrand, Pairs, PairSums
from waxglm.parallel import added, in_threads

_CHUNK_ROWS = 3 << 14


class Chunk(Pairs):
    """A block of pairs among `n_nodes`, with their predictors, as arrays."""

    def __init__(
        self, block: Block, predictors: Predictors, n_nodes: int, sampled: bool = False
    ) -> None:
        self.block, self.predictors, self.n_nodes = block, predictors, n_nodes
        (self.x, self.offset), self.distance = predictors, block.distance
        self.replicate = WHOLE if block.replicate is None else block.replicate
        self.excess = block.weight - 1 if sampled else 0.0
        self.trials = 1.0 if block.trials is None else block.trials
        links = np.count_nonzero(block.linked)
        varies = links > 0 if block.value is not None else 0 < links < len(block)
        self.response = block.response if varies else bool(links)

    def take(self, rows: np.ndarray | slice) -> "Chunk":
        """Return some of the pairs."""
        sampled = bool(np.ndim(self.excess))
        return Chunk(self.block[rows], self.predictors.take(rows), self.n_nodes, sampled)

    def at_ends(self, values: np.ndarray, shift: int = 0) -> np.ndarray:  # noqa: D102
        source, target = self.block.ends
        if len(source) > COMPILE_FROM_PAIRS:
            from waxglm.pairs.ends import gather

            values = np.ascontiguousarray(values, float)
            return gather(values, values[shift:], *self._ends)
        return values.take(source) + values[shift:].take(target)

    def sum(self, values: Any, x: Columns | None = None, by: Groups | None = None) -> Any:  # noqa: D102
        values = self._weighted(values)
        if by is not None and np.ndim(by[0]):
            return _grouped(values, x, np.asarray(by[0], np.intp), by[1])
        if x is None:
            total = values.sum()
        else:
            coded = [np.bincount(code, values * value, size) for value, code, size in x.coded]
            total = np.concatenate([x.dense @ values, *coded])
        if by is None:
            return total
        rows = np.zeros((by[1], *total.shape))
        rows[by[0]] = total
        return rows

    def node_sums(self, values: Any, x: Columns | None = None, shift: int = 0) -> Any:  # noqa: D102
        (source, target), values = self.block.ends, self._weighted(values)
        if len(source) > COMPILE_FROM_PAIRS and (x is None or not x.coded):
            from waxglm.pairs.ends import scatter

            rows = np.zeros((1 if x is None else x.size, self.n_nodes + shift))
            for row, each in zip(rows, [values] if x is None else x.dense * values, strict=True):
                scatter(row, np.require(each, float, ["C", "W"]), *self._ends, shift)
            return rows[0] if x is None else rows.T
        sums = _grouped(values, x, source, self.n_nodes + shift)
        sums[shift:] += _grouped(values, x, target, self.n_nodes)
        return sums

    def gram(self, values: Any, x: Columns) -> np.ndarray:  # noqa: D102
        gram, count = np.zeros((x.size, x.size)), len(x.dense)
        if not np.ndim(values) and not values:
            return gram
        values = self._weighted(values)
        gram[:count, :count] = (x.dense * values) @ x.dense.T
        for start, (value, code, levels) in list(x.parts())[count:]:
            rows = _grouped(values * value, x, code, levels)
            gram[start : start + levels] = rows
            gram[:count, start : start + levels] = rows[:, :count].T
        return gram

    def dyad_gram(self, values: Any, x: Columns) -> np.ndarray:  # noqa: D102
        if self.block.replicate is not None and not np.ndim(self.excess):
            # A sample's weights count twice, to show its noise; those of thinned pairs count once.
            values = values / np.sqrt(self.block.weight)
        if self._dyads is None:
            return self.gram(self._weighted(values) * values, x)
        values, size = self._weighted(values), self._dyads[-1] + 1
        if not x.coded:
            sums = _grouped(values, x, self._dyads, size)
            return sums.T @ sums
        entries = [
            (
                values * value,
                self._dyads,
                np.broadcast_to(start + (0 if c is None else c), len(values)),
            )
            for start, (value, c, _) in x.parts()
        ]
        value, row, column = map(np.concatenate, zip(*entries, strict=True))
        matrix = sparse.csr_array((value, (row, column)), (size, x.size))
        return (matrix.T @ matrix).toarray()

    def maxima(self, values: Any, by: Groups | None = None) -> list:  # noqa: D102
        if by is None:
            return [np.max(values, initial=-np.inf)]
        greatest = np.full(by[1], -np.inf)
        np.maximum.at(greatest, by[0], values)
        return [greatest]

    def sample(self, probability: Any, expected: float, seed: int = 0) -> list[Block]:  # noqa: D102
        probability = np.minimum(self._weighted(probability), 1)
        rng = np.random.default_rng([seed, *(int(end[0]) for end in self.block.ends if len(end))])
        rows = np.flatnonzero(rng.random(len(probability)) < probability)
        kept = self.block[rows]
        return [replace(kept, weight=kept.weight / probability[rows], replicate=None)]

    def _weighted(self, values: Any) -> np.ndarray:
        weight = self.block.weight
        unweighted = weight.strides == (0,) and np.ndim(values) and values.dtype == float
        return values if unweighted else values * weight

    @cached_property
    def _ends(self) -> list[np.ndarray]:
        """The ends, in the one form that the compiled loops take."""
        return [np.require(end, np.int64, ["C", "W"]) for end in self.block.ends]

    @cached_property
    def _dyads(self) -> np.ndarray | None:
        """Numbers for the runs of rows with the same two nodes; None if no run is longer than 1."""
        keys = pair_keys(*self.block.ends, self.n_nodes)
        new = keys[1:] != keys[:-1]
        return None if new.all() else np.append(0, np.cumsum(new))


@dataclass(frozen=True, eq=False)
class Rows(PairSums):
    """Pairs that are held in memory, in chunks that fit a processor's cache.

    Rows with the same two nodes must be next to each other; see `Block.by_dyad`.
    """

    whole: Chunk

    @classmethod
    def of(cls, block: Block, predictors: Evaluator, n_nodes: int, sampled: bool = False) -> "Rows":
        """Work out the predictors of `block`, which may be a `sampled` part of the pairs."""
        return cls(Chunk(block, predictors(block), n_nodes, sampled))

    @property
    def cost(self) -> float:  # noqa: D102
        return len(self.whole.block)

    def total(self, integrand: Integrand) -> tuple:  # noqa: D102
        return added(in_threads(partial(quietly, integrand), self._chunks, "pairs"))

    def chunks(self) -> Iterator[Chunk]:  # noqa: D102
        return iter(self._chunks)

    def with_predictors(self, predictors: Evaluator) -> "Rows":  # noqa: D102
        whole = self.whole
        return Rows.of(whole.block, predictors, whole.n_nodes, bool(np.ndim(whole.excess)))

    @cached_property
    def _chunks(self) -> list[Chunk]:
        # Sums at the nodes take a step for each node, so a chunk has at least as many rows.
        block, size = self.whole.block, max(_CHUNK_ROWS, self.whole.n_nodes // 4)
        if len(block) <= size:
            return [self.whole] if len(block) else []
        cuts = np.linspace(0, len(block), -(-len(block) // size) + 1).astype(int)
        for k in range(1, len(cuts) - 1) if block.source is not None else ():
            source, target = block.ends
            nodes = {source[cuts[k] - 1], target[cuts[k] - 1]}
            while cuts[k] < len(block) and {source[cuts[k]], target[cuts[k]]} == nodes:
                cuts[k] += 1
        return [self.whole.take(slice(*ends)) for ends in pairwise(np.unique(cuts))]


def thinned(chunk: Chunk, count: int) -> Chunk:
    """Return about `count` of the links and as many other rows, weighted to stand for all."""
    linked, rng = chunk.block.linked, np.random.default_rng(0)
    links = np.count_nonzero(linked)
    shares = np.minimum(count / np.maximum([len(linked) - links, links], 1), 1)
    rows = np.flatnonzero(rng.random(len(linked), np.float32) < shares.take(linked))
    some = chunk.take(rows)
    block = replace(some.block, weight=some.block.weight / shares.take(linked[rows]))
    return Chunk(block, some.predictors, chunk.n_nodes)


def quietly(integrand: Integrand, chunk: Chunk) -> tuple:
    """Call `integrand`, which may try parameters at which values are infinite or undefined."""
    with np.errstate(all="ignore"):
        return integrand(chunk)


def _grouped(values: np.ndarray, x: Columns | None, code: np.ndarray, size: int) -> np.ndarray:
    """Return a row for each code, with the sums of `values`, or of their products with `x`."""
    if x is None:
        return sums_by(code, values, size)
    coded = [
        np.bincount(code * levels + own, values * value, size * levels).reshape(size, levels)
        for value, own, levels in x.coded
    ]
    return np.hstack([sums_by(code, x.dense * values, size).T, *coded])
