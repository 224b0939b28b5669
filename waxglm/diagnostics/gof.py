"""Goodness of fit: the observed graph against graphs simulated from the fit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from waxglm.diagnostics.features import GraphStatistics
from waxglm.diagnostics.statistics import Statistics
from waxglm.model.draws import sampler, simulate
from waxglm.model.fit import Fit
from waxglm.network.network import Network
from waxglm.observed.lengths import Lengths
from waxglm.pairs import Groups
from waxglm.pairs.blocks import Block, pair_keys
from waxglm.parallel import replicate
from waxglm.seeds import Seed, generator

DISTRIBUTIONS = ("degree", "length")
_DISTANCES = (*DISTRIBUTIONS, "decay", "strength")

# A graph is rewired among the links of this many simulated ones.
_POOLED = 20


@dataclass(frozen=True, eq=False)
class Comparison:
    """Features of the observed graph (row 0) and of simulated ones (the other rows).

    A distribution has a column per point of its entry in `grids`, with the share up to there.
    `fitted` has the sums of the predictors over each graph's links, which a fit all but matches.
    `given` says in words what the simulated graphs have in common.
    """

    features: dict[str, np.ndarray]
    grids: dict[str, np.ndarray]
    fitted: np.ndarray
    given: str

    def statistics(self, adjusted: bool = False) -> pd.DataFrame:
        """Return each feature, or if `adjusted` what is left once `fitted` has explained its part.

        A distribution is always adjusted, and then reduced to its distance from the mean one.
        """
        columns = {}
        for name, values in self.features.items():
            if name in DISTRIBUTIONS:
                # This weighs the tails as the Anderson-Darling test does.
                mean = values.mean(axis=0)
                weight = np.diff(mean, prepend=0) / np.maximum(mean * (1 - mean), 1e-12)
                columns[name] = np.sqrt(self._unexplained(values) ** 2 @ weight)
            else:
                columns[name] = self._unexplained(values[:, None])[:, 0] if adjusted else values
        return pd.DataFrame(columns)

    @cached_property
    def pvalues(self) -> pd.DataFrame:
        """Each graph's Monte Carlo p-values among all of them; a distance has one tail."""
        values, plain = self.statistics(adjusted=True), self.statistics()
        above = values.rank(method="max", ascending=False) / len(values)
        pvalues = np.minimum(2 * np.minimum(above, values.rank(method="max") / len(values)), 1)
        distances = values.columns.intersection(_DISTANCES)
        pvalues[distances] = above[distances]
        # However the adjustment orders them, a value that many graphs have is no rarer than that.
        ties = (plain.rank(method="max") - plain.rank(method="min") + 1) / len(plain)
        return np.maximum(pvalues, ties)

    def table(self) -> pd.DataFrame:
        """Return a row per feature: the observed value among the simulated ones."""
        values = self.statistics()
        simulated = values.iloc[1:]
        columns = {
            "observed": values.iloc[0],
            "mean": simulated.mean(),
            "low": simulated.quantile(0.025),
            "high": simulated.quantile(0.975),
            "p_value": self.pvalues.iloc[0],
        }
        return pd.DataFrame(columns).rename_axis("feature")

    def overall(self) -> float:
        """Rank the observed graph by its least p-value, and among equals by their product."""
        pvalues = self.pvalues
        keys = list(zip(pvalues.min(axis=1), np.log(pvalues).sum(axis=1).round(9), strict=True))
        return float(np.mean([key <= keys[0] for key in keys]))

    def _unexplained(self, values: np.ndarray) -> np.ndarray:
        """Return the studentised residuals of a regression of each column on `fitted`."""
        centred, basis = (values - values.mean(axis=0)) * (np.ptp(values, axis=0) > 0), self._basis
        kept = np.maximum(1 - 1 / len(basis) - (basis * basis).sum(axis=1, keepdims=True), 1e-9)
        return (centred - basis @ (basis.T @ centred)) / np.sqrt(kept)

    @cached_property
    def _basis(self) -> np.ndarray:
        """Orthonormal columns that span the first of `fitted`, as many as the graphs can bear."""
        columns = self.fitted[:, np.ptp(self.fitted, axis=0) > 0][:, : len(self.fitted) // 2]
        if not columns.size:
            return columns
        centred = columns - columns.mean(axis=0)
        basis, sizes, _ = np.linalg.svd(centred / np.linalg.norm(centred, axis=0), False)
        return basis[:, sizes > 1e-8]


def compare_with_simulations(
    fit: Fit, draws: int, seed: Seed, n_jobs: int | None, own: Statistics
) -> Comparison:
    """Measure the observed graph and `draws` simulated ones."""
    statistics, rng = GraphStatistics.of(fit), generator(seed)
    data, effects = fit.data, fit.coefficients.effects
    in_region, draw = isinstance(data, Lengths), sampler(fit)
    edges = Block.unlinked(data.lengths) if in_region and fit.meta.ids is None else fit.edges.block
    if effects is not None:
        draw = _rewiring(fit, effects.groups, [draw(rng) for _ in range(_POOLED)], rng)

    def simulated(rng: np.random.Generator) -> tuple[dict, np.ndarray]:
        if own.functions and in_region:  # Each graph has nodes of its own.
            network = simulate(fit, rng)
            assert isinstance(network, Network)
            return measure(network.located().pairs.link_block(), network)
        block = draw(rng)
        if len(edges) < data.n_edges:  # Only a sample of the lengths was read.
            block = block[rng.permutation(len(block))[: len(edges)]]
        return measure(block)

    def measure(block: Block, network: Network | None = None) -> tuple[dict, np.ndarray]:
        rows = data.at_distances(block.distance) if in_region else data.pairs.rows(block)
        ends = []
        if fit.meta.ids is not None:
            ends = list(block.ends) if in_region else rows.codes(data.pairs.source.vertices)
        features = statistics.measure(block.distance, ends)
        features |= own.measure(block if network is None else network)
        _, x = fit.coefficients.linearize(rows)
        return features, rows.sum(1.0, x) @ fit.coefficients.coding

    (others,) = replicate([simulated], draws, rng, n_jobs, "gof")
    graphs, fitted = zip(measure(edges), *others, strict=True)
    given = ", with the observed degrees" if effects else ""
    features = {name: [graph[name] for graph in graphs] for name in graphs[0]}
    if fit.meta.first:  # Two modes have no triangles.
        del features["clustering"]
    if fit.model.connected is not None:
        given = ", all connected"
        del features["components"], features["largest_component"]
    grids = {} if statistics.grid is None else {"length": statistics.grid}
    if "degree" in features:
        size = max(map(len, features["degree"]))
        rows = features["degree"]
        features["degree"] = [np.pad(row, (0, size - len(row)), "edge") for row in rows]
        grids["degree"] = np.arange(size)
    arrays = {name: np.array(rows, float) for name, rows in features.items()}
    return Comparison(arrays, grids, np.array(fitted), given)


def _rewiring(fit: Fit, groups: Groups, others: list[Block], rng: np.random.Generator) -> Callable:
    """Return what draws from the fit given the observed degrees, which node effects match anyway.

    The draws take their links from the observed graph and simulated `others`. Given that pool, a
    link weighs its odds over its probability of being pooled. They all start from one rewiring of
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
