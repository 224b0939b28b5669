"""A network from a list of edges, with or without a table of nodes."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

from waxglm.errors import DataError, listing, plural
from waxglm.network.columns import find_column, refuse_rows
from waxglm.network.edges import ENDS, both_ways, oriented
from waxglm.network.ids import as_text, composed
from waxglm.network.modes import MODES
from waxglm.network.network import Network
from waxglm.network.reading.layout import SPACES, Layout, counts_columns, is_number
from waxglm.network.reading.node_tables import is_saved, keyed_by_edges
from waxglm.network.reading.tabular import Table
from waxglm.network.settings import stated


def from_tables(
    table: Table, nodes: Table | None, options: dict, title: str | None, header: bool | None
) -> Network:
    """Join the edges to the nodes, or to the ids that they name; `title` is the default name."""
    if table.frame.empty and not table.has_names:
        raise DataError("It has no rows of links. Check that the file is whole.")
    asked = {key: options[key] for key in ("directed", "weight") if key in options}
    asked |= stated(**table.given)
    # Version 0.2.0 saved no record, and knew no weights.
    ours = is_saved(nodes) if nodes else bool(table.layout and table.layout.is_ours)
    if table.record or (ours and "direction" in table.columns):
        weight = table.record.get("weight", False)
        asked = {"source": "source", "target": "target", "weight": weight} | asked
    if table.frame.empty and nodes:
        asked = {"directed": nodes.record.get("directed")} | asked
    edges, declared = _declared(table, asked, bool(header))
    options, ends = options | declared, [declared[end] for end in ENDS]
    if nodes is not None:
        frame, options = keyed_by_edges(nodes, edges[ends], options)
    elif named := options.keys() & {"id", "lon", "lat", "coords", "count_from"}:
        raise DataError(f"{named.pop()}= is about the node table. Pass that as nodes=.")
    else:
        edges, frame = _with_own_nodes(table, edges, ends, options.get("modes"))
    if header is None and table.layout and not ours and set(ends) <= set(table.columns):
        _require_clear_start(table, table.layout, ends, frame.get(options.get("id")))
    options["name"] = options.get("name") or title
    return Network(frame, edges, **options).with_text_ids()


def _declared(table: Table, asked: dict, has_header: bool) -> tuple[pd.DataFrame, dict]:
    """Return the edges, with their ends, weight and direction: as `asked`, or as stated."""
    frame, layout = table.frame, table.layout
    bare = not table.header and not asked.keys() & set(ENDS)
    if layout and bare and layout.separator == "|" and {0, 1, 2} <= set(frame):
        return _relationships(frame, asked.get("directed") is not False)
    comments = layout.comments if layout else []
    declared: dict = {"directed": any(line.startswith("Directed graph") for line in comments)}
    if konect := re.fullmatch(r"(sym|asym|bip)\s+\w+", comments[0] if comments else ""):
        if konect[1] == "bip":
            declared["modes"] = MODES
        columns = dict(zip([*ENDS, "weight"], frame.columns, strict=False))
        asked = columns | {"directed": konect[1] == "asym"} | asked
    ends = _ends(table, asked, has_header)
    if table.key not in (None, *ends):
        frame = frame.drop(columns=table.key)
    last = frame.iloc[:, -1]
    if not table.has_names and frame.shape[1] == 3 and last.dtype.kind in "iuf" and last.all():
        declared["weight"] = None if last.name in ends else last.name
    if layout and '"' in layout.text:
        for _, column in frame[ends].select_dtypes(exclude="number").items():
            refuse_rows(
                column,
                column.astype("string").str.contains("\n", regex=False, na=False),
                "An id runs over several lines ({first:.80}), so a quotation mark is probably "
                "astray. Remove it.",
            )
    for name in [c for c in frame.columns[::-1] if str(c).lower() in ("direction", "type")]:
        kinds = frame[name].astype("string").str.lower()
        if kinds.dropna().isin(["directed", "undirected"]).all() and not kinds[:1].hasnans:
            one_way = kinds.isin(["directed"]).to_numpy(bool)
            frame, declared["directed"] = oriented(
                frame.drop(columns=[name]), one_way, asked.get("directed"), ends
            )
            break
    return frame, declared | asked | dict(zip(ENDS, ends, strict=True))


def _ends(table: Table, asked: dict, has_header: bool) -> list[Hashable]:
    """Return the columns of the edges' ends: by name, or where nothing else could be an end."""
    frame, columns = table.frame, table.columns
    ends = [find_column(frame.columns, end, asked.get(end)) for end in ENDS]
    if ends == [None, None] and (has_header or not table.has_names):
        weighted = len(columns) == 3 and _is_unlike_ids(*(frame[name] for name in columns))
        if len(columns) == 2 or (weighted and not table.has_names):
            return columns[:2]
    if None in ends and not table.has_names:
        first = int(table.key is not None)
        raise DataError(
            f"It has no header and {plural(len(columns), 'column')} (first row: "
            f"{listing(frame.iloc[0].tolist(), 6)}), so which are the ends of a link is not clear. "
            f"Give their positions, counting from 0, as in source={first}, target={first + 1}."
        )
    if None in ends:
        raise DataError(
            "A list of links needs a column for each end, such as 'source' and 'target', but "
            f"this has {listing(frame.columns)}. Name them with source= and target=."
        )
    return ends


def _with_own_nodes(
    table: Table, edges: pd.DataFrame, ends: list, modes: Hashable
) -> tuple[pd.DataFrame, ...]:
    """Return the edges, and a table of the nodes in the order in which they name them."""
    if not table.record and any(edges[end].dtype.kind not in "iu" for end in ends):
        edges, plain = edges.copy(deep=False), table.layout and table.layout.text.isascii()
        for end in ends:
            ids = as_text(edges[end])
            edges[end] = ids if plain else ids.map(composed, na_action="ignore")
    if modes is not None:
        sides = [
            pd.DataFrame({"id": edges[end].dropna().unique(), modes: k})
            for k, end in enumerate(ends)
        ]
        return edges, pd.concat(sides, ignore_index=True)
    in_turn = np.arange(2 * len(edges)).reshape(2, -1).T.ravel()
    ids = pd.concat([edges[end] for end in ends]).take(in_turn).dropna().unique()
    return edges, pd.DataFrame({"id": ids})


def _is_unlike_ids(first: pd.Series, second: pd.Series, third: pd.Series) -> bool:
    """Whether a third column holds numbers of a kind that the two before it do not."""
    words = not any(is_number(str(column.iloc[0])) for column in (first, second))
    fractions = third.dtype.kind == "f" and (first.dtype.kind in "iu" or (third % 1).any())
    return bool(fractions or (words and third.dtype.kind in "iuf"))


def _relationships(frame: pd.DataFrame, directed: bool) -> tuple[pd.DataFrame, dict]:
    """Read CAIDA's lines: an arc from each customer to its provider, and both ways otherwise."""
    code = pd.to_numeric(frame[2], errors="coerce")
    kind = code.map({-1: "provider", 0: "peer", 1: "provider", 2: "sibling"})
    refuse_rows(
        frame[2],
        kind.isna(),
        "In AS relationships the third cell is -1 or 1 (provider and customer), 0 (peers) or 2 "
        "(siblings), but here it is {first}. For another kind of list, pass source=0, target=1.",
    )
    source, target = frame[1].mask(code == 1, frame[0]), frame[0].mask(code == 1, frame[1])
    arcs = pd.DataFrame({"source": source, "target": target, "relationship": kind})
    declared = {"source": "source", "target": "target", "directed": directed}
    return both_ways(arcs, (kind != "provider").to_numpy() & directed), declared


def _require_clear_start(table: Table, layout: Layout, ends: list, ids: pd.Series | None) -> None:
    """Raise if the first row could be an edge, and also a header or a count."""
    cells = table.header or layout.rows[0].cells
    rest = table.frame[ends].iloc[0 if table.header else 1 :]
    if rest.empty or len(cells) != layout.width:
        return
    columns = (rest[ends[0]], rest[ends[1]], ids)
    known = [column for column in columns if column is not None and column.dtype.kind == "O"]
    names = [end if isinstance(end, str) else cells[end] for end in ends]
    recur = (any((column == name).any() for column in known) for name in names)
    counts = sorted(int(cell) for cell in cells if cell.isdecimal())
    if table.header:  # A node may be called "to", or "V1".
        doubt = (all if table.has_names else any)(recur)
    elif counts_columns(cells):
        doubt = layout.separator != SPACES or not is_number(str(rest.iloc[0, 0]))
    elif len(counts) == len(cells) and len(rest) in counts and len(rest) > 1:
        counts.remove(len(rest))
        doubt = counts[-1] >= len(np.unique(rest.to_numpy(str)))
    else:
        numbered = all(is_number(str(end)) for end in rest.iloc[0])
        doubt = not any(map(is_number, names if numbered else cells)) and not any(recur)
    if doubt:
        other = "a count" if counts and not counts_columns(cells) else "a header"
        raise DataError(
            f"Its first row, {listing(cells, 6)}, may be {other} or a link. Pass header=True for "
            f"{other}, or header=False for a link."
        )
