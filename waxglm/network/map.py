"""Drawing a network as a map."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MultipleLocator

from waxglm.errors import DataError, plural
from waxglm.network.canvas import BLUE, GREY, sheet
from waxglm.network.located import Located
from waxglm.pairs.blocks import PairSet


def draw_map(
    pairs: PairSet,
    axes: tuple[str, ...],
    title: str,
    ax: Axes,
    scale: tuple[np.ndarray, str] | None = None,
) -> None:
    """Draw nodes and links on the first two of the coordinates named `axes`.

    `scale` colours the nodes by signed values, and names those.
    """
    points, unit = pairs.space.values[:, :2].copy(), pairs.space.unit
    labels = [f"{axis} ({unit})" if unit else axis for axis in axes]
    geographic = axes[0] == "lon"
    if geographic:
        points[:, 0] = _unwrapped(points[:, 0])
        labels = ["longitude (degrees)", "latitude (degrees)"]
        ax.xaxis.set_major_formatter(_longitude)
        if np.ptp(points[:, 0]) > 150:
            ax.xaxis.set_major_locator(MultipleLocator(60))
        ax.set_aspect(1 / max(np.cos(np.radians(np.mean(_extent(points[:, 1])))), 0.3))
    elif len(axes) > 1:
        ax.set_aspect("equal")
    lines = np.stack([points[pairs.source], points[pairs.target]], axis=1)
    if len(axes) == 1:
        points, lines, labels = np.pad(points, [(0, 0), (0, 1)]), _arches(lines), [labels[0], ""]
        ax.set_yticks([])
    elif geographic:
        lines = _short_way_round(lines)
    width = float(np.clip(12 / np.sqrt(len(pairs.source) + 1), 0.2, 1.2))
    collection = LineCollection(list(lines), colors=GREY, linewidths=width, alpha=0.6, zorder=1)
    ax.add_collection(collection, autolim=len(axes) == 1)
    size = float(np.clip(1500 / len(points), 0.5, 24))
    if scale is None:
        ax.scatter(points[:, 0], points[:, 1], s=size, color=BLUE, linewidths=0, zorder=2)
    else:
        # The largest residuals are drawn last, and largest.
        order = np.argsort(np.abs(scale[0]))
        (x, y), values = points[order].T, scale[0][order]
        top = max(np.quantile(np.abs(values), 0.99), 3)
        collection.set_alpha(0.25)
        sizes = size * (1 + 3 * np.minimum(np.abs(values) / top, 1))
        dots = ax.scatter(
            x,
            y,
            sizes,
            values,
            cmap="PuOr_r",
            vmin=-top,
            vmax=top,
            edgecolors=GREY,
            linewidths=0.3 * (size > 4),
            zorder=2,
        )
        ax.figure.colorbar(dots, ax=ax, label=scale[1], shrink=0.7, extend="both")
    if len(axes) > 2:
        title += f"\nfirst 2 of {len(axes)} dimensions"
    ax.set_title(title, parse_math=False)
    ax.set_xlabel(labels[0], parse_math=False)
    ax.set_ylabel(labels[1], parse_math=False)


def _extent(values: np.ndarray) -> list[float]:
    return [values.min(), values.max()]


def _longitude(value: float, _: float) -> str:
    return f"{180 - (180 - value) % 360:g}".replace("-", "\N{MINUS SIGN}")


def _unwrapped(lon: np.ndarray) -> np.ndarray:
    """Shift longitudes by whole turns so that the map's seam falls in the widest empty band."""
    around = np.sort(lon % 360)
    west = around[np.argmax(np.diff(around, prepend=around[-1] - 360))]
    return (lon % 360 - west) % 360 + (west + 180) % 360 - 180


def _short_way_round(lines: np.ndarray) -> np.ndarray:
    """Draw a link that crosses the seam as two, each leaving its own side of the map."""
    turn = 360 * np.round((lines[:, 1, 0] - lines[:, 0, 0]) / 360)
    leaving, arriving = lines.copy(), lines[turn != 0]
    leaving[:, 1, 0] -= turn
    arriving[:, 0, 0] += turn[turn != 0]
    return np.concatenate([leaving, arriving])


def _arches(lines: np.ndarray) -> np.ndarray:
    """Turn links on a line, which would hide each other, into half circles."""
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
    title += f" ({plural(hidden, 'unlocated node')} not shown)" if hidden else ""
    with sheet(1, ax) as (figure, (ax,)):
        draw_map(located.pairs, located.axes, f"{name}: {title}" if name else title, ax)
    return figure
