"""Drawing new data from a fit."""

from dataclasses import replace

import numpy as np
import pandas as pd

from waxglm.errors import UndefinedError
from waxglm.fitting.fit import Fit
from waxglm.fitting.from_frame import FramePairs
from waxglm.fitting.from_lengths import Lengths, observe_lengths
from waxglm.fitting.from_network import NetworkPairs, network_pairs
from waxglm.fitting.observed import Data
from waxglm.network.network import Network
from waxglm.network.simulate import simulate_in, simulate_on
from waxglm.pairs.blocks import Block, pair_keys
from waxglm.pairs.sampling import Ends, draw_links_under, toss

_CEILING_FROM_PAIRS = 200_000


def simulate(fit: Fit, rng: np.random.Generator) -> Network | pd.DataFrame:
    """Draw a network, or for a fit to a frame its pairs with a new response."""
    if not isinstance(fit.observed, FramePairs):
        return _network(fit, rng)
    observed, about = fit.observed, fit.observed.about
    block = _frame_block(fit, observed, rng)
    columns: dict = {}
    if about.ids is not None:
        columns = {"source": about.ids[block.source], "target": about.ids[block.target]}
    if about.distance is not None:
        columns[about.distance] = block.distance
    columns |= {name: column.array for name, column in observed.variables.items()}
    columns[observed.formula.response.bare or "edge"] = block.linked.astype(np.int64)
    return pd.DataFrame(columns, copy=True).set_axis(observed.index)


def simulate_links(fit: Fit, rng: np.random.Generator) -> Block:
    """Draw just the linked rows."""
    if isinstance(fit.observed, FramePairs):
        block = _frame_block(fit, fit.observed, rng)
    else:
        block = _network(fit, rng).located(quiet=True).pairs.listed_block()
    return block[block.linked]


def resample(fit: Fit, rng: np.random.Generator) -> Data:
    """Draw data of the same kind as the fit's, ready to be fitted again."""
    observed, about = fit.observed, fit.observed.about
    if isinstance(observed, FramePairs):
        block = _frame_block(fit, observed, rng)
        return replace(observed, block=block, about=replace(about, n_links=int(block.linked.sum())))
    network = _network(fit, rng)
    if isinstance(observed, Lengths):
        sample = observed.tally.count if observed.is_sample else None
        window = about.window.low, about.window.high
        return observe_lengths(
            network,
            observed.region,
            window,
            keep=np.inf,
            grid=observed.grid,
            sample=sample,
            seed=rng,
        )
    pairs, about = network_pairs(observed), replace(about, n_links=network.n_edges)
    assert pairs is not None
    return replace(pairs, about=about, network=network, located=network.located(quiet=True))


def _frame_block(fit: Fit, observed: FramePairs, rng: np.random.Generator) -> Block:
    return replace(
        observed.block,
        linked=rng.random(len(observed.block)) < fit.chances(observed.variables, observed.block),
    )


def _network(fit: Fit, rng: np.random.Generator) -> Network:
    """Draw links with the fitted chances, within the fit's truncation."""
    observed, about, formula = fit.observed, fit.observed.about, fit.design.formula
    pairs = None if isinstance(observed, Lengths) else network_pairs(observed)
    if pairs is not None and not fit.is_curve:
        return pairs.network.relinked(*_links_by_pair(fit, pairs, rng), about.directed)

    # No pair lies outside the span, and there the formula may not be defined.
    jumps = [*fit.span, *about.window.cuts, *formula.steps]

    def chance(distance: np.ndarray) -> np.ndarray:
        table = pd.DataFrame({"distance": np.clip(distance, *fit.span)}, copy=False)
        return fit.chances(table, None) * about.window.contains(distance)

    if pairs is not None:
        return simulate_on(pairs.network, chance, about.directed, rng, jumps)
    assert isinstance(observed, Lengths)
    if about.n_nodes is None:
        raise UndefinedError("To simulate, the fit must know q. Fit again with n_nodes=.")
    return simulate_in(observed.region, about.n_nodes, chance, about.directed, rng, jumps)


def _links_by_pair(fit: Fit, pairs: NetworkPairs, rng: np.random.Generator) -> Ends:
    """Draw links whose chances depend on more than distance."""
    everyone, window = pairs.located.pairs, pairs.about.window
    if not fit.row_by_row or pairs.about.n_pairs < _CEILING_FROM_PAIRS:
        return toss(pairs.blocks(), lambda block: fit.chances(pairs.table(block), block), rng)
    n, directed = everyone.n_nodes, everyone.directed
    hidden = pair_keys(everyone.hidden[0], everyone.hidden[1], n, directed)

    def chance(block: Block) -> np.ndarray:
        assert block.source is not None and block.target is not None
        # The formula may not be defined for the pairs that took no part in the fit.
        inside = window.contains(block.distance)
        if len(hidden):
            inside &= ~np.isin(pair_keys(block.source, block.target, n, directed), hidden)
        chances, block = np.zeros(len(block)), block if inside.all() else block[inside]
        chances[inside] = fit.chances(pairs.table(block), block)
        return chances

    ends, heights = fit.ceiling
    return draw_links_under(
        everyone.space, lambda d: heights[np.searchsorted(ends[:-1], d)], chance, directed, rng
    )
