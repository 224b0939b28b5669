"""The statsmodels model behind every fit."""

import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from statsmodels.base.data import handle_data
from statsmodels.base.model import LikelihoodModel

from waxglm.errors import DataError, EstimationError, check_choice
from waxglm.model.effects import NodePredictor
from waxglm.model.estimate import Coefficients, Estimate
from waxglm.model.families import BINOMIAL, Family
from waxglm.model.likelihood import Likelihood
from waxglm.model.maximum import maximum_likelihood
from waxglm.model.predictor import Predictor
from waxglm.model.search import Search
from waxglm.observed.base import Observed, Route
from waxglm.pairs.sums import Pairs


class PairModel(LikelihoodModel):
    """A model for each pair of nodes; ``fit.model`` is one.

    There is no table of the pairs, so ``endog`` and ``exog`` are None. `loglike`, `score` and
    `hessian` take coefficients like ``fit.params``, and hold any node effects at their estimates.

    Attributes
    ----------
    exog_names : list of str
        The names of the coefficients.
    endog_names : str
        The response.
    """

    estimator = "glm"
    nonpositive = False
    endog = exog = None

    def __init__(
        self,
        observed: Observed,
        family: Family = BINOMIAL["log"],
        node_effects: bool | str = False,
        debias: bool = True,
    ) -> None:
        if node_effects and observed.meta.ids is None:
            raise DataError(
                "node_effects=True needs to know the two nodes of each pair. Name their columns "
                "with source= and target=."
            )
        if isinstance(node_effects, str) and not (observed.meta.directed or observed.meta.first):
            raise DataError(
                f"node_effects={node_effects!r} needs pairs whose ends differ, but the network is "
                "undirected. Use node_effects=True, or build it with directed=True."
            )
        self.observed, self.family, self.node_effects = observed, family, node_effects
        self.debias = bool(debias and node_effects) and family.kind == "binomial"
        self.by_counts = self.debias and family.capped
        self._solution: tuple[Route, Coefficients] | None = None

    def __getstate__(self) -> dict:
        return {name: value for name, value in vars(self).items() if name != "data"}

    @cached_property
    def data(self) -> Any:
        """The names, in the form in which statsmodels looks for them."""
        design = self.observed.design
        exog = pd.DataFrame(np.eye(len(design.names)), columns=design.names)
        endog = pd.Series(0.0, exog.index, name=design.formula.response.code)
        data = handle_data(endog, exog, "none", False)
        data.design_info = data.model_spec = None if design.offsets else design.info
        return data

    def loglike(self, params: ArrayLike) -> float:
        """Return the log-likelihood of all pairs; -inf if some probability would exceed 1.

        For links with values, it is minus half the deviance.
        """
        return self._derivatives(params)[0]

    def score(self, params: ArrayLike) -> np.ndarray:
        """Return the gradient of `loglike`."""
        return self._derivatives(params)[1]

    def hessian(self, params: ArrayLike) -> np.ndarray:
        """Return the matrix of second derivatives of `loglike`."""
        return -self._derivatives(params)[2]

    def solve(self, dyadic: bool) -> tuple[Route, Estimate]:
        """Estimate on ever better routes, and return the last; `dyadic` asks for sums by node.

        :meta private:
        """

        def is_needed(route: Route) -> bool:  # Only the sums by pair show how much values vary.
            return route.is_final or (route.is_gauged and not self.family.is_binary)

        search = Search(self.observed, self.family, bool(self.node_effects))
        route, estimate = search.run(
            lambda route, guess: self.estimate(route, guess, dyadic and is_needed(route))
        )
        self._solution = route, estimate.coefficients
        return route, estimate

    def estimate(self, route: Route, guess: Coefficients | None, dyadic: bool) -> Estimate:
        """Estimate on one route, starting near a `guess`.

        :meta private:
        """
        debias = self.debias and route.is_final
        return maximum_likelihood(self.likelihood(route), guess, dyadic, debias=debias)

    def likelihood(self, route: Route) -> Likelihood:
        """Return the likelihood on a route.

        :meta private:
        """
        pairs = route.observed.pairs
        if self.family.is_binary and route.is_final and route.n_pairs <= len(pairs.links):
            where = "" if pairs.meta.window.is_open else " within the truncation"
            raise EstimationError(
                f"All {len(pairs.links):,} pairs{where} are linked, so nothing shows what makes a "
                "link less likely. The data must hold the unlinked pairs too, as net.pairs() does; "
                'for links with values, see family="poisson".'
            )
        predictor = Predictor.of(pairs.design, pairs.link_chunk, route)
        if self.node_effects and not route.is_pilot:
            predictor = NodePredictor(predictor, route, self.family, self.node_effects)
        return Likelihood(route, predictor, self.family, self.nonpositive)

    def own_likelihood(self, route: Route, details: dict) -> Likelihood:
        """Return the likelihood that the estimator maximised, given its `Estimate.details`.

        :meta private:
        """
        likelihood = self.likelihood(route)
        return (
            replace(likelihood, family=self.family.away_from_cap())
            if self.by_counts
            else likelihood
        )

    def with_data(self, observed: Observed) -> Self:
        """Return the same model of other data.

        :meta private:
        """
        other = copy.copy(self)
        other.observed, other._solution = observed, None
        return other

    def choose_cov_type(self, cov_type: str | None) -> str:
        """Check `cov_type`; by default it is dyadic wherever the nodes are known.

        :meta private:
        """
        named = self.observed.meta.ids is not None
        clustered = ["cluster"] * (self.observed.meta.cluster is not None)
        check_choice("cov_type", cov_type or "model", [*clustered, "dyadic", "model"])
        if cov_type == "dyadic" and not named:
            raise DataError(
                'cov_type="dyadic" needs to know the two nodes of each pair. Pass the whole '
                "Network, name a frame's columns with source= and target=, or use "
                'cov_type="model".'
            )
        return cov_type or ("cluster" if clustered else "dyadic" if named else "model")

    def _solved(self, params: ArrayLike) -> tuple[Route, Coefficients]:
        """Return the fit's route, and `params` with its node effects."""
        if self._solution is None:
            self.solve(False)
        assert self._solution is not None
        (route, fitted), params = self._solution, np.asarray(params, float)
        if params.shape != fitted.params.shape:
            raise DataError(f"params must hold {len(fitted.params)} numbers, like fit.params.")
        return route, fitted._replace(params=params)

    def _derivatives(self, params: ArrayLike) -> tuple[float, np.ndarray, np.ndarray]:
        (route, at), family = self._solved(params), self.family

        def integrand(pairs: Pairs) -> tuple:
            value, slope, curvature = family.terms(at.eta(pairs), pairs.response)
            return pairs.sum(value), pairs.sum(slope, pairs.x), pairs.gram(curvature, pairs.x)

        (value, gradient, curvature), coding = route.sums.total(integrand), at.design.coding
        outside = family.capped and at.eta(route.observed.pairs.link_chunk).max() > 1e-9
        with np.errstate(invalid="ignore"):
            return (
                -np.inf if outside else float(value * family.unit),
                gradient @ coding * family.unit,
                coding.T @ curvature @ coding * family.unit,
            )
