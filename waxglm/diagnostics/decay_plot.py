"""Fitted curves and observed rates against distance, of which several may share one axes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

from waxglm.diagnostics.groups import Grouping
from waxglm.errors import check_choice
from waxglm.inference.intervals import Inference
from waxglm.model.fit import Fit
from waxglm.network.canvas import BLUE, PALETTE, label_axes


class PlotOptions(NamedTuple):
    """The options of a plot; see `Results.plot`."""

    by: object = None
    bins: object = None
    xscale: str | None = None
    yscale: str | None = None
    unit: str | None = None
    residuals: str | None = None
    top: int = 0

    def distance_label(self, fit: Fit) -> str:
        """Name the distance and its unit."""
        return fit.meta.label if self.unit is None else f"distance ({self.unit})"

    def scale_distance(self, ax: Axes, fit: Fit, least: float) -> None:
        """Set the axis of distances from `least`; by default in logs if most edges are short."""
        check_choice("xscale", self.xscale, [None, "linear", "log"])
        lengths = fit.data.lengths
        positive = lengths[lengths > 0]
        by_default = len(positive) > 0 and 15 * np.median(positive) < np.quantile(positive, 0.99)
        if self.xscale == "log" or (self.xscale is None and by_default):
            if least > 0:
                ax.set_xscale("log")
            else:  # Nodes at one place need a linear stretch.
                threshold = 10 ** np.floor(np.log10(positive.min(initial=1e9)))
                ax.set_xscale("symlog", linthresh=threshold, linscale=0.4)
            _plain_ticks(ax.xaxis, lengths.max() < 100 * least)


class DecayAxes(Artist):
    """What has been drawn on `ax`, which a later fit adds to. It is kept there, unseen."""

    floor, top, least = np.inf, -np.inf, np.inf

    def __init__(self, ax: Axes) -> None:
        super().__init__()
        self.ax = ax
        self.curves: dict[str, tuple] = {}
        self.markers: dict[str, object] = {}
        self.empties: list[Line2D] = []
        ax.add_artist(self)

    @classmethod
    def on(cls, ax: Axes) -> "DecayAxes":
        """Return the record of `ax`, which is a new one if that is empty."""
        known = [each for each in ax.get_children() if isinstance(each, cls)]
        return known[0] if known else cls(ax)

    def curve(
        self,
        fit: Inference,
        bins: pd.DataFrame,
        label: str,
        band: bool = True,
        style: str = "-",
    ) -> str:
        """Draw the fitted curve, or else the mean in each bin, in a new colour; return that."""
        colour = PALETTE[len(self.curves) % len(PALETTE)]
        if fit.is_curve:
            distance = _grid(fit, *bins["distance"].iloc[[0, -1]])
            prediction = fit.prediction(fit.data.at_distances(distance))
            middle = prediction.predicted_mean
            low, high = prediction.conf_int().T if band else (middle, middle)
        else:
            distance, (middle, low, high) = bins["distance"].to_numpy(), _rates(bins, "expected")
        handles: list = self.ax.plot(distance, middle, style, color=colour, lw=2 if band else 1.2)
        if band:
            handles.insert(
                0, self.ax.fill_between(distance, low, high, color=colour, alpha=0.18, lw=0)
            )
        while label in self.curves:
            label += " (again)"
        self.curves[label] = tuple(handles)
        self.top = np.nanmax([self.top, *middle, *np.minimum(high, 3 * middle.max())])
        seen = (bins["total_low"] / bins["trials"])[bins["links"] > 0].min()
        self.floor = np.nanmin([self.floor, seen, np.fmax(middle.min(), seen / 30)])
        self.least = min(self.least, distance[0])
        return colour

    def rates(self, fit: Fit, bins: pd.DataFrame, colour: str) -> None:
        """Draw the observed rates; those of bins with no edge wait for the floor to be known."""
        seen, empty = bins[bins["links"] > 0], bins[bins["links"] == 0]
        rate, *limits = _rates(seen, "total")
        bars = self.ax.errorbar(
            seen["distance"], rate, abs(limits - rate), fmt="o", c=colour, ms=4, lw=1
        )
        noun = "mean" if fit.data.has_values else "rate"
        self.markers.setdefault(f"observed {noun}, with 95% interval", bars)
        self.top = np.max(limits, initial=self.top)
        if len(empty):
            at, high = empty["distance"], _rates(empty, "total")[2]
            self.ax.vlines(at, 0, high, color=colour, linewidth=0.6, alpha=0.6)
            self.empties += self.ax.plot(at, 0 * at, "v", color=colour, markersize=5, alpha=0.7)
            self.markers.setdefault("no links", self.empties[0])

    def finish(self, fit: Fit, options: PlotOptions) -> None:
        """Set the scales so that every marker is inside, and add the labels."""
        ax, floor = self.ax, self.floor / 1.5
        check_choice("yscale", options.yscale, [None, "linear", "log"])
        on_logs = options.yscale == "log" if options.yscale else fit.family.link.name != "identity"
        if on_logs and floor > 0:
            for marks in self.empties:
                marks.set_ydata(np.full_like(marks.get_xdata(), floor))
            ax.set(yscale="log", ylim=(floor / (self.top / floor) ** 0.04, 1.3 * self.top))
            if self.top < 300 * floor:
                _plain_ticks(ax.yaxis, True)
        options.scale_distance(ax, fit, self.least)
        quantity = fit.family.noun.replace("value", fit.design.formula.response.label)
        quantity += "" if fit.estimable[0] else ", relative to distance 0"
        legend = self.curves | self.markers
        label_axes(ax, "Decay with distance", options.distance_label(fit), quantity, legend)
        if len(legend) > 7 and len(ax.figure.axes) == 1 and (box := ax.get_legend()):
            box.set(loc="upper left", bbox_to_anchor=(1, 1))


def draw_decay(
    fit: Inference, options: PlotOptions, binned: Callable, name: str | None, ax: Axes
) -> None:
    """Draw the rates that `binned` gives for a grouping, and the fitted curve for each class.

    A fit that is to be told from others on the axes has a `name`, and rates in its own colour.
    """
    drawn = DecayAxes.on(ax)
    by = None if options.by is None else Grouping.of(fit, options.by)
    label = name or ("fitted" if fit.is_curve else "fitted (mean of each bin)")
    classes = narrow(binned(by)).groupby("group")
    for k, bins in classes:
        colour = drawn.curve(fit, bins, by.names[k] if by else f"{label}, with 95% band")
        drawn.rates(fit, bins, colour if name or len(classes) > 1 else BLUE)
    drawn.finish(fit, options)


def narrow(bins: pd.DataFrame) -> pd.DataFrame:
    """Drop the last bin if it is empty and wide, since its rate says little of any distance."""
    width = bins["high"] - bins["low"]
    usual = width[bins["high"] < bins["high"].max()].max()
    return bins[~(width > 1.5 * usual) | (bins["links"] > 0)]


def _rates(bins: pd.DataFrame, name: str) -> np.ndarray:
    """Return a column of `binned` and its two limits (rows), for one trial."""
    return bins[[name, f"{name}_low", f"{name}_high"]].to_numpy().T / bins["trials"].to_numpy()


def _plain_ticks(axis: Axis, is_short: bool) -> None:
    """Label an axis in logs without exponents, and more densely if it `is_short`."""
    if is_short:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter("{x:,g}")
    axis.set_minor_formatter("")


def _grid(fit: Fit, first: float, end: float) -> np.ndarray:
    """Return distances from about the first bin to `end`, closer together where curves bend."""
    start, largest = fit.data.span
    start = max(start, first / 4)
    # On a boundary, each point of the band costs a profile likelihood.
    places = np.linspace(0, 1, 20 if fit.needs_profile else 200) ** 3
    grid = np.minimum(start + (end - start) * places, largest)
    steps = np.array([step for step in fit.jumps if start < step < grid[-1]])
    return np.sort([*grid, *steps * (1 - 1e-9), *steps * (1 + 1e-9)])
