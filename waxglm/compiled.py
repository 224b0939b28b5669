"""Compiling loops with numba.

Importing this module imports numba, so only modules that large networks need import it.
"""

from collections.abc import Callable
from typing import Any

from numba import njit


def jit(**options: Any) -> Callable[[Callable], Any]:
    """Return numba's decorator, with a cache on disk if some folder can be written."""
    options = {"nogil": True, "error_model": "numpy", **options}

    def decorate(function: Callable) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:
            return njit(**options)(function)

    return decorate
