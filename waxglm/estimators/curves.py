"""Fitting every decay curve to the same data, and ranking them."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from waxglm.curves import CURVES, Decay, choose_curve
from waxglm.errors import DataError, EstimationError, collected_warnings, warn
from waxglm.estimators.glm import glm
from waxglm.estimators.mle import mle
from waxglm.parallel import progress
from waxglm.results.comparison import compare, plot_fits
from waxglm.results.criteria import mean_charge
from waxglm.results.render import Facts, Report, Summary, Table, number
from waxglm.results.results import Results

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# The data do not tell a curve from the best if its criterion is within so many parameters' charges.
TIE = 2.0
_PARAMS = ["q", "scale", "shape", "end", "half_distance"]


def compare_decay(
    data: Any,
    formula: str = "edge ~ distance",
    *,
    curves: Iterable[Decay] | Mapping[str, Decay] | None = None,
    **options: Any,
) -> "DecayComparison":
    """Fit several decay curves to the same data, and rank them by `Results.claic`.

    Parameters
    ----------
    data : Network, DataFrame or array_like
        As for `glm`; or link lengths, with ``region=``.
    formula : str
        It must have the plain term ``distance``, which each curve takes the place of.
    curves : list, or dict by name, optional
        Values of ``decay=``; by default all the built-in ones that suit the family.
    **options
        Passed to `glm`, as in ``link="cloglog"``; or with ``region=``, to `mle`.

    Returns
    -------
    DecayComparison

    Examples
    --------
    >>> import waxglm as wg
    >>> wg.compare_decay(wg.datasets.load("tatanld")).table.index[0]
    'hill'
    """
    if isinstance(data, str) or "decay" in options or isinstance(curves, str):
        raise DataError('The call is compare_decay(data, formula, curves=["hill", "power"]).')
    if "region" in options and formula != "edge ~ distance":
        raise DataError("A fit with region= takes no formula. Leave out one or the other.")
    if not isinstance(named := CURVES if curves is None else curves, Mapping):
        listed = list(named)
        named = {choose_curve(each).name: each for each in listed}
        if len(named) < len(listed) or not named:
            raise DataError(
                "Give at least one curve, and name those that share a name with a dict."
            )
    data = np.concatenate(list(data)) if hasattr(data, "__next__") else data
    estimator: Callable = mle if "region" in options else partial(glm, formula)
    fits: dict[str, Results] = {}
    failures: dict[str, str] = {}
    with collected_warnings() as said:
        for name in progress(named, len(named), "curves"):
            decay = name if curves is None else named[name]
            has_zeros = all(fit._fit.family.has_zeros for fit in fits.values())
            if curves is None and CURVES[name].end and not has_zeros:
                continue
            try:
                fits[name] = estimator(data, decay=decay, **options)
            except EstimationError as error:
                failures[name] = str(error)
    for message in dict.fromkeys(said):
        warn(message)
    if not fits:
        raise EstimationError(next(iter(failures.values())))
    return DecayComparison(fits, failures)


class DecayComparison(Report):
    """Decay curves fitted to the same data, as returned by `compare_decay`.

    Attributes
    ----------
    table : DataFrame
        A row per curve, the best first: its ``q``, ``scale``, ``shape``, ``end`` and
        ``half_distance`` (in units of distance, and NaN where it has none), the columns of
        `compare`, and whether it is ``tied`` with the best, by a ``claic`` within 2
        times the inflation that shared nodes or overdispersion give the best one's variances.
    fits : dict
        The `Results` by name, in that order.
    failures : dict
        Why any other curve has no estimate.
    """

    def __init__(self, fits: dict[str, Results], failures: dict[str, str]) -> None:
        table = compare(fits).rename_axis("curve")
        values = pd.DataFrame([fits[k]._curve_values for k in table.index], table.index)
        suffixes = dict.fromkeys(name[len(name.partition("[")[0]) :] for name in values)
        self._params = [name + suffix for suffix in suffixes or [""] for name in _PARAMS]
        values = values.reindex(columns=self._params)
        self._margin = TIE * mean_charge(fits[table.index[0]]._fit)
        tied = table["delta_claic"] <= self._margin + 1e-3
        self.table = pd.concat([values.astype(float), table.assign(tied=tied)], axis=1)
        self.fits, self.failures = {name: fits[name] for name in table.index}, failures

    def summary(self) -> Summary:
        """Return the report."""
        table, best = self.table, next(iter(self.fits.values()))
        shown = [name for name in self._params if table[name].notna().any()]
        rows = [
            [
                f"{name}*" if row["tied"] else str(name),
                *("" if np.isnan(row[each]) else number(row[each]) for each in shown),
                f"{row['llf']:,.2f}",
                f"{row['delta_claic']:,.1f}",
            ]
            for name, row in table.iterrows()
        ]
        headers = [*(name.replace("_", "-") for name in shown), "Log-lik.", "CLAIC above best"]
        facts = [
            ("Data", best._fit.describe()),
            ("Formula", best.formula),
            ("Distance", best._fit.meta.label),
        ]
        footer = f"* the best, or tied with it: within {number(self._margin)}"
        notes = [("Not fitted", f"{name}: {error}") for name, error in self.failures.items()]
        notes += [
            ("Note", f"{name}: the data do not identify its {' or '.join(held)}.")
            for name, fit in self.fits.items()
            if (held := fit._fit.held)
        ]
        return Summary(
            "Decay curves", [Facts(facts), Table("Curves", headers, rows, footer), Facts(notes)]
        )

    def plot(self, ax: "Axes | None" = None, *, top: int | None = None, **options: Any) -> "Figure":
        """Draw the curves over the observed rates, with the band of the best.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default in a new figure.
        top : int, optional
            Draw only so many of the best.
        **options
            ``bins``, ``xscale`` and ``yscale``, as for `Results.plot`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        delta = self.table["delta_claic"]
        ranks = delta.map(lambda gap: f"+{gap:,.1f}" if gap else "best").iloc[:top]
        fits = {f"{name} ({rank})": self.fits[name] for name, rank in ranks.items()}
        return plot_fits(fits, ax=ax, bands=1, **options)
