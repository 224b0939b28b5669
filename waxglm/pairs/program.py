"""Compiling expressions into instructions for the tile kernel.

Arithmetic is done in the order in which it was written, so it rounds as it does in numpy.
"""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable
from functools import reduce

import numpy as np

from waxglm.geometry.metrics import Given, Planar, Space, Spherical
from waxglm.pairs import expressions as ex
from waxglm.pairs import operations as op
from waxglm.pairs.expressions import Expression, NotTraceable, is_boolean, is_node_value

# The register of the number 0.
ZERO = -1


def _power(base: ex.Values, exponent: ex.Values) -> ex.Values:
    """Return a power as a product, or as ``exp(exponent * log(base))`` where that holds.

    It fails for 0 ** 0, and for a negative base with a whole exponent.
    """
    if isinstance(exponent, Expression) or np.abs(exponent) > 16 or 2 * exponent % 1:
        known = base if isinstance(exponent, Expression) else exponent % 1
        if isinstance(known, Expression) or known <= 0:
            raise NotTraceable("power")
        return np.exp(exponent * np.log(base))
    product = math.prod(
        [base] * int(np.abs(exponent)), start=np.sqrt(base) if exponent % 1 else 1.0
    )
    return 1 / product if exponent < 0 else product


def _by_chords(step: Expression, sphere: Spherical) -> Expression:
    """Return a comparison of a sphere's distance with a number, as one of chords.

    The kernel's arcs differ from numpy's in the last bits, but its chords do not. So numpy finds
    the least chord whose arc reaches the number, and the least whose arc exceeds it, by bisection:
    positive floats are in the order of their bits. No other step on such a distance is exact.
    """
    kinds = [getattr(arg, "function", "number") for arg in step.args]
    if step.function not in ex.COMPARISONS or {*kinds} != {"distance", "number"}:
        raise NotTraceable("a step on a sphere")
    limit, floats = step.args[kinds.index("number")], range(np.float64(np.inf).view(int))
    bits = [
        find(floats, limit, key=lambda each: sphere.arcs(np.int64(each).view(float)))
        for find in (bisect_left, bisect_right)
    ]
    side = sum(1.0 * (Expression("chord", sphere) >= x) for x in np.array(bits).view(float))
    return Expression(step.function, *(side if kind == "distance" else 1.0 for kind in kinds))


_REWRITTEN: dict[Callable, Callable] = {
    np.negative: lambda a: -1.0 * a,
    np.square: lambda a: a * a,
    np.power: _power,
    np.greater: lambda a, b: np.less(b, a),
    np.greater_equal: lambda a, b: np.less_equal(b, a),
    np.not_equal: lambda a, b: 1.0 - np.equal(a, b),
    np.log2: lambda a: np.log(a) / np.log(2),
    np.log10: lambda a: np.log(a) / np.log(10),
    np.ceil: lambda a: -np.floor(-a),
    np.tanh: lambda a: 1 / (1 + 2 / np.expm1(2 * a)),
}
_ON_BOOLEANS: dict[Callable, Callable] = {
    **dict.fromkeys([np.bitwise_and, np.logical_and], np.multiply),
    **dict.fromkeys([np.bitwise_or, np.logical_or, np.add], np.maximum),
    **dict.fromkeys([np.invert, np.logical_not], lambda a: 1.0 - a),
}
_OPERATIONS: dict[Callable, int] = {
    np.add: op.ADD,
    np.subtract: op.SUBTRACT,
    np.multiply: op.MULTIPLY,
    np.divide: op.DIVIDE,
    np.minimum: op.MINIMUM,
    np.maximum: op.MAXIMUM,
    np.less: op.LESS,
    np.less_equal: op.LESS_EQUAL,
    np.equal: op.EQUAL,
    np.where: op.WHERE,
    np.absolute: op.ABS,
    np.floor: op.FLOOR,
    np.sqrt: op.SQRT,
    np.exp: op.EXP,
    np.expm1: op.EXPM1,
    ex.odds: op.ODDS,
    np.log: op.LOG,
    np.log1p: op.LOG1P,
}


class Program:
    """Instructions in the making, for pairs of the points of `space`.

    An instruction is (operation, target, a, b, c, start, size, k, m). A reduction has no target,
    but the stride between the outputs of replicates. Whatever is asked for twice is computed once.
    In a `reverse` pair, the source is on the tile's second side.

    Attributes
    ----------
    node_columns : dict
        The values of the nodes that the instructions read, by the ids of their arrays.
    """

    def __init__(self, space: Space) -> None:
        self.space = space
        self.node_columns: dict[int, np.ndarray] = {}
        self._tables = [np.zeros(0)]
        self._numbers: dict[tuple, int] = {}
        self._repeats: Counter[tuple] = Counter()
        self._constants = {0.0: ZERO}
        self._registers: dict[tuple[int, bool], tuple[Expression, int]] = {}

    def register(self, value: ex.Values, reverse: bool) -> int:
        """Emit the instructions for a value, and return its register; a number's is negative."""
        if not isinstance(value, Expression):
            return self._constants.setdefault(float(value), -1 - len(self._constants))
        if (key := (id(value), reverse)) not in self._registers:
            self._registers[key] = value, self._compile(value, reverse)
        return self._registers[key][1]

    def emit(
        self, operation: int, *reads: int, place: tuple = (0, 0, 0), k: float = 1, m: float = 0
    ) -> int:
        """Add an instruction on some registers, and return that of its result.

        `place` is (stride, start, size). A reduction that is repeated counts that many times.
        """
        row = (operation, place[0], *(*reads, ZERO, ZERO, ZERO)[:3], *place[1:], k, m)
        self._repeats[row] += 1
        return self._numbers.setdefault(row, len(self._numbers))

    def finish(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Return the instructions, their constants, their tables, and each register's first value.

        A register is used again once its last reader has run, so that few are needed.
        """
        last = {value: step for step, row in enumerate(self._numbers) for value in row[2:5]}
        places = {number: number for number in self._constants.values()}
        free: list[int] = []
        count, rows = 0, []
        for key, step in self._numbers.items():
            row, reads = list(key), key[2:5]
            row[2:5] = [places[value] for value in reads]
            if row[0] < op.SUM:
                row[1] = places[step] = free.pop() if free else count
                count = max(count, row[1] + 1)
            else:
                row[7] = self._repeats[key]
            free += [places[value] for value in set(reads) if last[value] == step and value >= 0]
            rows.append(row)
        table = np.array(rows, float).reshape(-1, 9)
        instructions, constants = table[:, :7].astype(np.int64), table[:, 7:].copy()
        first = np.append(np.zeros(count), list(self._constants)[::-1])
        return instructions, constants, np.concatenate(self._tables), first

    def _column(self, values: object) -> int:
        if not isinstance(values, np.ndarray) or values.dtype.kind not in "biuf":
            raise NotTraceable("text")
        self.node_columns[id(values)] = values
        return list(self.node_columns).index(id(values))

    def _compile(self, expression: Expression, reverse: bool) -> int:
        function, args, space = expression.function, expression.args, self.space
        if function in ("distance", "chord") and space.metric == "wgs84":
            raise NotTraceable(space.metric)
        if function == "chord":
            return self._measure(args[0].chords, False)
        if function == "distance":
            again = reverse and space.symmetric
            return self.register(expression, False) if again else self._measure(space, reverse)
        exact = (ex.is_exact(arg, ex.EXACT - {"distance"}) for arg in args)
        if expression.is_strict and isinstance(space, Spherical) and not all(exact):
            return self.register(_by_chords(expression, space), reverse)
        if is_node_value(expression):
            side = op.FIRST if (function == "source") != reverse else op.SECOND
            return self.emit(side, place=(0, self._column(args[0]), 0))
        if function in _ON_BOOLEANS and all(map(is_boolean, args)):
            return self.register(_ON_BOOLEANS[function](*args), reverse)
        if function in _REWRITTEN:
            return self.register(_REWRITTEN[function](*args), reverse)
        if function in (ex.look_up, ex.count_below):
            place = 0, sum(map(len, self._tables)), len(args[0])
            self._tables.append(np.asarray(args[0], float))
            operation = op.LOOK_UP if function is ex.look_up else op.COUNT_BELOW
            return self.emit(operation, self.register(args[1], reverse), place=place)
        if function not in _OPERATIONS:
            raise NotTraceable(str(function))
        reads = [self.register(arg, reverse) for arg in args]
        if function in (np.add, np.multiply):
            reads.sort()
            if reads[0] < 0:  # A number is quicker to read from the instruction.
                number = list(self._constants)[~reads[0]]
                k, m = (1, number) if function is np.add else (number, 0)
                return reads[1] if (k, m) == (1, 0) else self.emit(op.LINEAR, reads[1], k=k, m=m)
        return self.emit(_OPERATIONS[function], *reads)

    def _measure(self, space: Space, reverse: bool) -> int:
        if isinstance(space, Given):
            rows = Expression("source", space.values.shape[1] * np.arange(len(space)))
            entry = rows + Expression("target", space.columns)
            return self.emit(op.GIVEN, self.register(entry, reverse))
        if isinstance(space, Spherical):
            arc = self.emit(op.ARC, self._measure(space.chords, False))
            return self.emit(op.LINEAR, arc, k=space.radius)
        assert isinstance(space, Planar)
        if space.metric == "euclidean" and len(space.axes) in (2, 3):
            first, *_ = map(self._column, [*space.columns, np.zeros(len(space))][:3])
            return self.emit(op.EUCLIDEAN, place=(0, first, 0))
        gaps = [abs(Expression("source", x) - Expression("target", x)) for x in space.columns]
        if space.metric == "euclidean":
            return self.register(np.sqrt(reduce(np.add, [gap * gap for gap in gaps])), False)
        combine = np.add if space.metric == "manhattan" else np.maximum
        return self.register(reduce(combine, gaps), False)
