"""The features of a graph on which goodness of fit is judged."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from waxglm.arrays import inverse
from waxglm.diagnostics.rates import length_quantiles
from waxglm.geometry.lengths import FUZZ
from waxglm.model.fit import Fit
from waxglm.pairs import Pairs
from waxglm.pairs.blocks import COMPILE_FROM_PAIRS
from waxglm.pairs.connected import components, count_components

_LENGTH_LEVELS = np.arange(1, 20) / 20
_SELDOM = 0.03


@dataclass(frozen=True, eq=False)
class GraphStatistics:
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
    def of(cls, fit: Fit) -> "GraphStatistics":
        """Return those for `fit`."""
        meta = fit.meta
        grid = None if meta.distance is None else np.unique(length_quantiles(fit, _LENGTH_LEVELS))
        if meta.ids is None or fit.route.name == "lengths":
            # In a region, each graph has nodes of its own, which are all alike beforehand.
            return cls(grid, None if meta.ids is None else np.ones(len(meta.ids)), 1.0)

        def sums(pairs: Pairs) -> tuple:
            p = fit.mean(pairs)
            return pairs.sum(p, by=fit.data.pairs.source.vertices), pairs.sum(2 * p * (1 - p))

        expected, variance = fit.total(sums)
        return cls(grid, expected, max(variance / expected.sum(), 1e-12))

    def measure(self, lengths: np.ndarray, ends: list[np.ndarray]) -> dict:
        """Measure one graph. Degree adds both directions; the rest ignore direction."""
        features: dict = {}
        if self.grid is not None:
            shorter = np.searchsorted(np.sort(lengths), self.grid * (1 + FUZZ), side="right")
            features["length"] = shorter / max(len(lengths), 1)
        if self.expected is None:
            return features
        n, (source, target) = len(self.expected), ends
        degree = np.bincount(np.concatenate([source, target]), minlength=n)
        # With each link pointing to its busier end, a triangle is found once and hubs cost little.
        rank = inverse(np.argsort(degree))
        arcs = np.minimum(rank[source], rank[target]), np.maximum(rank[source], rank[target])
        graph = sparse.csr_array((np.ones(len(lengths)), arcs), (n, n))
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
    data, n = fit.data, fit.meta.n_nodes or 0
    plain = not fit.model.node_effects and fit.model.connected is None and fit.meta.cluster is None
    if not plain or fit.route.name == "lengths" or data.edges.block.value is not None:
        return False
    if not 1 < n <= data.n_edges or count_components(n, *data.edges.block.ends) > 1:
        return False

    def hazard(pairs: Pairs) -> np.ndarray:
        return -np.log1p(-np.minimum(fit.mean(pairs), 0.999))

    lonely = np.exp(-fit.for_plots.add_up(hazard, data.pairs.groups("node"))).sum()
    if lonely > -np.log(_SELDOM) or fit.meta.n_pairs > COMPILE_FROM_PAIRS:
        return bool(lonely > -np.log(_SELDOM))
    # Few nodes would be alone, but whole regions may be cut off. The draws make one large graph.
    block, rng = (everything := data.pairs.everything).block, np.random.default_rng(0)
    rates = hazard(everything)
    draws = int(np.clip(1e5 / rates.sum(), 10, 200))
    rows = np.repeat(np.arange(len(block)), rng.poisson(draws * rates))
    ends = np.array(block[rows].ends) + n * rng.integers(draws, size=len(rows))
    labels = components(n * draws, *ends)
    return bool(np.mean(np.ptp(labels.reshape(draws, n), axis=1) == 0) < _SELDOM)
