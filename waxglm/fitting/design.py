"""Design matrices: a formula turned into numbers, the same way for every block of pairs."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import patsy

from waxglm.errors import DataError
from waxglm.fitting.factors import Factor
from waxglm.fitting.formula import Formula, Use, explained
from waxglm.fitting.portable import Portable
from waxglm.fitting.terms import NAMESPACE

MAX_COLUMNS = 500

# Missing values are refused before patsy sees them, so it must not drop rows by itself.
_KEEP_ALL = patsy.NAAction(on_NA="raise", NA_types=[])


def _environment() -> patsy.EvalEnvironment:
    return patsy.EvalEnvironment([NAMESPACE])


def evaluate(python: str, table: pd.DataFrame) -> Any:
    """Return the value of one expression."""
    with explained(python):
        return _environment().eval(python, inner_namespace=table)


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


class Predictors(NamedTuple):
    """A row for each pair: what the coefficients multiply, and what is added as it is."""

    matrix: np.ndarray
    offset: np.ndarray

    def eta(self, params: np.ndarray) -> np.ndarray:
        """Return the linear predictor."""
        return self.matrix @ params + self.offset

    def take(self, rows: np.ndarray | slice) -> "Predictors":
        """Return some of the rows."""
        return Predictors(self.matrix[rows], self.offset[rows])


class _NamedFactor(patsy.EvalFactor):
    """An expression that goes by the name that the user wrote."""

    def __init__(self, python: str, written: str) -> None:
        super().__init__(python)
        self.written = written

    def name(self) -> str:
        return self.written


class Design:
    """The right-hand side of a formula, with the levels, centres and knots that it learned.

    Parameters
    ----------
    formula : Formula
    lesson : callable
        Returns the tables to learn from.

    Attributes
    ----------
    names, offsets : list of str
        The columns that have a coefficient, and those that do not.
    """

    def __init__(self, formula: Formula, lesson: Callable[[], Iterable[pd.DataFrame]]) -> None:
        self.formula, self._patsy = formula, None
        # Plain numeric terms need no patsy, which would take a fifth of a fast fit's time.
        if all(len(term) < 2 for term in formula.terms) and all(
            factor.bare and next(iter(lesson()))[factor.bare].dtype.kind in "if"
            for factor in formula.factors
        ):
            names = [term[0].code if term else "Intercept" for term in formula.terms]
            self._codes = [{factor.code for factor in term} for term in formula.terms]
        else:
            info = _learn(formula, lesson)
            self._patsy, names = Portable(info), info.column_names
            self._codes = [
                {factor.name() for factor in term.factors}
                for term, columns in info.term_slices.items()
                for _ in names[columns]
            ]
        offsets = {factor.code for factor in formula.factors if factor.is_offset}
        self._fixed = np.array([bool(codes & offsets) for codes in self._codes])
        self.names: list[str] = np.array(names)[~self._fixed].tolist()
        self.offsets: list[str] = np.array(names)[self._fixed].tolist()

    def predictors(self, table: pd.DataFrame) -> Predictors:
        """Return the predictors of each row of `table`."""
        columns = self._columns(table)
        if not self.offsets:
            return Predictors(columns.T, np.broadcast_to(0.0, len(table)))
        return Predictors(columns[~self._fixed].T, columns[self._fixed].sum(axis=0))

    def first_not_finite(self, predictors: Predictors) -> tuple[str, np.ndarray] | None:
        """Name a term that is infinite or undefined somewhere, and mark those rows."""
        columns = [*predictors.matrix.T, *[predictors.offset] * bool(self.offsets)]
        for name, column in zip([*self.names, " + ".join(self.offsets)], columns, strict=False):
            if not np.isfinite(column).all():
                return name, ~np.isfinite(column)
        return None

    def columns_using(self, name: Hashable) -> np.ndarray:
        """Mark the coefficients of the terms that read the variable `name`."""
        users = {factor.code for factor in self.formula.factors if name in factor.variables}
        return np.array([bool(codes & users) for codes in self._codes])[~self._fixed]

    def columns_of(self, term: tuple[Factor, ...]) -> np.ndarray:
        """Mark the coefficients of one term."""
        return np.array([codes == {f.code for f in term} for codes in self._codes])[~self._fixed]

    def is_row_by_row(self, table: pd.DataFrame) -> bool:
        """Whether a row's predictors ignore the other rows, as ``I(d - d.mean())`` does not."""
        whole = self._columns(table).T
        for row in list({*whole.argmin(axis=0), *whole.argmax(axis=0)})[:20]:
            try:
                alone = self._columns(table.iloc[[row]])[:, 0]
            except DataError:
                return False
            if not np.allclose(alone, whole[row], rtol=1e-12, atol=0, equal_nan=True):
                return False
        return True

    def first_difference(self, table: pd.DataFrame, other: pd.DataFrame) -> tuple[str, int] | None:
        """Name a term and a row at which two tables give different predictors."""
        names = np.empty(len(self._fixed), object)
        names[~self._fixed], names[self._fixed] = self.names, self.offsets
        one = self._columns(table)
        try:
            two = self._columns(other)
        except DataError:  # The other table has a level that the first lacks.
            two = np.where((names == "Intercept")[:, None], one, np.nan)
        differs = ~np.isclose(one, two, rtol=1e-9, atol=1e-12, equal_nan=True)
        if not differs.any():
            return None
        row, column = np.argwhere(differs.T)[0]
        return names[column], int(row)

    def _columns(self, table: pd.DataFrame) -> np.ndarray:
        """Return a row for each column of the design, offsets included."""
        columns = np.ones((len(self._fixed), len(table)))
        if not len(table):
            return columns
        with explained(self.formula.text):
            data = dict(table.items())
            if self._patsy is None:
                values = [[data[f.bare] for f in term] for term in self.formula.terms]
            elif _is_numeric(info := self._patsy.value):
                each = {f: f.eval(about.state, data) for f, about in info.factor_infos.items()}
                values = [[each[factor] for factor in term.factors] for term in info.terms]
            else:
                return np.asarray(patsy.build_design_matrices([info], data, _KEEP_ALL)[0]).T
            # Multiplying plain numbers out takes half the time that patsy needs.
            for column, factors in zip(columns, values, strict=True):
                for value in factors:
                    column *= np.asarray(value).reshape(len(table))
            return columns


def _is_numeric(info: patsy.DesignInfo) -> bool:
    return all(each.num_columns == 1 for each in info.factor_infos.values())


def _learn(formula: Formula, lesson: Callable[[], Iterable[pd.DataFrame]]) -> patsy.DesignInfo:
    def tables() -> Iterable[pd.DataFrame]:
        for table in lesson():
            _refuse_many_levels(formula, table)
            yield table

    with explained(formula.text):
        terms = [patsy.Term([_NamedFactor(f.python, f.code) for f in t]) for t in formula.terms]
        return patsy.design_matrix_builders([terms], tables, _environment(), _KEEP_ALL)[0]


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
