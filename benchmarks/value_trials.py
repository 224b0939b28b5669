"""Simulated flows, strengths, trials and cohorts, and what the default inference makes of each."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.special import expit
from trials import changes, covers

import waxglm as wg


@dataclass(frozen=True)
class Values:
    """A value for each ordered pair, whose mean falls with distance, times lognormal noise.

    `noise` and `effects` are standard deviations in logs. With `counts`, the values are Poisson
    counts with that mean for a pair. With `trials`, the noise is instead the correlation of two
    trials of a pair. `mutual` is the correlation of the noise in a pair's two directions.
    """

    n: int
    noise: float = 0
    family: str = "poisson"
    effects: float = 1
    fitted: bool | str = True
    term: str = "log(distance)"
    counts: float = 0
    trials: int = 0
    mutual: float = 0

    def __str__(self):
        return ", ".join([f"{self.n} nodes", *changes(self, 1)])

    @property
    def slope(self):
        return -4.0 if self.term == "distance" else -1.0

    def draw(self, rng):
        """Return the network, and the true mean of each pair."""
        points, n = rng.random((self.n, 2)), self.n
        distance = cdist(points, points) + np.eye(n)
        sender, receiver = self.effects * rng.normal(size=(2, n))
        eta = self.slope * (distance if self.term == "distance" else np.log(distance))
        eta = eta + sender[:, None] + receiver * (self.fitted != "source")
        nodes = pd.DataFrame(points, columns=["x", "y"]).assign(group=rng.integers(3, size=n))
        options = {"positions": nodes, "directed": True, "weight": "value"}
        if self.trials:
            mean, size = expit(eta + 1), 1 / max(self.noise, 1e-9) - 1
            trials = rng.integers(1, 2 * self.trials, size=(n, n))
            values = rng.binomial(trials, rng.beta(size * mean, size * (1 - mean)))
            return wg.Network.from_matrix(values, pair_data={"nights": trials}, **options), mean
        own, shared = rng.normal(size=(2, n, n))
        noise = np.sqrt(1 - self.mutual) * own + np.sqrt(self.mutual / 2) * (shared + shared.T)
        mean = np.exp(eta) * (self.counts / np.exp(eta).mean() or 1)
        values = mean * np.exp(self.noise * noise - self.noise**2 / 2)
        values = rng.poisson(values) if self.counts else values
        return wg.Network.from_matrix(values, **options), mean

    def fitter(self, net):
        law = {"trials": "nights", "link": "logit"} if self.trials else {"family": self.family}
        response = "log(value)" if self.family == "gaussian" else "value"
        glm = partial(wg.glm, data=net, **law)
        return lambda terms, ends=self.fitted: glm(f"{response} ~ {terms}", node_effects=ends)


def slope(values, rng):
    """Estimate the decay, test a term that does nothing, and predict for two named nodes."""
    net, mean = values.draw(rng)
    fit = values.fitter(net)
    small, large = fit(values.term), fit(f"{values.term} + same(group)")
    outcomes = {
        "covers the slope": covers(small, values.slope, values.term),
        "rejects, anova": wg.anova(small, large)["p_value"].iloc[1] <= 0.05,
        "picks": wg.compare({"small": small, "large": large}).index[0] == "large",
    }
    if values.fitted and values.family != "gaussian":
        _, low, high = small.predict_interval({"source": 0, "target": 1}).iloc[0]
        outcomes["a pair's mean is covered"] = (
            np.nan if np.isnan(low) else low <= mean[0, 1] <= high
        )
    if not values.effects:
        both = fit(values.term, False), fit(values.term, True)
        outcomes["rejects, node effects"] = wg.anova(*both)["p_value"].iloc[1] <= 0.05
    return outcomes


def gof(values, rng):
    """Judge the true curve, and a wrong one."""
    fit = values.fitter(values.draw(rng)[0])
    other = "distance" if values.term != "distance" else "log(distance)"
    true, wrong = (fit(term).gof(39, rng).pvalue <= 0.05 for term in (values.term, other))
    return {"rejects a true mean": true, "finds a wrong curve": wrong}


@dataclass(frozen=True)
class Cohort:
    """Networks on the same 40 nodes, each with its own s and q; the `first` are a sham group."""

    n: int
    first: int
    spread: float = 0.5
    counts: bool = False
    effects: bool = False

    def __str__(self):
        return ", ".join([f"{self.first} of {self.n} networks", *changes(self, 2)])

    def draw(self, rng):
        points, hubs = rng.random((40, 2)), rng.normal(0, 0.4, 40)
        distance, networks = cdist(points, points), {}
        for k in range(self.n):
            level, s = rng.normal([0, 4], [self.spread / 2, self.spread])
            rate = np.exp(level - s * distance + hubs[:, None] + hubs)
            counts = np.triu(
                rng.poisson(rate * rng.gamma(2, 5, rate.shape) if self.counts else rate), 1
            )
            networks[k] = wg.Network.from_matrix(
                counts, positions=points, directed=False, weight="value"
            )
        return networks, pd.DataFrame({"sham": 1 * (np.arange(self.n) < self.first)})


def sham(cohort, rng):
    """Test whether decay differs between two groups that were drawn alike."""
    networks, table = cohort.draw(rng)
    law, response = (
        ({"family": "poisson"}, "value") if cohort.counts else ({"link": "cloglog"}, "edge")
    )
    fit = partial(wg.glm, data=networks, networks=table, node_effects=cohort.effects, **law)
    small, large = (fit(f"{response} ~ distance{terms}") for terms in ("", " * sham"))
    return {
        "rejects": large.pvalues["distance:sham"] <= 0.05,
        "rejects two, anova": wg.anova(small, large)["p_value"].iloc[1] <= 0.05,
        "rejects two, Wald": large.wald_test("sham = 0, distance:sham = 0").pvalue <= 0.05,
    }
