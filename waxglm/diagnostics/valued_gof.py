"""Goodness of fit for edges with values, which judges their mean.

Each simulated graph is fitted afresh, and each feature is scaled by the graph's own squared
residuals. So the p-values depend little on the shape of the values' distribution.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from waxglm.diagnostics.gof import Comparison, refits
from waxglm.diagnostics.statistics import own_statistics
from waxglm.errors import EstimationError
from waxglm.families.distributions import Distribution
from waxglm.model.fit import Fit
from waxglm.pairs import Columns, Groups, Pairs
from waxglm.pairs.expressions import count_below
from waxglm.seeds import Seed

_BINS = 8


def compare_values(
    fit: Fit, draws: int, seed: Seed, n_jobs: int | None, own: Mapping
) -> Comparison:
    """Measure the residuals of `fit`, and of the fits to `draws` simulated graphs."""
    cuts = np.empty(0)
    if fit.meta.distance is not None:
        cuts = np.unique(np.quantile(fit.data.lengths, np.arange(1, _BINS) / _BINS))

    def measure(other: Fit) -> dict:
        features = _measure(other, fit.distribution, cuts)
        return features | own_statistics(fit, own, other.edges.block)

    graphs = pd.DataFrame([measure(fit), *refits(fit, measure, draws, seed, n_jobs, "gof")])
    if len(graphs) <= draws / 2:
        raise EstimationError(
            f"Only {len(graphs) - 1} of {draws:,} simulated graphs could be fitted, so the data "
            "are too few to judge the fit by. Use fewer terms."
        )
    return Comparison(graphs, ", each fitted afresh", np.zeros((len(graphs), 0)))


def _measure(fit: Fit, spread: Distribution, cuts: np.ndarray) -> dict[str, float]:
    """Return how far the residuals add up by distance and by node, and agree within dyads."""
    meta, link = fit.meta, fit.family.link
    has_nodes = meta.ids is not None and fit.model.node_effects is not True
    nodes = fit.data.pairs.groups("role") if has_nodes else None

    def sums(pairs: Pairs) -> tuple:
        eta, x = fit.coefficients.linearize(pairs)
        bins = Groups(len(cuts) + 1, count_below(cuts, pairs.distance)) if len(cuts) else None
        mean, slope = link.inverse(eta), link.slope(eta)
        variance = spread.variance(mean if link.ceiling else np.minimum(mean, 0.99), pairs.trials)
        # This weighs the pairs as the best test of a shift in their predictor would.
        weight = slope / np.maximum(variance, 1e-300)
        score, information = (pairs.response - mean) * weight, slope * weight
        totals = (pairs.sum(each, by=by) for by in (bins, nodes) for each in (score, score * score))
        terms = pairs.sum(information, x, bins), pairs.gram(information, x), pairs.sum(score, x)
        dyads = pairs.dyad_gram(score, Columns.of([0 * score + 1.0])) if meta.directed else ()
        return *totals, *terms, dyads

    in_bins, bin_squares, at_nodes, node_squares, overlap, gram, gradient, dyads = fit.total(sums)
    features = {}
    if len(cuts):
        # What the terms themselves could still explain is noise in the fit, and no fault.
        scale = np.sqrt(np.maximum(gram.diagonal(), 1e-300))
        step = np.linalg.pinv(gram / np.outer(scale, scale), 1e-12) @ (gradient / scale) / scale
        features["decay"] = _mean_square(in_bins - overlap @ step, bin_squares)
    if nodes:
        features["strength"] = _mean_square(at_nodes, node_squares)
    if meta.directed:
        features["reciprocity"] = dyads[0, 0] / max(np.sum(bin_squares), 1e-300) - 1
    return features


def _mean_square(totals: np.ndarray, squares: np.ndarray) -> float:
    return np.mean(totals[squares > 0] ** 2 / squares[squares > 0])
