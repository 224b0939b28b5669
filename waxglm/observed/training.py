"""Learning a formula's levels, centres and knots: from all the pairs, or a spread of them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from waxglm.families.family import Family
from waxglm.formula.design import Design
from waxglm.formula.factors import LEARNED
from waxglm.formula.parsing import Formula
from waxglm.formula.tables import value_of
from waxglm.geometry.metrics import Given
from waxglm.observed.metadata import MAX_EXACT_PAIRS, Metadata, Window
from waxglm.observed.source import Source, no_order
from waxglm.observed.variables import Variables
from waxglm.pairs.blocks import BLOCK_PAIRS, Block, PairSet
from waxglm.pairs.extent import distance_quantiles, outer_span, spread_pairs

# For most formulas, and for those that learn a centre or knots from the nodes' attributes.
MAX_TRAINING_PAIRS, MAX_ATTRIBUTE_PAIRS = 500_000, 5_000_000


def learn(
    meta: Metadata,
    formula: Formula,
    family: Family,
    source: Source,
    variables: Variables,
    edges: Block,
    pairs: Block,
) -> tuple[Design, pd.DataFrame]:
    """Return the design, given some `edges`, and the table that it was learned from."""
    table, stretch = variables.table(pairs), family.link.stretch
    design = Design(formula, table, variables.table(edges), meta.distance, stretch)
    if not design.row_by_row:
        formula.refuse_whole_node_columns()
    mirror = source.mirror(formula, variables, pairs)
    if mirror is not None and (found := design.first_difference(table, mirror)):
        instance = source.instance(variables, pairs[found[1] :][:1])
        fault = f"{found[0]} changes when the two nodes of a pair swap places (first: {instance})"
        raise no_order(fault)
    return design, table


def special_pairs(variables: Variables, pairs: PairSet) -> Block:
    """Return some pairs that show every level of the pair data, and a spread of their numbers."""
    parts = [np.empty((2, 0), np.int64)]
    for data in variables.pair_data.values():
        rows = np.flatnonzero(~data.values[:-1].duplicated().to_numpy())
        parts.append(data.ends[:, rows[:: len(rows) // 2000 + 1]])
    ends = np.hstack(parts) if pairs.directed else np.sort(np.hstack(parts), axis=0)
    return Block.between(pairs.space, *ends)


def training_pairs(
    formula: Formula, variables: Variables, window: Window, edges: Block, pairs: PairSet
) -> Block:
    """Return the pairs to `learn` from, for a graph whose pairs are implicit."""
    special = window.apply(special_pairs(variables, pairs))
    return Block.joined([_spread(formula, variables, window, edges, pairs), special])


def _spread(
    formula: Formula, variables: Variables, window: Window, edges: Block, pairs: PairSet
) -> Block:
    """Return all the pairs if the formula needs them and they are few; otherwise a spread."""
    factors = formula.factors
    if not formula.learns and all(
        f.steps is not None or f.levels_of in variables.columns for f in factors
    ):
        # Only the types of the terms are in question, and whether the order of two nodes matters.
        count = 0 if formula.treats_ends_alike and not pairs.is_two_mode else pairs.n_nodes
        return Block.joined([edges, window.apply(spread_pairs(pairs, count))])
    of_nodes = any(f.calls & LEARNED and set(f.variables) - {variables.distance} for f in factors)
    is_plain = not (of_nodes or pairs.is_two_mode or pairs.stack)
    if pairs.n_pairs <= (MAX_TRAINING_PAIRS if is_plain else MAX_ATTRIBUTE_PAIRS):
        return window.apply(pairs.block())
    count = pairs.n_nodes * max(BLOCK_PAIRS // 2 // pairs.n_nodes, 1)
    space = pairs.space
    # In an order of their own, the nodes give the same pairs however they were listed.
    key = np.nansum(space.values, axis=1) if isinstance(space, Given) else space.values[:, 0]
    block = spread_pairs(pairs, count, np.argsort(key, kind="stable"))
    if formula.learns and pairs.n_pairs <= MAX_EXACT_PAIRS and space.bound > 0:
        ranks = block.distance.argsort().argsort()
        block = replace(block, distance=distance_quantiles(pairs, len(block))[ranks])
    block = window.apply(block)
    if not formula.learns or len(block) < 1000:
        block = Block.joined([block, edges])
    # With the extremes in its range, a spline can be read at every pair.
    corners = _corners(variables, np.clip(outer_span(pairs), *window.cuts))
    candidates, rows = Block.joined([block, corners]), []
    for code in (code for factor in formula.factors for code in factor.spline_inputs):
        values = np.asarray(value_of(code, variables.table(candidates)), float)
        values = np.where(np.isfinite(values), values, np.nan)
        rows += [find(values) % len(candidates) for find in (np.nanargmin, np.nanargmax)]
    return Block.joined([block, candidates[np.array(rows, int)]])


def _corners(variables: Variables, span: np.ndarray) -> Block:
    """Return made-up pairs at the extremes of distance and of each attribute."""
    numbers = [
        np.asarray(each) for each, _ in variables.columns.values() if each.dtype.kind in "iuf"
    ]
    extreme = np.unique([0, *map(np.argmin, numbers), *map(np.argmax, numbers)])
    first, second = (np.tile(end.ravel(), 2) for end in np.meshgrid(extreme, extreme))
    distance = np.repeat(span * (1 + np.array([-1e-13, 1e-13])), len(first) // 2)
    return Block.unlinked(distance, first, second)
