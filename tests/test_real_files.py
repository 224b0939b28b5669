"""Other people's files, as they saved them."""

import re

import numpy as np
import pytest
from support import ROOT, SHARED, needs_shared

import waxglm as wg
from waxglm.cli import main

pytestmark = needs_shared
DATA = SHARED / "data"


def links_of(net):
    lengths = {} if net.n_nodes - len(net.unlocated) < 2 else net.lengths.to_dict()
    ends = net.edges[["source", "target"]].values
    return {frozenset(pair): lengths.get(k) for k, pair in enumerate(ends)}


def test_the_zoo_is_the_same_in_both_formats():
    paths = sorted((DATA / "zoo" / "gml").glob("*.gml"))
    assert len(paths) == 276
    for path in paths:
        gml, graphml = (
            wg.read_network(path),
            wg.read_network(DATA / "zoo" / "graphml" / f"{path.stem}.graphml"),
        )
        assert gml.nodes["id"].tolist() == graphml.nodes["id"].tolist(), path
        assert (gml.unlocated, links_of(gml)) == (graphml.unlocated, links_of(graphml)), path


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        ("celegans", {"fit": ([-2.549718, -1.340636], -7403.5591)}),
        ("ny_commuting", {}),
        ("california_roads", {"fit": ([0.928509, -1.100914], -40383.8595)}),
        (
            "openflights",
            {
                "world": ([-2.348225, -0.830811e-3], -90520.5641),
                "us": ([-2.423329, -0.827043e-3], -12261.3611),
            },
        ),
    ],
)
def test_the_manuals_recipes_give_the_reference_values(folder, expected, monkeypatch):
    page = "".join((ROOT / "docs" / name).read_text("utf-8") for name in ("files.md", "flows.md"))
    (code,) = re.findall(rf"```py\n# In the folder {folder}\n(.*?)```", page, re.S)
    assert len(code.splitlines()) <= 5
    monkeypatch.chdir(DATA / folder)
    exec(code, names := {"wg": wg})
    if folder == "ny_commuting":
        assert names["fit"].params.iloc[1] == pytest.approx(-2.835698, 1e-6)
    for name, (params, llf) in expected.items():
        np.testing.assert_allclose(names[name].params, params, rtol=2e-6)
        assert names[name].llf == pytest.approx(llf, abs=1e-4)


def test_brite():
    assert wg.mle(wg.read_network(DATA / "brite" / "brite-as.brite")).s == pytest.approx(
        0.00338967, abs=5e-9
    )


def test_the_internet():
    net = wg.read_network(DATA / "as" / "as19971108.txt")
    assert (net.n_nodes, net.n_edges, net.directed) == (3015, 5156, False)


def test_the_voles_can_be_ranked_but_have_no_coordinates(capsys):
    path = DATA / "voles" / "Network_506.graphml"
    assert "092336607" in set(wg.read_network(path).nodes["id"])
    assert len(wg.rank_models(wg.read_network(path), seed=0, effort=0.1).table) == 5
    assert main(["fit", str(path)]) == 1
    assert "no coordinates" in capsys.readouterr().err
