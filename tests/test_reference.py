"""Real networks against values from independent programs."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from support import (
    SHARED,
    TILES,
    TREE,
    glm_under,
    left_out_is_fine,
    needs_shared,
    real_network,
    refit,
)

import waxglm as wg

pytestmark = [needs_shared, left_out_is_fine]
DATA = SHARED / "data"


@cache
def zoo(name):
    return wg.read_network(DATA / "zoo/graphml" / f"{name}.graphml")


def zoo_rows():
    rows = list(pd.read_csv(SHARED / "reference/zoo.csv").itertuples())
    assert len(rows) == 231
    return rows


@pytest.mark.parametrize("route", ["network", "frame", "tiles"])
def test_the_zoo(route):
    def routed(fit):
        return refit(fit, TILES) if route == "tiles" else fit

    for row in zoo_rows():
        net = zoo(row.network)
        data = net.pairs() if route == "frame" else net
        for link in ("cloglog", "log"):
            fit = routed(wg.glm("edge ~ distance", data, link=link, cov_type="model"))
            assert fit.llf == pytest.approx(getattr(row, f"{link}_llf"), abs=1e-5), row
            assert -fit.s == pytest.approx(getattr(row, f"{link}_distance"), rel=1e-4), row
        assert (fit.n_nodes, fit.n_edges, fit.at_boundary) == (row.n, row.e, row.log_at_boundary)
        if not np.isnan(row.log_model_se_distance):
            assert fit.bse["distance"] == pytest.approx(row.log_model_se_distance, rel=1e-4), row
        mle = routed(wg.mle(data))
        assert mle.s >= 0 and 0 < mle.q <= 1 and np.isfinite(mle.llf), row
        if row.q_eq17 <= 1:
            assert (mle.s, mle.q) == pytest.approx((row.s_lengths, row.q_eq17), rel=1e-6), row


def test_every_zoo_file_gives_a_summary_or_names_a_cause():
    causes = "no coordinates|Only one node|no links|are linked|collinear|separation|equally well"
    fitted = set()
    for path in (DATA / "zoo/graphml").iterdir():
        try:
            assert np.isfinite(wg.glm("edge ~ distance", zoo(path.stem)).conf_int()).all(axis=None)
            fitted.add(path.stem)
        except wg.WaxglmError as error:
            assert pd.Series(str(error)).str.contains(causes)[0], path
    assert fitted >= {row.network for row in zoo_rows()}


@pytest.mark.parametrize(("name", "s"), [("Abilene", 0.94158), ("Internetmci", 1.18584)])
def test_the_bounded_mle(name, s):
    fit = wg.mle(zoo(name))
    assert (fit.q, 1000 * fit.s) == (1, pytest.approx(s, abs=1e-5))


@pytest.mark.parametrize(
    ("name", "link", "terms", "params", "llf"),
    [
        ("worm", "log", "D", [-2.549718, -1.340636], -7403.5591),
        ("worm", "log", "log(D)", [-3.708503, -0.342924], -7289.6093),
        ("worm", "cloglog", "D", [-2.514131, -1.362649], -7404.8646),
        ("worm arcs", "log", "D", [-3.148466, -1.348237], -9414.9125),
        ("us", "log", "D", [-2.423329, -0.827043], -12261.3611),
        ("us", "log", "log(D)", [-3.685671, -0.781122], -12424.8383),
        ("us", "cloglog", "D + log(D)", [-2.850808, -0.512894, -0.431389], -12202.6711),
        ("world", "log", "D", [-2.348225, -0.830811], -90520.5641),
        ("roads", "cloglog", "D", [0.928509, -1.100914], -40383.8595),
        ("roads", "log", "D", [0.037658, -0.802898], -40453.9378),
    ],
)
def test_other_fields(name, link, terms, params, llf):
    distance = "I(distance / 1000)" if name in ("us", "world") else "distance"
    fit = wg.glm(f"edge ~ {terms.replace('D', distance)}", real_network(name), link=link)
    assert fit.route == "exact"
    assert fit.params.tolist() == pytest.approx(params, abs=2e-6)
    assert fit.llf == pytest.approx(llf, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "unit", "slope", "llf"),
    [("worm", 1, -1.505098, -6419.0279), ("us", 1e3, -1.150771, -5144.6604)],
)
def test_node_effects_in_other_fields(name, unit, slope, llf):
    fit = wg.glm("edge ~ distance", real_network(name), link="cloglog", node_effects=True)
    plain = wg.glm(fit.formula, real_network(name), link="cloglog", node_effects=True, debias=False)
    assert plain.params["distance"] * unit == pytest.approx(slope, abs=2e-6)
    assert [fit.llf, plain.llf] == pytest.approx([llf, llf], abs=1e-4)


def test_the_tree_on_the_roads():
    fit = glm_under(
        TREE, "edge ~ distance", real_network("roads"), link="cloglog", cov_type="model"
    )
    assert fit.route == "tree"
    assert (abs(fit.params - [0.928509, -1.100914]) < 0.02 * fit.bse).all()


@pytest.mark.parametrize(
    ("name", "unit", "model", "dyadic"),
    [
        ("worm", 1, 0.072224, 0.297951),
        ("us", 1e3, 0.019498, 0.080341),
        ("world", 1e3, 0.005212, 0.048371),
    ],
)
def test_standard_errors_in_other_fields(name, unit, model, dyadic, monkeypatch):
    # The reference values are those of the plain sandwich, with no jackknife.
    monkeypatch.setattr("waxglm.constants.DROPPED", 0)
    for kind, expected in {"model": model, "dyadic": dyadic}.items():
        fit = wg.glm("edge ~ distance", real_network(name), cov_type=kind)
        assert fit.bse["distance"] * unit == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize(("name", "s"), [("worm", 1.322913), ("us", 0.823589e-3)])
def test_mle_in_other_fields(name, s):
    assert wg.mle(real_network(name)).s == pytest.approx(s, rel=1e-6)


@pytest.mark.parametrize(
    ("name", "s"),
    [
        ("Aarnet", 2.195),
        ("Iinet", 0.298),
        ("BtEurope", 2.048),
        ("Abilene", 1.386),
        ("Internetmci", 1.245),
        ("Uunet", 1.091),
    ],
)
def test_the_papers_table_3_on_its_own_convention(name, s):
    # It uses the equatorial radius, and drops pairs at zero distance but not links.
    net, scale = zoo(name), 6378.137 / 6371.0088 / 1000
    distances = net.pairs()["distance"] * scale
    fit = wg.mle(net.lengths * scale, region=wg.Empirical(distances[distances > 0]))
    assert round(fit.s, 3) == s
