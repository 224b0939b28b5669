"""Node and link tables from adjacency, distance and position matrices."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from waxglm.errors import DataError, listing, quote
from waxglm.geometry.metrics import Given
from waxglm.network.tables import axis_names

_ROUNDING = 1e-6


def node_ids(ids: Sequence | None, adjacency: Any, other: Any) -> pd.Index:
    """Return the ids given, else the row labels of `adjacency` or `other`, else 0, 1, 2, ..."""
    shape = np.shape(adjacency)
    if len(shape) != 2 or shape[0] != shape[1]:
        raise DataError(
            f"The adjacency matrix must be square, but its shape is {shape}. "
            "If its first column holds labels, make that the index."
        )
    if ids is None and isinstance(adjacency, pd.DataFrame):
        return adjacency.index
    if ids is None:
        return (
            other.index if _labelled(other) and len(other) == shape[0] else pd.RangeIndex(shape[0])
        )
    if len(ids) != shape[0]:
        raise DataError(f"There are {len(ids):,} ids for {shape[0]:,} nodes. Give one per row.")
    return pd.Index(ids)


def adjacency_links(
    adjacency: Any, ids: pd.Index, directed: bool | None
) -> tuple[pd.DataFrame, bool]:
    """Return the table of the non-zero entries, and whether the network is directed."""
    if not sparse.issparse(adjacency):
        adjacency = _square(adjacency, ids, "adjacency matrix")
    entries = sparse.csr_array(adjacency, dtype=float).tocoo()
    rows, columns, values = entries.row, entries.col, entries.data
    bad = ~(values >= 0) & (rows != columns)
    _refuse_entries(
        (rows[bad], columns[bad], values[bad]),
        ids,
        "adjacency matrix has missing or negative entries",
        "Use 0 for no link and a positive number for a link.",
    )
    rows, columns = rows[values > 0].astype(np.int64), columns[values > 0].astype(np.int64)
    mutual = np.isin(rows * len(ids) + columns, columns * len(ids) + rows)
    if directed is None:
        directed = not mutual.all()
        if directed and ((rows <= columns).all() or (rows >= columns).all()):
            raise DataError(
                "Only one triangle of the adjacency matrix holds links, so it may be half of an "
                "undirected network or a directed one. Pass directed=False or directed=True."
            )
    if not directed:
        once = ~mutual | (rows <= columns)
        rows, columns = rows[once], columns[once]
    return pd.DataFrame({"source": ids[rows], "target": ids[columns]}), directed


def keyed(positions: Any) -> Any:
    """Index a frame of positions by its ``id`` column, if it has one."""
    has_ids = isinstance(positions, pd.DataFrame) and "id" in positions.columns
    return positions.set_index("id") if has_ids else positions


def position_table(positions: Any, ids: pd.Index) -> pd.DataFrame:
    """Return one row of coordinates per node; a data frame keeps its column names."""
    if _labelled(positions):
        positions = positions.iloc[_order(positions.index, ids, "rows of the positions")]
    if np.ndim(positions) not in (1, 2) or len(positions) != len(ids):
        raise DataError(
            f"The positions have shape {np.shape(positions)}, but there are {len(ids):,} nodes. "
            "Give one row per node."
        )
    table = pd.DataFrame(positions).reset_index(drop=True)
    if not any(isinstance(name, str) for name in table.columns):
        table.columns = axis_names(table.shape[1])
    return table


def given_space(distances: Any, ids: pd.Index, directed: bool, unit: str | None) -> Given:
    """Check a matrix of distances. A node whose distances are all missing is unlocated."""
    if sparse.issparse(distances):
        raise DataError("The distance matrix must be dense: unlinked pairs need distances too.")
    matrix = _square(distances, ids, "distance matrix")
    np.fill_diagonal(matrix, np.nan)
    located = ~(np.isnan(matrix).all(axis=0) & np.isnan(matrix).all(axis=1))
    np.fill_diagonal(matrix, np.where(located, 0, np.nan))

    def refuse(bad: np.ndarray, fault: str, remedy: str) -> None:
        _refuse_entries((*np.nonzero(bad), matrix[bad]), ids, f"distance matrix {fault}", remedy)

    refuse(
        np.isinf(matrix) | (matrix < 0),
        "has infinite or negative entries",
        "Distances must be finite and at least 0.",
    )
    refuse(
        np.isnan(matrix) & located & located[:, None],
        "has missing entries",
        "Fill them in, or blank a node's whole row and column to leave it out.",
    )
    uneven = np.abs(matrix - matrix.T) > _ROUNDING * matrix
    if not directed:
        refuse(
            uneven,
            "is not symmetric",
            "Fill both triangles alike, or pass directed=True if the two directions differ.",
        )
    return Given(matrix if uneven.any() else (matrix + matrix.T) / 2, "given", unit)


def _labelled(table: Any) -> bool:
    """Whether the rows of `table` have labels, rather than pandas' default numbers."""
    return isinstance(table, pd.DataFrame | pd.Series) and not _numbered(table.index)


def _numbered(labels: pd.Index) -> bool:
    return labels.equals(pd.RangeIndex(len(labels)))


def _order(labels: pd.Index, ids: pd.Index, what: str) -> np.ndarray:
    """Return where each id stands among `labels`. Headers read from a file are text."""
    text, wanted = labels.map(str), ids.map(str)
    if text.has_duplicates:
        raise DataError(f"The {what} repeat the label {quote(labels[text.duplicated()][0])}.")
    order = text.get_indexer(wanted)
    if (order < 0).any():
        raise DataError(
            f"The {what} lack {(order < 0).sum():,} of {len(ids):,} node ids (first: "
            f"{quote(ids[order < 0][0])}); their labels are {listing(labels, 3)}. "
            "Label them by node, or pass a plain array to match by position."
        )
    return order


def _square(matrix: Any, ids: pd.Index, what: str) -> np.ndarray:
    """Return a float copy of `matrix` in the order of `ids`, going by labels where it has them."""
    if np.shape(matrix) != (len(ids), len(ids)):
        raise DataError(
            f"The {what} has shape {np.shape(matrix)}, but there are {len(ids):,} nodes. "
            "Give one row and one column per node."
        )
    if _labelled(matrix):
        rows = _order(matrix.index, ids, f"rows of the {what}")
        unnamed = _numbered(matrix.columns) and not ids.isin(matrix.columns).all()
        columns = rows if unnamed else _order(matrix.columns, ids, f"columns of the {what}")
        matrix = matrix.iloc[rows, columns]
    try:
        return np.array(matrix, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise DataError(f"The {what} must hold numbers only ({error}).") from None


def _refuse_entries(
    entries: tuple[np.ndarray, ...], ids: pd.Index, fault: str, remedy: str
) -> None:
    rows, columns, values = entries
    if len(values):
        raise DataError(
            f"The {fault} ({len(values):,} in all; first: {values[0]:g} from "
            f"{quote(ids[rows[0]])} to {quote(ids[columns[0]])}). {remedy}"
        )
