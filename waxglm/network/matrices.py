"""Node and link tables from adjacency, distance and position matrices."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from waxglm.errors import DataError, listing, plural, quote
from waxglm.geometry.metrics import Given
from waxglm.network.columns import set_aside
from waxglm.network.coordinates import axis_names
from waxglm.network.links import Links
from waxglm.network.tables import id_column
from waxglm.pairs.blocks import pair_keys

_ROUNDING = 1e-6


def tables_of(
    adjacency: Any, distances: Any, positions: Any, ids: Any, directed: bool | None, options: dict
) -> tuple[pd.DataFrame, pd.DataFrame, Any, dict]:
    """Turn the arguments of `Network.from_matrix` into nodes, links, distances and options."""
    if distances is not None and (positions is not None or options.get("metric")):
        raise DataError("Pass either distances=, or positions= with a metric, but not both.")
    adjacency, distances = keyed_square(adjacency), keyed_square(distances)
    positions = keyed_positions(positions, options.get("id"), adjacency)
    labels = node_ids(ids, adjacency, positions if distances is None else distances)
    edges, unobserved, directed = adjacency_links(adjacency, labels, directed)
    nodes = pd.DataFrame({"id": labels})
    if positions is not None:
        named = any(options.get(key) is not None for key in ("lon", "lat", "coords"))
        nodes = set_aside(position_table(positions, labels, named), ["id"]).assign(id=labels)
    if (more := options.get("unobserved")) is not None:
        unobserved = more if unobserved.empty else pd.concat([unobserved, more])
    options = options | {"id": "id", "directed": directed, "unobserved": unobserved}
    return nodes, edges, distances, options


def keyed_square(matrix: Any) -> Any:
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


def keyed_positions(positions: Any, column: Hashable, adjacency: Any) -> Any:
    """Return an array, or a frame indexed by its keys, `column`, or a column of the ids."""
    if isinstance(positions, Mapping | pd.Series):
        index = (
            positions.index
            if isinstance(positions, pd.Series)
            else pd.Index(list(positions), name="id", tupleize_cols=False)
        )
        return pd.DataFrame(_array([np.ravel(value) for _, value in positions.items()]), index)
    if not isinstance(positions, pd.DataFrame):
        return _array(positions)
    column = id_column(positions, column)
    if column is None and isinstance(adjacency, pd.DataFrame):
        labels = set(adjacency.index.map(str))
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
    return (
        positions.set_axis(positions.index.to_flat_index())
        if column is None
        else positions.set_index(column)
    )


def _array(table: Any) -> Any:
    try:
        table = table.astype(float).filled(np.nan) if np.ma.is_masked(table) else table
        return table if table is None or sparse.issparse(table) else np.asarray(table)
    except ValueError:
        raise DataError("The rows of a matrix must all have the same length.") from None


def node_ids(ids: Sequence | None, adjacency: Any, other: Any) -> pd.Index:
    """Return the ids given, else the row labels of `adjacency` or `other`, else 0, 1, 2, ..."""
    shape = np.shape(adjacency)
    if len(shape) != 2 or shape[0] != shape[1]:
        raise DataError(
            f"The adjacency matrix must be square, but its shape is {shape}. "
            "If its first column holds labels, make that the index."
        )
    if isinstance(ids, set | frozenset):
        raise DataError("ids must be in the order of the rows, which a set does not have.")
    if ids is not None and len(ids) != shape[0]:
        raise DataError(f"There are {len(ids):,} ids for {shape[0]:,} nodes. Give one per row.")
    tables = [t for t in (adjacency, other) if isinstance(t, pd.DataFrame) and len(t) == shape[0]]
    labels = ids if ids is not None else tables[0].index if tables else range(shape[0])
    return pd.Index(labels, tupleize_cols=False)


def adjacency_links(
    adjacency: Any, ids: pd.Index, directed: bool | None
) -> tuple[pd.DataFrame, pd.DataFrame, bool]:
    """Return tables of the positive and the missing entries, and whether they have a direction.

    Without a direction, a pair is observed if either of its entries is.
    """
    if not sparse.issparse(adjacency):
        adjacency = _square(adjacency, ids, "adjacency matrix")
    entries = sparse.csr_array(adjacency, dtype=float).tocoo()
    rows, columns, values = entries.row.astype(np.int64), entries.col.astype(np.int64), entries.data
    n, apart = len(ids), rows != columns
    bad = (values < 0) & apart
    _refuse_entries(
        (rows[bad], columns[bad], values[bad]),
        ids,
        "adjacency matrix has negative entries",
        "Use 0 for no link, a positive number for a link, and NaN for a pair not observed.",
    )
    linked, missing = values > 0, np.isnan(values) & apart
    if missing.any() and ((linked | missing) & apart).sum() == n * (n - 1):
        raise DataError(
            f"The adjacency matrix has {missing.sum():,} missing entries and no zeros, and a "
            "missing entry means that a pair was not observed. If it means no link, write "
            "0 there, as .fillna(0) does."
        )
    keys, reverse = rows * n + columns, columns * n + rows
    mutual, back_missing = np.isin(reverse, keys[linked]), np.isin(reverse, keys[missing])
    if directed is None:
        directed = not (mutual | back_missing)[linked].all()
        if directed and ((rows <= columns)[linked].all() or (rows >= columns)[linked].all()):
            raise DataError(
                "Only one triangle of the adjacency matrix holds links, so it may be half of an "
                "undirected network or a directed one. Pass directed=False or directed=True."
            )
    if not directed:
        linked &= ~mutual | (rows <= columns)
        # Half a matrix is filled up with zeros, which observe nothing.
        half = (rows <= columns).all() or (rows >= columns).all()
        missing &= half | (back_missing & (rows < columns))
    edges, unobserved = (
        pd.DataFrame({"source": ids[rows[chosen]], "target": ids[columns[chosen]]})
        for chosen in (linked, missing)
    )
    return edges, unobserved, directed


def position_table(positions: Any, ids: pd.Index, named: bool) -> pd.DataFrame:
    """Return one row of coordinates per node; columns keep names that are text, or `named`."""
    if isinstance(positions, pd.DataFrame):
        positions = positions.iloc[_order(positions.index, ids, "rows of the positions")]
    if np.ndim(positions) not in (1, 2) or len(positions) != len(ids):
        raise DataError(
            f"The positions have shape {np.shape(positions)}, but there are {len(ids):,} nodes. "
            "Give one row per node."
        )
    table = (
        positions if isinstance(positions, pd.DataFrame) else pd.DataFrame(positions)
    ).reset_index(drop=True)
    if not named and not any(isinstance(name, str) for name in table.columns):
        table.columns = axis_names(table.shape[1])
    return table


def given_space(
    distances: Any, ids: pd.Index, links: Links, directed: bool, unit: str | None
) -> Given:
    """Check a matrix of distances. A node whose distances are all missing is unlocated."""
    if sparse.issparse(distances):
        raise DataError("The distance matrix must be dense: unlinked pairs need distances too.")
    matrix = _square(distances, ids, "distance matrix")
    np.fill_diagonal(matrix, np.nan)
    gaps = np.isnan(matrix)
    if not directed or np.triu(~gaps).sum() * np.tril(~gaps).sum() == 0:  # One half will do.
        matrix = np.where(gaps, matrix.T, matrix)
    located = ~(np.isnan(matrix).all(axis=0) & np.isnan(matrix).all(axis=1))
    np.fill_diagonal(matrix, np.where(located, 0, np.nan))

    def refuse(bad: np.ndarray, fault: str, remedy: str) -> None:
        _refuse_entries((*np.nonzero(bad), matrix[bad]), ids, f"distance matrix {fault}", remedy)

    refuse(
        np.isinf(matrix) | (matrix < 0),
        "has infinite or negative entries",
        "Distances must be finite and at least 0.",
    )
    linked = np.eye(len(ids), dtype=bool)
    linked[links.source, links.target] = linked[links.target, links.source] = True
    if not linked.all() and not (matrix[~linked] > 0).any():
        raise DataError(
            "The distance matrix is 0 or NaN for every unlinked pair, so it seems to hold only the "
            "links' lengths. Fill in the distances between all nodes."
        )
    uneven = np.abs(matrix - matrix.T) > _ROUNDING * matrix
    if not directed:
        refuse(
            uneven,
            "is not symmetric",
            "Fill both triangles alike, or pass directed=True if the two directions differ.",
        )
    _require_true_zeros(matrix, ids)
    if not uneven.any():
        matrix = np.where(np.isnan(matrix.T), matrix, (matrix + matrix.T) / 2)
    return Given(matrix, "given", unit)


def _require_true_zeros(matrix: np.ndarray, ids: pd.Index) -> None:
    """Refuse two nodes at distance 0 that differ, beyond rounding, in their distance to a third."""
    zeros, positive = (matrix == 0) | (matrix.T == 0), matrix[matrix > 0]
    np.fill_diagonal(zeros, False)
    nodes = np.flatnonzero(zeros.any(axis=1))
    if not len(nodes) or not len(positive):
        return
    twins = zeros[nodes].argmax(axis=1)
    differ = np.abs(matrix[nodes] - matrix[twins]) > min(positive.min(), positive.max() / 100)
    if differ.any():
        row, third = np.unravel_index(differ.argmax(), differ.shape)
        first, second = nodes[row], twins[row]
        raise DataError(
            f"The distance matrix has zeros that cannot be distances: {quote(ids[first])} and "
            f"{quote(ids[second])} are 0 apart, but {matrix[first, third]:g} and "
            f"{matrix[second, third]:g} from {quote(ids[third])}. If 0 stands for no measurement, "
            "as in a matrix of tract lengths, give the distances between the nodes' positions, or "
            "write NaN there to leave those pairs out."
        )


def without_gaps(
    space: Given, links: Links, hidden: np.ndarray, directed: bool
) -> tuple[Links, np.ndarray]:
    """Return the links and the unobserved pairs, once pairs with no distance count among those."""
    located = ~np.isnan(space.values.diagonal())
    gaps = np.isnan(space.values) & located & located[:, None]
    hidden = np.hstack([hidden, np.nonzero(gaps)])
    first = np.unique(pair_keys(hidden[0], hidden[1], len(gaps), directed), return_index=True)[1]
    if (lost := gaps[links.source, links.target]).any():
        removed = (*links.removed, f"{plural(lost.sum(), 'link')} with no distance")
        links = replace(links.take(~lost), removed=removed)
    return links, hidden[:, np.sort(first)]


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


def _square(matrix: Any, ids: pd.Index, what: str) -> np.ndarray:
    """Return a float copy of `matrix` in the order of `ids`, going by labels where it has them."""
    if np.shape(matrix) != (len(ids), len(ids)):
        raise DataError(
            f"The {what} has shape {np.shape(matrix)}, but there are {len(ids):,} nodes. "
            "Give one row and one column per node."
        )
    if isinstance(matrix, pd.DataFrame):
        rows = columns = _order(matrix.index, ids, f"rows of the {what}")
        if not _numbered(matrix.columns) or matrix.index.isin(matrix.columns).all():
            header = matrix.columns.rename("id")
            columns = _order(header, matrix.index[rows], f"columns of the {what}")
        matrix = matrix.iloc[rows, columns]
    try:
        values = np.asarray(matrix)
        values = np.where(pd.isna(values), np.nan, values) if values.dtype == object else values
        return np.array(values, dtype=float, order="C")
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
