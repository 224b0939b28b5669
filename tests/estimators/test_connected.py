"""Draws and fits given that the graph is connected, against enumeration and rejection."""

from functools import cache
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.stats import chisquare, ks_2samp
from support import waxman
from trials import INVERSES

import waxglm as wg
from waxglm.pairs.connected import Chain

FORMULA = "edge ~ distance"
TATA = wg.datasets.load("tatanld")


@cache
def connected_graphs(n, directed=False):
    """Return the pairs of n nodes, and a row of flags for each graph that connects them."""
    pairs = list(combinations(range(n), 2))
    pairs += [pair[::-1] for pair in pairs] * directed
    graphs = np.arange(1 << len(pairs))[:, None] >> np.arange(len(pairs)) & 1 == 1
    reached = np.tile(np.arange(n) == 0, (len(graphs), 1))
    for _ in range(n):
        for flags, pair in zip(graphs.T, pairs, strict=True):
            reached[:, pair] |= (flags & reached[:, pair].any(axis=1))[:, None]
    return np.array(pairs), graphs[reached.all(axis=1)]


def probabilities(graphs, p):
    return np.where(graphs, p, 1 - p).prod(axis=1)


def is_connected(net):
    return nx.is_connected(net.to_networkx().to_undirected())


@pytest.mark.parametrize(
    ("places", "q", "s", "directed"),
    [
        ([0, 0.3, 0.5, 1.0], 0.6, 2, False),
        ([0, 0.3, 0.5, 1.0], 0.3, 2, True),
        ([0, 0, 0.4, 0.5, 1.2], 1, 3, False),
        ([0, 0.1, 0.3, 9, 9.2, 30], 0.7, 4, False),  # Links across the gaps have p < 1e-15.
        ([0, 0.2, 0.4, 0.5, 0.8, 1], 0.05, 1, False),
    ],
)
def test_draws_match_exact_enumeration(places, q, s, directed):
    pairs, graphs = connected_graphs(len(places), directed)
    p = q * np.exp(-s * np.abs(np.diff(np.array(places)[pairs]).ravel()))
    exact, chain, rng = (
        probabilities(graphs, p),
        Chain.of(len(places), *pairs.T, p),
        np.random.default_rng(0),
    )
    assert chain.log_probability(rng) == pytest.approx(np.log(exact.sum()), abs=0.1, rel=0.005)
    seen = np.bincount([(1 << chain.draw(rng)).sum() for _ in range(5000)], minlength=1 << len(p))
    seen, expected = seen[graphs @ (1 << np.arange(len(p)))], 5000 * exact / exact.sum()
    assert seen.sum() == 5000 and not seen[expected == 0].any()
    # In the order of their probability, graphs are merged into groups that expect some draws.
    order = np.argsort(expected)
    group = np.unique(np.maximum(np.cumsum(expected[order]) // 20, 1), return_inverse=True)[1]
    assert chisquare(*(np.bincount(group, each[order]) for each in (seen, expected))).pvalue > 0.001


@pytest.mark.slow
def test_draws_match_rejection_sampling():
    nodes, model = waxman(30), wg.SERN("cauchy", q=0.6, scale=0.17)
    rejected = [net for k in range(2500) if is_connected(net := model.simulate(nodes, k))]
    drawn = [model.simulate(nodes, k, connected=True) for k in range(300)]
    assert 100 < len(rejected) < 1000 and all(map(is_connected, drawn))
    for feature in (
        lambda net: net.n_edges,
        lambda net: net.lengths.mean(),
        lambda net: net.lengths.max(),
    ):
        assert (
            ks_2samp(*([feature(net) for net in nets] for nets in (rejected, drawn))).pvalue > 0.001
        )


@pytest.mark.parametrize("link", INVERSES)
def test_the_fit_maximises_the_enumerated_likelihood(link):
    pairs, graphs = connected_graphs(6)
    places = np.array([0, 0.9, 1.5, 2.9, 4, 6.5])
    distance = np.abs(np.diff(places[pairs]).ravel())
    linked = np.isin(np.arange(15), [0, 2, 5, 7, 10, 12, 14])

    def loss(x):
        p = np.minimum(INVERSES[link](x[0] + x[1] * distance), 1 - 1e-12)
        return np.log(probabilities(graphs, p).sum() / probabilities(linked[None], p)[0])

    exact = minimize(loss, [-1, -0.3], method="Nelder-Mead")
    net = wg.Network(
        pd.DataFrame({"x": places}), pd.DataFrame(pairs[linked], columns=["source", "target"])
    )
    fit = wg.glm(FORMULA, net, link=link, connected=True, cov_type="model")
    assert (abs(fit.params - exact.x) < 0.15 * fit.bse).all() and fit.llf == pytest.approx(
        -exact.fun, abs=0.1
    )
    if link == "logit":  # Its score is the sum of x over the links.
        weight = probabilities(
            graphs, INVERSES[link](fit.params.to_numpy() @ [np.ones(15), distance])
        )
        information = np.cov(
            (graphs @ np.column_stack([np.ones(15), distance])).T, aweights=weight, ddof=0
        )
        np.testing.assert_allclose(fit.bse, np.sqrt(np.linalg.inv(information).diagonal()), 0.12)


def test_a_connected_fit_draws_judges_and_resamples_connected_graphs():
    plain, fit = wg.glm(FORMULA, TATA), wg.glm(FORMULA, TATA, connected=True)
    assert "connected=True" in str(plain.summary()) and "connected=True" not in str(fit.summary())
    assert "connected" not in str(wg.glm(FORMULA, waxman(40, s=1, q=0.5)).summary())
    assert (
        fit.s > 1.15 * plain.s
        and fit.connected
        and fit.params.equals(wg.glm(FORMULA, TATA, connected=True).params)
    )
    drawn = [fit.simulate(k) for k in range(60)]
    assert all(map(is_connected, drawn)) and not is_connected(fit.simulate(1, connected=False))
    matching = wg.glm(FORMULA, TATA, link="logit", connected=True)
    assert np.mean([matching.simulate(k).n_edges for k in range(60)]) == pytest.approx(181, abs=3)
    assert is_connected(plain.simulate(1, connected=True)) and drawn[3].edges.equals(
        fit.simulate(3).edges
    )
    table = fit.gof(19, 1, statistics={"whole": is_connected}).table
    assert table["low"]["whole"] == 1 and "components" not in table.index
    assert abs(fit.bootstrap(6, 1).bias["distance"]) < 2 * fit.bse["distance"]
    for other in (
        wg.mle(TATA, connected=True),
        wg.glm(FORMULA, TATA.pairs(), connected=True, seed=5),
    ):
        assert abs(other.s - fit.s) < 0.25 * fit.bse["distance"]
    assert is_connected(
        wg.Network(TATA.nodes, other.simulate(1).query("edge == 1")[["source", "target"]])
    )
    curved = wg.glm(FORMULA, TATA, connected=True, decay="stretched")
    assert curved.llf > fit.llf - 1 and "shape k" in str(curved.summary())
    with pytest.raises(wg.DataError, match="different kinds of likelihood"):
        wg.compare(plain, fit)


def test_new_nodes_and_large_graphs_are_connected_too():
    assert is_connected(wg.Waxman(15, 0.3).simulate(300, 1, connected=True))
    assert is_connected(wg.SERN("threshold", q=0.5, scale=0.27).simulate(30, 1, connected=True))
    assert is_connected(
        wg.Waxman.from_mean_degree(20, n=6000, s=2).simulate(6000, 1, connected=True)
    )
    fit = wg.mle(wg.Waxman(8, 0.4).simulate(80, 1).lengths, region=wg.Square(1), n_nodes=80)
    assert is_connected(fit.simulate(1, connected=True))
    with pytest.raises(wg.DataError, match="5,000 nodes"):
        wg.Waxman.from_mean_degree(2, n=6000, s=2).simulate(6000, 1, connected=True)
    with pytest.raises(wg.DataError, match="No graph of this model is connected"):
        wg.SERN("threshold", q=1, scale=50).simulate(TATA, connected=True)


def test_what_cannot_be_conditioned_is_refused():
    tree = pd.DataFrame(
        nx.minimum_spanning_tree(TATA.to_networkx()).edges, columns=["source", "target"]
    )
    with pytest.raises(wg.EstimationError, match="is a tree"):
        wg.glm(FORMULA, wg.Network(TATA.nodes, tree), connected=True)
    with pytest.raises(wg.DataError, match="in 2 parts"):
        wg.mle(wg.Network(TATA.nodes, tree[1:]), connected=True)
    with pytest.raises(wg.DataError, match="node effects"):
        wg.glm(FORMULA, TATA, connected=True, node_effects=True)
    with pytest.raises(wg.DataError, match="two nodes"):
        wg.glm(FORMULA, TATA.pairs()[["distance", "edge"]], connected=True)
    with pytest.raises(wg.DataError, match="region"):
        wg.mle([0.1, 0.2], region=wg.Square(1), connected=True)


def test_the_main_part_of_a_network_with_unlocated_nodes_can_be_fitted():
    nodes = TATA.nodes.assign(lon=lambda table: table["lon"].mask(table.index % 9 == 0))
    net = wg.Network(nodes, TATA.edges)
    graph = net.to_networkx().subgraph(nodes.dropna()["id"])
    main = net.subset(largest=True)
    assert set(main.nodes["id"]) == max(nx.connected_components(graph), key=len) != set(graph)
    assert len(wg.glm(FORMULA, main, connected=True).influential_nodes(2)) == 2
