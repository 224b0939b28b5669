"""The bar chart of scores, and the graph on its grid. Importing this imports matplotlib."""

from collections.abc import Mapping
from itertools import cycle
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from waxglm.network.canvas import BLUE, GREY, PALETTE, label_axes, sheet
from waxglm.selection.graph import Graph

_BOUNDS = "sw: bounds from the best embedding"
_UNSURE: dict[str, Any] = {
    "facecolor": "white",
    "edgecolor": GREY,
    "hatch": "/////",
    "linewidth": 0.5,
}
_VALUE: dict[str, Any] = {"color": "white", "ha": "center", "fontsize": "small"}


def draw_scores(
    tables: Mapping[str, pd.DataFrame], bounds: Mapping[str, tuple[float, float]], ax: Axes | None
) -> Figure:
    """Draw a bar for each model and network, hatched over its bracket, with the sw `bounds`."""
    everything = pd.concat(tables.values())
    by_model = everything.groupby(level=0, sort=False)
    models, marks = by_model["score"].mean().sort_values().index, by_model["coordinates"].any()
    labels = [f"{model}*" if marks[model] else model for model in models]
    several = len(tables) > 1
    legend: dict[str, object] = {}
    width = 0.85 / len(models) if several else 0.7
    with sheet(1, ax) as (figure, (ax,)):
        colours = cycle(PALETTE if several else [BLUE])
        for k, (model, label, colour) in enumerate(zip(models, labels, colours, strict=False)):
            for group, (name, table) in enumerate(tables.items()):
                if model not in table.index or not np.isfinite(table.loc[model, "score"]):
                    continue
                x = group + (k - (len(models) - 1) / 2) * width if several else k
                score, low, high = table.loc[model, ["score", "score_low", "score_high"]]
                bar = ax.bar(x, low, 0.92 * width, color=colour)
                if high > low:
                    ax.bar(x, high - low, 0.92 * width, low, **_UNSURE)
                if several:
                    legend[label] = bar
                else:
                    ax.text(x, 0.02, f"{score:.2f}", transform=ax.get_xaxis_transform(), **_VALUE)
                if model == "sw" and name in bounds:
                    ends = bounds[name]
                    legend[_BOUNDS] = ax.plot([x, x], ends, "_-", color="black", linewidth=0.8)[0]
        legend = dict(sorted(legend.items(), key=lambda item: item[0] == _BOUNDS))
        if (everything["score_high"] > everything["score_low"]).any():
            legend["uncertainty of the score"] = Patch(**_UNSURE)
        ticks = [fill(name, 80 // len(tables)) for name in tables] if several else labels
        ax.set_xticks(range(len(ticks)), ticks, parse_math=False)
        if not several and sum(map(len, ticks)) > 60:
            ax.set_xticks(range(len(ticks)), [fill(t, 28) for t in ticks], rotation=35, ha="right")
        ax.margins(y=0.35 if several else 0.15)
        title = "Graph models by likelihood" + ("" if several else f": {next(iter(tables))}")
        footer = "* uses the nodes' coordinates" if marks.any() else ""
        scale = "score (bits per edge; lower is better)"
        label_axes(ax, title, footer, scale, legend, 3 if several else 1)
        ax.grid(False, axis="x")
        ax.set_axisbelow(True)
    return figure


def draw_embedding(graph: Graph, points: np.ndarray, title: str, ax: Axes | None) -> Figure:
    """Draw the edges between the nodes' `points`, and the nodes by their degrees."""
    degree, many = graph.degrees.sum(axis=0), graph.e > 5000
    with sheet(1, ax, height=6.5) as (figure, (ax,)):
        lines = points[np.column_stack([graph.source, graph.target])]
        opacity, width = np.clip(np.array([14, 25]) / np.sqrt(graph.e), [0.03, 0.3], [0.7, 1.2])
        ax.add_collection(
            LineCollection(list(lines), color=GREY, alpha=opacity, linewidth=width, rasterized=many)
        )
        size = np.clip(6000 / graph.n, 0.5, 30) * ((degree + 0.5) / (degree.mean() + 0.5)) ** 0.8
        x, y = points.T
        ax.scatter(x, y, size, color=BLUE, linewidths=0, zorder=3, rasterized=many)
        ax.set_aspect("equal")
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_locator(MaxNLocator(integer=True))
        label_axes(ax, title, "column (fitted to the links, not a real position)", "row")
        ax.grid(False)
    return figure
