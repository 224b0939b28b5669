"""Checking node and link tables, and bringing them into one form."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from waxglm.errors import DataError, check_choice, listing, quote
from waxglm.geometry.metrics import GEOGRAPHIC_METRICS, PLANAR_METRICS, Space, coordinate_space
from waxglm.network.columns import check_frame, find_column, first_row, numbers


@dataclass(frozen=True, eq=False)
class Links:
    """Distinct links as node positions, with their other columns and what was removed."""

    source: np.ndarray
    target: np.ndarray
    attributes: pd.DataFrame
    loops: int
    parallel: int


def axis_names(dimensions: int) -> list[str]:
    """Name planar coordinates: x, y, z in up to three dimensions, and x1, x2, ... beyond."""
    return list("xyz"[:dimensions]) if dimensions <= 3 else [f"x{k + 1}" for k in range(dimensions)]


def split_ids(nodes: pd.DataFrame, column: Hashable) -> tuple[pd.Index, pd.DataFrame]:
    """Return the node ids, from their column or else from the index, and the other columns."""
    column = find_column(check_frame(nodes, "node table").columns, "id", column)
    ids = nodes.index.to_series() if column is None else nodes[column]
    for bad, fault, remedy in [
        (ids.isna(), "have no id", "Fill them in, or drop those rows."),
        (ids.duplicated(), "repeat an id", "Give each node its own, or name another column (id=)."),
    ]:
        if bad.any():
            raise DataError(
                f"{bad.sum():,} of {len(ids):,} nodes {fault} "
                f"(first: {first_row(ids, bad.to_numpy())}). {remedy}"
            )
    index = pd.Index(np.asarray(ids), name="node", tupleize_cols=False, copy=True)
    return index, (nodes if column is None else nodes.drop(columns=[column])).set_axis(index)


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
    values = np.column_stack([numbers(nodes[column]) for column in columns])
    _check_ranges(nodes[columns], values, geographic)
    names = ["lon", "lat"] if geographic or in_degrees else axis_names(len(columns))
    if in_degrees and not geographic:
        unit = unit or "degrees"
    table = pd.DataFrame(values, index=nodes.index, columns=names)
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
        names = [coords] if isinstance(coords, str) else coords
        return [find_column(nodes.columns, "coords", name) for name in names], False
    degrees = [find_column(nodes.columns, "lon", lon), find_column(nodes.columns, "lat", lat)]
    planar = [find_column(nodes.columns, axis) for axis in "xyz"]
    planar = [column for column in planar if column is not None] if planar[0] is not None else []
    while not set(planar) & set("xX") and f"x{len(planar) + 1}" in nodes.columns:
        planar.append(f"x{len(planar) + 1}")
    named = lon is not None or lat is not None
    if degrees == [None, None] or (planar and metric in PLANAR_METRICS and not named):
        return planar, False
    if None in degrees:
        has, lacks = ("latitude", "lon") if degrees[0] is None else ("longitude", "lat")
        raise DataError(
            f"The node table has a {has}, but no column with a usual name for the other "
            f"coordinate among {listing(nodes.columns)}. Name it with {lacks}=."
        )
    return degrees, True


def _check_ranges(table: pd.DataFrame, values: np.ndarray, geographic: bool) -> None:
    checks = [
        (k, np.isinf(values[:, k]), "an infinite coordinate", "Leave it empty if it is unknown.")
        for k in range(values.shape[1])
    ]
    if geographic:
        remedy = (
            "Check that longitude and latitude are in degrees and not swapped; "
            "pass projected coordinates with coords=."
        )
        checks.append((1, np.abs(values[:, 1]) > 90, "a latitude beyond 90 degrees", remedy))
        checks.append((0, np.abs(values[:, 0]) > 360, "a longitude beyond 360 degrees", remedy))
    for k, bad, fault, remedy in checks:
        if bad.any():
            raise DataError(
                f"{bad.sum():,} of {len(bad):,} nodes have {fault} in column "
                f"{quote(table.columns[k])} (first: {first_row(table.iloc[:, k], bad)}). {remedy}"
            )


def resolve_links(
    edges: pd.DataFrame, ids: pd.Index, directed: bool, source: Hashable, target: Hashable
) -> Links:
    """Join the links to the nodes, drop loops, and keep the first of parallel links."""
    columns = check_frame(edges, "link table").columns
    names = [find_column(columns, "source", source), find_column(columns, "target", target)]
    if None in names or names[0] == names[1]:
        raise DataError(
            "The link table needs a column for each end, such as 'source' and 'target', but has "
            f"{listing(columns) or 'no columns'}. Name them with source= and target=."
        )
    first, second = (ids.get_indexer(pd.Index(np.asarray(edges[name]))) for name in names)
    unknown = (first < 0) | (second < 0)
    if unknown.any():
        end = names[0] if first[np.argmax(unknown)] < 0 else names[1]
        raise DataError(
            f"{unknown.sum():,} of {len(edges):,} links name a node that the node table lacks "
            f"(first: {first_row(edges[end], unknown)}). Its ids are {listing(ids, 3)}. "
            "Add those nodes or drop those links, and check that both tables spell ids alike."
        )
    a, b = (first, second) if directed else (np.minimum(first, second), np.maximum(first, second))
    loop = a == b
    keep = ~loop & ~pd.Index(a.astype(np.int64) * len(ids) + b).duplicated()
    attributes = edges.drop(columns=names)[keep].reset_index(drop=True)
    loops = int(loop.sum())
    return Links(
        first[keep].astype(np.int64),
        second[keep].astype(np.int64),
        set_aside(attributes, ["source", "target"]),
        loops,
        len(edges) - int(keep.sum()) - loops,
    )


def set_aside(table: pd.DataFrame, reserved: Sequence[str]) -> pd.DataFrame:
    """Add underscores to the names of columns that would clash with `reserved` ones."""
    renamed = {}
    for name in set(reserved) & set(table.columns):
        renamed[name] = name + "_"
        while renamed[name] in table.columns:
            renamed[name] += "_"
    return table.rename(columns=renamed)
