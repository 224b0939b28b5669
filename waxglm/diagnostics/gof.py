"""Goodness of fit: the observed graph against graphs simulated from the fit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from waxglm.diagnostics.features import Ruler
from waxglm.diagnostics.statistics import Statistics
from waxglm.inference.fit import Fit
from waxglm.network.network import Network
from waxglm.observed.base import ObservedPairs
from waxglm.observed.lengths import Lengths
from waxglm.pairs.blocks import Block, pair_keys, unit_weights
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
    """

    features: dict[str, np.ndarray]
    grids: dict[str, np.ndarray]
    fitted: np.ndarray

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
        above, below = (
            values.rank(method="max", ascending=up) / len(values) for up in (False, True)
        )
        pvalues = np.minimum(2 * np.minimum(above, below), 1)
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
    ruler, rng, observed = Ruler.of(fit), generator(seed), fit.observed.held
    if fit.meta.ids is not None or isinstance(observed, ObservedPairs):
        links = observed.pairs.links
    else:
        lengths = observed.lengths()
        links = Block(lengths, lengths >= 0, unit_weights(len(lengths)))
    draw, is_part = observed.link_sampler(fit), len(links) < observed.n_links
    if fit.effects is not None:
        draw = _rewiring(fit, links, [draw(rng) for _ in range(_POOLED)], rng)

    def simulated(rng: np.random.Generator) -> tuple[dict, np.ndarray]:
        if own.functions and isinstance(observed, Lengths):  # Each graph has nodes of its own.
            network = observed.simulate(fit, rng)
            return measure(network.located().pairs.link_block(), network)
        block = draw(rng)
        return measure(block[rng.permutation(len(block))[: len(links)]] if is_part else block)

    def measure(links: Block, network: Network | None = None) -> tuple[dict, np.ndarray]:
        chunk = (
            observed.at(links.distance)
            if isinstance(observed, Lengths)
            else observed.pairs.chunk(links)
        )
        features = ruler.measure(links) | own.measure(links if network is None else network)
        return features, chunk.sum(1.0, chunk.x) @ fit.design.coding

    (others,) = replicate([simulated], draws, rng, n_jobs, "gof")
    graphs, fitted = zip(measure(links), *others, strict=True)
    features = {name: [graph[name] for graph in graphs] for name in graphs[0]}
    if fit.meta.first:  # Two modes have no triangles.
        del features["clustering"]
    if fit.conditioned:
        del features["components"], features["largest_component"]
    grids = {} if ruler.grid is None else {"length": ruler.grid}
    if "degree" in features:
        size = max(map(len, features["degree"]))
        features["degree"] = [
            np.pad(row, (0, size - len(row)), "edge") for row in features["degree"]
        ]
        grids["degree"] = np.arange(size)
    arrays = {name: np.array(rows, float) for name, rows in features.items()}
    return Comparison(arrays, grids, np.array(fitted))


def _rewiring(fit: Fit, links: Block, others: list[Block], rng: np.random.Generator) -> Callable:
    """Return what draws from the fit given the observed degrees, which node effects match anyway.

    The draws take their links from the observed graph and simulated `others`. Given that pool, a
    link weighs its odds over its probability of being pooled. They all start from one rewiring of
    the observed graph, which makes it one like them however slowly the chain mixes.
    """
    from waxglm.pairs.rewiring import Candidates

    n, directed = fit.meta.n_nodes or 0, fit.meta.directed
    pool = Block.joined([links, *others])
    keys = pair_keys(*pool.ends, n, directed) if pool.row is None else pool.row
    first = np.unique(keys, return_index=True)[1]
    pool = pool[first]
    # Only the bend of the odds depends on the effects here, and their noise would overstate it.
    chunk, shift = fit.observed.pairs.chunk(pool), n * directed
    degree = fit.observed.pairs.link_chunk.node_sums(1.0, shift=shift)
    eta = fit.coefficients.eta(chunk)
    calmed = eta - chunk.at_ends(np.log1p(1 / np.maximum(degree, 1)), shift)
    p, calm = (np.clip(fit.model.family.mean(each), 1e-12, 0.99) for each in (eta, calmed))
    weight = calm / (1 - calm) / -np.expm1(len(others) * np.log1p(-p))
    ends = [pool.ends[0], pool.ends[1] + shift]
    if fit.effects is not None and (active := fit.effects.active) is not None:
        ends = [np.where(active[end], end, len(active)) for end in ends]  # The others are as one.
    candidates = Candidates.of(ends[0], ends[1], weight)
    move = candidates.chain(first < len(links), rng)
    start = move(first < len(links), rng)
    return lambda rng: pool[np.flatnonzero(move(start, rng))]
