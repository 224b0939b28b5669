"""The histogram regression of Lakhina et al."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from waxglm.errors import DataError, EstimationError
from waxglm.estimators.mle import matching_intercept
from waxglm.fitting.design import Predictors
from waxglm.fitting.estimate import Estimate
from waxglm.fitting.fit import Fit
from waxglm.fitting.from_lengths import Lengths, observe_lengths
from waxglm.fitting.histogram import Bins
from waxglm.fitting.length_fit import finish
from waxglm.fitting.length_likelihood import LengthLikelihood
from waxglm.fitting.likelihood import Likelihood, weighted_square
from waxglm.fitting.observed import Data, Observed, Truncation
from waxglm.fitting.pair_fit import observe_waxman, run
from waxglm.geometry.region import Region
from waxglm.pairs.blocks import Block
from waxglm.results.results import Results

MAX_BINS = 10_000


def loglinear(
    data: Any,
    *,
    region: Region | None = None,
    n_nodes: int | None = None,
    n_edges: int | None = None,
    directed: bool | None = None,
    bins: int | Sequence[float] | np.ndarray | None = None,
    weighted: bool = True,
    truncate: Truncation = None,
    cov_type: Literal["dyadic", "model"] | None = None,
    exact: bool = False,
) -> Results:
    """Estimate the Waxman model by a straight line through the log link rates of distance bins.

    The line's slope is ``-s``, per unit of distance; ``q`` then matches the number of links.
    Neither is bounded. Bins with no link have no logarithm and are skipped, which biases
    ``s`` downwards when many are empty. `glm` and `mle` are more accurate.

    Parameters
    ----------
    data : Network, DataFrame, array_like or iterator
        A network, or a frame of pairs with columns ``edge`` and ``distance``. With `region`,
        a network or the links' lengths, whole or as an iterator of chunks.
    region : Region, optional
        Where the nodes lie, uniformly at random, in the unit of the lengths. With it, only the
        links' lengths are used, and the work grows with their number alone.
    n_nodes : int, optional
        With lengths, the number of nodes, linked or not. Without it q is NaN, and the standard
        error of s cannot allow for links that share a node.
    n_edges : int, optional
        The number of all links, if the lengths are a random sample of them.
    directed : bool, optional
        With lengths, whether each ordered pair could be linked. By default not.
    bins : int or sequence of float, optional
        A number of equal bins from 0 (or the start of `truncate`) to the longest link, or
        their edges in the data's unit. The default number is 1.5 times the cube root of
        the number of links, up to 30.
    weighted : bool
        Weight each bin by its links and place it at its pairs' mean distance. False gives
        the original method: equal weights, at the bins' centres.
    truncate : (low, high), optional
        Use only the links and pairs at distances from `low` to `high` inclusive, in the
        data's unit. None leaves an end open.
    cov_type : {"dyadic", "model"}, optional
        As for `glm`. Both carry the sampling error of the bin counts through the regression.
    exact : bool
        Visit every pair of a network, even beyond 500 million, where the default is a
        near-linear route that stays within 0.02 standard errors.

    Returns
    -------
    Results

    Raises
    ------
    EstimationError
        If fewer than two bins hold a link, or no pair or every pair in them is linked.

    Examples
    --------
    >>> import waxglm as wg
    >>> fit = wg.loglinear(wg.datasets.load("uunet"), truncate=(0, 2500))
    >>> print(f"s = {fit.s:.4f} per km")
    s = 0.0014 per km
    """
    options: dict[str, Any] = {"n_nodes": n_nodes, "n_edges": n_edges, "directed": directed}
    recipe = partial(_fit, bins=bins, weighted=bool(weighted))
    if region is None and all(value is None for value in options.values()):
        return Results(Fit.by(recipe, observe_waxman(data, truncate, exact), cov_type))
    lengths = observe_lengths(data, region, truncate, keep=np.inf, **options)
    return Results(Fit.by(recipe, lengths, cov_type))


def _fit(data: Observed | Lengths, cov_type: str | None, bins: Any, weighted: bool) -> Fit:
    histogram = _bins(data, bins)
    if isinstance(data, Observed):
        solve = partial(_solve, bins=histogram, weighted=weighted)
        return run("loglinear", data, solve, cov_type=cov_type, cuts=histogram.cuts)
    likelihood = LengthLikelihood(data)
    return finish(
        "loglinear", likelihood, _solve_lengths(likelihood, histogram, weighted), cov_type
    )


def _bins(observed: Data, bins: int | Sequence[float] | np.ndarray | None) -> Bins:
    if bins is None:
        return Bins.over_links(observed)
    if isinstance(bins, int | np.integer) and 2 <= bins <= MAX_BINS:
        return Bins.over_links(observed, int(bins))
    edges = np.array(bins)
    if edges.ndim == 1 and edges.dtype.kind in "iuf" and 2 < len(edges) <= MAX_BINS + 1:
        edges = edges.astype(float)
        if np.isfinite(edges).all() and edges[0] >= 0 and (np.diff(edges) > 0).all():
            return Bins(edges)
    raise DataError(
        f"bins must be a whole number from 2 to {MAX_BINS:,}, or the edges of that many bins as "
        f"increasing, finite distances from 0 up; {bins!r:.60} is neither."
    )


def _line(
    bins: Bins, pairs: np.ndarray, links: np.ndarray, distance: np.ndarray, weighted: bool
) -> tuple[float, np.ndarray, dict]:
    """Return s, how far one more link at each place moves the slope, and details for the summary.

    The arrays give each place's pairs (in any unit), links and mean distance.
    """
    used = np.flatnonzero(links[1:-1]) + 1
    if len(used) < 2:
        raise EstimationError(
            f"A line needs links in at least two bins, but {len(used)} of the {len(links) - 2} "
            "bins hold any. Use more bins or other edges, or use glm or mle, which need none."
        )
    weight = links[used] if weighted else np.ones(len(used))
    place = distance[used] if weighted else (bins.edges[used - 1] + bins.edges[used]) / 2
    centred = place - np.average(place, weights=weight)
    leverage = weight * centred / (weight @ centred**2)
    effect = np.zeros(len(links))
    effect[used] = leverage / links[used]
    details = {
        "weighted": weighted,
        "bin_edges": bins.edges,
        "bins_used": len(used),
        "links_outside_bins": int(links[0] + links[-1]),
    }
    return -leverage @ np.log(links[used] / pairs[used]), effect, details


def _solve(likelihood: Likelihood, bins: Bins, weighted: bool) -> Estimate:
    observed = likelihood.observed
    pairs, links, total = bins.totals(observed, lambda b: [1.0, b.linked, b.distance])
    pairs = np.maximum(pairs.round(), 1)
    rate = links / pairs
    s, effect, details = _line(bins, pairs, links, total / pairs, weighted)
    if np.isin(rate[1:-1], [0, 1]).all():
        raise EstimationError(
            "Every pair is linked in each bin that has a link (separation), so the bins show no "
            "decay. The links follow a distance cutoff rather than the Waxman model."
        )
    theta = likelihood.coordinates(np.array([matching_intercept(observed, s), -s]))

    # The first equation matches the link count. The second gives the slope, scaled like the first.
    unit = likelihood.n_links / np.linalg.norm(likelihood.basis[1])
    count_slope = likelihood.weighted_square(np.exp, theta)[0] / likelihood.basis[0, 0]
    bread = np.vstack([count_slope, unit * likelihood.basis[1]])
    # The extra pair keeps a bin in which all pairs are linked from counting as free of error.
    variance = links * (1 - links / (pairs + 1))
    meat = weighted_square(np.column_stack([np.ones_like(effect), unit * effect]), variance)
    # With weights, a link also pulls the line towards its bin, and a pair moves the bin's place.
    place = total / pairs
    misfit = np.log(np.maximum(rate, 1e-300)) + s * place
    misfit = (misfit - np.average(misfit[1:-1], weights=links[1:-1])) * weighted

    def score(block: Block, x: Predictors) -> np.ndarray:
        where = bins.place(block.distance)
        expected = rate[where] * (1 - weighted * s * (block.distance - place[where]))
        slope = effect[where] * (block.linked * (1 + misfit[where]) - expected)
        return np.column_stack([block.linked - np.exp(x.eta(theta)), unit * slope])

    return Estimate(theta, score, bread, meat, details=details)


def _solve_lengths(likelihood: LengthLikelihood, bins: Bins, weighted: bool) -> Estimate:
    data, count = likelihood.data, likelihood.n_links
    rule, mass, links, distance = data.histogram(bins)
    if (stray := np.flatnonzero((links > 0) & (mass == 0))).size:
        length = data.lengths()[bins.place(data.lengths()) == stray[0]][0]
        raise EstimationError(
            f"A link has length {length:g}, but {data.region} has no pair in that bin. "
            "Check the region, or use wider bins."
        )
    s, effect, details = _line(bins, mass, links, distance, weighted)
    theta = likelihood.coordinates(likelihood.matching(s))
    _, share, matrix = likelihood.links_at(theta)

    def terms(length: np.ndarray) -> np.ndarray:
        slope = effect[bins.place(length)] * links.sum() * data.mean
        return np.column_stack([np.ones(len(length)), slope])

    density = (links / links.sum() / np.maximum(mass, 1e-300))[bins.place(rule.t)]
    curve = density * count / likelihood.n_pairs * likelihood.counted
    meat = likelihood.meat(rule.t, density * np.exp(rule.log_weight), terms(rule.t), curve)
    return Estimate(theta, terms, count * np.array([share @ matrix, [0, 1]]), meat, details=details)
