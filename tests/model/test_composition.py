"""Options taken together, against answers from statsmodels, brute force or known parameters."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from support import SHARED, TREE, assert_same_fit, needs_shared, refit, waxman_tables

import waxglm as wg

pytestmark = pytest.mark.filterwarnings("ignore::waxglm.WaxglmWarning")


def network(n=80, seed=0, **options):
    nodes, edges = waxman_tables(n, seed=seed, **options)
    nodes["kind"] = np.where(np.arange(n) % 2, "a", "b")
    edges["count"] = np.random.default_rng(seed).integers(1, 8, len(edges))
    return wg.Network(nodes, edges, weight="count")


def sparse_network(nodes, q, s, seed, **options):
    """Simulate a Waxman graph by brute force; with modes, only between them."""
    rng, points, ends = np.random.default_rng(seed), nodes[["x", "y"]].to_numpy(), []
    for i in range(len(nodes)):
        p = q * np.exp(-s * cdist(points[i : i + 1], points[i + 1 :])[0])
        ends += [(i, i + 1 + j) for j in np.flatnonzero(rng.random(len(p)) < p)]
    edges = pd.DataFrame(ends, columns=["source", "target"])
    if "modes" in options:
        mode = nodes[options["modes"]].to_numpy()
        edges = edges[mode[edges["source"]] != mode[edges["target"]]]
    return wg.Network(nodes, edges, **options)


def scattered(n, seed=0):
    points = np.random.default_rng(seed).random((n, 2))
    return pd.DataFrame(points, columns=["x", "y"]).assign(id=range(n))


def test_probit_matches_statsmodels():
    net = network()
    family = sm.families.Binomial(sm.families.links.Probit())
    known = sm.GLM.from_formula("edge ~ distance", net.pairs(), family=family).fit(tol=1e-13)
    fit = wg.glm("edge ~ distance", net, link="probit", cov_type="model")
    np.testing.assert_allclose(fit.params, known.params, rtol=1e-6)
    np.testing.assert_allclose(fit.bse, known.bse, rtol=1e-5)
    assert fit.llf == pytest.approx(known.llf)


@pytest.mark.parametrize("decay", ["exponential", "gaussian"])
def test_a_curve_for_each_class_is_that_of_its_own_pairs(decay):
    net = network(120)
    pairs = net.pairs()
    fit = wg.glm("edge ~ distance * same(kind)", net, decay=decay)
    classes = pairs.groupby(pairs["kind_source"] == pairs["kind_target"])
    parts = [wg.glm("edge ~ distance", own, decay=decay) for _, own in classes]
    assert fit.llf == pytest.approx(sum(part.llf for part in parts), abs=1e-6)
    table = fit.decay_params()["estimate"]
    known = [part.decay_params().loc["half_distance", "estimate"] for part in parts]
    np.testing.assert_allclose(table.filter(like="half_distance"), known, rtol=1e-4)


def test_a_curve_beside_another_term_in_distance():
    net = network(120)
    d, edge = net.pairs()[["distance", "edge"]].to_numpy(float).T

    def loss(v):
        eta = v[0] - np.log1p((d / np.exp(v[1])) ** 2) + v[2] * (d > 0.5)
        return np.sum(np.logaddexp(0, eta) - edge * eta)

    known = minimize(loss, [-1, -1, 0], method="Nelder-Mead", options={"fatol": 1e-9})
    fit = wg.glm("edge ~ distance + I(distance > 0.5)", net, decay="cauchy", link="logit")
    assert fit.llf == pytest.approx(-known.fun, abs=1e-5)


def test_pair_data_as_the_distance():
    net = network(60)
    pairs = net.pairs()
    pairs["minutes"] = 60 * pairs["distance"] * np.random.default_rng(0).uniform(1, 2, len(pairs))
    times = {"minutes": pairs[["source", "target", "minutes"]]}
    timed = wg.Network(net.nodes, net.edges, pair_data=times)
    one, other = (
        wg.glm("edge ~ minutes", data, distance="minutes", decay="gaussian")
        for data in (timed, pairs)
    )
    assert_same_fit(one, other)


def test_trials_with_a_window_count_pairs():
    net = network()
    pairs = net.pairs().query("0.1 <= distance <= 0.7")
    known = sm.GLM(
        np.transpose([pairs["count"], 10 - pairs["count"]]),
        sm.add_constant(pairs["distance"]),
        sm.families.Binomial(),
    ).fit(tol=1e-13)
    fit = wg.glm("count ~ distance", net, trials=10, link="logit", truncate=(0.1, 0.7))
    assert fit.nobs == len(pairs) and fit.llf == pytest.approx(known.llf)
    np.testing.assert_allclose(fit.params, known.params, rtol=1e-6)


def test_a_cohort_with_an_empty_network_is_its_stacked_pairs():
    nodes, edges = waxman_tables(30)
    cohort = {"a": network(50), "b": network(40, 1), "none": wg.Network(nodes, edges[:0])}
    pairs = pd.concat([net.pairs()[["edge", "distance"]] for net in cohort.values()])
    known = sm.GLM.from_formula("edge ~ distance", pairs, family=sm.families.Binomial()).fit()
    fit = wg.glm("edge ~ distance", cohort, link="logit")
    np.testing.assert_allclose(fit.params, known.params, rtol=1e-6)
    assert fit.nobs == len(pairs) and fit.plot("map").axes


def test_mle_on_a_cohort_solves_the_equations_of_a_poisson_regression():
    cohort = {"a": network(50), "b": network(40, 1)}
    pairs = pd.concat([net.pairs()[["edge", "distance"]] for net in cohort.values()])
    known = sm.GLM.from_formula("edge ~ distance", pairs, family=sm.families.Poisson()).fit()
    np.testing.assert_allclose(wg.mle(cohort).params, known.params, rtol=1e-6)
    with pytest.raises(wg.DataError, match="2 clusters"):
        wg.mle(cohort, cov_type="cluster")


@pytest.mark.parametrize("kind", ["two modes", "cohort", "trials"])
def test_the_tree_takes_each_kind_of_data(kind):
    q, s, options = 0.2, 25.0, {}
    if kind == "two modes":
        nodes = scattered(4_000).assign(side=np.arange(4_000) % 2)
        data = sparse_network(nodes, q, s, 0, modes="side")
    elif kind == "cohort":
        data = {k: sparse_network(scattered(2_000, k), q, s, 10 + k) for k in range(3)}
    else:  # One success in three trials, for the pairs that are edges.
        data, options = sparse_network(scattered(3_000), q, s, 1), {"trials": 3}
    exact = wg.glm("edge ~ distance", data, cov_type="dyadic", **options)
    fit = refit(exact, TREE)
    assert fit.route == "tree" and fit._fit.route.sums.cost < fit.nobs / 2
    assert (abs(fit.params - exact.params) < 0.02 * exact.bse).all()
    np.testing.assert_allclose(fit.bse, exact.bse, rtol=0.02)
    known = [np.log(q / options.get("trials", 1)), -s]
    assert (abs(fit.params - known) < 4 * fit.bse).all()


def test_standard_errors_on_the_tree_with_rare_hubs():
    n = 10_000
    net = sparse_network(scattered(n).assign(hub=1.0 * (np.arange(n) % 1000 == 0)), 0.2, 25.0, 1)
    exact = wg.glm("edge ~ distance + total(hub)", net)
    tree = refit(exact, TREE)
    assert tree.route == "tree"
    np.testing.assert_allclose(tree.bse, exact.bse, rtol=0.02)


@pytest.mark.parametrize("decay", ["hill", "cauchy", "stretched", "power"])
def test_a_curve_with_node_effects_has_a_summary(decay):
    fit = wg.glm("edge ~ distance", wg.datasets.load("tatanld"), decay=decay, node_effects=True)
    low, half, high = fit.decay_params().loc["half_distance", ["conf_low", "estimate", "conf_high"]]
    assert "half-distance" in str(fit.summary()) and low <= half <= high and 1 < half < 1000


def test_zegura_with_cloglog_and_node_effects():
    net, options = wg.datasets.load("bteurope"), {"link": "cloglog", "node_effects": True}
    fit = wg.glm("edge ~ distance", net, decay="zegura", **options)
    assert wg.glm("edge ~ 1", net, **options).llf - 1e-6 <= fit.llf < 0


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("edge ~ distance * same(kind)", {"decay": "gaussian"}),
        ("count ~ distance", {"decay": "cutoff", "trials": 8, "truncate": (0.02, 0.9)}),
    ],
)
def test_a_curve_with_node_effects_is_fitted_close_to_certainty(formula, options):
    """Under the log link, hubs have pairs with p all but 1 in many draws."""
    fit = wg.glm(formula, network(45, q=0.6, s=3), node_effects=True, **options)
    assert fit.bootstrap(8, seed=0).failed == 0


@needs_shared
def test_connectomes_as_trials_and_as_a_cohort():
    pairs = pd.read_csv(SHARED / "data" / "connectomes" / "pairs.csv")
    fit = wg.glm("subjects ~ distance", pairs, trials=100, node_effects=True)
    assert fit.params["distance"] == pytest.approx(-0.038, abs=0.001)
    # Any 100 networks with these counts have the same likelihood.
    people = [pairs.assign(edge=1 * (pairs["subjects"] > k), person=k) for k in range(100)]
    cohort = wg.glm("edge ~ distance", pd.concat(people), cluster="person", node_effects=True)
    assert cohort.params["distance"] == pytest.approx(fit.params["distance"], rel=1e-3)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("edge ~ distance", {}),
        ("edge ~ distance", {"decay": "gaussian"}),
        ("count ~ distance", {"trials": 10}),
        ("count ~ distance", {"family": "poisson"}),
        ("count ~ distance", {"family": "gamma"}),
        ("log(count) ~ distance", {"family": "gaussian"}),
    ],
)
def test_what_statsmodels_offers_is_right_or_refused(formula, options):
    fit = wg.glm(formula, network(), **options)
    model, params, h = fit.model, fit.params.to_numpy(), 1e-4 * np.diag(fit.bse)
    assert model.loglike(params) == pytest.approx(fit.llf)
    assert fit.scale == pytest.approx(1 if formula.startswith("edge") else fit.dispersion)
    assert_same_fit(model.fit(params + 0.1 * fit.bse), fit)
    slopes = [(model.score(params + step) - model.score(params - step)) / 2 for step in h]
    np.testing.assert_allclose(slopes, h @ model.hessian(params), rtol=1e-4)
    new = pd.DataFrame({"distance": [0.1, 0.5]})
    np.testing.assert_allclose(model.predict(params, new), fit.predict(new))
    np.testing.assert_allclose(fit.predict(exog=new), fit.predict(new))
    for name, arguments in {"remove_data": (), "save": ("fit.pickle",)}.items():
        with pytest.raises(wg.WaxglmError, match=name):
            getattr(fit, name)(*arguments)


@pytest.mark.parametrize("n", [20, 200])
def test_the_largest_distance_of_two_modes_is_across_them(n):
    rng, nets, largest = np.random.default_rng(0), {}, []
    for name in "ab":
        points = rng.random((n, 2)), 0.4 + 0.2 * rng.random((n, 2))
        distance = np.linalg.norm(points[0][:, None] - points[1], axis=2)
        linked = rng.random((n, n)) < 0.6 * np.exp(-3 * distance)
        nets[name] = wg.Network.from_matrix(1 * linked, positions=points)
        largest.append(distance.max())
    for data, expected in ((nets["a"], largest[0]), (nets, max(largest))):
        fit = wg.glm("edge ~ distance", data)
        assert 1 / (fit.s * fit.decay_params().loc["alpha", "estimate"]) == pytest.approx(expected)


def test_a_long_frame_of_few_pairs_keeps_each_dyad_whole():
    rng, (source, target) = np.random.default_rng(0), np.triu_indices(4, 1)
    pair = rng.integers(6, size=400_000)  # Each pair has more rows than a chunk holds.
    frame = pd.DataFrame({"source": source[pair], "target": target[pair]})
    frame["distance"] = rng.random(len(pair))
    frame["y"] = 1 + frame["distance"] + rng.normal(size=len(pair))
    fit = wg.glm("y ~ distance", frame, family="gaussian")
    chunks = [rows.block for rows in fit._fit.route.sums.chunks()]
    assert [len(set(zip(*block.ends, strict=True))) for block in chunks] == [1] * 6
    assert sum(map(len, chunks)) == len(frame)


def test_a_term_of_one_end_is_refused_beside_huge_values():
    with pytest.raises(wg.DataError, match="swap places"):
        wg.glm("edge ~ I(1e12 * (distance > 0.5) + (source > 20))", network(45))
