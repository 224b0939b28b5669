"""Goodness of fit: where the features of the observed graph rank among simulated ones."""

from collections.abc import Callable
from contextlib import suppress
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import orth

from waxglm.errors import DataError, EstimationError
from waxglm.model.draws import resample
from waxglm.model.fit import Fit
from waxglm.parallel import replicate
from waxglm.seeds import Seed

DISTRIBUTIONS = ("degree", "length")
_DISTANCES = (*DISTRIBUTIONS, "decay", "strength")


class Comparison(NamedTuple):
    """The observed graph (first) and simulated ones, which have what is `given` in common.

    Attributes
    ----------
    graphs : DataFrame
        A column for each feature. A distribution is an array of the shares up to each degree, or up
        to each length of the `grid`.
    fitted : ndarray
        The sums of the predictors over each graph's edges, which a fit all but matches.
    """

    graphs: pd.DataFrame
    given: str
    fitted: np.ndarray
    grid: np.ndarray | None = None

    def values(self, name: str) -> np.ndarray:
        """Return a feature by graph (rows). Beyond a graph's largest degree, the share is 1."""
        return np.array([*zip_longest(*map(np.ravel, self.graphs[name]), fillvalue=1.0)], float).T

    def judge(self) -> tuple[pd.DataFrame, float]:
        """Return the table of `GoodnessOfFit`, and the p-value of all the features together."""
        plain, adjusted = self._statistics()
        above = adjusted.rank(method="max", ascending=False, pct=True)
        pvalues = np.minimum(2 * np.minimum(above, adjusted.rank(method="max", pct=True)), 1)
        pvalues.update(above.filter(_DISTANCES))  # A distance has one tail.
        # However the adjustment orders them, a value that many graphs have is no rarer than that.
        ties = (plain.rank(method="max") - plain.rank(method="min") + 1) / len(plain)
        pvalues, simulated = np.maximum(pvalues, ties), plain.iloc[1:]
        columns = {
            "observed": plain.iloc[0],
            "mean": simulated.mean(),
            "low": simulated.quantile(0.025),
            "high": simulated.quantile(0.975),
            "p_value": pvalues.iloc[0],
        }
        # The graphs rank by their least p-value, and among equals by the product.
        keys = list(zip(pvalues.min(axis=1), np.log(pvalues).sum(axis=1).round(9), strict=True))
        overall = float(np.mean([key <= keys[0] for key in keys]))
        return pd.DataFrame(columns).rename_axis("feature"), overall

    def _statistics(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the features, and their studentised residuals in a regression on `fitted`.

        A distribution is in both the distance of those residuals from 0.
        """
        columns = self.fitted - self.fitted[0]
        columns = columns[:, columns.any(axis=0)][:, : len(columns) // 2]
        columns = np.column_stack([np.ones(len(columns)), columns])
        basis = orth(columns / np.linalg.norm(columns, axis=0), 1e-8)
        kept = np.maximum(1 - (basis * basis).sum(axis=1, keepdims=True), 1e-9)
        plain, adjusted = self.graphs.copy(), pd.DataFrame()
        for name in plain:
            values = self.values(name)
            shifted = values - values[0]  # A constant then leaves no rounding error.
            rest = (shifted - basis @ (basis.T @ shifted)) / np.sqrt(kept)
            if name in DISTRIBUTIONS:
                # This weighs the tails as the Anderson-Darling test does.
                mean = values.mean(axis=0)
                weight = np.diff(mean, prepend=0) / np.maximum(mean * (1 - mean), 1e-12)
                plain[name] = rest = np.sqrt(rest**2 @ weight)
            adjusted[name] = rest.ravel()
        return plain, adjusted


def refits(
    fit: Fit, measure: Callable, draws: int, seed: Seed, n_jobs: int | None, label: str
) -> list:
    """Return the `measure` of the fit to each of `draws` simulated graphs that can be fitted."""

    def simulated(rng: np.random.Generator) -> object:
        other = None
        with suppress(EstimationError, DataError):
            if (data := resample(fit, rng)).n_edges:
                other = fit.refit(data)
        return other and measure(other)

    (measures,) = replicate([simulated], draws, seed, n_jobs, label)
    return [each for each in measures if each is not None]
