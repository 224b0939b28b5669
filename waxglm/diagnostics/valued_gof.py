"""Goodness of fit for links with values, which judges their mean.

Each simulated graph is fitted afresh, and each feature is scaled by the graph's own squared
residuals. So the p-values depend little on the shape of the law that the values were drawn from.
"""

from contextlib import suppress
from functools import partial

import numpy as np

from waxglm.diagnostics.gof import Comparison
from waxglm.diagnostics.statistics import Statistics
from waxglm.errors import EstimationError
from waxglm.inference.fit import Fit
from waxglm.inference.laws import Law
from waxglm.pairs.columns import Columns
from waxglm.pairs.expressions import count_below
from waxglm.pairs.sums import Pairs
from waxglm.parallel import replicate
from waxglm.seeds import Seed

_BINS = 8


def compare_values(
    fit: Fit, draws: int, seed: Seed, n_jobs: int | None, own: Statistics
) -> Comparison:
    """Measure the residuals of `fit`, and of the fits to `draws` simulated graphs."""
    cuts = None
    if fit.meta.distance is not None:
        cuts = np.unique(np.quantile(fit.observed.lengths(), np.arange(1, _BINS) / _BINS))
    (others,) = replicate([partial(_simulated, fit, cuts, own)], draws, seed, n_jobs, "gof")
    graphs = [
        _measure(fit, fit.law, cuts) | own.measure(fit.observed.pairs.links),
        *filter(None, others),
    ]
    if len(graphs) <= draws / 2:
        raise EstimationError(
            f"Only {len(graphs) - 1} of {draws:,} simulated graphs could be fitted, so the data "
            "are too few to judge the fit by. Use fewer terms."
        )
    features = {name: np.array([graph[name] for graph in graphs]) for name in graphs[0]}
    return Comparison(features, {}, np.empty((len(graphs), 0)))


def _simulated(
    fit: Fit, cuts: np.ndarray | None, own: Statistics, rng: np.random.Generator
) -> dict | None:
    with suppress(EstimationError):
        if (data := fit.observed.resample(fit, rng)).n_links:
            return _measure(fit.refit(data), fit.law, cuts) | own.measure(data.pairs.links)
    return None


def _measure(fit: Fit, law: Law, cuts: np.ndarray | None) -> dict[str, float]:
    """Return how far the residuals add up by distance and by node, and agree within dyads."""
    meta, effects = fit.meta, fit.effects
    by_node = meta.ids is not None and (effects is None or effects.active is not None)
    shift = (meta.n_nodes or 0) * meta.directed

    def sums(pairs: Pairs) -> tuple:
        eta = fit.coefficients.eta(pairs)
        mean, slope = fit.family.mean(eta), fit.family.mean_slope(eta)
        inside = np.minimum(mean, 0.99) if fit.family.capped else mean
        variance = np.maximum(law.variance(inside, pairs.trials) * pairs.trials, 1e-300)
        # This weighs the pairs as the best test of a shift in their predictor would.
        score = (pairs.response - mean) * (slope / variance)
        square = score * score * pairs.trials
        by_bin: tuple = ()
        if cuts is not None:
            groups, information = (
                (count_below(cuts, pairs.distance), len(cuts) + 1),
                slope * slope / variance,
            )
            by_bin = tuple(pairs.sum(each, by=groups) for each in (score, square))
            by_bin += (
                pairs.sum(information, pairs.x, groups),
                pairs.gram(information, pairs.x),
                pairs.sum(score, pairs.x),
            )
        return (
            by_bin,
            tuple(pairs.node_sums(each, None, shift) for each in (score, square)[: 2 * by_node]),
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
