"""Node and link tables from networkx graphs, and back."""

from typing import Any

import numpy as np
import pandas as pd

from waxglm.errors import DataError, quote
from waxglm.network.tables import axis_names, set_aside


def graph_tables(graph: Any, pos: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the nodes (with `id`) and links (with `source`, `target`) of a networkx graph."""
    import networkx as nx

    if not isinstance(graph, nx.Graph):
        raise DataError(f"Expected a networkx graph, not a {type(graph).__name__}.")
    nodes = _table(["id"], list(graph.nodes(data=True)), graph.graph.get("node_default"))
    edges = _table(
        ["source", "target"], list(graph.edges(data=True)), graph.graph.get("edge_default")
    )
    if pos in nodes.columns and any(np.ndim(value) == 1 for value in nodes[pos]):
        positions = _positions(nodes[pos], nodes["id"])
        nodes = set_aside(nodes.drop(columns=pos), list(positions.columns)).join(positions)
    return nodes, edges


def to_graph(nodes: pd.DataFrame, edges: pd.DataFrame, directed: bool, **attributes: Any) -> Any:
    """Build a networkx graph; empty values are left off the nodes and links."""
    import networkx as nx

    graph = nx.DiGraph() if directed else nx.Graph()
    graph.graph.update({key: value for key, value in attributes.items() if value is not None})
    graph.add_nodes_from((row.pop("id"), row) for row in _records(nodes))
    graph.add_edges_from((row.pop("source"), row.pop("target"), row) for row in _records(edges))
    return graph


def _table(keys: list[str], rows: list[tuple], defaults: dict | None) -> pd.DataFrame:
    attributes = pd.DataFrame([(defaults or {}) | row[-1] for row in rows], index=range(len(rows)))
    table = pd.DataFrame({key: [row[k] for row in rows] for k, key in enumerate(keys)})
    return table.join(set_aside(attributes, keys))


def _positions(column: pd.Series, ids: pd.Series) -> pd.DataFrame:
    known = column[column.notna()]
    sizes = known.map(np.size)
    odd = sizes.index[sizes != sizes.iloc[0]]
    if len(odd):
        raise DataError(
            f"Node {quote(ids[odd[0]])} has {sizes[odd[0]]} coordinates in {quote(column.name)}, "
            f"but the first node has {sizes.iloc[0]}. Give all nodes the same number."
        )
    rows = [list(value) for value in known]
    return pd.DataFrame(rows, index=known.index, columns=axis_names(sizes.iloc[0]))


def _records(table: pd.DataFrame) -> list[dict]:
    return [
        {name: value for (name, value), known in zip(row.items(), mask, strict=True) if known}
        for row, mask in zip(table.to_dict("records"), table.notna().to_numpy(), strict=True)
    ]
