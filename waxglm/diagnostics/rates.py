"""Observed and expected links by distance: in bins, and as quantiles of link length."""

import numpy as np
import pandas as pd
from scipy.special import betaincinv, gammaincinv, rel_entr

from waxglm.diagnostics.groups import Grouping
from waxglm.errors import UndefinedError
from waxglm.families.family import Bernoulli
from waxglm.fit.covariance import variances
from waxglm.inference.intervals import t_quantile
from waxglm.model.fit import Fit
from waxglm.observed.bins import Bins
from waxglm.observed.lengths import Lengths
from waxglm.pairs import Groups, Pairs

_TAILS, _SIDES = (0.025, 0.975), np.array([[-1], [1]])


def require_distance(fit: Fit) -> None:
    """Raise unless the fit knows which column is the distance."""
    if fit.meta.distance is None:
        raise UndefinedError("This needs the pairs' distances. Name their column with distance=.")


def binned(fit: Fit, given: object = None, by: Grouping | None = None) -> pd.DataFrame:
    """Return a row for each bin of distance that holds a pair; the last takes all the far ones.

    ``rate`` has Jeffreys limits, and ``residual`` an envelope, which take pairs as independent.
    ``fitted`` is the pairs' mean probability, with limits from the covariance. All are at 95%.
    The classes of a grouping each have rows of their own, with its number as their ``group``.
    """
    require_distance(fit)
    bins, data = _bins(fit, given), fit.data
    if isinstance(data, Lengths) and by is None:
        table = _length_bins(fit, data, bins)
    else:
        table = _pair_bins(fit, bins, by)
    table["group"], place = np.divmod(table.index, len(bins.edges) + 1)
    table["low"], table["high"] = bins.edges[place - 1], bins.edges[place]
    return table.reset_index(drop=True)


def length_quantiles(fit: Fit, levels: np.ndarray) -> np.ndarray:
    """Return the quantiles of link length under the fit."""
    require_distance(fit)
    if isinstance(fit.data, Lengths):
        rule = fit.data.region.rule(*fit.data.span, np.linspace(*fit.data.span, 200))
        distance, mass = rule.t, rule.tilt(fit.coefficients.eta(fit.data.at_distances(rule.t)))[1]
    else:
        # Distances that agree to about 0.1% are merged.
        lengths, high = fit.data.lengths, fit.data.span[1]
        low = max(lengths.min() / 4, high * 1e-9, 1e-300)
        steps = 10_000 / np.log(max(high / low, 2))

        def sums(pairs: Pairs) -> tuple:
            place = np.floor(np.clip(steps * np.log(pairs.distance * (1 / low)) + 1, 0.0, 10_001.0))
            groups, p = Groups(10_002, place), fit.mean(pairs) + 1e-300
            return pairs.sum(p, by=groups), pairs.sum(p * pairs.distance, by=groups)

        mass, total = fit.total(sums)
        distance, mass = total[mass > 0] / mass[mass > 0], mass[mass > 0]
    below = np.cumsum(mass)
    return distance[np.searchsorted(below / below[-1], np.minimum(levels, 1))]


def _pair_bins(fit: Fit, bins: Bins, by: Grouping | None) -> pd.DataFrame:
    """Add up the responses, and their fitted means and variances, by class and place in `bins`."""
    size = len(bins.edges) + 1

    def cells(pairs: Pairs) -> Groups:
        if by is None:
            return bins.groups(pairs)
        return Groups(size * len(by.names), by.code(pairs) * size + bins.place(pairs.distance))

    def sums(pairs: Pairs) -> tuple:
        (eta, x), groups, trials = fit.coefficients.linearize(pairs), cells(pairs), pairs.trials
        mean = fit.family.link.inverse(eta)
        variance = fit.distribution.variance(mean, trials) * (trials * trials)
        values = 1.0, pairs.distance, trials, trials * pairs.response, trials * mean, variance
        totals = tuple(pairs.sum(each, by=groups) for each in values)
        return pairs.sum(trials * fit.family.link.slope(eta), x, groups), totals

    (slopes, columns), cov = fit.total(sums), fit.covariance
    used = np.flatnonzero((columns[0] > 0.5) & ((np.arange(len(slopes)) + 1) % size > 1))
    pairs, distance, trials, total, expected, variance = np.array(columns)[:, used]
    rows = slopes[used] @ fit.coefficients.coding
    edges = fit.edges.sum(1.0, by=cells(fit.edges))[used]
    margin = np.sqrt(variances(rows, cov.matrix)) * t_quantile(0.05, cov.df(rows))
    table = {"distance": distance / pairs, "pairs": pairs.round().astype(int)}
    table["links"] = edges.astype(int)
    if isinstance(fit.family, Bernoulli):
        trials = pairs.round()
        expected = np.clip(expected, 1e-300, trials)
        low, high = (betaincinv(edges + 0.5, trials - edges + 0.5, tail) for tail in _TAILS)
        limits = trials * [np.where(edges > 0, low, 0), np.where(edges < trials, high, 1)]
        band = np.exp(np.minimum(np.log(expected) + _SIDES * margin / expected, np.log(trials)))
        table |= _binomial_residuals(edges, trials, expected)
    else:  # A total varies about as a gamma variate does.
        spread = np.sqrt(np.maximum(variance, 1e-300))
        # The effects have no errors, but the total's own is an upper bound.
        margin = 1.96 * spread if fit.model.node_effects else margin
        envelope, band = 1.96 * _SIDES + 0 * spread, expected + _SIDES * margin
        limits = total + 1.96 * _SIDES * spread
        if fit.family.link.name != "identity":
            expected, most = np.maximum(expected, 1e-300), trials if fit.family.trials else np.inf
            shape = np.clip((expected / spread) ** 2, 1e-2, 1e12)
            envelope = (gammaincinv(shape, np.c_[_TAILS].T) / shape - 1) * expected / spread
            band = np.minimum(expected * np.exp(_SIDES * np.minimum(margin / expected, 3)), most)
            reach = np.minimum(1.96 * spread / expected, 3)
            limits = np.minimum(total * np.exp(_SIDES * reach), most)
        table["total"], table["residual"] = total, (total - expected) / spread
        table["envelope_low"], table["envelope_high"] = envelope
    for name, middle, ends in [("rate", total, limits), ("fitted", expected, band)]:
        table[name], table[f"{name}_low"], table[f"{name}_high"] = (
            np.vstack([middle, ends]) / trials
        )
    return pd.DataFrame(table | {"expected": expected}, used)


def _binomial_residuals(edges: np.ndarray, trials: np.ndarray, expected: np.ndarray) -> dict:
    """Return the deviance residuals of binomial counts, and those of their 95% limits."""
    from scipy.stats import binom

    expected = np.minimum(expected, trials)
    counts = np.array([edges, *(binom.ppf(tail, trials, expected / trials) for tail in _TAILS)])
    deviance = 2 * (rel_entr(counts, expected) + rel_entr(trials - counts, trials - expected))
    signed = np.sign(counts - expected) * np.sqrt(np.maximum(deviance, 0))
    return dict(zip(("residual", "envelope_low", "envelope_high"), signed, strict=True))


def _length_bins(fit: Fit, data: Lengths, bins: Bins) -> pd.DataFrame:
    """Count the lengths that were kept, against the pairs that the region is expected to have."""
    rule, mass, edges, distance = data.histogram(bins)
    share = rule.tilt(fit.coefficients.eta(data.at_distances(rule.t)))[1]
    share = np.bincount(bins.place(rule.t), share, len(edges))
    scale = data.meta.n_pairs if fit.estimable[0] else data.n_edges * np.exp(fit.params[0])
    used, kept = np.flatnonzero(mass[1:-1]) + 1, edges.sum()
    pairs, edges = mass[used] * scale * kept / data.n_edges, edges[used]
    low, high = (gammaincinv(edges + 0.5, tail) / pairs for tail in _TAILS)
    columns = {
        "distance": distance[used],
        "pairs": pairs if fit.estimable[0] else np.nan,
        "links": edges.astype(int),
        "expected": kept * share[used],
        "rate": edges / pairs,
        "rate_low": np.where(edges > 0, low, 0),
        "rate_high": high,
    }
    return pd.DataFrame(columns | _binomial_residuals(edges, kept, kept * share[used]), used)


def _bins(fit: Fit, given: object) -> Bins:
    """Return bins out to a little beyond the longest link, and one for all the rest."""
    data = fit.data
    bins = Bins.following_edges(data) if given is None else Bins.of(data, given)
    if not bins.is_tight:
        return bins
    edges, even = bins.edges, Bins.of(data, given).edges
    width = even[-1] - even[-2] or data.diameter / 2
    edges = np.append(edges, edges[-1] + width * np.arange(1, max(len(even) // 5, 2) + 1))
    # The last bin ends at the greatest distance, and is not much narrower than the one before.
    inner = edges[1:][edges[1:] < data.span[1] - np.minimum(np.diff(edges), width) / 2]
    return Bins(np.concatenate([edges[:1], inner, data.span[1:]]))
