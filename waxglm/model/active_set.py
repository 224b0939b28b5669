"""Newton steps for a few parameters: the exact maximum of the quadratic model within its limits.

An optimum on the boundary is therefore reached exactly, and as fast as any other.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import nnls

from waxglm.model.solver import Penalty, Point, Step, Stepper
from waxglm.pairs.rows import Chunk

ON_BOUNDARY = 1e-9


@dataclass(frozen=True, eq=False)
class Limits:
    """The constraints that the predictor of each of `links`, and ``bounds @ theta``, are <= 0."""

    links: Chunk | None
    coding: np.ndarray
    bounds: np.ndarray

    def room(self, theta: np.ndarray) -> np.ndarray:
        """Return how far `theta` is inside each constraint."""
        room = -self.unit_bounds @ theta
        if (links := self._movable) is None:
            return room
        own = links.x @ (self.coding @ -theta) - links.offset
        return np.append(room, own) if len(room) else own

    def rows(self, index: np.ndarray) -> np.ndarray:
        """Return the gradients of the constraints at a sorted `index`."""
        count = len(self.bounds)
        rows = self.unit_bounds[index[index < count]]
        if (links := self._movable) is None:
            return rows
        return np.vstack(
            [rows, links.predictors.take(index[index >= count] - count).x.times(self.coding)]
        )

    def binding(self, theta: np.ndarray) -> np.ndarray:
        """Return the gradients of the constraints that `theta` lies on."""
        return self.rows(np.flatnonzero(self.room(theta) < ON_BOUNDARY))

    @cached_property
    def unit_bounds(self) -> np.ndarray:
        """The `bounds`, as rows of length 1."""
        return self.bounds / np.linalg.norm(self.bounds, axis=1, keepdims=True)

    @cached_property
    def _movable(self) -> Chunk | None:
        """The links whose predictor some parameter moves; with an intercept, all of them."""
        if self.links is None or (len(self.links.x.dense) and self.links.x.dense[0].all()):
            return self.links
        used = 1.0 * self.coding.any(axis=1)
        return self.links.take(np.flatnonzero(self.links.x.squared() @ np.asarray(used)))


class ActiveSet(Stepper):
    """Steps within `limits`, of which only those that some step has broken are ever spelled out.

    A sliver of `scale`, the Hessian's typical size, is added for directions with no curvature.
    For `is_settled`, see `Likelihood.is_settled`.
    """

    def __init__(
        self, limits: Limits, penalty: Penalty, scale: float, is_settled: Callable
    ) -> None:
        self._limits, self._penalty, self._scale, self._is_settled = (
            limits,
            penalty,
            scale,
            is_settled,
        )
        self._damping, self._idle, self._active = 1e-9 * scale, 0, np.empty(0, int)
        self._mostly_damped = False

    def propose(self, point: Point) -> Step:  # noqa: D102
        limits, theta, rows = self._limits, point.vector, self._penalty.rows
        gradient, hessian = (
            point.gradient + self._penalty.gradient(theta),
            point.curvature + rows.T @ rows,
        )
        hessian = hessian + np.diag(self._damping + 1e-14 * hessian.diagonal())
        while True:
            step = constrained_step(gradient, hessian, *self._working(theta))
            room = limits.room(theta + step)
            room[self._active] = 0
            if not len(broken := np.flatnonzero(room < -1e-13)):
                break
            count = min(len(broken), 20 + 4 * len(theta))
            worst = np.argpartition(room[broken], count - 1)[:count]
            self._active = np.union1d(self._active, broken[worst])
        decrement = step @ hessian @ step
        self._mostly_damped = self._damping * step @ step > decrement / 2
        # Rounding may keep the step from ever becoming short enough.
        self._idle = self._idle + 1 if decrement < 1e-9 else 0
        if self._idle == 30:
            return Step(0 * step, 0.0, is_last=True)
        return Step(step, gradient @ step, is_last=self._is_settled(point, step, decrement))

    def accept(self, size: float) -> None:  # noqa: D102
        if size == 1 and self._mostly_damped:
            self._damping = max(self._damping / 10, 1e-14 * self._scale)

    def _working(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not len(self._active):
            return np.empty((0, len(theta))), np.empty(0)
        return self._limits.rows(self._active), np.maximum(
            self._limits.room(theta)[self._active], 0
        )


def constrained_step(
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
