"""Decay curves and connected networks: their speed, and their optima on the Topology Zoo.

Run: python benchmarks/curves.py [PART ...]  (parts: fits, simulation, connected, zoo)

The first three take about three minutes together, and the last about five. The Zoo is read from a
folder "shared" beside the clone; the other networks are simulated.
"""

import sys
import warnings
from collections import Counter
from functools import partial

import networkx as nx
import numpy as np
from common import median_times, run_parts, timed
from curve_oracle import LOG_CURVES, optimum
from joblib import Parallel, delayed
from scaling import DISTANCE, peer_table, simulated, statsmodels
from trials import ZOO

import waxglm as wg

MODELS = {
    "exponential": {"scale": 0.1},
    "gaussian": {"scale": 0.1},
    "stretched": {"scale": 0.1, "shape": 1.5},
    "power": {"scale": 0.1, "shape": 3},
    "cauchy": {"scale": 0.03},
    "hill": {"scale": 0.1, "shape": 4},
    "zegura": {"scale": 0.3},
    "threshold": {"scale": 0.1},
    "cutoff": {"scale": 0.1, "end": 0.2},
}


def model(name, n):
    return wg.SERN.from_mean_degree(3, n=n, decay=name, **MODELS[name])


def networkx_graph(seed=1):
    return nx.waxman_graph(
        1500, beta=3 / wg.Waxman(4, 1).mean_degree(1500), alpha=0.25, L=1, seed=seed
    )


def fits():
    """Fit each curve with a shape to its own graphs and to Waxman's, beside the exponential fit."""
    claims = {}
    for n, rounds in ((3000, 5), (1_000_000, 1)):
        for name in ("stretched", "power", "hill"):
            for truth in (name, "exponential"):
                net = model(truth, n).simulate(n, seed=1)
                jobs = [
                    partial(wg.glm, DISTANCE, net, decay=each) for each in ("exponential", name)
                ]
                plain, own = (
                    median_times(jobs, rounds) if rounds > 1 else (timed(job)[0] for job in jobs)
                )
                claim = (
                    f"{name} on {n:,} nodes of {truth}: {own:.3g} s, {own / plain:.1f} <= 5 times"
                )
                claims[claim] = own <= 5 * plain
    return claims


def simulation():
    jobs = [partial(model(name, 10**6).simulate, 10**6, 1) for name in MODELS]
    *times, peer = median_times([*jobs, networkx_graph], 3)
    return {
        f"a million nodes of {name}: {own:.2f} s, against {peer:.2f} s for networkx's 1,500": own
        < peer
        for name, own in zip(MODELS, times, strict=True)
    }


def connected():
    def draws():
        fit = wg.glm(DISTANCE, wg.datasets.load("tatanld"))
        return [fit.simulate(seed, connected=True) for seed in range(100)]

    own, peer = median_times([draws, networkx_graph], 3)
    claims = {f"100 connected draws: {own:.2f} s, against {10 * peer:.2f} s": own < 10 * peer}
    if ZOO.is_dir():
        net = wg.read_network(ZOO / "Kdl.graphml").subset(largest=True)
        own, fit = timed(partial(wg.glm, DISTANCE, net, connected=True))
        peer = timed(statsmodels, peer_table(wg.Network(*simulated("uniform", 3000)), DISTANCE))[0]
        print(net, fit, wg.glm(DISTANCE, net), sep="\n")
        claims[f"Kdl: {own:.1f} s, against {peer:.1f} s for statsmodels' 3,000 nodes"] = own < peer
    return claims


def shortfalls(path):
    """Return how far each curve's fit is below scipy's; None if it is refused."""
    with warnings.catch_warnings(action="ignore"):
        try:
            net = wg.read_network(path)
            wg.glm(DISTANCE, net)
        except wg.WaxglmError:
            return {}
        pairs, found = net.pairs(), dict.fromkeys(LOG_CURVES)
        for name, fit in wg.compare_decay(net).fits.items():
            found[name] = (
                optimum(name, pairs["distance"].to_numpy(), pairs["edge"].to_numpy() == 1) - fit.llf
            )
    return found


def zoo():
    rows = list(filter(None, Parallel(-1)(map(delayed(shortfalls), sorted(ZOO.glob("*.graphml"))))))
    refused = Counter(name for row in rows for name, gap in row.items() if gap is None)
    gaps = np.array([gap for row in rows for gap in row.values() if gap is not None])
    print(f"{len(rows)} networks; refused {dict(refused)}; {(gaps < -1e-3).sum()} fits beat scipy")
    return {f"the worst fit is {gaps.max():.2g} <= 0.001 below scipy's": gaps.max() <= 1e-3}


if __name__ == "__main__":
    raise SystemExit(run_parts(sys.argv[1:], fits, simulation, connected, zoo))
