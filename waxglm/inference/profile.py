"""The profile likelihood: intervals and tests that hold on a boundary too."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import brentq

from waxglm.fit.covariance import variances, vcov
from waxglm.fit.lengths import LengthLikelihood
from waxglm.fit.likelihood import Likelihood
from waxglm.fit.solver import Penalty, Point
from waxglm.model.fit import Fit
from waxglm.predictor.predictor import Coefficients
from waxglm.refusals import refusal

# On a long route, the search along the profile runs on about this many of its pairs.
_STAND_IN_PAIRS = 50_000


class Quantity(NamedTuple):
    """Some functions of a likelihood's vector, and their derivatives (rows)."""

    values: Callable[[np.ndarray], np.ndarray]
    rows: Callable[[np.ndarray], np.ndarray]


class Profile:
    """The profile of any `Quantity` under a `likelihood`, whose maximum is near the `start`.

    A quantity is not fixed, which would need a feasible start for every value. It is drawn towards
    a target by a quadratic penalty of some `width`. Wherever it comes to rest is exactly on the
    profile, and if a bound holds it back, that is the end of the interval.
    """

    def __init__(self, likelihood: Likelihood, start: np.ndarray) -> None:
        self.likelihood, self._start = likelihood, start

    @cached_property
    def top(self) -> Point:
        """The maximum."""
        return self.likelihood.maximize(self.likelihood.start(self._start))

    def pulled(
        self,
        quantity: Quantity,
        target: np.ndarray | float,
        width: float,
        start: np.ndarray,
        exactly: bool = False,
    ) -> tuple[np.ndarray, float]:
        """Return where the penalty brings the vector, and twice the log-likelihood lost there."""
        penalty = Penalty(
            lambda v: (quantity.values(v) - target) / width, lambda v: quantity.rows(v) / width
        )
        best = (self.likelihood if exactly else self._stand_in).maximize(start, penalty)
        return best.vector, 2 * max(self.top.value - best.value, 0)

    def limit(
        self,
        quantity: Quantity,
        reach: float,
        step: float,
        width: float,
        tolerance: float,
        most: float = np.inf,
        end: float = np.inf,
    ) -> tuple[float, np.ndarray]:
        """Return the value of one quantity whose signed root is `reach`, and the vector there.

        The target moves by `step`, and then by at `most` so much, until it is past that; the value
        is infinite if it passes the `end` first. `tolerance` is a share of the first step.
        """
        side, vector, first = np.sign(reach), self.top.vector, step
        target = at = float(quantity.values(vector)[0])

        @cache
        def point(target: float) -> tuple[float, float, np.ndarray]:
            nonlocal vector
            vector, ratio = self.pulled(quantity, target, width, vector)
            return np.sqrt(ratio) - abs(reach), float(quantity.values(vector)[0]), vector

        near, short = target, -abs(reach)
        while (found := point(target := target + side * step))[0] < -tolerance * abs(reach):
            if side * found[1] > end:
                return side * np.inf, vector
            if side * (found[1] - at) < 1e-3 * step:
                return found[1:]
            wanted = -1.02 * found[0] * step / max(found[0] - short, 1e-12)
            near, short, at = target, *found[:2]
            step = min(max(wanted, 0.02 * first), 2 * step, most)
            target = np.clip(target, at - 10 * width, at + 10 * width)
        if found[0] > tolerance * abs(reach):
            target = brentq(
                lambda t: short if t == near else point(t)[0], near, target, xtol=tolerance * first
            )
        return point(target)[1:]

    def trace(self, quantity: Quantity, ends: tuple[float, float], count: int = 15) -> np.ndarray:
        """Return values of one quantity, `count` towards each of the `ends`, and their roots."""
        points = [(centre := float(quantity.values(self.top.vector)[0]), 0.0)]
        for end in ends:
            vector, width = self.top.vector, min(abs(end - centre), 3) / 100
            for target in np.linspace(centre, end, count + 1)[1:] if width else ():
                vector, ratio = self.pulled(quantity, target, width, vector)
                points.append(
                    (float(quantity.values(vector)[0]), np.sign(end - centre) * np.sqrt(ratio))
                )
        return np.array(sorted(points)).T

    @cached_property
    def _stand_in(self) -> Likelihood:
        return self.likelihood.near(self.top.vector, _STAND_IN_PAIRS)


class LinearProfile(Profile):
    """The profile of linear combinations (`rows`) of the coefficients; any curve is linearised.

    That of the estimator's `own` objective moves with any correction for bias. The other is that of
    the likelihood on which all estimators are scored.
    """

    def __init__(self, fit: Fit, own: bool) -> None:
        if fit.model.connected is not None:
            raise refusal("the likelihood with connected=True")
        likelihood = (
            fit.objective if own else fit.model.likelihood(fit.route, fit.maximum.predictor)
        )
        if likelihood is None:
            raise refusal("a profile of loglinear")
        at = (
            fit.maximum
            if likelihood.predictor is fit.maximum.predictor and likelihood.family is fit.family
            else fit.coefficients
        )
        predictor = at.predictor.linearized(at.vector)
        # With effects, this keeps p < 1 through rounding.
        super().__init__(
            replace(likelihood, predictor=predictor),
            predictor.raised(at.vector, -1e-9 if at.effects else 0),
        )
        self._fit, self._jacobian, self._basis = fit, predictor.report(at.vector)[1], at.basis
        self._origin = (fit.params if own else at.params) - self._jacobian @ at.vector
        self._rest: np.ndarray | None = None

    @cached_property
    def params(self) -> np.ndarray:
        """The coefficients at the top of the profile."""
        at_boundary = self._fit.coefficients.at_boundary
        return self._fit.params if at_boundary else self._origin + self._jacobian @ self.top.vector

    def inflations(self, rows: np.ndarray, at_null: bool = False) -> np.ndarray:
        """Return the eigenvalues of the variance of `rows` relative to what the likelihood implies.

        A likelihood ratio divided by them follows the fit's covariance. For lengths they depend
        on the parameters, and are taken at the maximum, or `at_null`.
        """
        fit, likelihood, cov, inverse = (
            self._fit,
            self.likelihood,
            self._fit.covariance,
            np.linalg.inv(self._basis),
        )
        if isinstance(likelihood, LengthLikelihood):
            at = Coefficients(
                likelihood.predictor,
                likelihood.start(self.top.vector, False) if at_null else self.top.vector,
            )
            cov = vcov(likelihood.equations(at, fit.cov_type), fit.cov_type)
        reference = cov.nominal if likelihood.family is fit.family else cov.implied
        free = cov.inflations(rows, reference)
        if at_null or not fit.needs_profile or np.isnan(cov.matrix).any():
            return free
        # On a boundary, what hubs would do to the intercept goes into the other terms instead.
        along = null_space(likelihood.limits.binding(self.top.vector))
        units = rows @ self._basis / np.linalg.norm(rows @ self._basis, axis=1, keepdims=True)
        if not along.size or np.linalg.matrix_rank(units @ along, 1e-6) < len(rows):
            return free
        information = np.linalg.inv(
            inverse @ (cov.model if likelihood.family is fit.family else reference) @ inverse.T
        )
        onto = along @ np.linalg.solve(along.T @ information @ along, along.T @ information)
        return max(free, cov.inflations(units @ onto @ inverse, reference), key=sum)

    def interval(self, row: np.ndarray, z: float) -> tuple[float, float]:
        """Return the values of ``row @ params`` whose signed root ratio is within `z`."""
        if not row.any():
            return 0.0, 0.0
        (quantity, (spread,)), reach = (
            self._quantity(row[None]),
            z * np.sqrt(self.inflations(row[None])[0]),
        )
        moves = np.array(
            [self.limit(quantity, side * reach, reach, 0.03, 1e-6)[0] for side in (-1, 1)]
        )
        low, high = row @ self.params + moves * spread * (abs(moves) > 1e-9)
        return float(low), float(high)

    def points(self, row: np.ndarray, z: float) -> tuple[np.ndarray, np.ndarray]:
        """Return values of ``row @ params`` across the `interval`, and the signed root at each."""
        (quantity, (spread,)), best = self._quantity(row[None]), row @ self.params
        inflation = self.inflations(row[None])[0]
        if self._fit.coefficients.at_boundary or not self.likelihood.route.is_long:
            low, high = (np.array(self.interval(row, z)) - best) / spread
            values, roots = self.trace(quantity, (low, high))
        else:  # The signed root is all but a line, so two points on each side will do.
            reach = 1.05 * z * np.sqrt(row @ self._fit.covariance.matrix @ row) / spread
            values, known = np.linspace(-reach, reach, 31), self.trace(quantity, (-reach, reach), 2)
            roots = np.polyval(np.polyfit(known[0], known[1], 4), values)
        return best + spread * values, roots / np.sqrt(inflation)

    def ratio(
        self, rows: np.ndarray, values: np.ndarray | float = 0.0, exactly: bool = False
    ) -> float:
        """Return twice the log-likelihood lost by requiring ``rows @ params == values``.

        On a long route it is good to a few parts in a thousand, unless it is wanted `exactly`.
        """
        (quantity, spreads), vector, forces = self._quantity(rows), self.top.vector, []
        targets = (values - rows @ self.params) / spreads
        for width in (0.03, 0.003) if self._fit.model.node_effects else (1, 0.1, 0.01, 0.001):
            vector, ratio = self.pulled(quantity, targets, width, vector)
            forces.append(np.linalg.norm(quantity.values(vector) - targets) / width**2)
        # The penalty's force settles at the profile's slope, which covers the last sliver.
        # If it keeps growing instead, the values are impossible.
        if not forces[-1] < 3 * forces[-2] + 1e-3:
            return np.inf
        if exactly and self._stand_in is not self.likelihood:
            vector, ratio = self.pulled(
                quantity, targets, width, self.likelihood.start(vector), True
            )
        return float(ratio + 2 * np.sum((quantity.values(vector) - targets) ** 2) / width**2)

    def near(self, row: np.ndarray, value: float) -> tuple[float, float, float]:
        """Return a point of the profile near a `value`: where it is, its ratio, and its slope."""
        (quantity, (spread,)), width = self._quantity(row[None]), 0.03
        target, start = (
            (value - row @ self.params) / spread,
            self.top.vector if self._rest is None else self._rest,
        )
        self._rest, ratio = self.pulled(quantity, target, width, start)
        gap = target - quantity.values(self._rest)[0]
        return value - gap * spread, ratio, 2 * gap / width**2 / spread

    def signed_root(self, row: np.ndarray, value: float = 0.0) -> float:
        """Return a statistic that follows Student's t if ``row @ params == value``."""
        ratio = self.ratio(row[None], value) / self.inflations(row[None])[0]
        return float(np.sign(row @ self.params - value) * np.sqrt(ratio))

    def _quantity(self, rows: np.ndarray) -> tuple[Quantity, np.ndarray]:
        """Return the combinations' distances from the top in rough standard errors, and those."""
        spreads = np.linalg.norm(rows @ self._basis, axis=1) / np.sqrt(self.likelihood.scale)
        if self._fit.of_curve.any():  # A curve's coordinates are not scaled over the edges.
            spreads = np.fmax(np.sqrt(variances(rows, self._fit.covariance.model)), 1e-3 * spreads)
        directions = rows @ self._jacobian / spreads[:, None]
        return Quantity(lambda v: directions @ (v - self.top.vector), lambda v: directions), spreads
