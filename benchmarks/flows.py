"""Gravity models against their peers, and `pool` against its fits.

Run: python benchmarks/flows.py [PART ...]
Parts: peers, large, pool

All parts take about six minutes and 5 GB. The peers need "pip install pyfixest", and an Rscript on
the path that can load fixest. The flows are simulated.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import in_new_process, machine, peak_megabytes, timed, verdict
from scaling import Results, linked

import waxglm as wg

FORMULA = "flow ~ log(distance)"
FIXEST = """
suppressMessages(library(fixest)); setFixest_nthreads(0); setFixest_notes(FALSE)
pairs <- data.frame(matrix(readBin(commandArgs(TRUE), "double", 1e8), ncol = 4))
names(pairs) <- c("flow", "distance", "source", "target")
seconds <- system.time({
  fit <- fepois(flow ~ log(distance) | source + target, pairs, vcov = "twoway")
  errors <- se(fit)
})[["elapsed"]]
cat(seconds, format(coef(fit), digits = 15), errors)
"""


def gravity(n, mean):
    """Return counts that fall as 1 / distance, with that mean, lognormal noise and effects."""
    rng = np.random.default_rng(0)
    points, (sender, receiver) = rng.random((n, 2)), rng.normal(size=(2, n))
    distance = np.linalg.norm(points[:, None] - points, axis=2) + np.eye(n)
    rate = np.exp(sender[:, None] + receiver + rng.normal(size=(n, n))) / distance
    return wg.Network.from_matrix(
        rng.poisson(rate * mean / rate.mean()), positions=points, weight="flow"
    )


def sparse_flows(n, count):
    """Return about so many flows among `n` nodes, most of them between neighbours."""
    rng = np.random.default_rng(0)
    nodes, effects = (
        pd.DataFrame(rng.random((n, 2)), columns=["x", "y"]),
        rng.normal(0, 0.5, (2, n)).clip(-1, 1),
    )
    edges = linked(nodes, 30, count * np.exp(1.75), directed=True)
    source, target = edges.to_numpy().T
    edges = edges[rng.random(len(edges)) < np.exp(effects[0, source] + effects[1, target] - 2)]
    return nodes, edges.assign(flow=np.ceil(rng.lognormal(1, 1, len(edges))))


def ours(net, as_frame):
    def fit(data):
        return wg.glm(FORMULA, data, family="poisson", node_effects=True)

    fit(gravity(300, 1))  # This loads the compiled code.
    fresh = (wg.Network(net.nodes, net.edges) for _ in range(3))
    runs = [timed(fit, each.pairs() if as_frame else each) for each in fresh]
    return np.median([seconds for seconds, _ in runs]), runs[0][1].params.iloc[1]


def pyfixest(pairs):
    from pyfixest import fepois

    def fit(table):
        table = table.assign(log_distance=np.log(table["distance"]))
        return fepois(
            "flow ~ log_distance | source + target", table, vcov={"CRV1": "source + target"}
        )

    fit(pairs[(pairs["source"] < 100) & (pairs["target"] < 100)])
    return timed(fit, pairs)[0]


def fixest(pairs):
    with tempfile.TemporaryDirectory() as folder:
        script, table = Path(folder, "fit.R"), Path(folder, "pairs")
        script.write_text(FIXEST)
        pairs.to_numpy(float).T.tofile(table)
        return [*map(float, subprocess.check_output(["Rscript", script, table]).split())]


def peers():
    claims = {}
    for mean in (0.1, 5):
        net = gravity(1500, mean)
        pairs = pd.DataFrame(net.pairs()[["flow", "distance", "source", "target"]])
        (own, slope), (frame, _) = (in_new_process(ours, net, each) for each in (False, True))
        (seconds, other, error), python = fixest(pairs), in_new_process(pyfixest, pairs)
        name = f"{net.n_edges / len(pairs):.0%} of pairs linked"
        print(f"{name}: network {own:.2f} s, frame {frame:.2f} s, fixest {seconds:.1f} s, ", end="")
        print(f"pyfixest {python:.1f} s; slopes {abs(slope - other) / error:.0e} errors apart")
        for what, ratio, least in [
            ("a network against fixest", seconds / own, 20),
            ("a network against pyfixest", python / own, 50),
            ("a frame against fixest", seconds / frame, 5),
        ]:
            claims[f"{name}, {what}: {ratio:.1f} >= {least} times as fast"] = ratio >= least
    return claims


def _save(path):
    pd.to_pickle(sparse_flows(100_000, 5_000_000), path)


def _large(path, node_effects):
    net = wg.Network(*pd.read_pickle(path), directed=True)
    seconds, fit = timed(
        lambda: wg.glm("flow ~ distance", net, family="poisson", node_effects=node_effects)
    )
    print(f"{net}, node_effects={node_effects}: {seconds:.1f} s, s = {fit.s:.3f}", flush=True)
    return {"first": seconds, "MB": peak_megabytes()}


def large():
    results, claims = Results(), {}
    with tempfile.TemporaryDirectory() as folder:
        in_new_process(_save, path := Path(folder, "tables.pickle"))
        for effects in (False, True):
            row = in_new_process(_large, path, effects)
            claims |= results.within(f"100,000 nodes, node_effects={effects}", row, 3, 3000)
    return claims


def pool():
    claims = {}
    for count, n, estimator in [
        (2, 100, "glm"),
        (40, 100, "glm"),
        (40, 100, "mle"),
        (5, 3000, "glm"),
    ]:
        model = wg.Waxman.from_mean_degree(4, n=n, s=4)
        networks = {k: model.simulate(n, k) for k in range(count)}
        wg.fit_many(networks, estimator)
        fitting, fits = timed(wg.fit_many, networks, estimator)
        ratio = timed(fits.pool)[0] / fitting
        claims[f"pool, {count} by {estimator} of {n:,} nodes: {ratio:.2f} <= 1 times the fits"] = (
            ratio <= 1
        )
    return claims


if __name__ == "__main__":
    print(machine())
    parts = {part.__name__: part for part in (large, peers, pool)}
    raise SystemExit(
        verdict({k: v for name in sys.argv[1:] or parts for k, v in parts[name]().items()})
    )
