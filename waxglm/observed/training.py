"""The pairs from which a formula learns its levels, centres and knots, on a large network."""

from dataclasses import replace

import numpy as np

from waxglm.formula.tables import value_of
from waxglm.formula.tracing import NodeColumns
from waxglm.geometry.metrics import Given
from waxglm.observed.base import ObservedPairs
from waxglm.observed.routes import MAX_EXACT_PAIRS
from waxglm.pairs.blocks import BLOCK_PAIRS, Block, PairSet
from waxglm.pairs.extent import distance_quantiles, spread_pairs

# For most formulas, and for those that learn a centre or knots from the nodes' attributes.
MAX_TRAINING_PAIRS, MAX_ATTRIBUTE_PAIRS = 500_000, 5_000_000


def training_pairs(observed: ObservedPairs, pairs: PairSet, nodes: NodeColumns) -> Block:
    """Return all the pairs if the formula needs them and they are few; otherwise a spread."""
    formula, window = observed.formula, observed.meta.window
    links = observed.links[:: len(observed.links) // 1000 + 1]
    if not formula.learns and all(
        f.steps is not None or f.levels_of in nodes for f in formula.factors
    ):
        # Only the types of the terms are in question, and whether the order of two nodes matters.
        count = 0 if formula.treats_ends_alike and not pairs.first else pairs.n_nodes
        return Block.joined([links, window.apply(spread_pairs(pairs, count))])
    exactly = formula.learns_from_nodes or pairs.first
    if pairs.n_pairs <= (MAX_ATTRIBUTE_PAIRS if exactly else MAX_TRAINING_PAIRS):
        return window.apply(pairs.block())
    count = pairs.n_nodes * max(BLOCK_PAIRS // 2 // pairs.n_nodes, 1)
    space = pairs.space
    # In an order of their own, the nodes give the same pairs however they were listed.
    order = np.argsort(
        np.nansum(space.values, axis=1) if isinstance(space, Given) else space.values[:, 0],
        kind="stable",
    )
    block = spread_pairs(pairs, count, order)
    if formula.learns and pairs.n_pairs <= MAX_EXACT_PAIRS and space.bound > 0:
        ranks = block.distance.argsort().argsort()
        block = replace(block, distance=distance_quantiles(pairs, len(block))[ranks])
    block = window.apply(block)
    if not formula.learns or len(block) < 1000:
        block = Block.joined([block, observed.links])
    # With the extremes in its range, a spline can be read at every pair.
    candidates = Block.joined([block, _corners(pairs, nodes, observed.span)])
    rows = []
    for code in (code for factor in formula.factors for code in factor.spline_inputs):
        values = np.asarray(value_of(code, observed.table(candidates)), float)
        values = np.where(np.isfinite(values), values, np.nan)
        rows += [find(values) % len(candidates) for find in (np.nanargmin, np.nanargmax)]
    return Block.joined([block, candidates[np.array(rows, int)]])


def _corners(pairs: PairSet, nodes: NodeColumns, span: tuple[float, float]) -> Block:
    """Return made-up pairs at the extremes of distance and of each attribute."""
    numbers = [np.asarray(values) for values, _ in nodes.values() if values.dtype.kind in "iuf"]
    extreme = np.unique([0, *map(np.argmin, numbers), *map(np.argmax, numbers)])
    first, second = (np.tile(end.ravel(), 2) for end in np.meshgrid(extreme, extreme))
    block = replace(pairs, directed=False).unlinked_block(first, second)
    return replace(
        block, distance=np.repeat(span * (1 + np.array([-1e-13, 1e-13])), len(first) // 2)
    )
