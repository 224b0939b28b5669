"""Deciding whether two fits scored the same data, and scoring them on the same pairs."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from waxglm.geometry.empirical import Empirical
from waxglm.inference.intervals import Inference
from waxglm.model.fit import Fit
from waxglm.network.network import Network
from waxglm.observed.data import Route
from waxglm.observed.lengths import Lengths

# Names and counts agree up to rounding. Distances may have been through a file.
_EXACTLY, _NEARLY = 1e-11, 1e-5


def difference(one: Fit, other: Fit) -> str | None:
    """Say how the likelihoods of two fits differ in kind or in data; None if they do not."""
    if (kind := _kind(one)) != _kind(other):
        return f"have different kinds of likelihood: one is of {kind}, and one of {_kind(other)}"
    if kind.endswith("values") and not _agree(_moments(one), _moments(other), 1e-9):
        return "explain different values"
    first, second = one.data.scored, other.data.scored
    named = first.meta.ids is not None and second.meta.ids is not None
    if _is_thinned(one) or _is_thinned(other):
        # Their counts of the pairs within a truncation, and their sums, are only estimates.
        same = one.meta.window == other.meta.window and one.meta.n_pairs == other.meta.n_pairs
        same = same and named and _agree(_by_name(one, False), _by_name(other, False))
        return None if same else "were made on different networks or truncations"
    counts = [f"{round(f.data.n_edges):,} links in {f.nobs:,} observations" for f in (one, other)]
    if counts[0] != counts[1]:
        return f"were made on different pairs: {counts[0]}, and {counts[1]}"
    if isinstance(first, Lengths) and isinstance(second, Lengths):
        same = _same_lengths(first, second)
        return None if same else "were made on different lengths, regions or truncations"
    # Names show that pairs are the same under another metric, and distances that they are under
    # other names; either will do.
    if named and _agree(_by_name(one), _by_name(other)):
        return None
    if None in (one.meta.distance, other.meta.distance):
        same = not named
    else:
        same = _agree(_by_distance(one, named), _by_distance(other, named), _NEARLY)
    return None if same else "were made on different pairs or links, though equally many"


def difference_from_network(fit: Fit, network: Network) -> str | None:
    """Say how the pairs and edges of a fit differ from all those of `network`; None if not."""
    if fit.model.connected is not None:
        return "takes it as given that the network is connected"
    if _kind(fit) != "all pairs" or fit.meta.ids is None:
        return "does not know which nodes its links join"
    marks = _marks(network.nodes["id"]) * (1 + network.directed) * (network.n_nodes - 1)
    whole = _fingerprint(marks, network.edge_positions(), network.directed)
    if not fit.meta.window.is_open or not _agree(whole, _by_name(fit)):
        return f"was made on other pairs or links ({fit.describe()})"
    return None


def on_the_same_pairs(fits: list[Inference]) -> list[Inference]:
    """Move fits of the same data onto the same pairs, if some have thinned those.

    Thinning puts noise into a log-likelihood, which cancels between fits that share it.
    """
    if len(fits) < 2 or not any(_is_thinned(fit) or fit.route.name == "sample" for fit in fits):
        return fits
    # If one fit has visited all the pairs, the others can afford to.
    shared = max(
        (fit.pair_route for fit in fits),
        key=lambda each: (each.is_exact, len(_pair_data(each)), each.sums.cost),
    )

    def moved(fit: Inference) -> Inference:
        route, data, cov = fit.pair_route, fit.data.pairs, fit.covariance
        if route is not shared and _is_thinned(fit):
            same_order = data.meta.nodes.ids.equals(shared.data.meta.ids)
            if shared.is_exact:
                route = data.exact
            elif same_order and _pair_data(route) <= _pair_data(shared):
                sums = shared.sums.with_covariates(data.covariates)
                route = Route("tree", data, sums, data.edges)
        elif fit.route.name != "sample":
            return fit
        cov = cov._replace(matrix=cov.matrix - cov.noise, noise=0 * cov.noise)
        model = replace(fit.model, data=data)
        objective = fit.objective and replace(fit.objective, route=route)
        return replace(
            fit, model=model, route=route, known_value=None, covariance=cov, objective=objective
        )

    return [moved(fit) for fit in fits]


def _pair_data(route: Route) -> set[str]:
    """Name the pair data whose pairs a route lists; its other pairs have only the defaults."""
    return set(route.data.pairs.covariates.variables.pair_data)


def _is_thinned(fit: Fit) -> bool:
    """Whether the log-likelihood comes from only some of the pairs that have no edge."""
    return not isinstance(fit.data.scored, Lengths) and not fit.pair_route.is_exact


def _moments(fit: Fit) -> np.ndarray:
    edges = fit.edges
    return np.array([edges.sum(edges.trials * np.abs(edges.response) ** k) for k in (0, 1, 2)])


def _kind(fit: Fit) -> str:
    if fit.data.has_values:
        return f"{fit.family.name} values"
    if isinstance(fit.data.scored, Lengths):
        return "the lengths and their number" if fit.estimable[0] else "the lengths alone"
    given = "" if fit.model.connected is None else " given that they connect the nodes"
    return f"all pairs{given}"


def _same_lengths(one: Lengths, other: Lengths) -> bool:
    a, b = one.region, other.region
    same = a == b
    if isinstance(a, Empirical) and isinstance(b, Empirical):
        same = np.array_equal(a.distances, b.distances)
    is_close = bool(np.isclose(one.mean, other.mean, 1e-9, 0))
    return same and is_close and one.meta.window == other.meta.window


def _agree(one: np.ndarray, other: np.ndarray, tolerance: float = _EXACTLY) -> bool:
    return len(one) == len(other) and np.allclose(one, other, tolerance, 0)


def _by_name(fit: Fit, with_pairs: bool = True) -> np.ndarray:
    """Return the fingerprint of the nodes' ids, and `with_pairs` of how many pairs each is in."""
    data = fit.data.pairs
    marks, nodes = _marks(data.meta.nodes.ids), data.groups("node")
    if with_pairs:
        marks *= data.counts(nodes)
    return _fingerprint(marks, data.edges.codes(nodes), data.meta.directed)


def _by_distance(fit: Fit, with_nodes: bool) -> np.ndarray:
    """Return the edges' lengths, and `with_nodes` the fingerprint of the nodes' total distances.

    Both are relative to the pairs' mean distance, so that no unit changes them.
    """
    data = fit.data.pairs
    nodes = data.groups("node") if with_nodes else None
    totals = fit.add_up(lambda pairs: pairs.distance, nodes)
    mean = max(np.sum(totals) / fit.nobs, 1e-300)
    lengths = np.sort(data.lengths) / mean
    if nodes is None:
        return lengths
    # On a lattice many totals tie, so a node is told apart only by those a few steps out.
    marks = _fingerprint(totals / mean, data.edges.codes(nodes), data.meta.directed, steps=3)
    return np.append(lengths, marks)


def _marks(ids: pd.Index | pd.Series) -> np.ndarray:
    return pd.util.hash_array(np.array([str(node) for node in ids], object)) / 2.0**64


def _fingerprint(
    marks: np.ndarray, ends: Iterable[np.ndarray], directed: bool, steps: int = 1
) -> np.ndarray:
    """Mix the nodes' `marks` along the edges, as colour refinement does, and sort them.

    No order of the nodes or the edges changes the result, and nor does a lone node marked 0.
    """
    source, target = ends
    for _ in range(steps):
        sent = np.bincount(source, marks[target], len(marks))
        received = np.bincount(target, marks[source], len(marks))
        marks = np.sqrt(3 * marks + (1 + directed) * sent + received)
    return np.sort(marks[marks > 0])
