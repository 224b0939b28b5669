"""The coordinates in which the parameters of a decay curve are searched."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from waxglm.curves import Curve

_SHAPES = np.log([0.1, 0.4, 1, 2, 4, 8, 25, 200])


@dataclass(frozen=True)
class Chart:
    """Coordinates for a curve's smooth parameters, in which the ways to its limits are straight.

    They are the log of the `longest` link over the scale, and the log of the shape. Where the shape
    is a power of d / r, it multiplies the first. Zegura's scale must exceed the longest link.
    """

    curve: Curve
    longest: float

    def logs(self, place: np.ndarray) -> np.ndarray:
        """Return the logs of all the curve's parameters at a `place`."""
        top = np.log(self.longest)
        if not len(place):
            return np.array([top])
        fall = place[0] * np.exp(-place[-1]) if self._is_powered else place[0]
        fall = -np.log1p(np.exp(-fall)) if self._is_bounded else fall
        return np.array([top - fall, *place[1:], *[top] * (self.curve.end is not None)])

    def place(self, logs: np.ndarray) -> np.ndarray:
        """Undo `logs`."""
        fall = np.log(self.longest) - logs[0]
        fall = -np.log(np.expm1(max(-fall, 1e-12))) if self._is_bounded else fall
        fall = fall * np.exp(logs[-1]) if self._is_powered else fall
        return np.array([fall, *logs[1:]])[: len(self.curve.smooth)]

    def slopes(self, place: np.ndarray) -> np.ndarray:
        """Return the derivatives of the smooth `logs` (rows) by the coordinates."""
        slopes = np.diag([-1.0, 1.0][: len(place)])
        if self._is_powered:
            slopes[0] = np.array([-1, place[0]]) * np.exp(-place[1])
        return slopes / (1 + np.exp(place[0])) if self._is_bounded else slopes

    @cached_property
    def box(self) -> np.ndarray:
        """The least and the greatest coordinates (rows)."""
        if self._is_powered:
            return np.array([[-200, np.log(1e-4)], [200, np.log(1e4)]])
        return np.array([[-60, -20], [15 if self._is_bounded else 60, 60]])[
            :, : len(self.curve.smooth)
        ]

    def grid(self, shortest: float) -> np.ndarray:
        """Return places from which to climb, as a table of them with an axis for each parameter."""
        falls = np.linspace(-2.5, np.log(self.longest / shortest) + 1.5, 14)
        falls = np.linspace(-4, 4, 14) if self._is_bounded else np.sort([*falls, 0, 0.03, 0.1])
        axes = [falls, _SHAPES][: len(self.curve.smooth)]
        places = np.reshape(list(product(*axes)), (*map(len, axes), len(axes)))
        if self._is_powered:
            places[..., 0] *= np.exp(places[..., 1])
        elif len(axes) > 1:  # A power law's first slope is its shape over its scale.
            places[..., 0] -= np.maximum(places[..., 1], 0)
        return np.clip(places, *self.box)

    @property
    def _is_powered(self) -> bool:
        return self.curve.form == "powered"

    @property
    def _is_bounded(self) -> bool:
        return self.curve.form == "bounded"
