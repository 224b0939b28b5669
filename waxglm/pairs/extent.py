"""The extremes and the quantiles of the distances between points, and an even spread of pairs."""

import numpy as np

from waxglm.errors import DataError
from waxglm.geometry.metrics import WGS84_SLACK, Given, Space
from waxglm.pairs.blocks import COMPILE_FROM_PAIRS, Block, PairSet
from waxglm.pairs.columns import Columns
from waxglm.pairs.expressions import Expression
from waxglm.pairs.rows import Rows
from waxglm.pairs.sums import Groups, Joined, Pairs
from waxglm.pairs.thinning import GOLDEN, Tree
from waxglm.pairs.tiles import NoCovariates, Plan, Tiles

MAX_SEARCH_NODES = 250_000


def far_distance(space: Space) -> float:
    """Return, in linear time, a distance that is close to the largest and not above it."""
    everyone, node = np.arange(len(space)), 0
    for _ in range(2):
        distances = space.distances(np.full(len(space), node), everyone)
        node = int(distances.argmax())
    return float(distances.max())


def largest_distance(space: Space, first: int = 0) -> float:
    """Return the largest distance, or that from the `first` so many points to the others.

    In a few dimensions it visits few of the pairs.
    """
    if isinstance(space, Given) or space.bound == 0:
        return space.bound
    pairs = PairSet.unlinked(space, first=first)
    if pairs.n_pairs < COMPILE_FROM_PAIRS:
        return float(pairs.block().distance.max())
    if space.metric != "wgs84" and (found := Tree(pairs).extreme_pair(1)).size:
        return float(space.distances(*found)[0])
    if 2 * pairs.n_pairs > MAX_SEARCH_NODES**2:
        raise DataError(
            f"Under this metric the largest distance needs every pair, which is limited to "
            f"{MAX_SEARCH_NODES:,} nodes. Take it from a random sample of the nodes."
        )
    return unlisted_span(pairs, None)[1]


def unlisted_span(pairs: PairSet, mask: Expression | None) -> tuple[float, float]:
    """Return the extreme distances, where `mask` is true, of the pairs that are not `dyads`."""
    tiles = Tiles(Plan.everything(pairs), NoCovariates(), mask)
    extremes = tiles.total(lambda each: (each.maxima(-each.distance), each.maxima(each.distance)))
    low, high = extremes or ([], [])
    return -max(low, default=-np.inf), max(high, default=-np.inf)


def distance_quantiles(pairs: PairSet, count: int, bins: int = 1 << 14) -> np.ndarray:
    """Return `count` evenly spaced quantiles of the distances of all pairs, from a histogram."""

    def integrand(each: Pairs) -> tuple:
        groups = Groups(bins + 1, np.floor(bins / pairs.space.bound * each.distance))
        return (each.sum(1.0, Columns.of([1.0, each.distance]), groups),)

    none, listed = NoCovariates(), pairs.listed_block()
    everything = Joined([Tiles(Plan.everything(pairs), none), Rows(listed, none(listed))])
    (totals,) = everything.total(integrand)
    counts, sums = totals[totals[:, 0] > 0].T
    # The mean of each equal share of the pairs keeps the overall mean exact.
    ranks = np.linspace(0, counts.sum(), count + 1)
    below = np.interp(ranks, np.append(0, counts.cumsum()), np.append(0, sums.cumsum()))
    return np.diff(below) / np.diff(ranks)


def outer_span(pairs: PairSet) -> tuple[float, float]:
    """Return two distances between which all others lie; in a few dimensions, the extremes."""
    space, tree = pairs.space, Tree(pairs)
    slack = 2 * WGS84_SLACK * (space.metric == "wgs84")
    low, high = (space.distances(*tree.extreme_pair(sign)) * (1 + sign * slack) for sign in (-1, 1))
    return float(low.max(initial=0)), float(high.min(initial=space.bound))


def spread_pairs(pairs: PairSet, count: int, order: np.ndarray | None = None) -> Block:
    """Return `count` pairs from a lattice rule, marked as unlinked; each node has as many ends."""
    shares = np.ceil(count * (pairs.counts / pairs.counts.sum())).astype(int)
    ends = np.hstack(list(map(_lattice, *pairs.rectangles.T, shares)))
    if order is not None:
        ends = order[np.argsort(pairs.sides[order], kind="stable")][ends]
    return Block.between(pairs.space, *ends)


def _lattice(a: int, a_stop: int, b: int, b_stop: int, count: int) -> np.ndarray:
    """Return about `count` pairs (columns) that are spread evenly over one of the rectangles."""
    n, steps, stride = b_stop - b, np.arange(count), int(GOLDEN * (b_stop - b))
    if a != b:
        targets = b + (steps * GOLDEN % 1 * n).astype(np.int64)
        return np.array([a + steps * (a_stop - a) // max(count, 1), targets])
    while np.gcd(stride, n) != 1:
        stride += 1
    turn, first = np.divmod(steps * max(n // max(count, 1), 1), n)
    second = (first * stride + (2 * turn + 1) * n // (2 * max(-(-count // n), 1))) % n
    return a + np.array([first, second])[:, first != second]
