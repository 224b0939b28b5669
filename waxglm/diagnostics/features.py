"""Goodness of fit for graphs: their degrees, edge lengths, clustering and components."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from scipy import sparse

from waxglm.arrays import inverse
from waxglm.diagnostics.gof import Comparison
from waxglm.diagnostics.rates import length_quantiles
from waxglm.diagnostics.statistics import BUILT_IN, own_statistics
from waxglm.geometry.lengths import FUZZ
from waxglm.model.draws import sampler, simulate
from waxglm.model.fit import Fit
from waxglm.network.network import Network
from waxglm.observed.lengths import Lengths
from waxglm.pairs import Groups, Pairs
from waxglm.pairs.blocks import COMPILE_FROM_PAIRS, Block, pair_keys
from waxglm.pairs.connected import components, count_components
from waxglm.parallel import replicate
from waxglm.seeds import Seed, generator

_LENGTH_LEVELS = np.arange(1, 20) / 20
# A graph is rewired among the edges of this many simulated ones.
_POOLED = 20
_SELDOM = 0.03


def compare_graphs(
    fit: Fit, draws: int, seed: Seed, n_jobs: int | None, own: Mapping
) -> Comparison:
    """Measure the observed graph and `draws` simulated ones, also by the user's `own` functions."""
    data, meta, effects = fit.data, fit.meta, fit.coefficients.effects
    in_region, draw, rng = isinstance(data, Lengths), sampler(fit), generator(seed)
    edges = Block.unlinked(data.lengths) if in_region and meta.ids is None else fit.edges.block
    grid = None if meta.distance is None else np.unique(length_quantiles(fit, _LENGTH_LEVELS))
    # In a region, each graph has nodes of its own, which are all alike beforehand.
    expected, spread = np.ones(meta.n_nodes or 0), 1.0
    if meta.ids is not None and not in_region:
        expected = fit.add_up(fit.mean, data.pairs.source.vertices)
        spread = max(1 - 2 * fit.add_up(lambda pairs: fit.mean(pairs) ** 2) / expected.sum(), 1e-12)
    given = ""
    if effects is not None:
        given = ", with the observed degrees"
        draw = _rewiring(fit, effects.groups, [draw(rng) for _ in range(_POOLED)], rng)

    def simulated(rng: np.random.Generator) -> tuple:
        if own and in_region:
            network = simulate(fit, rng)
            assert isinstance(network, Network)
            return measure(network.located().pairs.edge_block(), network)
        block = draw(rng)
        if len(edges) < data.n_edges:  # Only a sample of the lengths was read.
            block = block[rng.permutation(len(block))[: len(edges)]]
        return measure(block)

    def measure(block: Block, network: Network | None = None) -> tuple:
        rows = data.at_distances(block.distance) if in_region else data.pairs.rows(block)
        features = {}
        if meta.ids is not None:
            ends = block.ends if in_region else rows.codes(data.pairs.source.vertices)
            features = _structure(expected, spread, *ends)
        if grid is not None:
            shorter = np.searchsorted(np.sort(block.distance), grid * (1 + FUZZ), side="right")
            features["length"] = shorter / max(len(block), 1)
        _, x = fit.coefficients.linearize(rows)
        features |= own_statistics(fit, own, block if network is None else network)
        return features, rows.sum(1.0, x) @ fit.coefficients.coding

    (others,) = replicate([simulated], draws, rng, n_jobs, "gof")
    features, fitted = zip(measure(edges), *others, strict=True)
    graphs = pd.DataFrame(features).filter([*BUILT_IN.split(), *own])
    if meta.first:  # Two modes have no triangles.
        del graphs["clustering"]
    if fit.model.connected is not None:
        given = ", all connected"
        del graphs["components"], graphs["largest_component"]
    return Comparison(graphs, given, np.array(fitted), grid)


def _structure(expected: np.ndarray, spread: float, source: np.ndarray, target: np.ndarray) -> dict:
    """Measure a graph whose degrees have `expected` means, and `spread` times those as variances.

    Degree adds both directions, and the other features ignore direction.
    """
    n = len(expected)
    degree = np.bincount(np.concatenate([source, target]), minlength=n)
    # With each edge pointing to its busier end, a triangle is found once and hubs cost little.
    one, other = map(inverse(np.argsort(degree)).take, (source, target))
    arcs = np.minimum(one, other), np.maximum(one, other)
    graph = sparse.csr_array((np.ones(len(source)), arcs), (n, n))
    graph.data[:] = 1
    neighbours = np.diff(graph.indptr) + np.bincount(graph.indices, minlength=n)
    paths = (neighbours * (neighbours - 1.0)).sum() / 2
    sizes = np.bincount(components(n, source, target))
    gaps = degree - expected * degree.sum() / expected.sum()
    return {
        "degree": np.cumsum(np.bincount(degree)) / n,
        "clustering": 3 * (graph @ graph).multiply(graph).sum() / max(paths, 1),
        "components": len(sizes),
        "largest_component": sizes.max(),
        "dispersion": gaps @ gaps / spread / max(degree.sum(), 1),
    }


def _rewiring(fit: Fit, groups: Groups, others: list[Block], rng: np.random.Generator) -> Callable:
    """Return what draws from the fit given the observed degrees, which node effects match anyway.

    The draws take their edges from the observed graph and simulated `others`. Given that pool, an
    edge weighs its odds over its probability of being pooled. They all start from one rewiring of
    the observed graph, which makes it one like them however slowly the chain mixes.
    """
    from waxglm.pairs.rewiring import Candidates

    data, edges = fit.data.pairs, fit.edges.block
    pool = Block.joined([edges, *others])
    keys = pair_keys(*pool.ends, len(data.source.node_of), fit.meta.directed)
    first = np.unique(keys if pool.row is None else pool.row, return_index=True)[1]
    pool, rows = pool[first], data.rows(pool[first])
    # Only the bend of the odds depends on the effects here, and their noise would overstate it.
    eta, degree = fit.coefficients.eta(rows), fit.edges.sum(1.0, by=groups)
    calmed = eta - rows.at(groups, np.log1p(1 / np.maximum(degree, 1)))
    p, calm = (np.clip(fit.family.link.inverse(each), 1e-12, 0.99) for each in (eta, calmed))
    weight = calm / (1 - calm) / -np.expm1(len(others) * np.log1p(-p))
    # Ends with no effects are as one.
    ends = [*rows.codes(groups), np.full(len(pool), groups.size)]
    candidates = Candidates.of(ends[0], ends[1], weight)
    move = candidates.chain(first < len(edges), rng)
    start = move(first < len(edges), rng)
    return lambda rng: pool[np.flatnonzero(move(start, rng))]


def seldom_connected(fit: Fit) -> bool:
    """Whether the fitted edges connect the nodes, and those drawn from the fit seldom would."""
    data, n = fit.data, fit.meta.n_nodes or 0
    plain = not fit.model.node_effects and fit.model.connected is None and fit.meta.cluster is None
    if not plain or fit.route.name == "lengths" or fit.data.has_values:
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
