"""Coordinates from a GeoDataFrame of points, with respect for its reference system."""

from typing import Any

import numpy as np
import pandas as pd

from waxglm.errors import DataError, quote
from waxglm.geometry.metrics import GEOGRAPHIC_METRICS
from waxglm.network.columns import first_row


def is_layer(table: Any) -> bool:
    """Whether `table` is a GeoDataFrame with a geometry."""
    return (
        isinstance(table, pd.DataFrame) and hasattr(type(table), "to_crs") and hasattr(table, "crs")
    )


def coordinates_of(
    layer: Any, metric: str | None, unit: str | None
) -> tuple[pd.DataFrame, str | None]:
    """Return a layer's coordinates under our names, and their unit.

    They become longitudes and latitudes, since a projection distorts distances, unless a planar
    `metric` asks for them as they are.
    """
    shapes, crs = layer.geometry, layer.crs
    shapes = shapes.where(~shapes.is_empty)
    if (odd := (shapes.notna() & (shapes.geom_type != "Point")).to_numpy()).any():
        raise DataError(
            f"Nodes must be points, but {odd.sum():,} of the shapes are not (first: "
            f"{first_row(shapes.geom_type, odd)}). Use .set_geometry(layer.representative_point())."
        )
    if crs is None and metric is None:
        raise DataError(
            "The points have no reference system, so they may be in degrees or on a plane. Give "
            'them one, as in .set_crs(4326), or pass metric="euclidean".'
        )
    if crs is not None and (metric is None or metric in GEOGRAPHIC_METRICS or crs.is_geographic):
        try:
            shapes = shapes.to_crs(4326)
        except RuntimeError:
            raise DataError(
                f"The reference system {quote(crs.name)} cannot be placed on the Earth. To "
                'measure in its own coordinates, pass metric="euclidean".'
            ) from None
        return pd.DataFrame({"lon": shapes.x, "lat": shapes.y}), unit
    if crs is not None:
        own = crs.axis_info[0].unit_name
        own = {"metre": "m", "kilometre": "km"}.get(own, own)
        if unit not in (None, own):
            raise DataError(f"The points are in {own}, and unit={unit!r} would only rename that.")
        unit = own
    table = pd.DataFrame({"x": shapes.x, "y": shapes.y, "z": shapes.z})
    flat = np.isnan(table["z"]).all() or metric in GEOGRAPHIC_METRICS
    return table.drop(columns="z") if flat else table, unit
