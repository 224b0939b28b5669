"""What `Results.bootstrap` and `Results.gof` return."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.linalg import eigh, polar

from waxglm.diagnostics.gof import DISTRIBUTIONS, Comparison, refits
from waxglm.diagnostics.statistics import BUILT_IN
from waxglm.errors import EstimationError, check_choice, check_count, plural
from waxglm.fit.covariance import Covariance
from waxglm.inference.intervals import Inference, t_quantile
from waxglm.model.fit import Fit
from waxglm.results.render import Facts, Report, Summary, Table, numbers
from waxglm.seeds import Seed, generator

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Bootstrap(Report):
    """Estimates from graphs simulated from a fit, and under a dyadic covariance from redrawn nodes.

    A simulated graph shows the chance in the links. Nodes that are drawn with replacement, each
    with its influence on the estimate, add the chance in which nodes the network has.

    Attributes
    ----------
    params : DataFrame
        The coefficients, with a row for each graph that could be fitted.
    failed : int
        How many graphs could not.
    """

    def __init__(self, fit: Inference, draws: int, seed: Seed, n_jobs: int | None) -> None:
        draws, rng = check_count("draws", draws, 2), generator(seed)
        rows = refits(fit, partial(_params, fit), draws, rng, n_jobs, "bootstrap")
        if fit.covariance.dfbeta is not None:
            shifts = _shifts(fit.covariance, fit.covariance.dfbeta)
            n = len(shifts)
            for row in rows:
                counts = np.bincount(rng.integers(n, size=n), minlength=n)
                row[:] = np.minimum(row + (counts - 1) @ shifts, fit.ceilings)
        self.params = pd.DataFrame(rows, columns=fit.names)
        self.failed = draws - len(self.params)
        if len(self.params) < 2:
            raise EstimationError(
                f"Only {len(self.params)} of {draws:,} simulated graphs could be fitted. The data "
                'are too few to bootstrap; use conf_int(method="profile").'
            )
        self._fit = fit

    @property
    def bse(self) -> pd.Series:
        """The standard deviation of each coefficient."""
        return self.params.std()

    @property
    def bias(self) -> pd.Series:
        """The mean of each coefficient, less the fit's estimate."""
        return self.params.mean() - self._fit.params

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return percentile intervals that miss with probability `alpha`, like `conf_int`.

        Where few nodes decide a coefficient's spread, they widen as Student's t does. On a
        boundary, where pairs with p = 1 link in every simulated graph, they reach at least as far
        as the profile intervals.
        """
        fit, middle = self._fit, self.params.median()
        rows = np.eye(len(middle))
        widening = t_quantile(alpha, fit.covariance.df(rows)) / t_quantile(alpha)
        ends = (self.params.quantile([alpha / 2, 1 - alpha / 2]) - middle) * widening + middle
        low, high = ends.iloc[0], ends.iloc[1]
        if fit.needs_profile:
            least = fit.term_intervals(alpha, None)
            low, high = np.minimum(low, least[:, 0]), np.maximum(high, least[:, 1])
        return pd.DataFrame({0: low, 1: high}).clip(upper=fit.ceilings, axis=0)

    def summary(self) -> Summary:
        """Return the report."""
        fit = self._fit
        table = pd.concat([self.bias, self.bse, self.conf_int()], axis=1)
        table.insert(0, "estimate", fit.params)
        graphs = plural(len(self.params), "simulated graph")
        graphs += f"; {self.failed:,} more could not be fitted" if self.failed else ""
        headers = ["Estimate", "Bias", "Std. Error", "2.5%", "97.5%"]
        facts = [("Data", fit.describe()), ("Refits", graphs)]
        drawn = {"dyadic": "nodes", "cluster": "clusters"}.get(fit.cov_type)
        title = "Parametric bootstrap" + (f", with resampled {drawn}" if drawn else "")
        return Summary(title, [Facts(facts), Table("Coefficients", headers, numbers(table))])


def _shifts(cov: Covariance, dfbeta: np.ndarray) -> np.ndarray:
    """Return what each node (rows) adds to the coefficients if it is drawn once more.

    A node's influence holds the noise in its own edges too, which the simulated graph has
    already. So the influences are scaled down to the rest of the covariance.
    """
    known = cov.matrix.diagonal() > 0
    among = np.ix_(known, known)
    values, vectors = eigh((cov.matrix - cov.model - cov.noise)[among], cov.matrix[among])
    directions, _ = polar(dfbeta[:, known] @ -vectors)
    shifts = np.zeros_like(dfbeta)
    shifts[:, known] = directions * np.sqrt(values.clip(0)) @ np.linalg.inv(vectors)
    return shifts


def _params(fit: Fit, other: Fit) -> np.ndarray:
    """Return the coefficients of `other` for the terms of `fit`, which may hold other ones."""
    params, curve, own = fit.params.copy(), other.coefficients.curve, fit.coefficients.curve
    params[~fit.of_curve] = other.params[~other.of_curve]
    if curve and own:
        logs = curve.at(other.coefficients[curve])[0]
        params[fit.of_curve] = own.coordinates(logs[: len(own.free)])
    return params


class GoodnessOfFit(Report):
    """The observed graph beside graphs simulated from a fit.

    The p-values allow for the fitting: they judge the part of each feature that the number of
    links and the sums of their terms do not explain. With node effects, every simulated graph has
    the observed degrees.

    Attributes
    ----------
    table : DataFrame
        A row per feature: its ``observed`` value, the simulated ``mean`` and middle 95% (``low``,
        ``high``), and a Monte Carlo ``p_value``. For ``degree`` and ``length`` the value is a
        distance between distributions, and only a large one counts against the fit.
    pvalue : float
        One p-value for all the features together.
    """

    def __init__(self, fit: Fit, comparison: Comparison) -> None:
        self.table, self.pvalue = comparison.judge()
        self._comparison, self._data, self._label = comparison, fit.describe(), fit.meta.label

    def summary(self) -> Summary:
        """Return the report."""
        draws = len(self._comparison.fitted) - 1
        footer = "degree and length show the distance of a graph's distribution from the mean one"
        if not self.table.index.isin(DISTRIBUTIONS).any():
            footer = (
                "decay and strength are mean squares of residual totals, by distance and by node"
            )
        facts = [
            ("Data", self._data),
            ("Against", plural(draws, "simulated graph") + self._comparison.given),
            ("Overall", f"p-value = {self.pvalue:.3g}"),
        ]
        headers = ["Observed", "Mean", "2.5%", "97.5%", "p-value"]
        table = Table("Features", headers, numbers(self.table), footer)
        return Summary("Goodness of fit", [Facts(facts), table])

    def plot(self, which: str | None = None, ax: "Axes | None" = None) -> "Figure":
        """Draw the observed features against the simulated ones.

        Parameters
        ----------
        which : str, optional
            One row of `table`; by default a sheet of four, with any of your own first.
        ax : matplotlib.axes.Axes, optional
            Where to draw a single feature.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from waxglm.diagnostics.overviews import draw_gof

        names = sorted(self.table.index, key=lambda name: name in BUILT_IN.split())
        names = names[: 4 if ax is None else 1] if which is None else [which]
        check_choice("which", names[0], self.table.index)
        title, pvalues = f"Goodness of fit: {self._data}", self.table["p_value"].loc[names]
        return draw_gof(self._comparison, pvalues, title, self._label, ax)
