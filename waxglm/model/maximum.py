"""The maximum of a likelihood as an `Estimate`, with or without node effects."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from waxglm.errors import EstimationError
from waxglm.model.effects import NodePredictor
from waxglm.model.estimate import Coefficients, Estimate
from waxglm.model.existence import maximum
from waxglm.model.families import POISSON
from waxglm.model.hessian import Blocks, Hessian, conjugate_gradients
from waxglm.model.likelihood import Likelihood
from waxglm.model.scoring import Scoring, Variation
from waxglm.model.solver import Point
from waxglm.pairs.columns import Columns
from waxglm.pairs.sums import Pairs

# A slope with this variance, per standard deviation of its term over the links, is unknown.
_LOST = 1e5
# Effects that grow without limit keep this much information, so that the slopes' can be found.
_LEAST_INFORMATION = 1e-8


def maximum_likelihood(
    likelihood: Likelihood,
    guess: Coefficients | None,
    dyadic: bool,
    variance: Callable | None = None,
) -> Estimate:
    """Maximise `likelihood`, starting near a `guess`.

    If the family is not the true law of the response, `variance` gives that of a pair's slope
    from its predictor.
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
            return _beside_effects(likelihood, best, scoring, at_boundary)
        sums = best.scores or scored.evaluate(best.vector).scores
        # Where a linked pair has p = 1 the expected information is infinite; the observed is not.
        observed = at_boundary or not np.isfinite(sums[1][0]).all()
        bread = best.curvature if observed or variance else None
        gaps = scoring.node_gaps(route.rough or route.sums)
        return scoring.variation(
            sums, predictor.coding, bread, best.curvature if observed else None, gaps
        )

    return Estimate(
        coefficients_at(likelihood, best.vector, at_boundary),
        predictor.basis,
        vary,
        at_boundary,
        best.value,
    )


def coefficients_at(likelihood: Likelihood, vector: np.ndarray, at_boundary: bool) -> Coefficients:
    """Return the coefficients, with those that a bound holds at zero exactly zero."""
    predictor = likelihood.predictor
    params = predictor.basis @ (predictor.to_theta @ vector)
    if at_boundary:
        params[np.abs(params) < 1e-11 * np.linalg.norm(predictor.basis, axis=1)] = 0
    params = np.minimum(params, 0) if likelihood.nonpositive else params
    return Coefficients(predictor.design, params, predictor.effects(vector))


def _beside_effects(
    likelihood: Likelihood, best: Point, scoring: Scoring, at_boundary: bool
) -> Variation:
    """Return the variation of each pair's influence on `theta`, once the effects have moved too."""
    predictor = likelihood.predictor
    assert isinstance(predictor, NodePredictor)
    # At p = 1 the information is infinite. That of a Poisson count is never above the true one.
    family = POISSON if at_boundary else likelihood.family
    rough = likelihood.route.rough is not None
    influence, covariance = _inverse_information(likelihood, best, family.information)
    if covariance.diagonal()[1:].max(initial=0) > _LOST:
        raise EstimationError(
            "No finite estimate exists, because of separation: together with the node effects, "
            "the terms can mark out the links. Drop a term or the node effects, or fit more data."
        )

    def score(pairs: Pairs) -> tuple:
        eta = predictor.eta(pairs, best.vector)
        x = Columns.of([predictor.change(pairs, row) for row in influence])
        return x, family.terms(eta, pairs.response)[1], family.information(eta) if rough else 0.0

    def at_nodes(pairs: Pairs) -> tuple:
        x, slope, _ = score(pairs)
        return pairs.node_sums(slope, x, predictor.shift), pairs.node_sums(
            slope, shift=predictor.shift
        )

    unit = np.eye(len(covariance))
    scoring = replace(scoring, score=score)
    gaps = likelihood.route.sums.gaps().total(at_nodes)
    at_ends = tuple(
        each.reshape(-1, predictor.links.n_nodes, len(unit)).sum(0) for each in gaps[:1]
    )
    variation = scoring.variation(
        scoring.total(), unit, unit, None if rough else covariance, at_ends
    )
    if rough:
        # The influence was solved for on fewer pairs. Its variance on all of these corrects it.
        variation = variation._replace(bread=variation.meat @ np.linalg.pinv(covariance, 1e-14))
    if not gaps:
        return variation
    # Noise in a node's sums moves its effect, and the two errors multiply.
    return variation._replace(bias=gaps[1] / (best.curvature + _LEAST_INFORMATION) @ gaps[0])


def _inverse_information(
    likelihood: Likelihood, best: Point, information: Callable
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of the inverse information that belong to `theta`, and its covariance.

    The sparse stand-in gives a first answer, and passes over all the pairs correct it.
    """
    predictor, route = likelihood.predictor, likelihood.route
    assert isinstance(predictor, NodePredictor)

    def weigh(pairs: Pairs) -> Any:
        return information(predictor.eta(pairs, best.vector))

    sums, count, goal = route.rough or route.sums, len(predictor.basis), predictor.to_theta

    ridge = _LEAST_INFORMATION * max(len(best.curvature) / 300, 1) ** 1.25

    def times(rows: np.ndarray) -> np.ndarray:
        def integrand(pairs: Pairs) -> tuple:
            weight = weigh(pairs)
            return tuple(
                predictor.gradient_sums(pairs, weight * predictor.change(pairs, row))
                for row in rows
            )

        image = np.array([predictor.gradient(*each) for each in sums.total(integrand)])
        image[:, count:] += ridge * rows[:, count:]
        return image

    (diagonal,) = sums.total(lambda pairs: (predictor.curvature_sum(pairs, weigh(pairs)),))
    # A sample cannot show a curvature far below the diagonal, and must not make it seem less.
    floor = 1e-3 * diagonal * route.is_long
    hessian = Hessian(Blocks.sampled(likelihood, weigh, diagonal), ridge + floor)
    tolerance = np.clip(route.accuracy / 20, 1e-9, 1e-3)
    rows, solved = conjugate_gradients(
        times, partial(hessian.solve, tolerance=1e-3), goal, tolerance, 100
    )
    if not solved:
        raise EstimationError(
            "The data barely constrain the terms beside the node effects, so they have no "
            "standard errors. Use fewer terms, or more data."
        )
    return rows, (rows @ goal.T + goal @ rows.T) / 2
