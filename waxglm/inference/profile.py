"""The profile likelihood: intervals and tests that hold on a boundary too."""

from functools import cached_property

import numpy as np
from scipy.interpolate import CubicHermiteSpline
from scipy.linalg import null_space
from scipy.optimize import brentq

from waxglm.errors import UndefinedError
from waxglm.inference.covariance import covariance, sandwich
from waxglm.inference.fit import Fit
from waxglm.model.existence import starting_point
from waxglm.model.lengths import LengthLikelihood
from waxglm.model.likelihood import Likelihood
from waxglm.model.solver import Penalty, Point

# On a long route, the search along the profile runs on about this many of its pairs.
_STAND_IN_PAIRS = 50_000


class Profile:
    """The profile likelihood of linear combinations (`rows`) of a fit's coefficients.

    A combination is not fixed, which would need a feasible start for every value. It is drawn
    towards a target by a quadratic penalty. Wherever it comes to rest is exactly on the profile,
    and if a bound holds it back, that is the end of the interval.

    If the likelihood is the fit's `own`, the profile moves with any correction for bias.
    """

    def __init__(self, fit: Fit, likelihood: Likelihood, own: bool) -> None:
        self._fit, self.likelihood, predictor = fit, likelihood, likelihood.predictor
        self._to_params = predictor.basis @ predictor.to_theta
        if fit.model.connected is not None:
            raise UndefinedError(
                "A fit with connected=True knows its likelihood only by simulation, so it has no "
                "profile and no likelihood-ratio tests. Use conf_int(), t_test or wald_test."
            )
        is_top = likelihood.family == fit.model.family and fit.uncorrected.design is fit.design
        self._start = fit.uncorrected if is_top else fit.coefficients
        self._shift = own * (fit.params - self._start.params)

    @property
    def top(self) -> float:
        """The greatest log-likelihood."""
        return self._best.value

    @property
    def params(self) -> np.ndarray:
        """The coefficients at the top of the profile."""
        if self._fit.at_boundary:
            return self._fit.params
        return self._to_params @ self._best.vector + self._shift

    def inflations(self, rows: np.ndarray, at_null: bool = False) -> np.ndarray:
        """Return the eigenvalues of the variance of `rows` relative to what the likelihood implies.

        A likelihood ratio divided by them follows the fit's covariance. For lengths they depend
        on the parameters, and are taken at the maximum, or `at_null`.
        """
        fit, likelihood, basis = self._fit, self.likelihood, self.likelihood.predictor.basis
        cov = fit.covariance
        if isinstance(likelihood, LengthLikelihood):
            vector = None if at_null else self._best.vector
            variation = likelihood.variation_at(vector, fit.cov_type == "dyadic")
            implied = sandwich(basis, variation.bread, variation.bread, None)
            cov = covariance(basis, variation)._replace(model=implied)
        elif likelihood.family != fit.model.family and cov.implied is not None:
            cov = cov._replace(model=cov.implied)
        free = cov.inflations(rows)
        if at_null or not fit.needs_profile or np.isnan(cov.matrix).any():
            return free
        # On a boundary, what hubs would do to the intercept goes into the other terms instead.
        along = null_space(likelihood.limits.binding(self._best.vector))
        inverse = np.linalg.inv(basis)
        information = np.linalg.inv(inverse @ cov.model @ inverse.T)
        onto = along @ np.linalg.solve(along.T @ information @ along, along.T @ information)
        units = rows @ basis / np.linalg.norm(rows @ basis, axis=1, keepdims=True)
        if not along.size or np.linalg.matrix_rank(units @ along, 1e-6) < len(rows):
            return free
        return max(free, cov.inflations(units @ onto @ inverse), key=sum)

    def interval(self, row: np.ndarray, z: float) -> tuple[float, float]:
        """Return the values of ``row @ params`` whose signed root ratio is within `z`."""
        if not row.any():
            return 0.0, 0.0
        reach = z * np.sqrt(self.inflations(row[None])[0])
        return self._end(row, -reach), self._end(row, reach)

    def trace(self, row: np.ndarray, z: float) -> tuple[np.ndarray, np.ndarray]:
        """Return values of ``row @ params`` across the `interval`, and the ratio at each."""
        best = row @ self.params
        if self._fit.at_boundary or not self.likelihood.route.is_long:
            low, high = self.interval(row, z)
            values = np.unique([*np.linspace(low, best, 16), *np.linspace(best, high, 16)])
            return values, np.array([self.ratio(row[None], value) for value in values])
        # The signed root is all but a line, so two points with their slopes will do.
        reach = 1.05 * z * np.sqrt(row @ self._fit.cov @ row)
        (low, first, fall), (high, last, rise) = (
            self.near(row, best + each) for each in (-reach, reach)
        )
        roots = np.sqrt([first, last]) * [-1, 1]
        slopes = [fall / roots[0] / 2, np.diff(roots)[0] / (high - low), rise / roots[1] / 2]
        values = np.unique([*np.linspace(low, best, 16), *np.linspace(best, high, 16)])
        return values, CubicHermiteSpline([low, best, high], [roots[0], 0, roots[1]], slopes)(
            values
        ) ** 2

    def ratio(
        self, rows: np.ndarray, values: np.ndarray | float = 0.0, exactly: bool = False
    ) -> float:
        """Return twice the log-likelihood lost by requiring ``rows @ params == values``.

        On a long route it is good to a few parts in a thousand, unless it is wanted `exactly`.
        """
        directions, spreads = self._directions(rows)
        targets, vector, forces = (values - rows @ self._shift) / spreads, self._best.vector, []
        for stiffness in (1e3, 1e5) if self.likelihood.predictor.by_node else (1e0, 1e2, 1e4, 1e6):
            vector, loss = self._drawn(self._stand_in, directions, targets, stiffness, vector)
            forces.append(stiffness * np.linalg.norm(directions @ vector - targets))
        # The penalty's force settles at the profile's slope, which covers the last sliver.
        # If it keeps growing instead, the values are impossible.
        if not forces[-1] < 3 * forces[-2] + 1e-3:
            return np.inf
        if exactly and self._stand_in is not self.likelihood:
            start = starting_point(self.likelihood, vector)
            vector, loss = self._drawn(self.likelihood, directions, targets, stiffness, start)
        return float(2 * loss + 2 * stiffness * np.sum((directions @ vector - targets) ** 2))

    def near(self, row: np.ndarray, value: float) -> tuple[float, float, float]:
        """Return a point of the profile near a `value`: where it is, its ratio, and its slope."""
        (direction,), (spread,) = directions = self._directions(row[None])
        target, stiffness = (value - row @ self._shift) / spread, 1e3
        start = vars(self).get("_rest", self._best.vector)
        self._rest, loss = self._drawn(self._stand_in, directions[0], target, stiffness, start)
        gap = target - direction @ self._rest
        return value - gap * spread, 2 * loss, 2 * stiffness * gap / spread

    def signed_root(self, row: np.ndarray, value: float = 0.0) -> float:
        """Return a statistic that follows Student's t if ``row @ params == value``."""
        ratio = self.ratio(row[None], value) / self.inflations(row[None])[0]
        return float(np.sign(row @ self.params - value) * np.sqrt(ratio))

    @cached_property
    def _best(self) -> Point:
        predictor = self.likelihood.predictor
        guess = predictor.vector(self._start.params, self._start.effects)
        if predictor.by_node:
            guess[0] -= 1e-9  # This keeps p < 1 through rounding.
        return self.likelihood.maximize(starting_point(self.likelihood, guess))

    @cached_property
    def _stand_in(self) -> Likelihood:
        return self.likelihood.near(self._best.vector, _STAND_IN_PAIRS)

    def _end(self, row: np.ndarray, reach: float) -> float:
        directions, (spread,) = self._directions(row[None])
        (direction,), rest = directions, self._best.vector
        centre = direction @ rest

        def shortfall(offset: float) -> float:
            nonlocal rest
            rest, loss = self._drawn(self._stand_in, directions, centre + offset, 1e3, rest)
            return np.sqrt(2 * loss) - abs(reach)

        near, far, before = 0.0, reach, centre
        while shortfall(far) < 0:
            if abs(direction @ rest - before) < 1e-9:
                break
            near, far, before = far, 2 * far, direction @ rest
        else:
            shortfall(brentq(shortfall, near, far, xtol=1e-7))
        moved = direction @ rest - centre
        return float(self.params @ row + (moved * spread if abs(moved) > 1e-9 else 0))

    def _directions(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the combinations of the parameters in rough standard errors, and those errors."""
        predictor = self.likelihood.predictor
        spreads = np.linalg.norm(rows @ predictor.basis, axis=1) / np.sqrt(predictor.n_links)
        return rows @ self._to_params / spreads[:, None], spreads

    def _drawn(
        self,
        likelihood: Likelihood,
        directions: np.ndarray,
        targets: np.ndarray,
        stiffness: float,
        start: np.ndarray,
    ) -> tuple[np.ndarray, float]:
        """Return the maximum under the penalty, and the log-likelihood that is lost there."""
        root = np.sqrt(stiffness)
        best = likelihood.maximize(start, Penalty(root * directions, root * targets))
        return best.vector, max(self.top - best.value, 0)
