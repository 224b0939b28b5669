"""A network from GraphML, GML, node-link JSON or BRITE."""

import io
import json
import re
from collections.abc import Callable
from typing import Any
from xml.etree.ElementTree import fromstring

import pandas as pd

from waxglm.errors import DataError
from waxglm.network import graphs
from waxglm.network.network import Network
from waxglm.network.reading.opening import File, parsing

_BRITE_NODES = ["id", "x", "y", "indegree", "outdegree", "as", "type"]
_BRITE_LINKS = [
    "id",
    "source",
    "target",
    "length",
    "delay",
    "bandwidth",
    "as_from",
    "as_to",
    "type",
    "way",
]


def from_graph_file(file: File, options: dict) -> Network:
    """Read any of the `KINDS`."""
    with parsing(file.kind):
        graph, declared = KINDS[file.kind](file)
    graph.name = graph.name or file.title
    nodes, edges, axes = graphs.graph_tables(graph, options.pop("pos", None))
    options = graphs.graph_options(graph, nodes.columns, axes, options)
    # networkx merges nodes that share an id, and makes up those that only a link names.
    rows = pd.Index(nodes["id"], tupleize_cols=False).get_indexer(
        pd.Index(declared, tupleize_cols=False)
    )
    nodes = nodes.iloc[rows].reset_index(drop=True)
    options |= {"id": "id", "source": "source", "target": "target"}
    return Network(nodes, edges, **options).with_text_ids()


def _graphml(file: File) -> tuple[Any, list]:
    import networkx as nx

    data = file.data
    if (root := fromstring(data)).tag.endswith("gexf"):
        raise DataError("It is GEXF. Load it with networkx.read_gexf, for Network.from_networkx.")
    declared = [node.attrib["id"] for node in root.iterfind(".//{*}node")]
    return nx.read_graphml(io.BytesIO(data), force_multigraph=True), declared


def _gml(file: File) -> tuple[Any, list]:
    import networkx as nx

    # Unless it is told to expect them, networkx refuses a link that is written twice.
    text = re.sub(r"(?m)^\s*graph\s*\[", r"\g<0> multigraph 1 ", file.text(), count=1)
    # It would also read 3e+05 as 3, for lack of a point.
    text = re.sub(r'("[^"]*")|(?<![\w.])(\d+)(?=[eE][-+]?\d)', lambda m: m[1] or f"{m[2]}.0", text)
    graph = nx.parse_gml(text, label="id")
    graph.name = str(graph.name or graph.graph.get("label", ""))
    return graph, list(graph)


def _node_link(file: File) -> tuple[Any, list]:
    import networkx as nx

    data = json.loads(file.text())
    keys = [key for key in ("links", "edges") if isinstance(data, dict) and key in data]
    if len(keys) != 1 or "nodes" not in data:
        raise ValueError('it needs "nodes", and either "links" or "edges"')
    graph = nx.MultiDiGraph() if data.get("directed") is True else nx.MultiGraph()
    graph.graph.update(data.get("graph") or {})

    def key(value: Any) -> Any:
        return json.dumps(value) if isinstance(value, list) else value

    # Without ids, links count the nodes from 0.
    declared = [key(node.pop("id", k)) for k, node in enumerate(data["nodes"])]
    graph.add_nodes_from(zip(declared, data["nodes"], strict=True))
    for link in data[keys[0]]:
        graph.add_edges_from([(key(link.pop("source")), key(link.pop("target")), None, link)])
    return graph, declared


def _brite(file: File) -> tuple[Any, list]:
    import networkx as nx

    parts = re.split(r"(?m)^(Nodes|Edges):\s*\(\s*(\d+)\s*\).*", file.text().replace("\0", ""))
    if parts[1::3] != ["Nodes", "Edges"]:
        raise ValueError("it needs a section of Nodes and then one of Edges")
    tables = []
    for title, count, text, names in zip(
        parts[1::3], parts[2::3], parts[3::3], (_BRITE_NODES, _BRITE_LINKS), strict=True
    ):
        rows = [line.split()[: len(names)] for line in text.splitlines() if line.strip()]
        whole = [row for row in rows if len(row) == len(rows[0]) >= 3]
        if not len(rows) == len(whole) == int(count):
            raise ValueError(
                f"it announces {count} {title}, and has {len(whole)} whole lines of them"
            )
        table = pd.DataFrame(rows, columns=names[: len(rows[0]) if rows else 3])
        numbers = table.columns.difference(["id", "source", "target", "type", "way"])
        tables.append(table.assign(**{name: pd.to_numeric(table[name]) for name in numbers}))
    nodes, links = tables
    graph = nx.MultiDiGraph() if "D" in set(links.get("way", ())) else nx.MultiGraph()
    graph.add_nodes_from((row.pop("id"), row) for row in nodes.to_dict("records"))
    for row in links.drop(columns="id").to_dict("records"):
        ends = row.pop("source"), row.pop("target")
        both = graph.is_directed() and row.get("way") != "D"
        graph.add_edges_from((*each, None, row) for each in (ends, ends[::-1])[: 1 + both])
    return graph, nodes["id"].tolist()


KINDS: dict[str, Callable[[File], tuple[Any, list]]] = {
    "GraphML": _graphml,
    "GML": _gml,
    "node-link JSON": _node_link,
    "BRITE": _brite,
}
