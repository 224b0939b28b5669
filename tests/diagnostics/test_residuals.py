import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import every_estimator, statsmodels_glm, waxman

import waxglm as wg
from waxglm.pairs.blocks import PairSet

NET = waxman(230)
PAIRS = NET.pairs()


@pytest.mark.parametrize("link", ["log", "cloglog", "logit"])
def test_pair_residuals_match_statsmodels(link):
    theirs = statsmodels_glm("edge ~ distance", PAIRS, link)
    for data in (NET, PAIRS):
        fit = wg.glm("edge ~ distance", data, link=link)
        for kind in ("response", "pearson", "deviance"):
            expected = getattr(theirs, f"resid_{kind}")
            pd.testing.assert_series_equal(
                fit.residuals(kind), expected, rtol=1e-5, check_names=False
            )


def test_quantile_residuals_are_normal_and_seeded():
    fit = wg.mle(waxman(150, q=0.9, s=1))
    residuals, p, linked = (
        fit.residuals("quantile", seed=0),
        fit.predict(),
        fit.residuals("response") > 0,
    )
    assert stats.kstest(residuals, "norm").pvalue > 0.01
    assert ((stats.norm.sf(residuals) < p) == linked).all()
    assert residuals.equals(fit.residuals("quantile", seed=0))


@every_estimator
@pytest.mark.parametrize("directed", [False, True])
def test_binned_and_node_residuals_match_the_pair_table_without_building_it(
    estimator, directed, monkeypatch
):
    net = waxman(230, directed=directed)
    fit, pairs = estimator(net, truncate=(0.05, 1.2)), net.pairs().query("0.05 <= distance <= 1.2")
    pairs = pairs.assign(p=fit.predict(pairs)).eval("variance = p * (1 - p)")
    monkeypatch.delattr(PairSet, "block")

    binned = fit.residuals("binned", bins=7)
    sums = pairs.groupby(pd.cut(pairs["distance"], [*binned["low"] * (1 + 1e-9), 2]), observed=True)
    np.testing.assert_allclose(binned[["links", "expected"]], sums[["edge", "p"]].sum(), rtol=1e-6)
    assert binned["pairs"].tolist() == sums.size().tolist() and binned["pairs"].sum() == fit.nobs
    best, fitted = (
        stats.binom.logpmf(binned["links"], binned["pairs"], binned[c] / binned["pairs"])
        for c in ("links", "expected")
    )
    np.testing.assert_allclose(binned["residual"] ** 2, 2 * (best - fitted), atol=1e-6)

    nodes = fit.residuals("node")
    sums = sum(
        pairs.groupby(end)[["edge", "p", "variance"]].sum().reindex(nodes.index, fill_value=0)
        for end in ("source", "target")
    )
    np.testing.assert_allclose(nodes[["degree", "expected"]], sums[["edge", "p"]], rtol=1e-5)
    np.testing.assert_allclose(
        nodes["residual"], sums.eval("(edge - p) / sqrt(variance)"), atol=1e-4
    )


@pytest.mark.parametrize("from_lengths", [False, True])
def test_the_envelope_holds_most_bins_of_a_true_model_but_not_of_a_wrong_one(from_lengths):
    def outside(net):
        fit = wg.mle(net.lengths, region=wg.Square(1)) if from_lengths else wg.mle(net)
        table = fit.residuals("binned")
        return (~table["residual"].between(table["envelope_low"], table["envelope_high"])).mean()

    assert 0.005 < np.mean([outside(waxman(300, q=0.05, seed=seed)) for seed in range(40)]) < 0.06
    near, far = waxman(300, s=30, q=1), waxman(300, s=0, q=0.01)
    assert outside(wg.Network(near.nodes, pd.concat([near.edges, far.edges]))) > 0.4


@pytest.mark.parametrize("terms", ["distance", "distance + I(size_source * size_target)"])
def test_surprising_links_are_the_least_likely(terms):
    links = (
        PAIRS.assign(p=wg.glm(f"edge ~ {terms}", PAIRS).predict())
        .query("edge == 1")
        .nsmallest(5, "p")
    )
    for data in (NET, PAIRS):
        table = wg.glm(f"edge ~ {terms}", data).surprising_links(5)
        np.testing.assert_allclose(
            table.iloc[:, :4], links[["source", "target", "distance", "p"]], 1e-6
        )
        np.testing.assert_allclose(2 ** -table["bits"], links["p"], 1e-6)


@pytest.mark.parametrize(
    "estimator",
    [
        lambda net: wg.glm("edge ~ distance", net, cov_type="model"),
        wg.mle,
        lambda net: wg.loglinear(net, bins=[0, 0.2, 0.4, 0.6, 1.5]),
        lambda net: wg.mle(net, region=wg.Square(1)),
    ],
)
def test_influence_matches_refits_without_the_node(estimator):
    hub = pd.DataFrame({"source": 7, "target": range(100, 170)})
    net = wg.Network(NET.nodes, pd.concat([NET.edges, hub]))
    fit = estimator(net)
    table = fit.influential_nodes(3)
    assert table.index[0] == 7
    for node, row in table.iterrows():
        rest = wg.Network(
            net.nodes[net.nodes["id"] != node], net.edges[(net.edges != node).all(axis=1)]
        )
        assert row["change_distance"] == pytest.approx(
            (estimator(rest).params - fit.params)["distance"], rel=0.15
        )


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (wg.mle(NET.lengths, region=wg.Square(1), n_nodes=230), "Fit a Network"),
        (wg.mle(PAIRS[["edge", "distance"]]), "source= and target="),
    ],
)
def test_what_a_fit_cannot_know_is_refused(fit, message):
    for use in (lambda: fit.residuals("node"), fit.influential_nodes, lambda: fit.plot("degrees")):
        with pytest.raises(wg.UndefinedError, match=message):
            use()


@pytest.mark.parametrize("estimator", [lambda net: wg.glm("edge ~ distance", net), wg.loglinear])
def test_on_a_small_network_influence_is_exact_even_on_a_boundary(estimator):
    net = wg.datasets.load("internetmci")
    fit = estimator(net)
    for node, change in fit.influential_nodes(19)["change_distance"].items():
        rest = wg.Network(
            net.nodes[net.nodes["id"] != node], net.edges[(net.edges != node).all(axis=1)]
        )
        assert change == pytest.approx(fit.s - estimator(rest).s, abs=1e-10)
