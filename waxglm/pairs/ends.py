"""Compiled loops between many rows of pairs and their nodes, each a few of numpy's in one."""

import numpy as np

from waxglm.compiled import jit


@jit()
def gather(
    first: np.ndarray, second: np.ndarray, source: np.ndarray, target: np.ndarray
) -> np.ndarray:
    """Return ``first[source] + second[target]``."""
    out = np.empty(len(source))
    for row in range(len(source)):
        out[row] = first[np.uint64(source[row])] + second[np.uint64(target[row])]
    return out


@jit()
def scatter(
    sums: np.ndarray, values: np.ndarray, source: np.ndarray, target: np.ndarray, shift: int
) -> None:
    """Add each value to `sums` at its source, and at `shift` plus its target."""
    node, run = source[0], 0.0
    for row in range(len(source)):
        if source[row] != node:  # Rows often come in runs, which are best added in a register.
            sums[np.uint64(node)] += run
            node, run = source[row], 0.0
        run += values[row]
        sums[np.uint64(shift + target[row])] += values[row]
    sums[np.uint64(node)] += run
