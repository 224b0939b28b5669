"""The maximum likelihood estimator of Roughan, Tuke and Parsonage."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from waxglm.errors import EstimationError
from waxglm.fitting.design import Predictors
from waxglm.fitting.estimate import Estimate, bernoulli_maximum
from waxglm.fitting.fit import Fit
from waxglm.fitting.from_lengths import KEPT_FOR_PLOTS, Lengths, observe_lengths
from waxglm.fitting.length_fit import finish
from waxglm.fitting.length_likelihood import LengthLikelihood
from waxglm.fitting.likelihood import Likelihood
from waxglm.fitting.observed import Observed, Truncation
from waxglm.fitting.pair_fit import observe_waxman, run
from waxglm.fitting.solver import maximize
from waxglm.geometry.lengths import FUZZ
from waxglm.geometry.quadrature import Rule
from waxglm.geometry.region import Region
from waxglm.pairs.blocks import Block
from waxglm.results.results import Results
from waxglm.seeds import Seed


def mle(
    data: Any = None,
    *,
    region: Region | None = None,
    n_nodes: int | None = None,
    n_edges: int | None = None,
    directed: bool | None = None,
    mean_length: float | None = None,
    grid: int | None = None,
    sample: int | None = None,
    seed: Seed = None,
    truncate: Truncation = None,
    cov_type: Literal["dyadic", "model"] | None = None,
    exact: bool = False,
) -> Results:
    """Estimate the Waxman model, ``p = q * exp(-s * distance)``, from the links' mean length.

    ``s`` makes the expected link length equal the observed mean, and ``q`` then matches the
    number of links. The expectation is over the network's own pair distances (MLE-E), or over
    those of `region`. If that leaves the range s >= 0, 0 < q <= 1, both are estimated again
    within it, and the summary also shows the unbounded values.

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
        error of s cannot allow for links that share a node.
    n_edges : int, optional
        The number of all links, if the lengths are a random sample of them.
    directed : bool, optional
        With lengths, whether each ordered pair could be linked. By default not.
    mean_length : float, optional
        With `n_edges`, instead of the lengths: the two are sufficient statistics. Under
        `truncate` they must describe the links within it.
    grid : int, optional
        Use this many of the region's quantiles instead of its exact density (MLE-N).
    sample : int, optional
        Use only this many links, drawn at random with `seed`.
    seed : int or numpy.random.Generator, optional
    truncate : (low, high), optional
        Use only the links and pairs at distances from `low` to `high` inclusive, in the
        data's unit (MLE-T). None leaves an end open.
    cov_type : {"dyadic", "model"}, optional
        As for `glm`.
    exact : bool
        Visit every pair of a network, even beyond 500 million, where the default is a
        near-linear route that stays within 0.02 standard errors.

    Returns
    -------
    Results
        With ``s`` per unit of distance. Its ``at_boundary`` is true if s = 0 or q = 1.

    Raises
    ------
    DataError
        If a length is missing, negative or beyond the region's diameter.
    EstimationError
        If no pair or every pair is linked, or all distances are equal.

    Examples
    --------
    >>> import waxglm as wg
    >>> fit = wg.mle(wg.datasets.load("uunet"))
    >>> print(f"s = {fit.s:.5f} per km, q = {fit.q:.2f}")
    s = 0.00109 per km, q = 0.41
    >>> fit = wg.mle(n_edges=1500, mean_length=0.3165, region=wg.Square(1), n_nodes=1000)
    >>> print(f"s = {fit.s:.2f}, q = {fit.q:.4f}")
    s = 4.00, q = 0.0155
    """
    options: dict[str, Any] = {"n_nodes": n_nodes, "n_edges": n_edges, "directed": directed}
    options |= {"mean_length": mean_length, "grid": grid, "sample": sample}
    if region is None and all(value is None for value in options.values()):
        return Results(Fit.by(_fit, observe_waxman(data, truncate, exact), cov_type))
    lengths = observe_lengths(data, region, truncate, keep=KEPT_FOR_PLOTS, seed=seed, **options)
    return Results(Fit.by(_fit, lengths, cov_type))


def _fit(data: Observed | Lengths, cov_type: str | None) -> Fit:
    if isinstance(data, Observed):
        return run("mle", data, _solve, cov_type=cov_type, nonpositive=True)
    likelihood = LengthLikelihood(data)
    return finish("mle", likelihood, _solve_lengths(likelihood), cov_type, nonpositive=True)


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
    blocks = [block[block.weight > 0] for block in observed.blocks()]
    distance, weight = (
        np.concatenate([getattr(b, name) for b in blocks]) for name in ("distance", "weight")
    )
    s = Rule(distance, np.log(weight)).decay_for(observed.lengths().mean())
    intercept = matching_intercept(observed, s) if np.isfinite(s) else np.nan
    if not (s > 0 and intercept < -FUZZ):
        bounded = bernoulli_maximum(likelihood, nonpositive=True)
        return replace(bounded, details=_unbounded(s, intercept))

    # Matching the count and total length of the links is a Poisson regression on all pairs.
    theta = likelihood.coordinates(np.array([intercept, -s]))
    bread = likelihood.weighted_square(np.exp, theta)
    meat = likelihood.weighted_square(lambda eta: -np.exp(eta) * np.expm1(eta), theta)

    def score(block: Block, x: Predictors) -> np.ndarray:
        return x.matrix * (block.linked - np.exp(x.eta(theta)))[:, None]

    return Estimate(theta, score, bread, meat)


def _solve_lengths(likelihood: LengthLikelihood) -> Estimate:
    data, details, at_boundary = likelihood.data, {}, False
    s = data.rule.decay_for(data.mean)
    if s == np.inf or np.ptp(data.rule.t) == 0:
        remedy = "Use a larger grid, or none." if data.grid else "Check the region and its unit."
        raise EstimationError(
            f"The mean length, {data.mean:g}, is no more than the shortest pair distance on offer "
            f"in {data.region}, {data.rule.t.min():g}, so no finite s fits. {remedy}"
        )
    params = likelihood.matching(s) if np.isfinite(s) else np.full(2, np.nan)
    theta = likelihood.coordinates(params)
    if not s > 0 or (likelihood.counted and params[0] > -FUZZ):
        details = _unbounded(s, params[0] if likelihood.counted else np.nan)
        limits = likelihood.limits(True)
        best = maximize(likelihood.evaluate, likelihood.start(), limits, likelihood.n_links)
        theta, at_boundary = best.theta, len(best.binding) > 0
    return Estimate(theta, *likelihood.equations(theta), at_boundary, details)


def _unbounded(s: float, intercept: float) -> dict[str, float]:
    with np.errstate(over="ignore"):
        return {"s_unbounded": s, "q_unbounded": float(np.exp(intercept))}
