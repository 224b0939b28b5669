"""Compiling expressions into instructions for the tile kernel.

Arithmetic is done in the order in which it was written, so it rounds as it does in numpy.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from waxglm.geometry.metrics import Given, Planar, Space, Spherical
from waxglm.pairs import expressions as ex
from waxglm.pairs import operations as op
from waxglm.pairs.expressions import Expression, NotTraceable, is_boolean, is_node_value


class Value(NamedTuple):
    """``scale * register + shift``; a constant has no register.

    The product is rounded, and then the sum. Two shifts are never merged, nor a scale with
    anything but a sign.
    """

    register: int | None
    scale: float = 1.0
    shift: float = 0.0


def _power(base: ex.Values, exponent: ex.Values) -> ex.Values:
    """Return a power as a product, or as ``exp(exponent * log(base))`` where that holds.

    It fails for 0 ** 0, and for a negative base with a whole exponent.
    """
    if isinstance(exponent, Expression) or np.abs(exponent) > 16 or 2 * exponent % 1:
        known = base if isinstance(exponent, Expression) else exponent % 1
        if isinstance(known, Expression) or known <= 0:
            raise NotTraceable("power")
        return np.exp(exponent * np.log(base))
    factors: list = [base] * int(np.abs(exponent)) + ([np.sqrt(base)] if exponent % 1 else [])
    product = reduce(np.multiply, factors, 1.0)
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
    np.subtract: lambda a, b: a + -1.0 * b,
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
_PLAIN: dict[Callable, int] = {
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
}
_ELEMENTARY: dict[Callable, int] = {
    np.exp: op.EXP,
    np.expm1: op.EXPM1,
    ex.odds: op.ODDS,
    np.log: op.LOG,
    np.log1p: op.LOG1P,
}
_OF_BOTH: dict[Callable, int] = {
    np.add: op.BOTH_ADD,
    np.subtract: op.BOTH_SUBTRACT,
    np.equal: op.BOTH_EQUAL,
}


class Program:
    """Instructions in the making, for pairs of the points of `space`.

    An instruction is (operation, target, a, b, c, start, size, k, m). Whatever is asked for twice
    is computed once. In a `reverse` pair, the source is on the tile's second side.

    Attributes
    ----------
    node_columns : list of ndarray
        The values of the nodes that the instructions read.
    """

    def __init__(self, space: Space) -> None:
        self.space = space
        self.node_columns: list[np.ndarray] = []
        self._tables = [np.zeros(0)]
        self._instructions: list[list] = []
        self._emitted: dict[tuple, int] = {}
        self._constants: dict[float, int] = {}
        self._values: dict[tuple[int, bool], tuple[Expression, Value]] = {}

    def value(self, expression: ex.Values, reverse: bool) -> Value:
        """Emit the instructions for an expression or a number."""
        if not isinstance(expression, Expression):
            return Value(None, 0.0, float(expression))
        if (key := (id(expression), reverse)) not in self._values:
            self._values[key] = expression, self._compile(expression, reverse)
        return self._values[key][1]

    def register(self, value: Value) -> int:
        """Return a register that holds the whole of `value`; that of a constant is negative."""
        if value.register is None:
            return self._constants.setdefault(value.shift, -1 - len(self._constants))
        if value[1:] == (1, 0):
            return value.register
        return self._emit(op.LINEAR, value.register, k=value.scale, m=value.shift)

    def factor(self, value: Value) -> tuple[int, float]:
        """Return a register and a number whose product is `value`."""
        if value.register is None:
            return self.register(Value(None, 0.0, 1.0)), value.shift
        return (self.register(value), 1.0) if value.shift else (value.register, value.scale)

    def reduce(self, operation: int, a: int, b: int, c: int, place: tuple, k: float) -> None:
        """Emit a reduction to the `place` (stride, start, size); a repeat adds to the first."""
        key = (operation, a, b, c, *place)
        if key in self._emitted and operation != op.KEEP:
            self._instructions[self._emitted[key]][7] += k
            return
        self._emitted[key] = len(self._instructions)
        self._instructions.append([operation, place[0], a, b, c, *place[1:], k, 0.0])

    def finish(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Return the instructions, their constants, their tables, and each register's first value.

        A register is used again once its last reader has run, so that few are needed.
        """
        reads = [row[2:5] if row[0] > op.GIVEN else () for row in self._instructions]
        last = {value: step for step, values in enumerate(reads) for value in values}
        places = {number: k for k, number in enumerate(self._constants.values())}
        free: list[int] = []
        count, rows = len(places), []
        for step, (row, values) in enumerate(zip(self._instructions, reads, strict=True)):
            row = [*row[:2], *([places[value] for value in values] or row[2:5]), *row[5:]]
            if row[0] < op.SUM:
                row[1] = places[step] = free.pop() if free else count
                count = max(count, row[1] + 1)
            free += [places[value] for value in set(values) if last[value] == step and value >= 0]
            rows.append(row)
        table = np.array(rows, float).reshape(-1, 9)
        first = np.append(list(self._constants), np.zeros(count - len(self._constants)))
        return (
            table[:, :7].astype(np.int64),
            table[:, 7:].copy(),
            np.concatenate(self._tables),
            first,
        )

    def _emit(
        self, operation: int, *reads: int, start: int = 0, size: int = 0, k: float = 0, m: float = 0
    ) -> int:
        row = [operation, 0, *(*reads, reads[0], reads[0])[:3], start, size, k, m]
        if (key := tuple(row)) not in self._emitted:
            self._emitted[key] = len(self._instructions)
            self._instructions.append(row)
        return self._emitted[key]

    def _column(self, values: object) -> int:
        if not isinstance(values, np.ndarray) or values.dtype.kind not in "biuf":
            raise NotTraceable("text")
        for k, known in enumerate(self.node_columns):
            if known is values:
                return k
        self.node_columns.append(values)
        return len(self.node_columns) - 1

    def _compile(self, expression: Expression, reverse: bool) -> Value:
        function, args, space = expression.function, expression.args, self.space
        if function in ("distance", "chord") and space.metric == "wgs84":
            raise NotTraceable(space.metric)
        if function == "chord":
            return self._measure(args[0].chords, False)
        if function == "distance":
            again = reverse and space.symmetric
            return self.value(expression, False) if again else self._measure(space, reverse)
        exact = (ex.is_exact(arg, ex.EXACT - {"distance"}) for arg in args)
        if expression.is_strict and isinstance(space, Spherical) and not all(exact):
            return self.value(_by_chords(expression, space), reverse)
        if is_node_value(expression):
            side = op.FIRST if (function == "source") != reverse else op.SECOND
            return Value(self._emit(side, self._column(args[0])))
        if function in _ON_BOOLEANS and all(map(is_boolean, args)):
            return self.value(_ON_BOOLEANS[function](*args), reverse)
        ends = {arg.function for arg in args if is_node_value(arg)}
        if function in _OF_BOTH and len(ends) == 2:
            swap = (args[0].function == "source") == reverse
            columns = [self._column(arg.args[0]) for arg in (args[::-1] if swap else args)]
            sign = -1.0 if swap and function is np.subtract else 1.0
            return Value(self._emit(_OF_BOTH[function], *columns), sign)
        if function in _REWRITTEN:
            return self.value(_REWRITTEN[function](*args), reverse)
        if function in (ex.look_up, ex.count_below):
            start = sum(map(len, self._tables))
            self._tables.append(np.asarray(args[0], float))
            code = self.register(self.value(args[1], reverse))
            operation = op.LOOK_UP if function is ex.look_up else op.COUNT_BELOW
            return Value(self._emit(operation, code, start=start, size=len(args[0])))
        values = [self.value(arg, reverse) for arg in args]
        if function is np.add:
            return self.add(*values)
        if function is np.multiply:
            return self._multiply(*values)
        if function in _ELEMENTARY:
            register, scale, shift = values[0]
            if register is None:
                return Value(None, 0.0, float(function(shift)))
            return Value(self._emit(_ELEMENTARY[function], register, k=scale, m=shift))
        if function in _PLAIN:
            return Value(self._emit(_PLAIN[function], *map(self.register, values)))
        raise NotTraceable(str(function))

    def add(self, a: Value, b: Value) -> Value:
        """Emit the sum of two values."""
        a, b = (b, a) if a.register is None else (a, b)
        if b.register is None:
            a = Value(self.register(a)) if a.shift and b.shift else a
            return a._replace(shift=a.shift + b.shift)
        a, b = (b, a) if a.shift or a.scale == 1 else (a, b)
        register, scale = self.factor(a)
        return Value(self._emit(op.ADD_MULTIPLE, register, self.register(b), k=scale))

    def _multiply(self, a: Value, b: Value) -> Value:
        a, b = (b, a) if a.register is None else (a, b)
        if b.register is None:
            register, sign = self._signed(a)
            return Value(register, sign * b.shift)
        (first, k), (second, m) = self._signed(a), self._signed(b)
        return Value(self._emit(op.MULTIPLY, *sorted([first, second])), k * m)

    def _signed(self, value: Value) -> tuple[int, float]:
        """Return a register and a sign whose product is `value`."""
        return self.factor(value) if abs(value.scale) == 1 else (self.register(value), 1.0)

    def _measure(self, space: Space, reverse: bool) -> Value:
        if isinstance(space, Given):
            ends = self._column(np.arange(len(space))), self._column(space.columns)
            return Value(self._emit(op.GIVEN, *ends[:: -1 if reverse else 1], size=reverse))
        if isinstance(space, Spherical):
            chord = self.register(self._measure(space.chords, False))
            return Value(self._emit(op.ARC, chord, k=space.radius))
        assert isinstance(space, Planar)
        if space.metric == "euclidean" and len(space.axes) in (2, 3):
            first, *_ = map(self._column, space.columns)
            return Value(self._emit(op.EUCLIDEAN, first, size=len(space.axes)))
        gaps = [abs(Expression("source", x) - Expression("target", x)) for x in space.columns]
        if space.metric == "euclidean":
            return self.value(np.sqrt(reduce(np.add, [gap * gap for gap in gaps])), False)
        return self.value(
            reduce(np.add if space.metric == "manhattan" else np.maximum, gaps), False
        )
