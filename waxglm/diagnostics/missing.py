"""The likeliest pairs that have no link, found with no table of the pairs."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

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
        block = _Neighbourhoods(fit, data.tiles.plan.pairs).best(top)
    if block is None:
        block = _best(fit, (rows.block for rows in fit.pair_route.sums.chunks()), top)
    mean, columns = (
        fit.mean(rows := data.rows(block)),
        {} if data.meta.ids is not None else {"row": data.index[block.row]},
    )
    columns |= data.label(block) | ({} if data.edges.block.value is None else {"fitted": mean})
    return pd.DataFrame(
        columns | {"probability": fit.distribution.edge_probability(mean, rows.trials)}
    )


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


class _Neighbourhoods:
    """A search around each node, as far out as a pair of it could be among the likeliest.

    A pair's predictor is at most the `activity` of its two nodes plus a falling `envelope` of
    distance. The envelope is read off the pairs that the fit visited, and off some that are moved.
    """

    def __init__(self, fit: Fit, known: PairSet) -> None:
        self.fit, self.known, self.flat = fit, known, known.space.flat

    def best(self, top: int) -> Block | None:
        """Return the `top` pairs; None where visiting all the pairs is the better way."""
        fit, n, exact = self.fit, self.known.n_nodes, self.fit.pair_route.is_exact
        if isinstance(self.flat, Given) or (exact and not self.known.is_mostly_across):
            return None
        activity = activity_of(fit.data.pairs, fit.coefficients)[0]
        edges, envelope = self._envelope(activity)
        points, norm = self.flat.values, NORM_ORDERS[self.flat.metric]
        # Some likely pairs set the bar: those among the busiest nodes, and with their neighbours.
        busiest = np.argsort(-activity, kind="stable")[: max(20_000, 2 * top)]
        tree, few = KDTree(points, balanced_tree=False), busiest[: 100 + int(3 * top**0.5)]
        count = min(8 + 4 * (top + fit.meta.n_edges // 50) // len(busiest), n)
        near = tree.query(points[busiest], count, p=norm)[1]
        ends = np.hstack(
            [[busiest.repeat(count), near.ravel()], np.reshape(np.meshgrid(few, few), (2, -1))]
        )
        first = self._unlinked(*np.divmod(np.unique(pair_keys(ends[0], ends[1], n)), n))
        best = _best(fit, [first], top)
        bar = _eta(fit, best)[-1] + 1e-9 if len(best) == top else -np.inf
        # A pair is looked for from its busier end.
        radius = np.append(-1, edges)[np.searchsorted(-envelope, 2 * activity - bar)]
        members = np.flatnonzero(activity + activity.max() + envelope[0] > bar)
        centres = np.flatnonzero(radius >= 0)
        tree = tree if len(members) == n else KDTree(points[members], balanced_tree=False)
        space = self.known.space
        slack = 2 * WGS84_SLACK * (space.metric == "wgs84")
        radius = space.flattened(radius[centres] * (1 + slack)) * (1 + 1e-12)
        some = slice(None, None, len(centres) // 2000 + 1)
        counts = tree.query_ball_point(
            points[centres[some]], radius[some], norm, return_length=True
        )
        total = counts.sum() * len(centres) / max(len(counts), 1)
        if exact and total > self.known.n_pairs / 20:
            return None
        if total > _MOST_CANDIDATES:
            raise DataError(
                f"About {total:,.0f} pairs could be among the likeliest {top:,}, and "
                f"at most {_MOST_CANDIDATES:,} can be tried. Ask for fewer, or fit with exact=True."
            )

        def candidates() -> Iterator[Block]:
            yield best
            done = np.unique(pair_keys(*first.ends, n))
            for part in np.array_split(np.arange(len(centres)), int(total / _AT_ONCE) + 1):
                lists = tree.query_ball_point(points[centres[part]], radius[part], norm, workers=-1)
                one = centres[part].repeat([len(each) for each in lists])
                other = members[np.concatenate([[], *lists]).astype(np.intp)]
                keep = (activity[one] > activity[other]) | (
                    (activity[one] == activity[other]) & (one < other)
                )
                keep &= ~np.isin(pair_keys(one, other, n), done)
                yield self._unlinked(one[keep], other[keep])

        return _best(fit, candidates(), top)

    def _envelope(self, activity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the upper ends of ranges of distance, and the envelope in each or beyond."""
        fit = self.fit
        edges = fit.data.span[1] * 2.0 ** np.arange(-30, 0.01, 0.125) * (1 + 1e-9)

        def integrand(pairs: Pairs) -> tuple:
            excess = fit.coefficients.eta(pairs) - pairs.at(
                fit.data.pairs.source.vertices, activity
            )
            return (
                pairs.maxima(excess, Groups(len(edges), count_below(edges[:-1], pairs.distance))),
            )

        # Some pairs, and nodes with themselves, are tried at both ends of every range.
        known, few = self.known, 1 if fit.is_curve else 1500
        nodes = np.argsort(activity)[np.linspace(0, known.n_nodes - 1, few).astype(int)]
        ends = np.hstack([np.array(spread_pairs(known, few + 2).ends), [nodes, nodes]])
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

    def _unlinked(self, one: np.ndarray, other: np.ndarray) -> Block:
        """Return the observed pairs in the window between these nodes that have no link."""
        known, one, other = self.known, np.minimum(one, other), np.maximum(one, other)
        apart = known.has(one, other)
        block = self.fit.meta.window.apply(known.unlinked_block(one[apart], other[apart]))
        listed = np.flatnonzero(~known.is_implicit(*block.ends))
        taken = np.hstack([self.fit.edges.block.ends, known.hidden])
        own, taken = (
            pair_keys(ends[0], ends[1], known.n_nodes, known.directed)
            for ends in (block[listed].ends, taken)
        )
        return block[np.delete(np.arange(len(block)), listed[np.isin(own, taken)])]
