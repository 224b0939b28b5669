"""Checking arrays of lengths."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from waxglm.errors import DataError

# Distances this close to a limit count as on it, so that rounding and units decide nothing.
FUZZ = 1e-9


def as_lengths(values: ArrayLike, what: str) -> np.ndarray:
    """Return `values` as a 1-D array of floats, with no copy if they are one already."""
    try:
        if np.ma.is_masked(values):
            values = np.ma.filled(np.ma.asarray(values, float), np.nan)
        array = np.atleast_1d(values)
        if array.dtype.kind in "mMbc":
            raise TypeError(f"they are {array.dtype}")
        if array.shape[1:] in ((), (1,)):
            array = np.where(pd.isna(array), np.nan, array) if array.dtype == object else array
            return np.asarray(array, float).reshape(-1)
    except (TypeError, ValueError) as error:
        raise DataError(f"The {what} must be a list or array of numbers ({error}).") from None
    raise DataError(
        f"The {what} must be one number each, but have shape {array.shape}. Take one column, "
        "or for a matrix of distances its upper triangle. A frame of pairs needs no region."
    )


def check_lengths(lengths: np.ndarray, what: str, start: int = 0) -> float:
    """Return the greatest of `lengths`, if all are finite and at least 0; `start` numbers them."""
    top = lengths.max(initial=0)
    if lengths.min(initial=0) >= 0 and top < np.inf:
        return float(top)
    first = np.argmin((lengths >= 0) & (lengths < np.inf))
    value = lengths[first]
    fault = "missing" if np.isnan(value) else "negative" if value < 0 else "infinite"
    raise DataError(
        f"Some {what} are {fault} (first: {value:g}, at position {start + first:,}). "
        "Each must be a finite number of at least 0; correct or drop the others."
    )
