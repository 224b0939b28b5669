"""The routes for more pairs than can be visited, against the exact fit of smaller networks."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from support import (
    ESTIMATORS,
    TREE,
    bernoulli,
    every_estimator,
    glm_under,
    refit,
    waxman,
    waxman_tables,
)

import waxglm as wg

N = 3000
RNG = np.random.default_rng(5)
CITIES = RNG.random((40, 2))[RNG.integers(40, size=N) * RNG.integers(2, size=N)]
LAYOUTS = {
    "shallow": (RNG.random((N, 2)), 2, 0.003, {}),
    "steep": (RNG.random((N, 2)), 60, 0.7, {}),
    "3-D": (RNG.random((N, 3)), 8, 0.04, {}),
    "clustered": (CITIES + RNG.normal(0, 0.003, (N, 2)), 30, 0.005, {}),
    "co-located": (CITIES, 5, 0.003, {}),
    "lattice": (np.indices((55, 55)).reshape(2, -1).T, 0.2, 0.03, {"metric": "manhattan"}),
    "globe": (
        (CITIES + RNG.normal(0, 0.01, (N, 2))) * [360, 150] - [180, 75],
        1e-3,
        0.005,
        {"metric": "great_circle"},
    ),
}


@cache
def simulated(name):
    points, s, q, options = LAYOUTS[name]
    nodes = pd.DataFrame(points, columns=list("xyz"[: points.shape[1]]))
    empty = wg.Network(nodes, pd.DataFrame(columns=["source", "target"]), **options)
    return wg.Waxman(s=s, q=q).simulate(empty, seed=1)


def thinned(exact):
    """Return the fit by the tree, which must be as good as the exact one."""
    fit = refit(exact, TREE)
    assert (fit.route, exact.route) == ("tree", "exact")
    assert (abs(fit.params - exact.params) < 0.02 * exact.bse).all()
    np.testing.assert_allclose(fit.bse, exact.bse, rtol=0.02)
    return fit


@pytest.mark.parametrize("estimator", ["log", "mle", "loglinear"])
@pytest.mark.parametrize("name", LAYOUTS)
def test_the_tree_is_within_a_fiftieth_of_a_standard_error(name, estimator):
    fit = thinned(exact := ESTIMATORS[estimator](simulated(name)))
    assert fit.nobs == exact.nobs
    assert fit.decay_params().loc["alpha", "estimate"] * fit.s == pytest.approx(
        exact.decay_params().loc["alpha", "estimate"] * exact.s
    )


@every_estimator
def test_the_tree_with_a_truncation_and_directions(estimator):
    net = waxman(3000, q=0.002, directed=True)
    fit = thinned(exact := estimator(net, truncate=(0.1, 0.5)))
    assert fit.nobs == pytest.approx(exact.nobs, rel=1e-3)


@pytest.mark.parametrize(
    "terms", ["log(distance)", "distance * I(distance > 0.2)", "bs(distance, df=5)"]
)
def test_the_tree_with_other_curves(terms):
    thinned(wg.glm(f"edge ~ {terms}", simulated("shallow")))


def test_the_tree_on_the_ellipsoid():
    nodes, edges = waxman_tables(900, q=0.004)
    net = wg.Network(nodes.assign(x=nodes.x * 100, y=nodes.y * 60), edges, metric="wgs84")
    thinned(wg.mle(net))


def test_the_tree_finds_the_one_pair_at_zero_distance():
    net = simulated("shallow")
    twin = wg.Network(pd.concat([net.nodes, net.nodes.iloc[[17]].assign(id=N)]), net.edges)
    with pytest.raises(wg.DataError, match="zero distance"):
        glm_under(TREE, "edge ~ log(distance)", twin)


def test_node_order_does_not_change_the_tree():
    net = simulated("3-D")
    shuffled = wg.Network(net.nodes.sample(frac=1, random_state=0), net.edges[::-1])
    np.testing.assert_allclose(
        *(refit(wg.mle(each), TREE).params for each in (shuffled, net)), rtol=1e-9
    )


def test_the_diagnostics_of_the_tree():
    fit = thinned(exact := wg.mle(simulated("clustered")))
    for kind, column, tolerance in (("binned", "residual", 0.1), ("node", "residual", 0.25)):
        np.testing.assert_allclose(
            fit.residuals(kind)[column], exact.residuals(kind)[column], atol=tolerance, rtol=0.05
        )
    assert len(fit.plot().axes) == 4
    assert "0.02 standard errors" in " ".join(str(fit.summary()).split())


def test_the_tree_in_many_dimensions():
    points = pd.DataFrame(RNG.random((6000, 5)), columns=[f"x{k + 1}" for k in range(5)])
    thinned(wg.mle(wg.Waxman(s=2, q=0.001).simulate(wg.Network(points), 1)))


FORMULA = "edge ~ distance + same(group) + total(log(size))"
PLAIN, LARGE = waxman(600, s=10, q=0.2), waxman(3000, s=10, q=0.004)


@pytest.mark.parametrize(("directed", "cov_type"), [(True, "model"), (False, "dyadic")])
def test_standard_errors_hold_the_variance_of_sampling(directed, cov_type):
    net = waxman(400, s=10, q=0.2, directed=directed)
    exact = wg.glm(FORMULA, net, exact=True, cov_type=cov_type)
    fits = [wg.glm(FORMULA, net, sample=1500, seed=k, cov_type=cov_type) for k in range(200)]
    params = pd.DataFrame([fit.params for fit in fits])
    claimed = np.mean([fit.bse**2 for fit in fits], axis=0) - exact.bse**2
    # With 200 draws, a variance is known to about 10%.
    np.testing.assert_allclose(params.var(), claimed, rtol=0.4)
    assert (abs(params.mean() - exact.params) < 3.5 * params.sem()).all()
    assert np.mean([fit.llf for fit in fits]) == pytest.approx(exact.llf, rel=0.005)
    assert {fit.nobs for fit in fits} == {exact.nobs}


def test_a_sample_is_repeatable_and_reported():
    fit = wg.glm(FORMULA, PLAIN, sample=20_000)
    assert fit.route == "sample"
    assert fit.params.equals(wg.glm(FORMULA, PLAIN, sample=20_000).params)
    assert not fit.params.equals(wg.glm(FORMULA, PLAIN, sample=20_000, seed=1).params)
    text = " ".join(str(fit.summary()).split())
    assert "of the unlinked pairs, drawn by distance" in text
    assert "standard errors include the variance" in text


def test_a_sample_that_follows_distance_beats_a_uniform_one():
    # A uniform sample of this size holds about 30 pairs within the links' range.
    net = simulated("steep")
    fit, exact = (
        wg.glm("edge ~ distance", net, **o) for o in ({"sample": 20_000}, {"exact": True})
    )
    assert (fit.bse < 1.25 * exact.bse).all()
    assert (abs(fit.params - exact.params) < 2 * exact.bse).all()


def test_a_sampled_fit_has_all_its_diagnostics():
    formula = "edge ~ bs(distance, df=4) + bs(absdiff(size), df=3) + total(center(size))"
    fit = wg.glm(formula, PLAIN, truncate=(0.01, 0.7), sample=20_000)
    exact = wg.glm(formula, PLAIN, truncate=(0.01, 0.7), exact=True)
    assert np.corrcoef(fit.predict(), exact.predict())[0, 1] > 0.995
    assert fit.simulate(seed=0).n_edges == pytest.approx(fit.n_edges, rel=0.1)
    assert fit.residuals("node")["residual"].std() == pytest.approx(1, abs=0.1)
    assert fit.residuals("binned")["expected"].sum() == pytest.approx(fit.n_edges, rel=0.01)
    assert fit.gof(99, seed=0).pvalue > 0.05
    assert len(fit.plot().axes) == 4


def test_rare_pairs_that_link_readily_are_found():
    nodes, edges = waxman_tables(2000, s=1, q=0.002)
    couples = pd.DataFrame({"source": range(0, 200, 2), "target": range(1, 200, 2)})
    home = np.where(nodes["id"] < 400, nodes["id"] // 2, nodes["id"])
    net = wg.Network(nodes.assign(home=home), pd.concat([edges, couples]))
    exact = wg.glm("edge ~ distance + same(home)", net)
    thinned(exact)
    fit = wg.glm("edge ~ distance + same(home)", net, sample=20_000)
    assert (abs(fit.params - exact.params) < exact.bse).all()


@pytest.mark.parametrize(
    "larger", [FORMULA, "edge ~ distance + I(distance**2)", "edge ~ distance + I(distance > 0.2)"]
)
@pytest.mark.parametrize("truncate", [None, (0.02, 0.6)])
def test_fits_on_different_routes_compare_as_exact_ones_do(larger, truncate):
    formulas = "edge ~ distance", larger
    exact = [wg.glm(f, LARGE, truncate=truncate) for f in formulas]
    options = {"sample": 20_000} if larger == FORMULA and truncate else {}
    fits = [
        refit(exact[0], TREE),
        wg.glm(larger, LARGE, truncate=truncate, **options) if options else refit(exact[1], TREE),
    ]
    assert "exact" not in {fit.route for fit in fits}
    gain = 2 * (exact[1].llf - exact[0].llf)
    tolerance = 2.5 if fits[1].route == "sample" else 0.05
    assert wg.anova(*fits)["gain"].iloc[1] == pytest.approx(gain, abs=tolerance)
    for pair in (fits, [fits[0], exact[1]]):
        llf = wg.compare(*pair)["llf"]
        assert 2 * (llf[larger] - llf[formulas[0]]) == pytest.approx(gain, abs=tolerance)
    with pytest.raises(wg.DataError, match="different networks"):
        wg.compare(fits[0], wg.glm(larger, waxman(3000, s=10, q=0.004, seed=1), truncate=truncate))


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (PLAIN, {"sample": 10}, "from 1000"),
        (PLAIN, {"sample": 5000, "exact": True}, "not both"),
        (PLAIN, {"exact": "yes"}, "exact='yes'"),
        (waxman(20).pairs(), {"sample": 5000}, "fitted whole"),
    ],
)
def test_bad_options(data, options, cause):
    with pytest.raises(wg.DataError, match=cause):
        wg.glm(FORMULA, data, **options)


def with_attributes(name):
    """Return a layout's network, with the links thinned by two covariates and by activity."""
    net, rng = simulated(name), np.random.default_rng(2)
    group, size = rng.integers(5, size=net.n_nodes), rng.normal(size=net.n_nodes).clip(-2, 2)
    i, j = net.edges[["source", "target"]].to_numpy().T
    eta = 0.4 * (group[i] == group[j]) + 0.15 * (size[i] + size[j]) - 1
    nodes = net.nodes.assign(group=group, size=np.exp(size), town=rng.integers(60, size=len(size)))
    return wg.Network(nodes, net.edges[rng.random(len(i)) < np.exp(eta)], **LAYOUTS[name][3])


@pytest.mark.parametrize("name", ["shallow", "steep", "3-D", "clustered", "globe"])
@pytest.mark.parametrize(
    ("formula", "node_effects"),
    [(FORMULA + " + same(town)", False), ("edge ~ distance + same(group)", True)],
)
def test_the_tree_with_covariates_or_node_effects(name, formula, node_effects):
    net = with_attributes(name)
    thinned(wg.glm(formula, net, link="cloglog", node_effects=node_effects))


@pytest.mark.parametrize("seed", range(5))
def test_a_sampled_fit_keeps_every_pair_below_one(seed):
    net = waxman(500, s=30, q=1.5, seed=seed)
    fit = wg.glm("edge ~ distance + total(log(size))", net, sample=1000, seed=seed)
    unlinked = net.pairs()["edge"] == 0
    assert fit.route == "sample" and fit.predict(which="linear")[unlinked].max() < 0
    assert -np.inf < fit.llf <= wg.glm(fit.formula, net).llf


def test_a_ranking_scores_a_sampled_fit_on_all_pairs_and_brackets_a_thinned_one():
    exact = wg.glm(FORMULA, LARGE)
    fits = {"sample": wg.glm(FORMULA, LARGE, sample=2000), "tree": refit(exact, TREE)}
    table = wg.rank_models(LARGE, models=fits | {"exact": exact}).table
    assert table["method"][list(fits)].tolist() == ["exact", "thinning"]
    assert table["llf"]["sample"] == pytest.approx(
        bernoulli(fits["sample"].predict(), LARGE.pairs()["edge"])
    )
    assert table["llf"].idxmax() == "exact" and table["ties"]["tree"]
    assert table["score_low"]["tree"] < table["score"]["exact"] < table["score_high"]["tree"]
