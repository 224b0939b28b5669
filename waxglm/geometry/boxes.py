"""Lines, rectangles and cubes, whose distance densities are built an axis at a time."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from waxglm.errors import check_choice, check_count
from waxglm.geometry.metrics import NORM_ORDERS
from waxglm.geometry.quadrature import Panels, Piecewise
from waxglm.geometry.region import Solid, elementwise

MAX_CUBE_DIM = 30

Density = Callable[[np.ndarray], np.ndarray]

# Gauss-Legendre on [0, 1], crowded towards both ends, where the integrands have kinks.
_X, _W = np.polynomial.legendre.leggauss(32)
_PLACES, _SHARES = np.sin(np.pi * (_X + 1) / 4) ** 2, _W * np.pi / 4 * np.cos(np.pi * _X / 2)


class _Box(Solid):
    """A box with a corner at the origin; unless it has two sides, they are all equal."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("metric", self._metric, NORM_ORDERS)

    @property
    def _sides(self) -> tuple[float, ...]:
        return tuple(getattr(self, name) for name in self._SIZES)

    @property
    def _metric(self) -> str:
        return getattr(self, "metric", "euclidean")

    @property
    def diameter(self) -> float:
        """The distance between opposite corners."""
        return float(np.linalg.norm(self._sides, NORM_ORDERS[self._metric]))

    @property
    def _geometry(self) -> tuple[int, str, float]:
        return len(self._sides), self._metric, float(np.log(self._sides).sum())

    @property
    def _kinks(self) -> Iterable[float]:
        return [*self._sides, *self._sides[0] * _cube_kinks(len(self._sides), self._metric)]

    def _log_pdf(self, t: np.ndarray) -> np.ndarray:
        sides, metric = self._sides, self._metric
        if len(sides) == 1 or metric == "chebyshev":
            return np.log(_largest_gap(sides, t))
        if len(sides) == 2:
            first = partial(_gap, sides[0])
            return np.log(_add_axis(first, np.array([0, sides[0]]), sides[1], metric, t))
        return np.log(_unit_cube(len(sides), metric)(t / sides[0]) / sides[0])

    def _points(self, uniforms: np.ndarray) -> np.ndarray:
        return uniforms * self._sides

    def _contains(self, points: np.ndarray) -> np.ndarray:
        return np.logical_and.reduce(
            [(x >= 0) & (x <= side) for x, side in zip(points.T, self._sides, strict=True)]
        )


@dataclass(frozen=True, repr=False)
class Line(_Box):
    """A line segment.

    Parameters
    ----------
    length : float
    unit : str, optional
        The name of the unit of length.
    """

    length: float = 1.0
    _SIZES = ("length",)


@dataclass(frozen=True, repr=False)
class Square(_Box):
    """A square.

    Parameters
    ----------
    side : float
    metric : {"euclidean", "manhattan", "chebyshev"}
    unit : str, optional
        The name of the unit of length.

    Examples
    --------
    >>> round(Square(1).mean(), 6)
    0.521405
    """

    side: float = 1.0
    metric: str = "euclidean"
    _SIZES = ("side",)

    @property
    def _sides(self) -> tuple[float, ...]:
        return (self.side, self.side)


@dataclass(frozen=True, repr=False)
class Rectangle(_Box):
    """A rectangle.

    Parameters
    ----------
    width, height : float
    metric : {"euclidean", "manhattan", "chebyshev"}
    unit : str, optional
        The name of the unit of length.
    """

    width: float
    height: float
    metric: str = "euclidean"
    _SIZES = ("width", "height")


@dataclass(frozen=True, repr=False)
class Cube(_Box):
    """A cube.

    Parameters
    ----------
    side : float
    dim : int
        The number of dimensions, up to 30.
    metric : {"euclidean", "manhattan", "chebyshev"}
    unit : str, optional
        The name of the unit of length.
    """

    side: float = 1.0
    dim: int = 3
    metric: str = "euclidean"
    _SIZES = ("side",)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "dim", check_count("dim", self.dim, 1, MAX_CUBE_DIM))

    @property
    def _sides(self) -> tuple[float, ...]:
        return (self.side,) * self.dim


def _gap(side: float, t: np.ndarray) -> np.ndarray:
    """Return the density of the gap between two uniform points on one side."""
    return 2 * np.maximum(side - t, 0) / side**2


def _largest_gap(sides: tuple[float, ...], t: np.ndarray) -> np.ndarray:
    below, density = np.ones_like(t), np.zeros_like(t)
    for side in sides:
        share = np.minimum(t / side, 1)
        cdf = share * (2 - share)
        below, density = below * cdf, density * cdf + below * _gap(side, t)
    return density


def _add_axis(
    density: Density, kinks: np.ndarray, side: float, metric: str, t: np.ndarray
) -> np.ndarray:
    """Return the density at `t` once an axis of length `side` joins those that give `density`.

    The integral runs over the ways to share `t` between the old axes and the new one, and is
    split where it passes one of the `kinks` of the old density.
    """
    kink = kinks[np.searchsorted(kinks, t, side="right") - 1]
    ends = np.minimum(side, t)
    if metric == "euclidean":
        size = np.maximum(t, 1e-300)
        split, ends = np.arccos(kink / size), np.arcsin(ends / size)
    else:
        split = t - kink
    split, total = np.minimum(split, ends), np.zeros_like(t)
    for start, stop in ((0 * t, split), (split, ends)):
        along, radius = start[:, None] + (stop - start)[:, None] * _PLACES, t[:, None]
        if metric == "euclidean":
            values = radius * density(radius * np.cos(along)) * _gap(side, radius * np.sin(along))
        else:
            values = density(radius - along) * _gap(side, along)
        total += (stop - start) * (values * _SHARES).sum(axis=1)
    return total


def _cube_kinks(dim: int, metric: str) -> np.ndarray:
    return np.arange(dim + 1.0) ** (1 / NORM_ORDERS[metric])


@cache
def _unit_cube(dim: int, metric: str) -> Density:
    """Tabulate the density of the unit cube from that of one dimension fewer."""
    if dim == 1:
        return partial(_gap, 1.0)
    kinks = _cube_kinks(dim, metric)
    panels = Panels(kinks, 2)
    exact = partial(_add_axis, _unit_cube(dim - 1, metric), kinks[:-1], 1.0, metric)
    # Dividing out the power law at the origin keeps the table's relative accuracy there.
    t = np.maximum(panels.t, 1e-10)
    table = Piecewise.through(panels, elementwise(exact, t) / np.minimum(t, 1) ** (dim - 1))
    return lambda t: np.maximum(table(t), 0) * np.minimum(t, 1) ** (dim - 1) * (t < kinks[-1])
