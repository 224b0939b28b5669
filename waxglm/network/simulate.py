"""Simulated networks: new edges for given nodes, or for new nodes in a region."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from waxglm.errors import check_count
from waxglm.geometry.region import Region
from waxglm.network.coordinates import axis_names
from waxglm.network.network import Network
from waxglm.pairs.blocks import PairSet, count_pairs
from waxglm.pairs.connected import Chain, Unconnectable, by_rejection, require_few_pairs
from waxglm.pairs.sampling import Probability, draw_edges, require_few_edges

MAX_NODES = 50_000_000
_PLACINGS = 200


def simulate_on(
    network: Network,
    probability: Probability,
    directed: bool,
    rng: np.random.Generator,
    jumps: Iterable[float] = (),
    connected: bool = False,
) -> Network:
    """Draw new edges between the located nodes of `network`, perhaps all `connected`."""
    own = network.located(quiet=True).pairs
    pairs = PairSet.unlinked(own.space, directed and not own.first, own.first)
    draw = partial(draw_edges, pairs, probability, rng, jumps)
    if not connected:
        ends = draw()
    elif own.hidden.size or (found := by_rejection(draw, pairs.n_nodes, pairs.n_pairs)) is None:
        require_few_pairs(pairs.n_pairs)
        block = replace(pairs, hidden=own.hidden).block()
        chain = Chain.of(pairs.n_nodes, *block.ends, probability(block.distance))
        ends = np.array(block[chain.draw(rng)].ends)
    else:
        ends = found
    return network.relinked(ends[0], ends[1], pairs.directed)


def simulate_in(
    region: Region,
    n: int,
    probability: Probability,
    directed: bool,
    rng: np.random.Generator,
    jumps: Iterable[float] = (),
    connected: bool = False,
) -> Network:
    """Draw `n` nodes in `region`, and then edges between them."""
    n = check_count("n", n, 2, MAX_NODES)
    rule = region.rule()
    mean_probability = (np.exp(rule.log_weight) * probability(rule.t)).sum()
    require_few_edges(count_pairs(n, directed) * mean_probability)
    retries = 0
    while True:
        space = region.space(region.sample(n, rng))
        nodes = pd.DataFrame(space.values, columns=axis_names(space.values.shape[1]), copy=False)
        network = Network(nodes, metric=space.metric, unit=space.unit)
        try:
            return simulate_on(network, probability, directed, rng, jumps, connected)
        except Unconnectable:  # A curve that ends may leave some nodes out of reach.
            if retries == _PLACINGS or n * n * retries > 2e7:
                raise
            retries += 1
