"""Goodness of fit: the observed graph against graphs simulated from the fit."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from waxglm.diagnostics.rates import length_quantiles
from waxglm.errors import DataError, EstimationError, UndefinedError
from waxglm.geometry.lengths import FUZZ
from waxglm.inference.fit import Fit
from waxglm.pairs.blocks import Block
from waxglm.parallel import replicate
from waxglm.seeds import Seed, generator

DISTRIBUTIONS = ("degree", "length")

_REFITS, _DRAWS_PER_REFIT = 20, 3
_LENGTH_LEVELS = np.arange(1, 20) / 20


@dataclass(frozen=True, eq=False)
class Comparison:
    """Features of the observed graph (row 0) and of simulated ones (the other rows).

    A distribution has a column per point of its entry in `grids`, with the share up to there.
    """

    features: dict[str, np.ndarray]
    grids: dict[str, np.ndarray]

    def statistics(self) -> pd.DataFrame:
        """Reduce each distribution to its distance from the mean one."""
        return pd.DataFrame(
            {
                name: _discrepancy(v) if name in DISTRIBUTIONS else v
                for name, v in self.features.items()
            }
        )

    def pvalues(self) -> pd.DataFrame:
        """Return each graph's Monte Carlo p-values among all of them; a distance has one tail."""
        values = self.statistics()
        above, below = (
            values.rank(method="max", ascending=up) / len(values) for up in (False, True)
        )
        pvalues = np.minimum(2 * np.minimum(above, below), 1)
        distances = values.columns.intersection(DISTRIBUTIONS)
        pvalues[distances] = above[distances]
        return pvalues

    def table(self) -> pd.DataFrame:
        """Return a row per feature: the observed value among the simulated ones."""
        values = self.statistics()
        simulated = values.iloc[1:]
        columns = {
            "observed": values.iloc[0],
            "mean": simulated.mean(),
            "low": simulated.quantile(0.025),
            "high": simulated.quantile(0.975),
            "p_value": self.pvalues().iloc[0],
        }
        return pd.DataFrame(columns).rename_axis("feature")

    def overall(self) -> float:
        """Rank the observed graph by its least p-value, and among equals by their product."""
        pvalues = self.pvalues()
        keys = list(zip(pvalues.min(axis=1), np.log(pvalues).sum(axis=1).round(9), strict=True))
        return float(np.mean([key <= keys[0] for key in keys]))


def compare_with_simulations(fit: Fit, draws: int, seed: Seed, n_jobs: int | None) -> Comparison:
    """Measure the observed graph and `draws` simulated ones."""
    observed, meta = fit.observed, fit.meta
    if meta.ids is None and meta.distance is None:
        raise UndefinedError(
            "gof needs the pairs' nodes or distances. Name their columns with source=, target= "
            "and distance=."
        )
    grid = None if meta.distance is None else np.unique(length_quantiles(fit, _LENGTH_LEVELS))
    n = None if meta.ids is None else len(meta.ids)
    most = None
    if n is None:
        lengths = observed.lengths()
        most = len(lengths) if len(lengths) < observed.n_links else None
        own = {"length": _shares(lengths, grid)}
    else:
        own = _features(observed.pairs.links, n, grid)
    rng = generator(seed)
    (others,) = replicate([partial(_simulated, fit, n, grid, most)], draws, rng, n_jobs, "gof")
    rounds: list = []
    if fit.effects is not None:
        (rounds,) = replicate([partial(_again, fit, n, grid)], _REFITS, rng, n_jobs, "gof, refits")
    graphs = [own, *others, *(graph for each in rounds for graph in each)]
    features = {name: [graph[name] for graph in graphs] for name in own}
    grids = {} if grid is None else {"length": grid}
    if n is not None:
        size = max(map(len, features["degree"]))
        features["degree"] = [
            np.pad(row, (0, size - len(row)), "edge") for row in features["degree"]
        ]
        grids["degree"] = np.arange(size)
    return Comparison({name: _centred(name, rows, draws) for name, rows in features.items()}, grids)


def _again(
    fit: Fit, n: int | None, grid: np.ndarray | None, rng: np.random.Generator
) -> list[dict]:
    """Measure a simulated graph, and then some that are simulated from the fit to it."""
    try:
        refit = fit.refit(fit.observed.resample(fit, rng), "model")
    except (EstimationError, DataError):
        return []
    first = _features(refit.observed.pairs.links, n, grid)
    return [first, *(_simulated(refit, n, grid, None, rng) for _ in range(_DRAWS_PER_REFIT))]


def _centred(name: str, rows: list, draws: int) -> np.ndarray:
    """Take off the simulated graphs what `_again` shows that fitting and simulating adds.

    Node effects take the noise in the degrees for real, and a simulation adds as much again.
    """
    values, later = np.split(np.array(rows, float), [1 + draws])
    if len(later):
        later = later.reshape(-1, 1 + _DRAWS_PER_REFIT, *values.shape[1:])
        values[1:] -= (later[:, 1:].mean(axis=1) - later[:, 0]).mean(axis=0)
    return np.maximum.accumulate(values.clip(0, 1), axis=1) if name in DISTRIBUTIONS else values


def _simulated(
    fit: Fit, n: int | None, grid: np.ndarray | None, most: int | None, rng: np.random.Generator
) -> dict:
    links = fit.observed.simulate_links(fit, rng)
    return _features(links if most is None else links[rng.permutation(len(links))[:most]], n, grid)


def _shares(lengths: np.ndarray, grid: np.ndarray | None) -> np.ndarray:
    assert grid is not None
    return np.searchsorted(np.sort(lengths), grid * (1 + FUZZ), side="right") / max(len(lengths), 1)


def _features(links: Block, n: int | None, grid: np.ndarray | None) -> dict:
    """Measure one graph. Degree adds both directions; the rest ignore direction."""
    features: dict = {} if grid is None else {"length": _shares(links.distance, grid)}
    if n is None or links.source is None or links.target is None:
        return features
    degree = np.bincount(np.concatenate([links.source, links.target]), minlength=n)
    # With each link pointing to its busier end, a triangle is found once and hubs cost little.
    rank = np.argsort(np.argsort(degree))
    ends = rank[links.source], rank[links.target]
    graph = sparse.csr_array((np.ones(len(links)), (np.minimum(*ends), np.maximum(*ends))), (n, n))
    graph.data[:] = 1
    neighbours = np.diff(graph.indptr) + np.bincount(graph.indices, minlength=n)
    paths = (neighbours * (neighbours - 1.0)).sum() / 2
    count, labels = connected_components(graph, directed=False)
    return {
        "degree": np.cumsum(np.bincount(degree)) / n,
        **features,
        "clustering": 3 * (graph @ graph).multiply(graph).sum() / max(paths, 1),
        "components": count,
        "largest_component": np.bincount(labels).max(),
    }


def _discrepancy(shares: np.ndarray) -> np.ndarray:
    """Return the Anderson-Darling kind of distance of each row's distribution from the mean."""
    mean = shares.mean(axis=0)
    weight = np.diff(mean, prepend=0) / np.maximum(mean * (1 - mean), 1e-12)
    return np.sqrt((shares - mean) ** 2 @ weight)
