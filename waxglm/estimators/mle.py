"""The maximum likelihood estimator of Roughan, Tuke and Parsonage."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from waxglm.curves import CURVES, Decay, choose_curve
from waxglm.errors import DataError, EstimationError
from waxglm.estimators.base import Model, condition, observe_waxman
from waxglm.geometry.lengths import FUZZ
from waxglm.geometry.region import Region
from waxglm.model.estimate import Coefficients, Estimate
from waxglm.model.families import POISSON
from waxglm.model.lengths import LengthModel
from waxglm.model.likelihood import Likelihood
from waxglm.model.maximum import coefficients_at, maximum_likelihood
from waxglm.observed.base import Route
from waxglm.observed.lengths import KEPT_FOR_PLOTS, observe_lengths
from waxglm.observed.metadata import Truncation
from waxglm.results.results import Results
from waxglm.seeds import Seed


def mle(
    data: Any = None,
    *,
    decay: Decay = "exponential",
    connected: bool = False,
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
    decay : str or callable
        Another curve in place of the exponential; see `glm`. Its estimate maximises the
        likelihood within q <= 1, and needs all the lengths, not only their mean.
    connected : bool
        Maximise the likelihood given that the network is connected; see `glm`. It needs the pairs.
    region : Region, optional
        Where the nodes lie, uniformly at random, in the unit of the lengths. With it, only the
        links' lengths are used, and the work grows with their number alone.
    n_nodes : int, optional
        With lengths, the number of nodes, linked or not. Without it q is NaN, and the standard
        error of s is the largest that any number of nodes could give.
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
        For `sample` and `connected`.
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
    curve, given = choose_curve(decay), condition(connected, seed)
    is_plain = curve is CURVES["exponential"] and given is None
    if region is None and all(value is None for value in options.values()):
        pairs = observe_waxman(data, truncate, exact)
        return (MeanLength if is_plain else Bounded)(pairs, curve=curve, connected=given).fit(
            cov_type
        )
    if given is not None:
        raise DataError(
            "Whether a graph is connected depends on where its nodes are, which a region does not "
            "say. Pass the Network with no region=, or leave out connected=True."
        )
    if mean_length is not None and not is_plain:
        raise DataError(
            "Only the exponential curve is settled by the mean length. Pass the lengths."
        )
    keep = KEPT_FOR_PLOTS if is_plain else np.inf
    lengths = observe_lengths(data, region, truncate, keep=keep, seed=seed, **options)
    if is_plain:
        return MeanLengthInRegion(lengths).fit(cov_type)
    return BoundedInRegion(replace(lengths, for_curves=True), curve=curve).fit(cov_type)


class Bounded(Model):
    """Maximum likelihood within s >= 0 and q <= 1."""

    estimator, nonpositive = "mle", True


class BoundedInRegion(LengthModel, Bounded):
    """The same, with a region's distances in place of the pairs."""


class MeanLength(Bounded):
    """Matching the number and mean length of the links: a Poisson regression on all the pairs."""

    def estimate(self, route: Route, guess: Coefficients | None, dyadic: bool) -> Estimate:  # noqa: D102
        likelihood, s, intercept = self.likelihood(route), np.inf, np.nan
        try:
            matched = maximum_likelihood(_poisson(likelihood), guess, dyadic, _variance)
        except EstimationError:  # The links are all as short, or all as long, as any pair.
            pass
        else:
            intercept, s = matched.coefficients.params * [1, -1]
        if 0 < s < np.inf and intercept < -FUZZ:
            return replace(matched, llf=None)
        return replace(
            maximum_likelihood(likelihood, guess, dyadic), details=_unbounded(s, intercept)
        )

    def own_likelihood(self, route: Route, details: dict) -> Likelihood:  # noqa: D102
        likelihood = self.likelihood(route)
        return (
            likelihood
            if "s_unbounded" in details
            else replace(_poisson(likelihood), nonpositive=True)
        )


class MeanLengthInRegion(BoundedInRegion):
    """The same two equations, with a region's distances in place of the pairs."""

    def estimate(self, route: Route, guess: Coefficients | None, dyadic: bool) -> Estimate:  # noqa: D102
        likelihood, data, details, at_boundary = self.likelihood(route), self.observed, {}, False
        predictor, s = likelihood.predictor, data.rule.decay_for(data.mean)
        if s == np.inf or np.ptp(data.rule.t) == 0:
            remedy = (
                "Use a larger grid, or none." if data.grid else "Check the region and its unit."
            )
            raise EstimationError(
                f"The mean length, {data.mean:g}, is no more than the shortest pair distance on "
                f"offer in {data.region}, {data.rule.t.min():g}, so no finite s fits. {remedy}"
            )
        theta = likelihood.matching(-s) if np.isfinite(s) else np.full(2, np.nan)
        intercept = predictor.basis[0] @ theta if data.knows_q else np.nan
        if not s > 0 or intercept > -FUZZ:
            details, theta = _unbounded(s, intercept), likelihood.maximize(likelihood.flat()).vector
            at_boundary = predictor.is_on_boundary(likelihood.limits, theta)
        coefficients = coefficients_at(likelihood, theta, at_boundary)
        return Estimate(
            coefficients,
            predictor.basis,
            lambda: likelihood.variation_at(theta, dyadic),
            at_boundary,
            None,
            details,
        )


def _poisson(likelihood: Likelihood) -> Likelihood:
    return replace(likelihood, family=POISSON, nonpositive=False)


def _variance(eta: Any) -> Any:
    p = POISSON.information(eta)
    return p - p * p


def _unbounded(s: float, intercept: float) -> dict[str, float]:
    with np.errstate(over="ignore"):
        return {"s_unbounded": s, "q_unbounded": float(np.exp(intercept))}
