"""Fits of up to a million nodes, with covariates and with node effects, against their peers.

Run: python benchmarks/scaling.py [PART ...]
Parts: distance, mercator, covariates, frame, effects, million, variety

All parts take about fifteen minutes and 8 GB. The peer glum needs "pip install glum", and fixest an
Rscript on the path that can load it. The world flights are read from a folder "shared" beside the
clone; the other networks are simulated. With distance and covariates, the plot docs/scaling.png is
drawn again. Y stands for statsmodels' time for edge ~ distance on 3,000 nodes.
"""

import subprocess
import sys
import tempfile
import warnings
from functools import cached_property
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


def linked(nodes, s, links, directed=False):
    """Draw a Waxman graph on `nodes`, with the q that gives about that many links."""
    empty, q = wg.Network(nodes), 1 / len(nodes) ** 2
    while (count := wg.Waxman(s=s, q=q).simulate(empty, seed=1).n_edges) < links / 10:
        q *= 10
    return (
        wg.Waxman(s=s, q=q * links / count / (1 + directed))
        .simulate(empty, seed=2, directed=directed)
        .edges
    )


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


def with_hubs(kind, n, degree=3, s=4):
    """Return the tables of a graph whose nodes have effects with a standard deviation of 0.5."""
    rng = np.random.default_rng(0)
    nodes = pd.DataFrame(rng.random((n, 2)), columns=["x", "y"])
    directed, effects = kind == "arcs", rng.normal(0, 0.5, (2, n)).clip(-1, 1)
    edges = linked(nodes, s, degree * n / (1 if directed else 2) * np.exp(1.75), directed)
    source, target = edges.to_numpy().T
    eta = effects[0, source] + effects[int(directed), target] - 2
    return nodes, edges[rng.random(len(edges)) < np.exp(eta)], directed


def varied(kind, n):
    """Return the tables of a graph in some layout, whose nodes have attributes of no effect."""
    rng = np.random.default_rng(1)
    points, columns, s = {
        "plane": (rng.random((n, 2)), ["x", "y"], 8),
        "3-D": (rng.random((n, 3)), ["x", "y", "z"], 15),
        "globe": (towns(n, rng) * [300, 120] - [150, 60], ["lon", "lat"], 1 / 800),
    }[kind.removesuffix(" arcs")]
    nodes, directed = pd.DataFrame(points, columns=columns), kind.endswith("arcs")
    nodes = nodes.assign(size=rng.lognormal(size=n), age=rng.uniform(20, 80, n))
    nodes = nodes.assign(kind=rng.choice(list("abcd"), n), region=rng.integers(100, size=n))
    return nodes, linked(nodes, s, 4 * n, directed), directed


def network_of(nodes, edges, directed=False):
    return wg.Network(nodes, edges, directed=directed)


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


FIXEST = """
suppressMessages(library(fixest)); setFixest_nthreads(0); setFixest_notes(FALSE)
pairs <- data.frame(matrix(readBin(commandArgs(TRUE), "double", 1e8), ncol = 4))
names(pairs) <- c("edge", "distance", "source", "target")
seconds <- system.time({
  fit <- feglm(edge ~ distance | source + target, pairs, binomial("cloglog"), vcov = "twoway")
  errors <- se(fit)
})[["elapsed"]]
cat(seconds, format(coef(fit), digits = 15), errors)
"""


def fixest(make, *args):
    """Return the seconds that R's fixest takes on its table, and its slope and error."""
    with tempfile.TemporaryDirectory() as folder:
        script, table = Path(folder, "fit.R"), Path(folder, "pairs")
        script.write_text(FIXEST)
        pairs = network_of(*make(*args)).pairs()
        pairs[["edge", "distance", "source", "target"]].to_numpy(float).T.tofile(table)
        return [*map(float, subprocess.check_output(["Rscript", script, table]).split())]


def _save(path, make, *args):
    pd.to_pickle(make(*args), path)


def _measure(path, program, formula, options):
    tables, options = pd.read_pickle(path), dict(options)
    first = None
    if program == "waxglm":
        # Load the compiled code with the plain formula; what a new one costs is timed.
        wg.glm(DISTANCE, wg.Network(*simulated("uniform", 32_000)))
        wg.glm(DISTANCE, wg.Network(*simulated("uniform", 500)))
        rounds, as_frame = 5 if len(tables[0]) <= 3000 else 1, options.pop("frame", False)
        data = (
            network_of(*tables).pairs() if as_frame else network_of(*tables) for _ in range(rounds)
        )
        runs = [timed(lambda each: ours(each, formula, **options), each) for each in data]
        first = runs[0][0]
    else:
        table, fit = peer_table(wg.Network(*tables), formula), globals()[program]
        fit(table[:: len(table) // 30_000 + 1], **options)
        runs = [timed(lambda: fit(table, **options))]
    params, errors, route = runs[0][1]
    seconds = np.median([run[0] for run in runs])
    return {
        "seconds": seconds,
        "first": first or seconds,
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
            nodes, edges = map(len, pd.read_pickle(path)[:2])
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
            f"{row['route']:<7} {row['seconds']:8.3f} s (first {row['first']:.3f}) "
            f"{row['MB']:6.0f} MB",
            flush=True,
        )
        self.append(row)
        return row

    @cached_property
    def yardstick(self):
        """The row of statsmodels for distance alone on 3,000 nodes, whose seconds are Y."""
        return self.measure((simulated, "uniform", 3000), "statsmodels", DISTANCE)

    def within(self, name, row, most, megabytes=np.inf):
        """Return the claim that the first fit in a process takes at most so many Y."""
        share = row["first"] / self.yardstick["seconds"]
        memory = "" if megabytes == np.inf else f", {row['MB']:.0f} <= {megabytes} MB"
        return {
            f"{name}: {share:.3f} <= {most} Y{memory}": share <= most and row["MB"] <= megabytes
        }


def gap(one, other):
    return (abs(one["params"] - other["params"]) / other["errors"]).max()


def against_peers(results, kind, formula):
    """Fit up to 3,000 nodes with all three programs, and return the rows for 3,000."""
    for n in (300, 1000, 3000):
        data = simulated, kind, n
        own, known = results.measure(data, "waxglm", formula), (kind, n) == ("uniform", 3000)
        peer = results.yardstick if known else results.measure(data, "statsmodels", formula)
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
    ratio = peer["seconds"] / own["first"]
    sizes = 10_000, 20_000, 100_000, 1_000_000
    rows = {n: results.measure((simulated, "covariates", n), "waxglm", COVARIATES) for n in sizes}
    for n, row in rows.items():
        off = abs(row["params"][1:] - [-4, 0.7, 0.3]) / row["errors"][1:]
        print(f"{n:,} nodes: slopes are {off.round(2)} standard errors from the truth")
    return {
        f"covariates: {ratio:.0f} >= 150 times faster at 3,000 nodes": ratio >= 150,
        "covariates: 20,000 nodes are fitted exactly": rows[20_000]["route"] == "exact",
        **results.within("covariates, 20,000 nodes", rows[20_000], 0.3, 1000),
        "covariates: a million nodes in under 2 GB": rows[1_000_000]["MB"] < 2000,
    }


def frame(results):
    row = results.measure((simulated, "uniform", 3000), "waxglm", DISTANCE, frame=True)
    return results.within("the frame of 3,000 nodes' pairs", row, 0.04)


HUBS = {"link": "cloglog", "node_effects": True}


def effects(results):
    data = with_hubs, "arcs", 1500, 10
    row = results.measure(data, "waxglm", DISTANCE, **HUBS)
    seconds, slope, error = in_new_process(fixest, *data)
    plain = results.measure(data, "waxglm", DISTANCE, **HUBS, debias=False)
    off, ratio = abs(plain["params"][1] - slope) / error, seconds / row["first"]
    print(f"fixest: {seconds:.2f} s, and a slope {off:.1e} standard errors from ours")
    claims = {f"sender and receiver effects: {ratio:.0f} >= 20 times faster": ratio >= 20}
    peer = results.measure((world_flights,), "statsmodels", DISTANCE)
    for link in ("cloglog", "log"):
        row = results.measure((world_flights,), "waxglm", DISTANCE, link=link, node_effects=True)
        quick = row["seconds"] < peer["seconds"] and row["MB"] < 2000
        claims[f"node effects, {link}: under 2 GB, and before statsmodels without them"] = quick
    row = results.measure((with_hubs, "hubs", 100_000), "waxglm", DISTANCE, **HUBS)
    return claims | results.within("node effects, 100,000 nodes", row, 2, 2000)


def million(results):
    row = results.measure((with_hubs, "hubs", 1_000_000), "waxglm", DISTANCE, **HUBS)
    return results.within("node effects, a million nodes", row, 20, 4000)


VARIETY = [
    ("plane", "log(distance) + absdiff(age)", {"link": "logit"}),
    ("plane", "distance * same(kind) + total(log(size))", {}),
    ("plane", "bs(distance, df=5) + same(region)", {"link": "cloglog"}),
    ("plane", "distance + np.sin(3 * distance)", {}),
    ("plane arcs", "distance + C(region_source) + log(size_target)", {"link": "logit"}),
    ("plane arcs", "distance + kind_source * kind_target", {"link": "cloglog"}),
    ("3-D", "distance + I(distance ** 2) + total(center(age))", {}),
    ("3-D", "distance + same(kind)", {"link": "logit", "node_effects": True}),
    ("globe", "sqrt(distance) + I(distance > 500) + same(kind)", {"link": "cloglog"}),
    ("globe arcs", "distance + offset(log(size_source)) + absdiff(age)", {"link": "cloglog"}),
]


def variety(results):
    """Time other formulas, links and layouts, on an exact route and on a thinned one."""
    for kind, terms, options in VARIETY:
        print(terms, options)
        for n in (3000, 50_000):
            results.measure((varied, kind, n), "waxglm", f"edge ~ {terms}", **options)
    return {}


def draw(results, path):
    import matplotlib.pyplot as plt

    table = pd.DataFrame(results).query("program != 'waxglm' or link == 'log'")
    table = table.drop_duplicates(["program", "kind", "nodes"])
    figure, axes = plt.subplots(1, 2, figsize=(10, 4.2), sharey=True, layout="constrained")
    panels = {"Distance alone": ["uniform", "clustered"], "With two covariates": ["covariates"]}
    styles = {"waxglm": ("#0072B2", "o"), "statsmodels": ("#D55E00", "s"), "glum": ("#009E73", "^")}
    for ax, (title, kinds) in zip(axes, panels.items(), strict=True):
        for (program, kind), rows in table[table["kind"].isin(kinds)].groupby(["program", "kind"]):
            colour, marker = styles[program]
            label = program + {"glum": " (cloglog)"}.get(program, "")
            label += ", clustered with steep decay" if kind == "clustered" else ""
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
    parts = {
        part.__name__: part
        for part in (distance, mercator, covariates, frame, effects, million, variety)
    }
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
