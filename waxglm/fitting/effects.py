"""One effect for each node: the record of them, and the nodes for which they are infinite."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from waxglm.fitting.rows import AllRows, Rows
from waxglm.pairs.blocks import Block, sums_by

# This stands for infinity. Multiples of it say which of two infinite effects prevails.
HUGE = 1e6


@dataclass(frozen=True, eq=False)
class NodeEffects:
    """What each node adds to the predictor of its pairs.

    Attributes
    ----------
    values : ndarray
        One for each node; in a directed network, all the senders' and then all the receivers'.
    shift : int
        Where the receivers' start, which is 0 if there is no direction.
    n_params : int
        How many parameters they add to a model with an intercept.
    """

    values: np.ndarray
    shift: int
    n_params: int

    def at(self, block: Block) -> np.ndarray:
        """Return the sum of the two effects of each pair."""
        first, second = places(block, self.shift)
        return self.values.take(first) + self.values.take(second)

    def table(self, ids: pd.Index) -> pd.DataFrame:
        """Return a row for each node."""
        values = with_infinities(self.values)
        columns = ["sender", "receiver"] if self.shift else ["effect"]
        return pd.DataFrame(values.reshape(len(columns), -1).T, ids.rename("node"), columns)


def with_infinities(values: np.ndarray) -> np.ndarray:
    """Return effects or predictors, with infinity where a multiple of `HUGE` stands for it."""
    return np.where(abs(values) < HUGE / 2, values, np.copysign(np.inf, values))


def places(block: Block, shift: int) -> tuple[np.ndarray, np.ndarray]:
    """Return which two effects each pair has."""
    assert block.source is not None and block.target is not None
    return block.source, block.target + shift if shift else block.target


def at_both(ends: tuple[np.ndarray, ...], values: np.ndarray, size: int) -> np.ndarray:
    """Sum the `values` of pairs at each of `size` effects."""
    return sums_by(ends[0], values, size) + np.bincount(ends[1], values, size)


def infinite_effects(
    everything: AllRows, links: tuple[np.ndarray, ...], shift: int, size: int, capped: bool
) -> np.ndarray:
    """Return minus a multiple of `HUGE` for nodes with no link, plus one for those with all.

    The others get 0. Setting such nodes aside can leave more with none or all of the remaining
    links, so this repeats. Under a `capped` link function, a finite effect can reach p = 1.
    """
    rounds = np.zeros(size)

    def unlinked(rows: Rows) -> tuple:
        ends = places(rows.block, shift)
        return (at_both(ends, rows.is_unlinked & free[ends[0]] & free[ends[1]], size),)

    for count in range(1, 2 * size, 2):
        free = rounds == 0
        rounds[free & (at_both(links, free[links[0]] & free[links[1]], size) == 0)] = -count
        free = rounds == 0
        if capped or not (full := free & (everything.total(unlinked)[0] == 0)).any():
            break
        rounds[full] = count + 1
    return HUGE * np.sign(rounds) * (count + 2 - abs(rounds))
