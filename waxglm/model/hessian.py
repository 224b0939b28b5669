"""A sparse stand-in for the Hessian of a model with node effects, and solving with it.

The true Hessian has an entry for every pair. Keeping each pair with a probability in proportion to
its share of either node's curvature, and weighting it up, leaves some tens of entries for each
node. With each node's total put right, the curvature in any direction is off by some percent.
Gradients come from all the pairs, so this slows Newton's method a little and leaves its end alone.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from waxglm.pairs.blocks import Block
from waxglm.pairs.rows import Chunk, Rows
from waxglm.pairs.sums import Pairs

# Pairs to keep for each effect: more while they are few in all, and fewer as memory requires.
_FEW, _MANY, _USUAL, _LEAST = 50_000, 10_000_000, 30, 12
_STRONG, _NEAR = 0.25, 1.5
_PER_TERM, _CALIBRATIONS = 3_000, 3


@dataclass(frozen=True, eq=False)
class Blocks:
    """The sum over some pairs of a weight times g g', for the gradient g of their predictor.

    `terms` and `mixed` are its columns for `theta`. Among the effects it is `diagonal`, plus each
    matrix of `between` and its transpose.
    """

    terms: np.ndarray
    mixed: np.ndarray
    diagonal: np.ndarray
    between: list

    @classmethod
    def of(cls, predictor: Any, pairs: Chunk, weight: np.ndarray, diagonal: Any = None) -> "Blocks":
        """Sum over `pairs`; a sample's weights are first calibrated to the true `diagonal`."""
        shift, coding, size = predictor.shift, predictor.coding, len(predictor.degree)
        source, target = (end.astype(np.int32) for end in pairs.block.ends)
        between = sparse.coo_array(
            (weight * pairs.block.weight, (source, target + shift)), (size, size)
        )
        if predictor.is_one_sided:  # No pair has two effects.
            between = sparse.coo_array((size, size))
        if diagonal is not None:
            factor = np.ones(size)
            for _ in range(_CALIBRATIONS):
                sums = factor * (between @ factor + between.T @ factor)
                factor *= np.sqrt(np.clip((diagonal + 1e-200) / (sums + 1e-200), 0.25, 4))
            factor = pairs.at_ends(np.log(factor), shift)
            between.data *= np.exp(factor, out=factor)
            weight = weight * factor
        mixed = pairs.node_sums(weight, pairs.x, shift) * predictor.active[:, None]
        return cls(
            coding.T @ pairs.gram(weight, pairs.x) @ coding,
            mixed @ coding,
            mixed[:, 0],
            [between, between.T],
        )

    @classmethod
    def sampled(
        cls,
        likelihood: Any,
        weigh: Callable[[Pairs], Any],
        diagonal: np.ndarray,
        vector: np.ndarray | None = None,
    ) -> "Blocks":
        """Sum over a sample of the route's pairs, whose weights at the effects are `diagonal`.

        A small sample for a Poisson likelihood serves again near the parameters `vector`.
        """
        predictor, route, size = likelihood.predictor, likelihood.route, len(diagonal)
        if predictor.is_one_sided:  # Then sums at the nodes give it all.

            def sums(pairs: Pairs) -> tuple:
                weight = weigh(pairs)
                return pairs.gram(weight, pairs.x), pairs.node_sums(
                    weight, pairs.x, predictor.shift
                )

            (gram, mixed), coding = route.for_curvature.total(sums), predictor.coding
            mixed, between = mixed * predictor.active[:, None], [sparse.coo_array((size, size))] * 2
            return cls(coding.T @ gram @ coding, mixed @ coding, mixed[:, 0], between)
        each = max(_FEW / size, min(_USUAL, _MANY / size), _LEAST)
        by_node = each / np.maximum(diagonal, 1e-100)
        by_term = _PER_TERM * len(predictor.basis) / predictor.n_links * predictor.leverage

        def integrand(pairs: Pairs) -> tuple:
            share = pairs.at_ends(by_node, predictor.shift) + pairs.x.squared() @ by_term
            return (pairs.sample(weigh(pairs) * share, each * size + _PER_TERM * len(by_term)),)

        drawn_at, pairs = vars(predictor).get("_sample", (None, None))
        if vector is None or drawn_at is None or np.abs(vector - drawn_at).max() > _NEAR:
            kept = route.for_curvature.total(integrand)[0]
            pairs = route.observed.chunk(Block.joined([route.observed.links[:0], *kept]))
            if likelihood.family.kind == "poisson" and len(pairs.block) < _MANY:
                vars(predictor)["_sample"] = vector, pairs
        (weights,) = Rows(pairs).total(lambda chunk: ([weigh(chunk)],))
        return cls.of(predictor, pairs, np.concatenate(weights), diagonal)

    def __add__(self, other: "Blocks") -> "Blocks":
        return Blocks(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def strong(self) -> sparse.coo_array:
        """Return the entries of the first matrix that are much of either effect's diagonal."""
        matrix = self.between[0]
        least = np.minimum(self.diagonal.take(matrix.row), self.diagonal.take(matrix.col))
        keep = np.flatnonzero(matrix.data > _STRONG * least)
        return sparse.coo_array(
            (matrix.data[keep], (matrix.row[keep], matrix.col[keep])), matrix.shape
        )

    def among_effects(self) -> "Blocks":
        """Return the block of the effects alone."""
        return Blocks(self.terms[:0, :0], self.mixed[:, :0], self.diagonal, self.between)

    def __matmul__(self, vector: np.ndarray) -> np.ndarray:
        theta, effects = np.split(vector, [len(self.terms)])
        own = (
            self.mixed @ theta
            + self.diagonal * effects
            + sum(half @ effects for half in self.between)
        )
        return np.append(self.terms @ theta + effects @ self.mixed, own)


class Hessian:
    """Minus the Hessian, to be solved with by conjugate gradients.

    Parameters
    ----------
    blocks : Blocks
    ridge : ndarray
        An addition to the effects' diagonal.
    rows : ndarray, optional
        Rows whose squares are added too.
    ties : sparse array, optional
        The part of `blocks` that comes from a few pairs of great weight.
    """

    def __init__(
        self, blocks: Blocks, ridge: Any = 0.0, rows: Any = None, ties: Any = None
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
            rest = sparse.diags_array(
                np.maximum(blocks.diagonal - ties.diagonal()[count:], 0) + ridge
            )
            light = sparse.block_diag([corner - ties[:count, :count], rest + strong + strong.T])
            self._direct = splu(
                sparse.csc_array(light + ties), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}
            )

    def solve(self, right: np.ndarray, tolerance: float) -> np.ndarray:
        """Return the inverse times each row of `right`; see `conjugate_gradients`."""

        def times(vectors: np.ndarray) -> np.ndarray:
            rows = self._rows
            return np.array([self._blocks @ v + self._ridge * v + rows @ v @ rows for v in vectors])

        return conjugate_gradients(
            times, lambda rows: np.array([*map(self._roughly, rows)]), right, tolerance, 1000
        )[0]

    def _roughly(self, right: np.ndarray) -> np.ndarray:
        if self._direct is not None:
            return self._direct.solve(right)
        count = len(self._corner)
        return np.append(self._corner @ right[:count], right[count:] / self._diagonal)


def conjugate_gradients(
    times: Callable, roughly: Callable, right: np.ndarray, tolerance: float, most: int
) -> tuple[np.ndarray, bool]:
    """Solve for each row of `right` at once, and say whether `most` steps were enough.

    `times` multiplies rows by the matrix, and `roughly` by about its inverse, which need not be
    linear. A row is solved once ``right @ answer`` is within a share `tolerance` of its limit.
    Unlike scipy's test of the residual, that does not depend on the scales of the unknowns.
    """
    answer, missing = np.zeros_like(right), right
    direction = scaled = roughly(missing)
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
        scaled = roughly(missing)
        direction = scaled - np.einsum("ij,ij->i", scaled, image)[:, None] / curvature * direction
    return answer, False


def gradients(predictor: Any, pairs: Chunk) -> sparse.csr_array:
    """Return the gradient of each pair's predictor by all the parameters."""
    (source, target), matrix = pairs.block.ends, pairs.x.times(predictor.coding)
    count, terms = matrix.shape
    columns = np.column_stack(
        [np.tile(np.arange(terms), (count, 1)), terms + source, terms + predictor.shift + target]
    )
    values = np.column_stack([matrix, predictor.active[columns[:, terms:] - terms]])
    starts = np.arange(count + 1) * (terms + 2)
    return sparse.csr_array(
        (values.ravel(), columns.ravel(), starts), (count, terms + len(predictor.degree))
    )
