"""Reading one table, from text, a workbook, Parquet or a map layer."""

import io
from collections.abc import Collection, Hashable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pandas as pd

from waxglm.errors import DataError, listing, quote
from waxglm.network.columns import USUAL_NAMES, check_frame, find_column, has_usual_name
from waxglm.network.reading.cells import read_cells
from waxglm.network.reading.layout import Layout, Roles
from waxglm.network.reading.opening import File, is_path, naming, parsing
from waxglm.network.writing import unescaped


@dataclass(frozen=True, eq=False)
class Table:
    """A table, with the columns that the user named for each role.

    Without a header, the columns are numbered from 0.
    """

    frame: pd.DataFrame
    given: dict[str, Hashable]
    has_header: bool = True
    layout: Layout | None = None


def read_table(source: Any, roles: Roles, ids: Collection[str], encoding: str | None) -> Table:
    """Read a file, or take a data frame, in which the roles `ids` hold node ids."""
    if not is_path(source):
        return _of_frame(check_frame(source, "table"), roles)
    file = File.at(source, encoding)
    with naming(source):
        if file.kind == "Parquet":
            with parsing(file.kind):
                frame = pd.read_parquet(io.BytesIO(file.data))
                if "geometry" in frame.columns and "id" in roles:
                    import geopandas

                    frame = geopandas.read_parquet(io.BytesIO(file.data))
            return _of_frame(frame, roles)
        if file.kind == "a map layer":
            with parsing(file.kind):
                import geopandas

                layer = geopandas.read_file(file.path, fid_as_index=file.suffix == ".geojson")
                # GeoJSON keeps a feature's id apart from its properties.
                own = file.suffix == ".geojson" and find_column(layer.columns, "id") is None
                return _of_frame(layer.rename_axis("id" if own else None), roles)
        return of_layout(choose(layouts(file), roles), roles, ids)


def layouts(file: File) -> dict[str, Layout]:
    """Return the layout of a text, or of each sheet of a workbook that is not empty."""
    if file.kind == "text":
        return {"": Layout.of(file.text(), file if file.is_plain else None)}
    if file.kind != "xlsx":
        raise DataError(f"It holds {file.kind}, where a table is needed. Save the table as CSV.")
    with parsing("xlsx"):
        sheets = pd.read_excel(
            io.BytesIO(file.data),
            None,
            header=None,
            dtype=object,
            keep_default_na=False,
            engine="openpyxl",
        )
    texts = {
        name: sheet.to_csv(sep="\t", header=False, index=False, lineterminator="\n")
        for name, sheet in sheets.items()
    }
    if not (found := {name: Layout.of(text) for name, text in texts.items() if text.strip()}):
        raise DataError("The workbook is empty. Save it again.")
    return found


def sheets_with(sheets: dict[str, Layout], roles: Roles) -> list[str]:
    """Return the sheets whose headers name the most of the `roles`, if any name one."""
    counts = {name: layout.count(roles) for name, layout in sheets.items()}
    return [name for name, count in counts.items() if count == max(1, *counts.values())]


def choose(sheets: dict[str, Layout], roles: Roles) -> Layout:
    """Return the one sheet that has columns for the `roles`."""
    names = sheets_with(sheets, roles) or list(sheets)
    if len(names) > 1:
        raise DataError(
            f"More than one sheet could be the table: {listing(names)}. Save the one to use as "
            "a file of its own, or pass pandas.read_excel(path, sheet_name=...) in its place."
        )
    return sheets[names[0]]


def of_layout(layout: Layout, roles: Roles, ids: Collection[str]) -> Table:
    """Read the table of a text."""
    header, skip = layout.header(roles)
    names: list = list(range(layout.width))
    if header is not None:
        names = [name or k for k, name in enumerate(unescaped(pd.Series(header)))]
        check_frame(pd.DataFrame(columns=names), "table")
    given = _resolved(names, roles)
    # Until the roles are settled, the leading columns may turn out to be the ids.
    found: list = [None] * len(ids)
    with suppress(DataError):
        found = [find_column(names, role, given[role]) for role in ids]
    if None in found:
        others = [role for role in roles if role not in ids]
        taken = {given[role] for role in others}
        taken |= {
            name
            for name in names
            for role in others
            if role in USUAL_NAMES and has_usual_name(name, role)
        }
        found = [name for name in names[: len(found)] if name not in taken]
    frame = read_cells(layout, skip, names, set(found))
    blank = [
        name for name in names if header and not isinstance(name, str) and frame[name].isna().all()
    ]
    return Table(frame.drop(columns=blank), given, header is not None, layout)


def _of_frame(frame: pd.DataFrame, roles: Roles) -> Table:
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(named) if named else frame
    return Table(
        frame, _resolved(list(frame.columns), roles), not isinstance(frame.columns, pd.RangeIndex)
    )


def _resolved(names: list, roles: Roles) -> dict[str, Hashable]:
    """Turn each position that the user gave, as a number or as digits, into a column's name."""
    given = dict(roles)
    for role, name in roles.items():
        if name is not None and name not in names and str(name).isdecimal():
            if int(str(name)) >= len(names):
                raise DataError(
                    f"There is no column {quote(name)}: positions count from 0, and the table has "
                    f"{len(names)} columns."
                )
            given[role] = names[int(str(name))]
    return given
