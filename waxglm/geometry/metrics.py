"""Spaces: a set of points with a metric and a unit."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import cosdg, gammaln, sindg

from waxglm.errors import DataError, check_choice

EARTH_RADIUS_KM = 6371.0088
# A geodesic on the WGS84 ellipsoid is within this share of the great circle.
WGS84_SLACK = 0.006
KM_PER_UNIT = {"km": 1.0, "miles": 1.609344, "m": 0.001}
NORM_ORDERS = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}
PLANAR_METRICS = (*NORM_ORDERS, "arc")
GEOGRAPHIC_METRICS = ("great_circle", "wgs84")
METRIC_NAMES = {
    "euclidean": "Euclidean",
    "manhattan": "Manhattan",
    "chebyshev": "Chebyshev",
    "great_circle": "great-circle",
    "wgs84": "WGS84",
    "arc": "arc",
    "given": "given",
}


@dataclass(frozen=True, eq=False)
class Space(ABC):
    """Points that know their distances.

    Attributes
    ----------
    values : ndarray
        One row per point: its coordinates, or its distances to all points.
    metric : str
        A key of `METRIC_NAMES`.
    unit : str or None
        The unit of the distances, if it has a name.
    """

    values: np.ndarray
    metric: str
    unit: str | None

    def __len__(self) -> int:
        return len(self.values)

    @abstractmethod
    def distances(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Return the distance from each `source` point to its `target`, both given by index."""

    @property
    @abstractmethod
    def bound(self) -> float:
        """A length that no distance exceeds, and that is of the order of the largest."""

    @property
    def symmetric(self) -> bool:
        """Whether each distance is the same in both directions."""
        return True

    @property
    def flat(self) -> "Space":
        """The points in which a tree looks for neighbours: on a sphere, its `chords`."""
        return self

    def flattened(self, distance: np.ndarray) -> np.ndarray:
        """Return distances as `flat` measures them."""
        return distance

    def matrix(self) -> np.ndarray:
        """Return all the distances."""
        return self.distances(*np.indices((len(self),) * 2).reshape(2, -1)).reshape(len(self), -1)

    def take(self, index: np.ndarray) -> "Space":
        """Return the space of the points at `index`."""
        return replace(self, values=self.values.take(index, axis=0))


class Planar(Space):
    """Coordinates in any dimension, under the Euclidean, Manhattan or Chebyshev metric."""

    @cached_property
    def axes(self) -> np.ndarray:
        """The coordinates, one row per dimension."""
        return np.ascontiguousarray(self.values.T)

    @cached_property
    def columns(self) -> list[np.ndarray]:
        """The rows of `axes`, as the same objects each time."""
        return list(self.axes)

    def distances(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:  # noqa: D102
        # The compiled kernel adds the axes in this same order, and so gives the same bits.
        total = np.zeros(len(source))
        for axis in self.axes:
            gap = np.abs(axis.take(source) - axis.take(target))
            if self.metric == "chebyshev":
                np.maximum(total, gap, out=total)
            else:
                total += gap * gap if self.metric == "euclidean" else gap
        return np.sqrt(total) if self.metric == "euclidean" else total

    @property
    def bound(self) -> float:  # noqa: D102
        return float(np.ptp(self.axes, axis=1).sum())


class Spherical(Space):
    """Coordinates in any dimension on a sphere about the origin, with distances along it."""

    @cached_property
    def radius(self) -> float:
        """The sphere's radius, in the space's unit."""
        return float(np.nanmean(np.linalg.norm(self.values, axis=1)))

    @cached_property
    def chords(self) -> Planar:
        """The same points as unit vectors, whose distances are chords."""
        return Planar(self._vectors(), "euclidean", None)

    @property
    def flat(self) -> Planar:  # noqa: D102
        return self.chords

    def flattened(self, distance: np.ndarray) -> np.ndarray:  # noqa: D102
        return 2 * np.sin(np.minimum(distance / (2 * self.radius), np.pi / 2))

    def arcs(self, chords: np.ndarray) -> np.ndarray:
        """Return the distances along the sphere that span `chords`."""
        return 2 * self.radius * np.arcsin(np.minimum(chords / 2, 1))

    def distances(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:  # noqa: D102
        return self.arcs(self.chords.distances(source, target))

    @property
    def bound(self) -> float:  # noqa: D102
        return np.pi * self.radius * min(self.chords.bound / 2, 1.0)

    def _vectors(self) -> np.ndarray:
        return self.values / np.linalg.norm(self.values, axis=1, keepdims=True)


class Globe(Spherical):
    """Longitudes and latitudes in degrees, on a sphere of the Earth's mean radius."""

    @cached_property
    def radius(self) -> float:  # noqa: D102
        return EARTH_RADIUS_KM / KM_PER_UNIT[str(self.unit)]

    def _vectors(self) -> np.ndarray:
        # Degree functions are exact at the poles and the date line, so one place is one point.
        lon, lat = self.values.T
        return np.column_stack([cosdg(lat) * cosdg(lon), cosdg(lat) * sindg(lon), sindg(lat)])


class Ellipsoid(Globe):
    """Longitudes and latitudes in degrees, with geodesics on the WGS84 ellipsoid."""

    def distances(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:  # noqa: D102
        try:
            from pyproj import Geod
        except ImportError:
            raise DataError(
                'metric="wgs84" needs pyproj. Run "pip install pyproj", or use '
                'metric="great_circle", which is within 0.6% of it.'
            ) from None
        lon, lat = self.values.T
        metres = Geod(ellps="WGS84").inv(lon[source], lat[source], lon[target], lat[target])[2]
        return np.asarray(metres) / (1000 * KM_PER_UNIT[str(self.unit)])

    @property
    def bound(self) -> float:  # noqa: D102
        return 1.01 * super().bound


class Given(Space):
    """A square matrix of distances, with NaN at pairs that were not observed."""

    @cached_property
    def columns(self) -> np.ndarray:
        """Each point's column of `values`."""
        return np.arange(len(self))

    def distances(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:  # noqa: D102
        return self.values[source, self.columns.take(target)]

    @cached_property
    def bound(self) -> float:  # noqa: D102
        return float(np.nanmax(self.values))

    @cached_property
    def symmetric(self) -> bool:  # noqa: D102
        return bool(np.array_equal(self.values, self.values.T, equal_nan=True))

    def take(self, index: np.ndarray) -> "Given":  # noqa: D102
        return replace(self, values=self.values[np.ix_(index, index)])


@dataclass(frozen=True, eq=False)
class Stacked(Given):
    """The square matrices of several `parts`, one below the other and padded with NaN."""

    parts: tuple[Given, ...] = ()

    @cached_property
    def columns(self) -> np.ndarray:  # noqa: D102
        return np.concatenate([part.columns for part in self.parts])

    @cached_property
    def symmetric(self) -> bool:  # noqa: D102
        return all(part.symmetric for part in self.parts)

    def take(self, index: np.ndarray) -> Given:
        """Return the points at `index`, which are all of one part."""
        return Given(self.values[np.ix_(index, self.columns[index])], self.metric, self.unit)


def side_by_side(spaces: list[Space]) -> Space:
    """Return the points of all `spaces`, between two of which distances mean nothing."""
    first, width = spaces[0], max(map(len, spaces))
    shapes = {(s.values.shape[1], f"{getattr(s, 'radius', 0):.12g}") for s in spaces}
    if len(shapes) == 1 and not isinstance(first, Given):
        return replace(first, values=np.vstack([space.values for space in spaces]))
    parts = [s if isinstance(s, Given) else Given(s.matrix(), s.metric, s.unit) for s in spaces]
    padded = [
        np.pad(p.values, [(0, 0), (0, width - len(p))], constant_values=np.nan) for p in parts
    ]
    return Stacked(np.vstack(padded), first.metric, first.unit, tuple(parts))


def log_unit_ball(dim: int, metric: str = "euclidean") -> float:
    """Return the log volume within distance 1 of a point; a sphere is Euclidean close up."""
    return {
        "manhattan": dim * np.log(2) - gammaln(dim + 1),
        "chebyshev": dim * np.log(2),
    }.get(metric, dim / 2 * np.log(np.pi) - gammaln(dim / 2 + 1))


def coordinate_space(coordinates: np.ndarray, metric: str, unit: str | None) -> Space:
    """Return the space of `coordinates`; geographic metrics take (longitude, latitude) rows."""
    if metric in NORM_ORDERS:
        return Planar(coordinates, metric, unit)
    if metric == "arc":
        radii = np.linalg.norm(coordinates, axis=1)
        radii = radii[~np.isnan(radii)]
        if len(radii) and not radii.min() > 0.999 * radii.max():
            raise DataError(
                f'metric="arc" needs points on one sphere about the origin, but these are from '
                f'{radii.min():g} to {radii.max():g} away from it. For degrees, use "great_circle".'
            )
        return Spherical(coordinates, metric, unit)
    unit = "km" if unit is None else unit
    check_choice("unit", unit, KM_PER_UNIT)
    return (Globe if metric == "great_circle" else Ellipsoid)(coordinates, metric, unit)


def distance_label(metric: str, unit: str | None) -> str:
    """Name a distance for a summary or an axis, as in "great-circle distance (km)"."""
    default = "its own units" if metric == "given" else "coordinate units"
    return f"{METRIC_NAMES[metric]} distance ({unit or default})"
