"""mle and loglinear with a region."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import integrate
from scipy.optimize import brentq, minimize_scalar
from scipy.stats import chi2
from support import bernoulli, waxman

import waxglm as wg
from waxglm.observed.data import PairData
from waxglm.observed.placement import check_placement

SQUARE, LINE = wg.Square(1), wg.Line(1)
NET = waxman(400, q=0.06)
LENGTHS = NET.lengths.to_numpy()
FIT = wg.mle(LENGTHS, region=SQUARE, n_nodes=400)
both = pytest.mark.parametrize("estimator", [wg.mle, wg.loglinear])


def line_moment(s, power, low=0, high=1):
    return integrate.quad(lambda t: t**power * 2 * (1 - t) * np.exp(-s * t), low, high, epsabs=0)[0]


@pytest.mark.parametrize("window", [(0, 1), (0.1, 0.6)])
@pytest.mark.parametrize("directed", [False, True])
def test_the_estimate_solves_the_papers_equations(window, directed):
    fit = wg.mle(LENGTHS / 2, region=LINE, n_nodes=400, truncate=window, directed=directed)
    inside = (LENGTHS / 2)[(window[0] <= LENGTHS / 2) & (window[1] >= LENGTHS / 2)]
    s = brentq(
        lambda s: line_moment(s, 1, *window) / line_moment(s, 0, *window) - inside.mean(), 0, 50
    )
    pairs, e, g = 79_800 * (1 + directed), len(inside), line_moment(s, 0, *window)
    assert (fit.s, fit.q) == pytest.approx((s, e / pairs / g), rel=1e-9)
    assert fit.llf == pytest.approx(
        e * np.log(fit.q) - s * inside.sum() + (pairs - e) * np.log1p(-e / pairs)
    )


def test_with_no_node_count_only_s_is_estimated():
    fit = wg.mle(LENGTHS / 2, region=LINE)
    g, first, second = (line_moment(fit.s, power) for power in range(3))
    assert fit.bse["distance"] ** -2 < len(LENGTHS) * (second / g - (first / g) ** 2)
    assert fit.llf == pytest.approx(-fit.s * LENGTHS.sum() / 2 - len(LENGTHS) * np.log(g))
    assert np.isnan(fit.q) and fit.tidy().iloc[0, 1:].isna().all() and fit.aic == 2 - 2 * fit.llf
    assert "nan" not in str(fit.summary())
    for use in (fit.simulate, lambda: fit.predict([0.1])):
        with pytest.raises(wg.UndefinedError, match="n_nodes="):
            use()


def test_the_node_count_brings_the_factor_c():
    model = wg.Waxman(FIT.s, FIT.q)
    factor = FIT.bse["distance"] ** 2 * model.fisher_information(400)
    assert factor == pytest.approx(model.variance_factor(400)) and factor > 1.05


@pytest.mark.parametrize("estimator", [wg.mle, wg.loglinear])
def test_with_no_node_count_the_error_is_that_of_the_fewest_nodes(estimator):
    bare = estimator(LENGTHS, region=SQUARE)
    fewest = next(
        n for n in range(2, 400) if n * (n - 1) / 2 * SQUARE.laplace(bare.s) > len(LENGTHS)
    )
    errors = [estimator(LENGTHS, region=SQUARE, n_nodes=n).bse["distance"] for n in (fewest, 400)]
    assert bare.bse["distance"] == pytest.approx(errors[0], rel=0.01) and errors[0] > errors[1]


@pytest.mark.parametrize(
    "arguments",
    [
        lambda: {"data": LENGTHS.tolist()},
        lambda: {"data": pd.Series(LENGTHS, dtype="Float64").sample(frac=1, random_state=0)},
        lambda: {"data": pd.DataFrame({"km": LENGTHS})},
        lambda: {"data": iter(np.array_split(LENGTHS, 2000))},
        lambda: {"data": np.array_split(LENGTHS, 3)},
        lambda: {"data": (float(length) for length in LENGTHS)},
        lambda: {"n_edges": len(LENGTHS), "mean_length": LENGTHS.mean()},
        lambda: {"data": LENGTHS, "sample": 10**6},
    ],
)
def test_every_form_of_lengths_gives_one_fit(arguments):
    fit = wg.mle(**arguments(), region=SQUARE, n_nodes=400)
    assert str(pickle.loads(pickle.dumps(fit)).summary()) == str(FIT.summary())
    np.testing.assert_allclose(fit.params, FIT.params, rtol=1e-12)


def test_chunks_take_constant_memory():
    tracemalloc.start()
    fit = wg.mle((np.resize(LENGTHS, 20 * len(LENGTHS)) for _ in range(1000)), region=SQUARE)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fit.s == pytest.approx(FIT.s) and fit.n_edges > 10**7 and peak < 3e6


def test_the_grid_is_the_mean_over_quantiles_and_tends_to_the_exact_fit():
    t = 1 - np.sqrt(1 - (np.arange(50) + 0.5) / 50)
    s = wg.mle(LENGTHS / 2, region=LINE, grid=50).s
    assert np.average(t, weights=np.exp(-s * t)) == pytest.approx(LENGTHS.mean() / 2, rel=1e-9)
    options = {"region": SQUARE, "n_nodes": 400, "truncate": (0.1, 0.7)}
    exact, coarse, fine = (
        wg.mle(LENGTHS, grid=grid, **options).params for grid in (None, 20, 2000)
    )
    assert (abs(fine - exact) < abs(coarse - exact) / 100).all()
    with pytest.raises(wg.EstimationError, match="larger grid"):
        wg.mle([1e-3, 2e-3], region=SQUARE, grid=1000)


@both
@pytest.mark.parametrize("truncate", [None, (0.1, 0.6)])
def test_an_empirical_region_gives_the_fit_of_the_network(estimator, truncate):
    region = wg.Empirical(NET.pairs()["distance"])
    fit = estimator(LENGTHS, region=region, n_nodes=400, truncate=truncate)
    expected = estimator(NET, truncate=truncate, cov_type="model")
    np.testing.assert_allclose(fit.params, expected.params, rtol=1e-8)
    np.testing.assert_allclose(fit.bse, expected.bse, rtol=0.03)


def test_very_steep_decay():
    assert wg.mle(n_edges=100, mean_length=2e-7, region=SQUARE).s == pytest.approx(1e7, rel=1e-6)


@pytest.mark.parametrize("n_nodes", [None, 10])
def test_long_links_give_no_decay_and_a_profile_interval(n_nodes):
    lengths = np.array([0.3, 0.4, 0.5, 0.2, 0.6])
    fit = wg.mle(lengths, region=LINE, n_nodes=n_nodes)
    assert (fit.s, fit.at_boundary, fit.pvalues["distance"]) == (0, True, 1)
    assert fit.llf == pytest.approx(fit.llnull, abs=1e-9)
    if n_nodes:
        assert fit.q == pytest.approx(5 / 45)
        return
    # Five links need n (n - 1) / 2 = 5 nodes, and on a line zeta is a tenth of the variance.
    level = chi2.ppf(0.95, 1) * (1 + 2 * ((1 + np.sqrt(41)) / 2 - 2) / 10)
    end = brentq(lambda s: 2 * (2 * s + 5 * np.log(line_moment(s, 0))) - level, 0, 20)
    assert fit.decay_params().loc["s"].tolist() == pytest.approx([0, 0, end], rel=5e-3)


def test_where_q_would_exceed_one_s_is_estimated_at_q_equal_one():
    fit = wg.mle(n_edges=30, mean_length=0.05, region=LINE, n_nodes=15)
    best = minimize_scalar(
        lambda s: 1.5 * s - 75 * np.log(1 - line_moment(s, 0)),
        bounds=(1, 50),
        options={"xatol": 1e-9},
    )
    assert (fit.q, fit.s, fit.llf) == (1, pytest.approx(best.x, rel=1e-6), pytest.approx(-best.fun))
    assert fit.at_boundary and "unbounded estimates" in " ".join(str(fit.summary()).split())


def test_loglinear_matches_numpy_with_the_lines_own_density():
    edges = np.linspace(0, 0.5, 9)
    links = np.histogram(LENGTHS / 2, edges)[0]
    mass, total = (np.array([line_moment(0, k, a, a + 1 / 16) for a in edges[:-1]]) for k in (0, 1))
    s = -np.polyfit(total / mass, np.log(links / mass), 1, w=np.sqrt(links))[0]
    fit = wg.loglinear(LENGTHS / 2, region=LINE, n_nodes=400, bins=edges)
    assert (fit.s, fit.q) == pytest.approx((s, len(LENGTHS) / 79_800 / line_moment(s, 0)), rel=1e-9)


@both
def test_units_change_nothing_else(estimator):
    km = estimator(LENGTHS, region=SQUARE, n_nodes=400, truncate=(0.1, 0.7))
    m = estimator(
        LENGTHS * 1000, region=wg.Square(1000, unit="m"), n_nodes=400, truncate=(100, 700)
    )
    np.testing.assert_allclose(
        [m.params, m.bse] * np.array([1, 1000]), [km.params, km.bse], rtol=1e-8
    )
    assert m.llf == pytest.approx(km.llf) and "s (per m)" in str(m.summary())


@both
def test_a_network_with_a_region_visits_no_pairs_until_llf_is_asked_for(estimator, monkeypatch):
    pairs, bare = NET.pairs(), estimator(LENGTHS, region=SQUARE, n_nodes=400)
    large = wg.Waxman.from_mean_degree(3, n=25_000, s=4).simulate(25_000, seed=0)
    with monkeypatch.context() as patch:
        patch.delattr(PairData, "exact")
        fit = estimator(large, region=SQUARE)
        assert "only if you ask" in str(fit.summary()) and np.isnan(fit.glance()["aic"][0])
        fit.plot()
    fit = estimator(NET, region=SQUARE)
    np.testing.assert_allclose(fit.params, bare.params, rtol=1e-12)
    assert fit.cov_type == "dyadic" and (fit.bse >= bare.bse * (1 - 1e-9)).all()
    assert fit.llf == pytest.approx(bernoulli(fit.predict(pairs), pairs["edge"]))
    assert estimator(NET, region=SQUARE, truncate=(0, 0.5)).nobs == (pairs["distance"] <= 0.5).sum()


@pytest.fixture(scope="module")
def graphs():
    model = wg.Waxman.from_mean_degree(20, n=250, s=1.5)
    return {
        d: [model.simulate(250, seed, directed=d) for seed in range(400)] for d in (False, True)
    }


@pytest.mark.parametrize(
    ("estimator", "directed", "options"),
    [
        (wg.mle, False, {}),
        (wg.mle, True, {}),
        (wg.mle, False, {"truncate": (0.2, 0.8)}),
        (wg.mle, False, {"truncate": (0.2, 0.8), "sample": 400, "seed": np.random.default_rng(0)}),
        (wg.loglinear, False, {"bins": 6}),
    ],
)
def test_standard_errors_match_the_spread_over_random_positions(
    graphs, estimator, directed, options
):
    fits = [estimator(net, region=SQUARE, cov_type="model", **options) for net in graphs[directed]]
    spread = np.std([fit.params for fit in fits], axis=0)
    np.testing.assert_allclose(np.mean([fit.bse for fit in fits], axis=0), spread, rtol=0.12)
    assert np.mean([fit.s for fit in fits]) == pytest.approx(1.5, abs=spread[1] / 3)


def test_dyadic_errors_from_the_links_notice_hubs():
    rng, fits, model = np.random.default_rng(0), [], []
    for _ in range(200):
        points, activity = rng.random((200, 2)), rng.lognormal(0, 0.8, 200)
        distance = np.linalg.norm(points[:, None] - points, axis=2)
        linked = np.triu(
            rng.random((200, 200)) < 0.05 * np.outer(activity, activity) * np.exp(-2 * distance), 1
        )
        net = wg.Network.from_matrix(linked, positions=points, directed=False)
        fits.append(wg.mle(net, region=SQUARE))
        model.append(wg.mle(net, region=SQUARE, cov_type="model").bse)
    spread = np.std([fit.params for fit in fits], axis=0)
    np.testing.assert_allclose(np.mean([fit.bse for fit in fits], axis=0), spread, rtol=0.2)
    assert not np.allclose(np.mean(model, axis=0), spread, rtol=0.2)


@pytest.mark.parametrize("estimator", [wg.mle, wg.loglinear])
@pytest.mark.parametrize(
    "region",
    [wg.Square(2), wg.Square(1.2), wg.Square(0.9), wg.Cube(1), wg.Rectangle(3, 0.2), wg.Line(1.5)],
)
def test_nodes_that_do_not_fill_the_region_refuse_it(estimator, region):
    with pytest.raises(wg.DataError, match="Leave out region="):
        estimator(NET, region=region)


def test_clustered_nodes_refuse_a_region_of_the_right_size():
    rng = np.random.default_rng(0)
    points = (rng.random((8, 2)).repeat(50, axis=0) + rng.normal(0, 0.01, (400, 2))).clip(0, 1)
    with pytest.raises(wg.DataError, match="not spread evenly"):
        wg.mle(waxman(400, points=points), region=SQUARE)


@pytest.mark.parametrize("region", [SQUARE, LINE, wg.Sphere(1), wg.Cube(1, dim=10), wg.Disk(2)])
@pytest.mark.parametrize("n", [8, 30, 300])
def test_nodes_that_were_drawn_from_a_region_accept_it(region, n):
    for seed in range(100):
        check_placement(region.space(region.sample(n, seed)), region)


def test_a_sample_of_ones_own_needs_the_full_count():
    fit = wg.mle(LENGTHS[::3], region=SQUARE, n_nodes=400, n_edges=len(LENGTHS))
    assert wg.Waxman(fit.s, fit.q).expected_links(400) == pytest.approx(len(LENGTHS))
    assert fit.bse["distance"] > 1.5 * FIT.bse["distance"] and "sampled" in str(fit.summary())


@pytest.mark.parametrize("n_nodes", [None, 10**6])
def test_plotted_rates_follow_the_curve_even_when_thinned(n_nodes):
    lengths = wg.Waxman.from_mean_degree(3, n=100_000, s=4).simulate(100_000, seed=0).lengths
    curve, dots = wg.mle(lengths, region=SQUARE, n_nodes=n_nodes).plot().axes[0].lines[:2]
    distance, rate = dots.get_xydata()[:15].T
    np.testing.assert_allclose(rate, np.interp(distance, *curve.get_data()), rtol=0.12)


@both
@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([], {}, "no lengths"),
        (iter([]), {}, "no lengths"),
        ([0.1, -0.2], {}, r"negative \(first: -0.2, at position 1"),
        ([0.1, None], {}, "missing"),
        (pd.Series([0.1, pd.NA], dtype="Float64"), {}, "missing"),
        (np.ma.array([0.1, 0.2], mask=[0, 1]), {}, "missing"),
        ([0.1, np.inf], {}, "infinite"),
        (["near", "far"], {}, "numbers"),
        ([0, -0.0], {}, "All lengths are zero"),
        ([0.1, 350], {}, r"350 \(at position 1\).*diameter is 1.41421.*different units"),
        ([0.1] * 7, {"n_nodes": 4}, r"more links \(7\) than pairs \(6"),
        ([0.1] * 7, {"n_edges": 4}, "counts all the links"),
        ([0.1], {"n_nodes": 2.5}, "whole number"),
        (LENGTHS, {"region": None}, "region="),
        (LENGTHS, {"cov_type": "dyadic"}, "whole Network"),
        (NET.pairs(), {}, "frame of pairs needs no region"),
        (NET, {"region": wg.Square(1, "manhattan")}, "same metric="),
        (NET.to_networkx(), {}, "from_networkx"),
        (NET, {"n_nodes": 400}, "Leave them out"),
        (NET, {"region": None, "directed": True}, "Without region="),
        (wg.datasets.load("uunet"), {"region": wg.Disk(3000, unit="miles")}, "one unit"),
    ],
)
def test_bad_lengths(estimator, data, options, message):
    with pytest.raises(wg.DataError, match=message):
        estimator(data, **{"region": SQUARE} | options)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"mean_length": 0.2}, wg.DataError, "both n_edges= and mean_length="),
        ({"data": LENGTHS, "mean_length": 0.2}, wg.DataError, "either the lengths"),
        ({"data": iter([LENGTHS]), "sample": 5}, wg.DataError, "sample="),
        ({"data": [0.1] * 6, "n_nodes": 4}, wg.EstimationError, "All 6 pairs"),
        ({"data": [0.1], "truncate": (0.5, 1)}, wg.EstimationError, "no links within"),
    ],
)
def test_bad_combinations(arguments, error, message):
    with pytest.raises(error, match=message):
        wg.mle(**arguments, region=SQUARE)
