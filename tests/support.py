"""Simulated networks and oracles that use no waxglm code."""

import warnings
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import waxglm as wg
from waxglm.estimators.reading import observe
from waxglm.families.family import choose_family
from waxglm.inference.intervals import Inference
from waxglm.model.model import Model, bias_corrected
from waxglm.observed.metadata import Budget

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(
    not (SHARED / "reference").is_dir(), reason="the reference files in ../shared are absent"
)
left_out_is_fine = pytest.mark.filterwarnings("ignore::waxglm.WaxglmWarning")


def waxman_tables(n, s=4.0, q=0.3, seed=0, directed=False, points=None):
    """Simulate a Waxman graph by tossing a coin for every pair."""
    rng = np.random.default_rng(seed)
    points = rng.random((n, 2)) if points is None else points
    linked = rng.random((n, n)) < q * np.exp(-s * cdist(points, points))
    linked = linked & ~np.eye(n, dtype=bool) if directed else np.triu(linked, 1)
    nodes = pd.DataFrame(points, columns=list("xyz"[: points.shape[1]]))
    nodes = nodes.assign(id=range(n), size=rng.lognormal(size=n), group=rng.choice(list("abc"), n))
    return nodes, pd.DataFrame(np.argwhere(linked), columns=["source", "target"])


def waxman(n, directed=False, **settings):
    return wg.Network(*waxman_tables(n, directed=directed, **settings), directed=directed)


@cache
def real_network(name):
    """Load "worm", "worm arcs", "us", "world" or "roads" from the shared files."""
    if name.startswith("worm"):
        matrix, positions = (
            np.loadtxt(SHARED / "data" / f"celegans/celegans277{part}.csv", delimiter=",")
            for part in ("matrix", "positions")
        )
        return wg.Network.from_matrix(matrix, positions=positions, directed=name == "worm arcs")
    if name == "roads":
        nodes, edges = (
            pd.read_csv(SHARED / "data" / f"california_roads/cal.{part}", sep=" ")
            for part in ("cnode", "cedge")
        )
        return wg.Network(nodes, edges, source="StartNodeID", target="EndNodeID")
    airports, routes = (
        pd.read_csv(SHARED / "data" / f"openflights/{part}.dat", header=None, na_values=r"\N")
        for part in ("airports", "routes")
    )
    airports = airports[airports[3] == "United States"] if name == "us" else airports
    routes = routes[routes[3].isin(airports[0]) & routes[5].isin(airports[0])]
    airports = airports[airports[0].isin(routes[3]) | airports[0].isin(routes[5])]
    return wg.Network(airports, routes, id=0, lon=7, lat=6, source=3, target=5)


def own_frame(network):
    """Return a network's pairs as a user's own table, which gives their two ends roles."""
    pairs = pd.DataFrame(network.pairs())
    roles = {"first": "source", "second": "target"}
    return pairs.assign(
        **{
            f"{a}_{role}": pairs[f"{a}_{end}"]
            for a in ("size", "group")
            for role, end in roles.items()
        }
    )


def frame(distance, edge):
    return pd.DataFrame({"distance": np.asarray(distance, float), "edge": edge})


def counted(*groups):
    """Build a pair frame from (distance, links, pairs) triples."""
    rows = [(d, int(k < links)) for d, links, pairs in groups for k in range(pairs)]
    return frame(*zip(*rows, strict=True))


def statsmodels_glm(formula, pairs, link="log", **options):
    import statsmodels.api as sm
    import statsmodels.formula.api as smf

    kind = {"log": "Log", "cloglog": "CLogLog", "logit": "Logit", "probit": "Probit"}[link]
    with warnings.catch_warnings(action="ignore"):
        family = sm.families.Binomial(getattr(sm.families.links, kind)())
        fit = smf.glm(formula, pairs, family=family, **options).fit(tol=1e-13, maxiter=300)
        fit.llf, fit.aic, fit.llnull  # noqa: B018  (computed here, where warnings are off)
    return fit


def bernoulli(p, edge):
    with np.errstate(divide="ignore"):
        return np.log(np.where(np.asarray(edge) == 1, p, 1 - p)).sum()


def sandwich(pairs, x, residual, bread, meat):
    """Return the dyadic covariance by brute force, a node at a time, floored at that of `meat`."""
    from scipy.linalg import eigh

    a, b, linked = (pairs[name].to_numpy() for name in ("source", "target", "edge"))
    scores, weighted = x * residual[:, None], x.T * abs(residual) * linked
    same = ((a[:, None] == a) & (b[:, None] == b)) | ((a[:, None] == b) & (b[:, None] == a))
    dyadic = -scores.T @ same @ scores
    leverage = np.einsum("ij,ji->i", x, np.linalg.solve(weighted @ x, weighted))
    dyadic -= scores.T * (1 / (1 - 0.95 * leverage) ** 2 - 1) @ scores
    for node in {*a, *b}:
        own = (a == node) | (b == node)
        rest = weighted @ x - 0.95 * weighted[:, own] @ x[own]
        change = weighted @ x @ np.linalg.solve(rest, scores[own].sum(axis=0))
        dyadic += np.outer(change, change)
    ratios, vectors = eigh(dyadic, meat)
    floored = meat @ vectors @ np.diag(np.maximum(ratios, 1)) @ vectors.T @ meat
    inverse = np.linalg.inv(bread)
    return inverse @ floored @ inverse.T


# Budgets that send a small network where a larger one would go.
TILES, TREE = Budget(most_listed=0), Budget(most_exact=0, most_thinned=np.inf)


def refit(fit, budget):
    """Fit the same model to the same network under another budget."""
    model, data = fit._fit.model, fit._fit.data
    again = data.source.observe(fit.formula, data.family, data.meta.window, budget)
    return wg.Results(Inference.of(replace(model, data=again), fit.cov_type))


def glm_under(
    budget, formula, network, link="log", truncate=None, node_effects=False, cov_type=None
):
    data = observe(network, formula, choose_family("binomial", link, None), truncate, budget)
    model = Model(data, estimator=bias_corrected, node_effects=node_effects)
    return wg.Results(Inference.of(model, cov_type))


def assert_same_fit(one, other, se=1e-4):
    """Coefficients agree to `se` standard errors, and everything else about as closely."""
    assert list(one.params.index) == list(other.params.index)
    assert (abs(one.params - other.params) <= se * other.bse).all()
    np.testing.assert_allclose(one.bse, other.bse, rtol=se)
    assert one.llf == pytest.approx(other.llf, abs=se / 10)
    assert (one.nobs, one.n_edges, one.at_boundary) == (
        other.nobs,
        other.n_edges,
        other.at_boundary,
    )


ESTIMATORS = {
    "log": lambda data, **options: wg.glm("edge ~ distance", data, **options),
    "cloglog": lambda data, **options: wg.glm("edge ~ distance", data, link="cloglog", **options),
    "logit": lambda data, **options: wg.glm("edge ~ distance", data, link="logit", **options),
    "mle": wg.mle,
    "loglinear": wg.loglinear,
}
every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS.values(), ids=ESTIMATORS)
