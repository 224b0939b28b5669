"""The diagnostic panels of a fit, each drawn on one axes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import betaincinv, ndtri
from scipy.stats import poisson

from waxglm.diagnostics.decay_plot import PlotOptions, draw_decay, narrow
from waxglm.diagnostics.rates import binned, length_quantiles
from waxglm.diagnostics.residuals import node_residuals, normal_scores
from waxglm.errors import DataError, check_choice, check_count
from waxglm.inference.intervals import Inference
from waxglm.model.fit import Fit
from waxglm.network.canvas import BLUE, GREY, ORANGE, label_axes, sheet
from waxglm.network.map import Shading, draw_map
from waxglm.observed.lengths import Lengths
from waxglm.pairs import Rows
from waxglm.refusals import refusal

_MOST_DOTS = 20_000
_ENVELOPE: dict = {"color": GREY, "alpha": 0.18, "linewidth": 0, "label": "95% envelope"}


def draw_panels(
    fit: Inference,
    which: str | Sequence[str] | None,
    options: PlotOptions,
    title: str,
    label: str,
    ax: Axes | None,
) -> Figure:
    """Draw the panels `which`: by default the sheet, or on a given `ax` the decay curve."""
    bins = cache(partial(binned, fit, options.bins))  # Two panels share this pass over the pairs.
    panels = {
        "decay": partial(draw_decay, fit, options, bins, None if ax is None else label),
        "binned": partial(_residuals, fit, options, bins),
        "qq": partial(_quantiles, fit, options),
        "fitted": partial(_fitted, fit),
        "degrees": partial(_degrees, fit),
        "map": partial(_residual_map, fit, options),
        "profile": partial(_profile, fit),
    }
    if which is None:
        which = _default_sheet(fit) if ax is None else "decay"
    names: Sequence = which if isinstance(which, list | tuple) else [which]
    for name in names:
        check_choice("which", name, panels)
    if not names or (ax is not None and len(names) > 1):
        raise DataError("Name at least one panel, and exactly one to draw on a given ax.")
    with sheet(len(names), ax, title) as (figure, axes):
        for name, each in zip(names, axes, strict=True):
            panels[name](each)
    return figure


def _default_sheet(fit: Fit) -> list[str]:
    """Name the four panels of the sheet, less those that the data cannot give."""
    if isinstance(fit.data, Lengths) and not len(fit.data.summary.kept):
        return ["profile"]
    names = [] if fit.meta.distance is None else ["decay", "binned", "qq"]
    if fit.data.has_values:
        return [*(names or ["qq"]), "fitted"]
    if fit.meta.ids is not None and fit.scores_are_quick:
        return [*names, "degrees"]
    return names if fit.objective is None else [*names, "profile"]


def _residuals(fit: Fit, options: PlotOptions, bins: Callable, ax: Axes) -> None:
    """Draw the residuals of the bins against distance."""
    table = bins(None)
    table = table if table["expected"].iloc[-1] > 1 else narrow(table)
    low, high = table[["envelope_low", "envelope_high"]].to_numpy().repeat(2, axis=0).T
    ax.fill_between(np.ravel(table[["low", "high"]]), low, high, **_ENVELOPE)
    ax.axhline(0, color=ORANGE, linewidth=1)
    ax.plot(table["distance"], table["residual"], "o-", color=BLUE, markersize=4, linewidth=0.6)
    options.scale_distance(ax, fit, least := table["distance"].min())
    if ax.get_xscale() != "linear":
        ax.set_xlim(least / 2, table["high"].max())
    label = "deviance residual of the link count"
    if fit.data.has_values:
        label = "standardised residual of the total"
    label_axes(ax, "Binned residuals", options.distance_label(fit), label)


def _quantiles(fit: Fit, options: PlotOptions, ax: Axes) -> None:
    """Draw the edges' lengths, or the quantile residuals of any values, against those expected."""
    if fit.data.has_values:
        edges, mean, probability = _some_edges(fit)
        ties = np.random.default_rng(0).random(len(mean))
        _against_quantiles(ax, normal_scores(fit, edges, mean, ties, probability), ndtri)
        label_axes(ax, "Q-Q plot of the links' values", "normal quantile", "quantile residual")
    else:
        _against_quantiles(ax, fit.data.lengths, partial(length_quantiles, fit))
        observed = f"observed length ({options.unit or fit.meta.unit or 'same units'})"
        label_axes(
            ax, "Q-Q plot of link lengths", f"expected {options.distance_label(fit)}", observed
        )


def _fitted(fit: Fit, ax: Axes) -> None:
    """Draw the edges' values against their fitted means, given that they are edges."""
    if not fit.data.has_values:
        raise refusal('the panel "fitted" with no values')
    edges, mean, probability = _some_edges(fit)
    _against_expected(ax, fit, mean / probability, edges.block.response)
    name = fit.design.formula.response.label + (" per trial" if fit.family.trials else "")
    label_axes(ax, "Observed against fitted", f"fitted {name}, given a link", f"observed {name}")


def _degrees(fit: Fit, ax: Axes) -> None:
    """Draw each node's degree, or its strength, against its expectation."""
    table = node_residuals(fit)
    if fit.data.has_values:
        _against_expected(ax, fit, table["expected"], table["strength"])
        return label_axes(ax, "Strengths", "expected total of a node", "observed total")
    grid = np.linspace(table["expected"].min(), table["expected"].max(), 200)
    low, high = poisson.interval(0.95, np.maximum(grid, 1e-9))
    ax.fill_between(grid, low - 0.3, high + 0.3, **_ENVELOPE)
    ax.plot(grid, grid, color=ORANGE, linewidth=1, zorder=3)
    size, opacity = _dots(len(table))
    if len(table) > _MOST_DOTS:  # Of the nodes that share a spot, a few make it solid.
        spot = (table["expected"] / grid[-1] * 500).round()
        table = table[table.groupby([spot, "degree"]).cumcount() < 12]
    style: dict = {"lw": 0, "alpha": np.where(table["residual"].abs() > 3, 0.9, opacity)}
    ax.scatter(
        table["expected"], table["degree"], size, BLUE, rasterized=len(table) > 5000, **style
    )
    ax.locator_params("y", integer=True)
    kind = "degree (in and out)" if fit.meta.directed else "degree"
    label_axes(ax, "Degrees", f"expected {kind}", f"observed {kind}")


def _residual_map(fit: Fit, options: PlotOptions, ax: Axes) -> None:
    """Draw the network, with its nodes or its edges coloured by their residuals."""
    check_choice("residuals", options.residuals, [None, "nodes", "links"])
    kind = options.residuals or ("links" if fit.model.node_effects is True else "nodes")
    top, located = check_count("top", options.top, 0, 100), fit.data.pairs.source.on_a_map()
    source, target = fit.edges.codes(fit.data.pairs.groups("node"))
    if kind == "nodes":
        values = node_residuals(fit)["residual"].to_numpy()
        label = f"{'strength' if fit.data.has_values else 'degree'} residual (standard deviations)"
    else:
        values = normal_scores(fit, fit.edges, fit.mean(fit.edges), 0.5)
        label = "quantile residual of the link"
    pairs = replace(located.pairs, source=source, target=target)
    shading = Shading(values, label, kind == "links", top, located.names)
    draw_map(pairs, located.axes, "Residual map", ax, shading)


def _profile(fit: Inference, ax: Axes) -> None:
    """Draw the profile likelihood of s, or else of the last coefficient."""
    table = fit.profile_table(fit.main_term)
    sign, name = (-1, f"s ({fit.meta.per_unit})") if fit.slope_name else (1, fit.main_term)
    ax.plot(sign * table["value"], table["statistic"], color=BLUE)
    ax.axhline(3.841459, color=ORANGE, linestyle="--", linewidth=1, label="95% interval")
    ax.set_ylim(0, 11)
    label_axes(ax, "Profile likelihood", fill(name, 60), "likelihood-ratio statistic")


def _some_edges(fit: Fit) -> tuple[Rows, np.ndarray, np.ndarray]:
    """Return as many edges as can be drawn, their fitted means, and their probabilities."""
    edges = fit.edges.take(np.s_[:: fit.edges.cost // _MOST_DOTS + 1])
    mean = fit.mean(edges)
    return edges, mean, np.maximum(fit.distribution.edge_probability(mean, edges.trials), 1e-300)


def _against_expected(ax: Axes, fit: Fit, expected: np.ndarray, observed: np.ndarray) -> None:
    if fit.family.name in ("poisson", "gamma"):
        ax.set(xscale="log", yscale="log")
        shown = (observed > 0) & (expected > 0)
        expected, observed = expected[shown], observed[shown]
    size, opacity = _dots(len(expected))
    ax.scatter(expected, observed, size, BLUE, alpha=opacity, linewidths=0, rasterized=True)
    ends = [max(expected.min(), observed.min()), min(expected.max(), observed.max())]
    ax.plot(ends, ends, color=ORANGE, linewidth=1)


def _against_quantiles(ax: Axes, values: np.ndarray, quantile: Callable) -> None:
    """Plot some of the sorted `values`, and the middle and 95% limits of those order statistics."""
    count, tail = len(values), np.geomspace(1, len(values), 60)
    rank = np.concatenate([np.linspace(1, count, 300), tail, count + 1 - tail])
    rank = np.unique(rank.round().astype(int))
    low, middle, high = quantile(betaincinv(rank, count + 1 - rank, [[0.025], [0.5], [0.975]]))
    ax.fill_between(middle, low, high, **_ENVELOPE)
    ax.plot(middle[[0, -1]], middle[[0, -1]], color=ORANGE, linewidth=1)
    ax.plot(middle, np.sort(values)[rank - 1], "o", color=BLUE, markersize=3)


def _dots(count: int) -> np.ndarray:
    """Return the size and the opacity that suit so many dots."""
    return np.clip(np.array([150, 25]) / np.sqrt(count), [3, 0.1], [22, 0.9])
