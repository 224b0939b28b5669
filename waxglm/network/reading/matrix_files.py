"""A network from files that hold an adjacency matrix, and positions or distances."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from waxglm.errors import DataError, quote
from waxglm.network.columns import numbers
from waxglm.network.ids import as_text
from waxglm.network.labels import Matrix, Positions
from waxglm.network.network import Network
from waxglm.network.reading.cells import read_cells
from waxglm.network.reading.layout import MISSING_NUMBERS, Layout, is_number, is_unnamed
from waxglm.network.reading.node_tables import keyed_by_matrix, node_roles
from waxglm.network.reading.opening import File, naming, parsing
from waxglm.network.reading.tabular import Table, choose, layouts, read_table


def is_matrix(layout: Layout) -> bool:
    """Whether a text with no header of an edge list holds a square of numbers."""
    square = layout.width > 3 and _n_rows(layout) - layout.width in (0, 1)
    return square and all(map(_is_entry, layout.rows[-1].cells[1:]))


def from_matrices(
    adjacency: File | Matrix,
    positions: File | Positions,
    distances: File | Matrix | None,
    ids: File | Sequence | None,
    options: dict,
) -> Network:
    """Read whichever of the matrices and the ids are files."""
    adjacency, distances = _matrix(adjacency), _matrix(distances)
    if isinstance(ids, File):
        table = read_table(ids, {"id": None})
        if len(table.columns) != 1:
            raise DataError(f"{ids.name} must hold one id on each line, but has several columns.")
        labels = as_text(table.frame[table.columns[0]]).tolist()
    else:
        labels = ids
    if isinstance(positions, File):
        roles = node_roles(options)
        if positions.suffix in (".npy", ".npz", ".mat"):
            table = Table(pd.DataFrame(_matrix(positions, square=False)), dict(roles))
        else:
            table = read_table(positions, roles)
        positions, options = keyed_by_matrix(table, getattr(adjacency, "index", None), options)
    return Network.from_matrix(
        adjacency, positions=positions, distances=distances, ids=labels, **options
    ).with_text_ids()


def _matrix(file: File | Matrix, square: bool = True) -> Matrix:
    """Return an array, a sparse matrix, or a frame with the labels that the file has."""
    if not isinstance(file, File):
        return file
    with naming(file):
        if file.kind not in ("Parquet", "a saved matrix"):
            return matrix_in(choose(file, layouts(file), {}), file.answers.header)
        from scipy.io import loadmat, mmread

        # None of these readers runs a pickle.
        readers = {".npy": np.load, ".npz": np.load, ".mat": loadmat, ".mtx": mmread}
        remedy = "Check that it is whole, and save it again; in MATLAB, with -v7."
        with parsing(file.kind, remedy):
            read = pd.read_parquet if file.kind == "Parquet" else readers.get(file.suffix, mmread)
            saved = read(file.stream())
            if file.suffix not in (".npz", ".mat"):
                return saved
            if "format" in saved and file.suffix == ".npz":
                return sparse.load_npz(file.stream())
            arrays = {k: a for k, a in saved.items() if np.ndim(a) == 2 and a.dtype.kind in "biuf"}
        fitting = [
            k for k, a in arrays.items() if min(a.shape) > 1 and (len(set(a.shape)) == 1) == square
        ]
        return file.one_of(arrays, fitting)


def _n_rows(layout: Layout) -> int:
    """Count the lines below any title that are not blank, as far as a square needs."""
    lines = layout.text.split("\n", 3 * layout.width + 100)[layout.first.end - 1 :]
    return sum(bool(line.strip(" \t,;")) for line in lines)


def matrix_in(layout: Layout, has_header: bool | None) -> np.ndarray | pd.DataFrame:
    """Read a matrix, whose shape shows whether it has labels; if not, its corner does."""
    top, end = layout.first
    ends_in_separator = all(not row.cells[-1] for row in layout.rows if row.end >= end)
    width = layout.width - (ends_in_separator and not top[-1])
    top = top[:width] if len(top) >= width else ["", *top]
    starts = {row.cells[0] for row in layout.rows if row.end > end}
    spare, distinct = _n_rows(layout) - width, len(set(top[1:])) == width - 1
    if has_header is None:
        cornered = not (top[0] and _is_entry(top[0])) and distinct and starts <= set(top[1:])
        words = not all(map(_is_entry, top[1:]))
        has_header = words or cornered or is_unnamed(top) or (spare == 1 and distinct)
    has_labels = spare <= 0 if has_header else not _is_entry(layout.rows[-1].cells[0])
    skip = end if has_header else end - 1
    table = read_cells(layout, skip, list(range(layout.width)), [0] if has_labels else [])
    labels = pd.Index(as_text(table[0]), name="id") if has_labels else None
    values = np.column_stack([numbers(table[k]) for k in range(has_labels, width)])
    if values.shape[0] != values.shape[1]:
        raise DataError(
            f"The matrix must be square, but has {values.shape[0]:,} rows and {values.shape[1]:,} "
            f"columns, the last of them under {quote(top[-1])}. Check that the file is whole."
        )
    header = top[has_labels:]
    if is_unnamed(top) and not is_number(top[-1]) and all(map(is_number, starts)):
        return values  # R numbers the rows and columns that have no names.
    if has_header:
        rows = pd.Index(header, name="id") if labels is None else labels
        return pd.DataFrame(values, rows, header)
    return values if labels is None else pd.DataFrame(values, labels, labels)


def _is_entry(cell: str) -> bool:
    return is_number(cell) or cell in MISSING_NUMBERS or cell.lower() in ("true", "false")
