"""Counting pairs and links in bins of distance."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from waxglm.fitting.observed import Data, Observed
from waxglm.geometry.lengths import FUZZ
from waxglm.pairs.blocks import Block

MOST_DEFAULT_BINS = 30


@dataclass(frozen=True, eq=False)
class Bins:
    """Bins that hold their upper edge, as in R; the first holds its lower edge too."""

    edges: np.ndarray

    @classmethod
    def over_links(cls, observed: Data, count: int | None = None) -> "Bins":
        """Split the range from the window's start to the longest link into equal bins.

        By default there are 1.5 times the cube root of the number of links, up to 30.
        """
        lengths = observed.lengths()
        if count is None:
            count = int(np.clip(np.ceil(1.5 * np.cbrt(len(lengths))), 2, MOST_DEFAULT_BINS))
        low = observed.about.window.low
        return cls(np.linspace(low, max(low, lengths.max()), count + 1))

    @property
    def cuts(self) -> np.ndarray:
        """The edges as those of half-open bins, with room for rounding."""
        return np.append(
            self.edges[0] * (1 - FUZZ), np.nextafter(self.edges[1:] * (1 + FUZZ), np.inf)
        )

    def place(self, distance: np.ndarray) -> np.ndarray:
        """Number the bins from 1; 0 is below the first, and one more than the last is beyond."""
        return np.searchsorted(self.cuts, distance, side="right")

    def totals(self, observed: Observed, values: Callable[[Block], list]) -> np.ndarray:
        """Sum each of `values` over the pairs in each place; `observed` must be cut at `cuts`."""
        places = len(self.edges) + 1

        def sums(block: Block) -> tuple:
            place = self.place(block.distance)
            return (
                np.array([np.bincount(place, block.weight * v, places) for v in values(block)]),
            )

        return observed.total(sums)[0]
