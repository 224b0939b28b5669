"""Do the tests have their size, and the intervals their coverage? On simulated graphs.

Run: python benchmarks/calibration.py [GRAPHS]  (2,000 graphs a setting take about 20 minutes)
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import verdict
from joblib import Parallel, delayed

import waxglm as wg

SQUARE = wg.Square(1)
SHARED = Path(__file__).resolve().parents[2] / "shared"
ESTIMATORS = {"glm": partial(wg.glm, "edge ~ distance"), "mle": wg.mle, "loglinear": wg.loglinear}


def waxman(n, degree, s, rng):
    return wg.Waxman.from_mean_degree(degree, n=n, s=s).simulate(n, rng)


def uneven(n, degree, s, rng):
    """Simulate a Waxman graph whose nodes have lognormal activities (mean 1; sd 1 in logs)."""
    points, activity = rng.random((n, 2)), rng.lognormal(-0.5, 1, n)
    chance = wg.Waxman.from_mean_degree(degree, n=n, s=s).probability(
        np.linalg.norm(points[:, None] - points, axis=2)
    )
    linked = np.triu(rng.random((n, n)) < chance * np.outer(activity, activity), 1)
    return wg.Network.from_matrix(linked, positions=points, directed=False)


def rejections(n, degree, rng):
    net = waxman(n, degree, 0, rng)
    fits = {"lengths": wg.mle(net.lengths, region=SQUARE, n_nodes=n), "glm": ESTIMATORS["glm"](net)}
    return {name: fit.test_distance().pvalue <= 0.05 for name, fit in fits.items()}


def coverage(simulate, n, degree, rng):
    net, covered = simulate(n, degree, 4, rng), {}
    for name, estimator in ESTIMATORS.items():
        low, high = estimator(net).conf_int().loc["distance"]
        covered[name] = low <= -4 <= high
    return covered


def with_effects(link, degree, s, spread, rng):
    """Fit node effects to a graph of 300 nodes whose log-activities have that `spread`."""
    points, activity = rng.random((300, 2)), rng.normal(0, 1, 300).clip(-2, 2) * spread
    rate = np.exp(
        activity[:, None] + activity - s * np.linalg.norm(points[:, None] - points, axis=2)
    )
    np.fill_diagonal(rate, 0)
    rate *= 300 * degree / rate.sum()
    linked = np.triu(rng.random(rate.shape) < (rate if link == "log" else -np.expm1(-rate)), 1)
    net = wg.Network.from_matrix(linked, positions=points, directed=False)
    plain, fit = (wg.glm("edge ~ distance", net, link=link, node_effects=e) for e in (False, True))
    error = (fit.s - s) / fit.bse["distance"]
    finds = wg.anova(plain, fit)["p_value"].iloc[1] <= 0.05 if not spread else np.nan
    return {"covered": abs(error) <= 1.96, "bias in errors": error, "anova finds hubs": finds}


def node_effects(graphs):
    cases = [("cloglog", 3, 4, 0), ("cloglog", 10, 4, 0.7), ("log", 3, 4, 0.6)]
    cases += [("cloglog", 3, 15, 0.5), ("log", 3, 15, 0.2)]
    settings = {"{}, degree {}, s = {}, spread {}".format(*case): case for case in cases}
    table = shares(with_effects, settings, graphs // 4, 4)
    print(f"\nNode effects\n{table.to_string()}", flush=True)


def gof_rejections(n, degree, rng):
    gof = ESTIMATORS["glm"](waxman(n, degree, 4, rng)).gof(39, rng)
    return {"overall": gof.pvalue <= 0.05, **(gof.table["p_value"] <= 0.05)}


def shares(function, settings, graphs, seed):
    """Return the mean of each outcome over `graphs` graphs, by setting."""
    rows = {}
    for k, (name, arguments) in enumerate(settings.items()):
        rngs = np.random.default_rng([seed, k]).spawn(graphs)
        rows[name] = pd.DataFrame(
            Parallel(-1)(delayed(function)(*arguments, rng) for rng in rngs)
        ).mean()
    return pd.DataFrame(rows).T


def real_networks():
    """Judge the plain model for C. elegans and the US flights, if their files are at hand."""
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
    from support import real_network

    claims = {}
    for name in ("worm", "us"):
        fit = ESTIMATORS["glm"](real_network(name))
        gof = fit.gof(seed=1)
        print(f"\n{name}\n{gof}")
        claims[f"gof rejects {name} on degree and clustering"] = (
            gof.table["p_value"][["degree", "clustering"]] <= 0.01
        ).all()
    binned = ESTIMATORS["glm"](real_network("worm")).residuals("binned")
    print(binned.round(2).to_string())
    middle, far = (binned[binned["distance"].between(*ends)] for ends in [(0.2, 0.5), (0.95, 1.1)])
    dips, rises = (
        middle["residual"] < middle["envelope_low"],
        far["residual"] > far["envelope_high"],
    )
    claims["the worm's link rate dips at middle range, and rises near 1 mm"] = (
        dips.all() and rises.all()
    )
    return claims


def main(graphs=2000):
    settings = {f"n = {n}, degree {k}": (n, k) for n in (100, 1000) for k in (3, 10, 30)}
    size = shares(rejections, settings, graphs, 1)
    print(f"Share of Erdos-Renyi graphs that a 5% test rejects\n{size}", flush=True)

    settings = {
        f"n = {n}, degree {k}": (waxman, n, k) for n, k in [(50, 3), (50, 8), (1000, 3), (1000, 30)]
    }
    covered = shares(
        coverage, settings | {"n = 300, degree 3, uneven": (uneven, 300, 3)}, graphs, 2
    )
    print(f"\nCoverage of 95% intervals for s = 4\n{covered}", flush=True)

    node_effects(graphs)
    gof = shares(gof_rejections, {"n = 100, degree 4": (100, 4)}, graphs, 3)
    print(f"\nShare of true Waxman graphs that gof rejects at 5%\n{gof.to_string()}", flush=True)

    even, hubs = covered[["glm", "mle"]][:-1], covered[["glm", "mle"]].iloc[-1]
    claims = {
        "size 3.5% to 6.5% from lengths": size["lengths"].between(0.035, 0.065).all(),
        "size 2.5% to 6.5% from the network": size["glm"].between(0.025, 0.065).all(),
        "coverage 93% to 98%": even.stack().between(0.93, 0.98).all(),
        "coverage at least 92% with uneven activity": (hubs >= 0.92).all(),
        "gof rejects at most 6.5% of true graphs": (gof <= 0.065).all(axis=None),
    }
    if SHARED.is_dir():
        claims |= real_networks()
    else:
        print("\nThe real networks were skipped: there is no folder 'shared' beside the clone.")
    return verdict(claims)


if __name__ == "__main__":
    raise SystemExit(main(*map(int, sys.argv[1:])))
