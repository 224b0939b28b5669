"""Counting pairs and links in bins of distance."""

from dataclasses import dataclass

import numpy as np

from waxglm.errors import DataError
from waxglm.geometry.lengths import FUZZ
from waxglm.observed.data import Data
from waxglm.pairs import Groups, Pairs
from waxglm.pairs.expressions import count_below

MOST_DEFAULT_BINS, MAX_BINS = 30, 10_000


@dataclass(frozen=True, eq=False)
class Bins:
    """Bins that hold their upper edge, as in R; the first holds its lower edge too.

    They are tight if the last ends at the longest link.
    """

    edges: np.ndarray
    is_tight: bool = False

    @classmethod
    def over_edges(cls, data: Data, count: int | None = None) -> "Bins":
        """Split the range from the window's start to the longest link into equal bins.

        By default there are 1.5 times the cube root of the number of links, up to 30.
        """
        lengths = data.lengths
        if count is None:
            count = int(np.clip(np.ceil(1.5 * np.cbrt(len(lengths))), 2, MOST_DEFAULT_BINS))
        low = data.meta.window.low
        return cls(np.linspace(low, max(low, lengths.max()), count + 1), True)

    @classmethod
    def of(cls, data: Data, bins: object) -> "Bins":
        """Check a ``bins=`` argument: None, a number of bins `over_edges`, or their edges."""
        if bins is None or (isinstance(bins, int | np.integer) and 2 <= bins <= MAX_BINS):
            return cls.over_edges(data, None if bins is None else int(bins))
        edges = np.array(bins)
        if edges.ndim == 1 and edges.dtype.kind in "iuf" and 2 < len(edges) <= MAX_BINS + 1:
            edges = edges.astype(float)
            if np.isfinite(edges).all() and edges[0] >= 0 and (np.diff(edges) > 0).all():
                return cls(edges)
        raise DataError(
            f"bins must be a whole number from 2 to {MAX_BINS:,}, or the edges of that many bins "
            f"as increasing, finite distances from 0 up; {bins!r:.60} is neither."
        )

    @classmethod
    def following_edges(cls, data: Data) -> "Bins":
        """Cut the same range as `over_edges`, halfway between equal widths and equal counts."""
        even, lengths = cls.over_edges(data).edges, data.lengths
        points = np.linspace(0, 1, 200)
        quantiles = np.quantile(lengths[:: len(lengths) // 50_000 + 1], points)
        quantiles[[0, -1]] = even[[0, -1]]
        mixed = points + (quantiles - even[0]) / (even[-1] - even[0] or 1)
        edges = np.unique(np.interp(np.linspace(0, 2, len(even) * 5 // 4), mixed, quantiles))
        return cls(edges if len(edges) > 1 else even, True)

    @property
    def cuts(self) -> np.ndarray:
        """The edges as those of half-open bins, with room for rounding."""
        upper = np.nextafter(self.edges[1:] * (1 + FUZZ), np.inf)
        return np.append(self.edges[0] * (1 - FUZZ), upper)

    def place(self, distance: np.ndarray) -> np.ndarray:
        """Number the bins from 1; 0 is below the first, and one more than the last is beyond."""
        return count_below(self.cuts, distance)  # type: ignore[return-value]

    def groups(self, pairs: Pairs) -> Groups:
        """Return the places of `pairs`, to sum by."""
        return Groups(len(self.edges) + 1, self.place(pairs.distance))
