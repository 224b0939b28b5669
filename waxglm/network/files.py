"""Reading a network from a file."""

import os
import zlib
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError, parse

import pandas as pd

from waxglm.errors import DataError
from waxglm.network.network import Network
from waxglm.network.tables import resolve_links, split_ids


def read_network(path: str | os.PathLike[str], **options: Any) -> Network:
    """Read a network from a GraphML file.

    Nodes are keyed by their GraphML ids, as text. Their coordinates are attributes with
    the usual names, such as ``Longitude`` and ``Latitude`` in degrees, or ``x`` and ``y``.

    Parameters
    ----------
    path : str or path
        The file, which may be compressed (``.gz``, ``.bz2``).
    **options
        As for `Network`: ``metric``, ``unit``, ``lon``, ``lat``, ``coords``, ``name``, and
        ``directed=False`` to ignore the directions in the file.

    Returns
    -------
    Network

    Raises
    ------
    DataError
        If the file is missing, is not GraphML, or does not hold a valid network.
    """
    import networkx as nx

    path = Path(path).expanduser()
    try:
        graph = nx.read_graphml(path, force_multigraph=True)
        document = nx.utils.open_file(0, "rb")(lambda stream: parse(stream))(path)
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (ParseError, EOFError, LookupError, ValueError, zlib.error, nx.NetworkXError) as error:
        raise DataError(
            f"{path} is not valid GraphML ({error}). Save it as GraphML again, or load it with "
            "pandas or networkx and pass that to Network."
        ) from None
    graph.name = graph.name or path.name.split(".")[0]
    try:
        # networkx merges nodes that share an id, and makes up those that only a link names.
        declared = pd.DataFrame(
            {"id": [node.get("id") for node in document.iterfind(".//{*}node")]}
        )
        ends = pd.DataFrame(list(graph.edges()), columns=["source", "target"])
        resolve_links(ends, split_ids(declared, "id")[0], True, "source", "target")
        return Network.from_networkx(graph, **options)
    except DataError as error:
        raise DataError(f"{path}: {error}") from None
