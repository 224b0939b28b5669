"""The rules of docs/files.md: what is read, and what is asked."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from scipy.spatial.distance import cdist
from support import SHARED, assert_same_fit, needs_shared, statsmodels_glm, waxman_tables

import waxglm as wg
from waxglm.cli import main

NODES = pd.DataFrame({"id": list("abc"), "x": [0, 3, 6], "y": [0, 4, 8]})
COUNTS = pd.DataFrame({"source": list("aabb"), "target": list("bcca"), "seen": [5, 0, 2, 1]})
CHAIN = COUNTS[["source", "target"]].iloc[[0, 2]]
PLACES = "x,y\n0,0\n3,4\n30,40\n300,400\n"


@pytest.fixture
def read(tmp_path):
    def read(text, nodes=None, name="links.txt", **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        if nodes is not None:
            (tmp_path / "sites.csv").write_text(nodes, encoding="utf-8")
        return wg.read_network(tmp_path / name, nodes and tmp_path / "sites.csv", **options)

    return read


def size(net):
    return net.n_nodes, net.n_edges


@needs_shared
@pytest.mark.parametrize(
    ("path", "options", "asks", "answer", "expected"),
    [
        ("zero_rows", {}, None, {}, [5, 5]),
        ("row_numbers", {}, None, {}, [500, 500]),
        (
            "savetxt/adjacency.txt",
            {"positions": "savetxt/ids_and_positions.txt"},
            "id=0",
            {"id": 0},
            [0.5] * 3,
        ),
        (
            "savetxt/links.txt",
            {"nodes": "savetxt/positions.txt", "coords": [0, 1]},
            None,
            {},
            [0.5] * 3,
        ),
        ("from_one", {}, "count_from=0 or count_from=1", {"count_from": 1}, [5, 45]),
        ("geopackage", {}, None, {}, [111.2, 222.4, 444.8]),
        ("single_quotes", {}, None, {}, [111.2]),
        ("accents", {}, None, {}, (3, 3)),
        ("pandas_header.csv", {}, "header=True", {"header": True}, (3, 2)),
        ("header_with_digit.csv", {}, "header=True", {"header": True}, (3, 2)),
        ("count_line.txt", {}, "a count or a link", {"header": True}, (4, 3)),
        ("footer.csv", {}, "footer=True", {"footer": True}, (3, 2)),
        ("konect_asym.txt", {}, None, {}, (3, 3)),
        ("asrel_sib.txt", {}, None, {}, (4, 5)),
        ("osmnx_4326.graphml", {}, None, {}, [1.115, 1.112]),
        ("yed_own_xy.graphml", {}, None, {}, [5000]),
        ("yed_corner.graphml", {}, None, {}, [50]),
        ("nested_crosslink.graphml", {}, "nested graphs", None, None),
        ("edge_directed_true.graphml", {"directed": True}, None, {}, (3, 2)),
        ("graphics.gml", {}, None, {}, [5]),
        ("gephi_creator.gml", {}, None, {}, [5]),
        ("igraph_nan.gml", {}, None, {}, [5]),
    ],
)
def test_the_shared_cases(path, options, asks, answer, expected, monkeypatch):
    monkeypatch.chdir(SHARED / "cases")
    if (folder := SHARED / "cases" / path).is_dir():
        path, options = folder / "links.csv", {"nodes": next(folder.glob("nodes.*"))}
    if asks:
        with pytest.raises(wg.DataError, match=asks):
            wg.read_network(path, **options)
    if answer is not None:
        net = wg.read_network(path, **options, **answer)
        found = size(net) if isinstance(expected, tuple) else net.lengths.tolist()
        assert found == pytest.approx(expected, rel=5e-4)


@pytest.mark.parametrize(
    ("columns", "used"),
    [
        ("X easting northing", "easting, northing"),
        ("X x y", "x, y"),
        ("X.1 X Longitude Latitude", "Longitude, Latitude"),
        ("X Y Z", "X, Y, Z"),
        ("x_km y_km z_km", "x_km, y_km, z_km"),
    ],
)
def test_a_pair_of_axes_beats_a_stray_x_and_the_summary_names_it(columns, used):
    nodes, edges = waxman_tables(30)
    table = pd.DataFrame({name: np.arange(1, 31) for name in columns.split()})
    first, second, *third = used.split(", ")
    table = table.assign(**{first: nodes["x"], second: nodes["y"]}, **dict.fromkeys(third, 0))
    fit = wg.mle(wg.Network(table, edges))
    assert f"from {used}" in str(fit.summary())
    metric = "great_circle" if first == "Longitude" else None
    assert_same_fit(fit, wg.mle(wg.Network(nodes, edges, metric=metric)), 1e-9)


def test_row_numbers_and_stray_heights_are_no_axes():
    assert wg.Network(NODES[["id"]].assign(X=[1, 2, 4]), CHAIN).metric is None
    survey = NODES.rename(columns={"x": "easting", "y": "northing"}).assign(Z=[9, 0, 9])
    with pytest.raises(wg.DataError, match=r"'Z' may be a further axis.*coords=\['easting', 'n"):
        wg.Network(survey, CHAIN)


@pytest.mark.parametrize(
    ("text", "argument", "left_out", "kept"),
    [
        ("site1,site2\nA,B\nB,C\n", "header", (3, 2), (5, 3)),
        ("0,1\n0,2\n1,2\n", "header", (3, 2), (3, 3)),
        ("V1,V2\nV2,V4\nV4,MT\n", "header", (3, 2), (4, 3)),
        ("5 3\n0 1\n1 2\n2 3\n", "header", (4, 3), (5, 4)),
        ("from,to\na,b\nb,c\n\nSaved by the office,page 1\n", "footer", (3, 2), (5, 3)),
        ("from,to\na,b\nb,c\nTotal,2\n", "footer", (3, 2), (5, 3)),
        ("from,to\na,b\n#a,c\nb,c\n", "comments", (3, 2), (4, 3)),
        ("#d a\na b\nb c\n", "comments", (3, 2), (4, 3)),
    ],
)
def test_two_readings_are_an_error_with_the_argument_for_each(text, argument, left_out, kept, read):
    with pytest.raises(wg.DataError, match=f"{argument}=True.*{argument}=False"):
        read(text)
    assert size(read(text, **{argument: True})) == left_out
    assert size(read(text, **{argument: False})) == kept


@pytest.mark.parametrize(
    "text",
    [
        "0 1\n1 2\n",
        "a,b\nb,c\n",
        ",0,1\n0,a,b\n1,b,c\n",
        '"","V1","V2"\n"1",1,2\n"2",2,3\n',
        "EndNodes_1,EndNodes_2,Weight\n1,2,1\n2,3,1\n1,3,0\n",
        "a b 5\nb c 2\n",
        "#a #b\n#b #c\n",
        "#source,target\na,b\n#to do\nb,c\n",
        "source,target\na,b\n\nb,c\n",
        "a b {'weight': np.float64(2.5)}\nb c {'weight': 1}\na c {'weight': 0}\n",
        "% sym positive\n% 2 3 3\n1 2 4\n2 3 1\n",
        "source,target\nZ\u00fcrich,Bern\nZu\u0308rich,Genf\n",
    ],
)
def test_one_reading_is_read(text, read):
    assert size(read(text)) == (3, 2)


def test_links_that_count_the_rows(read):
    assert read("from,to\n0,1\n", PLACES).lengths.tolist() == [5]
    assert read("from,to\n3,4\n", PLACES).lengths.tolist() == [450]
    labelled = '"","x","y"\n"1",0,0\n"2",3,4\n"3",30,40\n"4",300,400\n'
    assert read("from,to\n1,2\n", labelled).lengths.tolist() == [5]
    for start, length in [(0, 45), (1, 5)]:
        assert read("from,to\n1,2\n", PLACES, count_from=start).lengths.tolist() == [length]


@pytest.mark.parametrize("gap", ["NaN", "n/a", ""])
def test_a_missing_coordinate_does_not_turn_its_column_into_labels(gap, tmp_path):
    (path := tmp_path / "xy.csv").write_text(f"0.5,0\n3.5,4\n{gap},8\n")
    net = wg.read_network(np.eye(3, k=1), positions=path, directed=False)
    assert (net.lengths.tolist(), net.unlocated) == ([5], ["2"])


def test_lengths_may_add_up_and_a_leading_zero_is_asked_about(tmp_path):
    (path := tmp_path / "lengths.csv").write_text("1\n2\n4\n7\n")
    assert wg.read_lengths(path).tolist() == [1, 2, 4, 7]
    pd.Series([1.5, 2.5]).to_csv(path, index=False)
    with pytest.raises(wg.DataError, match="header=True"):
        wg.read_lengths(path)
    assert wg.read_lengths(path, header=True).tolist() == [1.5, 2.5]
    assert wg.read_lengths(path, header=False).tolist() == [0, 1.5, 2.5]


@pytest.fixture(params=["frames", "networkx", "csv", "graphml"])
def build(request, tmp_path):
    def build(edges, **options):
        graph = nx.from_pandas_edgelist(edges, edge_attr=True, create_using=nx.MultiGraph)
        graph.add_nodes_from(NODES.set_index("id").to_dict("index").items())
        edges.to_csv(tmp_path / "a.csv"), nx.write_graphml(graph, tmp_path / "a.graphml")
        return {
            "frames": lambda: wg.Network(NODES, edges, **options),
            "networkx": lambda: wg.Network.from_networkx(graph, **options),
            "csv": lambda: wg.read_network(tmp_path / "a.csv", NODES, **options),
            "graphml": lambda: wg.read_network(tmp_path / "a.graphml", **options),
        }[request.param]()

    return build


def test_a_row_whose_value_is_zero_is_no_link_and_repeats_add_up(build):
    with pytest.raises(wg.DataError, match=r"'seen' is 0 in 1 of 4.*weight='seen'.*weight=False"):
        build(COUNTS)
    for name, options in [("seen", {"weight": "seen"}), ("Weight", {}), ("count", {})]:
        net = build(COUNTS.rename(columns={"seen": name}), **options)
        assert (net.weight, net.edges[name].tolist()) == (name, [6, 2])
        assert net.removed == (f"1 row in which '{name}' is 0", "1 parallel link (merged)")
    everything = build(COUNTS.rename(columns={"seen": "weight"}), weight=False)
    assert (everything.n_edges, everything.weight) == (3, None)
    with pytest.raises(wg.DataError, match=r"weight='sen' is not a column.*'seen'"):
        build(COUNTS, weight="sen")


def test_a_value_with_no_name(read):
    with pytest.raises(wg.DataError, match="weight=2"):
        read("a b 5\nb c 0\n")
    assert [read("a b 5\nb c 0\n", weight=weight).n_edges for weight in (2, "2", False)] == [
        1,
        1,
        2,
    ]
    assert read("a b 0.5\nb a 2\n").edges[2].tolist() == [2.5]


def test_zeros_that_cannot_be_a_value_ask_nothing():
    edges = COUNTS.drop(columns="seen").assign(link=range(4), edge_id=[3, 0, 1, 2], length=0)
    assert wg.Network(NODES, edges.assign(slope=[-1, 0, 1, 1])).n_edges == 3
    assert wg.Network(NODES, COUNTS.assign(target=list("baca"))).n_edges == 2
    with pytest.raises(wg.DataError, match="zeros, which are not links, and also 1 empty"):
        wg.Network(NODES, COUNTS.assign(seen=[5, 0, None, 1]), weight="seen")


@pytest.mark.parametrize("n", [40, 230])
@pytest.mark.parametrize("directed", [False, True])
def test_a_missing_distance_leaves_its_pair_out(n, directed):
    nodes, edges = waxman_tables(n, directed=directed)
    whole = wg.Network(nodes, edges, directed=directed)
    gaps = np.random.default_rng(0).random((n, n)) < 0.1
    gaps = gaps if directed else gaps | gaps.T
    distances = np.where(gaps, np.nan, cdist(*[nodes[["x", "y"]]] * 2))
    net = wg.Network.from_matrix(nx.to_numpy_array(whole.to_networkx()), distances=distances)
    seen = whole.pairs().loc[lambda pairs: ~gaps[pairs["source"], pairs["target"]]]
    for formula in ("edge ~ distance", "edge ~ log(distance) + I(distance > 0.5)"):
        fit, expected = wg.glm(formula, net, link="logit"), wg.glm(formula, seen, link="logit")
        assert_same_fit(fit, expected)
    np.testing.assert_allclose(
        wg.mle(net).params, statsmodels_glm("edge ~ distance", seen).params, 0.05
    )
    assert f"{whole.n_edges - seen['edge'].sum()} links with no distance" in fit.left_out
    assert fit.simulate(seed=0).lengths.notna().all() and fit.gof(19, seed=0).pvalue > 0
    assert_same_fit(*(wg.glm("edge ~ distance", each, node_effects=True) for each in (net, seen)))
    fit.plot()


def test_nodes_at_one_place_and_half_a_matrix_of_distances():
    points = np.array([[0, 0], [0.2, 0], [300, 400], [600, 800]])
    rounded = cdist(points, points).round() + 1.0 * (cdist(points, points) == 500)
    half = np.where(np.tri(4), rounded, np.nan)
    net = wg.Network.from_matrix(np.eye(4, k=1), distances=half, directed=True)
    assert (net.lengths.tolist(), len(net.unobserved)) == ([0, 500, 501], 0)


def streets(**attributes):
    graph = nx.MultiDiGraph([(1, 2, {"oneway": False, "length": 0})], **attributes)
    graph.add_nodes_from([(1, {"x": 10.7, "y": 59.9}), (2, {"x": 10.7, "y": 59.91})])
    return graph


def test_a_graphs_reference_system_is_believed():
    assert wg.Network.from_networkx(streets(crs="epsg:4326")).lengths[0] == pytest.approx(
        1.112, 1e-3
    )
    graph, project = streets(crs="EPSG:32632"), pytest.importorskip("pyproj").Proj(32632)
    for node in graph.nodes.values():
        node["x"], node["y"] = project(node["x"], node["y"])
    net, flat = (wg.Network.from_networkx(graph, metric=metric) for metric in (None, "euclidean"))
    assert (net.unit, flat.unit) == ("km", "m")
    assert [net.lengths[0], flat.lengths[0] / 1000] == pytest.approx([1.112, 1.114], 1e-3)
    rebuilt = wg.Network(net.nodes, net.edges)
    assert repr(rebuilt) == repr(net)


def graphml(body, keys=""):
    return (
        f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{keys}'
        f'<graph edgedefault="undirected"><node id="a"/><node id="b"/>{body}</graph></graphml>'
    )


def test_what_a_graph_file_declares_is_believed(read):
    arc, plain = '<edge source="b" target="a" directed="true"/>', '<edge source="a" target="c"/>'
    assert read(graphml(arc)).edges.values.tolist() == [["b", "a"]] and read(graphml(arc)).directed
    mixed = graphml(f'<node id="c"/>{arc}{plain}')
    with pytest.raises(wg.DataError, match="some links as directed"):
        read(mixed)
    assert (read(mixed, directed=True).n_edges, read(mixed, directed=False).n_edges) == (3, 2)
    gml = "graph [ node [ id 0 ] node [ id 1 ] edge [ source 1 target 0 directed 1 ] ]"
    assert read(gml).edges.values.tolist() == [["1", "0"]] and read(gml).directed
    key = '<key id="k" for="all" attr.name="kind"><default>town</default></key>'
    kinds = read(graphml('<node id="c"><data key="k"/></node>', key)).nodes["kind"]
    assert kinds.fillna("missing").tolist() == ["town", "town", "missing"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (graphml('<node id="g"><graph edgedefault="undirected"/></node>'), "nested graphs"),
        (graphml("</graph><graph>"), "several graphs"),
        (graphml("<hyperedge/>"), "hyperedges"),
        ("graph [ node [ id 0 ] ]\ngraph [ node [ id 0 ] ]", "several graphs"),
        ("*Vertices 3\n*Arcs\n1 2\n*Edges\n2 3\n", r"\*arcs and \*edges"),
        ('*Vertices 2\n1 "a"\n2 "a"\n*Edges\n1 2\n', "repeat a label"),
    ],
)
def test_what_cannot_be_held_is_refused_by_its_name(text, cause, read):
    with pytest.raises(wg.DataError, match=cause):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "graph [ node [ id 0 bipartite 1 ] node [ id 1 bipartite 0 ] node [ id 2 bipartite 1 ] "
        "edge [ source 0 target 1 ] edge [ source 1 target 2 ] ]",
        "% bip unweighted\n1 1\n1 2\n",
        "*Vertices 3 1\n*Edges\n1 2\n3 1\n",
    ],
)
def test_a_file_may_declare_two_modes(text, read):
    assert read(text).to_matrix().values.tolist() == [[1, 1]]


def test_gexf_pajek_and_cytoscape_use_a_drawing_only_if_there_are_no_data(tmp_path, read):
    graph = nx.Graph([("a", "b")])
    for node, x in zip(graph.nodes.values(), (0.0, 7.0), strict=True):
        node["viz"] = {"position": {"x": x, "y": 0.0, "z": 0.0}}
    nx.write_gexf(graph, tmp_path / "drawn.gexf")
    graph.add_nodes_from(NODES.set_index("id").to_dict("index").items())
    nx.write_gexf(graph, tmp_path / "placed.gexf")
    assert wg.read_network(tmp_path / "drawn.gexf").lengths.tolist() == [7]
    assert wg.read_network(tmp_path / "placed.gexf").lengths.tolist() == [5]
    pajek = read('*Vertices 3\n1 "a b" 0 0\n2 "c" 0.3 0.4\n*Arcs\n*Edges\n1 2 2.5\n', name="a.net")
    assert (pajek.directed, pajek.unlocated, pajek.lengths.tolist()) == (False, ["3"], [0.5])
    nodes = '{"data": {"id": "a"}, "position": {"x": 0, "y": 0}}'
    nodes += "," + nodes.replace('"a"', '"b"').replace("0}", "2}")
    edges = '{"data": {"source": "a", "target": "b"}}'
    text = f'{{"elements": {{"nodes": [{nodes}], "edges": [{edges}]}}}}'
    assert read(text, name="a.cyjs").lengths.tolist() == [2]


def test_matlab_variables_are_found_by_shape_or_named(tmp_path):
    path, points = tmp_path / "brain.mat", NODES[["x", "y"]].to_numpy()
    savemat(path, {"CIJ": np.eye(3, k=1) + np.eye(3, k=-1), "xy": points, "n": 3})
    assert wg.read_network(path, positions=path).lengths.tolist() == [5, 5]
    savemat(path, {"CIJ": np.eye(3, k=1) + np.eye(3, k=-1), "D": cdist(points, points)})
    with pytest.raises(wg.DataError, match=r"'CIJ', 'D'.*'brain.mat:CIJ'"):
        wg.read_network(path)
    assert wg.read_network(f"{path}:CIJ", distances=f"{path}:D").lengths.tolist() == [5, 5]


@pytest.mark.parametrize(
    ("text", "flags", "advice"),
    [
        ("0 5 6\n1 5 7\n", "", "--source 0 --target 1."),
        ("site1,site2\nA,B\nB,C\n", "", "--header for a header, or --no-header for"),
        (
            "from,to,days met\na,b,0\nb,c,1\n",
            "",
            "--weight 'days met'. If every row is a link, pass --no-w",
        ),
        ("from,to\na,b\n", "--source frm", "--source frm is not a column. The columns are 'from'"),
        ("from,to\na,b\n", "", "with --lon and --lat or --coords,"),
        ("from,to\na,b\nb,c\n\nSaved as header=3,today\n", "", "'Saved as header=3,today'"),
    ],
)
def test_the_command_line_advises_in_flags(text, flags, advice, tmp_path, capsys):
    (path := tmp_path / "links.csv").write_text(text)
    assert main(["fit", str(path), *flags.split()]) == 1
    assert advice in capsys.readouterr().err
