"""The interface of a term of the predictor, and the term that holds a formula's columns."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from waxglm.errors import EstimationError, listing, quote
from waxglm.formula.design import Design
from waxglm.observed.data import Route
from waxglm.pairs import Columns, Pairs, PairSums, Values

# Sums of squares keep half of a float's digits, so no finer dependence can be seen.
_COLLINEAR = 3e-7


class Term(ABC):
    """A part of the predictor, as a function of its own coordinates `coef`.

    Attributes
    ----------
    size : int
        The number of coordinates.
    coding : ndarray
        The Jacobian J is the columns of `linearize` times this. A term with too many coordinates
        to have a column for each has none, and gives J by `jvp` and `vjp`.
    names : list of str
        Its coefficients, as users see them.
    """

    size: int
    coding: np.ndarray
    names: Sequence[str]

    @abstractmethod
    def eta(self, pairs: Pairs, coef: np.ndarray) -> Values:
        """Return what it adds to the predictor."""

    def linearize(self, pairs: Pairs, coef: np.ndarray) -> tuple[Values, Columns]:
        """Return `eta`, and the columns of its Jacobian."""
        return self.eta(pairs, coef), Columns([])

    @abstractmethod
    def report(self, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return its part of the formula's coefficients, then its own; and their Jacobian."""

    def jvp(self, pairs: Pairs, step: np.ndarray) -> Values:
        """Return ``J @ step`` for the part of J that has no columns."""
        return 0.0

    def vjp(self, pairs: Pairs, values: Values) -> tuple:
        """Return the sums that make ``J' @ values`` for that part."""
        return ()

    @property
    def box(self) -> np.ndarray:
        """The least and the greatest (rows) of the coordinates that have columns."""
        return np.outer([-np.inf, np.inf], np.ones(self.coding.shape[1]))

    def linearized(self, coef: np.ndarray) -> "Term":
        """Return the first-order expansion of the term about `coef`."""
        return self


@dataclass(frozen=True, eq=False)
class Linear(Term):
    """The formula's columns and offset, with the coefficients ``basis @ coef``.

    The `basis` makes the columns orthonormal over the edges, so units and nearly collinear terms
    do not reach the solver. It is triangular, so the first coordinate moves any intercept alone.
    If the edges' columns lack full rank, it comes from all the pairs, and is not `from_edges`.
    """

    names: list[str]
    basis: np.ndarray
    coding: np.ndarray
    from_edges: bool = True

    @classmethod
    def of(cls, route: Route, kept: np.ndarray) -> "Linear":
        """Return the term for the columns of the design that are `kept`."""
        design = route.data.design
        names, coding = np.array(design.names)[kept].tolist(), design.coding[:, kept]
        triangle = _triangle(coding, route.data.edges)
        if not (spans := _first_dependent(design, kept, triangle, 10 * _COLLINEAR) is None):
            route.check()
            triangle = _triangle(coding, route.sums)
            if (column := _first_dependent(design, kept, triangle, _COLLINEAR)) is not None:
                raise _collinear(names, triangle, column)
        # Not scipy's triangular solver: it leaves BLAS threads spinning, which slows the kernels.
        basis = np.linalg.inv(triangle)
        return cls(names, basis, coding @ basis, spans)

    @cached_property
    def size(self) -> int:  # noqa: D102
        return len(self.basis)

    def eta(self, pairs: Pairs, coef: np.ndarray) -> Values:  # noqa: D102
        return pairs.x @ (self.coding @ coef) + pairs.offset

    def linearize(self, pairs: Pairs, coef: np.ndarray) -> tuple[Values, Columns]:  # noqa: D102
        return self.eta(pairs, coef), pairs.x

    def report(self, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:  # noqa: D102
        return self.basis @ coef, self.basis

    def along(self, direction: np.ndarray, share: float) -> list[str]:
        """Name the coefficients that a `direction` moves by more than `share` of the most."""
        sizes = np.abs(self.basis @ direction[: self.size]) / np.linalg.norm(self.basis, axis=1)
        names = np.array(self.names)[sizes > share * sizes.max()].tolist()
        return [name for name in names if name != "Intercept"] or names


def _triangle(coding: np.ndarray, sums: PairSums) -> np.ndarray:
    """Return the triangular R for which R'R is the mean of x x' over the design matrix."""
    gram, count = sums.total(lambda each: (each.gram(each.trials, each.x), each.sum(each.trials)))
    scale = np.sqrt(np.maximum(gram.diagonal(), 1e-300))
    values, vectors = np.linalg.eigh(gram / np.outer(scale, scale))
    root = (vectors * np.sqrt(np.maximum(values, 0))).T * scale
    return np.asarray(np.linalg.qr(root @ coding / np.sqrt(count), mode="r"))


def _first_dependent(
    design: Design, kept: np.ndarray, triangle: np.ndarray, tolerance: float
) -> int | None:
    """Return the first column that the earlier ones all but determine."""
    size, spread = (np.linalg.norm(triangle[k:], axis=0) for k in (0, int(design.has_intercept)))
    least = tolerance * (np.where(design.is_centred[kept], spread, size) + 1e-5 * size) + 1e-140
    dependent = np.abs(triangle.diagonal()) <= least
    return int(np.argmax(dependent)) if dependent.any() else None


def _collinear(names: list[str], triangle: np.ndarray, column: int) -> EstimationError:
    sizes = np.linalg.norm(triangle, axis=0)
    mix = np.linalg.solve(triangle[:column, :column], triangle[:column, column])
    used = (abs(mix) * sizes[:column] > 1e-6 * sizes[column]) & (sizes[column] > 1e-140)
    others = [names[k] for k in np.flatnonzero(used)]
    cause, remedy = f"can be worked out from {listing(others)}", "Drop it from the formula."
    if others in ([], ["Intercept"]):
        cause = "is the same for every pair"
    if names[column].startswith(("cr(", "cc(", "te(")):
        remedy = 'Beside an intercept, such a spline needs constraints="center".'
    return EstimationError(
        f"The terms are collinear: {quote(names[column])} {cause}, so its effect cannot be "
        f"told apart. {remedy}"
    )
