"""A region known only through the distances between its nodes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np

from waxglm.errors import DataError, UndefinedError
from waxglm.geometry.lengths import FUZZ, as_lengths, check_lengths
from waxglm.geometry.metrics import distance_label
from waxglm.geometry.quadrature import Rule
from waxglm.geometry.region import Region


@dataclass(frozen=True, repr=False, eq=False)
class Empirical(Region):
    """The distribution of given pair distances, each with equal weight.

    Its transforms, `cdf` and `quantile` are exact, and its `pdf` is a histogram. It holds no
    positions, so it cannot draw points.

    Parameters
    ----------
    distances : array_like
        The distances of all node pairs, linked or not, as in ``net.pairs()["distance"]``.
    unit : str, optional
        The name of their unit.
    """

    distances: Any
    _SIZES = ()

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __post_init__(self) -> None:
        distances = as_lengths(self.distances, "pair distances")
        if not len(distances) or not check_lengths(distances, "pair distances"):
            raise DataError("The pair distances are empty or all zero, so they describe no region.")
        distances = np.sort(distances)
        distances.flags.writeable = False
        object.__setattr__(self, "distances", distances)

    def __repr__(self) -> str:
        unit = f", unit={self.unit!r}" if self.unit else ""
        return f"Empirical(<{len(self.distances):,} distances>{unit})"

    @property
    def diameter(self) -> float:
        """The largest distance."""
        return float(self.distances[-1])

    @property
    def label(self) -> str:  # noqa: D102
        return distance_label("given", self.unit)

    def rule(self, low: float = 0, high: float = np.inf, cuts: Iterable[float] = ()) -> Rule:  # noqa: D102
        start, stop = np.searchsorted(self.distances, [low * (1 - FUZZ), high * (1 + FUZZ)])
        t = self.distances[start:stop]
        return Rule(t, np.broadcast_to(-np.log(len(self.distances)), len(t)))

    @cached_property
    def _histogram(self) -> tuple[np.ndarray, np.ndarray]:
        return np.histogram(self.distances, "rice", (0, self.diameter), density=True)

    def _log_pdf(self, t: np.ndarray) -> np.ndarray:
        density, edges = self._histogram
        return np.log(density[np.searchsorted(edges[1:-1], t, side="right")])

    def _cdf(self, t: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.distances, t, side="right") / len(self.distances)

    def _quantile(self, p: np.ndarray) -> np.ndarray:
        return np.quantile(self.distances, p, method="inverted_cdf")

    def _resized(self, change: Callable[[np.ndarray], np.ndarray]) -> Self:
        return type(self)(change(self.distances), unit=self.unit)

    @property
    def _geometry(self) -> NoReturn:
        self._points()

    def _points(self, uniforms: np.ndarray | None = None) -> NoReturn:
        raise UndefinedError(
            "An Empirical region holds distances but no positions, so it has no points to draw, "
            "dimension or volume. Use a shape, or simulate on a network's own nodes."
        )
