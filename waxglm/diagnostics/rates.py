"""Observed and expected edges by distance: in bins, and as quantiles of their length."""

import numpy as np
import pandas as pd
from scipy.special import betaincinv, gammaincinv, rel_entr
from scipy.stats import binom

from waxglm.diagnostics.groups import Grouping
from waxglm.errors import UndefinedError
from waxglm.fit.covariance import variances
from waxglm.inference.intervals import t_quantile
from waxglm.model.fit import Fit
from waxglm.observed.bins import Bins
from waxglm.observed.lengths import Lengths
from waxglm.pairs import Groups, Pairs

_TAILS, _SIDES = np.array([[0.025], [0.975]]), np.array([[-1], [1]])


def _require_distance(fit: Fit) -> None:
    """Raise unless the fit knows which column is the distance."""
    if fit.meta.distance is None:
        raise UndefinedError("This needs the pairs' distances. Name their column with distance=.")


def binned(fit: Fit, given: object = None, by: Grouping | None = None) -> pd.DataFrame:
    """Return a row for each bin of distance that holds a pair; the last takes all the far ones.

    The ``total`` response has Jeffreys limits, and its ``residual`` an envelope, which take pairs
    as independent. Its ``expected`` value has limits from the covariance. All are at 95%, and any
    of them over the ``trials`` is a rate.
    The classes of a grouping each have rows of their own, with its number as their ``group``.
    """
    _require_distance(fit)
    bins, data = _bins(fit, given), fit.data
    if isinstance(data, Lengths) and by is None:
        table = _length_bins(fit, data, bins)
    else:
        table = _pair_bins(fit, bins, by)
    table["group"], place = np.divmod(table.index, len(bins.edges) + 1)
    table["low"], table["high"] = bins.edges[place - 1], bins.edges[place]
    return table.reset_index(drop=True)


def length_quantiles(fit: Fit, levels: np.ndarray) -> np.ndarray:
    """Return the quantiles of edge length under the fit."""
    _require_distance(fit)
    if isinstance(fit.data, Lengths):
        rule = fit.data.region.rule(*fit.data.span, np.linspace(*fit.data.span, 200))
        distance, mass = rule.t, rule.tilt(fit.coefficients.eta(fit.data.at_distances(rule.t)))[1]
    else:
        # Distances that agree to about 0.1% are merged.
        high = fit.data.span[1]
        low = max(fit.data.lengths.min() / 4, high * 1e-9, 1e-300)
        steps = 10_000 / np.log(max(high / low, 2))

        def sums(pairs: Pairs) -> tuple:
            place = np.floor(np.clip(steps * np.log(pairs.distance * (1 / low)) + 1, 0.0, 10_001.0))
            groups, p = Groups(10_002, place), fit.mean(pairs) + 1e-300
            return pairs.sum(p, by=groups), pairs.sum(p * pairs.distance, by=groups)

        mass, total = fit.total(sums)
        distance = total / np.maximum(mass, 1e-300)
    below = np.cumsum(mass)
    return distance[np.searchsorted(below / below[-1], np.minimum(levels, 1))]


def _pair_bins(fit: Fit, bins: Bins, by: Grouping | None) -> pd.DataFrame:
    """Add up the responses, and their fitted means and variances, by class and place in `bins`."""
    size, link = len(bins.edges) + 1, fit.family.link

    def cells(pairs: Pairs) -> Groups:
        if by is None:
            return bins.groups(pairs)
        return Groups(size * len(by.names), by.code(pairs) * size + bins.place(pairs.distance))

    def sums(pairs: Pairs) -> tuple:
        (eta, x), groups, trials = fit.coefficients.linearize(pairs), cells(pairs), pairs.trials
        mean = link.inverse(eta)
        variance = fit.distribution.variance(mean, trials) * (trials * trials)
        values = 1.0, pairs.distance, trials, trials * pairs.response, trials * mean, variance
        totals = tuple(pairs.sum(each, by=groups) for each in values)
        return pairs.sum(trials * link.slope(eta), x, groups), totals

    (slopes, columns), cov = fit.total(sums), fit.covariance
    used = np.flatnonzero((columns[0] > 0.5) & ((np.arange(len(slopes)) + 1) % size > 1))
    pairs, distance, trials, total, expected, variance = np.array(columns)[:, used]
    rows = slopes[used] @ fit.coefficients.coding
    edges = fit.edges.sum(1.0, by=cells(fit.edges))[used]
    margin = np.sqrt(variances(rows, cov.matrix)) * t_quantile(0.05, cov.df(rows))
    most = trials if fit.family.name == "binomial" else np.inf
    expected = expected if link.name == "identity" else np.maximum(expected, 1e-300)

    def around(middle: np.ndarray, margin: np.ndarray) -> np.ndarray:
        if link.name == "identity":
            return middle + _SIDES * margin
        return np.minimum(middle * np.exp(_SIDES * np.minimum(margin / expected, 3)), most)

    if not fit.data.has_values:
        table = _counted(edges, pairs.round(), expected)
    else:  # A total varies about as a gamma variate does.
        spread = np.sqrt(np.maximum(variance, 1e-300))
        # The effects have no errors, but the total's own is an upper bound.
        margin = 1.96 * spread if fit.model.node_effects else margin
        table = {"total": total, "expected": expected, "residual": (total - expected) / spread}
        table["total_low"], table["total_high"] = around(total, 1.96 * spread)
        envelope = 1.96 * _SIDES + 0 * spread
        if link.name != "identity":
            shape = np.clip((expected / spread) ** 2, 1e-2, 1e12)
            envelope = (gammaincinv(shape, _TAILS) / shape - 1) * expected / spread
        table["envelope_low"], table["envelope_high"] = envelope
    table["expected_low"], table["expected_high"] = around(expected, margin)
    table |= {"distance": distance / pairs, "pairs": pairs.round().astype(int), "trials": trials}
    return pd.DataFrame(table | {"links": edges.astype(int)}, used)


def _length_bins(fit: Fit, data: Lengths, bins: Bins) -> pd.DataFrame:
    """Count the lengths that were kept, against the pairs that the region is expected to have."""
    rule, mass, edges, distance = data.histogram(bins)
    share = rule.tilt(fit.coefficients.eta(data.at_distances(rule.t)))[1]
    kept = edges.sum()
    table = _counted(edges, kept, kept * np.bincount(bins.place(rule.t), share, len(edges)))
    scale = data.meta.n_pairs / data.n_edges if fit.estimable[0] else np.exp(fit.params[0])
    trials = mass * scale * kept
    pairs = trials if fit.estimable[0] else np.nan
    table |= {"distance": distance, "pairs": pairs, "trials": trials, "links": edges.astype(int)}
    return pd.DataFrame(table).loc[np.flatnonzero(mass[1:-1]) + 1]


def _counted(edges: np.ndarray, trials: np.ndarray, expected: np.ndarray) -> dict:
    """Return binomial counts with their limits, and deviance residuals with their envelope."""
    expected = np.minimum(expected, trials)
    counts = np.vstack([edges, binom.ppf(_TAILS, trials, expected / trials)])
    deviance = 2 * (rel_entr(counts, expected) + rel_entr(trials - counts, trials - expected))
    signed = np.sign(counts - expected) * np.sqrt(np.maximum(deviance, 0))
    table = dict(zip(("residual", "envelope_low", "envelope_high"), signed, strict=True))
    low, high = trials * betaincinv(edges + 0.5, trials - edges + 0.5, _TAILS)
    high = np.where(edges < trials, high, trials)
    return table | {"total": edges, "total_low": low, "total_high": high, "expected": expected}


def _bins(fit: Fit, given: object) -> Bins:
    """Return bins out to a little beyond the longest edge, and one for all the rest."""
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
