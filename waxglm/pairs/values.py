"""A value for each pair of nodes, such as a border or a travel time."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from waxglm.pairs.blocks import PairSet, pair_keys, renumbered


@dataclass(frozen=True, eq=False)
class PairValues:
    """The `values` of some pairs of `n` nodes, and last the one that all other pairs have.

    The columns of `ends` are those pairs, all distinct. If `ordered`, a pair's reverse is another.
    """

    ends: np.ndarray
    values: pd.Series
    n: int
    ordered: bool

    @property
    def default(self) -> Hashable:
        """The value of a pair that is not listed."""
        return self.values.iloc[-1]

    def at(self, source: np.ndarray, target: np.ndarray) -> pd.Series:
        """Return the value of each pair."""
        rows = self._keys.get_indexer(pair_keys(source, target, self.n, self.ordered))
        return pd.Series(self.values.array.take(rows), dtype=self.values.dtype, copy=False)

    def among(self, keep: np.ndarray) -> "PairValues":
        """Return the values between the nodes `keep`."""
        values = self.values[np.append(keep[self.ends].all(axis=0), True)].reset_index(drop=True)
        return replace(self, ends=renumbered(self.ends, keep), values=values, n=int(keep.sum()))

    def recast(self, pairs: PairSet, ordered: bool, default: pd.Series) -> "PairValues":
        """Return the same values of `pairs`, all listed unless `ordered` and `default` fit them."""
        if self.ordered == ordered and pd.Index(self.values[-1:]).equals(pd.Index(default)):
            return self
        ends = np.array(replace(pairs, directed=ordered, value=None).block().ends)
        return PairValues(ends, pd.concat([self.at(*ends), default]), self.n, ordered)

    @cached_property
    def _keys(self) -> pd.Index:
        return pd.Index(pair_keys(self.ends[0], self.ends[1], self.n, self.ordered))
