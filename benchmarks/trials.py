"""Simulated graphs with a known truth, and what the default inference makes of each.

A trial returns a dict of outcomes. Their names start with what they count: "covers" for a 95%
interval, "rejects" for a 5% test of something true, "picks" for a needless term that `compare`
prefers, and "finds" for a 5% test of something false.
"""

import warnings
from dataclasses import dataclass, fields
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import brentq, minimize
from scipy.spatial.distance import cdist
from scipy.special import expit, ndtr, ndtri

import waxglm as wg

ZOO = Path(__file__).resolve().parents[2] / "shared" / "data" / "zoo" / "graphml"
INVERSES = {
    "log": lambda eta: np.exp(np.minimum(eta, 0)),
    "cloglog": lambda eta: -np.expm1(-np.exp(np.minimum(eta, 50))),
    "logit": expit,
}
CURVES = {
    "exponential": lambda sd: -sd,
    "gaussian": lambda sd: -(sd**2) / 2,
    "power": lambda sd: -3 * np.log1p(sd),
}
ATTRIBUTES = {
    "normal": lambda n, rng: rng.normal(size=n),
    "lognormal": lambda n, rng: rng.lognormal(size=n),
    "tenth": lambda n, rng: 1.0 * (np.arange(n) < n // 10),
}


def changes(setting, start):
    """Name the fields of a setting, from `start` on, that differ from their defaults."""
    values = {
        f.name: v for f in fields(setting)[start:] if (v := getattr(setting, f.name)) != f.default
    }
    return [k if v is True else f"{k} {v}" for k, v in values.items()]


@dataclass(frozen=True)
class Graphs:
    """Random graphs with that mean `degree`, or with that `q`.

    Nodes differ by normal `effects` on the predictor, with that standard deviation. Or else they
    differ as `hubs`, the correlation of two latent normal pairs that share a node, which leaves the
    mean curve exactly as it was. The attribute ``x`` has no bearing on the links.
    """

    n: int
    degree: float
    s: float = 4
    link: str = "log"
    effects: float = 0
    hubs: float = 0
    layout: str = "square"
    directed: bool = False
    x: str = "normal"
    curve: str = "exponential"
    q: float = 0

    def __str__(self):
        first = [f"{self.n} nodes"] * bool(self.n) + [f"degree {self.degree}"] * bool(self.degree)
        return ", ".join(first + changes(self, 2))

    def draw(self, rng):
        points = self.points(rng)
        n, inverse = len(points), INVERSES[self.link]
        every = ~np.eye(n, dtype=bool) if self.directed else np.triu(np.ones((n, n), bool), 1)
        source, target = np.nonzero(every)
        sender = rng.normal(size=n)
        receiver = (sender + rng.normal(size=n)) / np.sqrt(2) if self.directed else sender
        both = sender[source] + receiver[target]
        eta = CURVES.get(self.curve, self.curve)(self.s * cdist(points, points)[every])
        # The level is set before the nodes' differences, so that it does not follow their draw.
        level = np.log(self.q) if self.q else self._level(eta, self.degree / (n - 1), rng)
        p, uniform = inverse(level + eta + self.effects * both), rng.random(len(eta))
        if self.hubs:
            uniform = ndtr(np.sqrt(self.hubs) * both + np.sqrt(1 - 2 * self.hubs) * ndtri(uniform))
        nodes = pd.DataFrame(points, columns=["x", "y"]).assign(id=range(n))
        nodes["a"], nodes["b"] = (ATTRIBUTES[self.x](n, rng) for _ in "ab")
        nodes["b"], nodes["group"] = rng.permutation(nodes["b"]), rng.integers(4, size=n)
        links = pd.DataFrame({"source": source[uniform < p], "target": target[uniform < p]})
        return wg.Network(nodes, links, directed=self.directed)

    def _level(self, eta, density, rng):
        eta = eta[:: len(eta) // 20_000 + 1]
        eta = eta + self.effects * np.sqrt(2) * rng.normal(size=len(eta))
        return brentq(lambda level: INVERSES[self.link](level + eta).mean() - density, -30, 200)

    def points(self, rng):
        if self.layout == "zoo":
            return zoo_layouts()[rng.integers(len(zoo_layouts()))]
        if self.layout == "towns":
            towns, shares = rng.random((12, 2)), 1 / np.arange(1, 13)
            home = towns[rng.choice(12, self.n, p=shares / shares.sum())]
            return home + 0.03 * rng.normal(size=(self.n, 2))
        return rng.random((self.n, 2))


@cache
def zoo_layouts():
    """Return the Zoo's maps of 30 to 200 nodes, flat, and with a unit square's mean distance."""
    layouts = []
    for path in sorted(ZOO.glob("*.graphml")):
        with warnings.catch_warnings(action="ignore"):
            nodes = wg.read_network(path).nodes
        points = nodes.reindex(columns=["lon", "lat"]).dropna().to_numpy(float, copy=True)
        if 30 <= len(points) <= 200:
            points[:, 0] *= np.cos(np.radians(points[:, 1].mean()))
            layouts.append(points * 0.52 / cdist(points, points).mean())
    return layouts


def covers(fit, value, term="distance"):
    low, high = fit.conf_int().loc[term]
    return low <= value <= high


def node_effects(graphs, rng):
    """Estimate s beside node effects, and test a term that does nothing."""
    fit = partial(wg.glm, data=graphs.draw(rng), link=graphs.link, node_effects=True)
    small, large = fit("edge ~ distance"), fit("edge ~ distance + same(group)")
    return {
        "bias": small.s / graphs.s - 1,
        "covers s": covers(small, -graphs.s),
        "rejects, anova": wg.anova(small, large)["p_value"].iloc[1] <= 0.05,
    }


def useless_term(graphs, rng):
    """Add terms in attributes that do nothing, to a model that leaves out how the nodes differ."""
    fit = partial(wg.glm, data=graphs.draw(rng), link=graphs.link)
    first, second = ("a_source", "b_target") if graphs.directed else ("total(a)", "total(b)")
    small, large = fit("edge ~ distance"), fit(f"edge ~ distance + {first}")
    both = fit(f"edge ~ distance + {first} + {second}")
    return {
        "covers 0": covers(large, 0, first),
        "rejects, anova": wg.anova(small, large)["p_value"].iloc[1] <= 0.05,
        "rejects two, anova": wg.anova(small, both)["p_value"].iloc[1] <= 0.05,
        "rejects two, Wald": both.wald_test(f"{first} = 0, {second} = 0").pvalue <= 0.05,
        "picks": wg.compare({"small": small, "large": large}).index[0] == "large",
    }


def no_decay(graphs, rng):
    """Test distance where it does not matter."""
    net = graphs.draw(rng)
    fit = wg.glm("edge ~ distance", net)
    outcomes = {"covers 0": covers(fit, 0), "rejects": fit.test_distance().pvalue <= 0.05}
    outcomes["rejects, mle"] = wg.mle(net).test_distance().pvalue <= 0.05
    return outcomes


def decay(graphs, rng):
    """Estimate s with each estimator, and the probability at a typical link's length."""
    net, s = graphs.draw(rng), graphs.s
    fit = wg.glm("edge ~ distance", net, link=graphs.link)
    low, high = fit.predict_interval([1 / s]).iloc[0, 1:]
    outcomes = {"on the boundary": fit.at_boundary, "covers, glm": covers(fit, -s)}
    outcomes["covers, band"] = low <= INVERSES[graphs.link](np.log(graphs.q) - 1) <= high
    if graphs.link == "log":
        outcomes["covers, mle"] = covers(wg.mle(net), -s)
        outcomes["covers, loglinear"] = covers(wg.loglinear(net), -s)
    return outcomes


def lengths(graphs, rng):
    """Estimate s, or test it if it is 0, from the lengths of an even graph's links."""
    square, n, s = wg.Square(1), graphs.n, graphs.s
    values = wg.Waxman.from_mean_degree(graphs.degree, n=n, s=s).simulate(n, rng).lengths
    fit, bare = wg.mle(values, region=square, n_nodes=n), wg.mle(values, region=square)
    if not s:
        tests = {"rejects": fit, "rejects, no node count": bare}
        return {name: each.test_distance().pvalue <= 0.05 for name, each in tests.items()}
    return {
        "covers, mle": covers(fit, -s),
        "covers, loglinear": covers(wg.loglinear(values, region=square, n_nodes=n), -s),
        "covers at least, no node count": covers(bare, -s),
    }


def bootstrap(graphs, rng):
    """Set the bootstrap beside the standard error."""
    fit = wg.glm("edge ~ distance + total(a)", graphs.draw(rng), link=graphs.link)
    draws = fit.bootstrap(99, rng)
    return {
        "ratio of errors": (draws.bse / fit.bse)["total(a)"],
        "covers s": covers(draws, -graphs.s),
        "covers 0": covers(draws, 0, "total(a)"),
    }


def gof(graphs, rng, node_effects=False):
    """Judge a plain curve, or one with node effects."""
    net = graphs.draw(rng)
    fit = wg.glm("edge ~ distance", net, link=graphs.link, node_effects=node_effects)
    true = graphs.curve == "exponential" and (node_effects or not graphs.effects)
    fault = "hubs" if graphs.curve == "exponential" else f"a {graphs.curve} curve"
    return {"rejects a true model" if true else f"finds {fault}": fit.gof(seed=rng).pvalue <= 0.05}


@dataclass(frozen=True)
class Areas:
    """Pairs from 91 sources to 29 targets, under a logistic curve with node effects of sd 1.2.

    No log-linear curve is true, so `best` is the slope of the one that fits endless data best.
    """

    level: float
    s: float

    def __str__(self):
        return f"91 x 29 pairs, logit {self.level} - {self.s} d"

    def draw(self, rng):
        source, target = np.divmod(np.arange(91 * 29), 29)
        points, effect = rng.random((120, 2)), rng.normal(0, 1.2, 120)
        distance = np.linalg.norm(points[source] - points[91 + target], axis=1)
        p = expit(self.level - self.s * distance + effect[source] + effect[91 + target])
        columns = {"source": source, "target": 91 + target, "distance": distance}
        return pd.DataFrame(columns | {"edge": rng.random(len(p)) < p})

    @cache  # noqa: B019
    def best(self):
        rng = np.random.default_rng(0)
        d = np.linalg.norm(rng.random((200_000, 2)) - rng.random((200_000, 2)), axis=1)
        z = 1.2 * np.sqrt(2) * ndtri((np.arange(50) + 0.5) / 50)
        p = expit(self.level - self.s * d[:, None] + z).mean(axis=1)

        def loss(b):
            return -np.mean(p * (b[0] + b[1] * d) + (1 - p) * np.log(-np.expm1(b[0] + b[1] * d)))

        return minimize(loss, [-0.5, -1], bounds=[(None, -1e-9)] * 2, tol=1e-12).x[1]


def areas(graphs, rng):
    """Fit the log link where the nearest pairs are all but certain to link."""
    fit = wg.glm("edge ~ distance", graphs.draw(rng))
    covered = covers(fit, graphs.best())
    there = covered if fit.at_boundary else np.nan
    return {"on the boundary": fit.at_boundary, "covers s": covered, "of those, covered": there}


def outcome(trial, graphs, rng):
    """Run a trial; a graph with no estimate counts only as that."""
    try:
        return {"no estimate": False} | trial(graphs, rng)
    except wg.EstimationError:
        return {"no estimate": True}


def shares(outcomes):
    """Return the mean of each outcome, or the median of one that is named so."""
    table = pd.DataFrame(outcomes, dtype=float)
    return table.mean().mask(table.columns.str.contains("median"), table.median())
