"""The columns of a design matrix, with categorical terms kept as codes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from waxglm.pairs.expressions import Values, look_up

# The code of a dense column, which has a single level.
NO_CODE: Any = 0


class Coded(NamedTuple):
    """As many columns as `levels`: a pair has its `value` in column `code`, and 0 in the others."""

    value: Values
    code: np.ndarray
    levels: int


@dataclass(frozen=True, eq=False)
class Columns:
    """Columns with an entry for each pair, as arrays or as expressions.

    The `dense` ones come first: a matrix with a row for each, or a list of expressions. The work
    that the `coded` ones cause does not grow with their levels.
    """

    dense: np.ndarray | Sequence[Values]
    coded: tuple[Coded, ...] = ()

    @classmethod
    def of(cls, dense: Sequence[Values], coded: tuple[Coded, ...] = ()) -> "Columns":
        """Join single columns, of which some may be constants."""
        arrays = [column for column in dense if isinstance(column, np.ndarray)]
        return cls(_matrix(dense, len(arrays[0])) if arrays else dense, coded)

    @property
    def size(self) -> int:
        """The number of columns."""
        return len(self.dense) + sum(term.levels for term in self.coded)

    def parts(self) -> Iterator[tuple[int, Coded]]:
        """Yield each dense column, as a single level, and each coded term, by its start."""
        start = 0
        for term in (*(Coded(column, NO_CODE, 1) for column in self.dense), *self.coded):
            yield start, term
            start += term.levels

    def beside(self, other: "Columns") -> "Columns":
        """Return these columns and then the `other`; dense ones after codes become codes too."""
        if not len(other.dense):
            return Columns(self.dense, self.coded + other.coded)
        if not self.coded:
            return Columns.of([*self.dense, *other.dense], other.coded)
        later = (Coded(column, 0 * self.coded[0].code, 1) for column in other.dense)
        return Columns(self.dense, (*self.coded, *later, *other.coded))

    def __matmul__(self, coefficients: np.ndarray) -> np.ndarray:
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
        product = np.asarray(self.dense).T @ matrix[: len(self.dense)]
        for start, (value, code, _) in list(self.parts())[len(self.dense) :]:
            product += np.reshape(value, (-1, 1)) * matrix[start:][code]
        return product

    def squared(self) -> "Columns":
        """Return the square of each entry."""
        coded = tuple(term._replace(value=term.value * term.value) for term in self.coded)
        return Columns.of([column * column for column in self.dense], coded)

    def map(self, function: Callable) -> tuple[Coded, ...]:
        """Return the coded terms, with `function` applied to their values and codes."""
        return tuple(Coded(function(v), function(code), size) for v, code, size in self.coded)

    def take(self, rows: np.ndarray | slice) -> "Columns":
        """Return some of the rows of arrays."""
        return Columns(np.asarray(self.dense)[:, rows], self.map(lambda values: values[rows]))


class Covariates(NamedTuple):
    """What a model is given of some pairs; each but `x` may be one number for all.

    Attributes
    ----------
    x : Columns
        What the coefficients multiply.
    offset
        What is added to the predictor as it is.
    classes
        The number of each pair's class, where the decay with distance differs by class.
    trials
        The prior weights, which multiply the pairs' log-likelihoods.
    """

    x: Columns
    offset: Values = 0.0
    classes: Values = 0
    trials: Values = 1.0

    def take(self, rows: np.ndarray | slice) -> "Covariates":
        """Return some of the rows of arrays."""
        rest = (each[rows] if isinstance(each, np.ndarray) else each for each in self[1:])
        return Covariates(self.x.take(rows), *rest)

    def spelled_out(self, count: int) -> "Covariates":
        """Return the same for `count` pairs, with arrays for the columns that are constant."""
        terms = tuple(
            Coded(np.broadcast_to(1.0 * value, count), np.asarray(code, np.intp), levels)
            for value, code, levels in self.x.coded
        )
        x = Columns(_matrix(self.x.dense, count), terms)
        return self._replace(x=x, classes=np.asarray(self.classes, np.intp)[()])


def _matrix(columns: np.ndarray | Sequence[Values], count: int) -> np.ndarray:
    matrix = np.empty((len(columns), count))
    for k, column in enumerate(columns):
        matrix[k] = column
    return matrix
