"""The maximum of a likelihood as an `Estimate`, with or without node effects."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from waxglm.errors import EstimationError
from waxglm.model.beside_effects import Influence
from waxglm.model.estimate import Coefficients, Estimate
from waxglm.model.existence import maximum
from waxglm.model.families import Family
from waxglm.model.likelihood import Likelihood
from waxglm.model.scoring import Scoring, Variation
from waxglm.observed.base import Route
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

    def equations(pairs: Pairs) -> tuple:
        bounded = family.away_from_cap() if at_boundary else family
        return *score(pairs), bounded.information(predictor.eta(pairs, best.vector))

    scoring = Scoring(route, dyadic, score, variance or family.information, family)
    scored = replace(likelihood, scoring=scoring)
    # On a long route, the last pass of the search serves the covariance too.
    at_once = route.needs_scores and route.is_long and not predictor.by_node and not route.blind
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
        variation = variation._replace(equations=(equations, predictor.coding))
        return variation._replace(implied=np.linalg.inv(best.curvature)) if variance else variation

    def estimate(at: np.ndarray, on_boundary: bool, vary: Callable, **more: Any) -> Estimate:
        found = coefficients_at(likelihood, at, on_boundary)
        if not family.is_binary:
            vary = partial(_for_values, vary, likelihood, found)
        return Estimate(found, predictor.basis, vary, on_boundary, best.value, **more)

    plain = estimate(best.vector, at_boundary, vary)
    if not debias:
        return plain
    if family.capped:
        # The Poisson score has no such bias, and no cap to flatten the curve between hubs.
        by_counts = replace(likelihood, family=family.away_from_cap())
        other = maximum_likelihood(by_counts, plain.coefficients, dyadic)
        return replace(other, llf=best.value, maximum=plain.coefficients)
    vector, influence = Influence(likelihood, best.vector, at_boundary).debiased()
    return estimate(
        vector, False, partial(influence.variation, vector, dyadic), maximum=plain.coefficients
    )


def pearson(route: Route, family: Family, coefficients: Coefficients) -> float:
    """Return Pearson's statistic over its degrees of freedom, in the family's unit."""

    def integrand(pairs: Pairs) -> tuple:
        eta = coefficients.eta(pairs)
        slope = family.terms(eta, pairs.response)[1]
        return (pairs.sum(slope * (slope / np.maximum(family.information(eta), 1e-300))),)

    degrees = route.n_pairs - coefficients.n_params
    if degrees < 1:
        raise EstimationError(
            f"The model has {coefficients.n_params:,} parameters for {route.n_pairs:,} values, so "
            "nothing is left to show how they vary. Use fewer terms, or no node effects."
        )
    return max(float(route.sums.total(integrand)[0]) / degrees, 1e-30)


def _for_values(
    vary: Callable[[], Variation], likelihood: Likelihood, at: Coefficients
) -> Variation:
    """Note what the likelihood implies; give a meat that is not empirical its dispersion."""
    variation, family = vary(), likelihood.family
    if variation.implied is None:
        variation = variation._replace(implied=np.linalg.pinv(variation.bread, 1e-14))
    estimated = pearson(likelihood.route, family, at) if family.has_dispersion else 1 / family.unit
    if variation.nodes is None:
        return variation._replace(meat=variation.meat * estimated)
    # A perfect fit must still have some variance.
    return variation._replace(meat=variation.meat + 1e-30 * variation.bread)


def coefficients_at(likelihood: Likelihood, vector: np.ndarray, at_boundary: bool) -> Coefficients:
    """Return the coefficients, with those that a bound holds at zero exactly zero."""
    predictor = likelihood.predictor
    params = predictor.basis @ (predictor.to_theta @ vector)
    if at_boundary:
        params[np.abs(params) < 1e-11 * np.linalg.norm(predictor.basis, axis=1)] = 0
    if likelihood.nonpositive:
        params = np.where(predictor.design.of_curve, params, np.minimum(params, 0))
    return Coefficients(predictor.design, params, predictor.effects(vector))
