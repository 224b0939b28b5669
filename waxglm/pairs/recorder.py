"""The unlinked pairs as an integrand sees them when it is compiled."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import permutations, product
from typing import Any

import numpy as np

from waxglm.pairs import operations as op
from waxglm.pairs.blocks import Block, PairSet, sums_by
from waxglm.pairs.columns import Columns, Covariates
from waxglm.pairs.expressions import DISTANCE, Expression, Values
from waxglm.pairs.program import ZERO, Program
from waxglm.pairs.sums import Groups, Pairs

_ONE = Columns([1.0])


@dataclass(frozen=True, eq=False)
class Output:
    """What the kernel gives: sums and maxima from each task, sums by node, and kept pairs."""

    flat: list[np.ndarray]
    at_nodes: np.ndarray
    kept: list[Block]

    def summed(self, start: int, *shape: int) -> np.ndarray:
        """Return one array of sums."""
        rows = slice(start, start + math.prod(shape))
        return reduce(np.add, [flat[rows] for flat in self.flat]).reshape(shape)


Result = Callable[[Output], Any]


class Recorder(Pairs):
    """Pairs whose fields are expressions. Each sum emits instructions, and returns a `Result`.

    A tile holds two nodes once, so a directed graph gets each instruction for both directions.
    Pairs count only where `mask`, if any, is true.

    Attributes
    ----------
    first_values : list of ndarray
        What the output holds before any pair is added.
    node_outputs : int
        The number of sums at each node.
    expected : float
        That of `sample`.
    """

    distance, response, replicate = DISTANCE, False, Expression("replicate")

    def __init__(self, pairs: PairSet, covariates: Covariates, mask: Expression | None) -> None:
        self.x, self.offset, self.classes, self.trials = covariates
        self.program, self.first_values = Program(pairs.space), [np.zeros(0)]
        self.node_outputs, self.expected = 0, 0.0
        self._mask, self._directions = mask, (False, True)[: pairs.multiplicity]

    def value(self, expression: Any) -> np.ndarray:  # noqa: D102
        return expression

    def sum(self, values: Values, x: Columns | None = None, by: Groups | None = None) -> Result:  # noqa: D102
        if by is not None and by.tables and (x is None or len(x.dense)):
            return self._at_points(values, x, by)
        codes, count = (by.codes, by.size) if by else ([0], 1)
        size = (x or _ONE).size
        start = self._allocate(count * size)
        for (column, term), reverse, code in product((x or _ONE).parts(), self._directions, codes):
            # A strip has one replicate, so the kernel steps to that row by a stride.
            stride, row = (size, 0) if code is self.replicate else (0, code * size)
            factors = self._factor(values, reverse), self._factor(term.value, reverse)
            entry = self.program.register(row + term.code, reverse)
            self._add(*factors, entry, (stride, start + column, count * size - column))
        shape = (count,) * (by is not None) + (size,) * (x is not None)
        return lambda output: output.summed(start, count, size).reshape(shape)[()]

    def _at_points(self, values: Values, x: Columns | None, by: Groups) -> Result:
        """Sum at each node, which is far quicker than by a code, and then by the nodes' groups."""
        count, tables = len((x or _ONE).dense), by.tables
        if is_shared := len(tables) == 2 and tables[0][1] is tables[1][1]:
            tables = tables[:1]
        first = self.node_outputs
        places = {"source": first, "target": first if is_shared else first + count}
        self.node_outputs = places["target"] + count
        for (column, value), reverse in product(enumerate((x or _ONE).dense), self._directions):
            factors = self._factor(values, reverse), self._factor(value, reverse)
            ends = [place + column for place in places.values()][:: -1 if reverse else 1]
            self.program.emit(op.NODE_SUMS, *factors, place=(0, *ends))
        coded = [self.sum(values, Columns([], x.coded), by)] if x is not None and x.coded else []

        def result(output: Output) -> np.ndarray:
            parts = [(codes, output.at_nodes.T[places[end] :][:count]) for end, codes in tables]
            sums = reduce(np.add, (sums_by(*part, by.size) for part in parts)).T
            return sums[:, 0] if x is None else np.hstack([sums, *(c(output) for c in coded)])

        return result

    def gram(self, values: Values, x: Columns) -> Result:  # noqa: D102
        return self._products(x, [(values, 1.0, each, each) for each in self._directions])

    def dyad_gram(self, values: Values, x: Columns) -> Result:  # noqa: D102
        cases: list[tuple] = [(values * values, 1.0, each, each) for each in self._directions]
        cases += [(values, values, *each) for each in permutations(self._directions, 2)]
        return self._products(x, cases)

    def maxima(self, values: Values, by: Groups | None = None) -> Result:  # noqa: D102
        code, count = (by.codes[0], by.size) if by else (0.0, 1)
        start = self._allocate(count, -np.inf)
        for reverse in self._directions:
            a, c = self._factor(values, reverse, -np.inf), self.program.register(code, reverse)
            self.program.emit(op.MAX_BY, a, a, c, place=(0, start, count))
        rows = slice(start, start + count) if by else start
        return lambda output: [flat[rows] for flat in output.flat]

    def sample(self, probability: Values, expected: float) -> Result:  # noqa: D102
        self.expected = expected
        for reverse in self._directions:
            self.program.emit(op.KEEP, self._factor(probability, reverse), place=(0, 0, reverse))
        return lambda output: output.kept

    def _allocate(self, size: int, first: float = 0.0) -> int:
        self.first_values.append(np.full(size, first))
        return sum(map(len, self.first_values[:-1]))

    def _factor(self, value: Values, reverse: bool, outside: float = 0.0) -> int:
        """Return the register of a value that is `outside` where the mask is false."""
        # There a term may be undefined, so multiplying by 0 would not do.
        value = value if self._mask is None else np.where(self._mask, value, outside)
        return self.program.register(value, reverse)

    def _add(self, a: int, b: int, entry: int, place: tuple) -> None:
        """Add the product of two registers to the output, at an `entry` from its `place` on."""
        self.program.emit(op.SUM if entry == ZERO else op.SUM_BY, a, b, entry, place=place)

    def _products(self, x: Columns, cases: list[tuple]) -> Result:
        """Sum ``(u x)(v x)'`` for each case (u, v, whether u x is reversed, whether v x is)."""
        size, parts, program = x.size, list(x.parts()), self.program
        start = self._allocate(size * size)
        for (u, v, back, again), (k, (row, first)) in product(cases, enumerate(parts)):
            left = u * first.value
            for column, second in parts[k:]:
                place, entry = row * size + column, program.register(size * first.code, back)
                if second.levels > 1:
                    entry = program.emit(op.ADD, entry, program.register(second.code, again))
                factors = self._factor(left, back), self._factor(v * second.value, again)
                self._add(*factors, entry, (0, start + place, size * size - place))
        term = np.repeat(np.arange(len(parts)), [part.levels for _, part in parts])

        def result(output: Output) -> np.ndarray:
            upper = output.summed(start, size, size)
            return np.where(term[:, None] > term, upper.T, upper)

        return result
