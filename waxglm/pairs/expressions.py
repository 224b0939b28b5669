"""Functions of a pair of nodes, recorded as graphs of numpy calls.

Code that is written for arrays runs on an `Expression` too, and leaves a record of what it did.
`evaluate` replays that for listed pairs, and `waxglm.pairs.program` compiles it for tiles.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.lib.mixins import NDArrayOperatorsMixin

from waxglm.pairs import operations as op
from waxglm.pairs.blocks import COMPILE_FROM_PAIRS, Block

_COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
_LOGICAL = (np.bitwise_and, np.bitwise_or, np.invert, np.logical_and, np.logical_or, np.logical_not)


class NotTraceable(TypeError):
    """The code needs the values themselves, or a function that the kernel lacks."""


class Expression(NDArrayOperatorsMixin):
    """The result of calling `function` on `args`: numbers, tables and other expressions.

    In a leaf, `function` names a field of `Block`. For "source" and "target", `args` holds an
    array with a value for each node.
    """

    __slots__ = ("args", "function")
    __array_priority__ = __pandas_priority__ = 10_000

    def __init__(self, function: Callable | str, *args: Any) -> None:
        self.function, self.args = function, args

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc.nout != 1:
            raise NotTraceable(ufunc.__name__)
        if ufunc in (np.equal, np.not_equal) and all(is_node_value(arg) for arg in args):
            args = _as_codes(*args)
        return _call(ufunc, *args)

    def __array_function__(self, function: Callable, _: Any, args: tuple, options: dict) -> Any:
        if function is np.where and len(args) == 3:
            return _call(function, *args)
        if function is np.clip and len(args) == 3 and not options:
            low = args[0] if args[1] is None else np.maximum(args[0], args[1])
            return low if args[2] is None else np.minimum(low, args[2])
        raise NotTraceable(function.__name__)

    def __array__(self, *args: Any, **options: Any) -> NoReturn:
        raise NotTraceable("the values")

    __bool__ = __array__

    @property
    def is_boolean(self) -> bool:
        """Whether its values are True and False."""
        if is_node_value(self):
            return self.args[0].dtype == bool
        return self.function in (*_COMPARISONS, *_LOGICAL)


DISTANCE = Expression("distance")


def is_node_value(value: Any) -> bool:
    """Whether `value` is a value of a pair's source or of its target, and nothing more."""
    return isinstance(value, Expression) and value.function in ("source", "target")


def look_up(table: np.ndarray, code: Any) -> Any:
    """Return the entry of `table` at each `code`."""
    if is_node_value(code):
        return Expression(code.function, look_up(table, code.args[0]))
    if not isinstance(code, Expression):
        return table.take(np.asarray(code, np.intp))
    if len(table) == 2:  # Arithmetic can be vectorised.
        return table[0] + (table[1] - table[0]) * code
    return Expression(look_up, table, code)


def count_below(edges: np.ndarray, value: Any) -> Any:
    """Return how many of the sorted `edges` are at most each `value`."""
    if isinstance(value, Expression):
        return Expression(count_below, edges, value)
    return np.searchsorted(edges, value, side="right")


def odds(log_p: Any) -> Any:
    """Return p / (1 - p), which is infinite within rounding of p = 1, and beyond."""
    if isinstance(log_p, Expression):
        return Expression(odds, log_p)
    if np.size(log_p) > COMPILE_FROM_PAIRS:
        return _compiled(op.ODDS, log_p)
    with np.errstate(divide="ignore", over="ignore"):
        return 1 / np.expm1(np.where(log_p >= -1e-13, 0.0, -log_p))


def _quickly(function: np.ufunc, operation: int, x: Any) -> Any:
    """Do as a `function` of numpy does, several times as fast on a long array."""
    is_long = isinstance(x, np.ndarray) and x.size > COMPILE_FROM_PAIRS
    return _compiled(operation, x) if is_long else function(x)


exp = partial(_quickly, np.exp, op.EXP)
log = partial(_quickly, np.log, op.LOG)
log1p = partial(_quickly, np.log1p, op.LOG1P)


def evaluate(value: Any, block: Block, known: dict[int, Any]) -> Any:
    """Return `value` for each pair of `block`; `known` keeps what other calls can use again."""
    if not isinstance(value, Expression):
        return value
    if id(value) not in known:
        if isinstance(value.function, str):
            field = getattr(block, value.function)
            known[id(value)] = value.args[0].take(field) if value.args else field
        else:
            known[id(value)] = value.function(*(evaluate(arg, block, known) for arg in value.args))
    return known[id(value)]


def walk(value: Any) -> Iterator[Expression]:
    """Yield `value` and all the expressions within it."""
    if isinstance(value, Expression):
        yield value
        for arg in value.args:
            yield from walk(arg)


def _compiled(operation: int, x: np.ndarray) -> np.ndarray:
    from waxglm.pairs.vector import elementary

    out = np.empty(x.shape)
    elementary(operation, out.ravel(), np.ascontiguousarray(x).ravel(), 1.0, 0.0)
    return out


def _call(function: Callable, *args: Any) -> Expression:
    if not all(isinstance(arg, Expression | float | int | np.number | np.bool_) for arg in args):
        raise NotTraceable(function.__name__)
    return Expression(function, *args)


def _as_codes(one: Expression, other: Expression) -> tuple[Expression, Expression]:
    """Replace text and categories by numbers that are equal where they are."""
    if all(
        isinstance(e.args[0], np.ndarray) and e.args[0].dtype.kind in "bf" for e in (one, other)
    ):
        return one, other
    values = pd.concat([pd.Series(one.args[0]), pd.Series(other.args[0])])
    if (codes := pd.factorize(values, sort=True)[0]).min() < 0:
        raise NotTraceable("undefined values")
    first, second = np.split(codes.astype(float), 2)
    second = first if np.array_equal(first, second) else second
    return Expression(one.function, first), Expression(other.function, second)
