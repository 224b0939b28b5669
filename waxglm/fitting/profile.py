"""Profile-likelihood intervals and tests, for fits on a boundary."""

import numpy as np
from scipy.optimize import brentq

from waxglm.fitting.fit import Fit
from waxglm.fitting.solver import maximize


class Profile:
    """The profile likelihood of any linear combination of a fit's coefficients.

    The combination is not fixed, which would need a feasible start for every value. It is
    pulled towards a target by a stiff spring; wherever it comes to rest is exactly on the
    profile, and if a bound holds it back, that is the end of the interval.

    Likelihood ratios are divided by the ratio of the fit's variance to the model's, so that
    they follow the fit's covariance.
    """

    def __init__(self, fit: Fit) -> None:
        self._fit = fit
        self._likelihood = fit.likelihood()
        self._limits = self._likelihood.limits(fit.nonpositive)
        self._theta = self._likelihood.coordinates(fit.params)
        self._top = self._likelihood.evaluate(self._theta)[0]

    def interval(self, combination: np.ndarray, z: float) -> tuple[float, float]:
        """Return the values of ``combination @ params`` whose signed root ratio is within `z`."""
        if not combination.any():
            return 0.0, 0.0
        reach = z * np.sqrt(self._inflation(combination))
        return self._end(combination, -reach), self._end(combination, reach)

    def signed_root(self, combination: np.ndarray) -> float:
        """Return the signed root of the likelihood ratio for ``combination @ params == 0``."""
        direction, _ = self._direction(combination)
        theta, forces = self._theta, []
        for stiffness in (1e0, 1e2, 1e4, 1e6):
            theta, root = self._pull(direction, 0.0, stiffness, theta)
            forces.append(stiffness * abs(direction @ theta))
        # The spring's force settles at the profile's slope, which covers the last sliver.
        # If it keeps growing instead, zero is impossible.
        settled = forces[-1] < 3 * forces[-2] + 1e-3
        ratio = root**2 + 2 * forces[-1] ** 2 / stiffness if settled else np.inf
        sign = np.sign(self._fit.params @ combination)
        return float(sign * np.sqrt(ratio / self._inflation(combination)))

    def _end(self, combination: np.ndarray, reach: float) -> float:
        direction, spread = self._direction(combination)
        centre = direction @ self._theta
        rest = self._theta

        def shortfall(offset: float) -> float:
            nonlocal rest
            rest, root = self._pull(direction, centre + offset, 1e3, rest)
            return root - abs(reach)

        near, far, before = 0.0, reach, centre
        while shortfall(far) < 0:
            if abs(direction @ rest - before) < 1e-9:
                break
            near, far, before = far, 2 * far, direction @ rest
        else:
            shortfall(brentq(shortfall, near, far, xtol=1e-7))
        moved = direction @ rest - centre
        return float(self._fit.params @ combination + (moved * spread if abs(moved) > 1e-9 else 0))

    def _direction(self, combination: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the combination of `theta` in units of about a standard error, and that unit."""
        direction = combination @ self._likelihood.basis
        spread = float(np.linalg.norm(direction) / np.sqrt(self._likelihood.n_links))
        return direction / spread, spread

    def _pull(
        self, direction: np.ndarray, target: float, stiffness: float, start: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """Return where the spring comes to rest, and the root of the likelihood ratio there."""

        def objective(theta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            value, gradient, hessian = self._likelihood.evaluate(theta)
            stretch = direction @ theta - target
            return (
                value - stiffness * stretch**2 / 2,
                gradient - stiffness * stretch * direction,
                hessian + stiffness * np.outer(direction, direction),
            )

        best = maximize(objective, start, self._limits, self._likelihood.n_links)
        value = best.value + stiffness * (direction @ best.theta - target) ** 2 / 2
        return best.theta, float(np.sqrt(2 * max(self._top - value, 0)))

    def _inflation(self, combination: np.ndarray) -> float:
        used = combination != 0
        part, weights = np.ix_(used, used), combination[used]
        robust, model = (
            weights @ cov[part] @ weights for cov in (self._fit.cov, self._fit.model_cov)
        )
        return float(robust / model) if model > 0 else 1.0
