"""Disks, balls and spheres, all centred on the origin."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import betainc, betaln, ndtri, xlogy

from waxglm.errors import check_choice, check_count
from waxglm.geometry.metrics import log_unit_ball
from waxglm.geometry.region import Region, Solid

MAX_DIM = 1000


def normals(uniforms: np.ndarray) -> np.ndarray:
    """Map numbers in [0, 1) to finite standard normal ones."""
    return ndtri(np.maximum(uniforms, 1e-300))


def _directions(uniforms: np.ndarray) -> np.ndarray:
    vectors = normals(uniforms)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@dataclass(frozen=True, repr=False)
class _Round(Region):
    radius: float = 1.0
    dim: int = 3
    _SIZES = ("radius",)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "dim", check_count("dim", self.dim, 1, MAX_DIM))

    @property
    def _uniforms(self) -> int:
        return self.dim + 1


@dataclass(frozen=True, repr=False)
class Ball(_Round, Solid):
    """A solid ball, with Euclidean distance.

    Parameters
    ----------
    radius : float
    dim : int
        The number of dimensions, up to 1,000.
    unit : str, optional
        The name of the unit of length.
    """

    @property
    def diameter(self) -> float:
        """Twice the radius."""
        return 2 * self.radius

    @property
    def _geometry(self) -> tuple[int, str, float]:
        return self.dim, "euclidean", log_unit_ball(self.dim) + self.dim * np.log(self.radius)

    def _log_pdf(self, t: np.ndarray) -> np.ndarray:
        # A shell of radius t, times the share of the ball that a shift by t leaves inside it.
        ratio, order = t / self.radius, (self.dim + 1) / 2
        overlap = 2 * betainc(order, order, (2 - ratio) / 4)
        return np.log(self.dim / self.radius * overlap) + xlogy(self.dim - 1, ratio)

    def _points(self, uniforms: np.ndarray) -> np.ndarray:
        return self.radius * uniforms[:, :1] ** (1 / self.dim) * _directions(uniforms[:, 1:])

    def _contains(self, points: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->i", points, points) <= self.radius**2


@dataclass(frozen=True, repr=False)
class Disk(Ball):
    """A disk, with Euclidean distance.

    Parameters
    ----------
    radius : float
    unit : str, optional
        The name of the unit of length.
    """

    dim: int = field(default=2, init=False)


@dataclass(frozen=True, repr=False)
class Sphere(_Round):
    """The surface of a ball.

    Parameters
    ----------
    radius : float
    dim : int
        The surface's own dimension, up to 1,000: 1 is a circle and 2 a globe.
    metric : {"great_circle", "euclidean"}
        Distance along the surface, or the chord through the ball.
    unit : str, optional
        The name of the unit of length.
    """

    dim: int = 2
    metric: str = "great_circle"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("metric", self.metric, ["great_circle", "euclidean"])

    @property
    def diameter(self) -> float:
        """The distance between opposite points."""
        return self.radius * (2 if self.metric == "euclidean" else np.pi)

    @property
    def _geometry(self) -> tuple[int, str, float]:
        area = np.log(self.dim + 1) + log_unit_ball(self.dim + 1) + self.dim * np.log(self.radius)
        return self.dim, "euclidean" if self.metric == "euclidean" else "arc", area

    def _log_pdf(self, t: np.ndarray) -> np.ndarray:
        # The angle between two points has a density in proportion to its sine ** (dim - 1).
        ratio, scale = t / self.radius, betaln(self.dim / 2, 0.5) + np.log(self.radius)
        if self.metric == "euclidean":
            return xlogy(self.dim - 1, ratio) + xlogy(self.dim / 2 - 1, 1 - ratio**2 / 4) - scale
        return xlogy(self.dim - 1, np.abs(np.sin(ratio))) - scale

    def _points(self, uniforms: np.ndarray) -> np.ndarray:
        return self.radius * _directions(uniforms)
