"""Coordinates that come with a reference system: a layer's points, or a graph's ``crs``."""

import re
from typing import Any

import numpy as np
import pandas as pd

from waxglm.errors import DataError, quote
from waxglm.geometry.metrics import PLANAR_METRICS
from waxglm.network.columns import first_row


def is_layer(table: Any) -> bool:
    """Whether `table` is a GeoDataFrame with a geometry."""
    return (
        isinstance(table, pd.DataFrame) and hasattr(type(table), "to_crs") and hasattr(table, "crs")
    )


def coordinates_of(
    layer: Any, metric: str | None, unit: str | None
) -> tuple[pd.DataFrame, str | None]:
    """Return a layer's coordinates under our names, and their unit."""
    shapes = layer.geometry.where(~layer.geometry.is_empty)
    if (odd := (shapes.notna() & (shapes.geom_type != "Point")).to_numpy()).any():
        raise DataError(
            f"Nodes must be points, but {odd.sum():,} of the shapes are not (first: "
            f"{first_row(shapes.geom_type, odd)}). Save their centroids, or use "
            "layer.set_geometry(layer.representative_point())."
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
    points: pd.DataFrame, crs: Any, metric: str | None, unit: str | None
) -> tuple[pd.DataFrame, str | None]:
    """Return the columns x and y in the system `crs` under our names, and their unit.

    They become longitudes and latitudes, since a projection distorts distances, unless a planar
    `metric` asks for them as they are.
    """
    if re.fullmatch(r"(?i)\W*(init\W+)?epsg:4326\W*", str(crs)):  # This one needs no pyproj.
        return points.set_axis(["lon", "lat"], axis=1), unit
    try:
        from pyproj import CRS, Transformer

        crs = CRS.from_user_input(crs)
        if metric not in PLANAR_METRICS or crs.is_geographic:
            known = points.dropna()
            lon, lat = Transformer.from_crs(crs, 4326, always_xy=True).transform(*known.T.values)
            placed = pd.DataFrame(np.nan, points.index, ["lon", "lat"])
            placed[points.notna().all(axis=1).to_numpy()] = np.column_stack([lon, lat])
            return placed, unit
    except (ImportError, RuntimeError) as error:
        raise DataError(
            f"The reference system {quote(str(getattr(crs, 'name', crs))[:60])} cannot be placed "
            f"on the Earth with pyproj ({str(error)[:80]}). To measure in its own coordinates, "
            'name them with coords=, or pass metric="euclidean".'
        ) from None
    own = crs.axis_info[0].unit_name
    own = {"metre": "m", "kilometre": "km"}.get(own, own)
    if unit not in (None, own):
        raise DataError(f"The points are in {own}, and unit={unit!r} would only rename that.")
    return points, own
