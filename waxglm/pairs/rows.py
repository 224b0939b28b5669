"""Sums over pairs that are listed one by one: a frame, the edges, a sample, quadrature points."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial, reduce
from itertools import pairwise

import numpy as np
from scipy import sparse

from waxglm.pairs.blocks import Block, sums_by
from waxglm.pairs.columns import Columns, Covariates
from waxglm.pairs.expressions import Values, evaluate
from waxglm.pairs.sums import WHOLE, Groups, Integrand, Pairs, PairSums
from waxglm.parallel import added, in_threads

_CHUNK_ROWS = 3 << 14


class Rows(Pairs, PairSums):
    """A block of pairs with their covariates, as arrays.

    A `total` takes them in chunks that fit a processor's cache. For `dyad_gram`, rows with the same
    two nodes must be next to each other; see `Block.by_dyad`.
    """

    def __init__(self, block: Block, covariates: Covariates) -> None:
        self.block, self.covariates, self.distance = block, covariates, block.distance
        self.x, self.offset, self.classes, self.trials = covariates
        self.replicate = WHOLE if block.replicate is None else block.replicate
        edges = np.count_nonzero(block.linked)
        varies = edges > 0 if block.value is not None else 0 < edges < len(block)
        self.response = block.response if varies else bool(edges)

    def take(self, rows: np.ndarray | slice) -> "Rows":
        """Return some of the pairs."""
        return Rows(self.block[rows], self.covariates.take(rows))

    def thinned(self, count: int) -> "Rows":
        """Return about `count` of the edges and as many other rows, weighted to stand for all."""
        linked, rng = self.block.linked, np.random.default_rng(0)
        edges = np.count_nonzero(linked)
        other, own = np.minimum(count / np.maximum([len(linked) - edges, edges], 1), 1, dtype="f4")
        kept = rng.random(len(linked), "f4") < np.where(linked, own, other)
        some = self.take(np.flatnonzero(kept))
        weight = some.block.weight / np.where(some.block.linked, own, other)
        return Rows(replace(some.block, weight=weight), some.covariates)

    @property
    def cost(self) -> int:  # noqa: D102
        return len(self.block)

    def total(self, integrand: Integrand) -> tuple:  # noqa: D102
        if 0 < self.cost <= _CHUNK_ROWS:
            return _quietly(integrand, self)
        return added(in_threads(partial(_quietly, integrand), list(self.chunks()), "pairs"))

    def chunks(self) -> Iterator["Rows"]:  # noqa: D102
        return iter(self._chunks if self.cost > _CHUNK_ROWS else [self] if self.cost else [])

    def with_covariates(self, covariates: Callable) -> "Rows":  # noqa: D102
        return Rows(self.block, covariates(self.block))

    def value(self, expression: Values) -> np.ndarray:  # noqa: D102
        return evaluate(expression, self.block, {})

    def codes(self, groups: Groups) -> list[np.ndarray]:
        """Return each pair's groups, as an array for each of their codes."""
        return [np.asarray(self.value(code), np.intp) for code in groups.codes]

    def sum(self, values: Values, x: Columns | None = None, by: Groups | None = None) -> np.ndarray:  # noqa: D102
        values = self._weighted(values)
        if by is not None and (codes := self.codes(by))[0].ndim:
            return reduce(np.add, (_grouped(values, x, code, by.size) for code in codes))
        if x is None:
            total = values.sum()
        else:
            coded = [np.bincount(code, values * value, size) for value, code, size in x.coded]
            total = np.concatenate([x.dense @ values if len(x.dense) else [], *coded])
        if by is None:
            return total
        rows = np.zeros((by.size, *total.shape))
        rows[codes[0]] = total
        return rows

    def gram(self, values: Values, x: Columns) -> np.ndarray:  # noqa: D102
        gram, count, values = np.zeros((x.size, x.size)), len(x.dense), self._weighted(values)
        gram[:count, :count] = (x.dense * values) @ np.asarray(x.dense).T
        for start, (value, code, levels) in list(x.parts())[count:]:
            rows = _grouped(values * value, x, code, levels)
            gram[start : start + levels] = rows
            gram[:count, start : start + levels] = rows[:, :count].T
        return gram

    def dyad_gram(self, values: Values, x: Columns) -> np.ndarray:  # noqa: D102
        if self._dyads is None:
            return self.gram(values * values, x)
        # A dyad that stands for several counts that many times, and not their square.
        values, size = values * np.sqrt(self.block.weight), self._dyads[-1] + 1
        if not x.coded:
            sums = _grouped(values, x, self._dyads, size)
            return sums.T @ sums
        entries = [
            np.broadcast_arrays(values * value, self._dyads, start + code)
            for start, (value, code, _) in x.parts()
        ]
        value, row, column = map(np.concatenate, zip(*entries, strict=True))
        matrix = sparse.csr_array((value, (row, column)), (size, x.size))
        return (matrix.T @ matrix).toarray()

    def maxima(self, values: Values, by: Groups | None = None) -> list:  # noqa: D102
        if by is None:
            return [np.max(values, initial=-np.inf)]
        greatest = np.full(by.size, -np.inf)
        np.maximum.at(greatest, self.codes(by)[0], values)
        return [greatest]

    def sample(self, probability: Values, expected: float) -> list[Block]:  # noqa: D102
        probability = np.minimum(self._weighted(probability), 1)
        ends = () if self.block.source is None else self.block.ends
        rng = np.random.default_rng([0, *(int(end[0]) for end in ends)])
        rows = np.flatnonzero(rng.random(len(probability)) < probability)
        kept = self.block[rows]
        return [replace(kept, weight=kept.weight / probability[rows], replicate=None)]

    def _weighted(self, values: Values) -> np.ndarray:
        weight, values = self.block.weight, np.asarray(values, float)
        return values if weight.strides == (0,) and values.ndim else values * weight

    @cached_property
    def _dyads(self) -> np.ndarray | None:
        """Numbers for the runs of rows with the same two nodes; None if no run is longer than 1."""
        low, high = np.minimum(*self.block.ends), np.maximum(*self.block.ends)
        new = (low[1:] != low[:-1]) | (high[1:] != high[:-1])
        return None if new.all() else np.append(0, np.cumsum(new))

    @cached_property
    def _chunks(self) -> list["Rows"]:
        # Sums at the nodes take a step for each node, so a chunk has about as many rows.
        block, nodes = self.block, 0 if self.block.target is None else self.block.target.max()
        count = -(-len(block) // max(_CHUNK_ROWS, nodes // 4))
        cuts = np.linspace(0, len(block), count + 1).astype(int)
        for k in range(1, count if nodes else 0):  # No cut may part a dyad.
            if (dyads := self.take(slice(cuts[k - 1], cuts[k] + 1))._dyads) is not None:
                cuts[k] = cuts[k - 1] + np.searchsorted(dyads, dyads[-1])
        return [self.take(slice(*ends)) for ends in pairwise(np.unique(cuts))]


def _quietly(integrand: Integrand, rows: Rows) -> tuple:
    """Call `integrand`, which may try parameters at which values are infinite or undefined."""
    with np.errstate(all="ignore"):
        return integrand(rows)


def _grouped(values: np.ndarray, x: Columns | None, code: np.ndarray, size: int) -> np.ndarray:
    """Return a row for each code, with the sums of `values`, or of their products with `x`."""
    if x is None:
        return sums_by(code, values, size)
    coded = [
        np.bincount(code * levels + own, values * value, size * levels).reshape(size, levels)
        for value, own, levels in x.coded
    ]
    return np.hstack([sums_by(code, x.dense * values, size).T, *coded])
