"""What a network's tables, graphs and files record beside their rows, so that it can be rebuilt."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from waxglm.errors import DataError
from waxglm.geometry.metrics import GEOGRAPHIC_METRICS, PLANAR_METRICS
from waxglm.network.coordinates import is_axis

RECORD = "waxglm"


def stated(**options: object) -> dict:
    """Return those of the `options` that are not None."""
    return {key: value for key, value in options.items() if value is not None}


def stored_options(stored: Mapping, columns: pd.Index, given: dict) -> dict:
    """Complete the options that were `given` with a saved name, metric, unit, axes and modes."""
    options = {"name": stored.get("name") or None}
    if isinstance(modes := stored.get("modes"), str) and modes in columns:
        options["modes"] = modes
    saved = str(stored.get("axes")).split()
    if set(saved) <= set(columns) and not given.keys() & {"lon", "lat", "metric"}:
        options["coords"] = saved
    metric, unit = stored.get("metric"), stored.get("unit")
    if metric in PLANAR_METRICS + GEOGRAPHIC_METRICS and given.get("metric", metric) == metric:
        options |= {"metric": metric, "unit": unit}
        if metric in PLANAR_METRICS and unit and given.get("unit", unit) != unit:
            raise DataError(
                f"The coordinates are in {unit}, and unit={given['unit']!r} would only rename "
                "that. Leave it out, or rescale the coordinates."
            )
    return options | given


def marked_options(nodes: pd.DataFrame, edges: pd.DataFrame, given: dict) -> dict:
    """Complete the options that were `given` with those that still hold for a network's tables.

    `Network.nodes` and `Network.edges` leave them in ``attrs``, under `RECORD`.
    """
    options: dict = {}
    if (mark := getattr(nodes, "attrs", {}).get(RECORD)) and "id" in nodes.columns:
        options |= {"id": "id", "modes": mark["modes"] if mark["modes"] in nodes.columns else None}
        unchanged = mark["axes"] == trace(nodes, mark["options"]["coords"])
        if unchanged and not given.keys() & {"lon", "lat", "coords", "metric"}:
            options |= mark["options"]
    if mark := getattr(edges, "attrs", {}).get(RECORD):
        options |= {
            key: value
            for key, value in mark["options"].items()
            if key in ("directed", "name") or value is False or value in edges.columns
        }
    return options | given


def trace(nodes: pd.DataFrame, axes: list[str]) -> list:
    """Return what changes when coordinates are added, dropped or rescaled, but not reordered."""
    columns = nodes[nodes.columns.intersection(axes)].select_dtypes(float)
    size = f"{np.nansum(np.abs(columns.to_numpy())):.9g}"
    return [size, *sorted(str(name) for name in nodes.columns if is_axis(name))]
