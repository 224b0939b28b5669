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


class Inference(Fit):
    """A fit with its intervals and tests, each computed when it is first asked for."""

    @cached_property
    def _profiled(self) -> dict[tuple, tuple[float, float]]:
        return {}

    @cached_property
    def statistics(self) -> np.ndarray:
        """For each coefficient, a statistic that follows Student's t if it is zero.

        A decay curve's have none, since the log of a scale is 0 at one unit, whatever that is.
        """
        rows = np.eye(len(self.params))
        if not self.needs_profile:
            return np.where(self.of_curve, np.nan, self.params / self.errors)
        roots = [np.nan if row @ self.of_curve else self.profile.signed_root(row) for row in rows]
        return np.array(roots)

    def term_intervals(self, alpha: float, method: str | None) -> np.ndarray:
        """Return the limits of the coefficients."""
        rows = np.eye(len(self.params))
        own = {} if method == "wald" else self._of_curve
        ends, others = np.empty((len(rows), 2)), [k for k in range(len(rows)) if k not in own]
        ends[others] = self.intervals(rows[others], alpha, method)
        for k, (name, group) in own.items():
            ends[k] = self.curve_interval(name, group, alpha)
            ends[k] *= 1 if k else self.design.stretch
        return np.minimum(ends, self.ceilings[:, None])

    def curve_interval(self, name: str, group: int, alpha: float) -> tuple[float, float]:
        """Return the limits of the log of a quantity of `CurveProfile`."""
        if (key := (name, group, alpha)) not in self._profiled:
            quantile = lambda row: t_quantile(alpha, self.covariance.df(row[None]))[0]  # noqa: E731
            self._profiled[key] = self.curves[group].interval(name, quantile)
        return self._profiled[key]

    def intervals(self, rows: np.ndarray, alpha: float, method: str | None = None) -> np.ndarray:
        """Return the lower and upper limits (columns) of each of ``rows @ params``."""
        t = t_quantile(alpha, self.covariance.df(rows))
        check_choice("method", method, [None, "wald", "profile"])
        if method == "wald" or (method is None and not self.needs_profile):
            margin = t * np.sqrt(np.maximum(variances(rows, self.covariance.matrix), 0))
            return (rows @ self.params)[:, None] + np.outer(margin, [-1, 1])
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
        check_choice("term", name, np.array(self.names)[self.estimable].tolist())
        row = np.eye(len(self.names))[k := self.names.index(name)]
        (df,) = self.covariance.df(row[None])
        reach = float(np.minimum(t_quantile(0.001, df), 2 * t_quantile(0.05, df)))
        if self.of_curve[k]:
            values, roots = self.curves[self._of_curve[k][1]].points(self._of_curve[k][0], reach)
        else:
            values, roots = self.profile.points(row, reach)
        table = pd.DataFrame({"value": values, "statistic": chdtri(1, two_sided(roots, df))})
        return table.drop_duplicates(ignore_index=True)

    def predictor(self, pairs: Rows) -> np.ndarray:
        """Return that of `pairs`, with typical nodes unless named; NaN for an unknown effect."""
        at = self.coefficients
        if at.effects is None or pairs.block.source is None:
            return at.typical.eta(pairs)
        return np.where(pairs.at(at.effects.groups, at.effects.unseen), np.nan, at.eta(pairs))

    def prediction(self, pairs: Rows, labels: pd.Index | None = None) -> PredictionResultsMean:
        """Return the mean for `pairs` with its intervals; if q is unknown, relative to that."""
        link, cov = self.family.link, self.covariance
        eta, inverse = self.predictor(pairs), link.inverse if self.estimable[0] else np.exp
        rows = self.coefficients.typical.linearize(pairs)[1].times(self.coefficients.coding)
        eta = eta - (0 if self.estimable[0] else self.params[0])
        variance = variances(rows, cov.matrix)
        is_named = self.model.node_effects and pairs.block.source is not None
        if is_named:
            rows, rest = partial_out(self, pairs)
            part = np.maximum(variances(rows, cov.matrix), 1e-300)
            variance = np.where(is_finite(eta), part + rest, np.nan)
            df = cov.df(rows) * (1 + np.minimum(rest / part, 1e9)) ** 2
        errors = np.sqrt(np.maximum(variance, 0))

        def limits(alpha: float = 0.05, obs: bool = False) -> np.ndarray:
            if is_named:
                return eta[:, None] + np.outer(t_quantile(alpha, df) * errors, [-1, 1])
            return self.intervals(rows, alpha) + (eta - rows @ self.params)[:, None]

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
        term = self.coefficients.curve
        return [CurveProfile(self, term, k) for k in range(len(term.classes))] if term else []

    @cached_property
    def profile(self) -> LinearProfile:
        """The profile of the objective that the fit's own estimator maximises."""
        return LinearProfile(self, own=True)

    @cached_property
    def likelihood_profile(self) -> LinearProfile:
        """The profile of the likelihood on which all estimators are scored."""
        return LinearProfile(self, own=False)

    @property
    def test_profile(self) -> LinearProfile:
        """The profile for tests of terms. Between hubs, the cap on p distorts the likelihood's."""
        if self.model.node_effects and self.objective and self.objective.family is not self.family:
            return self.profile
        return self.likelihood_profile

    @cached_property
    def _of_curve(self) -> dict[int, tuple[str, int]]:
        """For each coefficient that `curves` give the interval of, its name there and its class."""
        term = self.coefficients.curve
        if term is None:
            return {}
        own = zip(np.flatnonzero(self.of_curve).tolist(), *term.index, strict=True)
        is_alone = self.is_curve and self.estimable[0] and len(self.design.names) == 2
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
