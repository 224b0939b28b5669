"""Checking that a network's nodes could have been scattered evenly over a region."""

import numpy as np

from waxglm.errors import DataError
from waxglm.geometry.empirical import Empirical
from waxglm.geometry.metrics import Planar, Space
from waxglm.geometry.region import Region
from waxglm.pairs.blocks import sums_by
from waxglm.pairs.extent import far_distance

_MOST_NODES, _PAIRS = 20_000, 40_000
# A gap must be this many standard errors, and this share of what the region expects.
_CLEAR, _LARGE = 5.0, 0.02

_REMEDY = (
    "Leave out region=, and the fit uses the nodes' own distances. To use the region all the same, "
    "pass net.lengths with n_nodes=."
)


def check_placement(space: Space, region: Region) -> None:
    """Raise if the nodes have another metric than `region`, or clearly other distances."""
    if not isinstance(region, Empirical):
        model = region.space(region.sample(1, seed=0))
        if isinstance(space, Planar) and isinstance(model, Planar) and space.metric != model.metric:
            raise DataError(
                f"The network's distances are {space.metric}, but those of {region} are "
                f"{model.metric}. Give both the same metric=."
            )
        if (far := far_distance(space)) > 1.001 * region.diameter:
            raise DataError(
                f"Two nodes are {far:.4g} apart, but the diameter of {region} is "
                f"{region.diameter:.4g}; see region.with_diameter(net.diameter). {_REMEDY}"
            )
    # Each of some nodes is paired with the same number of others, in a random ring.
    rng, n = np.random.default_rng(0), min(len(space), _MOST_NODES)
    nodes, partners = rng.choice(len(space), n, replace=False), min(_PAIRS // n, (n - 1) // 2)
    if not partners:
        return
    first = np.tile(np.arange(n), partners)
    second = (first + np.repeat(np.arange(1, partners + 1), n)) % n
    distance, rule = space.distances(nodes[first], nodes[second]), region.rule()
    weight, mean = np.exp(rule.log_weight), region.mean()
    for scale in (mean, mean / 4):
        # This is the share of pairs that a Waxman curve would link, up to its q.
        values, expected = np.exp(-distance / scale), weight @ np.exp(-rule.t / scale)
        means = (sums_by(first, values, n) + sums_by(second, values, n)) / (2 * partners)
        alone = (weight @ np.exp(-2 * rule.t / scale) - expected**2) / len(values)
        error = np.sqrt(max(4 * means.var() / n, 2 * alone))
        if abs(values.mean() - expected) > max(_CLEAR * error, _LARGE * expected):
            raise DataError(
                f"The nodes are not spread evenly over {region}, so it would bias s. Their pairs "
                f"are {distance.mean():.3g} apart on average, and {np.mean(distance <= scale):.0%} "
                f"are within {scale:.3g}; in the region that is {mean:.3g} and "
                f"{region.cdf(scale):.0%}. {_REMEDY}"
            )
