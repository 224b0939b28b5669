"""Generalised linear models for whether two nodes are linked, and how strongly."""

from collections.abc import Hashable, Mapping
from typing import Literal

import pandas as pd
from statsmodels.genmod.families import Family
from statsmodels.genmod.families.links import Link

from waxglm.curves import Decay
from waxglm.errors import check_choice, check_flag
from waxglm.estimators.reading import condition, curve_for, observe
from waxglm.families.family import choose_family
from waxglm.inference.intervals import Inference
from waxglm.model.model import Model, bias_corrected, maximum_likelihood
from waxglm.network.network import Network
from waxglm.observed.metadata import Budget, Truncation
from waxglm.refusals import refusal
from waxglm.results.results import Results
from waxglm.seeds import Seed


def glm(
    formula: str,
    data: Network | pd.DataFrame | Mapping[Hashable, Network],
    *,
    family: Literal["binomial", "poisson", "gamma", "gaussian"] | Family = "binomial",
    link: str | Link | None = None,
    decay: Decay = "exponential",
    connected: bool = False,
    trials: Hashable = None,
    node_effects: bool | Literal["source", "target"] = False,
    debias: bool = True,
    truncate: Truncation = None,
    cov_type: Literal["dyadic", "cluster", "model"] | None = None,
    cluster: Hashable = None,
    networks: pd.DataFrame | None = None,
    exact: bool = False,
    sample: int | None = None,
    seed: Seed = 0,
    distance: Hashable = None,
    source: Hashable = None,
    target: Hashable = None,
) -> Results:
    """Model the chance or the value of a link between two nodes with a formula.

    ``"edge ~ distance"`` under the log link is the Waxman model,
    ``p = q * exp(-s * distance)``, with ``s`` per unit of distance. The fit keeps p <= 1
    at every observed pair, so ``q`` itself may exceed 1.

    Parameters
    ----------
    formula : str
        A patsy formula over the columns of `data`; a network offers those of
        `Network.pairs`. ``same(a)``, ``absdiff(a)`` and ``total(a)`` make a term from a node
        attribute at both ends, and ``offset(x)`` adds one with a coefficient of 1. A formula
        runs as Python, so never take it from a source you do not trust.
    data : Network, DataFrame or dict of Networks
        A network, which is fitted without a table of its pairs; its response is ``edge`` or its
        `Network.weight`. Or a frame with a row for every pair, linked or not, whose response is
        missing if not observed. A dict puts several networks in one model, clustered by network.
    family : {"binomial", "poisson", "gamma", "gaussian"}, or one of these from statsmodels
        "poisson" models the mean of any value of at least 0, with unlinked pairs as zeros.
        "gamma" (log link) and "gaussian" (identity) model the values of the links alone.
    link : {"log", "cloglog", "logit", "probit"}, or one of these from statsmodels
        For the binomial family; by default "log". "cloglog" gives the DASTB model,
        ``p = 1 - exp(-q * exp(-s * distance))``.
    decay : str or callable
        The curve f that takes the place of the term ``distance``: "exponential", "gaussian",
        "stretched", "power", "cauchy", "hill", "zegura", "threshold" or "cutoff"; or a function of
        distances, a scale and perhaps a shape. log f is added to the predictor. With
        ``distance * kind``, each class of pair gets a curve of its own.
    connected : bool
        Estimate given that the network had to be connected, as a backbone must. This simulates,
        so the estimates vary with `seed` by about a twentieth of a standard error.
    trials : str or int, optional
        The column or pair data that holds each pair's number of trials, or one number for all.
        The response then counts the successes.
    node_effects : bool, "source" or "target"
        Give each node an effect of its own on the predictor (as sender and as receiver, if
        directed), so that the other terms hold for hubs and leaves alike; or give one to the
        sources or the targets alone. With "poisson", their fitted totals equal the observed.
    debias : bool
        Correct the other terms of a binomial fit for the bias that so many effects give them.
        False gives plain maximum likelihood, as other programs do. ``llf`` is always the maximum's.
    truncate : (low, high), optional
        Use only the pairs, linked or not, at distances from `low` to `high` inclusive, in
        the data's unit. None leaves an end open.
    cov_type : {"dyadic", "cluster", "model"}, optional
        "dyadic" allows for dependence between pairs that share a node, and is the default
        wherever the nodes are known. "model" takes pairs as independent, as R does.
    cluster : str, optional
        A frame's column that says which network each row is from. "cluster" is then the default.
    networks : DataFrame, optional
        For a dict, a table indexed by its keys, whose columns the formula can use.
    exact : bool
        Visit every pair of a network, even beyond 500 million, where the default is a
        near-linear route that stays within 0.02 standard errors.
    sample : int, optional
        Use all the links of a network and about this many unlinked pairs. The standard errors
        include the variance that this adds.
    seed : int or numpy.random.Generator
        For `sample` and `connected`.
    distance, source, target : str, optional
        A frame's columns of distances and node ids, if they do not have the usual names. On a
        network, `distance` can name pair data, such as travel times, to take as the distance.

    Returns
    -------
    Results
        Its ``at_boundary`` is true if a linked pair has p = 1.

    Raises
    ------
    DataError
        If the formula or a column that it uses is invalid.
    EstimationError
        If there is no single finite optimum: no links, no unlinked pairs, collinear terms
        or separation.

    Examples
    --------
    >>> import waxglm as wg
    >>> fit = wg.glm("edge ~ distance", wg.datasets.load("uunet"))
    >>> print(f"s = {fit.s:.5f} per km, q = {fit.q:.2f}")
    s = 0.00118 per km, q = 0.46
    """
    chosen, curve = choose_family(family, link, trials), curve_for(decay)
    check_choice("node_effects", node_effects, [False, True, None, "source", "target"])
    ends = node_effects if isinstance(node_effects, str) else bool(node_effects)
    if ends and sample is not None:
        raise refusal("node effects with sample=")
    columns = {"source": source, "target": target, "cluster": cluster}
    budget, roles = Budget.of(exact, sample, seed), isinstance(ends, str)
    pairs = observe(data, formula, chosen, truncate, budget, networks, roles, distance, **columns)
    title, estimator = f"{chosen.method}, {chosen.link.name} link", maximum_likelihood
    if check_flag("debias", debias) and ends and chosen.name == "binomial":
        title, estimator = f"{title}, corrected for the bias of node effects", bias_corrected
    title += "" if trials is None else f"; successes out of {trials}"
    model = Model(pairs, "glm", title, estimator, ends, curve, condition(connected, seed))
    return Results(Inference.of(model, cov_type))
