import networkx as nx
import numpy as np
import pandas as pd
import pytest
from support import waxman

import waxglm as wg

NODES = pd.DataFrame(
    {"id": list("abcd"), "x": [0, 3, 3, 0], "y": [0, 0, 4, 4], "kind": list("uuvv")}
)
EDGES = pd.DataFrame({"source": ["a", "c"], "target": ["b", "a"], "speed": [10, 20]})
CITIES = NODES.rename(columns={"x": "lon", "y": "lat"})


def links(*pairs):
    return pd.DataFrame(list(map(tuple, pairs)), columns=["source", "target"])


def test_pairs_of_a_rectangle():
    expected = {
        "source": list("aaabbc"),
        "target": list("bcdcdd"),
        "distance": [3, 5, 4, 4, 5, 3],
        "edge": [1, 1, 0, 0, 0, 0],
        "kind_source": list("uuuuuv"),
        "kind_target": list("uvvvvv"),
    }
    assert wg.Network(NODES, EDGES).pairs().to_dict("list") == expected


def test_directed_pairs_come_in_both_orders():
    pairs = wg.Network(NODES, EDGES, directed=True).pairs()
    assert len(pairs.drop_duplicates(["source", "target"])) == len(pairs) == 12
    assert sorted((pairs["source"] + pairs["target"])[pairs["edge"] == 1]) == ["ab", "ca"]


def test_tables_come_back_and_are_copies():
    nodes = NODES.copy()
    net = wg.Network(nodes, EDGES)
    nodes.loc[0, ["id", "x", "kind"]] = ["z", 99, "w"]
    mine = net.nodes
    mine.loc[1, "x"] = 99
    pd.testing.assert_frame_equal(net.nodes, NODES, check_dtype=False)
    pd.testing.assert_frame_equal(net.edges, EDGES, check_dtype=False)
    assert (net.n_nodes, net.n_edges, net.lengths.tolist()) == (4, 2, [3, 5])


@pytest.mark.parametrize(("directed", "count", "merged"), [(False, 2, "2"), (True, 3, "1")])
def test_parallel_links_merge_and_loops_go(directed, count, merged):
    net = wg.Network(NODES, links("ab", "ba", "ab", "cc", "bc"), directed=directed)
    assert net.n_edges == count
    parallel, loops = wg.mle(net).left_out
    assert parallel.startswith(f"{merged} parallel") and loops == "1 loop"


def test_unlocated_nodes_stay_but_are_left_out_with_one_warning():
    nodes = pd.concat([NODES, pd.DataFrame({"id": ["e"], "x": [1.0], "kind": ["u"]})])
    net = wg.Network(nodes, links("ea", "ab", "bc"))
    assert (net.n_nodes, net.n_edges, net.unlocated) == (5, 3, ["e"])
    assert net.lengths.to_dict() == {1: 3, 2: 4}
    with pytest.warns(wg.WaxglmWarning, match=r"1 of 5 nodes.*'e'.*1 link") as caught:
        fit = wg.mle(net)
        str(fit.summary()), fit.plot(), fit.predict()
    assert [warning.filename for warning in caught] == [__file__]
    assert (fit.n_nodes, fit.nobs) == (4, 6)


def test_usual_names_in_any_case_and_order():
    nodes = CITIES.rename(columns={"id": "Node ID", "lon": "LNG", "lat": " Latitude"}).iloc[:, ::-1]
    net = wg.Network(nodes, EDGES.rename(columns={"source": "From", "target": "To"}))
    assert (net.metric, net.unit) == ("great_circle", "km")
    pd.testing.assert_series_equal(net.lengths, wg.Network(CITIES, EDGES).lengths)


def test_named_columns_and_ids_from_the_index():
    nodes = NODES.set_index("id").rename(columns={"x": "east", "y": "north"})
    edges = EDGES.rename(columns={"source": "p", "target": "r"})
    net = wg.Network(nodes, edges, coords=["east", "north"], source="p", target="r")
    assert net.lengths.tolist() == [3, 5]


def test_coordinates_in_degrees_are_never_passed_off_as_km():
    assert wg.Network(CITIES, EDGES, coords=["lat", "lon"]).lengths.equals(
        wg.Network(CITIES, EDGES).lengths
    )
    with pytest.raises(wg.DataError, match="in degrees, not in km"):
        wg.Network(CITIES, EDGES, metric="euclidean", unit="km")


def test_numbered_axes_a_named_index_and_blank_degrees():
    nodes = NODES.rename(columns={"x": "X0", "y": "X1", "kind": "label"}).set_index("id")
    assert wg.Network(nodes.assign(lon=np.nan, lat=None), EDGES).lengths.tolist() == [3, 5]


def test_networkx_layouts_are_used_only_when_asked_or_alone():
    graph, layout = wg.Network(NODES, EDGES).to_networkx(), {k: (ord(k), 0) for k in "abcd"}
    assert wg.Network.from_networkx(graph, pos=layout).lengths.tolist() == [1, 2]
    nx.set_node_attributes(graph, layout, "pos")
    assert wg.Network.from_networkx(graph).lengths.tolist() == [3, 5]
    assert wg.Network.from_networkx(graph, pos="pos").lengths.tolist() == [1, 2]


def test_the_metric_chooses_between_two_kinds_of_coordinates():
    both = NODES.assign(lon=[0, 1, 2, 3], lat=0)
    assert wg.Network(both, EDGES).lengths[0] == pytest.approx(111.195, abs=1e-3)
    assert wg.Network(both, EDGES, metric="manhattan").lengths.tolist() == [3, 7]
    assert wg.Network(CITIES, EDGES, metric="euclidean").unit == "degrees"
    pd.testing.assert_series_equal(
        wg.Network(NODES, EDGES, metric="great_circle").lengths, wg.Network(CITIES, EDGES).lengths
    )


@pytest.mark.parametrize(
    ("nodes", "edges", "message"),
    [
        (
            CITIES.assign(lat=[0, 0, 91, 0]),
            EDGES,
            r"1 of 4 .*latitude beyond 90.*91, node 'c'.*swap",
        ),
        (CITIES.assign(lon=[0, 5e5, 0, 0]), EDGES, "longitude beyond 360"),
        (NODES.assign(x=[0, np.inf, 0, 0]), EDGES, "infinite coordinate.*node 'b'"),
        (NODES.assign(x=["0", "1,5", "", "2"]), EDGES, r"1 of its 4 values are text.*'1,5'"),
        (NODES.assign(id=list("abca")), EDGES, r"1 of 4 nodes repeat an id \(first: 'a', row 3"),
        (NODES.assign(id=["a", "b", "c", None]), EDGES, "have no id"),
        (NODES, links("ab", "cz"), r"1 of 2 links name a node.*'z', row 1"),
        (NODES, links("ab", ("c", None)), "1 of 2 links name a node"),
        (NODES, EDGES.drop(columns="target"), "source= and target="),
        (CITIES.drop(columns="lat"), EDGES, "lat="),
        (CITIES.assign(Longitude=0), EDGES, "'lon', 'Longitude'"),
        (NODES.rename(columns={"y": "Y_place"}), EDGES, "'Y_place' the second"),
        (NODES.drop(columns="id").assign(label=[1, 0, 2, 3]), EDGES, "Both the index and"),
        (NODES.to_numpy(), EDGES, "must be a pandas DataFrame"),
    ],
)
def test_bad_tables(nodes, edges, message):
    with pytest.raises(wg.DataError, match=message):
        wg.Network(nodes, edges)


@pytest.mark.parametrize("nodes", [NODES[["id"]], NODES.assign(x=np.nan)])
@pytest.mark.parametrize("use", [wg.mle, wg.Network.pairs, wg.Network.plot])
def test_no_coordinates_loads_but_refuses_spatial_work(nodes, use):
    net = wg.Network(nodes, EDGES)
    assert "no coordinates" in repr(net)
    with pytest.raises(wg.DataError, match="no coordinates"):
        use(net)


def test_pairs_refuses_a_large_network_and_points_to_glm():
    net = wg.Network(pd.DataFrame({"x": np.arange(1e6)}), links((0, 1)))
    with pytest.raises(wg.DataError, match=r"20,000,000 rows.*Pass the network itself"):
        net.pairs()


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    ("nodes", "options"),
    [
        (NODES, {"metric": "manhattan", "unit": "mm"}),
        (CITIES, {"metric": "wgs84", "unit": "miles", "name": "Ring"}),
        (NODES.rename(columns={"x": "x1", "y": "x2"}).assign(x3=1, x4=[0, 1, 2, 3]), {}),
    ],
)
def test_networkx_round_trip(nodes, options, directed):
    net = wg.Network(nodes, EDGES, directed=directed, **options)
    back = wg.Network.from_networkx(net.to_networkx())
    assert repr(back) == repr(net)
    pd.testing.assert_frame_equal(back.pairs(), net.pairs())
    assert back.edges["speed"].tolist() == [10, 20]


def test_networkx_positions_and_tuple_keys():
    grid = nx.grid_2d_graph(3, 3)
    nx.set_node_attributes(grid, {node: node for node in grid}, "pos")
    net = wg.Network.from_networkx(grid)
    assert net.lengths.tolist() == [1] * 12
    assert set(net.to_networkx().edges) == set(grid.edges)


def test_networkx_waxman_graph_gives_back_its_alpha_and_beta():
    graph = nx.waxman_graph(400, beta=0.4, alpha=0.1, seed=1)
    table = wg.mle(wg.Network.from_networkx(graph)).decay_params(0.001)
    for name, truth in {"alpha": 0.1, "beta": 0.4}.items():
        assert table.loc[name, "conf_low"] < truth < table.loc[name, "conf_high"] < 1.3 * truth


def test_networkx_attributes_that_clash_with_our_columns_are_kept():
    graph = nx.MultiDiGraph([(1, 2, {"source": "survey"}), (2, 1), (1, 2)])
    graph.add_nodes_from([(1, {"id": "one", "x": 0}), (2, {"id": "two", "x": 2})])
    net = wg.Network.from_networkx(graph)
    assert (net.n_edges, net.nodes["id_"].tolist()) == (2, ["one", "two"])
    assert net.edges["source_"][0] == "survey"
    assert wg.Network.from_networkx(graph, directed=False).n_edges == 1


def test_bad_graphs():
    with pytest.raises(wg.DataError, match="only rename"):
        wg.Network.from_networkx(wg.Network(NODES, EDGES, unit="km").to_networkx(), unit="miles")
    with pytest.raises(wg.DataError, match="to_directed"):
        wg.Network.from_networkx(nx.path_graph(3), directed=True)
    graph = nx.Graph()
    graph.add_nodes_from([("a", {"pos": (0, 0)}), ("b", {"pos": (0, 0, 1)})])
    with pytest.raises(wg.DataError, match="'b' has 3 coordinates"):
        wg.Network.from_networkx(graph)


def test_map_draws_every_node_and_link():
    net = waxman(30)
    lines, dots = net.plot().axes[0].collections
    assert len(lines.get_segments()) == net.n_edges
    np.testing.assert_array_equal(dots.get_offsets(), net.nodes[["x", "y"]])


def test_map_joins_across_the_date_line_and_keeps_text_as_text():
    net = wg.Network(CITIES.assign(lon=[178, -179, -178, 179]), EDGES, name=r"$\nope$")
    figure = net.plot()
    figure.canvas.draw()
    assert np.ptp(figure.axes[0].get_xlim()) < 10


@pytest.mark.parametrize("longest", [8, 30, 70])
def test_many_text_ids_join_as_a_dict_would(longest):
    rng = np.random.default_rng(0)
    ids = [f"{'é' * rng.integers((longest - 3) // 2)}{k}" for k in range(25_000)]
    ends = rng.integers(len(ids), size=(30_000, 2)) // [1, 500]
    edges = links(*np.array(ids)[ends], (ids[0], ids[1][:-1] + "x"))
    net = wg.Network(pd.DataFrame({"id": ids}), edges, directed=True, unknown="drop")
    expected = dict.fromkeys((a, b) for a, b in ends.tolist() if a != b)
    assert list(zip(*net.edge_positions(), strict=True)) == list(expected)
    with pytest.raises(wg.DataError, match="1 of 25,001 nodes repeat an id"):
        wg.Network(pd.DataFrame({"id": [*ids, ids[7]]}))


@pytest.mark.parametrize("stem", ["", "Zürich ", "n" * 20, "n" * 70])
def test_text_ids_of_any_length_match_exactly(stem):
    ids = pd.Series([f"{stem}{k}" for k in [*range(3000), "a", "aa"]], dtype="string")
    ends = np.array([np.arange(len(ids) - 1), np.arange(1, len(ids))])
    edges = pd.DataFrame({"source": ids.array[ends[0]], "target": ids.array[ends[1]]})
    np.testing.assert_array_equal(wg.Network(ids.to_frame("id"), edges).edge_positions(), ends)
    with pytest.raises(wg.DataError, match="1 of 3,001 links name a node"):
        wg.Network(ids[1:].to_frame("id"), edges)
    with pytest.raises(wg.DataError, match="1 of 3,003 nodes repeat an id"):
        wg.Network(pd.concat([ids, ids[7:8]]).to_frame("id"))
