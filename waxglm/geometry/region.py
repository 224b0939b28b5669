"""What every region offers: the law of the distance between two random points in it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields, replace
from functools import lru_cache
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize.elementwise import find_root

from waxglm.errors import DataError, check_count, check_number
from waxglm.geometry.metrics import Space, coordinate_space, distance_label, log_unit_ball
from waxglm.geometry.quadrature import Panels, Piecewise, Rule
from waxglm.seeds import Seed, generator

_CHUNK = 1 << 14


def elementwise(function: Callable[[np.ndarray], np.ndarray], values: ArrayLike) -> Any:
    """Apply a function of 1-D arrays to a number or any array, in chunks; NaN gives NaN."""
    try:
        array = np.asarray(values, float)
    except (TypeError, ValueError):
        raise DataError(f"Expected a number or an array of numbers, not {values!r:.40}.") from None
    flat, result = array.ravel(), np.full(array.size, np.nan)
    known = np.flatnonzero(~np.isnan(flat))
    for start in range(0, len(known), _CHUNK):
        rows = known[start : start + _CHUNK]
        result[rows] = function(flat[rows])
    return result.reshape(array.shape) if array.ndim else float(result[0])


@dataclass(frozen=True, repr=False)
class Region(ABC):
    """A shape in which nodes fall uniformly at random. All lengths share one unit.

    Attributes
    ----------
    unit : str or None
        The name of that unit, for summaries and plots. A keyword of every region.
    """

    unit: str | None = field(default=None, kw_only=True)

    _SIZES: ClassVar[tuple[str, ...]]

    def __post_init__(self) -> None:
        for name in self._SIZES:
            object.__setattr__(self, name, check_number(name, getattr(self, name), positive=True))

    def __repr__(self) -> str:
        sizes = [f"{getattr(self, name):g}" for name in self._SIZES]
        options = [
            f"{option.name}={getattr(self, option.name)!r}"
            for option in reversed(fields(self))
            if option.name not in self._SIZES and getattr(self, option.name) != option.default
        ]
        return f"{type(self).__name__}({', '.join(sizes + options)})"

    @property
    @abstractmethod
    def diameter(self) -> float:
        """The greatest possible distance."""

    @property
    def label(self) -> str:
        """The metric and the unit, in words."""
        return distance_label(self._geometry[1], self.unit or "the region's units")

    def pdf(self, t: ArrayLike) -> Any:
        """Return the density, per unit of length, of the distance between two random points.

        Parameters
        ----------
        t : float or array_like
            Distances.

        Returns
        -------
        float or ndarray
        """

        def density(t: np.ndarray) -> np.ndarray:
            inside = np.clip(t, 0, self.diameter)
            return np.where(t == inside, np.exp(self._log_pdf(inside)), 0)

        with np.errstate(divide="ignore"):
            return elementwise(density, t)

    def cdf(self, t: ArrayLike) -> Any:
        """Return the probability that two random points are at most `t` apart.

        Parameters
        ----------
        t : float or array_like
            Distances.

        Returns
        -------
        float or ndarray
        """
        return elementwise(self._cdf, t)

    def quantile(self, p: ArrayLike) -> Any:
        """Return the distance at which `cdf` reaches `p`.

        Parameters
        ----------
        p : float or array_like
            Probabilities from 0 to 1.

        Returns
        -------
        float or ndarray
        """
        if (np.abs(np.asarray(p, float) - 0.5) > 0.5).any():
            raise DataError("p must lie between 0 and 1; for a percentile, divide by 100.")
        return elementwise(self._quantile, p)

    def mean(self) -> float:
        """Return the mean distance between two random points."""
        return self.rule().moments(0)[1]

    def laplace(self, s: ArrayLike, derivative: int = 0, *, large_s: bool = False) -> Any:
        """Return G(s), the mean of exp(-s d) over random pairs, or a derivative of it by s.

        Parameters
        ----------
        s : float or array_like
            Rates of decay, at least 0, per unit of length.
        derivative : int
            How many times to differentiate.
        large_s : bool
            Return the form for large s, which ignores the boundary.

        Returns
        -------
        float or ndarray
        """
        order = check_count("derivative", derivative, least=0)

        def transform(s: float) -> float:
            s = check_number("s", s, positive=large_s)
            rule = self.unbounded_rule(s) if large_s else self.rule()
            log_total, share = rule.tilt(-s * rule.t)
            return np.exp(log_total) * (share * (-rule.t) ** order).sum()

        return elementwise(lambda rates: np.array([transform(rate) for rate in rates]), s)

    def sample(self, n: int, seed: Seed = None) -> np.ndarray:
        """Draw points uniformly from the region.

        Parameters
        ----------
        n : int
            How many.
        seed : int or numpy.random.Generator, optional

        Returns
        -------
        ndarray
            A row of coordinates for each point.
        """
        return self._points(generator(seed).random((self._uniforms, check_count("n", n, 0))).T)

    def with_diameter(self, diameter: float) -> Self:
        """Return the same shape at another size.

        To estimate an unknown size, pass ``net.diameter``, the largest distance between two
        nodes. The longest link, ``lengths.max()``, serves if only lengths are known, but is too
        short when the decay is steep.

        Parameters
        ----------
        diameter : float
            The new greatest distance.

        Returns
        -------
        Region
        """
        factor = check_number("diameter", diameter, positive=True) / self.diameter
        return self._resized(lambda size: size * factor)

    def rule(self, low: float = 0, high: float = np.inf, cuts: Iterable[float] = ()) -> Rule:
        """Return weighted distances from `low` to `high`, fit for functions that jump at `cuts`.

        :meta private:
        """
        return _rule(self, low, min(high, self.diameter), tuple(cuts))

    def unbounded_rule(self, s: float) -> Rule:
        """Return `rule` as it would be with no boundary, out to where exp(-s t) is negligible.

        :meta private:
        """
        dim, metric, log_volume = self._geometry
        log_ball = log_unit_ball(dim, metric)
        panels = Panels([0, (3 * dim + 100) / s], self._fineness)
        return panels.rule(np.log(dim) + log_ball - log_volume + (dim - 1) * np.log(panels.t))

    def space(self, points: np.ndarray) -> Space:
        """Return `points` with the region's metric and unit.

        :meta private:
        """
        return coordinate_space(points, self._geometry[1], self.unit)

    @property
    @abstractmethod
    def _geometry(self) -> tuple[int, str, float]:
        """The dimension, the metric of a network in the region, and the log of its volume."""

    @abstractmethod
    def _log_pdf(self, t: np.ndarray) -> np.ndarray:
        """Return the log density at distances from 0 to the diameter."""

    @abstractmethod
    def _points(self, uniforms: np.ndarray) -> np.ndarray:
        """Map rows of `_uniforms` numbers in [0, 1) to uniform points."""

    @property
    def _uniforms(self) -> int:
        return self._geometry[0]

    @property
    def _kinks(self) -> Iterable[float]:
        """The distances at which the density is not smooth."""
        return ()

    @property
    def _fineness(self) -> int:
        return int(np.ceil(np.sqrt(self._geometry[0]) / 2))

    def _resized(self, change: Callable[[Any], Any]) -> Self:
        return replace(self, **{name: change(getattr(self, name)) for name in self._SIZES})

    def _panels(self, low: float, high: float, cuts: Iterable[float] = ()) -> Panels:
        inner = np.unique([*self._kinks, *cuts])
        inner = inner[(inner > low * (1 + 1e-12)) & (inner < high * (1 - 1e-12))]
        inner = inner[np.diff(inner, prepend=0) > 1e-12 * inner]
        return Panels([low, *inner, high], self._fineness)

    def _cdf(self, t: np.ndarray) -> np.ndarray:
        return np.clip(_cdf(self)(t) * (t > 0), t >= self.diameter, 1)

    def _quantile(self, p: np.ndarray) -> np.ndarray:
        ends = 0, self.diameter
        return find_root(lambda t, p: self._cdf(t) - p, ends, args=(p,), maxiter=70).x


class Solid(Region):
    """A region with an inside and a boundary, where some nodes have fewer neighbours."""

    @abstractmethod
    def _contains(self, points: np.ndarray) -> np.ndarray:
        """Mark the rows of `points` that lie inside."""


def check_region(region: object, unit: str | None = None) -> Region:
    """Return `region`, if it is one and does not contradict the `unit` of a network."""
    if not isinstance(region, Region):
        raise DataError(f"region must be a shape such as wg.Square(1), not {region!r:.60}.")
    if unit and region.unit and unit != region.unit:
        raise DataError(
            f"The region is measured in {region.unit}, but the network in {unit}. Use one unit."
        )
    return region


@lru_cache(maxsize=64)
def _rule(region: Region, low: float, high: float, cuts: tuple[float, ...]) -> Rule:
    if low >= high:
        return Rule(np.empty(0), np.empty(0))
    panels = region._panels(low, high, cuts)
    with np.errstate(divide="ignore"):
        return panels.rule(elementwise(region._log_pdf, panels.t))


@lru_cache(maxsize=16)
def _cdf(region: Region) -> Piecewise:
    panels = region._panels(0, region.diameter)
    return Piecewise.integral(panels, region.pdf(panels.t))
