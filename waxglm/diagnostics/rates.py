"""Observed and expected links by distance: in bins, and as quantiles of link length."""

import numpy as np
import pandas as pd
from scipy.special import betaincinv, gammaincinv

from waxglm.diagnostics.residuals import sampling_noise, signed_deviance
from waxglm.errors import UndefinedError, check_count
from waxglm.fitting.fit import Fit
from waxglm.fitting.from_lengths import Lengths
from waxglm.fitting.histogram import Bins
from waxglm.fitting.inference import normal_quantile
from waxglm.fitting.links import LINKS
from waxglm.fitting.observed import Observed
from waxglm.pairs.blocks import Block

_TAILS = (0.025, 0.975)


def require_distance(fit: Fit) -> None:
    """Raise unless the fit knows which column is the distance."""
    if fit.observed.about.distance is None:
        raise UndefinedError("This needs the pairs' distances. Name their column with distance=.")


def binned(fit: Fit, count: int | None = None) -> pd.DataFrame:
    """Return a row for each bin of distance that holds a pair; the last takes all the far ones.

    ``rate`` has Jeffreys limits, and ``residual`` an envelope, which take pairs as independent.
    ``fitted`` is the pairs' mean chance, with limits from the fit's covariance. All are at 95%.
    """
    from scipy.stats import binom

    require_distance(fit)
    bins = _bins(fit, count)
    if isinstance(fit.observed, Lengths):
        table, trials = _length_bins(fit, fit.observed, bins)
    else:
        table, trials = _pair_bins(fit, fit.pairs, bins)
    edges = bins.edges
    table.insert(0, "low", edges[table.index])
    table.insert(1, "high", edges[table.index + 1])
    chance = np.clip(table["expected"].to_numpy() / trials, 0, 1)
    counts = table["links"].to_numpy(), *(binom.ppf(tail, trials, chance) for tail in _TAILS)
    for name, links in zip(("residual", "envelope_low", "envelope_high"), counts, strict=True):
        table[name] = signed_deviance(links, trials, chance)
    table["residual"] /= np.sqrt(1 + table.get("noise", 0))
    return table.reset_index(drop=True)


def length_quantiles(fit: Fit, levels: np.ndarray) -> np.ndarray:
    """Return the quantiles of link length under the fit."""
    require_distance(fit)
    if isinstance(fit.observed, Lengths):
        rule = fit.observed.region.rule(*fit.span, np.linspace(*fit.span, 200))
        distance, mass = rule.t, rule.tilt(fit.params[1] * rule.t)[1]
    else:
        pairs = fit.pairs

        def sums(block: Block) -> tuple:
            # Distances that agree in their leading bits, to 0.1%, are merged.
            cell = pd.factorize(np.abs(block.distance).view(np.int64) >> 42)[0]
            expected = block.weight * fit.chances(pairs.table(block), block) + 1e-300
            return ([[np.bincount(cell, expected * v) for v in (1, block.distance)]],)

        mass, total = np.concatenate(pairs.total(sums)[0], axis=1)
        order = np.argsort(total / mass)
        distance, mass = (total / mass)[order], mass[order]
    below = np.cumsum(mass)
    return distance[np.searchsorted(below / below[-1], np.minimum(levels, 1))]


def _pair_bins(fit: Fit, observed: Observed, bins: Bins) -> tuple[pd.DataFrame, np.ndarray]:
    observed, link = observed.cut(bins.cuts), LINKS[fit.link]

    def values(block: Block) -> list:
        matrix, offset = fit.predictors(observed.table(block), block)
        eta = matrix @ fit.params + offset
        p = link.probability(eta)
        noise = sampling_noise(fit, block, p)
        return [
            1.0,
            block.linked,
            block.distance,
            p,
            noise,
            *(matrix.T * (p * link.linked(eta)[1])),
        ]

    totals = bins.totals(observed, values)[:, 1:-1]
    used = np.flatnonzero(totals[0] > 0.5)
    totals = totals[:, used]
    pairs, links, expected = totals[0].round(), totals[1], np.maximum(totals[3], 1e-300)
    expected = np.minimum(expected, pairs)
    gradient = totals[5:].T / expected[:, None]
    margin = normal_quantile(0.05) * np.sqrt(((gradient @ fit.cov) * gradient).sum(axis=1))
    low, high = (betaincinv(links + 0.5, pairs - links + 0.5, tail) for tail in _TAILS)
    columns = {
        "distance": totals[2] / totals[0],
        "pairs": pairs.astype(int),
        "links": links.astype(int),
        "expected": expected,
        "noise": totals[4] / expected,
        "rate": links / pairs,
        "rate_low": np.where(links > 0, low, 0),
        "rate_high": np.where(links < pairs, high, 1),
        "fitted": expected / pairs,
        "fitted_low": expected / pairs * np.exp(-margin),
        "fitted_high": np.exp(np.minimum(np.log(expected / pairs) + margin, 0)),
    }
    return pd.DataFrame(columns, index=used), pairs


def _length_bins(fit: Fit, data: Lengths, bins: Bins) -> tuple[pd.DataFrame, np.ndarray]:
    """Count the lengths that were kept, against the pairs that the region is expected to have."""
    rule, mass, links, distance = data.histogram(bins)
    share = np.bincount(bins.place(rule.t), rule.tilt(fit.params[1] * rule.t)[1], len(links))
    scale = data.about.n_pairs if fit.knows_q else data.n_links * np.exp(fit.params[0])
    used, kept = np.flatnonzero(mass[1:-1]) + 1, links.sum()
    pairs, links = mass[used] * scale * kept / data.n_links, links[used]
    low, high = (gammaincinv(links + 0.5, tail) / pairs for tail in _TAILS)
    columns = {
        "distance": distance[used],
        "pairs": pairs if fit.knows_q else np.nan,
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
    inner = edges[1:][edges[1:] < fit.span[1] - width / 2]
    return Bins(np.concatenate([edges[:1], inner, fit.span[1:]]))
