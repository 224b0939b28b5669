"""Reading a table of edges: the nodes at their ends, and the column of their values."""

import re
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from waxglm.errors import DataError, listing, plural, quote
from waxglm.network.columns import (
    check_frame,
    find_column,
    has_usual_name,
    numbers,
    refuse_rows,
    set_aside,
    usual_columns,
)
from waxglm.network.ids import near_miss
from waxglm.network.modes import NodeIds
from waxglm.pairs.blocks import pair_keys, renumbered

ENDS = ("source", "target")
# Ids, row numbers, and OSMnx's flags.
_NO_VALUE = re.compile(r"(?i)(.*[\W_]|edge|link|f|osm)?(id|key|index)_*|unnamed.*|oneway|reversed")


@dataclass(frozen=True, eq=False)
class Edges:
    """Distinct edges, with their other columns and what was removed.

    The two rows of `ends` hold the positions of their nodes. `weight` names the column of their
    values, if there is one.
    """

    ends: np.ndarray
    attributes: pd.DataFrame
    weight: Hashable = None
    removed: tuple[str, ...] = ()

    def among(self, keep: np.ndarray) -> "Edges":
        """Return the edges between the nodes `keep`."""
        return replace(self.take(keep[self.ends].all(axis=0)), ends=renumbered(self.ends, keep))

    @property
    def values(self) -> np.ndarray | None:
        """The edges' values, if they have any."""
        return None if self.weight is None else self.attributes[self.weight].to_numpy()

    def take(self, rows: np.ndarray) -> "Edges":
        """Return the edges where `rows` is true."""
        attributes = self.attributes[rows].reset_index(drop=True)
        return replace(self, ends=self.ends.compress(rows, axis=1), attributes=attributes)


def resolve_edges(
    table: pd.DataFrame,
    nodes: NodeIds,
    directed: bool,
    ends: Sequence[Hashable],
    weight: Hashable = False,
    noun: str = "link",
    drop: bool = False,
) -> Edges:
    """Join the edges to the nodes, drop loops and zeros, and merge parallel edges."""
    columns = check_frame(table, f"{noun} table").columns
    names = [find_column(columns, role, name) for role, name in zip(ENDS, ends, strict=True)]
    if None in names or names[0] == names[1]:
        raise DataError(
            f"The {noun} table needs a column for each end, such as 'source' and 'target', but "
            f"has {listing(columns) or 'no columns'}. Name them with source= and target=."
        )
    first, second = found = find_ends(table[names], nodes, noun, drop)
    known = (found >= 0).all(axis=0)
    apart = known & (first != second)
    attributes = set_aside(pd.DataFrame(table.drop(columns=names)), ENDS)
    attributes.attrs = {}
    # A zero on a loop, as on a table's diagonal, decides nothing.
    after = columns[max(map(columns.get_loc, names)) + 1 :]
    weight = weight_column(attributes, weight, apart, after)
    listed = apart.copy()
    if weight is not None:
        values = weights_of(attributes[weight][apart])
        listed[apart] = values != 0
    keys = np.where(listed, pair_keys(first, second, len(nodes.ids), directed), -1)
    keep = listed & ~pd.Series(keys).duplicated().to_numpy()
    counts = [len(table), *(rows.sum() for rows in (known, apart, listed, keep))]
    unknown, loops, zeros, parallel = -np.diff(counts)
    removed = {
        f"{plural(unknown, 'link')} to unknown nodes": unknown,
        f"{plural(zeros, 'row')} in which {quote(weight)} is 0": zeros,
        f"{plural(parallel, 'parallel link')} (merged)": parallel,
        plural(loops, "loop"): loops,
    }
    edges = Edges(found, attributes, weight, tuple(filter(removed.get, removed))).take(keep)
    if weight is not None:
        values = values[values != 0]
        if parallel:
            values = values.groupby(keys[listed], sort=False).sum(min_count=1)
        edges.attributes[weight] = values.to_numpy()
    return edges


def find_ends(ends: pd.DataFrame, nodes: NodeIds, noun: str, drop: bool) -> np.ndarray:
    """Return the places of the nodes in two columns.

    An unknown node gets -1 if its edges may `drop`, and it seems no slip.
    """
    found = nodes.find(ends.iloc[:, 0], ends.iloc[:, 1])
    lost = found < 0
    if not lost.any():
        return found
    unknown = lost[0] | lost[1]
    miss = near_miss(pd.concat([ends.iloc[rows, k] for k, rows in enumerate(lost)]), nodes.ids)
    remedy = f"Its ids are {listing(nodes.ids, 3)}. Add those nodes, or spell the ids alike"
    remedy += ', or pass unknown="drop".' if noun == "link" and not unknown.all() else "."
    if miss:
        remedy = f"{miss}, but ids must match exactly. Spell them alike in both tables."
    if miss or not drop or unknown.all():
        column = ends.iloc[:, lost[:, unknown.argmax()].argmax()].astype(object)
        refuse_rows(
            column.where(column.notna(), ""),
            unknown,
            "{count:,} of {total:,} {noun}s name a node that the node table lacks (first: "
            "{first}). {remedy}",
            noun=noun,
            remedy=remedy,
        )
    return found


def ends_table(ids: pd.Index, ends: np.ndarray) -> pd.DataFrame:
    """Return the ``source`` and ``target`` of some pairs, given by position among the `ids`."""
    return pd.DataFrame({"source": ids[ends[0]], "target": ids[ends[1]]})


def oriented(
    edges: pd.DataFrame, one_way: np.ndarray, asked: bool | None, ends: Sequence = ENDS
) -> tuple[pd.DataFrame, bool]:
    """Return edges that each state whether they are `one_way`, and whether to keep directions.

    If some are, and directions are `asked` for, the others get an arc each way.
    """
    if not one_way.any() or asked not in (None, True):
        return edges, False
    if asked is None and not one_way.all():
        raise DataError(
            f"It marks some links as directed and {(~one_way).sum():,} not. Pass directed=True "
            "for an arc each way along those, or directed=False to ignore all directions."
        )
    return both_ways(edges, ~one_way, ends), True


def both_ways(edges: pd.DataFrame, rows: np.ndarray, ends: Sequence = ENDS) -> pd.DataFrame:
    """Add the reverse of some `rows` to a table of edges."""
    back = edges[rows].rename(columns=dict(zip(ends, ends[::-1], strict=True)))
    return pd.concat([edges, back]) if len(back) else edges


def resolve_unobserved(
    table: pd.DataFrame | None, nodes: NodeIds, edges: Edges, directed: bool, ends: Sequence
) -> np.ndarray:
    """Return the positions of the unobserved pairs' sources and targets, as two rows."""
    if table is None:
        return np.empty((2, 0), np.int64)
    columns = check_frame(table, "unobserved pair table").columns
    ends = [name if name in columns else None for name in ends]
    hidden = resolve_edges(table, nodes, directed, ends, noun="unobserved pair").ends
    if (both := hidden[:, is_among(hidden, edges.ends, len(nodes.ids), directed)]).size:
        source, target = nodes.ids[both[:, 0]]
        raise DataError(
            f"{both.shape[1]:,} of the unobserved pairs are also links (first: {quote(source)} and "
            f"{quote(target)}). Take each out of one of the two tables."
        )
    return hidden


def is_among(pairs: np.ndarray | tuple, others: np.ndarray, n: int, directed: bool) -> np.ndarray:
    """Mark the `pairs` (columns) of `n` nodes that are also among the `others`."""
    own, theirs = (pair_keys(source, target, n, directed) for source, target in (pairs, others))
    return np.isin(own, theirs)


def distinct_pairs(pairs: np.ndarray, n: int, directed: bool) -> np.ndarray:
    """Return where each of the `pairs` (columns) of `n` nodes first comes, ordered by node."""
    return np.unique(pair_keys(pairs[0], pairs[1], n, directed), return_index=True)[1]


def weight_column(
    attributes: pd.DataFrame,
    given: Hashable,
    rows: np.ndarray | bool = True,
    after: Collection = (),
) -> Hashable:
    """Return the column of values, or None; `given` is its name, False for none, or None.

    A column that nobody named is refused if it could be the value and is 0 in some of the `rows`.
    Of the columns that have no name, only the first and the last of those `after` the ends could.
    """
    if given is False:
        return None
    if given is not None:
        return find_column(attributes.columns, "weight", given)
    if (usual := _usual(attributes)) is not None:
        return usual
    near = [*after][:1] + [*after][-1:]
    could = [name for name in attributes if isinstance(name, str) or name in near]
    for name, zeros in _zeros(attributes[could], rows):
        refuse_rows(
            attributes[name],
            zeros,
            "Column {name} is 0 in {count:,} of {total:,} rows (first: {first}). If it is the "
            "links' value, so that those rows are not links, pass weight={name}. If every row is a "
            "link, pass weight=False.",
        )
    return None


def weight_argument(attributes: pd.DataFrame, weight: Hashable) -> Hashable:
    """Return what must be passed as ``weight=`` to get that column, or none, from these edges."""
    if weight is None and (_usual(attributes) is not None or any(_zeros(attributes))):
        return False
    return weight


def weights_of(column: pd.Series) -> pd.Series:
    """Return a column of values as numbers. A missing one is that of an edge all the same."""
    values = numbers(column)
    missing = np.isnan(values)
    refuse_rows(
        column,
        np.isinf(values),
        "Column {name} has infinite values (first: {first}). Correct those, or pass weight=False.",
    )
    refuse_rows(
        column,
        missing & (0 in values),
        "Column {name} has zeros, which are not links, and also {count:,} empty cells (first: "
        "{first}), which may be either. Fill those in, or list their pairs as unobserved, or pass "
        "weight=False.",
    )
    whole = column.dtype.kind in "biu" and not missing.any()
    return pd.Series(column.to_numpy(np.int64) if whole else values, column.index)


def _usual(attributes: pd.DataFrame) -> Hashable:
    found = usual_columns(attributes.columns, "weight")
    if len(found) != 1:
        return None
    start = attributes[found[0]].dropna().iloc[:1000]
    has_number = start.dtype.kind == "O" and start.astype(str).str.match(r"\s*[-+]?\.?\d").any()
    return found[0] if start.dtype.kind in "biuf" or has_number else None


def _zeros(
    attributes: pd.DataFrame, rows: np.ndarray | bool = True
) -> Iterator[tuple[Hashable, np.ndarray]]:
    """Yield each column of zeros and positive numbers, and its zeros; but no ids or lengths."""
    for name, column in attributes.items():
        named = _NO_VALUE.fullmatch(str(name)) or has_usual_name(name, "distance")
        if column.dtype.kind in "biuf" and not named:
            values = column.to_numpy(float, na_value=np.nan)
            counts_rows = len(values) > 2 and (np.diff(values) == 1).all()
            zeros, signed = (values == 0) & rows, (values < 0).any()
            if zeros.any() and (values > 0).any() and not signed and not counts_rows:
                yield name, zeros
