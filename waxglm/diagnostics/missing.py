"""The likeliest pairs that have no edge, found with no table of the pairs."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from waxglm.errors import DataError
from waxglm.geometry.metrics import NORM_ORDERS, WGS84_SLACK, Given
from waxglm.model.fit import Fit
from waxglm.model.strata import activity as activity_of
from waxglm.pairs import Groups, Pairs
from waxglm.pairs.blocks import Block, PairSet, pair_keys
from waxglm.pairs.expressions import count_below
from waxglm.pairs.extent import spread_pairs
from waxglm.refusals import refusal

_SEARCH_FROM_PAIRS, _MOST_CANDIDATES, _AT_ONCE = 1_000_000, 500_000_000, 500_000


def missing_links(fit: Fit, top: int) -> pd.DataFrame:
    """Return the `top` unlinked pairs by their fitted mean."""
    data, block = fit.data.pairs, None
    if not fit.family.has_zeros:
        raise refusal("missing links with gamma or gaussian")
    if data.tiles is not None and data.meta.n_pairs > _SEARCH_FROM_PAIRS:
        block = _search(fit, data.tiles.plan.pairs, top)
    if block is None:
        block = _best(fit, (rows.block for rows in fit.pair_route.sums.chunks()), top)
    rows = data.rows(block)
    mean, columns = fit.mean(rows), data.label(block)
    if data.meta.ids is None:
        columns = {"row": data.index[block.row], **columns}
    if data.has_values:
        columns["fitted"] = mean
    columns["probability"] = fit.distribution.edge_probability(mean, rows.trials)
    return pd.DataFrame(columns)


def _best(fit: Fit, blocks: Iterable[Block], top: int) -> Block:
    """Return the `top` unlinked rows of `blocks`, the likeliest and then the nearest first."""
    best, heights = None, np.empty(0)
    for block in blocks:
        block = replace(block[~block.linked], replicate=None, value=None)
        eta = _eta(fit, block)
        rows = np.flatnonzero(eta >= heights[-1] if len(heights) == top else eta > -np.inf)
        best = block[rows] if best is None else Block.joined([best, block[rows]])
        heights = np.append(heights, eta[rows])
        order = np.lexsort((best.distance, -heights))[:top]
        best, heights = best[order], heights[order]
    assert best is not None
    return best


def _eta(fit: Fit, block: Block) -> np.ndarray:
    return fit.coefficients.eta(fit.data.pairs.rows(block)) if len(block) else np.empty(0)


def _search(fit: Fit, known: PairSet, top: int) -> Block | None:
    """Look around each node, as far out as a pair of it could be among the `top`.

    A pair's predictor is at most the activity of its two nodes plus a falling envelope of distance.
    Returns None where visiting all the pairs is the better way.
    """
    space, n, exact = known.space, known.n_nodes, fit.pair_route.is_exact
    if isinstance(space, Given) or (exact and not known.is_mostly_across):
        return None

    def implicit(keys: np.ndarray) -> Block:
        ends = np.array(np.divmod(keys, n))
        return fit.meta.window.apply(known.unlinked_block(*ends[:, known.is_implicit(*ends)]))

    activity = activity_of(fit.data.pairs, fit.coefficients)[0]
    edges, envelope = _envelope(fit, known, activity)
    points, norm = space.flat.values, NORM_ORDERS[space.flat.metric]
    # Some likely pairs set the bar: those among the busiest nodes, and with their neighbours.
    busiest = np.argsort(-activity, kind="stable")[: max(20_000, 2 * top)]
    tree, few = KDTree(points, balanced_tree=False), busiest[: 100 + int(3 * top**0.5)]
    count = min(8 + 4 * (top + fit.meta.n_edges // 50) // len(busiest), n)
    near = tree.query(points[busiest], count, p=norm)[1]
    tried = np.union1d(pair_keys(busiest[:, None], near, n), pair_keys(few[:, None], few, n))
    best = _best(fit, [implicit(tried), fit.data.pairs.listed.block], top)
    bar = _eta(fit, best)[-1] + 1e-9 if len(best) == top else -np.inf
    # A pair is looked for from its busier end.
    radius = np.append(-1, edges)[np.searchsorted(-envelope, 2 * activity - bar)]
    members = np.flatnonzero(activity + activity.max() + envelope[0] > bar)
    centres = np.flatnonzero(radius >= 0)
    tree = tree if len(members) == n else KDTree(points[members], balanced_tree=False)
    slack = 2 * WGS84_SLACK * (space.metric == "wgs84")
    radius = space.flattened(radius * (1 + slack)) * (1 + 1e-12)
    some = centres[:: len(centres) // 2000 + 1]
    counts = tree.query_ball_point(points[some], radius[some], norm, return_length=True)
    total = counts.sum() * len(centres) / max(len(some), 1)
    if exact and total > known.n_pairs / 20:
        return None
    if total > _MOST_CANDIDATES:
        raise DataError(
            f"About {total:,.0f} pairs could be among the likeliest {top:,}, and "
            f"at most {_MOST_CANDIDATES:,} can be tried. Ask for fewer, or fit with exact=True."
        )

    def around(part: np.ndarray) -> Block:
        lists = tree.query_ball_point(points[part], radius[part], norm, workers=-1)
        one = part.repeat(list(map(len, lists)))
        other = members[np.concatenate([[], *lists]).astype(np.intp)]
        mine, theirs = activity[one], activity[other]
        keys = pair_keys(one, other, n)[np.where(mine == theirs, one < other, mine > theirs)]
        return implicit(keys[~np.isin(keys, tried)])

    parts = np.array_split(centres, int(total / _AT_ONCE) + 1)
    return _best(fit, chain([best], map(around, parts)), top)


def _envelope(fit: Fit, known: PairSet, activity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the upper ends of ranges of distance, and the envelope in each or beyond.

    It is read off the pairs that the fit visited, and off some that are moved.
    """
    edges = fit.data.span[1] * 2.0 ** np.arange(-30, 0.01, 0.125) * (1 + 1e-9)

    def integrand(pairs: Pairs) -> tuple:
        excess = fit.coefficients.eta(pairs) - pairs.at(fit.data.pairs.source.vertices, activity)
        return (pairs.maxima(excess, Groups(len(edges), count_below(edges[:-1], pairs.distance))),)

    # Some pairs, and nodes with themselves, are tried at both ends of every range.
    few = 1 if fit.is_curve else 1500
    nodes = np.argsort(activity)[np.linspace(0, known.n_nodes - 1, few).astype(int)]
    ends = np.hstack([spread_pairs(known, few + 2).ends, [nodes, nodes]])
    distance = np.clip(np.append(0, edges), *fit.data.span).repeat(ends.shape[1])
    source, target = np.tile(ends, len(edges) + 1)
    tried = Block.unlinked(distance, source, target)
    with np.errstate(all="ignore"):
        excess = _eta(fit, tried) - activity[source] - activity[target]
    heights = np.nan_to_num(excess, nan=-np.inf).reshape(len(edges) + 1, -1).max(axis=1)
    heights = np.maximum(heights[:-1], heights[1:])
    if not fit.is_curve:
        heights = np.max([heights, *fit.total(integrand)[0]], axis=0)
    return edges, np.maximum.accumulate(heights[::-1])[::-1]
