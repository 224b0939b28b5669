"""Deciding whether two fits scored the same data, and so can be compared."""

import numpy as np
import pandas as pd

from waxglm.fitting.fit import Fit
from waxglm.fitting.from_frame import FramePairs
from waxglm.fitting.from_lengths import Lengths
from waxglm.geometry.empirical import Empirical


def difference(one: Fit, other: Fit) -> str | None:
    """Say how the likelihoods of two fits differ in kind or in data; None if they do not."""
    kinds = [_kind(fit) for fit in (one, other)]
    if kinds[0] != kinds[1]:
        return f"have different kinds of likelihood: one is of {kinds[0]}, and one of {kinds[1]}"
    counts = [f"{fit.n_links:,} links in {fit.scores.nobs:,} observations" for fit in (one, other)]
    if counts[0] != counts[1]:
        return f"were made on different pairs: {counts[0]}, and {counts[1]}"
    if kinds[0] != "all pairs":
        same = _same_lengths(one.observed, other.observed)  # type: ignore[arg-type]
        return None if same else "were made on different lengths, regions or truncations"
    # Names show that pairs are the same under another metric, and distances that they are under
    # other names; either will do.
    verdicts = []
    for mark, agree in ((_named, np.array_equal), (_measured, np.allclose)):
        if (first := mark(one)) is not None and (second := mark(other)) is not None:
            verdicts.append(agree(first, second))  # type: ignore[operator]
            if verdicts[-1]:
                return None
    return "were made on different pairs or links, though equally many" if verdicts else None


def _kind(fit: Fit) -> str:
    if not isinstance(fit.observed, Lengths) or fit.observed.network is not None:
        return "all pairs"
    return "the lengths and their number" if fit.knows_q else "the lengths alone"


def _same_lengths(one: Lengths, other: Lengths) -> bool:
    a, b = one.region, other.region
    same_region = a == b or (
        isinstance(a, Empirical)
        and isinstance(b, Empirical)
        and np.array_equal(a.distances, b.distances)
    )
    return (
        same_region
        and one.about.window == other.about.window
        and bool(np.isclose(one.mean, other.mean, 1e-9, 0))
    )


def _named(fit: Fit) -> np.ndarray | None:
    """Return sums of hashes of the links' and the pairs' ids, which no order changes."""
    observed, about = fit.pairs, fit.pairs.about
    if about.ids is None or not (isinstance(observed, FramePairs) or about.window.is_open):
        return None
    codes = pd.util.hash_array(np.array([str(node) for node in about.ids], object))
    links = observed.links()[0]
    if isinstance(observed, FramePairs):
        pairs = codes[observed.block.source] * codes[observed.block.target]
    else:
        pairs = codes[1:] * np.cumsum(codes)[:-1] * np.uint64(1 + about.directed)
    ends = codes[links.source] * codes[links.target]
    return np.array([(ends * (codes[links.source] if about.directed else 1)).sum(), pairs.sum()])


def _measured(fit: Fit) -> np.ndarray | None:
    """Return the link lengths in order, as shares of the pairs' mean distance."""
    if fit.observed.about.distance is None:
        return None
    total = sum((block.weight * block.distance).sum() for block in fit.pairs.blocks())
    return np.sort(fit.pairs.lengths()) * fit.scores.nobs / max(total, 1e-300)
