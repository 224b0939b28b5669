"""Newton's method for a concave function under linear constraints."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from waxglm.errors import EstimationError
from waxglm.parallel import progress

MAX_ITERATIONS = 300


@dataclass(frozen=True, eq=False)
class Point:
    """The log-likelihood at `vector`, which is -inf outside its domain.

    `curvature` is minus the Hessian; with node effects, only their part of its diagonal. `scores`
    holds the sums for a covariance, if they were made in the same pass.
    """

    vector: np.ndarray
    value: float
    gradient: np.ndarray
    curvature: np.ndarray
    scores: tuple = ()


class Penalty(NamedTuple):
    """Half of ``|rows @ vector - targets|^2``, to be taken off the log-likelihood."""

    rows: np.ndarray
    targets: np.ndarray | float = 0.0

    def value(self, vector: np.ndarray) -> float:
        """Return what it adds at `vector`."""
        gap = self.rows @ vector - self.targets
        return float(-gap @ gap / 2)

    def gradient(self, vector: np.ndarray) -> np.ndarray:
        """Return the gradient of `value`."""
        return (self.targets - self.rows @ vector) @ self.rows


class Step(NamedTuple):
    """A `change` in the parameters, its first-order `gain`, and the most of it to try."""

    change: np.ndarray
    gain: float
    size: float = 1.0
    is_last: bool = False


class Stepper(ABC):
    """Finds steps that keep to the constraints."""

    @abstractmethod
    def propose(self, point: Point) -> Step:
        """Return the next step from `point`."""

    @abstractmethod
    def accept(self, size: float) -> None:
        """Note how much of the last step was taken."""

    def prepare(self, start: np.ndarray) -> np.ndarray:
        """Return where to start, given a feasible point."""
        return start

    def barrier(self, vector: np.ndarray) -> float:
        """Return what the stepper adds to the objective, to keep away from the constraints."""
        return 0.0


def newton(
    evaluate: Callable[[np.ndarray], Point], start: np.ndarray, stepper: Any, penalty: Penalty
) -> Point:
    """Maximise `evaluate` less a `penalty` from a feasible `start`, halving steps that fail."""

    def merit(point: Point) -> float:
        return point.value + penalty.value(point.vector) + stepper.barrier(point.vector)

    point = evaluate(stepper.prepare(start))
    for _ in progress(range(MAX_ITERATIONS), None, "Newton steps"):
        try:
            change, gain, size, is_last = stepper.propose(point)
        except np.linalg.LinAlgError:
            break
        if is_last:
            # So short a step is safe to take unseen, and lands on the constraints that bind.
            rise = point.gradient @ change - (gain - np.sum((penalty.rows @ change) ** 2)) / 2
            return replace(point, vector=point.vector + change, value=point.value + rise)
        before = merit(point)
        noise = 1e-13 * (abs(before) + abs(point.gradient) @ np.minimum(abs(point.vector), 1e3) + 1)
        for _ in range(100):
            trial = evaluate(point.vector + size * change)
            if merit(trial) >= before + 1e-4 * size * gain - noise:
                break
            size /= 2
        else:
            break
        point = trial
        stepper.accept(size)
    raise EstimationError(
        "The fit did not converge. Its terms are probably close to collinear, or close to "
        "separating the linked pairs from the others. Use fewer terms."
    )
