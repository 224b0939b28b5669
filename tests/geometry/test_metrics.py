import sys

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import waxglm as wg

LINK = pd.DataFrame({"source": [0], "target": [1]})


def length(a, b, **options):
    return wg.Network(pd.DataFrame([a, b], columns=["lon", "lat"]), LINK, **options).lengths[0]


@pytest.mark.parametrize("dimensions", [1, 2, 3, 7])
@pytest.mark.parametrize(
    ("metric", "theirs"),
    [("euclidean", "euclidean"), ("manhattan", "cityblock"), ("chebyshev", "chebyshev")],
)
def test_planar_metrics_match_scipy(metric, theirs, dimensions):
    points = np.random.default_rng(0).normal(size=(20, dimensions))
    net = wg.Network.from_matrix(np.zeros((20, 20)), positions=points, metric=metric)
    np.testing.assert_allclose(net.pairs()["distance"], pdist(points, theirs), rtol=1e-14)


@pytest.mark.parametrize(
    ("a", "b", "degrees"),
    [
        ((0, 0), (0, 90), 90),
        ((179, 0), (-179, 0), 2),
        ((359, 0), (1, 0), 2),
        ((10, 20), (-170, -20), 180),
        ((0, 45), (90, 45), 60),
        ((5, 50), (5, 50.000001), 1e-6),
    ],
)
def test_great_circle_is_radius_times_angle(a, b, degrees):
    assert length(a, b) == pytest.approx(6371.0088 * np.radians(degrees), rel=1e-7)


@pytest.mark.parametrize(("a", "b"), [((180, 7), (-180, 7)), ((0, 90), (77, 90))])
def test_two_spellings_of_one_place_are_at_zero_distance(a, b):
    assert length(a, b) == 0


def test_wgs84_has_the_ellipsoids_equator_and_quarter_meridian():
    assert length((0, 0), (90, 0), metric="wgs84") == pytest.approx(6378.137 * np.pi / 2, rel=1e-12)
    assert length((0, 0), (0, 90), metric="wgs84") == pytest.approx(10001.965729, rel=1e-9)


@pytest.mark.parametrize("metric", ["great_circle", "wgs84"])
def test_units(metric):
    km, miles, m = (length((0, 0), (3, 4), metric=metric, unit=u) for u in ("km", "miles", "m"))
    assert (miles * 1.609344, m / 1000) == pytest.approx((km, km), rel=1e-14)


def test_unknown_metric_or_unit_lists_the_choices():
    with pytest.raises(wg.DataError, match="'manhattan'"):
        length((0, 0), (1, 1), metric="taxi")
    with pytest.raises(wg.DataError, match="'miles'"):
        length((0, 0), (1, 1), unit="furlongs")


def test_wgs84_without_pyproj_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyproj", None)
    with pytest.raises(wg.DataError, match="pip install pyproj"):
        length((0, 0), (1, 1), metric="wgs84")
