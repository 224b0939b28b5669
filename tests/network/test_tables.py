"""Link lists and node tables, as people save them."""

import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest

import waxglm as wg
from waxglm.network.reading import opening

NODES = """id,city,lon,lat
007,Zürich,8.54,47.37
NA,"Windhoek, Khomas",17.08,-22.56
None,São Paulo,-46.63,-23.55
7,Site #7,151.21,-33.87
"""
LINKS = """source,target,load
007,NA,0.5
NA,None,1.25
7,007,2.0
"""
EXPECTED = wg.Network(
    pd.DataFrame(
        {
            "id": ["007", "NA", "None", "7"],
            "lon": [8.54, 17.08, -46.63, 151.21],
            "lat": [47.37, -22.56, -23.55, -33.87],
        }
    ),
    pd.DataFrame({"source": ["007", "NA", "7"], "target": ["NA", "None", "007"]}),
)


@pytest.fixture
def read(tmp_path):
    def read(links, nodes=None, **options):
        paths = {}
        for name, content in {"links.txt": links, "sites.txt": nodes}.items():
            if content is not None:
                paths[name] = tmp_path / name
                paths[name].write_bytes(content if isinstance(content, bytes) else content.encode())
        return wg.read_network(*paths.values(), **options)

    return read


def assert_expected(net):
    assert net.nodes["id"].tolist() == EXPECTED.nodes["id"].tolist()
    assert net.edges[["source", "target"]].values.tolist() == EXPECTED.edges.values.tolist()
    assert net.lengths.tolist() == EXPECTED.lengths.tolist()


def resaved(text, **options):
    table = pd.read_csv(
        io.StringIO(text), dtype={"id": str, "source": str, "target": str}, keep_default_na=False
    )
    return table.to_csv(**{"index": False} | options)


SAVED = {
    "clean": lambda text: text,
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "semicolons and decimal commas": lambda text: resaved(text, sep=";", decimal=","),
    "tabs": lambda text: resaved(text, sep="\t"),
    "tabs and decimal commas": lambda text: resaved(text, sep="\t", decimal=","),
    "spaces": lambda text: resaved(text, sep=" "),
    "bars": lambda text: resaved(text, sep="|"),
    "quoted": lambda text: resaved(text, quoting=1),
    "an index": lambda text: resaved(text, index=True),
    "R's row names": lambda text: resaved(text, index=True, index_label=False, sep=" "),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n,,\n"),
    "stray spaces": lambda text: resaved(text, sep=";").replace(";", " ; ").replace("\n", " \n "),
    "trailing commas": lambda text: text.replace("\n", ",,\n"),
    "a title": lambda text: "Our network, as surveyed in 2020\n\n" + text,
    "a padded title": lambda text: "Our network,,\nSource: the survey,,\n" + text,
    "comments": lambda text: "# one\n% two\n" + text.replace("\nNA", "\n# three\nNA"),
    "a fence": lambda text: f"```csv\n{text}```\n",
    "a commented header": lambda text: "# " + text,
    "shouting": lambda text: text.replace("source,target", "From Node,TO_NODE").replace(
        "id,city,lon,lat", "Node ID,City,Longitude (deg),LAT"
    ),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_clean_network(way, read):
    net = read(SAVED[way](LINKS), SAVED[way](NODES))
    assert_expected(net)
    assert net.edges["load"].tolist() == [0.5, 1.25, 2.0]
    assert net.nodes.iloc[:, -1].tolist()[::3] == ["Zürich", "Site #7"]


@pytest.mark.parametrize("suffix", [".csv.gz", ".csv.bz2", ".xz", ".zip", ".xlsx", ".parquet"])
def test_other_containers(suffix, tmp_path):
    paths = tmp_path / f"links{suffix}", tmp_path / f"sites{suffix}"
    for path, text in zip(paths, (LINKS, NODES), strict=True):
        table = pd.read_csv(
            io.StringIO(text),
            dtype={"id": str, "source": str, "target": str},
            keep_default_na=False,
        )
        if suffix == ".xlsx":
            table.to_excel(path, index=False, startrow=2)
        elif suffix == ".parquet":
            table.set_index(table.columns[0]).to_parquet(path)
        elif suffix == ".zip":
            with zipfile.ZipFile(path, "w") as archive:
                archive.writestr("inner.csv", text)
        else:
            packer = {".csv.gz": gzip, ".csv.bz2": bz2, ".xz": lzma}[suffix]
            path.write_bytes(packer.compress(text.encode()))
    assert_expected(wg.read_network(*paths))
    paths[0].write_bytes(paths[0].read_bytes()[:-30])
    with pytest.raises(wg.DataError, match=f"^[^ ]*links{suffix}: "):
        wg.read_network(*paths)


def test_a_workbook_with_both_sheets(tmp_path):
    with pd.ExcelWriter(tmp_path / "net.xlsx") as book:
        pd.DataFrame({"Notes": ["As surveyed"]}).to_excel(book, sheet_name="About", index=False)
        EXPECTED.nodes.to_excel(book, sheet_name="Sites", index=False)
        EXPECTED.edges.to_excel(book, sheet_name="Cables", index=False)
    assert_expected(wg.read_network(tmp_path / "net.xlsx"))
    with pd.ExcelWriter(tmp_path / "net.xlsx", mode="a") as book:
        EXPECTED.edges.to_excel(book, sheet_name="Planned", index=False)
    with pytest.raises(wg.DataError, match="'Cables', 'Planned'"):
        wg.read_network(tmp_path / "net.xlsx")


def test_columns_by_position_by_name_and_in_any_order(read):
    bare = [text.split("\n", 1)[1] for text in (LINKS, NODES)]
    assert_expected(read(*bare, source=0, target=1, id=0, lon=2, lat="3"))
    assert_expected(read(LINKS, NODES, source=0, target=1, id=0, lon=2, lat=3))
    renamed = (
        LINKS.replace("source,target", "caller,callee"),
        NODES.replace("id,city,lon,lat", "a,b,c,d"),
    )
    assert_expected(read(*renamed, source="caller", target="callee", id="a", lon="c", lat="d"))
    assert_expected(read(LINKS, EXPECTED.nodes[["lat", "lon", "id"]].to_csv(index=False)))


def test_another_encoding_is_an_error_until_it_is_named(read):
    with pytest.raises(wg.DataError, match=r"sites.txt: Line 2 is not utf-8.*encoding="):
        read(LINKS, NODES.encode("cp1252"))
    assert_expected(read(LINKS.encode("utf-16"), NODES.encode("utf-16"), encoding="utf-16"))


PLAIN = "id,x,y\n1,0,0\n2,3,4\n10,3,0\n"


@pytest.mark.parametrize(
    ("links", "nodes"),
    [
        ("source,target\n1.0,2.0\n2.0,10.0\n", PLAIN),
        ("source;target\n1;2,0\n2;10,0\n", PLAIN),
        ("source,target\n1,2\n2,10\n", "id,x,y\n1.0,0,0\n2.0,3,4\n10.0,3,0\n"),
        ("1 2\n2\t10\n", PLAIN + "hub,9,9\n"),
        ("1 2 0.5\n2 10 1.5\n", PLAIN),
        ("1 2 {}\n2 10 {'weight': 3}\n", PLAIN),
        ("V1,V2\n1,2\n2,1e+01\n", PLAIN),
        (f"{1:.18e} {2:.18e}\n{2:.18e} {10:.18e}\n", PLAIN),
    ],
)
def test_ids_join_whatever_became_of_their_type(links, nodes, read):
    net = read(links, nodes)
    assert net.edges[["source", "target"]].values.tolist() == [["1", "2"], ["2", "10"]]
    assert net.lengths.tolist() == [5, 4]


def test_ids_that_are_equal_as_numbers_stay_apart(read):
    for first, second in [
        ("1.1", "1.10"),
        ("1", "01"),
        ("+1", "1"),
        ("1e3", "1000"),
        ("True", "TRUE"),
    ]:
        net = read(f"source,target\n{first},{second}\n")
        assert net.nodes["id"].tolist() == [first, second]


def test_links_to_unknown_nodes(read):
    routes = "source,target\n1,2\n2,\\N\n2,10\n99,1\n"
    with pytest.raises(wg.DataError, match=r'2 of 4 links.*row 2.*unknown="drop"'):
        read(routes, PLAIN)
    net = read(routes, PLAIN + "11,9,9\n", unknown="drop")
    assert net.lengths.tolist() == [5, 4]
    assert "2 links to unknown nodes" in str(wg.mle(net).summary())
    floats = pd.DataFrame({"source": [1, 2, 2], "target": [2, None, 10]})
    assert wg.Network(net.nodes, floats, unknown="drop").lengths.tolist() == [5, 4]


@pytest.mark.parametrize("unknown", ["error", "drop"])
def test_an_id_that_is_spelled_differently_is_never_dropped(unknown, read):
    nodes = "id,x,y\nAS01,0,0\nAS10,3,4\nAS11,3,0\n"
    with pytest.raises(wg.DataError, match="'AS1' looks like the node 'AS01'"):
        read("source,target\nAS1,AS10\nAS10,AS11\n", nodes, unknown=unknown)
    with pytest.raises(wg.DataError, match="1 of 1 links"):
        read("source,target\n1,2\n", nodes, unknown=unknown)


def test_the_date_line_and_longitudes_up_to_360(read):
    for east in (-179, 181):
        net = read("from,to\na,b\n", f"name,lng,lat\na,179,0\nb,{east},0\n")
        assert net.lengths[0] == pytest.approx(222.4, abs=0.05)


def test_snap_lists(read):
    text = (
        "# Undirected graph\n# Nodes: 3 Edges: 2\n# FromNodeId\tToNodeId\n1\t2\n2\t1\n2\t3\n3\t3\n"
    )
    assert (read(text).n_edges, read(text).directed, read(text).metric) == (2, False, None)
    arcs = read(text.replace("Undirected", "Directed"))
    assert (arcs.n_edges, arcs.directed, arcs.removed) == (3, True, ("1 loop",))


def test_as_relationships(read):
    text = "# source:topology|BGP\n1|2|-1|bgp\n2|3|0|bgp\n"
    arcs = read(text).edges[["source", "target"]].values.tolist()
    assert sorted(arcs) == [["2", "1"], ["2", "3"], ["3", "2"]]
    assert (read(text, directed=False).n_edges, read(text, directed=False).removed) == (2, ())


def test_a_column_may_state_the_direction(read):
    assert read("Source,Target,Type\na,b,Directed\nb,a,Directed\n").n_edges == 2
    assert read("Source,Target,Type\na,b,Undirected\nb,a,Undirected\n").n_edges == 1


@pytest.mark.parametrize(
    ("links", "nodes", "cause"),
    [
        ("", None, "empty"),
        ("# only a comment\n", None, "no rows"),
        (b"\x00\x01\x02", None, "not a text table"),
        ("source,from,target\n1,2,3\n", None, "could be the source: 'source', 'from'"),
        (LINKS, NODES.replace("city", "Longitude"), "could be the lon: 'Longitude', 'lon'"),
        ("caller,callee\nann,bo\nbo,cy\n", None, "may be a header or a link"),
        ("caller,callee\n1,2\n", None, "'caller', 'callee'.*source="),
        ("0 5 6\n1 5 7\n", None, "no header and 3 columns.*source=0"),
        ("1|2|5\n", None, "third cell"),
        ("source,target,type\na,b,Directed\nb,c,Undirected\n", None, "some links as directed"),
        ("source,target\n1,2\n1,2,3\n2,3\n", None, "Expected 2 fields in line 3"),
        ('source,target\n1,"2\n2,3\n', None, "quotation mark"),
        ("source,target\n1,2\n2,10\n1", PLAIN, "cut short"),
        ("1 2\n", PLAIN + "11,5", "cut short"),
        ("1 2\n", "id x y\n1 0 0\n2 4\n3 1 1\n", "Row 2 has fewer than 3 cells"),
        ("1 2\n", "1 0 0\n2 3 4\n", "no header.*id=0"),
        ("1 2\n", "x,y\n0,0\n3,4\n5,5\n", "count_from=0 or count_from=1"),
        ("1 2\n", "id,x,y\n1,0,5,0,5\n2,3,5,4,5\n", "decimal"),
        ("1 2\n", "id\tx\ty\n1\t1,200\t5\n2\t3,400\t6\n", "must hold numbers.*'1,200'"),
        ("1 2\n", "id,x,y\n1,0,0\n1,3,4\n", "repeat an id"),
        ("1 2\n", ",site,x,y\n0,1,0,0\n1,2,3,0\n2,3,3,4\n", "may mean the column 'site'"),
        ("1 2\n", "id;x;y\n1;1.200;0,5\n2;900;0,5\n", "'1.200'.*thousands"),
        ("1 2\n", "id,x (km),y (km),z (m)\n1,0,0,9\n2,3,4,9\n", "different units"),
        ("source,target,edge\n1,2,1\n1,3,0\n", None, "weight='edge'.*weight=False"),
        ("source,target,type\n1,2,Directed\n2,1,\n", None, "some links as directed"),
        ('source,target\nA,"B\nB,C\nC,"D\nD,E\n', None, "quotation mark"),
    ],
)
def test_what_is_broken_or_ambiguous_is_an_error_that_names_the_file(links, nodes, cause, read):
    with pytest.raises(wg.DataError, match=rf"\.txt: .*{cause}"):
        read(links, nodes)


def test_a_file_past_the_limit_is_refused_even_if_it_is_packed(tmp_path, monkeypatch):
    monkeypatch.setitem(opening.FORMATS, "text", opening.Format(".csv", limit=1))
    (path := tmp_path / "links.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 300_000))
    with pytest.raises(wg.DataError, match="at most 1 MB"):
        wg.read_network(path)


def test_subsets():
    net = wg.datasets.load("uunet")
    west = net.nodes["lon"] < -100
    ids = net.nodes["id"][west]
    expected = net.to_networkx().subgraph(ids)
    for chosen in (west, ids, set(ids), west.to_numpy(), lambda nodes: nodes["lon"] < -100):
        part = net.subset(chosen)
        assert (part.nodes["id"].tolist(), part.n_edges) == (
            ids.tolist(),
            expected.number_of_edges(),
        )
        assert part.lengths.tolist() == wg.Network(part.nodes, part.edges).lengths.tolist()
    few = net.nodes["id"][::3]
    linked = {node for link in net.to_networkx().subgraph(few).edges for node in link}
    assert set(net.subset(few, linked=True).nodes["id"]) == linked
    assert net.diameter > net.subset(west).diameter
    for chosen, cause in [([0, 999], "first: 999"), (west[1:], "42 rows"), ("a", "list of ids")]:
        with pytest.raises(wg.DataError, match=cause):
            net.subset(chosen)


def test_lengths(tmp_path):
    path = tmp_path / "lengths.txt"
    for text, column in [
        ("0.5\n1.25\n", None),
        ("\ufeffLength\r\n0.5\r\n\r\n1.25", None),
        ("Cable lengths\nkm\n0.5\n1.25\n", None),
        ("from;to;Length (km)\na;b;0,5\nb;c;1,25\n", None),
        ("a b 0.5\nb c 1.25\n", 2),
        (",0\n0,0.5\n1,1.25\n", 1),
        (",0\n0,0.5\n1,1.25\n", None),
        ('"","x"\n"1",0.5\n"2",1.25\n', None),
    ]:
        path.write_text(text, encoding="utf-8")
        assert wg.read_lengths(path, column).tolist() == [0.5, 1.25]
    for text, cause in [
        ("0,5\n1,25\n", "decimal"),
        ("length\n0,5\n1,25\n", "decimal"),
        ("1\n-2\n", "row 2"),
        ("<0.1\n2\n", "<0.1"),
        ("1\n2\n4\nTotal 7\n", "footer=True"),
    ]:
        path.write_text(text)
        with pytest.raises(wg.DataError, match=cause):
            wg.read_lengths(path)


def test_points_respect_their_reference_system(tmp_path):
    geopandas = pytest.importorskip("geopandas")
    net = wg.datasets.load("abilene")
    points = geopandas.points_from_xy(net.nodes["lon"], net.nodes["lat"])
    layer = geopandas.GeoDataFrame(net.nodes[["id", "label"]], geometry=points, crs=4326)
    for crs in (4326, 3857, 2263):
        np.testing.assert_allclose(
            wg.Network(layer.to_crs(crs), net.edges).lengths, net.lengths, 1e-6
        )
    flat = wg.Network(layer.to_crs(5070), net.edges, metric="euclidean")
    assert flat.unit == "m"
    np.testing.assert_allclose(flat.lengths, 1000 * net.lengths, rtol=0.02)
    layer.to_crs(3857).to_file(tmp_path / "sites.gpkg")
    np.testing.assert_allclose(
        wg.read_network(net.edges, tmp_path / "sites.gpkg").lengths, net.lengths
    )
    assert wg.Network(layer.set_geometry([None, *points[1:]], crs=4326), net.edges).unlocated == [0]
    for bad, cause in [
        (layer.set_crs(None, allow_override=True), "no reference system"),
        (layer.to_crs(5070).pipe(lambda each: each.set_geometry(each.buffer(1))), "must be points"),
    ]:
        with pytest.raises(wg.DataError, match=cause):
            wg.Network(bad, net.edges)


@pytest.mark.parametrize("last", ["007", "hub", "7.5", "+7", "7"])
def test_a_long_file_is_judged_by_its_last_rows_too(last, read):
    ends = np.arange(100_000, 500_000)
    links = "source,target,load\n" + "".join(f"{k},{k + 1},1\n" for k in ends) + f"7,{last},NA\n"
    net = read(links)
    assert net.nodes["id"].iloc[[0, -1]].tolist() == ["100000", last]
    assert net.edges["load"].sum() == len(ends)
