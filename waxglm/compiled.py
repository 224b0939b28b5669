"""Compiling loops with numba.

Importing this module imports numba, so only modules that large networks need import it.
"""

import ast
import hashlib
import inspect
import sys
from collections.abc import Callable
from functools import cache

from numba import njit


def jit(**options: object) -> Callable[[Callable], Callable]:
    """Return numba's decorator, with a cache on disk if some folder can be written.

    Compiled code holds copies of the functions and constants that it takes from other files, but
    numba stamps its cache with the function's own file alone. So `_stamp` is added to that. Should
    numba keep its stamp elsewhere, nothing is cached.
    """
    options = {"nogil": True, "error_model": "numpy", **options}

    def decorate(function: Callable) -> Callable:
        try:
            compiled = njit(cache=True, **options)(function)
            index = compiled._cache._cache_file
            index._source_stamp = index._source_stamp, _stamp(function.__module__)
        except (RuntimeError, AttributeError, OSError):
            return njit(**options)(function)
        return compiled

    return decorate


@cache
def _stamp(module: str) -> str:
    """Hash a module's text, and the stamps of those in its package that it imports from.

    Only statements ``from package... import ...`` at the top level of a file are followed.
    """
    text, package = inspect.getsource(sys.modules[module]), module.partition(".")[0]
    for node in ast.parse(text).body:
        if isinstance(node, ast.ImportFrom) and str(node.module).startswith(package):
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                text += _stamp(name if name in sys.modules else node.module)
    return hashlib.sha256(text.encode()).hexdigest()
