"""Simulation studies of how well the estimators recover a known Waxman model."""

import inspect
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from waxglm.errors import DataError, EstimationError, check_choice, check_count
from waxglm.estimators.glm import glm
from waxglm.estimators.loglinear import loglinear
from waxglm.estimators.mle import mle
from waxglm.geometry.region import Region
from waxglm.inference.intervals import t_quantile
from waxglm.network.network import Network
from waxglm.parallel import replicate
from waxglm.results.results import Results
from waxglm.seeds import Seed
from waxglm.sern import UNIT_SQUARE
from waxglm.waxman import Waxman

Estimator = Callable[[Network, Waxman], Results]


def _from_lengths(estimator: Callable[..., Results], **options: Any) -> Estimator:
    return lambda net, model: estimator(
        net.lengths, region=model.region, n_nodes=net.n_nodes, **options
    )


ESTIMATORS: dict[str, Estimator] = {
    "glm": lambda net, model: glm("edge ~ distance", net, link=model.link),
    "mle": _from_lengths(mle),
    "mle-n": _from_lengths(mle, grid=1000),
    "mle-e": lambda net, model: mle(net),
    "loglinear": _from_lengths(loglinear),
    "loglinear-e": lambda net, model: loglinear(net),
}


def study(
    *,
    s: float | Sequence[float],
    n: int | Sequence[int] = 1000,
    mean_degree: float | Sequence[float] | None = None,
    q: float | Sequence[float] | None = None,
    region: Region | Sequence[Region] | Mapping[str, Region] = UNIT_SQUARE,
    link: str | Sequence[str] = "log",
    estimators: str | Sequence[str] | Mapping[str, Estimator] = ("glm", "mle", "mle-e"),
    graphs: int = 100,
    alpha: float = 0.05,
    seed: Seed = None,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Simulate many graphs at each setting, and measure the estimators' errors.

    Each of the settings `s` to `link` takes one value or a list, and every combination is run.
    All estimators see the same graphs.

    Parameters
    ----------
    s : float or list
        The rate of decay, per unit of the region's length.
    n : int or list
        The number of nodes.
    mean_degree, q : float or list, optional
        The density, as one or the other. The default is a mean degree of 3.
    region : Region, list, or dict by name
    link : {"log", "cloglog"} or list
    estimators : list of str, or dict
        Names in the paper's style: "glm", "mle-e" and "loglinear-e" use the nodes' positions;
        "mle", "mle-n" and "loglinear" use the lengths, the node count and the true region.
        Or a dict of your own functions of (network, true model) that return a `Results`.
    graphs : int
        How many graphs to draw for each setting.
    alpha : float
        The probability of missing that the intervals claim.
    seed : int, optional
        The same seed gives the same results, but for the times, with any number of workers.
    n_jobs : int, optional
        The number of joblib workers; -1 uses all cores. `joblib.parallel_config` applies.

    Returns
    -------
    DataFrame
        A row for each setting and estimator. Of the estimates of s: ``bias``, ``rmse``, the
        Cramer-Rao ``bound``, their ``ratio``, and the ``coverage`` of the intervals. Then
        ``c`` (`Waxman.variance_factor`), ``q_bias``, ``q_rmse`` and the median ``seconds`` of a
        fit. ``failed`` counts the graphs with no estimate, which the other columns leave out.

    Examples
    --------
    >>> table = study(n=100, s=[2, 4], estimators="mle", graphs=20, seed=1)
    >>> table[["s", "estimator", "bound"]].round(2)
         s estimator  bound
    0  2.0       mle   0.36
    1  4.0       mle   0.42
    """
    chosen, graphs = _estimators(estimators), check_count("graphs", graphs, 1)
    t_quantile(alpha)
    if isinstance(region, Mapping):
        regions = list(region.items())
    else:
        regions = [(repr(each), each) for each in _listed(region)]
    settings = _settings(n, s, mean_degree, q, regions, link)
    functions = [partial(_run, size, model, chosen, alpha) for _, size, model in settings]
    outcomes = np.array(replicate(functions, graphs, seed, n_jobs, "study"))
    return pd.DataFrame(
        _row(*setting, name, outcomes[i, :, j])
        for i, setting in enumerate(settings)
        for j, name in enumerate(chosen)
    )


def _listed(value: Any) -> list:
    return list(value) if pd.api.types.is_list_like(value) else [value]


def _estimators(estimators: Any) -> dict[str, Estimator]:
    if not isinstance(estimators, Mapping):
        estimators = {name: name for name in _listed(estimators)}
    if not estimators:
        raise DataError("estimators is empty. Name at least one, such as 'mle'.")
    return {name: _estimator(each) for name, each in estimators.items()}


def _estimator(estimator: str | Estimator) -> Estimator:
    if not callable(estimator):
        check_choice("estimators", estimator, ESTIMATORS)
        return ESTIMATORS[estimator]
    try:
        inspect.signature(estimator).bind(None, None)
    except TypeError:
        raise DataError(
            "Your own estimator must take the network and the true model, as in "
            'estimators={"mine": lambda net, model: wg.mle(net)}.'
        ) from None
    return estimator


def _settings(
    n: Any, s: Any, mean_degree: Any, q: Any, regions: list[tuple[str, Region]], link: Any
) -> list[tuple[str, int, Waxman]]:
    """Build every model first, so that an impossible setting stops the study before it starts."""
    if mean_degree is not None and q is not None:
        raise DataError("Pass mean_degree= or q=, not both: each fixes the other.")
    density = q if q is not None else 3 if mean_degree is None else mean_degree
    settings = []
    combinations = product(*map(_listed, (regions, link, n, density, s)))
    for (title, shape), kind, size, level, rate in combinations:
        if q is None:
            model = Waxman.from_mean_degree(level, n=size, s=rate, region=shape, link=kind)
        else:
            model = Waxman(rate, level, region=shape, link=kind)
        settings.append((title, check_count("n", size, 2), model))
    if not settings:
        raise DataError("A list of settings is empty, so there is nothing to simulate.")
    return settings


def _run(
    n: int, model: Waxman, estimators: dict[str, Estimator], alpha: float, rng: np.random.Generator
) -> np.ndarray:
    """Simulate one graph; return s, q, whether s was covered, and the time, by estimator."""
    network, outcomes = model.simulate(n, rng), np.full((len(estimators), 4), np.nan)
    for k, (name, estimator) in enumerate(estimators.items() if network.n_edges else ()):
        with suppress(EstimationError):
            start = time.perf_counter()
            fit = estimator(network, model)
            seconds = time.perf_counter() - start
            if not isinstance(fit, Results):
                raise DataError(f"The estimator {name!r} must return a fit, not {fit!r:.40}.")
            s, (low, high) = fit.s, fit.conf_int(alpha).loc[fit._fit.slope_name]
            outcomes[k] = s, getattr(fit, "q", np.nan), low <= -model.s <= high, seconds
    return outcomes


def _row(title: str, n: int, model: Waxman, name: str, outcomes: np.ndarray) -> dict[str, Any]:
    table = pd.DataFrame(outcomes, columns=["s", "q", "covered", "seconds"])
    errors = table[["s", "q"]] - [model.s, model.q]
    bias, rmse, bound = errors.mean(), np.sqrt((errors**2).mean()), model.cramer_rao(n)
    return {
        "region": title,
        "link": model.link,
        "n": n,
        "mean_degree": round(model.mean_degree(n), 9),
        "s": model.s,
        "q": model.q,
        "estimator": name,
        "graphs": len(table),
        "failed": int(table["s"].isna().sum()),
        "bias": bias["s"],
        "rmse": rmse["s"],
        "bound": bound,
        "ratio": rmse["s"] / bound,
        "coverage": table["covered"].mean(),
        "c": model.variance_factor(n),
        "q_bias": bias["q"],
        "q_rmse": rmse["q"],
        "seconds": table["seconds"].median(),
    }
