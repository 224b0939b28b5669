"""The largest distance between two points."""

import numpy as np
from scipy.spatial import ConvexHull

from waxglm.errors import DataError
from waxglm.geometry.metrics import Given, Planar, Space
from waxglm.pairs.blocks import COMPILE_FROM_PAIRS, PairSet
from waxglm.pairs.summary import MAX_SUMMARY_NODES, DistanceSummary


def far_distance(space: Space) -> float:
    """Return, in linear time, a distance that is close to the largest and not above it."""
    everyone, node = np.arange(len(space)), 0
    for _ in range(2):
        distances = space.distances(np.full(len(space), node), everyone)
        node = int(distances.argmax())
    return float(distances.max())


def largest_distance(space: Space) -> float:
    """Return the largest distance; in up to three dimensions, from the convex hull alone."""
    if isinstance(space, Given) or space.bound == 0:
        return space.bound
    if isinstance(space, Planar) and len(space.axes) == 1:
        return space.bound
    if isinstance(space, Planar) and len(space.axes) <= 3 and len(space) > 100:
        centred = space.values - space.values.mean(axis=0)
        space = space.take(ConvexHull(centred, qhull_options="QJ").vertices)
    pairs = PairSet.unlinked(space)
    if pairs.n_pairs < COMPILE_FROM_PAIRS:
        return max(float(block.distance.max()) for block in pairs.blocks())
    if len(space) > MAX_SUMMARY_NODES:
        raise DataError(
            f"Under this metric the largest distance needs every pair, which is limited to "
            f"{MAX_SUMMARY_NODES:,} nodes. Take it from a random sample of the nodes."
        )
    return float(DistanceSummary.of(pairs).greatest[-1])
