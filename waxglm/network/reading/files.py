"""`read_network` and `read_lengths`."""

from collections.abc import Hashable
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from waxglm.errors import DataError, listing
from waxglm.network.columns import find_column, first_row, numbers
from waxglm.network.network import Network
from waxglm.network.reading.graph_files import KINDS, from_graph_file
from waxglm.network.reading.link_lists import ENDS, from_tables, link_roles, node_roles
from waxglm.network.reading.matrix_files import from_matrices, is_matrix
from waxglm.network.reading.opening import File, is_path, naming
from waxglm.network.reading.tabular import (
    Table,
    choose,
    layouts,
    of_layout,
    read_table,
    sheets_with,
)
from waxglm.network.writing import node_file_of


def read_network(
    path: Any,
    nodes: Any = None,
    *,
    positions: Any = None,
    distances: Any = None,
    unknown: Literal["error", "drop"] = "error",
    encoding: str | None = None,
    **options: Any,
) -> Network:
    """Read a network from a graph file, a list of links or an adjacency matrix.

    Ids become text. Columns are found by their usual names; others can be named, or given by
    their position from 0. Any file may be compressed (.gz, .bz2, .xz, .zip), and any table or
    matrix may be passed as a data frame or an array instead.

    Parameters
    ----------
    path : str or path
        GraphML, GML, node-link JSON or BRITE; a list of links as text, xlsx or Parquet,
        including SNAP's and CAIDA's; or an adjacency matrix as text, xlsx, .npy, .npz or .mtx.
    nodes : str or path, optional
        The table of nodes for a list of links, with ``lon`` and ``lat`` in degrees or ``x`` and
        ``y`` in any unit; or a layer of points (.geojson, .gpkg, .shp). A table that
        `Network.write` saved, or a sheet of the same workbook, is found without this.
    positions, distances : str or path, optional
        For an adjacency matrix: the nodes' coordinates, or the matrix of their distances.
    unknown : {"error", "drop"}
        What to do with links to nodes that are not in the node table.
    encoding : str, optional
        That of the text files, if it is not UTF-8.
    **options
        As for `Network`: ``directed``, ``metric``, ``unit``, ``name``, and the columns ``id``,
        ``lon``, ``lat``, ``coords``, ``source`` and ``target``. ``ids`` may name a file with a
        label for each row of a matrix. Direction follows the file, if it states one.

    Returns
    -------
    Network

    Raises
    ------
    DataError
        If a file is missing, too large, cut short or ambiguous, or does not hold a valid network.
    """
    options = {key: value for key, value in options.items() if value is not None}
    options["unknown"] = unknown
    with naming(path, nodes, positions, distances):
        file, matrix = File.at(path, encoding) if is_path(path) else None, path
        if file is not None:
            with naming(path):
                kind = file.kind
            if kind in KINDS:
                if any(each is not None for each in (nodes, positions, distances)):
                    raise DataError(f"{kind} holds its own nodes. Pass no other file with it.")
                return from_graph_file(file, options)
        if positions is None and distances is None and not _is_array(path, file):
            links, found = _link_table(path, file, options)
            if isinstance(links, Table):
                table = (
                    found
                    if nodes is None
                    else read_table(nodes, node_roles(options), ["id"], encoding)
                )
                return from_tables(links, table, options, file.title if file else None)
            matrix = links
        del options["unknown"]
        options = options if file is None else {"name": file.title} | options
        return from_matrices(
            matrix, nodes if positions is None else positions, distances, encoding, options
        )


def read_lengths(path: Any, column: Hashable = None, *, encoding: str | None = None) -> np.ndarray:
    """Read the lengths of links, for a fit with a region.

    Parameters
    ----------
    path : str or path
        A table as for `read_network`: one column, or several of which one has a usual name for
        a distance, such as ``length``.
    column : str or int, optional
        The name of the column, or its position from 0.
    encoding : str, optional
        That of the text, if it is not UTF-8.

    Returns
    -------
    ndarray
        The lengths, in the file's unit.
    """
    table = read_table(path, {"distance": column}, [], encoding)
    with naming(path):
        frame = table.frame
        name = find_column(frame.columns, "distance", table.given["distance"])
        if name is None and frame.shape[1] > 1:
            raise DataError(
                f"It has the columns {listing(frame.columns)}, and none with a usual name for "
                "a length. Choose one by name or position; if it is a single column with decimal "
                "commas, write it with decimal points."
            )
        values = frame.iloc[:, 0] if name is None else frame[name]
        lengths = numbers(values)
        if (bad := ~((lengths >= 0) & (lengths < np.inf))).any():
            raise DataError(
                f"{bad.sum():,} of {len(bad):,} lengths are missing, negative or infinite (first: "
                f"{first_row(values, bad)}). Correct or drop those rows."
            )
        if (
            len(lengths) > 3
            and lengths[-1] > 0
            and np.isclose(lengths[-1], lengths[:-1].sum(), 1e-4, 0)
        ):
            raise DataError(
                f"The last length, {lengths[-1]:g}, is the sum of the others, so it seems to be a "
                "total. Remove that row."
            )
        return lengths


def holds_lengths(path: Any, encoding: str | None) -> bool:
    """Whether a file is a table that gives no positions, so that only lengths can come from it."""
    file = File.at(path, encoding)
    with naming(path):
        if file.kind not in ("text", "xlsx", "Parquet"):
            return False
        beside = node_file_of(file.path)
        sheets = len(layouts(file)) if file.kind == "xlsx" else 1
        return sheets == 1 and not (beside is not None and beside.is_file())


def _is_array(source: Any, file: File | None) -> bool:
    if file is not None:
        return file.kind == "a saved matrix"
    if isinstance(source, pd.DataFrame):
        return False
    if isinstance(source, np.ndarray) or sparse.issparse(source):
        return True
    raise DataError(
        f"Cannot read a network from a {type(source).__name__}. Pass the name of a file, a data "
        "frame of links or a matrix; for a networkx graph, use Network.from_networkx."
    )


def _link_table(source: Any, file: File | None, options: dict) -> tuple[Any, Table | None]:
    """Return the links (or the layout of a matrix), and a table of nodes that comes with them."""
    roles, nodes = link_roles(options), node_roles(options)
    if file is None or file.kind not in ("text", "xlsx"):
        return read_table(source, roles, ENDS, None), None
    with naming(source):
        sheets = layouts(file)
        layout = choose(sheets, roles)
        if not layout.count(roles) > 1 and set(roles.values()) == {None} and is_matrix(layout):
            return layout, None
        links = of_layout(layout, roles, ENDS)
        others = {name: each for name, each in sheets.items() if each is not layout}
        if sheets_with(others, nodes):
            return links, of_layout(choose(others, nodes), nodes, ["id"])
    beside = node_file_of(file.path)
    if beside is not None and beside.is_file() and "direction" in links.frame.columns:
        return links, read_table(beside, nodes, ["id"], file.encoding)
    return links, None
