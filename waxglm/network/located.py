"""The part of a network that spatial work uses, and its table of pairs."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from waxglm.errors import DataError, listing, quote
from waxglm.geometry.metrics import Given, distance_label, side_by_side
from waxglm.network.columns import nonnegative
from waxglm.network.edges import ENDS
from waxglm.network.modes import NodeIds
from waxglm.pairs.blocks import PairSet
from waxglm.pairs.values import PairValues

MAX_PAIR_ROWS = 20_000_000


@dataclass(frozen=True, eq=False)
class Located:
    """A network's located nodes and the edges between them.

    `axes` has our names for the coordinates, and `columns` the user's. `weight` names the values
    in `pairs`.
    """

    pairs: PairSet
    nodes: NodeIds
    attributes: pd.DataFrame
    axes: tuple[str, ...]
    columns: tuple[str, ...]
    left_out: tuple[str, ...]
    weight: Hashable
    pair_data: dict[str, PairValues]

    @classmethod
    def stacked(cls, parts: list["Located"], names: list) -> "Located":
        """Set networks with these `names` side by side, with the columns that they all have."""
        kinds = {
            (p.label, p.pairs.directed, p.pairs.is_two_mode): k
            for k, p in zip(names, parts, strict=True)
        }
        if len(kinds) > 1:
            raise DataError(
                f"The networks {listing(list(kinds.values())[:2])} differ in their metric, unit, "
                "direction or modes, so one formula would not mean the same in both. "
                "Build them alike."
            )
        first, sets = parts[0], [p.pairs for p in parts]
        starts = np.cumsum([0, *(s.n_nodes for s in sets)])

        def shifted(ends: Iterable) -> np.ndarray:
            return np.hstack(list(map(np.add, ends, starts)))

        linked = [p for p in parts if len(p.pairs.source)]
        weight = linked[0].weight if len({p.weight for p in linked}) == 1 else None
        source, target = shifted((s.source, s.target) for s in sets)
        pairs = PairSet(
            side_by_side([s.space for s in sets]),
            source,
            target,
            first.pairs.directed,
            shifted(s.hidden for s in sets),
            value=None if weight is None else np.concatenate([p.pairs.value for p in linked]),
            stack=tuple((s.n_nodes, s.first) for s in sets),
        )
        pair_data = {}
        for name, own in first.pair_data.items():
            if all(name in p.pair_data for p in parts):
                ordered = any(p.pair_data[name].ordered for p in parts)
                default = own.values[-1:]
                each = [p.pair_data[name].recast(p.pairs, ordered, default) for p in parts]
                values = pd.concat([*(e.values[:-1] for e in each), default], ignore_index=True)
                ends = shifted(e.ends for e in each)
                pair_data[name] = PairValues(ends, values, starts[-1], ordered)
        left_out = [
            f"{k}: {words}" for k, p in zip(names, parts, strict=True) for words in p.left_out
        ]
        if len(left_out) > 3:
            left_out[3:] = [f"{len(left_out) - 3:,} more such parts"]
        return replace(
            first,
            pairs=pairs,
            nodes=NodeIds(first.ids.append([p.ids for p in parts[1:]])),
            attributes=pd.concat([p.attributes for p in parts], join="inner"),
            left_out=tuple(left_out),
            weight=weight,
            pair_data=pair_data,
        )

    def measured_by(self, name: str) -> "Located":
        """Return the same network with the pair data `name` as its distance, and that as data."""
        pairs, n = self.pairs, len(self.ids)
        if name not in self.pair_data or n * n > 2 * MAX_PAIR_ROWS:
            raise DataError(
                f"On a network, distance={quote(name)} must name pair_data of at most "
                f"{MAX_PAIR_ROWS:,} pairs; it has {listing(self.pair_data) or 'none'}."
            )
        block, data, matrix = pairs.block(), dict(self.pair_data), np.zeros((n, n))
        values = check_distances(data.pop(name).at(*block.ends).rename(name))
        matrix[block.ends[::-1]] = values
        matrix[block.ends] = values
        distances = pd.Series(np.append(block.distance, 0))
        data["distance"] = PairValues(np.array(block.ends), distances, n, pairs.directed)
        pairs = replace(pairs, space=Given(matrix, "given", None))
        return replace(self, pairs=pairs, pair_data=data)

    @property
    def ids(self) -> pd.Index:
        """The nodes' ids."""
        return self.nodes.ids

    @property
    def names(self) -> np.ndarray:
        """What to call the nodes: their label or name if they have one, or else their id."""
        ids = np.asarray(self.ids, object)
        for name, column in self.attributes.items():
            if str(name).lower() in ("label", "name"):
                return np.where(column.isna(), ids, column)
        return ids

    @property
    def value_name(self) -> str | None:
        """What a formula calls the edges' value, if they have one."""
        name = self.weight if isinstance(self.weight, str) else "weight"
        return None if self.weight is None or name in ("distance", "edge") else name

    @property
    def variables(self) -> list[str]:
        """The columns of the table of pairs."""
        value = [self.value_name] if self.value_name else []
        return [*ENDS, "distance", "edge", *value, *self.pair_data, *self.pair_columns]

    @property
    def label(self) -> str:
        """The metric and the unit, in words."""
        return distance_label(self.pairs.space.metric, self.pairs.space.unit)

    @property
    def pair_columns(self) -> dict[str, tuple[Hashable, str]]:
        """Map each pair column that comes from a node attribute to (attribute, end)."""
        return {f"{name}_{end}": (name, end) for name in self.attributes for end in ENDS}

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
        wanted = self.variables if wanted is None else wanted
        columns = {end: self.ids[getattr(block, end)] for end in ENDS if end in wanted}
        columns |= {"distance": block.distance, "edge": block.linked.astype(np.int64)}
        if self.value_name and self.value_name in wanted:
            columns[self.value_name] = block.value
        columns |= {k: data.at(*block.ends) for k, data in self.pair_data.items() if k in wanted}
        for column, (name, end) in self.pair_columns.items():
            if column in wanted:
                columns[column] = self.attributes[name].array.take(getattr(block, end))
        frame = PairFrame(columns, copy=False)
        frame._origin = Origin(title, self, float(block.distance.sum()))
        return frame


def check_distances(column: pd.Series) -> np.ndarray:
    """Return a column of distances as floats; each must be a finite number of at least 0."""
    return nonnegative(
        column,
        "{count:,} of {total:,} distances in {name} are negative, infinite or blank (first: "
        "{first}). Correct or drop those rows.",
    )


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

    def __finalize__(
        self, other: pd.DataFrame, method: str | None = None, **options: object
    ) -> "PairFrame":
        super().__finalize__(other, method, **options)
        if method in ("merge", "concat"):
            parts = other.objs if method == "concat" else (other.left, other.right)
            self._origin = next((p._origin for p in parts if isinstance(p, PairFrame)), None)
        return self


def origin_of(frame: pd.DataFrame) -> dict:
    """Return what is known of the network behind a frame, if its distances are still that one's."""
    if not isinstance(frame, PairFrame) or frame._origin is None or "distance" not in frame:
        return {}
    title, located, total = frame._origin
    pairs = located.pairs
    modes = {"two_mode": True} if pairs.first else {}
    distance = pd.to_numeric(frame["distance"], errors="coerce")
    facts = {
        "label": located.label,
        "unit": pairs.space.unit,
        "directed": pairs.directed,
        "axes": located.columns,
        **modes,
    }
    if len(frame) == pairs.n_pairs and np.isclose(distance.sum(), total, 1e-9, 0):
        return facts | {"name": title, "left_out": located.left_out}
    if not set(ENDS) <= set(frame) or frame.empty:
        return {}
    rows = slice(None, None, len(frame) // 1000 + 1)
    sides = zip(located.nodes.sides, ENDS, strict=True)
    source, target = (side.get_indexer(frame[end].iloc[rows]) for side, end in sides)
    own = np.min([source, target]) >= 0 and np.allclose(
        distance.iloc[rows], pairs.space.distances(source, target + pairs.first), 1e-9, 0
    )
    return facts if own else modes
