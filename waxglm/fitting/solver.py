"""Newton's method for a concave function under linear constraints."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from waxglm.errors import EstimationError

Objective = Callable[[np.ndarray], tuple[float, np.ndarray, np.ndarray]]

MAX_ITERATIONS = 300
_ON_BOUNDARY = 1e-9


class Limits(NamedTuple):
    """The constraints ``rows @ theta <= tops``."""

    rows: np.ndarray
    tops: np.ndarray

    @classmethod
    def through_zero(cls, rows: np.ndarray) -> "Limits":
        """Return the constraints ``rows @ theta <= 0``."""
        return cls(rows, np.zeros(len(rows)))

    def room(self, theta: np.ndarray) -> np.ndarray:
        """Return how far `theta` is inside each constraint."""
        return self.tops - self.rows @ theta


@dataclass(frozen=True, eq=False)
class Optimum:
    """The maximum, with minus the Hessian there and the constraints that it lies on."""

    theta: np.ndarray
    value: float
    hessian: np.ndarray
    binding: np.ndarray


def maximize(objective: Objective, start: np.ndarray, limits: Limits, scale: float) -> Optimum:
    """Maximise `objective` subject to `limits`.

    Each step maximises the quadratic model under the constraints, and is halved until
    it gains. So an optimum on the boundary is reached exactly, and as fast as any other.

    Parameters
    ----------
    objective : callable
        Returns the value (-inf outside its domain), the gradient and minus the Hessian.
    start : ndarray
        A feasible point with a finite value.
    limits : Limits
    scale : float
        The Hessian's typical size. A sliver of it is added, for directions with no curvature.
    """
    theta, damping, idle = start, 1e-9 * scale, 0
    value, gradient, hessian = objective(theta)
    for _ in range(MAX_ITERATIONS):
        damped = hessian + np.diag(damping + 1e-14 * hessian.diagonal())
        try:
            step = _step(gradient, damped, limits.rows, np.maximum(limits.room(theta), 0))
        except np.linalg.LinAlgError:
            break
        # The step's squared length in standard errors; rounding may keep it from reaching 0.
        decrement = step @ damped @ step
        idle = idle + 1 if decrement < 1e-9 else 0
        if decrement < 1e-15 or idle == 30:
            # So short a step is safe to take unseen, and lands on the constraints that bind.
            step *= decrement < 1e-15
            theta, value = theta + step, value + gradient @ step
            return Optimum(theta, value, hessian, limits.rows[limits.room(theta) < _ON_BOUNDARY])
        gain, noise = gradient @ step, 1e-13 * (abs(value) + abs(gradient) @ abs(theta) + scale)
        for halvings in range(100):
            size = 0.5**halvings
            trial = objective(theta + size * step)
            if trial[0] >= value + 1e-4 * size * gain - noise:
                break
        else:
            break
        theta = theta + size * step
        value, gradient, hessian = trial
        if size == 1 and damping * step @ step > decrement / 2:
            damping = max(damping / 10, 1e-14 * scale)
    raise EstimationError(
        "The fit did not converge. Its terms are probably close to collinear, or close to "
        "separating the linked pairs from the others. Use fewer terms."
    )


def _step(
    gradient: np.ndarray, hessian: np.ndarray, limits: np.ndarray, room: np.ndarray
) -> np.ndarray:
    """Maximise ``gradient @ d - d @ hessian @ d / 2`` subject to ``limits @ d <= room``."""
    free = np.linalg.solve(hessian, gradient)
    excess = limits @ free - room
    if not (excess > 0).any():
        return free
    # In coordinates where the Hessian is the identity, this asks for the feasible point nearest
    # to the free step, which non-negative least squares finds (Lawson and Hanson's LDP).
    whiten = np.linalg.inv(np.linalg.cholesky(hessian))
    normals = whiten @ limits.T
    lengths = np.maximum(np.linalg.norm(normals, axis=0), 1e-300)
    heights = excess / lengths
    reach = heights.max()
    system = np.vstack([-normals / lengths, np.maximum(heights / reach, -1e12)])
    weights = nnls(system, np.eye(len(system))[-1], maxiter=100 * len(system))[0]
    # Solving again with the binding constraints as equalities lands on them to rounding.
    binding = weights > 0
    left, sizes, right = np.linalg.svd(limits[binding])
    rank = int((sizes > 1e-12 * sizes[0]).sum())
    onto = right[:rank].T @ (left[:, :rank].T @ room[binding] / sizes[:rank])
    along = right[rank:].T
    slide = np.linalg.solve(along.T @ hessian @ along, along.T @ (gradient - hessian @ onto))
    return onto + along @ slide
