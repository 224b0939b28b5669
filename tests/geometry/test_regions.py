import pickle

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.spatial.distance import pdist
from support import SHARED, needs_shared, waxman

import waxglm as wg

ELL = wg.Polygon([(0, 0), (2, 0), (2, 1), (1, 1), (1, 2), (0, 2)])
ANGLES = np.linspace(0, 2 * np.pi, 14, endpoint=False)
STAR = wg.Polygon(np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]) * np.tile([[1], [0.3]], (7, 1)))
SHAPES = [
    wg.Line(2),
    wg.Square(3),
    wg.Rectangle(1, 0.01),
    wg.Rectangle(2, 1, "manhattan"),
    wg.Rectangle(1, 3, "chebyshev"),
    wg.Disk(2),
    wg.Cube(2),
    wg.Cube(1, dim=6),
    wg.Cube(1, dim=4, metric="manhattan"),
    wg.Cube(1, dim=3, metric="chebyshev"),
    wg.Ball(1, dim=1),
    wg.Ball(2, dim=40),
    wg.Sphere(2),
    wg.Sphere(1, dim=1),
    wg.Sphere(1, dim=1, metric="euclidean"),
    wg.Sphere(3, dim=5, metric="euclidean"),
    ELL,
    STAR,
]
every_shape = pytest.mark.parametrize("region", SHAPES, ids=repr)
RATES = np.array([0, 1, 4, 30, 1e3, 1e6])


@needs_shared
def test_the_reference_values():
    rows = pd.read_csv(SHARED / "reference/regions.csv")
    assert len(rows) == 70
    regions = {
        "Line(1)": wg.Line(1),
        "Square(1)": wg.Square(1),
        "Square(10)": wg.Square(10),
        "Rectangle(1, 2)": wg.Rectangle(1, 2),
        "Disk(0.5)": wg.Disk(0.5),
        "Cube(1)": wg.Cube(1),
        **{
            f'Rectangle(1, 2, metric="{m}")': wg.Rectangle(1, 2, metric=m)
            for m in ("manhattan", "chebyshev")
        },
        **{f"Ball(1, dim={dim})": wg.Ball(1, dim=dim) for dim in (3, 5)},
    }
    for metric in ("euclidean", "great_circle"):
        regions[f'Sphere(1, metric="{metric}")'] = wg.Sphere(1, metric=metric)
        regions[f'Sphere(1, dim=3, metric="{metric}")'] = wg.Sphere(1, dim=3, metric=metric)
    for row in rows.itertuples():
        region = regions[row.region]
        g, first, second = (region.laplace(row.s, order) for order in range(3))
        ours = g, wg.Waxman(row.s, 1, region=region).mean_length(), second / g - (first / g) ** 2
        assert ours == pytest.approx(
            (row.laplace, row.mean_length, row.var_length), rel=1e-6, abs=0
        )


@pytest.mark.parametrize("s", [1e-3, 1, 50, 1e4, 1e6])
@pytest.mark.parametrize(
    ("region", "transform"),
    [
        (wg.Line(1), lambda s: 2 * (s - 1 + mp.exp(-s)) / s**2),
        (wg.Cube(1, dim=5, metric="manhattan"), lambda s: (2 * (s - 1 + mp.exp(-s)) / s**2) ** 5),
        (wg.Sphere(1), lambda s: (1 + mp.exp(-mp.pi * s)) / (2 * (1 + s**2))),
        (
            wg.Sphere(0.5, 1, "euclidean"),
            lambda s: (
                mp.quad(lambda a: mp.exp(-s * mp.sin(a)), [0, min(50 / s, 1), mp.pi / 2])
                * 2
                / mp.pi
            ),
        ),
    ],
    ids=["line", "manhattan", "sphere", "circle"],
)
def test_transforms_and_derivatives_match_closed_forms(region, transform, s):
    with mp.workdps(30):
        expected = [float(mp.diff(transform, mp.mpf(s), order)) for order in range(3)]
    assert [region.laplace(s, order) for order in range(3)] == pytest.approx(
        expected, rel=1e-9, abs=0
    )


@pytest.mark.parametrize("s", [100, 1e4, 1e6])
def test_steep_transforms_match_the_exact_series(s):
    pi = np.pi
    assert wg.Square(1).laplace(s) * s**2 == pytest.approx(2 * pi - 16 / s + 12 / s**2, rel=1e-10)
    cube = 8 * pi - 36 * pi / s + 192 / s**2 - 120 / s**3
    assert wg.Cube(1).laplace(s) * s**3 == pytest.approx(cube, rel=1e-10)


@every_shape
def test_the_large_s_form_is_the_limit(region):
    s = 1e6 / region.diameter
    assert region.laplace(s) / region.laplace(s, large_s=True) == pytest.approx(1, abs=1e-3)
    assert region.laplace(0) == pytest.approx(1, abs=1e-7)


@every_shape
def test_sampled_points_have_the_regions_distances(region):
    a, b = region.sample(20_000, seed=1), region.sample(20_000, seed=2)
    metric = getattr(region, "metric", "euclidean")
    if metric == "great_circle":
        distance = region.radius * np.arccos((a * b).sum(axis=1) / region.radius**2)
    else:
        distance = np.linalg.norm(
            a - b, {"manhattan": 1, "chebyshev": np.inf}.get(metric, 2), axis=1
        )
    assert stats.kstest(distance, region.cdf).pvalue > 1e-3
    assert region.mean() == pytest.approx(distance.mean(), abs=4 * stats.sem(distance))
    assert distance.max() <= region.diameter
    np.testing.assert_array_equal(region.sample(20_000, seed=1), a)


@every_shape
def test_pdf_cdf_and_quantile_agree(region):
    p = np.array([1e-9, 0.05, 0.5, 0.9])
    t = region.quantile(p)
    np.testing.assert_allclose(region.cdf(t), p, rtol=1e-8)
    grid = np.linspace(t[1], t[3], 20_001)
    assert integrate.simpson(region.pdf(grid), x=grid) == pytest.approx(0.85, rel=1e-5)
    outside = [-1, 1.01 * region.diameter, np.inf]
    assert (region.pdf(outside).tolist(), region.cdf(outside).tolist()) == ([0, 0, 0], [0, 1, 1])
    assert region.quantile([0, 1]).tolist() == [0, region.diameter]


@pytest.mark.parametrize("region", [*SHAPES, wg.Empirical([0, 1, 2, 2.5])], ids=repr)
def test_resizing_only_changes_the_unit(region):
    larger = pickle.loads(pickle.dumps(region)).with_diameter(1000 * region.diameter)
    assert type(larger) is type(region)
    np.testing.assert_allclose(
        larger.laplace(RATES[:5] / 1000), region.laplace(RATES[:5]), rtol=1e-8
    )


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "great_circle"])
@pytest.mark.parametrize("n", [20, 400])
def test_a_networks_diameter_is_its_largest_distance(n, metric):
    simulated = waxman(n)
    net = wg.Network(simulated.nodes, simulated.edges, metric=metric)
    assert net.diameter == pytest.approx(net.pairs()["distance"].max(), rel=1e-12)


def test_a_regions_size_from_the_nodes_or_the_longest_link():
    net = wg.Waxman(s=2, q=0.1, region=wg.Disk(5)).simulate(3000, seed=0)
    assert wg.Disk().with_diameter(net.diameter).radius == pytest.approx(5, rel=0.005)
    assert wg.Disk().with_diameter(net.lengths.max()).radius == net.lengths.max() / 2 < 4.5


def test_a_turned_and_shifted_polygon_matches_the_rectangle():
    turn = np.array([[0.6, 0.8], [-0.8, 0.6]])
    closed = np.array([(0, 0), (0, 1), (2, 1), (3, 1), (3, 0), (0, 0)]) @ turn + 1e3
    np.testing.assert_allclose(
        wg.Polygon(closed).laplace(RATES), wg.Rectangle(3, 1).laplace(RATES), 1e-6
    )


def test_a_concave_polygon_matches_a_sum_over_its_three_squares():
    same = wg.Square(1).laplace(RATES)
    beside = 2 * wg.Rectangle(2, 1).laplace(RATES) - same
    diagonal = 4 * wg.Square(2).laplace(RATES) - same - 2 * beside
    np.testing.assert_allclose(ELL.laplace(RATES), (3 * same + 4 * beside + 2 * diagonal) / 9, 1e-6)


def test_the_equilateral_triangle_has_its_known_mean():
    triangle = wg.Polygon([(0, 0), (1, 0), (0.5, np.sqrt(3) / 2)])
    assert triangle.mean() == pytest.approx(1 / 5 + 3 * np.log(3) / 20, rel=1e-6)


def test_an_irregular_polygon_has_the_exact_second_moment():
    rng = np.random.default_rng(0)
    angles = (np.arange(25) + rng.random(25)) * 2 * np.pi / 25
    x, y = np.array([np.cos(angles), np.sin(angles)]) * rng.uniform(0.1, 1, 25)
    u, v = np.roll(x, -1), np.roll(y, -1)
    share = (x * v - u * y) / (x * v - u * y).sum()
    centre = np.array([share @ (x + u), share @ (y + v)]) / 3
    square = share @ (x * x + x * u + u * u + y * y + y * v + v * v) / 6
    polygon = wg.Polygon(np.column_stack([x, y]))
    assert polygon.laplace(0, 2) == pytest.approx(2 * (square - centre @ centre), rel=1e-6)


def test_empirical_is_exact_on_its_distances():
    distances = pdist(np.random.default_rng(0).random((60, 2)))
    region = wg.Empirical(pd.Series(distances))
    assert region.laplace(3, 1) == pytest.approx(-(distances * np.exp(-3 * distances)).mean())
    assert (region.mean(), region.cdf(0.4)) == pytest.approx(
        (distances.mean(), (distances <= 0.4).mean())
    )
    assert region.quantile(0.5) == np.sort(distances)[len(distances) // 2 - 1]
    grid = np.linspace(0, region.diameter, 100_001)
    assert integrate.trapezoid(region.pdf(grid), grid) == pytest.approx(1, abs=1e-3)
    with pytest.raises(wg.UndefinedError, match="no positions"):
        region.sample(3)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: wg.Square(0), "side=0 must be a finite number above 0"),
        (lambda: wg.Disk(np.nan), "radius=nan"),
        (lambda: wg.Rectangle(1, "2"), "height='2'"),
        (lambda: wg.Square(1, metric="taxi"), "'manhattan'"),
        (lambda: wg.Cube(dim=31), "from 1 to 30"),
        (lambda: wg.Sphere(dim=1.5), "whole number"),
        (lambda: wg.Square().laplace(-1), "s=-1"),
        (lambda: wg.Square().quantile(50), "divide by 100"),
        (lambda: wg.Square().sample(5, seed=-1), "seed=-1"),
        (lambda: wg.Polygon([(0, 0), (1, 1), (1, 0), (0, 1)]), "crosses itself"),
        (lambda: wg.Polygon([(0, 0), (1, 1), (2, 2)]), "no area"),
        (lambda: wg.Polygon([(0, 0), (1, 1), (0, 0)]), "from 3 to 1,000"),
        (lambda: wg.Polygon([(0, 0), (1,)]), r"\(x, y\) corners"),
        (lambda: wg.Empirical([]), "empty"),
        (lambda: wg.Empirical([1, -2]), "negative"),
        (lambda: wg.Empirical(np.ones((3, 3))), "upper triangle"),
    ],
)
def test_bad_regions(make, message):
    with pytest.raises(wg.DataError, match=message):
        make()
