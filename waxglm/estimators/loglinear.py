"""The histogram regression of Lakhina et al."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from scipy.special import gammaln, softmax

from waxglm.errors import EstimationError, UndefinedError
from waxglm.estimators.base import Model, observe_waxman
from waxglm.geometry.region import Region
from waxglm.model.estimate import Coefficients, Estimate
from waxglm.model.lengths import LengthModel
from waxglm.model.likelihood import Likelihood
from waxglm.model.maximum import coefficients_at
from waxglm.model.scoring import Scoring, Variation
from waxglm.observed.base import Observed, Route
from waxglm.observed.bins import Bins
from waxglm.observed.lengths import observe_lengths
from waxglm.observed.metadata import Truncation
from waxglm.pairs.columns import Columns
from waxglm.pairs.expressions import look_up
from waxglm.pairs.sums import Pairs
from waxglm.results.results import Results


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
    ``s`` downwards when many are empty. The standard errors include that bias; `glm` and `mle`
    do not have it.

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
    if region is None and all(value is None for value in options.values()):
        return Histogram(observe_waxman(data, truncate, exact), bins, weighted).fit(cov_type)
    lengths = observe_lengths(data, region, truncate, keep=np.inf, **options)
    return HistogramInRegion(lengths, bins, weighted).fit(cov_type)


class Histogram(Model):
    """A line through the log link rates of bins of distance, with q to match the link count."""

    estimator = "loglinear"

    def __init__(self, observed: Observed, bins: Any, weighted: bool) -> None:
        super().__init__(observed)
        self.bins, self.weighted = bins, bool(weighted)

    def own_likelihood(self, route: Route, details: dict) -> Likelihood:  # noqa: D102
        raise UndefinedError(
            "loglinear does not maximise a likelihood, so it has no profile. Use glm or mle."
        )

    def estimate(self, route: Route, guess: Coefficients | None, dyadic: bool) -> Estimate:  # noqa: D102
        bins, weighted = Bins.of(self.observed, self.bins), self.weighted
        predictor, lengths = self.likelihood(route).predictor, self.observed.lengths()
        pairs, total = route.sums.total(
            lambda p: (p.sum(1.0, Columns.of([1.0, p.distance]), bins.groups(p)),)
        )[0].T
        links = np.bincount(bins.place(lengths), minlength=len(pairs)).astype(float)
        place, pairs = total / np.maximum(pairs, 1e-300), np.maximum(pairs.round(), links)
        rate = links / np.maximum(pairs, 1)
        s, effect, details = _line(bins, pairs, links, place, weighted)
        if np.isin(rate[1:-1], [0, 1]).all():
            raise EstimationError(
                "Every pair is linked in each bin that has a link (separation), so the bins show "
                "no decay. The links follow a distance cutoff rather than the Waxman model."
            )
        # The curve is measured from where it is about highest, so that nothing overflows.
        origin = (np.min if s > 0 else np.max)(place[total > 0] if s < 0 else lengths)
        (sums,) = route.sums.total(lambda p: (p.sum(np.exp(-s * (p.distance - origin)), p.x),))
        fitted = Coefficients(
            predictor.design, np.array([np.log(len(lengths) / sums[0]) + s * origin, -s])
        )

        # One equation matches the link count. The other gives the slope, and is scaled alike.
        unit = len(lengths) / np.linalg.norm(predictor.basis[1])
        bread = np.vstack(
            [len(lengths) / sums[0] * sums @ predictor.coding, unit * predictor.basis[1]]
        )
        # The extra pair keeps a bin in which all pairs are linked from counting as free of error.
        moves = np.array([np.ones_like(effect), unit * effect])
        meat = moves * links * (1 - links / (pairs + 1)) @ moves.T
        meat[1, 1] += (unit * details["bias"]) ** 2
        # With weights, a link also pulls the line to its bin, and a pair moves the bin's place.
        misfit = np.log(np.maximum(rate, 1e-300)) + s * place
        misfit = (misfit - np.average(misfit[1:-1], weights=links[1:-1])) * weighted
        tilt = moves[1] * rate * weighted * s

        def scores(each: Pairs) -> tuple:
            where = bins.place(each.distance)
            slope = look_up(tilt, where) * each.distance - look_up(
                moves[1] * rate + tilt * place, where
            )
            if np.any(each.response):
                slope = slope + each.response * look_up(moves[1] * (1 + misfit), where)
            return Columns.of([each.response - np.exp(fitted.eta(each)), slope]), 1.0

        scoring = Scoring(route, dyadic, scores)
        return Estimate(
            fitted,
            predictor.basis,
            lambda: scoring.variation(scoring.total(), np.eye(2), bread, meat),
            details=details,
        )


class HistogramInRegion(LengthModel, Histogram):
    """The same line, with a region's distances in place of the pairs."""

    def estimate(self, route: Route, guess: Coefficients | None, dyadic: bool) -> Estimate:  # noqa: D102
        likelihood, data = self.likelihood(route), self.observed
        bins = Bins.of(data, self.bins)
        rule, mass, links, distance = data.histogram(bins)
        if (stray := np.flatnonzero((links > 0) & (mass == 0))).size:
            length = data.lengths()[bins.place(data.lengths()) == stray[0]][0]
            raise EstimationError(
                f"A link has length {length:g}, but {data.region} has no pair in that bin. "
                "Check the region, or use wider bins."
            )
        s, effect, details = _line(bins, mass, links, distance, self.weighted)
        theta = likelihood.matching(-s)

        def terms(length: np.ndarray) -> np.ndarray:
            return np.array(
                [np.ones(len(length)), effect[bins.place(length)] * links.sum() * data.mean]
            )

        def vary() -> Variation:
            _, share, columns = likelihood.link_shares(theta)
            density = (links / links.sum() / np.maximum(mass, 1e-300))[bins.place(rule.t)]
            curve = density * data.n_links / data.meta.n_pairs
            bread = data.n_links * np.array([columns @ share, [0, 1]])
            along = rule.t, density * np.exp(rule.log_weight), curve
            variation = likelihood.variation(terms, bread, *along, dyadic)
            variation.meat[1, 1] += (data.n_links * data.mean * details["bias"]) ** 2
            return variation

        return Estimate(
            coefficients_at(likelihood, theta, False),
            likelihood.predictor.basis,
            vary,
            details=details,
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
    places = distance if weighted else np.pad((bins.edges[:-1] + bins.edges[1:]) / 2, 1)
    place = places[used]
    centred = place - np.average(place, weights=weight)
    leverage = weight * centred / (weight @ centred**2)
    effect = np.zeros(len(links))
    effect[used] = leverage / links[used]
    s = -leverage @ np.log(links[used] / pairs[used])
    held, bias = np.flatnonzero(pairs[1:-1]) + 1, 0.0
    for _ in range(3):
        bias = _bias(
            s + bias, pairs[held], places[held], links[held].sum(), weighted, bins.is_tight
        )
    details = {
        "bias": bias,
        "weighted": weighted,
        "bin_edges": bins.edges,
        "bins_used": len(used),
        "links_outside_bins": int(links[0] + links[-1]),
    }
    return s, effect, details


def _bias(
    s: float, pairs: np.ndarray, place: np.ndarray, count: float, weighted: bool, tight: bool
) -> float:
    """Return the bias in the slope that taking logs of small counts gives, if the line is true.

    Each bin's count is taken as Poisson, so of those that expect few links only the lucky are seen.
    If the bins are `tight`, the last has one more: the link that it ends at.
    """
    mean = np.maximum(count * softmax(np.log(pairs) - s * place), 1e-100)
    few, counts = np.minimum(mean, 50.0)[:, None], np.arange(150.0)
    probability = np.exp(counts * np.log(few) - few - gammaln(counts + 1))
    counts = counts + tight * (np.arange(len(mean)) == len(mean) - 1)[:, None]
    weights = probability * (counts if weighted else counts > 0)
    gap = (weights * np.log(np.maximum(counts, 1) / few)).sum(axis=1) / weights.sum(axis=1)
    scale = mean / few[:, 0]
    weight = weights.sum(axis=1) * scale**weighted
    centred = place - np.average(place, weights=weight)
    return float(weight * centred @ (gap / scale) / max(weight @ centred**2, 1e-300))
