"""The unlinked pairs as an integrand sees them when it is compiled."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import permutations, product
from typing import Any

import numpy as np

from waxglm.pairs import operations as op
from waxglm.pairs.blocks import Block, PairSet
from waxglm.pairs.columns import Coded, Columns, Predictors
from waxglm.pairs.expressions import DISTANCE, Expression
from waxglm.pairs.program import Program, Value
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
    expected, seed
        Those of `sample`.
    """

    distance, response, replicate = DISTANCE, False, Expression("replicate")

    def __init__(self, pairs: PairSet, predictors: Predictors, mask: Expression | None) -> None:
        self.x, self.offset = predictors
        self.program, self.first_values = Program(pairs.space), [np.zeros(0)]
        self.node_outputs, self.expected, self.seed = 0, 0.0, 0
        self._pairs, self._mask = pairs, mask
        self._directions = (False, True)[: pairs.multiplicity]

    def at_ends(self, values: np.ndarray, shift: int = 0) -> Expression:  # noqa: D102
        n = self._pairs.n_nodes
        source, target = (values[:n], values[shift:]) if shift else (values, values)
        return Expression("source", source) + Expression("target", target)

    def sum(self, values: Any, x: Columns | None = None, by: Groups | None = None) -> Result:  # noqa: D102
        (code, count), size = by or (None, 1), (x or _ONE).size
        start, stride = self._allocate(count * size), size * (code is self.replicate)
        for (column, term), reverse in product((x or _ONE).parts(), self._directions):
            place = term.code if stride or code is None else code * size + _code(term)
            span = term.levels if stride else count * size - column
            own = None if place is None else self.program.value(place, reverse)
            self._add((values, reverse), (term.value, reverse), own, (stride, start + column, span))
        shape = (count,) * (by is not None) + (size,) * (x is not None)
        return lambda output: output.summed(start, count, size).reshape(shape)[()]

    def node_sums(self, values: Any, x: Columns | None = None, shift: int = 0) -> Result:  # noqa: D102
        count, roles = len((x or _ONE).dense), 1 + bool(shift)
        start, self.node_outputs = self.node_outputs, self.node_outputs + roles * count
        for (column, value), reverse in product(enumerate((x or _ONE).dense), self._directions):
            (a, k), (b, m) = self._factor(values, reverse), self._factor(value, reverse)
            ends = (start + column, start + column + (roles - 1) * count)[:: -1 if reverse else 1]
            self.program.reduce(op.NODE_SUMS, a, b, a, (0, *ends), k * m)
        coded = []
        if x is not None and x.coded:
            n, terms = self._pairs.n_nodes, Columns([], x.coded)
            rows = Expression("source", np.arange(n)), Expression("target", shift + np.arange(n))
            coded = [self.sum(values, terms, (row, n + shift)) for row in rows]

        def result(output: Output) -> np.ndarray:
            sums = np.vstack(np.hsplit(output.at_nodes[:, start : start + roles * count], roles))
            if coded:
                return np.hstack([sums, coded[0](output) + coded[1](output)])
            return sums[:, 0] if x is None else sums

        return result

    def gram(self, values: Any, x: Columns) -> Result:  # noqa: D102
        return self._products(x, [(values, None, each, each) for each in self._directions])

    def dyad_gram(self, values: Any, x: Columns) -> Result:  # noqa: D102
        cases = [(values * values, None, each, each) for each in self._directions]
        return self._products(
            x, cases + [(values, values, *each) for each in permutations(self._directions, 2)]
        )

    def maxima(self, values: Any, by: Groups | None = None) -> Result:  # noqa: D102
        (code, count), program = by or (0.0, 1), self.program
        start = self._allocate(count, -np.inf)
        values = values if self._mask is None else np.where(self._mask, values, -np.inf)
        for reverse in self._directions:
            a, c = (program.register(program.value(each, reverse)) for each in (values, code))
            program.reduce(op.MAX_BY, a, a, c, (0, start, count), 1.0)
        rows = slice(start, start + count) if by else start
        return lambda output: [flat[rows] for flat in output.flat]

    def sample(self, probability: Any, expected: float, seed: int = 0) -> Result:  # noqa: D102
        self.expected, self.seed, program = expected, seed, self.program
        probability = probability if self._mask is None else np.where(self._mask, probability, 0.0)
        for reverse in self._directions:
            a = program.register(program.value(probability, reverse))
            program.reduce(op.KEEP, a, a, a, (0, 0, int(reverse)), 1.0)
        return lambda output: output.kept

    def _allocate(self, size: int, first: float = 0.0) -> int:
        self.first_values.append(np.full(size, first))
        return sum(map(len, self.first_values[:-1]))

    def _factor(self, value: Any, reverse: bool) -> tuple[int, float]:
        if self._mask is not None and isinstance(value, Expression):
            # Outside the mask a term may be undefined, so multiplying by 0 would not do.
            value = np.where(self._mask, value, 0.0)
        elif self._mask is not None:
            value = value * self._mask
        return self.program.factor(self.program.value(value, reverse))

    def _add(self, one: tuple, other: tuple, code: Value | None, place: tuple) -> None:
        """Add the product of two (value, reverse) to the output at a `Program.reduce` place."""
        (a, k), (b, m), (stride, start, span) = self._factor(*one), self._factor(*other), place
        if code is None:
            self.program.reduce(op.SUM, a, b, a, (0, start, stride), k * m)
        else:
            self.program.reduce(
                op.SUM_BY, a, b, self.program.register(code), (stride, start, span), k * m
            )

    def _products(self, x: Columns, cases: list[tuple[Any, Any, bool, bool]]) -> Result:
        """Sum ``(u x)(v x)'`` for each case (u, v, whether u x is reversed, whether v x is)."""
        size, parts, program = x.size, list(x.parts()), self.program
        start = self._allocate(size * size)
        for (u, v, back, again), (k, (row, first)) in product(cases, enumerate(parts)):
            left = u * first.value
            for column, second in parts[k:] if isinstance(u, Expression) or u else ():
                place, code = row * size + column, None
                if first.code is not None or second.code is not None:
                    codes = (
                        program.value(size * _code(first), back),
                        program.value(_code(second), again),
                    )
                    code = program.add(*codes)
                right = second.value if v is None else v * second.value
                self._add(
                    (left, back), (right, again), code, (0, start + place, size * size - place)
                )
        term = np.repeat(np.arange(len(parts)), [part.levels for _, part in parts])

        def result(output: Output) -> np.ndarray:
            upper = output.summed(start, size, size)
            return np.where(term[:, None] > term, upper.T, upper)

        return result


def _code(term: Coded) -> Any:
    return 0.0 if term.code is None else term.code
