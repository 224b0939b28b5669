"""The likelihood ratios of several fits as functions of their common rate of decay."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq

from waxglm.inference.intervals import t_quantile
from waxglm.results.results import Results

# A ratio is read between its known points, once one is within this many standard errors.
_CLOSE = 0.05
# With this many links the ratio is all but a parabola, which saves passes over a large network.
_MANY = 3_000


class Ratio:
    """One fit's likelihood ratio, discounted by its covariance, from a few points of its profile.

    Between them it is a cubic with their slopes, and beyond them a parabola.
    """

    def __init__(self, fit: Results) -> None:
        name = fit._fit.slope_name
        self._row = -1.0 * (fit.params.index == name)
        # A standard error that rests on few nodes counts for less, as in the fit's interval.
        doubt = (t_quantile(0.05, fit.df_inference[name]) / t_quantile(0.05)) ** 2
        self._variance, self._points = doubt * fit.bse[name] ** 2, np.array([[fit.s, 0.0, 0.0]])
        is_parabola = fit._fit.route.is_long and fit.n_edges > _MANY and not fit.at_boundary
        is_parabola |= fit.estimator == "loglinear" or fit.connected
        self._profile = None if is_parabola else fit._inference.profile
        self._tried: list[float] = []
        if self._profile is not None:
            self._inflation = doubt * self._profile.inflations(self._row[None])[0]
            self._variance = self._variance if self._variance > 0 else (fit.s or 1.0) ** 2

    def __call__(self, s: float) -> tuple[float, float]:
        """Return the ratio at `s`, and its slope."""
        points = self._points
        if len(points) == 1:
            (at, value, slope), bend = points[0], 1 / self._variance
        else:
            k = int(np.clip(np.searchsorted(points[:, 0], s), 1, len(points) - 1))
            (start, first, rate), (end, last, final) = points[k - 1 : k + 1]
            width, at = end - start, min(max(s, start), end)
            rise, t = (last - first) / width, (at - start) / width
            square, cube = 3 * rise - 2 * rate - final, rate + final - 2 * rise
            value = first + width * t * (rate + t * (square + t * cube))
            slope = rate + t * (2 * square + 3 * t * cube)
            bend = max((square + 3 * t * cube) / width, 0.1 / self._variance)
        return value + (s - at) * (slope + (s - at) * bend), slope + 2 * (s - at) * bend

    def learn(self, s: float) -> bool:
        """Add the profile's point at `s`, unless one is close; say whether it did."""
        error = np.sqrt(self._variance)
        if self._profile is None or any(abs(s - each) < _CLOSE * error for each in self._tried):
            return False
        self._tried.append(s)
        point = np.array(self._profile.near(self._row, s)) / [1, self._inflation, self._inflation]
        others = self._points[np.abs(self._points[:, 0] - point[0]) > 1e-6 * error]
        self._points = np.insert(others, np.searchsorted(others[:, 0], point[0]), point, axis=0)
        return True


def solve(
    ratios: list[Ratio],
    gap: Callable[[float, float], float],
    start: float,
    step: float,
    floor: float,
) -> tuple[float, float]:
    """Return where `gap` of the summed ratio and its slope turns positive, and the ratio there.

    The search goes from `start` in the direction of `step`, but not below `floor`.
    """

    def totals(s: float) -> np.ndarray:
        return np.sum([ratio(s) for ratio in ratios], axis=0)

    while True:
        reach = step
        while gap(*totals(s := max(start + reach, floor))) < 0 and s > floor:
            reach *= 2
        if gap(*totals(start)) >= 0:
            s = start
        elif gap(*totals(s)) > 0:
            s = brentq(lambda x: gap(*totals(x)), start, s, xtol=1e-9 * abs(step))
        if not sum(ratio.learn(s) for ratio in ratios):
            return float(s), max(float(totals(s)[0]), 0.0)
