"""Design matrices: a formula turned into numbers, the same way for every block of pairs."""

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import patsy

from waxglm.errors import DataError
from waxglm.fitting.formula import NAMESPACE, Factor, Formula, Use, explained

MAX_COLUMNS = 500

# Missing values are refused before patsy sees them, so it must not drop rows by itself.
_KEEP_ALL = patsy.NAAction(on_NA="raise", NA_types=[])


def _environment() -> patsy.EvalEnvironment:
    return patsy.EvalEnvironment([NAMESPACE])


def evaluate(factor: Factor, table: pd.DataFrame) -> Any:
    """Return the value of one expression."""
    with explained(factor.code):
        return _environment().eval(factor.code, inner_namespace=table)


def plain(column: pd.Series, use: Use = "value") -> pd.Series:
    """Convert a column with no missing values to a dtype that patsy reads correctly.

    Numbers stay numbers, also in an object column, unless the column is categorical. In a
    calculation they are floats, which cannot wrap around, and in a sum so are True and False.
    Text that only names levels becomes categorical, which patsy codes much faster.
    """
    if isinstance(column.dtype, pd.CategoricalDtype) and use == "levels":
        return column.cat.remove_unused_categories()
    values = pd.Series(np.asarray(column), name=column.name).infer_objects()
    kind = values.dtype.kind
    if kind == "b":
        return values.astype(float if use == "sum" else bool)
    if kind in "iu" and (use == "levels" or values.abs().max() > 2**53):
        return values.astype(np.int64)
    return values.astype(float if kind in "iuf" else "category" if use == "levels" else object)


class Design:
    """The right-hand side of a formula, with the levels, centres and knots that it learned.

    Patsy's record of these cannot be pickled, so `lesson` is kept and learned from again.

    Parameters
    ----------
    formula : Formula
    lesson : callable
        Returns the tables to learn from; it must be picklable.
    """

    def __init__(self, formula: Formula, lesson: Callable[[], Iterable[pd.DataFrame]]) -> None:
        self.formula, self._lesson = formula, lesson
        # Plain numeric terms need no patsy, which would take a fifth of a fast fit's time.
        self._as_they_are = all(len(term) < 2 for term in formula.terms) and all(
            factor.bare and next(iter(lesson()))[factor.bare].dtype.kind in "if"
            for factor in formula.factors
        )
        self.names: list[str] = (
            [term[0].code if term else "Intercept" for term in formula.terms]
            if self._as_they_are
            else list(self._info.column_names)
        )

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_info"}

    @cached_property
    def _info(self) -> patsy.DesignInfo:
        with explained(self.formula.text):
            terms = patsy.ModelDesc.from_formula(self.formula.text).rhs_termlist
            return patsy.design_matrix_builders([terms], self._tables, _environment(), _KEEP_ALL)[0]

    def _tables(self) -> Iterable[pd.DataFrame]:
        for table in self._lesson():
            _refuse_many_levels(self.formula, table)
            yield table

    def matrix(self, table: pd.DataFrame) -> np.ndarray:
        """Return one row of predictors for each row of `table`."""
        if not len(table):
            return np.ones((0, len(self.names)))
        with explained(self.formula.text):
            if self._as_they_are:
                terms = self.formula.terms
                return np.array(
                    [table[t[0].bare] if t else np.ones(len(table)) for t in terms], float
                ).T
            columns = dict(table.items())
            return np.asarray(patsy.build_design_matrices([self._info], columns, _KEEP_ALL)[0])

    def columns_using(self, name: Hashable) -> np.ndarray:
        """Mark the columns of the terms that read the variable `name`."""
        if self._as_they_are:
            return np.array([bool(term) and term[0].bare == name for term in self.formula.terms])
        codes = {factor.code for factor in self.formula.factors if name in factor.variables}
        marks = np.zeros(len(self.names), bool)
        for term, columns in self._info.term_slices.items():
            marks[columns] = any(factor.code in codes for factor in term.factors)
        return marks

    def is_row_by_row(self, table: pd.DataFrame) -> bool:
        """Whether a row's predictors ignore the other rows, as ``I(d - d.mean())`` does not."""
        if self.formula.smooth:
            return True
        whole = self.matrix(table)
        for row in list({*whole.argmin(axis=0), *whole.argmax(axis=0)})[:20]:
            try:
                alone = self.matrix(table.iloc[[row]])
            except DataError:
                return False
            if not np.allclose(alone[0], whole[row], rtol=1e-12, atol=0, equal_nan=True):
                return False
        return True


def _refuse_many_levels(formula: Formula, table: pd.DataFrame) -> None:
    """Stop before patsy builds a square contrast matrix for a column of ids or stray text."""
    for factor in formula.factors:
        if factor.levels_of is None:
            continue
        column = table[factor.levels_of]
        if factor.bare and column.dtype.kind in "biuf":
            continue
        if (levels := column.nunique()) > MAX_COLUMNS:
            raise DataError(
                f"{factor.code} is categorical, with at least {levels:,} levels (such as "
                f"{column.iloc[0]!r}), and a term can have at most {MAX_COLUMNS}. Group the "
                "levels, or convert the column to numbers if that is what it holds."
            )
