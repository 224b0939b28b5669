"""The four models, against reference values, brute force and their own simulators."""

import json
from collections import Counter
from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import chisquare
from support import SHARED, needs_shared

import waxglm as wg
from waxglm.selection.arrivals import Arrivals
from waxglm.selection.graph import Graph

DIRECTED = {
    "er": wg.ErdosRenyi(0.3, directed=True),
    "pa": wg.PreferentialAttachment(p=0.4, q=0.2, gamma=0.7),
    "prg_shift": wg.PowerLaw(beta=(1.2, 1.0), cutoff=(4, 3)),
    "prg_zero": wg.PowerLaw(beta=(1.5, 2.0), cutoff=(4, 3), zero=(0.35, 0.2)),
    "sw": wg.SmallWorld(0.25, 1.5, directed=True),
}
UNDIRECTED = {
    "er": wg.ErdosRenyi(0.4),
    "pa": wg.PreferentialAttachment(p=0.5, gamma=0.7),
    "prg_shift": wg.PowerLaw(beta=0.8),
    "prg_zero": wg.PowerLaw(beta=1.5, cutoff=3, zero=0.2),
    "sw": wg.SmallWorld(0.4, 1.5),
}
every_model = pytest.mark.parametrize("model", [*DIRECTED.values(), *UNDIRECTED.values()], ids=repr)


def graph_of(n, edges, directed):
    source, target = np.array(list(edges), int).reshape(-1, 2).T
    return Graph(n, source, target, directed)


def canonical(n, edges, directed):
    """Return the least of a graph's labellings."""
    order = tuple if directed else sorted
    return min(
        tuple(sorted(tuple(order((label[u], label[v]))) for u, v in edges))
        for label in permutations(range(n))
    )


def shapes(n, directed):
    """Count the labelled simple graphs of each shape."""
    pairs = list((permutations if directed else combinations)(range(n), 2))
    subsets = (edges for size in range(len(pairs) + 1) for edges in combinations(pairs, size))
    return Counter(canonical(n, edges, directed) for edges in subsets)


def reference():
    return json.loads((SHARED / "reference" / "selection.json").read_text())


@needs_shared
@pytest.mark.parametrize("name", DIRECTED)
def test_reference_values_under_any_labels(name):
    for case in reference()["graphs"]:
        graph = nx.empty_graph(case["n"], nx.DiGraph)
        graph.add_edges_from(case["edges"])
        label = np.random.default_rng(0).permutation(case["n"])
        other = nx.empty_graph([f"n{k}" for k in range(case["n"])], nx.DiGraph)
        other.add_edges_from((f"n{label[u]}", f"n{label[v]}") for u, v in case["edges"])
        for each in (graph, other):
            score = DIRECTED[name].score(each)
            assert (score.llf, score.method) == (
                pytest.approx(case["log_prob"][name], abs=1e-9),
                "exact",
            )


@needs_shared
def test_reference_values_for_a_given_order():
    for case in reference()["graphs"]:
        arrivals = Arrivals(graph_of(case["n"], case["edges"], True), 0.4, 0.2, 0.7)
        expected = case["pa_log_prob_identity_order"]
        assert arrivals.given(np.arange(case["n"])) == pytest.approx(expected, abs=1e-9)


@needs_shared
@pytest.mark.parametrize("n", [3, 4])
def test_reference_totals_over_all_digraphs(n):
    counts, totals = shapes(n, True), reference()["total_probability_of_all_simple_digraphs_by_n"]
    for name, model in DIRECTED.items():
        chances = [k * np.exp(model.score(graph_of(n, e, True)).llf) for e, k in counts.items()]
        assert min(chances) > 0
        assert sum(chances) == pytest.approx(totals[name][str(n)], abs=1e-9)


@pytest.mark.parametrize(
    ("n", "e", "bits"), [(3117, 6024, 12.10), (6266, 13681, 12.93), (11080, 25485, 13.68)]
)
def test_the_posters_erdos_renyi_column(n, e, bits):
    graph = nx.gnm_random_graph(n, e, seed=0, directed=True)
    assert round(wg.rank_models(graph, models="er").table["score"]["er"], 2) == bits


@every_model
def test_simulated_frequencies_match_the_probabilities(model):
    n, draws, directed = 3 if model.directed else 4, 6000, model.directed
    counts, rng = shapes(n, directed), np.random.default_rng(0)
    chances = {e: k * np.exp(model.score(graph_of(n, e, directed)).llf) for e, k in counts.items()}
    if isinstance(model, wg.PowerLaw):
        # The simulator leaves out the runs whose stubs do not match, which score as empty.
        matched = np.exp(n * sum(law.logs(n)[0] for law in model._laws()))
        chances = {e: p / (1 - chances[()] + matched) for e, p in (chances | {(): matched}).items()}
    graphs = (model.draw(n, rng) for _ in range(draws))
    drawn = Counter(
        (g.n, *sorted(zip(g.source.tolist(), g.target.tolist(), strict=True))) for g in graphs
    )
    seen = Counter()
    for (size, *edges), count in drawn.items():
        seen[canonical(n, edges, directed) if size == n else None] += count
    common = [e for e, p in chances.items() if p * draws > 10]
    observed, expected = [seen[e] for e in common], [chances[e] * draws for e in common]
    rest = draws - sum(observed), draws - sum(expected)
    if rest[1] > 1e-6:
        observed, expected = [*observed, rest[0]], [*expected, rest[1]]
    assert len(common) >= 5
    assert chisquare(observed, expected).pvalue > 0.001


@every_model
def test_simulations_are_seeded_and_favour_no_label(model):
    net = model.simulate(16, seed=1)
    assert (net.n_nodes, net.directed, net.metric) == (16, model.directed, None)
    assert net.edges.equals(model.simulate(16, seed=1).edges)
    rng = np.random.default_rng(0)
    degrees = np.array(
        [[d for _, d in model.simulate(9, rng, multigraph=True).degree] for _ in range(300)]
    )
    spread = degrees.std() / np.sqrt(len(degrees))
    assert np.abs(degrees.mean(axis=0) - degrees.mean()).max() < 4 * spread


def test_the_power_law_simulator_matches_stubs_whose_means_differ():
    graph = wg.PowerLaw(beta=(1.5, 3.0), cutoff=(200, 50)).simulate(3000, seed=0, multigraph=True)
    assert graph.number_of_edges() > 1000
    assert max(degree for _, degree in graph.out_degree) <= 50


@pytest.mark.parametrize("directed", [False, True])
def test_the_sum_over_subsets_is_the_mean_over_orders(directed):
    graph = graph_of(6, nx.gnm_random_graph(6, 8, seed=1, directed=directed).edges, directed)
    arrivals = Arrivals(graph, 0.4, 0.2 * directed, 0.3)
    each = [arrivals.given(np.array(order)) for order in permutations(range(6))]
    assert arrivals.exactly() == pytest.approx(np.log(np.mean(np.exp(each))), abs=1e-10)


@pytest.mark.parametrize("zero", [False, True])
def test_the_power_law_fit_is_the_maximum(zero):
    net = wg.PowerLaw((2.0, 1.4), (30, 10), (0.3, 0.2) if zero else None).simulate(400, seed=0)
    fit = wg.PowerLaw.fit(net, zero=zero)

    def loss(x):
        return -wg.PowerLaw(tuple(x[:2]), fit.cutoff, tuple(x[2:]) if zero else None).score(net).llf

    bounds = [(0.1, 5)] * 2 + [(0.01, 0.99)] * 2 * zero
    best = minimize(loss, [1, 1, 0.5, 0.5][: len(bounds)], bounds=bounds)
    assert fit.score(net).llf == pytest.approx(-best.fun, abs=1e-5)
    assert len(fit.params) == 4 + 2 * zero


def test_fits_of_small_graphs_are_near_the_exact_maximum():
    net = wg.PreferentialAttachment(p=0.5, q=0.15, gamma=0.3).simulate(11, seed=3)
    fit = wg.PreferentialAttachment.fit(net, seed=0)
    going = fit.p + fit.q

    def loss(x):
        model = wg.PreferentialAttachment(p=going * x[0], q=going * (1 - x[0]), gamma=np.exp(x[1]))
        return -model.score(net).llf

    best = min(minimize(loss, [k, 0], bounds=[(1e-3, 0.999), (-6, 9)]).fun for k in (0.2, 0.8))
    assert fit.score(net).llf > -best - 0.1

    ring = nx.cycle_graph(6)
    fit = wg.SmallWorld.fit(ring, seed=0)
    best = minimize(
        lambda x: -wg.SmallWorld(*x).score(ring).llf, [0.5, 2], bounds=[(0.01, 0.99), (0, 12)]
    )
    assert fit.score(ring).llf > -best.fun - 0.1


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: wg.ErdosRenyi(1.2), "p=1.2 is a probability"),
        (lambda: wg.PreferentialAttachment(p=0.7, q=0.3, gamma=1), "never stop"),
        (lambda: wg.PreferentialAttachment(p=0.5, gamma=0), "gamma=0"),
        (lambda: wg.PowerLaw((1, 2, 3)), "or two"),
        (lambda: wg.PowerLaw(2, cutoff=0), "cutoff=0"),
        (lambda: wg.PowerLaw(2, cutoff=1, zero=0).simulate(5), "never match"),
        (lambda: wg.SmallWorld(1, 2), "alpha=1"),
        (lambda: wg.SmallWorld(0.5, -1), "beta=-1"),
        (lambda: wg.ErdosRenyi(0.5).simulate(1), "n=1"),
        (lambda: wg.ErdosRenyi(0.5).simulate(10**6), "lower p"),
        (lambda: wg.ErdosRenyi(0.5).score(nx.path_graph(3, nx.DiGraph)), "cannot be mixed"),
        (lambda: wg.SmallWorld.fit(nx.empty_graph(4)), "empty"),
    ],
)
def test_bad_input(make, cause):
    with pytest.raises(wg.DataError, match=cause):
        make()
