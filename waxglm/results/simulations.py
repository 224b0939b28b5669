"""What `Results.bootstrap` and `Results.gof` return."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from waxglm.diagnostics.gof import Comparison
from waxglm.errors import DataError, EstimationError, check_choice, check_count, plural
from waxglm.inference.fit import Fit
from waxglm.inference.intervals import normal_quantile
from waxglm.parallel import replicate
from waxglm.results.render import Facts, Report, Summary, Table, number
from waxglm.seeds import Seed

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ON_BOUNDARY = (
    "The fit is on a boundary, where a bootstrap is too narrow: pairs with p = 1 are linked in "
    "every simulated graph. Use the fit's own profile intervals."
)


class Bootstrap(Report):
    """Estimates from graphs simulated from a fit.

    They show how the estimator behaves if the model is true, so they do not allow for hubs
    or other dependence, as dyadic standard errors do.

    Attributes
    ----------
    params : DataFrame
        The coefficients, with a row for each graph that could be fitted.
    failed : int
        How many graphs could not.
    """

    def __init__(self, fit: Fit, draws: int, seed: Seed, n_jobs: int | None) -> None:
        draws = check_count("draws", draws, 2)
        (rows,) = replicate([partial(_refitted, fit)], draws, seed, n_jobs, "bootstrap")
        self.params = pd.DataFrame(
            [row for row in rows if row is not None], columns=fit.design.names
        )
        self.failed = draws - len(self.params)
        if len(self.params) < 2:
            raise EstimationError(
                f"Only {len(self.params)} of {draws:,} simulated graphs could be fitted. The data "
                'are too few to bootstrap; use conf_int(method="profile").'
            )
        self._estimate, self._data = pd.Series(fit.params, fit.design.names), fit.describe()
        self._at_boundary = fit.at_boundary

    @property
    def bse(self) -> pd.Series:
        """The standard deviation of each coefficient."""
        return self.params.std()

    @property
    def bias(self) -> pd.Series:
        """The mean of each coefficient, less the fit's estimate."""
        return self.params.mean() - self._estimate

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return percentile intervals that miss with probability `alpha`, like `conf_int`."""
        normal_quantile(alpha)
        return self.params.quantile([alpha / 2, 1 - alpha / 2]).T.set_axis([0, 1], axis=1)

    def summary(self) -> Summary:
        """Return the report."""
        table = pd.concat([self._estimate, self.bias, self.bse, self.conf_int()], axis=1)
        rows = [[term, *map(number, row)] for term, row in table.iterrows()]
        graphs = plural(len(self.params), "simulated graph")
        graphs += f"; {self.failed:,} more could not be fitted" if self.failed else ""
        headers = ["Estimate", "Bias", "Std. Error", "2.5%", "97.5%"]
        facts = [("Data", self._data), ("Refits", graphs)]
        if self._at_boundary:
            facts.append(("Note", _ON_BOUNDARY))
        return Summary("Parametric bootstrap", [Facts(facts), Table("Coefficients", headers, rows)])


def _refitted(fit: Fit, rng: np.random.Generator) -> np.ndarray | None:
    try:
        data = fit.observed.resample(fit, rng)
        return fit.refit(data, cov_type="model").params if data.n_links else None
    except (EstimationError, DataError):
        return None


class GoodnessOfFit(Report):
    """The observed graph beside graphs simulated from a fit.

    The number of links and their mean length are left out: the fit matches them by
    construction, so they prove nothing.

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
        self.table, self.pvalue = comparison.table(), comparison.overall()
        self._comparison, self._data, self._label = (
            comparison,
            fit.describe(),
            fit.meta.label,
        )

    def summary(self) -> Summary:
        """Return the report."""
        draws = len(self._comparison.statistics()) - 1
        rows = [[name, *map(number, row)] for name, row in self.table.iterrows()]
        footer = "degree and length show the distance of a graph's distribution from the mean one"
        facts = [
            ("Data", self._data),
            ("Against", plural(draws, "simulated graph")),
            ("Overall", f"p-value = {self.pvalue:.3g}"),
        ]
        return Summary(
            "Goodness of fit",
            [
                Facts(facts),
                Table("Features", ["Observed", "Mean", "2.5%", "97.5%", "p-value"], rows, footer),
            ],
        )

    def plot(self, which: str | None = None, ax: "Axes | None" = None) -> "Figure":
        """Draw the observed features against the simulated ones.

        Parameters
        ----------
        which : str, optional
            One row of `table`; by default a sheet of the first four.
        ax : matplotlib.axes.Axes, optional
            Where to draw a single feature.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from waxglm.diagnostics.overviews import draw_gof

        names = list(self.table.index[: 4 if ax is None else 1]) if which is None else [which]
        check_choice("which", names[0], self.table.index)
        return draw_gof(self._comparison, f"Goodness of fit: {self._data}", self._label, names, ax)
