"""Drawing a network as a map."""

from textwrap import fill
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MultipleLocator

from waxglm.errors import DataError, plural
from waxglm.network.canvas import BLUE, GREY, ORANGE, sheet
from waxglm.network.located import Located
from waxglm.pairs.blocks import PairSet

_MOST_LINES = 30_000
_SIGNED = LinearSegmentedColormap.from_list("signed", [BLUE, "#D0D0D0", ORANGE])


class Shading(NamedTuple):
    """Signed `values` of the nodes, or `of_edges`, with a `label`; the `top` get their `names`."""

    values: np.ndarray
    label: str
    of_edges: bool
    top: int
    names: np.ndarray


def draw_map(
    pairs: PairSet, axes: tuple[str, ...], title: str, ax: Axes, shading: Shading | None = None
) -> None:
    """Draw nodes and edges on the first two of the coordinates named `axes`."""
    points, unit = pairs.space.values[:, :2].copy(), pairs.space.unit
    labels = [f"{axis} ({unit})" if unit else axis for axis in axes]
    geographic = axes[0] == "lon"
    if geographic:
        points[:, 0] = _unwrapped(points[:, 0])
        labels = ["longitude (degrees)", "latitude (degrees)"]
        ax.xaxis.set_major_formatter(_longitude)
        if np.ptp(points[:, 0]) > 150:
            ax.xaxis.set_major_locator(MultipleLocator(60))
        middle = (points[:, 1].min() + points[:, 1].max()) / 2
        ax.set_aspect(1 / max(np.cos(np.radians(middle)), 0.3))
    elif len(axes) > 1:
        ax.set_aspect("equal")
    # The largest residuals are drawn last, and largest. Among very many edges, only those show.
    of_edges = shading is not None and shading.of_edges
    order = np.argsort(np.abs(shading.values)) if shading else np.empty(0, int)
    step = len(pairs.source) // _MOST_LINES + 1
    shown = order[-_MOST_LINES:] if of_edges else np.arange(0, len(pairs.source), step)
    if len(shown) < len(pairs.source):
        title += f"\n{len(shown):,} of the links are drawn"
    lines = np.stack([points[pairs.source[shown]], points[pairs.target[shown]]], axis=1)
    if len(axes) == 1:
        points, lines, labels = np.pad(points, [(0, 0), (0, 1)]), _arches(lines), [labels[0], ""]
        ax.set_yticks([])
    places = lines[:, lines.shape[1] // 2 - 1 : lines.shape[1] // 2 + 1].mean(axis=1)
    if geographic:
        lines, rows = _short_way_round(lines)
        shown = shown[rows]
    width = float(np.clip(12 / np.sqrt(len(lines) + 1), 0.2, 1.2))
    size, many = float(np.clip(1500 / len(points), 0.5, 24)), len(lines) > 5000
    line: dict[str, Any] = {"colors": GREY, "linewidths": width, "alpha": 0.6, "zorder": 1}
    dot: dict[str, Any] = {"s": size, "color": BLUE, "linewidths": 0, "rasterized": many}
    if shading is not None:
        top = max(np.quantile(np.abs(shading.values), 0.99), 3)
        weight, values = 1 + 3 * np.minimum(np.abs(shading.values) / top, 1), shading.values
        if of_edges:
            named, own = np.isin(shown, order[::-1][: shading.top]), weight[shown]
            line = {"array": values[shown], "cmap": _SIGNED, "norm": Normalize(-top, top)}
            line["linewidths"] = np.where(named, 2.5, width * own / 2)
            line["alpha"] = np.where(named, 1, np.minimum((own / 4) ** 3 + 60 / len(shown), 0.8))
            dot |= {"s": size / 4, "color": GREY}
        else:
            order, line["alpha"] = order[-_MOST_LINES:], 0.25
            dot = {"c": values[order], "cmap": "PuOr_r", "norm": Normalize(-top, top)}
            dot |= {"s": size * weight[order], "rasterized": len(order) > 5000}
            dot |= {"edgecolors": GREY, "linewidths": 0.3 if size > 4 else 0.0}
            places = points[order]
    strokes = LineCollection(list(lines), rasterized=many, **line)
    ax.add_collection(strokes, autolim=len(axes) == 1)
    x, y = (points if shading is None or of_edges else places).T
    dots = ax.scatter(x, y, zorder=2, **dot)
    if shading is not None:
        key = strokes if of_edges else dots
        ax.figure.colorbar(key, ax=ax, label=shading.label, shrink=0.7, extend="both")
        ends = (pairs.source, pairs.target) if of_edges else (np.arange(len(points)),)
        names = [
            (" to " if pairs.directed else " and ").join(str(shading.names[end[k]]) for end in ends)
            for k in order[::-1][: shading.top]
        ]
        _name(ax, names, places[::-1][: shading.top])
    if len(axes) > 2:
        title += f"\nfirst 2 of {len(axes)} dimensions"
    ax.set_title(title, parse_math=False)
    ax.set_xlabel(labels[0], parse_math=False)
    ax.set_ylabel(labels[1], parse_math=False)


def _name(ax: Axes, names: list[str], places: np.ndarray) -> None:
    """Number some places by rank, and list their names below, where they cannot collide."""
    for rank, place in enumerate(places, 1):
        box = {
            "boxstyle": "circle,pad=0.15",
            "facecolor": "white",
            "edgecolor": GREY,
            "linewidth": 0.5,
        }
        line = {"arrowstyle": "-", "linewidth": 0.5, "color": GREY, "shrinkA": 0, "shrinkB": 0}
        offset = 13 * np.array([np.cos(2.4 * rank), np.sin(2.4 * rank)])
        ax.annotate(
            str(rank),
            tuple(place),
            tuple(offset),
            textcoords="offset points",
            size="x-small",
            ha="center",
            va="center",
            bbox=box,
            arrowprops=line,
        )
    if names:
        listed = ",  ".join(
            f"{rank}: {name}".replace(" ", "\N{NO-BREAK SPACE}")
            for rank, name in enumerate(names, 1)
        )
        ax.annotate(
            fill(listed, 80),
            (0.5, 0),
            (0, -4),
            xycoords=ax.xaxis.label,
            textcoords="offset points",
            size="small",
            ha="center",
            va="top",
            parse_math=False,
        )


def _longitude(value: float, _: float) -> str:
    return f"{180 - (180 - value) % 360:g}".replace("-", "\N{MINUS SIGN}")


def _unwrapped(lon: np.ndarray) -> np.ndarray:
    """Shift longitudes by whole turns so that the map's seam falls in the widest empty band."""
    around = np.sort(lon % 360)
    west = around[np.argmax(np.diff(around, prepend=around[-1] - 360))]
    return (lon % 360 - west) % 360 + (west + 180) % 360 - 180


def _short_way_round(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Draw an edge that crosses the seam as two, each leaving its own side of the map.

    With the lines come the rows that they stand for.
    """
    turn = 360 * np.round((lines[:, 1, 0] - lines[:, 0, 0]) / 360)
    leaving, arriving = lines.copy(), lines[turn != 0]
    leaving[:, 1, 0] -= turn
    arriving[:, 0, 0] += turn[turn != 0]
    rows = np.append(np.arange(len(lines)), np.flatnonzero(turn))
    return np.concatenate([leaving, arriving]), rows


def _arches(lines: np.ndarray) -> np.ndarray:
    """Turn edges on a line, which would hide each other, into half circles."""
    middle, radius = lines.mean(axis=1), np.abs(lines[:, 1] - lines[:, 0]) / 2
    angle = np.linspace(0, np.pi, 25)
    return np.stack([middle + radius * np.cos(angle), radius * np.sin(angle)], axis=2)


def draw_network(located: Located, name: str | None, hidden: int, ax: Axes | None) -> Figure:
    """Draw the located part of a network, under a title that counts the `hidden` nodes too."""
    if not located.axes:
        raise DataError(
            "A distance matrix gives no positions to draw. Build the network with positions=."
        )
    title = f"{plural(len(located.ids), 'node')}, {plural(len(located.pairs.source), 'link')}"
    if hidden:
        title += f" ({plural(hidden, 'unlocated node')} not shown)"
    with sheet(1, ax) as (figure, (ax,)):
        draw_map(located.pairs, located.axes, f"{name}: {title}" if name else title, ax)
    return figure
