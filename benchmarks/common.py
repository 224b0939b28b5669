"""Timers and memory readings that the benchmarks share."""

import multiprocessing
import os
import platform
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np


def timed(function, *args):
    """Return the seconds that one call takes, and its result."""
    start = time.perf_counter()
    result = function(*args)
    return time.perf_counter() - start, result


def median_times(functions, rounds):
    """Time several functions in turn, after one untimed call of each, and return their medians."""
    for function in functions:
        function()
    return np.median(
        [[timed(function)[0] for function in functions] for _ in range(rounds)], axis=0
    )


def peak_megabytes():
    """Return the most memory that this process has held, imports included."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def in_new_process(function, *args):
    """Run a function in a fresh interpreter, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def machine():
    return f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"


def verdict(claims):
    """Print each claim with whether it holds, and return an exit status."""
    for claim, holds in claims.items():
        print(f"{'met' if holds else 'MISSED'}: {claim}")
    return int(not all(claims.values()))


def run_parts(names, *parts):
    """Run the named parts, by default all, and return the `verdict` on their claims."""
    by_name, claims = {part.__name__: part for part in parts}, {}
    print(machine())
    for name in names or by_name:
        claims |= by_name[name]()
    return verdict(claims)
