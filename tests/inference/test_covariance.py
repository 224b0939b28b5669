import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq, minimize_scalar
from scipy.stats import chi2, t
from support import bernoulli, counted, frame, sandwich, waxman

import waxglm as wg


def uneven(n, seed, directed=False):
    """Simulate a Waxman graph (s = 4) whose nodes differ in activity."""
    rng = np.random.default_rng(seed)
    points, activity = rng.random((n, 2)), rng.lognormal(0, 0.7, n)
    distance = np.linalg.norm(points[:, None] - points, axis=2)
    linked = rng.random((n, n)) < 15 / n * np.outer(activity, activity) * np.exp(-4 * distance)
    linked = linked if directed else np.triu(linked)
    np.fill_diagonal(linked, False)
    return wg.Network.from_matrix(linked, positions=points, directed=directed)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_dyadic_covariance_matches_brute_force(seed, directed):
    net = uneven(45, seed, directed)
    pairs = net.pairs()
    x, y = np.vander(pairs["distance"], 2, increasing=True), pairs["edge"].to_numpy()

    fit = wg.glm("edge ~ distance", net)
    p = np.exp(x @ fit.params)
    information = (x.T * p / (1 - p)) @ x
    expected = sandwich(pairs, x, (y - p) / (1 - p), information, information)
    np.testing.assert_allclose(fit.cov_params(), expected, rtol=1e-7)

    fit = wg.mle(net)
    p = np.exp(x @ fit.params)
    expected = sandwich(pairs, x, y - p, (x.T * p) @ x, (x.T * p * (1 - p)) @ x)
    np.testing.assert_allclose(fit.cov_params(), expected, rtol=1e-7)


@pytest.mark.parametrize("seed", range(10))
def test_dyadic_errors_are_never_below_the_models(seed):
    net = waxman(15, q=0.5, s=2, seed=seed)
    dyadic, model = (wg.mle(net, cov_type=kind).cov_params() for kind in ("dyadic", "model"))
    assert np.linalg.eigvalsh(dyadic - model).min() > -1e-10


def test_listing_each_pair_twice_halves_only_the_models_variance_and_is_noted():
    pairs = uneven(150, 0).pairs()
    both = pd.concat([pairs, pairs.rename(columns={"source": "target", "target": "source"})])
    for kind, (least, most) in {"model": (0.4999, 0.5001), "dyadic": (0.75, 1)}.items():
        once, twice = (wg.glm("edge ~ distance", data, cov_type=kind) for data in (pairs, both))
        assert ((twice.bse / once.bse) ** 2).between(least, most).all()
    assert "counted twice" in " ".join(str(twice.summary()).split()) and "counted" not in str(
        once.summary()
    )


@pytest.mark.parametrize("estimator", [wg.mle, wg.loglinear])
def test_standard_errors_match_the_true_errors_over_simulated_graphs(estimator):
    fits = [estimator(waxman(120, q=0.6, seed=seed), cov_type="model") for seed in range(300)]
    errors = np.sqrt(np.mean([(fit.params - [np.log(0.6), -4]) ** 2 for fit in fits], axis=0))
    np.testing.assert_allclose(np.mean([fit.bse for fit in fits], axis=0), errors, rtol=0.15)


def test_only_dyadic_errors_follow_the_spread_when_nodes_differ():
    nets = [uneven(220, seed) for seed in range(150)]
    dyadic = [wg.glm("edge ~ distance", net) for net in nets]
    spread = np.std([fit.params["Intercept"] for fit in dyadic])
    assert np.mean([fit.bse["Intercept"] for fit in dyadic]) == pytest.approx(spread, rel=0.2)
    assert wg.glm("edge ~ distance", nets[0], cov_type="model").bse["Intercept"] < 0.7 * spread


def test_profile_intervals_and_tests_match_a_search_on_the_boundary():
    pairs = frame(range(1, 9), [1, 1, 1, 0, 1, 0, 0, 0])
    fit, d = wg.glm("edge ~ distance", pairs), pairs["distance"].to_numpy()

    def ratio(slope):
        def loss(gap):
            return -bernoulli(np.exp(slope * d - (slope * d).max() - gap), pairs["edge"])

        best = minimize_scalar(loss, bounds=(0, 20), options={"xatol": 1e-12}).fun
        return 2 * (fit.llf + min(best, loss(0)))

    estimate = fit.params["distance"]
    ends = [brentq(lambda b: ratio(b) - chi2.ppf(0.9, 1), estimate, end) for end in (-5, 0.5)]
    assert fit.conf_int(0.1).loc["distance"].tolist() == pytest.approx(ends, rel=1e-5)
    assert fit.pvalues["distance"] == pytest.approx(chi2.sf(ratio(0), 1), rel=1e-5)


def test_a_profile_interval_stops_at_the_bound():
    # Five of five pairs link at distance 0, so the profile of log q is 5 log q.
    fit = wg.glm("edge ~ distance", counted((0, 5, 5), (1, 5, 20)))
    assert fit.conf_int().loc["Intercept"].tolist() == pytest.approx([-chi2.ppf(0.95, 1) / 10, 0])
    band = fit.predict_interval([0]).iloc[0].tolist()
    assert band == pytest.approx([1, np.exp(-chi2.ppf(0.95, 1) / 10), 1])


def test_profile_intervals_widen_with_the_dyadic_covariance():
    net = wg.datasets.load("uunet")
    dyadic, model = (wg.glm("edge ~ distance", net, cov_type=kind) for kind in ("dyadic", "model"))
    factor = (dyadic.bse / model.bse)["distance"]
    reach = factor * t.ppf(0.975, dyadic.df_inference["distance"])
    assert factor > 1.05
    wider = model.conf_int(chi2.sf(reach**2, 1), method="profile").loc["distance"]
    np.testing.assert_allclose(dyadic.conf_int(method="profile").loc["distance"], wider, rtol=1e-5)


def test_an_impossible_null_value_has_a_p_value_of_zero():
    # q = 1 would make the unlinked pairs at distance 0 impossible.
    fit = wg.mle(counted((0, 1, 10), (1, 5, 10)))
    assert fit.at_boundary and fit.pvalues.tolist() == [0, 1]


def test_many_levels_get_the_same_jackknife_as_their_dummies():
    net = uneven(45, 0, directed=True)
    pairs = net.pairs().assign(level=lambda table: table["source"] % 5)
    fit = wg.glm("edge ~ C(level) + distance", pairs, link="logit")
    x = np.column_stack([np.ones(len(pairs)), np.eye(5)[pairs["level"], 1:], pairs["distance"]])
    p = fit.predict().to_numpy()
    information = (x.T * p * (1 - p)) @ x
    expected = sandwich(pairs, x, pairs["edge"].to_numpy() - p, information, information)
    np.testing.assert_allclose(fit.cov_params(), expected, rtol=1e-3, atol=1e-5)


def with_marks(count, n=60):
    net = uneven(n, 1)
    return wg.Network(net.nodes.assign(mark=np.arange(n) < count), net.edges)


@pytest.mark.parametrize("n", [60, 600])
def test_degrees_of_freedom_follow_satterthwaite(n):
    net = with_marks(n // 6, n)
    fit, model = (
        wg.glm("edge ~ distance + total(mark)", net, link="cloglog", cov_type=kind)
        for kind in ("dyadic", "model")
    )
    pairs = net.pairs().assign(marks=lambda table: 1 * table["mark_source"] + table["mark_target"])
    z = pairs.assign(one=1)[["one", "distance", "marks"]] @ model.cov_params().to_numpy()[2]
    z *= np.exp(fit.predict(which="linear")) * (1 - pairs["edge"])
    share = (
        z.groupby(pairs["source"]).sum().add(z.groupby(pairs["target"]).sum(), fill_value=0) ** 2
    )
    excess = 1 - (model.bse / fit.bse).iloc[2] ** 2
    expected = share.sum() ** 2 / (share**2).sum() / excess**2
    assert fit.df_inference.iloc[2] == pytest.approx(expected, rel=1e-6 if n < 100 else 0.1)
    assert np.isinf(model.df_inference).all()


def test_every_test_and_interval_of_one_term_agrees():
    fit = wg.glm("edge ~ distance + total(mark)", with_marks(4), link="logit")
    df, error, value = (each.iloc[2] for each in (fit.df_inference, fit.bse, fit.params))
    assert df < 15
    pvalue, hypothesis = 2 * t.sf(abs(value) / error, df), "total(mark) = 0"
    tests = fit.t_test(hypothesis), fit.wald_test(hypothesis), fit.f_test(hypothesis)
    assert [fit.pvalues.iloc[2], *(float(each.pvalue) for each in tests)] == pytest.approx(
        [pvalue] * 4
    )
    for ends in (fit.conf_int(pvalue).iloc[2], fit.t_test(hypothesis).conf_int(pvalue)[0]):
        assert min(abs(ends)) == pytest.approx(0, abs=1e-7)
    origin = {"distance": [0], "mark_source": [False], "mark_target": [False]}
    band = fit.predict_interval(origin).iloc[0, 1:]
    np.testing.assert_allclose(np.log(band / (1 - band)), fit.conf_int().iloc[0])


def test_a_term_on_one_node_alone_has_a_finite_error():
    fit = wg.glm("edge ~ distance + total(mark)", with_marks(1), link="cloglog")
    assert np.isfinite(fit.conf_int()).all(axis=None)
