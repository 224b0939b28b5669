"""Columns of users' tables, in the plain dtypes that a formula can read."""

import numpy as np
import pandas as pd

from waxglm.errors import DataError
from waxglm.formula.factors import Factor
from waxglm.formula.parsing import Formula, Use, explained
from waxglm.formula.terms import ENVIRONMENT
from waxglm.network.columns import refuse_rows


def value_of(python: str, table: pd.DataFrame | dict) -> pd.Series:
    """Return the value of one expression."""
    with explained(python):
        return ENVIRONMENT.eval(python, inner_namespace=table)


def plain(column: pd.Series, use: Use = "value") -> pd.Series:
    """Copy a column with no missing values into a dtype that patsy reads correctly.

    Numbers stay numbers, also in an object column, unless the column is categorical. In a
    calculation they are floats, which cannot wrap around, and in a sum so are True and False.
    What only names levels becomes categorical, which is coded much faster.
    """
    levels, column = use in ("levels", "groups"), column.reset_index(drop=True)
    if levels and isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_unused_categories()
    if levels and isinstance(column.dtype, pd.StringDtype):
        return column.astype("category")
    values = pd.Series(np.asarray(column), name=column.name, copy=False).infer_objects()
    kind = values.dtype.kind
    if kind == "b":
        return values.astype(float if use == "sum" else bool).copy()
    if kind in "iu" and (levels or values.abs().max() > 2**53):
        return values.astype("category" if use == "groups" else np.int64).copy()
    return values.astype(float if kind in "iuf" else "category" if levels else object).copy()


def complete(column: pd.Series) -> pd.Series:
    """Return `column`, if it has no missing value."""
    refuse_rows(
        column,
        column.isna().to_numpy(),
        "Column {name} is missing in {count:,} of {total:,} rows (first: {row}). Fill it in, or "
        "drop those rows with .dropna(subset=[{name}]).",
    )
    return column


def formula_table(frame: pd.DataFrame, formula: Formula, known: dict | None = None) -> pd.DataFrame:
    """Return a copy of the formula's variables, of which some may be `known` already."""
    known = known or {}
    columns = {
        name: known[name] if name in known else plain(complete(frame[name]), formula.use_of(name))
        for name in formula.variables
    }
    return pd.DataFrame(columns, index=pd.RangeIndex(len(frame)), copy=False)


def response_of(factor: Factor, table: pd.DataFrame) -> pd.Series:
    """Return the value of a response in each row of `table`, named as it was written."""
    if factor.bare and isinstance(table[factor.bare].dtype, np.dtype):
        return pd.Series(table[factor.bare].to_numpy(), table.index, name=factor.code, copy=False)
    columns = pd.DataFrame({name: plain(table[name]) for name in factor.variables})
    values = np.asarray(value_of(factor.python, columns))
    if values.shape != (len(table),):
        raise DataError(f"The response {factor.code!r} must give one value for each row.")
    return pd.Series(values, table.index, name=factor.code, copy=False)
