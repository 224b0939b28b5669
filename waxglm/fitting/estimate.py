"""What every estimator hands back, and the Bernoulli maximum that two of them use."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np

from waxglm.errors import EstimationError
from waxglm.fitting.design import Predictors
from waxglm.fitting.effects import NodeEffects
from waxglm.fitting.existence import require_optimum, starting_point
from waxglm.fitting.likelihood import Likelihood
from waxglm.fitting.solver import maximize
from waxglm.pairs.blocks import Block

Score = TypeVar("Score", bound=Callable[..., np.ndarray])


@dataclass(frozen=True, eq=False)
class Estimate(Generic[Score]):
    """The root of estimating equations that are sums over pairs, or over links.

    Attributes
    ----------
    theta : ndarray
        The estimate, in the likelihood's basis.
    score : callable
        Each row's term of the equations: from a block and its predictors, or from link lengths.
    bread : ndarray
        Minus the derivative of the equations by `theta`.
    meat : ndarray
        Their variance if pairs are independent.
    at_boundary : bool
        Whether a constraint binds.
    details : dict
        Figures for the summary that only this estimator has.
    llf : float or None
        The Bernoulli log-likelihood, if finding the estimate gave it.
    effects : NodeEffects or None
        What each node adds to the predictor, if anything.
    """

    theta: np.ndarray
    score: Score
    bread: np.ndarray
    meat: np.ndarray
    at_boundary: bool = False
    details: dict = field(default_factory=dict)
    llf: float | None = None
    effects: NodeEffects | None = None


def bernoulli_maximum(likelihood: Likelihood, nonpositive: bool = False) -> Estimate:
    """Maximise the likelihood, with p <= 1 at every pair and optionally all coefficients <= 0."""
    require_optimum(likelihood, likelihood.bounds(nonpositive))
    link, scale = likelihood.link, likelihood.n_links
    start = starting_point(likelihood)
    best = maximize(likelihood.evaluate, start, likelihood.limits(nonpositive), scale)
    theta, at_boundary = best.theta, len(best.binding) > 0
    if link.capped:
        firmness = np.linalg.eigvalsh(best.hessian + scale * best.binding.T @ best.binding)
        if firmness[0] < 1e-13 * firmness[-1]:
            raise EstimationError(
                "Many estimates fit equally well, because there are too few distinct unlinked "
                "pairs to pin down the terms. Use fewer terms, or more data."
            )
    # Where a linked pair has p = 1 the expected information is infinite; the observed is not.
    information = best.hessian
    if not at_boundary and not (link.capped and (likelihood.links.eta(theta) == 0).any()):
        information = likelihood.weighted_square(link.information, theta)

    def score(block: Block, x: Predictors) -> np.ndarray:
        return x.matrix * link.terms(x.eta(theta), block.linked)[1][:, None]

    return Estimate(theta, score, information, information, at_boundary, llf=best.value)
