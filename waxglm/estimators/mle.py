"""The maximum likelihood estimator of Roughan, Tuke and Parsonage."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from waxglm.fitting.estimate import Estimate, bernoulli_maximum
from waxglm.fitting.fit import observe_waxman, run
from waxglm.fitting.likelihood import Likelihood
from waxglm.fitting.observed import FUZZ, Observed, Truncation
from waxglm.network.network import Network
from waxglm.pairs.blocks import Block
from waxglm.results.results import Results


def mle(
    data: Network | pd.DataFrame,
    *,
    truncate: Truncation = None,
    cov_type: Literal["dyadic", "model"] | None = None,
) -> Results:
    """Estimate the Waxman model, ``p = q * exp(-s * distance)``, from the links' mean length.

    This is MLE-E: ``s`` makes the expected link length, over the network's own pair
    distances, equal the observed mean, and ``q`` then matches the number of links. If that
    leaves the range s >= 0, 0 < q <= 1, both are estimated again within it from the
    likelihood of all pairs, and the summary also shows the unbounded values.

    Parameters
    ----------
    data : Network or DataFrame
        A network, or a frame of pairs with columns ``edge`` and ``distance``.
    truncate : (low, high), optional
        Use only the links and pairs at distances from `low` to `high` inclusive, in the
        data's unit (MLE-T). None leaves an end open.
    cov_type : {"dyadic", "model"}, optional
        As for `glm`.

    Returns
    -------
    Results
        With ``s`` per unit of distance. Its ``at_boundary`` is true if s = 0 or q = 1.

    Raises
    ------
    EstimationError
        If no pair or every pair is linked, all distances are equal, or all links have
        length zero.

    Examples
    --------
    >>> import waxglm as wg
    >>> fit = wg.mle(wg.datasets.load("uunet"))
    >>> print(f"s = {fit.s:.5f} per km, q = {fit.q:.2f}")
    s = 0.00109 per km, q = 0.41
    """
    observed = observe_waxman(data, truncate)
    return Results(run("mle", observed, _solve, cov_type=cov_type, nonpositive=True))


def matching_intercept(observed: Observed, s: float) -> float:
    """Return the log q at which the expected number of links is the observed one."""
    sums = []
    for block in observed.blocks():
        exponent = -s * block.distance
        top = exponent.max()
        sums.append(top + np.log(block.weight @ np.exp(exponent - top)))
    return float(np.log(len(observed.lengths())) - np.logaddexp.reduce(sums))


def _solve(likelihood: Likelihood) -> Estimate:
    observed = likelihood.observed
    s = _matching_decay(observed)
    intercept = matching_intercept(observed, s) if np.isfinite(s) else np.nan
    if not (s > 0 and intercept < -FUZZ):
        with np.errstate(over="ignore"):
            unbounded = {"s_unbounded": s, "q_unbounded": float(np.exp(intercept))}
        return replace(bernoulli_maximum(likelihood, nonpositive=True), details=unbounded)

    # Matching the count and total length of the links is a Poisson regression on all pairs.
    theta = likelihood.coordinates(np.array([intercept, -s]))
    bread = likelihood.weighted_square(np.exp, theta)
    meat = likelihood.weighted_square(lambda eta: -np.exp(eta) * np.expm1(eta), theta)

    def score(block: Block, matrix: np.ndarray) -> np.ndarray:
        return matrix * (block.linked - np.exp(matrix @ theta))[:, None]

    return Estimate(theta, score, bread, meat)


def _matching_decay(observed: Observed) -> float:
    """Return the s, of either sign, at which the expected link length is the observed mean."""
    blocks = list(observed.blocks())
    distance = np.concatenate([block.distance for block in blocks])
    weight = np.concatenate([block.weight for block in blocks])
    excess = distance - observed.lengths().mean()
    sign = 1.0 if weight @ excess > 0 else -1.0
    excess *= sign
    reach = -excess.min()
    if reach <= FUZZ * observed.lengths().mean():
        return sign * np.inf  # Every link is as short, or as long, as a pair can be.

    def imbalance(rate: float) -> float:
        return weight @ (excess * np.exp(-rate * (excess / reach + 1)))

    # No multiple of 1 / mean length bounds the root for every network, so the bracket grows.
    high = 1.0
    while imbalance(high) > 0:
        high *= 2
    return sign * brentq(imbalance, 0, high, xtol=1e-300, rtol=1e-14, maxiter=1000) / reach
