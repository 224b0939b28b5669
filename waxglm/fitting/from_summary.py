"""A network's pairs for a formula of distance alone: its links, and a summary of the rest."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from waxglm.fitting.formula import Formula
from waxglm.fitting.from_network import Condensed, NetworkPairs
from waxglm.fitting.observed import Observed
from waxglm.pairs.blocks import BLOCK_PAIRS, Block
from waxglm.pairs.summary import DistanceSummary
from waxglm.pairs.thinning import Thinning

MAX_LESSON_PAIRS = 5_000_000

_ROUNDING = 1e-12


class SummarisedPairs(Condensed):
    """The listed pairs one by one, and a `DistanceSummary` with bin edges at `cuts`."""

    def __init__(
        self, exact: NetworkPairs, cuts: Iterable[float], thinning: Thinning | None = None
    ) -> None:
        super().__init__(exact)
        # With edges around the links' range, no bin can hide an overlap with unlinked pairs.
        lengths, window = exact.lengths(), exact.about.window
        around = [np.nextafter(lengths.min(), np.inf), lengths.max()] if len(lengths) else []
        self._whole = DistanceSummary.of(
            exact.located.pairs, [*cuts, *around, *window.cuts], thinning
        )
        self.summary = self._whole.between(*window.cuts)

    @property
    def route(self) -> str:  # noqa: D102
        return "summary" if self.summary.thinning is None else "tree"

    def cut(self, distances: Iterable[float]) -> "SummarisedPairs":  # noqa: D102
        return SummarisedPairs(self.exact, [*distances, *self._whole.edges], self.summary.thinning)

    def for_formula(self, formula: Formula) -> Observed | None:  # noqa: D102
        return super().for_formula(formula) if set(formula.variables) <= {"distance"} else None

    def blocks(self) -> Iterator[Block]:  # noqa: D102
        return filter(len, (self.exact.listed_block, self.summary.lobatto))

    def diameter(self) -> float:  # noqa: D102
        pairs = self._whole.pairs
        listed = pairs.space.distances(pairs.dyads.low, pairs.dyads.high)
        return float(np.concatenate([listed, self._whole.greatest]).max())

    def lesson(self) -> Iterator[pd.DataFrame]:  # noqa: D102
        if not self.formula.learns:
            return super().lesson()
        if self.about.n_pairs <= MAX_LESSON_PAIRS:
            return self.exact.lesson()
        return iter([pd.DataFrame({"distance": self._quantiles(BLOCK_PAIRS)})])

    def _quantiles(self, count: int) -> np.ndarray:
        """Return evenly spaced quantiles of all the distances, from the least to the greatest."""
        summary, listed = self.summary, np.sort(self.exact.listed_block.distance)
        totals = np.cumsum(summary.count) * summary.pairs.multiplicity
        before = np.concatenate([[0], totals[:-1]])
        knots = np.column_stack([summary.least, summary.greatest]).ravel()
        below = np.column_stack([before, totals]).ravel() + np.searchsorted(listed, knots)
        size = totals[-1] + len(listed)
        ends = np.array([min(knots[0], listed[0]), max(knots[-1], listed[-1])])
        if summary.thinning is not None:  # A later pass may meet pairs that this one has not.
            span = summary.thinning.tree.span * (1 + np.array([-_ROUNDING, _ROUNDING]))
            ends = span.clip(*self.about.window.cuts)
        places = (np.arange(count) + 0.5) * size / count
        sample = np.interp(places, [0, *below, size], [ends[0], *knots, ends[1]])
        sample[[0, -1]] = ends
        return sample
