"""Plots of a fit."""

from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from waxglm.diagnostics.rates import link_rates
from waxglm.fitting.inference import Inference
from waxglm.network.map import BLUE, GREY, ORANGE, figure_and_axes


def draw_decay(inference: Inference, ax: Axes | None) -> Figure:
    """Draw the observed link rates and the fitted chance against distance, on a log scale."""
    fit, about = inference.fit, inference.fit.observed.about
    rates = link_rates(fit)
    figure, ax = figure_and_axes(ax)
    if fit.design.formula.is_curve_of(about.distance):
        distance = _grid(inference, rates["distance"].max())
        curve = inference.chances(pd.DataFrame({about.distance: distance}), 0.05).T
        label = "fitted"
    else:
        distance = rates["distance"].to_numpy()
        curve = rates[["fitted", "fitted_low", "fitted_high"]].to_numpy().T
        label = "fitted, mean of each bin"
    (line,) = ax.plot(distance, curve[0], color=ORANGE, linewidth=2)
    band = ax.fill_between(distance, curve[1], curve[2], color=ORANGE, alpha=0.2, linewidth=0)
    legend: dict[str, object] = {f"{label}, with 95% band": (band, line)}

    seen, empty = rates[rates["links"] > 0], rates[rates["links"] == 0]
    bars = np.abs(seen[["rate_low", "rate_high"]].to_numpy().T - seen["rate"].to_numpy())
    legend["observed rate, with 95% interval"] = ax.errorbar(
        seen["distance"], seen["rate"], bars, fmt="o", color=BLUE, markersize=5, linewidth=1
    )
    lowest = seen["rate_low"].min()
    floor = min(lowest, max(curve[0].min(), lowest / 100)) / 1.5
    if len(empty):
        at = empty["distance"]
        ax.vlines(at, floor, np.maximum(empty["rate_high"], floor), color=GREY, linewidth=0.6)
        legend["no links, with 95% interval"] = ax.scatter(
            at, np.full(len(at), floor), marker="v", color=GREY, clip_on=False, zorder=3
        )

    ax.set_yscale("log")
    ax.set_ylim(floor, 1.3 * max(seen["rate_high"].max(), np.nanmax(curve)))
    if ax.get_ylim()[1] < 300 * floor:
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_formatter("")
    ax.set_xlabel(about.label, parse_math=False)
    ax.set_ylabel("chance of a link" + ("" if fit.knows_q else ", relative to distance 0"))
    title = f"{fit.design.formula.text} ({fit.estimator}, {fit.link} link)"
    ax.set_title(fill(f"{about.name}: {title}" if about.name else title, 64), parse_math=False)
    ax.legend(legend.values(), legend.keys(), edgecolor="none", fontsize="small")  # type: ignore[arg-type]
    ax.grid(alpha=0.25)
    return figure


def _grid(inference: Inference, end: float) -> np.ndarray:
    """Return distances from the shortest pair to `end`, closer together where curves bend."""
    fit = inference.fit
    start, largest = fit.observed.span()
    # On a boundary, each point of the band costs a profile likelihood.
    grid = (
        start + (min(end, largest) - start) * np.linspace(0, 1, 20 if fit.at_boundary else 200) ** 2
    )
    steps = np.array([step for step in fit.design.formula.steps if start < step < grid[-1]])
    return np.sort(
        [*np.minimum(grid, largest), *np.nextafter(steps, 0), *np.nextafter(steps, np.inf)]
    )
