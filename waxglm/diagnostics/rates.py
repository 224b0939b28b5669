"""Observed and expected links by distance: in bins, and as quantiles of link length."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv, gammaincinv

from waxglm.diagnostics.groups import Grouping
from waxglm.diagnostics.residuals import signed_deviance
from waxglm.errors import UndefinedError
from waxglm.inference.fit import Fit
from waxglm.inference.intervals import t_quantile
from waxglm.observed.bins import Bins
from waxglm.observed.lengths import Lengths
from waxglm.pairs.expressions import log
from waxglm.pairs.sums import Groups, Pairs

_TAILS = (0.025, 0.975)


def require_distance(fit: Fit) -> None:
    """Raise unless the fit knows which column is the distance."""
    if fit.meta.distance is None:
        raise UndefinedError("This needs the pairs' distances. Name their column with distance=.")


def binned(fit: Fit, count: Any = None, by: Grouping | None = None) -> pd.DataFrame:
    """Return a row for each bin of distance that holds a pair; the last takes all the far ones.

    ``rate`` has Jeffreys limits, and ``residual`` an envelope, which take pairs as independent.
    ``fitted`` is the pairs' mean probability, with limits from the covariance. All are at 95%.
    The classes of a grouping each have rows of their own, with its number as their ``group``.
    """
    from scipy.stats import binom

    require_distance(fit)
    bins = _bins(fit, count)
    cells = _Cells(bins, by)
    trials: np.ndarray | None
    if isinstance(fit.observed, Lengths) and by is None:
        table, trials = _length_bins(fit, fit.observed, bins)
    elif fit.family.is_binary:
        table, trials = _pair_bins(fit, cells)
    else:
        table, trials = _value_bins(fit, cells), None
    table["group"], place = np.divmod(table.index, len(bins.edges) + 1)
    table["low"], table["high"] = bins.edges[place - 1], bins.edges[place]
    if trials is None:
        return table.reset_index(drop=True)
    probability = np.clip(table["expected"].to_numpy() / trials, 0, 1)
    counts = table["links"].to_numpy(), *(binom.ppf(tail, trials, probability) for tail in _TAILS)
    for name, links in zip(("residual", "envelope_low", "envelope_high"), counts, strict=True):
        table[name] = signed_deviance(links, trials, probability)
    return table.reset_index(drop=True)


def length_quantiles(fit: Fit, levels: np.ndarray) -> np.ndarray:
    """Return the quantiles of link length under the fit."""
    require_distance(fit)
    if isinstance(fit.observed, Lengths):
        rule = fit.observed.region.rule(*fit.observed.span, np.linspace(*fit.observed.span, 200))
        distance, mass = rule.t, rule.tilt(fit.coefficients.eta(fit.observed.at(rule.t)))[1]
    else:
        # Distances that agree to about 0.1% are merged.
        lengths, high = fit.observed.lengths(), fit.observed.span[1]
        low = max(lengths.min() / 4, high * 1e-9, 1e-300)
        steps = 10_000 / np.log(max(high / low, 2))

        def sums(pairs: Pairs) -> tuple:
            place = np.floor(np.clip(steps * log(pairs.distance * (1 / low)) + 1, 0.0, 10_001.0))
            groups, p = (place, 10_002), fit.mean(pairs) + 1e-300
            return pairs.sum(p, by=groups), pairs.sum(p * pairs.distance, by=groups)

        mass, total = fit.total(sums)
        distance, mass = total[mass > 0] / mass[mass > 0], mass[mass > 0]
    below = np.cumsum(mass)
    return distance[np.searchsorted(below / below[-1], np.minimum(levels, 1))]


class _Cells(NamedTuple):
    """The places of `bins`, for each class of a grouping in turn."""

    bins: Bins
    by: Grouping | None

    def groups(self, pairs: Pairs) -> Groups:
        place, size = self.bins.groups(pairs)
        return (
            (place, size)
            if self.by is None
            else (self.by.code(pairs) * size + place, size * len(self.by.names))
        )

    def used(self, counts: np.ndarray) -> np.ndarray:
        """Return the cells within the bins that hold a pair."""
        size = len(self.bins.edges) + 1
        return np.flatnonzero((counts > 0.5) & ((np.arange(len(counts)) + 1) % size > 1))


def _pair_bins(fit: Fit, bins: _Cells) -> tuple[pd.DataFrame, np.ndarray]:
    def sums(pairs: Pairs) -> tuple:
        groups, p = bins.groups(pairs), fit.mean(pairs)
        slope = fit.model.family.mean_slope(fit.coefficients.eta(pairs))
        values = 1.0, 1.0 * pairs.response, pairs.distance, p
        return pairs.sum(slope, pairs.x, groups), *(pairs.sum(each, by=groups) for each in values)

    gradient, *columns = fit.total(sums)
    used = bins.used(columns[0])
    totals = np.array(columns)[:, used]
    pairs, links, expected = totals[0].round(), totals[1], np.maximum(totals[3], 1e-300)
    expected = np.minimum(expected, pairs)
    gradient = gradient[used] @ fit.design.coding / expected[:, None]
    margin = np.sqrt(((gradient @ fit.cov) * gradient).sum(axis=1))
    margin *= t_quantile(0.05, fit.covariance.degrees(gradient))
    low, high = (betaincinv(links + 0.5, pairs - links + 0.5, tail) for tail in _TAILS)
    table = {
        "distance": totals[2] / totals[0],
        "pairs": pairs.astype(int),
        "links": links.astype(int),
        "expected": expected,
        "rate": links / pairs,
        "rate_low": np.where(links > 0, low, 0),
        "rate_high": np.where(links < pairs, high, 1),
        "fitted": expected / pairs,
        "fitted_low": expected / pairs * np.exp(-margin),
        "fitted_high": np.exp(np.minimum(np.log(expected / pairs) + margin, 0)),
    }
    return pd.DataFrame(table, index=used), pairs


def _value_bins(fit: Fit, bins: _Cells) -> pd.DataFrame:
    """Add up values, whose totals vary about as gamma variates do with the `Fit.law`'s variance."""

    def sums(pairs: Pairs) -> tuple:
        groups, eta, each = bins.groups(pairs), fit.coefficients.eta(pairs), 1 / pairs.trials
        mean = fit.family.mean(eta)
        variance = fit.law.variance(mean, pairs.trials) * pairs.trials
        values = each, each * pairs.distance, 1.0, 1.0 * pairs.response, mean, variance
        slopes = pairs.sum(fit.family.mean_slope(eta), pairs.x, groups)
        return slopes, *(pairs.sum(value, by=groups) for value in values)

    slopes, *columns = fit.total(sums)
    used = bins.used(columns[0])
    pairs, distance, trials, total, expected, variance = np.array(columns)[:, used]
    rows, spread = slopes[used] @ fit.design.coding, np.sqrt(np.maximum(variance, 1e-300))
    margin = np.sqrt(((rows @ fit.cov) * rows).sum(axis=1)) * t_quantile(
        0.05, fit.covariance.degrees(rows)
    )
    # The effects have no errors, but the total's own is an upper bound.
    if fit.effects is not None:
        margin = 1.96 * spread
    sides = np.array([[-1], [1]])
    if fit.family.name == "identity":
        envelope, band = np.broadcast_to(1.96 * sides, (2, len(used))), expected + sides * margin
        limits = total - spread * envelope[::-1]
    else:
        expected = np.maximum(expected, 1e-300)
        shape = np.clip((expected / spread) ** 2, 1e-2, 1e12)
        ratios = gammaincinv(shape, np.array(_TAILS)[:, None]) / shape
        envelope, band = (
            (ratios - 1) * expected / spread,
            expected * np.exp(sides * np.minimum(margin / expected, 3)),
        )
        limits = total * np.exp(sides * np.minimum(1.96 * spread / expected, 3))
        if fit.family.kind == "binomial":
            band, limits = np.minimum(band, trials), np.minimum(limits, trials)
    place, size = bins.groups(fit.observed.pairs.link_chunk)
    links = np.bincount(np.asarray(place, np.intp), minlength=size)[used]
    table = {"distance": distance / pairs, "pairs": pairs.round().astype(int), "links": links}
    table |= {"total": total, "expected": expected, "residual": (total - expected) / spread}
    for name, middle, ends in [("rate", total, limits), ("fitted", expected, band)]:
        table |= {
            name: middle / trials,
            f"{name}_low": ends[0] / trials,
            f"{name}_high": ends[1] / trials,
        }
    return pd.DataFrame(table | {"envelope_low": envelope[0], "envelope_high": envelope[1]}, used)


def _length_bins(fit: Fit, data: Lengths, bins: Bins) -> tuple[pd.DataFrame, np.ndarray]:
    """Count the lengths that were kept, against the pairs that the region is expected to have."""
    rule, mass, links, distance = data.histogram(bins)
    share = rule.tilt(fit.coefficients.eta(data.at(rule.t)))[1]
    share = np.bincount(bins.place(rule.t), share, len(links))
    scale = data.meta.n_pairs if fit.observed.knows_q else data.n_links * np.exp(fit.params[0])
    used, kept = np.flatnonzero(mass[1:-1]) + 1, links.sum()
    pairs, links = mass[used] * scale * kept / data.n_links, links[used]
    low, high = (gammaincinv(links + 0.5, tail) / pairs for tail in _TAILS)
    columns = {
        "distance": distance[used],
        "pairs": pairs if fit.observed.knows_q else np.nan,
        "links": links.astype(int),
        "expected": kept * share[used],
        "rate": links / pairs,
        "rate_low": np.where(links > 0, low, 0),
        "rate_high": high,
    }
    return pd.DataFrame(columns, index=used), np.full(len(used), kept)


def _bins(fit: Fit, given: Any) -> Bins:
    """Return bins out to a little beyond the longest link, and one for all the rest."""
    data = fit.observed
    bins = Bins.following_links(data) if given is None else Bins.of(data, given)
    if not bins.is_tight:
        return bins
    edges, even = bins.edges, Bins.over_links(data, given).edges
    width = even[-1] - even[-2] or data.diameter() / 2
    edges = np.append(edges, edges[-1] + width * np.arange(1, max(len(even) // 5, 2) + 1))
    # The last bin ends at the greatest distance, and is not much narrower than the one before.
    inner = edges[1:][edges[1:] < data.span[1] - np.minimum(np.diff(edges), width) / 2]
    return Bins(np.concatenate([edges[:1], inner, data.span[1:]]))
