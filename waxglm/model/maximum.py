"""The maximum of a likelihood as an `Estimate`, with or without node effects."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from waxglm.model.beside_effects import Influence
from waxglm.model.estimate import Coefficients, Estimate
from waxglm.model.existence import maximum
from waxglm.model.families import POISSON
from waxglm.model.likelihood import Likelihood
from waxglm.model.scoring import Scoring, Variation
from waxglm.pairs.sums import Pairs


def maximum_likelihood(
    likelihood: Likelihood,
    guess: Coefficients | None,
    dyadic: bool,
    variance: Callable | None = None,
    debias: bool = False,
) -> Estimate:
    """Maximise `likelihood`, starting near a `guess`.

    If the family is not the true law of the response, `variance` gives that of a pair's slope
    from its predictor. `debias` corrects the slopes for the node effects beside them.
    """
    predictor, route, family = likelihood.predictor, likelihood.route, likelihood.family

    def score(pairs: Pairs) -> tuple:
        return pairs.x, family.terms(predictor.eta(pairs, best.vector), pairs.response)[1]

    scoring = Scoring(route, dyadic, score, variance or family.information)
    scored = replace(likelihood, scoring=scoring)
    # On a long route, the last pass of the search serves the covariance too.
    at_once = route.needs_scores and route.is_long and not predictor.by_node
    start = None if guess is None else predictor.vector(guess.params, guess.effects)
    best = maximum(scored if at_once else likelihood, start)
    at_boundary = predictor.is_on_boundary(likelihood.limits, best.vector)

    def vary() -> Variation:
        if predictor.by_node:
            return Influence(likelihood, best.vector, at_boundary).variation(best.vector, dyadic)
        sums = best.scores or scored.evaluate(best.vector).scores
        # Where a linked pair has p = 1 the expected information is infinite; the observed is not.
        observed = at_boundary or not np.isfinite(sums[1][0]).all()
        bread = best.curvature if observed or variance else None
        gaps = scoring.node_gaps(route.rough or route.sums)
        meat = best.curvature if observed else None
        variation = scoring.variation(sums, predictor.coding, bread, meat, gaps)
        return variation._replace(implied=np.linalg.inv(best.curvature)) if variance else variation

    coefficients = coefficients_at(likelihood, best.vector, at_boundary)
    if not debias:
        return Estimate(coefficients, predictor.basis, vary, at_boundary, best.value)
    if family.capped:
        # The Poisson score has no such bias, and no cap to flatten the curve between hubs.
        other = maximum_likelihood(replace(likelihood, family=POISSON), coefficients, dyadic)
        return replace(other, llf=best.value, maximum=coefficients)
    vector, influence = Influence(likelihood, best.vector, at_boundary).debiased()
    return Estimate(
        coefficients_at(likelihood, vector, False),
        predictor.basis,
        partial(influence.variation, vector, dyadic),
        llf=best.value,
        maximum=coefficients,
    )


def coefficients_at(likelihood: Likelihood, vector: np.ndarray, at_boundary: bool) -> Coefficients:
    """Return the coefficients, with those that a bound holds at zero exactly zero."""
    predictor = likelihood.predictor
    params = predictor.basis @ (predictor.to_theta @ vector)
    if at_boundary:
        params[np.abs(params) < 1e-11 * np.linalg.norm(predictor.basis, axis=1)] = 0
    params = np.minimum(params, 0) if likelihood.nonpositive else params
    return Coefficients(predictor.design, params, predictor.effects(vector))
