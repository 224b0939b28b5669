"""The diagnostic panels of a fit, each drawn on one axes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.special import betaincinv, ndtri
from scipy.stats import poisson

from waxglm.diagnostics.decay_plot import DecayAxes, PlotOptions
from waxglm.diagnostics.groups import Grouping
from waxglm.diagnostics.rates import binned, length_quantiles, require_distance
from waxglm.diagnostics.residuals import edge_residuals, node_residuals, normal_scores
from waxglm.errors import DataError, check_choice, check_count
from waxglm.inference.intervals import Inference
from waxglm.network.canvas import BLUE, GREY, ORANGE, label_axes, sheet
from waxglm.network.map import Shading, draw_map
from waxglm.observed.lengths import Lengths
from waxglm.pairs import Rows
from waxglm.refusals import refusal

_MOST_DOTS = 20_000
_ENVELOPE: dict = {"color": GREY, "alpha": 0.18, "linewidth": 0, "label": "95% envelope"}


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


class Panels:
    """The panels of one fit; those that need the same binned counts share them."""

    def __init__(self, inference: Inference, options: PlotOptions, name: str = "") -> None:
        self.inference, self.fit, self.options = inference, inference.fit.for_plots, options
        self.meta, self.is_added = inference.fit.meta, False
        self.has_values = self.fit.data.edges.block.value is not None
        self.name = f"{self.meta.name}: {name}" if self.meta.name else name

    def draw(self, which: str | Sequence[str] | None, ax: Axes | None) -> Figure:
        """Draw the panels `which`: by default the sheet, or on a given `ax` the decay curve."""
        panels: dict[str, Callable[[Axes], None]] = {
            "decay": self.decay,
            "binned": self.residuals,
            "qq": self.value_quantiles if self.has_values else self.quantiles,
            "fitted": self.fitted,
            "degrees": self.degrees,
            "map": self.residual_map,
            "profile": self.profile,
        }
        if which is None:
            which = self._sheet() if ax is None else "decay"
        names: list = list(which) if isinstance(which, list | tuple) else [which]
        for name in names:
            check_choice("which", name, panels)
        if not names or (ax is not None and len(names) > 1):
            raise DataError("Name at least one panel, and exactly one to draw on a given ax.")
        model, family, self.is_added = self.fit.model, self.fit.family, ax is not None
        kind = f"{family.link.name} link" if family.name == "binomial" else family.name
        kind += f", {model.curve.name} curve" if model.curve else ""
        kind += "" if model.connected is None else ", given connected"
        title = f"{self.fit.design.formula.text} ({model.name}, {kind})"
        title = f"{self.meta.name}: {title}" if self.meta.name else title
        with sheet(len(names), ax, title) as (figure, axes):
            for name, each in zip(names, axes, strict=True):
                panels[name](each)
        return figure

    @cached_property
    def all_bins(self) -> pd.DataFrame:
        """The binned counts."""
        return binned(self.fit, self.options.bins)

    @cached_property
    def bins(self) -> pd.DataFrame:
        """Those of them that say something of one distance."""
        return self._near(self.all_bins)

    def decay(self, ax: Axes) -> None:
        """Observed link rates and the fitted curve against distance, for each class of pair."""
        fit, drawn = self.fit, DecayAxes.on(ax)
        if self.options.by is None:
            label = self.name if drawn.count or self.is_added else "fitted"
            label += " (mean of each bin)" if label == "fitted" and not fit.is_curve else ""
            parts = [(f"{label}, with 95% band", self.bins)]
        else:
            by = Grouping.of(fit, self.options.by)
            table = self._near(binned(fit, self.options.bins, by))
            parts = [(by.names[k], rows) for k, rows in table.groupby("group")]
        for label, rows in parts:
            colour = drawn.next_colour()
            drawn.curve(self.inference, rows, label, colour, fit.is_curve)
            drawn.rates(rows, colour if self.is_added or len(parts) > 1 else BLUE)
        drawn.finish(fit, self.options)

    def residuals(self, ax: Axes) -> None:
        """Deviance residuals of the bins' link counts, against distance."""
        table = self.all_bins if self.all_bins["expected"].iloc[-1] > 1 else self.bins
        edges = table[["low", "high"]].to_numpy().ravel()
        low, high = (np.repeat(table[f"envelope_{end}"].to_numpy(), 2) for end in ("low", "high"))
        ax.fill_between(edges, low, high, **_ENVELOPE)
        ax.axhline(0, color=ORANGE, linewidth=1)
        ax.plot(table["distance"], table["residual"], "o-", color=BLUE, markersize=4, linewidth=0.6)
        kind, what = ("standardised", "total") if self.has_values else ("deviance", "link count")
        self.options.scale_distance(ax, self.fit, table["distance"].min())
        if ax.get_xscale() != "linear":
            ax.set_xlim(table["distance"].min() / 2, table["high"].max())
        distance = self.options.distance_label(self.fit)
        label_axes(ax, "Binned residuals", distance, f"{kind} residual of the {what}")

    def quantiles(self, ax: Axes) -> None:
        """Link lengths against the quantiles that the fit expects."""
        require_distance(self.fit)
        _against_quantiles(ax, self.fit.data.lengths, partial(length_quantiles, self.fit))
        expected = f"expected {self.options.distance_label(self.fit)}"
        observed = f"observed length ({self.options.unit or self.meta.unit or 'same units'})"
        label_axes(ax, "Q-Q plot of link lengths", expected, observed)

    def value_quantiles(self, ax: Axes) -> None:
        """The links' quantile residuals, given that they are links, against the normal law."""
        edges, mean, linked = self._some_edges
        above, from_it = self.fit.distribution.tails(edges.block.response, mean, edges.trials)
        scores = normal_scores(above / linked, from_it / linked, np.random.default_rng(0))
        _against_quantiles(ax, scores, ndtri)
        label_axes(ax, "Q-Q plot of the links' values", "normal quantile", "quantile residual")

    def fitted(self, ax: Axes) -> None:
        """The links' values against their fitted means, given that they are links."""
        if not self.has_values:
            raise refusal('the panel "fitted" with no values')
        edges, mean, linked = self._some_edges
        self._scatter(ax, mean / linked, edges.block.response)
        name = self.fit.design.formula.response.label
        name += " per trial" if self.fit.family.trials else ""
        label_axes(
            ax, "Observed against fitted", f"fitted {name}, given a link", f"observed {name}"
        )

    def degrees(self, ax: Axes) -> None:
        """Each node's degree against its expectation."""
        table = node_residuals(self.fit)
        if self.has_values:
            self._scatter(ax, *table[["expected", "strength"]].to_numpy().T)
            return label_axes(ax, "Strengths", "expected total of a node", "observed total")
        grid = np.linspace(table["expected"].min(), table["expected"].max(), 200)
        low, high = poisson.interval(0.95, np.maximum(grid, 1e-9))
        ax.fill_between(grid, low - 0.3, high + 0.3, **_ENVELOPE)
        ax.plot(grid, grid, color=ORANGE, linewidth=1, zorder=3)
        size, opacity = _dots(len(table))
        if len(table) > _MOST_DOTS:  # Of the nodes that share a spot, a few make it solid.
            spot = (table["expected"] / table["expected"].max() * 500).round()
            table = table[table.groupby([spot, "degree"]).cumcount() < 12]
        style: dict = {"lw": 0, "alpha": np.where(table["residual"].abs() > 3, 0.9, opacity)}
        ax.scatter(
            table["expected"], table["degree"], size, BLUE, rasterized=len(table) > 5000, **style
        )
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
        kind = "degree (in and out)" if self.meta.directed else "degree"
        label_axes(ax, "Degrees", f"expected {kind}", f"observed {kind}")

    def residual_map(self, ax: Axes) -> None:
        """The network, with its nodes or its links coloured by their residuals."""
        check_choice("residuals", self.options.residuals, [None, "nodes", "links"])
        kind = self.options.residuals or (
            "links" if self.fit.model.node_effects is True else "nodes"
        )
        fit, top = self.fit, check_count("top", self.options.top, 0, 100)
        located = fit.data.pairs.source.on_a_map()
        source, target = fit.edges.codes(fit.data.pairs.groups("node"))
        pairs, names = replace(located.pairs, source=source, target=target), located.names
        if kind == "nodes":
            values = node_residuals(fit)["residual"].to_numpy()
            label = f"{'strength' if self.has_values else 'degree'} residual (standard deviations)"
        else:
            values, label = edge_residuals(fit), "quantile residual of the link"
        shading = Shading(values, label, kind == "links", top, names)
        draw_map(pairs, located.axes, "Residual map", ax, shading)

    def profile(self, ax: Axes) -> None:
        """The profile likelihood of s, or else of the last coefficient."""
        slope = self.fit.slope_name
        table = self.inference.profile_table(self.fit.main_term)
        ax.plot((-1 if slope else 1) * table["value"], table["statistic"], color=BLUE)
        ax.axhline(3.841459, color=ORANGE, linestyle="--", linewidth=1, label="95% interval")
        ax.set_ylim(0, 11)
        name = f"s ({self.meta.per_unit})" if slope else self.fit.main_term
        label_axes(ax, "Profile likelihood", fill(name, 60), "likelihood-ratio statistic")

    def _near(self, table: pd.DataFrame) -> pd.DataFrame:
        """Drop the last bin if it is empty and wide, since its rate says little of any distance."""
        width = table["high"] - table["low"]
        usual = width[table["high"] < table["high"].max()].max()
        return table[~(width > 1.5 * usual) | (table["links"] > 0)]

    @cached_property
    def _some_edges(self) -> tuple[Rows, np.ndarray, np.ndarray]:
        """As many edges as can be drawn, their fitted means, and their probabilities."""
        edges = self.fit.edges.take(slice(None, None, self.fit.edges.cost // _MOST_DOTS + 1))
        mean = self.fit.mean(edges)
        linked = self.fit.distribution.edge_probability(mean, edges.trials)
        return edges, mean, np.maximum(linked, 1e-300)

    def _scatter(self, ax: Axes, expected: np.ndarray, observed: np.ndarray) -> None:
        if self.fit.family.link.ceiling > 0 and self.fit.family.link.name == "log":
            ax.set(xscale="log", yscale="log")
            shown = (observed > 0) & (expected > 0)
            expected, observed = expected[shown], observed[shown]
        size, opacity = _dots(len(expected))
        ax.scatter(expected, observed, size, BLUE, alpha=opacity, linewidths=0, rasterized=True)
        ends = [max(expected.min(), observed.min()), min(expected.max(), observed.max())]
        ax.plot(ends, ends, color=ORANGE, linewidth=1)

    def _sheet(self) -> list[str]:
        """Name the four panels of the sheet, less those that the data cannot give."""
        observed = self.fit.data
        if isinstance(observed, Lengths) and not len(observed.summary.kept):
            return ["profile"]
        names = [] if self.meta.distance is None else ["decay", "binned", "qq"]
        if self.has_values:
            return [*(names or ["qq"]), "fitted"]
        nodes = self.meta.ids is not None and self.fit.scores_are_quick
        return names + (["degrees"] if nodes else [] if self.fit.objective is None else ["profile"])
