"""What holds for every estimator."""

import numpy as np
import pytest
from support import ESTIMATORS, assert_same_fit, every_estimator, waxman, waxman_tables

import waxglm as wg

LATTICE = np.indices((15, 15)).reshape(2, -1).T / 10
SETTINGS = {
    "small": {"n": 40},
    "large": {"n": 260, "seed": 1},
    "directed": {"n": 160, "seed": 2, "directed": True},
    "boundary": {"n": 30, "q": 2.0, "seed": 3},
    "lattice": {"n": 225, "points": LATTICE},
}


@every_estimator
@pytest.mark.parametrize("setting", SETTINGS.values(), ids=SETTINGS)
@pytest.mark.parametrize("truncate", [None, (0.1, 0.6)])
def test_units_order_and_labels_change_nothing_but_the_unit(estimator, setting, truncate):
    nodes, edges = waxman_tables(**setting)
    directed, rng = setting.get("directed", False), np.random.default_rng(0)
    km = estimator(wg.Network(nodes, edges, directed=directed, unit="km"), truncate=truncate)

    names = {k: f"site {new}" for k, new in enumerate(rng.permutation(len(nodes)))}
    nodes = nodes.assign(x=nodes.x * 1000, y=nodes.y * 1000, id=nodes.id.map(names))
    edges = edges.map(names.get)
    if not directed:
        edges.iloc[::2] = edges.iloc[::2, ::-1].to_numpy()
    nodes, edges = (table.sample(frac=1, random_state=rng) for table in (nodes, edges))
    net = wg.Network(nodes, edges, directed=directed, unit="m")
    for data in (net, net.pairs().sample(frac=1, random_state=rng)):
        m = estimator(data, truncate=truncate and (100, 600))
        assert (m.unit, m.nobs, m.at_boundary) == ("m", km.nobs, km.at_boundary)
        assert m.llf == pytest.approx(km.llf, rel=1e-9)
        np.testing.assert_allclose(m.params * [1, 1000], km.params, rtol=1e-7)
        np.testing.assert_allclose(m.bse * [1, 1000], km.bse, rtol=1e-5)
        np.testing.assert_allclose(m.conf_int().T * [1, 1000], km.conf_int().T, 1e-4, 1e-6)


@pytest.mark.parametrize("name", ["log", "cloglog", "mle"])
@pytest.mark.parametrize(("low", "high"), [(0.1, 0.5), (None, 0.5), (0.2, None)])
def test_truncation_drops_links_and_pairs_alike(name, low, high):
    net = waxman(90)
    pairs = net.pairs()
    kept = pairs[pairs["distance"].between(low or 0, high or np.inf)]
    fit = ESTIMATORS[name](net, truncate=(low, high))
    assert_same_fit(fit, ESTIMATORS[name](kept), 1e-9)
    assert f"{len(pairs) - len(kept):,} of 4,005 pairs" in fit.left_out[0]
    assert fit.predict().index.equals(kept.index)


@pytest.mark.parametrize("name", ["log", "mle", "loglinear"])
@pytest.mark.parametrize("truncate", [None, (0.1, 0.5)])
def test_known_parameters_are_recovered(name, truncate):
    fit = ESTIMATORS[name](waxman(1200, s=6, q=0.2), truncate=truncate)
    assert (abs(fit.params - [np.log(0.2), -6]) < 3.5 * fit.bse).all()
    assert fit.bse["distance"] < 0.15


@every_estimator
@pytest.mark.parametrize("n", [10, 210])
def test_no_links_or_all_links(estimator, n):
    with pytest.raises(wg.EstimationError, match="no links"):
        estimator(waxman(n, q=0))
    with pytest.raises(wg.EstimationError, match=r"All [\d,]+ pairs are linked"):
        estimator(waxman(n, s=0, q=1))
    with pytest.raises(wg.EstimationError, match="no links within truncate"):
        estimator(waxman(n), truncate=(5, 6))


@every_estimator
@pytest.mark.parametrize(
    "truncate", [5, (2, 1), (-1, 1), (1, 1), (0, np.nan), ("a", "b"), (1, 2, 3)]
)
def test_bad_truncation(estimator, truncate):
    with pytest.raises(wg.DataError, match="low < high"):
        estimator(waxman(20), truncate=truncate)
