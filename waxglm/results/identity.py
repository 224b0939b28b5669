"""Deciding whether two fits scored the same data, and scoring them on the same pairs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from waxglm.families.family import Bernoulli
from waxglm.geometry.empirical import Empirical
from waxglm.model.fit import Fit
from waxglm.network.network import Network
from waxglm.observed.data import Route
from waxglm.observed.lengths import Lengths
from waxglm.pairs.blocks import sums_by


def difference(one: Fit, other: Fit) -> str | None:
    """Say how the likelihoods of two fits differ in kind or in data; None if they do not."""
    kinds, data = [_kind(fit) for fit in (one, other)], [fit.data.scored for fit in (one, other)]
    if kinds[0] != kinds[1]:
        return f"have different kinds of likelihood: one is of {kinds[0]}, and one of {kinds[1]}"
    if kinds[0].endswith("values") and not np.allclose(_moments(one), _moments(other), 1e-9, 0):
        return "explain different values"
    if _is_thinned(one) or _is_thinned(other):
        # Their counts of the pairs within a truncation, and their sums, are only estimates.
        same = one.meta.window == other.meta.window and one.meta.n_pairs == other.meta.n_pairs
        same = same and data[0].meta.ids is not None and data[1].meta.ids is not None
        same = same and _edges_by_name(one) == _edges_by_name(other)
        return None if same else "were made on different networks or truncations"
    counts = [f"{round(f.data.n_edges):,} links in {f.nobs:,} observations" for f in (one, other)]
    if counts[0] != counts[1]:
        return f"were made on different pairs: {counts[0]}, and {counts[1]}"
    if isinstance(data[0], Lengths) and isinstance(data[1], Lengths):
        same = _same_lengths(data[0], data[1])
        return None if same else "were made on different lengths, regions or truncations"
    # Names show that pairs are the same under another metric, and distances that they are under
    # other names; either will do.
    known = data[0].meta.ids is not None and data[1].meta.ids is not None
    if known and all(mark(one) == mark(other) for mark in (_edges_by_name, _pairs_by_name)):
        return None
    same = not known if None in (one.meta.distance, other.meta.distance) else _alike(one, other)
    return None if same else "were made on different pairs or links, though equally many"


def difference_from_network(fit: Fit, network: Network) -> str | None:
    """Say how the pairs and edges of a fit differ from all those of `network`; None if not."""
    if fit.model.connected is not None:
        return "takes it as given that the network is connected"
    if _kind(fit) != "all pairs" or fit.meta.ids is None:
        return "does not know which nodes its links join"
    codes, ways = _codes(network.nodes["id"]), 1 + network.directed
    edges = _hash(codes, network.link_positions(), network.directed)
    pairs = (codes * np.uint64(ways * (len(codes) - 1))).sum()
    if not fit.meta.window.is_open or (edges, pairs) != (_edges_by_name(fit), _pairs_by_name(fit)):
        return f"was made on other pairs or links ({fit.describe()})"
    return None


def on_the_same_pairs(fits: list[Fit]) -> list[Fit]:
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

    def moved(fit: Fit) -> Fit:
        route, data, cov = fit.pair_route, fit.data.pairs, fit.covariance
        if route is not shared and _is_thinned(fit):
            if shared.is_exact:
                route = data.exact
            elif data.meta.nodes.ids.equals(shared.data.meta.ids) and _pair_data(
                route
            ) <= _pair_data(shared):
                route = Route(
                    "tree", data, shared.sums.with_covariates(data.covariates), data.edges
                )
        elif fit.route.name != "sample":
            return fit
        cov = cov._replace(matrix=cov.matrix - cov.noise, noise=0 * cov.noise)
        fit = replace(fit, model=replace(fit.model, data=data), route=route, known_value=None)
        objective = fit.objective and replace(fit.objective, route=route)
        return replace(fit, covariance=cov, objective=objective)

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
    if not isinstance(fit.family, Bernoulli):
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


def _edges_by_name(fit: Fit) -> np.uint64:
    """Return a hash of the ids at the ends of the edges, which no order changes."""
    data = fit.data.pairs
    ends = data.edges.codes(data.groups("node"))
    return _hash(_codes(data.meta.nodes.ids), ends, data.meta.directed)


def _pairs_by_name(fit: Fit) -> np.uint64:
    """Return a hash of how many pairs each id is in."""
    data = fit.data.pairs
    counts = data.counts(data.groups("node")).round().astype(np.uint64)
    return _codes(data.meta.nodes.ids) @ counts


def _codes(ids: pd.Index | pd.Series) -> np.ndarray:
    return pd.util.hash_array(np.array([str(node) for node in ids], object))


def _hash(codes: np.ndarray, ends: Sequence[np.ndarray], directed: bool) -> np.uint64:
    return codes[ends[0]] ** (2 if directed else 1) @ codes[ends[1]]


def _alike(one: Fit, other: Fit) -> bool:
    """Whether the links have the same lengths, in any unit, and join the nodes in the same way."""
    (first, marks), (second, others) = _measured(one), _measured(other)
    if not np.allclose(np.sort(first), np.sort(second)):
        return False
    if marks is None or others is None:
        return True
    # Nodes of the same names in the same places are the same nodes, so only the links can differ.
    if marks.index.equals(others.index) and np.allclose(marks["place"], others["place"]):
        return bool(_edges_by_name(one) == _edges_by_name(other))
    first, second = np.sort(marks["links"]), np.sort(others["links"])
    return len(first) == len(second) and np.allclose(first, second)


def _measured(fit: Fit) -> tuple[np.ndarray, pd.DataFrame | None]:
    """Return the link lengths as shares of the pairs' mean distance, and two marks for each node.

    One stands for its place among the others, and one for the links around it, a few steps out.
    """
    edges, ids = fit.edges, fit.data.pairs.meta.ids
    nodes = None if ids is None else fit.data.pairs.groups("node")
    totals = fit.add_up(lambda pairs: pairs.distance, nodes)
    total = max(np.sum(totals) / (1 if ids is None else 2), 1e-300)
    lengths = edges.distance * fit.nobs / total
    if ids is None or nodes is None:
        return lengths, None
    (source, target), mark = edges.codes(nodes), totals * len(ids) / total
    marks = pd.DataFrame({"place": mark}, _codes(ids))
    for _ in range(3):
        around = sums_by(source, np.hypot(mark[target], lengths), len(ids))
        around += sums_by(target, np.hypot(mark[source], lengths), len(ids))
        mark = np.log(2 + mark + around)
    return lengths, marks.assign(links=mark).sort_index()
