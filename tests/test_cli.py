import json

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
        ("a.csv -n 9 --s 1 --q 1", "end in .graphml"),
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
