"""The predictors of all the pairs, in well-scaled coordinates: kept, or made again at each pass."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial

import numpy as np

from waxglm.errors import DataError, EstimationError, listing, plural, quote
from waxglm.fitting.design import Design, Predictors
from waxglm.fitting.observed import Observed
from waxglm.pairs.blocks import Block
from waxglm.pairs.workers import added, in_threads

_CACHE_BYTES = 640_000_000
_BLOCK_BYTES_PER_ROW = 33
_CHUNK_ROWS = 1 << 15
_COLLINEAR = 1e-9


class Rows:
    """A block, with its predictors."""

    def __init__(self, block: Block, predictors: Predictors) -> None:
        self.block, self.predictors = block, predictors

    def chunks(self) -> Iterator[tuple[Predictors, np.ndarray]]:
        """Yield predictors and weights, in pieces that fit a processor's cache."""
        return ((self.predictors.take(part), self.block.weight[part]) for part, _ in self.parts)

    def unlinked(self, theta: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Yield pieces of the matrix, the weights and the linear predictor of the unlinked pairs.

        The other rows stay in, which spares a copy. Their predictor is -inf, so they add nothing.
        """
        for part, others in self.parts:
            predictors = self.predictors.take(part)
            if len(others) < len(predictors.matrix):
                eta = predictors.eta(theta)
                eta[others] = -np.inf
                yield predictors.matrix, self.block.weight[part], eta

    @property
    def is_unlinked(self) -> np.ndarray:
        """Which rows stand for unlinked pairs."""
        return ~self.block.linked & (self.block.weight > 0)

    @cached_property
    def parts(self) -> list[tuple[slice, np.ndarray]]:
        """The pieces, each with those of its rows that stand for no unlinked pair."""
        others = ~self.is_unlinked
        parts = [slice(k, k + _CHUNK_ROWS) for k in range(0, len(others), _CHUNK_ROWS)]
        return [(part, np.flatnonzero(others[part])) for part in parts]


class AllRows:
    """The predictors for `theta`, where the coefficients are ``basis @ theta``.

    The basis makes the predictors of the linked pairs orthonormal, so units and
    near-collinear terms do not reach the solver.

    Attributes
    ----------
    links : Predictors
        Those of the linked pairs.
    n_pairs, n_links : int
        The counts inside the window.
    links_span : bool
        Whether the linked pairs' predictors have full rank by themselves.
    """

    def __init__(self, observed: Observed, design: Design) -> None:
        self.observed, self.design = observed, design
        self.basis = np.eye(len(design.names))
        keep = observed.n_rows * (_BLOCK_BYTES_PER_ROW + 8 * len(self.basis)) <= _CACHE_BYTES
        links, unlinked, kept = observed.total(partial(_survey, observed, design, keep))
        self._kept: list[Rows] | None = kept if keep else None
        self.links = Predictors(*(np.concatenate(each) for each in zip(*links, strict=True)))
        self.n_links = len(self.links.matrix)
        if not round(unlinked):
            where = "" if observed.about.window.is_open else " within the truncation"
            raise EstimationError(
                f"All {self.n_links:,} pairs{where} are linked, so nothing shows what makes a link "
                "less likely. The data must hold the unlinked pairs too, as net.pairs() does."
            )
        known = observed.is_thinned and observed.about.window.is_open
        self.n_pairs = observed.about.n_pairs if known else self.n_links + round(unlinked)
        self._rescale()

    def rows_of(self, block: Block) -> Rows:
        """Return a block with its predictors."""
        return _rows(self.observed, self.design, self.basis, block)

    def total(self, function: Callable[[Rows], tuple]) -> tuple:
        """Add up the tuples that `function` makes of all the rows; see `Observed.total`."""
        if self._kept is None:
            rows_of = partial(_rows, self.observed, self.design, self.basis)
            return self.observed.total(lambda block: function(rows_of(block)))
        # A summary's two blocks leave the threads free for a pass of its own.
        if len(self._kept) <= 2:
            return added(map(function, self._kept))
        return added(in_threads(function, self._kept, "pairs"))

    def coordinates(self, params: np.ndarray) -> np.ndarray:
        """Return the `theta` that gives the coefficients `params`."""
        return np.linalg.solve(self.basis, params)

    def _rescale(self) -> None:
        size = len(self.basis)
        triangle = stacked([self.links.matrix], size) / np.sqrt(self.n_links)
        self.links_span = first_dependent(triangle, 1e3 * _COLLINEAR) is None
        if not self.links_span:
            triangle = stacked(self.total(_triangle)[0], size) / np.sqrt(self.n_pairs)
            if (column := first_dependent(triangle, _COLLINEAR)) is not None:
                raise self._collinear(triangle, column)
        # Not scipy's triangular solver: it leaves BLAS threads spinning, which slows the kernels.
        self.basis = np.linalg.inv(triangle)
        self.links = _in_basis(self.links, self.basis)

        def convert(rows: Rows) -> tuple:
            rows.predictors = _in_basis(rows.predictors, self.basis)
            return ()

        if self._kept is not None:
            self.total(convert)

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
        if self.observed.route == "sample":
            cause += " of the sample" * (others in ([], ["Intercept"]))
            remedy = "Drop it from the formula, or raise sample= if it singles out rare pairs."
        if names[column].startswith(("cr(", "cc(", "te(")):
            remedy = 'Beside an intercept, such a spline needs constraints="center".'
        return EstimationError(
            f"The terms are collinear: {quote(names[column])} {cause}, so its effect cannot be "
            f"told apart. {remedy}"
        )


def stacked(matrices: Iterable[np.ndarray], size: int) -> np.ndarray:
    """Return the square, triangular R for which R'R is the sum of M'M over `matrices`."""
    triangle = np.zeros((size, size))
    for matrix in matrices:
        for start in range(0, len(matrix), _CHUNK_ROWS):
            rows = np.vstack([triangle, matrix[start : start + _CHUNK_ROWS]])
            triangle = np.asarray(np.linalg.qr(rows, mode="r"))
    return triangle


def first_dependent(triangle: np.ndarray, tolerance: float) -> int | None:
    """Return the first column of a `stacked` matrix that the earlier ones all but determine."""
    dependent = np.abs(triangle.diagonal()) <= tolerance * np.linalg.norm(triangle, axis=0)
    return int(np.argmax(dependent)) if dependent.any() else None


def _triangle(rows: Rows) -> tuple:
    matrix = rows.predictors.matrix
    return ([stacked([matrix * np.sqrt(rows.block.weight)[:, None]], matrix.shape[1])],)


def _in_basis(predictors: Predictors, basis: np.ndarray) -> Predictors:
    matrix, result = predictors.matrix.T, np.empty(predictors.matrix.shape[::-1])
    for start in range(0, matrix.shape[1], _CHUNK_ROWS):
        part = slice(start, start + _CHUNK_ROWS)
        np.matmul(basis.T, matrix[:, part], out=result[:, part])
    return Predictors(result.T, predictors.offset)


def _rows(observed: Observed, design: Design, basis: np.ndarray, block: Block) -> Rows:
    return Rows(block, _in_basis(design.predictors(observed.table(block)), basis))


def _survey(observed: Observed, design: Design, keep: bool, block: Block) -> tuple:
    """Check a block, and return its links' predictors, its unlinked weight and its rows."""
    table = observed.table(block)
    predictors = design.predictors(table)
    if fault := design.first_not_finite(predictors):
        raise _not_finite(observed, block, *fault)
    if not design.formula.treats_ends_alike:
        mirror = observed.mirror(block)
        if mirror is not None and (found := design.first_difference(table, mirror)):
            raise DataError(
                f"{found[0]} changes when the two nodes of a pair swap places (first: "
                f"{observed.instance(block, found[1])}), and an undirected network gives them no "
                "order. Treat both ends alike with same(a), absdiff(a) or total(a), or build the "
                "network with directed=True."
            )
    links = np.flatnonzero(block.linked)
    unlinked = block.weight.sum() - len(links)
    return [predictors.take(links)], unlinked, [Rows(block, predictors)] * keep


def _not_finite(observed: Observed, block: Block, name: str, bad: np.ndarray) -> DataError:
    row, count = int(np.argmax(bad)), round(block.weight[bad].sum())
    amount = "" if len(block) == observed.about.n_pairs else "at least "
    remedy = "Change the term so that it is finite for every pair."
    if block.distance[row] == 0:
        remedy = (
            "Nodes at the same place are at zero distance. Leave such pairs out with "
            f"truncate=(1e-9, None), or shift the term, as in log({observed.about.distance} + 1)."
        )
    return DataError(
        f"{name} is infinite or undefined for {amount}{plural(count, 'pair')} "
        f"(first: {observed.instance(block, row)}). {remedy}"
    )
