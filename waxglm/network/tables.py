"""The ids in a table of nodes, and picking nodes by them."""

from collections.abc import Callable, Hashable, Iterable

import numpy as np
import pandas as pd

from waxglm.errors import DataError, listing, quote
from waxglm.network.columns import check_frame, find_column, refuse_rows, simplified
from waxglm.network.ids import are_distinct, as_text, positions_of
from waxglm.pairs.connected import components

# Ids or a mask, or a function of the node table that gives one.
Choice = Iterable[Hashable] | Callable[[pd.DataFrame], Iterable[Hashable]] | None


def id_column(nodes: pd.DataFrame, given: Hashable = None) -> Hashable:
    """Return the column of node ids, or None if the index holds them."""
    column = find_column(check_frame(nodes, "node table").columns, "id", given)
    if given is not None or simplified(column) not in ("name", "label"):
        return column
    if nodes.index.name is not None or nodes.index.dtype.kind not in "iu":
        return None
    if nodes.index.isin(nodes[column]).all() and (nodes.index != nodes[column]).any():
        raise DataError(
            f"Both the index and the column {quote(column)} could be the node ids, and they "
            "differ. Give the one to use a column called 'id'."
        )
    return column


def split_ids(nodes: pd.DataFrame, column: Hashable) -> tuple[pd.Index, pd.DataFrame]:
    """Return the node ids, from their column or else from the index, and the other columns."""
    column = id_column(nodes, column)
    if column is None and isinstance(nodes.index, pd.RangeIndex):
        return nodes.index.rename("node"), nodes.rename_axis("node")
    ids = nodes.index.to_series() if column is None else nodes[column]
    values = ids.array if isinstance(ids.dtype, pd.StringDtype) else np.asarray(ids)
    index = pd.Index(values, name="node", tupleize_cols=False, copy=True)
    refuse_rows(
        ids,
        index.isna(),
        "{count:,} of {total:,} nodes have no id (first: {first}). Fill them in, or drop those "
        "rows.",
    )
    if not are_distinct(index):
        refuse_rows(
            ids,
            index.duplicated(),
            "{count:,} of {total:,} nodes repeat an id (first: {first}). Give each node its own, "
            "or name another column (id=).",
        )
    return index, (nodes if column is None else nodes.drop(columns=[column])).set_axis(index)


def text_ids(ids: pd.Index) -> pd.Index:
    """Return ids as text, if they stay distinct."""
    if ids.dtype == np.int64 and getattr(ids[:1].astype(str).dtype, "storage", None) == "pyarrow":
        ids = ids.astype("int64[pyarrow]")  # From here, the step to text is ten times as fast.
    if ids.dtype.kind in "iu":
        return ids.astype(str)
    if pd.api.types.infer_dtype(ids) == "string":
        return ids
    return split_ids(as_text(ids.to_series()).to_frame("id"), "id")[0]


def chosen_nodes(nodes: Iterable[Hashable] | None, ids: pd.Index) -> np.ndarray:
    """Mark the nodes that a list of ids or a mask picks; None picks all."""
    if nodes is None:
        return np.ones(len(ids), bool)
    if not pd.api.types.is_list_like(nodes) or isinstance(nodes, pd.DataFrame):
        raise DataError(
            f"Cannot pick nodes by {nodes!r:.60}. Pass a list of ids, or a mask such as "
            'net.nodes["country"] == "Peru".'
        )
    chosen = nodes if isinstance(nodes, pd.Series) else pd.Series(list(nodes))
    if pd.api.types.is_bool_dtype(chosen):
        rows = pd.RangeIndex(len(ids))
        by_id = chosen.index.name is not None or not chosen.index.isin(rows).all()
        labels = ids if by_id else rows
        if len(chosen) != len(ids) or not labels.isin(chosen.index).all():
            raise DataError(
                f"A mask needs a value for each of the {len(ids):,} rows of net.nodes, labelled by "
                f"row or by id; this one has {len(chosen):,}. Make it from that table."
            )
        return chosen.reindex(labels).to_numpy(bool, na_value=False)
    if not ids.is_unique:
        raise DataError("The two modes share ids. Pick nodes with a mask over net.nodes.")
    found = positions_of(chosen, ids)
    refuse_rows(
        chosen,
        found < 0,
        "{count:,} of the {total:,} ids are not in the network (first: {first}). "
        "Its ids are {ids}.",
        ids=listing(ids[:4], 3),
    )
    return np.bincount(found, minlength=len(ids)) > 0


def largest_part(keep: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Mark the largest set of the nodes `keep` that the edges among them, `ends`, connect."""
    labels = components(len(keep), *ends[:, keep[ends].all(axis=0)])
    return keep & (labels == np.bincount(labels, keep).argmax())
