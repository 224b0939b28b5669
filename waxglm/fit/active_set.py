"""Newton steps for a few parameters: the exact maximum of the quadratic model within its limits.

An optimum on the boundary is therefore reached exactly, and as fast as any other.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from waxglm.fit.solver import Point, Step, Stepper
from waxglm.pairs import Rows
from waxglm.predictor.predictor import Predictor


@dataclass(frozen=True, eq=False)
class Limits:
    """The constraints that the predictor is at most 0 at some `pairs`, and keeps to its box."""

    predictor: Predictor
    pairs: Rows

    def room(self, vector: np.ndarray) -> np.ndarray:
        """Return how far the predictor of each of the `pairs` is below 0."""
        return -self.predictor.eta(self.pairs, vector) if self.pairs.cost else np.empty(0)

    def rows(self, vector: np.ndarray, index: np.ndarray) -> np.ndarray:
        """Return the gradients of the predictor at some of them."""
        if not len(index):
            return np.empty((0, self.predictor.size))
        _, x = self.predictor.linearize(self.pairs.take(index), vector)
        return x.times(self.predictor.coding)

    def binding(self, vector: np.ndarray) -> np.ndarray:
        """Return the gradients of those that are at 0."""
        return self.rows(vector, np.flatnonzero(self.room(vector) < 1e-9))

    def restore(self, vector: np.ndarray, binding: np.ndarray | None = None) -> np.ndarray:
        """Return `vector` in the box, with the pairs `binding` at 0 and no other above it.

        The predictor is linear in the formula's coefficients, so those can make that exact.
        """
        predictor, count, vector = self.predictor, self.predictor.linear.size, vector.copy()
        vector[: predictor.size] = np.clip(vector[: predictor.size], *predictor.box)
        room = self.room(vector)
        if binding is not None and len(binding):
            normals = self.pairs.x.take(binding).times(predictor.linear.coding)
            step = np.linalg.pinv(normals, 1e-9) @ room[binding]
            vector[:count] += step
            room = room - self.pairs.x @ (predictor.linear.coding @ step)
        return predictor.raised(vector, room.min(initial=0))


class Damping:
    """Levenberg's addition to the Hessian, for the coordinates in which a predictor `is_curved`."""

    def __init__(self, is_curved: np.ndarray) -> None:
        self._is_curved, self._size = is_curved, 1e-3

    @property
    def matrix(self) -> np.ndarray:
        """The addition."""
        return np.diag(self._size * self._is_curved)

    def update(self, step: Step, size: float) -> None:
        """Lower it after a whole `step`; after a part, raise it to what would have given that."""
        square = np.sum(step.change[: len(self._is_curved)][self._is_curved] ** 2)
        if size >= step.size:
            self._size = max(self._size / 8, 1e-9)
        elif square:
            wanted = step.gain * (step.size / size - 1) / square / 4
            self._size = 4 * self._size + min(wanted, 1e3 * self._size + 1)


class ActiveSet(Stepper):
    """Steps within `limits`, of which only those that some step has broken are ever spelled out.

    A sliver of `scale`, the Hessian's typical size, is added for directions with no curvature.
    For `is_settled`, see `Likelihood.is_settled`.
    """

    def __init__(self, limits: Limits, scale: float, is_settled: Callable) -> None:
        self._limits, self._is_settled = limits, is_settled
        self._curved = limits.predictor.is_curved
        self._levenberg = Damping(self._curved)
        self._ridge, self._idle = 1e-12 * scale, 0
        self._before: Point | None = None
        self._active = self._binding = np.empty(0, int)

    def propose(self, point: Point, gradient: np.ndarray, rows: np.ndarray) -> Step:  # noqa: D102
        predictor, pairs, vector = self._limits.predictor, self._limits.pairs, point.vector
        hessian, room, sides, ends = point.information, np.empty(0), np.empty((0, len(vector))), []
        if pairs.cost:
            eta, x = predictor.linearize(pairs, vector)
            room = np.maximum(-eta, 0)
        if (curved := self._curved).any():
            hessian = (hessian if len(rows) else self._updated(point)) + self._levenberg.matrix
            sides = np.vstack([-np.eye(len(vector))[curved], np.eye(len(vector))[curved]])
            ends = np.abs(predictor.box - vector)[:, curved].ravel()
        hessian = hessian + rows.T @ rows
        hessian += np.diag(self._ridge * ~curved + 1e-14 * hessian.diagonal())
        while True:
            working = np.vstack([self._limits.rows(vector, self._active), sides])
            step = constrained_step(gradient, hessian, working, np.append(room[self._active], ends))
            left = room - x @ (predictor.coding @ step) if pairs.cost else room
            self._binding, left[self._active] = self._active[left[self._active] < 1e-10], 0
            if not len(broken := np.flatnonzero(left < -1e-13)):
                break
            worst = np.argsort(left[broken])[: 20 + 4 * len(vector)]
            self._active = np.union1d(self._active, broken[worst])
        decrement = step @ hessian @ step
        # Rounding, or a curve's way to one of its limits, may keep the step from becoming short.
        self._idle = self._idle + 1 if decrement < (1e-7 if curved.any() else 1e-9) else 0
        if self._idle == 30 or gradient @ step < 0:
            return Step(0 * step, 0.0, is_last=True)
        self._step = Step(step, gradient @ step, is_last=self._is_settled(point, step, decrement))
        return self._step

    def move(self, vector: np.ndarray, change: np.ndarray) -> np.ndarray:  # noqa: D102
        if not self._curved.any():
            return vector + change
        is_whole = change.any() and np.array_equal(change, self._step.change)
        return self._limits.restore(vector + change, self._binding if is_whole else None)

    def accept(self, size: float) -> None:  # noqa: D102
        self._levenberg.update(self._step, size)

    def _updated(self, point: Point) -> np.ndarray:
        """Return the information, after a BFGS update if the last step was short and free.

        That gives it a curve's own bend, along the direction in which it matters most.
        """
        before, self._before, matrix = self._before or point, point, point.information
        step, fall = point.vector - before.vector, before.gradient - point.gradient
        image = matrix @ step
        if len(self._binding) or not 0 < step @ image / 2 < step @ fall < 1:
            return matrix
        gained, lost = (np.outer(each, each) / (step @ each) for each in (fall, image))
        return matrix + gained - lost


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
