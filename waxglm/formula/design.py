"""Design matrices: a formula turned into columns, the same way for any pairs."""

from collections.abc import Callable, Hashable, Iterator
from functools import cached_property, reduce
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
import patsy
from patsy.categorical import categorical_to_int
from scipy.linalg import block_diag

from waxglm.errors import DataError
from waxglm.formula.factors import Factor
from waxglm.formula.parsing import Formula, explained
from waxglm.formula.portable import Portable
from waxglm.formula.terms import ENVIRONMENT
from waxglm.pairs.columns import NO_CODE, Coded, Columns, Covariates
from waxglm.pairs.expressions import look_up

MAX_LEVELS, MAX_COLUMNS = 500, 2_000

# A factor whose contrasts have more columns than this is kept as codes.
_MOST_DENSE = 2
# Missing values are refused before patsy sees them, so it must not drop rows by itself.
_KEEP_ALL = patsy.NAAction(on_NA="raise", NA_types=[])


class Subterm(NamedTuple):
    """A product of factors, by their codes, each with its contrast matrix or number of columns."""

    factors: dict[str, np.ndarray | int]
    names: list[str]

    @property
    def coded(self) -> dict[str, np.ndarray]:
        """The factors that are kept as codes, with their contrasts."""
        contrasts = {k: v for k, v in self.factors.items() if isinstance(v, np.ndarray)}
        return {code: matrix for code, matrix in contrasts.items() if matrix.shape[1] > _MOST_DENSE}

    def columns(self, values: dict) -> Iterator[Coded]:
        """Yield its columns, from each factor's list of columns or its codes."""
        code, levels, choices = NO_CODE, 1, []
        for name, coding in self.factors.items():
            if name in self.coded:
                code = values[name] if levels == 1 else code + levels * values[name]
                levels *= len(self.coded[name])
            elif isinstance(coding, np.ndarray):
                choices.append([look_up(column, values[name]) for column in coding.T])
            else:
                choices.append(values[name])
        for parts in product(*choices[::-1]):
            yield Coded(reduce(np.multiply, parts) if parts else 1.0, code, levels)

    def coding(self) -> np.ndarray:
        """Return the matrix that turns its coefficients into those of its `columns`."""
        matrices = [
            self.coded.get(name, np.eye(each if isinstance(each, int) else each.shape[1]))
            for name, each in self.factors.items()
        ]
        # In patsy's order the first factor varies fastest; in ours, all the coded ones do.
        whole = reduce(lambda one, other: np.kron(other, one), matrices, np.eye(1))
        axes = np.argsort([name in self.coded for name in self.factors][::-1], kind="stable")
        cube = whole.reshape(*map(len, matrices[::-1]), -1)
        return cube.transpose(*axes, -1).reshape(whole.shape)


class Design:
    """The right-hand side of a formula, with the levels, centres and knots that it learned.

    Its covariates are not quite the design matrix, which is their product with `coding`:
    categorical terms stay codes, and a column far from 0 is centred, against rounding.

    Parameters
    ----------
    formula : Formula
    table : DataFrame
        The variables of the pairs to learn from.
    edges : DataFrame
        Those of some edges.
    distance : hashable
        The variable that is the distance, or None.
    stretch : float
        What the covariates are divided by, so that they do not depend on the response's unit.

    Attributes
    ----------
    names, offsets : list of str
        The columns that have a coefficient, and those that do not.
    coding : ndarray
    row_by_row : bool
        Whether a row's covariates ignore the other rows, as ``I(d - d.mean())`` does not.
    classes : list of str
        If the plain term in distance is crossed with categorical ones, as in ``distance * kind``,
        a name for each combination of their levels. Otherwise one empty name.
    is_slope : ndarray
        Marks the coefficients of those terms in distance, which a decay curve takes the place of.
    """

    def __init__(
        self,
        formula: Formula,
        table: pd.DataFrame,
        edges: pd.DataFrame,
        distance: Hashable,
        stretch: float = 1.0,
    ) -> None:
        self.formula, self.stretch = formula, stretch
        self._patsy = Portable(_learn(formula, table))
        terms = _subterms(self.info)
        fixed = {factor.code for factor in formula.factors if factor.is_offset}
        self._terms = [term for term in terms if not fixed & set(term.factors)]
        self._offsets = [term for term in terms if fixed & set(term.factors)]
        self.names = [name for term in self._terms for name in term.names]
        self.offsets = [name for term in self._offsets for name in term.names]
        if len(self.names) > MAX_COLUMNS:
            raise DataError(
                f"{formula.text!r} has {len(self.names):,} coefficients, and the limit is "
                f"{MAX_COLUMNS:,}. Group the levels of its terms, or drop an interaction."
            )
        self.coding, self.distance = self._coding() / stretch, distance
        self._find_classes(table)
        self._centres: dict[int, float] = {}
        self.row_by_row = formula.smooth or self._is_row_by_row(table)
        if self.has_intercept and self.row_by_row:
            self._centre(np.asarray(self.covariates(edges).x.dense))

    @property
    def info(self) -> patsy.DesignInfo:
        """What patsy has learned."""
        return self._patsy.value

    @property
    def has_intercept(self) -> bool:
        """Whether there is an intercept, which then comes first."""
        return self.names[0] == "Intercept"

    @property
    def is_coded(self) -> np.ndarray:
        """Which coefficients belong to terms that are kept as codes."""
        return self._marks(lambda term: term.coded)

    @property
    def is_centred(self) -> np.ndarray:
        """Which coefficients belong to columns that were centred."""
        return np.any(self.coding[list(self._centres)], axis=0).astype(bool)

    def covariates(self, table: pd.DataFrame) -> Covariates:
        """Return the covariates of each row of `table`."""
        with explained(self.formula.text):
            return self.columns(self._values(table)).spelled_out(len(table))

    def columns(self, values: dict) -> Covariates:
        """Return the covariates from the factors' values, which may be expressions."""
        columns = [column for term in self._terms for column in term.columns(values)]
        dense = [column.value for column in columns if column.levels == 1]
        for k, centre in self._centres.items():
            dense[k] = dense[k] - centre
        offset = sum(column.value for term in self._offsets for column in term.columns(values))
        classes = 0
        for code, levels in self._levels.items():
            value = values[code] if levels else values[code][0]
            classes = classes * (len(levels) or 2) + value
        x = Columns(dense, tuple(column for column in columns if column.levels > 1))
        return Covariates(x, offset * (1 / self.stretch), classes)

    @cached_property
    def lines(self) -> tuple[np.ndarray, np.ndarray]:
        """Each class's intercept and slope in distance (rows), as weights on coefficients.

        The intercept is that of the terms which read nothing but the class.
        """
        grid = np.indices([len(levels) or 2 for levels in self._levels.values()] or [1])
        count, rows = len(self.classes), []
        values = {
            code: codes.ravel() if levels else [1.0 * codes.ravel()]
            for (code, levels), codes in zip(self._levels.items(), grid, strict=False)
        } | {code: [np.ones(count)] for code in self._distances}
        for term in self._terms:
            matrix = np.zeros((count, len(term.names)))
            if set(term.factors) <= set(values):
                parts = [
                    np.eye(k)[c] * np.c_[v * np.ones(count)] for v, c, k in term.columns(values)
                ]
                matrix = np.hstack(parts) @ term.coding()
            rows.append(matrix)
        return np.hstack(rows) * ~self.is_slope, np.hstack(rows) * self.is_slope

    def codes(self, code: str, value: object) -> np.ndarray:
        """Number the levels in the value of the categorical factor `code`."""
        levels = next(i.categories for f, i in self.info.factor_infos.items() if f.name() == code)
        index, distinct = pd.factorize(pd.Series(getattr(value, "data", value)))
        if index.min() < 0:
            raise DataError(
                f"The categorical term {code} has no level for some values. Make its bins cover "
                "every value; pd.cut needs include_lowest=True to cover its first edge."
            )
        distinct = pd.Series(distinct, dtype=object)
        return np.asarray(categorical_to_int(distinct, levels, _KEEP_ALL)).take(index)

    def first_not_finite(self, covariates: Covariates) -> tuple[str, np.ndarray] | None:
        """Name a term that is infinite or undefined somewhere, and mark those rows."""
        for name, values in self.named(covariates):
            if not np.isfinite(values.sum()) and not np.isfinite(values).all():
                return name, ~np.isfinite(values)
        return None

    def first_difference(self, table: pd.DataFrame, other: pd.DataFrame) -> tuple[str, int] | None:
        """Name a term and a row at which two tables give different covariates."""
        one = self.named(self.covariates(table))
        try:
            two = self.named(self.covariates(other))
        except DataError:  # The other table has a level that the first lacks.
            return self.names[-1], 0
        for (name, first), (_, second) in zip(one, two, strict=True):
            if (differs := ~np.isclose(first, second, 1e-9, 1e-12, equal_nan=True)).any():
                return name, int(differs.argmax())
        return None

    def columns_using(self, name: Hashable) -> np.ndarray:
        """Mark the coefficients of the terms that read the variable `name`."""
        users = {factor.code for factor in self.formula.factors if name in factor.variables}
        return self._marks(lambda term: users & set(term.factors))

    def _marks(self, test: Callable[[Subterm], object]) -> np.ndarray:
        """Mark the coefficients of the terms that pass a `test`."""
        return np.array([bool(test(term)) for term in self._terms for _ in term.names])

    def _find_classes(self, table: pd.DataFrame) -> None:
        """Find the terms that are the distance, alone or times others that have a few levels."""
        factors = {factor.code: factor for factor in self.formula.factors}
        self._distances = {
            code for code, f in factors.items() if f.bare and f.bare == self.distance
        }
        about = self.info.factor_infos.items()
        levels = {f.name(): each.categories for f, each in about if each.categories}
        crossed = {c for t in self._terms if self._distances & set(t.factors) for c in t.factors}
        for code in crossed - set(levels) - self._distances:  # A number may be just 0 or 1.
            f = factors[code]
            if f.outermost == "same" or (f.bare and table[f.bare].isin([0, 1]).all()):
                levels[code] = ()

        def is_slope(term: Subterm) -> bool:
            numeric = set(term.factors) - set(levels)
            return bool(numeric) and numeric <= self._distances

        self.is_slope = self._marks(is_slope)
        slopes = filter(is_slope, self._terms)
        self._levels = {c: levels[c] for term in slopes for c in term.factors if c in levels}
        names = [
            [f"{code}={level}" for level in own or (0, 1)] for code, own in self._levels.items()
        ]
        self.classes = [", ".join(each) for each in product(*names)]

    def _values(self, table: pd.DataFrame) -> dict:
        """Return each factor's columns, or its codes."""
        data, values = dict(table.items()), {}
        for factor, about in self.info.factor_infos.items():
            code, numerical = factor.name(), about.type == "numerical"
            if not len(table):
                values[code] = np.empty((about.num_columns, 0)) if numerical else np.empty(0, int)
            elif numerical:
                value = np.asarray(factor.eval(about.state, data), float)
                values[code] = value.reshape(len(table), about.num_columns).T
            else:
                values[code] = self.codes(code, factor.eval(about.state, data))
        return values

    def named(self, covariates: Covariates) -> Iterator[tuple[str, np.ndarray]]:
        """Yield every array of values or of codes, with the name of its term."""
        for start, term in covariates.x.parts():
            name = self.names[int(self.coding[start : start + term.levels].any(axis=0).argmax())]
            yield name, np.asarray(term.value)
            if term.levels > 1:
                yield name, term.code
        if self.offsets:
            yield " + ".join(self.offsets), np.asarray(covariates.offset)

    def _coding(self) -> np.ndarray:
        """Return the terms' codings as one matrix, with the rows of the dense ones first."""
        blocks = [term.coding() for term in self._terms]
        is_coded = np.repeat([bool(term.coded) for term in self._terms], list(map(len, blocks)))
        return block_diag(*blocks)[np.argsort(is_coded, kind="stable")]

    def _centre(self, dense: np.ndarray) -> None:
        for k, column in enumerate(dense[1:], 1):
            if np.isfinite(column).all() and abs(centre := column.mean()) > 10 * column.std():
                self._centres[k] = centre
                self.coding[0] += centre * self.coding[k]

    def _is_row_by_row(self, table: pd.DataFrame) -> bool:
        with explained(self.formula.text):
            whole = self._values(table)
        doubtful = [f.code for f in self.formula.factors if f.steps is None and not f.levels_of]
        for code in doubtful:
            values = np.atleast_2d(whole[code])
            for row in list({*values.argmin(axis=1), *values.argmax(axis=1)})[:20]:
                try:
                    with explained(self.formula.text):
                        alone = np.ravel(self._values(table.iloc[[row]])[code])
                except DataError:
                    return False
                if not np.allclose(alone, values[:, row], rtol=1e-12, atol=0, equal_nan=True):
                    return False
        return True


class _NamedFactor(patsy.EvalFactor):
    """An expression that goes by the name that the user wrote."""

    def __init__(self, python: str, written: str) -> None:
        super().__init__(python)
        self.written = written

    def name(self) -> str:
        return self.written


def _learn(formula: Formula, table: pd.DataFrame) -> patsy.DesignInfo:
    for factor in formula.factors:
        if factor.levels_of is not None:
            _refuse_many_levels(factor, table[factor.levels_of])
    with explained(formula.text):
        terms = [patsy.Term([_NamedFactor(f.python, f.code) for f in t]) for t in formula.terms]
        data = dict(table.items())
        return patsy.design_matrix_builders([terms], lambda: [data], ENVIRONMENT, _KEEP_ALL)[0]


def _subterms(info: patsy.DesignInfo) -> list[Subterm]:
    names, subterms = iter(info.column_names), []
    for each in (each for codings in info.term_codings.values() for each in codings):
        factors = {
            f.name(): each.contrast_matrices[f].matrix
            if f in each.contrast_matrices
            else info.factor_infos[f].num_columns
            for f in each.factors
        }
        own = [next(names) for _ in range(each.num_columns)]
        # Patsy names a level by its repr, such as np.float64(1.0).
        for level in (x for f in each.contrast_matrices for x in info.factor_infos[f].categories):
            if not isinstance(level, str) and (shown := f"{level!r}]") != f"{level!s}]":
                own = [name.replace(shown, f"{level!s}]") for name in own]
        subterms.append(Subterm(factors, own))
    return [subterm for subterm in subterms if subterm.names]


def _refuse_many_levels(factor: Factor, column: pd.Series) -> None:
    """Stop before patsy builds a square contrast matrix for a column of ids or stray text."""
    is_numeric = factor.bare and column.dtype.kind in "biuf"
    if not is_numeric and (levels := column.nunique()) > MAX_LEVELS:
        raise DataError(
            f"{factor.code} is categorical, with at least {levels:,} levels (such as "
            f"{column.iloc[0]!r}), and a term can have at most {MAX_LEVELS}. Group the "
            "levels, or convert the column to numbers if that is what it holds."
        )
