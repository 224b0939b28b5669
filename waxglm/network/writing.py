"""Saving a network, without ever leaving half a file."""

import os
import re
from numbers import Real
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from waxglm.errors import DataError, quote

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def check_destination(path: str | os.PathLike[str]) -> Path:
    """Return `path` if its name is that of a format that can be written."""
    path = Path(path).expanduser()
    if not re.search(r"(?i:\.graphml)(\.gz|\.bz2)?$", path.name):
        raise DataError(
            f"Cannot write {path}: the name must end in .graphml, .graphml.gz or .graphml.bz2."
        )
    return path


def write_graphml(graph: Any, path: Path) -> None:
    """Write a networkx graph beside `path`, and move it into place once it is whole."""
    import networkx as nx

    if len({str(node) for node in graph}) < len(graph):
        raise DataError("Two node ids are the same as text, and GraphML ids are text. Rename one.")
    records = [graph.graph, *(item[-1] for item in (*graph.nodes.data(), *graph.edges.data()))]
    for name, value in (
        *(("id", node) for node in graph),
        *(item for r in records for item in r.items()),
    ):
        if name != "id" and not isinstance(value, str | Real):
            raise DataError(
                f"GraphML cannot hold the {type(value).__name__} values of {quote(name)}. "
                "Convert that column to text or numbers."
            )
        if _NOT_IN_XML.search(f"{name}{value}"):
            raise DataError(
                f"GraphML cannot hold the control character in {quote(name)}: {value!r}."
            )
    try:
        with TemporaryDirectory(prefix=".waxglm", dir=path.resolve().parent) as folder:
            nx.write_graphml_xml(graph, Path(folder, path.name))
            os.replace(Path(folder, path.name), path.resolve())
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror or error}.") from None
