"""A sparse stand-in for the Hessian of a model with node effects, and solving with it.

The true Hessian has an entry for every pair. Keeping each pair with a probability in proportion to
its share of either node's curvature, and weighting it up, leaves some tens of entries for each
node. With each node's total put right, the curvature in any direction is off by some percent.
Gradients come from all the pairs, so this slows Newton's method a little and leaves its end alone.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from waxglm.pairs import Columns, Groups, Rows

_STRONG, _CALIBRATIONS = 0.25, 3


@dataclass(frozen=True, eq=False)
class SparseInformation:
    """The sum over some pairs of a weight times g g', for the gradient g of their predictor.

    `terms` and `mixed` are its columns for the formula and any curve. Among the effects it is
    the `diagonal` plus the matrices `between`.
    """

    terms: np.ndarray
    mixed: np.ndarray
    diagonal: np.ndarray
    between: list

    @classmethod
    def of(
        cls,
        groups: Groups,
        coding: np.ndarray,
        pairs: Rows,
        x: Columns,
        weight: np.ndarray,
        diagonal: np.ndarray | None = None,
    ) -> "SparseInformation":
        """Sum over `pairs`; a sample's weights are first calibrated to the true `diagonal`."""
        ends = np.array([*combinations(pairs.codes(groups), 2)], np.int32)
        one, other = ends.reshape(-1, 2, pairs.cost).swapaxes(0, 1).reshape(2, -1)
        data = np.tile(weight * pairs.block.weight, len(ends))
        between = sparse.coo_array((data, (one, other)), (groups.size,) * 2)
        if diagonal is not None:
            factor = np.ones(groups.size)
            for _ in range(_CALIBRATIONS):
                sums = factor * (between @ factor + between.T @ factor)
                factor *= np.sqrt(np.clip((diagonal + 1e-200) / (sums + 1e-200), 0.25, 4))
            factor = np.exp(pairs.at(groups, np.log(factor)))
            between.data *= factor
            weight = weight * factor
        return cls.from_sums(coding, pairs.gram(weight, x), pairs.sum(weight, x, groups), between)

    @classmethod
    def from_sums(
        cls, coding: np.ndarray, gram: np.ndarray, mixed: np.ndarray, between: sparse.sparray
    ) -> "SparseInformation":
        """Finish sums with columns of which the first is 1."""
        return cls(coding.T @ gram @ coding, mixed @ coding, mixed[:, 0], [between, between.T])

    def __add__(self, other: "SparseInformation") -> "SparseInformation":
        sums = self.terms + other.terms, self.mixed + other.mixed, self.diagonal + other.diagonal
        return SparseInformation(*sums, self.between + other.between)

    def partial_out(self, tolerance: float) -> np.ndarray:
        """Return what is left of `terms` once the effects move too: its Schur complement."""
        solved = Hessian(self.among_effects()).solve(self.mixed.T, tolerance)
        return self.terms - solved @ self.mixed

    def strong(self) -> sparse.coo_array:
        """Return the entries of the first matrix that are much of either effect's diagonal."""
        matrix = self.between[0]
        least = np.minimum(self.diagonal.take(matrix.row), self.diagonal.take(matrix.col))
        keep = np.flatnonzero(matrix.data > _STRONG * least)
        ends = matrix.row[keep], matrix.col[keep]
        return sparse.coo_array((matrix.data[keep], ends), matrix.shape)

    def among_effects(self) -> "SparseInformation":
        """Return the block of the effects alone."""
        return SparseInformation(self.terms[:0, :0], self.mixed[:, :0], self.diagonal, self.between)

    def __matmul__(self, vector: np.ndarray) -> np.ndarray:
        theta, effects = np.split(vector, [len(self.terms)])
        own = sum(
            (half @ effects for half in self.between), self.mixed @ theta + self.diagonal * effects
        )
        return np.append(self.terms @ theta + effects @ self.mixed, own)


class Hessian:
    """Minus the Hessian, to be solved with by conjugate gradients.

    Parameters
    ----------
    blocks : SparseInformation
    ridge : ndarray
        An addition to the effects' diagonal.
    rows : ndarray, optional
        Rows whose squares are added too.
    ties : sparse array, optional
        The part of `blocks` that comes from a few pairs of great weight.
    """

    def __init__(
        self,
        blocks: SparseInformation,
        ridge: np.ndarray | float = 0.0,
        rows: np.ndarray | None = None,
        ties: sparse.sparray | None = None,
    ) -> None:
        count, size = len(blocks.terms), len(blocks.terms) + len(blocks.diagonal)
        self._blocks, self._rows = blocks, np.empty((0, size)) if rows is None else rows
        ridge = ridge + 1e-14 * blocks.diagonal + 1e-100
        self._ridge = np.append(1e-14 * blocks.terms.diagonal(), ridge)
        corner = blocks.terms + self._rows[:, :count].T @ self._rows[:, :count]
        corner += np.diag(self._ridge[:count])
        # A pair that holds much of a node's curvature ties two effects together. Such ties are few,
        # and the preconditioner solves for them directly.
        strong = blocks.strong()
        self._diagonal, self._corner = blocks.diagonal + ridge, np.linalg.inv(corner)
        self._direct = None
        if ties is not None or strong.nnz:
            ties = sparse.csr_array((size, size)) if ties is None else ties
            rest = np.maximum(blocks.diagonal - ties.diagonal()[count:], 0) + ridge
            rest = sparse.diags_array(rest) + strong + strong.T
            matrix = sparse.block_diag([corner - ties[:count, :count], rest]) + ties
            self._direct = splu(matrix.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})

    def solve(self, right: np.ndarray, tolerance: float) -> np.ndarray:
        """Return the inverse times each row of `right`; see `conjugate_gradients`."""

        def times(vectors: np.ndarray) -> np.ndarray:
            rows = self._rows
            return np.array([self._blocks @ v + self._ridge * v + rows @ v @ rows for v in vectors])

        return conjugate_gradients(times, self._precondition, right, tolerance, 1000)[0]

    def _precondition(self, right: np.ndarray) -> np.ndarray:
        if self._direct is not None:
            return self._direct.solve(right.T).T
        count = len(self._corner)
        return np.hstack([right[:, :count] @ self._corner, right[:, count:] / self._diagonal])


def conjugate_gradients(
    times: Callable, precondition: Callable, right: np.ndarray, tolerance: float, most: int
) -> tuple[np.ndarray, bool]:
    """Solve for each row of `right` at once, and say whether `most` steps were enough.

    `times` multiplies rows by the matrix, and `precondition` by about its inverse, which need not
    be linear. A row is solved once ``right @ answer`` is within a share `tolerance` of its limit.
    Unlike scipy's test of the residual, that does not depend on the scales of the unknowns.
    """
    answer, missing = np.zeros_like(right), right
    direction = scaled = precondition(missing)
    for _ in range(most):
        left = np.einsum("ij,ij->i", missing, scaled)
        whole = np.einsum("ij,ij->i", answer, right)
        if (left <= tolerance * whole).all():
            return answer + scaled, True
        # In a row that is solved to rounding, further steps would blow up.
        direction = direction * (left > min(tolerance, 1e-20) * whole)[:, None]
        image = times(direction)
        curvature = np.maximum(np.einsum("ij,ij->i", direction, image), 1e-300)[:, None]
        size = np.einsum("ij,ij->i", missing, direction)[:, None] / curvature
        answer, missing = answer + size * direction, missing - size * image
        scaled = precondition(missing)
        direction = scaled - np.einsum("ij,ij->i", scaled, image)[:, None] / curvature * direction
    return answer, False
