"""Deciding whether two fits scored the same data, and so can be compared."""

from typing import Any

import numpy as np
import pandas as pd

from waxglm.geometry.empirical import Empirical
from waxglm.inference.fit import Fit
from waxglm.network.network import Network
from waxglm.observed.lengths import Lengths
from waxglm.observed.network import all_pairs_hash
from waxglm.pairs.blocks import sums_by
from waxglm.pairs.sums import Pairs


def difference(one: Fit, other: Fit) -> str | None:
    """Say how the likelihoods of two fits differ in kind or in data; None if they do not."""
    kinds = [_kind(fit) for fit in (one, other)]
    if kinds[0] != kinds[1]:
        return f"have different kinds of likelihood: one is of {kinds[0]}, and one of {kinds[1]}"
    if not one.family.is_binary and not np.allclose(_moments(one), _moments(other), 1e-9, 0):
        return "explain different values"
    if is_thinned(one) or is_thinned(other):
        # Their counts of the pairs within a truncation, and their sums, are only estimates.
        first, second = (_named(fit, whole=True) for fit in (one, other))
        same = one.meta.window == other.meta.window
        same &= first is not None and second is not None and np.array_equal(first, second)
        return None if same else "were made on different networks or truncations"
    counts = [f"{fit.n_links:,} links in {fit.scores.nobs:,} observations" for fit in (one, other)]
    if counts[0] != counts[1]:
        return f"were made on different pairs: {counts[0]}, and {counts[1]}"
    if _is_of_lengths(one):
        same = _same_lengths(one.observed, other.observed)  # type: ignore[arg-type]
        return None if same else "were made on different lengths, regions or truncations"
    # Names show that pairs are the same under another metric, and distances that they are under
    # other names; either will do.
    named = _named(one), _named(other)
    known = named[0] is not None and named[1] is not None
    if known and np.array_equal(*named):  # type: ignore[arg-type]
        return None
    same = not known if None in (one.meta.distance, other.meta.distance) else _alike(one, other)
    return None if same else "were made on different pairs or links, though equally many"


def difference_from_network(fit: Fit, network: Network) -> str | None:
    """Say how the pairs and links of a fit differ from all those of `network`; None if not."""
    if fit.model.connected is not None:
        return "takes it as given that the network is connected"
    if _kind(fit) != "all pairs" or fit.meta.ids is None:
        return "does not know which nodes its links join"
    codes, directed = _codes(network.nodes["id"]), network.directed
    whole = _all_links(codes, *network.link_positions(), directed), all_pairs_hash(codes, directed)
    own = _named(fit)
    if own is None or not np.array_equal(own, np.concatenate(whole)):
        return f"was made on other pairs or links ({fit.describe()})"
    return None


def is_thinned(fit: Fit) -> bool:
    """Whether the log-likelihood comes from only some of the unlinked pairs."""
    return not _is_of_lengths(fit) and not fit.pair_route.is_exact


def _is_of_lengths(fit: Fit) -> bool:
    return isinstance(fit.observed, Lengths) and fit.observed.network is None


def _moments(fit: Fit) -> np.ndarray:
    links = fit.observed.pairs.links
    return np.array([links.weight @ np.abs(links.response) ** power for power in (0, 1, 2)])


def _kind(fit: Fit) -> str:
    if not fit.family.is_binary:
        return f"{fit.family.kind} values"
    if not _is_of_lengths(fit):
        return "all pairs" + " given that they connect the nodes" * (
            fit.model.connected is not None
        )
    return "the lengths and their number" if fit.observed.knows_q else "the lengths alone"


def _same_lengths(one: Lengths, other: Lengths) -> bool:
    a, b = one.region, other.region
    same_region = a == b or (
        isinstance(a, Empirical)
        and isinstance(b, Empirical)
        and np.array_equal(a.distances, b.distances)
    )
    return (
        same_region
        and one.meta.window == other.meta.window
        and bool(np.isclose(one.mean, other.mean, 1e-9, 0))
    )


def _named(fit: Fit, whole: bool = False) -> np.ndarray | None:
    """Return sums of hashes of the links' and the pairs' ids, which no order changes.

    A truncated network has them only for the `whole` of its pairs.
    """
    pairs = fit.observed.pairs
    if pairs.meta.ids is None:
        return None
    codes = _codes(pairs.meta.ids)
    if (every := pairs.pair_hash(codes, whole)) is None:
        return None
    return np.append(_link_hash(fit), every)


def _link_hash(fit: Fit) -> np.ndarray:
    pairs = fit.observed.pairs
    return _all_links(_codes(pairs.meta.ids), *pairs.links.ends, pairs.meta.directed)


def _codes(ids: Any) -> np.ndarray:
    return pd.util.hash_array(np.array([str(node) for node in ids], object))


def _all_links(codes: np.ndarray, source: Any, target: Any, directed: bool) -> np.ndarray:
    return (codes[source] * codes[target] * (codes[source] if directed else 1)).sum(keepdims=True)


def _alike(one: Fit, other: Fit) -> bool:
    """Whether the links have the same lengths, in any unit, and join the nodes in the same way."""
    (first, marks), (second, others) = _measured(one), _measured(other)
    if not np.allclose(np.sort(first), np.sort(second)):
        return False
    if marks is None or others is None:
        return True
    # Nodes of the same names in the same places are the same nodes, so only the links can differ.
    if marks.index.equals(others.index) and np.allclose(marks["place"], others["place"]):
        return np.array_equal(_link_hash(one), _link_hash(other))
    first, second = np.sort(marks["links"]), np.sort(others["links"])
    return len(first) == len(second) and np.allclose(first, second)


def _measured(fit: Fit) -> tuple[np.ndarray, pd.DataFrame | None]:
    """Return the link lengths as shares of the pairs' mean distance, and two marks for each node.

    One stands for its place among the others, and one for the links around it, a few steps out.
    """
    links, ids = fit.observed.pairs.links, fit.observed.pairs.meta.ids

    def sums(pairs: Pairs) -> tuple:
        return (pairs.sum(pairs.distance) if ids is None else pairs.node_sums(pairs.distance),)

    (totals,) = fit.total(sums)
    total = max(np.sum(totals) / (1 if ids is None else 2), 1e-300)
    lengths = links.distance * fit.scores.nobs / total
    if ids is None:
        return lengths, None
    (source, target), mark = links.ends, totals * len(ids) / total
    marks = pd.DataFrame({"place": mark}, _codes(ids))
    for _ in range(3):
        mark = np.log(
            2
            + mark
            + sums_by(source, np.hypot(mark[target], lengths), len(ids))
            + sums_by(target, np.hypot(mark[source], lengths), len(ids))
        )
    return lengths, marks.assign(links=mark).sort_index()
