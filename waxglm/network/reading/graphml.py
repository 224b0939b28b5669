"""GraphML, read one element at a time.

networkx holds the whole document and then the whole graph, in over twenty times the file's size. It
also refuses links that state their own direction, drops nested nodes, and lets yEd's drawing
overwrite the attributes x and y.
"""

import io
from collections.abc import Callable
from typing import Any
from xml.etree.ElementTree import Element, iterparse

from waxglm.errors import DataError, warn
from waxglm.network.coordinates import coordinate_columns
from waxglm.network.graphs import DRAWING, ONE_WAY, Graph, Rows
from waxglm.network.links import ENDS
from waxglm.network.reading.opening import File
from waxglm.network.settings import RECORD
from waxglm.network.weights import weight_argument

_FLAGS = {"true": True, "1": True, "false": False, "0": False}
_TYPES: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(["int", "integer", "long"], int),
    **dict.fromkeys(["float", "double"], float),
    "boolean": lambda text: _FLAGS[text.strip().lower()],
}


class _Keys:
    """The attributes that a document declares."""

    def __init__(self) -> None:
        self._kinds: dict[str | None, tuple[str, Callable[[str], Any] | None]] = {}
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


def read_graphml(file: File) -> Graph:
    """Return the one graph in a file."""
    keys, nodes, edges = _Keys(), Rows(["id"]), Rows(ENDS)
    graph, depth = None, 0
    stated: dict = {}
    for event, element in iterparse(io.BytesIO(file.data), ("start", "end")):
        if event == "start":
            depth += 1
            if element.tag.endswith(("graph", "hyperedge")) and element.tag.rpartition("}")[2] in (
                "graph",
                "hyperedge",
            ):
                if graph is not None:
                    what = {2: "several graphs", 3: "hyperedges"}.get(depth, "nested graphs")
                    raise DataError(f"It holds {what}. Save one plain graph, with no groups.")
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
    # With no coordinates, 0.2.0 saved just what networkx does, and links of weight 0 were links.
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
