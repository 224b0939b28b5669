"""Ranking graph models: at the poster's size, on a real graph, and on graphs of known origin.

Run: python benchmarks/ranking.py [PART ...]  (parts: speed, bracket, internet, recovery)

The first three take about two minutes together, and the last about eight. The Internet graph is
read from a folder "shared" beside the clone; the others are simulated.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import in_new_process, peak_megabytes, run_parts, timed
from joblib import Parallel, delayed
from scaling import DISTANCE, peer_table, simulated, statsmodels

import waxglm as wg
from waxglm.selection.arrivals import Arrivals
from waxglm.selection.attachment import anneal

ROOT = Path(__file__).resolve().parents[1]
POSTER = wg.PreferentialAttachment(p=0.63, q=0.07, gamma=0.3)
COLUMNS = ["score", "score_low", "score_high", "params"]
DRAWS = 30
ORIGINS = [
    ("er", wg.ErdosRenyi(0.01), 500),
    ("prg_shift", wg.PowerLaw((2.0, 2.0), (20, 20)), 500),
    ("prg_zero", wg.PowerLaw(2.0, 20, 0.1), 500),
    ("pa", wg.PreferentialAttachment(p=0.6, gamma=2), 500),
    ("pa", wg.PreferentialAttachment(p=0.5, q=0.15, gamma=1), 500),
    ("sw", wg.SmallWorld(0.4, 1.8), 484),
    ("sw", wg.SmallWorld(0.3, 2.0, directed=True), 484),
    ("waxman", wg.Waxman(s=10, q=0.9), 500),
    ("waxman", wg.Waxman(s=4, q=0.05), 500),
]


def show(table):
    rounded = table["params"].map(lambda params: {k: float(f"{v:.3g}") for k, v in params.items()})
    print(table[COLUMNS].round(3).assign(params=rounded).to_string(), flush=True)


def ranked(n, seeds):
    """Rank a graph for each seed; return the last, its table, and the median costs and widths."""
    wg.rank_models(POSTER.simulate(30, seed=0))  # Load the compiled code.
    rows = []
    for seed in range(seeds):
        # Merging the repeats of 11,080 nodes at these values leaves about 25,000 arcs.
        net = wg.PreferentialAttachment(p=0.64, q=0.07, gamma=0.3).simulate(n, seed=seed)
        start = time.process_time()
        seconds, ranking = timed(wg.rank_models, net, 1)
        costs = {"seconds": seconds, "processor": time.process_time() - start}
        rows.append(costs | dict(ranking.table["score_high"] - ranking.table["score_low"]))
    found = pd.DataFrame(rows)[["seconds", "processor", "pa", "sw"]].median()
    return repr(net), ranking.table, pd.Series({**found, "megabytes": peak_megabytes()})


def pair_glm():
    table = peer_table(wg.Network(*simulated("uniform", 3000)), DISTANCE)
    statsmodels(table[::100])
    return timed(statsmodels, table)[0]


def speed():
    small, peer = in_new_process(ranked, 200, 15)[2], in_new_process(pair_glm)
    net, table, large = in_new_process(ranked, 11_080, 1)
    print(f"statsmodels on 3,000 nodes takes {peer:.1f} s. Under pa and sw are their brackets.")
    print(pd.DataFrame({"200 nodes": small, "11,080 nodes": large}).T.round(4), net, sep="\n")
    show(table)
    first, second = small["processor"] / peer, large["seconds"] / peer
    return {
        f"200 nodes take {first:.3f} <= 0.11 times statsmodels": first <= 0.11,
        f"11,080 nodes take {second:.2f} <= 1.4 times statsmodels": second <= 1.4,
        "under 1 GB": large["megabytes"] < 1000,
        "all brackets are at most 0.004 bits per edge wide": all(
            each[model] <= 0.004 for each in (small, large) for model in ("pa", "sw")
        ),
    }


def bracket():
    """Anneal back from the true order of a multigraph, which is an exact posterior draw."""
    rng = np.random.default_rng(0)
    graph = POSTER.draw(11_080, rng)
    score = anneal(Arrivals(graph, *POSTER.params.values()), rng, drawn=np.arange(graph.n))
    gap = (score.reverse - score.llf) / np.log(2) / graph.e
    fit = wg.PreferentialAttachment.fit(graph.shuffled(rng), rng)
    print(f"{graph.e:,} arcs with repeats: {score.bits:.4f} bits per edge; fitted {fit}")
    error = max(abs(fit.params[name] - value) for name, value in POSTER.params.items())
    return {
        f"the reverse estimate is {gap:.4f} bits per edge better, from 0 to 0.01": 0 < gap < 0.01,
        f"the parameters are within {error:.3f} <= 0.02": error <= 0.02,
    }


def internet():
    """Rank the AS graph of 1997-11-08, and draw docs/internet.png."""
    import matplotlib.pyplot as plt

    plain = wg.read_network(ROOT.parent / "shared/data/as/as19971108.txt", name="undirected")
    ends = plain.edges.to_numpy(int)
    degree = pd.Series(ends.ravel()).value_counts()
    # Between equal degrees the arc points to the lower AS number.
    rank = degree.sort_index(ascending=False).rank(method="first")
    backwards = rank[ends[:, 0]].to_numpy() > rank[ends[:, 1]].to_numpy()
    arcs = pd.DataFrame(
        np.where(backwards[:, None], ends[:, ::-1], ends), columns=["source", "target"]
    )
    upwards = wg.Network(plain.nodes, arcs, directed=True, name="low to high degree")
    figure, axes = plt.subplots(1, 3, figsize=(15, 4.8), layout="constrained")
    for net, ax in zip((plain, upwards), axes, strict=False):
        ranking = wg.rank_models(net, seed=1)
        print(net, ranking.embedding)
        show(ranking.table)
        ranking.plot(ax)
    ranking.embedding.plot(axes[2])
    axes[2].set_title("Best embedding on the small world's grid", fontsize="medium")
    figure.savefig(ROOT / "docs" / "internet.png", dpi=75)
    return {}


def one_draw(name, model, n, seed):
    net = model.simulate(n, seed=seed)
    # Under another name, the small world is ranked without the search for its embedding.
    names = {each: each for each in ("er", "prg_shift", "prg_zero", "pa")} | {"grid": "sw"}
    names |= {each: each for each in ("waxman", "dastb") if name == "waxman"}
    table = wg.rank_models(net, seed, models=names, n_jobs=1).table.rename({"grid": "sw"})
    nats = 2 * np.log(2) * net.n_edges
    best, worst = (
        table["bic"] + nats * (table[f"score_{end}"] - table["score"]) for end in ("low", "high")
    )
    outcome = {"wins": table["bic"].idxmin() == name, "wins or ties": best[name] <= worst.min()}
    return outcome | {"winner": table["bic"].idxmin()} | table["params"][name]


def recovery():
    claims = {}
    for name, model, n in ORIGINS:
        draws = pd.DataFrame(
            Parallel(-1)(delayed(one_draw)(name, model, n, k) for k in range(DRAWS))
        )
        print(f"\n{model}: winners {draws.pop('winner').value_counts().to_dict()}")
        print(draws.astype(float).agg(["mean", "std"]).round(4).to_string(), flush=True)
        share = draws["wins or ties"].mean()
        if model is not ORIGINS[-1][1]:  # When links are rare, Waxman and DASTB all but coincide.
            claims[f"{model} wins or ties by BIC in {share:.0%} >= 90%"] = share >= 0.9
    return claims


if __name__ == "__main__":
    raise SystemExit(run_parts(sys.argv[1:], speed, bracket, internet, recovery))
