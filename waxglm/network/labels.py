"""Matching the rows and columns of a user's matrices with the nodes, by label or by position."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from waxglm.errors import DataError, listing, quote
from waxglm.network.columns import set_aside
from waxglm.network.coordinates import axis_names
from waxglm.network.tables import id_column

ROUNDING = 1e-6
MAX_ENTRIES = 500_000_000

Keyed: TypeAlias = np.ndarray | pd.DataFrame  # To be matched by position, or by label.
Matrix: TypeAlias = Keyed | Sequence[Sequence[float]] | sparse.sparray | sparse.spmatrix
Positions: TypeAlias = Matrix | Sequence[float] | pd.Series | Mapping[Any, ArrayLike] | None


def keyed_square(matrix: Matrix) -> Keyed:
    """Return an array, or a frame whose rows have labels, from its header if need be."""
    if not isinstance(matrix, pd.DataFrame):
        return _array(matrix)
    rows, header = matrix.index.to_flat_index(), matrix.columns.to_flat_index()
    if _numbered(rows) and len(rows) == len(header) and header.dtype.kind not in "iu":
        numbers, text = rows.map(str), header.map(str)
        if not numbers.isin(text).all():
            rows = header
        elif not numbers.equals(text):
            raise DataError(
                f"The matrix's header is {listing(header, 3)}, but its rows are numbered from 0. "
                "If they follow the header, use .set_axis(matrix.columns); if the numbers are "
                "their labels, use .rename_axis('id')."
            )
    return matrix.set_axis(rows).set_axis(header, axis=1)


def keyed_positions(positions: Positions, column: Hashable, index: pd.Index | None) -> Keyed | None:
    """Return an array, or a frame indexed by its keys, `column`, or a column of the ids."""
    if isinstance(positions, Mapping | pd.Series):
        keys = positions.keys()
        if not isinstance(keys, pd.Index):
            keys = pd.Index(list(keys), name="id", tupleize_cols=False)
        return pd.DataFrame(_array([np.ravel(value) for _, value in positions.items()]), keys)
    if not isinstance(positions, pd.DataFrame):
        return _array(positions)
    column = id_column(positions, column)
    if column is None and index is not None:
        labels = set(index.map(str))
        others = [
            c for c in positions if isinstance(c, str) and not re.match(r"(?i)[xyz]\d*$|lon|lat", c)
        ]
        column = next((c for c in others if set(positions[c].map(str)) == labels), None)
        # Text that matches only in part must end in an error, not in a match by position.
        loose = {label.lower() for label in labels}
        texts = {
            c: positions[c].map(str).str.lower() for c in others if positions[c].dtype.kind == "O"
        }
        column = column or next((c for c, t in texts.items() if t.isin(loose).mean() > 0.5), None)
    if column is None:
        return positions.set_axis(positions.index.to_flat_index())
    return positions.set_index(column)


def _array(table: Matrix) -> np.ndarray | sparse.sparray:
    try:
        if np.ma.is_masked(table):
            return np.ma.filled(np.ma.asarray(table, float), np.nan)
        return table if table is None or sparse.issparse(table) else np.asarray(table)
    except ValueError:
        raise DataError("The rows of a matrix must all have the same length.") from None


def require_room(rows: int, columns: int, remedy: str) -> None:
    """Refuse a matrix that would not fit in memory."""
    if rows * columns > MAX_ENTRIES:
        raise DataError(
            f"That needs a matrix of {rows:,} by {columns:,}, and the limit is {MAX_ENTRIES:,} "
            f"entries. {remedy}"
        )


def node_table(positions: Keyed | None, ids: pd.Index, options: dict) -> pd.DataFrame:
    """Return each node's id and coordinates; columns keep names that are text or in `options`."""
    if positions is None:
        return pd.DataFrame({"id": ids})
    if isinstance(positions, pd.DataFrame):
        positions = positions.iloc[_order(positions.index, ids, "rows of the positions")]
    if np.ndim(positions) not in (1, 2) or len(positions) != len(ids):
        raise DataError(
            f"The positions have shape {np.shape(positions)}, but there are {len(ids):,} nodes. "
            "Give one row per node."
        )
    table = positions if isinstance(positions, pd.DataFrame) else pd.DataFrame(positions)
    table = table.reset_index(drop=True)
    named = any(options.get(key) is not None for key in ("lon", "lat", "coords"))
    if not named and not any(isinstance(name, str) for name in table.columns):
        table.columns = axis_names(table.shape[1])
    return set_aside(table, ["id"]).assign(id=ids)


def _numbered(labels: pd.Index) -> bool:
    """Whether `labels` may be nothing more than pandas' default numbers."""
    return labels.name is None and labels.equals(pd.RangeIndex(len(labels)))


def _order(labels: pd.Index, ids: pd.Index, what: str) -> np.ndarray:
    """Return where each id stands among `labels`. Headers read from a file are text."""
    text, wanted = pd.Index([str(label) for label in labels]), [str(node) for node in ids]
    if text.has_duplicates:
        raise DataError(f"The {what} repeat the label {quote(labels[text.duplicated()][0])}.")
    order = text.get_indexer(wanted)
    if _numbered(labels):
        if (order >= 0).all() and (order != np.arange(len(order))).any():
            raise DataError(
                f"The {what} are numbered from 0, and the node ids are the same numbers in "
                f"another order ({listing(ids, 3)}). Add .rename_axis('id') to match by those "
                "numbers, or .to_numpy() to match by position."
            )
        return np.arange(len(labels))
    if (order < 0).any():
        raise DataError(
            f"The {what} lack {(order < 0).sum():,} of {len(ids):,} node ids (first: "
            f"{quote(ids[order < 0][0])}); their labels are {listing(labels, 3)}. "
            "Label them by node, or pass a plain array to match by position."
        )
    return order


def aligned(matrix: Matrix, sources: pd.Index, targets: pd.Index, what: str) -> np.ndarray:
    """Return a float copy of `matrix` in the order of the ids, by its labels if it has any."""
    matrix, is_square = keyed_square(matrix), sources.equals(targets)
    if np.shape(matrix) != (len(sources), len(targets)):
        nodes = f"{len(sources):,}" + ("" if is_square else f" by {len(targets):,}")
        raise DataError(
            f"The {what} has shape {np.shape(matrix)}, but there are {nodes} nodes. "
            "Give one row and one column per node."
        )
    if isinstance(matrix, pd.DataFrame):
        rows = columns = _order(matrix.index, sources, f"rows of the {what}")
        if not is_square:
            columns = _order(matrix.columns, targets, f"columns of the {what}")
        elif not _numbered(matrix.columns) or matrix.index.isin(matrix.columns).all():
            header = matrix.columns.rename("id")
            columns = _order(header, matrix.index[rows], f"columns of the {what}")
        matrix = matrix.iloc[rows, columns]
    try:
        values = np.asarray(matrix)
        values = np.where(pd.isna(values), np.nan, values) if values.dtype == object else values
        return np.array(values, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise DataError(f"The {what} must hold numbers only ({error}).") from None


def refuse_entries(entries: tuple[np.ndarray, ...], sides: list, fault: str, remedy: str) -> None:
    """Raise if there are any `entries`: rows, columns and values."""
    rows, columns, values = entries
    if len(values):
        raise DataError(
            f"The {fault} ({len(values):,} in all; first: {values[0]:g} from "
            f"{quote(sides[0][rows[0]])} to {quote(sides[1][columns[0]])}). {remedy}"
        )
