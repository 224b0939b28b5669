"""Saving a network, without ever leaving half a file."""

import csv
import json
import os
import re
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import chain
from numbers import Real
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from waxglm.errors import DataError, listing, quote
from waxglm.network.columns import set_aside

SETTINGS_PREFIX = "network_"
# Both CSV files of a network have one column of this name, whose digits show that they are a pair.
# Its first cell is JSON: the options that read that table, and its columns of text.
STAMP = re.compile(SETTINGS_PREFIX + "[0-9a-f]{8}")
# Cells that stand for no value, in a column of any type.
MISSING = ("", "\\N", "#N/A")

_NAME = re.compile(r"(.*)((?i:\.graphml|\.csv))(\.gz|\.bz2)?", re.S)
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# A spreadsheet would run such text as a formula, unless it starts with an apostrophe.
_FORMULA = r"'*[=+@\t\r-]"


def check_destination(path: str | os.PathLike[str]) -> Path:
    """Return `path` if its name is that of a format that can be written."""
    path = Path(path).expanduser()
    if not _NAME.fullmatch(path.name):
        raise DataError(
            f"Cannot write {path}: the name must end in .graphml or .csv, before any .gz or .bz2."
        )
    return path


def node_file_of(path: Path) -> Path | None:
    """Return where the nodes of a CSV file of edges go by default; None for another format."""
    parts = _NAME.fullmatch(path.name)
    if parts is None or parts[2].lower() != ".csv":
        return None
    return path.with_name(f"{parts[1]}.nodes{parts[2]}{parts[3] or ''}")


def unescaped(texts: pd.Series) -> pd.Series:
    """Take off the apostrophes that keep text from being run as a formula."""
    marked = texts.str.startswith("'", na=False)
    return texts.str.replace(f"^'({_FORMULA})", r"\1", regex=True) if marked.any() else texts


def write(network: Any, path: str | os.PathLike[str], nodes: str | os.PathLike[str] | None) -> None:
    """Save a network as GraphML, or as two CSV files."""
    path = check_destination(path)
    if network.metric == "given":
        raise DataError(
            "GraphML and CSV have no place for a distance matrix. Save the matrices instead."
        )
    if network.pair_data:
        raise DataError(
            f"GraphML and CSV have no place for the pair data {listing(network.pair_data)}. Save "
            "those tables yourself, and write Network(net.nodes, net.edges)."
        )
    ids = network.nodes["id"]
    if ids.dtype == object and ids.map(str).duplicated().sum() > ids.duplicated().sum():
        raise DataError("Two node ids are the same as text, and a file's ids are text. Rename one.")
    beside = node_file_of(path)
    if beside is None:
        if nodes is not None:
            raise DataError("GraphML holds its own nodes. Leave out nodes=.")
        if ids.duplicated().any():
            raise DataError("The two modes share ids, which GraphML cannot hold. Save CSV instead.")
        return _replace({path: _graphml(network.to_networkx())})
    beside = beside if nodes is None else check_destination(nodes)
    if node_file_of(beside) is None or beside.resolve() == path.resolve():
        raise DataError(f"Cannot write the nodes to {beside}: they need a CSV file of their own.")
    _require_plain(network, ids)
    network = network if ids.dtype.kind in "iu" else network.with_text_ids()
    table, edges = network.nodes, network.edges
    settings = {SETTINGS_PREFIX + key: value for key, value in network.settings.items()}
    table = set_aside(table, list(settings)).assign(**settings)
    edges = set_aside(edges, ["direction"])
    weight = False if network.weight is None else str(network.weight)
    digest = int(pd.util.hash_pandas_object(table.astype(str)).sum()) + network.directed
    stamp = f"{SETTINGS_PREFIX}{digest % 16**8:08x}"
    edges = edges.assign(direction="directed" if network.directed else "undirected")
    tables = {
        beside: _stamped(table, stamp, directed=network.directed),
        path: _stamped(edges, stamp, weight=weight),
    }
    return _replace({name: partial(_csv, each) for name, each in tables.items()})


def _stamped(table: pd.DataFrame, stamp: str, **options: object) -> pd.DataFrame:
    """Add the column `STAMP`."""
    kinds = {str(name): pd.api.types.infer_dtype(np.asarray(c)) for name, c in table.items()}
    text = [name for name, kind in kinds.items() if kind == "string"]
    record = json.dumps(options | {"text": text}, ensure_ascii=False)
    return table.assign(**{stamp: pd.Series(record, table.index[:1])})


def _require_plain(network: Any, ids: pd.Series) -> None:
    """Refuse what a CSV file would not give back."""
    if len(network.unobserved):
        raise DataError("A list of links has no place for unobserved pairs. Save GraphML instead.")
    if ids.dtype.kind == "O":
        text = ids.map(str)
        odd = text[text.isin(MISSING) | (text != text.str.strip()) | text.str.contains("[\r\n\0]")]
        if len(odd):
            raise DataError(
                f"The id {quote(odd.iloc[0])} is blank, or has a line break or outer spaces, which "
                "CSV would lose. Rename it, or save GraphML."
            )


def _csv(table: pd.DataFrame, path: Path) -> None:
    def escaped(value: object) -> object:
        risky = isinstance(value, str) and re.match(rf"(?!-\d+\Z){_FORMULA}", value)
        return f"'{value}" if risky else value

    columns = {
        escaped(name): column.astype(object).map(escaped) if column.dtype.kind == "O" else column
        for name, column in table.items()
    }
    pd.DataFrame(columns).to_csv(path, index=False, quoting=csv.QUOTE_NONNUMERIC)


def _graphml(graph: Any) -> Callable[[Path], None]:
    """Check that GraphML can hold a networkx graph, and return the way to write it."""
    import networkx as nx

    records = [graph.graph, *graph.nodes.values(), *graph.edges.values()]
    cells = chain((("id", node) for node in graph), *map(dict.items, records))
    for name, value in cells:
        if name != "id" and not isinstance(value, str | Real):
            raise DataError(
                f"GraphML cannot hold the {type(value).__name__} values of {quote(name)}. "
                "Convert that column to text or numbers."
            )
        if _NOT_IN_XML.search(f"{name}{value}"):
            raise DataError(
                f"GraphML cannot hold the control character in {quote(name)}: {value!r}."
            )
    return partial(nx.write_graphml_xml, graph)


def _replace(writers: dict[Path, Callable[[Path], None]]) -> None:
    """Write each file beside its place, and move all in once they are whole, or else none."""
    try:
        with ExitStack() as folders, ExitStack() as undo:
            drafts = {}
            for path, writer in writers.items():
                folder = folders.enter_context(
                    TemporaryDirectory(prefix=".waxglm", dir=path.resolve().parent)
                )
                drafts[path] = Path(folder, path.name)
                writer(drafts[path])
            for path, draft in drafts.items():
                place, old = path.resolve(), draft.with_name(draft.name + ".old")
                if existed := place.is_file():
                    shutil.copy2(place, old)
                    shutil.copymode(place, draft)
                os.replace(draft, place)
                undo.callback(partial(os.replace, old, place) if existed else place.unlink)
            undo.pop_all()
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise DataError(f"Cannot write {path}: {reason}.") from None
