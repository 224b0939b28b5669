"""A network from files that hold an adjacency matrix, and positions or distances."""

import io
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from waxglm.errors import DataError, quote
from waxglm.network.columns import numbers
from waxglm.network.ids import as_text
from waxglm.network.network import Network
from waxglm.network.reading.cells import read_cells, typed
from waxglm.network.reading.layout import MISSING_NUMBERS, SPACES, Layout, is_number
from waxglm.network.reading.link_lists import node_options, node_roles, other_keys
from waxglm.network.reading.opening import File, is_path, naming, parsing
from waxglm.network.reading.tabular import choose, layouts, read_table


def is_matrix(layout: Layout) -> bool:
    """Whether a text with no header of a link list holds a square of numbers."""
    if layout.width < 4:
        return False
    square = _n_rows(layout) - _top(layout) - layout.width in (0, 1)
    return square and all(map(_is_entry, layout.rows[-1].cells[1:]))


def from_matrices(
    adjacency: Any, positions: Any, distances: Any, encoding: str | None, options: dict
) -> Network:
    """Read whichever of the matrices and the ids are files."""
    adjacency, distances = (_matrix(each, encoding) for each in (adjacency, distances))
    if is_path(ids := options.pop("ids", None)):
        table = read_table(ids, {"id": None}, ["id"], encoding).frame
        if table.shape[1] != 1:
            raise DataError(
                f"{ids} must hold one id on each line, but has {table.shape[1]} columns."
            )
        ids = as_text(table.iloc[:, 0]).tolist()
    if is_path(positions) and File.at(positions, encoding).suffix == ".npy":
        positions = _matrix(positions, encoding)
    elif is_path(positions):
        positions, options = _positions(positions, adjacency, encoding, options)
    options = {key: value for key, value in options.items() if value is not None}
    return Network.from_matrix(
        adjacency, positions=positions, distances=distances, ids=ids, **options
    ).with_text_ids()


def _positions(
    path: Any, adjacency: Any, encoding: str | None, options: dict
) -> tuple[pd.DataFrame, dict]:
    """Read a table of positions. Without a header, it holds coordinates and perhaps labels."""
    table = read_table(path, node_roles(options), ["id"], encoding)
    frame, options = node_options(table, options)
    first = frame.iloc[:, 0]
    texts, known = as_text(first).dropna(), getattr(adjacency, "index", None)
    if table.has_header:  # Row numbers give way to a column that may hold the labels.
        labels = not (_counts_rows(first) and other_keys(table))
    else:
        labels = not all(map(is_number, texts)) or (known is not None and set(texts) == set(known))
    if options.get("id") is None and not isinstance(first.name, str) and labels:
        options["id"] = first.name
    if not table.has_header and all(options.get(key) is None for key in ("lon", "lat", "coords")):
        if options.get("id") is None:
            frame[first.name] = typed(first, table.layout)
        options["coords"] = [name for name in frame.columns if name != options.get("id")]
        if options.get("id") is None and _counts_rows(first):
            raise DataError(
                "The first column of the positions counts the rows, so it may hold ids or a "
                "coordinate. Pass id=0, or list the coordinates with coords=."
            )
    return frame.reset_index(drop=True), options


def _matrix(source: Any, encoding: str | None) -> Any:
    """Return an array, a sparse matrix, or a frame with the labels that the file has."""
    if isinstance(source, Layout):
        return _of_layout(source)
    if not is_path(source):
        return source
    file = File.at(source, encoding)
    with naming(source):
        if file.kind == "Parquet":
            with parsing(file.kind):
                return pd.read_parquet(io.BytesIO(file.data))
        if file.kind != "a saved matrix":
            return _of_layout(choose(layouts(file), {}))
        from scipy.io import mmread

        with parsing(file.kind):
            # Neither of numpy's readers runs a pickle.
            read = {".npy": np.load, ".npz": sparse.load_npz}.get(file.suffix, mmread)
            return read(io.BytesIO(file.data))


def _n_rows(layout: Layout) -> int:
    """Count the lines that are not blank, as far as a square needs."""
    return sum(bool(line.strip(" \t,;")) for line in layout.text.split("\n", layout.width + 100))


def _top(layout: Layout) -> int:
    """Return the number of the matrix's first row, or of its header, which may lack a corner."""
    first = layout.first_full()
    for row, (cells, _) in enumerate(layout.rows[: first + 1]):
        if (
            layout.separator in ("\t", SPACES)
            and len(cells) == layout.width - 1
            and row >= first - 1
        ):
            return row
    return first


def _labelling(layout: Layout, first: int) -> tuple[bool, bool]:
    """Say whether the matrix that starts at row `first` has a header, and names its rows."""
    corner, *header = top = layout.rows[first].cells
    if len(top) < layout.width:
        return True, True
    # pandas heads the columns 0, 1, 2, ..., which makes one row too many.
    counted = top == list(map(str, range(len(top)))) and _n_rows(layout) - first > layout.width
    if counted or layout.only_counts(first):
        return True, not corner
    # Labels that are numbers show only by the corner above them.
    starts = {row.cells[0] for row in layout.rows[first + 1 :]}
    if (
        not (corner and _is_entry(corner))
        and len(set(header)) == len(header)
        and starts <= set(header)
    ):
        return True, True
    has_header = not all(map(_is_entry, header))
    return has_header, not _is_entry(layout.rows[-1].cells[0]) or (has_header and not corner)


def _of_layout(layout: Layout) -> Any:
    extra = all(not row.cells[-1] for row in layout.rows) and layout.separator != SPACES
    if extra and _n_rows(layout) < layout.width:  # Every row ends in a separator.
        layout = Layout.of(
            layout.text.replace(layout.separator + "\n", "\n").removesuffix(layout.separator)
        )
    first = _top(layout)
    (has_header, named_rows), top = _labelling(layout, first), layout.rows[first]
    skip = top.end if has_header else layout.rows[first - 1].end if first else 0
    table = read_cells(layout, skip, list(range(layout.width)), [0] if named_rows else [])
    labels = pd.Index(as_text(table.pop(0)), name="id") if named_rows else None
    values = np.column_stack([numbers(table[name]) for name in table.columns])
    if has_header and top.cells[-1].startswith(("V", "X")) and layout.only_counts(first):
        has_header = False  # R's names for columns that have none.
    if not has_header and labels is None:
        return values
    columns: Any = pd.Index(top.cells[-table.shape[1] :]) if has_header else labels
    if values.shape[0] != values.shape[1]:
        raise DataError(
            f"The matrix must be square, but has {values.shape[0]:,} rows and {values.shape[1]:,} "
            f"columns, the last of them {quote(columns[-1])}. Check that the file is whole."
        )
    return pd.DataFrame(values, columns.rename("id") if labels is None else labels, columns)


def _is_entry(cell: str) -> bool:
    return is_number(cell) or cell in MISSING_NUMBERS or cell.lower() in ("true", "false")


def _counts_rows(column: pd.Series) -> bool:
    return (
        len(column) > 2
        and column.dtype.kind in "iu"
        and bool((np.diff(np.sort(column)) == 1).all())
    )
