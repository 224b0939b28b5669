import json
import math
from dataclasses import dataclass

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from support import bernoulli, waxman, waxman_tables

import waxglm as wg
from waxglm.cli import main

NET = waxman(64, s=6, q=0.9)
CLOSED = ["er", "prg_shift", "prg_zero"]


@pytest.fixture(scope="module")
def ranking():
    return wg.rank_models(NET, seed=1, effort=0.2)


def test_the_table(ranking):
    table, pairs = ranking.table, NET.pairs()
    spatial = {"waxman", "dastb", "best_curve", "node_effects"}
    assert set(table.index) == {*CLOSED, "pa", "sw", *spatial}
    assert table["score"].is_monotonic_increasing
    assert set(table.index[:4]) == set(table.index[table["coordinates"]]) == spatial
    assert table["score"].between(table["score_low"], table["score_high"]).all()
    np.testing.assert_allclose(table["score"], -table["llf"] / np.log(2) / NET.n_edges)
    assert table["llf"]["er"] == pytest.approx(bernoulli(pairs["edge"].mean(), pairs["edge"]))
    fit = wg.glm("edge ~ distance", NET, link="cloglog")
    assert table.loc["dastb", ["llf", "aic", "bic"]].tolist() == pytest.approx(
        [fit.llf, fit.aic, fit.bic]
    )
    counts = {"er": 1, "prg_shift": 2, "prg_zero": 3, "pa": 2, "sw": 2, "waxman": 2, "dastb": 2}
    assert table["n_params"][list(counts)].to_dict() == counts
    assert ranking.models["sw"].params == table["params"]["sw"]


def test_a_row_depends_on_the_seed_and_not_on_the_other_models(ranking):
    alone = wg.rank_models(NET, seed=1, models=["pa"], effort=0.2, n_jobs=1)
    assert alone.scores["pa"] == ranking.scores["pa"]
    assert alone.embedding is None


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (wg.ErdosRenyi(0.05), "er"),
        (wg.PowerLaw(2.2, 12, 0.02), "prg_zero"),
        (wg.PreferentialAttachment(p=0.6, q=0.05, gamma=0.5), "pa"),
        (wg.SmallWorld(0.8, 2.5), "sw"),
    ],
    ids=repr,
)
def test_the_generating_model_wins(model, name):
    table = wg.rank_models(model.simulate(196, seed=0).to_networkx(), seed=0, effort=0.2).table
    assert table["bic"].idxmin() == name
    assert set(table.index) == {*CLOSED, "pa", "sw"}


@dataclass
class Stated:
    """A user's model, whose score is whatever it is given."""

    low: float = -900.0
    high: float = -900.0

    @classmethod
    def fit(cls, graph, seed=None):
        return cls(-float(graph.n_edges), -float(graph.n_edges))

    @property
    def params(self):
        return {"level": self.low}

    def score(self, graph, seed=None):
        return wg.Score(self.low, graph.n_edges, self.low, self.high, self.high, 0.0, "annealing")

    def simulate(self, n, seed=None):
        return wg.ErdosRenyi(0.5).simulate(n, seed)


def test_overlapping_brackets_are_ties():
    brackets = {"a": (-10, -8), "b": (-12, -9), "c": (-14, -11), "d": (-20, -19)}
    ranking = wg.rank_models(NET, models={name: Stated(*ends) for name, ends in brackets.items()})
    assert ranking.table["rank"].tolist() == [1, 1, 2, 4]
    assert ranking.table["ties"].tolist() == [("b",), ("a", "c"), ("b",), ()]
    assert "a and b (tied)" in str(ranking)


def test_a_users_models_and_fits_join_the_table():
    assert isinstance(Stated(), wg.GraphModel) and isinstance(wg.ErdosRenyi(0.1), wg.GraphModel)
    hubs = wg.glm("edge ~ 1", NET, link="logit", node_effects=True)
    groups = wg.glm("edge ~ distance + same(group)", NET.pairs().sample(frac=1, random_state=0))
    extra = {"hubs": hubs, "groups": groups, "given": wg.ErdosRenyi(0.5)}
    table = wg.rank_models(NET, models=["er", Stated], extra=extra).table
    assert table["score"]["Stated"] == pytest.approx(1 / np.log(2))
    assert table["llf"]["given"] == pytest.approx(64 * 63 / 2 * np.log(0.5))
    assert table.loc[["hubs", "groups"], "bic"].tolist() == pytest.approx([hubs.bic, groups.bic])
    assert table.loc[["hubs", "groups"], "coordinates"].tolist() == [False, True]


def test_all_models_leave_out_the_nodes_that_a_spatial_one_must():
    nodes, edges = waxman_tables(64)
    net = wg.Network(nodes.assign(x=nodes["x"].mask(nodes["id"] < 4)), edges)
    located = wg.Network(nodes[4:], edges[edges["source"] >= 4])
    with pytest.warns(wg.WaxglmWarning, match="4 of 64 nodes"):
        ranking = wg.rank_models(net, models=["er", "waxman"])
    pd.testing.assert_frame_equal(
        ranking.table, wg.rank_models(located, models=["er", "waxman"]).table
    )
    assert "4 of 64 nodes" in str(ranking)
    assert wg.rank_models(net, models=CLOSED).network.n_nodes == 64


def test_a_spatial_model_that_has_no_estimate_is_reported():
    complete = wg.Network.from_matrix(1 - np.eye(4), positions=np.eye(4))
    ranking = wg.rank_models(complete, seed=0)
    assert ranking.table["score"]["er"] == 0
    assert "waxman could not be fitted" in str(ranking)
    with pytest.raises(wg.EstimationError):
        wg.rank_models(complete, models=["waxman"])


def test_an_undirected_graph_given_as_arcs_gets_a_warning():
    with pytest.warns(wg.WaxglmWarning, match="pay for each twice"):
        wg.rank_models(nx.karate_club_graph().to_directed(), models="er")


def test_summaries_and_plots_keep_names_as_text(ranking):
    name = "<b>$x_1$ & co"
    other = wg.rank_models(wg.Network(NET.nodes, NET.edges, name=name), models={name: "er"})
    assert "<b>$x" not in other.summary().as_html() and r"\$x\_1\$" in other.summary().as_latex()
    (ax,) = ranking.plot().axes
    tops = sorted(bar.get_y() + bar.get_height() for bar in ax.patches if not bar.get_hatch())
    np.testing.assert_allclose(tops, sorted(ranking.table["score_low"]))
    assert sum(bool(bar.get_hatch()) for bar in ax.patches) == 2
    assert tuple(ax.lines[0].get_ydata()) == ranking.embedding.bounds
    figure = wg.plot_rankings(ranking, other)
    figure.canvas.draw()
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == ["network", name]
    (ax,) = ranking.embedding.plot().axes
    assert len(ax.collections[0].get_segments()) == NET.n_edges


ARCS = waxman(64, directed=True)
LARGE = wg.Network(pd.DataFrame(index=range(100_001)), pd.DataFrame({"source": [0], "target": [1]}))


@pytest.mark.parametrize(
    ("graph", "options", "cause"),
    [
        (nx.empty_graph(5), {}, "empty.*5 nodes and 0 links"),
        (nx.Graph(), {}, "empty"),
        (NET.edges, {}, "Network or a networkx graph"),
        (NET, {"models": ["er", "ba"]}, "'ba' is not known.*'prg_zero'"),
        (NET, {"models": []}, "is empty"),
        (NET, {"models": ["er", "er"]}, "Two models"),
        (NET, {"models": [3]}, "Cannot rank 3"),
        (NET, {"models": [Stated(5, 5)]}, "log of a probability"),
        (NET, {"effort": 0}, "effort=0"),
        (NET, {"extra": wg.ErdosRenyi(0.1, directed=True)}, "cannot be mixed"),
        (NET, {"extra": wg.mle(ARCS)}, "cannot be mixed"),
        (NET, {"extra": wg.mle(waxman(64))}, "other pairs or links"),
        (NET, {"extra": wg.mle(NET, truncate=(0, 0.5))}, "other pairs or links"),
        (NET, {"extra": wg.mle(NET.lengths, region=wg.Square(1))}, "which nodes"),
        (nx.path_graph(4), {"models": ["waxman"]}, "no coordinates"),
        (wg.Network(NET.nodes, NET.edges[1:], unobserved=NET.edges[:1]), {}, "1 unobserved pair"),
        (LARGE, {}, "at most 100,000 nodes.*closed forms"),
    ],
)
def test_bad_input_is_refused_before_any_annealing(graph, options, cause, monkeypatch):
    monkeypatch.delattr(wg.PreferentialAttachment, "fit")
    with pytest.raises(wg.DataError, match=cause):
        wg.rank_models(graph, **options)


def test_a_chart_does_not_mix_directions(ranking):
    with pytest.raises(wg.DataError, match="cannot be mixed"):
        wg.plot_rankings(ranking, wg.rank_models(ARCS, models="er"))


def test_the_command(capsys, tmp_path):
    assert main(["rank", "abilene", "--effort", "0.1", "--plot", str(tmp_path / "bars.png")]) == 0
    assert "Graph models of Abilene" in capsys.readouterr().out
    assert (tmp_path / "bars.png").stat().st_size
    assert main(["rank", "uunet", "--models", "er", "waxman", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)["models"]
    expected = wg.rank_models(wg.datasets.load("uunet"), models=["er", "waxman"]).table["score"]
    assert {row["model"]: row["score"] for row in rows} == expected.to_dict()
    assert main(["rank", "uunet", "--models", "ba"]) == 1
    assert capsys.readouterr().err.count("\n") == 1


def test_the_small_world_finds_the_order_of_a_shuffled_lattice():
    lattice = nx.convert_node_labels_to_integers(nx.grid_2d_graph(30, 30))
    ends = np.random.default_rng(0).permutation(900)[np.array(lattice.edges)]
    net = wg.Network(
        pd.DataFrame(index=range(900)), pd.DataFrame(ends, columns=["source", "target"])
    )
    # The true placing and its seven mirror images, if all neighbours link and no others do.
    alone = (math.lgamma(901) - math.log(8)) / math.log(2) / 1740
    assert wg.rank_models(net, 1, models=["sw"], effort=0.2).table["score"]["sw"] == pytest.approx(
        alone, abs=0.01
    )


def test_the_best_curve_and_node_effects_are_ranked():
    net = wg.datasets.load("tatanld")
    ranking = wg.rank_models(net, models=["waxman", "best_curve", "node_effects"])
    table = ranking.table
    assert (
        table["llf"]["best_curve"] == pytest.approx(-414.04, abs=0.005)
        and table["params"]["best_curve"]["decay"] == "hill"
    )
    assert table["n_params"].to_dict() == {"node_effects": 144, "best_curve": 3, "waxman": 2}
    assert "by BIC, best_curve" in str(ranking)
