"""Plots across fits and simulations: curves together, forests, and goodness of fit."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from waxglm.diagnostics.decay_plot import DecayAxes, PlotOptions, narrow
from waxglm.diagnostics.gof import DISTRIBUTIONS, Comparison
from waxglm.diagnostics.rates import binned
from waxglm.inference.intervals import Inference
from waxglm.network.canvas import BLUE, GREY, ORANGE, label_axes, sheet

_NAMES = {
    "degree": "Degrees",
    "length": "Link lengths",
    "clustering": "Clustering",
    "components": "Components",
    "largest_component": "Largest component",
    "dispersion": "Dispersion of the degrees",
    "decay": "Residuals by distance",
    "strength": "Residuals by node",
    "reciprocity": "Reciprocity",
}
_SCALES = {
    "clustering": "share of two-link paths that close a triangle",
    "components": "number of components",
    "largest_component": "nodes in the largest component",
    "dispersion": "spread about the expected degrees, relative to the model's",
    "decay": "mean square of the bins' standardised totals",
    "strength": "mean square of the nodes' standardised totals",
    "reciprocity": "correlation of the residuals in a pair's two directions",
}


def draw_curves(
    fits: dict[str, Inference],
    shared: bool,
    bands: int | None,
    options: PlotOptions,
    ax: Axes | None,
) -> Figure:
    """Draw several fitted curves, the first so many with `bands`, and the observed rates.

    Unless the data are `shared`, each fit has rates of its own colour.
    """
    with sheet(1, ax) as (figure, (ax,)):
        drawn, styles = DecayAxes.on(ax), cycle(["-", "--", "-.", ":"])
        observed = []
        for k, (name, fit) in enumerate(fits.items()):
            if not (k and shared and fit.is_curve):
                bins = narrow(binned(fit, options.bins))
            colour = drawn.curve(fit, bins, name, bands is None or k < bands, next(styles))
            observed.append((fit, bins, "black" if shared else colour))
        for each in observed[: 1 if shared else None]:
            drawn.rates(*each)
        drawn.finish(observed[0][0], options)
    return figure


def draw_forest(
    table: pd.DataFrame, column: str, pooled: tuple[float, ...] | None, label: str, ax: Axes | None
) -> Figure:
    """Draw a row per network with a `column` and its interval, and the `pooled` three below."""
    names, rows = [str(name) for name in table.index], np.arange(len(table))
    with sheet(1, ax, height=min(1.8 + 0.22 * len(table), 60)) as (figure, (ax,)):
        values = table[[column, f"{column}_low", f"{column}_high"]].to_numpy(float).T
        values = np.minimum(values, 1.2 * values[np.isfinite(values)].max(initial=0))
        ax.hlines(rows, values[1], values[2], color=BLUE)
        ax.plot(values[0], rows, "s", color=BLUE, markersize=4)
        for row in rows[np.isnan(values[0])]:
            place = ax.get_yaxis_transform()
            ax.text(0.01, row, "not fitted", color=GREY, va="center", size="small", transform=place)
        if pooled is not None:
            s, low, high = pooled
            ax.axvline(s, color=ORANGE, linestyle="--", linewidth=1)
            ax.fill([low, s, high, s], len(rows) + np.array([0, -0.35, 0, 0.35]), color=ORANGE)
            names.append("common s")
        ax.set_yticks(range(len(names)), names, parse_math=False, fontsize="small")
        ax.set_ylim(len(names) - 0.4, -0.6)
        label_axes(ax, "Decay, by network", f"{label}, with 95% interval", "")
    return figure


def draw_gof(
    comparison: Comparison, pvalues: pd.Series, title: str, distance: str, ax: Axes | None
) -> Figure:
    """Draw each feature that has one of these `pvalues`, observed against simulated."""
    with sheet(len(pvalues), ax, title) as (figure, axes):
        for (name, pvalue), each in zip(pvalues.items(), axes, strict=True):
            heading, values = (
                f"{_NAMES.get(name, name)} (p = {pvalue:.2g})",
                comparison.values(name),
            )
            if name in DISTRIBUTIONS:
                _distribution(each, name, comparison.grid, values, heading, distance)
                continue
            whole = name in ("components", "largest_component")
            width = max(np.ceil(np.ptp(values[1:]) / 20), 1)
            edges = np.arange(values[1:].min() - 0.5, values[1:].max() + width, width).tolist()
            each.hist(values[1:], edges if whole else 20, color=GREY, alpha=0.45, label="simulated")
            each.axvline(values[0, 0], color=BLUE, linewidth=2, label="observed")
            each.margins(x=0.05 if np.ptp(values) else 2)
            each.locator_params("x", nbins=6, integer=whole, min_n_ticks=1)
            label_axes(each, heading, _SCALES.get(name, str(name)), "simulated graphs")
    return figure


def _distribution(
    ax: Axes, name: str, grid: np.ndarray | None, shares: np.ndarray, heading: str, distance: str
) -> None:
    """Draw degrees as their upper tail, and lengths as the gap from the simulated mean."""
    if name == "degree" or grid is None:
        grid, values = np.arange(shares.shape[1]) + 1, 1 - shares
        labels = "degree", "share of nodes with at least that degree"
        floor = values[values > 1e-12].min(initial=1) / 2
        ax.set(yscale="log", ylim=(floor, 1.3))
        ax.locator_params("x", integer=True)
        values = np.maximum(values, floor / 10)
    else:
        values = shares - shares[1:].mean(axis=0)
        labels = distance, "share of links up to there, less the mean"
    low, high = np.quantile(values[1:], [0.025, 0.975], axis=0)
    ax.fill_between(grid, low, high, color=GREY, alpha=0.3, lw=0, label="simulated, middle 95%")
    ax.plot(grid, values[0], "o-", color=BLUE, markersize=3, linewidth=1, label="observed")
    label_axes(ax, heading, *labels)
