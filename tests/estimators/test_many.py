import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2
from support import statsmodels_glm, waxman

import waxglm as wg

NETS = {f"site {k}": waxman(40 + 5 * k, q=0.1 + 0.1 * k, seed=k) for k in range(4)}


def test_the_table_holds_each_fit_or_its_reason():
    broken = {
        "empty": waxman(9, q=0),
        "no places": wg.Network(NETS["site 0"].nodes[["id"]], NETS["site 0"].edges),
        "odd": None,
    }
    fits = wg.fit_many(broken | NETS, "mle", truncate=(0, 1))
    assert list(fits.table.index) == [*broken, *NETS] and list(fits.fits) == list(NETS)
    assert "no links" in fits.table["error"]["empty"] and "no coordinates" in repr(fits)
    for name, net in NETS.items():
        fit, row = wg.mle(net, truncate=(0, 1)), fits.table.loc[name]
        assert row[["s", "s_low", "s_high"]].tolist() == fit.decay_params().loc["s"].tolist()
        assert (row["n_edges"], row["p_value"]) == (fit.n_edges, fit.test_distance().pvalue)
    ax = fits.plot().axes[0]
    assert [label.get_text() for label in ax.get_yticklabels()] == [*broken, *NETS, "common s"]
    np.testing.assert_array_equal(ax.lines[0].get_xdata(), fits.table["s"])


@pytest.mark.parametrize("link", ["log", "cloglog"])
def test_pooling_matches_one_glm_on_all_the_pairs(link):
    pairs = pd.concat(
        [net.pairs().assign(site=name) for name, net in NETS.items()], ignore_index=True
    )
    common, apart = (statsmodels_glm(f"edge ~ site {op} distance", pairs, link) for op in "+*")
    fits = wg.fit_many(NETS, link=link, cov_type="model")
    pooled, test = fits.pool(), fits.test_common_s()
    assert pooled.s == pytest.approx(-common.params["distance"], rel=1e-5)
    assert (test.df, test.pvalue) == (
        3,
        pytest.approx(chi2.sf(common.deviance - apart.deviance, 3), rel=1e-4),
    )
    stacked = wg.glm("edge ~ site + distance", pairs[["edge", "site", "distance"]], link=link)
    assert [-pooled.high, -pooled.low] == pytest.approx(
        stacked.conf_int(method="profile").loc["distance"].tolist(), rel=1e-4
    )


@pytest.mark.parametrize("estimator", ["glm", "mle", "loglinear"])
def test_a_network_pooled_with_itself_keeps_its_own_estimate(estimator):
    fits = wg.fit_many(dict.fromkeys("ab", wg.datasets.load("aarnet")), estimator)
    pooled, row = fits.pool(), fits.table.iloc[0]
    assert pooled.s == pytest.approx(row["s"]) and fits.test_common_s().pvalue > 0.99
    assert (pooled.high - pooled.low) * np.sqrt(2) == pytest.approx(
        row["s_high"] - row["s_low"], rel=0.1
    )


def test_lengths_pool_to_the_fit_of_all_the_lengths():
    # On a sphere, links that share a node are independent, so no network is discounted.
    lengths, sphere = {name: net.lengths for name, net in NETS.items()}, wg.Sphere(1)
    pooled = wg.fit_many(lengths, "mle", region=sphere).pool()
    assert pooled.s == pytest.approx(wg.mle(pd.concat(lengths), region=sphere).s, rel=1e-5)


def test_different_rates_are_told_apart_and_equal_ones_are_not():
    same = wg.fit_many({k: waxman(25, q=0.8, seed=k) for k in range(30)}, "mle")
    pooled = same.pool(0.01)
    assert same.table["at_boundary"].any() and same.test_common_s().pvalue > 0.01
    assert pooled.low < 4 < pooled.high < pooled.low + 1
    assert wg.fit_many({s: waxman(150, s=s) for s in (3, 6)}).test_common_s().pvalue < 1e-6


def test_a_pooled_interval_stops_at_zero_for_mle():
    pooled = wg.fit_many({k: waxman(40, s=-0.5, q=0.1, seed=k) for k in range(3)}, "mle").pool()
    assert pooled.low == 0 and pooled.s == pytest.approx(0, abs=1e-6) and 0 < pooled.high < 1


def test_nodes_left_out_give_one_warning_in_all():
    nets = {
        k: wg.Network(n.nodes.assign(x=n.nodes["x"].mask(n.nodes["id"] == 0)), n.edges)
        for k, n in NETS.items()
    }
    with pytest.warns(wg.WaxglmWarning, match="4 of 4 networks") as caught:
        table = wg.fit_many(nets).table
    assert len(caught) == 1 and table[["left_out", "warning"]].stack().str.contains("1 of").all()


def test_what_cannot_be_pooled():
    uunet = wg.datasets.load("uunet")
    with pytest.raises(wg.DataError, match="different units"):
        wg.fit_many(
            {1: uunet, 2: uunet.pairs().eval("miles = distance / 1.609").drop(columns="distance")},
            "mle",
        ).pool()
    with pytest.raises(wg.DataError, match="different units"):
        wg.fit_many({unit: wg.datasets.load("uunet", unit=unit) for unit in ("km", "miles")}).pool()
    with pytest.raises(wg.EstimationError, match="at least two"):
        wg.fit_many({"one": NETS["site 0"], "empty": waxman(9, q=0)}).test_common_s()
    with pytest.raises(wg.DataError, match="dict by name"):
        wg.fit_many(list(NETS.values()))


def test_a_pooled_interval_covers_the_mean_of_rates_that_differ():
    rng, covered = np.random.default_rng(0), []
    for _ in range(40):
        models = [wg.Waxman.from_mean_degree(6, n=300, s=s) for s in rng.normal(4, 0.6, 6)]
        lengths = {k: model.simulate(300, rng).lengths for k, model in enumerate(models)}
        pooled = wg.fit_many(lengths, "loglinear", region=wg.Square(1), n_nodes=300).pool()
        covered.append(pooled.low < 4 < pooled.high)
    assert np.mean(covered) > 0.8


def test_a_named_unit_and_an_unnamed_one_cannot_be_pooled_or_drawn_together():
    uunet = wg.datasets.load("uunet")
    fits = wg.fit_many({"km": uunet, "plain": NETS["site 0"]})
    for use in (fits.pool, fits.test_common_s, fits.plot, lambda: wg.plot_fits(fits.fits)):
        with pytest.raises(wg.DataError, match="'plain' in an unnamed unit"):
            use()
