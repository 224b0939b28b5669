"""The deviance and the log-likelihood that users know, from the value that a family maximises."""

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from waxglm.inference.fit import Fit


def deviance(fit: Fit, value: float) -> float:
    """Return twice the log-likelihood that is lost against a perfect fit, at a dispersion of 1."""
    if fit.family.is_binary:
        return -2 * value
    if fit.family.kind == "binomial":
        share, trials = fit.observed.pairs.links.response, fit.observed.pairs.links.weight
        value -= trials @ (xlogy(share, share) + xlog1py(1 - share, -share))
    return max(float(-2 * value * fit.family.unit), 0.0)


def loglike(fit: Fit, value: float, dispersion: float | None = None) -> float:
    """Return the log-likelihood with all its constants, by default as statsmodels does."""
    if fit.family.is_binary:
        return value
    links, kind, lost = fit.observed.pairs.links, fit.family.kind, deviance(fit, value) / 2
    y, n = links.response, len(links)
    if kind == "binomial":
        count, trials = (y * links.weight).round(), links.weight
        return float(
            value + (gammaln(trials + 1) - gammaln(count + 1) - gammaln(trials - count + 1)).sum()
        )
    if kind == "poisson":
        return float((xlogy(y, y) - y - gammaln(y + 1)).sum() - lost)
    if kind == "gaussian":
        return float(-n / 2 * (np.log(4 * np.pi * max(lost, 1e-300) / n) + 1))
    shape = 1 / (dispersion or fit.dispersion)
    return float(
        n * (shape * np.log(shape) - shape - gammaln(shape)) - shape * lost - np.log(y).sum()
    )
