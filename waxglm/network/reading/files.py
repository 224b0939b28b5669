"""`read_network` and `read_lengths`."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from waxglm.errors import DataError, check_flag, listing
from waxglm.network.columns import find_column, nonnegative
from waxglm.network.edges import ENDS
from waxglm.network.labels import Matrix, Positions
from waxglm.network.network import Network
from waxglm.network.reading.cells import FILTERS
from waxglm.network.reading.edge_lists import from_tables
from waxglm.network.reading.graph_files import KINDS, from_graph_file
from waxglm.network.reading.layout import count_named, counts_columns
from waxglm.network.reading.matrix_files import from_matrices, is_matrix, matrix_in
from waxglm.network.reading.node_tables import is_saved, node_roles
from waxglm.network.reading.opening import Answers, File, FileName, naming, opened
from waxglm.network.reading.tabular import (
    Table,
    choose,
    layouts,
    of_layout,
    read_table,
    sheets_with,
)
from waxglm.network.settings import stated
from waxglm.network.writing import node_file_of


def read_network(
    path: FileName | Matrix,
    nodes: FileName | pd.DataFrame | None = None,
    *,
    positions: FileName | Positions = None,
    distances: FileName | Matrix | None = None,
    unknown: Literal["error", "drop"] = "error",
    header: bool | None = None,
    footer: bool | None = None,
    comments: bool | None = None,
    count_from: Literal[0, 1] | None = None,
    encoding: str | None = None,
    **options: Any,
) -> Network:
    """Read a network from a graph file, a list of links or an adjacency matrix.

    Ids become text. Columns are found by their usual names; others can be named, or given by
    their position from 0. Any file may be compressed (.gz, .bz2, .xz, .zip), and any table or
    matrix may be passed as a data frame or an array instead. A sheet, a layer or a variable is
    named after a colon, as in ``"brain.mat:CIJ"``.

    Parameters
    ----------
    path : str or path
        GraphML, GML, GEXF, Pajek, JSON or BRITE; a list of links as text, xlsx or Parquet; or an
        adjacency matrix as text, xlsx, .mat, .npy, .npz or .mtx.
    nodes : str or path, optional
        The table of nodes for a list of links, with ``lon`` and ``lat`` in degrees or ``x`` and
        ``y`` in any unit; or a layer of points (.geojson, .gpkg, .shp). A table that
        `Network.write` saved, or a sheet of the same workbook, is found without this.
    positions, distances : str or path, optional
        For an adjacency matrix: the nodes' coordinates, or the matrix of their distances.
    unknown : {"error", "drop"}
        What to do with links to nodes that are not in the node table.
    header : bool, optional
        Whether the first row of `path` is a header or a count, and not data.
    footer, comments : bool, optional
        Whether last lines that are unlike the others, and rows that start with ``#`` or ``%``, are
        to be left out. By default either is an error.
    count_from : {0, 1}, optional
        The number by which links name the first row of a node table that has no ids.
    encoding : str, optional
        That of the text files, if it is not UTF-8.
    **options
        As for `Network`: ``directed``, ``metric``, ``unit``, ``name``, and the columns ``id``,
        ``lon``, ``lat``, ``coords``, ``source``, ``target`` and ``weight``. ``ids`` may name a file
        with a label for each row of a matrix. Direction follows the file, if it states one.

    Returns
    -------
    Network

    Raises
    ------
    DataError
        If a file is missing, too large, cut short or ambiguous, or does not hold a valid network.
    """
    options = stated(**options, count_from=count_from)
    answers = _answers(encoding, header=header, footer=footer, comments=comments)
    source = opened(path, answers)
    answers = answers._replace(header=None)  # That answer is about `path` alone.
    nodes, positions, distances = (opened(each, answers) for each in (nodes, positions, distances))
    with FILTERS, naming(source, nodes, positions, distances):
        kind, found = _kind(source), None
        title = source.title if isinstance(source, File) else None
        with_matrix = positions is not None or distances is not None
        if isinstance(source, File) and kind in KINDS:
            if count_from or nodes is not None or with_matrix:
                raise DataError(f"{kind} holds its own nodes. Pass no other file with it.")
            return from_graph_file(source, options | {"unknown": unknown})
        if not with_matrix and kind != "a saved matrix":
            source, found = _edge_table(source, options, nodes is None)
        if not isinstance(source, Table):
            positions = nodes if positions is None else positions
            ids = opened(options.pop("ids", None), answers)
            return from_matrices(source, positions, distances, ids, {"name": title} | options)
        if nodes is not None:
            found = read_table(nodes, node_roles(options))
        return from_tables(source, found, options | {"unknown": unknown}, title, header)


def read_lengths(
    path: FileName | pd.DataFrame,
    column: Hashable = None,
    *,
    header: bool | None = None,
    footer: bool | None = None,
    encoding: str | None = None,
) -> np.ndarray:
    """Read the lengths of links, for a fit with a region.

    Parameters
    ----------
    path : str or path
        A table as for `read_network`: one column, or several of which one has a usual name for
        a distance, such as ``length``.
    column : str or int, optional
        The name of the column, or its position from 0.
    header, footer : bool, optional
        As for `read_network`.
    encoding : str, optional
        That of the text, if it is not UTF-8.

    Returns
    -------
    ndarray
        The lengths, in the file's unit.
    """
    source = opened(path, _answers(encoding, header=header, footer=footer, comments=True))
    with FILTERS, naming(source):
        table = read_table(source, {"distance": column})
        frame, layout = table.frame, table.layout
        if header is None and layout and not table.header and counts_columns(layout.rows[0].cells):
            raise DataError(
                "Its first row, 0, may be pandas' header for a column with no name, or a length. "
                "Pass header=True to leave it out, or header=False for a length."
            )
        name = find_column(frame.columns, "distance", table.given["distance"])
        if name is None and len(table.columns) != 1:
            raise DataError(
                f"It has the columns {listing(frame.columns)}, and none with a usual name for "
                "a length. Choose one by name or position; if it is a single column with decimal "
                "commas, write it with decimal points."
            )
        return nonnegative(
            frame[table.columns[0] if name is None else name],
            "{count:,} of {total:,} lengths are missing, negative or infinite (first: {first}). "
            "Correct or drop those rows.",
        )


def holds_lengths(path: FileName, encoding: str | None) -> bool:
    """Whether a file is a table that gives no positions, so that only lengths can come from it."""
    file = File.at(path, Answers(encoding, footer=False, comments=False))
    with FILTERS, naming(file):
        if not file.path.is_file() or file.kind not in ("text", "xlsx", "Parquet"):
            return False
        beside = node_file_of(file.path)
        sheets = len(layouts(file)) if file.kind == "xlsx" and not file.part else 1
        return sheets == 1 and not (beside is not None and beside.is_file())


def _answers(encoding: str | None, **flags: bool | None) -> Answers:
    return Answers(encoding, **{k: check_flag(k, flag) for k, flag in stated(**flags).items()})


def _kind(source: object) -> str:
    if isinstance(source, File):
        with naming(source):
            return source.kind
    if isinstance(source, pd.DataFrame):
        return "a table"
    if isinstance(source, np.ndarray) or sparse.issparse(source):
        return "a saved matrix"
    raise DataError(
        f"Cannot read a network from a {type(source).__name__}. Pass the name of a file, a data "
        "frame of links or a matrix; for a networkx graph, use Network.from_networkx."
    )


def _edge_table(
    file: object, options: dict, seek_nodes: bool
) -> tuple[Table | Matrix, Table | None]:
    """Return the edges, which may be a matrix, and a table of nodes that comes with them."""
    ends, nodes = {end: options.get(end) for end in ENDS}, node_roles(options)
    roles = ends | {"weight": None if options.get("weight") is False else options.get("weight")}
    if not isinstance(file, File) or file.kind not in ("text", "xlsx"):
        return read_table(file, roles), None
    answers = file.answers._replace(header=None)
    with naming(file):
        sheets = layouts(file)
        layout = choose(file, sheets, ends)
        row = layout.naming(ends)
        named = stated(**roles) or (row and count_named(row.cells, ends) > 1)
        if not named and is_matrix(layout):
            return matrix_in(layout, file.answers.header), None
        edges = of_layout(layout, roles, file.answers.header)
        others = {name: each for name, each in sheets.items() if each is not layout}
        if seek_nodes and (fitting := sheets_with(others, nodes)):
            return edges, of_layout(replace(file, part=None).one_of(others, fitting), nodes)
    beside = node_file_of(file.path)
    if not (seek_nodes and beside and beside.is_file() and "direction" in edges.columns):
        return edges, None
    found = read_table(File.at(beside, answers), nodes)
    if is_saved(found) and found.stamp != edges.stamp:
        raise DataError(
            f"{beside.name} beside it was saved with other links. Name the table of this "
            "network's nodes with nodes=, or remove that file."
        )
    return edges, found
