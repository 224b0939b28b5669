from dataclasses import replace

import numpy as np
import pytest
from curve_oracle import LOG_CURVES
from scipy import integrate, stats
from scipy.spatial.distance import cdist

import waxglm as wg


def over_line(function):
    """Integrate against the distance density of the unit line."""
    return integrate.quad(lambda t: function(t) * 2 * (1 - t), 0, 1, epsabs=1e-13)[0]


@pytest.mark.parametrize(("link", "q"), [("log", 0.4), ("cloglog", 3.0)])
def test_theory_matches_quadrature_on_the_line(link, q):
    model = wg.Waxman(5, q, region=wg.Line(1), link=link)

    def p(t, s=5, q=q):
        return q * np.exp(-s * t) if link == "log" else 1 - np.exp(-q * np.exp(-s * t))

    mean = over_line(p)
    assert model.probability([0, 0.3]) == pytest.approx([p(0), p(0.3)])
    assert model.mean_degree(101) == pytest.approx(100 * mean)
    assert model.expected_links(101, directed=True) == pytest.approx(2 * model.expected_links(101))
    assert model.mean_length() == pytest.approx(over_line(lambda t: t * p(t)) / mean)
    assert model.length_pdf(0.25) == pytest.approx(1.5 * p(0.25) / mean)
    assert model.divergence() == pytest.approx(over_line(lambda t: np.log(mean / p(t))))

    def gradient(t):
        return (
            np.array([p(t, q=q + 1e-6) - p(t, q=q - 1e-6), p(t, 5 + 1e-6) - p(t, 5 - 1e-6)]) / 2e-6
        )

    information = integrate.quad_vec(
        lambda t: np.outer(gradient(t), gradient(t)) / p(t) * 2 * (1 - t), 0, 1, epsrel=1e-7
    )[0]
    assert model.cramer_rao(101) ** 2 == pytest.approx(
        np.linalg.inv(5050 * information)[1, 1], rel=1e-6
    )


@pytest.mark.parametrize("link", ["log", "cloglog"])
@pytest.mark.parametrize(
    "region", [wg.Rectangle(2, 5), wg.Cube(3, metric="manhattan"), wg.Sphere(2)], ids=repr
)
def test_large_s_forms_are_the_limits(region, link):
    model = wg.Waxman(1e5, 0.9, region=region, link=link)
    assert model.mean_degree(50, large_s=True) == pytest.approx(
        model.mean_degree(50), rel=1e-4, abs=0
    )
    assert model.mean_length(large_s=True) == pytest.approx(model.mean_length(), rel=1e-4)
    assert model.divergence(large_s=True) == pytest.approx(model.divergence(), abs=1e-4)


def test_large_s_forms_in_the_plane():
    model = wg.Waxman(7, 0.5, region=wg.Square(3))
    assert model.mean_length(large_s=True) == pytest.approx(2 / 7)
    assert model.mean_degree(11, large_s=True) == pytest.approx(5 * 2 * np.pi / (9 * 49))
    assert model.divergence(large_s=True) == pytest.approx(
        7 * 3 * 0.5214054332 + np.log(2 * np.pi / 441)
    )


def test_no_decay_is_the_erdos_renyi_graph():
    model = wg.Waxman(0, 0.1)
    assert (model.mean_degree(101), model.divergence()) == pytest.approx((10, 0), abs=1e-12)
    assert wg.Waxman.from_alpha_beta(alpha=model.alpha, beta=model.beta) == model


@pytest.mark.parametrize(("link", "degree"), [("log", 3), ("cloglog", 3), ("cloglog", 90)])
def test_from_mean_degree(link, degree):
    model = wg.Waxman.from_mean_degree(degree, n=100, s=4, link=link)
    assert model.mean_degree(100) == pytest.approx(degree, rel=1e-10)


def test_alpha_and_beta_follow_networkx():
    model = wg.Waxman.from_alpha_beta(alpha=0.1, beta=0.4, region=wg.Rectangle(3, 4))
    assert model.probability(2) == pytest.approx(0.4 * np.exp(-2 / (0.1 * 5)))
    assert (model.alpha, model.beta) == pytest.approx((0.1, 0.4))
    with pytest.raises(TypeError):
        wg.Waxman.from_alpha_beta(0.1, 0.4)


@pytest.mark.parametrize(
    ("region", "ratio"), [(wg.Square(7), 0.11487), (wg.Line(1), 0.1), (wg.Sphere(1), 0)], ids=repr
)
def test_the_variance_factor_with_no_decay(region, ratio):
    model = wg.Waxman.from_mean_degree(30, n=10**5, s=0, region=region)
    assert model.variance_factor(10**5) == pytest.approx(1 + 60 * ratio, rel=0.01)


@pytest.mark.parametrize(
    "region",
    [wg.Disk(1), wg.Cube(1, metric="chebyshev"), wg.Polygon([(0, 0), (2, 0), (0.5, 0.5), (0, 2)])],
    ids=repr,
)
def test_the_variance_factor_matches_a_double_sum(region):
    model = wg.Waxman.from_mean_degree(30, n=10**5, s=2, region=region)
    distance = cdist(
        region.sample(3000, 1), region.sample(3000, 2), getattr(region, "metric", "euclidean")
    )
    weight = np.exp(-2 * distance)
    excess = distance - np.average(distance, weights=weight)
    zeta = ((weight * excess).mean(axis=1) / weight.mean()).var()
    assert model.variance_factor(10**5) == pytest.approx(
        1 + 60 * zeta / np.average(excess**2, weights=weight), rel=0.08
    )


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    "region",
    [
        wg.Line(2),
        wg.Square(1, "manhattan"),
        wg.Ball(0.5, 4),
        wg.Sphere(0.5),
        wg.Sphere(0.5, 3, "euclidean"),
        wg.Polygon([(0, 0), (2, 0), (0.3, 0.3), (0, 2)]),
    ],
    ids=repr,
)
def test_simulated_graphs_have_the_models_degree_and_lengths(region, directed):
    model = wg.Waxman.from_mean_degree(1, n=30_000, s=12, region=region)
    net = model.simulate(30_000, seed=1, directed=directed)
    assert net.n_edges == pytest.approx(model.expected_links(30_000, directed=directed), rel=0.035)
    grid = np.linspace(0, region.diameter, 20_001)
    cdf = integrate.cumulative_trapezoid(model.length_pdf(grid), grid, initial=0)
    assert stats.kstest(net.lengths, lambda t: np.interp(t, grid, cdf)).pvalue > 1e-3
    rebuilt = wg.Network(net.nodes, net.edges, directed=directed, metric=net.metric)
    assert rebuilt.lengths.equals(net.lengths)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: wg.Waxman(0.02, 4), r"q=4 .*at most 1.*\(s, q\)"),
        (lambda: wg.Waxman(-1, 0.5), "s=-1"),
        (lambda: wg.Waxman(1, 0), "q=0"),
        (lambda: wg.Waxman(1, 0.5, region="square"), "region must be a shape"),
        (lambda: wg.Waxman.from_alpha_beta(alpha=0.2, beta=3), "BRITE"),
        (lambda: wg.Waxman.from_mean_degree(3, n=1000, s=100), "q = 1 gives only 0.6118"),
        (lambda: wg.Waxman.from_mean_degree(9, n=10, s=1, link="cloglog"), "out of reach"),
        (
            lambda: wg.Waxman.from_alpha_beta(alpha=0.2, beta=0.4).simulate(
                wg.datasets.load("uunet")
            ),
            "Empirical",
        ),
        (lambda: wg.Waxman(1, 0.5).simulate(1), "n=1 must"),
        (lambda: wg.Waxman(1, 0.5).simulate(10**7), "about 15,296,6.* limit is 50,000,000"),
        (
            lambda: wg.Waxman(1, 1).simulate(wg.Waxman(1, 1e-9).simulate(10**5)),
            "at least .* limit is",
        ),
        (
            lambda: wg.Waxman(1, 1, region=wg.Disk(1, unit="miles")).simulate(
                wg.datasets.load("iinet")
            ),
            "one unit",
        ),
    ],
)
def test_bad_models(make, message):
    with pytest.raises(wg.DataError, match=message):
        make()


@pytest.mark.parametrize("name", LOG_CURVES)
def test_every_curve_has_its_theory_and_its_simulator(name):
    extra = (
        {"shape": 2.5}
        if name in ("stretched", "power", "hill")
        else {"end": 0.25}
        if name == "cutoff"
        else {}
    )
    model = wg.SERN(name, q=0.3, scale=0.2, region=wg.Line(1), **extra)
    t = (np.arange(100_000) + 0.5) / 100_000
    with np.errstate(all="ignore"):
        p = 0.3 * np.exp(LOG_CURVES[name](t, 0.2, extra.get("end", 2.5)))
    density = 2 * (1 - t) * p
    assert model.mean_degree(2) == pytest.approx(density.mean(), 1e-6)
    assert model.mean_length() == pytest.approx(np.average(t, weights=density), 1e-6)
    np.testing.assert_allclose(
        model.length_pdf(t[::999]), density[::999] / density.mean(), 1e-6, 1e-12
    )
    sparse = wg.SERN.from_mean_degree(
        3, n=20_000, decay=name, scale=0.2, region=wg.Line(1), **extra
    )
    lengths = sparse.simulate(20_000, 1).lengths
    assert abs(len(lengths) - 30_000) < 700
    assert (
        stats.kstest(lengths, lambda x: np.interp(x, t, np.cumsum(density) / density.sum())).pvalue
        > 0.001
    )
    if name != "threshold":
        fit = wg.mle(lengths, region=wg.Line(1), n_nodes=20_000, decay=name)
        relative = sparse.cramer_rao(20_000) * sparse.variance_factor(20_000) ** 0.5 / 0.2
        assert fit.bse.iloc[1] / getattr(fit, "s", 1) == pytest.approx(relative, 0.15)


def test_waxman_is_the_exponential_case():
    model, same = wg.Waxman(4, 0.2), wg.SERN("exponential", q=0.2, scale=0.25)
    assert (
        isinstance(model, wg.SERN)
        and model.scale == 0.25
        and replace(model, s=5) == wg.Waxman(5, 0.2)
    )
    assert model.simulate(300, 1).edges.equals(same.simulate(300, 1).edges)
    assert same.cramer_rao(300) == pytest.approx(model.cramer_rao(300) / 16)
    assert wg.SERN(lambda d, r: np.exp(-d / r), q=0.2, scale=0.25).mean_length() == pytest.approx(
        model.mean_length()
    )
    with pytest.raises(wg.DataError, match="Give shape="):
        wg.SERN("hill", q=0.2, scale=1)
