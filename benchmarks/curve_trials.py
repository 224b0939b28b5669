"""Trials of decay curves and of connected fits; see `trials` for the names of the outcomes."""

import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

import networkx as nx
import numpy as np
import pandas as pd
from curve_oracle import LOG_CURVES
from trials import ZOO, Graphs, changes, covers

import waxglm as wg


@dataclass(frozen=True)
class Curved:
    """Graphs on the unit square whose links follow a curve.

    `hubs` and `effects` are as in `Graphs`. The `shape` of a cutoff is its end.
    """

    curve: str
    scale: float
    shape: float = 0
    n: int = 300
    q: float = 0.5
    link: str = "log"
    hubs: float = 0
    effects: float = 0

    def __str__(self):
        return ", ".join([f"{self.curve} {self.scale}", *changes(self, 2)])

    def log_curve(self, distance):
        with np.errstate(all="ignore"):
            return LOG_CURVES[self.curve](distance, self.scale, self.shape)

    def draw(self, rng):
        options = {"link": self.link, "hubs": self.hubs, "effects": self.effects, "q": self.q}
        return Graphs(self.n, 0, 1, curve=self.log_curve, **options).draw(rng)


def intervals(graphs, rng):
    """Estimate the true curve, from the network and, if its nodes are alike, from its lengths."""
    net, options = graphs.draw(rng), {"link": graphs.link, "node_effects": bool(graphs.effects)}
    fits = {"": wg.glm("edge ~ distance", net, decay=graphs.curve, **options)}
    if graphs == replace(graphs, link="log", hubs=0, effects=0):
        region = {"region": wg.Square(1), "n_nodes": graphs.n}
        fits[", lengths"] = wg.mle(net.lengths, decay=graphs.curve, **region)
        fits[", lengths alone"] = wg.mle(net.lengths, decay=graphs.curve, region=wg.Square(1))
    truth = {"q": graphs.q, "scale": graphs.scale, "shape": graphs.shape, "end": graphs.shape}
    return {
        f"covers {name}{kind}": row["conf_low"] <= truth[name] <= row["conf_high"]
        for kind, fit in fits.items()
        for name, row in fit.decay_params().iterrows()
        if name in truth and not np.isnan(row["estimate"])
    }


def choice(graphs, rng):
    """Rank all the curves."""
    table = wg.compare_decay(graphs.draw(rng), link=graphs.link).table
    return {"first": table.index[0] == graphs.curve, "first or tied": table["tied"][graphs.curve]}


@dataclass(frozen=True)
class Backbones:
    """The Zoo's connected networks of so many nodes, each with the s and q of its plain fit."""

    fewest: int
    most: int

    def __str__(self):
        return f"zoo fits, {self.fewest} to {self.most} nodes"

    @cache  # noqa: B019
    def models(self):
        found = []
        for path in sorted(ZOO.glob("*.graphml")):
            with warnings.catch_warnings(action="ignore"), suppress(wg.WaxglmError):
                net = wg.read_network(path)
                net = (
                    net.subset(net.nodes.dropna(subset=["lon", "lat"])["id"])
                    if net.metric
                    else None
                )
                if not (net and self.fewest <= net.n_nodes <= min(self.most, net.n_edges - 3)):
                    continue
                if nx.is_connected(net.to_networkx()) and (fit := wg.mle(net)).s > 0:
                    found.append((net, wg.Waxman(fit.s, fit.q)))
        return found

    def model(self, rng):
        return self.models()[rng.integers(len(self.models()))]


@dataclass(frozen=True)
class Sparse:
    """Waxman graphs on the nodes of `graphs`, with its s and q."""

    graphs: Graphs

    def __str__(self):
        return str(self.graphs)

    def model(self, rng):
        nodes = pd.DataFrame(self.graphs.points(rng), columns=["x", "y"])
        return wg.Network(nodes), wg.Waxman(self.graphs.s, self.graphs.q)


def connected(setting, rng):
    """Draw a Waxman graph given that it is connected, and fit it both ways."""
    nodes, model = setting.model(rng)
    net = model.simulate(nodes, rng, connected=True)
    fit, plain = (wg.glm("edge ~ distance", net, connected=each) for each in (True, False))
    return {
        "median bias": fit.s / model.s - 1,
        "given connected, covers s": covers(fit, -model.s),
        "given connected, covers q": covers(fit, np.log(model.q), "Intercept"),
        "plain, median bias": plain.s / model.s - 1,
        "plain, covers s": covers(plain, -model.s),
    }
