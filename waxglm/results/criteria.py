"""What a fit's terms are charged when fits are compared, once shared nodes are allowed for."""

from contextlib import suppress

import numpy as np

from waxglm.constants import MOST_DISPERSION
from waxglm.errors import EstimationError
from waxglm.model.fit import Fit
from waxglm.model.model import Model


def claic(fit: Fit) -> float:
    """Return the composite-likelihood AIC: twice the sum of the inflations, less twice `llf`."""
    model, charged, curve = fit.model, fit, fit.coefficients.curve
    # The charge belongs to the likelihood, whoever estimated it.
    if model.name != "glm" and curve is None and model.connected is None:
        with suppress(EstimationError):
            charged = Fit.of(Model(fit.data.pairs), fit.cov_type)
    # Where a curve ends gains as much from noise as two regular parameters do.
    ends = len(curve.classes) if curve and curve.curve.end else 0
    others = fit.n_params - len(fit.params) + ends
    charge = _inflations(charged).sum() + others * _steady_dispersion(fit)
    # Pearson's estimate of a dispersion would add noise of its own to the log-likelihood.
    scale = 1.0 if fit.family.has_zeros else max(fit.deviance(fit.value) / fit.nobs, 1e-300)
    return float(2 * charge / scale - 2 * fit.loglike(fit.value, scale))


def mean_charge(fit: Fit) -> float:
    """Return the mean inflation of the coefficients' variances, on the scale of `llf`."""
    scale = 1 if fit.family.has_zeros else fit.dispersion
    return max(_inflations(fit).mean() / scale, overdispersion(fit))


def overdispersion(fit: Fit) -> float:
    """Return by how much the covariance allows values to vary more than `llf` does."""
    return _steady_dispersion(fit) if fit.family.has_zeros and fit.cov_type != "model" else 1.0


def _inflations(fit: Fit) -> np.ndarray:
    return fit.covariance.inflations(np.eye(len(fit.params))) * fit.family.unit


def _steady_dispersion(fit: Fit) -> float:
    if fit.family.dispersion:
        return fit.family.dispersion
    mean_deviance = fit.deviance(fit.value) / max(fit.data.n_edges - fit.n_params, 1)
    return min(fit.dispersion, MOST_DISPERSION * mean_deviance)
