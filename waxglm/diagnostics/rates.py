"""Observed and fitted link rates, in bins of distance."""

import numpy as np
import pandas as pd
from scipy.special import betaincinv, gammaincinv

from waxglm.errors import UndefinedError
from waxglm.fitting.fit import Fit
from waxglm.fitting.from_lengths import Lengths
from waxglm.fitting.histogram import Bins
from waxglm.fitting.inference import normal_quantile
from waxglm.fitting.links import LINKS
from waxglm.fitting.observed import Observed
from waxglm.pairs.blocks import Block


def link_rates(fit: Fit, alpha: float = 0.05) -> pd.DataFrame:
    """Return a row for each bin that holds a pair, out to a little beyond the longest link.

    ``distance`` is the pairs' mean. ``rate`` is the share of them that is linked, with
    Jeffreys limits that take pairs as independent. ``fitted`` is their mean fitted chance,
    with limits from the fit's covariance; a fit to lengths has only the observed columns.
    """
    if fit.observed.about.distance is None:
        raise UndefinedError(
            "The fit has no column of distances to plot against. Name one with distance=."
        )
    bins = _bins(fit)
    if isinstance(fit.observed, Lengths):
        return _length_rates(fit, fit.observed, bins, alpha)
    assert isinstance(fit.observed, Observed)
    observed, link = fit.observed.cut(bins.cuts), LINKS[fit.link]

    def values(block: Block) -> list:
        matrix = fit.design.matrix(observed.table(block))
        eta = matrix @ fit.params
        p = link.probability(eta)
        return [1.0, block.linked, block.distance, p, *(matrix.T * (p * link.linked(eta)[1]))]

    totals = bins.totals(observed, values)[:, 1:-1]
    totals = totals[:, totals[0] > 0.5]
    pairs, links, fitted = totals[0].round(), totals[1], np.maximum(totals[3], 1e-300)
    gradient = totals[4:].T / fitted[:, None]
    margin = normal_quantile(alpha) * np.sqrt(((gradient @ fit.cov) * gradient).sum(axis=1))
    low, high = (
        betaincinv(links + 0.5, pairs - links + 0.5, p) for p in (alpha / 2, 1 - alpha / 2)
    )
    return pd.DataFrame(
        {
            "distance": totals[2] / pairs,
            "pairs": pairs.astype(int),
            "links": links.astype(int),
            "rate": links / pairs,
            "rate_low": np.where(links > 0, low, 0),
            "rate_high": np.where(links < pairs, high, 1),
            "fitted": fitted / pairs,
            "fitted_low": fitted / pairs * np.exp(-margin),
            "fitted_high": np.exp(np.minimum(np.log(fitted / pairs) + margin, 0)),
        }
    )


def _length_rates(fit: Fit, data: Lengths, bins: Bins, alpha: float) -> pd.DataFrame:
    """Divide the links by the pairs that the region is expected to have, with Poisson limits."""
    _, mass, links, distance = data.histogram(bins)
    scale = data.about.n_pairs if fit.knows_q else data.n_links * np.exp(fit.params[0])
    keep = np.flatnonzero(mass[1:-1]) + 1
    pairs, links = mass[keep] * scale * links.sum() / data.n_links, links[keep]
    low, high = (gammaincinv(links + 0.5, p) / pairs for p in (alpha / 2, 1 - alpha / 2))
    rates = {"rate": links / pairs, "rate_low": np.where(links > 0, low, 0), "rate_high": high}
    return pd.DataFrame({"distance": distance[keep], "links": links.astype(int), **rates})


def _bins(fit: Fit) -> Bins:
    """Return a log-linear fit's own bins or the default ones, and a few more beyond them."""
    edges = fit.details.get("bin_edges", Bins.over_links(fit.observed).edges)
    width = edges[-1] - edges[-2] or fit.observed.diameter() / 2
    return Bins(np.append(edges, edges[-1] + width * np.arange(1, max(len(edges) // 5, 2) + 1)))
