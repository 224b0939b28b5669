"""Annealing, against exact sums and against runs from a known draw."""

from functools import partial

import networkx as nx
import numpy as np
import pytest

import waxglm as wg
from waxglm.selection import annealing
from waxglm.selection.annealing import LANES
from waxglm.selection.arrivals import Arrivals, OrderChain
from waxglm.selection.attachment import anneal
from waxglm.selection.graph import Graph
from waxglm.selection.grid import Grid, GridChain

either_way = pytest.mark.parametrize("directed", [False, True])


def attachment(directed, gamma=0.5):
    return wg.PreferentialAttachment(p=0.55, q=0.15 if directed else None, gamma=gamma)


@either_way
@pytest.mark.parametrize("gamma", [0.05, 30])
def test_attachment_against_the_sum_over_subsets(directed, gamma):
    model = attachment(directed, gamma)
    graph = Graph.of(attachment(directed).simulate(18, seed=1))
    score = anneal(Arrivals(graph, model.p, model.q or 0, gamma), np.random.default_rng(0))
    exact = model.score(graph)
    assert (exact.method, score.method) == ("exact", "annealing")
    assert score.low - 0.1 <= exact.llf <= score.high + 0.1
    assert score.high - score.low < 2


@either_way
@pytest.mark.parametrize("n", [7, 9])
def test_the_small_world_against_all_placings(n, directed):
    graph = Graph.of(nx.gnm_random_graph(n, 9, seed=2, directed=directed))
    start, heats = partial(GridChain, Grid(graph), 0.7, 2.5), np.linspace(0, 1, 2000)
    score = annealing.bracket(start, (9,), heats, graph.e, np.random.default_rng(0), 1, "")
    exact = wg.SmallWorld(0.7, 2.5, directed).score(graph)
    assert exact.method == "exact"
    assert (score.llf, score.reverse) == pytest.approx((exact.llf, exact.llf), abs=0.15)


@either_way
def test_the_running_energies_are_those_of_the_states(directed):
    rng = np.random.default_rng(0)
    graph = attachment(directed).draw(200, rng)  # It has repeated and mutual links.
    arrivals, grid = Arrivals(graph, 0.55, 0.15 * directed, 0.5), Grid(graph)
    tangents = arrivals.tangents(*arrivals.counts(rng.permutation(200)[None]))
    # The lanes add up their gains in single precision.
    for start, shape, tolerance in [
        (partial(OrderChain, arrivals, tangents), (LANES, 200), 0.01),
        (partial(GridChain, grid, 0.3, 2.0), (225,), 1e-6),
    ]:
        chain = start(rng.permuted(np.broadcast_to(np.arange(shape[-1]), shape), axis=-1))
        energies = chain.run(np.linspace(0, 1, 50), rng)
        assert np.all(energies[-1] > energies[0] + 10)
        assert (np.sort(chain.state) == np.arange(shape[-1])).all()
        again = start(chain.state).run(np.empty(0), rng)[0]
        assert again == pytest.approx(energies[-1], abs=tolerance)
    assert chain.remainder() + energies[-1] == pytest.approx(
        grid.padding + grid.given(grid.lengths(chain.state), 0.3, 2.0)
    )


def test_lanes_that_start_alike_go_their_own_ways():
    rng = np.random.default_rng(0)
    arrivals = Arrivals(attachment(False).draw(100, rng), 0.55, 0, 0.5)
    orders = np.tile(np.arange(100), (LANES, 1))
    chain = OrderChain(arrivals, arrivals.tangents(*arrivals.counts(orders)), orders)
    energies = chain.run(np.ones(20_000), rng)[100:]
    assert np.abs(np.corrcoef(energies.T) - np.eye(LANES)).max() < 0.1


@either_way
def test_runs_from_the_true_order_bracket_the_probability(directed):
    rng, model = np.random.default_rng(0), attachment(directed, 0.3)
    graph = model.draw(2000, rng)
    score = anneal(Arrivals(graph, model.p, model.q or 0, 0.3), rng, drawn=np.arange(2000))
    assert score.llf < score.reverse + 2 * score.sd
    assert score.bracket[1] - score.bracket[0] < 0.01
    fit = wg.PreferentialAttachment.fit(graph.shuffled(rng), seed=0)
    # At this size, estimates of gamma have a standard deviation of up to 0.05.
    assert (fit.p, fit.gamma) == (pytest.approx(0.55, abs=0.04), pytest.approx(0.3, abs=0.15))


def test_the_small_world_is_recovered_and_lies_within_the_embeddings_bounds():
    # On one graph of this size alpha has a standard deviation of 0.035, and runs as much too low.
    nets = [wg.SmallWorld(0.6, 2.0, directed=True).simulate(144, seed=k) for k in range(3)]
    fits = [wg.SmallWorld.fit(net, seed=0) for net in nets]
    assert np.mean([fit.alpha for fit in fits]) == pytest.approx(0.6, abs=0.08)
    assert [fit.beta for fit in fits] == pytest.approx([2.0] * 3, abs=0.15)
    embedding = wg.SmallWorld.embed(net := nets[0], seed=0)
    score = wg.SmallWorld(embedding.alpha, embedding.beta, True).score(net, seed=0)
    assert embedding.bounds[0] < score.bits < embedding.bounds[1]
    assert not embedding.places.duplicated().any()


def test_the_bounds_are_the_posters():
    graph = nx.grid_2d_graph(5, 5)
    embedding = wg.SmallWorld.embed(graph, seed=0)
    places, model = embedding.places.set_axis(range(25)), (embedding.alpha, embedding.beta)
    distance = np.abs(places.to_numpy()[:, None] - places.to_numpy()).sum(axis=2)[
        np.triu_indices(25, 1)
    ]
    chance, linked = (
        model[0] * distance ** -model[1],
        nx.to_numpy_array(graph)[np.triu_indices(25, 1)],
    )
    best = np.log2(np.where(linked, chance, 1 - chance)).sum()
    orders = np.log2(np.arange(1, 26)).sum()
    assert embedding.bounds == pytest.approx((-best / 40, -(best + 3 - orders) / 40))
    assert (distance[linked == 1] == 1).all()


@pytest.mark.parametrize("model", [attachment(False), wg.SmallWorld(0.5, 2)], ids=["pa", "sw"])
def test_a_seed_gives_one_score_for_any_number_of_workers(model):
    net = model.simulate(49, seed=0)
    one, two, other = (
        model.score(net, s, effort=0.1, n_jobs=j) for s, j in [(1, 1), (1, 2), (2, 2)]
    )
    assert one == two != other


def test_a_lattice_is_found_and_scored():
    side, lattice = 12, nx.grid_2d_graph(12, 12)
    row = wg.rank_models(lattice, seed=1, models=["sw", "er"], effort=0.1).table.loc["sw"]
    # With alpha near 1 and beta high, the eight natural placings hold all the probability.
    exact = (np.log2(np.arange(1, side**2 + 1)).sum() - 3) / lattice.number_of_edges()
    assert row["rank"] == 1
    assert row["score"] == pytest.approx(exact, abs=0.01)


@either_way
def test_loosening_ties_against_all_placings(directed):
    graph, rng = (
        Graph.of(nx.gnm_random_graph(7, 9, seed=2, directed=directed)),
        np.random.default_rng(0),
    )
    weights = [
        GridChain(Grid(graph), 0.5, 1.5, np.arange(9)).release(3000, rng) for _ in range(150)
    ]
    exact = wg.SmallWorld(0.5, 1.5, directed).score(graph).llf
    # A run's log-weight has a standard deviation of about 0.8, with a long upper tail.
    assert np.log(np.mean(np.exp(weights))) == pytest.approx(exact, abs=0.35)


def test_arcs_that_all_point_up_in_degree_need_no_links_from_earlier_nodes():
    plain = attachment(False).simulate(1000, seed=0).to_networkx()
    arcs = [sorted(link, key=lambda node: (plain.degree[node], node)) for link in plain.edges]
    fit = wg.PreferentialAttachment.fit(nx.DiGraph(arcs), seed=0)
    assert fit.q * len(arcs) < 1
