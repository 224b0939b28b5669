"""Simulated networks: new links for given nodes, or for new nodes in a region."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from waxglm.errors import check_count
from waxglm.geometry.region import Region
from waxglm.network.coordinates import axis_names
from waxglm.network.network import Network
from waxglm.pairs.blocks import COMPILE_FROM_PAIRS
from waxglm.pairs.connected import (
    MAX_CHAIN_PAIRS,
    Chain,
    Unconnectable,
    count_components,
    require_few_pairs,
)
from waxglm.pairs.sampling import Probability, draw_links, require_few_links, toss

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
    """Draw new links between the located nodes of `network`, perhaps all `connected`."""
    pairs = network.located(quiet=True).pairs
    if connected:
        pairs = replace(
            pairs, directed=directed, source=pairs.source[:0], target=pairs.target[:0], value=None
        )
        plain = partial(simulate_on, network, probability, directed, rng, jumps)
        if (lucky := by_rejection(plain, pairs.n_pairs)) is not None:
            return lucky
        block = pairs.block()
        chain = Chain.of(pairs.n_nodes, *block.ends, probability(block.distance))
        return network.relinked(*block[chain.draw(rng)].ends, directed)
    if pairs.first and pairs.is_mostly_across and pairs.n_pairs > 1_000_000:
        low, high = draw_links(pairs.space, probability, False, rng, jumps)
        across = (low < pairs.first) & (high >= pairs.first)
        return network.relinked(low[across], high[across], False)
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
    connected: bool = False,
) -> Network:
    """Draw `n` nodes in `region`, and then links between them."""
    n = check_count("n", n, 2, MAX_NODES)
    rule = region.rule()
    mean_probability = (np.exp(rule.log_weight) * probability(rule.t)).sum()
    require_few_links(n * (n - 1) / (1 if directed else 2) * mean_probability)
    for remaining in range(_PLACINGS, -1, -1):
        space = region.space(region.sample(n, rng))
        nodes = pd.DataFrame(space.values, columns=axis_names(space.values.shape[1]), copy=False)
        network = Network(nodes, metric=space.metric, unit=space.unit)
        if not connected:
            break
        try:
            return simulate_on(network, probability, directed, rng, jumps, True)
        except Unconnectable:  # A curve that ends may leave some nodes out of reach.
            if not remaining or n * n * (_PLACINGS - remaining) > 2e7:
                raise
    return network.relinked(*draw_links(space, probability, directed, rng, jumps), directed)


def by_rejection(draw: Callable[[], Network], n_pairs: int) -> Network | None:
    """Return the first of a few draws that is connected, unless the pairs are few."""
    for _ in range(0 if n_pairs < COMPILE_FROM_PAIRS else 5 if n_pairs <= MAX_CHAIN_PAIRS else 30):
        pairs = (network := draw()).located(quiet=True).pairs
        if (parts := count_components(pairs.n_nodes, pairs.source, pairs.target)) == 1:
            return network
        if parts > 12:
            break
    require_few_pairs(n_pairs)
    return None
