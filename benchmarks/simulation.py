"""The simulator against networkx, and the lengths-only MLE against a plain mean.

Run: python benchmarks/simulation.py  (about two minutes)
"""

from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
from common import machine, median_times, verdict

import waxglm as wg


def ours(n, s):
    return wg.Waxman.from_mean_degree(3, n=n, s=s).simulate(n, seed=1)


def theirs(n, s):
    # At this size s = 100 cannot reach a mean degree of 3; the time hardly depends on it.
    beta = min(3 / wg.Waxman(s, 1).mean_degree(n), 1)
    return nx.waxman_graph(n, beta=beta, alpha=1 / s, L=1, seed=1)


def clustered(n):
    """Simulate cities of very different sizes, as longitudes and latitudes."""
    rng = np.random.default_rng(0)
    cities = n // 100
    centres = rng.uniform([-120, 25], [-70, 50], (cities, 2))
    weights = rng.lognormal(0, 1, cities)
    points = centres[rng.choice(cities, n, p=weights / weights.sum())] + rng.normal(0, 0.02, (n, 2))
    return wg.Network(
        pd.DataFrame(points, columns=["lon", "lat"]), pd.DataFrame(columns=["source", "target"])
    )


def main():
    print(machine())
    claims = {}
    for s in (4, 100):
        jobs = [partial(ours, n, s) for n in (10**5, 10**6, 10**7)] + [partial(theirs, 1500, s)]
        small, million, large, peer = median_times(jobs, 5)
        growth = million / small, large / million
        print(
            f"s = {s}: 1e5 nodes {small:.3f} s, 1e6 {million:.3f} s, 1e7 {large:.2f} s "
            f"(x{growth[0]:.1f}, x{growth[1]:.1f}); networkx on 1,500 nodes {peer:.3f} s "
            f"(ratio {million / peer:.2f})"
        )
        claims[f"s = {s}: a million nodes before networkx makes 1,500"] = million < peer
        claims[f"s = {s}: ten times the nodes cost at most 15 times as much"] = max(growth) <= 15

    model, networks = wg.Waxman(s=1, q=0.1), [clustered(n) for n in (10**5, 10**6)]
    times = median_times([partial(model.simulate, network, 1) for network in networks], 5)
    for network, seconds in zip(networks, times, strict=True):
        print(f"clustered: {model.simulate(network, 1)}: {seconds:.3f} s")

    lengths = np.resize(ours(10**6, 4).lengths.to_numpy(), 10**7)

    def fit():
        return wg.mle(lengths, region=wg.Square(1), n_nodes=6_666_667).bse

    fitting, mean = median_times([fit, lengths.mean], 31)
    print(
        f"1e7 lengths: mle {1e3 * fitting:.1f} ms, mean {1e3 * mean:.1f} ms "
        f"(ratio {fitting / mean:.1f})"
    )
    claims["mle on ten million lengths within 5 times their mean"] = fitting <= 5 * mean
    return verdict(claims)


if __name__ == "__main__":
    raise SystemExit(main())
