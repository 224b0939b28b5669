"""A table of nodes from a file: which column holds its ids, and what `Network.write` added."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from waxglm.errors import DataError, check_choice, listing, quote
from waxglm.network.columns import find_column, simplified
from waxglm.network.coordinates import is_axis
from waxglm.network.ids import as_text
from waxglm.network.reading.cells import typed
from waxglm.network.reading.layout import Roles, counts_columns, is_word
from waxglm.network.reading.tabular import Table
from waxglm.network.settings import stated, stored_options
from waxglm.network.writing import SETTINGS_PREFIX

_SETTINGS = {SETTINGS_PREFIX + key: key for key in ("name", "metric", "unit", "axes", "modes")}


def node_roles(options: dict) -> Roles:
    """Return the columns that a table of nodes may have, with the user's names for them."""
    coords = options.get("coords")
    listed = () if coords is None else coords if pd.api.types.is_list_like(coords) else [coords]
    roles = {role: options.get(role) for role in ("id", "lon", "lat")} | {"x": None, "y": None}
    return roles | {f"coords {k}": name for k, name in enumerate(listed)}


def is_saved(nodes: Table) -> bool:
    """Whether `Network.write` saved a table."""
    return {"id", f"{SETTINGS_PREFIX}axes"} <= set(nodes.columns)


def node_options(nodes: Table, options: dict) -> tuple[pd.DataFrame, dict]:
    """Return a table of nodes, and `options` with its columns' names and its own settings."""
    frame, given, layout = nodes.frame.copy(deep=False), nodes.given, nodes.layout
    coords = [name for role, name in given.items() if role.startswith("coords")] or None
    options = options | {role: given[role] for role in ("id", "lon", "lat")} | {"coords": coords}
    if is_saved(nodes):
        first = frame[frame.columns.intersection(list(_SETTINGS))].iloc[:1].dropna(axis=1)
        stored = {_SETTINGS[name]: str(first[name].iloc[0]) for name in first}
        frame = frame.drop(columns=list(_SETTINGS), errors="ignore")
        return frame, {"id": "id"} | stored_options(stored, frame.columns, stated(**options))
    if layout and not nodes.header and counts_columns(layout.rows[0].cells):
        if not any("." in cell for cell in layout.rows[-1].cells):
            raise DataError(
                f"Its first row, {listing(frame.iloc[0])}, may be a node, or the header that "
                "pandas gives columns with no names. Give the columns names, as in id,x,y."
            )
        frame = frame.iloc[1:]
    return frame, options


def keyed_by_edges(nodes: Table, ends: pd.DataFrame, options: dict) -> tuple[pd.DataFrame, dict]:
    """Return a table of nodes with a column of the ids that edges name, and `options` for it."""
    frame, options = node_options(nodes, options)
    if not nodes.has_names and len(nodes.columns) > 1 and set(nodes.given.values()) == {None}:
        raise DataError(
            f"The node table has no header (first row: {listing(frame.iloc[0].tolist(), 6)}). Give "
            "the positions of its columns, counting from 0, as in id=0, lon=1, lat=2 or "
            "id=0, coords=[1, 2]."
        )
    start, column = options.pop("count_from", None), options.get("id")
    if column is None and start is None:
        column = _id_column(nodes, frame, as_text(pd.Series(ends[:5000].to_numpy().ravel())))
    if column is None and (start is not None or frame.index.dtype.kind in "iu"):
        labels = frame.pop(nodes.key) if nodes.key is not None else pd.Series([0])
        start = _first_number(ends, len(frame), int(labels.min())) if start is None else start
        check_choice("count_from", start, [0, 1])
        frame = _typed(frame, nodes, None).rename(columns={"id": "id_"})
        return frame.assign(id=np.arange(len(frame)) + start), options | {"id": "id"}
    if column is not None and frame[column].dtype.kind not in "iu" and not nodes.record:
        frame[column] = as_text(frame[column])
    return _typed(frame, nodes, column), options | {"id": column}


def keyed_by_matrix(
    nodes: Table, labels: pd.Index | None, options: dict
) -> tuple[pd.DataFrame, dict]:
    """Return a table of positions, and `options` for it. With no names, all columns are axes."""
    frame, options = node_options(nodes, options)
    first, column = frame.iloc[:, 0], options.get("id")
    texts, unnamed = as_text(first).dropna(), not isinstance(first.name, str)
    if column is None and unnamed and first.name not in nodes.given.values():
        words = sum(map(is_word, texts)) > len(texts) / 2
        own = labels is not None and set(texts) == set(labels)
        # Row numbers give way to a column that may hold the labels.
        if words or (own and not (nodes.key is not None and _other_keys(nodes, frame))):
            column = first.name
        elif nodes.key is not None:
            frame = frame.drop(columns=nodes.key)
    if not nodes.has_names and all(options.get(key) is None for key in ("lon", "lat", "coords")):
        options["coords"] = axes = [name for name in nodes.columns if name != column]
        whole = column is None and nodes.key is None and texts.str.fullmatch(r"\d+").all()
        if whole and texts.is_unique and len(axes) > 2 - _counts_rows(texts):
            raise DataError(
                "The first column of the positions has no name, and may hold ids or a coordinate. "
                f"Pass id=0 for ids, or coords={axes} for a coordinate."
            )
    frame = _typed(frame, nodes, column).reset_index(drop=True)
    if column is not None:
        frame[column] = as_text(frame[column])
    return frame, options | {"id": column}


def _id_column(nodes: Table, frame: pd.DataFrame, named: pd.Series) -> Hashable:
    """Return the column of ids; None if the edges count the rows, or name a frame's index."""

    def serves(name: Hashable) -> bool:
        return bool(named.isin(as_text(frame[name])).mean() > 0.5)

    usual = find_column(frame.columns, "id")
    # A name or a label gives way to a key, if that is what the edges name.
    weak = simplified(usual) in ("name", "label")
    if usual is not None and (not weak or nodes.key is None or named.empty or serves(usual)):
        return usual
    for name in filter(serves, _other_keys(nodes, frame) if frame.index.dtype.kind in "iu" else ()):
        raise DataError(
            f"The node table has no usual name for its ids, and the links may mean the column "
            f"{quote(name)} or the rows' numbers. Pass id={quote(name)}, or count_from=0 or 1."
        )
    if nodes.key is not None:
        return None if _counts_rows(frame[nodes.key], ordered=True) else nodes.key
    first = frame.columns[0]
    return None if isinstance(first, str) or first in nodes.given.values() else first


def _first_number(ends: pd.DataFrame, n: int, labelled_from: int) -> int:
    """Return whether edges count `n` rows from 0 or from 1."""
    named = pd.to_numeric(ends.to_numpy().ravel(), errors="coerce")
    if len(named) and np.isnan(named).all():
        raise DataError(
            f"The links name nodes such as {quote(ends.iloc[0, 0])}, but no column of the node "
            "table has a usual name for ids. Name it with id=."
        )
    if 0 in named or not len(named):
        return 0
    if n in named or labelled_from == 1:
        return 1
    raise DataError(
        f"The links name neither 0 nor {n:,}, so they may count the {n:,} rows of the node table "
        "from 0 or from 1. Pass count_from=0 or count_from=1, or name a column of ids with id=."
    )


def _other_keys(nodes: Table, frame: pd.DataFrame) -> list[Hashable]:
    """Return the named columns, apart from coordinates, that differ in every row."""
    free = [name for name in nodes.columns if name not in nodes.given.values()]
    named = [name for name in free if isinstance(name, str) and not is_axis(name)]
    return [name for name in named if name != "geometry" and frame[name].is_unique]


def _counts_rows(column: pd.Series, ordered: bool = False) -> bool:
    values = pd.to_numeric(column, errors="coerce").to_numpy(float)
    values = values if ordered else np.sort(values)
    return bool(len(values) and values[0] in (0, 1) and (np.diff(values) == 1).all())


def _typed(frame: pd.DataFrame, nodes: Table, ids: Hashable) -> pd.DataFrame:
    """Convert the leading columns, which were kept as text in case they held the `ids`."""
    for name in frame.columns[:2]:
        if name != ids and nodes.layout and not nodes.record:
            frame[name] = typed(frame[name], nodes.layout)
    return frame
