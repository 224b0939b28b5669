"""Every public call, for each family and kind of data, at three sizes.

Run: python benchmarks/calls.py [KIND ...]  (about ten minutes; the kinds are listed in KINDS)

The graphs are simulated, in towns on a globe. Each call is made once, on a fit of its own, and
plots are drawn. `gof` has 19 draws and `bootstrap` 2.
"""

import io
import sys
import tempfile
import warnings
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from common import machine, timed, verdict

import waxglm as wg
from waxglm.cli import main as command_line

# The largest size is ten times the one before, in the work that the job needs.
NODES, ROWS = (80, 32_000, 320_000), (80, 700, 2_214)


def network(n, degree=5):
    """Draw a graph in towns, with attributes that do nothing, and a flow on each link."""
    rng = np.random.default_rng(n)
    places = rng.uniform([0, 35], [30, 60], (40, 2))[rng.integers(40, size=n)]
    nodes = pd.DataFrame(places + rng.normal(0, 0.8, (n, 2)), columns=["lon", "lat"])
    nodes = nodes.assign(kind=rng.choice(["city", "town", "farm"], n), size=rng.lognormal(size=n))
    empty = wg.Network(nodes)
    some = empty.subset(list(range(min(n, 500)))).pairs()["distance"]
    q = min(degree / n / np.exp(-some / 400).mean(), 1)
    edges = wg.Waxman(1 / 400, q).simulate(empty, 1).edges
    return wg.Network(nodes, edges.assign(flow=rng.geometric(0.3, len(edges))))


def two_mode(n):
    net = network(2 * n)
    nodes = net.nodes
    return wg.Network.two_mode(nodes[:n], nodes[n:], net.edges.query("source < @n <= target"))


def cohort(n):
    model = wg.glm("edge ~ distance", network(n // 3))
    return {k: model.simulate(k) for k in range(9)}


def lengths(n):
    return wg.Waxman.from_mean_degree(5, n=n, s=7).simulate(n, 1).lengths


def frame(n):
    return network(n).pairs().assign(flow=lambda table: table["flow"].clip(upper=6))


def glm(formula, **options):
    return partial(wg.glm, formula, **options)


KINDS = {
    "distance": (network, NODES, glm("edge ~ distance")),
    "mle": (network, NODES, wg.mle),
    "loglinear": (network, NODES, wg.loglinear),
    "curve": (network, NODES, glm("edge ~ distance", decay="hill")),
    "terms": (network, NODES, glm("edge ~ distance * same(kind) + total(log(size))", link="logit")),
    "effects": (
        network,
        (80, 800, 2_530),
        glm("edge ~ distance", link="cloglog", node_effects=True),
    ),
    "connected": (
        partial(network, degree=16),
        (80, 220, 700),
        glm("edge ~ distance", connected=True),
    ),
    "poisson": (network, NODES, glm("flow ~ distance", family="poisson")),
    "gamma": (network, NODES, glm("flow ~ distance", family="gamma")),
    "gaussian": (network, NODES, glm("log(flow) ~ distance + same(kind)", family="gaussian")),
    "frame": (frame, ROWS, glm("edge ~ distance + same(kind)")),
    "trials": (frame, ROWS, glm("flow ~ distance", trials=6)),
    "two-mode": (two_mode, (80, 2_000, 6_325), glm("edge ~ distance")),
    "cohort": (cohort, ROWS, glm("edge ~ distance")),
    "lengths": (lengths, NODES, partial(wg.mle, region=wg.Square(1))),
}


def drawn(*which, **options):
    def draw(fit):
        figure = fit.plot(*which, **options)
        figure.canvas.draw()
        plt.close(figure)

    return draw


REPORTS = {
    "summary": lambda fit: str(fit.summary()),
    "sheet": drawn(),
    **{
        name: drawn(name)
        for name in ("decay", "binned", "qq", "degrees", "fitted", "map", "profile")
    },
    "decay by": drawn("decay", by="same(kind)"),
}
CALLS = REPORTS | {
    "predict": lambda fit: fit.predict_interval(
        {
            "distance": np.linspace(0, 1, 20),
            "kind_source": "city",
            "kind_target": "farm",
            "size_source": 1,
            "size_target": 2,
        }
    ),
    "residuals": lambda fit: [fit.residuals(kind) for kind in ("binned", "node")],
    "missing": lambda fit: fit.missing_links(20),
    "compare": lambda fit: wg.compare([fit, fit]),
    "simulate": lambda fit: fit.simulate(1),
    "gof": lambda fit: fit.gof(19, 1),
    "bootstrap": lambda fit: fit.bootstrap(2, 1),
}


def fit_times(data, estimator):
    seconds, fit = timed(estimator, data)
    times = {"fit": seconds}
    for name, call in CALLS.items():
        try:
            times[name] = timed(call, wg.Results(replace(fit._fit)))[0]
        except wg.WaxglmError:  # It has no meaning for this kind of data.
            plt.close("all")
    return times


def file_times(net):
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
        times, table, graph = {}, Path(folder) / "net.csv", Path(folder) / "net.graphml"
        for name, path in {"csv": table, "graphml": graph}.items():
            times[f"write {name}"] = timed(net.write, path)[0]
            times[f"read {name}"] = timed(wg.read_network, path)[0]
        times["waxglm fit"] = timed(command_line, ["fit", str(table)])[0]
        drawing = ["simulate", str(table), "-n", str(net.n_nodes), "--s", "4", "--mean-degree", "3"]
        times["waxglm simulate"] = timed(command_line, drawing)[0]
        times["compare_decay"] = timed(wg.compare_decay, net)[0]
    return times | {"plot": timed(drawn(), net)[0]}


def main(names):
    matplotlib.use("Agg")
    warnings.simplefilter("ignore", wg.WaxglmWarning)
    print(machine())
    kinds = {
        k: (make, sizes, partial(fit_times, estimator=e)) for k, (make, sizes, e) in KINDS.items()
    }
    kinds["files"] = network, (80, 10_000, 100_000), file_times
    kinds["ranking"] = (
        network,
        (80, 300, 3_000),
        lambda net: {"rank_models": timed(wg.rank_models, net, 1)[0]},
    )
    fit_times(network(700), KINDS["distance"][2])  # Load the compiled code.
    claims = {}
    for name in names or kinds:
        make, sizes, measure = kinds[name]
        table = pd.DataFrame({n: measure(make(n)) for n in sizes})
        print(f"\n{name}, in seconds by nodes\n{table.round(2).T.to_string()}", flush=True)
        growth = table[sizes[2]] / table[sizes[1]].clip(lower=0.05)
        claims[f"{name}: {growth.idxmax()} grows most, {growth.max():.0f} <= 15 times"] = (
            growth.max() <= 15
        )
        if "fit" in table.index:
            # The smallest size shows what matplotlib takes, whatever it draws.
            work = (table[sizes[2]] - table[sizes[0]]).reindex(list(REPORTS))
            ratio = work / max(table[sizes[2]]["fit"], 0.1)
            claims[
                f"{name}: the slowest report, {ratio.idxmax()}, takes {ratio.max():.1f} <= 2 fits"
            ] = ratio.max() <= 2
    return verdict(claims)


if __name__ == "__main__":
    raise SystemExit(main(sys.argv[1:]))
