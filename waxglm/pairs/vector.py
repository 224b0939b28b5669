"""Elementary functions in a form that the compiler can vectorise, unlike those of the C library.

Each is good to a few units in the last place.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from waxglm.compiled import jit
from waxglm.pairs import operations as op

_fused = jit(fastmath={"contract"}, forceinline=True, _nrt=False)


def _series(terms: list[float], low: float, high: float, count: int) -> tuple[float, ...]:
    """Shorten a Taylor series to `count` coefficients for a range; the highest power is first."""
    shortened = Polynomial(terms).convert([low, high], Chebyshev).truncate(count)
    return tuple(shortened.convert(kind=Polynomial).coef[::-1].tolist())


# (exp(r) - 1 - r) / r**2; then in x**2: (atanh(x) - x) / x**3 and (asin(x) - x) / x**3.
_EXP = _series([1 / math.factorial(k + 2) for k in range(20)], -0.35, 0.35, 10)
_ATANH = _series([1 / (2 * k + 3) for k in range(16)], 0, 0.03, 7)
_ASIN = _series([math.comb(2 * k, k) / (4**k * (2 * k + 1)) for k in range(1, 30)], 0, 0.25, 12)
# log1p(x) / x, for x up to `SMALL` in size.
SMALL = 2.0**-5
_LOG1P = _series([(-1) ** k / (k + 1) for k in range(16)], -SMALL, SMALL, 9)

_LOG2_HIGH, _LOG2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
# Adding this to a small float leaves the nearest whole number in its last bits.
_ROUND = 1.5 * 2.0**52
_ROUND_BITS = int(np.float64(_ROUND).view(np.int64))
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


@_fused
def _horner(x: float, coefficients: tuple) -> float:
    total = coefficients[0]
    for k in range(1, len(coefficients)):
        total = total * x + coefficients[k]
    return total


@_fused
def _exp_parts(x: float) -> tuple[float, float]:
    """Return a power of 2, and by what share exp(x) exceeds it."""
    shifted = x * (1 / math.log(2)) + _ROUND
    power = shifted - _ROUND
    rest = x - power * _LOG2_HIGH - power * _LOG2_LOW
    scale = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
    return scale, rest + rest * rest * _horner(rest, _EXP)


@_fused
def exp(x: float) -> float:
    """Return exp(x), with 0 in place of values below 1e-304."""
    scale, share = _exp_parts(x)
    return 0.0 if x < -700 else np.inf if x > 709 else scale * share + scale


@_fused
def expm1(x: float) -> float:
    """Return exp(x) - 1."""
    scale, share = _exp_parts(x)
    return -1.0 if x < -700 else np.inf if x > 709 else scale * share + (scale - 1)


@_fused
def odds(x: float) -> float:
    """Return what `waxglm.pairs.expressions.odds` does."""
    return np.inf if x >= -1e-13 else 1 / expm1(-x)


@_fused
def log(x: float) -> float:
    """Return the natural logarithm."""
    bits = np.float64(x).view(np.int64)
    power = np.int64(np.uint64(bits - _ROOT_HALF_BITS + (1023 << 52)) >> np.uint64(52)) - 1023
    mantissa = np.int64(bits - (power << 52)).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    value = 2 * (ratio + ratio * ratio * ratio * _horner(ratio * ratio, _ATANH))
    value += (np.int64(power + _ROUND_BITS).view(np.float64) - _ROUND) * math.log(2)
    return -np.inf if x == 0 else np.nan if x < 0 else value if x < np.inf else x


@_fused
def small_log1p(x: float) -> float:
    """Return log(1 + x), if x is at most `SMALL` in size."""
    return x * _horner(x, _LOG1P)


@_fused
def log1p(x: float) -> float:
    """Return log(1 + x)."""
    lost = x - ((1 + x) - 1) if abs(x) < 0.5 else 0.0
    return small_log1p(x) if abs(x) <= SMALL else log(1 + x) + lost


@_fused
def arc(chord: float) -> float:
    """Return the arc of the unit circle over a chord; beyond 1, from the chord of half the rest."""
    short = math.sqrt(max(2 - chord, 0.0)) if chord > 1 else chord
    square = 0.25 * short * short
    angle = short + short * square * _horner(square, _ASIN)
    return math.pi - 2 * angle if chord > 1 else angle


@jit(_nrt=False)
def _all_small(a: np.ndarray, k: float, m: float) -> bool:
    outside = 0
    for t in range(len(a)):
        outside += not abs(k * a[t] + m) <= SMALL
    return outside == 0


@jit(inline="always")
def _each(function: Callable, out: np.ndarray, a: np.ndarray, k: float, m: float) -> None:
    for t in range(len(out)):
        out[t] = function(k * a[t] + m)


@jit(_nrt=False)
def elementary(code: int, out: np.ndarray, a: np.ndarray, k: float, m: float) -> None:
    """Apply a function to k * a + m."""
    if code == op.LINEAR:
        _each(float, out, a, k, m)
    elif code == op.ABS:
        _each(abs, out, a, k, m)
    elif code == op.FLOOR:
        _each(np.floor, out, a, k, m)
    elif code == op.SQRT:
        _each(math.sqrt, out, a, k, m)
    elif code == op.EXP:
        _each(exp, out, a, k, m)
    elif code == op.EXPM1:
        _each(expm1, out, a, k, m)
    elif code == op.ODDS:
        _each(odds, out, a, k, m)
    elif code == op.LOG:
        _each(log, out, a, k, m)
    elif code == op.LOG1P and _all_small(a, k, m):
        _each(small_log1p, out, a, k, m)
    elif code == op.LOG1P:
        _each(log1p, out, a, k, m)
    else:
        _each(arc, out, a, k, m)
