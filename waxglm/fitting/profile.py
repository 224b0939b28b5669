"""The profile likelihood: intervals and tests that hold on a boundary too."""

import numpy as np
from scipy.linalg import eigvalsh
from scipy.optimize import brentq

from waxglm.fitting.fit import Fit
from waxglm.fitting.length_likelihood import LengthLikelihood
from waxglm.fitting.likelihood import Likelihood
from waxglm.fitting.links import LINKS, POISSON
from waxglm.fitting.node_likelihood import NodeLikelihood
from waxglm.fitting.solver import maximize


class Profile:
    """The profile likelihood of linear combinations (`rows`) of a fit's coefficients.

    A combination is not fixed, which would need a feasible start for every value. It is
    pulled towards a target by a stiff spring; wherever it comes to rest is exactly on the
    profile, and if a bound holds it back, that is the end of the interval.

    Attributes
    ----------
    params : ndarray
        The likelihood's maximum.
    top : float
        The log-likelihood there.
    """

    _STIFFNESSES: tuple[float, ...] = (1e0, 1e2, 1e4, 1e6)

    def __init__(self, fit: Fit, poisson: bool = False) -> None:
        self._fit = fit
        likelihood = Likelihood(fit.pairs, fit.design, POISSON) if poisson else fit.likelihood()
        self.likelihood = likelihood
        self._limits = likelihood.limits(fit.nonpositive)
        start = likelihood.coordinates(fit.params)
        if (self._limits.room(start) < -1e-9).any() or likelihood.evaluate(start)[0] == -np.inf:
            start = likelihood.start()
        best = maximize(likelihood.evaluate, start, self._limits, likelihood.n_links)
        self._theta, self.top = best.theta, best.value
        basis = likelihood.basis
        self._implied = basis @ np.linalg.inv(best.hessian) @ basis.T if poisson else fit.model_cov
        self.params = fit.params if fit.at_boundary else likelihood.basis @ best.theta

    def inflations(self, rows: np.ndarray, at: np.ndarray | None = None) -> np.ndarray:
        """Return the eigenvalues of the variance of `rows` relative to what the likelihood implies.

        A likelihood ratio divided by them follows the fit's covariance. For lengths they depend
        on the coefficients, and are taken `at` the given ones, or at the maximum.
        """
        if isinstance(self.likelihood, LengthLikelihood):
            theta = self._theta if at is None else self.likelihood.coordinates(at)
            covariances = self.likelihood.covariances(theta, self._fit.cov_type == "dyadic")
        else:
            covariances = self._fit.cov, self._implied
        return relative_variances(rows, *covariances)

    def interval(self, row: np.ndarray, z: float) -> tuple[float, float]:
        """Return the values of ``row @ params`` whose signed root ratio is within `z`."""
        if not row.any():
            return 0.0, 0.0
        reach = z * np.sqrt(self.inflations(row[None])[0])
        return self._end(row, -reach), self._end(row, reach)

    def ratio(self, rows: np.ndarray, values: np.ndarray | float = 0.0) -> float:
        """Return twice the log-likelihood lost by requiring ``rows @ params == values``."""
        directions, spreads = self._directions(rows)
        targets = values / spreads
        theta, forces = self._theta, []
        for stiffness in self._STIFFNESSES:
            theta, root = self._pull(directions, targets, stiffness, theta)
            forces.append(stiffness * np.linalg.norm(directions @ theta - targets))
        # The spring's force settles at the profile's slope, which covers the last sliver.
        # If it keeps growing instead, the values are impossible.
        settled = forces[-1] < 3 * forces[-2] + 1e-3
        return float(root**2 + 2 * forces[-1] ** 2 / stiffness) if settled else np.inf

    def signed_root(self, row: np.ndarray, value: float = 0.0) -> float:
        """Return a statistic that is standard normal if ``row @ params == value``."""
        ratio = self.ratio(row[None], value) / self.inflations(row[None])[0]
        return float(np.sign(row @ self.params - value) * np.sqrt(ratio))

    def _end(self, row: np.ndarray, reach: float) -> float:
        directions, (spread,) = self._directions(row[None])
        (direction,), rest = directions, self._theta
        centre = direction @ rest

        def shortfall(offset: float) -> float:
            nonlocal rest
            rest, root = self._pull(directions, centre + offset, 1e3, rest)
            return root - abs(reach)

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
        """Return the combinations of `theta` in rough standard errors, and the size of those."""
        directions = rows @ self.likelihood.basis
        spreads = np.linalg.norm(directions, axis=1) / np.sqrt(self.likelihood.n_links)
        return directions / spreads[:, None], spreads

    def _pull(
        self, directions: np.ndarray, targets: np.ndarray, stiffness: float, start: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """Return where the spring comes to rest, and the root of the likelihood ratio there."""

        def objective(theta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            value, gradient, hessian = self.likelihood.evaluate(theta)
            stretch = directions @ theta - targets
            return (
                value - stiffness * stretch @ stretch / 2,
                gradient - stiffness * stretch @ directions,
                hessian + stiffness * directions.T @ directions,
            )

        best = maximize(objective, start, self._limits, self.likelihood.n_links)
        stretch = directions @ best.theta - targets
        value = best.value + stiffness * stretch @ stretch / 2
        return best.theta, float(np.sqrt(2 * max(self.top - value, 0)))


class NodeProfile(Profile):
    """The same for a fit with node effects, which are estimated again at every point."""

    _STIFFNESSES = (1e3, 1e5)

    def __init__(self, fit: Fit) -> None:
        assert fit.effects is not None
        self._fit, self._implied = fit, fit.model_cov
        self.likelihood = Likelihood(fit.pairs, fit.design, LINKS[fit.link])
        self.params, self.top = fit.params, fit.scores.llf
        self._theta = self.likelihood.coordinates(fit.params)
        self._model = NodeLikelihood(self.likelihood)
        self._point = self._model.at(self._theta, fit.effects)

    def _pull(
        self, directions: np.ndarray, targets: np.ndarray, stiffness: float, start: np.ndarray
    ) -> tuple[np.ndarray, float]:
        root = np.sqrt(stiffness)
        self._point = point = self._model.maximize(self._point, root * directions, root * targets)
        loss = max(self.top - point.value, 0)
        return self._model.to_theta @ point.vector, float(np.sqrt(2 * loss))


def relative_variances(rows: np.ndarray, cov: np.ndarray, model_cov: np.ndarray) -> np.ndarray:
    """Return the eigenvalues of the covariance of `rows` under `cov`, relative to `model_cov`."""
    used = rows.any(axis=0)
    robust, model = (
        rows[:, used] @ c[np.ix_(used, used)] @ rows[:, used].T for c in (cov, model_cov)
    )
    if not (model.diagonal() > 0).all():
        return np.ones(len(rows))
    scale = np.outer(model.diagonal(), model.diagonal()) ** -0.5
    return eigvalsh(robust * scale, model * scale)
