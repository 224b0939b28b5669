"""Node and link tables from networkx graphs, and back."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from waxglm.errors import DataError, quote
from waxglm.geometry.metrics import GEOGRAPHIC_METRICS, PLANAR_METRICS
from waxglm.network.columns import find_column, set_aside
from waxglm.network.tables import axis_names


def graph_tables(
    graph: Any, pos: str | Mapping | None
) -> tuple[pd.DataFrame, pd.DataFrame, list[str] | None]:
    """Return a graph's node and link tables, and the columns that were made from `pos`."""
    import networkx as nx

    if not isinstance(graph, nx.Graph):
        raise DataError(f"Expected a networkx graph, not a {type(graph).__name__}.")
    nodes = _table(["id"], list(graph.nodes(data=True)), graph.graph.get("node_default"))
    edges = _table(
        ["source", "target"], list(graph.edges(data=True)), graph.graph.get("edge_default")
    )
    if isinstance(pos, Mapping):
        column = pd.Series([pos.get(node) for node in graph], dtype=object, name="pos")
    elif pos is not None:
        column = nodes.pop(find_column(nodes.columns, "pos", pos))
    elif "pos" in nodes.columns and not any(find_column(nodes, role) for role in ("x", "lon")):
        if not any(np.ndim(value) == 1 for value in nodes["pos"]):
            return nodes, edges, None
        column = nodes.pop("pos")
    else:
        return nodes, edges, None
    positions = _positions(column, nodes["id"])
    axes = list(positions.columns)
    return set_aside(nodes, axes).join(positions), edges, axes


def graph_options(graph: Any, columns: pd.Index, axes: list[str] | None, given: dict) -> dict:
    """Complete the options that were `given` with what the graph records about itself."""
    stored = graph.graph
    options = {"directed": graph.is_directed(), "coords": axes}
    options |= stored_options(stored | ({"axes": None} if axes else {}), columns, given)
    if isinstance(stored.get("unobserved"), str) and given.get("unobserved") is None:
        options["unobserved"] = _pairs_from_text(stored["unobserved"], graph)
    if given.get("directed") and not graph.is_directed():
        raise DataError(
            "The graph is undirected, so its links have no direction to keep. Leave out "
            "directed=True, or pass graph.to_directed() for a link each way."
        )
    return options


def stored_options(stored: Mapping, columns: pd.Index, given: dict) -> dict:
    """Complete the options that were `given` with a saved name, metric, unit and axes."""
    given = {key: value for key, value in given.items() if value is not None}
    options = {"name": stored.get("name") or None}
    saved = str(stored.get("axes")).split()
    if set(saved) <= set(columns) and not given.keys() & {"lon", "lat", "metric"}:
        options["coords"] = saved
    metric, unit = stored.get("metric"), stored.get("unit")
    if metric in PLANAR_METRICS + GEOGRAPHIC_METRICS and given.get("metric", metric) == metric:
        options |= {"metric": metric, "unit": unit}
        if metric in PLANAR_METRICS and unit and given.get("unit", unit) != unit:
            raise DataError(
                f"The coordinates are in {unit}, and unit={given['unit']!r} would only rename "
                "that. Leave it out, or rescale the coordinates."
            )
    return options | given


def to_graph(nodes: pd.DataFrame, edges: pd.DataFrame, directed: bool, **attributes: Any) -> Any:
    """Build a networkx graph; empty values are left off the nodes and links."""
    import networkx as nx

    graph = nx.DiGraph() if directed else nx.Graph()
    graph.graph.update({key: value for key, value in attributes.items() if value is not None})
    graph.add_nodes_from((row.pop("id"), row) for row in _records(nodes))
    graph.add_edges_from((row.pop("source"), row.pop("target"), row) for row in _records(edges))
    return graph


def pairs_as_text(pairs: pd.DataFrame) -> str | None:
    """Return pairs of ids as JSON, which a graph's attribute can hold in any file format."""
    rows = [[str(node) for node in pair] for pair in pairs.to_numpy(object)]
    return json.dumps(rows) if rows else None


def _pairs_from_text(text: str, graph: Any) -> pd.DataFrame:
    nodes = {str(node): node for node in graph}
    try:
        # A subgraph keeps the attribute, but not all the nodes.
        rows = [(nodes[a], nodes[b]) for a, b in json.loads(text) if a in nodes and b in nodes]
    except (TypeError, ValueError):
        raise DataError(
            f"The graph's attribute 'unobserved' must list pairs of ids in JSON, as in "
            f'[["a", "b"]], but it is {text!r:.60}. Correct or rename it.'
        ) from None
    return pd.DataFrame(rows, columns=["source", "target"])


def _table(keys: list[str], rows: list[tuple], defaults: dict | None) -> pd.DataFrame:
    attributes = pd.DataFrame([(defaults or {}) | row[-1] for row in rows], index=range(len(rows)))
    table = pd.DataFrame({key: [row[k] for row in rows] for k, key in enumerate(keys)})
    return table.join(set_aside(attributes, keys))


def _positions(column: pd.Series, ids: pd.Series) -> pd.DataFrame:
    known = column[column.notna()]
    if not any(np.ndim(value) == 1 for value in known):
        raise DataError(f"{quote(column.name)} holds no sequences of coordinates for these nodes.")
    sizes = known.map(np.size)
    odd = sizes.index[sizes != sizes.iloc[0]]
    if len(odd):
        raise DataError(
            f"Node {quote(ids[odd[0]])} has {sizes[odd[0]]} coordinates in {quote(column.name)}, "
            f"but the first node has {sizes.iloc[0]}. Give all nodes the same number."
        )
    rows = [np.ravel(value) for value in known]
    return pd.DataFrame(rows, index=known.index, columns=axis_names(sizes.iloc[0]))


def _records(table: pd.DataFrame) -> list[dict]:
    return [
        {str(name): value for (name, value), known in zip(row.items(), mask, strict=True) if known}
        for row, mask in zip(table.to_dict("records"), table.notna().to_numpy(), strict=True)
    ]
