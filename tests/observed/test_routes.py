"""Tiles give what the pair frame gives."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from support import assert_same_fit, bernoulli, every_estimator, waxman, waxman_tables

import waxglm as wg
from waxglm.pairs.blocks import PairSet
from waxglm.pairs.tiles import Tiles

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
def test_tiles_match_the_frame_and_list_no_pairs(estimator, truncate, monkeypatch):
    expected = estimator(PAIRS, truncate=truncate)
    monkeypatch.delattr(PairSet, "block")
    fit = estimator(NET, truncate=truncate)
    assert fit.route == "exact"
    assert_same_fit(fit, expected)
    assert str(fit.summary()) == str(expected.summary())
    fit.plot()


@every_estimator
@pytest.mark.parametrize("name", HARD)
def test_hard_networks(estimator, name):
    fit = estimator(HARD[name])
    assert fit.route == "exact"
    assert_same_fit(fit, estimator(HARD[name].pairs()))


@pytest.mark.parametrize("metric", ["great_circle", "wgs84", "manhattan", "chebyshev"])
def test_other_metrics(metric):
    nodes, edges = waxman_tables(250)
    net = wg.Network(nodes.assign(x=nodes.x * 300, y=nodes.y * 160 - 80), edges, metric=metric)
    assert_same_fit(wg.mle(net), wg.mle(net.pairs()))


@pytest.mark.parametrize(
    ("terms", "compiled"),
    [
        ("1", True),
        ("distance - 1", True),
        ("log(distance)", True),
        ("distance + I(distance**2) + np.sqrt(distance)", True),
        ("distance * I(distance > 0.3)", True),
        ("distance + I((distance > 0.3) & (distance <= 0.302))", True),
        ("np.minimum(distance, 0.3)", True),
        ("log(abs(distance - 0.3))", True),
        ("standardize(distance)", True),
        ("bs(distance, df=5)", True),
        ("bs(distance, df=3, degree=0)", True),
        ("cr(distance, df=4, constraints='center')", True),
        ("np.floor(4 * distance)", True),
        ("np.sin(400 * distance)", False),
        ("I(distance - distance.mean())", False),
        ("C(pd.qcut(distance, 3, labels=False))", False),
        ("distance + absdiff(log(size)) * same(group) + total(bs(size, df=3))", True),
        ("I(1 / (1 + distance**1.7)) + np.clip(distance, 0.2, 0.6) + np.tanh(distance)", True),
        (
            "np.where(distance > .2, log10(distance), 0) + I(~(distance < .5) | (distance < .1))",
            True,
        ),
        ("distance * C(np.floor(3 * np.minimum(distance, 0.9)) + 0 * total(size))", True),
        ("distance + np.maximum(size_source, size_target) + offset(total(log(size)) / 9)", True),
        ("cc(distance, df=3, constraints='center') + center(absdiff(size))", True),
        ("pd.cut(distance, [0, 0.2, 0.5, 2])", False),
        ("distance + I(group_source == group_target) + log(size_source * size_target)", True),
    ],
)
def test_any_formula_gets_the_answer_of_the_frame(terms, compiled, monkeypatch):
    expected = wg.glm(f"edge ~ {terms}", PAIRS)
    if compiled:
        monkeypatch.delattr(Tiles, "_total_of_rows")
    fit = wg.glm(f"edge ~ {terms}", NET)
    assert fit.route == "exact"
    assert_same_fit(fit, expected)


@pytest.mark.parametrize("step", ["> 2", ">= 2", "== 2"])
def test_a_step_on_a_distance_that_many_pairs_share(step):
    formula, net = f"edge ~ distance + I(distance {step})", HARD["lattice"]
    assert_same_fit(wg.glm(formula, net), wg.glm(formula, net.pairs()))


@pytest.mark.parametrize(
    "term", ["center(distance)", "bs(distance, df=5)", "bs(absdiff(size), df=4) + distance"]
)
def test_a_large_network_learns_centres_and_knots_from_a_spread_of_its_pairs(term):
    net = waxman(1100, q=0.03)
    fit, expected = (wg.glm(f"edge ~ {term}", data) for data in (net, net.pairs()))
    assert (abs(fit.params - expected.params) < 0.01 * expected.bse).all()
    np.testing.assert_allclose(fit.predict(net), expected.predict(), rtol=0.01)


def test_a_fit_holds_far_less_than_a_byte_per_pair():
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
        (7000, "I(distance - distance.mean())", {}, "20,000,000"),
    ],
)
def test_sizes_past_the_limits_are_refused(n, terms, options, limit):
    net = wg.Network(pd.DataFrame({"x": range(n)}), pd.DataFrame({"source": [0], "target": [2]}))
    with pytest.raises(wg.DataError, match=f"at most {limit}"):
        wg.glm(f"edge ~ {terms}", net, **options)


@pytest.mark.parametrize("link", ["log", "cloglog"])
def test_a_start_from_a_sample_ends_at_the_same_optimum(link):
    formula, net = "edge ~ distance + total(log(size))", waxman(900, s=30, q=1.6)
    fit, pairs = wg.glm(formula, net, link=link), net.pairs()
    x = np.column_stack(
        [
            np.ones(len(pairs)),
            pairs["distance"],
            np.log(pairs["size_source"] * pairs["size_target"]),
        ]
    )
    rate = np.exp(x @ fit.params)
    assert fit.llf == pytest.approx(
        bernoulli(np.minimum(rate, 1) if link == "log" else -np.expm1(-rate), pairs["edge"])
    )
    assert_same_fit(fit, wg.glm(formula, pairs, link=link), 1e-4)
    assert (abs(fit.params - wg.glm(formula, pairs, link=link).params) < 1e-6 * fit.bse).all()


@pytest.mark.parametrize("seed", range(6))
def test_rounding_leaves_no_great_circle_outside_a_spline(seed):
    nodes, edges = waxman_tables(210, seed=seed)
    net = wg.Network(nodes.assign(lon=nodes.x * 100, lat=nodes.y * 60), edges)
    assert wg.glm("edge ~ bs(distance, df=4)", net).route == "exact"


def test_a_small_fit_loads_neither_numba_nor_matplotlib():
    code = (
        "import sys, waxglm as wg; str(wg.mle(wg.datasets.load('uunet')).summary());"
        "sys.exit(bool({'numba', 'matplotlib', 'networkx'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
