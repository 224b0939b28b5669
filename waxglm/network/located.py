"""The part of a network that spatial work uses, and its table of pairs."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from waxglm.errors import DataError, listing, plural
from waxglm.geometry.metrics import distance_label
from waxglm.pairs.blocks import PairSet, renumbered

MAX_PAIR_ROWS = 20_000_000


@dataclass(frozen=True, eq=False)
class Located:
    """A network's located nodes and the links between them.

    `axes` has our names for the coordinates, and `columns` the user's.
    """

    pairs: PairSet
    ids: pd.Index
    attributes: pd.DataFrame
    axes: tuple[str, ...]
    columns: tuple[str, ...]
    left_out: tuple[str, ...]

    @classmethod
    def of(
        cls,
        whole: PairSet,
        keep: np.ndarray,
        ids: pd.Index,
        attributes: pd.DataFrame,
        axes: tuple[str, ...],
        columns: tuple[str, ...],
        removed: tuple[str, ...],
    ) -> "Located":
        """Cut a network down to the nodes `keep`; `removed` is what it had lost already."""
        pairs = whole
        if not keep.all():
            source, target = renumbered(np.array([whole.source, whole.target]), keep)
            hidden = renumbered(whole.hidden, keep)
            space = whole.space.take(np.flatnonzero(keep))
            pairs = PairSet(space, source, target, whole.directed, hidden)
            lost = plural(len(whole.source) - len(source), "link")
            removed = (
                f"{(~keep).sum():,} of {len(keep):,} nodes for lack of a position "
                f"({listing(ids[~keep], 5)}), and their {lost}",
                *removed,
            )
        removed += (plural(pairs.hidden.shape[1], "unobserved pair"),) * bool(pairs.hidden.size)
        return cls(pairs, ids[keep], attributes[keep], axes, columns, removed)

    @property
    def label(self) -> str:
        """The metric and the unit, in words."""
        return distance_label(self.pairs.space.metric, self.pairs.space.unit)

    @property
    def pair_columns(self) -> dict[str, tuple[Hashable, str]]:
        """Map each pair column that comes from a node attribute to (attribute, end)."""
        ends = ("source", "target")
        return {f"{name}_{end}": (name, end) for name in self.attributes for end in ends}

    def frame(self, title: str | None, wanted: Collection[str] | None = None) -> pd.DataFrame:
        """Return a row for every pair.

        Besides ``distance`` and ``edge``, it has only the `wanted` columns; by default all.
        """
        count = self.pairs.n_pairs
        if count > MAX_PAIR_ROWS:
            raise DataError(
                f"{len(self.ids):,} nodes make {count:,} pairs, and pairs() stops at "
                f"{MAX_PAIR_ROWS:,} rows. Pass the network itself, as in "
                'glm("edge ~ distance", net): that needs no table of pairs.'
            )
        block = self.pairs.block()
        wanted = ["source", "target", *self.pair_columns] if wanted is None else wanted
        columns = {
            end: self.ids[getattr(block, end)] for end in ("source", "target") if end in wanted
        }
        columns |= {"distance": block.distance, "edge": block.linked.astype(np.int64)}
        for column, (name, end) in self.pair_columns.items():
            if column in wanted:
                columns[column] = self.attributes[name].array.take(getattr(block, end))
        frame = PairFrame(columns, copy=False)
        frame._origin = Origin(title, self, float(block.distance.sum()))
        return frame


class Origin(NamedTuple):
    """The network that a table of pairs came from, and the sum of its distances."""

    title: str | None
    located: Located
    total: float


class PairFrame(pd.DataFrame):
    """A table of pairs that remembers its network, also through a merge, as ``attrs`` would not."""

    _metadata = ["_origin"]  # noqa: RUF012
    _origin: Origin | None = None

    @property
    def _constructor(self) -> type:
        return PairFrame

    def __finalize__(self, other: Any, method: str | None = None, **options: Any) -> "PairFrame":
        super().__finalize__(other, method, **options)
        if method in ("merge", "concat"):
            parts = other.objs if method == "concat" else (other.left, other.right)
            self._origin = next((p._origin for p in parts if isinstance(p, PairFrame)), None)
        return self


def origin_of(frame: pd.DataFrame) -> dict:
    """Return what is known of the network behind a frame, if its distances are still that one's."""
    if not isinstance(frame, PairFrame) or frame._origin is None or "distance" not in frame:
        return {}
    (title, located, total), pairs = frame._origin, frame._origin.located.pairs
    distance = pd.to_numeric(frame["distance"], errors="coerce")
    facts: dict = {"label": located.label, "unit": pairs.space.unit, "directed": pairs.directed}
    facts["axes"] = located.columns
    if len(frame) == pairs.n_pairs and np.isclose(distance.sum(), total, 1e-9, 0):
        return facts | {"name": title, "left_out": located.left_out}
    if not {"source", "target"} <= set(frame.columns):
        return {}
    rows = slice(None, None, len(frame) // 1000 + 1)
    ends = np.array(
        [located.ids.get_indexer(frame[end].iloc[rows]) for end in ("source", "target")]
    )
    own = (ends >= 0).all() and np.allclose(
        distance.iloc[rows], pairs.space.distances(*ends), 1e-9, 0
    )
    return facts if own else {}
