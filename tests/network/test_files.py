import networkx as nx
import pandas as pd
import pytest

import waxglm as wg

SIZES = {
    "ny_commuting": (62, 1892),
    "us_flights": (549, 2787),
    "aarnet": (19, 24),
    "abilene": (11, 14),
    "bteurope": (22, 35),
    "iinet": (9, 12),
    "internetmci": (19, 33),
    "tatanld": (143, 181),
    "uunet": (42, 77),
}


def test_the_listing_and_the_data_sets_have_the_published_sizes():
    listed = wg.datasets.available()
    assert {row.Index: (row.nodes, row.links) for row in listed.itertuples()} == SIZES
    for name, size in SIZES.items():
        net = wg.datasets.load(name.upper())
        assert (net.n_nodes, len(net.lengths)) == size


def test_an_unknown_data_set_lists_the_known():
    with pytest.raises(wg.DataError, match="'uunet'"):
        wg.datasets.load("../setup")


@pytest.mark.parametrize("name", ["net.graphml", "net.graphml.gz"])
def test_graphml_keeps_lengths_unit_and_accents(tmp_path, name):
    iinet = wg.datasets.load("iinet")
    net = wg.Network(iinet.nodes, iinet.edges, unit="miles", name="Zürich & <co>")
    nx.write_graphml(net.to_networkx(), tmp_path / name)
    back = wg.read_network(tmp_path / name)
    assert repr(back) == repr(net)
    pd.testing.assert_series_equal(back.pairs()["distance"], net.pairs()["distance"])


def test_graphml_ids_stay_text_and_defaults_apply(tmp_path):
    (path := tmp_path / "tiny.graphml").write_text(
        """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
        <key id="a" for="node" attr.name="X" attr.type="string"><default>4</default></key>
        <graph edgedefault="directed">
        <node id="007"><data key="a">1.5</data></node><node id="NA"/>
        <edge source="007" target="NA"/><edge source="007" target="NA"/></graph></graphml>"""
    )
    net = wg.read_network(path)
    assert (net.name, net.directed, net.nodes["id"].tolist()) == ("tiny", True, ["007", "NA"])
    assert net.lengths.tolist() == [2.5]


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ('<edge source="a" target="B"/>', "name a node.*'B'"),
        ('<node id="a"/>', "repeat an id.*'a'"),
    ],
)
def test_graphml_that_networkx_would_mend_silently(tmp_path, extra, message):
    (path := tmp_path / "typo.graphml").write_text(
        f"""<graphml xmlns="http://graphml.graphdrawing.org/xmlns"><graph edgedefault="undirected">
        <node id="a"/><node id="b"/>{extra}</graph></graphml>"""
    )
    with pytest.raises(wg.DataError, match=rf"typo\.graphml.*{message}"):
        wg.read_network(path)


@pytest.mark.parametrize(
    "content", [None, b"", b"a,b\n1,2\n", b"<html/>", b"<graphml><gra", b"\xff\0"]
)
def test_an_unreadable_file_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "bad.graphml").write_bytes(content)
    with pytest.raises(wg.DataError, match=r"bad\.graphml"):
        wg.read_network(tmp_path / "bad.graphml")


def test_an_attribute_called_z_does_not_come_back_as_a_coordinate(tmp_path):
    nodes = pd.DataFrame({"x": [0, 3], "y": [0, 4], "z": [0, 100]})
    wg.Network(nodes, pd.DataFrame({"source": [0], "target": [1]}), coords=["x", "y"]).write(
        tmp_path / "a.graphml"
    )
    assert wg.read_network(tmp_path / "a.graphml").lengths.tolist() == [5]


@pytest.mark.parametrize(
    ("value", "message"), [(pd.Timestamp(0), "Convert that column"), ("a\x01", "control character")]
)
def test_a_failed_write_keeps_the_old_file(tmp_path, value, message):
    net, path = wg.datasets.load("iinet"), tmp_path / "net.graphml.gz"
    net.write(path)
    with pytest.raises(wg.DataError, match=message):
        wg.Network(net.nodes.assign(extra=value), net.edges).write(path)
    assert repr(wg.read_network(path)) == repr(net) and list(tmp_path.iterdir()) == [path]


def test_the_derived_data_sets_give_the_reference_fits_of_their_sources():
    flights = wg.glm("edge ~ distance", wg.datasets.load("us_flights"))
    assert flights.llf == pytest.approx(-12261.3611, abs=1e-3)
    commuting = wg.datasets.load("ny_commuting")
    fit = wg.glm("flow ~ log(distance) + border", commuting, family="poisson", node_effects=True)
    assert fit.params.iloc[1:].tolist() == pytest.approx([-2.181597, 0.979850], abs=2e-6)
    assert commuting.edges["flow"].sum() == 2_978_046 and "population" in commuting.nodes
