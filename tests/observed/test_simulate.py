import numpy as np
import pandas as pd
import pytest
from support import counted, left_out_is_fine, waxman

import waxglm as wg


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("distance", {}),
        ("distance", {"link": "logit", "truncate": (0.2, 0.5)}),
        ("log(distance)", {"link": "cloglog"}),
        ("bs(distance, df=4) + I(distance > 0.3)", {}),
        ("distance + I(group_source == group_target)", {}),
    ],
)
def test_refitting_a_simulation_recovers_the_fit(terms, options, directed):
    net = waxman(300, directed=directed)
    fit = wg.glm(f"edge ~ {terms}", net, **options)
    new = fit.simulate(seed=1)
    again = wg.glm(f"edge ~ {terms}", new, **options)
    assert new.nodes.equals(net.nodes) and new.directed == directed
    assert again.n_edges == new.n_edges and not new.edges.equals(net.edges)
    assert (abs(again.params - fit.params) < 4 * again.bse).all()
    assert fit.simulate(seed=1).edges.equals(new.edges)


def test_chances_are_capped_at_one():
    fit = wg.loglinear(waxman(250, s=30, q=5))
    pairs = fit.simulate(seed=0).pairs()
    certain = fit.predict(pairs) == 1
    assert certain.sum() > 50 and pairs["edge"][certain].all()


@left_out_is_fine
def test_unlocated_nodes_stay_and_get_no_links():
    uunet = wg.datasets.load("uunet")
    net = wg.Network(uunet.nodes.assign(lat=lambda t: t["lat"].mask(t.index < 5)), uunet.edges)
    new = wg.Waxman(s=1e-9, q=1).simulate(net, seed=0)
    assert (new.unlocated, new.n_edges, len(new.lengths)) == (net.unlocated, 666, 666)


def test_a_fit_with_a_region_draws_new_nodes_in_it():
    fit = wg.mle(n_edges=6000, mean_length=40, region=wg.Disk(100, unit="km"), n_nodes=2000)
    new = fit.simulate(seed=0)
    assert (new.n_nodes, new.unit) == (2000, "km")
    assert (new.n_edges, new.lengths.mean()) == pytest.approx((6000, 40), rel=0.05)


def test_a_fit_to_a_frame_gives_a_frame():
    pairs = counted((1, 3000, 5000), (2, 500, 5000)).rename(columns={"edge": "met"})
    new = wg.glm("met ~ distance", pairs).simulate(seed=0)
    pd.testing.assert_series_equal(new["distance"], pairs["distance"])
    np.testing.assert_allclose(new.groupby("distance")["met"].mean(), [0.6, 0.1], atol=0.025)
