"""Every option with every other: a fit works in all its methods, or is in the table of refusals.

By default this visits enough cells to hold each two options that can go together. ``WALK=all``
visits the whole product.
"""

import os
import pickle
from contextlib import contextmanager
from functools import cache
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from support import ROOT

import waxglm as wg
from waxglm.refusals import OPTIONS, RESULTS

KINDS = ["network", "directed", "two modes", "frame", "cohort", "large", "lengths"]
FAMILIES = {link: ("edge", {"link": link}) for link in ("log", "cloglog", "logit", "probit")} | {
    "trials": ("count", {"trials": 12}),
    "poisson": ("count", {"family": "poisson"}),
    "gamma": ("count", {"family": "gamma"}),
    "gaussian": ("log(count)", {"family": "gaussian"}),
}
CURVES = {
    "exponential": ("distance + same(kind)", "exponential"),
    "hill": ("distance", "hill"),
    "cutoff": ("distance", "cutoff"),
    "by class": ("distance * same(kind)", "gaussian"),
}
EFFECTS, CONDITIONS = [False, True, "source"], ["none", "connected", "truncated"]


def simulated(n, seed, directed=False, first=0):
    """Simulate counts out of 12 with mild node effects, on a connected network."""
    rng = np.random.default_rng(seed)
    points, effects = rng.random((n, 2)), rng.normal(0, 0.15, n)
    p = 0.45 * np.exp(effects[:, None] + effects - 3 * cdist(points, points)) / max(n / 60, 1)
    counts = (rng.random((n, n)) < p) * (1 + rng.binomial(11, 0.6 * np.exp(-cdist(points, points))))
    counts = counts * ~np.eye(n, dtype=bool) if directed else np.triu(counts, 1)
    nodes = pd.DataFrame(points, columns=["x", "y"]).assign(id=range(n), kind=np.arange(n) % 2)
    if first:
        counts[:first, :first] = counts[first:] = 0
        nodes["bipartite"] = 1 * (nodes["id"] >= first)
    edges = pd.DataFrame(np.argwhere(counts), columns=["source", "target"])
    edges["count"] = counts[counts > 0]
    modes = {"modes": "bipartite"} if first else {}
    net = wg.Network(nodes, edges, directed=directed, weight="count", **modes)
    return net.subset(largest=True)


@cache
def data_of(kind):
    if kind == "cohort":
        return {name: simulated(45, seed) for seed, name in enumerate("abc")}
    if kind == "frame":
        return simulated(45, 1, directed=True).pairs()
    sizes = {"large": 220, "two modes": 100, "directed": 45}
    return simulated(sizes.get(kind, 60), 0, kind == "directed", 55 * (kind == "two modes"))


def fit_of(kind, family, curve, effects, condition):
    (response, options), (terms, decay), data = FAMILIES[family], CURVES[curve], data_of(kind)
    shared = {"decay": decay, "connected": condition == "connected"}
    shared["truncate"] = (0.02, 0.9) if condition == "truncated" else None
    if kind == "lengths":
        return wg.mle(data.lengths, region=wg.Square(1), n_nodes=data.n_nodes, **shared)
    if kind == "frame" and family in ("gamma", "gaussian"):
        data = data[data["edge"] == 1]
    return wg.glm(f"{response} ~ {terms}", data, node_effects=effects, **options, **shared)


def is_offered(kind, family, curve, effects, condition):
    """Lengths go to mle, which has no arguments for a family, a formula or effects."""
    return kind != "lengths" or (family == "log" and curve != "by class" and not effects)


def is_refused(kind, family, curve, effects, condition):
    values = FAMILIES[family][0] != "edge"
    return (
        (condition == "connected" and (values or bool(effects) or kind == "lengths"))
        or (effects == "source" and kind in ("network", "cohort", "large"))
        or (curve == "cutoff" and family in ("gamma", "gaussian"))
    )


def covering(cells):
    """Choose cells, in a seeded order, until each two options that any cell has are in one."""
    cells = [cells[k] for k in np.random.default_rng(0).permutation(len(cells))]
    twos = {cell: set(combinations(enumerate(cell), 2)) for cell in cells}
    left = set().union(*twos.values())
    while left:
        yield (best := max(cells, key=lambda cell: len(twos[cell] & left)))
        left -= twos[best]


CELLS = [c for c in product(KINDS, FAMILIES, CURVES, EFFECTS, CONDITIONS) if is_offered(*c)]
ALLOWED = [cell for cell in CELLS if not is_refused(*cell)]
WALKED = ALLOWED if os.environ.get("WALK") == "all" else list(covering(ALLOWED))


@contextmanager
def works_or_is_listed():
    try:
        yield
    except wg.WaxglmError as error:
        if str(error) not in (*OPTIONS.values(), *RESULTS.values()):
            raise


def test_what_is_refused_is_in_the_table():
    for cell in (cell for cell in CELLS if is_refused(*cell)):
        with pytest.raises(wg.DataError) as caught:
            fit_of(*cell)
        assert str(caught.value) in OPTIONS.values(), cell


def test_the_manual_shows_the_table():
    page = (ROOT / "docs" / "refusals.md").read_text()
    rows = {line for line in page.splitlines() if line.startswith("| ")}
    table = {f"| {what} | {why} |" for what, why in (OPTIONS | RESULTS).items()}
    assert rows - table == {"| Asked for | Why not, and the way out |"} and table <= rows


def check_estimates(fit):
    ends, table = fit.conf_int(), fit.decay_params()
    assert np.isfinite(fit.params).all() and (fit.bse > 0).all()
    assert ((ends[0] <= fit.params) & (fit.params <= ends[1])).all()
    assert len(table) and (table["conf_low"] <= table["estimate"] * (1 + 1e-9)).all()
    assert (table["estimate"] <= table["conf_high"] * (1 + 1e-9)).all()
    assert fit.pvalues.dropna().between(0, 1).all() and len(fit.tidy()) == len(fit.params)
    assert np.isfinite([fit.llf, fit.aic, fit.aicc, fit.bic, fit.claic, fit.scale]).all()
    assert fit.deviance < fit.null_deviance and len(fit.glance()) == 1
    assert 0 < fit.n_edges <= fit.nobs and fit.df_resid == fit.nobs - fit.df_model - 1
    np.testing.assert_allclose(np.sqrt(np.diag(fit.cov_params())), fit.bse)
    assert fit.formula in str(fit.summary()) and "<table" in fit.summary().as_html()
    # The values of some 150 edges, beside an effect for each node, show little of the decay.
    is_weak = fit.nobs < 2 * fit.df_model
    assert 0 <= fit.test_distance().pvalue < (1 if is_weak else 0.2)
    assert pickle.loads(pickle.dumps(fit)).params.equals(fit.params)


def check_tests(fit):
    last = np.eye(len(fit.params))[-1:]
    assert fit.t_test((last, fit.params.iloc[-1])).pvalue > 0.9
    assert 0 <= fit.wald_test(last).pvalue <= 1 and len(wg.compare(fit, fit)) == 2


def check_likelihood(fit):
    # A correction for bias moves the coefficients off the maximum, to which llf belongs.
    if "corrected" not in str(fit.summary()):
        assert fit.model.loglike(fit.params) == pytest.approx(fit.llf, rel=1e-7)
    assert fit.model.information(fit.params).shape == (len(fit.params),) * 2
    assert fit.profile()["statistic"].min() < 0.1


def check_pairs(fit):
    fitted, left = fit.fittedvalues, fit.residuals("response")
    assert len(fitted) == fit.nobs and abs(left.mean()) < 0.15 * fitted.mean()
    for kind in ("deviance", "pearson", "quantile"):
        assert 0.05 < fit.residuals(kind, seed=0).std() < 20
    assert np.isfinite(fit.residuals("node")["residual"]).all()
    assert (fit.surprising_links(3)["bits"] > 0).all() and len(fit.influential_nodes(2)) == 2


def check_predictions(fit):
    new = {"distance": [0.1, 0.4], "kind_source": [0, 0], "kind_target": [1, 1]}
    table = fit.predict_interval(new)
    np.testing.assert_allclose(table["estimate"], fit.predict(new))
    assert table["estimate"].is_monotonic_decreasing
    assert (
        (table["conf_low"] < table["estimate"]) & (table["estimate"] < table["conf_high"])
    ).all()
    bins = fit.residuals("binned")
    assert bins["links"].sum() == fit.n_edges and np.isfinite(bins["residual"]).all()


def check_draws(fit):
    drawn = fit.simulate(seed=0)
    if not isinstance(drawn, pd.DataFrame):
        nets = drawn.values() if isinstance(drawn, dict) else [drawn]
        drawn = pd.concat([net.edges for net in nets]).assign(edge=1)
    # A fit matches the total of the values, and so the number of edges only if those are 0 or 1.
    bins = fit.residuals("binned")
    if fit.formula.startswith("count"):
        assert 0.6 < drawn["count"].sum() / bins["total"].sum() < 1.7
    else:
        assert 0.6 < np.count_nonzero(drawn.iloc[:, -1]) / fit.n_edges < 1.7
    assert fit.bootstrap(3, seed=0).params.shape[1] == len(fit.params)
    assert 0.05 <= fit.gof(19, seed=0).pvalue <= 1


def check_plots(fit):
    assert len(fit.plot().axes) == 4
    assert fit.plot("decay", by="kind").axes[0].lines


METHODS = [
    check_estimates,
    check_tests,
    check_likelihood,
    check_pairs,
    check_predictions,
    check_draws,
    check_plots,
    lambda fit: fit.missing_links(2),
    lambda fit: fit.node_effects,
    lambda fit: fit.plot("map"),
]


@pytest.mark.parametrize("cell", WALKED, ids=lambda cell: "-".join(map(str, cell)))
def test_every_method_of_a_fit(cell):
    fit = fit_of(*cell)
    for method in METHODS:
        with works_or_is_listed():
            method(fit)
