"""Fits of up to a million nodes, with covariates and with node effects, against their peers.

Run: python benchmarks/scaling.py [PART ...]  (parts: distance, mercator, covariates, effects)

All parts take about ten minutes and 8 GB, nearly all of it for statsmodels. The peer glum needs
"pip install glum". The world flights are read from a folder "shared" beside the clone; the other
networks are simulated. With distance and covariates, the plot docs/scaling.png is drawn again.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import in_new_process, machine, peak_megabytes, timed, verdict

import waxglm as wg

ROOT = Path(__file__).resolve().parents[1]
DISTANCE = "edge ~ distance"
COVARIATES = "edge ~ distance + same(country) + total(log(population))"


def towns(n, rng, count=200, spread=0.005):
    """Place nodes in towns on the unit square, whose sizes follow Zipf's law."""
    sizes = 1 / np.arange(1, count + 1)
    town = rng.choice(count, n, p=sizes / sizes.sum())
    return rng.random((count, 2))[town] + rng.normal(0, spread, (n, 2))


def linked(nodes, s, links):
    """Draw a Waxman graph on `nodes`, with the q that gives about that many links."""
    empty, q = wg.Network(nodes), 1 / len(nodes) ** 2
    while (count := wg.Waxman(s=s, q=q).simulate(empty, seed=1).n_edges) < links / 10:
        q *= 10
    return wg.Waxman(s=s, q=q * links / count).simulate(empty, seed=2).edges


def simulated(kind, n):
    """Return the node and link tables of a graph of mean degree 3."""
    rng = np.random.default_rng(0)
    points = towns(n, rng) if kind == "clustered" else rng.random((n, 2))
    nodes = pd.DataFrame(points, columns=["x", "y"])
    if kind != "covariates":
        # In the towns, the chance of a link halves within a few spacings of the nodes.
        return nodes, linked(nodes, 5 * np.sqrt(n) if kind == "clustered" else 4, 1.5 * n)
    country, logs = rng.integers(5, size=n), rng.normal(size=n).clip(-2, 2)
    edges = linked(nodes, 4, 1.5 * n / 0.194)
    source, target = edges.to_numpy().T
    eta = 0.7 * (country[source] == country[target]) + 0.3 * (logs[source] + logs[target]) - 1.9
    nodes = nodes.assign(country=np.array(list("ABCDE"))[country], population=np.exp(logs))
    return nodes, edges[rng.random(len(edges)) < np.exp(eta)]


def world_flights():
    airports, routes = (
        pd.read_csv(
            ROOT.parent / f"shared/data/openflights/{part}.dat", header=None, na_values=r"\N"
        )
        for part in ("airports", "routes")
    )
    routes = routes[routes[3].isin(airports[0]) & routes[5].isin(airports[0])]
    airports = airports[airports[0].isin(routes[3]) | airports[0].isin(routes[5])]
    nodes = airports[[0, 7, 6]].set_axis(["id", "lon", "lat"], axis=1)
    return nodes, routes[[3, 5]].set_axis(["source", "target"], axis=1)


def ours(network, formula, **options):
    fit = wg.glm(formula, network, **options)
    return fit.params.to_numpy(), fit.bse.to_numpy(), fit.route


def peer_table(network, formula):
    """Return the explicit table that a peer needs; making it is not timed."""
    pairs = network.pairs()
    table = pairs[["edge", "distance"]]
    if formula == COVARIATES:
        table = table.assign(
            same=1.0 * (pairs["country_source"] == pairs["country_target"]),
            logs=np.log(pairs["population_source"] * pairs["population_target"]),
        )
    return table


def statsmodels(table):
    import statsmodels.api as sm
    import statsmodels.formula.api as smf

    with warnings.catch_warnings(action="ignore"):
        family = sm.families.Binomial(sm.families.links.Log())
        fit = smf.glm("edge ~ " + " + ".join(table.columns[1:]), table, family=family).fit()
    return fit.params.to_numpy(), fit.bse.to_numpy(), "table"


def glum(table, link):
    from glum import GeneralizedLinearRegressor

    model = GeneralizedLinearRegressor(family="binomial", link=link, alpha=0, gradient_tol=1e-10)
    matrix, edge = np.asfortranarray(table.iloc[:, 1:]), table["edge"].to_numpy(float)
    model.fit(matrix, edge)
    errors = model.std_errors(matrix, edge, robust=False, dispersion=1)
    return np.append(model.intercept_, model.coef_), errors, "table"


def _save(path, make, *args):
    pd.to_pickle(make(*args), path)


def _measure(path, program, formula, options):
    tables = pd.read_pickle(path)
    if program == "waxglm":
        wg.glm(DISTANCE, wg.Network(*simulated("uniform", 32_000)))  # Load the compiled code.
        wg.glm(DISTANCE, wg.Network(*simulated("uniform", 500)))
        rounds = 5 if len(tables[0]) <= 3000 and not options.get("node_effects") else 1
        runs = [
            timed(lambda n: ours(n, formula, **options), wg.Network(*tables)) for _ in range(rounds)
        ]
    else:
        table, fit = peer_table(wg.Network(*tables), formula), globals()[program]
        fit(table[:: len(table) // 30_000 + 1], **options)
        runs = [timed(lambda: fit(table, **options))]
    params, errors, route = runs[0][1]
    seconds = np.median([run[0] for run in runs])
    return {
        "seconds": seconds,
        "MB": peak_megabytes(),
        "route": route,
        "params": params,
        "errors": errors,
    }


class Results(list):
    """Measures each fit in a process of its own, and keeps the figures."""

    def measure(self, data, program, formula, **options):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "tables.pickle")
            in_new_process(_save, path, *data)
            nodes, edges = map(len, pd.read_pickle(path))
            row = in_new_process(_measure, path, program, formula, options)
        kind = data[1] if len(data) > 1 else data[0].__name__
        row |= {
            "kind": kind,
            "nodes": nodes,
            "program": program,
            "link": options.get("link", "log"),
        }
        print(
            f"{kind:>13} {nodes:>9,} nodes {edges:>9,} links  {program:<11} {row['link']:<7} "
            f"{row['route']:<7} {row['seconds']:8.3f} s {row['MB']:6.0f} MB",
            flush=True,
        )
        self.append(row)
        return row


def gap(one, other):
    return (abs(one["params"] - other["params"]) / other["errors"]).max()


def against_peers(results, kind, formula):
    """Fit up to 3,000 nodes with all three programs, and return the rows for 3,000."""
    for n in (300, 1000, 3000):
        data = simulated, kind, n
        own, peer = (results.measure(data, each, formula) for each in ("waxglm", "statsmodels"))
        other = results.measure(data, "glum", formula, link="cloglog")
    cloglog = results.measure(data, "waxglm", formula, link="cloglog")
    print(f"standard errors from statsmodels {gap(own, peer):.1e}, glum {gap(cloglog, other):.1e}")
    return own, peer


def distance(results):
    own, peer = against_peers(results, "uniform", DISTANCE)
    ratio = peer["seconds"] / own["seconds"]
    claims = {f"distance: {ratio:.0f} >= 200 times faster at 3,000 nodes": ratio >= 200}
    for kind in ("uniform", "clustered"):
        sizes = 10_000, 30_000, 100_000, 300_000, 1_000_000
        rows = {n: results.measure((simulated, kind, n), "waxglm", DISTANCE) for n in sizes}
        growth = max(rows[10 * n]["seconds"] / rows[n]["seconds"] for n in sizes[:3])
        largest = rows[1_000_000]
        claims |= {
            f"{kind}: a million nodes before statsmodels' 3,000": largest["seconds"]
            < peer["seconds"],
            f"{kind}: in under 2 GB": largest["MB"] < 2000,
            f"{kind}: ten times the nodes cost {growth:.1f} <= 15 times as much": growth <= 15,
        }
    return claims


def mercator_sized():
    """Simulate 123,426 routers in towns across the USA, with about 152,602 links."""
    degrees = towns(123_426, np.random.default_rng(0), 500, 0.004) * [55, 22] + [-124, 26]
    nodes = pd.DataFrame(degrees, columns=["lon", "lat"])
    return nodes, linked(nodes, 1 / 230, 152_602)


def mercator(results):
    network, claims = wg.Network(*mercator_sized()), {}
    print(network)
    wg.glm(DISTANCE, network)
    estimators = {"glm": lambda data, **options: wg.glm(DISTANCE, data, **options)}
    for name, estimator in (estimators | {"mle": wg.mle, "loglinear": wg.loglinear}).items():
        (quick, fit), (slow, exact) = (
            timed(lambda e=e, f=estimator: f(network, exact=e)) for e in (False, True)
        )
        error, spread = (
            (abs(fit.params - exact.params) / exact.bse).max(),
            abs(fit.bse / exact.bse - 1).max(),
        )
        print(f"{name}: {quick:.2f} s against {slow:.1f} s exactly; errors differ by {spread:.2%}")
        claims[f"{name} is {error:.4f} <= 0.02 standard errors from the exact pass"] = error <= 0.02
    return claims


def covariates(results):
    own, peer = against_peers(results, "covariates", COVARIATES)
    ratio = peer["seconds"] / own["seconds"]
    sizes = 10_000, 20_000, 100_000, 1_000_000
    rows = {n: results.measure((simulated, "covariates", n), "waxglm", COVARIATES) for n in sizes}
    claims = {f"covariates: {ratio:.1f} >= 10 times faster at 3,000 nodes": ratio >= 10}
    for n, route in ((20_000, "exact"), (1_000_000, "sample")):
        row = rows[n]
        off = abs(row["params"][1:] - [-4, 0.7, 0.3]) / row["errors"][1:]
        print(f"{n:,} nodes: slopes are {off.round(2)} standard errors from the truth")
        claims[f"{n:,} nodes by the {route} route in under 2 GB"] = (
            row["route"] == route and row["MB"] < 2000
        )
    return claims


def effects(results):
    peer, claims = results.measure((world_flights,), "statsmodels", DISTANCE), {}
    for link in ("cloglog", "log"):
        row = results.measure((world_flights,), "waxglm", DISTANCE, link=link, node_effects=True)
        quick = row["seconds"] < peer["seconds"] and row["MB"] < 2000
        claims[f"node effects, {link}: under 2 GB, and before statsmodels without them"] = quick
    return claims


def draw(results, path):
    import matplotlib.pyplot as plt

    table = pd.DataFrame(results).query("program != 'waxglm' or link == 'log'")
    figure, axes = plt.subplots(1, 2, figsize=(10, 4.2), sharey=True, layout="constrained")
    panels = {"Distance alone": ["uniform", "clustered"], "With two covariates": ["covariates"]}
    styles = {"waxglm": ("#0072B2", "o"), "statsmodels": ("#D55E00", "s"), "glum": ("#009E73", "^")}
    for ax, (title, kinds) in zip(axes, panels.items(), strict=True):
        for (program, kind), rows in table[table["kind"].isin(kinds)].groupby(["program", "kind"]):
            colour, marker = styles[program]
            label = program + {"glum": " (cloglog)"}.get(program, "")
            label += ", clustered with steep decay" * (kind == "clustered")
            line = "--" if kind == "clustered" else "-"
            ax.loglog(
                rows["nodes"], rows["seconds"], line, color=colour, marker=marker, label=label
            )
        ax.axvline(31_623, color="grey", linestyle=":", label="500 million pairs")
        ax.set(title=title, xlabel="nodes (simulated, mean degree 3)")
        ax.legend(loc="lower right", fontsize="small")
    axes[0].set_ylabel("seconds")
    figure.savefig(path, dpi=100)


def main(names):
    parts = {part.__name__: part for part in (distance, mercator, covariates, effects)}
    print(machine())
    results, claims = Results(), {}
    # The one part that runs here comes last, because a new process can inherit its parent's peak.
    for name in sorted(names or parts, key=lambda name: name == "mercator"):
        claims |= parts[name](results)
    if {"distance", "covariates"} <= set(names or parts):
        draw(results, ROOT / "docs" / "scaling.png")
    return verdict(claims)


if __name__ == "__main__":
    raise SystemExit(main(sys.argv[1:]))
