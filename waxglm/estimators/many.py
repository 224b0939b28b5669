"""Fitting many networks alike, and asking whether they share one rate of decay."""

from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import astuple, dataclass
from functools import cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.polynomial import Polynomial
from scipy.special import chdtrc

from waxglm.errors import (
    DataError,
    EstimationError,
    UndefinedError,
    WaxglmError,
    check_choice,
    collected_warnings,
    listing,
    plural,
    warn,
)
from waxglm.estimators.glm import glm
from waxglm.estimators.loglinear import loglinear
from waxglm.estimators.mle import mle
from waxglm.inference.intervals import t_quantile
from waxglm.network.columns import set_aside
from waxglm.parallel import progress
from waxglm.results.comparison import require_one_unit
from waxglm.results.hypotheses import HypothesisTest
from waxglm.results.render import Facts, Report, Summary, Table, numbers
from waxglm.results.results import Results

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_AS_IN_RESULTS = ["n_nodes", "n_edges", "q", "at_boundary", "unit"]
# With this many edges a likelihood ratio is all but a parabola, which saves long passes.
_MANY = 3_000
_NOT_SHOWN = r"(scale|shape|end|half_distance)_(low|high)|log\(s(cale|hape)\)"
_COLUMNS = (
    "n_nodes n_edges s std_error s_low s_high q at_boundary p_value unit left_out warning error"
)


def fit_many(
    networks: Mapping[Hashable, object],
    estimator: str | Callable[..., Results] = "glm",
    **options: Any,
) -> "Fits":
    """Fit each of several networks; one that cannot be fitted shows why and stops nothing.

    Parameters
    ----------
    networks : dict
        By name, anything that the estimator takes.
    estimator : {"glm", "mle", "loglinear"} or callable
        A callable takes one of the networks and returns a `Results`.
    **options
        Passed to the estimator, as in ``decay="hill"`` or ``region=``. For "glm",
        ``formula=`` is ``"edge ~ distance"`` by default.

    Returns
    -------
    Fits

    Examples
    --------
    >>> import waxglm as wg
    >>> fits = wg.fit_many({name: wg.datasets.load(name) for name in ["iinet", "uunet"]}, "mle")
    >>> (1000 * fits.table["s"]).round(2).to_dict()  # per 1000 km
    {'iinet': 0.24, 'uunet': 1.09}
    """
    if not isinstance(networks, Mapping) or not networks:
        raise DataError(
            "Pass the networks as a dict by name, as in {'north': net1, 'south': net2}."
        )
    if estimator in ("glm", glm):
        estimator = partial(glm, options.pop("formula", "edge ~ distance"))
    elif not callable(estimator):
        check_choice("estimator", estimator, ["glm", "mle", "loglinear"])
        estimator = mle if estimator == "mle" else loglinear
    fits, rows = {}, []
    for name, data in progress(networks.items(), len(networks), "networks"):
        with collected_warnings() as said:
            try:
                fit = estimator(data, **options)
                row, fits[name] = _row(fit), fit
            except WaxglmError as error:
                row = {"error": str(error)}
        rows.append(row | {"warning": " ".join(said) or None})
    if count := sum(row["warning"] is not None for row in rows):
        warn(f"{count:,} of {len(rows):,} networks gave a warning; see that column of the table.")
    is_nested = isinstance(next(iter(networks)), tuple)
    index = pd.Index(list(networks), name=None if is_nested else "network")
    table = pd.DataFrame(rows, index, list(dict.fromkeys(chain(_COLUMNS.split(), *rows))))
    terms = pd.DataFrame([dict(fits[k].params) if k in fits else {} for k in networks], index)
    table = pd.concat([table, set_aside(terms, list(table))], axis=1)
    types = {"n_nodes": "Int64", "n_edges": "Int64", "at_boundary": "boolean"}
    return Fits(table.astype(types), fits)


def _row(fit: Results) -> dict[str, object]:
    if not isinstance(fit, Results):
        raise DataError(f"The estimator must return a fit, not {fit!r:.40}.")
    row: dict[str, object] = {"left_out": "; ".join(fit.left_out)}
    if name := fit._fit.slope_name:
        row |= {"s": fit.s, "std_error": fit.bse[name]}
        _, row["s_low"], row["s_high"] = fit.decay_params().loc["s"]
    if fit._fit.model.curve is not None:
        for each, (value, low, high) in fit.decay_params().drop("q", errors="ignore").iterrows():
            row |= {each: value, f"{each}_low": low, f"{each}_high": high}
    with suppress(UndefinedError):
        row["p_value"] = fit.test_distance().pvalue
    return row | {name: getattr(fit, name, np.nan) for name in _AS_IN_RESULTS}


@dataclass(frozen=True)
class Pooled:
    """One rate of decay for several networks, each with its own q.

    Attributes
    ----------
    s, low, high : float
        The common rate, per unit of distance, and its profile-likelihood interval. That is wider
        if the networks' rates differ by more than chance; see `Fits.test_common_s`.
    n_networks : int
        How many networks were pooled.
    """

    s: float
    low: float
    high: float
    n_networks: int


class Fits(Report):
    """The fits of several networks, as returned by `fit_many`.

    Attributes
    ----------
    table : DataFrame
        A row per network: its size, ``s`` (per ``unit``) with its standard error and 95%
        interval, ``q``, the ``p_value`` of `Results.test_distance`, what was ``left_out``, any
        ``warning``, and the ``error`` if it could not be fitted. With ``decay=``, the rows of
        `Results.decay_params` follow, as in ``scale``, ``scale_low`` and ``scale_high``. Then comes
        each coefficient, under its term's name; `tidy` has their errors.
    fits : dict
        The `Results` of the networks that could, by name.
    """

    def __init__(self, table: pd.DataFrame, fits: dict[Hashable, Results]) -> None:
        self.table, self.fits = table, fits

    def pool(self, alpha: float = 0.05) -> Pooled:
        """Estimate one s for all the fitted networks, from their joint likelihood.

        Each network keeps its own other coefficients, and its likelihood is discounted by the
        dependence that its covariance shows. `loglinear` fits, which have no likelihood of their
        own, are weighted by their inverse variances.

        Parameters
        ----------
        alpha : float
            The probability that the interval misses.

        Returns
        -------
        Pooled
        """
        s, least = self._common
        # Rates that differ by more than chance make their mean less sure, as in a meta-analysis.
        scatter = max(least / (len(self.fits) - 1), 1 + 1e-9)
        df = (len(self.fits) - 1) / (1 - 1 / scatter) ** 2
        level = least + scatter * t_quantile(alpha, df) ** 2
        floor = 0.0 if any(fit._fit.model.is_bounded for fit in self.fits.values()) else -np.inf
        low, _ = self._solve(lambda ratio: max((ratio - level).roots().real[0], floor))
        high, _ = self._solve(lambda ratio: (ratio - level).roots().real[1])
        return Pooled(s, low, high, len(self.fits))

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return a row for each coefficient of each fitted network.

        Parameters
        ----------
        alpha : float
            The probability that an interval misses.

        Returns
        -------
        DataFrame
            The column ``network``, and those of `Results.tidy`.
        """
        tables = [f.tidy(alpha).assign(network=[k] * len(f.params)) for k, f in self.fits.items()]
        table = pd.concat(tables or [pd.DataFrame(columns=["network"])], ignore_index=True)
        return table[["network", *table.columns.drop("network")]]

    def test_common_s(self) -> HypothesisTest:
        """Test whether s differs between the fitted networks.

        Returns
        -------
        HypothesisTest
        """
        statistic, df = self._common[1], len(self.fits) - 1
        method, data = "Likelihood-ratio test of a common s", plural(df + 1, "network")
        pvalue, alternative = float(chdtrc(df, statistic)), "s differs between the networks"
        return HypothesisTest(statistic, df, pvalue, 1.0, method, data, alternative)

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """Draw a forest plot of s with 95% intervals, and the common s below.

        For another decay curve it shows the half-distance.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default in a new figure.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from waxglm.diagnostics.overviews import draw_forest

        if "half_distance" in self.table:
            require_one_unit(self.fits)
            unit = next(iter(self.fits.values())).unit or "units of distance"
            return draw_forest(self.table, "half_distance", None, f"half-distance ({unit})", ax)
        self._require_rates()
        ends = astuple(self.pool())[:3] if len(self.fits) > 1 else None
        per_unit = next((fit._fit.meta.per_unit for fit in self.fits.values()), "per unit")
        return draw_forest(self.table, "s", ends, f"s ({per_unit})", ax)

    def summary(self) -> Summary:
        """Return the report: the table in short, and the reasons for any failures."""
        fitted = self.table[self.table["error"].isna()]
        if fitted["s"].isna().any():
            terms = fitted.columns[len(_COLUMNS.split()) :]
            terms = terms[~terms.str.fullmatch(_NOT_SHOWN)]
            table = Table("Coefficients", list(terms), numbers(fitted[terms]))
        else:
            rows = numbers(fitted[["n_edges", "s", "s_low", "s_high", "q"]])
            for row, fit in zip(rows, self.fits.values(), strict=True):
                row.append(fit._fit.meta.per_unit)
            table = Table("Rates of decay", ["Links", "s", "2.5%", "97.5%", "q", "s is"], rows)
        errors = self.table["error"].dropna().items()
        failures = Facts([("Not fitted", f"{name}: {error}") for name, error in errors])
        return Summary(f"Fits of {plural(len(self.table), 'network')}", [table, failures])

    @cached_property
    def _ratios(self) -> list["_Ratio"]:
        """For each fit, its likelihood-ratio statistic as a function of s."""
        if len(self.fits) < 2:
            raise EstimationError(
                f"Pooling needs at least two fitted networks, but there are {len(self.fits)}. "
                "See the column error of the table."
            )
        self._require_rates()
        if len(links := {fit.link for fit in self.fits.values()}) > 1:
            raise DataError(f"s means different things under the links {listing(links)}. Use one.")
        return [_Ratio(fit) for fit in self.fits.values()]

    @cached_property
    def _common(self) -> tuple[float, float]:
        """The common rate, and the likelihood ratio between it and separate rates."""
        return self._solve(lambda ratio: max(ratio.deriv().roots()[0], self.table["s"].min()))

    def _solve(self, choose: Callable[[Polynomial], float]) -> tuple[float, float]:
        """`choose` s from the summed ratio until that is exact there, and return both."""
        for _ in range(50):
            total = Polynomial(np.sum([ratio.parabola for ratio in self._ratios], axis=0))
            s = choose(total)
            if not sum(ratio.learn(s) for ratio in self._ratios):
                break
        return float(s), max(float(total(s)), 0.0)

    def _require_rates(self) -> None:
        require_one_unit(self.fits)
        for fit in self.fits.values():
            if fit._fit.slope_name is None:
                raise UndefinedError(
                    f"{fit.formula!r} has no single rate of decay s. See tidy(), or pass the dict "
                    "to glm for coefficients that the networks share."
                )


class _Ratio:
    """One fit's likelihood ratio for s, discounted by its covariance, as a `parabola`.

    That is Wald's at first. Then its signed root is the tangent at a point of the profile's.
    """

    def __init__(self, fit: Results) -> None:
        name = fit._fit.slope_name
        self._row, self._tried = -1.0 * (fit.params.index == name), np.nan
        # A standard error that rests on few nodes counts for less, as in the fit's interval.
        doubt = (t_quantile(0.05, fit.df_inference[name]) / t_quantile(0.05)) ** 2
        variance = doubt * fit.bse[name] ** 2
        self._variance = variance if variance > 0 else (fit.s or 1.0) ** 2
        self.parabola = _parabola(fit.s, 0, 0, 1 / self._variance)
        is_parabola = fit._fit.route.is_long and fit.n_edges > _MANY and not fit.at_boundary
        self._profile = None
        if fit._fit.objective is not None and not is_parabola:
            self._profile = fit._fit.profile
            self._inflation = doubt * self._profile.inflations(self._row[None])[0]

    def learn(self, s: float) -> bool:
        """Move to the profile's point at `s`, unless it is close already; say whether it did."""
        if self._profile is None or abs(s - self._tried) < 0.01 * np.sqrt(self._variance):
            return False
        at, *point = self._profile.near(self._row, s)
        value, slope = np.array(point) / self._inflation
        bend = slope**2 / (4 * value) if value > 1e-3 else 1 / self._variance
        self._tried, self.parabola = s, _parabola(at, value, slope, bend)
        return True


def _parabola(at: float, value: float, slope: float, bend: float) -> tuple:
    """Return the coefficients of 1, s and s^2 in ``value + slope (s - at) + bend (s - at)^2``."""
    return value - slope * at + bend * at**2, slope - 2 * bend * at, bend
