"""Simulated networks, timers and memory readings that the benchmarks share."""

import multiprocessing
import os
import platform
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd


def waxman_tables(n, s=4.0, mean_degree=3.0, seed=0):
    """Simulate a Waxman graph on the unit square, a row of pairs at a time."""
    rng = np.random.default_rng(seed)
    x, y = rng.random((2, n))
    sample = np.hypot(*(rng.random((2, 10**6)) - rng.random((2, 10**6))))
    q = mean_degree / ((n - 1) * np.exp(-s * sample).mean())
    links = []
    for i in range(n - 1):
        candidates = i + 1 + rng.choice(n - 1 - i, rng.binomial(n - 1 - i, q), replace=False)
        distance = np.hypot(x[candidates] - x[i], y[candidates] - y[i])
        links += [(i, j) for j in candidates[rng.random(len(candidates)) < np.exp(-s * distance)]]
    return pd.DataFrame({"x": x, "y": y}), pd.DataFrame(links, columns=["source", "target"])


def timed(function, *args):
    """Return the seconds that one call takes, and its result."""
    start = time.perf_counter()
    result = function(*args)
    return time.perf_counter() - start, result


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
