"""Graph files and matrix files, writing, and fuzzing of every reader."""

import json
import os

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import mmwrite
from scipy.spatial.distance import cdist
from support import waxman

import waxglm as wg

GML = """Creator "a person"
graph [
  node [ id 0 label "Zürich" Longitude 8.54 Latitude 47.37 ]
  node [ id 1 label "None" Longitude 6.14 Latitude 46.2 ]
  node [ id 2 label "None" ]
  edge [ source 0 target 1 ]
  edge [ source 1 target 0 ]
]
"""
BRITE = """Topology: ( 3 Nodes, 2 Edges )
Model (1 - RTWaxman):  3 10 10 1  2  0.15 0.2 1 1 10.0 1024.0

Nodes: ( 3 )
0\t0\t0\t1\t1\t-1\tRT_NODE
1\t3\t4\t2\t2\t-1\tRT_NODE
2\t3\t0\t1\t1\t-1\tRT_NODE

Edges: ( 2 )
0\t1\t0\t5.0\t0.01\t10.0\t-1\t-1\tE_RT\tU
1\t2\t1\t4.0\t0.01\t10.0\t-1\t-1\tE_RT\tU
"""
JSON = json.dumps(
    {
        "nodes": [{"id": 7, "x": 0, "y": 0}, {"id": "b", "x": 3, "y": 4}],
        "links": [{"source": 7, "target": "b", "key": 0}],
    }
)


def read(folder, name, text, **options):
    (folder / name).write_text(text, encoding="utf-8")
    return wg.read_network(folder / name, **options)


@pytest.mark.parametrize("name", ["net.gml", "net.txt"])
def test_a_gml_link_that_is_written_twice_is_one_link(tmp_path, name):
    net = read(tmp_path, name, GML)
    assert (net.n_edges, net.removed, net.unlocated) == (1, ("1 parallel link (merged)",), ["2"])
    assert net.nodes["label"].tolist() == ["Zürich", "None", "None"]


def test_brite(tmp_path):
    net = read(tmp_path, "net.brite", BRITE)
    assert net.lengths.tolist() == net.edges["length"].tolist() == [5, 4]
    assert read(tmp_path, "net.brite", BRITE.replace("U\n1", "D\n1")).n_edges == 3
    with pytest.raises(wg.DataError, match=r"net.brite: .*announces 2 Edges, and has 1"):
        read(tmp_path, "net.brite", BRITE[:-20])


def test_node_link_json(tmp_path):
    assert read(tmp_path, "a.json", JSON).edges[["source", "target"]].values.tolist() == [
        ["7", "b"]
    ]
    counted = (
        '{"nodes": [{"x": 0}, {"x": 2}], "edges": [{"source": 1, "target": 0}], "directed": true}'
    )
    net = read(tmp_path, "b.json", counted)
    assert (net.directed, net.lengths.tolist()) == (True, [2])
    stray = JSON.replace("}]}", '}, {"source": 7, "target": "c"}]}')
    with pytest.raises(wg.DataError, match=r"name a node.*'c'"):
        read(tmp_path, "c.json", stray)
    assert read(tmp_path, "c.json", stray, unknown="drop").n_nodes == 2


@pytest.mark.parametrize(
    "name", ["a.gml", "a.json", "a.brite", "a.xlsx", "a.parquet", "a.npz", "a.csv.gz"]
)
def test_a_file_in_the_wrong_format_is_named(tmp_path, name):
    with pytest.raises(wg.DataError, match=rf"{name}: (It is not valid|Cannot read)"):
        read(tmp_path, name, "source,target\n1,2\n")


NET = waxman(12, q=1, s=2)
POINTS = NET.nodes[["x", "y"]].to_numpy()
MATRIX = nx.to_numpy_array(NET.to_networkx()).astype(int)


def length_of(net):
    return {
        frozenset(ends): round(length, 9)
        for *ends, length in net.edges.assign(d=net.lengths).values
    }


@pytest.mark.parametrize("suffix", [".csv", ".txt", ".npy", ".npz", ".mtx"])
def test_a_matrix_without_labels(tmp_path, suffix):
    path = tmp_path / f"matrix{suffix}"
    writers = {
        ".csv": lambda: np.savetxt(path, MATRIX, "%d", ","),
        ".txt": lambda: np.savetxt(path, MATRIX),
        ".npy": lambda: np.save(path, MATRIX),
        ".npz": lambda: sparse.save_npz(path, sparse.csr_array(MATRIX)),
        ".mtx": lambda: mmwrite(path, sparse.coo_array(MATRIX)),
    }
    writers[suffix]()
    np.savetxt(tmp_path / "xy.txt", POINTS)
    np.savetxt(tmp_path / "d.txt", cdist(POINTS, POINTS))
    for other in (
        {"positions": tmp_path / "xy.txt"},
        {"distances": tmp_path / "d.txt"},
        {"nodes": POINTS},
    ):
        if "nodes" not in other or suffix in (".npy", ".csv"):
            assert length_of(wg.read_network(path, **other)) == length_of(NET.with_text_ids())
    assert wg.read_network(path).n_edges == NET.n_edges


@pytest.mark.parametrize(
    "labels", [[f"n{k}" for k in range(12)], [f"{k + 1:03d}" for k in range(12)], list(range(12))]
)
@pytest.mark.parametrize(
    "options",
    [{}, {"sep": ";", "decimal": ","}, {"sep": " ", "index_label": False}, {"index_label": "site"}],
)
def test_labelled_matrices_are_aligned_by_label(tmp_path, labels, options):
    rng, paths = np.random.default_rng(0), [tmp_path / f"{name}.csv" for name in "adp"]
    for path, values in zip(paths, (MATRIX, cdist(POINTS, POINTS)), strict=False):
        table = pd.DataFrame(values, labels, labels)
        table.iloc[rng.permutation(12), rng.permutation(12)].to_csv(path, **options)
    pd.DataFrame(POINTS, labels, ["x", "y"]).iloc[rng.permutation(12)].to_csv(paths[2])
    expected = length_of(
        wg.Network.from_matrix(MATRIX, positions=POINTS, ids=list(map(str, labels)))
    )
    assert length_of(wg.read_network(paths[0], distances=paths[1])) == expected
    assert length_of(wg.read_network(paths[0], positions=paths[2])) == expected


def test_a_matrix_that_is_cut_short_or_holds_a_pickle(tmp_path):
    np.savetxt(tmp_path / "a.csv", MATRIX[:-2], "%d", ",")
    with pytest.raises(wg.DataError, match=r"a\.csv.*square"):
        wg.read_network(tmp_path / "a.csv", positions=POINTS)
    np.save(tmp_path / "a.npy", MATRIX.astype(object))
    with pytest.raises(wg.DataError, match="allow_pickle"):
        wg.read_network(tmp_path / "a.npy")


ODD = pd.DataFrame(
    {
        "id": ["007", "NA", "=1+1", "#tag", 'a "b", c', "-5"],
        "x": [0.1, 1 / 3, 1e-7, 4e10, np.nan, -6],
        "y": np.arange(6.0) ** 0.5,
        "lon": range(6),
        "code": ["01", "02", "@x", "'=y", None, "é"],
    }
)
ARCS = pd.DataFrame(
    {
        "source": ODD["id"][:3].values,
        "target": ODD["id"][3:].values,
        "from": [1.5, 2, 3],
        "direction": list("NSE"),
    }
)


@pytest.mark.parametrize("name", ["net.csv", "net.csv.gz", "net.graphml"])
@pytest.mark.parametrize(
    "net",
    [
        wg.Network(
            ODD,
            ARCS,
            coords=["x", "y"],
            source="source",
            directed=True,
            metric="manhattan",
            unit="m",
            name="=Net",
        ),
        wg.datasets.load("uunet", unit="miles", metric="wgs84"),
        wg.Network(ODD[["id"]], ARCS[["source", "target"]][:0], name="bare"),
    ],
    ids=["odd", "uunet", "bare"],
)
def test_a_written_network_reads_back(tmp_path, net, name):
    net.write(tmp_path / name)
    back, net = wg.read_network(tmp_path / name), net.with_text_ids()
    assert repr(back) == repr(net)
    pd.testing.assert_frame_equal(
        back.nodes[net.nodes.columns], net.nodes, rtol=1e-14, atol=0, check_dtype=False
    )
    edges = back.edges.rename(columns={"direction_": "direction"})
    assert {tuple(row) for row in edges[net.edges.columns].values} == {
        tuple(row) for row in net.edges.values
    }


def test_csv_is_plain_and_holds_no_formula(tmp_path):
    net = wg.Network(ODD, ARCS, coords=["x", "y"], source="source")
    net.write(tmp_path / "links.csv", nodes=tmp_path / "sites.csv")
    cells = pd.read_csv(tmp_path / "sites.csv", dtype=str)[["id", "code"]].stack().dropna()
    assert not cells.str.match("[=@+]").any()
    assert repr(
        wg.read_network(tmp_path / "links.csv", tmp_path / "sites.csv", name=None).nodes["id"]
    ) == repr(net.nodes["id"])


def test_if_one_csv_file_cannot_be_replaced_neither_is(tmp_path, monkeypatch):
    path, replace = tmp_path / "net.csv", os.replace
    wg.datasets.load("iinet").write(path)
    before = {each: each.read_bytes() for each in tmp_path.iterdir()}

    def full_disk(draft, place):
        if place == path.resolve():
            raise OSError(28, "No space left on device")
        replace(draft, place)

    monkeypatch.setattr(os, "replace", full_disk)
    with pytest.raises(wg.DataError, match="No space left"):
        wg.datasets.load("uunet").write(path)
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == before


SAMPLES = {
    "a.brite": BRITE,
    "a.gml": GML,
    "a.json": JSON,
    "links.csv": 'Title\nsource;target;w\n007;b;1,5\n"c;d";007;2\n',
    "snap.txt": "# Directed graph\n# FromNodeId\tToNodeId\n1\t2\n2\t3\n",
    "rel.txt": "# c\n1|2|-1\n2|3|0\n",
    "matrix.csv": ",a,b,c\na,0,1,0\nb,1,0,1\nc,0,1,0\n",
    "nodes.csv": "id,lon,lat\n1,8.5,47.3\n2,NA,NA\n3,-4,5e-1\n",
}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_gives_a_network_or_a_data_error(tmp_path, name):
    rng, path, outcomes = np.random.default_rng(0), tmp_path / name, set()
    pieces = [*b'\n\r\t ,;|"#-.01e[]{}():\\\x00\xff', *b"\n,"]
    links = pd.DataFrame({"source": [1], "target": [3]})
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", "120"))):
        data = bytearray(SAMPLES[name].encode())
        for _ in range(rng.integers(1, 4)):
            at, length = rng.integers(len(data) + 1), rng.choice([0, 1, 1, 5, 1000])
            data[at : at + length] = bytes(rng.choice(pieces, rng.integers(3)).tolist())
        path.write_bytes(data)
        try:
            net = wg.read_network(*((links, path) if name == "nodes.csv" else (path,)))
            assert all(isinstance(node, str) for node in net.nodes["id"])
            outcomes.add("read")
        except wg.DataError as error:
            assert name in str(error)
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


CHAIN = "0,1,0\n1,0,1\n0,1,0\n"
PLACES = "x,y\n0,0\n3,0\n3,4\n"


@pytest.mark.parametrize(
    ("matrix", "positions"),
    [
        ("0,1,2\n" + CHAIN, PLACES),
        (CHAIN.replace("\n", ",\n"), PLACES),
        ('"","V1","V2","V3"\n"1",0,1,0\n"2",1,0,1\n"3",0,1,0\n', PLACES),
        (CHAIN.replace("0", "FALSE").replace("1", "TRUE"), PLACES),
        ("NA,1,0\n1,NA,1\n0,1,NA\n", PLACES),
        ("%%MatrixMarket matrix coordinate integer symmetric\n3 3 2\n2 1 1\n3 2 1\n", PLACES),
        (",1,2,3\n1,0,1,0\n2,1,0,1\n3,0,1,0\n", ",site,x,y\n1,3,3,4\n2,1,0,0\n3,2,3,0\n"),
        (",11,25,37\n11,0,1,0\n25,1,0,1\n37,0,1,0\n", "37,3.5,4\n11,0.5,0\n25,3.5,0\n"),
    ],
)
def test_matrices_as_programs_save_them(tmp_path, matrix, positions):
    (tmp_path / "p.csv").write_text(positions)
    assert read(tmp_path, "m.txt", matrix, positions=tmp_path / "p.csv").lengths.tolist() == [3, 4]


def test_one_wrong_label_is_an_error_and_not_a_match_by_position(tmp_path):
    (tmp_path / "p.csv").write_text("city,x,y\nC,3,4\nA,0,0\nBee,3,0\n")
    with pytest.raises(wg.DataError, match="first: 'B'"):
        read(tmp_path, "m.csv", ",A,B,C\nA,0,1,0\nB,1,0,1\nC,0,1,0\n", positions=tmp_path / "p.csv")


def test_gml_numbers_keep_their_exponents(tmp_path):
    text = 'graph [ node [ id 1 x 1e-05 label "2e5" ] node [ id 2 x 3e+05 ] ]'
    nodes = read(tmp_path, "a.gml", text).nodes
    assert (nodes["x"].tolist(), nodes["label"][0]) == ([1e-5, 3e5], "2e5")


def test_geojson_features_keep_their_ids(tmp_path):
    pytest.importorskip("geopandas")
    features = [
        {
            "type": "Feature",
            "id": k,
            "properties": {},
            "geometry": {"type": "Point", "coordinates": [x, 0]},
        }
        for k, x in [(2, 10), (0, 0), (1, 1)]
    ]
    (path := tmp_path / "n.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    assert read(tmp_path, "l.csv", "from,to\n0,1\n", nodes=path).lengths[0] == pytest.approx(
        111.2, abs=0.05
    )
