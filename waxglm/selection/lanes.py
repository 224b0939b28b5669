"""A number for each of `LANES` runs, which compiled code handles in one vector instruction.

numba cannot vectorise a loop whose body has loops of its own, so this gives it LLVM's vector of
single-precision floats, which every processor can run. Arithmetic goes lane by lane, a plain number
stands for itself in each lane, and a comparison gives 1 or 0.
"""

import math
import operator
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic, models, overload, register_model

from waxglm.compiled import jit
from waxglm.selection.annealing import LANES

Lanes: TypeAlias = np.ndarray  # It behaves as an array with a number for each lane.

_FLOATS, _WHOLE = (ir.VectorType(each, LANES) for each in (ir.FloatType(), ir.IntType(32)))
_ROOT_HALF_BITS = int(np.float32(math.sqrt(0.5)).view(np.int32))


class _LanesType(types.Type):
    pass


_TYPE = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _by_lane(emit: Callable) -> Callable:
    """Return the code generator that hands `emit` the builder, and each argument as a vector."""

    def generate(context: BaseContext, b: ir.IRBuilder, call: Signature, values: list) -> ir.Value:
        vectors = []
        for kind, x in zip(call.args, values, strict=True):
            if kind != _TYPE:
                number = context.cast(b, x, kind, types.float32)
                first = b.insert_element(_FLOATS(None), number, _WHOLE.element(0))
                x = b.shuffle_vector(first, first, _WHOLE(None))
            vectors.append(x)
        return emit(b, *vectors)

    return generate


def _unary(emit: Callable[..., ir.Value]) -> Callable[[Lanes | float], Lanes]:
    return intrinsic(lambda _, x: (_TYPE(x), _by_lane(emit)))


def _define(emit: Callable, *operators: Callable) -> None:
    apply = intrinsic(lambda _, x, y: (_TYPE(x, y), _by_lane(emit)))
    for each in operators:
        overload(each)(lambda x, y: (lambda x, y: apply(x, y)) if _TYPE in (x, y) else None)


_define(lambda b, x, y: b.fadd(x, y, flags=["contract"]), operator.add, operator.iadd)
_define(lambda b, x, y: b.fsub(x, y, flags=["contract"]), operator.sub, operator.isub)
_define(lambda b, x, y: b.fmul(x, y, flags=["contract"]), operator.mul, operator.imul)
_define(lambda b, x, y: b.fdiv(x, y), operator.truediv)
_define(lambda b, x, y: b.uitofp(b.fcmp_ordered("<", x, y), _FLOATS), operator.lt)


def _power(b: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """Return the exponent of the power of 2 that is nearest in ratio."""
    bits = b.sub(b.bitcast(x, _WHOLE), _WHOLE(_ROOT_HALF_BITS))
    return b.ashr(bits, _WHOLE(23))


_exponent = _unary(lambda b, x: b.sitofp(_power(b, x), _FLOATS))
_mantissa = _unary(
    lambda b, x: b.bitcast(b.sub(b.bitcast(x, _WHOLE), b.shl(_power(b, x), _WHOLE(23))), _FLOATS)
)


@intrinsic
def where(_: object, chosen: types.Type, x: types.Type, y: types.Type) -> tuple:
    """Return `x` in the lanes where `chosen` is not 0, and `y` in the others."""
    emit = _by_lane(lambda b, m, x, y: b.select(b.fcmp_unordered("!=", m, _FLOATS(None)), x, y))
    return _TYPE(chosen, x, y), emit


def _address(context: BaseContext, b: ir.IRBuilder, call: Signature, values: list) -> ir.Value:
    data = context.make_array(call.args[0])(context, b, values[0]).data
    offset = b.mul(values[1], values[1].type(LANES))
    return b.bitcast(b.gep(data, [offset]), _FLOATS.as_pointer())


@intrinsic
def load(_: object, array: types.Array, index: types.Integer) -> tuple:
    """Return a row of a contiguous float32 array that has `LANES` columns."""
    return _TYPE(array, types.intp), lambda *given: given[1].load(_address(*given), align=4)


@intrinsic
def store(_: object, array: types.Array, index: types.Integer, x: types.Type) -> tuple:
    """Put `x` where `load` finds it."""

    def generate(context: BaseContext, b: ir.IRBuilder, call: Signature, values: list) -> None:
        b.store(values[2], _address(context, b, call, values), align=4)

    return types.void(array, types.intp, x), generate


@jit(forceinline=True, _nrt=False)
def log(x: Lanes) -> Lanes:
    """Return the natural logarithm of a positive number, to single precision."""
    ratio = (_mantissa(x) - 1) / (_mantissa(x) + 1)
    square = ratio * ratio
    series = 2 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7 + square * (2 / 9))))
    return _exponent(x) * math.log(2) + ratio * series
