"""The least and the greatest distance between two points."""

import numpy as np

from waxglm.errors import DataError
from waxglm.geometry.metrics import WGS84_SLACK, Given, Space
from waxglm.pairs.blocks import COMPILE_FROM_PAIRS, PairSet
from waxglm.pairs.expressions import Expression
from waxglm.pairs.thinning import Tree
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


def outer_span(space: Space) -> tuple[float, float]:
    """Return two distances between which all others lie; in a few dimensions, the extremes."""
    tree, slack = Tree(space), 2 * WGS84_SLACK * (space.metric == "wgs84")
    low, high = (space.distances(*tree.extreme_pair(sign)) * (1 + sign * slack) for sign in (-1, 1))
    return float(low.max(initial=0)), float(high.min(initial=space.bound))
