"""A sparse stand-in for the Hessian of a model with node effects, and solving with it.

The true Hessian has an entry for every pair. Keeping each pair with a chance in proportion to its
share of either node's curvature, and weighting it up, leaves a few hundred entries for each node
and changes the curvature in any direction by a few percent. Gradients are always exact, so this
slows Newton's method a little and moves its end not at all.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg, splu

from waxglm.fitting.effects import at_both
from waxglm.fitting.likelihood import weighted_square

_LEAST_PER_NODE = 100
_ROOM = 400_000
_PER_TERM = 3_000


@dataclass(frozen=True, eq=False)
class Sieve:
    """The chance of keeping a pair, per unit of its curvature: by node, and by leverage."""

    by_node: np.ndarray
    by_leverage: float

    @classmethod
    def after(cls, diagonal: np.ndarray, n_links: int) -> "Sieve":
        """Return the sieve for nodes whose curvatures are about `diagonal`."""
        each = max(_LEAST_PER_NODE, _ROOM / len(diagonal))
        return cls(each / np.maximum(diagonal, 1e-100), _PER_TERM / n_links)

    def sift(self, matrix: np.ndarray, ends: tuple[np.ndarray, ...], weight: np.ndarray) -> tuple:
        """Return, for some pairs' curvatures, parts that add up to the input of `Curvature`."""
        chance = self.by_node.take(ends[0]) + self.by_node.take(ends[1])
        chance += self.by_leverage * np.einsum("ij,ij->i", matrix, matrix)
        chance *= weight
        start = (31 * ends[0][0] + ends[1][0]) % (len(_uniforms()) - len(weight))
        kept = np.flatnonzero(_uniforms()[start : start + len(weight)] < chance)
        size, diagonal = len(self.by_node), at_both(ends, weight, len(self.by_node))
        weight, matrix = weight[kept] / np.minimum(chance[kept], 1), matrix[kept]
        ends = ends[0][kept], ends[1][kept]
        mixed = np.reshape(
            [at_both(ends, weight * column, size) for column in matrix.T], (-1, size)
        )
        return diagonal, weighted_square(matrix, weight), mixed, [np.array([*ends, weight])]


class Curvature:
    """Minus the Hessian, for the slopes and then the node effects.

    Parameters
    ----------
    sifted : tuple
        The sum of the parts from `Sieve.sift`.
    links : sparse array
        A row of predictors and node indicators for each link.
    weight : ndarray
        The links' curvatures.
    ridge : ndarray
        An addition to the diagonal.
    springs : ndarray
        Rows whose squares are added too.
    """

    def __init__(
        self,
        sifted: tuple,
        links: sparse.csr_array,
        weight: np.ndarray,
        ridge: np.ndarray,
        springs: np.ndarray,
    ) -> None:
        _, square, mixed, kept = sifted
        (first, second, entry), (terms, size) = np.hstack(kept), mixed.shape
        ends = first.astype(np.int32), second.astype(np.int32)
        half = sparse.coo_array((entry, ends), (size, size))
        diagonal = at_both(ends, entry, size)
        light = sparse.block_array([[square, mixed], [mixed.T, half + half.T]], format="csr")
        own = np.concatenate([np.zeros(terms), diagonal]) + ridge
        linked = weight @ links.power(2)
        own += 1e-14 * (linked + own + light.diagonal()) + 1e-100
        self.matrix = light + sparse.diags_array(own) + _square(links, weight)
        self._springs = springs

        # A link near p = 1 ties its two nodes together, and such ties are solved for directly.
        least = np.minimum(*diagonal[links.indices.reshape(len(weight), -1)[:, -2:].T - terms])
        heavy = weight > least
        own += np.where(heavy, 0, weight) @ links.power(2)
        corner = sparse.block_diag([square + springs[:, :terms].T @ springs[:, :terms], 0 * half])
        guide = sparse.csc_array(
            corner + sparse.diags_array(own) + _square(links[heavy], weight[heavy])
        )
        guide.eliminate_zeros()
        self._guide = splu(guide, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})

    def solve(self, right: np.ndarray, tolerance: float = 1e-6) -> np.ndarray:
        """Return the inverse times the vector `right`, by conjugate gradients."""
        springs, shape = self._springs, self.matrix.shape
        times = LinearOperator(
            shape, lambda v: self.matrix @ v + springs @ v @ springs, dtype=float
        )
        guide = LinearOperator(shape, self._guide.solve, dtype=float)
        return cg(times, right, rtol=tolerance, maxiter=2000, M=guide)[0]


def indicator_rows(matrix: np.ndarray, ends: tuple[np.ndarray, ...], size: int) -> sparse.csr_array:
    """Return the rows of `matrix`, each followed by a 1 for its two effects out of `size`."""
    count, terms = matrix.shape
    columns = np.column_stack([np.tile(np.arange(terms), (count, 1)), *(terms + e for e in ends)])
    values = np.column_stack([matrix, np.ones((count, 2))])
    starts = np.arange(count + 1) * (terms + 2)
    return sparse.csr_array((values.ravel(), columns.ravel(), starts), (count, terms + size))


def _square(rows: sparse.csr_array, weight: np.ndarray) -> sparse.csr_array:
    return rows.T @ sparse.diags_array(weight) @ rows


@cache
def _uniforms() -> np.ndarray:
    """Return the same random numbers at every pass, so that the same pairs tend to be kept."""
    return np.random.default_rng(0).random(1 << 18)
