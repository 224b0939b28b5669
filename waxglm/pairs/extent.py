"""The largest distance between two points."""

import numpy as np

from waxglm.errors import DataError
from waxglm.geometry.metrics import Given, Space
from waxglm.pairs.blocks import COMPILE_FROM_PAIRS, PairSet
from waxglm.pairs.summary import DistanceSummary
from waxglm.pairs.thinning import Tree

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
    if (tree := Tree(space)).is_exact:
        return tree.span[1]
    if len(space) > MAX_SEARCH_NODES:
        raise DataError(
            f"Under this metric the largest distance needs every pair, which is limited to "
            f"{MAX_SEARCH_NODES:,} nodes. Take it from a random sample of the nodes."
        )
    return float(DistanceSummary.of(pairs).greatest[-1])
