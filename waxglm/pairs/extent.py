"""The extremes and the quantiles of the distances between points, and an even spread of pairs."""

from dataclasses import replace

import numpy as np

from waxglm.errors import DataError
from waxglm.geometry.metrics import WGS84_SLACK, Given, Space
from waxglm.pairs.blocks import COMPILE_FROM_PAIRS, Block, PairSet
from waxglm.pairs.columns import Columns
from waxglm.pairs.expressions import Expression
from waxglm.pairs.rows import Rows
from waxglm.pairs.sums import Joined, Pairs, PairSums
from waxglm.pairs.thinning import GOLDEN, Tree
from waxglm.pairs.tiles import NoPredictors, Plan, Tiles

MAX_SEARCH_NODES = 250_000


def far_distance(space: Space) -> float:
    """Return, in linear time, a distance that is close to the largest and not above it."""
    everyone, node = np.arange(len(space)), 0
    for _ in range(2):
        distances = space.distances(np.full(len(space), node), everyone)
        node = int(distances.argmax())
    return float(distances.max())


def largest_distance(space: Space) -> float:
    """Return the largest distance; in a few dimensions, without visiting every pair."""
    if isinstance(space, Given) or space.bound == 0:
        return space.bound
    pairs = PairSet.unlinked(space)
    if pairs.n_pairs < COMPILE_FROM_PAIRS:
        return float(pairs.block().distance.max())
    if space.metric != "wgs84" and (found := Tree(space).extreme_pair(1)).size:
        return float(space.distances(*found)[0])
    if len(space) > MAX_SEARCH_NODES:
        raise DataError(
            f"Under this metric the largest distance needs every pair, which is limited to "
            f"{MAX_SEARCH_NODES:,} nodes. Take it from a random sample of the nodes."
        )
    return unlisted_span(pairs, None)[1]


def unlisted_span(pairs: PairSet, mask: Expression | None) -> tuple[float, float]:
    """Return the extreme distances, where `mask` is true, of the pairs that are not `dyads`."""
    tiles = Tiles(Plan.everything(pairs), NoPredictors(), mask)
    low, high = tiles.total(
        lambda each: (each.maxima(-each.distance), each.maxima(each.distance))
    ) or ([], [])
    return -max(low, default=-np.inf), max(high, default=-np.inf)


def distance_histogram(sums: PairSums, bound: float, bins: int) -> np.ndarray:
    """Return the pairs' count and total distance in equal bins up to `bound`, bar empty ones."""
    scale = bins / max(bound, 1e-300)

    def integrand(pairs: Pairs) -> tuple:
        groups = np.floor(scale * pairs.distance), bins + 1
        return (pairs.sum(1.0, Columns.of([1.0, pairs.distance]), groups),)

    (totals,) = sums.total(integrand) or (np.zeros((0, 2)),)
    return totals[totals[:, 0] > 0].T


def distance_quantiles(pairs: PairSet, count: int, bins: int = 1 << 14) -> np.ndarray:
    """Return `count` evenly spaced quantiles of the distances of all pairs, from a histogram."""
    tiles = Tiles(Plan.everything(pairs), NoPredictors())
    listed = Rows.of(pairs.listed_block(), NoPredictors(), pairs.n_nodes)
    counts, sums = distance_histogram(Joined([tiles, listed]), pairs.space.bound, bins)
    # The mean of each equal share of the pairs keeps the overall mean exact.
    ranks = np.linspace(0, counts.sum(), count + 1)
    below = np.interp(ranks, np.append(0, counts.cumsum()), np.append(0, sums.cumsum()))
    return np.diff(below) / np.diff(ranks)


def outer_span(space: Space) -> tuple[float, float]:
    """Return two distances between which all others lie; in a few dimensions, the extremes."""
    tree, slack = Tree(space), 2 * WGS84_SLACK * (space.metric == "wgs84")
    low, high = (space.distances(*tree.extreme_pair(sign)) * (1 + sign * slack) for sign in (-1, 1))
    return float(low.max(initial=0)), float(high.min(initial=space.bound))


def spread_pairs(pairs: PairSet, count: int, order: np.ndarray | None = None) -> Block:
    """Return `count` pairs from a lattice rule, marked as unlinked; each node has as many ends."""
    n, stride = pairs.n_nodes, int(GOLDEN * pairs.n_nodes)
    if pairs.first:
        steps = np.arange(count)
        targets = pairs.first + (steps * GOLDEN % 1 * (n - pairs.first)).astype(np.int64)
        return pairs.unlinked_block(steps * pairs.first // max(count, 1), targets)
    while np.gcd(stride, n) != 1:
        stride += 1
    turn, first = np.divmod(np.arange(count) * max(n // max(count, 1), 1), n)
    second = (first * stride + (2 * turn + 1) * n // (2 * max(-(-count // n), 1))) % n
    ends = np.array([first, second])[:, first != second]
    return replace(pairs, directed=False).unlinked_block(*(ends if order is None else order[ends]))
