"""Intervals, tests and predictions of a fit: Wald's inside, the profile's on a boundary."""

from functools import cached_property
from numbers import Real
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtri, ndtri, stdtr, stdtrit
from statsmodels.base._prediction_inference import PredictionResultsMean
from statsmodels.base.model import LikelihoodModelResults

from waxglm.errors import DataError, check_choice
from waxglm.inference.curve_profile import CurveProfile
from waxglm.inference.fit import Fit
from waxglm.inference.named import beside_effects
from waxglm.inference.profile import Profile
from waxglm.model.effects import HUGE
from waxglm.pairs.rows import Chunk

MAX_PROFILES = 2_000


class Inference:
    """What follows from a fit's covariance, computed when first asked for."""

    def __init__(self, fit: Fit) -> None:
        self.fit = fit
        self._profiled: dict[tuple[bytes, float], tuple[float, float]] = {}

    @cached_property
    def wald(self) -> Any:
        """The fit as statsmodels' generic likelihood results."""
        results = LikelihoodModelResults(
            self.fit.model, self.fit.reported, self.fit.cov, use_t=False
        )
        results.df_resid = max(self.fit.meta.n_pairs - len(self.fit.params), 1)
        return results

    @cached_property
    def statistics(self) -> np.ndarray:
        """For each coefficient, a statistic that follows Student's t if it is zero.

        A decay curve's have none, since the log of a scale is 0 at one unit, whatever that is.
        """
        own, rows = self.fit.design.of_curve, np.eye(len(self.fit.params))
        if not self.fit.needs_profile:
            return np.where(own, np.nan, self.wald.tvalues)
        return np.array([np.nan if row @ own else self.profile.signed_root(row) for row in rows])

    def term_intervals(self, alpha: float, method: str | None) -> np.ndarray:
        """Return the limits of the coefficients as they are reported."""
        fit, rows = self.fit, np.eye(len(self.fit.params))
        ends, names = np.empty((len(rows), 2)), {}
        if fit.design.tangent and method != "wald":
            names = {int(k): fit.design.names[k][4:-1] for k in np.flatnonzero(fit.design.of_curve)}
            names |= {0: "q"} if fit.is_curve and fit.observed.knows_q else {}
        others = [k for k in range(len(rows)) if k not in names]
        ends[others] = self.intervals(rows[others], alpha, method) + fit.design.origin[others, None]
        for k, name in names.items():
            ends[k] = np.multiply(self.curve_interval(name, alpha), 1 if k else fit.family.stretch)
        return np.minimum(ends, fit.ceilings[:, None])

    def curve_interval(self, name: str, alpha: float) -> tuple[float, float]:
        """Return the limits of the log of a quantity of `CurveProfile`."""
        if (key := (name.encode(), alpha)) not in self._profiled:
            degrees = self.fit.covariance.degrees
            self._profiled[key] = self.curve_profile.interval(
                name, lambda row: t_quantile(alpha, degrees(row[None]))[0]
            )
        return self._profiled[key]

    def intervals(self, rows: np.ndarray, alpha: float, method: str | None = None) -> np.ndarray:
        """Return the lower and upper limits (columns) of each of ``rows @ params``."""
        t = t_quantile(alpha, self.fit.covariance.degrees(rows))
        check_choice("method", method, [None, "wald", "profile"])
        if method == "wald" or (method is None and not self.fit.needs_profile):
            margin = t * np.sqrt(np.maximum(((rows @ self.fit.cov) * rows).sum(axis=1), 0))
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
        check_choice("term", name, self.fit.design.names[0 if self.fit.observed.knows_q else 1 :])
        row = 1.0 * (np.array(self.fit.design.names) == name)
        (degrees,) = self.fit.covariance.degrees(row[None])
        reach = min(t_quantile(0.001, degrees), 2 * t_quantile(0.05, degrees))
        if row @ self.fit.design.of_curve:
            values, roots = self.curve_profile.points(name[4:-1], reach)
            table = {"value": values, "statistic": chdtri(1, two_sided(roots, degrees))}
            return pd.DataFrame(table).drop_duplicates(ignore_index=True)
        profile = self.profile
        values, ratios = profile.trace(row, reach)
        pvalues = two_sided(np.sqrt(ratios / profile.inflations(row[None])), degrees)
        return pd.DataFrame({"value": values, "statistic": chdtri(1, pvalues)})

    def prediction(self, pairs: Chunk, labels: Any = None) -> PredictionResultsMean:
        """Return the mean for `pairs`, with its intervals; unless named, their nodes are typical.

        If q is unknown, they are relative to the probability at distance 0.
        """
        fit, family = self.fit, self.fit.model.family
        rows, offset = pairs.x.times(fit.design.coding), pairs.offset
        inverse: Any = family.mean
        if not fit.observed.knows_q:
            offset, inverse = offset - fit.params[0], np.exp
        eta, variance = rows @ fit.params + offset, ((rows @ fit.cov) * rows).sum(axis=1)

        def limits(alpha: float) -> np.ndarray:
            return self.intervals(rows, alpha) + np.reshape(offset, (-1, 1))

        if (effects := fit.effects) is not None and pairs.block.source is not None:
            eta = fit.coefficients.eta(pairs)
            eta = np.where(pairs.at_ends(1.0 * effects.unseen, effects.shift) > 0, np.nan, eta)
            rows, rest = beside_effects(fit, pairs)
            part = np.maximum(((rows @ fit.cov) * rows).sum(axis=1), 1e-300)
            variance = np.where(abs(eta) < HUGE / 2, part + rest, np.nan)
            errors, degrees = (
                np.sqrt(variance),
                fit.covariance.degrees(rows) * (1 + np.minimum(rest / part, 1e9)) ** 2,
            )

            def limits(alpha: float) -> np.ndarray:
                return eta[:, None] + np.outer(t_quantile(alpha, degrees) * errors, [-1, 1])

        linear = SimpleNamespace(
            predicted_mean=eta,
            se_mean=np.sqrt(np.maximum(variance, 0)),
            conf_int=lambda alpha=0.05, obs=False: limits(alpha),
        )
        variance = variance * family.mean_slope(eta) ** 2
        link = SimpleNamespace(inverse=inverse)
        return PredictionResultsMean(
            inverse(eta), variance, row_labels=labels, linpred=linear, link=link
        )

    @cached_property
    def curve_profile(self) -> CurveProfile:
        """The profile of a decay curve's parameters."""
        return CurveProfile(self.fit)

    @cached_property
    def likelihood_profile(self) -> Profile:
        """The profile of the likelihood on which all estimators are scored."""
        return Profile(self.fit, self.fit.model.likelihood(self.fit.route), own=False)

    @property
    def test_profile(self) -> Profile:
        """The profile for tests of terms. Between hubs, the cap on p distorts the likelihood's."""
        return self.profile if self.fit.model.by_counts else self.likelihood_profile

    @cached_property
    def profile(self) -> Profile:
        """The profile of the likelihood that the fit's own estimator maximises."""
        fit = self.fit
        return Profile(fit, fit.model.own_likelihood(fit.route, fit.details), own=True)


def t_quantile(alpha: float, degrees: Any = np.inf) -> Any:
    """Return the t for a two-sided interval that misses with probability `alpha`."""
    if not isinstance(alpha, Real) or not 0 < alpha < 1:
        raise DataError(f"alpha={alpha!r} must lie between 0 and 1; 0.05 gives a 95% interval.")
    tail = float(alpha) / 2
    return -np.where(np.isinf(degrees), ndtri(tail), stdtrit(np.minimum(degrees, 1e15), tail))[()]


def two_sided(statistics: Any, degrees: Any) -> Any:
    """Return the p-values of statistics that follow Student's t."""
    return 2 * stdtr(degrees, -np.abs(statistics))
