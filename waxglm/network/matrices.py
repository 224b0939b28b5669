"""A network's tables and space from its matrices of edges and distances, and back."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from waxglm.errors import DataError, check_flag, quote
from waxglm.geometry.metrics import Given
from waxglm.network.edges import Edges
from waxglm.network.labels import (
    ROUNDING,
    Keyed,
    Matrix,
    Positions,
    aligned,
    keyed_positions,
    keyed_square,
    node_table,
    refuse_entries,
    require_room,
)
from waxglm.network.modes import MODES, NodeIds


def tables_of(
    adjacency: Matrix, distances: object, positions: Positions, ids: Sequence | None, options: dict
) -> tuple[pd.DataFrame, pd.DataFrame, dict]:
    """Turn the arguments of `Network.from_matrix` into nodes, edges and options."""
    if distances is not None and (positions is not None or options.get("metric")):
        raise DataError("Pass either distances=, or positions= with a metric, but not both.")
    adjacency, distances = keyed_square(adjacency), keyed_square(distances)
    shape = np.shape(adjacency)
    if len(shape) == 2 and (shape[0] != shape[1] or _is_pair(positions) or options.get("modes")):
        nodes, sides = _two_mode_nodes(adjacency, distances, positions, ids, options)
        options = options | {"modes": MODES}
    else:
        positions = keyed_positions(positions, options.get("id"), getattr(adjacency, "index", None))
        labels = _node_ids(ids, adjacency, positions if distances is None else distances)
        nodes, sides = node_table(positions, labels, options), [labels, labels]
    edges, unobserved, directed = _adjacency_edges(
        adjacency, sides, options["directed"], options.get("weight"), "modes" in options
    )
    if (more := options.get("unobserved")) is not None:
        unobserved = more if unobserved.empty else pd.concat([unobserved, more])
    options = options | {"id": "id", "directed": directed, "unobserved": unobserved}
    return nodes, edges, options | {"source": "source", "target": "target"}


def _is_pair(positions: object) -> bool:
    """Whether `positions` is two tables, and not the coordinates of two nodes."""
    return (
        isinstance(positions, tuple | list)
        and len(positions) == 2
        and all(isinstance(each, Mapping) or np.ndim(each) == 2 for each in positions)
    )


def _starts_with_labels(matrix: Keyed) -> bool:
    """Whether a frame is a square, but for a first column that repeats its header."""
    if not isinstance(matrix, pd.DataFrame) or matrix.shape[1] != len(matrix) + 1:
        return False
    return set(matrix.iloc[:, 0].map(str)) == set(matrix.columns[1:].map(str))


def _two_mode_nodes(
    adjacency: Keyed, distances: object, positions: Positions, ids: Sequence | None, options: dict
) -> tuple[pd.DataFrame, list[pd.Index]]:
    """Return the node table of a rectangular matrix, and the ids of its rows and its columns."""
    unpaired = positions is not None and not _is_pair(positions)
    if unpaired or (ids is not None and len(ids) != 2) or _starts_with_labels(adjacency):
        raise DataError(
            f"The adjacency matrix is not square: its shape is {np.shape(adjacency)}. If it is a "
            "two-mode network, give positions and ids as pairs: the rows' and the columns'. If its "
            "first column holds labels, make that the index."
        )
    labelled = next((m for m in (adjacency, distances) if isinstance(m, pd.DataFrame)), None)
    tables, sides = [], []
    for mode, size in enumerate(np.shape(adjacency)):
        own = None if labelled is None else labelled.axes[mode]
        places = keyed_positions(positions and positions[mode], options.get("id"), own)
        if ids is not None:
            own = ids[mode]
        elif own is None:
            own = getattr(places, "index", None)
        sides.append(pd.Index(range(size) if own is None else own, tupleize_cols=False))
        if len(sides[-1]) != size:
            raise DataError(f"There are {len(sides[-1]):,} ids for {size:,} nodes. Give each one.")
        tables.append(node_table(places, sides[-1], options).assign(**{MODES: mode}))
    return pd.concat(tables, ignore_index=True), sides


def _node_ids(ids: Sequence | None, adjacency: Matrix, other: object) -> pd.Index:
    """Return the ids given, else the row labels of `adjacency` or `other`, else 0, 1, 2, ..."""
    shape = np.shape(adjacency)
    if len(shape) != 2:
        raise DataError(f"The adjacency matrix needs rows and columns, but its shape is {shape}.")
    if isinstance(ids, set | frozenset):
        raise DataError("ids must be in the order of the rows, which a set does not have.")
    if ids is not None and len(ids) != shape[0]:
        raise DataError(f"There are {len(ids):,} ids for {shape[0]:,} nodes. Give one per row.")
    tables = [t for t in (adjacency, other) if isinstance(t, pd.DataFrame) and len(t) == shape[0]]
    labels = ids if ids is not None else tables[0].index if tables else range(shape[0])
    return pd.Index(labels, tupleize_cols=False)


def _adjacency_edges(
    adjacency: Matrix, sides: list, directed: bool | None, weight: Hashable, two_mode: bool
) -> tuple[pd.DataFrame, pd.DataFrame, bool]:
    """Return tables of the edges and the missing entries, and whether they have a direction."""
    if not sparse.issparse(adjacency):
        adjacency = aligned(adjacency, sides[0], sides[1], "adjacency matrix")
    matrix = sparse.csr_array(adjacency, dtype=float)
    if not two_mode:  # Each loop gets 1, and will be counted; the diagonal may hold anything else.
        loops = sparse.diags_array(1.0 * (matrix.diagonal() > 0))
        matrix = sparse.triu(matrix, 1) + sparse.tril(matrix, -1) + loops
    entries = sparse.coo_array(matrix)
    rows, columns, values = entries.row.astype(np.int64), entries.col.astype(np.int64), entries.data
    apart, is_named = two_mode | (rows != columns), weight is not None and weight is not False
    bad = (values < 0) & apart & (not is_named)
    refuse_entries(
        (rows[bad], columns[bad], values[bad]),
        sides,
        "adjacency matrix has negative entries",
        "Use 0 for no link and NaN for a pair not observed. If they are values, name them with "
        "weight=.",
    )
    missing = np.isnan(values)
    linked = (values != 0) & ~missing
    is_valued = is_named or (weight is None and (values[linked & apart] != 1).any())
    diagonal = 0 if two_mode else len(sides[0])
    no_zeros = ((linked | missing) & apart).sum() == np.prod(matrix.shape) - diagonal
    if missing.any() and no_zeros and (not is_valued or missing.sum() > linked.sum()):
        raise DataError(
            f"The adjacency matrix has {missing.sum():,} missing entries and no zeros, and a "
            "missing entry means that a pair was not observed. If it means no link, write "
            "0 there, as .fillna(0) does."
        )
    if not two_mode:
        back = np.ravel(sparse.csr_array(matrix)[columns, rows]) if len(rows) else values
        mirrored = np.isclose(back, values, ROUNDING, 0) if is_valued else back != 0
        symmetric = (mirrored | np.isnan(back))[linked].all()
        if directed is None:
            directed = not symmetric
            if directed and ((rows <= columns)[linked].all() or (rows >= columns)[linked].all()):
                raise DataError(
                    "Only one triangle of the adjacency matrix holds links, so it may be half of "
                    "an undirected network or a directed one. Pass directed=False or directed=True."
                )
        if not directed:  # Then a pair is observed if either of its entries is.
            if symmetric or not is_valued:
                linked &= (back == 0) | np.isnan(back) | (rows <= columns)
            # Half a matrix is filled up with zeros, which observe nothing.
            half = (rows <= columns).all() or (rows >= columns).all()
            missing &= half | (np.isnan(back) & (rows < columns))
    edges, unobserved = (
        pd.DataFrame({"source": sides[0][rows[chosen]], "target": sides[1][columns[chosen]]})
        for chosen in (linked, missing)
    )
    if is_valued:
        edges[weight if is_named else "weight"] = values[linked]
    return edges, unobserved, check_flag("directed", directed)


def matrix_of(
    nodes: NodeIds, edges: Edges, hidden: np.ndarray, directed: bool, thin: bool
) -> pd.DataFrame | sparse.csr_array:
    """Return the adjacency matrix: sparse if `thin`, and otherwise as a labelled table."""
    (rows, columns), values = nodes.sides, edges.values
    values = np.ones(edges.ends.shape[1], int) if values is None else values
    values = np.append(values, np.full(hidden.shape[1], np.nan)) if hidden.size else values
    source, target = np.hstack([edges.ends, hidden])
    matrix = sparse.csr_array((values, (source, target - nodes.first)), (len(rows), len(columns)))
    matrix = matrix if directed or nodes.first else matrix + matrix.T
    if thin:
        return matrix
    require_room(len(rows), len(columns), "Pass sparse=True.")
    return pd.DataFrame(matrix.toarray(), rows.rename("source"), columns.rename("target"))


def given_space(
    distances: Matrix, nodes: NodeIds, edges: Edges, directed: bool, unit: str | None
) -> Given:
    """Check a matrix of distances. A node whose distances are all missing is unlocated."""
    if sparse.issparse(distances):
        raise DataError("The distance matrix must be dense: unlinked pairs need distances too.")
    (ids, first), matrix = nodes, aligned(distances, *nodes.sides, "distance matrix")
    if first:
        require_room(len(ids), len(ids), "Give positions, or fit a frame of the pairs.")
        matrix = np.pad(matrix, [(0, len(ids) - first), (first, 0)], constant_values=np.nan)
    np.fill_diagonal(matrix, np.nan)
    gaps = np.isnan(matrix)
    if not directed or np.triu(~gaps).sum() * np.tril(~gaps).sum() == 0:  # One half will do.
        matrix = np.where(gaps, matrix.T, matrix)
    located = ~(np.isnan(matrix).all(axis=0) & np.isnan(matrix).all(axis=1))
    np.fill_diagonal(matrix, np.where(located, 0, np.nan))

    def refuse(bad: np.ndarray, fault: str, remedy: str) -> None:
        entries = (*np.nonzero(bad), matrix[bad])
        refuse_entries(entries, [ids, ids], f"distance matrix {fault}", remedy)

    refuse(
        np.isinf(matrix) | (matrix < 0),
        "has infinite or negative entries",
        "Distances must be finite and at least 0.",
    )
    linked = np.eye(len(ids), dtype=bool)
    linked[edges.ends, edges.ends[::-1]] = True
    if first:
        linked[:first, :first] = linked[first:, first:] = True
    if not linked.all() and not (matrix[~linked] > 0).any():
        raise DataError(
            "The distance matrix is 0 or NaN for every unlinked pair, so it seems to hold only the "
            "links' lengths. Fill in the distances between all nodes."
        )
    uneven = np.abs(matrix - matrix.T) > ROUNDING * matrix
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
