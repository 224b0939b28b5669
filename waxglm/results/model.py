"""The statsmodels model that a result offers as ``fit.model``."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import NoReturn

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from statsmodels.base.data import ModelData, handle_data
from statsmodels.base.model import LikelihoodModel, LikelihoodModelResults
from statsmodels.tools.numdiff import approx_fprime

from waxglm.errors import DataError, UndefinedError
from waxglm.fit.lengths import LengthLikelihood
from waxglm.fit.solver import Point
from waxglm.inference.intervals import Inference
from waxglm.model.fit import Fit
from waxglm.predictor.predictor import Coefficients
from waxglm.refusals import refusal


class PairModel(LikelihoodModel):
    """A model for each pair of nodes; ``fit.model`` is one.

    There is no table of the pairs, so ``endog`` and ``exog`` are None. The methods take
    coefficients like ``fit.params``, and hold any node effects and dispersion at their estimates.

    Attributes
    ----------
    exog_names : list of str
        The names of the coefficients.
    endog_names : str
        The response.
    """

    endog = exog = None

    def __init__(self, record: Fit, results: Callable) -> None:
        self._record, self._results = record, results

    @property
    def data(self) -> ModelData:
        """The names, in the form in which statsmodels looks for them."""
        fit, design = self._record, self._record.design
        exog = pd.DataFrame(np.eye(len(fit.names)), columns=fit.names)
        endog = pd.Series(0.0, exog.index, name=design.formula.response.code)
        data = handle_data(endog, exog, "none", False)
        is_plain = not (design.offsets or fit.model.curve)
        data.design_info = data.model_spec = design.info if is_plain else None
        return data

    @classmethod
    def from_formula(cls, *args: object, **options: object) -> NoReturn:
        """Refuse, since `glm` builds and fits a model in one call."""
        raise UndefinedError("from_formula is not offered. Use glm(formula, data).")

    def fit(
        self, start_params: ArrayLike | None = None, *, cov_type: str | None = None
    ) -> LikelihoodModelResults:
        """Estimate the model again, with the `cov_type` of `glm`.

        The estimate is the optimum from any start, so `start_params` is only checked.
        """
        if start_params is not None:
            self._at(start_params)
        return self._results(Inference.of(self._record.model, cov_type))

    def predict(self, params: ArrayLike, exog: object = None, **options: str) -> pd.Series:
        """Do as `Results.predict` with other coefficients."""
        other = replace(self._record, coefficients=self._at(params))
        return self._results(other).predict(exog, **options)

    def loglike(self, params: ArrayLike) -> float:
        """Return the log-likelihood, whose maximum is ``llf``; -inf if some p would exceed 1."""
        fit, at = self._record, self._at(params)
        value = self._evaluate(at).value if fit.estimable[0] else fit.scored.value(at.vector)
        is_capped = fit.objective and fit.route.name != "lengths" and fit.family.link.ceiling == 0
        if is_capped and at.eta(fit.edges).max() > 1e-9:
            return -np.inf
        return (
            fit.loglike(fit.value) + (value - fit.value) * self._factor
            if fit.value > -np.inf
            else value
        )

    def score(self, params: ArrayLike) -> np.ndarray:
        """Return the gradient of `loglike`."""
        at = self._at(params)
        gradient = self._evaluate(at).gradient[: len(at.basis)]
        return self._factor * np.linalg.solve(at.basis.T, gradient)

    def hessian(self, params: ArrayLike) -> np.ndarray:
        """Return the matrix of second derivatives of `loglike`."""
        at, fit = self._at(params), self._record
        if fit.model.curve or fit.model.node_effects:
            steps = 1e-4 * np.sqrt(np.fmax(fit.covariance.model.diagonal(), 1e-12))
            return approx_fprime(at.params, self.score, 2 * steps, centered=True)
        inverse = np.linalg.inv(at.basis)
        return -self._factor * inverse.T @ self._evaluate(at).information @ inverse

    def information(self, params: ArrayLike) -> np.ndarray:
        """Return the observed information, which is minus the `hessian`."""
        return -self.hessian(params)

    @cached_property
    def _factor(self) -> float:
        """The derivative of `loglike` by the value that is maximised."""
        fit = self._record
        if fit.family.has_zeros:
            return fit.family.unit
        return (fit.loglike(fit.value) - fit.loglike(fit.value * (1 + 1e-7))) / (-1e-7 * fit.value)

    def _at(self, params: ArrayLike) -> Coefficients:
        fit = self._record
        params = np.array(params, object if isinstance(params, str) else float, ndmin=1)
        if params.shape != fit.params.shape or params.dtype != float:
            raise DataError(
                f"The coefficients must be {len(fit.params)} numbers, like fit.params. "
                "Pass cov_type= by name."
            )
        return fit.coefficients.with_params(np.where(fit.estimable, params, fit.params))

    def _evaluate(self, at: Coefficients) -> Point:
        fit = self._record
        if fit.model.connected is not None:
            raise refusal("the likelihood with connected=True")
        likelihood = fit.model.likelihood(fit.scored.route, at.predictor)
        if isinstance(likelihood, LengthLikelihood) and not fit.estimable[0]:
            return likelihood.evaluate(likelihood.matching(at.vector))
        return likelihood.evaluate(at.vector)
