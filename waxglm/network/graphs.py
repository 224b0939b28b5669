"""Graphs with attributes, from networkx or from a file, as the arguments of `Network`; and back."""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from waxglm.errors import DataError, quote
from waxglm.network.columns import column_of, find_column, numbers, set_aside
from waxglm.network.coordinates import axis_names, coordinate_columns, referenced
from waxglm.network.edges import ENDS, oriented, weight_argument, weight_column
from waxglm.network.modes import MODES
from waxglm.network.settings import RECORD, stated, stored_options

if TYPE_CHECKING:
    import networkx as nx

# The attributes in which a reader leaves the place where a program drew a node, and the direction
# that an edge states for itself.
DRAWING, ONE_WAY = ["drawing x", "drawing y"], "one way"


class Rows:
    """Nodes or edges, gathered one at a time into columns; `keys` name those that all have."""

    def __init__(self, keys: Iterable[str], rows: Iterable[tuple] = ()) -> None:
        self._keys: dict[str, list] = {key: [] for key in keys}
        self._columns: dict[Hashable, list] = defaultdict(list)
        self._count = 0
        for *ids, attributes in rows:
            self.add(ids, attributes)

    def add(self, ids: Iterable, attributes: Mapping) -> None:
        """Add one row."""
        for column, value in zip(self._keys.values(), ids, strict=True):
            column.append(value)
        for name, value in attributes.items():
            column = self._columns[name]
            if len(column) < self._count:
                column.extend([None] * (self._count - len(column)))
            column.append(value)
        self._count += 1

    def table(self) -> pd.DataFrame:
        """Return the keys, and then the attributes."""
        keys = pd.DataFrame({key: column_of(values) for key, values in self._keys.items()})
        columns = {
            name: column_of(values + [None] * (self._count - len(values)))
            for name, values in self._columns.items()
        }
        return keys.join(set_aside(pd.DataFrame(columns, keys.index), list(keys)))


@dataclass(frozen=True, eq=False)
class Graph:
    """Nodes with an ``id``, edges with a ``source`` and ``target``, and what the whole states."""

    nodes: pd.DataFrame
    edges: pd.DataFrame
    directed: bool
    attributes: dict

    @classmethod
    def of(cls, graph: "nx.Graph") -> Self:
        """Return the tables of a networkx graph."""
        import networkx as nx

        if not isinstance(graph, nx.Graph):
            raise DataError(f"Expected a networkx graph, not a {type(graph).__name__}.")
        node, edge = (graph.graph.get(f"{kind}_default") or {} for kind in ("node", "edge"))
        nodes = Rows(["id"], ((key, node | data) for key, data in graph.nodes.data()))
        edges = Rows(ENDS, ((*ends, edge | data) for *ends, data in graph.edges.data()))
        return cls(nodes.table(), edges.table(), graph.is_directed(), graph.graph)

    @property
    def is_ours(self) -> bool:
        """Whether it was made from a `Network`."""
        return RECORD in self.attributes or {"axes", "metric"} <= self.attributes.keys()

    def arguments(self, pos: str | Mapping | None, given: dict) -> dict:
        """Return the arguments of `Network`: those `given`, or else what the graph declares."""
        given = stated(**given)
        nodes, edges, stored = self.nodes, self.edges, self.attributes
        if not self.is_ours:
            nodes, edges = _without_blanks(nodes), _without_blanks(edges)
            if MODES in nodes and nodes[MODES].nunique() > 1:
                stored = stored | {"modes": MODES}
        nodes, axes = _with_positions(nodes, pos)
        options = stored_options(stored, nodes.columns, stated(coords=axes) | given)
        if not self.is_ours and not options.keys() & {"coords", "lon", "lat"}:
            nodes, options = _placed(nodes, stored.get("crs"), options)
        edges, options["directed"] = self._oriented(edges, given.get("directed"))
        arcs = options["directed"] and options.get("modes") and "directed" not in given
        if arcs and edges["source"].isin(edges["target"]).any():
            raise DataError(
                "Its arcs run both ways between two modes, and a two-mode network has each pair "
                "once. Pass directed=False to merge them, or keep the arcs of one way."
            )
        if "weight" not in given:
            options["weight"] = self._weight(edges.drop(columns=list(ENDS)))
        if isinstance(stored.get("unobserved"), str) and "unobserved" not in given:
            options["unobserved"] = _pairs_from_text(stored["unobserved"], nodes["id"])
        if options.get("coords") is not DRAWING:
            nodes = nodes.drop(columns=DRAWING, errors="ignore")
        keys = {"id": "id", "source": "source", "target": "target"}
        return options | keys | {"nodes": nodes, "edges": edges}

    def _oriented(self, edges: pd.DataFrame, asked: bool | None) -> tuple[pd.DataFrame, bool]:
        directed = self.directed
        if ONE_WAY in edges:
            one_way = edges[ONE_WAY].astype("boolean").fillna(directed).to_numpy(bool)
            edges, directed = oriented(edges.drop(columns=ONE_WAY), one_way, asked)
        if asked and not directed:
            raise DataError(
                "The graph is undirected, so its links have no direction to keep. Leave out "
                "directed=True, or use networkx's to_directed() for a link each way."
            )
        return edges, directed if asked is None else asked

    def _weight(self, attributes: pd.DataFrame) -> Hashable:
        """Return ``weight=``. Each edge of a graph is there, whatever its flags say."""
        if self.is_ours:
            try:
                weight = json.loads(self.attributes[RECORD])["weight"]
            except (KeyError, TypeError, ValueError):
                return False  # Version 0.2.0 knew no weights.
            return weight if weight in (None, False) or weight in list(attributes) else None
        weight = weight_column(attributes.select_dtypes(exclude=bool), None)
        return weight_argument(attributes, weight)


def to_graph(
    nodes: pd.DataFrame, edges: pd.DataFrame, unobserved: pd.DataFrame, settings: dict
) -> "nx.Graph":
    """Build a networkx graph from a network's tables; empty values are left off."""
    import networkx as nx

    options = edges.attrs[RECORD]["options"]
    weight = options["weight"]
    weight = weight if weight is None or weight is False else str(weight)
    pairs = [[str(node) for node in pair] for pair in unobserved.to_numpy(object)]
    # As JSON, a graph's attribute can hold these in any file format.
    stored = {RECORD: json.dumps({"weight": weight}), "unobserved": pairs and json.dumps(pairs)}
    graph = nx.DiGraph() if options["directed"] else nx.Graph()
    graph.graph.update({key: value for key, value in (settings | stored).items() if value})
    graph.add_nodes_from((row.pop("id"), row) for row in _records(nodes))
    graph.add_edges_from((row.pop("source"), row.pop("target"), row) for row in _records(edges))
    return graph


def _without_blanks(table: pd.DataFrame) -> pd.DataFrame:
    table = table.copy(deep=False)
    for name, column in table.items():
        if name not in ("id", *ENDS) and pd.api.types.infer_dtype(column) == "string":
            table[name] = column.mask(column.str.strip() == "")
    return table


def _with_positions(
    nodes: pd.DataFrame, pos: str | Mapping | None
) -> tuple[pd.DataFrame, list[str] | None]:
    """Return the nodes with a column for each axis of `pos`, and the names of those."""
    if isinstance(pos, Mapping):
        column = pd.Series([pos.get(node) for node in nodes["id"]], dtype=object, name="pos")
    elif pos is not None or (
        "pos" in nodes
        and any(np.ndim(value) == 1 for value in nodes["pos"])
        and not coordinate_columns(nodes)[0]
    ):
        column = nodes[find_column(nodes.columns, "pos", pos or "pos")]
        nodes = nodes.drop(columns=column.name)
    else:
        return nodes, None
    known = column[column.notna()]
    if not any(np.ndim(value) == 1 for value in known):
        raise DataError(f"{quote(column.name)} holds no sequences of coordinates for these nodes.")
    sizes = known.map(np.size)
    if len(odd := sizes.index[sizes != sizes.iloc[0]]):
        raise DataError(
            f"Node {quote(nodes['id'][odd[0]])} has {sizes[odd[0]]} coordinates in "
            f"{quote(column.name)}, but the first node has {sizes.iloc[0]}. Give all nodes the "
            "same number."
        )
    axes = axis_names(sizes.iloc[0])
    positions = pd.DataFrame([np.ravel(value) for value in known], known.index, axes)
    return set_aside(nodes, axes).join(positions), axes


def _placed(nodes: pd.DataFrame, crs: object, options: dict) -> tuple[pd.DataFrame, dict]:
    """Read planar coordinates in the system `crs`; if there are none at all, use a drawing's."""
    axes, in_degrees = coordinate_columns(nodes, options.get("metric"))
    if not any(nodes[axis].notna().any() for axis in axes):
        drawn = DRAWING[0] in nodes and nodes[DRAWING].nunique().max() > 1
        return nodes, options | {"coords": DRAWING if drawn else None}
    if not crs or in_degrees or len(axes) < 2:
        return nodes, options
    x, y = axes[:2]
    points = pd.DataFrame({"x": numbers(nodes[x]), "y": numbers(nodes[y])})
    points, unit = referenced(points, crs, options.get("metric"), options.get("unit"))
    named = {"lon": x, "lat": y} if "lon" in points else {}
    nodes = nodes.copy(deep=False)
    nodes[[x, y]] = points.to_numpy()
    return nodes, options | named | {"unit": unit}


def _pairs_from_text(text: str, ids: pd.Series) -> pd.DataFrame:
    nodes = {str(node): node for node in ids}
    try:
        # A subgraph keeps the attribute, but not all the nodes.
        rows = [(nodes[a], nodes[b]) for a, b in json.loads(text) if a in nodes and b in nodes]
    except (TypeError, ValueError):
        raise DataError(
            f"The graph's attribute 'unobserved' must list pairs of ids in JSON, as in "
            f'[["a", "b"]], but it is {text!r:.60}. Correct or rename it.'
        ) from None
    return pd.DataFrame(rows, columns=ENDS)


def _records(table: pd.DataFrame) -> list[dict]:
    return [
        {str(name): value for (name, value), known in zip(row.items(), mask, strict=True) if known}
        for row, mask in zip(table.to_dict("records"), table.notna().to_numpy(), strict=True)
    ]
