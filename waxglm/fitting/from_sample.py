"""A network's pairs for any formula: its links, and a weighted sample of the rest."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq, isotonic_regression

from waxglm.fitting.from_network import Condensed, NetworkPairs
from waxglm.pairs.blocks import BLOCK_PAIRS, Block, pair_keys
from waxglm.pairs.sampling import draw_links
from waxglm.pairs.summary import DistanceSummary
from waxglm.pairs.workers import added, in_threads

# This share of a sample follows the links. The rest is spread evenly over the orders of magnitude
# of distance, so that no range goes unseen, whatever the formula makes of it.
_LIKE_LINKS = 0.75


class SampledPairs(Condensed):
    """The listed pairs, and about `size` others, each weighted by 1 over its chance to be drawn.

    That chance falls with distance as the rate of links does, which a `rough` summary shows. Two
    nodes are drawn together in both directions.

    Attributes
    ----------
    n_sampled : int
        How many pairs were drawn.
    """

    def __init__(self, exact: NetworkPairs, rough: DistanceSummary, size: int) -> None:
        super().__init__(exact)
        pairs, window = exact.located.pairs, exact.about.window
        self._knots, self._chances = _chances(exact, rough, size / pairs.multiplicity)
        low, high = window.cuts if pairs.space.symmetric else (0, np.inf)

        def chance(distance: np.ndarray) -> np.ndarray:
            return self.chance(distance) * ((distance >= low) & (distance < high))

        rng, n = np.random.default_rng(exact.budget.seed), pairs.n_nodes
        first, second = draw_links(pairs.space, chance, False, rng, [low, high])
        keys = np.sort(pair_keys(first, second, n))
        listed = np.append(pair_keys(pairs.dyads.low, pairs.dyads.high, n), n * n)
        self._keys = keys[listed[np.searchsorted(listed, keys)] != keys]
        self.n_sampled = len(self._keys) * pairs.multiplicity

    @property
    def route(self) -> str:  # noqa: D102
        return "sample"

    @property
    def n_rows(self) -> int:  # noqa: D102
        return self.n_sampled + len(self.exact.listed_block)

    def chance(self, distance: np.ndarray) -> np.ndarray:
        """Return the chance that an unlinked pair at `distance` is in the sample."""
        return np.interp(distance, self._knots, self._chances)

    def blocks(self) -> Iterator[Block]:  # noqa: D102
        return filter(len, map(self._block, self._starts))

    def total(self, function: Callable[[Block], tuple]) -> tuple:  # noqa: D102
        def of_block(start: int) -> tuple:
            return function(block) if len(block := self._block(start)) else ()

        return added(in_threads(of_block, self._starts, "sampled pairs"))

    @property
    def _starts(self) -> range:
        """Where each block starts in the sample; before it come the listed pairs."""
        return range(-BLOCK_PAIRS, len(self._keys), BLOCK_PAIRS)

    def _block(self, start: int) -> Block:
        if start < 0:
            return self.exact.listed_block
        pairs = self.exact.located.pairs
        low, high = np.divmod(self._keys[start : start + BLOCK_PAIRS], pairs.n_nodes)
        block = pairs.block_of(low, high, *np.zeros((2, pairs.multiplicity, len(low)), bool))
        weight = np.tile(1 / self.chance(block.distance[: len(low)]), pairs.multiplicity)
        return self.about.window.apply(replace(block, weight=weight))


def _chances(
    exact: NetworkPairs, rough: DistanceSummary, size: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return distances, and falling chances between them that draw about `size` pairs."""
    inside = rough.between(*exact.about.window.cuts)
    if inside.count.sum() <= size:
        return np.zeros(1), np.ones(1)
    place = np.searchsorted(inside.greatest[:-1], exact.lengths())
    links, count = np.bincount(place, minlength=len(inside.bins)), inside.count
    rate = isotonic_regression(links / count, weights=count, increasing=False).x
    closer = np.cumsum(rough.count)[np.searchsorted(rough.bins, inside.bins)]
    even = 1 / np.maximum(closer, size / 100)
    shape = _LIKE_LINKS * rate / (rate @ count) + (1 - _LIKE_LINKS) * even / (even @ count)

    def excess(log_scale: float) -> float:
        return np.minimum(shape * np.exp(log_scale), 1) @ count - size

    scale = np.exp(brentq(excess, np.log(size) - 1, 1 - np.log(shape.min())))
    return inside.least, np.minimum(shape * scale, 1)
