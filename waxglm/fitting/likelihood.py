"""The Bernoulli likelihood of all the pairs, in well-scaled coordinates."""

from collections.abc import Callable, Iterable, Iterator
from weakref import WeakKeyDictionary

import numpy as np

from waxglm.errors import DataError, EstimationError, listing, plural, quote
from waxglm.fitting.design import Design
from waxglm.fitting.links import Link
from waxglm.fitting.observed import Observed
from waxglm.pairs.blocks import Block

Rows = tuple[np.ndarray, np.ndarray]

_CACHE_BYTES = 1 << 29
_CHUNK_ROWS = 1 << 15
_COLLINEAR = 1e-9


class Likelihood:
    """The log-likelihood as a function of `theta`, where the coefficients are ``basis @ theta``.

    The basis makes the predictors of the linked pairs orthonormal, so units and
    near-collinear terms do not reach the solver.

    Attributes
    ----------
    links : ndarray
        The predictors of the linked pairs, in the basis.
    n_pairs, n_links : int
        The counts inside the window.
    links_span : bool
        Whether the linked pairs' predictors have full rank by themselves.
    """

    def __init__(self, observed: Observed, design: Design, link: Link) -> None:
        self.observed, self.design, self.link = observed, design, link
        self.basis = np.eye(len(design.names))
        self._matrices: WeakKeyDictionary[Block, np.ndarray] = WeakKeyDictionary()
        links, cache, size, unlinked = [self.basis[:0]], [], 0, 0.0
        for block in observed.blocks():
            matrix = self.predictors(block)
            links.append(matrix[block.linked])
            for rows in _unlinked_chunks(block, matrix):
                unlinked += rows[1].sum()
                size += rows[0].nbytes + rows[1].nbytes
                cache.append(rows)
            if size > _CACHE_BYTES:
                cache.clear()
        self._cache: list[Rows] | None = cache if size <= _CACHE_BYTES else None
        self.links = np.concatenate(links)
        self.n_links = len(self.links)
        self.n_pairs = self.n_links + round(unlinked)
        if self.n_links == self.n_pairs:
            where = "" if observed.about.window.is_open else " within the truncation"
            raise EstimationError(
                f"All {self.n_pairs:,} pairs{where} are linked, so nothing shows what makes a link "
                "less likely. The data must hold the unlinked pairs too, as net.pairs() does."
            )
        self._rescale()

    def predictors(self, block: Block) -> np.ndarray:
        """Return the predictors of a block, in the basis."""
        if block not in self._matrices:
            matrix = self.design.matrix(self.observed.table(block))
            if not np.isfinite(matrix).all():
                raise self._not_finite(block, ~np.isfinite(matrix))
            self._matrices[block] = matrix
        return (self.basis.T @ self._matrices[block].T).T

    def unlinked(self) -> Iterator[Rows]:
        """Yield the predictors and weights of the unlinked pairs, in chunks."""
        if self._cache is not None:
            yield from self._cache
            return
        for block in self.observed.blocks():
            yield from _unlinked_chunks(block, self.predictors(block))

    def everything(self) -> Iterator[Rows]:
        """Yield the predictors and weights of all pairs, in chunks."""
        yield self.links, np.ones(self.n_links)
        yield from self.unlinked()

    def evaluate(self, theta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """Return the log-likelihood, its gradient and minus its Hessian.

        Under the log link, it is up to the caller to keep p <= 1 at the linked pairs.
        """
        value, slope, curvature = self.link.linked(self.links @ theta)
        total, gradient = value.sum(), slope @ self.links
        hessian = weighted_square(self.links, -curvature)
        for matrix, weight in self.unlinked():
            eta = matrix @ theta
            if eta.max() > self.link.ceiling:
                return -np.inf, gradient, hessian
            value, slope, curvature = self.link.unlinked(eta)
            total += (weight * value).sum()
            gradient += (weight * slope) @ matrix
            hessian += weighted_square(matrix, -weight * curvature)
        return float(total), gradient, hessian

    def value(self, theta: np.ndarray) -> float:
        """Return the log-likelihood with p capped at 1; -inf if an unlinked pair is certain."""
        total = np.minimum(self.link.linked(self.links @ theta)[0], 0).sum()
        for matrix, weight in self.unlinked():
            total += (weight * self.link.unlinked(matrix @ theta)[0]).sum()
        return float(total)

    def weighted_square(
        self, weigh: Callable[[np.ndarray], np.ndarray], theta: np.ndarray
    ) -> np.ndarray:
        """Return the sum over all pairs of ``weigh(x @ theta) * x x'``."""
        squares = [weighted_square(x, weight * weigh(x @ theta)) for x, weight in self.everything()]
        return np.sum(squares, axis=0)

    def coordinates(self, params: np.ndarray) -> np.ndarray:
        """Return the `theta` that gives the coefficients `params`."""
        return np.linalg.solve(self.basis, params)

    def start(self) -> np.ndarray:
        """Return the `theta` of one chance for all pairs; the design must have an intercept."""
        level = self.link.predictor(self.n_links / self.n_pairs)
        return self.coordinates(level * (np.array(self.design.names) == "Intercept"))

    def bounds(self, nonpositive: bool) -> np.ndarray:
        """Return constraints on `theta` that keep every coefficient at most 0, or none."""
        rows = self.basis if nonpositive else self.basis[:0]
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    def limits(self, nonpositive: bool) -> np.ndarray:
        """Return all constraints on `theta`. An unlinked pair needs none: p = 1 rules it out."""
        links = self.links if self.link.capped else self.links[:0]
        return np.vstack([links[links.any(axis=1)], self.bounds(nonpositive)])

    def _rescale(self) -> None:
        triangle = _triangle([(self.links, np.ones(self.n_links))], len(self.basis))
        self.links_span = _first_dependent(triangle, 1e3 * _COLLINEAR) is None
        if not self.links_span:
            triangle = _triangle(self.everything(), len(self.basis))
            if (column := _first_dependent(triangle, _COLLINEAR)) is not None:
                raise self._collinear(triangle, column)
        # Not scipy's triangular solver: it leaves BLAS threads spinning, which slows the kernels.
        self.basis = np.linalg.inv(triangle)
        self.links = (self.basis.T @ self.links.T).T
        for matrix, _ in self._cache or ():
            matrix[:] = matrix @ self.basis

    def _collinear(self, triangle: np.ndarray, column: int) -> EstimationError:
        names, sizes = self.design.names, np.linalg.norm(triangle, axis=0)
        mix = np.linalg.solve(triangle[:column, :column], triangle[:column, column])
        others = [
            names[k] for k in np.flatnonzero(abs(mix) * sizes[:column] > 1e-6 * sizes[column])
        ]
        if others in ([], ["Intercept"]):
            cause = "is the same for every pair"
        else:
            cause = f"can be worked out from {listing(others)}"
        remedy = "Drop it from the formula."
        if names[column].startswith(("cr(", "cc(", "te(")):
            remedy = 'Beside an intercept, such a spline needs constraints="center".'
        return EstimationError(
            f"The terms are collinear: {quote(names[column])} {cause}, so its effect cannot be "
            f"told apart. {remedy}"
        )

    def _not_finite(self, block: Block, bad: np.ndarray) -> DataError:
        row, column = np.argwhere(bad)[0]
        count = round(block.weight[bad[:, column]].sum())
        amount = "" if len(block) == self.observed.about.n_pairs else "at least "
        remedy = "Change the term so that it is finite for every pair."
        if block.distance[row] == 0:
            name = self.observed.about.distance
            remedy = (
                "Nodes at the same place are at zero distance. Leave such pairs out with "
                f"truncate=(1e-9, None), or shift the term, as in log({name} + 1)."
            )
        return DataError(
            f"{self.design.names[column]} is infinite or undefined for {amount}"
            f"{plural(count, 'pair')} (first: {self.observed.instance(block, row)}). {remedy}"
        )


def weighted_square(matrix: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return the sum over rows x of weight * x x'."""
    return (matrix.T * weight) @ matrix


def _unlinked_chunks(block: Block, matrix: np.ndarray) -> Iterator[Rows]:
    rows = np.flatnonzero(~block.linked & (block.weight > 0))
    for start in range(0, len(rows), _CHUNK_ROWS):
        chunk = rows[start : start + _CHUNK_ROWS]
        yield matrix.T.take(chunk, axis=1).T, block.weight[chunk]


def _triangle(chunks: Iterable[Rows], size: int) -> np.ndarray:
    """Return the square R for which R'R is the weighted mean of x x'."""
    triangle, total = np.zeros((size, size)), 0.0
    for matrix, weight in chunks:
        rows = np.vstack([triangle, matrix * np.sqrt(weight)[:, None]])
        triangle = np.asarray(np.linalg.qr(rows, mode="r"))
        total += weight.sum()
    return triangle / np.sqrt(total)


def _first_dependent(triangle: np.ndarray, tolerance: float) -> int | None:
    dependent = np.abs(triangle.diagonal()) <= tolerance * np.linalg.norm(triangle, axis=0)
    return int(np.argmax(dependent)) if dependent.any() else None
