"""The histogram regression of Lakhina et al."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np
from scipy.special import softmax
from scipy.stats import poisson

from waxglm.errors import EstimationError, plural
from waxglm.estimators.reading import observe_waxman
from waxglm.fit.equations import Equations, SandwichComponents, Score
from waxglm.fit.lengths import LengthLikelihood
from waxglm.fit.likelihood import Likelihood
from waxglm.geometry.region import Region
from waxglm.inference.intervals import Inference
from waxglm.model.model import Estimate, Model
from waxglm.observed.bins import Bins
from waxglm.observed.lengths import observe_lengths
from waxglm.observed.metadata import Truncation
from waxglm.pairs import Columns, Pairs
from waxglm.pairs.expressions import look_up
from waxglm.predictor.predictor import Coefficients
from waxglm.results.results import Results


def loglinear(
    data: object,
    *,
    region: Region | None = None,
    n_nodes: int | None = None,
    n_edges: int | None = None,
    directed: bool | None = None,
    bins: int | Sequence[float] | np.ndarray | None = None,
    weighted: bool = True,
    truncate: Truncation = None,
    cov_type: Literal["dyadic", "cluster", "model"] | None = None,
    exact: bool = False,
) -> Results:
    """Estimate the Waxman model by a straight line through the log link rates of distance bins.

    The line's slope is ``-s``, per unit of distance; ``q`` then matches the number of links.
    Neither is bounded. Bins with no link have no logarithm and are skipped, which biases
    ``s`` downwards when many are empty. The standard errors include that bias; `glm` and `mle`
    do not have it.

    Parameters
    ----------
    data : Network, DataFrame, array_like or iterator
        A network, a dict of them, or a frame of pairs with columns ``edge`` and ``distance``.
        With `region`, a network or the links' lengths, whole or as an iterator of chunks.
    region : Region, optional
        Where the nodes lie, uniformly at random, in the unit of the lengths. With it, only the
        links' lengths are used, and the work grows with their number alone.
    n_nodes : int, optional
        With lengths, the number of nodes, linked or not. Without it q is NaN, and the standard
        error of s is the largest that any number of nodes could give.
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
    cov_type : {"dyadic", "cluster", "model"}, optional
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
    options: dict = {"n_nodes": n_nodes, "n_edges": n_edges, "directed": directed}
    of_pairs = region is None and all(value is None for value in options.values())
    observed = (
        observe_waxman(data, truncate, exact)
        if of_pairs
        else observe_lengths(data, region, truncate, keep=np.inf, **options)
    )
    estimator = partial(_on_pairs if of_pairs else _in_region, bins, bool(weighted))
    return Results(Inference.of(Model(observed, "loglinear", "", estimator), cov_type))


def _on_pairs(
    given: object, weighted: bool, likelihood: Likelihood, guess: np.ndarray, is_near: bool
) -> Estimate:
    """Fit a line through the log rates of the bins, with q to match the number of edges."""
    route, predictor = likelihood.route, likelihood.predictor
    bins, lengths = Bins.of(route.data, given), route.data.lengths
    pairs, total = route.sums.total(
        lambda each: tuple(each.sum(value, by=bins.groups(each)) for value in (1.0, each.distance))
    )
    edges = np.bincount(bins.place(lengths), minlength=len(pairs)).astype(float)
    place, pairs = total / np.maximum(pairs, 1e-300), np.maximum(pairs.round(), edges)
    s, bias, effect, finish = _line(bins, pairs, edges, place, weighted)
    rate = edges / np.maximum(pairs, 1)
    if np.isin(rate[1:-1], [0, 1]).all():
        raise EstimationError(
            "Every pair is linked in each bin that has a link (separation), so the bins show "
            "no decay. The links follow a distance cutoff rather than the Waxman model."
        )
    # The curve is measured from where it is about highest, so that nothing overflows.
    origin = (np.min if s > 0 else np.max)(place[total > 0] if s < 0 else lengths)
    (sums,) = route.sums.total(lambda p: (p.sum(np.exp(-s * (p.distance - origin)), p.x),))
    intercept = np.log(len(lengths) / sums[0]) + s * origin
    at = Coefficients(predictor, guess).with_params(np.array([intercept, -s]))
    # One equation matches the count of edges. The other gives the slope, and is scaled alike.
    unit = len(lengths) / np.linalg.norm(at.basis[1])
    bread = np.vstack([len(lengths) / sums[0] * sums @ predictor.coding, unit * at.basis[1]])
    # The extra pair keeps a bin in which all pairs are linked from counting as free of error.
    moves = np.array([np.ones_like(effect), unit * effect])
    meat = moves * edges * (1 - edges / (pairs + 1)) @ moves.T + np.diag([0, (unit * bias) ** 2])
    # With weights, an edge also pulls the line to its bin, and a pair moves the bin's place.
    misfit = np.log(np.maximum(rate, 1e-300)) + s * place
    misfit = (misfit - np.average(misfit[1:-1], weights=edges[1:-1])) * weighted
    tilt, known = moves[1] * rate * weighted * s, SandwichComponents(bread, meat, meat)
    level = moves[1] * rate + tilt * place

    def score(each: Pairs) -> Score:
        where = bins.place(each.distance)
        slope = look_up(tilt, where) * each.distance - look_up(level, where)
        slope = slope + each.response * look_up(moves[1] * (1 + misfit), where)
        # The squares of the terms stand for their information, which a cluster's share needs.
        return Score(Columns.of([each.response - np.exp(at.eta(each)), slope]), 1.0, 1.0)

    by, same = likelihood.cov_type, np.eye(2)
    equations = partial(Equations, route, by, route.sums, score, same, at.basis, lambda *_: known)
    return finish(equations, at, None, at)


def _in_region(
    given: object, weighted: bool, likelihood: Likelihood, guess: np.ndarray, is_near: bool
) -> Estimate:
    """Fit the same line, with a region's distances in place of the pairs."""
    assert isinstance(likelihood, LengthLikelihood)
    data, bins = likelihood.data, Bins.of(likelihood.data, given)
    rule, mass, edges, distance = data.histogram(bins)
    if (stray := np.flatnonzero((edges > 0) & (mass == 0))).size:
        raise EstimationError(
            f"A link has length {data.lengths[bins.place(data.lengths) == stray[0]][0]:g}, but "
            f"{data.region} has no pair in that bin. Check the region, or use wider bins."
        )
    s, bias, effect, finish = _line(bins, mass, edges, distance, weighted)
    at = likelihood.line(s)
    _, share, _, columns = likelihood.along_rule(at.vector)
    density = (edges / edges.sum() / np.maximum(mass, 1e-300))[bins.place(rule.t)]

    def terms(length: np.ndarray) -> np.ndarray:
        slope = effect[bins.place(length)] * edges.sum() * data.mean
        return np.array([np.ones(len(length)), slope])

    bread = data.n_edges * np.array([columns @ share, data.mean * at.basis[1]])
    more = np.diag([0, (data.n_edges * data.mean * bias) ** 2])
    along = rule.t, density * np.exp(rule.log_weight), density * data.n_edges / data.meta.n_pairs
    equations = partial(likelihood.edge_equations, at, terms, bread, along, more)
    return finish(equations, at, None, at)


def _line(
    bins: Bins, pairs: np.ndarray, edges: np.ndarray, distance: np.ndarray, weighted: bool
) -> tuple[float, float, np.ndarray, partial[Estimate]]:
    """Regress, given each place's pairs (in any unit), edges and mean distance.

    Return s, its bias, how far one more edge at each place moves the slope, and what makes an
    `Estimate` that describes the regression.
    """
    used = np.flatnonzero(edges[1:-1]) + 1
    if len(used) < 2:
        raise EstimationError(
            f"A line needs links in at least two bins, but {len(used)} of the {len(edges) - 2} "
            "bins hold any. Use more bins or other edges, or use glm or mle, which need none."
        )
    weight = edges[used] if weighted else np.ones(len(used))
    places = distance if weighted else np.pad((bins.edges[:-1] + bins.edges[1:]) / 2, 1)
    leverage = _leverage(places[used], weight)
    effect = np.zeros(len(edges))
    effect[used] = leverage / edges[used]
    s = -leverage @ np.log(edges[used] / pairs[used])
    held, bias = np.flatnonzero(pairs[1:-1]) + 1, 0.0
    count = edges[held].sum()
    for _ in range(3):
        bias = _bias(s + bias, pairs[held], places[held], count, weighted, bins.is_tight)
    title = (
        f"log-linear regression, {'weighted' if weighted else 'unweighted'}, on the "
        f"{len(used)} of {len(bins.edges) - 1} bins that hold links"
    )
    outside = int(edges[0] + edges[-1])
    note = f"The bins leave out {plural(outside, 'link')}, which count towards q but not s."
    return s, bias, effect, partial(Estimate, title=title, notes=(note,) if outside else ())


def _bias(
    s: float, pairs: np.ndarray, place: np.ndarray, count: float, weighted: bool, tight: bool
) -> float:
    """Return the bias in the slope that taking logs of small counts gives, if the line is true.

    Each bin's count is taken as Poisson, so of those that expect few edges only the lucky are seen.
    If the bins are `tight`, the last has one more: the edge that it ends at.
    """
    mean = np.maximum(count * softmax(np.log(pairs) - s * place), 1e-100)
    few, counts = np.minimum(mean, 50.0)[:, None], np.arange(150.0)
    probability = poisson.pmf(counts, few)
    counts = counts + tight * (np.arange(len(mean)) == len(mean) - 1)[:, None]
    weights = probability * (counts if weighted else counts > 0)
    gap = (weights * np.log(np.maximum(counts, 1) / few)).sum(axis=1) / weights.sum(axis=1)
    scale = mean / few[:, 0]
    return _leverage(place, weights.sum(axis=1) * scale**weighted) @ (gap / scale)


def _leverage(place: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return the derivatives of a weighted regression's slope by the values at each `place`."""
    centred = place - np.average(place, weights=weight)
    return weight * centred / max(weight @ centred**2, 1e-300)
