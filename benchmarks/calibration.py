"""Do the tests have their size, and the intervals their coverage? On simulated graphs.

Run: python benchmarks/calibration.py [PART ...] [GRAPHS]

All the parts, at 1,000 graphs a setting, take about three hours on two cores.
"""

import sys
import zlib
from functools import partial
from pathlib import Path

import curve_trials
import numpy as np
import pandas as pd
import trials
import value_trials
from common import verdict
from curve_trials import Backbones, Curved, Sparse
from joblib import Parallel, delayed
from trials import Areas, Graphs
from value_trials import Cohort, Values

import waxglm as wg

# The share that each kind of outcome must have; see `trials`.
CLAIMS = {
    "covers at least": (0.93, 1),
    "covers": (0.93, 0.985),
    "rejects a true model": (0.03, 0.07),
    "rejects": (0, 0.07),
    "picks": (0, 0.22),
    "finds a gaussian curve": (0.8, 1),
    "ratio of errors": (0.9, 1.1),
    "first or tied": (0.85, 1),
    "median bias": (-0.05, 0.05),
    "given connected": (0.92, 1),
}
# The mean degree is about 4.
CURVED = [
    Curved("gaussian", 0.07),
    Curved("stretched", 0.09, 1.5),
    Curved("power", 0.15, 3),
    Curved("cauchy", 0.045),
    Curved("hill", 0.08, 4),
    Curved("zegura", 0.2),
    Curved("threshold", 0.1),
    Curved("cutoff", 0.12, 0.17),
]
PARTS = {
    "effects": (
        trials.node_effects,
        Graphs(150, 4, 15, "cloglog", effects=0.5),
        Graphs(300, 4, 22, "cloglog", effects=0.5),
        Graphs(150, 10, 10, "cloglog", effects=0.5),
        Graphs(150, 10, 10, "logit", effects=0.5),
        Graphs(150, 4, 9, effects=0.5),
        Graphs(150, 6, 5, effects=0.8),
        Graphs(30, 5, 6, "cloglog", effects=0.5),
        Graphs(60, 10, 3, effects=0.2),
        Graphs(1000, 5, 30, "logit", effects=0.5),
        Graphs(100, 4, 12, "logit", effects=0.5, directed=True),
        Graphs(100, 4, 12, "cloglog", effects=0.5, directed=True),
        Graphs(100, 4, 5, effects=0.3, directed=True),
        Graphs(0, 3, 8, "cloglog", effects=0.3, layout="zoo"),
        Graphs(150, 6, 15, "cloglog", effects=0.5, layout="towns"),
    ),
    "terms": (
        trials.useless_term,
        Graphs(100, 6, effects=0.7),
        Graphs(40, 6, effects=0.7),
        Graphs(100, 6, effects=0.7, x="lognormal"),
        Graphs(50, 6, effects=0.7, x="tenth"),
        Graphs(100, 6),
        Graphs(50, 6, x="tenth"),
        Graphs(30, 4, x="lognormal"),
        Graphs(30, 5, link="logit", effects=1),
        Graphs(1000, 4, link="cloglog", effects=0.7, x="lognormal"),
        Graphs(60, 4, link="cloglog", effects=0.7, directed=True),
        Graphs(0, 4, link="cloglog", effects=0.7, layout="zoo"),
        Graphs(150, 6, 8, "logit", effects=0.7, layout="towns"),
    ),
    "distance": (
        trials.no_decay,
        Graphs(0, 4, 0, effects=0.7, layout="zoo"),
        Graphs(30, 4, 0, effects=0.7),
        Graphs(100, 6, 0, effects=0.7, layout="towns"),
        Graphs(60, 4, 0, effects=0.7, directed=True),
        Graphs(100, 10, 0),
        Graphs(1000, 3, 0),
    ),
    "decay": (
        trials.decay,
        Graphs(50, 0, q=0.3),
        Graphs(40, 0, q=1),
        Graphs(300, 0, 15, q=0.4),
        Graphs(1000, 0, q=0.02),
        Graphs(40, 0, hubs=0.25, q=1),
        Graphs(100, 0, hubs=0.25, q=1),
        Graphs(300, 0, hubs=0.15, q=0.05),
        Graphs(60, 0, hubs=0.2, directed=True, q=0.4),
        Graphs(0, 0, 8, hubs=0.2, layout="zoo", q=1),
        Graphs(150, 0, 8, hubs=0.2, layout="towns", q=0.2),
        Graphs(100, 0, 10, "cloglog", hubs=0.2, q=2),
    ),
    "boundary": (trials.areas, Areas(2, 4), Areas(3, 8), Areas(4, 8)),
    "lengths": (
        trials.lengths,
        Graphs(100, 3),
        Graphs(300, 3, 15),
        Graphs(1000, 3),
        Graphs(1000, 30),
        Graphs(100, 30, 0),
        Graphs(1000, 3, 0),
    ),
    "gof": (
        trials.gof,
        Graphs(100, 4),
        Graphs(30, 3, 6),
        Graphs(60, 4, directed=True),
        Graphs(0, 3, 8, "cloglog", layout="zoo"),
        Graphs(100, 4, 8, "logit", layout="towns"),
        Graphs(100, 4, effects=0.3),
        Graphs(100, 4, 5, curve="gaussian"),
        Graphs(100, 4, 8, curve="power"),
    ),
    "gof-effects": (
        partial(trials.gof, node_effects=True),
        Graphs(100, 4, 8, "cloglog", effects=0.5),
        Graphs(60, 5, effects=0.5),
        Graphs(60, 3, 10, "logit", effects=0.5, directed=True),
        Graphs(100, 4, 7, "cloglog", effects=0.5, curve="gaussian"),
    ),
    "bootstrap": (trials.bootstrap, Graphs(60, 0, link="cloglog", hubs=0.2, q=0.5)),
    "flows": (
        value_trials.slope,
        Values(30, 1),
        Values(30, 1.5),
        Values(60, 1),
        Values(100, 1.5),
        Values(300, 1.5),
        Values(60, 1, mutual=0.7),
        Values(60, 1, counts=5, term="distance"),
        Values(100, 0.5, counts=0.1, effects=0.5, term="distance"),
        Values(60, 1, fitted="source"),
        Values(60, 1, fitted=False, effects=0),
        Values(60, 1, fitted=False, effects=0.5, term="distance"),
        Values(30, 0, counts=5, fitted=False, effects=0, term="distance"),
    ),
    "strengths": (
        value_trials.slope,
        Values(30, 1, "gamma"),
        Values(30, 1, "gaussian", mutual=0.7),
        Values(30, 0.5, "gamma", 0.5, False),
        Values(60, 1, "gaussian", 0.5, False),
    ),
    "trials": (
        value_trials.slope,
        Values(30, 0.3, trials=10, term="distance", effects=0, fitted=False),
        Values(100, 0.1, trials=30, term="distance", effects=0, fitted=False),
        Values(30, 0.3, trials=10, term="distance", effects=0.5),
        Values(60, 0.1, trials=5, term="distance", effects=0.5),
    ),
    "gof-values": (
        value_trials.gof,
        Values(30, 1),
        Values(40, 0.7, counts=5, fitted=False, effects=0, term="distance"),
        Values(30, 0.3, trials=10, term="distance", effects=0, fitted=False),
    ),
    "curves": (
        curve_trials.intervals,
        *CURVED,
        Curved("hill", 0.15, 3, 60),
        Curved("stretched", 0.1, 0.7, 150, hubs=0.15),
        Curved("hill", 0.1, 4, 150, 1, "cloglog", effects=0.5),
    ),
    "choice": (curve_trials.choice, Curved("exponential", 0.07), *CURVED),
    "connected": (
        curve_trials.connected,
        Backbones(20, 40),
        Backbones(41, 200),
        Sparse(Graphs(60, 0, 10, q=0.6)),
    ),
    "cohorts": (
        value_trials.sham,
        Cohort(8, 4),
        Cohort(20, 10),
        Cohort(40, 20),
        Cohort(12, 3),
        Cohort(16, 8, spread=0),
        Cohort(16, 8, counts=True),
        Cohort(16, 8, effects=True),
    ),
}


def measure(trial, setting, graphs, n_jobs=-1):
    """Return the share of each outcome; a setting has the same graphs whatever else is run."""
    rngs = np.random.default_rng(zlib.crc32(str(setting).encode())).spawn(graphs)
    return trials.shares(Parallel(n_jobs)(delayed(trials.outcome)(trial, setting, r) for r in rngs))


def limits(outcome):
    """Return the range that the share of an outcome must lie in; None if it is only reported."""
    return next((ends for start, ends in CLAIMS.items() if outcome.startswith(start)), None)


def real_networks():
    """Judge the plain model for C. elegans and the US flights, if their files are at hand."""
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
    from support import real_network

    claims = {}
    for name in ("worm", "us"):
        fit = wg.glm("edge ~ distance", real_network(name))
        gof = fit.gof(seed=1)
        print(f"\n{name}\n{gof}")
        claims[f"gof rejects {name} on degree and clustering"] = (
            gof.table["p_value"][["degree", "clustering"]] <= 0.01
        ).all()
    binned = wg.glm("edge ~ distance", real_network("worm")).residuals("binned")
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


def main(arguments):
    graphs = next((int(each) for each in arguments if each.isdigit()), 1000)
    claims, has_files = {}, trials.ZOO.is_dir()
    for part in [each for each in arguments if not each.isdigit()] or [*PARTS, "real"]:
        if part == "real":
            claims |= real_networks() if has_files else {}
            continue
        trial, *settings = PARTS[part]
        settings = [each for each in settings if has_files or "zoo" not in str(each)]
        table = pd.DataFrame({str(each): measure(trial, each, graphs) for each in settings}).T
        print(f"\n{part}, in percent\n{(100 * table).round(1).to_string(na_rep='')}", flush=True)
        for outcome in filter(limits, table):
            low, high = limits(outcome)
            holds = table[outcome].dropna().between(low, high).all()
            claims[f"{part}: {outcome}, {low:.1%} to {high:.1%}"] = holds
    if not has_files:
        print("\nReal networks and layouts were skipped: no folder 'shared' is beside the clone.")
    return verdict(claims)


if __name__ == "__main__":
    raise SystemExit(main(sys.argv[1:]))
