"""The features of a graph on which goodness of fit is judged."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from waxglm.arrays import inverse
from waxglm.diagnostics.rates import length_quantiles
from waxglm.geometry.lengths import FUZZ
from waxglm.inference.fit import Fit
from waxglm.observed.base import ObservedPairs
from waxglm.pairs.blocks import COMPILE_FROM_PAIRS, Block
from waxglm.pairs.connected import components, count_components
from waxglm.pairs.sums import Pairs

_LENGTH_LEVELS = np.arange(1, 20) / 20
_SELDOM = 0.03


@dataclass(frozen=True, eq=False)
class Ruler:
    """Measures graphs like that of a fit.

    Attributes
    ----------
    grid : ndarray or None
        The distances at which to read the share of shorter links, if distances are known.
    expected : ndarray or None
        Each node's expected degree, if the nodes are known.
    spread : float
        The degrees' variance under the fit, over their mean.
    """

    grid: np.ndarray | None
    expected: np.ndarray | None
    spread: float

    @classmethod
    def of(cls, fit: Fit) -> "Ruler":
        """Return the ruler for `fit`."""
        meta = fit.meta
        grid = None if meta.distance is None else np.unique(length_quantiles(fit, _LENGTH_LEVELS))
        if meta.ids is None or not isinstance(fit.observed, ObservedPairs):
            # In a region, each graph has nodes of its own, which are all alike beforehand.
            return cls(grid, None if meta.ids is None else np.ones(len(meta.ids)), 1.0)

        def sums(pairs: Pairs) -> tuple:
            p = fit.mean(pairs)
            return pairs.node_sums(p), pairs.sum(2 * p * (1 - p))

        expected, variance = fit.total(sums)
        return cls(grid, expected, max(variance / expected.sum(), 1e-12))

    def measure(self, links: Block) -> dict:
        """Measure one graph. Degree adds both directions; the rest ignore direction."""
        features: dict = {}
        if self.grid is not None:
            shorter = np.searchsorted(np.sort(links.distance), self.grid * (1 + FUZZ), side="right")
            features["length"] = shorter / max(len(links), 1)
        if self.expected is None:
            return features
        n, (source, target) = len(self.expected), links.ends
        degree = np.bincount(np.concatenate([source, target]), minlength=n)
        # With each link pointing to its busier end, a triangle is found once and hubs cost little.
        rank = inverse(np.argsort(degree))
        ends = np.minimum(rank[source], rank[target]), np.maximum(rank[source], rank[target])
        graph = sparse.csr_array((np.ones(len(links)), ends), (n, n))
        graph.data[:] = 1
        neighbours = np.diff(graph.indptr) + np.bincount(graph.indices, minlength=n)
        paths = (neighbours * (neighbours - 1.0)).sum() / 2
        sizes = np.bincount(components(n, source, target))
        gaps = degree - self.expected * degree.sum() / self.expected.sum()
        return {
            "degree": np.cumsum(np.bincount(degree)) / n,
            **features,
            "clustering": 3 * (graph @ graph).multiply(graph).sum() / max(paths, 1),
            "components": len(sizes),
            "largest_component": sizes.max(),
            "dispersion": gaps @ gaps / self.spread / max(degree.sum(), 1),
        }


def seldom_connected(fit: Fit) -> bool:
    """Whether the fitted links connect the nodes, and those drawn from the fit seldom would."""
    pairs, n = fit.observed, fit.meta.n_nodes or 0
    plain = fit.family.is_binary and fit.effects is None and not fit.conditioned
    if not (plain and isinstance(pairs, ObservedPairs) and 1 < n <= pairs.n_links):
        return False
    if fit.meta.cluster is not None or count_components(n, *pairs.links.ends) > 1:
        return False
    (logs,) = fit.for_plots.total(
        lambda each: (each.node_sums(np.log1p(-np.minimum(fit.mean(each), 0.999))),)
    )
    if (lonely := np.exp(logs).sum()) > -np.log(_SELDOM) or fit.meta.n_pairs > COMPILE_FROM_PAIRS:
        return bool(lonely > -np.log(_SELDOM))
    # Few nodes would be alone, but whole regions may be cut off. The draws make one large graph.
    block, rng = pairs.listed()[0], np.random.default_rng(0)
    hazard = -np.log1p(-np.minimum(fit.probability(block), 0.999))
    draws = int(np.clip(1e5 / hazard.sum(), 10, 200))
    rows = np.repeat(np.arange(len(block)), rng.poisson(draws * hazard))
    ends = np.array(block[rows].ends) + n * rng.integers(draws, size=len(rows))
    labels = components(n * draws, *ends)
    return bool(np.mean(np.ptp(labels.reshape(draws, n), axis=1) == 0) < _SELDOM)
