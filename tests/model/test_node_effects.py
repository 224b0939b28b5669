"""Node effects, against dense designs of dummies."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.optimize import minimize
from support import SHARED, assert_same_fit, left_out_is_fine, needs_shared, sandwich, waxman_tables

import waxglm as wg
from waxglm.formula.factors import ENDS

FORMULA = "edge ~ distance + same(group)"


def with_hubs(n, q=0.5, s=2.0, spread=0.5, directed=False, seed=0):
    """Simulate a cloglog graph whose nodes have lognormal activities."""
    rng = np.random.default_rng(seed)
    nodes = waxman_tables(n, seed=seed)[0]
    points, activity = nodes[["x", "y"]].to_numpy(), rng.normal(0, spread, (2, n))
    eta = np.log(q) - s * np.linalg.norm(points[:, None] - points, axis=2)
    eta += activity[0][:, None] + activity[int(directed)]
    linked = rng.random((n, n)) < -np.expm1(-np.exp(eta))
    linked = linked & ~np.eye(n, dtype=bool) if directed else np.triu(linked, 1)
    edges = pd.DataFrame(np.argwhere(linked), columns=["source", "target"])
    return wg.Network(nodes, edges, directed=directed)


def dense(network):
    """Return the pairs and a full-rank design, whose effects average 0 over the links' ends."""
    pairs = network.pairs()
    source, target = (np.eye(network.n_nodes)[pairs[end]] for end in ("source", "target"))
    columns = [
        np.ones(len(pairs)),
        pairs["distance"],
        pairs["group_source"] == pairs["group_target"],
    ]
    for dummies in [source, target] if network.directed else [source + target]:
        degree = pairs["edge"].to_numpy() @ dummies
        columns.append(dummies[:, 1:] - np.outer(dummies[:, 0], degree[1:] / degree[0]))
    return pairs, np.column_stack(columns).astype(float)


def oracle(network, link):
    pairs, design = dense(network)
    kind = {"log": "Log", "cloglog": "CLogLog", "logit": "Logit"}[link]
    # Under the log link, statsmodels needs to start near the optimum.
    start = (
        oracle(network, "logit").params * 0.7 - np.eye(design.shape[1])[0]
        if link == "log"
        else None
    )
    with warnings.catch_warnings(action="ignore"):
        family = sm.families.Binomial(getattr(sm.families.links, kind)())
        return sm.GLM(pairs["edge"], design, family).fit(start, tol=1e-13, maxiter=500)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("link", ["cloglog", "logit", "log"])
def test_estimates_and_errors_match_statsmodels(link, directed):
    net = with_hubs(80, q=0.25, s=0.5, spread=0.05, directed=directed)
    fit = wg.glm(FORMULA, net, link=link, node_effects=True, debias=False, cov_type="model")
    expected = oracle(net, link)
    assert not fit.at_boundary
    np.testing.assert_allclose(fit.params, expected.params[:3], atol=1e-6)
    np.testing.assert_allclose(fit.bse, expected.bse[:3], rtol=1e-5)
    np.testing.assert_allclose(fit.predict(), expected.fittedvalues, atol=1e-5)
    assert (fit.llf, fit.aic) == pytest.approx((expected.llf, expected.aic), abs=1e-6)
    assert (fit.df_model, fit.df_resid) == (expected.df_model, expected.df_resid)
    effects = fit.node_effects.iloc[1:].to_numpy().T.ravel()
    np.testing.assert_allclose(effects, expected.params[3:], atol=1e-5)


@pytest.mark.parametrize("directed", [False, True])
def test_dyadic_errors_match_a_sandwich_by_brute_force(directed):
    net = with_hubs(40, q=1.2, spread=0.2, directed=directed, seed=1)
    fit, expected = (
        wg.glm(FORMULA, net, link="logit", node_effects=True, debias=False),
        oracle(net, "logit"),
    )
    pairs, design = dense(net)
    cov = expected.cov_params().to_numpy()
    x, residual = design @ cov[:, :3], expected.resid_response.to_numpy()
    np.testing.assert_allclose(
        fit.cov_params(), sandwich(pairs, x, residual, np.eye(3), cov[:3, :3]), rtol=1e-4
    )


def test_the_log_link_reaches_an_optimum_on_the_boundary():
    net = with_hubs(25, q=1.5, spread=0.6, seed=2)
    fit, (pairs, design) = wg.glm(FORMULA, net, node_effects=True, debias=False), dense(net)
    linked = pairs["edge"].to_numpy() == 1

    def loss(params):
        eta = np.minimum(design[~linked] @ params, -1e-9)
        slope = design[linked].sum(axis=0) - 1 / np.expm1(-eta) @ design[~linked]
        return -(design[linked] @ params).sum() - np.log(-np.expm1(eta)).sum(), -slope

    limits = {"type": "ineq", "fun": lambda b: -design @ b, "jac": lambda b: -design}
    start, options = np.eye(design.shape[1])[0] * -1, {"ftol": 1e-13, "maxiter": 500}
    best = minimize(loss, start, jac=True, method="SLSQP", constraints=limits, options=options)
    assert fit.at_boundary
    assert fit.predict(which="linear").max() <= 0
    assert fit.llf == pytest.approx(-best.fun, abs=1e-6)
    np.testing.assert_allclose(fit.params, best.x[:3], atol=1e-4)
    assert "debias=True" in str(fit.summary())


@pytest.mark.parametrize("link", ["cloglog", "log"])
def test_a_sparse_hessian_tiles_and_a_frame_change_nothing(link):
    net = with_hubs(700, q=0.05, directed=link == "log")
    expected = wg.glm(
        FORMULA, net.pairs().sample(frac=1, random_state=0), link=link, node_effects=True
    )
    fit = wg.glm(FORMULA, net, link=link, node_effects=True)
    assert_same_fit(fit, expected, 2e-4)
    np.testing.assert_allclose(fit.node_effects, expected.node_effects.sort_index(), atol=1e-3)


def test_nodes_with_no_links_or_all_are_set_aside_and_reported():
    core = with_hubs(50, seed=3)
    extra = core.nodes.head(3).assign(id=["lonely", "hub", "only hub"], x=[0.1, 0.5, 0.9])
    nodes = pd.concat([core.nodes, extra])
    spokes = pd.DataFrame({"source": "hub", "target": [*core.nodes["id"], "only hub"]})
    net = wg.Network(nodes, pd.concat([core.edges, spokes]))
    fit, expected = (wg.glm(FORMULA, each, link="logit", node_effects=True) for each in (net, core))
    effects = fit.node_effects["effect"]
    assert effects[["lonely", "hub", "only hub"]].tolist() == [-np.inf, np.inf, -np.inf]
    np.testing.assert_allclose(fit.params, expected.params, atol=1e-6)
    np.testing.assert_allclose(fit.bse, expected.bse, rtol=1e-3)
    assert fit.llf == pytest.approx(expected.llf)
    special = net.pairs()["target"].isin(extra["id"])
    assert fit.predict()[special].equals(net.pairs()["edge"][special].astype(float).rename(None))
    text = " ".join(str(fit.summary()).split())
    assert "-inf for 2 nodes with no links ('lonely', 'only hub')" in text
    assert "inf for 1 node with every link ('hub')" in text
    assert wg.glm(FORMULA, net, node_effects=True).node_effects["effect"]["hub"] < np.inf


def test_tests_and_profiles_refit_the_effects():
    net = with_hubs(60, s=0.7)
    options = {"link": "cloglog", "node_effects": True, "cov_type": "model", "debias": False}
    fit, null = wg.glm(FORMULA, net, **options), wg.glm("edge ~ same(group)", net, **options)
    gain = 2 * (fit.llf - null.llf)
    assert fit.test_distance().statistic == pytest.approx(gain, rel=1e-6)
    assert wg.anova(null, fit).iloc[1][["df", "statistic"]].tolist() == pytest.approx([1, gain])
    for end in fit.conf_int(method="profile").loc["distance"]:
        held = wg.glm(f"edge ~ same(group) + offset({end} * distance)", net, **options)
        assert 2 * (fit.llf - held.llf) == pytest.approx(3.841459, abs=1e-3)


def test_anova_asks_whether_there_are_hubs():
    def pvalue(net, small="edge ~ distance"):
        large = wg.glm("edge ~ distance", net, link="cloglog", node_effects=True)
        return wg.anova(wg.glm(small, net, link="cloglog"), large)["p_value"].iloc[1]

    assert pvalue(with_hubs(100, q=0.1)) < 1e-6
    assert pvalue(with_hubs(100, q=0.1), "edge ~ distance + total(log(size))") < 1e-6
    # At mean degree 3 a plain chi-square would reject about a third of these.
    assert (
        np.mean([pvalue(with_hubs(150, 0.05, spread=0, seed=k)) < 0.05 for k in range(30)]) < 0.15
    )
    with pytest.raises(wg.DataError, match="not nested"):
        pvalue(with_hubs(100), "edge ~ distance + same(group)")


def test_predictions_name_their_nodes_or_take_typical_ones():
    fit = wg.glm("edge ~ distance", with_hubs(50, directed=True), link="cloglog", node_effects=True)
    typical, effects = fit.params["Intercept"] + 0.3 * fit.params["distance"], fit.node_effects
    assert fit.predict([0.3], which="linear")[0] == pytest.approx(typical)
    named = fit.predict({"distance": 0.3, "from": 4, "to": "7"}, which="linear")[0]
    assert named == pytest.approx(typical + effects["sender"][4] + effects["receiver"][7])
    with pytest.raises(wg.DataError, match=r"no effect for \(first: 99"):
        fit.predict({"distance": 0.3, "source": 4, "target": 99})
    with pytest.raises(wg.DataError, match="other end"):
        fit.predict({"distance": 0.3, "source": 4})
    named = fit.predict_interval().dropna()
    assert (
        (named["conf_low"] < named["estimate"]) & (named["estimate"] <= named["conf_high"])
    ).all()
    assert not hasattr(fit, "q")


def test_diagnostics_see_the_effects():
    net = with_hubs(120, q=0.2, spread=0.9)
    fit, plain = (
        wg.glm("edge ~ distance", net, link="logit", node_effects=e) for e in (True, False)
    )
    nodes = fit.residuals("node")
    np.testing.assert_allclose(nodes["expected"], nodes["degree"], atol=0.01)
    assert fit.residuals("binned")["expected"].sum() == pytest.approx(net.n_edges, rel=1e-3)
    assert plain.gof(39, seed=0).table["p_value"]["degree"] == 1 / 40
    assert fit.gof(39, seed=0).table["p_value"]["degree"] > 0.1
    assert len(fit.bootstrap(3, seed=0).params) == len(fit.influential_nodes(3)) == 3
    assert len(fit.plot().axes) == 4


def test_two_kinds_of_node_in_a_frame_leave_one_parameter_fewer():
    pairs = with_hubs(60, q=1).pairs().query("source < 30 <= target")
    options = {"link": "logit", "node_effects": True, "debias": False, "cov_type": "model"}
    fit = wg.glm("edge ~ distance", pairs, **options)
    family = sm.families.Binomial()
    expected = sm.GLM.from_formula(
        "edge ~ distance + C(source) + C(target)", pairs, family=family
    ).fit()
    assert (fit.df_model, fit.llf) == (expected.df_model, pytest.approx(expected.llf))
    assert fit.bse["distance"] == pytest.approx(expected.bse["distance"], rel=1e-4)


LINE = pd.DataFrame({"x": np.arange(12.0) ** 1.1})
STAR = wg.Network(LINE, pd.DataFrame({"source": 0, "target": range(1, 12)}))
PATH = wg.Network(LINE, pd.DataFrame({"source": range(11), "target": range(1, 12)}))
HUBS = with_hubs(40)


@pytest.mark.parametrize(
    ("terms", "data", "options", "error", "cause"),
    [
        (
            "distance + total(log(size))",
            HUBS,
            {},
            wg.EstimationError,
            r"for 'total\(log\(size\)\)',",
        ),
        ("distance + size_source", with_hubs(40, directed=True), {}, wg.EstimationError, "already"),
        ("distance - 1", HUBS, {}, wg.DataError, "include an intercept"),
        ("distance", HUBS.pairs()[["edge", "distance"]], {}, wg.DataError, "two nodes of each"),
        ("distance", HUBS, {"sample": 1000}, wg.DataError, "Leave out sample"),
        ("distance", STAR, {}, wg.EstimationError, "degrees alone"),
        ("distance", PATH, {}, wg.EstimationError, "separation.*'distance'"),
    ],
)
def test_refusals(terms, data, options, error, cause):
    with pytest.raises(error, match=cause):
        wg.glm(f"edge ~ {terms}", data, link="cloglog", node_effects=True, **options)


@pytest.mark.parametrize("net", [STAR, PATH], ids=["star", "path"])
def test_the_log_link_reports_a_perfect_fit_as_separation(net):
    with pytest.raises(wg.EstimationError, match="separation"):
        wg.glm("edge ~ distance", net, node_effects=True)


def test_ids_in_the_index_keep_their_effects():
    pairs = HUBS.pairs().set_index(["source", "target"])
    fit = wg.glm("edge ~ distance", pairs, link="cloglog", node_effects=True)
    pd.testing.assert_series_equal(fit.predict(pairs), fit.fittedvalues)


def test_effects_that_grow_without_limit_leave_the_slope_alone():
    # The five hubs are all linked, and the leaves link only to hubs.
    rng = np.random.default_rng(0)
    links = [(a, b) for a in range(5) for b in range(a)]
    links += [(leaf, hub) for leaf in range(5, 45) for hub in rng.choice(5, 2, replace=False)]
    net = wg.Network(waxman_tables(45)[0], pd.DataFrame(links, columns=["source", "target"]))
    options = {"link": "logit", "node_effects": True, "cov_type": "model"}
    fit = wg.glm("edge ~ distance", net, **options)
    expected = wg.glm("edge ~ distance", net.pairs().query("source < 5 <= target"), **options)
    assert (fit.s, fit.bse["distance"]) == pytest.approx(
        (expected.s, expected.bse["distance"]), 1e-4
    )
    assert "without limit" in " ".join(str(fit.summary()).split())


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("link", ["cloglog", "logit"])
def test_the_correction_matches_one_made_with_dummies(link, directed):
    net = with_hubs(80, q=0.7, s=2, spread=0.2, directed=directed)
    fit, plain = wg.glm(FORMULA, net, link=link, node_effects=True), oracle(net, link)
    pairs, design = dense(net)
    p, eta = plain.fittedvalues.to_numpy(), design @ plain.params
    slope = plain.family.link.inverse_deriv(eta)
    weight = pd.Series(slope**2 / p / (1 - p))
    ends = [weight.groupby(pairs[end]).sum().reindex(range(80), fill_value=0) for end in ENDS]
    totals = ends if directed else [sum(ends)] * 2
    leverage = weight * sum(
        1 / t[pairs[end]].to_numpy() for t, end in zip(totals, ENDS, strict=True)
    )
    bend = plain.family.link.inverse_deriv2(eta) / slope
    step = plain.cov_params().to_numpy() @ design.T @ (leverage * bend) / 2
    np.testing.assert_allclose(fit.params[1:] - plain.params[1:3].to_numpy(), step[1:3], rtol=1e-3)
    assert abs(step[1]) > 0.1 * fit.bse["distance"] and fit.llf == pytest.approx(plain.llf)
    assert (fit.residuals() ** 2).sum() == pytest.approx(fit.deviance)
    middle = fit.conf_int(0.999, method="profile").mean(axis=1)
    assert (abs(middle - fit.params) < 1e-3 * fit.bse).all()


@pytest.mark.parametrize("directed", [False, True])
def test_the_log_link_solves_the_poisson_score_and_keeps_the_maximum(directed):
    net = with_hubs(40, q=1.5, spread=0.4, seed=2, directed=directed)
    fit, plain = (wg.glm(FORMULA, net, node_effects=True, debias=each) for each in (True, False))
    pairs, design = dense(net)
    expected = sm.GLM(pairs["edge"], design, sm.families.Poisson()).fit(tol=1e-13)
    np.testing.assert_allclose(fit.params, expected.params[:3], atol=1e-5)
    assert plain.at_boundary and not fit.at_boundary and fit.predict().max() == 1
    assert (fit.llf, fit.aic) == pytest.approx((plain.llf, plain.aic))
    assert np.isfinite(fit.residuals()).all()


@needs_shared
@left_out_is_fine
@pytest.mark.parametrize("link", ["cloglog", "logit"])
@pytest.mark.parametrize("name", ["Carnet", "Garr200112", "Garr199905", "Nextgen"])
def test_near_separation_the_correction_does_not_overshoot(name, link):
    net = wg.read_network(SHARED / "data" / "zoo" / "graphml" / f"{name}.graphml")
    plain = wg.glm("edge ~ distance", net, link=link, node_effects=True, debias=False)
    fit = wg.glm("edge ~ distance", net, link=link, node_effects=True)
    assert 0 < fit.s < plain.s and fit.predict().sum() == pytest.approx(fit.n_edges, rel=0.15)


def never_receives(net):
    return pd.DataFrame({"source": range(1, net.n_nodes), "target": 0})


@pytest.mark.parametrize("as_frame", [False, True])
@pytest.mark.parametrize("n", [40, 220])
def test_an_effect_that_nothing_bears_on_is_unknown_and_not_counted(n, as_frame):
    full = with_hubs(n, directed=True, q=40 / n)
    links = full.edges.query("target != 0")
    net = wg.Network(full.nodes, links, directed=True, unobserved=never_receives(full))
    fit = wg.glm(
        "edge ~ distance", net.pairs() if as_frame else net, link="logit", node_effects=True
    )
    assert fit.node_effects.isna().sum().tolist() == [0, 1] and fit.df_model == 1 + 2 * n - 3
    assert np.isnan(fit.node_effects["receiver"][0]) and np.isfinite(fit.predict()).all()
    for which in ("mean", "linear"):
        new = fit.predict({"distance": 0.2, "source": [0, 1], "target": [1, 0]}, which=which)
        assert new.isna().tolist() == [False, True]
    assert "nan for 1 node with no pairs (0)" in " ".join(str(fit.summary()).split())


@pytest.mark.parametrize("n", [40, 220])
def test_a_node_that_truncation_leaves_alone_has_no_effect(n):
    core = with_hubs(n, q=40 / n)
    net = wg.Network(pd.concat([core.nodes, core.nodes.head(1).assign(id=n, x=9)]), core.edges)
    fit, expected = (
        wg.glm("edge ~ distance", each, link="logit", node_effects=True, truncate=(0, 2))
        for each in (net, core)
    )
    assert np.isnan(fit.node_effects["effect"][n]) and fit.aic == pytest.approx(expected.aic)


@pytest.mark.parametrize("as_frame", [False, True])
@pytest.mark.parametrize("n", [60, 220])
@pytest.mark.parametrize(
    ("term", "absorbed"),
    [
        ("total(size)", 1),
        ("I(size_source + size_target)", 1),
        ("offset(total(log(size)))", 0),
        ("total(size) + total(group == 'a')", 2),
        ("I(size_source * size_target)", None),
        ("offset(absdiff(size) / 10)", None),
    ],
)
def test_anova_knows_what_node_effects_absorb(term, absorbed, n, as_frame):
    net = with_hubs(n, q=30 / n)
    data = net.pairs() if as_frame else net
    small = wg.glm(f"edge ~ distance + {term}", data, link="logit")
    data = data.sample(frac=1, random_state=0) if as_frame else data
    large = wg.glm(FORMULA, data, link="logit", node_effects=True)
    if absorbed is None:
        with pytest.raises(wg.DataError, match="not nested"):
            wg.anova(small, large)
        return
    row = wg.anova(small, large).iloc[1]
    assert row["df"] == n - absorbed and row["gain"] == pytest.approx(2 * (large.llf - small.llf))
    assert 0.9 < row["inflation"] < 1.3
