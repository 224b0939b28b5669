"""Finding the columns of a table by their usual names, and reading numbers from them."""

import re
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import pandas as pd

from waxglm.errors import DataError, listing, quote

_DEGREES, _LENGTH, _NODE = "(dd|deg|degrees|wgs84)", "(coord|coordinate|km|m|mm)", "(node)?(id)?"
# Names are compared in their simplified form. A later pattern counts only if no earlier one fits.
USUAL_NAMES = {
    "id": ("id|nodeid|node|osmid|vertexid", "name|label"),
    "lon": ("lon|longitude|lng|long", f"(lon|longitude|lng|long){_DEGREES}|decimallongitude"),
    "lat": ("lat|latitude", f"(lat|latitude){_DEGREES}|decimallatitude"),
    "x": ("x", f"x{_LENGTH}|easting"),
    "y": ("y", f"y{_LENGTH}|northing"),
    "z": ("z", f"z{_LENGTH}"),
    "source": (
        f"(source|from|src){_NODE}|startnode(id)?|node1|id1|endnodes1",
        "(origin|start)(id)?",
        "i|u|var1",
    ),
    "target": (
        f"(target|to|dst){_NODE}|endnode(id)?|node2|id2|endnodes2",
        "(destination|dest|end)(id)?",
        "j|v|var2",
    ),
    "weight": ("weights?", "count|flow|freq|value"),
    "animal": ("(animal|individual|tag)(id)?", "id"),
    "trap": ("(trap|station)(id)?",),
    "distance": (
        "distance",
        "dist|distancekm|distkm|km|miles|length|d",
        "lengths|length(km|m)",
        "dist(ance)?(m|mm|um|miles)",
    ),
}


def simplified(name: Hashable) -> str:
    """Return a column's name in lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]", "", str(name).lower())


def has_usual_name(name: Hashable, role: str) -> bool:
    """Whether a column's name is one of the usual ones for `role`."""
    return any(re.fullmatch(pattern, simplified(name)) for pattern in USUAL_NAMES[role])


def usual_columns(columns: Iterable[Hashable], role: str) -> list[Hashable]:
    """Return the columns with the best of the usual names for `role`."""
    for pattern in USUAL_NAMES[role]:
        if found := [c for c in columns if re.fullmatch(pattern, simplified(c))]:
            return [c for c in found if not str(c).endswith("_")] or found  # See `set_aside`.
    return []


def find_column(columns: Iterable[Hashable], role: str, given: Hashable | None = None) -> Hashable:
    """Return the column named `given`, else the one with a usual name for `role`, else None."""
    columns = list(columns)
    if given is not None and given not in columns:
        raise DataError(
            f"{role}={quote(given)} is not a column. The columns are {listing(columns)}."
        )
    found = usual_columns(columns, role) if given is None else [given]
    if len(found) > 1:
        raise DataError(
            f"More than one column could be the {role}: {listing(found)}. "
            "Drop or rename the others, or name the one to use."
        )
    return found[0] if found else None


def column_unit(name: Hashable) -> str | None:
    """Return the unit that the name of a column of distances states, if any."""
    found = re.fullmatch(r".*(km|miles)|(?:distance|dist|length)(m|mm|um)", simplified(name))
    return (found[1] or found[2]) if found else None


def check_frame(table: object, what: str) -> pd.DataFrame:
    """Return `table` if it is a data frame whose columns have distinct names."""
    if not isinstance(table, pd.DataFrame):
        raise DataError(f"The {what} must be a pandas DataFrame, not a {type(table).__name__}.")
    if table.columns.has_duplicates:
        name = table.columns[table.columns.duplicated()][0]
        raise DataError(f"The {what} has two columns called {quote(name)}. Rename one.")
    return table


def refuse_rows(column: pd.Series, bad: np.ndarray, message: str, **fields: object) -> None:
    """Raise a `DataError` if any row of `column` is `bad`.

    The `message` is a format string. It may show the column's ``name``, the ``count`` of bad rows,
    the ``total``, the ``first`` bad value with its row, that ``row`` alone, and any `fields`, which
    is where a user's text must go.
    """
    if bad.any():
        k = int(np.argmax(bad))
        row = f"{column.index.name or 'row'} {quote(column.index[k])}"
        fields |= {"name": quote(column.name), "first": f"{quote(column.iloc[k])}, {row}"}
        raise DataError(message.format(count=bad.sum(), total=len(bad), row=row, **fields))


def numbers(column: pd.Series) -> np.ndarray:
    """Return a column as floats, with NaN where it is empty; other text is an error."""
    if column.dtype.kind in "mM":
        raise DataError(
            f"Column {quote(column.name)} holds times, which have no one unit. Convert it to "
            "numbers, as in column / pd.Timedelta(hours=1)."
        )
    if column.dtype == float:
        return column.to_numpy(copy=True)
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, copy=True, na_value=np.nan)
    unread = np.isnan(values) & column.notna().to_numpy()
    if unread.any():
        unread[unread] = column[unread].astype(str).str.strip() != ""
    refuse_rows(
        column,
        unread,
        "Column {name} must hold numbers, but {count:,} of its {total:,} values are text (first: "
        "{first}). Write them as plain numbers with a decimal point, or leave them empty.",
    )
    return values


def nonnegative(column: pd.Series, message: str) -> np.ndarray:
    """Return a column of finite numbers of at least 0; `message` is as for `refuse_rows`."""
    values = numbers(column)
    refuse_rows(column, ~((values >= 0) & (values < np.inf)), message)
    return values


def column_of(values: list) -> pd.Series:
    """Return values as a column, in which None is missing and no whole number loses digits."""
    column = pd.Series(values, dtype=None if values else object)
    rounded = column.dtype == float and (column.abs() >= 2**53).any()
    if rounded and pd.api.types.infer_dtype(values) == "integer":
        return pd.Series(values, dtype="Int64" if column.abs().max() < 2**63 else object)
    return column.where(column.notna(), np.nan) if column.dtype == object else column


def set_aside(table: pd.DataFrame, reserved: Sequence[Hashable]) -> pd.DataFrame:
    """Add underscores to the names of columns that would clash with `reserved` ones."""
    renamed = {}
    for name in set(reserved) & set(table.columns):
        renamed[name] = f"{name}_"
        while renamed[name] in table.columns:
            renamed[name] += "_"
    return table.rename(columns=renamed)
