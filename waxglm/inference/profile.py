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
from waxglm.pairs import Values
from waxglm.predictor.predictor import Coefficients
from waxglm.refusals import refusal


class Quantity(NamedTuple):
    """Some functions of a likelihood's vector, and their derivatives (rows)."""

    values: Callable[[np.ndarray], np.ndarray]
    rows: Callable[[np.ndarray], np.ndarray]


class Profile:
    """The profile of any `Quantity` under a `likelihood`, whose maximum is near the `start`.

    A quantity is not fixed, which would need a feasible start for every value. It is drawn towards
    a target by a quadratic penalty of some `width`. Wherever it comes to rest is exactly on the
    profile, and if a bound holds it back, that is the end of the interval. On a long route, that
    search runs on about `size` of the pairs.
    """

    enough = np.inf  # See `Penalty`.

    def __init__(self, likelihood: Likelihood, start: np.ndarray, size: float = 50_000) -> None:
        self.likelihood, self._start, self._size = likelihood, start, size

    @cached_property
    def optimum(self) -> Point:
        """The maximum."""
        return self.likelihood.maximize(self.likelihood.start(self._start))

    def penalized(
        self, quantity: Quantity, target: Values, width: float, start: np.ndarray
    ) -> tuple:
        """Return where the penalty brings the vector, and twice the log-likelihood lost there."""
        values, rows = quantity
        penalty = Penalty(
            lambda v: (values(v) - target) / width, lambda v: rows(v) / width, self.enough
        )
        best = self._stand_in.maximize(start, penalty)
        return best.vector, 2 * max(self.optimum.value - best.value, 0)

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
        side, vector, first = np.sign(reach), self._inside, step
        target = at = float(quantity.values(vector)[0])

        @cache
        def point(target: float) -> tuple[float, float, np.ndarray]:
            nonlocal vector
            rest, ratio = self.penalized(quantity, target, width, vector)
            if ratio < 2 * reach**2:  # From far beyond, the way back is slow.
                vector = rest
            return np.sqrt(ratio) - abs(reach), float(quantity.values(rest)[0]), rest

        near, short = target, -abs(reach)
        while (found := point(target := target + side * step))[0] < -tolerance * abs(reach):
            if side * found[1] > end:
                return side * np.inf, vector
            if side * (found[1] - at) < 1e-3 * step:
                return found[1:]
            wanted = -1.02 * found[0] * step / max(found[0] - short, 1e-12)
            near, short, at = target, *found[:2]
            step = min(max(wanted, 0.02 * first), 2 * step, most)
        if found[0] > tolerance * abs(reach):
            gap = lambda t: short if t == near else point(t)[0]  # noqa: E731
            target = brentq(gap, near, target, xtol=tolerance * first)
        return point(target)[1:]

    def trace(self, quantity: Quantity, ends: tuple[float, float], count: int = 15) -> np.ndarray:
        """Return values of one quantity, `count` towards each of the `ends`, and their roots."""
        points = [(centre := float(quantity.values(self.optimum.vector)[0]), 0.0)]
        for end in ends:
            vector, width = self.optimum.vector, min(abs(end - centre), 3) / 100
            for target in np.linspace(centre, end, count + 1)[1:] if width else ():
                vector, ratio = self.penalized(quantity, target, width, vector)
                root = np.sign(end - centre) * np.sqrt(ratio)
                points.append((float(quantity.values(vector)[0]), root))
        return np.array(sorted(points)).T

    @cached_property
    def _inside(self) -> np.ndarray:
        """The optimum, with any curve drawn back from a limit, where it has no derivatives."""
        predictor, vector = self.likelihood.predictor, self.optimum.vector
        far = predictor.is_curved & (abs(vector[: predictor.size]) > 8)
        if not len(rows := np.eye(len(far))[far]):
            return vector
        return self.penalized(Quantity(rows.__matmul__, lambda _: rows), 0.0, 30, vector)[0]

    @cached_property
    def _stand_in(self) -> Likelihood:
        return self.likelihood.near(self.optimum.vector, self._size)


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
        is_scored = (
            likelihood.predictor is fit.maximum.predictor and likelihood.family is fit.family
        )
        at = fit.maximum if is_scored else fit.coefficients
        predictor = at.predictor.linearized(at.vector)
        # With effects, this keeps p < 1 through rounding.
        start = predictor.raised(at.vector, -1e-9 if at.effects else 0)
        super().__init__(replace(likelihood, predictor=predictor), start)
        self._fit, self._jacobian, self._basis = fit, predictor.report(at.vector)[1], at.basis
        self._origin = (fit.params if own else at.params) - self._jacobian @ at.vector
        self._rest: np.ndarray | None = None

    @cached_property
    def params(self) -> np.ndarray:
        """The coefficients at the top of the profile."""
        at_boundary = self._fit.coefficients.at_boundary
        return (
            self._fit.params if at_boundary else self._origin + self._jacobian @ self.optimum.vector
        )

    def inflations(self, rows: np.ndarray, at_null: bool = False) -> np.ndarray:
        """Return the eigenvalues of the variance of `rows` relative to what the likelihood implies.

        A likelihood ratio divided by them follows the fit's covariance. For lengths they depend
        on the parameters, and are taken at the maximum, or `at_null`.
        """
        fit, likelihood, cov = self._fit, self.likelihood, self._fit.covariance
        if isinstance(likelihood, LengthLikelihood):
            vector = (
                likelihood.start(self.optimum.vector, False) if at_null else self.optimum.vector
            )
            at = Coefficients(likelihood.predictor, vector)
            cov = vcov(likelihood.equations(at))
        reference = cov.nominal if likelihood.family is fit.family else cov.implied
        free = cov.inflations(rows, reference)
        if at_null or not fit.needs_profile or np.isnan(cov.matrix).any():
            return free
        # On a boundary, what hubs would do to the intercept goes into the other terms instead.
        along = null_space(likelihood.limits.binding(self.optimum.vector))
        units = rows @ self._basis / np.linalg.norm(rows @ self._basis, axis=1, keepdims=True)
        if not along.size or np.linalg.matrix_rank(units @ along, 1e-6) < len(rows):
            return free
        inverse = np.linalg.inv(self._basis)
        model = cov.model if likelihood.family is fit.family else reference
        information = np.linalg.inv(inverse @ model @ inverse.T)
        onto = along @ np.linalg.solve(along.T @ information @ along, along.T @ information)
        return max(free, cov.inflations(units @ onto @ inverse, reference), key=sum)

    def interval(self, row: np.ndarray, z: float) -> tuple[float, float]:
        """Return the values of ``row @ params`` whose signed root ratio is within `z`."""
        if not row.any():
            return 0.0, 0.0
        (quantity, (spread,)) = self._quantity(row[None])
        reach = z * np.sqrt(self.inflations(row[None])[0])
        moves = np.array(
            [self.limit(quantity, end, reach, 0.03, 1e-6)[0] for end in (-reach, reach)]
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

    def ratio(self, rows: np.ndarray, values: Values = 0.0, exactly: bool = False) -> float:
        """Return twice the log-likelihood lost by requiring ``rows @ params == values``.

        On a long route it is good to a few parts in a thousand, unless it is wanted `exactly`.
        """
        (quantity, spreads), vector, forces = self._quantity(rows), self.optimum.vector, []
        targets = (values - rows @ self.params) / spreads
        for width in (0.03, 0.003) if self._fit.model.node_effects else (1, 0.1, 0.01, 0.001):
            vector, ratio = self.penalized(quantity, targets, width, vector)
            forces.append(np.linalg.norm(quantity.values(vector) - targets) / width**2)
        # The penalty's force settles at the profile's slope, which covers the last sliver.
        # If it keeps growing instead, the values are impossible.
        if not forces[-1] < 3 * forces[-2] + 1e-3:
            return np.inf
        if exactly and self._stand_in is not self.likelihood:
            whole = Profile(self.likelihood, self._start, np.inf)
            whole.optimum = self.optimum
            vector, ratio = whole.penalized(quantity, targets, width, self.likelihood.start(vector))
        return float(ratio + 2 * np.sum((quantity.values(vector) - targets) ** 2) / width**2)

    def near(self, row: np.ndarray, value: float) -> tuple[float, float, float]:
        """Return a point of the profile near a `value`: where it is, its ratio, and its slope."""
        (quantity, (spread,)), width = self._quantity(row[None]), 0.03
        target = (value - row @ self.params) / spread
        start = self.optimum.vector if self._rest is None else self._rest
        self._rest, ratio = self.penalized(quantity, target, width, start)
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
        return Quantity(
            lambda v: directions @ (v - self.optimum.vector), lambda v: directions
        ), spreads
