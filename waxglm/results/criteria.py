"""What a fit's terms are charged when fits are compared, once shared nodes are allowed for."""

from contextlib import suppress

import numpy as np

from waxglm.errors import EstimationError
from waxglm.inference.fit import Fit
from waxglm.model.model import PairModel
from waxglm.results import likelihoods


def claic(fit: Fit, nobs: int) -> float:
    """Return the composite-likelihood AIC of a fit to `nobs` pairs."""
    model, charged = fit.model, fit
    # The charge belongs to the likelihood, whoever estimated it.
    if model.estimator != "glm" and model.curve is None and model.connected is None:
        with suppress(EstimationError):
            charged = Fit.of(PairModel(fit.observed.pairs), "dyadic")
    effects = 0 if fit.effects is None else fit.effects.n_params
    # Where a curve ends gains as much by chance as two regular parameters do.
    others = effects + fit.n_irregular + (getattr(model.curve, "end", None) is not None)
    charge = _inflations(charged).sum()
    charge += others * (1.0 if fit.family.is_binary else _steady_dispersion(fit))
    # Pearson's estimate of a dispersion would add noise of its own to the log-likelihood.
    scale = max(_deviance(fit) / nobs, 1e-300) if fit.family.has_dispersion else 1.0
    return float(2 * charge / scale - 2 * likelihoods.loglike(fit, fit.scores.llf, scale))


def mean_charge(fit: Fit) -> float:
    """Return the mean inflation of the coefficients' variances, on the scale of `llf`."""
    dispersion = fit.dispersion if fit.family.has_dispersion else 1
    return max(_inflations(fit).mean() / dispersion, overdispersion(fit))


def overdispersion(fit: Fit) -> float:
    """Return by how much the covariance allows values to vary more than `llf` does."""
    plain = fit.family.is_binary or fit.family.has_dispersion or fit.cov_type == "model"
    return 1.0 if plain else _steady_dispersion(fit)


def _inflations(fit: Fit) -> np.ndarray:
    return fit.covariance.inflations(np.eye(len(fit.params))) * fit.family.unit


def _deviance(fit: Fit) -> float:
    return likelihoods.deviance(fit, fit.scores.llf)


def _steady_dispersion(fit: Fit) -> float:
    """Return Pearson's, unless a few values whose fitted means are all but 0 have blown that up."""
    return min(fit.dispersion, 2 * _deviance(fit) / max(fit.n_links - fit.n_params, 1))
