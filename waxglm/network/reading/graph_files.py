"""A network from a file that holds a whole graph."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from xml.etree.ElementTree import Element, iterparse

import numpy as np
import pandas as pd

from waxglm.errors import DataError, warn
from waxglm.network.coordinates import coordinate_columns
from waxglm.network.edges import ENDS, oriented, weight_argument
from waxglm.network.graphs import DRAWING, ONE_WAY, Graph, Rows
from waxglm.network.modes import MODES
from waxglm.network.network import Network
from waxglm.network.reading.opening import File, parsing
from waxglm.network.settings import RECORD

_BRITE = {
    "Nodes": "id x y indegree outdegree as type",
    "Edges": "id source target length delay bandwidth as_from as_to type way",
}
_FLAGS = {"true": True, "1": True, "false": False, "0": False}
_TYPES: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(["int", "integer", "long"], int),
    **dict.fromkeys(["float", "double"], float),
    "boolean": lambda text: _FLAGS[text.strip().lower()],
}


def from_graph_file(file: File, options: dict) -> Network:
    """Read any of the `KINDS`."""
    with parsing(file.kind):
        graph = KINDS[file.kind](file)
    graph.attributes["name"] = graph.attributes.get("name") or file.title
    if file.kind == "BRITE":
        options = {"weight": False} | options
    return Network(**graph.arguments(options.pop("pos", None), options)).with_text_ids()


def _not_plain(what: str) -> DataError:
    return DataError(f"It holds {what}. Save one plain graph, with no groups.")


def _drawn(attributes: dict, place: object) -> dict:
    """Add to a node's attributes the x and y of its `place` in a drawing, if it has one."""
    if isinstance(place, dict):
        attributes.update(zip(DRAWING, (place.get("x"), place.get("y")), strict=True))
    return attributes


def _gml(file: File) -> Graph:
    import networkx as nx

    # networkx would read 3e+05 as 3, refuse NaN and bare words, and forget which end is which.
    mends = {
        r'"[^"]*"': r"\g<0>",
        r"(?<![\w.])\d+(?=[eE][-+]?\d)": r"\g<0>.0",
        r"(?<=\s)(?i:nan)\b": "NAN",
        r"(?<=\bCreator )[A-Za-z].*": '""',
        r"\bdirected\b": "one_way",
        r"(?<!\w)graph\s*\[": "graph [ multigraph 1 directed 1 ",
    }
    pattern, templates = "|".join(f"({each})" for each in mends), ["", *mends.values()]
    text = re.sub(
        pattern, lambda m: templates[m.lastindex or 0].replace(r"\g<0>", m[0]), file.text()
    )
    if text.count("graph [ multigraph 1 directed 1 ") > 1:
        raise DataError("It holds nested or several graphs. Save one plain graph.")
    graph = nx.parse_gml(text, label="id")
    for _, node in graph.nodes.data():
        _drawn(node, node.pop("graphics", None))
        node.pop("LabelGraphics", None)
        if node.get("isGroup"):
            raise _not_plain("nested graphs")
    graph.name = str(graph.name or graph.graph.get("label", ""))
    found, directed = Graph.of(graph), bool(graph.graph.pop("one_way", 0))
    edges = found.edges.drop(columns=["graphics", "LabelGraphics"], errors="ignore")
    return replace(found, edges=edges.rename(columns={"one_way": ONE_WAY}), directed=directed)


def _gexf(file: File) -> Graph:
    import networkx as nx

    graph = nx.read_gexf(file.stream())
    for _, node in graph.nodes.data():
        _drawn(node, node.pop("viz", {}).get("position"))
        if node.get("pid") is not None or "parents" in node:
            raise _not_plain("nested graphs")
    found = Graph.of(graph)
    # networkx makes up the nodes that only an edge names, and those alone have no label.
    declared = ["label" in node for _, node in graph.nodes.data()]
    return replace(found, nodes=found.nodes[declared].reset_index(drop=True))


def _pajek(file: File) -> Graph:
    import networkx as nx

    text = re.sub(r"(?m)^\s*(%.*)?\n", "", file.text() + "\n")
    parts = re.findall(r"(?m)^\s*\*(\w+)(.*)\n((?:(?!\s*\*).*\n)*)", text)
    sizes, vertices = next(
        (size.split(), body) for kind, size, body in parts if kind.lower() == "vertices"
    )
    lists = [(kind.lower(), body) for kind, _, body in parts if body and kind.lower() != "vertices"]
    if len(lists) > 1 or not {kind for kind, _ in lists} <= {"arcs", "edges", "matrix"}:
        found = " and ".join(f"*{kind}" for kind, _ in lists)
        raise DataError(f"It holds {found}. Save one list of *arcs or of *edges.")
    # networkx needs a line for each vertex, and a shape after its position.
    n, lines = int(sizes[0]), {line.split()[0]: f"{line} box" for line in vertices.splitlines()}
    if n > 10_000_000:
        raise ValueError(f"it announces {n:,} vertices")
    rows = [lines.get(str(k), f"{k} {k}") for k in range(1, n + 1)]
    kind, body = lists[0] if lists else ("edges", "")
    graph = Graph.of(nx.parse_pajek([f"*vertices {n}", *rows, f"*{kind}", *body.splitlines()]))
    if len(graph.nodes) != n:
        raise ValueError("its vertices repeat a label, or a link names one that it lacks")
    nodes = graph.nodes.drop(columns=["id_", "shape"], errors="ignore")
    if len(sizes) > 1:
        nodes[MODES] = 1 * (nodes.index >= int(sizes[1]))
    return replace(graph, nodes=nodes.rename(columns=dict(zip("xy", DRAWING, strict=True))))


def _json(file: File) -> Graph:
    """Read networkx's and d3's node-link JSON, or Cytoscape's."""
    data = json.loads(file.text())
    if "elements" in data:
        nodes, edges = (data["elements"].get(key, []) for key in ("nodes", "edges"))
        data = {"directed": data.get("directed"), "edges": [edge["data"] for edge in edges]}
        data["nodes"] = [_drawn(node["data"], node.get("position")) for node in nodes]
    keys = [key for key in ("links", "edges") if key in data]
    if len(keys) != 1 or "nodes" not in data:
        raise ValueError('it needs "nodes", and either "links" or "edges"')

    def key(value: object) -> object:
        return json.dumps(value) if isinstance(value, list) else value

    # Without ids, edges count the nodes from 0.
    nodes = Rows(["id"], ((key(node.pop("id", k)), node) for k, node in enumerate(data["nodes"])))
    edges = Rows(ENDS, ((*(key(edge.pop(end)) for end in ENDS), edge) for edge in data[keys[0]]))
    directed, stated = data.get("directed") is True, dict(data.get("graph") or {})
    return Graph(nodes.table(), edges.table(), directed, stated)


def _brite(file: File) -> Graph:
    parts = re.split(r"(?m)^(Nodes|Edges):\s*\(\s*(\d+)\s*\).*", file.text().replace("\0", ""))
    if parts[1::3] != list(_BRITE):
        raise ValueError("it needs a section of Nodes and then one of Edges")
    tables = []
    for title, count, text in zip(_BRITE, parts[2::3], parts[3::3], strict=True):
        names = _BRITE[title].split()
        rows = [line.split()[: len(names)] for line in text.splitlines() if line.strip()]
        whole = sum(len(row) == len(rows[0]) >= 3 for row in rows)
        if not len(rows) == whole == int(count):
            raise ValueError(f"it announces {count} {title}, and has {whole} whole lines of them")
        table = pd.DataFrame(rows, columns=names[: len(rows[0]) if rows else 3])
        for name in table.columns.difference(["id", *ENDS, "type", "way"]):
            table[name] = pd.to_numeric(table[name])
        tables.append(table)
    nodes, edges = tables
    one_way = np.asarray(edges.get("way") == "D")
    return Graph(nodes, *oriented(edges.drop(columns="id"), one_way, True), {})


class _Keys:
    """The attributes that a document declares."""

    def __init__(self) -> None:
        self._kinds: dict[str | None, tuple[str, Callable[[str], object] | None]] = {}
        self.defaults: dict[str, dict] = {"graph": {}, "node": {}, "edge": {}}

    def declare(self, key: Element) -> None:
        name = key.get("attr.name", key.attrib["id"])
        self._kinds[key.get("id")] = name, _TYPES.get(key.get("attr.type", ""))
        for default in key.iterfind("{*}default"):
            for owner, defaults in self.defaults.items():
                if key.get("for", "all") in (owner, "all"):
                    self.read(default, defaults, key.get("id"))

    def read(self, data: Element, into: dict, key: str | None) -> None:
        if len(data):  # yEd's drawing, whose positions are those of corners
            for box in data.iterfind(".//{*}Geometry"):
                for name, axis, size in zip(DRAWING, "xy", ("width", "height"), strict=True):
                    into[name] = float(box.attrib[axis]) + float(box.get(size, 0)) / 2
            if label := data.findtext(".//{*}NodeLabel"):
                into.setdefault("label", label)
        else:
            (name, convert), text = self._kinds[key], data.text or ""
            into[name] = text if convert is None else convert(text) if text.strip() else None

    def of(self, element: Element, owner: str) -> dict:
        attributes = self.defaults[owner].copy()
        for child in element:
            if child.tag.endswith("data"):
                self.read(child, attributes, child.get("key"))
        return attributes


def _graphml(file: File) -> Graph:
    """Read GraphML, one element at a time.

    networkx holds the whole document and then the whole graph, in over twenty times the file's
    size. It also refuses edges that state their own direction, drops nested nodes, and lets yEd's
    drawing overwrite the attributes x and y.
    """
    keys, nodes, edges = _Keys(), Rows(["id"]), Rows(ENDS)
    graph, depth = None, 0
    stated: dict = {}
    for event, element in iterparse(file.stream(), ("start", "end")):
        if event == "start":
            depth += 1
            if element.tag.rpartition("}")[2] in ("graph", "hyperedge"):
                if graph is not None:
                    what = {2: "several graphs", 3: "hyperedges"}.get(depth, "nested graphs")
                    raise _not_plain(what)
                graph = element
            continue
        depth -= 1
        if depth > 2:
            continue
        tag = element.tag.rpartition("}")[2]
        if depth == 1 and tag == "key":
            keys.declare(element)
        elif depth == 2 and graph is not None and tag in ("node", "edge", "data"):
            if tag == "node":
                nodes.add([element.attrib["id"]], keys.of(element, tag))
            elif tag == "edge":
                way = {ONE_WAY: _FLAGS[own]} if (own := element.get("directed")) else {}
                edges.add([element.attrib[end] for end in ENDS], keys.of(element, tag) | way)
            else:
                keys.read(element, stated, element.get("key"))
            del graph[:]
    if graph is None:
        raise ValueError("it has no graph")
    directed = graph.get("edgedefault") == "directed"
    found = Graph(nodes.table(), edges.table(), directed, keys.defaults["graph"] | stated)
    return _mended(found, file)


def _mended(graph: Graph, file: File) -> Graph:
    """Allow for what Gephi and waxglm 0.2.0 leave unsaid."""
    nodes, edges, stated = graph.nodes, graph.edges, graph.attributes
    if {"x", "y", "r", "g", "b", "size"} <= set(nodes.columns) and not graph.is_ours:
        nodes = nodes.rename(columns=dict(zip("xy", DRAWING, strict=True)))
    # With no coordinates, 0.2.0 saved just what networkx does, and edges of weight 0 were edges.
    like_networkx = file.data.startswith(b"<?xml version='1.0' encoding='utf-8'?>")
    if (
        like_networkx
        and stated.keys() <= {"name", "unobserved"}
        and not coordinate_columns(nodes)[0]
    ):
        others = edges.drop(columns=list(ENDS))
        if weight_argument(others, None) is False and (others == 0).any(axis=None):
            stated = stated | {RECORD: '{"weight": false}'}
            warn(
                f"In {file.path}, links whose value is 0 count as links, since waxglm 0.2.0 may "
                "have saved them. If they are not links, name their value with weight=."
            )
    return Graph(nodes, edges, graph.directed, stated)


KINDS: dict[str, Callable[[File], Graph]] = {
    "GraphML": _graphml,
    "GML": _gml,
    "GEXF": _gexf,
    "Pajek": _pajek,
    "JSON": _json,
    "BRITE": _brite,
}
