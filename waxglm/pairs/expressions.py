"""Functions of a pair of nodes, recorded as graphs of numpy calls.

Code that is written for arrays runs on an `Expression` too, and leaves a record of what it did.
`evaluate` replays that for listed pairs, and `waxglm.pairs.program` compiles it for tiles.

The kernel gives the `EXACT` functions the very bits that numpy does, and others all but the last
few. A *step* is a function that is not `CONTINUOUS`, so that a last bit can decide its value.
"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn, TypeGuard

import numpy as np
import pandas as pd

from waxglm.pairs.blocks import Block

if TYPE_CHECKING:  # An expression goes wherever an array does.
    from numpy import ndarray as _Array
else:
    from numpy.lib.mixins import NDArrayOperatorsMixin as _Array

COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
_LOGICAL = (np.bitwise_and, np.bitwise_or, np.invert, np.logical_and, np.logical_or, np.logical_not)
_ARITHMETIC: set = {np.add, np.subtract, np.multiply, np.divide, np.negative, np.square, np.sqrt}
_ARITHMETIC |= {np.absolute, np.minimum, np.maximum, np.where, "distance", "source", "target"}
EXACT = {*_ARITHMETIC, np.floor, np.ceil}
_ELEMENTARY = {np.exp, np.expm1, np.log, np.log1p, np.log2, np.log10, np.power, np.tanh}
CONTINUOUS = _ARITHMETIC | _ELEMENTARY

# An array, an expression or a number.
Values = np.ndarray | float


class NotTraceable(TypeError):
    """The code needs the values themselves, or a function that the kernel lacks."""


class Expression(_Array):
    """The result of calling `function` on `args`: numbers, tables and other expressions.

    In a leaf, `function` names a field of `Block`. For "source" and "target", `args` holds an
    array with a value for each node. A step of a formula `is_strict`: it is compiled only if its
    operands are exact. The package's own bins and masks are not, since no last bit matters there.
    """

    __slots__ = ("args", "function", "is_strict")
    __array_priority__ = __pandas_priority__ = 10_000

    def __init__(self, function: Callable | str, *args: Any) -> None:
        self.function, self.args, self.is_strict = function, args, False

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Values:
        if method != "__call__" or options or ufunc.nout != 1:
            raise NotTraceable(ufunc.__name__)
        if ufunc in (np.equal, np.not_equal) and all(is_node_value(arg) for arg in args):
            args = _as_codes(*args)
        return _call(ufunc, *args)

    def __array_function__(self, function: Callable, _: object, args: Any, options: Any) -> Values:
        if function is np.where and len(args) == 3:
            return _call(function, args[0] if is_boolean(args[0]) else args[0] != 0, *args[1:])
        if function is np.clip and len(args) == 3 and not options:
            low = args[0] if args[1] is None else np.maximum(args[0], args[1])
            return low if args[2] is None else np.minimum(low, args[2])
        raise NotTraceable(function.__name__)

    def __array__(self, *args: object, **options: object) -> NoReturn:
        raise NotTraceable("the values")

    __bool__ = __array__


DISTANCE = Expression("distance")


def is_node_value(value: object) -> TypeGuard[Expression]:
    """Whether `value` is a value of a pair's source or of its target, and nothing more."""
    return isinstance(value, Expression) and value.function in ("source", "target")


def is_boolean(value: object) -> bool:
    """Whether `value` is an expression whose values are True and False."""
    if not isinstance(value, Expression):
        return False
    if value.function is np.multiply:
        return all(map(is_boolean, value.args))
    is_flag = is_node_value(value) and value.args[0].dtype == bool
    return is_flag or value.function in (*COMPARISONS, *_LOGICAL)


def is_exact(value: object, exact: set = EXACT) -> bool:
    """Whether `value` is made by `exact` functions alone, from numbers and the results of tests."""
    if not isinstance(value, Expression) or is_boolean(value):
        return True
    return value.function in exact and all(is_exact(arg, exact) for arg in value.args)


def look_up(table: np.ndarray, code: Values) -> np.ndarray:
    """Return the entry of `table` at each `code`."""
    if is_node_value(code):
        return Expression(code.function, look_up(table, code.args[0]))
    if not isinstance(code, Expression):
        return table.take(np.asarray(code, np.intp))
    return Expression(look_up, table, code)


def count_below(edges: np.ndarray, value: Values) -> Values:
    """Return how many of the sorted `edges` are at most each `value`."""
    if isinstance(value, Expression):
        return Expression(count_below, edges, value)
    return np.searchsorted(edges, value, side="right")


def odds(log_p: np.ndarray) -> np.ndarray:
    """Return p / (1 - p), which is infinite within rounding of p = 1, and beyond."""
    if isinstance(log_p, Expression):
        return Expression(odds, log_p)
    with np.errstate(divide="ignore", over="ignore"):
        return 1 / np.expm1(np.where(log_p >= -1e-13, 0.0, -log_p))


def evaluate(value: Any, block: Block, known: dict[int, np.ndarray]) -> np.ndarray:
    """Return `value` for each pair of `block`; `known` keeps what other calls can use again.

    A number stays as it is.
    """
    if not isinstance(value, Expression):
        return value
    if id(value) not in known:
        if isinstance(value.function, str):
            field = getattr(block, value.function)
            known[id(value)] = value.args[0].take(field) if value.args else field
        else:
            known[id(value)] = value.function(*(evaluate(arg, block, known) for arg in value.args))
    return known[id(value)]


def walk(value: object) -> Iterator[Expression]:
    """Yield `value` and all the expressions within it, or within the items of a list."""
    if isinstance(value, Expression):
        yield value
        value = list(value.args)
    for each in value if isinstance(value, list) else ():
        yield from walk(each)


def _call(function: Callable, *args: object) -> Expression:
    if not all(isinstance(arg, Expression | float | int | np.number | np.bool_) for arg in args):
        raise NotTraceable(function.__name__)
    return Expression(function, *args)


def _as_codes(one: Expression, other: Expression) -> tuple[Expression, Expression]:
    """Replace text and categories by numbers that are equal where they are."""
    tables = one.args[0], other.args[0]
    if all(isinstance(table, np.ndarray) and table.dtype.kind in "bf" for table in tables):
        return one, other
    values = pd.concat(map(pd.Series, tables))
    if (codes := pd.factorize(values, sort=True)[0]).min() < 0:
        raise NotTraceable("undefined values")
    first, second = np.split(codes.astype(float), 2)
    second = first if np.array_equal(first, second) else second
    return Expression(one.function, first), Expression(other.function, second)
