"""A sparse stand-in for the Hessian of a model with node effects, and solving with it.

The true Hessian has an entry for every pair. Keeping each pair with a probability in proportion to
its share of either node's curvature, and weighting it up, leaves some tens of entries for each
node. With each node's total put right, the curvature in any direction is off by some percent. Gradients come from all the
pairs, so this slows Newton's method a little and moves its end not at all.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg, splu

from waxglm.pairs.blocks import Block
from waxglm.pairs.rows import Chunk, Rows
from waxglm.pairs.sums import Pairs

# Pairs to keep for each effect: more while they are few in all, and fewer as memory requires.
_FEW, _MANY, _USUAL, _LEAST = 50_000, 10_000_000, 30, 12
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
        if diagonal is not None:
            factor = np.ones(size)
            for _ in range(_CALIBRATIONS):
                sums = factor * (between @ factor + between.T @ factor)
                factor *= np.sqrt(np.clip((diagonal + 1e-200) / (sums + 1e-200), 0.25, 4))
            factor = pairs.at_ends(np.log(factor), shift)
            between.data *= np.exp(factor, out=factor)
            weight = weight * factor
        mixed = pairs.node_sums(weight, pairs.x, shift)
        return cls(
            coding.T @ pairs.gram(weight, pairs.x) @ coding,
            mixed @ coding,
            mixed[:, 0],
            [between, between.T],
        )

    @classmethod
    def sampled(
        cls, likelihood: Any, weigh: Callable[[Pairs], Any], diagonal: np.ndarray
    ) -> "Blocks":
        """Sum over a sample of the route's pairs, whose weights at each effect add up to `diagonal`."""
        predictor, route, size = likelihood.predictor, likelihood.route, len(diagonal)
        each = max(_FEW / size, min(_USUAL, _MANY / size), _LEAST)
        by_node = each / np.maximum(diagonal, 1e-100)
        by_term = _PER_TERM * len(predictor.basis) / predictor.n_links * predictor.leverage

        def integrand(pairs: Pairs) -> tuple:
            share = pairs.at_ends(by_node, predictor.shift) + pairs.x.squared() @ by_term
            return (pairs.sample(weigh(pairs) * share, each * size + _PER_TERM * len(by_term)),)

        block = Block.joined(
            [route.observed.links[:0], *(route.rough or route.sums).total(integrand)[0]]
        )
        pairs = route.observed.chunk(block)
        (weights,) = Rows(pairs).total(lambda chunk: ([weigh(chunk)],))
        return cls.of(predictor, pairs, np.concatenate(weights), diagonal)

    def __add__(self, other: "Blocks") -> "Blocks":
        return Blocks(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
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
        self._diagonal, self._corner = (
            blocks.diagonal + ridge,
            np.linalg.inv(corner) if ties is None else None,
        )
        if ties is not None:
            # A link near p = 1 ties its two nodes together, and such ties are solved for directly.
            rest = np.maximum(blocks.diagonal - ties.diagonal()[count:], 0) + ridge
            light = sparse.block_diag([corner - ties[:count, :count], sparse.diags_array(rest)])
            self._direct = splu(
                sparse.csc_array(light + ties), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}
            )

    def solve(self, right: np.ndarray, tolerance: float) -> np.ndarray:
        """Return the inverse times the vector `right`."""
        shape, rows = (len(right),) * 2, self._rows
        times = LinearOperator(
            shape, lambda v: self._blocks @ v + self._ridge * v + rows @ v @ rows, dtype=float
        )
        return cg(
            times,
            right,
            rtol=tolerance,
            maxiter=2000,
            M=LinearOperator(shape, self._roughly, dtype=float),
        )[0]

    def _roughly(self, right: np.ndarray) -> np.ndarray:
        if self._corner is None:
            return self._direct.solve(right)
        count = len(self._corner)
        return np.append(self._corner @ right[:count], right[count:] / self._diagonal)


def gradients(predictor: Any, pairs: Chunk) -> sparse.csr_array:
    """Return the gradient of each pair's predictor by all the parameters."""
    (source, target), matrix = pairs.block.ends, pairs.x.times(predictor.coding)
    count, terms = matrix.shape
    columns = np.column_stack(
        [np.tile(np.arange(terms), (count, 1)), terms + source, terms + predictor.shift + target]
    )
    values = np.column_stack([matrix, np.ones((count, 2))])
    starts = np.arange(count + 1) * (terms + 2)
    return sparse.csr_array(
        (values.ravel(), columns.ravel(), starts), (count, terms + len(predictor.degree))
    )
