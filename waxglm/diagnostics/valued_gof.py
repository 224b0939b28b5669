"""Goodness of fit for links with values, which judges their mean.

Each simulated graph is fitted afresh, and each feature is scaled by the graph's own squared
residuals. So the p-values depend little on the shape of the values' distribution.
"""

from contextlib import suppress
from functools import partial

import numpy as np

from waxglm.diagnostics.gof import Comparison
from waxglm.diagnostics.statistics import Statistics
from waxglm.errors import EstimationError
from waxglm.families.distributions import Distribution
from waxglm.model.draws import resample
from waxglm.model.fit import Fit
from waxglm.pairs import Columns, Groups, Pairs
from waxglm.pairs.expressions import DISTANCE, count_below
from waxglm.parallel import replicate
from waxglm.seeds import Seed

_BINS = 8


def compare_values(
    fit: Fit, draws: int, seed: Seed, n_jobs: int | None, own: Statistics
) -> Comparison:
    """Measure the residuals of `fit`, and of the fits to `draws` simulated graphs."""
    cuts = None
    if fit.meta.distance is not None:
        cuts = np.unique(np.quantile(fit.data.lengths, np.arange(1, _BINS) / _BINS))
    (others,) = replicate([partial(_simulated, fit, cuts, own)], draws, seed, n_jobs, "gof")
    observed = _measure(fit, fit.distribution, cuts) | own.measure(fit.edges.block)
    graphs = [observed, *filter(None, others)]
    if len(graphs) <= draws / 2:
        raise EstimationError(
            f"Only {len(graphs) - 1} of {draws:,} simulated graphs could be fitted, so the data "
            "are too few to judge the fit by. Use fewer terms."
        )
    features = {name: np.array([graph[name] for graph in graphs]) for name in graphs[0]}
    return Comparison(features, {}, np.empty((len(graphs), 0)), ", each fitted afresh")


def _simulated(
    fit: Fit, cuts: np.ndarray | None, own: Statistics, rng: np.random.Generator
) -> dict | None:
    with suppress(EstimationError):
        if (data := resample(fit, rng)).n_edges:
            return _measure(fit.refit(data), fit.distribution, cuts) | own.measure(data.edges.block)
    return None


def _measure(fit: Fit, spread: Distribution, cuts: np.ndarray | None) -> dict[str, float]:
    """Return how far the residuals add up by distance and by node, and agree within dyads."""
    meta, link = fit.meta, fit.family.link
    has_nodes = meta.ids is not None and fit.model.node_effects is not True
    bins = None if cuts is None else Groups(len(cuts) + 1, count_below(cuts, DISTANCE))
    groups = {"decay": bins, "strength": fit.data.pairs.groups("role") if has_nodes else None}

    def sums(pairs: Pairs) -> tuple:
        eta, x = fit.coefficients.linearize(pairs)
        mean, slope = link.inverse(eta), link.slope(eta)
        variance = spread.variance(mean if link.ceiling else np.minimum(mean, 0.99), pairs.trials)
        # This weighs the pairs as the best test of a shift in their predictor would.
        weight = slope / np.maximum(variance, 1e-300)
        score, information = (pairs.response - mean) * weight, slope * weight
        totals = tuple(
            (pairs.sum(score, by=by), pairs.sum(score * score, by=by)) if by else ()
            for by in groups.values()
        )
        terms = pairs.sum(information, x, bins), pairs.gram(information, x), pairs.sum(score, x)
        dyads = pairs.dyad_gram(score, Columns.of([0 * score + 1.0])) if meta.directed else ()
        return totals, terms, dyads, pairs.sum(score * score)

    totals, (overlap, gram, gradient), dyads, square = fit.total(sums)
    if bins:  # What the terms themselves could still explain is chance in the fit, and no fault.
        scale = np.sqrt(np.maximum(gram.diagonal(), 1e-300))
        step = np.linalg.pinv(gram / np.outer(scale, scale), 1e-12) @ (gradient / scale) / scale
        totals[0][0][:] -= overlap @ step
    features = {
        name: float(np.mean(each[0][each[1] > 0] ** 2 / each[1][each[1] > 0]))
        for name, each in zip(groups, totals, strict=True)
        if each
    }
    if meta.directed:
        features["reciprocity"] = dyads[0, 0] / max(square, 1e-300) - 1
    return features
