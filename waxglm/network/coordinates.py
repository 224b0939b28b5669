"""The coordinates in a table or a layer of nodes: choosing, converting and checking them."""

import re
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from waxglm.errors import DataError, check_choice, listing, quote
from waxglm.geometry.metrics import GEOGRAPHIC_METRICS, PLANAR_METRICS, Space, coordinate_space
from waxglm.network.columns import (
    USUAL_NAMES,
    find_column,
    has_usual_name,
    numbers,
    refuse_rows,
    set_aside,
    simplified,
)

AXES = ("lon", "lat", "x", "y", "z")


def axis_names(dimensions: int) -> list[str]:
    """Name planar coordinates: x, y, z in up to three dimensions, and x1, x2, ... beyond."""
    return list("xyz"[:dimensions]) if dimensions <= 3 else [f"x{k + 1}" for k in range(dimensions)]


def is_axis(name: Hashable) -> bool:
    """Whether a column has a usual name for a coordinate."""
    return _is_numbered(name) or any(has_usual_name(name, axis) for axis in AXES)


def split_coordinates(
    nodes: pd.DataFrame,
    metric: str | None,
    unit: str | None,
    lon: Hashable,
    lat: Hashable,
    coords: Sequence[Hashable] | None,
) -> tuple[Space | None, pd.DataFrame, tuple[str, ...], pd.DataFrame]:
    """Return the space, the coordinates under our names, the user's names, and other columns."""
    if metric is not None:
        check_choice("metric", metric, PLANAR_METRICS + GEOGRAPHIC_METRICS)
    shapes = None
    if _is_layer(nodes):
        layer, nodes = nodes, pd.DataFrame(nodes.drop(columns=nodes.geometry.name))
        if lon is None and lat is None and coords is None:
            points, unit = _points_of(layer, metric, unit)
            coords, shapes = list(points.columns), (str(layer.geometry.name),)
            nodes = set_aside(nodes, coords).assign(**points)
    columns, in_degrees = coordinate_columns(nodes, metric, lon, lat, coords)
    if not columns:
        return None, nodes[[]], (), nodes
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
    own = shapes or tuple(c if isinstance(c, str) else f"column {c}" for c in columns)
    return coordinate_space(values, metric, unit), table, own, nodes.drop(columns=columns)


def coordinate_columns(
    nodes: pd.DataFrame,
    metric: str | None = None,
    lon: Hashable = None,
    lat: Hashable = None,
    coords: Sequence[Hashable] | None = None,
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
        planar = _planar_columns(nodes) if blank or metric in PLANAR_METRICS else []
        if len(planar) > (not blank) or degrees == [None, None]:
            return planar, False
    if None in degrees:
        has, lacks = ("latitude", "lon") if degrees[0] is None else ("longitude", "lat")
        raise DataError(
            f"The node table has a {has}, but no column with a usual name for the other "
            f"coordinate among {listing(nodes.columns)}. Name it with {lacks}=."
        )
    return degrees, True


def _planar_columns(nodes: pd.DataFrame) -> list[Hashable]:
    """Return a pair of axes and any third that is spelled like them; failing that, a lone x."""
    for patterns in zip(USUAL_NAMES["x"], USUAL_NAMES["y"], strict=True):
        xs, ys = ([c for c in nodes.columns if re.fullmatch(p, simplified(c))] for p in patterns)
        pairs = [[x, y] for x in xs for y in ys]
        pairs = [pair for pair in pairs if len(set(map(_spelling, pair))) == 1] or pairs
        if len(pairs) > 1:
            raise DataError(
                f"Both {listing(pairs[0])} and {listing(pairs[1])} could be the coordinates. "
                "List those to use with coords=."
            )
        if pairs:
            return _with_third(nodes, pairs[0])
    # R calls the row numbers that it reads from a file X, then X.1, and so on.
    columns = [
        c
        for c in nodes.columns
        if not re.fullmatch(r"X(\.\d)?", str(c)) or _has_fractions(nodes[c])
    ]
    numbered = sorted(filter(_is_numbered, columns), key=lambda c: int(simplified(c)[1:]))
    if (x := find_column(columns, "x")) is None:
        return numbered
    if other := [c for c in columns if re.match(r"(?i)y($|[\W_]|coord|pos)|north", str(c))]:
        raise DataError(
            f"The node table has {quote(x)} but no y like it; is {quote(other[0])} the second "
            "coordinate? List the coordinates, one or more, with coords=."
        )
    return _with_third(nodes, [x])


def _with_third(nodes: pd.DataFrame, axes: list[Hashable]) -> list[Hashable]:
    heights = [c for c in nodes.columns if has_usual_name(c, "z") and nodes[c].notna().any()]
    alike = [c for c in heights if len(axes) == 2 and _spelling(c) == _spelling(axes[1])]
    if len({simplified(axis)[1:] for axis in axes + (alike or heights)} & {"km", "m", "mm"}) > 1:
        raise DataError(
            f"The coordinates {listing(axes + heights)} are in different units. Convert them to "
            "one, or choose those to use with coords=."
        )
    if heights and not alike:
        raise DataError(
            f"Column {quote(heights[0])} may be a further axis, or an attribute. Pass "
            f"coords={[*axes, heights[0]]} to measure along it, or coords={axes} not to."
        )
    return axes + alike[:1]


def _spelling(name: Hashable) -> str:
    """Return what the names of one set of axes share: their case, and all but their letter."""
    return re.sub(r"[XYZ]|East|North", "X", re.sub(r"[xyz]|east|north", "x", str(name).strip()))


def _is_numbered(name: Hashable) -> bool:
    return bool(re.fullmatch(r"x\d+", simplified(name)))


def _has_fractions(column: pd.Series) -> bool:
    return bool((pd.to_numeric(column, errors="coerce") % 1).any())


def _check_ranges(table: pd.DataFrame, values: np.ndarray, geographic: bool) -> None:
    def refuse(axis: int, bad: np.ndarray, fault: str, remedy: str) -> None:
        message = "{count:,} of {total:,} nodes have {fault} in column {name} (first: {first}). "
        refuse_rows(table.iloc[:, axis], bad, message + remedy, fault=fault)

    for axis, bad in enumerate(np.isinf(values.T)):
        refuse(axis, bad, "an infinite coordinate", "Leave it empty if it is unknown.")
    if geographic:
        remedy = (
            "Check that longitude and latitude are in degrees and not swapped; "
            "call projected coordinates x and y."
        )
        refuse(1, np.abs(values[:, 1]) > 90, "a latitude beyond 90 degrees", remedy)
        refuse(0, np.abs(values[:, 0]) > 360, "a longitude beyond 360 degrees", remedy)


def _is_layer(table: pd.DataFrame) -> bool:
    """Whether `table` is a GeoDataFrame with a geometry."""
    return hasattr(type(table), "to_crs") and hasattr(table, "crs")


def _points_of(
    layer: pd.DataFrame, metric: str | None, unit: str | None
) -> tuple[pd.DataFrame, str | None]:
    """Return a layer's coordinates under our names, and their unit."""
    shapes = layer.geometry.where(~layer.geometry.is_empty)
    refuse_rows(
        shapes.geom_type,
        shapes.notna() & (shapes.geom_type != "Point"),
        "Nodes must be points, but {count:,} of the shapes are not (first: {first}). Save their "
        "centroids, or use layer.set_geometry(layer.representative_point()).",
    )
    if layer.crs is None and metric is None:
        raise DataError(
            "The points have no reference system, so they may be in degrees or on a plane. Pass "
            'metric="great_circle" or metric="euclidean".'
        )
    table = pd.DataFrame({"x": shapes.x, "y": shapes.y})
    if layer.crs is not None:
        table, unit = referenced(table, layer.crs, metric, unit)
    if "x" in table and metric in PLANAR_METRICS and shapes.z.nunique() > 1:
        raise DataError(
            "The points have heights, which may or may not be a third axis. Use "
            "layer.set_geometry(layer.force_2d()), or layer.get_coordinates(include_z=True)."
        )
    return table, unit


def referenced(
    points: pd.DataFrame, crs: object, metric: str | None, unit: str | None
) -> tuple[pd.DataFrame, str | None]:
    """Return the columns x and y in the system `crs` under our names, and their unit.

    They become longitudes and latitudes, since a projection distorts distances, unless a planar
    `metric` asks for them as they are.
    """
    if re.fullmatch(r"(?i)\W*(init\W+)?epsg:4326\W*", str(crs)):  # This one needs no pyproj.
        return points.set_axis(["lon", "lat"], axis=1), unit
    try:
        from pyproj import CRS, Transformer

        crs = system = CRS.from_user_input(crs)
        if metric not in PLANAR_METRICS or system.is_geographic:
            lon, lat = Transformer.from_crs(crs, 4326, always_xy=True).transform(*points.T.values)
            placed = pd.DataFrame({"lon": lon, "lat": lat}, points.index)
            return placed.where(points.notna().all(axis=1), axis=0), unit
    except (ImportError, RuntimeError) as error:
        raise DataError(
            f"The reference system {quote(str(getattr(crs, 'name', crs))[:60])} cannot be placed "
            f"on the Earth with pyproj ({str(error)[:80]}). To measure in its own coordinates, "
            'name them with coords=, or pass metric="euclidean".'
        ) from None
    own = system.axis_info[0].unit_name
    own = {"metre": "m", "kilometre": "km"}.get(own, own)
    if unit not in (None, own):
        raise DataError(f"The points are in {own}, and unit={unit!r} would only rename that.")
    return points, own
