"""Placings on the small world's grid in lanes, where any two nodes may swap."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit

from waxglm.arrays import inverse
from waxglm.selection.annealing import SideBySide
from waxglm.selection.grid import Grid

_SHIFTS = -0.875, 0.5  # Any lower, and the kernel's products could overflow.


@dataclass(frozen=True)
class StandIn:
    """The curve of `kernels.scatter` that is closest to a link's log-odds, and needs no table.

    `misfit` is about the standard deviation, in nats, of what it leaves out of a graph's energy.
    """

    curve: tuple[float, float, float]
    values: np.ndarray
    misfit: float

    @classmethod
    def closest(cls, grid: Grid, alpha: float, beta: float) -> "StandIn":
        """Fit it by least squares, with each length weighed by the variance of its links' count."""
        odds = grid.terms(alpha, beta)[0]
        # Lengths that are never seen at the end of a run still matter on the way.
        d, weight = (
            np.arange(len(odds)) + 1,
            np.sqrt(grid.pairs * expit(odds) * expit(-odds) + 1e-6),
        )

        def fit(shift: float) -> StandIn:
            terms = np.column_stack([np.log(d + shift), d == 1, np.ones(len(d))])
            best = np.linalg.lstsq(terms * weight[:, None], odds * weight, rcond=None)[0]
            misfit = float(np.linalg.norm(weight * (terms @ best - odds)))
            return cls((float(best[0]), float(shift), float(best[1])), terms @ best, misfit)

        return fit(minimize_scalar(lambda shift: fit(shift).misfit, bounds=_SHIFTS).x)


class Scattering(SideBySide):
    """Placings, whose energy is the sum of the `StandIn` for their links' log-odds."""

    def __init__(self, grid: Grid, alpha: float, beta: float, placings: np.ndarray) -> None:
        from waxglm.selection.lanes import rows

        graph, label = grid.graph.by_degree
        self.grid, self._ranked = grid, Grid(graph)
        self._label = np.append(label, np.arange(graph.n, grid.side**2))
        self._odds, self._empty = grid.terms(alpha, beta)
        self._stand_in = StandIn.closest(grid, alpha, beta)
        self._energy = np.array([grid.lengths(each) @ self._stand_in.values for each in placings])
        self._places = rows(np.array(np.divmod(placings.T[inverse(self._label)], grid.side)))

    @property
    def state(self) -> np.ndarray:  # noqa: D102
        row, column = self._places[:, self._label]
        return (row * self.grid.side + column).T.astype(np.int64)

    def remainder(self) -> np.ndarray:  # noqa: D102
        exact = np.array([self.grid.lengths(each) @ self._odds for each in self.state])
        return self.grid.padding + self._empty + exact - self._energy

    def _sweeps(self, schedule: np.ndarray, seed: np.uint64) -> np.ndarray:
        from waxglm.selection.kernels import scatter

        return scatter(self._places, self._ranked.neighbours, self._stand_in.curve, schedule, seed)
