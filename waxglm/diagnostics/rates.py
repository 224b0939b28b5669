"""Observed and expected links by distance: in bins, and as quantiles of link length."""

import numpy as np
import pandas as pd
from scipy.special import betaincinv, gammaincinv

from waxglm.diagnostics.residuals import signed_deviance
from waxglm.errors import UndefinedError, check_count
from waxglm.inference.fit import Fit
from waxglm.inference.intervals import t_quantile
from waxglm.observed.bins import Bins
from waxglm.observed.lengths import Lengths
from waxglm.pairs.expressions import count_below
from waxglm.pairs.sums import Pairs

_TAILS = (0.025, 0.975)


def require_distance(fit: Fit) -> None:
    """Raise unless the fit knows which column is the distance."""
    if fit.meta.distance is None:
        raise UndefinedError("This needs the pairs' distances. Name their column with distance=.")


def binned(fit: Fit, count: int | None = None) -> pd.DataFrame:
    """Return a row for each bin of distance that holds a pair; the last takes all the far ones.

    ``rate`` has Jeffreys limits, and ``residual`` an envelope, which take pairs as independent.
    ``fitted`` is the pairs' mean probability, with limits from the covariance. All are at 95%.
    """
    from scipy.stats import binom

    require_distance(fit)
    bins = _bins(fit, count)
    trials: np.ndarray | None
    if isinstance(fit.observed, Lengths):
        table, trials = _length_bins(fit, fit.observed, bins)
    elif fit.family.is_binary:
        table, trials = _pair_bins(fit, bins)
    else:
        table, trials = _value_bins(fit, bins), None
    edges = bins.edges
    table.insert(0, "low", edges[table.index])
    table.insert(1, "high", edges[table.index + 1])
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
        edges = np.geomspace(max(lengths.min() / 4, high * 1e-9, 1e-300), max(high, 1e-300), 10_000)

        def sums(pairs: Pairs) -> tuple:
            groups, p = (
                (count_below(edges, pairs.distance), len(edges) + 1),
                fit.mean(pairs) + 1e-300,
            )
            return pairs.sum(p, by=groups), pairs.sum(p * pairs.distance, by=groups)

        mass, total = fit.total(sums)
        distance, mass = total[mass > 0] / mass[mass > 0], mass[mass > 0]
    below = np.cumsum(mass)
    return distance[np.searchsorted(below / below[-1], np.minimum(levels, 1))]


def _pair_bins(fit: Fit, bins: Bins) -> tuple[pd.DataFrame, np.ndarray]:
    def sums(pairs: Pairs) -> tuple:
        groups, p = bins.groups(pairs), fit.mean(pairs)
        slope = fit.model.family.mean_slope(fit.coefficients.eta(pairs))
        values = 1.0, 1.0 * pairs.response, pairs.distance, p
        return pairs.sum(slope, pairs.x, groups), *(pairs.sum(each, by=groups) for each in values)

    gradient, *columns = (each[1:-1] for each in fit.total(sums))
    used = np.flatnonzero(columns[0] > 0.5)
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


def _value_bins(fit: Fit, bins: Bins) -> pd.DataFrame:
    """Add up values, whose totals vary about as gamma variates do with the `Fit.law`'s variance."""

    def sums(pairs: Pairs) -> tuple:
        groups, eta, each = bins.groups(pairs), fit.coefficients.eta(pairs), 1 / pairs.trials
        mean = fit.family.mean(eta)
        variance = fit.law.variance(mean, pairs.trials) * pairs.trials
        values = each, each * pairs.distance, 1.0, 1.0 * pairs.response, mean, variance
        slopes = pairs.sum(fit.family.mean_slope(eta), pairs.x, groups)
        return slopes, *(pairs.sum(value, by=groups) for value in values)

    slopes, *columns = (each[1:-1] for each in fit.total(sums))
    used = np.flatnonzero(columns[0] > 0.5)
    pairs, distance, trials, total, expected, variance = np.array(columns)[:, used]
    rows, spread = slopes[used] @ fit.design.coding, np.sqrt(np.maximum(variance, 1e-300))
    margin = np.sqrt(((rows @ fit.cov) * rows).sum(axis=1)) * t_quantile(
        0.05, fit.covariance.degrees(rows)
    )
    if (
        fit.effects is not None
    ):  # The effects have no errors, but the total's own is an upper bound.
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
            expected * np.exp(sides * np.minimum(margin / expected, 30)),
        )
        limits = total * np.exp(sides * np.minimum(1.96 * spread / expected, 3))
        if fit.family.kind == "binomial":
            band, limits = np.minimum(band, trials), np.minimum(limits, trials)
    links = np.bincount(bins.place(fit.observed.lengths()), minlength=len(bins.edges) + 1)[used + 1]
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
    return pd.DataFrame(columns, index=used - 1), np.full(len(used), kept)


def _bins(fit: Fit, count: int | None) -> Bins:
    """Return equal bins out to a little beyond the longest link, and one for all the rest."""
    count = None if count is None else check_count("bins", count, 2, 10_000)
    edges = Bins.over_links(fit.observed, count).edges
    width = edges[-1] - edges[-2] or fit.observed.diameter() / 2
    edges = np.append(edges, edges[-1] + width * np.arange(1, max(len(edges) // 5, 2) + 1))
    # The last bin ends at the greatest distance, and is at least half as wide as the others.
    inner = edges[1:][edges[1:] < fit.observed.span[1] - width / 2]
    return Bins(np.concatenate([edges[:1], inner, fit.observed.span[1:]]))
