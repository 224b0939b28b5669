"""How much a node's place in a region changes the distances to the other nodes.

A node near the boundary has fewer, and longer, possible edges. So two edges that share a node
are dependent when positions are random, which makes sums over the edges vary more.
"""

from functools import lru_cache

import numpy as np
from scipy.spatial.distance import cdist

from waxglm.geometry.balls import normals
from waxglm.geometry.metrics import NORM_ORDERS
from waxglm.geometry.region import Region, Solid

_BINS, _PROBES, _PARTNERS, _RAYS = 128, 1024, 1024, 8


def edge_sum_variance(
    region: Region,
    t: np.ndarray,
    share: np.ndarray,
    terms: np.ndarray,
    n_edges: float,
    n_nodes: float,
    reverse: np.ndarray,
) -> np.ndarray:
    """Return the covariance of sums over the edges of functions of their length.

    The `n_edges` expected edges have `share` at each distance `t` of one of the region's rules,
    where `terms` has a column per function. `reverse` is the probability there that an edge has one
    the other way too, and 0 if undirected.
    """
    weighted = n_edges * share * terms.T
    sums, dyads = weighted.sum(axis=1), n_nodes * (n_nodes - 1) / 2
    total = (weighted * (1 + reverse)) @ terms - np.outer(sums, sums) / dyads
    if not isinstance(region, Solid):  # With no boundary, all points are alike.
        return total
    bins = _bin(t / region.diameter)
    binned = np.array([np.bincount(bins, row, _BINS) for row in weighted])
    shape = region._resized(lambda size: np.round(size / region.diameter, 13))
    # The covariance, over a random point x, of the mean of f(d(x, y)) over random y.
    shared = binned @ _covariance(shape) @ binned.T
    return total + 2 * (n_nodes - 2) * shared / dyads


def _bin(ratio: np.ndarray) -> np.ndarray:
    return np.minimum((_BINS * np.sqrt(ratio)).astype(int), _BINS - 1)


@lru_cache(maxsize=16)
def _covariance(shape: Solid) -> np.ndarray:
    """Return the covariance over x of its relative density of partners in each bin of distance.

    Partners are counted among fixed quasi-random points, and, since few of those are close,
    also at the ends of rays from x. Two independent counts keep their noise out of the product.
    """
    from scipy.stats.qmc import Sobol

    dim, metric, _ = shape._geometry
    order = NORM_ORDERS[metric]
    probes = shape._points(Sobol(shape._uniforms, rng=0).random(_PROBES))
    excess = []
    for seed in (1, 2):
        partners = shape._points(Sobol(shape._uniforms, rng=seed).random(_PARTNERS))
        bins = _bin(cdist(probes, partners, "minkowski", p=order))
        bins += _BINS * np.arange(_PROBES)[:, None]
        counts = np.bincount(bins.ravel(), minlength=_PROBES * _BINS).reshape(_PROBES, _BINS)
        uniforms = Sobol(dim + 1, rng=seed).random(_BINS * _RAYS)
        lengths = ((np.arange(len(uniforms)) // _RAYS + uniforms[:, 0]) / _BINS) ** 2
        for k, reach in enumerate(lengths[:, None] * _rays(uniforms[:, 1:], order)):
            counts[:, k // _RAYS] += shape._contains(probes + reach)
            counts[:, k // _RAYS] += shape._contains(probes - reach)
        mean = counts.mean(axis=0)
        excess.append((counts - mean) / np.maximum(mean, 0.1))
    product = excess[0].T @ excess[1] / _PROBES
    values, vectors = np.linalg.eigh((product + product.T) / 2)
    return (vectors * np.maximum(values, 0)) @ vectors.T


def _rays(uniforms: np.ndarray, order: float) -> np.ndarray:
    """Return vectors of norm 1, spread as the directions of uniform points in the norm's ball."""
    vectors = 2 * uniforms - 1
    if order == 2:
        vectors = normals(uniforms)
    elif order == 1:
        vectors = np.sign(vectors) * np.log(np.abs(vectors))
    return vectors / np.linalg.norm(vectors, order, axis=1, keepdims=True)
