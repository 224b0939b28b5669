"""Decay curves, against scipy's optimum of likelihoods that are written out plainly."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from curve_oracle import LOG_CURVES, bernoulli, optimum
from curve_trials import Curved
from scipy.optimize import brentq, minimize
from scipy.special import erfc
from support import TILES, TREE, refit, statsmodels_glm
from trials import INVERSES

import waxglm as wg
from waxglm.curves import CURVES

FORMULA = "edge ~ distance"
TATA = wg.datasets.load("tatanld")


@cache
def hill(n=120, **options):
    return Curved("hill", 0.15, 3, n, **options).draw(np.random.default_rng(1))


def maximum(loglike, start):
    with np.errstate(all="ignore"):
        options = {"xatol": 1e-7, "fatol": 1e-9, "maxfev": 20_000}
        found = minimize(
            lambda x: -np.nan_to_num(loglike(x), nan=-1e12),
            start,
            method="Nelder-Mead",
            options=options,
        )
    return found.x, -found.fun


def log_hill(distance, x):
    return LOG_CURVES["hill"](np.asarray(distance), *np.exp(x))


@pytest.mark.parametrize("name", CURVES)
def test_curves_and_their_derivatives_follow_the_formulas(name):
    curve, d = CURVES[name], np.array([0, 0.1, 0.7, 1.3, 1.9, 2.5])
    logs = np.log([2.0, 1.5])[: len(curve.params)]
    value, *slopes = curve(d, logs)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(np.exp(value), np.exp(LOG_CURVES[name](d, 2, 1.5)), atol=1e-12)
    for slope, step in zip(slopes, 1e-6 * np.eye(len(logs)), strict=False):
        change = (curve(d, logs + step)[0] - curve(d, logs - step)[0]) / 2e-6
        np.testing.assert_allclose(slope[value > -99], change[value > -99], 1e-6, 1e-8)


def test_tatanld_gives_the_reference_values():
    result = wg.compare_decay(TATA)
    llf, best = result.table["llf"], result.fits["hill"].decay_params()["estimate"]
    assert llf[["hill", "exponential", "cauchy"]].round(2).tolist() == [-414.04, -423.16, -463.03]
    np.testing.assert_allclose(best, [0.633, 120.7, 3.887, 120.7], 3e-4)
    assert list(best.index) == ["q", "scale", "shape", "half_distance"]
    assert result.table.index[0] == "hill" and result.table["tied"].sum() == 1
    assert result.table["n_params"][["hill", "threshold", "cutoff", "power"]].tolist() == [
        3,
        2,
        3,
        3,
    ]
    assert "do not identify its shape" in str(result)


@pytest.mark.parametrize("network", ["abilene", "bteurope", "iinet", "uunet"])
def test_every_curve_is_at_the_global_optimum(network):
    net = wg.datasets.load(network)
    pairs = net.pairs()
    distance, linked = pairs["distance"].to_numpy(), pairs["edge"].to_numpy() == 1
    for name, fit in wg.compare_decay(net).fits.items():
        assert fit.llf > optimum(name, distance, linked, starts=3) - 1e-3, name
        with np.errstate(divide="ignore"):
            assert fit.llf == pytest.approx(
                bernoulli(np.log(fit.predict().to_numpy()), linked), abs=1e-5
            )
        table = fit.decay_params()
        assert (table["conf_low"] <= table["estimate"] * (1 + 1e-9)).all()
        assert (table["estimate"] <= table["conf_high"] * (1 + 1e-9)).all() and str(fit.summary())


@pytest.mark.parametrize("link", INVERSES)
def test_curves_go_beside_other_terms_under_each_link(link):
    net = hill()
    pairs = net.pairs()
    same, size = (
        pairs["group_source"] == pairs["group_target"],
        pairs["a_source"] + pairs["a_target"],
    )
    linked, same, size = (each.to_numpy() for each in (pairs["edge"] == 1, same, size))

    def loglike(x):
        eta = x[0] + x[1] * same + log_hill(pairs["distance"], x[2:4]) + x[4] * size
        return bernoulli(np.log(INVERSES[link](eta)), linked)

    params, llf = maximum(loglike, [-1, 0.1, -2, 1, 0.1])
    for data in (net, pairs):
        fit = wg.glm("edge ~ same(group) + distance + total(a)", data, link=link, decay="hill")
        assert fit.params.index[2:4].tolist() == ["log(scale)", "log(shape)"]
        assert (
            fit.llf == pytest.approx(llf, abs=1e-5)
            and (abs(fit.params - params) < 0.002 * fit.bse).all()
        )
    moved = params + 0.03
    assert fit.model.loglike(moved) == pytest.approx(loglike(moved))
    slope = [(loglike(moved + h) - loglike(moved - h)) / 2e-6 for h in 1e-6 * np.eye(5)]
    np.testing.assert_allclose(fit.model.score(moved), slope, 1e-5)


@pytest.mark.parametrize("family", ["poisson", "gamma", "gaussian", "trials"])
def test_curves_fit_links_with_values(family):
    pairs, rng = hill(50).pairs(), np.random.default_rng(2)
    eta = log_hill(pairs["distance"], np.log([0.3, 2.5]))
    draw, loglike = {
        "poisson": (lambda: rng.poisson(9 * np.exp(eta)), lambda y, e: y * e - np.exp(e)),
        "gamma": (lambda: rng.gamma(3, np.exp(eta)), lambda y, e: -y * np.exp(-e) - e),
        "gaussian": (lambda: rng.normal(eta + 5, 0.4), lambda y, e: -((y - e) ** 2)),
        "trials": (
            lambda: rng.binomial(8, 0.6 * np.exp(eta)),
            lambda y, e: y * e + (8 - y) * np.log1p(-np.exp(e)),
        ),
    }[family]
    y = draw()
    options = {"trials": 8} if family == "trials" else {"family": family}
    fit = wg.glm("y ~ distance", pairs.assign(y=y), decay="hill", **options)
    params, _ = maximum(
        lambda x: loglike(y, x[0] + log_hill(pairs["distance"], x[1:])).sum(),
        [{"trials": -0.5, "gaussian": 5}.get(family, 2), -1, 1],
    )
    assert (abs(fit.params - params) < 0.002 * fit.bse).all()
    np.testing.assert_allclose(
        fit.conf_int(), fit.conf_int(method="wald"), atol=0.5 * fit.bse.min()
    )
    assert "shape k" in str(fit.summary()) and len(fit.simulate(1)) == len(pairs)


def test_with_node_effects_it_is_statsmodels_at_the_best_offset():
    net = Curved("cauchy", 0.25, 0, 25, 1, "cloglog", effects=0.3).draw(np.random.default_rng(3))
    pairs = net.pairs()
    columns = {f"n{k}": 1 * (pairs["source"] == k) + (pairs["target"] == k) for k in range(25)}

    def llf(log_scale):
        offset = LOG_CURVES["cauchy"](pairs["distance"], np.exp(log_scale), 0)
        p = statsmodels_glm(
            "edge ~ 0 + " + " + ".join(columns), pairs.assign(**columns), "cloglog", offset=offset
        ).mu
        return np.log(np.where(pairs["edge"], p, 1 - p)).sum()  # Its own llf is NaN where p = 1.

    plain, fit = (
        wg.glm(FORMULA, net, link="cloglog", decay="cauchy", node_effects=True, debias=d)
        for d in (False, True)
    )
    best = plain.params["log(scale)"]
    assert (
        plain.llf == pytest.approx(llf(best), abs=1e-5)
        and abs(llf(best + 0.01) - llf(best - 0.01)) < 1e-4
    )
    assert fit.llf == plain.llf and best < fit.params["log(scale)"] < best + fit.bse["log(scale)"]
    assert (fit.residuals() ** 2).sum() == pytest.approx(fit.deviance)


@pytest.mark.parametrize("name", ["hill", "stretched", "zegura", "cutoff"])
def test_all_routes_agree(name):
    fit = wg.glm(
        "edge ~ distance + same(group)",
        Curved("hill", 0.05, 4, 900).draw(np.random.default_rng(0)),
        decay=name,
    )
    frame = wg.glm(fit.formula, fit._fit.data.source.networks[0].pairs(), decay=name)
    for other, limit in ((frame, 0.01), (refit(fit, TREE), 0.03)):
        assert (abs(other.params - fit.params) < limit * fit.bse).all()
    assert other.route == "tree" and frame.llf == pytest.approx(fit.llf, abs=1e-3)
    small = wg.glm(FORMULA, TATA, decay=name)
    assert refit(small, TILES).llf == pytest.approx(small.llf, abs=1e-6)


@pytest.mark.parametrize("name", CURVES)
def test_units_and_order_change_nothing(name):
    shuffled = wg.Network(TATA.nodes.sample(frac=1, random_state=0), TATA.edges[::-1], unit="m")
    one, other = (wg.glm(FORMULA, net, decay=name) for net in (TATA, shuffled))
    assert one.llf == pytest.approx(other.llf, abs=1e-6)
    np.testing.assert_allclose(one.predict([50, 300]), other.predict([5e4, 3e5]), 1e-5)
    halves = [
        fit.decay_params().loc["half_distance"] for fit in (one, pickle.loads(pickle.dumps(other)))
    ]
    np.testing.assert_allclose(1000 * halves[0], halves[1], 1e-3)


def test_profile_intervals_end_where_the_likelihood_has_fallen_by_half_of_chi_square():
    fit, pairs = wg.glm(FORMULA, hill(), decay="hill", cov_type="model"), hill().pairs()
    best, linked = fit.params.to_numpy(), pairs["edge"].to_numpy() == 1
    for k, ends in enumerate(fit.conf_int().to_numpy()):
        for end in ends:

            def loglike(x, k=k, end=end):
                x = np.insert(x, k, end)
                return bernoulli(x[0] + log_hill(pairs["distance"], x[1:]), linked)

            assert 2 * (fit.llf - maximum(loglike, np.delete(best, k))[1]) == pytest.approx(
                3.84, abs=0.06
            )
    table = fit.profile("log(shape)")
    inside = table["value"].between(*fit.conf_int().loc["log(shape)"])
    assert table["statistic"][inside].max() < 3.85 < table["statistic"][~inside].min() + 0.05


def test_what_the_data_cannot_identify_gets_a_one_sided_interval_and_a_note():
    fit = wg.glm(FORMULA, TATA, decay="power")
    table = fit.decay_params()
    assert fit.llf == pytest.approx(wg.glm(FORMULA, TATA).llf, abs=1e-6)
    assert (table["conf_high"][["scale", "shape"]] == np.inf).all() and 1 < table["conf_low"][
        "shape"
    ] < 100
    assert table["conf_high"]["q"] <= 1 and "tends to the exponential" in " ".join(
        str(fit.summary()).split()
    )
    with pytest.raises(wg.UndefinedError, match="decay_params"):
        fit.s  # noqa: B018


def test_a_threshold_is_the_longest_link_and_reaches_as_far_as_a_gap_could():
    net = Curved("threshold", 0.3, n=40, q=0.2).draw(np.random.default_rng(0))
    fit, distance = wg.glm(FORMULA, net, decay="threshold"), np.sort(net.pairs()["distance"])
    longest = net.lengths.max()
    assert fit.q == pytest.approx(net.n_edges / (distance <= longest).sum())
    reach = distance[distance > longest][int(np.log(0.05) / np.log1p(-fit.q))]
    np.testing.assert_allclose(fit.decay_params().loc["scale"], [longest, longest, reach], 1e-3)
    assert "not regular" in str(fit.summary()) and fit.predict([longest * 1.001])[0] == 0
    assert max(fit.simulate(k).lengths.max() for k in range(5)) <= longest
    geometric = wg.glm(
        FORMULA, wg.SERN("threshold", q=1, scale=0.2).simulate(60, 0), decay="threshold"
    )
    assert geometric.q == pytest.approx(1) and 0.98 < geometric.decay_params()["conf_low"]["q"] < 1
    assert geometric.llf == pytest.approx(0, abs=1e-9) and str(geometric.summary())


def test_a_function_of_ones_own_is_fitted_like_the_others():
    for net in (TATA, hill(300)):
        own = wg.glm(FORMULA, net, decay=lambda d, r, k: 1 / (1 + (d / r) ** k))
        np.testing.assert_allclose(
            own.decay_params(), wg.glm(FORMULA, net, decay="hill").decay_params(), 2e-3
        )
    fit, pairs = wg.glm(FORMULA, net, decay=lambda d, r: erfc(d / r)), net.pairs()
    d, linked = pairs["distance"].to_numpy(), pairs["edge"].to_numpy() == 1
    _, llf = maximum(lambda x: bernoulli(x[0] + np.log(erfc(d / np.exp(x[1]))), linked), [-1, -1])
    assert fit.llf == pytest.approx(llf, abs=1e-4) and fit.decay == "custom"


@pytest.mark.parametrize("n_nodes", [400, None])
def test_lengths_in_a_region_maximise_the_papers_likelihood(n_nodes):
    lengths = (
        wg.SERN("hill", q=0.4, scale=0.05, shape=3, region=wg.Line(1)).simulate(400, 1).lengths
    )
    t = (np.arange(20_000) + 0.5) / 20_000

    def mass(x):
        return np.mean(2 * (1 - t) * np.exp(log_hill(t, x)))

    params, llf = maximum(
        lambda x: log_hill(lengths, x).sum() - len(lengths) * np.log(mass(x)), [-3, 1]
    )
    fit = wg.mle(lengths, region=wg.Line(1), n_nodes=n_nodes, decay="hill")
    np.testing.assert_allclose(fit.params.iloc[1:], params, atol=1e-4)
    assert fit.llf - fit.llnull == pytest.approx(llf, abs=1e-3)
    assert (
        np.isnan(fit.q)
        if n_nodes is None
        else fit.q == pytest.approx(len(lengths) / 79_800 / mass(params), 1e-4)
    )
    for limit in np.log(fit.decay_params().loc["scale", ["conf_low", "conf_high"]]):
        _, held = maximum(
            lambda x, r=limit: (
                log_hill(lengths, [r, *x]).sum() - len(lengths) * np.log(mass([r, *x]))
            ),
            [1],
        )
        assert 3.8 < 2 * (llf - held) < 5  # Chi-squared's 3.84, and a little for shared nodes.
    assert fit.residuals("binned")["residual"].abs().max() < 4 and "shape k" in str(fit.summary())
    assert wg.compare_decay(lengths, region=wg.Line(1), n_nodes=n_nodes).table.index[0] == "hill"


def test_mle_keeps_q_at_most_one():
    net = wg.datasets.load("abilene")
    free, fit = wg.glm(FORMULA, net, decay="cauchy"), wg.mle(net, decay="cauchy")
    d, linked = net.pairs()["distance"].to_numpy(), net.pairs()["edge"].to_numpy() == 1
    _, llf = maximum(lambda x: bernoulli(LOG_CURVES["cauchy"](d, np.exp(x[0]), 0), linked), [6])
    assert free.q > 1 == fit.q and fit.llf == pytest.approx(llf) and fit.at_boundary
    assert fit.decay_params()["conf_high"]["q"] == 1


def test_the_half_distance_is_where_the_probability_halves():
    for link in INVERSES:
        fit = wg.glm(FORMULA, TATA, decay="stretched", link=link)
        half = brentq(lambda d, fit=fit: fit.predict([d])[0] - fit.predict([0])[0] / 2, 1, 500)
        assert fit.decay_params()["estimate"]["half_distance"] == pytest.approx(half, 1e-5)


def test_curves_are_tested_compared_resampled_and_tabulated():
    fits = {name: wg.glm(FORMULA, hill(), decay=name, cov_type="model") for name in CURVES}
    for small, large in (("exponential", "stretched"), ("cauchy", "hill")):
        row = wg.anova(fits[small], fits[large]).iloc[1]
        assert (row["df"], row["statistic"]) == (
            1,
            pytest.approx(2 * (fits[large].llf - fits[small].llf)),
        )
    with pytest.raises(wg.DataError, match="not nested"):
        wg.anova(fits["exponential"], fits["hill"])
    larger = wg.glm("edge ~ distance + total(a)", hill(), decay="hill", cov_type="model")
    assert wg.anova(fits["hill"], larger)["p_value"].iloc[1] == pytest.approx(
        larger.pvalues["total(a)"], abs=0.02
    )
    fit = wg.glm(FORMULA, hill(), decay="hill")
    np.testing.assert_allclose(fit.bootstrap(60, 1).bse, fit.bse, 0.3)
    assert (
        fit.t_test(([[0, 0, 1]], [np.log(3)])).pvalue
        > 0.05
        > wg.glm(FORMULA, hill(), decay="gaussian").gof(seed=1).pvalue
    )
    assert fit.gof(seed=1).pvalue > 0.05 > fit.test_distance().pvalue
    pairs = hill().pairs()
    classes = dict(list(pairs.groupby(pairs["group_source"] == pairs["group_target"])))
    many = wg.fit_many(classes, decay="hill")
    assert (many.table["scale_low"] < 0.15).all() and (many.table["scale_high"] > 0.15).all()
    assert "shape" in str(many) and many.plot()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (FORMULA, {"decay": "hil"}, "Use one of"),
        ("edge ~ log(distance + 1)", {"decay": "hill"}, "takes the place of the term distance"),
        ("edge ~ 0 + distance", {"decay": "hill"}, "needs an intercept"),
        (FORMULA, {"decay": lambda d: d}, "a scale and perhaps a shape"),
        (FORMULA, {"decay": lambda d, r: -d / r}, "at least 0"),
        (FORMULA, {"decay": lambda d, r: 1 if d < r else 0}, "numpy's functions"),
    ],
)
def test_bad_curves_are_refused(formula, options, message):
    with pytest.raises(wg.DataError, match=message):
        wg.glm(formula, TATA, **options)


def test_a_mean_length_settles_only_the_exponential():
    with pytest.raises(wg.DataError, match="Pass the lengths"):
        wg.mle(n_edges=50, mean_length=0.2, region=wg.Square(1), decay="hill")
    with pytest.raises(wg.DataError, match="sees only the links"):
        wg.glm(
            "y ~ distance",
            pd.DataFrame({"distance": [1, 2, 3.0], "y": [3, 1, 2.0]}),
            family="gamma",
            decay="cutoff",
        )
