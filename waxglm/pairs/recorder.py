"""The unlinked pairs as an integrand sees them when it is compiled."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import permutations, product

import numpy as np

from waxglm.pairs import operations as op
from waxglm.pairs.blocks import Block, PairSet, sums_by
from waxglm.pairs.columns import Coded, Columns, Covariates
from waxglm.pairs.expressions import DISTANCE, Expression, Values, look_up
from waxglm.pairs.program import Program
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
        return reduce(np.add, [f[start : start + math.prod(shape)] for f in self.flat]).reshape(
            shape
        )


Result = Callable[[Output], object]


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

    def value(self, expression: Values) -> np.ndarray:  # noqa: D102
        return expression  # type: ignore[return-value]

    def at(self, groups: Groups, values: np.ndarray) -> np.ndarray:  # noqa: D102
        return reduce(np.add, (look_up(values, code) for code in groups.codes))

    def sum(self, values: Values, x: Columns | None = None, by: Groups | None = None) -> Result:  # noqa: D102
        if by is not None and by.tables and (x is None or len(x.dense)):
            return self._at_points(values, x, by)
        codes, count, size = by.codes if by else [None], by.size if by else 1, (x or _ONE).size
        start, stride = self._allocate(count * size), size * (codes[0] is self.replicate)
        for (column, term), reverse, code in product((x or _ONE).parts(), self._directions, codes):
            place = term.code if stride or code is None else code * size + _code(term)
            span = term.levels if stride else count * size - column
            own = None if place is None else self.program.register(place, reverse)
            factors = self._factor(values, reverse), self._factor(term.value, reverse)
            self._add(*factors, own, (stride, start + column, span))
        shape = (count,) * (by is not None) + (size,) * (x is not None)
        return lambda output: output.summed(start, count, size).reshape(shape)[()]

    def _at_points(self, values: Values, x: Columns | None, by: Groups) -> Result:
        """Sum at each node, which is far quicker than by a code, and then by the nodes' groups."""
        count, tables = len((x or _ONE).dense), by.tables
        if is_shared := len(tables) == 2 and tables[0][1] is tables[1][1]:
            tables = tables[:1]
        places = {
            "source": self.node_outputs,
            "target": self.node_outputs + count * (not is_shared),
        }
        self.node_outputs = places["target"] + count
        for (column, value), reverse in product(enumerate((x or _ONE).dense), self._directions):
            factors = self._factor(values, reverse), self._factor(value, reverse)
            ends = [place + column for place in places.values()][:: -1 if reverse else 1]
            self.program.emit(op.NODE_SUMS, *factors, place=(0, *ends))
        coded = [self.sum(values, Columns([], x.coded), by)] if x is not None and x.coded else []

        def result(output: Output) -> np.ndarray:
            parts = [(codes, output.at_nodes.T[places[end] :][:count]) for end, codes in tables]
            sums = reduce(np.add, (sums_by(*part, by.size) for part in parts)).T
            return sums[:, 0] if x is None else np.hstack([sums, *(c(output) for c in coded)])  # type: ignore[list-item]

        return result

    def gram(self, values: Values, x: Columns) -> Result:  # noqa: D102
        return self._products(x, [(values, None, each, each) for each in self._directions])

    def dyad_gram(self, values: Values, x: Columns) -> Result:  # noqa: D102
        cases = [(values * values, None, each, each) for each in self._directions]
        return self._products(
            x, cases + [(values, values, *each) for each in permutations(self._directions, 2)]
        )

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

    def _add(self, a: int, b: int, code: int | None, place: tuple) -> None:
        """Add the product of two registers to the output, `code` entries after its `place`."""
        if code is None:
            self.program.emit(op.SUM, a, b, place=place)
        else:
            self.program.emit(op.SUM_BY, a, b, code, place=place)

    def _products(self, x: Columns, cases: list[tuple]) -> Result:
        """Sum ``(u x)(v x)'`` for each case (u, v, whether u x is reversed, whether v x is)."""
        size, parts, program = x.size, list(x.parts()), self.program
        start = self._allocate(size * size)
        for (u, v, back, again), (k, (row, first)) in product(cases, enumerate(parts)):
            left = u * first.value
            for column, second in parts[k:]:
                place, code = row * size + column, None
                if first.code is not None or second.code is not None:
                    down = program.register(size * _code(first), back)
                    code = program.emit(op.ADD, down, program.register(_code(second), again))
                right = second.value if v is None else v * second.value
                factors = self._factor(left, back), self._factor(right, again)
                self._add(*factors, code, (0, start + place, size * size - place))
        term = np.repeat(np.arange(len(parts)), [part.levels for _, part in parts])

        def result(output: Output) -> np.ndarray:
            upper = output.summed(start, size, size)
            return np.where(term[:, None] > term, upper.T, upper)

        return result


def _code(term: Coded) -> Values:
    return 0.0 if term.code is None else term.code
