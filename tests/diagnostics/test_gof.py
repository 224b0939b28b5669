from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from support import (
    ESTIMATORS,
    counted,
    every_estimator,
    needs_shared,
    own_frame,
    real_network,
    waxman,
)
from trials import Graphs

import waxglm as wg

NET = waxman(80, s=8, q=0.5)
SQUARE = wg.Square(1)


@pytest.mark.parametrize("directed", [False, True])
def test_the_observed_features_match_networkx(directed):
    net = waxman(80, s=12, q=0.9, directed=directed)
    graph, observed = (
        net.to_networkx().to_undirected(),
        wg.mle(net).gof(19, seed=0).table["observed"],
    )
    sizes = [len(part) for part in nx.connected_components(graph)]
    assert observed["clustering"] == pytest.approx(nx.transitivity(graph))
    assert observed[["components", "largest_component"]].tolist() == [len(sizes), max(sizes)]


def test_each_feature_notices_its_own_fault():
    def pvalues(edges):
        return wg.mle(wg.Network(NET.nodes, edges)).gof(99, seed=0).table["p_value"]

    hubs = pd.concat(
        [
            NET.edges[:40],
            pd.DataFrame(
                [(a, b) for a in (0, 1, 2) for b in range(3, 80)], columns=["source", "target"]
            ),
        ]
    )
    triangles = pd.DataFrame(
        [(k, k + 1 if k % 3 < 2 else k - 2) for k in range(78)], columns=["source", "target"]
    )
    band = NET.pairs().query("0.2 < distance < 0.25")[["source", "target"]]
    assert pvalues(hubs)["degree"] == pvalues(band)["length"] == 0.01
    assert (
        pvalues(triangles)[["clustering", "components", "largest_component"]].tolist() == [0.02] * 3
    )


@needs_shared
@pytest.mark.parametrize("name", ["worm", "us"])
def test_real_networks_are_rejected_on_degree_and_clustering(name):
    gof = wg.glm("edge ~ distance", real_network(name)).gof(99, seed=0)
    assert (
        gof.table["p_value"][["degree", "clustering"]].tolist() == [0.01, 0.02]
        and gof.pvalue == 0.01
    )


@needs_shared
def test_the_worms_link_rate_rises_at_long_range():
    table = (
        wg.glm("edge ~ distance", real_network("worm")).residuals("binned").set_index("distance")
    )
    assert (table["residual"][0.2:0.5] < -3).all() and (table["residual"][0.95:1.1] > 3).all()


@pytest.mark.parametrize(
    ("fit", "features"),
    [
        (lambda: wg.mle(NET.pairs(), truncate=(0, 0.5)), 6),
        (lambda: wg.mle(NET, region=SQUARE), 6),
        (lambda: wg.glm("edge ~ distance + I(group_source == group_target)", NET), 6),
        (lambda: wg.glm("edge ~ group_first", own_frame(NET).drop(columns="distance")), 5),
        (lambda: wg.mle(NET.pairs()[["edge", "distance"]]), 1),
        (lambda: wg.loglinear(NET.lengths, region=SQUARE, n_nodes=80), 1),
        (lambda: wg.mle(NET, region=SQUARE, sample=40, seed=0), 1),
    ],
)
def test_every_kind_of_fit_can_be_judged_and_bootstrapped(fit, features):
    fit = fit()
    gof, bootstrap = fit.gof(19, seed=0), fit.bootstrap(20, seed=0)
    assert len(gof.table) == features and gof.table["p_value"].between(0.05, 1).all()
    assert len(gof.plot().axes) == min(features, 4) and "p-value" in repr(gof)
    assert (bootstrap.bse / fit.bse).between(0.3, 2).all() and "20 simulated" in repr(bootstrap)


@every_estimator
def test_the_bootstrap_agrees_with_the_models_standard_errors(estimator):
    fit = estimator(waxman(100, q=0.5), cov_type="model")
    bootstrap = fit.bootstrap(150, seed=0)
    np.testing.assert_allclose(bootstrap.bse, fit.bse, rtol=0.2)
    assert (
        abs(bootstrap.conf_int().sub(bootstrap.bias, axis=0) - fit.conf_int()).max(axis=1)
        < 0.7 * fit.bse
    ).all()


def test_workers_change_nothing_and_failures_are_counted():
    fit = wg.glm("edge ~ distance", counted((1, 3, 4), (2, 1, 4)), link="cloglog")
    one, two = (fit.bootstrap(40, seed=1, n_jobs=jobs) for jobs in (1, 2))
    assert one.params.equals(two.params) and one.failed == 40 - len(one.params) > 0
    assert fit.gof(19, seed=1).table.equals(fit.gof(19, seed=1, n_jobs=2).table)


@pytest.mark.parametrize("node_effects", [False, True])
@pytest.mark.parametrize("as_frame", [False, True])
def test_the_table_holds_only_possible_values(node_effects, as_frame):
    net = waxman(60, s=3, q=0.7)
    fit = wg.glm(
        "edge ~ distance",
        net.pairs() if as_frame else net,
        link="cloglog",
        node_effects=node_effects,
    )
    table = fit.gof(39, seed=0).table
    values = table.drop(columns="p_value")
    assert (values.loc["components"] >= 1).all() and (values.loc["largest_component"] <= 60).all()
    assert table["observed"]["components"] == 1 and table["p_value"]["components"] > 0.5


def test_node_effects_do_not_hide_triangles():
    triangles = [(k, k + 1 if k % 3 < 2 else k - 2) for k in range(78)]
    edges = pd.concat([NET.edges[::3], pd.DataFrame(triangles, columns=["source", "target"])])
    fit = wg.glm("edge ~ distance", wg.Network(NET.nodes, edges), link="logit", node_effects=True)
    gof = fit.gof(99, seed=0)
    assert gof.table["p_value"][["degree", "clustering"]].tolist() == [1, 0.02]
    assert "observed degrees" in repr(gof) and len(gof.plot().axes) == 4
    assert gof.table.equals(fit.gof(99, seed=0, n_jobs=2).table)


def test_gof_has_more_graphs_than_terms_or_uses_fewer_terms():
    nodes = NET.nodes.assign(group=np.arange(80) % 4)
    arcs = waxman(80, s=2, q=0.5, directed=True).edges
    net = wg.Network(nodes, arcs, directed=True)
    fit = wg.glm("edge ~ distance * C(group_source) * C(group_target)", net, link="logit")
    assert fit.gof(19, seed=0).table["p_value"].between(0.05, 1).all()


@pytest.mark.parametrize("estimator", ["log", "mle"])
def test_the_bootstrap_agrees_with_dyadic_errors_where_there_are_hubs(estimator):
    net = Graphs(150, 8, effects=0.7).draw(np.random.default_rng(0))
    fit, model = (ESTIMATORS[estimator](net, cov_type=kind) for kind in ("dyadic", "model"))
    assert (fit.bse > 1.5 * model.bse)["Intercept"]
    np.testing.assert_allclose(fit.bootstrap(300, seed=0).bse, fit.bse, rtol=0.15)


def test_on_a_boundary_the_bootstrap_reaches_as_far_as_the_profile():
    fit = wg.glm("edge ~ distance", wg.datasets.load("aarnet"))
    gaps = fit.bootstrap(30, seed=0).conf_int() - fit.conf_int()
    assert fit.at_boundary and (gaps[0] <= 0).all() and (gaps[1] >= 0).all()


def test_own_statistics_are_judged_on_each_kind_of_data():
    net = waxman(60, q=0.6)
    sizes = net.nodes.set_index("id")["size"]
    rich = sizes.nlargest(8).index
    club = pd.DataFrame(list(combinations(rich, 2)), columns=["source", "target"])
    clubby = wg.Network(net.nodes, pd.concat([net.edges, club]))
    statistics = {
        "rich club": lambda g: g.edges[["source", "target"]].isin(list(rich)).all(axis=1).sum()
    }
    for data in (clubby, clubby.pairs()):
        gof = wg.glm("edge ~ distance", data).gof(99, 1, statistics=statistics)
        assert gof.table.loc["rich club", ["observed", "p_value"]].tolist() == [28, 0.02]
    assert "rich club" in gof.plot().axes[0].get_title()
    for fit in (wg.glm("edge ~ distance", net), wg.mle(net, region=wg.Square(1))):
        assert (
            fit.gof(39, 1, statistics={"longest": lambda g: g.lengths.max()}).table["p_value"][
                "longest"
            ]
            > 0.05
        )
    flows = wg.Network(net.nodes, net.edges.assign(flow=np.arange(net.n_edges) % 3 + 1))
    fit = wg.glm("flow ~ distance", flows, family="poisson")
    assert (
        fit.gof(19, 1, statistics={"top": lambda g: g.edges["flow"].max()}).table["observed"]["top"]
        == 3
    )
    for bad, message in (
        ([len], "dict"),
        ({"degree": len}, "another name"),
        ({"x": lambda g: np.nan}, "finite"),
    ):
        with pytest.raises(wg.DataError, match=message):
            fit.gof(19, statistics=bad)
