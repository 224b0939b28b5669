"""Distance densities as weighted points, and as piecewise polynomials."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.polynomial import legendre
from scipy.optimize import brentq

from waxglm.geometry.lengths import FUZZ

_NODES, _WEIGHTS = legendre.leggauss(16)
_TO_SERIES = (legendre.legvander(_NODES, 15) * np.outer(_WEIGHTS, np.arange(16) + 0.5)).T
_SMALLEST = 1e-13


@dataclass(frozen=True, eq=False)
class Rule:
    """Distances `t` with the share of all pairs that each stands for, in logs against underflow."""

    t: np.ndarray
    log_weight: np.ndarray

    def tilt(self, log_factor: np.ndarray | float) -> tuple[float, np.ndarray]:
        """Multiply each weight by a factor; return the log of their total, and their shares."""
        exponent = self.log_weight + log_factor
        top = exponent.max()
        share = np.exp(exponent - top)
        total = share.sum()
        return float(top + np.log(total)), share / total

    def moments(self, s: float) -> tuple[float, float, float]:
        """Return the log Laplace transform at `s`, and the mean and variance of edge length."""
        log_total, share = self.tilt(-s * self.t)
        mean = (share * self.t).sum()
        return log_total, float(mean), float((share * (self.t - mean) ** 2).sum())

    def decay_for(self, mean: float) -> float:
        """Return the s, of either sign, at which the mean edge length is `mean`.

        It is infinite if `mean` is that of the shortest or the longest pairs.
        """
        sign = 1.0 if self.moments(0)[1] > mean else -1.0
        excess = sign * (self.t - mean)
        reach = -excess.min()
        if reach <= FUZZ * mean:
            return sign * np.inf

        def imbalance(rate: float) -> float:
            return (self.tilt(-rate * excess / reach)[1] * excess).sum()

        if imbalance(0) <= 0:
            return 0.0
        # No multiple of 1 / mean bounds the root for every density, so the bracket grows.
        high = 1.0
        while imbalance(high) > 0:
            high *= 2
        return sign * brentq(imbalance, 0, high, xtol=1e-300, rtol=1e-14, maxiter=1000) / reach


class Panels:
    """Gauss-Legendre panels over the segments between `breaks`.

    Within a segment t = start + width * sin(pi x / 2)**2, which makes square-root
    singularities at its ends smooth in x. Panels shrink geometrically towards its start, so
    that exp(-s t) is resolved for any s. Higher `fineness` splits them further.
    """

    def __init__(self, breaks: Sequence[float] | np.ndarray, fineness: int = 1) -> None:
        rows, span = [], breaks[-1] - breaks[0]
        for start, stop in pairwise(breaks):
            width = stop - start
            least = _SMALLEST * span if start == breaks[0] else start / 2
            count = max(fineness * int(np.ceil(12 * np.sqrt(width / span))), 2)
            edges = [1.0]
            # Step down evenly, or geometrically where that is finer, until t is near enough.
            while (x := edges[-1]) > 0:
                step = 1 / count
                if 2.5 * width * x**2 > least:
                    step = min(step, x * (1 - 2 ** (-0.5 / fineness)))
                edges.append(x - step if x > 1.01 * step else 0.0)
            edges.reverse()
            rows += [(start, width, *pair) for pair in pairwise(edges)]
        self.start, self.width, self.x0, self.x1 = np.array(rows).T
        half = (self.x1 - self.x0)[:, None] / 2
        x = self.x0[:, None] + half * (_NODES + 1)
        self.t = self.start[:, None] + self.width[:, None] * np.sin(np.pi * x / 2) ** 2
        self.jacobian = self.width[:, None] * np.pi / 2 * np.sin(np.pi * x) * half

    def rule(self, log_density: np.ndarray) -> Rule:
        """Return the rule for a density whose log is given at `t`."""
        log_weight = log_density + np.log(self.jacobian * _WEIGHTS)
        keep = log_weight > -np.inf
        return Rule(self.t[keep], log_weight[keep])

    def locate(self, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the panel of each `t`, and its place from -1 to 1 within it."""
        panel = np.maximum(np.searchsorted(self._lower, t, side="right") - 1, 0)
        share = np.clip((t - self.start[panel]) / self.width[panel], 0, 1)
        x, x0, x1 = np.arcsin(np.sqrt(share)) * 2 / np.pi, self.x0[panel], self.x1[panel]
        return panel, np.clip((2 * x - x0 - x1) / (x1 - x0), -1, 1)

    @cached_property
    def _lower(self) -> np.ndarray:
        return self.start + self.width * np.sin(np.pi * self.x0 / 2) ** 2


@dataclass(frozen=True, eq=False)
class Piecewise:
    """A Legendre series on each panel; `series` has a column per panel."""

    panels: Panels
    series: np.ndarray

    @classmethod
    def through(cls, panels: Panels, values: np.ndarray) -> "Piecewise":
        """Interpolate `values`, given at ``panels.t``."""
        return cls(panels, _TO_SERIES @ values.T)

    @classmethod
    def integral(cls, panels: Panels, values: np.ndarray) -> "Piecewise":
        """Integrate `values`, given at ``panels.t``, from the first break."""
        series = legendre.legint(_TO_SERIES @ (values * panels.jacobian).T, lbnd=-1)
        series[0, 1:] += np.cumsum(series.sum(axis=0))[:-1]
        return cls(panels, series)

    def __call__(self, t: np.ndarray) -> np.ndarray:
        """Evaluate at `t`; beyond the breaks, at the nearest one."""
        panel, place = self.panels.locate(t)
        return legendre.legval(place, self.series[:, panel], tensor=False)
