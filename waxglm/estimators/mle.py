"""The maximum likelihood estimator of Roughan, Tuke and Parsonage."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from waxglm.curves import Decay
from waxglm.errors import EstimationError
from waxglm.estimators.reading import condition, curve_for, observe_waxman
from waxglm.families.family import Poisson
from waxglm.fit.lengths import LengthLikelihood
from waxglm.fit.likelihood import Likelihood
from waxglm.geometry.lengths import FUZZ
from waxglm.geometry.region import Region
from waxglm.inference.intervals import Inference
from waxglm.model.model import Estimate, Model, maximum_likelihood
from waxglm.observed.data import Data
from waxglm.observed.lengths import KEPT_FOR_PLOTS, observe_lengths
from waxglm.observed.metadata import Truncation
from waxglm.refusals import refusal
from waxglm.results.render import number
from waxglm.results.results import Results
from waxglm.seeds import Seed


def mle(
    data: object = None,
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
    cov_type: Literal["dyadic", "cluster", "model"] | None = None,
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
        A network, a dict of them, or a frame of pairs with columns ``edge`` and ``distance``.
        With `region`, a network or the links' lengths, whole or as an iterator of chunks.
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
    cov_type : {"dyadic", "cluster", "model"}, optional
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
    options: dict = {"n_nodes": n_nodes, "n_edges": n_edges, "directed": directed}
    options |= {"mean_length": mean_length, "grid": grid, "sample": sample}
    curve, given = curve_for(decay), condition(connected, seed)
    observed: Data
    if region is None and all(value is None for value in options.values()):
        observed = observe_waxman(data, truncate, exact)
        kind = "within q <= 1" if curve else "MLE-E" if observed.meta.window.is_open else "MLE-T"
    elif given is not None:
        raise refusal("connected=True with region=")
    elif curve and mean_length is not None:
        raise refusal("a curve with mean_length=")
    else:
        keep = np.inf if curve else KEPT_FOR_PLOTS
        observed = observe_lengths(data, region, truncate, keep=keep, seed=seed, **options)
        observed = replace(observed, for_curves=curve is not None)
        kind = f"from lengths; MLE-N on {observed.grid:,} quantiles" if grid else "from lengths"
    estimator = maximum_likelihood if curve or given is not None else mean_length_matching
    title = f"maximum likelihood ({kind})"
    model = Model(observed, "mle", title, estimator, False, curve, given, is_bounded=True)
    return Results(Inference.of(model, cov_type))


def mean_length_matching(likelihood: Likelihood, guess: np.ndarray, is_near: bool) -> Estimate:
    """Match the number and the mean length of the edges; failing that, maximise within bounds."""
    knows_count, s, intercept = likelihood.route.data.estimable[0], np.inf, np.nan
    if isinstance(likelihood, LengthLikelihood):
        if np.isfinite(s := _in_region(likelihood)):
            at = likelihood.line(s)
            matched = Estimate(partial(likelihood.equations, at), at, likelihood, at)
            intercept = matched.maximum.params[0]
    else:  # On pairs, those are the equations of a Poisson regression.
        poisson = replace(likelihood, family=Poisson())
        with suppress(EstimationError):  # The edges are all as short, or as long, as any pair.
            matched = maximum_likelihood(replace(poisson, is_bounded=False), guess, is_near)
            matched, (intercept, s) = (
                matched._replace(objective=replace(poisson, takes_sandwich=False), value=None),
                matched.maximum.params * [1, -1],
            )
    if 0 < s < np.inf and (intercept < -FUZZ or not knows_count):
        return matched
    also = f" and q = {number(np.exp(min(intercept, 700)))}" if knows_count else ""
    found = f"gives the unbounded estimates s = {number(s)}{also}"
    found = found if np.isfinite(s) else "has no finite solution"
    note = (
        f"Matching the links' number and mean length {found}. The estimates above "
        "maximise the likelihood within s >= 0 and q <= 1."
    )
    return maximum_likelihood(likelihood, guess, is_near)._replace(notes=(note,))


def _in_region(likelihood: LengthLikelihood) -> float:
    """Return the s at which the region's edges have the observed mean length."""
    data = likelihood.data
    if (s := data.rule.decay_for(data.mean)) == np.inf or np.ptp(data.rule.t) == 0:
        remedy = "Use a larger grid, or none." if data.grid else "Check the region and its unit."
        raise EstimationError(
            f"The mean length, {data.mean:g}, is no more than the shortest pair distance on "
            f"offer in {data.region}, {data.rule.t.min():g}, so no finite s fits. {remedy}"
        )
    return s
