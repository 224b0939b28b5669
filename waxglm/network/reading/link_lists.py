"""A network from a list of links, with or without a table of nodes."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from waxglm.errors import DataError, listing, plural, quote, warn
from waxglm.network.columns import find_column, first_row, has_usual_name, simplified
from waxglm.network.graphs import stored_options
from waxglm.network.ids import as_text
from waxglm.network.network import Network
from waxglm.network.reading.layout import Roles
from waxglm.network.reading.tabular import Table
from waxglm.network.writing import SETTINGS_PREFIX

ENDS = ("source", "target")


def link_roles(options: dict) -> Roles:
    """Return the columns that a list of links may have, with the user's names for them."""
    return {end: options.get(end) for end in ENDS}


def node_roles(options: dict) -> Roles:
    """Return the columns that a table of nodes may have, with the user's names for them."""
    coords = options.get("coords")
    listed = () if coords is None else coords if pd.api.types.is_list_like(coords) else [coords]
    roles = {role: options.get(role) for role in ("id", "lon", "lat")} | {"x": None, "y": None}
    return roles | {f"coords {k}": name for k, name in enumerate(listed)}


def node_options(nodes: Table, options: dict) -> tuple[pd.DataFrame, dict]:
    """Return a table of nodes, and `options` with its columns' names and its own settings."""
    frame, given = nodes.frame, nodes.given
    coords = [name for role, name in given.items() if role.startswith("coords")] or None
    options = options | {role: given[role] for role in ("id", "lon", "lat")} | {"coords": coords}
    columns = [c for c in frame.columns if str(c).startswith(SETTINGS_PREFIX)]
    if f"{SETTINGS_PREFIX}axes" in columns and "id" in frame.columns:
        first = frame[columns].iloc[:1].dropna(axis=1)
        stored = {str(c).removeprefix(SETTINGS_PREFIX): str(first[c].iloc[0]) for c in first}
        frame = frame.drop(
            columns=[f"{SETTINGS_PREFIX}{key}" for key in ("name", "metric", "unit", "axes")],
            errors="ignore",
        )
        options = {"id": "id"} | stored_options(stored, frame.columns, options)
    return frame, options


def from_tables(links: Table, nodes: Table | None, options: dict, title: str | None) -> Network:
    """Join the links to the nodes, or to the ids that they name; `title` is the default name."""
    edges, ends, directed = _links(links, options.get("directed"))
    options = options | dict(zip(ENDS, ends, strict=True)) | {"directed": directed}
    if nodes is None:
        if named := [key for key in ("id", "lon", "lat", "coords") if options.get(key) is not None]:
            raise DataError(f"{named[0]}= names a column of the node table. Pass that as nodes=.")
        if not links.has_header and links.given["source"] is None and len(edges) > 1:
            _require_first_row_is_a_link(edges[list(ends)])
        if any(edges[end].dtype.kind not in "iu" for end in ends):
            edges = edges.copy(deep=False)
            for end in ends:
                edges[end] = as_text(edges[end])
        ids = pd.Series(edges[list(ends)].to_numpy().ravel()).dropna().unique()
        return Network(
            pd.DataFrame({"id": ids}), edges, name=options.pop("name", title), **options
        ).with_text_ids()

    frame, options = node_options(nodes, options)
    if (column := options.get("id")) is None:
        column = _id_column(nodes, edges[list(ends)])
    if column is not None and frame[column].dtype.kind not in "iu":
        frame = frame.copy(deep=False)
        frame[column] = as_text(frame[column])
    frame = (
        frame
        if column is not None or frame.index.dtype.kind not in "iu"
        else frame.reset_index(drop=True)
    )
    options |= {"id": column, "name": options.get("name") or title}
    return Network(frame, edges, **options).with_text_ids()


def _links(links: Table, directed: Any) -> tuple[pd.DataFrame, tuple[Hashable, ...], Any]:
    """Return the links, the columns of their ends, and their direction: as asked, or as stated."""
    frame, layout = links.frame, links.layout
    ends = tuple(links.given.values())
    if frame.empty and not links.has_header:
        raise DataError("It has no rows of links. Check that the file is whole.")
    if (
        layout
        and layout.separator == "|"
        and not links.has_header
        and ends == (None, None)
        and layout.width > 2
    ):
        return _relationships(frame, directed is not False), ENDS, directed is not False
    stated = bool(layout and any(line.startswith("Directed graph") for line in layout.comments))
    for name in [c for c in frame.columns if simplified(c) in ("direction", "type")]:
        kinds = {str(value).lower() for value in frame[name].dropna().unique()}
        if kinds <= {"directed", "undirected"} and (kinds or frame.empty):
            if "directed" in kinds and (len(kinds) > 1 or frame[name].hasnans) and directed is None:
                raise DataError(
                    f"Column {quote(name)} marks some links as directed and some not. "
                    "Pass directed=, or list the undirected ones in both directions."
                )
            frame, stated = frame.drop(columns=[name]), kinds == {"directed"}
            ends = ENDS if ends == (None, None) and tuple(frame.columns[:2]) == ENDS else ends
    if not links.has_header and ends == (None, None):
        weighted = frame.shape[1] == 3 and frame[2].dtype.kind == "f" and (frame[2] % 1).any()
        if frame.shape[1] != 2 and not weighted:
            raise DataError(
                f"It has no header and {plural(frame.shape[1], 'column')} (first row: "
                f"{listing(frame.iloc[0].tolist(), 6)}), so which are the ends of a link is not "
                "clear. Give their positions, counting from 0, as in source=0, target=1."
            )
        ends = (0, 1)
    ends = tuple(
        find_column(frame.columns, role, end) for role, end in zip(ENDS, ends, strict=True)
    )
    if None in ends:
        raise DataError(
            "A list of links needs a column for each end, such as 'source' and 'target', but "
            f"this has {listing(frame.columns)}. Name them with source= and target=."
        )
    _check_rows(frame, ends)
    return frame, ends, stated if directed is None else directed


def _check_rows(frame: pd.DataFrame, ends: tuple[Hashable, ...]) -> None:
    """Raise if some rows are plainly not links."""
    for name in frame.columns.drop(list(ends)):
        marks = simplified(name) in ("edge", "link", "linked") and frame[name].isin([0, 1]).all()
        if marks and (frame[name] == 0).any():
            raise DataError(
                f"Column {quote(name)} is 0 in some rows, so this lists pairs and not just links. "
                "Keep the rows where it is 1, or fit the table itself: glm(formula, frame)."
            )
        if simplified(name) == "weight" and (zeros := int((frame[name] == 0).sum())):
            warn(f"{plural(zeros, 'row')} with a weight of 0 count as links. If not, drop them.")
    for column in (frame[end] for end in ends if frame[end].dtype.kind == "O"):
        if (
            broken := column.astype("string")
            .str.contains("\n", regex=False, na=False)
            .to_numpy(bool)
        ).any():
            raise DataError(
                f"An id runs over several lines ({first_row(column, broken):.80}), so a quotation "
                "mark is probably astray. Remove it."
            )


def _relationships(frame: pd.DataFrame, directed: bool) -> pd.DataFrame:
    """Read CAIDA's lines: an arc from each customer to its provider, and both between peers."""
    code = pd.to_numeric(frame[2], errors="coerce")
    if (odd := ~code.isin([-1, 0]).to_numpy()).any():
        raise DataError(
            "In AS relationships the third cell is -1 (provider and customer) or 0 (peers), but "
            f"here it is {first_row(frame[2], odd)}. For another kind of list, pass "
            "source=0, target=1."
        )
    kind = np.where(code == 0, "peer", "provider")
    arcs = pd.DataFrame({"source": frame[1], "target": frame[0], "relationship": kind})
    back = arcs[(code == 0) & directed].rename(columns={"source": "target", "target": "source"})
    return pd.concat([arcs, back])


def _require_first_row_is_a_link(ends: pd.DataFrame) -> None:
    """Raise if the first row names two nodes that no other row does, as a header would."""
    first = ends.iloc[0]
    words = all(isinstance(cell, str) and not any(map(str.isdigit, cell)) for cell in first)
    if words and not ends.iloc[1:].isin(first.tolist()).any(axis=None):
        source, target = map(quote, first)
        raise DataError(
            f"Its first row, {source} and {target}, may be a header or a link. Pass "
            f"source={source}, target={target} for a header, or source=0, target=1 for a link."
        )


def other_keys(nodes: Table) -> list[Hashable]:
    """Return the named columns, apart from coordinates, that differ in every row."""
    frame, axes = nodes.frame, ("lon", "lat", "x", "y", "z")
    return [
        name
        for name in frame.columns
        if isinstance(name, str)
        and name not in nodes.given.values()
        and not any(has_usual_name(name, axis) for axis in axes)
        and frame[name].is_unique
    ]


def _id_column(nodes: Table, ends: pd.DataFrame) -> Hashable:
    """Return the column of ids, or None if the links count the rows from 0 or name the index."""
    frame = nodes.frame
    if (
        not nodes.has_header
        and frame.shape[1] > 1
        and not any(v is not None for v in nodes.given.values())
    ):
        raise DataError(
            f"The node table has no header (first row: {listing(frame.iloc[0].tolist(), 6)}). Give "
            "the positions of its columns, counting from 0, as in id=0, lon=1, lat=2 or "
            "id=0, coords=[1, 2]."
        )
    if (column := find_column(frame.columns, "id")) is not None:
        return column
    first, named = frame.columns[0], as_text(pd.Series(ends.to_numpy().ravel())).dropna()
    for name in other_keys(nodes):
        if frame.index.dtype.kind in "iu" and named.isin(as_text(frame[name])).mean() > 0.5:
            raise DataError(
                f"The node table has no usual name for its ids, and the links may mean the column "
                f"{quote(name)}. Name the column with id=, by name or by position from 0."
            )
    # A first column with no name is an index, as pandas and R save it.
    if not isinstance(first, str) and first not in nodes.given.values():
        return first
    if frame.index.dtype.kind in "iu" and not ends.isin([0, "0"]).any(axis=None):
        raise DataError(
            f"The node table has no usual name for its ids among {listing(frame.columns)}, "
            "and the links do not count its rows from 0. Name the column with id=."
        )
    return None
