"""Checking a table of nodes, and bringing it into one form."""

import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from waxglm.errors import DataError, check_choice, listing, quote
from waxglm.geometry.metrics import GEOGRAPHIC_METRICS, PLANAR_METRICS, Space, coordinate_space
from waxglm.network.columns import (
    check_frame,
    find_column,
    first_row,
    numbers,
    set_aside,
    simplified,
)
from waxglm.network.ids import as_text, positions_of
from waxglm.network.points import coordinates_of, is_layer


def axis_names(dimensions: int) -> list[str]:
    """Name planar coordinates: x, y, z in up to three dimensions, and x1, x2, ... beyond."""
    return list("xyz"[:dimensions]) if dimensions <= 3 else [f"x{k + 1}" for k in range(dimensions)]


def id_column(nodes: pd.DataFrame, given: Hashable = None) -> Hashable:
    """Return the column of node ids, or None if the index holds them."""
    column = find_column(check_frame(nodes, "node table").columns, "id", given)
    if given is not None or simplified(column) not in ("name", "label"):
        return column
    if nodes.index.name is not None or nodes.index.dtype.kind not in "iu":
        return None
    if nodes.index.isin(nodes[column]).all() and (nodes.index != nodes[column]).any():
        raise DataError(
            f"Both the index and the column {quote(column)} could be the node ids, and they "
            "differ. Give the one to use a column called 'id'."
        )
    return column


def split_ids(nodes: pd.DataFrame, column: Hashable) -> tuple[pd.Index, pd.DataFrame]:
    """Return the node ids, from their column or else from the index, and the other columns."""
    column = id_column(nodes, column)
    if column is None and isinstance(nodes.index, pd.RangeIndex):
        return nodes.index.rename("node"), nodes.rename_axis("node")
    ids = nodes.index.to_series() if column is None else nodes[column]
    values = ids.array if isinstance(ids.dtype, pd.StringDtype) else np.asarray(ids)
    index = pd.Index(values, name="node", tupleize_cols=False, copy=True)
    for bad, fault, remedy in [
        (index.isna(), "have no id", "Fill them in, or drop those rows."),
        (
            np.zeros(1, bool) if _are_distinct(index) else index.duplicated(),
            "repeat an id",
            "Give each node its own, or name another column (id=).",
        ),
    ]:
        if bad.any():
            raise DataError(
                f"{bad.sum():,} of {len(ids):,} nodes {fault} "
                f"(first: {first_row(ids, bad)}). {remedy}"
            )
    return index, (nodes if column is None else nodes.drop(columns=[column])).set_axis(index)


def _are_distinct(ids: pd.Index) -> bool:
    if isinstance(ids.dtype, pd.StringDtype):  # The index would make a Python object of each.
        return len(ids.array.unique()) == len(ids)
    # For sorted ids, the first question answers the second without hashing.
    return (ids.is_monotonic_increasing and ids.is_unique) or ids.is_unique


def text_ids(ids: pd.Index) -> pd.Index:
    """Return ids as text, if they stay distinct."""
    if ids.dtype == np.int64 and getattr(ids[:1].astype(str).dtype, "storage", None) == "pyarrow":
        ids = ids.astype("int64[pyarrow]")  # From here, the step to text is ten times as fast.
    if ids.dtype.kind in "iu":
        return ids.astype(str)
    if pd.api.types.infer_dtype(ids) == "string":
        return ids
    return split_ids(as_text(ids.to_series()).to_frame("id"), "id")[0]


def split_coordinates(
    nodes: pd.DataFrame,
    metric: str | None,
    unit: str | None,
    lon: Hashable,
    lat: Hashable,
    coords: Sequence[Hashable] | None,
) -> tuple[Space | None, pd.DataFrame, pd.DataFrame]:
    """Return the nodes' space, their coordinates under our names, and their other columns."""
    if metric is not None:
        check_choice("metric", metric, PLANAR_METRICS + GEOGRAPHIC_METRICS)
    if is_layer(nodes):
        layer, nodes = nodes, pd.DataFrame(nodes.drop(columns=nodes.geometry.name))
        if lon is None and lat is None and coords is None:
            points, unit = coordinates_of(layer, metric, unit)
            coords = list(points.columns)
            nodes = set_aside(nodes, coords).assign(**points)
    columns, in_degrees = _coordinate_columns(nodes, metric, lon, lat, coords)
    if not columns:
        return None, nodes[[]], nodes
    metric = metric or ("great_circle" if in_degrees else "euclidean")
    geographic = metric in GEOGRAPHIC_METRICS
    if geographic and len(columns) != 2:
        raise DataError(
            f"metric={metric!r} needs a longitude and a latitude, but the coordinates are "
            f"{listing(columns)}. Name the two columns with lon= and lat=."
        )
    values = np.array([numbers(nodes[column]) for column in columns]).T
    _check_ranges(nodes[columns], values, geographic)
    names = ["lon", "lat"] if geographic or in_degrees else axis_names(len(columns))
    if in_degrees and metric == "arc":
        raise DataError('For longitudes and latitudes, use metric="great_circle", not "arc".')
    if in_degrees and not geographic:
        if unit not in (None, "degrees"):
            raise DataError(
                f"metric={metric!r} on longitudes and latitudes measures in degrees, not in "
                f'{unit}. Use metric="great_circle", or project the coordinates to x and y.'
            )
        unit = "degrees"
    table = pd.DataFrame(values, index=nodes.index, columns=names, copy=False)
    return coordinate_space(values, metric, unit), table, nodes.drop(columns=columns)


def _coordinate_columns(
    nodes: pd.DataFrame,
    metric: str | None,
    lon: Hashable,
    lat: Hashable,
    coords: Sequence[Hashable] | None,
) -> tuple[list[Hashable], bool]:
    """Choose the coordinate columns, and say whether they are a longitude and a latitude."""
    if coords is not None:
        if lon is not None or lat is not None:
            raise DataError("Pass either coords= or lon= and lat=, not both.")
        names = coords if pd.api.types.is_list_like(coords) else [coords]
        columns = [find_column(nodes.columns, "coords", name) for name in names]
        degrees = [find_column(columns, "lon"), find_column(columns, "lat")]
        return (degrees, True) if len(columns) == 2 and None not in degrees else (columns, False)
    degrees = [find_column(nodes.columns, "lon", lon), find_column(nodes.columns, "lat", lat)]
    if lon is None and lat is None:
        blank = all(column is None or nodes[column].isna().all() for column in degrees)
        planar = _planar_columns(nodes.columns) if blank or metric in PLANAR_METRICS else []
        if len(planar) == 3 and len(nodes) and nodes[planar[2]].isna().all():
            planar.pop()
        if planar or degrees == [None, None]:
            return planar, False
    if None in degrees:
        has, lacks = ("latitude", "lon") if degrees[0] is None else ("longitude", "lat")
        raise DataError(
            f"The node table has a {has}, but no column with a usual name for the other "
            f"coordinate among {listing(nodes.columns)}. Name it with {lacks}=."
        )
    return degrees, True


def _planar_columns(columns: pd.Index) -> list[Hashable]:
    x, y, z = (find_column(columns, axis) for axis in "xyz")
    if x is None:
        numbered = [c for c in columns if re.fullmatch(r"x\d+", simplified(c))]
        return sorted(numbered, key=lambda column: int(simplified(column)[1:]))
    if y is None and (
        similar := [c for c in columns if re.match(r"(?i)y([\W_]|coord|pos)", str(c))]
    ):
        raise DataError(
            f"The node table has {quote(x)} but no y; is {quote(similar[0])} the second "
            "coordinate? List the coordinates, one or more, with coords=."
        )
    axes = [column for column in (x, y, z) if column is not None]
    if len({simplified(axis)[1:] for axis in axes} & {"km", "m", "mm"}) > 1:
        raise DataError(
            f"The coordinates {listing(axes)} are in different units. Convert them to one, or "
            "choose those to use with coords=."
        )
    return axes


def _check_ranges(table: pd.DataFrame, values: np.ndarray, geographic: bool) -> None:
    checks = [
        (k, np.isinf(values[:, k]), "an infinite coordinate", "Leave it empty if it is unknown.")
        for k in range(values.shape[1])
    ]
    if geographic:
        remedy = (
            "Check that longitude and latitude are in degrees and not swapped; "
            "call projected coordinates x and y."
        )
        checks.append((1, np.abs(values[:, 1]) > 90, "a latitude beyond 90 degrees", remedy))
        checks.append((0, np.abs(values[:, 0]) > 360, "a longitude beyond 360 degrees", remedy))
    for k, bad, fault, remedy in checks:
        if bad.any():
            raise DataError(
                f"{bad.sum():,} of {len(bad):,} nodes have {fault} in column "
                f"{quote(table.columns[k])} (first: {first_row(table.iloc[:, k], bad)}). {remedy}"
            )


def chosen_nodes(nodes: Any, ids: pd.Index) -> np.ndarray:
    """Mark the nodes that a list of ids or a mask picks; None picks all."""
    if nodes is None:
        return np.ones(len(ids), bool)
    if not pd.api.types.is_list_like(nodes) or isinstance(nodes, pd.DataFrame):
        raise DataError(
            f"Cannot pick nodes by {nodes!r:.60}. Pass a list of ids, or a mask such as "
            'net.nodes["country"] == "Peru".'
        )
    chosen = nodes if isinstance(nodes, pd.Series) else pd.Series(list(nodes))
    if pd.api.types.is_bool_dtype(chosen):
        rows = pd.RangeIndex(len(ids))
        by_id = chosen.index.name is not None or not chosen.index.isin(rows).all()
        labels = ids if by_id else rows
        if len(chosen) != len(ids) or not labels.isin(chosen.index).all():
            raise DataError(
                f"A mask needs a value for each of the {len(ids):,} rows of net.nodes, labelled by "
                f"row or by id; this one has {len(chosen):,}. Make it from that table."
            )
        return chosen.reindex(labels).to_numpy(bool, na_value=False)
    found = positions_of(chosen, ids)
    unknown = found < 0
    if unknown.any():
        raise DataError(
            f"{unknown.sum():,} of the {len(chosen):,} ids are not in the network (first: "
            f"{quote(chosen[unknown].iloc[0])}). Its ids are {listing(ids, 3)}."
        )
    return np.bincount(found, minlength=len(ids)) > 0
