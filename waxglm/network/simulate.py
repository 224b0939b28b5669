"""Simulated networks: new links for given nodes, or for new nodes in a region."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from waxglm.errors import check_count
from waxglm.geometry.region import Region
from waxglm.network.coordinates import axis_names
from waxglm.network.network import Network
from waxglm.pairs.sampling import Probability, draw_links, require_few_links, toss

MAX_NODES = 50_000_000


def simulate_on(
    network: Network,
    probability: Probability,
    directed: bool,
    rng: np.random.Generator,
    jumps: Iterable[float] = (),
) -> Network:
    """Draw new links between the located nodes of `network`."""
    pairs = network.located(quiet=True).pairs
    if pairs.first:
        ends = toss(pairs.blocks(), lambda block: probability(block.distance), rng)
        return network.relinked(*ends, False)
    return network.relinked(*draw_links(pairs.space, probability, directed, rng, jumps), directed)


def simulate_in(
    region: Region,
    n: int,
    probability: Probability,
    directed: bool,
    rng: np.random.Generator,
    jumps: Iterable[float] = (),
) -> Network:
    """Draw `n` nodes in `region`, and links between them."""
    n = check_count("n", n, 2, MAX_NODES)
    rule = region.rule()
    mean_probability = (np.exp(rule.log_weight) * probability(rule.t)).sum()
    require_few_links(n * (n - 1) / (1 if directed else 2) * mean_probability)
    space = region.space(region.sample(n, rng))
    nodes = pd.DataFrame(space.values, columns=axis_names(space.values.shape[1]), copy=False)
    network = Network(nodes, metric=space.metric, unit=space.unit)
    return network.relinked(*draw_links(space, probability, directed, rng, jumps), directed)
