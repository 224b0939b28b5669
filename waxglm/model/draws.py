"""Drawing new data from a fit."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from waxglm.model.fit import Fit
from waxglm.model.model import require_graph
from waxglm.network.edges import is_among
from waxglm.network.network import Network
from waxglm.network.simulate import simulate_in
from waxglm.observed.data import Data
from waxglm.observed.lengths import Lengths
from waxglm.observed.source import response_column
from waxglm.pairs import Block, Rows
from waxglm.pairs.connected import by_rejection
from waxglm.pairs.sampling import draw_edges
from waxglm.pairs.tiles import NoCovariates
from waxglm.refusals import refusal


def sampler(fit: Fit, connected: bool | None = None) -> Callable[[np.random.Generator], Block]:
    """Return what draws edges with their values; by default `connected` if the fit is."""
    if isinstance(fit.data, Lengths):
        draw = partial(_in_region, fit, fit.data, connected=connected)
        return lambda rng: draw(rng).located().pairs.edge_block()
    data, distribution = fit.data.pairs, fit.distribution
    if fit.model.connected is not None if connected is None else connected:
        require_graph(data)
        return partial(_connected, fit)
    if data.held is not None:
        rows = data.everything
        p = distribution.edge_probability(fit.mean(rows), rows.trials)
        return lambda rng: _with_values(fit, rows.block[rng.random(len(p)) < p], rng)
    return lambda rng: _with_values(fit, Block.between(data.implicit.space, *_ends(fit, rng)), rng)


def simulate(
    fit: Fit, rng: np.random.Generator, connected: bool | None = None
) -> Network | pd.DataFrame | dict:
    """Draw new data, as users hold them."""
    if isinstance(fit.data, Lengths):
        return _in_region(fit, fit.data, rng, connected)
    return fit.data.pairs.source.simulated(*named(fit, sampler(fit, connected)(rng)))


def resample(fit: Fit, rng: np.random.Generator) -> Data:
    """Draw new data, ready to be fitted."""
    if isinstance(fit.data, Lengths):
        return fit.data.of_network(_in_region(fit, fit.data, rng, None), rng)
    return fit.data.pairs.with_edges(sampler(fit)(rng))


def named(fit: Fit, edges: Block) -> tuple[Rows, dict]:
    """Return `edges` with their covariates, and the column of their values by its name."""
    rows = fit.data.pairs.rows(edges) if fit.family.trials else Rows(edges, NoCovariates()(edges))
    return rows, response_column(rows, fit.design.formula.response, fit.family.trials is not None)


def _with_values(fit: Fit, block: Block, rng: np.random.Generator) -> Block:
    if not fit.data.has_values:
        return block.as_edges()
    rows = fit.data.pairs.rows(block)
    return block.as_edges(fit.distribution.draw_edges(fit.mean(rows), rows.trials, rng))


def _connected(fit: Fit, rng: np.random.Generator) -> Block:
    data = fit.data.pairs
    size = len(data.source.node_of), data.meta.n_pairs, data.source.clusters.size
    if data.held is None and (ends := by_rejection(partial(_ends, fit, rng), *size)) is not None:
        return _with_values(fit, Block.between(data.implicit.space, *ends), rng)
    block = data.held or data.meta.window.apply(data.implicit.block())
    return _with_values(fit, block[fit.chain.draw(rng)], rng)


def _ends(fit: Fit, rng: np.random.Generator) -> np.ndarray:
    """Draw the edges among implicit pairs and listed ones alike."""
    data, graph = fit.data.pairs, fit.data.pairs.implicit
    if fit.is_curve and not graph.hidden.size and fit.family.trials is None:
        return draw_edges(graph, partial(_curve, fit), rng, fit.jumps)

    def probability(block: Block) -> np.ndarray:
        # The formula may not be defined for the pairs that took no part in the fit.
        inside, values = data.meta.window.contains(block.distance), np.zeros(len(block))
        if graph.hidden.size:
            inside &= ~is_among(block.ends, graph.hidden, graph.n_nodes, graph.directed)
        rows = data.rows(block if inside.all() else block[inside])
        values[inside] = fit.distribution.edge_probability(fit.mean(rows), rows.trials)
        return values

    ends, bounds = fit.envelope
    return draw_edges(graph, lambda d: bounds[np.searchsorted(ends[:-1], d)], rng, (), probability)


def _curve(fit: Fit, distance: np.ndarray) -> np.ndarray:
    """Return the probability of an edge at each distance, which is 0 outside the window."""
    # No pair lies outside the span, and there the formula may not be defined.
    mean = fit.mean(fit.data.at_distances(np.clip(distance, *fit.data.span)))
    return fit.distribution.edge_probability(mean) * fit.meta.window.contains(distance)


def _in_region(
    fit: Fit, data: Lengths, rng: np.random.Generator, connected: bool | None
) -> Network:
    if (n := data.meta.n_nodes) is None:
        raise refusal("probabilities from lengths alone")
    curve, directed = partial(_curve, fit), data.meta.directed
    return simulate_in(data.region, n, curve, directed, rng, fit.jumps, bool(connected))
