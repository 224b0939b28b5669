"""Reading a table of links: the nodes at their ends, and the column of their values."""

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
class Links:
    """Distinct links as node positions, with their other columns and what was removed.

    `weight` names the column of their values, if there is one.
    """

    source: np.ndarray
    target: np.ndarray
    attributes: pd.DataFrame
    weight: Hashable = None
    removed: tuple[str, ...] = ()

    def among(self, keep: np.ndarray) -> "Links":
        """Return the links between the nodes `keep`."""
        source, target = renumbered(np.array([self.source, self.target]), keep)
        inside = self.take(keep[self.source] & keep[self.target])
        return replace(inside, source=source, target=target)

    @property
    def values(self) -> np.ndarray | None:
        """The links' values, if they have any."""
        return None if self.weight is None else self.attributes[self.weight].to_numpy()

    def take(self, rows: np.ndarray) -> "Links":
        """Return the links where `rows` is true."""
        attributes = self.attributes[rows].reset_index(drop=True)
        return replace(
            self, source=self.source[rows], target=self.target[rows], attributes=attributes
        )


def resolve_links(
    edges: pd.DataFrame,
    nodes: NodeIds,
    directed: bool,
    ends: Sequence[Hashable],
    weight: Hashable = False,
    noun: str = "link",
    drop: bool = False,
) -> Links:
    """Join the links to the nodes, drop loops and zeros, and merge parallel links."""
    columns = check_frame(edges, f"{noun} table").columns
    names = [find_column(columns, role, name) for role, name in zip(ENDS, ends, strict=True)]
    if None in names or names[0] == names[1]:
        raise DataError(
            f"The {noun} table needs a column for each end, such as 'source' and 'target', but "
            f"has {listing(columns) or 'no columns'}. Name them with source= and target=."
        )
    first, second = find_ends(edges[names], nodes, noun, drop)
    known = (first >= 0) & (second >= 0)
    apart = listed = known & (first != second)
    attributes = set_aside(pd.DataFrame(edges.drop(columns=names)), ENDS)
    attributes.attrs = {}
    # A zero on a loop, as on a table's diagonal, decides nothing.
    after = columns[max(map(columns.get_loc, names)) + 1 :]
    weight = weight_column(attributes, weight, apart, after)
    if weight is not None:
        values = weights_of(attributes[weight][apart])
        listed = apart.copy()
        listed[apart] = values != 0
    keys = np.where(listed, pair_keys(first, second, len(nodes.ids), directed), -1)
    keep = listed & ~pd.Series(keys).duplicated().to_numpy()
    attributes = attributes[keep].reset_index(drop=True)
    if weight is not None:
        values = values[listed[apart]]
        if len(values) > len(attributes):
            values = values.groupby(keys[listed], sort=False).sum(min_count=1)
        attributes[weight] = values.to_numpy()
    counts = -np.diff([len(edges), *(rows.sum() for rows in (known, apart, listed, keep))])
    unknown, loops, zeros, parallel = counts.tolist()
    removed = {
        f"{plural(unknown, 'link')} to unknown nodes": unknown,
        f"{plural(zeros, 'row')} in which {quote(weight)} is 0": zeros,
        f"{plural(parallel, 'parallel link')} (merged)": parallel,
        plural(loops, "loop"): loops,
    }
    words = tuple(words for words, count in removed.items() if count)
    return Links(first[keep], second[keep], attributes, weight, words)


def find_ends(ends: pd.DataFrame, nodes: NodeIds, noun: str, drop: bool) -> np.ndarray:
    """Return the places of the nodes in two columns; -1 for unknown ones, if those may `drop`."""
    found = nodes.find(ends.iloc[:, 0], ends.iloc[:, 1])
    if found.min(initial=0) < 0:
        _refuse_unknown(ends, found < 0, nodes.ids, noun, drop)
    return found


def stated_direction(one_way: np.ndarray, directed: bool | None) -> bool:
    """Return the direction as asked, or else as all the links state it."""
    if directed is None and one_way.any() and not one_way.all():
        raise DataError(
            f"It marks some links as directed and {(~one_way).sum():,} not. Pass directed=True "
            "for an arc each way along those, or directed=False to ignore all directions."
        )
    return bool(one_way.any()) if directed is None else directed


def both_ways(edges: pd.DataFrame, rows: np.ndarray, ends: Sequence = ENDS) -> pd.DataFrame:
    """Add the reverse of some `rows` to a table of links."""
    back = edges[rows].rename(columns=dict(zip(ends, ends[::-1], strict=True)))
    return pd.concat([edges, back]) if len(back) else edges


def resolve_unobserved(
    table: pd.DataFrame | None, nodes: NodeIds, links: Links, directed: bool, ends: Sequence
) -> np.ndarray:
    """Return the positions of the unobserved pairs' sources and targets, as two rows."""
    if table is None:
        return np.empty((2, 0), np.int64)
    columns = check_frame(table, "unobserved pair table").columns
    ends = [name if name in columns else None for name in ends]
    pairs = resolve_links(table, nodes, directed, ends, noun="unobserved pair")
    ids = nodes.ids
    own, linked = (pair_keys(e.source, e.target, len(ids), directed) for e in (pairs, links))
    if (both := np.flatnonzero(np.isin(own, linked))).size:
        raise DataError(
            f"{len(both):,} of the unobserved pairs are also links (first: "
            f"{quote(ids[pairs.source[both[0]]])} and {quote(ids[pairs.target[both[0]]])}). "
            "Take each out of one of the two tables."
        )
    return np.array([pairs.source, pairs.target])


def _refuse_unknown(
    ends: pd.DataFrame, lost: np.ndarray, ids: pd.Index, noun: str, drop: bool
) -> None:
    """Raise for links to unknown nodes, unless they may be dropped and seem no slip."""
    unknown = lost[0] | lost[1]
    miss = near_miss(pd.concat([ends.iloc[rows, k] for k, rows in enumerate(lost)]), ids)
    if drop and not miss and not unknown.all():
        return
    remedy = f"Its ids are {listing(ids, 3)}. Add those nodes, or spell the ids alike"
    remedy += ', or pass unknown="drop".' if noun == "link" and not unknown.all() else "."
    if miss:
        remedy = f"{miss}, but ids must match exactly. Spell them alike in both tables."
    column = ends.iloc[:, np.argmax(lost[:, np.argmax(unknown)])].astype(object)
    refuse_rows(
        column.where(column.notna(), ""),
        unknown,
        "{count:,} of {total:,} {noun}s name a node that the node table lacks (first: {first}). "
        "{remedy}",
        noun=noun,
        remedy=remedy,
    )


def hide(
    hidden: np.ndarray, was_directed: bool, ends: np.ndarray, n: int, directed: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `hidden` pairs for a network of either kind, and which new links are not."""
    hidden = hidden if was_directed else np.hstack([hidden, hidden[::-1]])
    keys = pair_keys(hidden[0], hidden[1], n, directed)
    seen = ~np.isin(pair_keys(ends[0], ends[1], n, directed), keys)
    return hidden[:, np.unique(keys, return_index=True)[1]], seen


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
    """Return what must be passed as ``weight=`` to get that column, or none, from these links."""
    if weight is None and (_usual(attributes) is not None or any(_zeros(attributes))):
        return False
    return weight


def weights_of(column: pd.Series) -> pd.Series:
    """Return a column of values as numbers. A missing one is that of a link all the same."""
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
    return found[0] if start.dtype.kind in "biuf" or _has_number(start) else None


def _has_number(texts: pd.Series) -> bool:
    return texts.dtype.kind == "O" and texts.astype(str).str.match(r"\s*[-+]?\.?\d").any()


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
