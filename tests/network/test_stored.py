"""What a network saves, it reads back; and so it does what version 0.2.0 saved."""

import json
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import waxglm as wg

# Written by commit b64c52a, with what it read back from each. Never write these again.
STORED = Path(__file__).parent / "stored-0.2.0"
AS_READ = json.loads((STORED / "as-read.json").read_text(encoding="utf-8"))

NODES = pd.DataFrame(
    {
        "id": ["1.0", "2.0", "3.0"],
        "x": np.random.default_rng(0).random(3),
        "z": [1, 2, 3],
        "open": [True, None, False],
        "serial": pd.array([2**62 + 1, None, -3]),
        "code": ["7", " NA ", "\\N"],
        "bipartite": [0, 1, 1],
        "id_": list("abc"),
    }
)
EDGES = pd.DataFrame(
    {
        "source": ["1.0", "2.0"],
        "target": ["2.0", "3.0"],
        "link": [0, 1],
        "weight": [0, 2.5],
        "to": 4,
    }
)
NAMES = {"coords": ["x"], "id": "id", "target": "target", "name": "Net", "unit": "mm"}
NETWORKS = {
    "no weight": wg.Network(NODES, EDGES, weight=False, directed=True, **NAMES),
    "weight": wg.Network(NODES, EDGES, weight="to", directed=True, **NAMES),
    "no links": wg.Network(NODES, EDGES[:0].iloc[:, :2], directed=True, **NAMES),
    "no coordinates": wg.Network(NODES[["id"]], EDGES, weight=False, target="target", name="Net"),
}


def assert_same_network(net, expected):
    assert (repr(net), net.weight) == (repr(expected), expected.weight)
    for table in ("nodes", "edges"):
        found, wanted = (getattr(each, table) for each in (net, expected))
        assert set(found) == set(wanted)
        for name in wanted:
            assert found[name].dropna().to_dict() == wanted[name].dropna().to_dict(), name


@pytest.mark.parametrize("name", AS_READ)
def test_files_of_version_0_2_0_open_as_they_did(name):
    # With no coordinates, its GraphML cannot be told from networkx's.
    with pytest.warns(wg.WaxglmWarning, match="0.2.0") if name == "bare.graphml" else nullcontext():
        net = wg.read_network(STORED / name)
    assert repr(net) == AS_READ[name]["repr"]
    for table in ("nodes", "edges", "unobserved"):
        found = json.loads(getattr(net, table).to_json(double_precision=12))
        assert {key: list(cells.values()) for key, cells in found.items()} == AS_READ[name][table]


@pytest.mark.parametrize("way", ["net.csv", "net.graphml", "tables", "networkx"])
@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_comes_back_whole(name, way, tmp_path):
    net = NETWORKS[name]
    if way == "tables":
        back = wg.Network(net.nodes, net.edges)
    elif way == "networkx":
        back = wg.Network.from_networkx(net.to_networkx())
    else:
        net.write(tmp_path / way)
        back = wg.read_network(tmp_path / way)
    assert_same_network(back, net)


def test_tables_forget_their_unit_when_their_coordinates_change():
    net = wg.Network(NODES[["id", "x"]], unit="mm")
    assert wg.Network(net.nodes.assign(size=1)[::-1]).unit == "mm"
    assert wg.Network(net.nodes.assign(x=net.nodes["x"] / 1000)).unit is None
    assert list(wg.Network(net.nodes.assign(y=0.0)).located().axes) == ["x", "y"]


@pytest.mark.parametrize("links", [slice(0), slice(None)])
def test_another_networks_node_file_is_never_read(links, tmp_path):
    path, first = tmp_path / "net.csv", wg.datasets.load("iinet")
    wg.Network(first.nodes, first.edges[links]).write(path)
    moved = wg.Network(first.nodes.assign(lon=0.0), first.edges[links])
    moved.write(path, nodes=tmp_path / "sites.csv")
    with pytest.raises(wg.DataError, match=r"net.nodes.csv beside it was saved with other links"):
        wg.read_network(path)
    assert_same_network(wg.read_network(path, tmp_path / "sites.csv"), moved.with_text_ids())


def test_saved_links_may_be_edited(tmp_path):
    path, net = tmp_path / "net.csv", wg.datasets.load("iinet")
    net.write(path)
    pd.read_csv(path)[1:].to_csv(path, sep=";", index=False)
    assert wg.read_network(path).lengths.tolist() == net.lengths[1:].tolist()
