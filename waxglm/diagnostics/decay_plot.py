"""Fitted curves and observed rates against distance, of which several may share one axes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from waxglm.errors import check_choice
from waxglm.inference.intervals import Inference
from waxglm.model.fit import Fit
from waxglm.network.canvas import PALETTE, label_axes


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
        """Set the axis of distances from `least`; by default in logs if most links are short."""
        check_choice("xscale", self.xscale, [None, "linear", "log"])
        lengths = fit.data.lengths
        positive = lengths[:: len(lengths) // 10_000 + 1]
        positive = positive[positive > 0]
        by_default = len(positive) > 0 and 15 * np.median(positive) < np.quantile(positive, 0.99)
        if self.xscale == "log" or (self.xscale is None and by_default):
            if least > 0:
                ax.set_xscale("log")
            else:  # Nodes at one place need a linear stretch.
                threshold = 10 ** np.floor(np.log10(positive.min(initial=1e9)))
                ax.set_xscale("symlog", linthresh=threshold, linscale=0.4)
            if least > 0 and lengths.max() < 100 * least:
                ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            ax.xaxis.set_major_formatter("{x:,g}")
            ax.xaxis.set_minor_formatter("")


@dataclass(eq=False)
class DecayAxes(Artist):
    """What has been drawn on `ax`, which a later fit adds to. It is kept there, unseen."""

    ax: Axes
    legend: dict
    heights: list
    empties: list
    count: int = 0
    floor: float = np.inf
    least: float = np.inf

    def __post_init__(self) -> None:
        super().__init__()

    @classmethod
    def on(cls, ax: Axes) -> "DecayAxes":
        """Return the record of `ax`, which is a new one if that is empty."""
        known = [each for each in ax.get_children() if isinstance(each, cls)]
        if not known:
            ax.add_artist(record := cls(ax, {}, [], []))
        return known[0] if known else record

    def next_colour(self) -> str:
        """Return a colour that no earlier curve has."""
        self.count += 1
        return PALETTE[(self.count - 1) % len(PALETTE)]

    def curve(
        self,
        inference: Inference,
        bins: pd.DataFrame,
        label: str,
        colour: str,
        smooth: bool,
        band: bool = True,
        style: str = "-",
    ) -> None:
        """Draw the fitted mean: `smooth`, or as that of the pairs in each bin."""
        fit = inference.fit
        if smooth:
            distance = _grid(fit, *bins["distance"].iloc[[0, -1]])
            prediction = inference.prediction(fit.data.at_distances(distance))
            middle = prediction.predicted_mean
            limits = [*prediction.conf_int().T] if band else []
        else:
            columns = ["distance", "fitted", "fitted_low", "fitted_high"]
            distance, middle, *limits = bins[columns].to_numpy().T
        ax, width = self.ax, 2 if band else 1.2
        handles: list = ax.plot(distance, middle, style, color=colour, linewidth=width)
        if band:
            handles.append(ax.fill_between(distance, *limits, color=colour, alpha=0.18, lw=0))
        while label in self.legend:
            label += " (again)"
        self.legend[label] = tuple(handles[::-1])
        self.heights += [middle, *([np.minimum(limits[1], 3 * middle.max())] if band else [])]
        seen = bins["rate_low"][bins["links"] > 0].min()
        self.floor = np.nanmin([self.floor, seen, max(middle.min(), np.nan_to_num(seen) / 30)])
        self.least = min(self.least, distance[0])

    def rates(self, bins: pd.DataFrame, colour: str) -> None:
        """Draw the observed rates; those of bins with no link wait for the floor to be known."""
        seen, empty = bins[bins["links"] > 0], bins[bins["links"] == 0]
        bars = np.abs(seen[["rate_low", "rate_high"]].to_numpy().T - seen["rate"].to_numpy())
        drawn = self.ax.errorbar(
            seen["distance"], seen["rate"], bars, fmt="o", c=colour, ms=4, lw=1
        )
        noun = "mean" if "total" in bins else "rate"
        self.legend.setdefault(f"observed {noun}, with 95% interval", drawn)
        self.heights.append(seen[["rate_low", "rate_high"]].to_numpy().ravel())
        if len(empty):
            at = empty["distance"]
            bars = self.ax.vlines(at, 0, empty["rate_high"], color=colour, linewidth=0.6, alpha=0.6)
            (marks,) = self.ax.plot(at, 0 * at, "v", color=colour, markersize=5, alpha=0.7)
            self.empties.append((marks, bars, at.to_numpy(), empty["rate_high"].to_numpy()))
            self.legend.setdefault("no links", marks)

    def finish(self, fit: Fit, options: PlotOptions) -> None:
        """Set the scales so that every marker is inside, and add the labels."""
        ax, heights = self.ax, np.concatenate(self.heights)
        check_choice("yscale", options.yscale, [None, "linear", "log"])
        on_logs = options.yscale == "log" if options.yscale else fit.family.link.name != "identity"
        highest, floor = heights[np.isfinite(heights)].max(), self.floor / 1.5 if on_logs else 0.0
        for marks, bars, at, high in self.empties:
            marks.set_ydata(np.full(len(at), floor))
            bars.set_segments(
                [[(x, floor), (x, y)] for x, y in zip(at, high.clip(floor), strict=True)]
            )
        if on_logs and floor > 0:
            ax.set(yscale="log", ylim=(floor / (highest / floor) ** 0.04, 1.3 * highest))
            if highest < 300 * floor:
                ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
                ax.yaxis.set_major_formatter("{x:,g}")
                ax.yaxis.set_minor_formatter("")
        options.scale_distance(ax, fit, self.least)
        quantity = fit.family.noun.replace("value", fit.design.formula.response.label)
        quantity += "" if fit.estimable[0] else ", relative to distance 0"
        legend = dict(sorted(self.legend.items(), key=lambda item: type(item[1]) is not tuple))
        label_axes(ax, "Decay with distance", options.distance_label(fit), quantity, legend)
        if len(legend) > 7 and len(ax.figure.axes) == 1 and (box := ax.get_legend()):
            box.set(loc="upper left", bbox_to_anchor=(1, 1))


def _grid(fit: Fit, first: float, end: float) -> np.ndarray:
    """Return distances from about the first bin to `end`, closer together where curves bend."""
    start, largest = fit.data.span
    start = max(start, first / 4)
    # On a boundary, each point of the band costs a profile likelihood.
    places = np.linspace(0, 1, 20 if fit.needs_profile else 200) ** 3
    grid = np.minimum(start + (end - start) * places, largest)
    steps = np.array([step for step in fit.jumps if start < step < grid[-1]])
    return np.sort([*grid, *steps * (1 - 1e-9), *steps * (1 + 1e-9)])
