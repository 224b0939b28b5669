"""Two-mode networks, in which only a node of one kind and a node of the other make a pair."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from waxglm.errors import DataError, listing, quote
from waxglm.network.columns import check_frame, find_column, refuse_rows
from waxglm.network.ids import positions_of
from waxglm.network.tables import split_ids, text_ids

MODES = "bipartite"


class NodeIds(NamedTuple):
    """The ids of the nodes. If there are two modes, the `first` so many are the sources'."""

    ids: pd.Index
    first: int = 0

    @property
    def sides(self) -> tuple[pd.Index, pd.Index]:
        """The ids that a pair's source can have, and those that its target can."""
        if not self.first:
            return self.ids, self.ids
        # Under pandas 2.2, a slice would inherit that the whole has an id twice.
        low, high = np.split(np.arange(len(self.ids)), [self.first])
        return self.ids.take(low), self.ids.take(high)

    @property
    def overlap(self) -> bool:
        """Whether the two modes share an id."""
        return bool(self.first) and not self.ids.is_unique

    @property
    def labels(self) -> pd.Index:
        """An index for a table with a row for each node; with its mode, if ids overlap."""
        if not self.overlap:
            return self.ids.rename("node")
        modes = 1 * (np.arange(len(self.ids)) >= self.first)
        return pd.MultiIndex.from_arrays([modes, self.ids], names=["mode", "node"])

    def find(self, source: pd.Series, target: pd.Series) -> np.ndarray:
        """Return the places of the nodes at both ends (rows) of some pairs; -1 if unknown."""
        if self.overlap:
            low, high = map(positions_of, (source, target), self.sides)
            return np.array([low, np.where(high < 0, -1, high + self.first)], np.int64)
        alike = source.dtype == target.dtype  # Then one look-up serves both.
        columns = [pd.concat([source, target], ignore_index=True)] if alike else [source, target]
        found = np.concatenate([positions_of(c, self.ids) for c in columns], dtype=np.int64)
        found = found.reshape(2, -1)
        if self.first:
            known = (found >= 0).all(axis=0)
            refuse_rows(
                source,
                known & ((found[0] < self.first) == (found[1] < self.first)),
                "{count:,} of {total:,} pairs have two nodes of one mode (first: {first}), which "
                "cannot link. Drop them.",
            )
            found = np.where(known, np.sort(found, axis=0), found)
        return found

    def among(self, keep: np.ndarray) -> "NodeIds":
        """Return the nodes `keep`."""
        first = int(keep[: self.first].sum())
        if self.first and not 0 < first < keep.sum():
            raise DataError("All the nodes left are of one mode, so they make no pairs. Keep both.")
        return NodeIds(self.ids[keep], first)

    def as_text(self) -> "NodeIds":
        """Return the same ids as text."""
        if not self.first:
            return NodeIds(text_ids(self.ids))
        low, high = map(text_ids, self.sides)
        return NodeIds(low.append(high), self.first)


def split_modes(
    nodes: pd.DataFrame, ids: Hashable, modes: Hashable
) -> tuple[NodeIds, pd.DataFrame]:
    """Return the ids and the other columns, sorted by the column `modes` if there is one."""
    if modes is None:
        index, columns = split_ids(nodes, ids)
        return NodeIds(index), columns
    column = nodes[find_column(check_frame(nodes, "node table").columns, "modes", modes)]
    codes, kinds = pd.factorize(column, sort=True)
    if len(kinds) != 2 or column.hasnans:
        raise DataError(
            f"A two-mode network needs one of two values in {quote(modes)} at every node, but it "
            f"has {listing(column.unique())}. Mark the sources with 0 and the targets with 1."
        )
    (low, sources), (high, targets) = (split_ids(nodes[codes == k], ids) for k in (0, 1))
    return NodeIds(low.append(high), len(low)), pd.concat([sources, targets])
