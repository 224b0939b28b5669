"""Which column of a table of links holds their values."""

import re
from collections.abc import Collection, Hashable, Iterator

import numpy as np
import pandas as pd

from waxglm.errors import DataError, quote
from waxglm.network.columns import find_column, first_row, has_usual_name, numbers, usual_columns

# Ids, row numbers, and OSMnx's flags.
_NO_VALUE = re.compile(r"(?i)(.*[\W_]|edge|link|f|osm)?(id|key|index)_*|unnamed.*|oneway|reversed")


def weight_column(
    attributes: pd.DataFrame,
    given: Hashable,
    rows: np.ndarray | bool = True,
    after: Collection = (),
) -> Hashable:
    """Return the column of values, or None; `given` is its name, False for none, or None.

    A column that nobody named is refused if it could be the value and is 0 in some of the `rows`.
    Of the columns that have no name, only the first and the last of those `after` the ends could.
    """
    if given is False:
        return None
    if given is not None:
        return find_column(attributes.columns, "weight", given)
    if (usual := _usual(attributes)) is not None:
        return usual
    near = [*after][:1] + [*after][-1:]
    could = [name for name in attributes if isinstance(name, str) or name in near]
    for name, zeros in _zeros(attributes[could], rows):
        raise DataError(
            f"Column {quote(name)} is 0 in {zeros.sum():,} of {len(zeros):,} rows (first: "
            f"{first_row(attributes[name], zeros)}). If it is the links' value, so that those "
            f"rows are not links, pass weight={quote(name)}. If every row is a link, pass "
            "weight=False."
        )
    return None


def weight_argument(attributes: pd.DataFrame, weight: Hashable) -> Hashable:
    """Return what must be passed as ``weight=`` to get that column, or none, from these links."""
    if weight is None and (_usual(attributes) is not None or any(_zeros(attributes))):
        return False
    return weight


def weights_of(column: pd.Series) -> pd.Series:
    """Return a column of values as numbers. A missing one is that of a link all the same."""
    values = numbers(column)
    missing, endless = np.isnan(values), np.isinf(values)
    if endless.any():
        raise DataError(
            f"Column {quote(column.name)} has infinite values (first: "
            f"{first_row(column, endless)}). Correct those, or pass weight=False."
        )
    if missing.any() and (values == 0).any():
        raise DataError(
            f"Column {quote(column.name)} has zeros, which are not links, and also "
            f"{missing.sum():,} empty cells (first: {first_row(column, missing)}), which may be "
            "either. Fill those in, or list their pairs as unobserved, or pass weight=False."
        )
    whole = column.dtype.kind in "biu" and not missing.any()
    return pd.Series(column.to_numpy(np.int64) if whole else values, column.index)


def _usual(attributes: pd.DataFrame) -> Hashable:
    found = usual_columns(attributes.columns, "weight")
    if len(found) != 1:
        return None
    start = attributes[found[0]].dropna().iloc[:1000]
    return found[0] if start.dtype.kind in "biuf" or _has_number(start) else None


def _has_number(texts: pd.Series) -> bool:
    return texts.dtype.kind == "O" and texts.astype(str).str.match(r"\s*[-+]?\.?\d").any()


def _zeros(
    attributes: pd.DataFrame, rows: np.ndarray | bool = True
) -> Iterator[tuple[Hashable, np.ndarray]]:
    """Yield each column of zeros and positive numbers, and its zeros; but no ids or lengths."""
    for name, column in attributes.items():
        named = _NO_VALUE.fullmatch(str(name)) or has_usual_name(name, "distance")
        if column.dtype.kind in "biuf" and not named:
            values = column.to_numpy(float, na_value=np.nan)
            counts_rows = len(values) > 2 and (np.diff(values) == 1).all()
            zeros, signed = (values == 0) & rows, (values < 0).any()
            if zeros.any() and (values > 0).any() and not signed and not counts_rows:
                yield name, zeros
