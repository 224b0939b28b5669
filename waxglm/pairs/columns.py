"""The columns of a design matrix, with categorical terms kept as codes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from waxglm.pairs.expressions import look_up


class Coded(NamedTuple):
    """As many columns as `levels`: a pair has its `value` in column `code`, and 0 in the others."""

    value: Any
    code: Any
    levels: int


@dataclass(frozen=True, eq=False)
class Columns:
    """Columns with an entry for each pair, as arrays or as expressions.

    The `dense` ones come first: a matrix with a row for each, or a list of expressions. The work
    that the `coded` ones cause does not grow with their levels.
    """

    dense: Any
    coded: tuple[Coded, ...] = ()

    @classmethod
    def of(cls, dense: list, coded: tuple[Coded, ...] = ()) -> "Columns":
        """Join single columns, of which some may be constants."""
        if any(isinstance(column, np.ndarray) for column in dense):
            return cls(np.array(np.broadcast_arrays(*dense), float), coded)
        return cls(dense, coded)

    @property
    def size(self) -> int:
        """The number of columns."""
        return len(self.dense) + sum(term.levels for term in self.coded)

    def parts(self) -> Iterator[tuple[int, Coded]]:
        """Yield each dense column, as one level with no code, and each coded term, by its start."""
        start = 0
        for term in (*(Coded(column, None, 1) for column in self.dense), *self.coded):
            yield start, term
            start += term.levels

    def __matmul__(self, coefficients: np.ndarray) -> Any:
        """Return the sum of the columns times their coefficients."""
        start = len(self.dense)
        if isinstance(self.dense, np.ndarray):
            total = coefficients[:start] @ self.dense
        else:
            total = sum(float(b) * x for b, x in zip(coefficients[:start], self.dense, strict=True))
        for value, code, levels in self.coded:
            total = total + value * look_up(coefficients[start : start + levels], code)
            start += levels
        return total

    def times(self, matrix: np.ndarray) -> np.ndarray:
        """Return the product of arrays with a matrix, with a row for each pair."""
        product = self.dense.T @ matrix[: len(self.dense)]
        for start, (value, code, _) in list(self.parts())[len(self.dense) :]:
            product += value[:, None] * matrix[start + code]
        return product

    def squared(self) -> "Columns":
        """Return the square of each entry."""
        coded = tuple(term._replace(value=term.value * term.value) for term in self.coded)
        return Columns.of([column * column for column in self.dense], coded)

    def map(self, function: Callable[[Any], Any]) -> tuple[Coded, ...]:
        """Return the coded terms, with `function` applied to their values and codes."""
        return tuple(Coded(function(v), function(code), size) for v, code, size in self.coded)


class Predictors(NamedTuple):
    """What the coefficients multiply, and the offset that is added as it is."""

    x: Columns
    offset: Any

    def take(self, rows: np.ndarray | slice) -> "Predictors":
        """Return some of the rows of arrays."""
        x = Columns(self.x.dense[:, rows], self.x.map(lambda values: values[rows]))
        return Predictors(x, self.offset[rows] if np.ndim(self.offset) else self.offset)


def as_arrays(dense: list, coded: list[Coded], offset: Any, count: int) -> Predictors:
    """Return the predictors of `count` pairs, with constants spelled out."""
    matrix = np.empty((len(dense), count))
    for row, column in zip(matrix, dense, strict=True):
        row[:] = column
    terms = [
        Coded(np.broadcast_to(1.0 * value, count), np.asarray(code, np.intp), levels)
        for value, code, levels in coded
    ]
    return Predictors(Columns(matrix, tuple(terms)), offset)
