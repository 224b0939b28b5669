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
from waxglm.pairs.expressions import count_below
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
    graphs = [
        _measure(fit, fit.distribution, cuts) | own.measure(fit.edges.block),
        *filter(None, others),
    ]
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
    roles = (
        None
        if meta.ids is None or fit.model.node_effects is True
        else fit.data.pairs.groups("role")
    )

    def sums(pairs: Pairs) -> tuple:
        eta, x = fit.coefficients.linearize(pairs)
        mean, slope = link.inverse(eta), link.slope(eta)
        variance = np.maximum(
            spread.variance(mean if link.ceiling else np.minimum(mean, 0.99), pairs.trials), 1e-300
        )
        # This weighs the pairs as the best test of a shift in their predictor would.
        score, information = (pairs.response - mean) * (slope / variance), slope * slope / variance
        square, by_bin = score * score, ()
        if cuts is not None:
            groups = Groups(len(cuts) + 1, count_below(cuts, pairs.distance))
            totals = [pairs.sum(each, by=groups) for each in (score, square)]
            by_bin = (
                *totals,
                pairs.sum(information, x, groups),
                pairs.gram(information, x),
                pairs.sum(score, x),
            )
        return (
            by_bin,
            tuple(pairs.sum(each, by=roles) for each in (score, square)) if roles else (),
            (pairs.dyad_gram(score, Columns.of([0 * score + 1.0])), pairs.sum(square))
            if meta.directed
            else (),
        )

    bins, nodes, dyads = fit.total(sums)
    if bins:  # What the terms themselves could still explain is chance in the fit, and no fault.
        total, squares, overlap, gram, gradient = bins
        scale = np.sqrt(np.maximum(gram.diagonal(), 1e-300))
        step = np.linalg.pinv(gram / np.outer(scale, scale), 1e-12) @ (gradient / scale) / scale
        bins = total - overlap @ step, squares
    features = {
        name: float(np.mean(each[0][each[1] > 0] ** 2 / each[1][each[1] > 0]))
        for name, each in (("decay", bins), ("strength", nodes))
        if each
    }
    return features | ({"reciprocity": dyads[0][0, 0] / max(dyads[1], 1e-300) - 1} if dyads else {})
