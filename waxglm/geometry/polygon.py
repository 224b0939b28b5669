"""Polygons, convex or not.

Applying the divergence theorem twice turns the distance density of a polygon of area A into

    g(t) = t / A**2 * (2 pi A - sum over pairs of edges of cos(angle) * K(t)),

where K(t) integrates log(t / r) over the pairs of points on the two edges at distance r < t.
K has a closed form, so the only approximation is the table through which g is then read.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from scipy.special import xlogy

from waxglm.errors import DataError
from waxglm.geometry.quadrature import Piecewise
from waxglm.geometry.region import Solid

MAX_VERTICES = 1000

_PARALLEL = 1e-8
_MOST_KINKS = 30
_BATCH = 1 << 16


@dataclass(frozen=True, repr=False)
class Polygon(Solid):
    """A polygon whose outline does not cross itself, with Euclidean distance.

    Its distance law is deterministic. The mean and transforms are accurate to a relative 1e-6,
    and the density to 0.1% of its peak. A long outline takes some seconds on first use.

    Parameters
    ----------
    vertices : array_like, shape (m, 2)
        Up to 1,000 corners in order around the outline, either way round. Project
        longitudes and latitudes first.
    unit : str, optional
        The name of the unit of length.

    Examples
    --------
    >>> round(Polygon([(0, 0), (1, 0), (1, 1), (0, 1)]).mean(), 6)
    0.521405
    """

    vertices: Sequence[Sequence[float]] | np.ndarray
    _SIZES = ()

    def __post_init__(self) -> None:
        points = _outline(self.vertices)
        object.__setattr__(self, "vertices", tuple(map(tuple, points.tolist())))
        sides = np.sign(_cross(self._edges[:, None], self._corners - self._corners[:, None]))
        meets = sides * np.roll(sides, -1, axis=1) <= 0
        # Edges on one line meet only if their bounding boxes do.
        ends = np.roll(points, -1, axis=0)
        meets &= (np.minimum(points, ends)[:, None] <= np.maximum(points, ends)).all(axis=2)
        meets[0, -1] = False
        if len(crossings := np.argwhere(np.triu(meets & meets.T, 2))):
            one, other = crossings[0]
            raise DataError(
                "The outline touches or crosses itself (first: the edges from "
                f"{self.vertices[one]} and from {self.vertices[other]}). "
                "List the corners in order around the polygon."
            )
        if 2 * self.area <= 1e-9 * np.abs(self._edges).max() ** 2:
            raise DataError("The polygon's corners lie on a line, so it has no area. Use Line.")

    def __repr__(self) -> str:
        unit = f", unit={self.unit!r}" if self.unit else ""
        return f"Polygon(<{len(self.vertices)} vertices>{unit})"

    @cached_property
    def diameter(self) -> float:
        """The distance between the two farthest corners."""
        return float(np.abs(self._corners[:, None] - self._corners).max())

    @cached_property
    def area(self) -> float:
        """The area, in the unit of length squared."""
        return float(abs(_cross(self._corners - self._corners[0], self._edges).sum()) / 2)

    @cached_property
    def _corners(self) -> np.ndarray:
        return np.array([complex(*vertex) for vertex in self.vertices])

    @cached_property
    def _edges(self) -> np.ndarray:
        return np.roll(self._corners, -1) - self._corners

    @property
    def _geometry(self) -> tuple[int, str, float]:
        return 2, "euclidean", float(np.log(self.area))

    @property
    def _fineness(self) -> int:
        return 3

    @cached_property
    def _kinks(self) -> Iterable[float]:
        """The gaps between parallel edges, where the density is least smooth; longest first."""
        sizes = np.abs(self._edges)
        along = self._edges / sizes
        first, second = np.nonzero(np.abs(_cross(along[:, None], along)) < 1e-3)
        gaps = np.abs(_cross(along[first], self._corners[second] - self._corners[first]))
        gaps, index = np.unique(np.round(gaps / self.diameter, 12), return_inverse=True)
        lengths = np.minimum(sizes[first], sizes[second])
        strongest = np.argsort(-np.bincount(index, lengths), kind="stable")[:_MOST_KINKS]
        return self.diameter * gaps[strongest]

    def _resized(self, change: Callable[[np.ndarray], np.ndarray]) -> Self:
        return type(self)(change(np.array(self.vertices)), unit=self.unit)

    def _log_pdf(self, t: np.ndarray) -> np.ndarray:
        return np.log(t * np.maximum(_table(self)(t), 0) / self.area**2)

    @cached_property
    def _slabs(self) -> tuple[np.ndarray, np.ndarray]:
        """The heights of the corners, and the x at which edges enter and leave each slab between.

        The second has shape (slabs, edges, 2), with the edges from left to right, padded with NaN.
        """
        start, edges = self._corners, self._edges
        heights = np.unique(start.imag)
        share = (heights[:, None] - start.imag) / np.where(edges.imag, edges.imag, np.nan)
        x = np.where(np.abs(share - 0.5) <= 0.5, start.real + share * edges.real, np.nan)
        x = np.stack([x[:-1], x[1:]], axis=2)
        middle = x.sum(axis=2)
        order = np.argsort(middle, axis=1)[:, : np.isfinite(middle).sum(axis=1).max()]
        x[np.isnan(middle)] = np.nan
        return heights, np.take_along_axis(x, order[:, :, None], axis=1)

    def _points(self, uniforms: np.ndarray) -> np.ndarray:
        heights, x = self._slabs
        corners = x + 1j * np.column_stack([heights[:-1], heights[1:]])[:, None]
        left, right = corners[:, 0::2].reshape(-1, 2), corners[:, 1::2].reshape(-1, 2)
        # Two triangles make up each trapezium between an entering and a leaving edge.
        a, b, c = np.hstack([[*left.T, right[:, 0]], [*right.T, left[:, 1]]])
        areas = np.nan_to_num(np.abs(_cross(b - a, c - a)))
        ends = np.cumsum(areas)
        position = uniforms[:, 0] * ends[-1]
        k = np.searchsorted(ends, position, side="right")
        depth = np.sqrt((ends[k] - position) / areas[k])
        points = a[k] + depth * (b[k] - a[k] + uniforms[:, 1] * (c[k] - b[k]))
        return np.column_stack([points.real, points.imag])

    def _contains(self, points: np.ndarray) -> np.ndarray:
        heights, x = self._slabs
        slab = np.clip(np.searchsorted(heights, points[:, 1]) - 1, 0, len(x) - 1)
        share = (points[:, 1] - heights[slab]) / np.diff(heights)[slab]
        inside = np.zeros(len(points), bool)
        for bottom, top in x.transpose(1, 2, 0):
            inside ^= bottom[slab] + share * (top - bottom)[slab] < points[:, 0]
        return inside & (np.abs(share - 0.5) <= 0.5)


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a.real * b.imag - a.imag * b.real


def _outline(vertices: object) -> np.ndarray:
    """Check the form and the number of the corners, and drop any that repeats the one before it."""
    try:
        points = np.array(vertices, float)
    except (TypeError, ValueError):
        points = np.empty(0)
    if points.ndim != 2 or points.shape[1] != 2 or not np.isfinite(points).all():
        raise DataError("A polygon needs finite (x, y) corners, as in [(0, 0), (2, 0), (0, 1)].")
    points = points[(points != np.roll(points, -1, axis=0)).any(axis=1)]
    if not 3 <= len(points) <= MAX_VERTICES:
        raise DataError(
            f"A polygon needs from 3 to {MAX_VERTICES:,} distinct corners, but this has "
            f"{len(points):,}. Simplify a longer outline."
        )
    return points


@lru_cache(maxsize=16)
def _table(polygon: Polygon) -> Piecewise:
    """Tabulate A**2 g(t) / t."""
    panels = polygon._panels(0, polygon.diameter)
    t, corners, edges = panels.t.ravel(), polygon._corners, polygon._edges
    i, j = np.triu_indices(len(corners))
    a, b, gap = edges[i], edges[j], corners[i] - corners[j]
    size = np.abs(a) * np.abs(b)
    weight = np.where(i == j, 1, 2) * (a * b.conj()).real / size

    # K is 0 until t reaches the edges' least distance. Past their greatest, it grows as log t.
    middle, slack = np.abs(gap + (a - b) / 2), (np.abs(a) + np.abs(b)) / 2
    far = middle + slack
    begin, end = np.searchsorted(t, [middle - slack, far])
    level = _edge_integral(a, b, gap, far) - size * np.log(far)
    slopes, levels = (np.bincount(end, weight * v, len(t) + 1).cumsum()[:-1] for v in (size, level))
    total = slopes * np.log(t) + levels

    stops = np.cumsum(end - begin)
    for start in range(0, stops[-1], _BATCH):
        terms = np.arange(start, min(start + _BATCH, stops[-1]))
        k = np.searchsorted(stops, terms, side="right")
        at = end[k] - (stops[k] - terms)
        total += np.bincount(at, weight[k] * _edge_integral(a[k], b[k], gap[k], t[at]), len(t))
    return Piecewise.through(panels, (2 * np.pi * polygon.area - total).reshape(panels.t.shape))


def _edge_integral(a: np.ndarray, b: np.ndarray, gap: np.ndarray, t: np.ndarray) -> np.ndarray:
    """Return K(t) for edges with vectors `a` and `b`, whose starts differ by `gap`."""
    sine = _cross(a, b) / (np.abs(a) * np.abs(b))
    corners = np.array([gap, gap + a, gap + a - b, gap - b])
    result, flat = np.empty(len(t)), np.abs(sine) < _PARALLEL

    # The differences between the edges' points fill a parallelogram: sum it as four triangles.
    start, radius = corners[:, ~flat], t[~flat]
    along = np.array([a / np.abs(a), -b / np.abs(b)])[:, ~flat]
    along = np.concatenate([along, -along])
    near, beyond = start * along.conj(), np.roll(start, -1, axis=0) * along.conj()
    triangles = _triangle(near.imag, beyond.real, radius) - _triangle(near.imag, near.real, radius)
    result[~flat] = triangles.sum(axis=0) / sine[~flat]

    # For parallel edges it collapses to a line, along which the integrand is integrated twice.
    turned = corners[:, flat] * (a / np.abs(a))[flat].conj()
    height, x, radius = np.abs(turned.imag.mean(axis=0)), np.abs(turned.real), t[flat]
    reach, line = _line(height, x, radius)
    square, base = (height**2 + reach**2) / radius**2, height**2 / radius**2
    moment = (reach**2 - radius**2 * (xlogy(square, square) - xlogy(base, base))) / 4
    twice = x * line - moment
    result[flat] = np.abs(twice[1] + twice[3] - twice[0] - twice[2])
    return result


def _line(height: np.ndarray, x: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Integrate log(t / r) along a line at `height`, from its foot to `x` or to r = t.

    Returns where the integral stops, and its value.
    """
    limit = np.sqrt(np.maximum(t**2 - height**2, 0))
    reach = np.clip(x, -limit, limit)
    angle = np.arctan2(reach, np.abs(height))
    return reach, reach - xlogy(reach, np.hypot(height, reach) / t) - np.abs(height) * angle


def _triangle(height: np.ndarray, x: np.ndarray, t: np.ndarray) -> np.ndarray:
    """Integrate log(t / r) for r < t over the signed triangle (0, 0), (0, height), (x, height)."""
    reach, line = _line(height, x, t)
    outside = np.arctan2(x, np.abs(height)) - np.arctan2(reach, np.abs(height))
    return height / 2 * (line + reach / 2) + np.sign(height) * t**2 / 4 * outside
