"""Counting pairs and links in bins of distance."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from waxglm.geometry.lengths import FUZZ
from waxglm.observed.base import Observed
from waxglm.pairs.expressions import count_below
from waxglm.pairs.sums import Groups, Pairs

MOST_DEFAULT_BINS = 30


@dataclass(frozen=True, eq=False)
class Bins:
    """Bins that hold their upper edge, as in R; the first holds its lower edge too.

    They are tight if the last ends at the longest link.
    """

    edges: np.ndarray
    is_tight: bool = False

    @classmethod
    def over_links(cls, observed: Observed, count: int | None = None) -> "Bins":
        """Split the range from the window's start to the longest link into equal bins.

        By default there are 1.5 times the cube root of the number of links, up to 30.
        """
        lengths = observed.lengths()
        if count is None:
            count = int(np.clip(np.ceil(1.5 * np.cbrt(len(lengths))), 2, MOST_DEFAULT_BINS))
        low = observed.meta.window.low
        return cls(np.linspace(low, max(low, lengths.max()), count + 1), True)

    @property
    def cuts(self) -> np.ndarray:
        """The edges as those of half-open bins, with room for rounding."""
        return np.append(
            self.edges[0] * (1 - FUZZ), np.nextafter(self.edges[1:] * (1 + FUZZ), np.inf)
        )

    def place(self, distance: Any) -> Any:
        """Number the bins from 1; 0 is below the first, and one more than the last is beyond."""
        return count_below(self.cuts, distance)

    def groups(self, pairs: Pairs) -> Groups:
        """Return the places of `pairs`, to sum by."""
        return self.place(pairs.distance), len(self.edges) + 1
