"""Pairs that were not observed take no part in anything."""

import numpy as np
import pandas as pd
import pytest
from support import TREE, assert_same_fit, every_estimator, refit, statsmodels_glm, waxman_tables

import waxglm as wg


def survey(n, directed):
    """Return a matrix whose short pairs often went unobserved, its nodes, and the seen pairs."""
    nodes, edges = waxman_tables(n, directed=directed)
    pairs = wg.Network(nodes, edges, directed=directed).pairs()
    missing = np.random.default_rng(0).random(len(pairs)) < 0.4 * (pairs["distance"] < 0.3)
    matrix, values = np.zeros((n, n)), pairs["edge"].mask(missing)
    matrix[pairs["target"], pairs["source"]] = values
    matrix[pairs["source"], pairs["target"]] = values
    return matrix, nodes, pairs[~missing].reset_index(drop=True)


MATRIX, NODES, SEEN = survey(60, False)
NET = wg.Network.from_matrix(MATRIX, positions=NODES)


@every_estimator
@pytest.mark.parametrize("directed", [False, True])
def test_a_missing_entry_is_not_a_missing_link(estimator, directed):
    matrix, nodes, seen = survey(230, directed)
    net = wg.Network.from_matrix(matrix, positions=nodes)
    fit, expected = estimator(net), estimator(seen)
    assert (net.directed, fit.route) == (directed, "exact")
    assert_same_fit(fit, expected)
    pd.testing.assert_frame_equal(net.pairs(), seen)
    assert fit.left_out == (f"{len(net.unobserved):,} unobserved pairs",)
    assert (abs(refit(fit, TREE).params - expected.params) < 0.02 * expected.bse).all()


@pytest.mark.parametrize("directed", [False, True])
def test_covariates_node_effects_and_samples(directed):
    matrix, nodes, seen = survey(200, directed)
    net, formula = wg.Network.from_matrix(matrix, positions=nodes), "edge ~ distance + same(group)"
    expected = statsmodels_glm("edge ~ distance + I(1.0 * (group_source == group_target))", seen)
    np.testing.assert_allclose(wg.glm(formula, net).params, expected.params, atol=1e-6)
    options = {"link": "cloglog", "node_effects": True}
    assert_same_fit(wg.glm(formula, net, **options), wg.glm(formula, seen, **options))
    sampled = wg.glm(formula, net, sample=12_000)
    assert (abs(sampled.params - expected.params.to_numpy()) < 0.5 * sampled.bse).all()


@pytest.mark.parametrize(
    "matrix",
    [
        np.ma.masked_invalid(MATRIX),
        pd.DataFrame(MATRIX).astype("Int64"),
        np.where(np.isnan(MATRIX), None, MATRIX),
        np.where(np.eye(60), np.nan, MATRIX),
        np.where(np.tri(60), np.nan, MATRIX),
        np.triu(MATRIX),
    ],
    ids=["masked", "nullable", "None", "blank diagonal", "blank triangle", "zero triangle"],
)
def test_the_ways_of_leaving_an_entry_out(matrix):
    net = wg.Network.from_matrix(matrix, positions=NODES, directed=False)
    pd.testing.assert_frame_equal(net.pairs(), SEEN)


def test_a_frame_may_leave_the_response_missing():
    pairs = wg.Network.from_matrix(np.nan_to_num(MATRIX), positions=NODES).pairs()
    pairs["edge"] = MATRIX[pairs["source"], pairs["target"]]
    with pytest.warns(wg.WaxglmWarning, match=f"{len(NET.unobserved)} unobserved pairs"):
        fit = wg.glm("edge ~ distance", pairs)
    assert_same_fit(fit, wg.glm("edge ~ distance", NET), 1e-8)
    assert fit.predict().index.equals(pairs.dropna().index)
    assert len(wg.compare(fit, wg.mle(NET))) == 2


def test_blanks_that_mean_no_link_are_an_error():
    with pytest.raises(wg.DataError, match=r"no zeros.*fillna\(0\)"):
        wg.Network.from_matrix(np.where(MATRIX == 1, 1, np.nan), positions=NODES)
    with pytest.raises(wg.DataError, match=r"never 0.*fillna\(0\)"):
        wg.glm("edge ~ distance", SEEN.assign(edge=SEEN["edge"].replace(0, np.nan)))


@pytest.mark.parametrize("terms", ["distance", "distance + same(group)"])
def test_simulated_networks_hide_the_same_pairs(terms):
    drawn = wg.glm(f"edge ~ {terms}", NET).simulate(seed=0)
    assert drawn.pairs()[["source", "target"]].equals(SEEN[["source", "target"]])
    assert drawn.pairs()["edge"].sum() == drawn.n_edges


def test_they_survive_a_file_a_graph_and_unlocated_nodes(tmp_path):
    NET.write(tmp_path / "net.graphml")
    for other in (
        wg.read_network(tmp_path / "net.graphml"),
        wg.Network.from_networkx(NET.to_networkx()),
    ):
        assert_same_fit(wg.mle(other), wg.mle(NET), 1e-8)
    nodes = NODES.assign(x=NODES["x"].mask(NODES["id"] < 5))
    with pytest.warns(wg.WaxglmWarning, match="5 of 60 nodes"):
        fit = wg.mle(wg.Network(nodes, NET.edges, unobserved=NET.unobserved))
    assert_same_fit(fit, wg.mle(SEEN[SEEN["source"] >= 5]), 1e-8)


def test_refusals():
    with pytest.raises(wg.DataError, match="also links"):
        wg.Network(NODES, NET.edges, unobserved=NET.edges.head(1)[["target", "source"]])
    with pytest.raises(wg.DataError, match="unobserved pairs name a node"):
        wg.Network(NODES, NET.edges, unobserved=pd.DataFrame({"source": [1], "target": [77]}))
    with pytest.raises(wg.DataError, match="Leave out region"):
        wg.mle(NET, region=wg.Square(1))
    with pytest.raises(wg.DataError, match="different pairs"):
        wg.compare(wg.mle(NET), wg.mle(wg.Network(NODES, NET.edges)))
