"""The fast path and the blockwise route give what the pair frame gives."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from support import assert_same_fit, every_estimator, waxman, waxman_tables

import waxglm as wg
from waxglm.fitting import from_summary, pair_fit, routes, rows
from waxglm.pairs.blocks import PairSet

NET = waxman(300, q=0.2)
PAIRS = NET.pairs()
RNG = np.random.default_rng(1)
GRID = np.indices((18, 18)).reshape(2, -1).T.astype(float)
HARD = {
    "directed": lambda: waxman(200, directed=True),
    "steep": lambda: waxman(400, s=60, q=1),
    "boundary": lambda: waxman(250, s=8, q=1.6),
    "co-located": lambda: waxman(300, q=0.6, points=RNG.random((60, 2)).repeat(5, axis=0)),
    "lattice": lambda: waxman(324, s=1, q=2, points=GRID),
    "jittered": lambda: waxman(324, s=1.5, q=4.6, points=GRID + RNG.normal(0, 2e-3, GRID.shape)),
    "far clusters": lambda: waxman(300, points=RNG.random((300, 3)) + 1e5 * (GRID[:300, :1] % 3)),
}
HARD = {name: make() for name, make in HARD.items()}


@every_estimator
@pytest.mark.parametrize("truncate", [None, (0.1, 0.6)])
def test_the_fast_path_matches_the_frame_and_visits_no_block(estimator, truncate, monkeypatch):
    expected = estimator(PAIRS, truncate=truncate)
    monkeypatch.delattr(PairSet, "block")
    fit = estimator(NET, truncate=truncate)
    assert fit.route == "summary"
    assert_same_fit(fit, expected)
    assert str(fit.summary()) == str(expected.summary())
    fit.plot()


@every_estimator
@pytest.mark.parametrize("name", HARD)
def test_hard_networks(estimator, name):
    fit = estimator(HARD[name])
    assert fit.route == "summary"
    assert_same_fit(fit, estimator(HARD[name].pairs()))


@pytest.mark.parametrize("metric", ["great_circle", "wgs84", "manhattan", "chebyshev"])
def test_other_metrics(metric):
    nodes, edges = waxman_tables(250)
    net = wg.Network(nodes.assign(x=nodes.x * 300, y=nodes.y * 160 - 80), edges, metric=metric)
    assert_same_fit(wg.mle(net), wg.mle(net.pairs()))


@pytest.mark.parametrize(
    ("terms", "route"),
    [
        ("1", "summary"),
        ("distance - 1", "summary"),
        ("log(distance)", "summary"),
        ("distance + I(distance**2) + np.sqrt(distance)", "summary"),
        ("distance * I(distance > 0.3)", "summary"),
        ("distance + I((distance > 0.3) & (distance <= 0.302))", "summary"),
        ("np.minimum(distance, 0.3)", "summary"),
        ("log(abs(distance - 0.3))", "summary"),
        ("standardize(distance)", "summary"),
        ("bs(distance, df=5)", "summary"),
        ("bs(distance, df=3, degree=0)", "summary"),
        ("cr(distance, df=4, constraints='center')", "summary"),
        ("np.floor(4 * distance)", "exact"),
        ("np.sin(400 * distance)", "exact"),
        ("I(distance - distance.mean())", "exact"),
        ("C(pd.qcut(distance, 3, labels=False))", "exact"),
        ("distance + I(group_source == group_target) + log(size_source * size_target)", "exact"),
    ],
)
def test_any_formula_gets_the_answer_of_the_frame(terms, route, small_blocks):
    fit = wg.glm(f"edge ~ {terms}", NET)
    assert fit.route == route
    assert_same_fit(fit, wg.glm(f"edge ~ {terms}", PAIRS))


@pytest.mark.parametrize("step", ["> 2", ">= 2", "== 2"])
def test_a_step_on_a_distance_that_many_pairs_share(step):
    formula, net = f"edge ~ distance + I(distance {step})", HARD["lattice"]
    assert_same_fit(wg.glm(formula, net), wg.glm(formula, net.pairs()))


def test_a_summary_that_stays_rough_gives_way_to_the_exact_route(monkeypatch):
    monkeypatch.setattr(pair_fit, "_MOST_PASSES", 1)
    formula = "edge ~ log(abs(distance - 0.3))"
    fit = wg.glm(formula, NET)
    assert fit.route == "exact"
    assert_same_fit(fit, wg.glm(formula, PAIRS), 1e-8)


def test_blocks_too_large_to_keep_are_made_again(monkeypatch, small_blocks):
    formula = "edge ~ distance + I(size_source + size_target)"
    expected = wg.glm(formula, PAIRS, link="cloglog")
    monkeypatch.setattr(rows, "_CACHE_BYTES", 0)
    assert_same_fit(wg.glm(formula, NET, link="cloglog"), expected, 1e-8)


@pytest.mark.parametrize("term", ["center(distance)", "bs(distance, df=5)"])
def test_a_large_network_learns_centres_and_knots_from_its_quantiles(term, monkeypatch):
    monkeypatch.setattr(from_summary, "MAX_LESSON_PAIRS", 0)
    fit, expected = wg.glm(f"edge ~ {term}", NET), wg.glm(f"edge ~ {term}", PAIRS)
    assert (abs(fit.params - expected.params) < 0.01 * expected.bse).all()


def test_the_fast_path_holds_far_less_than_a_byte_per_pair():
    n = 6000
    nodes = pd.DataFrame(np.random.default_rng(0).random((n, 2)), columns=["x", "y"])
    net = wg.Network(nodes, pd.DataFrame({"source": range(n - 1), "target": range(1, n)}))
    wg.glm("edge ~ distance", NET)
    tracemalloc.start()
    fit = wg.glm("edge ~ distance", net)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < fit.nobs / 2


@pytest.mark.parametrize(
    ("n", "terms", "options", "limit"),
    [
        (40_000, "distance", {"node_effects": True}, "500,000,000"),
        (7000, "I(distance - distance.mean())", {}, "20,000,000"),
    ],
)
def test_sizes_past_the_limits_are_refused(n, terms, options, limit):
    net = wg.Network(pd.DataFrame({"x": range(n)}), pd.DataFrame({"source": [0], "target": [2]}))
    with pytest.raises(wg.DataError, match=f"at most {limit}"):
        wg.glm(f"edge ~ {terms}", net, **options)


@pytest.mark.parametrize("link", ["log", "cloglog"])
def test_a_start_from_a_sample_ends_at_the_same_optimum(link, monkeypatch, small_blocks):
    formula, net = "edge ~ distance + total(log(size))", HARD["boundary"]
    monkeypatch.setattr(routes, "PILOT_FROM_PAIRS", 0)
    monkeypatch.setattr(routes, "LEAST_SAMPLE", 5000)
    assert_same_fit(wg.glm(formula, net, link=link), wg.glm(formula, net.pairs(), link=link), 1e-6)


@pytest.mark.parametrize("terms", ["bs(distance, df=4)", "bs(absdiff(size), df=4) + distance"])
def test_splines_on_many_pairs_learn_their_knots_from_random_ones(terms, monkeypatch, small_blocks):
    monkeypatch.setattr(routes, "MAX_PAIR_ROWS", 0)
    formula = f"edge ~ {terms} + same(group)"
    fit, expected = wg.glm(formula, NET), wg.glm(formula, PAIRS)
    assert (abs(fit.params - expected.params) < 0.02 * expected.bse).all()


@pytest.mark.parametrize("seed", range(6))
def test_rounding_leaves_no_great_circle_outside_a_spline(seed):
    nodes, edges = waxman_tables(210, seed=seed)
    net = wg.Network(nodes.assign(lon=nodes.x * 100, lat=nodes.y * 60), edges)
    assert wg.glm("edge ~ bs(distance, df=4)", net).route == "summary"


def test_a_small_fit_loads_neither_numba_nor_matplotlib():
    code = (
        "import sys, waxglm as wg; str(wg.mle(wg.datasets.load('uunet')).summary());"
        "sys.exit(bool({'numba', 'matplotlib', 'networkx'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
