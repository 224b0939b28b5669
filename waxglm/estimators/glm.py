"""Generalised linear models for the chance that a pair of nodes is linked."""

from collections.abc import Hashable
from functools import partial
from typing import Literal

import pandas as pd

from waxglm.fitting.estimate import bernoulli_maximum
from waxglm.fitting.fit import Fit
from waxglm.fitting.observed import Truncation
from waxglm.fitting.pair_fit import observe, run
from waxglm.network.network import Network
from waxglm.results.results import Results


def glm(
    formula: str,
    data: Network | pd.DataFrame,
    *,
    link: Literal["log", "cloglog", "logit"] = "log",
    truncate: Truncation = None,
    cov_type: Literal["dyadic", "model"] | None = None,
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
        `Network.pairs`. It runs as Python, so never take it from a source you do not trust.
    data : Network or DataFrame
        A network, which is fitted without a table of its pairs; or a frame with a row for
        every pair, linked or not, and a response of 0 or 1.
    link : {"log", "cloglog", "logit"}
        "cloglog" gives the DASTB model, ``p = 1 - exp(-q * exp(-s * distance))``.
    truncate : (low, high), optional
        Use only the pairs, linked or not, at distances from `low` to `high` inclusive, in
        the data's unit. None leaves an end open.
    cov_type : {"dyadic", "model"}, optional
        "dyadic" allows for dependence between pairs that share a node, and is the default
        wherever the nodes are known. "model" takes pairs as independent, as R does.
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
    observed = observe(data, formula, truncate, distance=distance, source=source, target=target)
    recipe = partial(run, "glm", solve=bernoulli_maximum, link=link)
    return Results(Fit.by(recipe, observed, cov_type))
