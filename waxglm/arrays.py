"""Two small things that numpy lacks."""

import math

import numpy as np


def aligned(*shape: int, dtype: type = float) -> np.ndarray:
    """Return zeros that start on a cache line."""
    size, width = math.prod(shape), np.dtype(dtype).itemsize
    buffer: np.ndarray = np.zeros(size + 64 // width, dtype)
    start = -buffer.__array_interface__["data"][0] % 64 // width
    return buffer[start : start + size].reshape(shape)


def inverse(permutation: np.ndarray) -> np.ndarray:
    """Return the inverse of a permutation, or of each row."""
    result = np.empty(permutation.shape, np.int64)
    np.put_along_axis(result, permutation, np.arange(permutation.shape[-1]), -1)
    return result
