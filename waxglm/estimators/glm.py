"""Generalised linear models for the probability that a pair of nodes is linked."""

from collections.abc import Hashable
from typing import Literal

import pandas as pd
from statsmodels.genmod.families.links import Link

from waxglm.errors import DataError, check_flag
from waxglm.estimators.base import Model, observe
from waxglm.model.families import binomial
from waxglm.network.network import Network
from waxglm.observed.metadata import Truncation
from waxglm.observed.routes import Budget
from waxglm.results.results import Results
from waxglm.seeds import Seed


def glm(
    formula: str,
    data: Network | pd.DataFrame,
    *,
    link: Literal["log", "cloglog", "logit"] | Link = "log",
    node_effects: bool = False,
    debias: bool = True,
    truncate: Truncation = None,
    cov_type: Literal["dyadic", "model"] | None = None,
    exact: bool = False,
    sample: int | None = None,
    seed: Seed = 0,
    distance: Hashable = None,
    source: Hashable = None,
    target: Hashable = None,
) -> Results:
    """Model the chance of a link between two nodes with a formula.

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
    data : Network or DataFrame
        A network, which is fitted without a table of its pairs; or a frame with a row for
        every pair, linked or not, and a response of 0 or 1 (missing if not observed).
    link : {"log", "cloglog", "logit"}, or one of these from statsmodels
        "cloglog" gives the DASTB model, ``p = 1 - exp(-q * exp(-s * distance))``.
    node_effects : bool
        Give each node an effect of its own on the predictor (as sender and as receiver, if
        directed), so that the other terms hold for hubs and leaves alike. See
        `Results.node_effects`.
    debias : bool
        Correct the other terms for the bias that so many effects give them. False gives plain
        maximum likelihood, as other programs do. Either way, ``llf`` is the maximum's.
    truncate : (low, high), optional
        Use only the pairs, linked or not, at distances from `low` to `high` inclusive, in
        the data's unit. None leaves an end open.
    cov_type : {"dyadic", "model"}, optional
        "dyadic" allows for dependence between pairs that share a node, and is the default
        wherever the nodes are known. "model" takes pairs as independent, as R does.
    exact : bool
        Visit every pair of a network, even beyond 500 million, where the default is a
        near-linear route that stays within 0.02 standard errors.
    sample : int, optional
        Use all the links of a network and about this many unlinked pairs. The standard errors
        include the variance that this adds.
    seed : int or numpy.random.Generator
        Chooses the sample, if there is one.
    distance, source, target : str, optional
        A frame's columns of distances and node ids, if they do not have the usual names.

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
    columns = {"distance": distance, "source": source, "target": target}
    observed = observe(data, formula, truncate, Budget.of(exact, sample, seed), **columns)
    if check_flag("node_effects", node_effects) and sample is not None:
        raise DataError("node_effects=True needs every pair of each node. Leave out sample=.")
    return Model(observed, binomial(link), bool(node_effects), check_flag("debias", debias)).fit(
        cov_type
    )
