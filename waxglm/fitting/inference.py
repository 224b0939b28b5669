"""Intervals, tests and predictions of a fit: Wald's inside, the profile's on a boundary."""

from functools import cached_property
from numbers import Real
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from waxglm.errors import DataError, UndefinedError, check_choice
from waxglm.fitting.design import Predictors
from waxglm.fitting.fit import Fit
from waxglm.fitting.links import LINKS
from waxglm.fitting.profile import NodeProfile, Profile
from waxglm.pairs.blocks import Block

MAX_PROFILES = 2_000


class Inference:
    """What follows from a fit's covariance, computed when first asked for."""

    def __init__(self, fit: Fit) -> None:
        self.fit = fit
        self._profiled: dict[tuple[bytes, float], tuple[float, float]] = {}

    @cached_property
    def wald(self) -> Any:
        """The fit as statsmodels' generic likelihood results."""
        from statsmodels.base.model import LikelihoodModelResults

        model = SimpleNamespace(data=None)
        return LikelihoodModelResults(model, self.fit.params, self.fit.cov, use_t=False)

    @cached_property
    def statistics(self) -> np.ndarray:
        """For each coefficient, a statistic that is standard normal if it is zero."""
        if not self.fit.needs_profile:
            return np.asarray(self.wald.tvalues)
        return np.array([self.profile.signed_root(row) for row in np.eye(len(self.fit.params))])

    def intervals(self, rows: np.ndarray, alpha: float, method: str | None = None) -> np.ndarray:
        """Return the lower and upper limits (columns) of each of ``rows @ params``."""
        z = normal_quantile(alpha)
        check_choice("method", method, [None, "wald", "profile"])
        if method == "wald" or (method is None and not self.fit.needs_profile):
            margin = z * np.sqrt(np.maximum(((rows @ self.fit.cov) * rows).sum(axis=1), 0))
            return (rows @ self.fit.params)[:, None] + np.outer(margin, [-1, 1])
        distinct, index = np.unique(rows, axis=0, return_inverse=True)
        if len(distinct) > MAX_PROFILES:
            raise DataError(
                f"This fit is on a boundary, so each interval needs a profile likelihood; "
                f"{len(distinct):,} were asked for, and the limit is {MAX_PROFILES:,}. "
                "Ask for a grid of distances instead."
            )
        for row in distinct:
            if (row.tobytes(), z) not in self._profiled:
                self._profiled[row.tobytes(), z] = self.profile.interval(row, z)
        ends = [self._profiled[row.tobytes(), z] for row in distinct]
        return np.reshape(ends, (-1, 2))[index.ravel()]

    def profile_table(self, name: str) -> pd.DataFrame:
        """Return the likelihood-ratio statistic at values across the 99.9% interval of a term."""
        check_choice("term", name, self.fit.design.names[0 if self.fit.knows_q else 1 :])
        row, profile = 1.0 * (np.array(self.fit.design.names) == name), self.profile
        (low, high), best = profile.interval(row, normal_quantile(0.001)), row @ profile.params
        values = np.unique([*np.linspace(low, best, 16), *np.linspace(best, high, 16)])
        ratios = np.array([profile.ratio(row[None], value) for value in values])
        return pd.DataFrame({"value": values, "statistic": ratios / profile.inflations(row[None])})

    def chances(self, table: pd.DataFrame, block: Block | None, alpha: float) -> np.ndarray:
        """Return the chance of a link at each row, with its lower and upper limits (columns).

        If q is unknown, they are relative to the chance at distance 0.
        """
        rows, offset = self.predictors(table, block)
        eta = np.column_stack([rows @ self.fit.params, self.intervals(rows, alpha)])
        if not self.fit.knows_q:
            return np.exp(eta - self.fit.params[0])
        return LINKS[self.fit.link].probability(eta + offset[:, None])

    def predictors(self, table: pd.DataFrame, block: Block | None) -> Predictors:
        """Return the predictors for new values of the formula's variables."""
        predictors = self.fit.predictors(table, block)
        if fault := self.fit.design.first_not_finite(predictors):
            row = table.iloc[np.argmax(fault[1])]
            values = ", ".join(f"{name} = {value}" for name, value in row.items())
            raise DataError(
                f"{fault[0]} is infinite or undefined at {values}, so nothing can be predicted "
                "there. Leave such values out."
            )
        return predictors

    @cached_property
    def likelihood_profile(self) -> Profile:
        """The profile of the likelihood on which all estimators are scored."""
        return Profile(self.fit) if self.fit.effects is None else NodeProfile(self.fit)

    @cached_property
    def profile(self) -> Profile:
        """The profile of the likelihood that the fit's own estimator maximises."""
        fit = self.fit
        if fit.estimator == "loglinear":
            raise UndefinedError(
                "loglinear does not maximise a likelihood, so it has no profile. Use glm or mle."
            )
        matched = fit.estimator == "mle" and "s_unbounded" not in fit.details
        if matched and fit.observed.route != "lengths":
            return Profile(fit, poisson=True)
        return self.likelihood_profile


def normal_quantile(alpha: float) -> float:
    """Return the z for a two-sided interval that misses with chance `alpha`."""
    if not isinstance(alpha, Real) or not 0 < alpha < 1:
        raise DataError(f"alpha={alpha!r} must lie between 0 and 1; 0.05 gives a 95% interval.")
    return float(-ndtri(alpha / 2))
