"""Joining a table of links to the nodes."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from waxglm.errors import DataError, listing, plural, quote
from waxglm.network.columns import check_frame, find_column, first_row, set_aside
from waxglm.network.ids import near_miss, positions_of
from waxglm.pairs.blocks import pair_keys, renumbered


@dataclass(frozen=True, eq=False)
class Links:
    """Distinct links as node positions, with their other columns and what was removed."""

    source: np.ndarray
    target: np.ndarray
    attributes: pd.DataFrame
    loops: int = 0
    parallel: int = 0
    unknown: int = 0

    def among(self, keep: np.ndarray) -> "Links":
        """Return the links between the nodes `keep`."""
        source, target = renumbered(np.array([self.source, self.target]), keep)
        rows = self.attributes[keep[self.source] & keep[self.target]].reset_index(drop=True)
        return replace(self, source=source, target=target, attributes=rows)

    @property
    def removed(self) -> tuple[str, ...]:
        """What was removed, in words."""
        counts = {
            f"{plural(self.unknown, 'link')} to unknown nodes": self.unknown,
            f"{plural(self.parallel, 'parallel link')} (merged)": self.parallel,
            plural(self.loops, "loop"): self.loops,
        }
        return tuple(words for words, count in counts.items() if count)


def resolve_links(
    edges: pd.DataFrame,
    ids: pd.Index,
    directed: bool,
    source: Hashable,
    target: Hashable,
    noun: str = "link",
    drop: bool = False,
) -> Links:
    """Join the links to the nodes, drop loops, and keep the first of parallel links."""
    columns = check_frame(edges, f"{noun} table").columns
    names = [find_column(columns, "source", source), find_column(columns, "target", target)]
    if None in names or names[0] == names[1]:
        raise DataError(
            f"The {noun} table needs a column for each end, such as 'source' and 'target', but "
            f"has {listing(columns) or 'no columns'}. Name them with source= and target=."
        )
    columns = [edges[name] for name in names]
    alike = columns[0].dtype == columns[1].dtype  # Then one look-up serves both.
    found = [
        positions_of(c, ids)
        for c in ([pd.concat(columns, ignore_index=True)] if alike else columns)
    ]
    first, second = np.concatenate(found, dtype=np.int64).reshape(2, -1)
    known = (first >= 0) & (second >= 0)
    if not known.all():
        _refuse_unknown(edges[names], np.array([first, second]) < 0, ids, noun, drop)
    apart = known & (first != second)
    keys = np.where(apart, pair_keys(first, second, len(ids), directed), -1)
    keep = apart & ~_repeats(keys)
    attributes = pd.DataFrame(edges.drop(columns=names)[keep]).reset_index(drop=True)
    counts = -np.diff([len(edges), known.sum(), apart.sum(), keep.sum()])
    unknown, loops, parallel = counts.tolist()
    attributes = set_aside(attributes, ["source", "target"])
    return Links(first[keep], second[keep], attributes, loops, parallel, unknown)


def resolve_unobserved(
    table: pd.DataFrame | None, ids: pd.Index, links: Links, directed: bool, ends: Sequence
) -> np.ndarray:
    """Return the positions of the unobserved pairs' sources and targets, as two rows."""
    if table is None:
        return np.empty((2, 0), np.int64)
    columns = check_frame(table, "unobserved pair table").columns
    source, target = (name if name in columns else None for name in ends)
    pairs = resolve_links(table, ids, directed, source, target, "unobserved pair")
    own, linked = (pair_keys(e.source, e.target, len(ids), directed) for e in (pairs, links))
    if (both := np.flatnonzero(np.isin(own, linked))).size:
        raise DataError(
            f"{len(both):,} of the unobserved pairs are also links (first: "
            f"{quote(ids[pairs.source[both[0]]])} and {quote(ids[pairs.target[both[0]]])}). "
            "Take each out of one of the two tables."
        )
    return np.array([pairs.source, pairs.target])


def _repeats(keys: np.ndarray) -> np.ndarray:
    """Mark all but the first of equal keys. Sorting finds which repeat faster than hashing all."""
    ordered, marks = np.sort(keys), np.zeros(len(keys), bool)
    rows = np.flatnonzero(pd.Index(keys).isin(ordered[1:][ordered[1:] == ordered[:-1]]))
    marks[rows] = pd.Index(keys[rows]).duplicated()
    return marks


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
    raise DataError(
        f"{unknown.sum():,} of {len(ends):,} {noun}s name a node that the node table lacks "
        f"(first: {first_row(column.where(column.notna(), ''), unknown)}). {remedy}"
    )


def hide(
    hidden: np.ndarray, was_directed: bool, ends: np.ndarray, n: int, directed: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `hidden` pairs for a network of either kind, and the new links outside them."""
    hidden = hidden if was_directed else np.hstack([hidden, hidden[::-1]])
    keys = pair_keys(hidden[0], hidden[1], n, directed)
    seen = ~np.isin(pair_keys(ends[0], ends[1], n, directed), keys)
    return hidden[:, np.unique(keys, return_index=True)[1]], ends[:, seen]
