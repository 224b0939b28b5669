"""Intervals, tests and predictions of a fit: Wald's inside, the profile's on a boundary."""

from functools import cached_property
from numbers import Real
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy.special import chdtri, ndtri, stdtr, stdtrit
from statsmodels.base._prediction_inference import PredictionResultsMean

from waxglm.errors import DataError, check_choice
from waxglm.fit.covariance import variances
from waxglm.inference.curve_profile import CurveProfile
from waxglm.inference.named import partial_out
from waxglm.inference.profile import LinearProfile
from waxglm.model.fit import Fit
from waxglm.pairs import Rows, Values
from waxglm.predictor.effects import is_finite

MAX_PROFILES = 2_000


class Inference:
    """What follows from a fit's covariance, computed when first asked for."""

    def __init__(self, fit: Fit) -> None:
        self.fit = fit
        self._profiled: dict[tuple, tuple[float, float]] = {}

    @cached_property
    def statistics(self) -> np.ndarray:
        """For each coefficient, a statistic that follows Student's t if it is zero.

        A decay curve's have none, since the log of a scale is 0 at one unit, whatever that is.
        """
        fit, rows = self.fit, np.eye(len(self.fit.params))
        if not fit.needs_profile:
            return np.where(fit.of_curve, np.nan, fit.params / fit.errors)
        roots = [np.nan if row @ fit.of_curve else self.profile.signed_root(row) for row in rows]
        return np.array(roots)

    def term_intervals(self, alpha: float, method: str | None) -> np.ndarray:
        """Return the limits of the coefficients."""
        fit, rows = self.fit, np.eye(len(self.fit.params))
        own = {} if method == "wald" else self._of_curve
        ends, others = np.empty((len(rows), 2)), [k for k in range(len(rows)) if k not in own]
        ends[others] = self.intervals(rows[others], alpha, method)
        for k, (name, group) in own.items():
            ends[k] = self.curve_interval(name, group, alpha)
            ends[k] *= 1 if k else fit.design.stretch
        return np.minimum(ends, fit.ceilings[:, None])

    def curve_interval(self, name: str, group: int, alpha: float) -> tuple[float, float]:
        """Return the limits of the log of a quantity of `CurveProfile`."""
        if (key := (name, group, alpha)) not in self._profiled:
            quantile = lambda row: t_quantile(alpha, self.fit.covariance.df(row[None]))[0]  # noqa: E731
            self._profiled[key] = self.curves[group].interval(name, quantile)
        return self._profiled[key]

    def intervals(self, rows: np.ndarray, alpha: float, method: str | None = None) -> np.ndarray:
        """Return the lower and upper limits (columns) of each of ``rows @ params``."""
        t = t_quantile(alpha, self.fit.covariance.df(rows))
        check_choice("method", method, [None, "wald", "profile"])
        if method == "wald" or (method is None and not self.fit.needs_profile):
            margin = t * np.sqrt(np.maximum(variances(rows, self.fit.covariance.matrix), 0))
            return (rows @ self.fit.params)[:, None] + np.outer(margin, [-1, 1])
        distinct, first, index = np.unique(rows, True, True, axis=0)
        if len(distinct) > MAX_PROFILES:
            raise DataError(
                f"This fit is on a boundary, so each interval needs a profile likelihood; "
                f"{len(distinct):,} were asked for, and the limit is {MAX_PROFILES:,}. "
                "Ask for a grid of distances instead."
            )
        for row, reach in zip(distinct, t[first], strict=True):
            if (row.tobytes(), alpha) not in self._profiled:
                self._profiled[row.tobytes(), alpha] = self.profile.interval(row, reach)
        ends = [self._profiled[row.tobytes(), alpha] for row in distinct]
        return np.reshape(ends, (-1, 2))[index.ravel()]

    def profile_table(self, name: str) -> pd.DataFrame:
        """Return the likelihood-ratio statistic at values well past the 95% interval of a term."""
        fit = self.fit
        check_choice("term", name, np.array(fit.names)[fit.estimable].tolist())
        (df,) = fit.covariance.df((row := np.eye(len(fit.names))[k := fit.names.index(name)])[None])
        reach = float(np.minimum(t_quantile(0.001, df), 2 * t_quantile(0.05, df)))
        if fit.of_curve[k]:
            values, roots = self.curves[self._of_curve[k][1]].points(self._of_curve[k][0], reach)
        else:
            values, roots = self.profile.points(row, reach)
        table = pd.DataFrame({"value": values, "statistic": chdtri(1, two_sided(roots, df))})
        return table.drop_duplicates(ignore_index=True)

    def predictor(self, pairs: Rows) -> np.ndarray:
        """Return that of `pairs`, with typical nodes unless named; NaN for an unknown effect."""
        at = self.fit.coefficients
        if at.effects is None or pairs.block.source is None:
            return at.typical.eta(pairs)
        return np.where(pairs.at(at.effects.groups, at.effects.unseen), np.nan, at.eta(pairs))

    def prediction(self, pairs: Rows, labels: pd.Index | None = None) -> PredictionResultsMean:
        """Return the mean for `pairs` with its intervals; if q is unknown, relative to that."""
        fit, link, cov = self.fit, self.fit.family.link, self.fit.covariance
        eta, inverse = self.predictor(pairs), link.inverse if fit.estimable[0] else np.exp
        rows = fit.coefficients.typical.linearize(pairs)[1].times(fit.coefficients.coding)
        eta = eta - (0 if fit.estimable[0] else fit.params[0])
        variance = variances(rows, cov.matrix)
        is_named = fit.model.node_effects and pairs.block.source is not None
        if is_named:
            rows, rest = partial_out(fit, pairs)
            part = np.maximum(variances(rows, cov.matrix), 1e-300)
            variance = np.where(is_finite(eta), part + rest, np.nan)
            df = cov.df(rows) * (1 + np.minimum(rest / part, 1e9)) ** 2
        errors = np.sqrt(np.maximum(variance, 0))

        def limits(alpha: float = 0.05, obs: bool = False) -> np.ndarray:
            if is_named:
                return eta[:, None] + np.outer(t_quantile(alpha, df) * errors, [-1, 1])
            return self.intervals(rows, alpha) + (eta - rows @ fit.params)[:, None]

        linear = SimpleNamespace(predicted_mean=eta, se_mean=errors, conf_int=limits)
        return PredictionResultsMean(
            inverse(eta),
            variance * link.slope(eta) ** 2,
            row_labels=labels,
            linpred=linear,
            link=SimpleNamespace(inverse=inverse),
        )

    @cached_property
    def curves(self) -> list[CurveProfile]:
        """The profile of the decay curve's parameters in each class."""
        term = self.fit.coefficients.curve
        return [CurveProfile(self.fit, term, k) for k in range(len(term.classes))] if term else []

    @cached_property
    def profile(self) -> LinearProfile:
        """The profile of the objective that the fit's own estimator maximises."""
        return LinearProfile(self.fit, own=True)

    @cached_property
    def likelihood_profile(self) -> LinearProfile:
        """The profile of the likelihood on which all estimators are scored."""
        return LinearProfile(self.fit, own=False)

    @property
    def test_profile(self) -> LinearProfile:
        """The profile for tests of terms. Between hubs, the cap on p distorts the likelihood's."""
        fit = self.fit
        if fit.model.node_effects and fit.objective and fit.objective.family is not fit.family:
            return self.profile
        return self.likelihood_profile

    @cached_property
    def _of_curve(self) -> dict[int, tuple[str, int]]:
        """For each coefficient that `curves` give the interval of, its name there and its class."""
        fit, term = self.fit, self.fit.coefficients.curve
        if term is None:
            return {}
        own = zip(np.flatnonzero(fit.of_curve).tolist(), *term.index, strict=True)
        is_alone = fit.is_curve and fit.estimable[0] and len(fit.design.names) == 2
        intercept = {0: ("q", 0)} if is_alone else {}
        return intercept | {k: (term.curve.smooth[j], int(group)) for k, j, group in own}


def t_quantile(alpha: float, df: Values = np.inf) -> np.ndarray:
    """Return the t for a two-sided interval that misses with probability `alpha`."""
    if not isinstance(alpha, Real) or not 0 < alpha < 1:
        raise DataError(f"alpha={alpha!r} must lie between 0 and 1; 0.05 gives a 95% interval.")
    tail = float(alpha) / 2
    return -np.where(np.isinf(df), ndtri(tail), stdtrit(np.minimum(df, 1e15), tail))[()]


def two_sided(statistics: Values, df: Values) -> np.ndarray:
    """Return the p-values of statistics that follow Student's t."""
    return 2 * stdtr(df, -np.abs(statistics))
