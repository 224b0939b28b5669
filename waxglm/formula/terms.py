"""The functions that a formula can call."""

import numpy as np
import pandas as pd
import patsy
import patsy.builtins
from numpy.typing import ArrayLike
from patsy.state import Standardize

MATHS = ("abs", "exp", "expm1", "log", "log10", "log1p", "log2", "sqrt")
# Inside these, a node attribute stands for its values at all the sources, then at all the targets.
# So whatever a term learns there, such as a centre, it learns from both ends alike.
PAIR_FUNCTIONS = ("same", "absdiff", "total")
BOTH_ENDS = "_both_ends"


def same(values: ArrayLike) -> np.ndarray:
    """Return 1 where a pair's two nodes have equal values, and 0 elsewhere."""
    if isinstance(getattr(values, "dtype", None), pd.CategoricalDtype):
        codes = pd.Categorical(values).codes
        values = np.where(codes < 0, np.nan, codes) if codes.min() < 0 else codes
    source, target = np.split(np.asarray(values), 2)
    equal = (source == target).astype(float)
    if source.dtype.kind not in "biu":  # Undefined values must not pass for unequal ones.
        equal[pd.isna(source) | pd.isna(target)] = np.nan
    return equal


def absdiff(values: ArrayLike) -> np.ndarray:
    """Return the absolute difference between the values of a pair's two nodes."""
    source, target = np.split(_numbers(values, "absdiff"), 2)
    return np.abs(source - target)


def total(values: ArrayLike) -> np.ndarray:
    """Return the sum of the values of a pair's two nodes."""
    source, target = np.split(_numbers(values, "total"), 2)
    return source + target


def offset(values: ArrayLike) -> np.ndarray:
    """Return a term that enters the predictor with a coefficient of 1."""
    return _numbers(values, "offset")


def _both_ends(source: pd.Series, target: pd.Series) -> pd.Series:
    return pd.concat([source, target], ignore_index=True)


def _numbers(values: ArrayLike, function: str) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise TypeError(
            f"{function} needs numbers, not values such as {array.flat[0]!r}. For groups, use "
            'same(a), or count the ends in one group with total(a == "x")'
        )
    return array.astype(float, copy=False)


class _Standardize(Standardize):
    """Patsy's transform, which learns from a whole table at once, and not row by row."""

    def memorize_chunk(self, x: pd.Series, *args: object, **options: object) -> None:
        values = np.asarray(x, float).reshape(len(x), -1)
        self.current_n, self.current_mean = len(values), values.mean(axis=0)
        self.current_M2 = len(values) * values.var(axis=0)


# Every name that a formula can see besides the columns. The caller's variables are not in it.
NAMESPACE: dict[str, object] = {
    "np": np,
    "pd": pd,
    **{kind.__name__: kind for kind in (bool, float, int, str)},
    **{name: getattr(np, name) for name in MATHS},
    **{name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__},
    **dict.fromkeys(["standardize", "scale"], patsy.stateful_transform(_Standardize)),
    **{function.__name__: function for function in (same, absdiff, total, offset, _both_ends)},
}


# Where a formula's expressions run.
ENVIRONMENT = patsy.EvalEnvironment([NAMESPACE])
