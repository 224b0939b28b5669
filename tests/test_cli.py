import json

import networkx as nx
import pytest
from support import SHARED, needs_shared

import waxglm as wg
from waxglm.cli import main


def test_fit_prints_the_summary_and_saves_the_plot(tmp_path, capsys):
    assert main(["fit", "uunet", "--plot", str(tmp_path / "fit.png")]) == 0
    assert (
        capsys.readouterr().out
        == f"{wg.glm('edge ~ distance', wg.datasets.load('uunet')).summary()}\n"
    )
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--estimator mle --truncate 20 2000", lambda net: wg.mle(net, truncate=(20, 2000))),
        ("--estimator loglinear --cov-type model", lambda net: wg.loglinear(net, cov_type="model")),
        (
            "--formula edge~log(distance) --link logit",
            lambda net: wg.glm("edge ~ log(distance)", net, link="logit"),
        ),
    ],
)
def test_json_is_strict_and_matches_the_library(options, expected, capsys):
    assert main(["fit", "uunet", "--json", "--unit", "miles", *options.split()]) == 0
    report = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    fit = expected(wg.datasets.load("uunet", unit="miles"))
    assert report["coefficients"] == fit.tidy().to_dict("records")
    assert (report["s"], report["unit"]) == (getattr(fit, "s", None), "miles")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nowhere", "neither a file nor a data set"),
        ("uunet --formula edge~nope", "unknown column"),
        ("uunet --estimator mle --link logit", "for glm"),
        ("uunet --plot missing/fit.png", "Cannot save"),
        ("uunet --plot fit.nope", "Cannot save"),
    ],
)
def test_errors_take_one_line(arguments, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["fit", *arguments.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("waxglm: error: ") and message in line
    assert not list(tmp_path.iterdir())


def test_datasets_are_listed(capsys):
    assert main(["datasets"]) == 0
    assert "tatanld" in capsys.readouterr().out


@needs_shared
def test_colt_reports_the_nodes_left_out(capsys):
    assert main(["fit", str(SHARED / "data/zoo/graphml/Colt.graphml")]) == 0
    printed = capsys.readouterr()
    assert "4 of 153 nodes" in printed.out and "4 of 153 nodes" in printed.err


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (
            "-n 300 --s 4 --mean-degree 3",
            lambda: wg.Waxman.from_mean_degree(3, n=300, s=4).simulate(300, 7),
        ),
        (
            "-n 40 --s 1 --q 2 --link cloglog --region sphere 2 --dim 4 --unit mm --directed",
            lambda: wg.Waxman(1, 2, region=wg.Sphere(2, 4, unit="mm"), link="cloglog").simulate(
                40, 7, directed=True
            ),
        ),
        (
            "--on uunet --s 0.001 --q 0.5",
            lambda: wg.Waxman(0.001, 0.5).simulate(wg.datasets.load("uunet"), 7),
        ),
    ],
)
def test_simulate_writes_the_librarys_graph(options, expected, tmp_path):
    assert main(["simulate", str(tmp_path / "out.graphml"), "--seed", "7", *options.split()]) == 0
    back, net = wg.read_network(tmp_path / "out.graphml"), expected()
    assert repr(back) == repr(net)
    assert back.pairs()[["distance", "edge"]].equals(net.pairs()[["distance", "edge"]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.xlsx -n 9 --s 1 --q 1", "end in .graphml"),
        ("no/a.graphml -n 9 --s 1 --q 1", "Cannot write"),
        ("a.graphml -n 9 --s 1 --q 1 --region rectangle 1", "two sizes"),
        ("a.graphml -n 9 --s 1 --q 1 --region blob", "'square'"),
        ("a.graphml -n 1000000 --s 1 --q 1", "the limit is"),
        ("a.graphml --on uunet --s 1 --mean-degree 2", "needs --q"),
    ],
)
def test_simulate_errors_leave_no_file(arguments, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["simulate", *arguments.split()]) == 1
    assert message in capsys.readouterr().err and not list(tmp_path.iterdir())


def fitted(capsys, *argv):
    assert main(["fit", *map(str, argv), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_tables_with_columns_by_position(capsys, tmp_path):
    net, (links, nodes) = (
        wg.datasets.load("uunet"),
        (tmp_path / name for name in ("l.dat", "n.dat")),
    )
    links.write_text(net.edges.to_csv(header=False) + "77,0,\\N\n")
    nodes.write_text(net.nodes[["id", "lat", "lon"]].to_csv(header=False, index=False) + "99,0,0\n")
    columns = ["--source", 1, "--target", 2, "--id", 0, "--lat", 1, "--lon", 2]
    report = fitted(capsys, links, "--nodes", nodes, *columns, "--unknown", "drop", "--linked")
    assert report["s"] == pytest.approx(wg.glm("edge ~ distance", net).s)
    assert report["left_out"] == ["1 link to unknown nodes"]
    assert main(["fit", str(links)]) == 1
    assert capsys.readouterr().err.count("\n") == 1


def test_a_column_of_lengths_or_a_network_with_a_region(capsys, tmp_path):
    net, square = wg.Waxman(s=4, q=0.3).simulate(80, seed=0), ["--region", "square", 1]
    net.lengths.to_csv(tmp_path / "lengths.csv", index=False, header=False)
    net.write(tmp_path / "net.csv")
    expected = wg.mle(net.lengths, region=wg.Square(1), n_nodes=80)
    for argv in (["lengths.csv", "--n-nodes", 80], ["net.csv"]):
        report = fitted(capsys, tmp_path / argv[0], *argv[1:], *square)
        assert (report["s"], report["q"]) == pytest.approx((expected.s, expected.q))


def test_node_effects(capsys):
    report = fitted(capsys, "uunet", "--link", "cloglog", "--node-effects")
    assert report["df_model"] == 42


def test_curves_and_connected_fits(capsys):
    assert main(["fit", "tatanld", "--decay", "hill", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["decay"]["shape"]["estimate"] == pytest.approx(
        3.887, 1e-3
    )
    assert main(["fit", "tatanld", "--decay", "all", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["curves"][0]["curve"] == "hill"
    assert main(["fit", "uunet", "--connected", "--estimator", "mle"]) == 0
    assert "given that the network is connected" in capsys.readouterr().out


@pytest.mark.parametrize(
    "model",
    [
        "--like uunet",
        "--on uunet --s 0.003 --q 0.3",
        "-n 42 --decay hill --scale 0.1 --shape 4 --mean-degree 1",
    ],
)
def test_many_connected_graphs_are_written_with_their_lengths(model, tmp_path):
    options = f"{model} --connected --count 10 --lengths --seed 1"
    assert main(["simulate", str(tmp_path / "net.graphml"), *options.split()]) == 0
    nets = [wg.read_network(tmp_path / f"net-{k:02}.graphml") for k in range(1, 11)]
    assert len({tuple(net.lengths) for net in nets}) == 10
    for net in nets:
        assert net.n_nodes == 42 and nx.is_connected(net.to_networkx())
        assert net.edges["length"].tolist() == pytest.approx(net.lengths.tolist())
