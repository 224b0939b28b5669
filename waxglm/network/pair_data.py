"""Reading ``pair_data=``: matrices and tables that give each pair of nodes a value."""

from collections.abc import Hashable, Mapping
from os import PathLike

import numpy as np
import pandas as pd
from scipy import sparse

from waxglm.errors import DataError, listing, quote
from waxglm.network.columns import column_of, find_column, usual_columns
from waxglm.network.edges import ENDS, find_ends
from waxglm.network.labels import Matrix, aligned
from waxglm.network.modes import NodeIds
from waxglm.pairs.blocks import count_pairs, pair_keys
from waxglm.pairs.values import PairValues

_UNSAID = object()


def pair_values(
    given: object, nodes: NodeIds, directed: bool, taken: list[Hashable], ends: tuple
) -> dict[str, PairValues]:
    """Check each entry of ``pair_data=``; its names must not be `taken`."""
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise DataError('pair_data must be a dict by name, as in {"border": table}.')
    found = {}
    for name, data in given.items():
        if name in taken:
            raise DataError(f"pair_data {name!r} has the name of another column. Rename it.")
        data, default = data if isinstance(data, tuple) and len(data) == 2 else (data, _UNSAID)
        if isinstance(data, str | PathLike):
            raise DataError(
                f"pair_data {name!r} must be a table or a matrix. Read its file first, with "
                "pd.read_csv(path, dtype=str) for a list of pairs."
            )
        if isinstance(data, pd.Series) and data.index.nlevels == 2:
            data = data.rename_axis(ENDS).reset_index(name=name)
        elif isinstance(data, list | set) and all(np.size(row) == 2 for row in data):
            data = pd.DataFrame(list(data), columns=list(ENDS))
        try:
            if (columns := _end_columns(data, ends)) is not None:
                found[name] = _of_table(name, data, columns, default, nodes, directed)
            else:
                found[name] = _of_matrix(data, nodes, directed)
        except DataError as error:
            raise DataError(f"pair_data {name!r}: {error}") from None
    return found


def _end_columns(data: object, ends: tuple) -> list | None:
    if not isinstance(data, pd.DataFrame) or len(data) == data.shape[1] > 5:
        return None
    if all(end in data.columns for end in ends):
        return list(ends)
    usual = all(usual_columns(data.columns, end) for end in ENDS)
    return [find_column(data.columns, end) for end in ENDS] if usual else None


def _of_table(
    name: str, table: pd.DataFrame, columns: list, default: object, nodes: NodeIds, directed: bool
) -> PairValues:
    others = [name] if name in table.columns else list(table.columns.drop(columns))
    if len(others) > 1:
        raise DataError(f"Its value could be {listing(others)}. Call that column {name!r}.")
    (source, target), n = find_ends(table[columns], nodes, "pair", False), len(nodes.ids)
    mutual = pd.Index(source * n + target).isin(target * n + source) & (source != target)
    if directed and not mutual.any() and default is not _UNSAID and len(table):
        raise DataError(
            "No pair comes in both orders, so a row may hold one way or both. List each pair in "
            "both orders, with the value of each; or give a matrix."
        )
    values = table[others[0]] if others else pd.Series(1, table.index)
    default = 0 if default is _UNSAID and not others else default
    return _checked(source, target, values, default, nodes, directed, directed and mutual.any())


def _of_matrix(matrix: Matrix, nodes: NodeIds, directed: bool) -> PairValues:
    rows, columns = nodes.sides
    default: float
    if sparse.issparse(matrix):
        if np.shape(matrix) != (len(rows), len(columns)):
            raise DataError(f"Its shape is {np.shape(matrix)}, not {len(rows), len(columns)}.")
        entries = sparse.csr_array(matrix).tocoo()
        (source, target), values, default = entries.coords, entries.data, 0
    else:
        values = aligned(matrix, rows, columns, "matrix")
        # What most pairs share need not be listed.
        default = 0 if np.count_nonzero(values) < values.size / 2 else np.nan
        source, target = np.nonzero(values != default)
        values = values[source, target]
    ends = source.astype(np.int64), target.astype(np.int64) + nodes.first
    return _checked(*ends, pd.Series(values), default, nodes, directed, directed)


def _checked(
    source: np.ndarray,
    target: np.ndarray,
    values: pd.Series,
    default: object,
    nodes: NodeIds,
    directed: bool,
    ordered: bool,
) -> PairValues:
    """Drop loops and repeats; unless `ordered`, a pair's reverse repeats it."""
    n, apart = len(nodes.ids), (source != target) & (values.notna().to_numpy() | pd.notna(default))
    source, target, values = source[apart], target[apart], values[apart].reset_index(drop=True)
    codes = pd.factorize(pair_keys(source, target, n, ordered))[0]
    first = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
    earlier = values.take(first[codes]).reset_index(drop=True)
    alike = np.isclose(values, earlier, 1e-6, 0) if values.dtype.kind == "f" else values == earlier
    if (differs := ~np.asarray(alike) & (values.notna() | earlier.notna()).to_numpy()).any():
        row = int(differs.argmax())
        raise DataError(
            f"The pair {quote(nodes.ids[source[row]])} and {quote(nodes.ids[target[row]])} has "
            f"two values, {quote(earlier[row])} and {quote(values[row])}. Give it one"
            + ("." if directed else ", or pass directed=True if the two directions differ.")
        )
    total = nodes.first * (n - nodes.first) or count_pairs(n, ordered)
    if default is _UNSAID and len(first) < total:
        raise DataError(
            f"It lists {len(first):,} of the {total:,} pairs. Say what the others get, as in "
            "(table, 0)."
        )
    last = values[:1] if default is _UNSAID else column_of([default])
    values = pd.concat([values.take(first), last], ignore_index=True)
    return PairValues(np.array([source[first], target[first]]), values, n, ordered)
