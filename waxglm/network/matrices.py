"""Node and link tables from an adjacency matrix, and back."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from waxglm.errors import DataError, check_flag
from waxglm.network.columns import set_aside
from waxglm.network.labels import (
    ROUNDING,
    aligned,
    keyed_positions,
    keyed_square,
    position_table,
    refuse_entries,
    require_room,
)
from waxglm.network.links import Links
from waxglm.network.modes import MODES, NodeIds


def tables_of(
    adjacency: Any, distances: Any, positions: Any, ids: Any, directed: bool | None, options: dict
) -> tuple[pd.DataFrame, pd.DataFrame, Any, dict]:
    """Turn the arguments of `Network.from_matrix` into nodes, links, distances and options."""
    if distances is not None and (positions is not None or options.get("metric")):
        raise DataError("Pass either distances=, or positions= with a metric, but not both.")
    adjacency, weight = keyed_square(adjacency), options.get("weight")
    named = any(options.get(key) is not None for key in ("lon", "lat", "coords"))
    shape, distances = np.shape(adjacency), keyed_square(distances)
    if len(shape) == 2 and (shape[0] != shape[1] or _is_pair(positions) or options.get("modes")):
        nodes, sides = _two_mode_nodes(adjacency, distances, positions, ids, named, options)
        options = options | {"modes": MODES}
    else:
        positions = keyed_positions(positions, options.get("id"), getattr(adjacency, "index", None))
        labels = node_ids(ids, adjacency, positions if distances is None else distances)
        nodes, sides = _node_table(positions, labels, named), (labels, labels)
    edges, unobserved, directed = adjacency_links(
        adjacency, sides, directed, weight, "modes" in options
    )
    if (more := options.get("unobserved")) is not None:
        unobserved = more if unobserved.empty else pd.concat([unobserved, more])
    options = options | {"id": "id", "directed": directed, "unobserved": unobserved}
    return nodes, edges, distances, options | {"source": "source", "target": "target"}


def _node_table(positions: Any, labels: pd.Index, named: bool) -> pd.DataFrame:
    if positions is None:
        return pd.DataFrame({"id": labels})
    return set_aside(position_table(positions, labels, named), ["id"]).assign(id=labels)


def _is_pair(positions: Any) -> bool:
    """Whether `positions` is two tables, and not the coordinates of two nodes."""
    return (
        isinstance(positions, tuple | list)
        and len(positions) == 2
        and all(isinstance(each, Mapping) or np.ndim(each) == 2 for each in positions)
    )


def _two_mode_nodes(
    adjacency: Any, distances: Any, positions: Any, ids: Any, named: bool, options: dict
) -> tuple[pd.DataFrame, tuple[pd.Index, pd.Index]]:
    """Return the node table of a rectangular matrix, and the ids of its rows and its columns."""
    labels = isinstance(adjacency, pd.DataFrame) and set(adjacency.iloc[:, 0].map(str)) == set(
        adjacency.columns[1:].map(str)
    )
    unpaired = (positions is not None and not _is_pair(positions)) or (
        ids is not None and len(ids) != 2
    )
    if unpaired or (labels and adjacency.shape[1] == len(adjacency) + 1):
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
        own = (
            ids[mode] if ids is not None else getattr(places, "index", None) if own is None else own
        )
        sides.append(pd.Index(range(size) if own is None else own, tupleize_cols=False))
        if len(sides[-1]) != size:
            raise DataError(f"There are {len(sides[-1]):,} ids for {size:,} nodes. Give each one.")
        tables.append(_node_table(places, sides[-1], named).assign(**{MODES: mode}))
    return pd.concat(tables, ignore_index=True), (sides[0], sides[1])


def node_ids(ids: Sequence | None, adjacency: Any, other: Any) -> pd.Index:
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


def adjacency_links(
    adjacency: Any, sides: tuple, directed: bool | None, weight: Hashable, two_mode: bool
) -> tuple[pd.DataFrame, pd.DataFrame, bool]:
    """Return tables of the links and the missing entries, and whether they have a direction."""
    if not sparse.issparse(adjacency):
        adjacency = aligned(adjacency, sides[0], sides[1], "adjacency matrix")
    matrix = sparse.csr_array(adjacency, dtype=float)
    matrix = (
        matrix if two_mode else sparse.triu(matrix, 1) + sparse.tril(matrix, -1) + _loops(matrix)
    )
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
    no_zeros = ((linked | missing) & apart).sum() == np.prod(matrix.shape) - len(sides[0]) * (
        not two_mode
    )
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


def _loops(matrix: sparse.csr_array) -> sparse.dia_array:
    """Return 1 for each loop, which will be counted; the diagonal may hold anything else."""
    return sparse.diags_array(1.0 * (matrix.diagonal() > 0))


def matrix_of(nodes: NodeIds, links: Links, hidden: np.ndarray, directed: bool, thin: bool) -> Any:
    """Return the adjacency matrix: sparse if `thin`, and otherwise as a labelled table."""
    (rows, columns), values = nodes.sides, links.values
    values = np.ones(len(links.source), int) if values is None else values
    values = np.append(values, np.full(hidden.shape[1], np.nan)) if hidden.size else values
    source, target = np.hstack([[links.source, links.target], hidden])
    matrix = sparse.csr_array((values, (source, target - nodes.first)), (len(rows), len(columns)))
    matrix = matrix if directed or nodes.first else matrix + matrix.T
    if thin:
        return matrix
    require_room(len(rows), len(columns), "Pass sparse=True.")
    return pd.DataFrame(matrix.toarray(), rows.rename("source"), columns.rename("target"))
