"""Newton's method under constraints."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from waxglm.errors import EstimationError
from waxglm.parallel import progress

MAX_ITERATIONS = 300


@dataclass(frozen=True, eq=False)
class Point:
    """The log-likelihood at `vector`, which is -inf outside its domain.

    `information` is the sum of weight * J J', for the Jacobian J of the predictor; with effects,
    only their part of its diagonal. That is minus the Hessian, or for a curve Gauss and Newton's
    approximation to it. For `totals`, see `Equations`.
    """

    vector: np.ndarray
    value: float
    gradient: np.ndarray
    information: np.ndarray
    totals: tuple = ()


class Penalty(NamedTuple):
    """Half the sum of squares of some `gaps`, whose derivatives are the `rows`, at any vector.

    Gaps that are not linear can make a curved valley, in which steps creep and gain next to
    nothing. A search under them ends where it is after so many steps as are `enough`.
    """

    gaps: Callable[[np.ndarray], np.ndarray]
    rows: Callable[[np.ndarray], np.ndarray]
    enough: float = np.inf


NO_PENALTY = Penalty(lambda vector: np.empty(0), lambda vector: np.empty((0, len(vector))))


class Step(NamedTuple):
    """A `change` in the parameters, its first-order `gain`, and the most of it to try."""

    change: np.ndarray
    gain: float
    size: float = 1.0
    is_last: bool = False


class Stepper(ABC):
    """Finds steps that keep to the constraints."""

    @abstractmethod
    def propose(self, point: Point, gradient: np.ndarray, rows: np.ndarray) -> Step:
        """Return the next step from `point`, for a penalised `gradient` and a penalty's `rows`."""

    @abstractmethod
    def accept(self, size: float) -> None:
        """Note how much of the last step was taken."""

    def prepare(self, start: np.ndarray) -> np.ndarray:
        """Return where to start, given a feasible point."""
        return start

    @abstractmethod
    def move(self, vector: np.ndarray, change: np.ndarray) -> np.ndarray:
        """Return where a `change` leads, within constraints that may be curved."""

    def barrier(self, vector: np.ndarray) -> float:
        """Return what the stepper adds to the objective, to keep away from the constraints."""
        return 0.0


def newton(
    evaluate: Callable[[np.ndarray], Point], start: np.ndarray, stepper: Stepper, penalty: Penalty
) -> Point:
    """Maximise `evaluate` less a `penalty` from a feasible `start`, halving steps that fail."""

    def merit(point: Point) -> float:
        gaps = penalty.gaps(point.vector)
        return point.value - gaps @ gaps / 2 + stepper.barrier(point.vector)

    point = evaluate(stepper.prepare(start))
    for k in progress(range(MAX_ITERATIONS if point.value > -np.inf else 0), None, "Newton steps"):
        if k == penalty.enough:
            return point
        rows = penalty.rows(point.vector)
        gradient = point.gradient - penalty.gaps(point.vector) @ rows
        try:
            change, gain, size, is_last = stepper.propose(point, gradient, rows)
        except np.linalg.LinAlgError:
            break
        if is_last:
            # So short a step is safe to take unseen, and lands on the constraints that bind.
            rise = point.gradient @ change - (gain - np.sum((rows @ change) ** 2)) / 2
            vector = stepper.move(point.vector, change)
            return replace(point, vector=vector, value=point.value + rise)
        before = merit(point)
        noise = 1e-13 * (abs(before) + abs(point.gradient) @ np.minimum(abs(point.vector), 1e3) + 1)
        for _ in range(100):
            trial = evaluate(stepper.move(point.vector, size * change))
            if merit(trial) >= before + 0.1 * size * gain - noise:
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
