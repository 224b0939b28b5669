"""The linear predictor as a function of the parameters that the solver sees."""

from functools import cached_property
from typing import Any

import numpy as np

from waxglm.errors import EstimationError, listing, quote
from waxglm.formula.design import Design
from waxglm.model.active_set import ON_BOUNDARY, ActiveSet, Limits
from waxglm.model.solver import Penalty, Stepper
from waxglm.observed.base import Route
from waxglm.pairs.rows import Chunk, Rows
from waxglm.pairs.sums import Pairs, PairSums

# Sums of squares keep half of a float's digits, so no finer dependence can be seen.
_COLLINEAR = 3e-7


class Predictor:
    """The formula's terms, in coordinates `theta` that make them orthonormal over the links.

    Units and nearly collinear terms therefore do not reach the solver.

    Attributes
    ----------
    basis : ndarray
        The coefficients are ``basis @ theta``.
    coding : ndarray
        The same for the coefficients of the pairs' columns `x`.
    links_span : bool
        Whether the links' predictors have full rank by themselves.
    """

    by_node = False

    def __init__(self, design: Design, links: Chunk, basis: np.ndarray, links_span: bool) -> None:
        self.design, self.links, self.basis, self.links_span = design, links, basis, links_span
        self.coding, self.n_links = design.coding @ basis, float(links.sum(1.0))

    @classmethod
    def of(cls, design: Design, links: Chunk, route: Route) -> "Predictor":
        """Find the coordinates: from the `links` or, if those lack full rank, from all pairs."""
        triangle = _triangle(design, Rows(links))
        if not (spans := _first_dependent(design, triangle, 10 * _COLLINEAR) is None):
            route.check()
            triangle = _triangle(design, route.sums)
            if (column := _first_dependent(design, triangle, _COLLINEAR)) is not None:
                raise _collinear(design.names, triangle, column)
        # Not scipy's triangular solver: it leaves BLAS threads spinning, which slows the kernels.
        return cls(design, links, np.linalg.inv(triangle), spans)

    @property
    def to_theta(self) -> np.ndarray:
        """The matrix that turns a vector of all the parameters into `theta`."""
        return np.eye(len(self.basis))

    @cached_property
    def leverage(self) -> np.ndarray:
        """See `leverage`."""
        return leverage(self.links)

    def vector(self, params: np.ndarray, effects: Any = None) -> np.ndarray:
        """Return the parameters that give the coefficients `params`."""
        return np.linalg.solve(self.basis, params)

    def effects(self, vector: np.ndarray) -> Any:
        """Return the node effects in `vector`, if there are any."""
        return None

    def change(self, pairs: Pairs, step: np.ndarray) -> Any:
        """Return what a `step` in the parameters adds to each pair's predictor."""
        return pairs.x @ (self.coding @ step)

    def eta(self, pairs: Pairs, vector: np.ndarray) -> Any:
        """Return each pair's linear predictor."""
        return self.change(pairs, vector) + pairs.offset

    def gradient_sums(self, pairs: Pairs, values: Any) -> tuple:
        """Return the sums that `gradient` needs."""
        return (pairs.sum(values, pairs.x),)

    def gradient(self, *sums: np.ndarray) -> np.ndarray:
        """Return the sum over pairs of their values times the gradient of their predictor."""
        return sums[0] @ self.coding

    def curvature_sum(self, pairs: Pairs, values: Any) -> Any:
        """Return the sum that `curvature` needs."""
        return pairs.gram(values, pairs.x)

    def curvature(self, total: np.ndarray) -> np.ndarray:
        """Return what the `stepper` needs of the Hessian; see `Point`."""
        return self.coding.T @ total @ self.coding

    def limits(self, capped: bool, nonpositive: bool) -> Limits:
        """Return the constraints: p <= 1 at the links if `capped`, and no positive coefficient.

        An unlinked pair needs none, since p = 1 makes it impossible.
        """
        bounds = self.basis[~self.design.of_curve & nonpositive]
        return Limits(self.links if capped else None, self.coding, bounds)

    def is_inside(self, limits: Limits, vector: np.ndarray) -> bool:
        """Whether `vector` keeps to the `limits`."""
        return limits.room(vector).min(initial=0) > -1e-12

    def is_on_boundary(self, limits: Limits, vector: np.ndarray) -> bool:
        """Whether one of the `limits` binds at `vector`."""
        return bool(limits.room(vector).min(initial=1) < ON_BOUNDARY)

    def stepper(self, likelihood: Any, penalty: Penalty) -> Stepper:
        """Return what finds the steps of Newton's method."""
        return ActiveSet(likelihood.limits, penalty, self.n_links, likelihood.is_settled)

    def tamed(self, guess: np.ndarray, likelihood: Any) -> np.ndarray:
        """Return a better start than a `guess` from other pairs, if one is easy to see."""
        return guess

    def flat(self, level: float, capped: bool) -> np.ndarray:
        """Return parameters with no slopes, whose predictor is `level`."""
        return self.vector(level * self.design.stretch * np.eye(len(self.basis))[0])

    def terms_along(self, direction: np.ndarray, share: float) -> list[str]:
        """Name the terms that a `direction` of `theta` moves by more than `share` of the most."""
        sizes = np.abs(self.basis @ direction) / np.linalg.norm(self.basis, axis=1)
        names = np.array(self.design.names)[sizes > share * sizes.max()].tolist()
        return [name for name in names if name != "Intercept"] or names


def leverage(links: Chunk) -> np.ndarray:
    """Return weights for the squares of a pair's columns, whose sum is 1 for a typical link."""
    squares = links.sum(1.0, links.x.squared())
    size = len(links.block) / np.count_nonzero(squares)
    return np.divide(size, squares, out=np.zeros_like(squares), where=squares > 0)


def _triangle(design: Design, sums: PairSums) -> np.ndarray:
    """Return the triangular R for which R'R is the mean of x x' over the design matrix."""
    gram, count = sums.total(lambda pairs: (pairs.gram(1.0, pairs.x), pairs.sum(1.0)))
    scale = np.sqrt(np.maximum(gram.diagonal(), 1e-300))
    values, vectors = np.linalg.eigh(gram / np.outer(scale, scale))
    root = (vectors * np.sqrt(np.maximum(values, 0))).T * scale
    return np.asarray(np.linalg.qr(root @ design.coding / np.sqrt(count), mode="r"))


def _first_dependent(design: Design, triangle: np.ndarray, tolerance: float) -> int | None:
    """Return the first column of the design that the earlier ones all but determine."""
    size, spread = (
        np.linalg.norm(triangle, axis=0),
        np.linalg.norm(triangle[int(design.has_intercept) :], axis=0),
    )
    dependent = (
        np.abs(triangle.diagonal())
        <= tolerance * (np.where(design.is_centred, spread, size) + 1e-5 * size) + 1e-140
    )
    return int(np.argmax(dependent)) if dependent.any() else None


def _collinear(names: list[str], triangle: np.ndarray, column: int) -> EstimationError:
    sizes = np.linalg.norm(triangle, axis=0)
    mix = np.linalg.solve(triangle[:column, :column], triangle[:column, column])
    used = (abs(mix) * sizes[:column] > 1e-6 * sizes[column]) & (sizes[column] > 1e-140)
    others = [names[k] for k in np.flatnonzero(used)]
    cause = f"can be worked out from {listing(others)}"
    remedy = "Drop it from the formula."
    if others in ([], ["Intercept"]):
        cause = "is the same for every pair"
    if names[column].startswith(("cr(", "cc(", "te(")):
        remedy = 'Beside an intercept, such a spline needs constraints="center".'
    return EstimationError(
        f"The terms are collinear: {quote(names[column])} {cause}, so its effect cannot be "
        f"told apart. {remedy}"
    )
