"""Reading one table, from text, a workbook, Parquet or a map layer."""

import json
import re
from ast import literal_eval
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache

import pandas as pd

from waxglm.errors import DataError, quote
from waxglm.network.columns import check_frame, find_column, usual_columns
from waxglm.network.coordinates import is_axis
from waxglm.network.edges import ENDS
from waxglm.network.graphs import Rows
from waxglm.network.reading.cells import read_cells
from waxglm.network.reading.layout import Layout, Roles, count_named, is_number, is_unnamed
from waxglm.network.reading.opening import File, naming, parsing
from waxglm.network.writing import STAMP, unescaped


@dataclass(frozen=True, eq=False)
class Table:
    """A table, in which a column with no name goes by its position from 0.

    Attributes
    ----------
    given : dict
        The column that the user named for each role, or None.
    key : hashable
        The column of row labels, as pandas and R save them, or a layer's key; else None.
    header : list of str or None
        The line of text that was taken for a header.
    stamp, record : str, dict
        The column `STAMP` that `Network.write` adds, and what it holds.
    """

    frame: pd.DataFrame
    given: dict[str, Hashable]
    key: Hashable = None
    layout: Layout | None = None
    header: list[str] | None = None
    stamp: str | None = None
    record: dict = field(default_factory=dict)

    @property
    def columns(self) -> list[Hashable]:
        """The columns, apart from the key."""
        return [name for name in self.frame.columns if name != self.key]

    @property
    def has_names(self) -> bool:
        """Whether any column but the key has a name."""
        return any(isinstance(name, str) for name in self.columns)


def read_table(file: object, roles: Roles) -> Table:
    """Read a `File`, or take a data frame, that may have columns for the `roles`."""
    if not isinstance(file, File):
        return _of_frame(check_frame(file, "table"), roles)
    with naming(file):
        if file.kind not in ("Parquet", "a map layer", "an edge list"):
            return of_layout(choose(file, layouts(file), roles), roles, file.answers.header)
        with parsing(file.kind):
            if file.kind == "a map layer":
                return _of_layer(file, roles)
            if file.kind == "an edge list":
                roles = dict.fromkeys(ENDS) | {"weight": roles.get("weight")}
                return _of_frame(_edge_list(file.text()), roles)
            frame = pd.read_parquet(file.stream())
            if "geometry" in frame.columns and "id" in roles:
                import geopandas

                frame = geopandas.read_parquet(file.stream())
        return _of_frame(frame, roles)


def layouts(file: File) -> dict[str, Layout]:
    """Return the layout of a text, or of each sheet of a workbook that is not empty."""
    if file.kind == "text":
        return {"": Layout.of(file.text(), file.answers, file if file.is_plain else None)}
    if file.kind != "xlsx":
        raise DataError(f"It holds {file.kind}, where a table is needed. Save the table as CSV.")
    with parsing("xlsx"):
        sheets = pd.read_excel(
            file.stream(), None, header=None, dtype=object, keep_default_na=False, engine="openpyxl"
        )
    texts = {
        name: sheet.to_csv(sep="\t", header=False, index=False, lineterminator="\n")
        for name, sheet in sheets.items()
    }
    return {name: Layout.of(text, file.answers) for name, text in texts.items() if text.strip()}


def choose(file: File, sheets: dict[str, Layout], roles: Roles) -> Layout:
    """Return the sheet that was named, or the one with columns for the most `roles`."""
    return file.one_of(sheets, sheets_with(sheets, roles))


def sheets_with(sheets: dict[str, Layout], roles: Roles) -> list[str]:
    """Return the sheets whose headers name some of the `roles`."""
    rows = {name: layout.naming(roles) for name, layout in sheets.items()}
    counts = {name: count_named(row.cells, roles) for name, row in rows.items() if row}
    return [name for name, count in counts.items() if count == max(counts.values())]


def of_layout(layout: Layout, roles: Roles, stated: bool | None = None) -> Table:
    """Read the table of a text, which is `stated` to have a header or none."""
    header, skip = layout.header(roles, stated)
    names: list = list(range(layout.width))
    if header and not is_unnamed(header) and not all(map(is_number, header)):
        names = [name or k for k, name in enumerate(unescaped(pd.Series(header)))]
        check_frame(pd.DataFrame(columns=names), "table")
    key = 0 if header and not header[0] and any(header[1:2]) else None
    given = _resolved(names, roles)
    stamp, record = next(filter(STAMP.fullmatch, header or ()), None), {}
    with suppress(ValueError, TypeError, IndexError):  # The rows may have been sorted since.
        record = dict(json.loads(layout.rows[1].cells[names.index(stamp)]))
    # Until the roles are settled, the leading columns may turn out to be the ids.
    ids = roles.keys() & {"id", *ENDS}
    texts = [
        name
        for role in ids
        for name in (usual_columns(names, role)[:1] if given[role] is None else [given[role]])
    ]
    if len(texts) < len(ids):
        free = [name for name in names if name not in given.values() and not is_axis(name)]
        texts += free[: len(ids) + (key is not None)]
    frame = read_cells(layout, skip, names, texts, set(record.get("text", ())) & set(names))
    blank = [c for c in names if not isinstance(c, str) and frame[c].isna().all()]
    blank = [c for c in blank if c not in given.values() and len(blank) < len(names)]
    frame = frame.drop(columns=blank if stamp is None else [*blank, stamp])
    return Table(frame, given, key if key in frame else None, layout, header, stamp, record)


def _edge_list(text: str) -> pd.DataFrame:
    """Read networkx's lines of two ids and a dict of attributes."""
    attributes = cache(lambda text: literal_eval(re.sub(r"np\.\w+\((.*?)\)", r"\1", text)))
    lines = (line.split(" ", 2) for line in text.split("\n") if line.strip() and line[:2] != "# ")
    return Rows(ENDS, ((*ends, attributes(rest)) for *ends, rest in lines)).table()


def _of_layer(file: File, roles: Roles) -> Table:
    import geopandas
    import pyogrio

    names = pyogrio.list_layers(file.path)
    points = [name for name, kind in names if ("Point" in str(kind)) == ("id" in roles)]
    name = file.one_of({name: name for name, _ in names}, points)
    layer = geopandas.read_file(file.path, layer=name, fid_as_index=True)
    key = pyogrio.read_info(file.path, layer=name)["fid_column"] or "fid"
    if "id" not in roles:
        layer = pd.DataFrame(layer).drop(columns="geometry", errors="ignore")
    if "id" not in roles or key in layer.columns:
        return _of_frame(layer.reset_index(drop=True), roles)
    return replace(_of_frame(layer.rename_axis(key), roles), key=key)


def _of_frame(frame: pd.DataFrame, roles: Roles) -> Table:
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(named) if named else frame
    return Table(frame, _resolved(list(frame.columns), roles))


def _resolved(names: list, roles: Roles) -> dict[str, Hashable]:
    """Check the names that the user gave, and turn positions, as numbers or digits, into names."""
    given = dict(roles)
    for role, name in roles.items():
        if name is not None and name not in names and str(name).isdecimal():
            if int(str(name)) >= len(names):
                raise DataError(
                    f"There is no column {quote(name)}: positions count from 0, and the table has "
                    f"{len(names)} columns."
                )
            given[role] = names[int(str(name))]
        elif name is not None:
            find_column(names, role.split()[0], name)
    return given
